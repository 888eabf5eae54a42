"""Numbers with C++'s types: promotion, wrapping, and division toward zero.

Python's `int`, `bool` and `float` are C++'s `int`, `bool` and `double`. Every other arithmetic type
is a subclass of one of them.
"""

import math
import operator
import struct
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import product

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.values import (
    CONSTRUCTED,
    CONVERTED,
    EXACT,
    PROMOTED,
    RUN,
    UNFIT,
    Braced,
    Opaque,
    SubstitutionError,
    Type,
    Value,
    Values,
    spend,
)

Binary = Callable[[Value, Value], Value]
INT_MIN, INT_MAX = -(2**31), 2**31 - 1
CONSTANT = "integral_constant"


class Scalar(Type):
    """An arithmetic type. `holder` is the Python class of its values."""

    def __init__(self, name: str, size: int, holder: type | None = None) -> None:
        super().__init__(name, None, size)
        self.holder = holder or type(name, (int,), {"__slots__": ()})
        self.bits, self.real = 8 * size, issubclass(self.holder, float)
        self.least = 0 if name.startswith("unsigned") else -(1 << self.bits - 1)
        self.most = self.least + (1 << self.bits) - 1
        _TYPES[self.holder] = self

    def construct(self, arguments: Values) -> Value:
        (value,) = arguments or (0,)
        return self.convert(value)

    def convert(self, value: Value) -> Value:
        holder = self.holder
        if type(value) is holder or type(value) is Opaque:
            return value
        if type(value) is Braced:
            return self.construct(value)
        if holder is bool:
            return bool(value)
        if not isinstance(value, int | float):
            return self.convert(value.as_number())
        if self.real:
            return holder(
                value if self.bits == 64 else struct.unpack("f", struct.pack("f", value))[0]
            )
        if not self.least <= value <= self.most:
            value = (int(value) - self.least) % (1 << self.bits) + self.least
        return holder(value)

    def rank(self, given: Type) -> int:
        if given is self or given is Braced.type:
            return EXACT
        if isinstance(given, Scalar):
            return PROMOTED if self is INT and given.bits < self.bits else CONVERTED
        return CONSTRUCTED if isinstance(given, ConstantType) else UNFIT

    def member(self, word: str) -> Value:
        raise SubstitutionError(f"{self.name} has no member '{word}'")


_TYPES: dict[type, Type] = {}
BOOL, INT = Scalar("bool", 1, bool), Scalar("int", 4, int)
UNSIGNED, LONG, SIZE = Scalar("unsigned", 4), Scalar("long", 8), Scalar("unsigned long", 8)
FLOAT, DOUBLE = Scalar("float", 4, type("float", (float,), {})), Scalar("double", 8, float)
_NARROW = [
    *(Scalar(name, 1) for name in ("char", "signed char", "unsigned char")),
    *(Scalar(name, 2) for name in ("short", "unsigned short")),
]
CHAR = _NARROW[0]
_WIDE = [INT, UNSIGNED, LONG, SIZE, FLOAT, DOUBLE]
SCALARS = {scalar.name: scalar for scalar in (BOOL, *_NARROW, *_WIDE)}


class _String(Type):
    def construct(self, arguments: Values) -> Value:
        (text,) = arguments or ("",)
        return text if isinstance(text, str | Opaque) else self.lacks("conversion")

    def member(self, word: str) -> Value:
        return SIZE.convert(-1) if word == "npos" else super().member(word)


STRING = _TYPES[str] = _String("std::string")


class Enumerator(int):
    """A value of an enum."""

    type: Type
    name: str


class Constant(int):
    """An `integral_constant`: a number that is part of its own type."""

    __slots__ = ()
    of: Scalar = INT

    @property
    def type(self) -> "ConstantType":
        return constant_type(self.of, int(self))

    def __call__(self) -> Value:
        return self.of.convert(self)


_CONSTANTS: dict[Type, type[Constant]] = {
    scalar: type("Constant", (Constant,), {"__slots__": (), "of": scalar})
    for scalar in (BOOL, UNSIGNED, LONG, SIZE)
} | {INT: Constant}


