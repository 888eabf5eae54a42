"""What types and expressions evaluate to.

An object such as `T{}` is represented by its type, which is all that a constant expression can
learn of it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from ck_explorer.cpp.errors import CppError

if TYPE_CHECKING:
    from ck_explorer.cpp.declarations import Declaration

# A number, text, a tuple for a pack or a braced list, one of the classes below, or a callable.
Value: TypeAlias = Any
Place: TypeAlias = tuple[str, int]


@dataclass(eq=False, slots=True)
class Type:
    """A type. Equal types are one object, but for `std::tuple`, which knows where its rows are."""

    name: str
    arguments: tuple[Value, ...] | None = None
    declaration: "Declaration | None" = None
    outer: "Frame | None" = None
    places: tuple[Place, ...] = ()
    bodies: "list[tuple[Value, Frame]] | None" = field(default=None, repr=False)


@dataclass(eq=False, slots=True)
class Frame:
    """The names that are bound while one declaration is evaluated, inside those of its class."""

    declaration: "Declaration"
    names: dict[str, Value]
    outer: "Frame | None" = None


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str


@dataclass(frozen=True, slots=True)
class Template:
    """A template that has no arguments yet."""

    instantiate: Callable[[tuple[Value, ...]], Value]


@dataclass(eq=False, slots=True)
class Lazy:
    """A template argument that is worked out only if something needs it."""

    compute: Callable[[], Value]


def force(value: Value) -> Value:
    return value.compute() if isinstance(value, Lazy) else value


@dataclass(frozen=True, eq=False, slots=True)
class Enumerator:
    """Equal enumerators are one object."""

    enum: str
    name: str


@dataclass(frozen=True, slots=True)
class UnreadableRow:
    """A row of a tuple that could not be read. The other rows still can."""

    error: CppError
