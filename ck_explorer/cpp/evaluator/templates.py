"""Template arguments, defaults, specializations and the bodies of classes.

Memoization makes a scan fast. CK lists its instances in alias templates such as this one, which
hundreds of source files instantiate with a few different arguments:

    template <typename ALayout, ConvSpec Spec>
    using instances = std::tuple<
        DeviceConv<ALayout, F16, Spec, 256, S<4, 64, 1>, ...>,  // about 50 arguments
        ...>;

Results are kept in the `cache` of the declaration that they belong to, at four levels:

1. The value of an alias or a constant, for each list of template arguments: the key is
   `("value", arguments)`.
2. A *plan* for each argument list, under the `id` of its nodes. It holds the values of the
   arguments that use no local name (`F16`, `256`, `S<4, 64, 1>`), and the positions of those that
   do (`ALayout`, `Spec`). Another instantiation copies the values and fills in those two.
3. A local alias in a function, for each set of values of the local names that it mentions.
4. The default arguments of a template, for each set of values of the arguments that they mention.

A scan reports the line that each instance comes from, and learns it by watching which tuple row
was read last (`Templates.row`). A memoized result would skip that read. So a result that read a
row is stored with that row's place, and reusing it counts as reading the row again.

Nothing is memoized inside a class (a frame with an `outer`), where the key would need the class's
arguments too, or while the arguments are symbols.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import MAX_LIST_LENGTH, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, attempt, choose, same, symbol
from ck_explorer.cpp.evaluator.values import (
    EnumValue,
    Frame,
    Lazy,
    Place,
    Symbol,
    TemplateName,
    Type,
    Value,
    force,
)
from ck_explorer.cpp.scopes import Scopes
from ck_explorer.cpp.syntax import (
    ANY_WORD,
    Literal,
    Name,
    Node,
    Operation,
    Parameter,
    free_words,
)

Values: TypeAlias = tuple[Value, ...]
#: The definitions that a class or a function may have, each with the condition that selects it.
Options: TypeAlias = list[tuple[Value, Frame]]
_Conversion: TypeAlias = tuple[int, Callable[..., Value]]

_MOST_EAGER_ARGUMENTS = 8


class _Plan(NamedTuple):
    """The fixed values of an argument list, and the arguments that depend on local names."""

    values: list[Value]
    #: The position and node of each such argument, and its word if it is a bare name.
    open_arguments: list[tuple[int, Node, str]]


class Templates(ABC):
    """The part of the evaluator that instantiates templates."""

    def __init__(self) -> None:
        self.scopes: Scopes[Value] = Scopes()
        #: While this is set, what cannot be read becomes `UNKNOWN` instead of an error.
        self.symbolic = False
        #: The place of the tuple row that was read last, and the number of such reads so far.
        self.row: Place | None = None
        self.row_reads = 0
        #: Each of these is asked, with an owner and a name, for a member that no class declares.
        self.members: list[Callable[[Value, str], Value]] = []
        self.sizes: dict[Value, int] = {}
        self._types: dict[tuple[str, Values | None], Type] = {}

    @abstractmethod
    def evaluate(self, node: Node, frame: Frame) -> Value: ...

    def intern(self, name: str, arguments: Values | None = None) -> Type:
        """Return the one `Type` that has this name and these arguments."""
        found = self._types.get((name, arguments))
        if found is None:
            found = self._types[name, arguments] = Type(name, arguments)
        return found

    def memoized(
        self, owner: Declaration, key: object, compute: Callable[..., Value], *given: object
    ) -> Value:
        """Memoize `compute(*given)` in a declaration, along with any tuple row that it read."""
        memory = owner.cache
        value: Value = memory.get(key)
        if value is not None:
            return value
        with_row: tuple[Value, Place] | None = memory.get(("row", key))
        if with_row is not None:
            value, self.row = with_row
            self.row_reads += 1
            return value
        reads_before = self.row_reads
        value = compute(*given)
        if self.row_reads == reads_before:
            memory[key] = value
        else:
            memory["row", key] = value, self.row
        return value

    def evaluate_once(self, node: Node, frame: Frame) -> Value:
        """Evaluate a node once for each set of values of the local names that it uses."""
        words = free_words(node)
        if frame.outer or self.symbolic or ANY_WORD in words:
            return self.evaluate(node, frame)
        names = frame.names
        key = (node, *[names[word] for word in words if word in names])
        return self.memoized(frame.declaration, key, self.evaluate, node, frame)

    def arguments(self, nodes: tuple[Node, ...], frame: Frame) -> Values:
        """Evaluate a template argument list, by its plan if it can have one."""
        if self.symbolic:
            if len(nodes) <= _MOST_EAGER_ARGUMENTS:
                return self.expanded(nodes, frame)
            # A gridwise GEMM takes tensor descriptors, which are costly and are never printed.
            return tuple(Lazy(cache(partial(attempt, self.evaluate, n, frame))) for n in nodes)
        memory = frame.declaration.cache
        plan: _Plan | None = memory.get(id(nodes))
        if plan is None:
            if frame.outer or _has_pack(nodes):
                return self.expanded(nodes, frame)
            plan = memory[id(nodes)] = self._plan(nodes, frame)
        values, names = plan.values.copy(), frame.names
        for index, node, word in plan.open_arguments:
            value = names.get(word)
            values[index] = self.evaluate(node, frame) if value is None else value
        return tuple(values)

    def _plan(self, nodes: tuple[Node, ...], frame: Frame) -> _Plan:
        memory = frame.declaration.cache
        local_words = {ANY_WORD, *frame.names}
        values: list[Value] = []
        open_arguments = []
        for node in nodes:
            value: Value
            if type(node) is Literal:
                value = node.value if node.number is None else node.number
            else:
                value = memory.get(node)
            if value is None:
                if local_words.isdisjoint(free_words(node)):
                    value = self.memoized(frame.declaration, node, self.evaluate, node, frame)
                if node not in memory:  # It uses a local name, or it read a tuple row.
                    open_arguments.append((len(values), node, _bare_word(node)))
            values.append(value)
        return _Plan(values, open_arguments)

    def expanded(self, nodes: tuple[Node, ...], frame: Frame) -> Values:
        """Evaluate a list of nodes, and expand the packs among them."""
        values: list[Value] = []
        for node in nodes:
            if type(node) is Operation and node.operator == "...":
                values += self._expand_pack(node.operands[0], frame)
            else:
                values.append(self.evaluate(node, frame))
        if len(values) > MAX_LIST_LENGTH:
            raise LimitError(f"a list has more than {MAX_LIST_LENGTH:,} entries")
        return tuple(values)

    def _expand_pack(self, node: Node, frame: Frame) -> Iterator[Value]:
        packs = {}
        for word in free_words(node):
            value = _bound_value(word, frame)
            if isinstance(value, tuple):
                packs[word] = value
        if not packs:
            raise CppError("'...' follows no parameter pack")
        for row in zip(*packs.values(), strict=False):
            names = frame.names | dict(zip(packs, row, strict=True))
            yield self.evaluate(node, Frame(frame.declaration, names, frame.outer))

    def complete(self, template: Declaration, given: Values, outer: Frame | None) -> Values:
        """Add a template's default arguments, and convert all to their parameters' types."""
        parameters = template.parsed.template or ()
        if parameters and parameters[-1].pack:
            return self._with_pack(template, parameters, given)
        if len(given) > len(parameters):
            raise CppError(
                f"{template.name} takes {len(parameters)} template arguments, not {len(given)}"
            )
        values = list(given)
        if len(given) < len(parameters):
            values += self._defaults(template, given, outer)
        # Which arguments need converting depends only on their Python classes.
        shape = tuple(map(type, values))
        conversions: list[_Conversion] | None = template.cache.get(shape)
        if conversions is None:
            conversions = template.cache[shape] = list(self._conversions(template, shape))
        for index, convert in conversions:
            values[index] = convert(values[index])
        return tuple(values)

    def _with_pack(
        self, template: Declaration, parameters: tuple[Parameter, ...], given: Values
    ) -> Values:
        """Convert the numbers of a pack such as `index_t... Is`. Packs of types pass unchecked."""
        if parameters[-1].type is None:
            return given
        wanted = self.parameter_type(template, parameters[-1])
        kind = arithmetic.TYPES.get(wanted.name) if isinstance(wanted, Type) else None
        if kind is None:
            return given
        first = len(parameters) - 1
        pack = [kind.convert(one) if isinstance(one, int) else one for one in given[first:]]
        return (*given[:first], *pack)

    def _defaults(self, template: Declaration, given: Values, outer: Frame | None) -> list[Value]:
        """Evaluate the default arguments, once for each value of the arguments that they use."""
        parameters, memory = template.parsed.template or (), template.cache
        count = len(given)
        if count not in memory:
            defaults = (p.default for p in parameters[count:] if p.default)
            words = frozenset().union(*map(free_words, defaults))
            memory[count] = [i for i, p in enumerate(parameters[:count]) if p.name in words]
        key = ("defaults", count, *[given[index] for index in memory[count]])
        if key in memory and not outer:
            return list(memory[key])
        frame = Frame(template, self.bind(template, given), outer)
        values = []
        for parameter in parameters[count:]:
            if parameter.default is None:
                raise CppError(f"{template.name} lacks its argument {parameter.name}")
            values.append(self.evaluate(parameter.default, frame))
            frame.names[parameter.name] = values[-1]
        memory[key] = values
        return values

    def parameter_type(self, template: Declaration, parameter: Parameter) -> Value:
        """Evaluate the type of a template parameter.

        It is None for a type parameter, and `UNKNOWN` if it depends on other parameters.
        """
        if parameter.type is None:
            return None
        if free_words(parameter.type) & {p.name for p in template.parsed.template or ()}:
            return UNKNOWN
        return attempt(self.evaluate_once, parameter.type, Frame(template, {}))

    def _conversions(self, template: Declaration, shape: tuple[type, ...]) -> Iterator[_Conversion]:
        """Check arguments of these Python classes, and yield the conversions that they need."""
        for index, parameter in enumerate(template.parsed.template or ()):
            wanted, given = self.parameter_type(template, parameter), shape[index]
            if given in (Symbol, Lazy):
                continue
            if wanted is None:
                if not issubclass(given, Type | TemplateName):
                    raise _mismatch(template, parameter, None)
            elif not isinstance(wanted, Type) or wanted.name == "auto":
                continue
            elif wanted.declaration:
                if given is not EnumValue:
                    raise _mismatch(template, parameter, wanted)
                yield index, partial(_of_enum, template, parameter, wanted)
            else:
                if not issubclass(given, int):
                    raise _mismatch(template, parameter, wanted)
                kind = arithmetic.TYPES.get(wanted.name, arithmetic.INT)
                if kind.holder is not given:
                    yield index, partial(_narrowed, template, parameter, kind)

    def bind(self, template: Declaration, values: Values) -> dict[str, Value]:
        """Name a template's arguments by its parameters."""
        parameters = template.parsed.template or ()
        if "names" not in template.cache:
            template.cache["names"] = [parameter.name for parameter in parameters]
        names = dict(zip(template.cache["names"], values, strict=False))
        if parameters and parameters[-1].pack:
            names[parameters[-1].name] = values[len(parameters) - 1 :]
        return names

    def deduce(
        self, function: Declaration, given: Values, arguments: Values, outer: Frame | None
    ) -> Values | None:
        """Deduce a function's template arguments from a call. Return None if it does not fit."""
        parameters = function.parsed.template or ()
        missing = [p.name for p in parameters[len(given) :] if p.default is None]
        if missing:
            holes = {name: symbol("hole", name) for name in missing}
            frame = unmemoized_frame(function, {**self.bind(function, given), **holes}, outer)
            deduced: dict[str, Value] = {}
            for parameter, argument in zip(function.parsed.parameters, arguments, strict=False):
                if parameter.type is None:
                    continue
                if isinstance(argument, Type):
                    pattern = attempt(self.evaluate, parameter.type, frame)
                    if not _unify(pattern, argument, deduced):
                        return None
                else:
                    # The type of a plain value is left unknown, and the value is not converted.
                    deduced |= dict.fromkeys(free_words(parameter.type) & holes.keys(), UNKNOWN)
            if deduced.keys() != holes.keys():
                return None
            given += tuple(deduced[name] for name in missing)
        return self.complete(function, given, outer)

    def class_type(
        self, found: list[Declaration], given: Values | None, outer: Frame | None
    ) -> Type:
        """Make the type of a class from its declarations. The first has the default arguments."""
        first = definition = found[0]
        if len(found) > 1:
            primaries = [d for d in found if d.kind == "class" and d.parsed.pattern is None]
            if not primaries:
                raise CppError(f"'{first.name}' has specializations only")
            first = primaries[0]
            definition = next((d for d in primaries if d.body), first)
        arguments = None if given is None else self.complete(first, given, outer)
        if outer:
            return Type(definition.qualified, arguments, definition, outer)
        result = self.intern(definition.qualified, arguments)
        if result.declaration is None or (definition.body and not result.declaration.body):
            result.declaration, result.bodies = definition, None
        return result

    def specializations(self, primary: Declaration, values: Values, outer: Frame | None) -> Options:
        """List the specializations that may apply, the most specialized first."""
        if outer:
            siblings = outer.declaration.members[primary.name]
        else:
            siblings = self.scopes.table[primary.qualified]
        matches: Options = []
        for candidate in siblings:
            if not candidate.body or not candidate.source.visible & primary.source.bit:
                continue
            pattern = attempt(self._pattern, primary, candidate, outer)
            if isinstance(pattern, tuple):
                names: dict[str, Value] = {}
                condition = _unify_all(pattern, values, names)
                if condition:
                    matches.append((condition, Frame(candidate, names, outer)))
        # The fewer parameters a pattern leaves open, the more specialized it is.
        return sorted(matches, key=lambda match: len(match[1].names))

    def _pattern(
        self, primary: Declaration, candidate: Declaration, outer: Frame | None
    ) -> Values | None:
        """Evaluate a specialization's argument list, with a hole for each of its parameters."""
        # A member's pattern can name the parameters of its class, so the class is in the key.
        key = "pattern", outer
        if key not in candidate.cache:
            parsed = candidate.parsed
            if parsed.pattern is None:
                return None
            holes: dict[str, Value] = {}
            for parameter in parsed.template or ():
                if parameter.pack:
                    holes[parameter.name] = (symbol("holes", parameter.name),)
                else:
                    holes[parameter.name] = symbol("hole", parameter.name)
            was_symbolic, self.symbolic = self.symbolic, False
            try:
                given = self.expanded(parsed.pattern, unmemoized_frame(candidate, holes, outer))
                candidate.cache[key] = self.complete(primary, given, outer)
            finally:
                self.symbolic = was_symbolic
        pattern: Values = candidate.cache[key]
        return pattern

    def bodies(self, owner: Type) -> Options:
        """List the definitions that a class may have. The primary template's comes last."""
        primary = owner.declaration
        if primary is None:
            return []
        if owner.bodies is None:
            values = owner.arguments or ()
            bodies = self.specializations(primary, values, owner.outer) if values else []
            bodies.append((True, Frame(primary, self.bind(primary, values), owner.outer)))
            owner.bodies = bodies
        return owner.bodies


