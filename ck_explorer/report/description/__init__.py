"""Descriptions of kernels as HTML and in sentences."""
