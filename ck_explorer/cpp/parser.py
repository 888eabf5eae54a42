"""The parser of types and expressions.

It is a recursive descent parser with no symbol table, so it cannot know whether `a < b` opens
template arguments or compares. It tries arguments first, and backtracks if they do not parse or
if the text looks like `a < b && c > d`.
"""

import re
from functools import lru_cache, reduce
from typing import TypeGuard

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.errors import MAX_NESTING, CppError, LimitError
from ck_explorer.cpp.syntax import (
    GLOBAL,
    Call,
    Literal,
    Member,
    Name,
    Node,
    Operation,
    is_operation,
    word_of,
)
from ck_explorer.cpp.tokens import Cursor
from ck_explorer.io.regex import REWIND

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_SPELLED = {"and": "&&", "or": "||", "not": "!"}
PRECEDENCE |= {"and": PRECEDENCE["&&"], "or": PRECEDENCE["||"]}
_SPECIFIERS = frozenset(
    {"const", "volatile", "typename", "template", "struct", "static", "constexpr", "inline"}
    | {"extern", "virtual", "explicit", "friend", "mutable", "__restrict__"}
    | {"__host__", "__device__", "__global__", "__forceinline__"}
)
_INTEGER_WORDS = frozenset({"signed", "unsigned", "short", "long", "int", "char", "_BitInt"})
_ESCAPES = {"n": "\n", "t": "\t", "0": "\0"}
# Nearly all of CK's rows are lists of numbers, names and `S<4, 64, 1>`. Such a list is split by
# one pattern and each distinct piece is parsed once.
_PLAIN = r"[\w:]++(?:<[\d, ]*+>)?"
_PLAIN_LIST = re.compile(rf"(?:\s*+{_PLAIN}\s*+,{REWIND})++\s*+{_PLAIN}\s*+>")
_PLAIN_ARGUMENT = re.compile(rf"\s*+({_PLAIN})\s*+[,>]")
_NUMBER = re.compile(r"(0x[\da-f]+|0b[01]+|\d+|([\d.]+(?:e[-+]?\d+)?))([ulzf]*)")
_ASSIGNMENT = re.compile(r"(?:[-+*/%&|^]|<<|>>)?=(?!=)")
_OPERATOR_NAME = re.compile(r"\(\)|\[\]|[^\s\w(]+")
_PREFIXES = frozenset({"!", "not", "-", "+", "~", "*", "&", "++", "--"})
_AFTER_ARGUMENTS = frozenset({"(", "{", "::", ">", ",", ")", ";", ""})
_ELLIPSIS = Name(None, "...")


@lru_cache(maxsize=1 << 14)
def _plain_argument(text: str) -> Node:
    parser = Parser(text)
    node = parser.expression()
    parser.expect("", "',' or '>'")
    if isinstance(node, Name):
        node.position = -1
    return node


