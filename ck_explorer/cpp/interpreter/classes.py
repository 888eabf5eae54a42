"""Classes and enums that the source declares, and their objects."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.functions import Overloads
from ck_explorer.cpp.interpreter.scalars import Enumerator, type_of
from ck_explorer.cpp.interpreter.templates import Code, Frame, ListCode, Runtime, Scope
from ck_explorer.cpp.interpreter.values import (
    CONSTRUCTED,
    EXACT,
    PROMOTED,
    UNFIT,
    Braced,
    Handle,
    Mutable,
    SubstitutionError,
    Template,
    Type,
    Value,
    Values,
    expect,
    frozen,
    same,
    spend,
)
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.syntax import Binding, Name, word_of


class DataMember:
    """A data member that is not static."""

    def __init__(self, variable: Binding, scope: Scope) -> None:
        self.name, self.variable, self.scope = variable.name, variable, scope

    @cached_property
    def type(self) -> Type:
        assert self.variable.type is not None
        return self.scope.runtime.evaluate_type(self.variable.type, self.scope)


class Object(dict[str, Value], Mutable):
    """An object's fields, with those of its bases. One that nothing set is made when it is read."""

    __slots__ = ("type",)
    type: "ClassType"

    def __missing__(self, word: str) -> Value:
        member = self.type.member(word)
        if type(member) is not DataMember:
            return member
        value = self[word] = member.type.construct(())
        return value

    def duplicate(self) -> "Object":
        spend(len(self))
        twin = Object(self)
        for name, value in self.items():
            if type(value) is not int and isinstance(value, Mutable):
                twin[name] = value.duplicate()
        twin.type = self.type
        return twin

    def frozen(self) -> Values:
        return self.type, tuple(self), frozen(self.values())

    def operate(self, sign: str, *arguments: Value) -> Value:
        return self.type.function("operator" + sign).call(self, list(arguments))

    def __call__(self, *arguments: Value) -> Value:
        return self.operate("()", *arguments)

    def as_number(self) -> Value:
        return self.operate("")

    def __bool__(self) -> bool:
        return bool(self.as_number())


@dataclass(frozen=True, slots=True)
class Designated(Handle):
    """A designated initializer, `.field = value`."""

    field: str
    value: Value


@dataclass(frozen=True, slots=True)
class Initializer:
    """An entry of a constructor's list. `target` gives the type, if it is for a base."""

    target: Code
    arguments: ListCode | None
    braces: bool


