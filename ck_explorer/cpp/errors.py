"""The errors of the C++ front end, and the limits past which it refuses input."""

# CK nests template arguments 6 deep and aliases about 25 deep. Its longest list has a few hundred
# rows, and its largest source is under 1 MB.
MAX_NESTING = 48
MAX_EXPANSION_DEPTH = 64
MAX_INCLUDE_DEPTH = 100
MAX_LIST_LENGTH = 20_000
MAX_STEPS = 200_000
MAX_TEXT = 8_000_000


class CppError(Exception):
    """The text is not C++, or is C++ that this front end does not handle."""

    def __init__(self, reason: str, position: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.position = position
        self.file: str | None = None
        self.line = 0

    def at(self, file: str, line: int) -> "CppError":
        """Record the place, unless a deeper one is known already."""
        if self.file is None:
            self.file, self.line = file, line
        return self


class LimitError(CppError):
    """The input is past a limit. A parser that meets this error does not backtrack."""
