"""Macro definitions and their expansion in text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, MAX_STEPS, MAX_TEXT, CppError, LimitError
from ck_explorer.cpp.tokens import QUOTED

_WORD = re.compile(rf"{QUOTED}|[A-Za-z_]\w*")
_DEFINITION = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.S)
_OPENING = re.compile(r"\s*\(")
_PUNCTUATION = re.compile(rf"{QUOTED}|[(),]")
_PARAMETER = re.compile(rf"{QUOTED}|##|(#\s*)?(\w+)")
_PASTE = re.compile(r"\s*##\s*")


@dataclass(frozen=True)
class Macro:
    body: str
    parameters: tuple[str, ...] | None = None


def read_definition(text: str) -> tuple[str, Macro]:
    """The macro that follows `#define`."""
    match = _DEFINITION.match(text)
    if not match:
        raise CppError("expected a name after #define")
    names = None if match[2] is None else tuple(re.findall(r"\w+|\.\.\.", match[2]))
    return match[1], Macro(" ".join(match[3].split()), names)


class MacroNames:
    """Finds the names of macros in long texts, which mostly hold none."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        # A search for each literal prefix is far faster than one for all the names at once.
        self._prefixes: dict[str, re.Pattern[str]] = {}

    def add(self, name: str) -> None:
        self._names.add(name)
        if name[:3] not in self._prefixes:
            self._prefixes[name[:3]] = re.compile(rf"{re.escape(name[:3])}\w*")

    def within(self, text: str) -> list[re.Match[str]]:
        found = [
            match
            for prefix, pattern in self._prefixes.items()
            if prefix in text
            for match in pattern.finditer(text)
            if match[0] in self._names and _stands_alone(text, match.start())
        ]
        return sorted(found, key=re.Match.start)


def _stands_alone(text: str, start: int) -> bool:
    """Neither the end of a longer name, nor in quotes."""
    words = _WORD.finditer(text, text.rfind("\n", 0, start) + 1)
    return next(word.start() for word in words if word.end() > start) == start


class Expansion:
    """One replacement of the macros in a text. Every line keeps its number."""

    def __init__(self, find: Callable[[str], Macro | None]) -> None:
        self._find = find
        self._steps = 0
        self._size = 0

    def __call__(
        self, text: str, words: Iterable[re.Match[str]] | None = None, active: tuple[str, ...] = ()
    ) -> str:
        """`words` are the only places to look at, if the caller knows them."""
        pieces = []
        done = 0
        for match in _WORD.finditer(text) if words is None else words:
            name, (start, end) = match[0], match.span()
            if start < done or name[0] in "\"'" or name in active:
                continue
            if not (macro := self._find(name)):
                continue
            body = macro.body
            if macro.parameters is not None:
                if not _OPENING.match(text, end):
                    continue
                arguments, end = _arguments(text, end, name)
                body = _substitute(macro, arguments)
            self._count(name, body, active)
            lines = "\n" * text.count("\n", start, end)
            pieces += [text[done:start], self(body, None, (*active, name)), lines]
            done = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def _count(self, name: str, body: str, active: tuple[str, ...]) -> None:
        self._steps += 1
        self._size += len(body)
        if len(active) > MAX_EXPANSION_DEPTH or self._steps > MAX_STEPS or self._size > MAX_TEXT:
            raise LimitError(f"the macro {active[0] if active else name} expands past the limit")


def _arguments(text: str, start: int, name: str) -> tuple[list[str], int]:
    arguments = []
    depth = 0
    for match in _PUNCTUATION.finditer(text, start):
        depth += (match[0] == "(") - (match[0] == ")")
        if (match[0], depth) in ((",", 1), (")", 0)):
            arguments.append(" ".join(text[start : match.start()].split()))
        if depth == 0:
            return arguments, match.end()
        if depth == 1 and match[0] in "(,":
            start = match.end()
    raise CppError(f"the arguments of the macro {name} do not end")


def _substitute(macro: Macro, arguments: list[str]) -> str:
    names = macro.parameters or ()
    values = dict(zip(names, arguments, strict=False))
    values["__VA_ARGS__"] = ", ".join(arguments[len(names) - 1 :])

    def replace(match: re.Match[str]) -> str:
        if match[2] not in values:
            return match[0]
        return f'"{values[match[2]]}"' if match[1] else values[match[2]]

    return _PASTE.sub("", _PARAMETER.sub(replace, macro.body))
