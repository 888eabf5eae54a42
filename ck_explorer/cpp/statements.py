"""The parser of statements and parameter lists."""

import re
from functools import reduce

from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import (
    LOCAL_NAMESPACE,
    Binding,
    Block,
    Call,
    Compound,
    Effect,
    If,
    Jump,
    Lambda,
    Literal,
    Loop,
    Name,
    Node,
    Operation,
    Parameter,
    RangeLoop,
    Statement,
    Unpacking,
    Unreadable,
)

_TYPE_PARAMETER = re.compile(r"(?:typename|class)\s*(?:\.\.\.)?\s*\w*\s*[,>=]")
_UNPACKING = re.compile(r"(?:const\s+|constexpr\s+)*auto\s*&*\s*\[([\w\s,]+)\]\s*=")
_NOT_READ = ("goto", "try", "struct", "class", "union", "enum", "asm", "delete")


class StatementParser(Parser):
    """A parser that also reads statements, lambdas and parameter lists."""

    def template_parameters(self) -> tuple[Parameter, ...]:
        self.expect("template")
        return self._parameters("<", ">")

    def function_parameters(self) -> tuple[Parameter, ...]:
        return self._parameters("(", ")")

    def function_literal(self) -> Node:
        if self.token != "[":
            return super().function_literal()
        start = self.start
        self.skip_brackets()
        captures = self.text[start : self.start]
        if re.search(r"\w\s*[={(]", captures) or self.token == "<":
            raise CppError("a lambda that declares captures or templates is not evaluated", start)
        by_value = "&" not in captures
        parameters = self.function_parameters() if self.token == "(" else ()
        returns = self.trailing_type()
        while self.token not in ("{", ""):
            self.take()
        return Lambda(parameters, self.statement(), returns, by_value)

    def trailing_type(self) -> Node | None:
        """Go past what follows a function's parameters, and return the type after `->` if any."""
        while self.token.isidentifier() and self.token != "requires":
            self.take()
            if self.token == "(":
                self.skip_brackets()
        return self.type() if self.accept("->") else None

    def member_initializers(self) -> tuple[Call, ...]:
        """Read a constructor's initializer list. Each base or field is the target of a call."""
        calls = []
        while self.accept(":") or self.accept(","):
            calls.append(self._construction(self.name()))
        return tuple(calls)

    def variables(self) -> tuple[Binding, ...] | None:
        """Read the variables of one declaration, or return None if none begins here."""
        start, depth = self.start, self._depth
        try:
            specifiers = self.specifiers()
            base = self.name()
            kind, own = self.declarator(base, specifiers)
            name = self.word()
        except LimitError:
            raise
        except CppError:
            self._depth = depth
            self.seek(start)
            return None
        found = []
        while True:
            while self.token == "[":
                kind = Operation("array", (kind, *self.enclosed("[", "]")))
            found.append(Binding(name, kind, self.initializer(kind), start, own))
            if not self.accept(","):
                return tuple(found)
            kind, own = self.declarator(base, specifiers)
            name = self.word()

    def initializer(self, kind: Node) -> Node | None:
        if self.accept("="):
            return self.expression()
        return self._construction(kind) if self.token in ("{", "(") else None

    def statement(self) -> Block:
        """Read one statement, or the statements of one block."""
        self.descend()
        try:
            return self._statement()
        finally:
            self._depth -= 1

    def _parameters(self, opening: str, closing: str) -> tuple[Parameter, ...]:
        self.expect(opening)
        parameters = []
        while self.token != closing:
            parameters.append(self._parameter(closing == ">"))
            if not self.accept(","):
                break
        self.expect(closing, f"',' or '{closing}'")
        return tuple(parameters)

    def _parameter(self, in_angles: bool) -> Parameter:
        if self.token == "template":
            self.template_parameters()
        kind, specifiers = None, frozenset[str]()
        if _TYPE_PARAMETER.match(self.text, self.start):
            self.take()
        else:
            kind, specifiers = self.specified_type()
        pack = self.accept("...")
        name = self.take() if self.token.isidentifier() else ""
        if not self.accept("="):
            return Parameter(name, kind, None, pack, None, specifiers)
        start = self.start
        default = self.expression(in_angles)
        text = " ".join(self.text[start : self.start].split())
        return Parameter(name, kind, default, pack, text, specifiers)

    def _construction(self, kind: Node) -> Call:
        position = self.start
        if self.token == "{":
            return Call(kind, self.enclosed("{", "}"), position, braces=True)
        return Call(kind, self.enclosed("(", ")"), position)

    def _statement(self) -> Block:
        while self.text.startswith("[[", self.start):
            self.skip_brackets()
        position, word = self.start, self.token
        if self.accept("{"):
            block: list[Statement] = []
            while not self.accept("}"):
                block += self._in_block()
            return tuple(block)
        if word in _NOT_READ:
            raise CppError(f"'{word}' statements are not evaluated", position)
        if self.accept("if"):
            return self._if(position)
        if self.accept("for"):
            return self._for(position)
        if self.accept("switch"):
            return self._switch(position)
        if self.accept("while") or self.accept("do"):
            return self._while(position, test_last=word == "do")
        simple = self._simple()
        self.expect(";")
        return simple

    def _in_block(self) -> Block:
        """Read a statement of a block. One that does not parse is skipped, as `Unreadable`."""
        position, nested = self.start, self.token == "{"
        try:
            block = self.statement()
        except LimitError:
            raise
        except CppError as error:
            self.seek(position)
            if not self._skip_statement():
                raise
            return (Unreadable(error, position),)
        return (Compound(block, position),) if nested else block

    def _skip_statement(self) -> bool:
        while self.token not in (";", "}", ""):
            braces = self.token == "{"
            self.skip_brackets()
            if braces and self.token not in ("else", "catch", ";"):
                return True
        return self.accept(";")

    def _condition(self) -> Node:
        self.expect("(")
        condition = self.expressions()
        self.expect(")")
        return condition

    def _if(self, position: int) -> Block:
        constexpr, opening = self.accept("constexpr"), self.start
        first: Block = ()
        try:
            condition = self._condition()
        except LimitError:
            raise
        except CppError:
            # The condition may follow a declaration, as in `if(int n = f(); n > 1)`.
            self.seek(opening + 1)
            first = self._simple()
            self.expect(";")
            condition = self.expression()
            self.expect(")")
        then = self.statement()
        otherwise = self.statement() if self.accept("else") else ()
        branch = If(condition, then, otherwise, position, constexpr)
        return (Compound((*first, branch), position),) if first else (branch,)

    def _for(self, position: int) -> Block:
        self.expect("(")
        first = self._simple()
        if first and isinstance(variable := first[0], Binding) and self.accept(":"):
            variable.value = self.expression()
            self.expect(")")
            return (RangeLoop(variable, self.statement(), position),)
        self.expect(";")
        condition = Literal(True) if self.token == ";" else self.expression()
        self.expect(";")
        step = None if self.token == ")" else self.expressions()
        self.expect(")")
        return (Compound((*first, Loop(condition, step, self.statement(), position)), position),)

    def _while(self, position: int, test_last: bool) -> Block:
        if not test_last:
            return (Loop(self._condition(), None, self.statement(), position),)
        body = self.statement()
        self.expect("while")
        condition = self._condition()
        self.expect(";")
        return (Loop(condition, None, body, position, test_last),)

    def _simple(self) -> Block:
        position = self.start
        if self.token == ";":
            return ()
        if self.accept("static_assert"):
            self.skip_brackets()
            return ()
        if self.token in ("return", "break", "continue", "throw"):
            word = self.take()
            value = None if self.token == ";" else self.expression()
            return (Jump(word, value, position),)
        if self.accept("typedef"):
            kind = self.type()
            return (Binding(self.word(), None, kind, position),)
        if self.accept("using") or self.accept("namespace"):
            if self.accept("namespace"):
                return (Binding(LOCAL_NAMESPACE, None, self.name(), position),)
            name = self.name()
            if not isinstance(name, Name):
                self.fail("a name")
            meaning = self.type() if self.accept("=") else name
            return (Binding(name.word, None, meaning, position),)
        if unpacking := _UNPACKING.match(self.text, position, self.stop):
            self.seek(unpacking.end())
            names = tuple(re.findall(r"\w+", unpacking[1]))
            return (Unpacking(names, self.expression(), position),)
        return self.variables() or (Effect(self.expressions(), position),)

    def _switch(self, position: int) -> Block:
        """Read a switch whose cases do not fall through, as a chain of `if` statements."""
        subject = self._condition()
        self.expect("{")
        cases: list[tuple[list[Node], Block]] = []
        default: Block = ()
        while not self.accept("}"):
            tests: list[Node] = []
            is_default = False
            while self.token in ("case", "default"):
                if self.take() == "case":
                    tests.append(Operation("==", (subject, self.expression())))
                else:
                    is_default = True
                self.expect(":")
            body = self._case()
            if is_default:
                default = body
            elif tests:
                cases.append((tests, body))
        for tests, body in reversed(cases):
            test = reduce(lambda a, b: Operation("||", (a, b)), tests)
            default = (If(test, body, default, position),)
        return default

    def _case(self) -> Block:
        body: Block = ()
        while self.token not in ("case", "default", "}"):
            body += self.statement()
        last = body[-1] if body else None
        if isinstance(last, Jump) and last.word == "break":
            body = body[:-1]
        elif not isinstance(last, Jump) and self.token != "}":
            raise CppError("a case that falls through is not evaluated", self.start)
        if _breaks(body):
            raise CppError("a break in the middle of a case is not evaluated", self.start)
        return body


def _breaks(block: Block) -> bool:
    """Tell whether a block has a `break` outside any loop of its own."""
    for statement in block:
        if isinstance(statement, Jump) and statement.word == "break":
            return True
        if isinstance(statement, If) and _breaks(statement.then + statement.otherwise):
            return True
        if isinstance(statement, Compound) and _breaks(statement.body):
            return True
    return False
