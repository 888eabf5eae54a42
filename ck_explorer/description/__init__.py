"""What a kernel is, as values: its arguments, its places, its tree and its figures."""
