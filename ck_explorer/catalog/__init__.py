"""A CK checkout as frames: scan, filter, find, save and load."""
