"""Measured times: one reader a format, one schema, and the join to a catalogue."""
