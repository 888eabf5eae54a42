"""Opening and writing files, and the error that bad input causes."""
