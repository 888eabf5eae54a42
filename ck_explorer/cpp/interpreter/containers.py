"""Arrays, vectors, tuples, and pointers, which also serve as iterators."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import ClassVar, Self

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.scalars import SIZE, Scalar, binary, type_of
from ck_explorer.cpp.interpreter.values import (
    EXACT,
    UNFIT,
    Braced,
    Deferred,
    Handle,
    Mutable,
    Type,
    Value,
    Values,
    checked_length,
    copied,
    frozen,
    spend,
)

Methods = Mapping[str, Callable[..., Value]]


class PointerType(Type):
    """`T*` or `unique_ptr<T>`. A pointer does not know what it points to, so all fit each other."""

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

    owner: Value
    key: Value

    type: ClassVar[Type] = PointerType(Deferred(_unknown_pointee))
    METHODS: ClassVar[Methods] = MappingProxyType({"get": lambda pointer: pointer})

    def place(self) -> tuple[Value, Value]:
        if self.owner is None:
            raise CppError("a pointer to no object is read")
        return self.owner, checked(self.owner, self.key) if type(self.owner) is Array else self.key

    def frozen(self) -> Value:
        return self.key if self.owner is None else Handle.frozen(self)

    def target(self) -> Value:
        owner, key = self.place()
        return owner[key]

    def until(self, end: "Pointer") -> list[Value]:
        """The elements from this iterator up to that one."""
        if end.owner is not self.owner or not 0 <= self.key <= end.key <= len(self.owner):
            raise CppError("a range of iterators runs past its container")
        spend(end.key - self.key)
        elements: list[Value] = self.owner[self.key : end.key]
        return elements

    def operate(self, sign: str, other: Value) -> Value:
        if sign in ("==", "!="):
            return (self.owner is other.owner and self.key == other.key) == (sign == "==")
        if self.owner is not None and type(self.owner) is not Array:
            raise CppError("arithmetic on a pointer into no array")
        if type(other) is Pointer:
            return binary(sign)(self.key, other.key)
        return Pointer(self.owner, self.key + {"+": 1, "-": -1}[sign] * other)

    def __bool__(self) -> bool:
        return self.owner is not None or bool(self.key)


NULL = Pointer(None, 0)
#: Some memory that exists, and that nothing reads.
BUFFER = Pointer(None, 1 << 12)


def checked(elements: Value, index: Value) -> int:
    if not 0 <= index < len(elements):
        raise CppError(f"the index {index} is past the {len(elements)} elements of a container")
    return int(index)


def element(elements: Value, index: Value) -> Value:
    return elements[checked(elements, index)]


def assign(owner: Value, key: Value, value: Value) -> Value:
    """`owner[key] = value`, converted to the type of what is there."""
    if isinstance(value, int | float | Braced):
        value = type_of(owner[key]).convert(value)
    else:
        value = copied(value)
    owner[key] = value
    return value


class _Elements(list[Value], Mutable):
    __slots__ = ()
    __call__ = element

    def frozen(self) -> Values:
        return frozen(self)

    def operate(self, sign: str, other: Self) -> bool:
        if sign not in ("==", "!="):
            raise CppError(f"'{sign}' of two containers is not evaluated")
        spend(len(self))
        return (len(self) == len(other) and all(map(binary("=="), self, other))) == (sign == "==")

    def __bool__(self) -> bool:
        raise CppError("a container is used as a condition")


class ArrayType(Type):
    """An array of `length` elements or, with no length, a vector or a queue."""

    def __init__(self, name: str, kind: Type, length: Value = None) -> None:
        self.kind, self.length = kind, None if length is None else checked_length(length)
        super().__init__(name, (kind,) if length is None else (kind, self.length))

    def size(self) -> int:
        return self.lacks("size") if self.length is None else self.kind.size() * self.length or 1

    def holding(self, elements: Iterable[Value]) -> "Array":
        array = Array(elements)
        array.type = self
        spend(len(array))
        return array

    def construct(self, arguments: Values) -> "Array":
        if len(arguments) == 1 and type(first := arguments[0]) is Array and first.type is self:
            return first.duplicate()
        if len(arguments) == 1 and self._is_whole(whole := arguments[0]):
            return self.construct(whole) if type(whole) is Braced else self.holding(whole.copies())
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
            return self.construct(tuple(Pointer.until(*arguments)))
        array = self.holding(())
        array.resize(*arguments)
        return array

    def _is_whole(self, value: Value) -> bool:
        """Whether a sole initializer is for the array, as opposed to its first element."""
        if type(value) is Braced:
            return isinstance(self.kind.resolved(), Scalar)
        return type(value) is Array and self.rank(value.type) == EXACT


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


STRING_METHODS: Methods = MappingProxyType(
    {
        **dict.fromkeys(("size", "length"), lambda text: SIZE.convert(len(text))),
        "empty": lambda text: not text,
        "c_str": lambda text: text,
        "substr": lambda text, start, count=None: text[start:][:count],
        "starts_with": str.startswith,
        "ends_with": str.endswith,
        "find": lambda text, part, start=0: SIZE.convert(text.find(part, start)),
        "rfind": lambda text, part, last=None: SIZE.convert(
            text[: None if last is None else last + len(part)].rfind(part)
        ),
    }
)
