"""Calls of functions and lambdas: overload resolution, and the passing of arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, CppError, LimitError
from ck_explorer.cpp.heads import CONST_METHOD
from ck_explorer.cpp.interpreter.scalars import Scalar, type_of
from ck_explorer.cpp.interpreter.templates import (
    Code,
    Frame,
    Runtime,
    Scope,
    Specializations,
    TypeCode,
    bind,
    deduce,
    generality,
    new_frame,
    parameters_of,
    pattern_of,
    with_holes,
)
from ck_explorer.cpp.interpreter.values import (
    EXACT,
    PROMOTED,
    RUN,
    UNFIT,
    Braced,
    Deferred,
    Handle,
    Mutable,
    Pack,
    SubstitutionError,
    Type,
    Value,
    Values,
    copied,
    expect,
    frozen,
    spend,
)
from ck_explorer.cpp.syntax import Binding, Node, Operation, Parameter

Conversion = Callable[[Value], Value]


class _Auto(Type):
    """The type `auto`, which takes any value as it is."""

    def construct(self, arguments: Values) -> Value:
        (value,) = arguments
        return copied(value)

    convert = staticmethod(copied)

    def rank(self, given: Type) -> int:
        return EXACT


AUTO, VOID = _Auto("auto"), Type("void")
#: A bare `return` gives this, since None means that a statement does not leave its function.
NOTHING = VOID.construct(())


def is_output(parameter: Parameter | Binding) -> bool:
    """Tell whether a parameter or a variable is a reference that can change its target."""
    return "&" in parameter.specifiers and "const" not in parameter.specifiers


def is_reference(specifiers: frozenset[str]) -> bool:
    return "&" in specifiers or "&&" in specifiers


def run_body(name: str, code: Code, frame: Frame) -> Value:
    """Run the body of a function or a lambda, within the limits."""
    run = RUN.get()
    run.steps -= 1
    run.depth += 1
    try:
        if run.depth > MAX_EXPANSION_DEPTH or run.steps < 0:
            spend(0)
            raise LimitError(f"the calls of '{name}' nest more than {MAX_EXPANSION_DEPTH} deep")
        result = code(frame)
        return NOTHING if result is None else result
    finally:
        run.depth -= 1


class Callee:
    """One instantiation of one function, for arguments of certain types.

    A reference parameter is copied in and, by the caller, out again: `outputs` are their positions.

    The instances of a library have much in common, so most of their calls repeat. No global can
    change, and so the result of a function that cannot change its arguments is memoized.
    """

    def __init__(self, scope: Scope, kinds: list[Type], arguments: list[Value]) -> None:
        function = scope.declaration
        parsed = function.parsed
        if function.body is None:
            raise CppError(f"'{function.name}' has no body to run")
        self.scope, self._parameters = scope, parsed.parameters
        self.outputs = [
            i for i, p in enumerate(parsed.parameters[: len(arguments)]) if is_output(p)
        ]
        self.virtual = "virtual" in parsed.specifiers
        self._name, self._body = function.name, scope.runtime.body(function)
        self._has_pack = any(parameter.pack for parameter in parsed.parameters)
        self._needs_completing = self._has_pack or len(arguments) < len(parsed.parameters)
        self._conversions = list(self._argument_conversions(kinds, arguments))

        returns = _return_type(scope)
        by_copy = returns not in (AUTO, VOID) and not is_reference(parsed.specifiers)
        self._returns = returns if by_copy else None

        is_free = scope.outer is None or "static" in parsed.specifiers
        self._is_constructor = parsed.type is None
        self._reads_this = not is_free and not self._is_constructor
        changes_this = self._reads_this and CONST_METHOD not in parsed.specifiers
        may_move = any("&&" in parameter.specifiers for parameter in parsed.parameters)
        self._memoizes = not (changes_this or self.outputs or may_move)
        # A test with no arguments, such as one of the device, is never a refusal's cause.
        self._is_constant = is_free and not parsed.parameters
        self._constant_result: bool | None = None

    def _argument_conversions(
        self, kinds: list[Type], arguments: list[Value]
    ) -> Iterator[tuple[int, Conversion]]:
        for index, (kind, argument) in enumerate(zip(kinds, arguments, strict=False)):
            parameter = self._parameters[min(index, len(self._parameters) - 1)]
            if not passes_as_it_is(kind, argument):
                yield index, kind.convert
            elif isinstance(argument, Mutable) and not is_reference(parameter.specifiers):
                yield index, copied

    def run(self, this: Value, arguments: list[Value]) -> Value:
        """Call the function, or recall its result."""
        if self._constant_result is not None:
            return self._constant_result
        # A constructor's result is its object, which counts only if it starts with no fields.
        constructed = expect(this, dict) if self._is_constructor else None
        if not self._memoizes or (constructed is not None and len(constructed) > 0):
            return self._run(this, arguments)
        inputs = [this, *arguments] if self._reads_this else arguments
        try:
            key = self, RUN.get().unevaluated, frozen(inputs)
        except TypeError:
            self._memoizes = False
            return self._run(this, arguments)
        results = self.scope.runtime.results
        known = results.get(key)
        if known is not None:
            if constructed is None:
                return copied(known)
            constructed.update(expect(copied(known), dict))
            return None
        result = self._run(this, arguments)
        made = result if constructed is None else constructed
        # A test is run every time, because the cause of a `false` may be asked for.
        self._memoizes = type(made) is not bool and _is_self_contained(made)
        if self._memoizes:
            results[key] = copied(made)
        return result

    def _run(self, this: Value, arguments: list[Value]) -> Value:
        frame = new_frame(self.scope, this, arguments)
        for index, convert in self._conversions:
            frame[index] = convert(frame[index])
        if self._needs_completing:
            self._complete(frame)
        frame += self._body.slots
        result = run_body(self._name, self._body.code, frame)
        if self._returns and not passes_as_it_is(self._returns, result):
            result = self._returns.convert(result)
        for index in self.outputs:
            arguments[index] = frame[index]
        if self._is_constant and type(result) is bool and not RUN.get().unevaluated:
            self._constant_result = result
            RUN.get().refusal = None
        return result

    def _complete(self, frame: Frame) -> None:
        """Add the default arguments to a frame, and gather those of a pack in one slot."""
        runtime = self.scope.runtime
        for parameter in self._parameters[len(frame) :]:
            if parameter.default and parameter.type:
                kind = runtime.evaluate_type(parameter.type, self.scope)
                frame.append(kind.convert(runtime.evaluate(parameter.default, self.scope)))
        if self._has_pack:
            last = len(self._parameters) - 1
            frame[last:] = [Pack(frame[last:])]


def _is_self_contained(value: Value) -> bool:
    """Tell whether a value holds no pointer or lambda, through which it could change."""
    try:
        frozen([value])
    except TypeError:
        return False
    return True


def passes_as_it_is(kind: Type, value: Value) -> bool:
    """Tell whether a value needs no conversion to initialize something of this type."""
    if type(kind) is Scalar:
        return type(value) is kind.holder
    if isinstance(value, int | float | Braced):
        return kind is AUTO or kind is type_of(value)
    return type(kind) is Deferred or kind.rank(type_of(value)) <= PROMOTED


def _return_type(scope: Scope) -> Type:
    node = scope.declaration.parsed.type
    if node is None or (isinstance(node, Operation) and node.operator == "decltype"):
        return AUTO
    return scope.runtime.evaluate_type(node, scope)


class Overloads:
    """The functions of one name, each with the scope of its class, and any template arguments."""

    type = Type("a function")

    def __init__(
        self, runtime: Runtime, found: list[tuple[Declaration, Scope | None]], given: Values = ()
    ) -> None:
        self._runtime, self.found, self._given = runtime, found, given
        self._callees: dict[tuple[Type, ...], Callee] = {}
        self._instantiated: dict[Values, Overloads] = {}

    def instantiate(self, given: Values) -> "Overloads":
        if given not in self._instantiated:
            self._instantiated[given] = Overloads(self._runtime, self.found, given)
        return self._instantiated[given]

    def signatures(self) -> Iterator[list[tuple[Parameter, Type]]]:
        """Yield the parameters of each function that is no template, with their types."""
        for function, outer in self.found:
            if function.parsed.template is None:
                kinds = self._parameter_types(Scope(self._runtime, function, outer))
                yield list(zip(function.parsed.parameters, kinds, strict=True))

    @property
    def takes_none(self) -> bool:
        return any(_takes(function, 0, ()) for function, _ in self.found)

    def __call__(self, *arguments: Value) -> Value:
        return self.call(None, list(arguments))

    def call(self, this: Value, arguments: list[Value]) -> Value:
        return self.select(arguments).run(this, arguments)

    def select(self, arguments: list[Value]) -> Callee:
        """Resolve the overload for these arguments, once for each list of their types."""
        key = tuple(map(type_of, arguments))
        callee = self._callees.get(key)
        if callee is None:
            callee = self._callees[key] = Callee(*self._best(key), arguments)
        return callee

    def _best(self, given: tuple[Type, ...]) -> tuple[Scope, list[Type]]:
        possible = [each for each in self.found if _takes(each[0], len(given), self._given)]
        ranked = []
        for function, outer in possible:
            try:
                scope, values, patterns = self._deduced(function, outer, given)
                kinds = self._parameter_types(scope)
                # Ranking a sole candidate would only work out its `decltype`s for nothing.
                order = _order(scope, kinds, given, patterns) if len(possible) > 1 else (EXACT,)
            except SubstitutionError as error:
                if len(possible) == 1:
                    raise error.at(*function.place()) from None
                continue
            if order[0] < UNFIT:
                ranked.append((order, scope, values, kinds))
        if not ranked:
            raise SubstitutionError(f"no '{self.found[0][0].name}' takes these arguments")
        _, scope, values, kinds = min(ranked, key=lambda each: each[0])
        special = self._specialized(scope, values)
        return scope if special is None else special, kinds

    def _deduced(
        self, function: Declaration, outer: Scope | None, given: tuple[Type, ...]
    ) -> tuple[Scope, Values, list[Value]]:
        spend(1)
        patterns: list[Value] = []
        found: dict[str, Value] = {}
        if given and len(self._given) < len(parameters_of(function)):
            holes = with_holes(Scope(self._runtime, function, outer), self._given)
            for parameter in function.parsed.parameters:
                patterns += pattern_of(_type_node(parameter), holes)
            # Nothing is deduced from a braced list.
            known = [None if kind is Braced.type else kind for kind in given]
            usable = [None if kind is None else p for p, kind in zip(patterns, known, strict=False)]
            if not deduce(usable, known, found):
                raise SubstitutionError(f"the arguments of '{function.name}' differ in type")
        scope = Scope(self._runtime, function, outer)
        return scope, bind(scope, self._given, found), patterns

    def _parameter_types(self, scope: Scope) -> list[Type]:
        nodes = tuple(map(_type_node, scope.declaration.parsed.parameters))
        if not nodes:
            return []
        return [expect(kind, Type) for kind in self._runtime.expanded(nodes, scope)]

    def _specialized(self, scope: Scope, values: Values) -> Scope | None:
        special = [f for f, _ in self.found if f.parsed.pattern is not None] if values else []
        chooser = Specializations(self._runtime, scope.declaration, scope.outer)
        return chooser.choose(special, values)


def _type_node(parameter: Parameter) -> Node:
    if parameter.type is None:
        raise CppError("a parameter has no type")
    return Operation("...", (parameter.type,)) if parameter.pack else parameter.type


def _takes(function: Declaration, count: int, given: Values) -> bool:
    parsed = function.parsed
    if parsed.pattern is not None or (given and parsed.template is None):
        return False
    required = sum(p.default is None and not p.pack for p in parsed.parameters)
    has_room = count <= len(parsed.parameters) or any(p.pack for p in parsed.parameters)
    return required <= count and has_room


def _order(
    scope: Scope, kinds: list[Type], given: tuple[Type, ...], patterns: list[Value]
) -> tuple[int, ...]:
    """Make a sort key that is least for the overload that a host pass of C++ chooses."""
    function = scope.declaration
    _return_type(scope)  # It may be an `enable_if`.
    specifiers = function.parsed.specifiers
    return (
        sum(kind.rank(argument) for kind, argument in zip(kinds, given, strict=False)),
        function.parsed.template is not None,
        generality(patterns),
        function.parsed.constraint is None,
        "__device__" in specifiers and "__host__" not in specifiers,
        function.body is None,
    )


@dataclass(frozen=True, slots=True)
class LambdaCode:
    """A compiled lambda. Its variables are slots of the enclosing function's frame."""

    type: Type
    parameters: tuple[Parameter, ...]
    parameter_types: list[TypeCode]
    slots: slice
    body: Code
    returns: TypeCode | None


class BoundLambda(Handle):
    """A lambda, with the frame that it captured and runs in."""

    __slots__ = ("_code", "_frame", "outputs", "type")

    def __init__(self, code: LambdaCode, frame: Frame, outputs: list[int]) -> None:
        self._code, self._frame, self.type, self.outputs = code, frame, code.type, outputs

    def __call__(self, *arguments: Value) -> Value:
        return self.run(None, list(arguments))

    def run(self, _: Value, arguments: list[Value]) -> Value:
        code, frame = self._code, self._frame
        first = code.slots.start
        # The lambda may be calling itself, so its slots are restored afterwards.
        earlier = frame[code.slots]
        try:
            for index, parameter in enumerate(code.parameters):
                if parameter.pack:
                    frame[first + index] = Pack(arguments[index:])
                    continue
                kind, value = code.parameter_types[index](frame), arguments[index]
                if not (is_reference(parameter.specifiers) and passes_as_it_is(kind, value)):
                    value = kind.convert(value)
                frame[first + index] = value
            result = run_body("a lambda", code.body, frame)
            for index in self.outputs:
                arguments[index] = frame[first + index]
            return code.returns(frame).convert(result) if code.returns else result
        finally:
            frame[code.slots] = earlier
