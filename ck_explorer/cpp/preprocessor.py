"""The preprocessor: conditionals, includes and macros.

A header is read once and then shared by every file that includes it, for as long as the macros that
it asked about are as they were.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from stat import S_ISREG

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.declarations import Macro, Source
from ck_explorer.cpp.errors import (
    MAX_EXPANSION_DEPTH,
    MAX_INCLUDE_DEPTH,
    MAX_STEPS,
    MAX_TEXT,
    CppError,
    LimitError,
)
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import Literal, Name, Node, Operation
from ck_explorer.cpp.tokens import QUOTED, open_comment, strip_comments
from ck_explorer.io.regex import REWIND

_DIRECTIVE = re.compile(rf"\n[ \t]*#[ \t]*(\w*)((?:[^\n\\]+|\\\n?{REWIND})*+)")
_SPACES = re.compile("   +")
_DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_HAS = re.compile(r"\b__has_\w+\s*\([^)]*\)")
_INCLUDED = re.compile(r'["<]([^">]+)[">]')
_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_WORD = re.compile(rf"{QUOTED}|[A-Za-z_]\w*")
_DEFINITION = re.compile(r"(\w+)(?:\(([^)]*)\))?(.*)", re.S)
_OPENING = re.compile(r"\s*\(")
_PUNCTUATION = re.compile(rf"{QUOTED}|[(),]")
_PARAMETER = re.compile(rf"{QUOTED}|##|(#\s*)?(\w+)")
_PASTE = re.compile(r"\s*##\s*")


def read_text(root: Path, file: str) -> str:
    """Read a source file. A byte that is not UTF-8, as in an old comment, reads as a stand-in."""
    path = root / file
    try:
        if not S_ISREG(path.stat().st_mode):
            raise CppError("this is not a regular file").at(file, 1)
        with path.open(encoding="utf-8-sig", errors="replace") as opened:
            text = opened.read(MAX_TEXT + 1)
    except OSError as error:
        raise CppError(f"cannot read the file: {error.strerror}").at(file, 1) from error
    if len(text) > MAX_TEXT:
        raise LimitError(f"the file has more than {MAX_TEXT:,} characters").at(file, 1)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CppError("the file holds NUL bytes, as UTF-16 does; save it as UTF-8").at(file, line)
    return text


class Preprocessor:
    """Preprocesses the files under a folder, or texts that are given by their paths.

    `on_source` is called once for each version of a file, when that version has been read.
    """

    def __init__(
        self,
        root: Path | Mapping[str, str],
        include_folders: tuple[str, ...],
        defines: Mapping[str, str],
        on_source: Callable[[Source], None],
    ) -> None:
        self._root = root
        self._folders = include_folders
        self._given: dict[str, Macro | None] = {k: Macro(v) for k, v in defines.items()}
        self._on_source = on_source
        self._macros = dict(self._given)
        self._names = _MacroNames()
        for name in defines:
            self._names.add(name)
        self._versions: dict[str, list[Source]] = {}
        self._exists = cache(self._is_file)
        self._located: dict[tuple[str, str], str | None] = {}
        self._open: list[Source] = []
        self._seen = 0
        self._count = 0

    def read(self, file: str) -> Source:
        """Preprocess one translation unit. `file` is relative to the root."""
        self._macros, self._open, self._seen = dict(self._given), [], 0
        return self._include(file)

    def again(self, source: Source, text: str, macros: Mapping[str, Macro | None]) -> Source:
        """Preprocess a part of a file that has been read, with some macros changed.

        `text` starts with a newline, and has no comments and no includes.
        """
        part = Source(source.file, source.bit, visible=source.visible)
        self._macros, self._open = {**self._given, **source.defines, **macros}, [part]
        for name in macros:
            self._names.add(name)
        part.text = self._active_text(part, text)
        return part

    def _include(self, file: str) -> Source:
        for depth, source in enumerate(self._open):
            if source.file == file:
                if not source.guarded:
                    raise LimitError(f"circular include of {file}")
                source.cycle += self._open[depth + 1 :]
                return source
        versions = self._versions.setdefault(file, [])
        for source in versions:
            if source.bit & self._seen:
                return source
        for source in versions:
            if self._can_reuse(source):
                self._macros.update(source.defines)
                self._seen |= source.visible
                return source
        source = self._process(file)
        versions.append(source)
        return source

    def _can_reuse(self, source: Source) -> bool:
        """Tell whether each macro that a header tested is as it was, or as the header left it."""
        macros, defines = self._macros, source.defines
        for name, then in source.assumes.items():
            now = macros.get(name)
            if now is then or now == then:
                continue
            if name not in defines or now != defines[name]:
                return False
        return True

    def _is_file(self, file: str) -> bool:
        if isinstance(self._root, Path):
            return (self._root / file).is_file()
        return file in self._root

    def _process(self, file: str) -> Source:
        if len(self._open) > MAX_INCLUDE_DEPTH:
            raise LimitError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep")
        text = read_text(self._root, file) if isinstance(self._root, Path) else self._root[file]
        if (start := open_comment(text)) is not None:
            raise CppError("a comment is never closed").at(file, text.count("\n", 0, start) + 1)
        # The newline in front makes every directive follow one, and counts lines from 1.
        # Nearly half of CK's library is the spaces that line its rows up.
        text = "\n" + _SPACES.sub(" ", strip_comments(text))
        source = Source(file, 1 << self._count, visible=1 << self._count)
        source.guarded = bool(_GUARD.match(text))
        self._count += 1
        self._seen |= source.bit
        self._open.append(source)
        source.text = self._active_text(source, text)
        self._open.pop()
        for inner in source.cycle:
            inner.absorb(source)
        self._on_source(source)
        return source

    def _active_text(self, source: Source, text: str) -> str:
        pieces = []
        # For each open #if: whether its current branch is active, and whether one has been.
        branches: list[tuple[bool, bool]] = []
        done = 0
        try:
            for match in _DIRECTIVE.finditer(text):
                chunk = text[done : match.start()]
                active = not branches or branches[-1][0]
                pieces.append(self._expand(chunk) if active else "\n" * chunk.count("\n"))
                pieces.append("\n" * match[0].count("\n"))
                done = match.end()
                rest = match[2].replace("\\\n", " ").strip()
                if match[1].startswith(("if", "el", "endif")):
                    self._branch(branches, match[1], rest)
                elif active:
                    self._directive(source, match[1], rest)
            if branches:
                raise CppError("an #if has no #endif")
            return "".join([*pieces, self._expand(text[done:])])
        except CppError as error:
            raise error.at(source.file, max(1, text.count("\n", 0, done))) from None

    def _branch(self, branches: list[tuple[bool, bool]], word: str, rest: str) -> None:
        if word.startswith("if"):
            taken = bool(branches) and not branches[-1][0]
        elif branches:
            taken = branches.pop()[1]
        else:
            raise CppError(f"#{word} without #if")
        if word != "endif":
            active = not taken and (word == "else" or self._holds(word, rest))
            branches.append((active, taken or active))

    def _holds(self, word: str, rest: str) -> bool:
        if word.endswith("def"):
            is_defined = self._macro(rest.partition(" ")[0]) is not None
            return not is_defined if word.endswith("ndef") else is_defined
        rest = _DEFINED.sub(lambda m: "1" if self._macro(m[1] or m[2]) else "0", rest)
        rest = _HAS.sub("0", _Expansion(self._macro)(rest))
        return bool(_condition(Parser(rest).expression()))

    def _directive(self, source: Source, word: str, rest: str) -> None:
        if word == "include":
            name = _INCLUDED.match(rest)
            if file := name and self._locate(source.file.rpartition("/")[0], name[1]):
                source.absorb(self._include(file))
        elif word == "define":
            macro_name, macro = _read_definition(rest)
            self._macros[macro_name] = source.defines[macro_name] = macro
            self._names.add(macro_name)
        elif word == "pragma":
            source.guarded |= rest == "once"
        elif word == "undef":
            self._macros[rest] = source.defines[rest] = None

    def _locate(self, folder: str, name: str) -> str | None:
        """Find the file that an include names. A system header has none, and is left out."""
        if (folder, name) not in self._located:
            files = (os.path.normpath(f"{base or '.'}/{name}") for base in (folder, *self._folders))
            inside = (f.replace(os.sep, "/") for f in files if not f.startswith(".."))
            self._located[folder, name] = next(filter(self._exists, inside), None)
        return self._located[folder, name]

    def _macro(self, name: str) -> Macro | None:
        source, macro = self._open[-1], self._macros.get(name)
        if name not in source.defines:
            source.assumes.setdefault(name, macro)
        return macro

    def _expand(self, text: str) -> str:
        words = self._names.within(text) if text else None
        return _Expansion(self._macro)(text, words) if words else text


def _condition(node: Node) -> arithmetic.Number:
    """Evaluate an `#if` expression. Integers have 64 bits here, and a name that is left is 0."""
    if isinstance(node, Literal):
        value = 1 if isinstance(node.typed, str) else int(node.typed)
        if "u" in node.suffix or value > arithmetic.LONG.most:
            return arithmetic.UNSIGNED_LONG.convert(value)
        return arithmetic.LONG.convert(value)
    if isinstance(node, Name):
        return _widened(0)
    if not isinstance(node, Operation):
        raise CppError("the condition calls a macro that is not defined")
    sign, operands = node.operator, node.operands
    if sign == "?":
        return _condition(operands[1] if _condition(operands[0]) else operands[2])
    if sign == "&&":
        return _widened(all(map(_condition, operands)))
    if sign == "||":
        return _widened(any(map(_condition, operands)))
    if sign in arithmetic.UNARY_SIGNS:
        return _widened(arithmetic.calculate_unary(sign, _condition(operands[0])))
    if sign in arithmetic.COMPARISONS or sign in arithmetic.OPERATIONS:
        return _widened(arithmetic.calculate(sign, *map(_condition, operands)))
    raise CppError(f"'{sign}' does not apply in a condition")


def _widened(number: arithmetic.Number) -> arithmetic.Number:
    if arithmetic.TYPE_OF_HOLDER[type(number)].is_unsigned:
        return arithmetic.UNSIGNED_LONG.convert(number)
    return arithmetic.LONG.convert(number)


def _read_definition(text: str) -> tuple[str, Macro]:
    """Read the name and the macro that follow `#define`."""
    match = _DEFINITION.match(text)
    if not match:
        raise CppError("expected a name after #define")
    names = None if match[2] is None else tuple(re.findall(r"\w+|\.\.\.", match[2]))
    return match[1], Macro(" ".join(match[3].split()), names)


class _MacroNames:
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
    """Tell whether a word starts here, outside quotes and outside any longer name."""
    words = _WORD.finditer(text, text.rfind("\n", 0, start) + 1)
    return next(word.start() for word in words if word.end() > start) == start


class _Expansion:
    """One replacement of the macros in a text. Every line keeps its number."""

    def __init__(self, find: Callable[[str], Macro | None]) -> None:
        self._find = find
        self._steps = 0
        self._size = 0

    def __call__(
        self, text: str, words: Iterable[re.Match[str]] | None = None, active: tuple[str, ...] = ()
    ) -> str:
        """Expand a text. `words` limits the search, and `active` macros are being expanded."""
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
        if match[0] == "(":
            depth += 1
        elif match[0] == ")":
            depth -= 1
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
