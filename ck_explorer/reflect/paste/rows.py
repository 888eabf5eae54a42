"""The kernels that a piece of pasted text writes out, with the text's own aliases expanded.

A paste is seldom a whole declaration: it starts and ends anywhere in a list. So kernels and
definitions are searched for, and only they have to be well formed.
"""

import re
from bisect import bisect
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, CppError, LimitError
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import Call, Name, Node, Operation
from ck_explorer.cpp.tokens import strip_comments
from ck_explorer.io.errors import InputError
from ck_explorer.io.regex import REWIND

# CK's largest instance header has about 200,000 characters and 300 rows, and its longest argument
# about 100 parts.
MAX_PASTE_LENGTH = 2_000_000
MAX_ROWS = 2_000
MAX_ROW_LENGTH = 100_000
MAX_ARGUMENTS = 500
MAX_PARTS = 2_000
MAX_PARTS_IN_ALL = 500_000
#: Marks a name that the paste itself declares open, so that no catalogue's alias fills it in.
OPEN = Name(None, "open")

_KERNEL = re.compile(r"\b(Device[A-Z]\w*+|GroupedConvolution[A-Za-z]+?Kernel)\s*+<")
# What a list of instances points to is their abstract interface.
_POINTER = re.compile(r"(?:_ptr|vector)\s*+<\s*+[\w:]*+$")
_DEFINITION = re.compile(
    r"\busing\s++(\w++)\s*+=|\b(?:constexpr|const)\s++[\w:]++\s++(\w++)\s*+=|\btypedef\s"
)
_TEMPLATE = re.compile(r"\btemplate\s*+<")
_STATEMENT_END = re.compile("[;{]")
_PARAMETER = re.compile(r"(\.\.\.)?\s*+\b(\w++)\s*+(?:=.*)?$", re.S)
_DIRECTIVE = re.compile(r"^[ \t]*+#(?:[ \t]*+define[ \t]++(\w++)[ \t]++(?=\S)|.*)", re.M)
# Compilers and profilers print an enumerator as `(ck::LoopScheduler)1`.
_CAST = re.compile(rf"\(((?:\w++::{REWIND})++\w++)\)(\d{{1,9}})\b")
# No argument has a backslash: one only continues a macro's line.
_INVISIBLE = re.compile(r"\x1b(?:\[[0-9;]*[mK]|\(B)|[\ufeff\u200b\\]")
_LONE_RETURN = re.compile(r"\r(?!\n)")
_SEQUENCES = ("S", "Seq", "Sequence")
_CONTEXT = 45
_TOO_LONG = f"a kernel or an alias must end within {MAX_ROW_LENGTH:,} characters"


@dataclass(frozen=True)
class ParsedRow:
    """`name<arguments>`. The positions are those of the name, each argument and the last `>`."""

    name: str
    arguments: tuple[Node, ...]
    start: int
    starts: tuple[int, ...]
    end: int


@dataclass(frozen=True)
class _Definition:
    """Where the value of an alias, a constant or a macro stands in the paste."""

    start: int
    stop: int
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Head:
    """`template <names>`, and the stretch of the paste in which the names hold."""

    end: int
    stop: int
    names: tuple[str, ...]


@contextmanager
def pointing_into(text: str) -> Iterator[None]:
    """Turn what cannot be read into an `InputError` that shows the place."""
    try:
        yield
    except CppError as error:
        at = min(max(error.position or 0, 0), len(text.rstrip()))
        first = text.rfind("\n", 0, at) + 1
        before = text[max(first, at - _CONTEXT) : at]
        after = (text[at : at + _CONTEXT].splitlines() or [""])[0]
        shown = "".join(c if c.isprintable() else " " for c in before + after)
        line = text.count("\n", 0, at) + 1
        raise InputError(
            f"Line {line}, column {at - first + 1}: {error.reason.rstrip('.')}.\n"
            f"    {shown}\n    {' ' * len(before)}^"
        ) from None


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def code_of(text: str) -> str:
    """Blank out the comments. Unlike `strip_comments`, this keeps every position."""
    lines = _INVISIBLE.sub(_blank, _LONE_RETURN.sub("\n", text)).split("\n")
    stripped = strip_comments("\n".join(lines)).split("\n")
    return "\n".join(new.ljust(len(old)) for old, new in zip(lines, stripped, strict=True))