class ClassType(Type):
    """A class, or one instantiation of a class template. Its members are read on demand."""

    def __init__(
        self, scope: Scope, arguments: Values | None, specialize: Callable[[], Scope | None]
    ) -> None:
        super().__init__(scope.declaration.qualified, arguments)
        self.enclosing = None if scope.outer is None else scope.outer.owner
        #: The template that this is an instantiation of.
        self.template: Template | None = None
        self._primary, self._specialize = scope, specialize
        self._members: dict[str, Value] = {}
        self._visible: dict[str, Value] = {}
        self._defining: set[str] = set()
        self._base_initializers: dict[Declaration, list[tuple[ClassType, Initializer | None]]] = {}

    @cached_property
    def scope(self) -> Scope:
        special = self._specialize()
        scope = self._primary if special is None else special
        if scope.declaration.body is None:
            raise SubstitutionError(f"{self.name} is not defined for these arguments")
        scope.owner = self
        return scope

    @cached_property
    def bases(self) -> tuple[Type, ...]:
        # The class's own members are not in sight of its list of bases.
        scope = Scope(self.scope.runtime, self.scope.declaration, self.scope.outer)
        scope.update({p.name: self.scope[p.name] for p in scope.declaration.parsed.template or ()})
        found = scope.runtime.expanded(scope.declaration.parsed.bases, scope)
        return tuple(expect(base, Type).resolved() for base in found)

    @cached_property
    def ancestors(self) -> tuple[Type, ...]:
        found = tuple(kind for base in self.bases for kind in (base, *base.ancestors))
        spend(len(found))
        return found

    @cached_property
    def fields(self) -> dict[str, DataMember]:
        variables = self.scope.declaration.fields
        return {name: DataMember(variable, self.scope) for name, variable in variables.items()}

    def is_defining(self, word: str) -> bool:
        return word in self._defining

    def own(self, word: str) -> Value:
        """Return the member that this class itself declares, or None."""
        if word in self._members:
            return self._members[word]
        declaration = self.scope.declaration
        if word == declaration.name:
            return self
        # In `using Gemm = Gemm<4>`, the second name is an outer one.
        if word in self._defining:
            return None
        found = declaration.members.get(word)
        if (found is None or found[0].kind == "variable") and word in declaration.fields:
            return self.fields[word]
        if found is None:
            return None
        self._defining.add(word)
        try:
            value = self._members[word] = self.scope.runtime.define(found, self.scope)
        finally:
            self._defining.discard(word)
        return value

    def inherited(self, word: str) -> Value:
        for base in self.bases:
            if not isinstance(base, ClassType):
                return base.member(word)
            found = base.own_or_inherited(word)
            if found is not None:
                return found
        return None

    def own_or_inherited(self, word: str) -> Value:
        found = self.own(word)
        return self.inherited(word) if found is None else found

    def function(self, word: str) -> Overloads:
        """Return the member functions of this name."""
        return expect(self.member(word), Overloads)

    def member(self, word: str) -> Value:
        found = self._visible.get(word)
        if found is None:
            found = self.own_or_inherited(word)
            if found is None:
                raise SubstitutionError(f"{self.name} has no member '{word}'")
            if word not in self._defining:
                self._visible[word] = found
        return found

    def size(self) -> int:
        sizes = list(self._sizes())
        if len(set(sizes)) > 1:
            self.lacks("size, with its padding,")
        return sum(sizes) or 1

    def _sizes(self) -> Iterator[int]:
        for kind in (*self.ancestors, self):
            if isinstance(kind, ClassType):
                yield from (field.type.size() for field in kind.fields.values())

    def rank(self, given: Type) -> int:
        if same(self, given):
            return EXACT
        # A cast may have made one instantiation's nested class stand for another's.
        kinds = (given, *given.ancestors)
        if any(kind.name == self.name and (self.enclosing or same(self, kind)) for kind in kinds):
            return PROMOTED
        if given is Braced.type:
            return CONSTRUCTED
        for constructor, _ in self._constructors.found if self._constructors else ():
            parsed = constructor.parsed
            if len(parsed.parameters) == 1 and "explicit" not in parsed.specifiers:
                return CONSTRUCTED
        return UNFIT

    @cached_property
    def _constructors(self) -> Overloads | None:
        declaration = self.scope.declaration
        own = declaration.members.get(declaration.name, ())
        found = [(each, self.scope) for each in own if each.kind == "function" and each.body]
        return Overloads(self.scope.runtime, [*found]) if found else None

    @property
    def has_constructors(self) -> bool:
        kinds = (kind for kind in (self, *self.ancestors) if isinstance(kind, ClassType))
        return any(kind.scope.declaration.name in kind.scope.declaration.members for kind in kinds)

    @cached_property
    def _inherits_constructors(self) -> bool:
        """Whether the class says `using Base::Base`."""
        for first, *_ in self.scope.declaration.members.values():
            name = first.parsed.value if first.kind == "alias" else None
            if isinstance(name, Name) and word_of(name.qualifier) == name.word:
                return True
        return False

    def construct(self, arguments: Values) -> Value:
        if self.bases and not isinstance(self.bases[0], ClassType):
            return self.bases[0].construct(arguments)  # As a trait that derives from `true_type`.
        made = self.blank()
        self.initialize(made, arguments)
        return made

    def blank(self) -> Object:
        """Make an object that no constructor has run on."""
        made = Object()
        made.type = self
        return made

    def initialize(self, made: Object, arguments: Values) -> None:
        """Construct this class's part of an object."""
        spend(1)
        constructors = self._constructors
        first = arguments[0] if len(arguments) == 1 else None
        if type(first) is Object and self.rank(first.type) <= PROMOTED:
            made.update(first.duplicate())
        elif constructors and (arguments or constructors.takes_none):
            constructors.call(made, list(arguments))
        elif arguments and self._inherits_constructors:
            expect(self.bases[0], ClassType).initialize(made, arguments)
            for field in self.fields.values():
                _set_default(made, field)
        elif rest := self.aggregate(made, list(arguments)):
            raise CppError(f"{self.name} is given {len(rest)} more values than it has fields")

    def aggregate(self, made: Object, values: list[Value]) -> list[Value]:
        """Fill the bases and then the fields, and give back the values that are left."""
        for kind in self.bases:
            base = expect(kind, ClassType)
            if not values:
                base.initialize(made, ())
            elif type(values[0]) is Braced:
                base.initialize(made, expect(values.pop(0), Braced))
            elif base.rank(type_of(values[0])) <= PROMOTED:
                base.initialize(made, (values.pop(0),))
            else:
                values = base.aggregate(made, values)
        for field in self.fields.values():
            first = values[0] if values else None
            if not values or (type(first) is Designated and first.field != field.name):
                _set_default(made, field)
                continue
            del values[0]
            value = first.value if type(first) is Designated else first
            made[field.name] = field.type.convert(value)
        return values

    def run_initializers(self, listed: Mapping[str, Initializer], frame: Frame) -> None:
        """Run a constructor's list: the bases first, and then the fields in the order declared."""
        made = expect(frame.this, Object)
        for base, entry in self._bases_in(listed, frame):
            arguments = entry.arguments(frame) if entry and entry.arguments else ()
            base.initialize(made, tuple(arguments))
            if base is self:  # The constructor delegates to another, which sets the fields.
                return
        for name, field in self.fields.items():
            entry = listed.get(name)
            if entry is None:
                if field.variable.value:
                    _set_default(made, field)
            elif entry.arguments and entry.braces:
                made[name] = field.type.construct(tuple(entry.arguments(frame)))
            elif entry.arguments:
                made[name] = field.type(*entry.arguments(frame))

    def _bases_in(
        self, listed: Mapping[str, Initializer], frame: Frame
    ) -> "list[tuple[ClassType, Initializer | None]]":
        """Pair each base with its entry in a constructor's list, once for each constructor."""
        constructor = frame.scope.declaration
        if constructor not in self._base_initializers:
            named = [(e.target(frame), e) for word, e in listed.items() if word not in self.fields]
            delegates = any(kind is self for kind, _ in named)
            pairs = []
            for base in (self,) if delegates else self.bases:
                entry = next((entry for kind, entry in named if same(kind, base)), None)
                pairs.append((expect(base, ClassType), entry))
            self._base_initializers[constructor] = pairs
        return self._base_initializers[constructor]


