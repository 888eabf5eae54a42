"""What regular expressions need to match alike on every supported Python."""

#: The last alternative of a group that repeats possessively. It never matches. Without it, Python
#: before 3.11.5, as in Debian 12, keeps what a failed last repetition consumed (CPython gh-106052).
REWIND = "|(?!)"