class Parser(Cursor):
    """A cursor that reads types and expressions."""

    def __init__(self, text: str, start: int = 0, stop: int | None = None) -> None:
        super().__init__(text, start, stop)
        self._depth = 0
        self._not_arguments: dict[int, CppError] = {}

    def fail_as_read(self, error: CppError) -> CppError:
        """Choose the error that is furthest on, among this one and those that made it backtrack."""
        return max([*self._not_arguments.values(), error], key=lambda e: e.position or 0)

    def expression(self, in_angles: bool = False) -> Node:
        self.descend()
        try:
            node = self._binary(1, in_angles)
            if self.token == "?":
                self.take()
                then = self.expression()
                self.expect(":")
                return Operation("?", (node, then, self.expression(in_angles)))
            if not in_angles:
                assignment = _ASSIGNMENT.match(self.text, self.start, self.stop)
                if assignment:
                    self.seek(assignment.end())
                    return Operation(assignment[0], (node, self.expression()))
            if self.token == "...":
                return Operation(self.take(), (node,))
            return node
        finally:
            self._depth -= 1

    def expressions(self) -> Node:
        """Read one expression, or several that the comma operator joins."""
        node = self.expression()
        while self.accept(","):
            node = Operation(",", (node, self.expression()))
        return node

    def constraint(self) -> Node | None:
        """Read a `requires` clause, if one begins here."""
        if not self.accept("requires"):
            return None
        return self._requirement("||")

    def _requirement(self, sign: str) -> Node:
        parts: list[Node] = []
        while not parts or self.accept(sign):
            if sign == "||":
                parts.append(self._requirement("&&"))
            elif self.accept("("):
                parts.append(self.expression())
                self.expect(")")
            else:
                parts.append(self.name())
        return reduce(lambda a, b: Operation(sign, (a, b)), parts)

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError(f"nested more than {MAX_NESTING} deep", self.start)

    def type(self) -> Node:
        """Read a type. Its `const` and `&` are dropped, and only a `*` makes another type."""
        return self.declarator(self.name(), frozenset())[0]

    def specified_type(self) -> tuple[Node, frozenset[str]]:
        """Read a type, and its specifiers such as `const`, `static` and `&`."""
        specifiers = self.specifiers()
        return self.declarator(self.name(), specifiers)

    def declarator(self, node: Node, specifiers: frozenset[str]) -> tuple[Node, frozenset[str]]:
        """Read the `*`, `&` and `const` after a type's name, and apply them to that type."""
        while self.token in ("*", "&", "&&") or self.token in _SPECIFIERS:
            if (token := self.take()) == "*":
                node, specifiers = Operation("pointer", (node,)), specifiers - {"const"}
            else:
                specifiers |= {token}
        return node, specifiers

    def specifiers(self) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        while True:
            if self.token in _SPECIFIERS:
                found |= {self.take()}
            elif self.text.startswith("[[", self.start):
                self.skip_brackets()
            elif self.token in ("__attribute__", "alignas"):
                self.take()
                self.skip_brackets()
            else:
                return found

    def name(self, in_expression: bool = False) -> Node:
        self.specifiers()
        position = self.start
        if self.token in _INTEGER_WORDS:
            words = []
            while self.token in _INTEGER_WORDS:
                words.append(self.take())
                if words[-1] == "_BitInt":
                    opening, width, closing = self.take(), self.take(), self.take()
                    words[-1] += opening + width + closing
            return Name(None, " ".join(words), None, position)
        node: Node | None = GLOBAL if self.accept("::") else None
        while True:
            word = self.word()
            if word == "decltype":
                node = Operation(word, self.enclosed("(", ")"))
            else:
                if word == "operator" and (sign := _OPERATOR_NAME.match(self.text, self.start)):
                    word += sign[0]
                    self.seek(sign.end())
                arguments = None
                if self.token == "<":
                    arguments = self._try_arguments(word, in_expression)
                node = Name(node, word, arguments, position)
            if not self.accept("::"):
                return node
            self.accept("template")

    def enclosed(self, opening: str, closing: str) -> tuple[Node, ...]:
        self.expect(opening)
        items = []
        while self.token != closing:
            items.append(self.expression(closing == ">"))
            if not self.accept(","):
                break
            if self.token == ">":
                self.fail("another argument")
        self.expect(closing, f"',' or '{closing}'")
        return tuple(items)

    def function_literal(self) -> Node:
        """Read a lambda. Only the subclass that parses statements can."""
        self.fail("a type or a value")

    def _try_arguments(self, word: str, in_expression: bool) -> tuple[Node, ...] | None:
        start, depth = self.start, self._depth
        if start in self._not_arguments:
            return None
        # The rows of a tuple each keep their position, which shared nodes cannot.
        plain = word != "tuple" and _PLAIN_LIST.match(self.text, self.end, self.stop)
        try:
            arguments = self._plain_arguments(plain) if plain else self.enclosed("<", ">")
            if in_expression and self._compares(start, arguments):
                raise CppError("expected a comparison", start)
            return arguments
        except LimitError:
            raise
        except CppError as error:
            self._not_arguments[start] = error
            self._depth = depth
            self.seek(start)
            return None

    def _plain_arguments(self, plain: re.Match[str]) -> tuple[Node, ...]:
        try:
            arguments = tuple(map(_plain_argument, _PLAIN_ARGUMENT.findall(plain[0])))
        except CppError:
            return self.enclosed("<", ">")
        self.seek(plain.end())
        return arguments

    def _compares(self, opening: int, inside: tuple[Node, ...]) -> bool:
        """Tell whether the arguments just read were really comparisons, as in `a < b && c > d`.

        CK is formatted by clang-format, which puts a space before a `<` that compares.
        """
        logic = len(inside) == 1 and is_operation(inside[0], "&&", "||")
        if self.text[opening - 1] != " ":
            return logic and self.token[:1].isalnum() and self.token != "const"
        if self.token == "(" and logic:
            return not self.text.startswith("()", self.start)
        return self.token not in _AFTER_ARGUMENTS

    def _binary(self, lowest: int, in_angles: bool) -> Node:
        node = self._unary()
        while self.token in PRECEDENCE:
            operator = self.token
            if not in_angles and _ASSIGNMENT.match(self.text, self.start, self.stop):
                break
            if operator == ">":
                if in_angles and not self.text.startswith(" >= ", self.start - 1):
                    break
                if self.text.startswith((">", "="), self.end):
                    operator += self.text[self.end]
            if PRECEDENCE[operator] < lowest:
                break
            self.seek(self.start + len(operator))
            ends = self.token in (",", ">", ")", "") or (in_angles and self.token == "...")
            if ends and operator == "*":
                node = Operation("pointer", (node,))
            elif ends and operator in ("&", "&&"):
                pass  # A reference to a type counts as that type.
            else:
                right = self._binary(PRECEDENCE[operator] + 1, in_angles)
                node = Operation(_SPELLED.get(operator, operator), (node, right))
        return node

    def _unary(self) -> Node:
        prefixes = []
        while self.token in _PREFIXES:
            self.descend()
            prefixes.append(self.take())
        node = self._postfix(self._primary())
        self._depth -= len(prefixes)
        for operator in reversed(prefixes):
            node = Operation("unary" + _SPELLED.get(operator, operator), (node,))
        return node

    def _postfix(self, node: Node) -> Node:
        position = node.position if isinstance(node, Name) else self.start
        while True:
            token = self.token
            if token == "(":
                node = Call(node, self.enclosed("(", ")"), position)
            elif token == "{" and isinstance(node, Name | Operation):
                node = Call(node, self.enclosed("{", "}"), position, braces=True)
            elif token == "[":
                node = Operation("[]", (node, *self.enclosed("[", "]")))
            elif token in (".", "->"):
                self.take()
                name = self.name(in_expression=True)
                if not isinstance(name, Name):
                    self.fail("a member")
                node = Member(node, name)
            elif token in ("++", "--"):
                node = Operation("postfix" + self.take(), (node,))
            elif token == "const":
                self.take()
            else:
                return node

    def _primary(self) -> Node:
        token = self.token
        if token[:1].isdigit():
            return self._number()
        if token in ("true", "false"):
            return Literal(self.take() == "true")
        if token == "sizeof":
            self.take()
            return Operation("sizeof..." if self.accept("...") else token, self.enclosed("(", ")"))
        if token.isidentifier() or token == "::":
            return self.name(in_expression=True)
        if token[:1] in ('"', "'") and len(token) > 1:
            return self._quoted()
        if token == "(":
            return self._parenthesized()
        if self.accept("."):
            field = Name(None, self.word())
            self.accept("=")
            return Operation("designated", (field, self.expression()))
        if self.accept("..."):
            return _ELLIPSIS
        if token == "{":
            return Operation("{}", self.enclosed("{", "}"))
        return self.function_literal()

    def _parenthesized(self) -> Node:
        """Read an expression in parentheses, a fold, or a cast in the style of C."""
        position = self.start
        self.take()
        node = self.expressions()
        self.expect(")")
        if isinstance(node, Operation) and node.operator != "pointer":
            first = node.operands[0] if node.operands else None
            parts = node.operands
            if _folds(first):  # `(a + ... + b)` was read as `(a + ...) + b`.
                parts = (*first.operands, node.operands[-1])
            if _ELLIPSIS in parts:
                operands = tuple(part for part in parts if part is not _ELLIPSIS)
                return Operation("fold" + node.operator, operands)
        elif isinstance(node, Name | Operation) and self._follows_cast(node):
            self.descend()
            node = Call(node, (self._unary(),), position)
            self._depth -= 1
        return node

    def _follows_cast(self, enclosed: Node) -> bool:
        """Tell whether an operand begins here, which makes the parentheses before it a cast."""
        if self.token[:1].isalnum() or self.token.startswith("_"):
            return True
        return self.token in ("-", "+", "~", "!") and word_of(enclosed) in arithmetic.SPELLINGS

    def _quoted(self) -> Literal:
        """Read a character, or a string with those that follow it directly."""
        is_character = self.token[0] == "'"
        text = ""
        while self.token[:1] in ('"', "'") and len(self.token) > 1:
            if self.token[-1] != self.token[0]:
                self.fail("a closing quote")
            text += self.take()[1:-1]
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)
        if is_character and len(text) == 1:
            return Literal(text, arithmetic.CHAR.convert(ord(text)))
        return Literal(text)

    def _number(self) -> Literal:
        match = _NUMBER.fullmatch(self.token.lower().replace("'", ""))
        if match is None:
            self.fail("a number")
        digits, real, suffix = match.groups()
        try:
            if real:
                kind = arithmetic.FLOAT if suffix == "f" else arithmetic.DOUBLE
                literal = Literal(float(real), kind.convert(float(real)))
            else:
                is_decimal = digits[0] != "0"
                is_octal = digits.isdigit() and not is_decimal
                value = int(digits, 8 if is_octal else 0)
                number = arithmetic.integer_literal(value, suffix, is_decimal)
                literal = Literal(value, number, suffix)
        except (ValueError, OverflowError, CppError):
            self.fail("a number")
        self.take()
        return literal


def _folds(node: Node | None) -> TypeGuard[Operation]:
    return isinstance(node, Operation) and _ELLIPSIS in node.operands
