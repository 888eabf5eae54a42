"""Values, types and templates at run time, and the limits of one run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, NoReturn, TypeAlias, TypeVar

from ck_explorer.cpp.errors import MAX_LIST_LENGTH, MAX_STEPS, CppError, LimitError

#: A run-time value is a number, a string, a `Type`, a `Template`, a function, or an object of any
#: class that has a `type`. Callers add such classes as built-ins, so the set is open.
Value: TypeAlias = object
Values: TypeAlias = tuple[Value, ...]
#: The methods of a built-in class, each of which takes the object first.
Methods: TypeAlias = Mapping[str, Callable[..., Value]]
_T = TypeVar("_T")

# These rank how well an argument fits a parameter. Less is better.
EXACT, PROMOTED, CONVERTED, CONSTRUCTED, UNFIT = 0, 1, 2, 3, 1000
#: Python raises these where an operation or a built-in is given values that it does not take.
BUILTIN_ERRORS = (TypeError, AttributeError, LookupError, ValueError, ArithmeticError)
NO_METHODS: Methods = MappingProxyType({})


def expect(value: Value, kind: type[_T]) -> _T:
    """Return a value that must be of this Python class for the source to be evaluated."""
    if not isinstance(value, kind):
        raise CppError("an operation on these values is not evaluated")
    return value


def call(function: Value, arguments: Sequence[Value]) -> Value:
    """Call a value: a function, a type, a template, or an object that has `operator()`."""
    if not callable(function):
        raise CppError("an operation on these values is not evaluated")
    return function(*arguments)


class SubstitutionError(CppError):
    """This error removes a template from the candidates (SFINAE), and is fatal elsewhere."""


@dataclass(slots=True)
class RunState:
    """The state of one call from outside."""

    #: Each call, pass of a loop and copied element is a step, so this bounds time and memory.
    steps: int = MAX_STEPS
    depth: int = 0
    #: Inside `decltype`, functions run on zeros, and only the type of their result counts.
    unevaluated: bool = False
    #: The statement and frame in which `false` was last returned, as `refusals.py` reads them.
    refusal: Any = None
    #: The same for each variable, where it last became false.
    cleared: dict[str, Any] = field(default_factory=dict)


RUN: ContextVar[RunState] = ContextVar("run")


def spend(steps: int) -> None:
    """Count steps against the limit of the current run."""
    run = RUN.get()
    run.steps -= steps
    if run.steps < 0:
        raise LimitError(f"the run takes more than {MAX_STEPS:,} steps")


def fully_evaluated(compute: Callable[..., Value], *arguments: Value) -> Value:
    """Compute a constant in full, even if a `decltype` needs it first, since it is memoized."""
    run = RUN.get()
    before, run.unevaluated = run.unevaluated, False
    try:
        return compute(*arguments)
    finally:
        run.unevaluated = before


def checked_length(length: int) -> int:
    if not 0 <= length <= MAX_LIST_LENGTH:
        raise LimitError(f"a list has {length:,} entries, and the limit is {MAX_LIST_LENGTH:,}")
    spend(length)
    return int(length)


class Pack(tuple[Value, ...]):
    """The values of a parameter pack."""


class Mutable:
    """A value that is copied where it initializes or is assigned to another."""

    __slots__ = ()

    def duplicate(self) -> Value:
        raise NotImplementedError

    def frozen(self) -> Values:
        """Return what it holds now, as a hashable key."""
        raise NotImplementedError


class Handle:
    """A value through which others can be read or changed, so that it cannot key a result."""

    __slots__ = ()

    def frozen(self) -> Value:
        raise TypeError("unhashable")


def frozen(values: Iterable[Value]) -> Values:
    """Make a key of what the values hold now. Raise `TypeError` if one of them leads to others."""
    key = []
    for value in values:
        if type(value) is not int and isinstance(value, _CHANGEABLE):
            value = value.frozen()
        key.append(value)
    return tuple(key)


_CHANGEABLE = Mutable, Handle


def copied(value: Value) -> Value:
    return value.duplicate() if isinstance(value, Mutable) else value


class Type:
    """A type without its `const` and `&`. This base serves those whose values are never made."""

    def __init__(self, name: str, arguments: Values | None = None, size: int = 0) -> None:
        self.name, self.arguments, self._size = name, arguments, size

    #: The class that a nested class is in.
    enclosing: "Type | None" = None

    @property
    def ancestors(self) -> "tuple[Type, ...]":
        """The bases of a class, and theirs."""
        return ()

    def resolved(self) -> "Type":
        return self

    def size(self) -> int:
        return self._size or self.lacks("size")

    def construct(self, arguments: Values) -> Value:
        """Evaluate `T(arguments)` or `T{arguments}`."""
        return Opaque(self)

    def __call__(self, *arguments: Value) -> Value:
        return self.construct(arguments)

    def convert(self, value: Value) -> Value:
        """Evaluate `T variable = value`."""
        return self.construct(value if type(value) is Braced else (value,))

    def rank(self, given: "Type") -> int:
        """Rank how well an argument of that type fits a parameter of this one."""
        if same(self, given):
            return EXACT
        return CONVERTED if given is Braced.type else UNFIT

    def member(self, word: str) -> Value:
        """Evaluate `T::word`. A built-in type's static functions are the methods of its values."""
        sample = self.construct(())
        if self._size and type(sample) is Opaque:
            raise SubstitutionError(f"{self.name} has no member '{word}'")
        methods: Methods = getattr(sample, "METHODS", NO_METHODS)
        if word not in methods:
            self.lacks(f"member '{word}'")
        return partial(methods[word], sample)

    def lacks(self, what: str) -> NoReturn:
        raise CppError(f"the {what} of {self.name} is not evaluated")


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value that may be passed on, and is an error in any calculation or condition."""

    type: Type
    METHODS: ClassVar[Methods] = NO_METHODS

    def __bool__(self) -> bool:
        self.type.lacks("value")


class Braced(tuple[Value, ...], Handle):
    """A list such as `{1, 2}`, before it is known what it initializes."""

    type = Type("a braced list")

    def frozen(self) -> Values:
        return frozen(self)


class Hole(Type):
    """A template parameter that is yet to be deduced."""

    def __init__(self, name: str, pack: bool) -> None:
        super().__init__(name)
        self.pack = pack

    def construct(self, arguments: Values) -> Value:
        raise SubstitutionError(f"{self.name} is not deduced")


class Deferred(Type):
    """A `decltype(...)`. It is costly and rarely needed, so it is computed on demand."""

    def __init__(self, compute: Callable[[], Type]) -> None:
        super().__init__("decltype")
        self._compute = compute
        self._type: Type | None = None

    def resolved(self) -> Type:
        if self._type is None:
            self._type = self._compute()
        return self._type

    def size(self) -> int:
        return self.resolved().size()

    def construct(self, arguments: Values) -> Value:
        # An object that initializes a `decltype` is taken to be of that type.
        if len(arguments) == 1 and not isinstance(arguments[0], int | float | Braced):
            return copied(arguments[0])
        return self.resolved().construct(arguments)

    def rank(self, given: Type) -> int:
        return self.resolved().rank(given)

    def member(self, word: str) -> Value:
        return self.resolved().member(word)


def same(a: Value, b: Value) -> bool:
    """Tell whether two template arguments are the same."""
    if a is b:
        return True
    if not isinstance(a, Type) or not isinstance(b, Type):
        return bool(a == b)
    a, b = a.resolved(), b.resolved()
    if a.name != b.name or not same(a.enclosing, b.enclosing):
        return False
    first, second = a.arguments or (), b.arguments or ()
    spend(len(first))
    return len(first) == len(second) and all(map(same, first, second))


class Template:
    """A template of any kind. Each list of arguments is instantiated once."""

    def __init__(
        self, make: Callable[..., Value], guide: Callable[..., Values] = lambda *_: ()
    ) -> None:
        """Wrap `make`. `guide` deduces a class template's arguments from its constructor's."""
        self._make, self._guide = make, guide
        self._made: dict[Values, Value] = {}

    def instantiate(self, given: Values) -> Value:
        made = self._made.get(given)
        if made is None:
            spend(1 + len(given))
            made = self._made[given] = self._make(*given)
        return made

    def __call__(self, *arguments: Value) -> Value:
        return call(self.instantiate(self._guide(*arguments)), arguments)

    def deduced(self, *arguments: Value) -> Value:
        """Evaluate `Template{arguments}`, deducing the template arguments."""
        return expect(self.instantiate(self._guide(*arguments)), Type).construct(arguments)


def class_template(name: str, make: Callable[..., Type], *guide: Callable[..., Values]) -> Template:
    """Define a built-in class template. `make` is given the name and the arguments.

    An instantiation with a hole is only a pattern for deduction, and is not passed to `make`.
    """

    def instantiate(*given: Value) -> Type:
        if Hole in map(type, given):
            return Type(name, given)
        return make(name, *given)

    return Template(instantiate, *guide)
