"""Which instances can go, given what was measured."""
