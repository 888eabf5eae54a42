"""Running CK's own host code: its built-ins, and how a problem is passed to each interface."""
