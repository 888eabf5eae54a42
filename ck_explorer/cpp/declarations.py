"""A preprocessed file and its declarations.

Most of CK's code is never needed, so a file is not tokenized. It is cut into declarations at `;`
and at balanced braces, and regular expressions tell the kind and name of each. A declaration is
parsed only when something asks for its head or its statements.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from ck_explorer.cpp.errors import MAX_NESTING, CppError, LimitError
from ck_explorer.cpp.heads import Parsed, parse_head
from ck_explorer.cpp.statements import StatementParser
from ck_explorer.cpp.syntax import Binding, Block
from ck_explorer.cpp.tokens import QUOTED, Cursor
from ck_explorer.io.regex import REWIND

_BOUNDARY = re.compile(rf"""(?:[^;{{}}"']++|{QUOTED}|["']{REWIND})*+(.)""")
_OPEN_BRACE = rf"""\{{(?:[^{{}}"']++|{QUOTED}|["']|"""
_BRACES = re.compile(_OPEN_BRACE * MAX_NESTING + "(?!)" + rf"{REWIND})*+\}}" * MAX_NESTING)
_NAMESPACE = re.compile(r'\b(?:namespace\s*([\w:]*)|extern\s*"C")\s*$')
_LABELS = re.compile(r"\s*(?:(?:public|private|protected)\s*:\s*)*")
_TEMPLATE = re.compile(r"template\s*<")
_ANGLE = re.compile(r" [<>]=\s| <<? |[<>()]")
_ATTRIBUTE = r"(?:\[\[.*?\]\]\s*|(?:alignas|__attribute__)\s*\((?:[^()]|\(.*?\))*\)\s*)*"
_KEYWORD = re.compile(
    r"using\s+namespace\s+(?P<directive>[\w:]+)"
    r"|namespace\s+(?P<alias>\w+)\s*=|using\s+(?P<alias_>\w+)\s*="
    r"|using\s[^=]*::\s*(?P<imported>\w+)\s*$"
    r"|typedef\s.*?(?P<typedef>\w+)\s*$"
    r"|enum\b\s*(?:(?:class|struct)\s+)?(?P<enum>\w*)"
    rf"|(?:struct|class|union)\s+{_ATTRIBUTE}(?P<class>\w+)"
    r"|template\s+void\s+(?P<instantiation>\w+)\s*<",
    re.S,
)
_DECLARATOR = re.compile(r"[(=<{\[]")
_NOT_NAMES = ("__attribute__", "__launch_bounds__", "alignas", "")
_OPERATOR = re.compile(r"\boperator\b\s*(?:(\(\)|[^\s\w(]+)|([\w\s:]+?))\s*\(")
_PLAIN_VARIABLE = re.compile(r"(?!friend\b|template\b|using\b).*[\w>*&,)]\s*\b(\w+)\s*", re.S)
_INITIALIZERS = re.compile(r"\)\s*(?:noexcept\s*)?:(?!:)")
_SCOPED = re.compile(r"enum\s+(?:class|struct)\b")
_STATIC = re.compile(r"\bstatic\b")
_LAST_WORD = re.compile(r"(\w*)\s*$")


@dataclass(frozen=True)
class Macro:
    """The replacement of a macro. Only a function-like macro has `parameters`."""

    body: str
    parameters: tuple[str, ...] | None = None


@dataclass(eq=False)
class Source:
    """A preprocessed file, without the text of its includes. Lines keep their numbers."""

    file: str
    #: Each source has one bit of its own, so that a set of sources is an integer.
    bit: int
    text: str = ""
    #: The bits of this source and of all that it includes.
    visible: int = 0
    #: The macros that it defines, with None for those that it undefines.
    defines: dict[str, Macro | None] = field(default_factory=dict)
    #: The outer macros that it tested or used, with the values that they had.
    assumes: dict[str, Macro | None] = field(default_factory=dict)
    includes: list["Source"] = field(default_factory=list)
    #: The headers that included this one again while it was still being read.
    cycle: list["Source"] = field(default_factory=list)
    #: Whether it has an include guard or `#pragma once`.
    guarded: bool = False
    #: The places where its text cannot be C++. The declarations around them are still read.
    faults: list[CppError] = field(default_factory=list)
    _counted: tuple[int, int] = (0, 0)

    def line(self, position: int) -> int:
        """Count the lines up to a position, going on from the last count where possible."""
        start, lines = self._counted
        if position < start:
            start, lines = 0, 0
        self._counted = position, lines + self.text.count("\n", start, position)
        return self._counted[1]

    def note_fault(self, reason: str, position: int) -> None:
        self.faults.append(CppError(reason).at(self.file, self.line(position)))

    def before(self, header: "Source") -> int:
        """Return the bits of the headers that this unit has finished when it reaches `header`."""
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
        """Record that this source includes another, and take on that one's macros."""
        self.includes.append(other)
        self.visible |= other.visible
        for name in other.assumes.keys() - self.defines.keys():
            self.assumes.setdefault(name, other.assumes[name])
        self.defines.update(other.defines)


@dataclass(eq=False)
class Declaration:
    """One declaration, as positions in the text of its source."""

    #: One of alias, class, enum, enumerator, function, variable, instantiation and directive.
    kind: str
    name: str
    namespace: str
    source: Source
    start: int
    head: int  # past the template parameters
    end: int
    body: int | None = None  # at the opening brace
    #: The evaluator memoizes here, as `evaluator/templates.py` explains.
    cache: dict[object, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.qualified = f"{self.namespace}::{self.name}" if self.namespace else self.name

    def place(self, position: int | None = None) -> tuple[str, int]:
        """Return the file and line of a position, or of the start if the position is outside."""
        if not position or not self.start <= position <= self.end:
            position = self.start
        return self.source.file, self.source.line(position)

    @property
    def is_template(self) -> bool:
        return self.head > self.start

    @cached_property
    def parsed(self) -> Parsed:
        parser = StatementParser(self.source.text, self.start, self.end)
        try:
            return parse_head(parser, self.kind, self.name, self.head, self.body)
        except CppError as error:
            error = parser.fail_as_read(error)
            raise error.at(*self.place(error.position)) from None

    @cached_property
    def statements(self) -> Block:
        parser = StatementParser(self.source.text, self.body or self.end, self.end)
        try:
            return parser.statement()
        except CppError as error:
            raise error.at(*self.place(error.position)) from None

    @cached_property
    def members(self) -> dict[str, list["Declaration"]]:
        found: dict[str, list[Declaration]] = {}
        if self.body is not None:
            for member in declarations(self.source, self.body + 1, self.end - 1, self.namespace):
                found.setdefault(member.name, []).append(member)
        return found

    @cached_property
    def fields(self) -> dict[str, Binding]:
        """A class's data members that are not static, in order."""
        fields = {}
        for member in chain.from_iterable(self.members.values()):
            if member.kind == "variable" and not _is_static(member):
                for variable in member.parsed.variables:
                    fields[variable.name] = variable
        return fields

    @cached_property
    def enumerators(self) -> tuple[str, ...]:
        inside = self.source.text[(self.body or self.end) + 1 : self.end]
        return tuple(re.findall(r"(?:^|,)\s*([A-Za-z_]\w*)", inside))


def declarations(
    source: Source, start: int = 0, stop: int | None = None, namespace: str = ""
) -> Iterator[Declaration]:
    """Yield each declaration between two positions. A namespace has the kind `namespace`."""
    text = source.text
    is_file = stop is None
    if stop is None:
        stop = len(text)
    outer: list[str] = []
    position = start
    while match := _BOUNDARY.match(text, position, stop):
        mark = match[1]
        at, position = match.span(1)
        body = None
        if mark == "}":
            if is_file and text[start:at].strip():
                source.note_fault("a declaration has no ';' at its end", _skip_blank(text, start))
            elif is_file and not outer:
                source.note_fault("a '}' closes nothing", at)
            if outer:
                namespace = outer.pop()
            start = position
            continue
        if mark == "{":
            if opened := _NAMESPACE.search(text, max(start, at - 200), at):
                outer.append(namespace)
                if len(outer) > MAX_NESTING:
                    error = LimitError(f"namespaces nest more than {MAX_NESTING} deep")
                    raise error.at(source.file, source.line(at))
                for word in re.findall(r"\w+", opened[1] or ""):
                    yield Declaration("namespace", word, namespace, source, at, at, at)
                    namespace = f"{namespace}::{word}" if namespace else word
                start = position
                continue
            position, body = _past_braces(source, at, stop), at
            if text.count("(", start, at) > text.count(")", start, at):
                continue  # these braces are inside an argument list
        found = _classify(source, namespace, start, at, position, body)
        if found and body and found.kind in ("alias", "variable"):
            continue  # these braces are part of a value, which runs on to the semicolon
        if found and body and found.kind == "function" and _initializes_member(found):
            continue
        if found:
            yield found
            if found.kind == "enum" and not _SCOPED.match(text, found.head):
                yield from (replace(found, kind="enumerator", name=w) for w in found.enumerators)
        start = position
    if is_file and text[start:].strip():
        source.note_fault("the file ends inside a declaration", _skip_blank(text, start))
    elif outer:
        source.note_fault("the file ends inside a namespace", start)


def _is_static(variable: Declaration) -> bool:
    return bool(_STATIC.search(variable.source.text, variable.head, variable.end))


def _initializes_member(function: Declaration) -> bool:
    """Tell whether the braces that were taken for a body are as in `Point(int x) : x_{x}`."""
    head = function.source.text[function.head : function.body].rstrip()
    return head[-1] not in ")}" and bool(_INITIALIZERS.search(head))


def _past_braces(source: Source, start: int, stop: int) -> int:
    if match := _BRACES.match(source.text, start, stop):
        return match.end()
    reason = f"a '{{' is never closed, or braces nest more than {MAX_NESTING} deep"
    raise CppError(reason).at(source.file, source.line(start))


def _past_angles(text: str, start: int, stop: int) -> int:
    depth = parentheses = 0
    for match in _ANGLE.finditer(text, start, stop):
        mark = match[0]
        if mark == "(":
            parentheses += 1
        elif mark == ")":
            parentheses -= 1
        if not parentheses:
            if mark == "<":
                depth += 1
            elif mark == ">":
                depth -= 1
            if depth <= 0:
                return match.end()
    return stop


def _past_parentheses(text: str, start: int, stop: int) -> int:
    cursor = Cursor(text, start, stop)
    with suppress(CppError):
        cursor.skip_brackets()
    return cursor.start


def _past_constraint(text: str, start: int, stop: int) -> int:
    parser = StatementParser(text, start, stop)
    with suppress(CppError):
        parser.constraint()
    return parser.start


def _skip_blank(text: str, position: int) -> int:
    match = _LABELS.match(text, position)
    return match.end() if match else position


def _classify(
    source: Source, namespace: str, start: int, stop: int, end: int, body: int | None
) -> Declaration | None:
    """Return the kind and the name of the declaration whose head runs from `start` to `stop`."""
    text = source.text
    head = start = _skip_blank(text, start)
    while template := _TEMPLATE.match(text, head):
        head = _skip_blank(text, _past_angles(text, template.end() - 1, stop))
    if head > start and text.startswith("requires", head):
        head = _past_constraint(text, head, stop)
    if keyword := _KEYWORD.match(text, head, stop):
        group = keyword.lastgroup or ""
        kind = "alias" if group in ("alias_", "imported", "typedef") else group
        return Declaration(kind, keyword[group], namespace, source, start, head, end, body)
    if text.find("operator", head, stop) >= 0 and (sign := _OPERATOR.search(text, head, stop)):
        name = "operator" + (sign[1] or "")  # every conversion has the bare word for its name
        return Declaration("function", name, namespace, source, start, head, end, body)
    position = head
    while mark := _DECLARATOR.search(text, position, stop):
        word = _LAST_WORD.search(text, max(head, mark.start() - 200), mark.start())
        name = word[1] if word else ""
        position = mark.end()
        if mark[0] == "<":
            position = _past_angles(text, mark.start(), stop)
            if head > start and text.startswith((" =", "="), position):
                return Declaration("variable", name, namespace, source, start, head, end, body)
            if not text.startswith("(", position):
                continue
        elif name == "decltype":
            position = _past_parentheses(text, mark.start(), stop)
            continue
        elif name in _NOT_NAMES:
            continue
        if name == "static_assert" or text[mark.start() - len(name) - 1] == "~":
            return None
        kind = "function" if mark[0] in "(<" else "variable"
        return Declaration(kind, name, namespace, source, start, head, end, body)
    if body is not None:
        return Declaration("variable", "", "", source, start, head, end)
    plain = _PLAIN_VARIABLE.fullmatch(text, head, stop)
    if plain is None:
        return None
    return Declaration("variable", plain[1], namespace, source, start, head, end)
