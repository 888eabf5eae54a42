"""Calls: overload resolution, and the passing of arguments."""

from collections.abc import Callable, Iterator

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_EXPANSION_DEPTH, CppError, LimitError
from ck_explorer.cpp.heads import CONST_METHOD
from ck_explorer.cpp.interpreter.scalars import Scalar, type_of
from ck_explorer.cpp.interpreter.templates import (
    Machine,
    Scope,
    Specializations,
    bind,
    deduce,
    generality,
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
    Code,
    Deferred,
    Frame,
    Mutable,
    Pack,
    SubstitutionError,
    Type,
    Value,
    Values,
    copied,
    frozen,
    spend,
)
from ck_explorer.cpp.syntax import Binding, Node, Operation, Parameter

Conversion = Callable[[Value], Value]


class _Auto(Type):
    def construct(self, arguments: Values) -> Value:
        (value,) = arguments
        return copied(value)

    convert = staticmethod(copied)

    def rank(self, given: Type) -> int:
        return EXACT


AUTO, VOID = _Auto("auto"), Type("void")
#: What a bare `return` gives. None is for a statement that does not leave its function.
NOTHING = VOID.construct(())


def is_output(parameter: Parameter | Binding) -> bool:
    return "&" in parameter.specifiers and "const" not in parameter.specifiers


def is_reference(specifiers: frozenset[str]) -> bool:
    return "&" in specifiers or "&&" in specifiers


