"""Pure functions on frames: support rules, lint and decisions from timings."""
