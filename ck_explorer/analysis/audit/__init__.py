"""Whether the CK entries of a tuning database still hold in a catalogue."""