def entered(name: str, code: Code, frame: Frame) -> Value:
    """Run a body, within the limits."""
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
    """

    def __init__(self, scope: Scope, kinds: list[Type], arguments: list[Value]) -> None:
        function = scope.declaration
        self.scope, self._parameters = scope, function.parsed.parameters
        self.outputs = [i for i, p in enumerate(self._parameters[: len(arguments)]) if is_output(p)]
        self.virtual = "virtual" in function.parsed.specifiers
        self._packed = any(parameter.pack for parameter in self._parameters)
        self._irregular = self._packed or len(arguments) < len(self._parameters)
        self._conversions: list[tuple[int, Conversion]] = []
        for index, (kind, argument) in enumerate(zip(kinds, arguments, strict=False)):
            parameter = self._parameters[min(index, len(self._parameters) - 1)]
            if not passes_as_it_is(kind, argument):
                self._conversions.append((index + 2, kind.convert))
            elif isinstance(argument, Mutable) and not is_reference(parameter.specifiers):
                self._conversions.append((index + 2, copied))
        if function.body is None:
            raise CppError(f"'{function.name}' has no body to run")
        self._name, self._body = function.name, scope.machine.body(function)
        returns = _return_type(scope)
        by_copy = returns not in (AUTO, VOID) and not is_reference(function.parsed.specifiers)
        self._returns = returns if by_copy else None
        free = scope.outer is None or "static" in function.parsed.specifiers
        self._constructs = function.parsed.type is None
        self._reads_this = not free and not self._constructs
        # No global can change, so a function that cannot change its arguments gives the same again.
        pure = not self._reads_this or CONST_METHOD in function.parsed.specifiers
        self._shared = (
            pure and not self.outputs and not any("&&" in p.specifiers for p in self._parameters)
        )
        # A test with no arguments, such as one of the device, is not looked into for a cause.
        self._constant = free and not self._parameters
        self._result: bool | None = None

    def run(self, this: Value, arguments: list[Value]) -> Value:
        """Instances of a library have much in common, so most of their calls are shared."""
        if self._result is not None:
            return self._result
        if not self._shared or (self._constructs and len(this)):
            return self._run(this, arguments)
        try:
            key = (
                self,
                RUN.get().unevaluated,
                frozen([this, *arguments] if self._reads_this else arguments),
            )
        except TypeError:
            self._shared = False
            return self._run(this, arguments)
        results = self.scope.machine.results
        if (known := results.get(key)) is not None:
            return this.update(known.duplicate()) if self._constructs else copied(known)
        result = self._run(this, arguments)
        made = this if self._constructs else result
        # The cause of a `false` may be asked for.
        self._shared = type(made) is not bool and _is_closed(made)
        if self._shared:
            results[key] = copied(made)
        return result

    def _run(self, this: Value, arguments: list[Value]) -> Value:
        frame = [self.scope, this, *arguments]
        for index, convert in self._conversions:
            frame[index] = convert(frame[index])
        if self._irregular:
            self._complete(frame)
        frame += self._body.slots
        result = entered(self._name, self._body.code, frame)
        if self._returns and not passes_as_it_is(self._returns, result):
            result = self._returns.convert(result)
        for index in self.outputs:
            arguments[index] = frame[index + 2]
        if self._constant and type(result) is bool and not (run := RUN.get()).unevaluated:
            self._result, run.refusal = result, None
        return result

    def _complete(self, frame: Frame) -> None:
        machine = self.scope.machine
        for parameter in self._parameters[len(frame) - 2 :]:
            if parameter.default and parameter.type:
                kind = machine.evaluate(parameter.type, self.scope)
                frame.append(kind.convert(machine.evaluate(parameter.default, self.scope)))
        if self._packed:
            last = len(self._parameters) + 1
            frame[last:] = [Pack(frame[last:])]


def _is_closed(value: Value) -> bool:
    try:
        return bool(frozen([value]))
    except TypeError:
        return False


def passes_as_it_is(kind: Type, value: Value) -> bool:
    if type(kind) is Scalar:
        return type(value) is kind.holder
    if isinstance(value, int | float | Braced):
        return kind is AUTO or kind is type_of(value)
    return type(kind) is Deferred or kind.rank(type_of(value)) <= PROMOTED


def _return_type(scope: Scope) -> Type:
    node = scope.declaration.parsed.type
    if node is None or (isinstance(node, Operation) and node.operator == "decltype"):
        return AUTO
    kind: Type = scope.machine.evaluate(node, scope)
    return kind


class Overloads:
    """The functions of one name, each with the scope of its class, and any template arguments."""

    type = Type("a function")

    def __init__(
        self, machine: Machine, found: list[tuple[Declaration, Scope | None]], given: Values = ()
    ) -> None:
        self._machine, self.found, self._given = machine, found, given
        self._callees: dict[tuple[Type, ...], Callee] = {}
        self._instantiated: dict[Values, Overloads] = {}

    def instantiate(self, given: Values) -> "Overloads":
        if given not in self._instantiated:
            self._instantiated[given] = Overloads(self._machine, self.found, given)
        return self._instantiated[given]

    def signatures(self) -> Iterator[list[tuple[Parameter, Type]]]:
        """The parameters of each function that is no template, with their types."""
        for function, outer in self.found:
            if function.parsed.template is None:
                kinds = self._parameter_types(Scope(self._machine, function, outer))
                yield list(zip(function.parsed.parameters, kinds, strict=True))

    @property
    def takes_none(self) -> bool:
        return any(_takes(function, 0, ()) for function, _ in self.found)

    def __call__(self, *arguments: Value) -> Value:
        return self.call(None, list(arguments))

    def call(self, this: Value, arguments: list[Value]) -> Value:
        return self.select(arguments).run(this, arguments)

    def select(self, arguments: list[Value]) -> Callee:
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
            open_ = with_holes(Scope(self._machine, function, outer), self._given)
            for parameter in function.parsed.parameters:
                patterns += pattern_of(_type_node(parameter), open_)
            known = [None if kind is Braced.type else kind for kind in given]
            usable = [None if kind is None else p for p, kind in zip(patterns, known, strict=False)]
            if not deduce(usable, known, found):
                raise SubstitutionError(f"the arguments of '{function.name}' differ in type")
        scope = Scope(self._machine, function, outer)
        return scope, bind(scope, self._given, found), patterns

    def _parameter_types(self, scope: Scope) -> list[Type]:
        nodes = tuple(map(_type_node, scope.declaration.parsed.parameters))
        return list(self._machine.expanded(nodes, scope)) if nodes else []

    def _specialized(self, scope: Scope, values: Values) -> Scope | None:
        special = [f for f, _ in self.found if f.parsed.pattern is not None] if values else []
        chooser = Specializations(self._machine, scope.declaration, scope.outer)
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
    return required <= count and (
        count <= len(parsed.parameters) or any(p.pack for p in parsed.parameters)
    )


def _order(
    scope: Scope, kinds: list[Type], given: tuple[Type, ...], patterns: list[Value]
) -> tuple[int, ...]:
    """Least for the overload that C++ chooses, in a pass for the host."""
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
