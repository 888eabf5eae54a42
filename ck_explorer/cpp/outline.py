"""Where a function's body uses certain names, and under which conditions.

This serves functions that are too long to parse, or that need a running program: only the
conditions and local constants that lead to a use are ever parsed.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_NESTING, LimitError
from ck_explorer.cpp.tokens import QUOTED
from ck_explorer.io.regex import REWIND

_IF = re.compile(r"\s*if\s*(constexpr\s*)?\(")
_ELSE = re.compile(r"\s*else\b")
_LOCAL = re.compile(r"\s*(?:using|(?:static\s+)?(?:const\s+)?constexpr\b[^=;(){}]*?)\s(\w+)\s*=")
_END = re.compile(rf"""(?:[^;{{}}"']++|{QUOTED}|["']{REWIND})*+(.?)""")
_PARENTHESIS = re.compile(rf"{QUOTED}|[()]")


@dataclass(frozen=True, eq=False)
class LocalConstant:
    """An alias or a constant, whose value starts at `position`. `earlier` is the one before it."""

    name: str
    position: int
    earlier: "LocalConstant | None"


@dataclass(frozen=True)
class IfCondition:
    """The condition of an `if`, as positions in the text, with the last local name in scope."""

    start: int
    end: int
    is_constexpr: bool
    local: LocalConstant | None = field(compare=False)


#: The conditions around a statement, from the outermost, each with whether it holds there.
Path = tuple[tuple[IfCondition, bool], ...]


@dataclass(frozen=True)
class Use:
    """One place where a function uses a name."""

    name: str
    position: int
    path: Path
    #: The last local name that is in scope.
    local: LocalConstant | None


def uses(function: Declaration, names: Collection[str]) -> list[Use]:
    """Find each place where a body uses one of the names. An early `return` adds no condition."""
    if function.body is None:
        return []
    text = function.source.text
    found = []
    for name in names:
        # The name comes first in the pattern, because a search for a literal prefix is fast.
        pattern = re.compile(rf"{name}(?<![\w.>]{name})\b")
        for match in pattern.finditer(text, function.body, function.end):
            found.append((match.start(), name))
    outline = _Outline(text, function.end, sorted(found, reverse=True))
    outline.statement(function.body, (), None, 0)
    return outline.uses


class _Outline:
    """Walks the statements of a body, and takes each pending use off the list as it passes it."""

    def __init__(self, text: str, stop: int, pending: list[tuple[int, str]]) -> None:
        self.uses: list[Use] = []
        self._text, self._stop, self._pending = text, stop, pending

    def statement(
        self, position: int, path: Path, local: LocalConstant | None, depth: int
    ) -> tuple[int, LocalConstant | None]:
        """Walk one statement. Return its end, and the last local name that is in scope there."""
        if depth > MAX_NESTING:
            raise LimitError(f"nested more than {MAX_NESTING} deep", position)
        text = self._text
        if test := _IF.match(text, position, self._stop):
            condition = IfCondition(test.end(), self._closed(test.end()), bool(test[1]), local)
            then = (*path, (condition, True))
            position, _ = self.statement(condition.end + 1, then, local, depth + 1)
            if other := _ELSE.match(text, position, self._stop):
                otherwise = (*path, (condition, False))
                position, _ = self.statement(other.end(), otherwise, local, depth + 1)
            return position, local
        end = _END.match(text, position, self._stop)
        assert end is not None
        while self._pending and self._pending[-1][0] < end.end():
            at, name = self._pending.pop()
            self.uses.append(Use(name, at, path, local))
        if declared := _LOCAL.match(text, position, end.end()):
            local = LocalConstant(declared[1], declared.end(), local)
        if end[1] == "}":
            return end.start(1), local
        position, inner = end.end(), local
        if end[1] == "{":
            while self._pending and position < self._stop and text[position] != "}":
                position, inner = self.statement(position, path, inner, depth + 1)
            position += 1
        return position, local

    def _closed(self, position: int) -> int:
        depth = 1
        for mark in _PARENTHESIS.finditer(self._text, position, self._stop):
            if mark[0] == "(":
                depth += 1
            elif mark[0] == ")":
                depth -= 1
            if not depth:
                return mark.start()
        return self._stop
