"""One module for each format. A reader returns the columns that its format states."""
