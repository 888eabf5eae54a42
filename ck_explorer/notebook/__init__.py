"""The explorer and the magics: all that needs IPython or widgets."""