def unmemoized_frame(owner: Declaration, names: dict[str, Value], outer: Frame | None) -> Frame:
    """Make a frame in which nothing is memoized, by making sure that it has an outer one."""
    return Frame(owner, names, outer or Frame(owner, {}))


def _mismatch(template: Declaration, parameter: Parameter, wanted: Type | None) -> CppError:
    kind = "a type" if wanted is None else f"a value of type {wanted.name}"
    return CppError(f"the argument {parameter.name} of {template.name} must be {kind}")


def _of_enum(template: Declaration, parameter: Parameter, enum: Type, value: EnumValue) -> Value:
    if value.enum != enum.name:
        raise _mismatch(template, parameter, enum)
    return value


def _narrowed(
    template: Declaration, parameter: Parameter, kind: arithmetic.NumberType, value: int
) -> Value:
    if kind is not arithmetic.BOOL and not kind.least <= value <= kind.most:
        raise CppError(f"the argument {parameter.name} of {template.name} overflows {kind.name}")
    return kind.convert(value)


def _has_pack(nodes: tuple[Node, ...]) -> bool:
    """Tell whether a list expands a pack. CK puts one last, or before one more argument."""
    return "..." in [node.operator for node in nodes[-2:] if type(node) is Operation]


def _bare_word(node: Node) -> str:
    if type(node) is Name and node.qualifier is None and node.arguments is None:
        return node.word
    return ""


