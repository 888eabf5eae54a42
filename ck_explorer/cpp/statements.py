"""Statements and parameter lists."""

import re
from functools import reduce

from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import (
    LOCAL_NAMESPACE,
    Binding,
    Block,
    Call,
    If,
    Lambda,
    Name,
    Node,
    Operation,
    Parameter,
    Return,
)

_TYPE_PARAMETER = re.compile(r"(?:typename|class)\s*(?:\.\.\.)?\s*\w*\s*[,>=]")
_LOOPS = ("for", "while", "do", "goto", "try")


class StatementParser(Parser):
    def template_parameters(self) -> tuple[Parameter, ...]:
        self.expect("template")
        return self._parameters("<", ">")

    def function_parameters(self) -> tuple[Parameter, ...]:
        return self._parameters("(", ")")

    def function_literal(self) -> Node:
        if self.token != "[":
            return super().function_literal()
        self.skip_brackets()
        parameters = self.function_parameters() if self.token == "(" else ()
        while self.token not in ("{", ""):
            self.take()
        return Lambda(parameters, self.statement())

    def statement(self) -> Block:
        """One statement or one block, flattened."""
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
        kind = None
        if _TYPE_PARAMETER.match(self.text, self.start):
            self.take()
        else:
            kind = self.type()
        pack = self.accept("...")
        name = self.take() if self.token.isidentifier() else ""
        if not self.accept("="):
            return Parameter(name, kind, None, pack)
        start = self.start
        default = self.expression(in_angles)
        return Parameter(name, kind, default, pack, " ".join(self.text[start : self.start].split()))

    def _statement(self) -> Block:
        if self.accept("{"):
            block: Block = ()
            while not self.accept("}"):
                block += self.statement()
            return block
        if self.accept("if"):
            self.accept("constexpr")
            condition = self._condition()
            then = self.statement()
            return (If(condition, then, self.statement() if self.accept("else") else ()),)
        if self.accept("switch"):
            return self._switch()
        if self.token in _LOOPS:
            raise CppError(f"'{self.token}' statements are not evaluated", self.start)
        block = self._simple()
        self.expect(";")
        return block

    def _condition(self) -> Node:
        self.expect("(")
        condition = self.expression()
        self.expect(")")
        return condition

    def _simple(self) -> Block:
        if self.token == ";":
            return ()
        if self.accept("static_assert"):
            self.skip_brackets()
            return ()
        if self.accept("return"):
            return (Return(None if self.token == ";" else self.expression()),)
        if self.accept("using"):
            if self.accept("namespace"):
                return (Binding(LOCAL_NAMESPACE, None, self.name()),)
            name = self.name()
            if not isinstance(name, Name):
                self.fail("a name")
            return (Binding(name.word, None, self.type() if self.accept("=") else name),)
        if self.text.startswith("(void)", self.start):
            self.skip_brackets()
        return (self._variable() or self.expression(),)

    def _variable(self) -> Binding | None:
        start, depth = self.start, self._depth
        try:
            kind = self.type()
            name = self.word()
        except LimitError:
            raise
        except CppError:
            self._depth = depth
            self.seek(start)
            return None
        return Binding(name, kind, self.initializer(kind))

    def initializer(self, kind: Node) -> Node | None:
        if self.accept("="):
            return self.expression()
        if self.token in ("{", "("):
            return Call(kind, self.enclosed(self.token, "}" if self.token == "{" else ")"))
        return None

    def _switch(self) -> Block:
        """A switch whose cases do not fall through, as a chain of conditions."""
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
            body: Block = ()
            while self.token not in ("case", "default", "}"):
                body += self.statement()
            last = body[-1] if body else None
            if isinstance(last, Name) and last.word == "break":
                body = body[:-1]
            elif not isinstance(last, Return) and self.token != "}":
                raise CppError("a case that falls through is not evaluated", self.start)
            if is_default:
                default = body
            elif tests:
                cases.append((tests, body))
        for tests, body in reversed(cases):
            default = (If(reduce(lambda a, b: Operation("||", (a, b)), tests), body, default),)
        return default
