"""Types and expressions."""

import re
from functools import lru_cache, reduce
from typing import TypeGuard

from ck_explorer.cpp.errors import MAX_NESTING, CppError, LimitError
from ck_explorer.cpp.syntax import GLOBAL, Call, Literal, Member, Name, Node, Operation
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
_ESCAPES = {"n": "\n", "t": "\t"}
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
    """Recursive descent, with no symbol table: `<` opens arguments wherever that reading works."""

    def __init__(self, text: str, start: int = 0, stop: int | None = None) -> None:
        super().__init__(text, start, stop)
        self._depth = 0
        self._not_arguments: dict[int, CppError] = {}

    def fail_as_read(self, error: CppError) -> CppError:
        """Of this error and those met while reading `<` as a bracket, the one furthest on."""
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
            if not in_angles and (
                assignment := _ASSIGNMENT.match(self.text, self.start, self.stop)
            ):
                self.seek(assignment.end())
                return Operation(assignment[0], (node, self.expression()))
            return Operation(self.take(), (node,)) if self.token == "..." else node
        finally:
            self._depth -= 1

    def expressions(self) -> Node:
        """One expression, or several that the comma operator joins."""
        node = self.expression()
        while self.accept(","):
            node = Operation(",", (node, self.expression()))
        return node

    def constraint(self) -> Node | None:
        """A `requires` clause, if one begins here."""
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
        """A type, without its specifiers. Only a pointer changes it."""
        return self.declarator(self.name(), frozenset())[0]

    def specified_type(self) -> tuple[Node, frozenset[str]]:
        """A type, and its specifiers such as `const`, `static` and `&`."""
        specifiers = self.specifiers()
        return self.declarator(self.name(), specifiers)

    def declarator(self, node: Node, specifiers: frozenset[str]) -> tuple[Node, frozenset[str]]:
        """The type and specifiers after the `*`, `&` and `const` that follow a type's name."""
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
                    words[-1] += "".join(self.take() for _ in "(n)")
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
                arguments = self._try_arguments(word, in_expression) if self.token == "<" else None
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
        """A lambda, which only a parser of statements can read."""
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
        """Whether what was just read as arguments is rather as `a < b && c > d`."""
        logic = len(inside) == 1 and getattr(inside[0], "operator", "") in ("&&", "||")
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
            if operator in ("*", "&", "&&") and ends:
                node = Operation("pointer", (node,)) if operator == "*" else node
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
            text = ""
            while self.token[:1] in ('"', "'") and len(self.token) > 1:
                if self.token[-1] != self.token[0]:
                    self.fail("a closing quote")
                text += self.take()[1:-1]
            text = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text)
            return Literal(text, token[0].strip('"'))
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
        """An expression in parentheses, a fold, or a cast in the style of C."""
        position = self.start
        self.take()
        node = self.expressions()
        self.expect(")")
        if isinstance(node, Operation) and node.operator != "pointer":
            first = node.operands[0] if node.operands else None
            halves = (*first.operands, node.operands[-1]) if _folds(first) else node.operands
            if _ELLIPSIS in halves:
                return Operation(
                    "fold" + node.operator, tuple(h for h in halves if h is not _ELLIPSIS)
                )
        elif isinstance(node, Name | Operation) and re.match(r"\w", self.token):
            self.descend()
            node = Call(node, (self._unary(),), position)
            self._depth -= 1
        return node

    def _number(self) -> Literal:
        match = _NUMBER.fullmatch(self.token.lower().replace("'", ""))
        try:
            digits, real, suffix = match.groups() if match else ("", "", "")
            octal = digits.isdigit() and digits[0] == "0"
            value = float(real) if real else int(digits, 8 if octal else 0)
        except ValueError:
            self.fail("a number")
        self.take()
        return Literal(value, suffix)


def _folds(node: Node | None) -> TypeGuard[Operation]:
    return isinstance(node, Operation) and _ELLIPSIS in node.operands
