"""What a kernel is, as a tree, as text, as HTML and in plain words."""
