"""Template arguments, defaults, specializations and class members."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_LIST_LENGTH, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, Symbol, attempt, choose, same, symbol
from ck_explorer.cpp.evaluator.values import (
    Enumerator,
    Frame,
    Lazy,
    Place,
    Template,
    Type,
    Value,
    force,
)
from ck_explorer.cpp.scopes import Scopes
from ck_explorer.cpp.syntax import ANY_WORD, Literal, Name, Node, Operation, Parameter, free_words

_MOST_EAGER_ARGUMENTS = 8
_UNCHECKED = (Symbol, Lazy)


class Templates(ABC):
    def __init__(self) -> None:
        self.scopes = Scopes()
        # While this is set, what cannot be read becomes `UNKNOWN` instead of an error.
        self.symbolic = False
        #: The tuple row that was looked at last, and the number of looks so far.
        self.row: Place | None = None
        self.looks = 0
        #: Asked, with an owner and a name, for the members that no class declares.
        self.members: list[Callable[[Value, str], Value]] = []
        self.sizes: dict[Type, int] = {}
        self._types: dict[tuple[str, tuple[Value, ...] | None], Type] = {}

    @abstractmethod
    def evaluate(self, node: Node, frame: Frame) -> Value: ...

    def intern(self, name: str, arguments: tuple[Value, ...] | None = None) -> Type:
        return self._types.setdefault((name, arguments), Type(name, arguments))

    def kept(
        self, memory: dict[Any, Value], key: object, compute: Callable[..., Value], *given: object
    ) -> Value:
        """`compute`, once. A value that looked at a row is kept apart, to look at it again."""
        if (value := memory.get(key)) is not None:
            return value
        if looked := memory.get(("row", key)):
            value, self.row = looked
            self.looks += 1
            return value
        looks, value = self.looks, compute(*given)
        if self.looks == looks:
            memory[key] = value
        else:
            memory["row", key] = value, self.row
        return value

    def remembered(self, node: Node, frame: Frame) -> Value:
        """`evaluate`, once for each set of values of the local names that the node uses."""
        words = free_words(node)
        if frame.outer or self.symbolic or ANY_WORD in words:
            return self.evaluate(node, frame)
        names, memory = frame.names, frame.declaration.cache
        key = (node, *[names[word] for word in words if word in names])
        return self.kept(memory, key, self.evaluate, node, frame)

    def arguments(self, nodes: tuple[Node, ...], frame: Frame) -> tuple[Value, ...]:
        """The values of an argument list. Those that no parameter affects are kept."""
        if self.symbolic and len(nodes) > _MOST_EAGER_ARGUMENTS:
            # A gridwise GEMM takes tensor descriptors, which are costly and are never printed.
            return tuple(Lazy(cache(partial(attempt, self.evaluate, n, frame))) for n in nodes)
        memory = frame.declaration.cache
        plan = memory.get(id(nodes))
        if plan is None or self.symbolic:
            if frame.outer or self.symbolic or any(map(_is_expansion, nodes[-2:])):
                return self.expanded(nodes, frame)
            plan = memory[id(nodes)] = self._plan(nodes, frame)
        values, names = plan[0].copy(), frame.names
        for index, node, word in plan[1]:
            value = names.get(word)
            values[index] = self.evaluate(node, frame) if value is None else value
        return tuple(values)

    def _plan(
        self, nodes: tuple[Node, ...], frame: Frame
    ) -> tuple[list[Value], list[tuple[int, Node, str]]]:
        memory = frame.declaration.cache
        local = {ANY_WORD, *frame.names}
        values: list[Value] = []
        open_arguments = []
        for node in nodes:
            value = node.value if type(node) is Literal else memory.get(node)
            if value is None:
                if local.isdisjoint(free_words(node)):
                    value = self.kept(memory, node, self.evaluate, node, frame)
                if node not in memory:
                    plain = type(node) is Name and not node.qualifier and node.arguments is None
                    word = node.word if isinstance(node, Name) and plain else ""
                    open_arguments.append((len(values), node, word))
            values.append(value)
        return values, open_arguments

    def expanded(self, nodes: tuple[Node, ...], frame: Frame) -> tuple[Value, ...]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, Operation) and _is_expansion(node):
                values += self._expand_pack(node.operands[0], frame)
            else:
                values.append(self.evaluate(node, frame))
        if len(values) > MAX_LIST_LENGTH:
            raise LimitError(f"a list has more than {MAX_LIST_LENGTH:,} entries")
        return tuple(values)

    def _expand_pack(self, node: Node, frame: Frame) -> Iterator[Value]:
        packs = {w: v for w in free_words(node) if isinstance(v := _bound(w, frame), tuple)}
        if not packs:
            raise CppError("'...' follows no parameter pack")
        for row in zip(*packs.values(), strict=False):
            names = frame.names | dict(zip(packs, row, strict=True))
            yield self.evaluate(node, Frame(frame.declaration, names, frame.outer))

    def complete(
        self, template: Declaration, given: tuple[Value, ...], outer: Frame | None
    ) -> tuple[Value, ...]:
        """The arguments, converted to their parameters' types and followed by the defaults."""
        parameters = template.parsed.template or ()
        if parameters and parameters[-1].pack:
            return given
        if len(given) > len(parameters):
            raise CppError(
                f"{template.name} takes {len(parameters)} template arguments, not {len(given)}"
            )
        values = list(given)
        if len(given) < len(parameters):
            values += self._defaults(template, given, outer)
        shape = tuple(map(type, values))
        conversions = template.cache.get(shape)
        if conversions is None:
            conversions = template.cache[shape] = list(self._conversions(template, shape))
        for index, convert in conversions:
            values[index] = convert(values[index])
        return tuple(values)

    def _defaults(
        self, template: Declaration, given: tuple[Value, ...], outer: Frame | None
    ) -> list[Value]:
        """Kept for each set of values of the few arguments that the defaults mention."""
        parameters, memory = template.parsed.template or (), template.cache
        if len(given) not in memory:
            defaults = (p.default for p in parameters[len(given) :] if p.default)
            words = frozenset().union(*map(free_words, defaults))
            memory[len(given)] = [i for i, p in enumerate(parameters) if p.name in words]
        key = ("defaults", len(given), *[given[i] for i in memory[len(given)] if i < len(given)])
        if key in memory and not outer:
            return list(memory[key])
        frame = Frame(template, self.bind(template, given), outer)
        values = []
        for parameter in parameters[len(given) :]:
            if parameter.default is None:
                raise CppError(f"{template.name} lacks its argument {parameter.name}")
            values.append(self.evaluate(parameter.default, frame))
            frame.names[parameter.name] = values[-1]
        memory[key] = values
        return values

    def parameter_type(self, template: Declaration, parameter: Parameter) -> Value:
        """None for a type parameter. `UNKNOWN` where it depends on other parameters."""
        if parameter.type is None:
            return None
        if free_words(parameter.type) & {p.name for p in template.parsed.template or ()}:
            return UNKNOWN
        return attempt(self.remembered, parameter.type, Frame(template, {}))

    def _conversions(
        self, template: Declaration, shape: tuple[type, ...]
    ) -> Iterator[tuple[int, Callable[[Value], Value]]]:
        for index, parameter in enumerate(template.parsed.template or ()):
            wanted, given = self.parameter_type(template, parameter), shape[index]
            if given in _UNCHECKED or wanted is UNKNOWN or wanted is self.intern("auto"):
                continue
            if wanted is None:
                fits = given in (Type, Template)
            elif wanted.declaration:
                if fits := given is Enumerator:
                    yield index, partial(_of_enum, template, parameter, wanted)
            elif fits := given in (int, bool):
                convert = bool if wanted.name == "bool" else int
                if convert is not given:
                    yield index, convert
            if not fits:
                raise _mismatch(template, parameter, wanted)

    def bind(self, template: Declaration, values: tuple[Value, ...]) -> dict[str, Value]:
        parameters = template.parsed.template or ()
        if "names" not in template.cache:
            template.cache["names"] = [parameter.name for parameter in parameters]
        names = dict(zip(template.cache["names"], values, strict=False))
        if parameters and parameters[-1].pack:
            names[parameters[-1].name] = values[len(parameters) - 1 :]
        return names

    def deduce(
        self,
        function: Declaration,
        given: tuple[Value, ...],
        arguments: tuple[Value, ...],
        outer: Frame | None,
    ) -> tuple[Value, ...] | None:
        """A function's template arguments for this call, or None if it cannot be the one meant."""
        parameters = function.parsed.template or ()
        open_ = [p.name for p in parameters[len(given) :] if p.default is None]
        if open_:
            holes = {name: symbol("hole", name) for name in open_}
            frame = Frame(
                function, self.bind(function, given) | holes, outer or Frame(function, {})
            )
            names: dict[str, Value] = {}
            for parameter, argument in zip(function.parsed.parameters, arguments, strict=False):
                if parameter.type and isinstance(argument, Type):
                    if not _unify(attempt(self.evaluate, parameter.type, frame), argument, names):
                        return None
                elif parameter.type:
                    # The type of a plain value never matters.
                    names |= dict.fromkeys(free_words(parameter.type) & holes.keys(), UNKNOWN)
            if names.keys() != holes.keys():
                return None
            given += tuple(names[name] for name in open_)
        return self.complete(function, given, outer)

    def class_type(
        self, found: list[Declaration], given: tuple[Value, ...] | None, outer: Frame | None
    ) -> Type:
        first = definition = found[0]
        if len(found) > 1:
            primaries = [d for d in found if d.kind == "class" and d.parsed.pattern is None]
            if not primaries:
                raise CppError(f"'{first.name}' has specializations only")
            first, definition = primaries[0], next((d for d in primaries if d.body), primaries[0])
        arguments = None if given is None else self.complete(first, given, outer)
        if outer:
            return Type(definition.qualified, arguments, definition, outer)
        result = self.intern(definition.qualified, arguments)
        if result.declaration is None or (definition.body and not result.declaration.body):
            result.declaration, result.bodies = definition, None
        return result

    def specializations(
        self, primary: Declaration, values: tuple[Value, ...], outer: Frame | None
    ) -> list[tuple[Value, Frame]]:
        """Each one that may apply, with its condition. The most specialized comes first."""
        if outer:
            siblings = outer.declaration.members[primary.name]
        else:
            siblings = self.scopes.table[primary.qualified]
        matches = []
        for candidate in siblings:
            if candidate.body and candidate.source.visible & primary.source.bit:
                pattern = attempt(self._pattern, primary, candidate, outer)
                names: dict[str, Value] = {}
                if isinstance(pattern, tuple) and (test := _unify_all(pattern, values, names)):
                    matches.append((test, Frame(candidate, names, outer)))
        return sorted(matches, key=lambda match: len(match[1].names))

    def _pattern(
        self, primary: Declaration, candidate: Declaration, outer: Frame | None
    ) -> tuple[Value, ...] | None:
        # A member's pattern can name the parameters of its class.
        key = "pattern", outer
        if key not in candidate.cache:
            parsed = candidate.parsed
            if parsed.pattern is None:
                return None
            holes = {
                p.name: (symbol("holes", p.name),) if p.pack else symbol("hole", p.name)
                for p in parsed.template or ()
            }
            symbolic, self.symbolic = self.symbolic, False
            try:
                # An outer frame keeps these values from being remembered.
                frame = Frame(candidate, holes, outer or Frame(candidate, {}))
                given = self.expanded(parsed.pattern, frame)
                candidate.cache[key] = self.complete(primary, given, outer)
            finally:
                self.symbolic = symbolic
        pattern: tuple[Value, ...] = candidate.cache[key]
        return pattern

    def bodies(self, owner: Type) -> list[tuple[Value, Frame]]:
        """The definitions that a class may have, each with its condition."""
        primary = owner.declaration
        if primary is None:
            return []
        if owner.bodies is None:
            values = owner.arguments or ()
            special = self.specializations(primary, values, owner.outer) if values else []
            owner.bodies = [
                *special,
                (True, Frame(primary, self.bind(primary, values), owner.outer)),
            ]
        return owner.bodies


