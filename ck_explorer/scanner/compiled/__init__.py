"""The device code of a compiled library: its kernels, their registers, and whose they are."""