class ConstantType(Type):
    """`integral_constant<kind, value>`."""

    def __init__(self, kind: Type, value: Value) -> None:
        self.value = kind.convert(value)
        super().__init__(CONSTANT, (kind, self.value), 1)
        self._object = _CONSTANTS[kind](self.value) if kind in _CONSTANTS else self.value

    def construct(self, arguments: Values) -> Value:
        return self._object

    def member(self, word: str) -> Value:
        found = {"value": self.value, "type": self, "value_type": type_of(self.value)}
        if word not in found:
            raise SubstitutionError(f"{CONSTANT} has no member '{word}'")
        return found[word]


constant_type = lru_cache(maxsize=1 << 12)(ConstantType)


def type_of(value: Value) -> Type:
    found: Type = _TYPES.get(type(value)) or value.type
    return found


def literal(value: Value, suffix: str) -> Value:
    """A literal, of the type that its suffix and its size give it."""
    if isinstance(value, str):
        return CHAR.convert(ord(value)) if suffix else value
    if type(value) is not int:
        return FLOAT.convert(value) if suffix == "f" else value
    kinds = [UNSIGNED, SIZE] if "u" in suffix else [INT, LONG, SIZE]
    kinds = kinds[1:] if suffix.strip("u") else kinds
    return next((kind for kind in kinds if value <= kind.most), SIZE).convert(value)


_PROMOTED: dict[type, Scalar] = {
    **{scalar.holder: scalar if scalar in _WIDE else INT for scalar in SCALARS.values()},
    **{holder: holder.of if holder.of in _WIDE else INT for holder in _CONSTANTS.values()},
    Enumerator: INT,
}


def promoted(value: Value) -> Value:
    return _PROMOTED[type(value)].convert(value)


def common_type(a: Value, b: Value) -> Scalar | None:
    """The type in which two numbers are combined. None if one is no number."""
    return _COMMON.get((type(a), type(b)))


_COMMON = {
    (a, b): max(_PROMOTED[a], _PROMOTED[b], key=_WIDE.index)
    for a, b in product(_PROMOTED, repeat=2)
}


def _quotient(a: Value, b: Value) -> Value:
    if not b:
        if RUN.get().unevaluated:
            return 0
        if not isinstance(a, float):
            raise CppError("division by zero")
        return math.copysign(math.inf, a) if a else math.nan
    if isinstance(a, float):
        return a / b
    return a // b if (a < 0) == (b < 0) else -(-a // b)


COMPARISONS: dict[str, Binary] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
OPERATIONS: dict[str, Binary] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


def _of_others(sign: str, a: Value, b: Value) -> Value:
    if isinstance(a, str) and isinstance(b, str) and sign in ("+", *COMPARISONS):
        spend(len(a) + len(b))
        return a + b if sign == "+" else COMPARISONS[sign](a, b)
    for operand in (a, b):
        if type(operand) is Opaque:
            operand.type.lacks("value")
    return a.operate(sign, b)


@cache
def binary(sign: str) -> Binary:
    """`a sign b`. Arithmetic on two constants gives a constant."""
    compare, compute = COMPARISONS.get(sign), OPERATIONS.get(sign)

    def apply(a: Value, b: Value) -> Value:
        kind = _COMMON.get((type(a), type(b)))
        if kind is None:
            return _of_others(sign, a, b)
        if sign in ("<<", ">>"):
            kind = _PROMOTED[type(a)]
            if not 0 <= b < kind.bits:
                raise CppError(f"a number of {kind.bits} bits is shifted by {b}")
        elif kind.real or (kind.least == 0 and (a < 0 or b < 0)):
            a, b = kind.convert(a), kind.convert(b)
        if compute is None:
            return compare and compare(a, b)
        result = compute(a, b)
        if kind.real:
            return kind.convert(result)
        if not kind.least <= result <= kind.most:
            result = (result - kind.least) % (1 << kind.bits) + kind.least
        if isinstance(a, Constant) and isinstance(b, Constant) and sign in "+-*/%":
            return _CONSTANTS[kind](result)
        return kind.holder(result)

    return apply


add, subtract, multiply = binary("+"), binary("-"), binary("*")
UNARY: dict[str, Callable[[Value], Value]] = {
    "unary+": promoted,
    "unary-": lambda value: subtract(0, value),
    "unary~": lambda value: subtract(subtract(0, value), 1),
}
