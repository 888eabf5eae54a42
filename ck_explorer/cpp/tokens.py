"""Comments, and a cursor that makes tokens only of the text that somebody asks for."""

import re
from typing import NoReturn

from ck_explorer.cpp.errors import CppError
from ck_explorer.io.regex import REWIND

# A string that is never closed ends with its line. Trying each later quote would be quadratic.
QUOTED = rf""""(?:\\.|[^"\\\n]{REWIND})*+"?|'(?:\\.|[^'\\\n])'"""
# A run of code, and the comment that ends it.
_CODE = re.compile(
    rf"""((?:[^/"']++|{QUOTED}|'|/(?![/*]){REWIND})*+)"""
    r"""(?://[^\n]*+|(/\*.*?(?:\*/|\Z))|\Z)""",
    re.S,
)
_NOT_NEWLINE = re.compile(r"[^\n]")
# `>` stands alone, since `>>` mostly closes two argument lists.
_TOKEN = re.compile(
    rf"\s*(\d[\w']*(?:\.(?!\.)\w*)?(?:(?<=\d[eE])[-+]\d\w*)?|\w+|::|{QUOTED}|\.\.\.|<<|&&|\|\||->|\+\+|--|[-+*/=!<|&]=|\S|)"
)


def strip_comments(text: str) -> str:
    """Remove the comments from a text. Everything else keeps its line and column."""
    pieces = []
    for code, block_comment in _CODE.findall(text):
        pieces.append(code)
        if block_comment:
            pieces.append(_NOT_NEWLINE.sub(" ", block_comment))
    return "".join(pieces)


def open_comment(text: str) -> int | None:
    """Find the start of a block comment that is never closed."""
    if text.rfind("/*") + 2 <= text.rfind("*/") or "/*" not in text:
        return None
    for match in _CODE.finditer(text):
        if match[2] and not match[2].endswith("*/", 2):
            return match.start(2)
    return None


class Cursor:
    """A place in text that has no comments or directives. At the end, `token` is empty."""

    def __init__(self, text: str, start: int = 0, stop: int | None = None) -> None:
        self.text = text
        self.stop = len(text) if stop is None else stop
        self.seek(start)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.text, position, self.stop)
        assert match is not None
        self.token: str = match[1]
        self.start, self.end = match.span(1)

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.seek(self.end)
        return True

    def expect(self, token: str, expected: str = "") -> None:
        if not self.accept(token):
            self.fail(expected or f"'{token}'")

    def word(self) -> str:
        if not self.token.isidentifier():
            self.fail("a name")
        return self.take()

    def skip_brackets(self) -> None:
        """Go past the bracket at the cursor and all that it holds."""
        depth = 0
        while self.token:
            token = self.take()
            if token in "([{":
                depth += 1
            elif token in ")]}":
                depth -= 1
            if depth <= 0:
                return
        self.fail("a closing bracket")

    def fail(self, expected: str) -> NoReturn:
        found = f"'{self.token[:40]}'" if self.token else "the end of the text"
        raise CppError(f"expected {expected}, found {found}", self.start)
