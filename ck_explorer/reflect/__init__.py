"""Kernel classes and instances: their traits, their names and their use of LDS."""