def _bound_value(word: str, frame: Frame | None) -> Value:
    while frame is not None:
        if word in frame.names:
            return frame.names[word]
        frame = frame.outer
    return None


def _unify_all(patterns: Values, values: Values, names: dict[str, Value]) -> Value:
    """Match values to patterns, filling `names` for the holes. Return the condition of a match."""
    last = patterns[-1] if patterns else None
    if isinstance(last, Symbol) and last.operator == "holes":
        patterns = patterns[:-1]
        names[str(last.operands[0])] = values[len(patterns) :]
        values = values[: len(patterns)]
    condition: Value = len(patterns) == len(values)
    for pattern, value in zip(patterns, values, strict=False):
        if condition is False:
            break
        condition = choose(condition, _unify(pattern, value, names), False)
    return condition


def _unify(pattern: Value, value: Value, names: dict[str, Value]) -> Value:
    if isinstance(pattern, Symbol) and pattern.operator == "hole":
        earlier = names.setdefault(str(pattern.operands[0]), value)
        return earlier is value or same(force(earlier), force(value))
    value = force(value)
    if isinstance(pattern, Type) and isinstance(value, Type) and pattern.arguments:
        if pattern.name != value.name:
            return False
        return _unify_all(pattern.arguments, value.arguments or (), names)
    return same(value, pattern)