def _mismatch(template: Declaration, parameter: Parameter, wanted: Type | None) -> CppError:
    kind = "a type" if wanted is None else f"a value of type {wanted.name}"
    return CppError(f"the argument {parameter.name} of {template.name} must be {kind}")


def _of_enum(template: Declaration, parameter: Parameter, enum: Type, value: Enumerator) -> Value:
    if value.enum != enum.name:
        raise _mismatch(template, parameter, enum)
    return value


def _is_expansion(node: Node) -> bool:
    return type(node) is Operation and node.operator == "..."


def _bound(word: str, frame: Frame | None) -> Value:
    while frame and word not in frame.names:
        frame = frame.outer
    return frame and frame.names[word]


def _unify_all(
    patterns: tuple[Value, ...], values: tuple[Value, ...], names: dict[str, Value]
) -> Value:
    last = patterns[-1] if patterns else None
    if isinstance(last, Symbol) and last.operator == "holes":
        patterns = patterns[:-1]
        names[last.operands[0]], values = values[len(patterns) :], values[: len(patterns)]
    condition: Value = len(patterns) == len(values)
    for pattern, value in zip(patterns, values, strict=False):
        if condition is False:
            break
        condition = choose(condition, _unify(pattern, value, names), False)
    return condition


def _unify(pattern: Value, value: Value, names: dict[str, Value]) -> Value:
    if isinstance(pattern, Symbol) and pattern.operator == "hole":
        earlier = names.setdefault(pattern.operands[0], value)
        return earlier is value or same(force(earlier), force(value))
    value = force(value)
    if isinstance(pattern, Type) and isinstance(value, Type) and pattern.arguments:
        if pattern.name != value.name:
            return False
        return _unify_all(pattern.arguments, value.arguments or (), names)
    return same(value, pattern)
