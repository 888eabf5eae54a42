"""Scopes and frames, and the binding, deduction and specialization of template parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.interpreter.values import (
    Braced,
    Hole,
    Pack,
    SubstitutionError,
    Template,
    Type,
    Value,
    Values,
    expect,
    same,
    spend,
)
from ck_explorer.cpp.syntax import Node, Operation, Parameter, free_words


class Frame(list[Value]):
    """One call of a function. The list holds its parameters, and then its variables."""

    __slots__ = ("scope", "this")
    scope: "Scope"
    this: Value

    def copy(self) -> "Frame":
        return new_frame(self.scope, self.this, self)


def new_frame(scope: "Scope", this: Value, slots: Iterable[Value]) -> Frame:
    frame = Frame(slots)
    frame.scope = scope
    frame.this = this
    return frame


#: A compiled expression or statement.
Code: TypeAlias = Callable[[Frame], Value]
#: The same, where the source can only mean a type, and where it is a list of arguments.
TypeCode: TypeAlias = Callable[[Frame], Type]
ListCode: TypeAlias = Callable[[Frame], list[Value]]


@dataclass(frozen=True, slots=True)
class Body:
    """A compiled function, and the empty slots that follow the parameters in its frame."""

    code: Code
    slots: tuple[None, ...]


class Runtime(ABC):
    """What types and functions need of a `Program`: compiling, and name lookup."""

    def __init__(self) -> None:
        #: The results of calls that can change nothing, by the callee and its arguments.
        self.results: dict[Values, Value] = {}
        self._fixed_types: dict[Parameter, Type] = {}
        self._lists: dict[tuple[Node, ...], Node] = {}

    @abstractmethod
    def evaluate(self, node: Node, scope: "Scope", this: Value = None) -> Value:
        """Evaluate an expression that stands in no function."""

    @abstractmethod
    def body(self, function: Declaration) -> Body:
        """Compile a function, once."""

    @abstractmethod
    def lookup(self, word: str, scope: "Scope") -> Value:
        """Look up an unqualified name."""

    @abstractmethod
    def qualified(self, owner: Value, word: str, scope: "Scope") -> Value:
        """Look up `owner::word`, for a namespace or a type."""

    @abstractmethod
    def define(self, found: list[Declaration], outer: "Scope | None") -> Value:
        """Evaluate the declarations of one name. `outer` is the scope of their class."""

    def evaluate_type(self, node: Node, scope: "Scope") -> Type:
        return expect(self.evaluate(node, scope), Type)

    def parameter_type(self, parameter: Parameter, scope: "Scope") -> Type:
        """Evaluate a value parameter's type, and keep it if every instantiation has the same."""
        kind = self._fixed_types.get(parameter)
        if kind is None:
            assert parameter.type is not None
            kind = self.evaluate_type(parameter.type, scope)
            if not scope.declares_any(free_words(parameter.type)):
                self._fixed_types[parameter] = kind
        return kind

    def expanded(self, nodes: tuple[Node, ...], scope: "Scope") -> Values:
        """Evaluate a list that may expand packs."""
        node = self._lists.setdefault(nodes, Operation("{}", nodes))
        return tuple(expect(self.evaluate(node, scope), Braced))


class Scope(dict[object, Value]):
    """One instantiation of a declaration.

    It maps names to its template arguments and to all that it has looked up. The closures of
    constant expressions keep their values here too, each with itself as the key.
    """

    __slots__ = ("declaration", "outer", "owner", "runtime")

    def __init__(self, runtime: Runtime, declaration: Declaration, outer: "Scope | None") -> None:
        self.runtime, self.declaration, self.outer = runtime, declaration, outer
        #: The class whose members this scope holds, if it is a class's.
        self.owner: Type | None = None

    def __missing__(self, word: str) -> Value:
        return self.runtime.lookup(word, self)

    def pack(self, word: str) -> Pack | None:
        """Return the template parameter pack of this name, if there is one."""
        if word in self:
            value = self[word]
            return value if type(value) is Pack else None
        return None if self.outer is None else self.outer.pack(word)

    def declares_any(self, words: frozenset[str]) -> bool:
        """Tell whether this scope or an outer one has a parameter or member of these names."""
        if words & _declared_in(self.declaration):
            return True
        return self.outer is not None and self.outer.declares_any(words)


def parameters_of(template: Declaration) -> tuple[Parameter, ...]:
    return template.parsed.template or ()


def _declared_in(declaration: Declaration) -> set[str]:
    members = declaration.members if declaration.kind == "class" else ()
    return {*members, *(parameter.name for parameter in parameters_of(declaration))}


def _converted(parameter: Parameter, value: Value, scope: Scope) -> Value:
    if type(value) is Hole:
        return value
    if isinstance(value, Type | Template) != (parameter.type is None):
        raise SubstitutionError(f"{scope.declaration.name} is given no fit {parameter.name}")
    if parameter.type is None:
        return value
    return scope.runtime.parameter_type(parameter, scope).convert(value)


