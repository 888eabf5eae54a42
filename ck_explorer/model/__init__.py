"""Frozen values: enums, traits, problems and GPUs. No I/O."""
