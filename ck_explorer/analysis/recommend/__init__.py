"""A short list of kernels for a problem, from similar problems that were measured."""