def bind(scope: Scope, given: Values, deduced: dict[str, Value] | None = None) -> Values:
    """Put a template's arguments into its scope: given, else deduced, else by default."""
    template, deduced = scope.declaration, deduced or {}
    parameters = parameters_of(template)
    values: list[Value] = []
    for index, parameter in enumerate(parameters):
        if parameter.pack:
            rest = given[index:] or expect(deduced.get(parameter.name, ()), tuple)
            pack = scope[parameter.name] = Pack(_converted(parameter, one, scope) for one in rest)
            values += pack
            given = ()
            continue
        if index < len(given):
            value = given[index]
        elif parameter.name in deduced:
            value = deduced[parameter.name]
        elif parameter.default:
            value = scope.runtime.evaluate(parameter.default, scope)
        else:
            raise SubstitutionError(f"{template.name} lacks its argument {parameter.name}")
        scope[parameter.name] = value = _converted(parameter, value, scope)
        values.append(value)
    if len(given) > len(parameters):
        raise SubstitutionError(f"{template.name} is given too many template arguments")
    constraint = template.parsed.constraint
    if constraint and not scope.runtime.evaluate(constraint, scope):
        raise SubstitutionError(f"the arguments of {template.name} fail its constraint")
    return tuple(values)


def with_holes(scope: Scope, given: Values = ()) -> Scope:
    """Fill a scope with a hole for each template parameter that is not given."""
    for index, parameter in enumerate(parameters_of(scope.declaration)):
        hole = Hole(parameter.name, parameter.pack)
        if parameter.pack:
            scope[parameter.name] = Pack(given[index:] or (hole,))
        else:
            scope[parameter.name] = given[index] if index < len(given) else hole
    return scope


def pattern_of(node: Node, scope: Scope) -> Values:
    """Evaluate a type or a value with holes in it. One that cannot be evaluated becomes None."""
    try:
        return scope.runtime.expanded((node,), scope)
    except LimitError:
        raise
    except CppError:
        return (None,)


def deduce(patterns: Sequence[Value], values: Sequence[Value], found: dict[str, Value]) -> bool:
    """Fill in `found` for the holes. Return False if two values disagree about one."""
    spend(len(patterns))
    for index, pattern in enumerate(patterns):
        if type(pattern) is Hole and pattern.pack:
            found[pattern.name] = tuple(values[index:])
        elif index < len(values) and not _deduce_one(pattern, values[index], found):
            return False
    return True


def _deduce_one(pattern: Value, value: Value, found: dict[str, Value]) -> bool:
    if type(pattern) is Hole:
        return same(found.setdefault(pattern.name, value), value)
    if not isinstance(pattern, Type) or not pattern.arguments or not isinstance(value, Type):
        return True
    value = value.resolved()
    for kind in (value, *value.ancestors):
        if kind.name == pattern.name:
            return deduce(pattern.arguments, kind.arguments or (), found)
    return True


def generality(patterns: Iterable[Value]) -> int:
    """Score a pattern. Of two templates that both fit, the more specialized scores less.

    Every fixed part and every repeated hole lowers the score, and a pack breaks a tie.
    """

    def parts(values: Iterable[Value]) -> Iterator[Value]:
        for value in values:
            spend(1)
            yield value
            if isinstance(value, Type):
                yield from parts(value.arguments or ())

    found = list(parts(patterns))
    holes = {part for part in found if type(part) is Hole}
    score = 2 * (len(holes) - len(found))
    return score + 1 if any(hole.pack for hole in holes) else score


class Specializations:
    """The partial and explicit specializations of one template."""

    def __init__(self, runtime: Runtime, primary: Declaration, outer: Scope | None) -> None:
        self._runtime, self._primary, self._outer = runtime, primary, outer
        self._patterns: dict[Declaration, Values] = {}

    def choose(self, candidates: Iterable[Declaration], values: Values) -> Scope | None:
        """Return the scope of the most specialized candidate that matches these arguments."""
        scopes = (self._match(candidate, values) for candidate in candidates)
        return min([s for s in scopes if s is not None], key=self._preference, default=None)

    def _preference(self, scope: Scope) -> tuple[int, bool]:
        candidate = scope.declaration
        return generality(self._patterns[candidate]), candidate.parsed.constraint is None

    def _match(self, candidate: Declaration, values: Values) -> Scope | None:
        runtime, nodes = self._runtime, candidate.parsed.pattern or ()
        scope = Scope(runtime, candidate, self._outer)
        if not parameters_of(candidate):
            if candidate not in self._patterns:
                self._patterns[candidate] = self._completed(nodes, scope)
            own = self._patterns[candidate]
        else:
            if candidate not in self._patterns:
                holes = with_holes(Scope(runtime, candidate, self._outer))
                patterns = [part for node in nodes for part in pattern_of(node, holes)]
                self._patterns[candidate] = tuple(patterns)
            found: dict[str, Value] = {}
            if not deduce(self._patterns[candidate], values, found):
                return None
            try:
                bind(scope, (), found)
                own = self._completed(nodes, scope)
            except SubstitutionError:
                return None
        return scope if len(own) == len(values) and all(map(same, own, values)) else None

    def _completed(self, nodes: tuple[Node, ...], scope: Scope) -> Values:
        """Evaluate a specialization's arguments, and add the defaults that it leaves out."""
        given = self._runtime.expanded(nodes, scope)
        return bind(Scope(self._runtime, self._primary, self._outer), given)