class Paste:
    """Pasted text. `code` is `text` without comments and directives, position for position."""

    def __init__(self, text: str) -> None:
        self.text = _LONE_RETURN.sub("\n", text)
        code = code_of(text)
        self._macros = [match for match in _DIRECTIVE.finditer(code) if match[1]]
        code = _CAST.sub(r"\1(\2)", _DIRECTIVE.sub(lambda m: m[0] if m[1] else _blank(m), code))
        self.code = code.replace("unsigned short", "ushort        ")
        self._parsed: dict[_Definition, Node] = {}
        self._opened: dict[int, dict[str, tuple[Node, ...]]] = {}
        self._parts = self._parts_in_all = 0

    def line_at(self, position: int) -> int:
        """Return the number of the line that holds a position, counting from 1."""
        return self.text.count("\n", 0, position) + 1

    def rows(self) -> list[ParsedRow]:
        """Find every kernel of the paste, in order."""
        rows: list[ParsedRow] = []
        position = 0
        while match := _KERNEL.search(self.code, position):
            if len(rows) == MAX_ROWS:
                raise LimitError(f"a paste has at most {MAX_ROWS:,} kernels", match.start())
            position = match.end()
            if not _POINTER.search(self.code, max(match.start() - 100, 0), match.start()):
                rows.append(self._row(match))
                position = rows[-1].end
        return rows

    def _row(self, match: re.Match[str]) -> ParsedRow:
        stop = min(match.end() + MAX_ROW_LENGTH, len(self.code))
        parser = Parser(self.code, match.end(), stop)
        try:
            return self._arguments(match, parser)
        except CppError as error:
            furthest = max(parser.end, parser.fail_as_read(error).position or 0)
            if furthest == stop < len(self.code):
                raise LimitError(_TOO_LONG, match.start()) from None
            raise

    def _arguments(self, match: re.Match[str], parser: Parser) -> ParsedRow:
        opened = self._open_names(match.start())
        arguments: list[Node] = []
        starts: list[int] = []
        while not starts or parser.accept(","):
            starts.append(parser.start)
            if len(starts) > MAX_ARGUMENTS:
                raise LimitError(f"a kernel has at most {MAX_ARGUMENTS} arguments", parser.start)
            self._parts = 0
            try:
                node = parser.expression(in_angles=True)
                _expect_closed(node)
                arguments += self._expanded(node, opened, (), 0)
            except CppError as error:
                error.position = starts[-1] if error.position is None else error.position
                raise
        if parser.token != ">":
            parser.fail(f"',' or '>' after argument {len(starts)} of {match[1][:100]}")
        if len(arguments) != len(starts):
            raise CppError("expected single arguments, found a parameter pack", match.start())
        return ParsedRow(match[1], tuple(arguments), match.start(), tuple(starts), parser.start)

    def _template_parameters(self, position: int) -> tuple[str, ...]:
        """List the parameters of the alias template at a position. A pack keeps its dots."""
        before = bisect(self._heads, position, key=lambda head: head.end)
        head = self._heads[before - 1] if before else _Head(0, 0, ())
        return () if self.code[head.end : position].strip() else head.names

    def _open_names(self, position: int) -> dict[str, tuple[Node, ...]]:
        """Bind the parameters of every template around a position to open names."""
        if position not in self._opened:
            around = (head for head in self._heads if head.end <= position < head.stop)
            names = (name.removeprefix("...") for head in around for name in head.names)
            self._opened[position] = {name: (Name(OPEN, name),) for name in names}
        return self._opened[position]

    @cached_property
    def _heads(self) -> list[_Head]:
        heads: list[_Head] = []
        position = 0
        while head := _TEMPLATE.search(self.code, position):
            if len(heads) == MAX_ROWS:
                raise LimitError(f"a paste has at most {MAX_ROWS:,} templates", head.start())
            parser, start = Parser(self.code, head.end()), head.end()
            depth, names = 1, []
            while depth and parser.token not in ("", ";"):
                if parser.token == "<":
                    depth += 1
                elif parser.token == ">":
                    depth -= 1
                if not depth or (depth == 1 and parser.token == ","):
                    if declared := _PARAMETER.search(self.code[start : parser.start][:200]):
                        names.append((declared[1] or "") + declared[2])
                    start = parser.end
                parser.take()
            position = parser.start
            mark = _STATEMENT_END.search(self.code, position)
            stop = self._closing.get(mark.start(), len(self.code)) if mark else len(self.code)
            heads.append(_Head(position, stop, tuple(names)))
        return heads

    @cached_property
    def _closing(self) -> dict[int, int]:
        """Where each block ends. A semicolon ends its statement where it stands."""
        closing, opened = {}, []
        for mark in re.finditer("[;{}]", self.code):
            if mark[0] == "{":
                opened.append(mark.start())
            elif mark[0] == "}" and opened:
                closing[opened.pop()] = mark.start()
            else:
                closing[mark.start()] = mark.start()
        return closing

    @cached_property
    def _definitions(self) -> dict[str, _Definition | None]:
        """Each name's definition, or None if it has two, as in the branches of an `#if`."""
        found: list[tuple[str, _Definition]] = []
        for macro in self._macros:
            stop = self.code.find("\n", macro.end())
            found.append((macro[1], _Definition(macro.end(), len(self.code) if stop < 0 else stop)))
        position = 0
        while match := _DEFINITION.search(self.code, position):
            position = self.code.find(";", match.end())
            if position < 0:
                break
            if name := match[1] or match[2]:
                parameters = self._template_parameters(match.start())
                found.append((name, _Definition(match.end(), position, parameters)))
            elif words := re.findall(r"\w+", self.code[match.end() : position]):
                stop = self.code.rfind(words[-1], 0, position)
                found.append((words[-1], _Definition(match.end(), stop)))
        texts: dict[str, set[str]] = {}
        for name, definition in found:
            text = "".join(self.code[definition.start : definition.stop].split())
            texts.setdefault(name, set()).add(text)
        return {name: one if len(texts[name]) == 1 else None for name, one in found}

    def _value(self, definition: _Definition) -> Node:
        if definition.stop - definition.start > MAX_ROW_LENGTH:
            raise LimitError(_TOO_LONG, definition.start)
        if definition not in self._parsed:
            parser = Parser(self.code, definition.start, definition.stop)
            self._parsed[definition] = parser.expression()
            parser.expect("", "';'")
        return self._parsed[definition]

    def _expanded(
        self, node: Node, bound: Mapping[str, tuple[Node, ...]], chain: tuple[str, ...], depth: int
    ) -> tuple[Node, ...]:
        """Replace the paste's aliases in a node. A parameter pack makes several nodes of it.

        `bound` has the arguments of the alias being expanded, and `chain` the aliases on the way.
        """
        self._spend(1, depth)

        def each(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
            return tuple(n for old in nodes for n in self._expanded(old, bound, chain, depth + 1))

        if isinstance(node, Operation):
            operands = each(node.operands)
            return operands if node.operator == "..." else (Operation(node.operator, operands),)
        if isinstance(node, Call):
            return (Call(node.target, each(node.arguments)),)
        if not isinstance(node, Name):
            return (node,)
        word, arguments = node.word, node.arguments and each(node.arguments)
        if node.qualifier is None and word in bound:
            return self._copied(bound[word], depth)
        if isinstance(node.qualifier, Name) and _is_dependent(node.qualifier, bound):
            # A member of a template that the paste does not define, named after its alias.
            return (Name(OPEN, chain[-1] if chain else word),)
        if node.qualifier is not None or word not in self._definitions:
            return (Name(node.qualifier, word, arguments),)
        definition = self._definitions[word]
        if definition is None:
            return (Name(OPEN, word, arguments),)
        if word in chain:
            circle = " -> ".join((*chain[chain.index(word) :], word))
            raise LimitError(f"the alias {word} is circular: {circle}")
        if len(chain) == MAX_EXPANSION_DEPTH:
            raise LimitError(f"aliases are nested more than {MAX_EXPANSION_DEPTH} deep")
        own = _bound(word, definition.parameters, arguments or ())
        given = ChainMap(own, self._open_names(definition.start))
        return self._expanded(self._value(definition), given, (*chain, word), depth + 1)

    def _copied(self, nodes: tuple[Node, ...], depth: int) -> tuple[Node, ...]:
        """Reuse nodes that are expanded already. Each use counts against the limits."""
        level = nodes
        while level:
            depth += 1
            self._spend(len(level), depth)
            level = tuple(child for node in level for child in _children(node))
        return nodes

    def _spend(self, parts: int, depth: int) -> None:
        self._parts += parts
        self._parts_in_all += parts
        if self._parts > MAX_PARTS:
            raise LimitError(f"an argument expands to more than {MAX_PARTS:,} parts")
        if self._parts_in_all > MAX_PARTS_IN_ALL:
            raise LimitError(f"the paste expands to more than {MAX_PARTS_IN_ALL:,} parts")
        if depth > 2 * MAX_EXPANSION_DEPTH:
            raise LimitError(f"an argument is nested more than {2 * MAX_EXPANSION_DEPTH} deep")


def _is_dependent(qualifier: Name, bound: Mapping[str, tuple[Node, ...]]) -> bool:
    return qualifier.arguments is not None or qualifier.word in bound


def _children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Operation):
        return node.operands
    if isinstance(node, Name | Call):
        return node.arguments or ()
    return ()


