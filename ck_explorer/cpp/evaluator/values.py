"""The values of types and constant expressions.

An object such as `T{}` is represented by its type, which is all that a constant expression can
learn of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.scopes import Namespace

#: A tuple stands for a pack or a braced list, a callable for a function, and None for no value.
Value: TypeAlias = (
    "int | float | str | Type | EnumValue | Symbol | TemplateName | Namespace | Lazy"
    " | UnreadableRow | tuple[Value, ...] | Callable[..., Value] | None"
)
#: A file and a line.
Place: TypeAlias = tuple[str, int]


@dataclass(eq=False, slots=True)
class Type:
    """A type. Equal types are one object, except for `std::tuple`, which knows its rows' places."""

    name: str
    arguments: tuple[Value, ...] | None = None
    declaration: Declaration | None = None
    #: The frame of the class that a nested class is in.
    outer: "Frame | None" = None
    places: tuple[Place, ...] = ()
    #: The definitions that a class may have, each with its condition. They are found on demand.
    bodies: "list[tuple[Value, Frame]] | None" = field(default=None, repr=False)


@dataclass(eq=False, slots=True)
class Frame:
    """The names that are bound while one declaration is evaluated, inside those of its class."""

    declaration: Declaration
    names: dict[str, Value]
    outer: "Frame | None" = None


@dataclass(eq=False, slots=True, weakref_slot=True)
class Symbol:
    """A formula over template parameters that have no value yet. `symbols.symbol` makes one."""

    operator: str
    operands: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class TemplateName:
    """A template that has no arguments yet."""

    instantiate: Callable[[tuple[Value, ...]], Value]


def builtin_template(function: Callable[..., Value]) -> TemplateName:
    """Make a template whose value a Python function computes from the template arguments."""
    return TemplateName(lambda given: function(*given))


@dataclass(eq=False, slots=True)
class Lazy:
    """A template argument that is evaluated only if something needs it."""

    compute: Callable[[], Value]


def force(value: Value) -> Value:
    """Evaluate a value if it is lazy."""
    return value.compute() if isinstance(value, Lazy) else value


@dataclass(frozen=True, eq=False, slots=True)
class EnumValue:
    """A value of an enum. Equal enumerators are one object."""

    enum: str
    name: str


@dataclass(frozen=True, slots=True)
class UnreadableRow:
    """A row of a tuple that could not be read. The other rows still can."""

    error: CppError
