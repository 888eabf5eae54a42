"""The public functions and result classes. Each resolves its inputs with `inputs`."""
