"""Types and expressions."""

import re
from functools import lru_cache

from ck_explorer.cpp.errors import MAX_NESTING, CppError, LimitError
from ck_explorer.cpp.syntax import GLOBAL, Call, Literal, Member, Name, Node, Operation
from ck_explorer.cpp.tokens import Cursor

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_SPECIFIERS = frozenset(
    {"const", "volatile", "typename", "template", "struct", "static", "constexpr", "inline"}
    | {"extern", "virtual", "explicit", "friend", "__host__", "__device__", "__forceinline__"}
)
_INTEGER_WORDS = frozenset({"signed", "unsigned", "short", "long", "int", "char"})
_ESCAPES = {"n": "\n", "t": "\t"}
# Nearly all of CK's rows are lists of numbers, names and `S<4, 64, 1>`. Such a list is split by
# one pattern and each distinct piece is parsed once.
_PLAIN = r"[\w:]++(?:<[\d, ]*+>)?"
_PLAIN_LIST = re.compile(rf"(?:\s*+{_PLAIN}\s*+,)++\s*+{_PLAIN}\s*+>")
_PLAIN_ARGUMENT = re.compile(rf"\s*+({_PLAIN})\s*+[,>]")
_INTEGER_SUFFIX = re.compile(r"[uUlLzZ]+$|'")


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
            if self.token in ("=", "+=") and not in_angles:
                return Operation(self.take(), (node, self.expression()))
            return Operation(self.take(), (node,)) if self.token == "..." else node
        finally:
            self._depth -= 1

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError(f"nested more than {MAX_NESTING} deep", self.start)

    def type(self) -> Node:
        """A type, without its specifiers. Only a pointer changes it."""
        node = self.name()
        while self.token in ("*", "&", "&&") or self.token in _SPECIFIERS:
            if self.take() == "*":
                node = Operation("pointer", (node,))
        return node

    def skip_specifiers(self) -> None:
        while True:
            if self.token in _SPECIFIERS:
                self.take()
            elif self.text.startswith("[[", self.start):
                self.skip_brackets()
            elif self.token in ("__attribute__", "alignas"):
                self.take()
                self.skip_brackets()
            else:
                return

    def name(self) -> Node:
        self.skip_specifiers()
        position = self.start
        if self.token in _INTEGER_WORDS:
            words = [self.take()]
            while self.token in _INTEGER_WORDS:
                words.append(self.take())
            return Name(None, " ".join(words), None, position)
        node: Node | None = GLOBAL if self.accept("::") else None
        while True:
            word = self.word()
            if word == "decltype":
                node = Operation(word, self.enclosed("(", ")"))
            else:
                arguments = self._try_arguments(word) if self.token == "<" else None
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

    def _try_arguments(self, word: str) -> tuple[Node, ...] | None:
        start, depth = self.start, self._depth
        if start in self._not_arguments:
            return None
        # The rows of a tuple each keep their position, which shared nodes cannot.
        plain = word != "tuple" and _PLAIN_LIST.match(self.text, self.end, self.stop)
        try:
            if not plain:
                return self.enclosed("<", ">")
            try:
                arguments = tuple(map(_plain_argument, _PLAIN_ARGUMENT.findall(plain[0])))
            except CppError:
                return self.enclosed("<", ">")
            self.seek(plain.end())
            return arguments
        except LimitError:
            raise
        except CppError as error:
            self._not_arguments[start] = error
            self._depth = depth
            self.seek(start)
            return None

    def _binary(self, lowest: int, in_angles: bool) -> Node:
        node = self._unary()
        while self.token in _PRECEDENCE:
            operator = self.token
            if operator == ">":
                if in_angles and not self.text.startswith(" >= ", self.start - 1):
                    break
                if self.text.startswith((">", "="), self.end):
                    operator += self.text[self.end]
            if _PRECEDENCE[operator] < lowest:
                break
            self.seek(self.start + len(operator))
            if operator in ("*", "&", "&&") and self.token in (",", ">", ")", ""):
                node = Operation("pointer", (node,)) if operator == "*" else node
            else:
                right = self._binary(_PRECEDENCE[operator] + 1, in_angles)
                node = Operation(operator, (node, right))
        return node

    def _unary(self) -> Node:
        prefixes = []
        while self.token in ("!", "-", "+", "~"):
            self.descend()
            prefixes.append(self.take())
        node = self._postfix(self._primary())
        self._depth -= len(prefixes)
        for operator in reversed(prefixes):
            node = Operation("unary" + operator, (node,))
        return node

    def _postfix(self, node: Node) -> Node:
        position = node.position if isinstance(node, Name) else self.start
        while True:
            token = self.token
            if token == "(":
                node = Call(node, self.enclosed("(", ")"), position)
            elif token == "{" and isinstance(node, Name | Operation):
                node = Call(node, self.enclosed("{", "}"), position)
            elif token == "[":
                node = Operation("[]", (node, *self.enclosed("[", "]")))
            elif token in (".", "->"):
                self.take()
                name = self.name()
                if not isinstance(name, Name):
                    self.fail("a member")
                node = Member(node, name)
            elif token == "const":
                self.take()
            else:
                return node

    def _primary(self) -> Node:
        token = self.token
        if token[:1].isdigit():
            return Literal(self._number())
        if token in ("true", "false"):
            return Literal(self.take() == "true")
        if token == "sizeof":
            self.take()
            return Operation("sizeof..." if self.accept("...") else token, self.enclosed("(", ")"))
        if token.isidentifier() or token == "::":
            return self.name()
        if token[:1] in ('"', "'") and len(token) > 1:
            text = ""
            while self.token[:1] in ('"', "'") and len(self.token) > 1:
                if self.token[-1] != self.token[0]:
                    self.fail("a closing quote")
                text += self.take()[1:-1]
            return Literal(re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text))
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if token == "{":
            return Operation("{}", self.enclosed("{", "}"))
        return self.function_literal()

    def _number(self) -> int | float:
        digits = _INTEGER_SUFFIX.sub("", self.token)
        try:
            if "." in digits:
                value: int | float = float(digits.rstrip("fF"))
            else:
                value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        except ValueError:
            self.fail("a number")
        self.take()
        return value
