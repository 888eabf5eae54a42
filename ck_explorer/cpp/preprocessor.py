"""Conditionals, includes and macros.

A header is read once and then shared by every file that includes it, for as long as the macros that
it asked about are as they were.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ck_explorer.cpp.errors import MAX_INCLUDE_DEPTH, MAX_TEXT, CppError, LimitError
from ck_explorer.cpp.macros import Expansion, Macro, MacroNames, read_definition
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.symbols import apply
from ck_explorer.cpp.syntax import Literal, Name, Node, Operation
from ck_explorer.cpp.tokens import strip_comments

_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(\w*)((?:[^\n\\]+|\\\n?)*+)")
_SPACES = re.compile("   +")
_DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_HAS = re.compile(r"\b__has_\w+\s*\([^)]*\)")
_INCLUDED = re.compile(r'["<]([^">]+)[">]')
_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")


@dataclass(eq=False)
class Source:
    """A preprocessed file, without the text of its includes. Lines keep their numbers."""

    file: str
    bit: int
    text: str = ""
    visible: int = 0  # the bits of this source and of all that it includes
    defines: dict[str, Macro | None] = field(default_factory=dict)
    assumes: dict[str, Macro | None] = field(default_factory=dict)
    includes: list["Source"] = field(default_factory=list)
    cycle: list["Source"] = field(default_factory=list)
    guarded: bool = False
    _counted: tuple[int, int] = (0, 0)

    def line(self, position: int) -> int:
        start, lines = self._counted if self._counted[0] <= position else (0, 0)
        self._counted = position, lines + self.text.count("\n", start, position)
        return self._counted[1]

    def before(self, header: "Source") -> int:
        """The bits of the headers that are whole when this unit first comes to `header`."""
        done, entered, stack = 0, self.bit, [(self, iter(self.includes))]
        while stack and stack[-1][0] is not header:
            inner = next((s for s in stack[-1][1] if not s.bit & entered), None)
            if inner is None:
                done |= stack.pop()[0].bit
            else:
                entered |= inner.bit
                stack.append((inner, iter(inner.includes)))
        return done if stack else 0

    def absorb(self, other: "Source") -> None:
        self.includes.append(other)
        self.visible |= other.visible
        for name in other.assumes.keys() - self.defines.keys():
            self.assumes.setdefault(name, other.assumes[name])
        self.defines.update(other.defines)


class Preprocessor:
    def __init__(
        self,
        root: Path,
        include_folders: tuple[str, ...],
        defines: Mapping[str, str],
        on_source: Callable[[Source], None],
    ) -> None:
        self._root = root
        self._folders = include_folders
        self._given: dict[str, Macro | None] = {k: Macro(v) for k, v in defines.items()}
        self._on_source = on_source
        self._macros = dict(self._given)
        self._names = MacroNames()
        for name in defines:
            self._names.add(name)
        self._versions: dict[str, list[Source]] = {}
        self._exists = cache(lambda file: (root / file).is_file())
        self._located: dict[tuple[str, str], str | None] = {}
        self._open: list[Source] = []
        self._seen = 0
        self._count = 0

    def read(self, file: str) -> Source:
        """Preprocess one translation unit. `file` is relative to the root."""
        self._macros, self._open, self._seen = dict(self._given), [], 0
        return self._include(file)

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
            macros, defines = self._macros, source.defines
            if all(
                (now := macros.get(name)) is then or now == then or now == defines.get(name, ...)
                for name, then in source.assumes.items()
            ):
                macros.update(defines)
                self._seen |= source.visible
                return source
        source = self._process(file)
        versions.append(source)
        return source

    def _process(self, file: str) -> Source:
        if len(self._open) > MAX_INCLUDE_DEPTH:
            raise LimitError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep")
        try:
            with (self._root / file).open(encoding="utf-8-sig", errors="replace") as opened:
                text = opened.read(MAX_TEXT + 1)
        except OSError as error:
            raise CppError(f"cannot read the file: {error.strerror}").at(file, 1) from error
        if len(text) > MAX_TEXT:
            raise LimitError(f"the file has more than {MAX_TEXT:,} characters").at(file, 1)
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
            return (self._macro(rest.partition(" ")[0]) is None) == word.endswith("ndef")
        rest = _DEFINED.sub(lambda m: "1" if self._macro(m[1] or m[2]) else "0", rest)
        return bool(_condition(Parser(_HAS.sub("0", Expansion(self._macro)(rest))).expression()))

    def _directive(self, source: Source, word: str, rest: str) -> None:
        if word == "include":
            name = _INCLUDED.match(rest)
            if file := name and self._locate(source.file.rpartition("/")[0], name[1]):
                source.absorb(self._include(file))
        elif word == "define":
            macro_name, macro = read_definition(rest)
            self._macros[macro_name] = source.defines[macro_name] = macro
            self._names.add(macro_name)
        elif word == "pragma":
            source.guarded |= rest == "once"
        elif word == "undef":
            self._macros[rest] = source.defines[rest] = None

    def _locate(self, folder: str, name: str) -> str | None:
        """The file that an include names. A system header has none, and is left out."""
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
        return Expansion(self._macro)(text, words) if words else text


def _condition(node: Node) -> int:
    """The value of an `#if` expression, where a name that is left counts as 0."""
    if isinstance(node, Literal):
        return 1 if isinstance(node.value, str) else int(node.value)
    if isinstance(node, Name):
        return 0
    if not isinstance(node, Operation):
        raise CppError("the condition calls a macro that is not defined")
    first, *others = node.operands
    if node.operator == "?":
        return _condition(others[0] if _condition(first) else others[1])
    if node.operator in ("&&", "||"):
        return (all if node.operator == "&&" else any)(map(_condition, node.operands))
    return int(apply(node.operator, *map(_condition, node.operands)))