def _bound(
    alias: str, parameters: tuple[str, ...], given: tuple[Node, ...]
) -> dict[str, tuple[Node, ...]]:
    """Bind an alias template's parameters to the given arguments."""
    is_pack = bool(parameters) and parameters[-1].startswith("...")
    single = parameters[:-1] if is_pack else parameters
    if len(given) < len(single) or (len(given) > len(single) and not is_pack):
        raise CppError(f"expected {len(single)} arguments for {alias}, found {len(given)}")
    bound: dict[str, tuple[Node, ...]] = {name: (given[i],) for i, name in enumerate(single)}
    if is_pack:
        bound[parameters[-1].removeprefix("...")] = given[len(single) :]
    return bound


def _expect_closed(node: Node) -> None:
    """Refuse a sequence with no `>`, which reads as a comparison or swallows what follows."""
    if isinstance(node, Operation) and node.operator == "<":
        head = node.operands[0]
        if isinstance(head, Name) and (head.word in _SEQUENCES or head.word == "Tuple"):
            raise CppError(f"expected a list like {head.word}<a, b>, closed by '>'")
    if isinstance(node, Name) and node.word in _SEQUENCES:
        inside = (entry for entry in node.arguments or () if isinstance(entry, Name))
        if any(entry.arguments is not None for entry in inside):
            raise CppError(f"expected '>' to close this {node.word}<")
