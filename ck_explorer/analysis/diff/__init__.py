"""The differences between two catalogues."""
