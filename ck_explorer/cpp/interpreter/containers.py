"""Arrays, vectors, tuples, and pointers, which also serve as iterators."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any, ClassVar, Protocol, Self

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.scalars import SIZE, Scalar, binary, type_of
from ck_explorer.cpp.interpreter.values import (
    EXACT,
    UNFIT,
    Braced,
    Deferred,
    Handle,
    Methods,
    Mutable,
    Type,
    Value,
    Values,
    checked_length,
    copied,
    expect,
    frozen,
    spend,
)


class Container(Protocol):
    """An array, a frame or an object. The key is an index, a slot or the name of a field."""

    def __getitem__(self, key: Any, /) -> Value: ...

    def __setitem__(self, key: Any, value: Any, /) -> None: ...


#: A container and a key, through which a value can be read and assigned.
Location = tuple[Container, int | str]


class PointerType(Type):
    """A `T*` or `unique_ptr<T>`. A pointer does not know its pointee, so all fit each other."""

    def __init__(self, pointee: Type) -> None:
        super().__init__("*", (pointee,), 8)

    def construct(self, arguments: Values) -> Value:
        (value,) = arguments or (NULL,)
        if type(value) is Array:
            return Pointer(value, 0)
        return value if isinstance(value, Pointer | str) else self.lacks("conversion")

    def rank(self, given: Type) -> int:
        return EXACT if given.name == self.name else UNFIT


def _unknown_pointee() -> Type:
    raise CppError("the type that a pointer points to is not evaluated")


@dataclass(frozen=True, eq=False, slots=True)
class Pointer(Handle):
    """The place `owner[key]`. Memory that is never read has no owner, and `key` is its address."""

    #: An array and an index, a frame and a slot, or an object and the name of a field.
    owner: Any
    key: Any

    type: ClassVar[Type] = PointerType(Deferred(_unknown_pointee))
    METHODS: ClassVar[Methods] = MappingProxyType({"get": lambda pointer: pointer})

    def place(self) -> Location:
        if self.owner is None:
            raise CppError("a pointer to no object is read")
        if type(self.owner) is Array:
            return self.owner, checked(self.owner, self.key)
        return self.owner, self.key

    def frozen(self) -> Value:
        return self.key if self.owner is None else Handle.frozen(self)

    def target(self) -> Value:
        owner, key = self.place()
        return owner[key]

    def until(self, end: "Pointer") -> list[Value]:
        """List the elements from this iterator up to that one."""
        if end.owner is not self.owner or not 0 <= self.key <= end.key <= len(self.owner):
            raise CppError("a range of iterators runs past its container")
        spend(end.key - self.key)
        elements: list[Value] = self.owner[self.key : end.key]
        return elements

    def operate(self, sign: str, other: Value) -> Value:
        if sign in ("==", "!="):
            pointer = expect(other, Pointer)
            equal: bool = self.owner is pointer.owner and self.key == pointer.key
            return equal if sign == "==" else not equal
        if type(other) is Pointer:
            return binary(sign)(self.advanced(0).key, other.key)
        if sign not in ("+", "-"):
            raise CppError(f"'{sign}' does not apply to a pointer")
        count = expect(other, int)
        return self.advanced(count if sign == "+" else -count)

    def advanced(self, count: int) -> "Pointer":
        if self.owner is not None and type(self.owner) is not Array:
            raise CppError("arithmetic on a pointer into no array")
        return Pointer(self.owner, self.key + count)

    def __bool__(self) -> bool:
        return self.owner is not None or bool(self.key)


NULL = Pointer(None, 0)
#: Some memory that exists, and that nothing reads.
BUFFER = Pointer(None, 1 << 12)


def checked(elements: Sized, index: int) -> int:
    if not 0 <= index < len(elements):
        raise CppError(f"the index {index} is past the {len(elements)} elements of a container")
    return int(index)


def element(elements: Sequence[Value], index: int) -> Value:
    return elements[checked(elements, index)]


def assign(location: Location, value: Value) -> Value:
    """Assign a value, converted to the type of the one that it replaces."""
    owner, key = location
    if isinstance(value, int | float | Braced):
        value = type_of(owner[key]).convert(value)
    else:
        value = copied(value)
    owner[key] = value
    return value


class _Elements(list[Value], Mutable):
    """The base of arrays and tuples: a list whose elements are compared and copied by value."""

    __slots__ = ()
    __call__ = element

    def frozen(self) -> Values:
        return frozen(self)

    def operate(self, sign: str, other: Self) -> bool:
        if sign not in ("==", "!="):
            raise CppError(f"'{sign}' of two containers is not evaluated")
        spend(len(self))
        equal = len(self) == len(other) and all(map(binary("=="), self, other))
        return equal if sign == "==" else not equal

    def __bool__(self) -> bool:
        raise CppError("a container is used as a condition")


class ArrayType(Type):
    """An array of `length` elements or, with no length, a vector or a queue."""

    def __init__(self, name: str, kind: Type, length: int | None = None) -> None:
        self.kind = kind
        self.length = None if length is None else checked_length(length)
        super().__init__(name, (kind,) if length is None else (kind, self.length))

    def size(self) -> int:
        if self.length is None:
            self.lacks("size")
        return max(self.kind.size() * self.length, 1)

    def holding(self, elements: Iterable[Value]) -> "Array":
        array = Array(elements)
        array.type = self
        spend(len(array))
        return array

    def construct(self, arguments: Values) -> "Array":
        # A sole initializer can be for the whole array, as opposed to its first element.
        sole = arguments[0] if len(arguments) == 1 else None
        if type(sole) is Array and (sole.type is self or self.rank(sole.type) == EXACT):
            return self.holding(sole.copies())
        if type(sole) is Braced and isinstance(self.kind.resolved(), Scalar):
            return self.construct(sole)
        array = self.holding(map(self.kind.convert, arguments))
        if self.length is not None:
            if len(array) > self.length:
                raise CppError(f"an array of {self.length} is given {len(array)} elements")
            array.resize(self.length)
        return array

    def __call__(self, *arguments: Value) -> "Array":
        if not arguments or isinstance(arguments[0], Array | Braced):
            return self.construct(arguments)
        if type(arguments[0]) is Pointer:
            return self.construct(tuple(arguments[0].until(expect(arguments[1], Pointer))))
        array = self.holding(())
        array.resize(expect(arguments[0], int), *arguments[1:])
        return array


class Array(_Elements):
    """An array, a vector or a queue."""

    __slots__ = ("type",)
    type: ArrayType

    def copies(self) -> Iterable[Value]:
        return self if type(self.type.kind) is Scalar else map(copied, self)

    def duplicate(self) -> "Array":
        return self.type.holding(self.copies())

    def frozen(self) -> Values:
        return tuple(self) if type(self.type.kind) is Scalar else frozen(self)

    def resize(self, length: int, *value: Value) -> None:
        del self[checked_length(length) :]
        self.extend(self.type.kind.construct(value) for _ in range(length - len(self)))

    def emplace(self, *arguments: Value) -> None:
        self.append(self.type.kind.construct(arguments))

    def push(self, value: Value) -> None:
        self.append(self.type.kind.convert(value))

    def fill(self, value: Value) -> None:
        spend(len(self))
        self[:] = [self.type.kind.convert(value) for _ in self]

    METHODS: ClassVar[Methods] = MappingProxyType(
        {
            "size": lambda array: SIZE.holder(len(array)),
            "Size": len,
            "empty": lambda array: not len(array),
            **dict.fromkeys(("begin", "cbegin", "data"), lambda array: Pointer(array, 0)),
            **dict.fromkeys(("end", "cend"), lambda array: Pointer(array, len(array))),
            **dict.fromkeys(("at", "At"), element),
            "front": lambda array: element(array, 0),
            "back": lambda array: element(array, len(array) - 1),
            **dict.fromkeys(("push_back", "push"), push),
            **dict.fromkeys(("emplace_back", "emplace"), emplace),
            "pop": lambda array: array.pop(0),
            "pop_back": list.pop,
            "clear": list.clear,
            "reserve": lambda array, length: None,
            "resize": resize,
            "fill": fill,
        }
    )


class TupleType(Type):
    """A tuple of these types."""

    def __init__(self, name: str, *kinds: Type) -> None:
        super().__init__("tuple", kinds)
        self.kinds = kinds

    def construct(self, arguments: Values) -> "Tuple":
        spend(len(self.kinds))
        if not arguments:
            return Tuple([kind.construct(()) for kind in self.kinds])
        if len(arguments) == 1 and type(arguments[0]) is Tuple:
            whole: Tuple = arguments[0]
            if len(self.kinds) != 1 or self.kinds[0].rank(whole.type) != EXACT:
                return whole.duplicate()
        return Tuple([kind.convert(a) for kind, a in zip(self.kinds, arguments, strict=True)])

    def member(self, word: str) -> Value:
        return (lambda: len(self.kinds)) if word == "Size" else super().member(word)


_tuple_type = lru_cache(maxsize=1 << 10)(TupleType)


class Tuple(_Elements):
    """A tuple or a pair."""

    __slots__ = ()
    METHODS: ClassVar[Methods] = MappingProxyType(
        {"Size": len, "At": element, "IsTuple": lambda _: True}
    )

    @property
    def type(self) -> TupleType:
        return _tuple_type("", *map(type_of, self))

    def duplicate(self) -> "Tuple":
        spend(len(self))
        return make_tuple(*self)


def make_tuple(*values: Value) -> Tuple:
    return Tuple([value.duplicate() if isinstance(value, Mutable) else value for value in values])


def _find_last(text: str, part: str, last_start: int | None = None) -> Value:
    stop = len(text) if last_start is None else last_start + len(part)
    return SIZE.convert(text[:stop].rfind(part))


STRING_METHODS: Methods = MappingProxyType(
    {
        **dict.fromkeys(("size", "length"), lambda text: SIZE.convert(len(text))),
        "empty": lambda text: not text,
        "c_str": lambda text: text,
        "substr": lambda text, start, count=None: text[start:][:count],
        "starts_with": str.startswith,
        "ends_with": str.endswith,
        "find": lambda text, part, start=0: SIZE.convert(text.find(part, start)),
        "rfind": _find_last,
    }
)
