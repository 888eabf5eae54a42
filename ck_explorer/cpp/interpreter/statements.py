"""Statements and functions, compiled to Python closures that take a frame.

A statement gives None to go on, and otherwise `_BREAK`, `_CONTINUE` or its function's result.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import cast

from ck_explorer.cpp import syntax
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType, Initializer, Object
from ck_explorer.cpp.interpreter.containers import Location
from ck_explorer.cpp.interpreter.expressions import ExpressionCompiler
from ck_explorer.cpp.interpreter.functions import (
    NOTHING,
    BoundLambda,
    LambdaCode,
    is_output,
    is_reference,
)
from ck_explorer.cpp.interpreter.names import Local, LocationCode, failing
from ck_explorer.cpp.interpreter.refusals import Exit, Guard, ThrownError
from ck_explorer.cpp.interpreter.templates import Body, Code, Frame
from ck_explorer.cpp.interpreter.values import (
    BUILTIN_ERRORS,
    RUN,
    Mutable,
    Type,
    Value,
    copied,
    expect,
    spend,
)
from ck_explorer.cpp.syntax import Binding, Block, If, Node, free_words, word_of

_BREAK, _CONTINUE = object(), object()
_ERRORS = (CppError, *BUILTIN_ERRORS)


def located(error: Exception, declaration: Declaration, position: int | None = None) -> CppError:
    """Make a `CppError` of an error, at this place unless it has a deeper one."""
    if not isinstance(error, CppError):
        error = CppError("an operation on these values is not evaluated")
    return error if error.file else error.at(*declaration.place(position))


def _discarding(value: Code) -> Code:
    def run(f: Frame) -> None:
        value(f)

    return run


class Compiler(ExpressionCompiler):
    """The compiler of one function, or of one expression in a declaration."""

    def __init__(self, declaration: Declaration, ignored: Mapping[str, Value]) -> None:
        super().__init__(ignored)
        self._declaration = declaration
        self._guards: tuple[Guard, ...] = ()
        self._position = declaration.start
        self._previous: If | None = None
        self._varying: set[Node] = set()

    def expression(self, node: Node) -> Body:
        code = self.compile(node)
        return Body(code, (None,) * self.size)

    def function(self) -> Body:
        parsed = self._declaration.parsed
        for parameter in parsed.parameters:
            self.declare(parameter.name)
        first = self.size
        listed = {word_of(call.target): self._initializer(call) for call in parsed.initializers}
        code = self._block(self._declaration.statements)
        if parsed.type is None:
            code = self._constructor(listed, code)
        return Body(code, (None,) * (self.size - first))

    def _constructor(self, listed: Mapping[str, Initializer], body: Code) -> Code:
        def run(f: Frame) -> Value:
            class_scope = f.scope.outer
            owner = None if class_scope is None else class_scope.owner
            try:
                expect(owner, ClassType).run_initializers(listed, f)
            except _ERRORS as error:
                raise located(error, self._declaration) from error
            return body(f)

        return run

    def _initializer(self, call: syntax.Call) -> Initializer:
        values = self.values(call.arguments) if call.arguments else None
        return Initializer(self.compile(call.target), values, call.braces)

    @contextmanager
    def _nested(self, guards: tuple[Guard, ...] | None = None) -> Iterator[None]:
        outer = self.locals, self._guards, self._position
        self.locals = self.locals.new_child()
        if guards is not None:
            self._guards = guards
        yield
        self.locals, self._guards, self._position = outer

    def _lambda(self, node: syntax.Lambda) -> Code:
        with self._nested(()):
            kinds = [self.compile_type(p.type) for p in node.parameters if p.type]
            first = self.size
            for parameter in node.parameters:
                self.declare(parameter.name)
            body = self._block(node.body)
            returns = self.compile_type(node.returns) if node.returns else None
        slots = slice(first, self.size)
        code = LambdaCode(Type("a lambda"), node.parameters, kinds, slots, body, returns)
        outputs = [index for index, each in enumerate(node.parameters) if is_output(each)]
        return lambda f: BoundLambda(code, f.copy() if node.by_value else f, outputs)

    def _block(self, block: Block, guards: tuple[Guard, ...] | None = None) -> Code:
        steps: list[tuple[Code, int]] = []
        with self._nested(guards):
            previous = None
            for statement in block:
                self._position, self._previous = statement.position, previous
                if code := self._statement(statement):
                    steps.append((code, statement.position))
                previous = statement if isinstance(statement, If) else None
        declaration = self._declaration

        def run(f: Frame) -> Value:
            for code, position in steps:
                try:
                    result = code(f)
                except _ERRORS as error:
                    raise located(error, declaration, position) from error.__cause__ or error
                if result is not None:
                    return result
            return None

        return run

    def _statement(self, statement: syntax.Statement) -> Code | None:
        match statement:
            case Binding():
                return self._binding(statement)
            case If():
                return self._if(statement)
            case syntax.Effect(value):
                return _discarding(self.compile(value))
            case syntax.Jump():
                return self._jump(statement)
            case syntax.Compound(body):
                return self._block(body)
            case syntax.Loop():
                return self._loop(statement)
            case syntax.RangeLoop():
                return self._range_loop(statement)
            case syntax.Unpacking():
                return self._unpacking(statement)
            case syntax.Unreadable(error):
                return failing(error.reason)

    def _initial(self, variable: Binding) -> Code:
        """Compile the value of an alias, or the first value of a variable."""
        node = variable.value
        value = self.compile(node) if node else None
        is_constructed = isinstance(node, syntax.Call) and node.target is variable.type
        if variable.type is None or is_constructed:
            return value or failing("an alias has no value")
        kind = self.compile_type(variable.type)
        if value is None:
            return lambda f: kind(f).construct(())

        def share(f: Frame) -> Value:
            target = value(f)
            return target if isinstance(target, Mutable) else kind(f).convert(target)

        def copy(f: Frame) -> Value:
            original = value(f)
            return original.duplicate() if isinstance(original, Mutable) else original

        if is_reference(variable.specifiers):
            return share
        if word_of(variable.type) == "auto":
            return copy
        return lambda f: kind(f).convert(value(f))

    def _reference(self, name: str, target: LocationCode) -> Code:
        """Compile `T& name = target`. The variable's slot holds the location of the target."""
        slot = self.declare(name)

        def location(f: Frame) -> Location:
            return cast(Location, f[slot])

        def read(f: Frame) -> Value:
            owner, key = location(f)
            return owner[key]

        def run(f: Frame) -> None:
            f[slot] = target(f)

        self.locals[name] = Local(read, slot, location)
        return run

    def _binding(self, variable: Binding) -> Code | None:
        specifiers, node = variable.specifiers, variable.value
        if is_output(variable) and node and (target := self.location(node)):
            return self._reference(variable.name, target)
        value = self._initial(variable)
        whole = syntax.Operation("{}", tuple(filter(None, (variable.type, node))))
        constant = variable.type is None or not specifiers.isdisjoint(("constexpr", "static"))
        if constant and self.is_fixed(whole):
            # It is worked out when it is first used, and once for each instantiation.
            self.locals[variable.name] = Local(self.once(whole, value))
            return None
        if node and word_of(variable.type) in ("bool", "auto"):
            value = self._watched(variable.name, node, value)
        slot = self.declare(variable.name)

        def run(f: Frame) -> None:
            f[slot] = value(f)

        return run

    def _unpacking(self, statement: syntax.Unpacking) -> Code:
        value = self.compile(statement.value)
        slots = [self.declare(name) for name in statement.names]

        def run(f: Frame) -> None:
            whole = copied(value(f))
            if type(whole) is Object:
                whole = [whole[name] for name in whole.type.fields]
            if not isinstance(whole, list | tuple):
                raise CppError("this structured binding is not evaluated")
            for slot, part in zip(slots, whole, strict=True):
                f[slot] = part

        return run

    def _if(self, statement: If) -> Code:
        condition = statement.condition
        test = self.compile(condition)
        if statement.constexpr:
            test = self.once(condition, test)
        self._note_varying(condition)
        then = self._block(statement.then, (*self._guards, Guard(statement, True)))
        if not statement.otherwise:
            return lambda f: then(f) if test(f) else None
        otherwise = self._block(statement.otherwise, (*self._guards, Guard(statement, False)))
        return lambda f: then(f) if test(f) else otherwise(f)

    def _note_varying(self, node: Node) -> None:
        if not self.is_fixed(node):
            self._varying.add(node)
            if isinstance(node, syntax.Operation):
                for operand in node.operands:
                    self._note_varying(operand)

    def _exit(self, value: Node | None) -> Exit:
        if value:
            self._note_varying(value)
        place = self._declaration, self._position
        return Exit(*place, self._guards, value, self._previous, self.compiled, self._varying)

    def _watched(self, word: str, node: Node, value: Code) -> Code:
        site = self._exit(node)
        # After `valid = valid && test`, the first cause of a false `valid` stays on record.
        stays = word in free_words(node)
        # CK also writes `valid = valid & test`, whose result is an `int`.
        is_bitwise = syntax.is_operation(node, "&", "|")

        def run(f: Frame) -> Value:
            result = value(f)
            is_false = result is False or (is_bitwise and result == 0)
            if is_false and not (stays and word in RUN.get().cleared):
                RUN.get().cleared[word] = site, f.copy()
            return result

        return run

    def _jump(self, statement: syntax.Jump) -> Code:
        node = statement.value
        if statement.word == "throw":
            thrown = self._exit(None)

            def throw(f: Frame) -> None:
                if not RUN.get().unevaluated:
                    RUN.get().refusal = thrown, f.copy()
                    raise ThrownError("it throws an exception")

            return throw
        if node is None:
            signal = {"break": _BREAK, "continue": _CONTINUE}.get(statement.word, NOTHING)
            return lambda _: signal
        value, site = self.compile(node), self._exit(node)

        def run(f: Frame) -> Value:
            result = value(f)
            if result is False:
                RUN.get().refusal = site, f.copy()
            return NOTHING if result is None else result

        return run

    def _loop(self, loop: syntax.Loop) -> Code:
        test, body = self.compile(loop.condition), self._block(loop.body)
        step = self.compile(loop.step) if loop.step else None

        def run(f: Frame) -> Value:
            for passes in count():
                spend(1)
                if not (loop.test_last and passes == 0) and not test(f):
                    break
                if (result := body(f)) is not None and result is not _CONTINUE:
                    return None if result is _BREAK else result
                if step:
                    step(f)
            return None

        return run

    def _range_loop(self, loop: syntax.RangeLoop) -> Code:
        variable = loop.variable
        assert variable.value is not None and variable.type is not None
        container, kind = self.compile(variable.value), self.compile_type(variable.type)
        with self._nested():
            slot = self.declare(variable.name)
            body = self._block(loop.body)
        shared, output = is_reference(variable.specifiers), is_output(variable)

        def run(f: Frame) -> Value:
            elements = container(f)
            if not isinstance(elements, list | tuple):
                raise CppError("a loop over this range is not evaluated")
            for index, each in enumerate(elements):
                spend(1)
                f[slot] = each if shared and isinstance(each, Mutable) else kind(f).convert(each)
                result = body(f)
                if output and isinstance(elements, list):
                    elements[index] = f[slot]
                if result is not None and result is not _CONTINUE:
                    return None if result is _BREAK else result
            return None

        return run
