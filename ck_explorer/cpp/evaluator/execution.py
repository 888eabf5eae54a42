"""Calls of `constexpr` functions, and their statements.

A condition that is a symbol runs both branches, and then joins their variables. After

    int n = 1;
    if(Pad) { n = 2; }

the variable `n` holds the symbol `Pad ? 2 : 1`. Whether the function has returned, and its result,
are kept among its variables so that they are joined in the same way.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, MAX_STEPS, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, as_bool, attempt, choose, is_number
from ck_explorer.cpp.evaluator.templates import Options, Templates, Values
from ck_explorer.cpp.evaluator.values import Frame, Symbol, Type, Value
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
    is_operation,
    word_of,
)
from ck_explorer.cpp.tokens import Cursor

# No C++ name has a space, so these two cannot meet a variable's.
_RETURNED, _RESULT = "has returned", "the result"
_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Closure:
    """A lambda. It runs in the frame of the function that it stands in."""

    evaluator: "Execution"
    node: Lambda
    frame: Frame

    def __call__(self, *arguments: Value) -> Value:
        return self.evaluator.run_lambda(self.node, self.frame, arguments)


class Execution(Templates):
    """The part of the evaluator that calls functions."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0
        self.steps = 0
        #: This sees each call and its template arguments. If it answers true, the call is skipped.
        self.intercept: Callable[[list[Declaration], Values | None], bool] = lambda *_: False

    def within(self, declaration: Declaration, function: Callable[..., _T], *given: object) -> _T:
        """Call `function` within the limits, and place its errors in the declaration."""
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
    def construct(self, kind: Value, arguments: Values) -> Value: ...

    def tolerant(self, node: Node, frame: Frame) -> Value:
        """Evaluate a node. While the arguments are symbols, a failure gives `UNKNOWN`."""
        if self.symbolic:
            return attempt(self.evaluate, node, frame)
        return self.evaluate(node, frame)

    def converted(self, value: Value, declared: Node | None, frame: Frame) -> Value:
        """Convert a number to the declared type of its variable, parameter or function."""
        if declared is None:
            return value
        word = word_of(declared)
        if isinstance(value, Symbol):
            return as_bool(value) if word == "bool" else value
        if not is_number(value) or word == "auto":
            return value
        kind = attempt(self.evaluate, declared, frame)
        if isinstance(kind, Type) and kind.name in arithmetic.TYPES:
            return arithmetic.TYPES[kind.name].convert(value)
        return value

    def first_that_holds(self, options: Options, function: Callable[[Frame], Value]) -> Value:
        """Call `function` on the first frame whose condition holds, which may be a choice."""
        if options and options[0][0] is True:
            return function(options[0][1])
        reachable = []
        for condition, frame in options:
            reachable.append((condition, frame))
            if condition is True:
                break
        result: Value = UNKNOWN
        for condition, frame in reversed(reachable):
            result = choose(condition, attempt(function, frame), result)
            if result is None:
                result = UNKNOWN
        return result

    def call(
        self,
        overloads: list[Declaration],
        given: Values | None,
        outer: Frame | None,
        *arguments: Value,
    ) -> Value:
        """Call the first overload that takes these arguments. `given` are template arguments."""
        if self.intercept(overloads, given) or not any(overload.body for overload in overloads):
            return UNKNOWN
        for overload in sorted(overloads, key=lambda declaration: declaration.body is None):
            if not takes(overload, len(arguments)):
                continue
            values = self.deduce(overload, given or (), arguments, outer)
            if values is None:
                continue
            options = self.specializations(overload, values, outer) if values else []
            if overload.body:
                options.append((True, Frame(overload, self.bind(overload, values), outer)))
            return self.first_that_holds(options, partial(self.enter, arguments=arguments))
        raise CppError(f"no '{overloads[0].name}' takes these arguments")

    def enter(self, frame: Frame, arguments: Values) -> Value:
        """Run the function of a frame that holds its template arguments."""
        function = frame.declaration
        for index, parameter in enumerate(function.parsed.parameters):
            if index < len(arguments):
                value = arguments[index]
            elif parameter.default:
                value = self.evaluate(parameter.default, frame)
            else:
                continue
            frame.names[parameter.name] = self.converted(value, parameter.type, frame)
        result = self.within(function, self._body, function.statements, frame)
        return self.converted(result, function.parsed.type, frame)

    def run_lambda(self, node: Lambda, frame: Frame, arguments: Values) -> Value:
        for parameter, value in zip(node.parameters, arguments, strict=False):
            frame.names[parameter.name] = self.converted(value, parameter.type, frame)
        result = self.within(frame.declaration, self._body, node.body, frame)
        return self.converted(result, node.returns, frame)

    def only_if(self, condition: Value, closure: Closure, *arguments: Value) -> None:
        """Call a lambda, so that it changes the variables it captures only under a condition."""
        self._branch(condition, closure.frame, lambda: closure(*arguments), lambda: None)

    def _branch(
        self,
        condition: Value,
        frame: Frame,
        then: Callable[[], Value],
        otherwise: Callable[[], Value],
    ) -> None:
        if not isinstance(condition, Symbol):
            taken = then if condition else otherwise
            taken()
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
        # A lambda shares its frame with the function around it, which has not returned yet.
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
                value = self.tolerant(statement.value, frame) if statement.value else None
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

    def _initial(self, binding: Binding, frame: Frame) -> Value:
        """Evaluate a local alias, or the first value of a variable."""
        if binding.value is None:
            if binding.type is None:
                return None
            return self.construct(self.tolerant(binding.type, frame), ())
        if binding.type is None and not self.symbolic:
            return self.evaluate_once(binding.value, frame)
        value = self.tolerant(binding.value, frame)
        if binding.type and isinstance(value, tuple):
            return self.construct(self.evaluate(binding.type, frame), value)
        return self.converted(value, binding.type, frame)

    def _effect(self, node: Node, frame: Frame) -> None:
        """Run an expression statement. Assignment and `<<` change the variable at its left end."""
        if not is_operation(node, "=", "+=", "<<"):
            self.evaluate(node, frame)
            return
        target: Node = node
        while isinstance(target, Operation):
            target = target.operands[0]
        if not isinstance(target, Name) or target.qualifier or target.word not in frame.names:
            return
        if node.operator == "=":
            value = self.tolerant(node.operands[1], frame)
        elif node.operator == "+=":
            value = self.tolerant(Operation("+", node.operands), frame)
        else:
            value = self.tolerant(node, frame)
        if not isinstance(frame.names[target.word], Type):
            assign(frame, target.word, value)


def assign(frame: Frame, word: str, value: Value) -> None:
    """Give a variable a new value. A number keeps the variable's type."""
    old = frame.names[word]
    if is_number(old) and is_number(value):
        value = arithmetic.TYPE_OF_HOLDER[type(old)].convert(value)
    frame.names[word] = value


def takes(function: Declaration, count: int) -> bool:
    """Tell whether a function, which must be no specialization, takes so many arguments."""
    parsed = function.parsed
    required = sum(parameter.default is None for parameter in parsed.parameters)
    return parsed.pattern is None and required <= count <= len(parsed.parameters)