def _set_default(made: Object, field: DataMember) -> None:
    if (node := field.variable.value) is not None:
        made[field.name] = field.type.convert(field.scope.runtime.evaluate(node, field.scope, made))


class EnumType(Type):
    """An enum, scoped or not."""

    def __init__(self, runtime: Runtime, declaration: Declaration, outer: Scope | None) -> None:
        super().__init__(declaration.qualified, None, 4)
        self.enumerators: dict[str, Enumerator] = {}
        scope, number = Scope(runtime, declaration, outer), 0
        parser = Parser(declaration.source.text, (declaration.body or 0) + 1, declaration.end)
        while declaration.body and parser.token.isidentifier():
            word = parser.take()
            if parser.accept("="):
                given = runtime.evaluate(parser.expression(), scope)
                number = arithmetic.INT.wrap(expect(given, int))
            scope[word] = self.enumerators[word] = self._enumerator(word, number)
            number += 1
            parser.accept(",")

    def _enumerator(self, word: str, number: int) -> Enumerator:
        value = Enumerator(number)
        value.type, value.name = self, word
        return value

    def construct(self, arguments: Values) -> Value:
        (number,) = arguments or (0,)
        if type(number) is Enumerator and number.type is self:
            return number
        known = (each for each in self.enumerators.values() if each == number)
        return next(known, self._enumerator(str(number), expect(number, int)))

    def member(self, word: str) -> Value:
        if word not in self.enumerators:
            raise SubstitutionError(f"'{word}' is not a value of {self.name}")
        return self.enumerators[word]
