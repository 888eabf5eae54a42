"""Running functions. A condition that is a symbol runs both branches and joins the results."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, MAX_STEPS, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, Symbol, attempt, choose
from ck_explorer.cpp.evaluator.templates import Templates
from ck_explorer.cpp.evaluator.values import Frame, Type, Value
from ck_explorer.cpp.syntax import (
    Binding,
    Block,
    Compound,
    Effect,
    If,
    Jump,
    Lambda,
    Name,
    Node,
    Operation,
    Unreadable,
)
from ck_explorer.cpp.tokens import Cursor

# What a function has returned is kept among its variables, so that branches join it too.
_RETURNED, _RESULT = "has returned", "the result"
_T = TypeVar("_T")


class Execution(Templates):
    def __init__(self) -> None:
        super().__init__()
        self.depth = 0
        self.steps = 0
        #: Sees each call and its template arguments. If it answers true, the call is not made.
        self.intercept: Callable[[list[Declaration], Value], bool] = lambda *_: False

    def within(self, declaration: Declaration, function: Callable[..., _T], *given: Value) -> _T:
        """Call `function`, within the limits, and lay its errors at the declaration."""
        self.depth += 1
        self.steps += 1
        try:
            if self.depth > MAX_EXPANSION_DEPTH:
                raise LimitError(
                    f"'{declaration.name}' is circular, or expands more than "
                    f"{MAX_EXPANSION_DEPTH} deep"
                )
            if self.steps > MAX_STEPS:
                raise LimitError(f"'{declaration.name}' takes more than {MAX_STEPS:,} steps")
            return function(*given)
        except CppError as error:
            raise error.at(*declaration.place(error.position)) from None
        finally:
            self.depth -= 1

    @abstractmethod
    def construct(self, kind: Value, arguments: tuple[Value, ...]) -> Value: ...

    def first_that_holds(
        self, options: list[tuple[Value, Frame]], function: Callable[[Frame], Value]
    ) -> Value:
        """`function` of the first frame whose condition is true."""
        certain = next((i for i, (test, _) in enumerate(options) if test is True), len(options))
        if certain == 0 and options:
            return function(options[0][1])
        result = None
        for test, frame in reversed(options[: certain + 1]):
            result = choose(test, attempt(function, frame), UNKNOWN if result is None else result)
        return UNKNOWN if result is None else result

    def call(
        self,
        overloads: list[Declaration],
        given: tuple[Value, ...] | None,
        outer: Frame | None,
        *arguments: Value,
    ) -> Value:
        if self.intercept(overloads, given) or not any(overload.body for overload in overloads):
            return UNKNOWN
        for overload in sorted(overloads, key=lambda d: d.body is None):
            parsed = overload.parsed
            required = sum(p.default is None for p in parsed.parameters)
            if parsed.pattern is not None or not required <= len(arguments) <= len(
                parsed.parameters
            ):
                continue
            values = self.deduce(overload, given or (), arguments, outer)
            if values is not None:
                options = self.specializations(overload, values, outer) if values else []
                if overload.body:
                    options.append((True, Frame(overload, self.bind(overload, values), outer)))
                return self.first_that_holds(options, partial(self.enter, arguments=arguments))
        raise CppError(f"no '{overloads[0].name}' takes these arguments")

    def enter(self, frame: Frame, arguments: tuple[Value, ...]) -> Value:
        function = frame.declaration
        for index, parameter in enumerate(function.parsed.parameters):
            if index < len(arguments):
                frame.names[parameter.name] = arguments[index]
            elif parameter.default:
                frame.names[parameter.name] = self.evaluate(parameter.default, frame)
        return self.within(function, self._body, function.statements, frame)

    def closure(self, node: Lambda, frame: Frame) -> Callable[..., Value]:
        return partial(self._run_lambda, node, frame)

    def _run_lambda(self, node: Lambda, frame: Frame, *arguments: Value) -> Value:
        frame.names.update(zip((p.name for p in node.parameters), arguments, strict=False))
        return self.within(frame.declaration, self._body, node.body, frame)

    def only_if(self, condition: Value, closure: Value, *arguments: Value) -> None:
        """Call a lambda, whose effect on the variables that it captures is conditional."""
        _, frame = closure.args
        self._branch(condition, frame, lambda: closure(*arguments), lambda: None)

    def _branch(
        self,
        condition: Value,
        frame: Frame,
        then: Callable[[], Value],
        otherwise: Callable[[], Value],
    ) -> None:
        if not isinstance(condition, Symbol):
            (then if condition else otherwise)()
            return
        before = frame.names
        outcomes = []
        for run in (then, otherwise):
            frame.names = dict(before)
            if attempt(run) is UNKNOWN:
                frame.names |= {_RETURNED: True, _RESULT: UNKNOWN}
            outcomes.append(frame.names)
        a, b = outcomes
        frame.names = {name: choose(condition, a.get(name), b.get(name)) for name in a | b}

    def _body(self, block: Block, frame: Frame) -> Value:
        caller = frame.names.get(_RETURNED, False), frame.names.get(_RESULT)
        frame.names[_RETURNED], frame.names[_RESULT] = False, None
        try:
            self._run(block, frame)
            return frame.names[_RESULT]
        finally:
            frame.names[_RETURNED], frame.names[_RESULT] = caller

    def _run(self, block: Block, frame: Frame) -> None:
        for statement in block:
            if isinstance(statement, Binding):
                frame.names[statement.name] = self._initial(statement, frame)
            elif isinstance(statement, If):
                self._branch(
                    self.tolerant(statement.condition, frame),
                    frame,
                    partial(self._run, statement.then, frame),
                    partial(self._run, statement.otherwise, frame),
                )
            elif isinstance(statement, Jump) and statement.word == "return":
                value = statement.value and self.tolerant(statement.value, frame)
                names = frame.names
                names[_RESULT] = choose(names[_RETURNED], names[_RESULT], value)
                names[_RETURNED] = True
            elif isinstance(statement, Effect):
                self._effect(statement.value, frame)
            elif isinstance(statement, Compound):
                self._run(statement.body, frame)
            elif isinstance(statement, Unreadable):
                raise CppError(statement.error.reason, statement.error.position)
            else:
                word = Cursor(frame.declaration.source.text, statement.position).token
                raise CppError(f"'{word}' statements are not evaluated", statement.position)
            if frame.names[_RETURNED] is True:
                return

    def tolerant(self, node: Node, frame: Frame) -> Value:
        return attempt(self.evaluate, node, frame) if self.symbolic else self.evaluate(node, frame)

    def _initial(self, binding: Binding, frame: Frame) -> Value:
        if binding.value is None:
            return binding.type and self.construct(self.tolerant(binding.type, frame), ())
        if binding.type is None and not self.symbolic:
            return self.remembered(binding.value, frame)
        value = self.tolerant(binding.value, frame)
        if binding.type and isinstance(value, tuple):
            return self.construct(self.evaluate(binding.type, frame), value)
        return value

    def _effect(self, node: Node, frame: Frame) -> None:
        """An expression statement. Assignment and `<<` change the variable at its left end."""
        if not isinstance(node, Operation) or node.operator not in ("=", "+=", "<<"):
            self.evaluate(node, frame)
            return
        target: Node = node
        while isinstance(target, Operation):
            target = target.operands[0]
        if isinstance(target, Name) and target.word in frame.names and not target.qualifier:
            if node.operator != "<<":
                node = node.operands[1] if node.operator == "=" else Operation("+", node.operands)
            value = self.tolerant(node, frame)
            if not isinstance(frame.names[target.word], Type):
                frame.names[target.word] = value
