"""C++ arithmetic on x86-64 Linux, shared by the preprocessor, the evaluator and the interpreter.

A number carries its C++ type as its Python class. Python's `bool`, `int` and `float` stand for
C++'s `bool`, `int` and `double`, and every other type has a subclass of `int` or `float`.
An operator first brings its operands to a common type, by the usual arithmetic conversions:

>>> calculate("<", -1, UNSIGNED.convert(1))  # -1 becomes 4294967295
False
>>> calculate("/", -7, 2), calculate("*", 50_000, 50_000)
(-3, -1794967296)
"""

import math
import operator
import struct
from collections.abc import Callable, Mapping
from itertools import product
from typing import TypeAlias

from ck_explorer.cpp.errors import CppError

Number: TypeAlias = int | float


class NumberType:
    """An arithmetic type. `holder` is the Python class of its values."""

    def __init__(self, name: str, size: int, holder: type[Number] | None = None) -> None:
        self.name = name
        self.size = size
        self.bits = 8 * size
        self.holder: type[Number] = holder or type(name, (int,), {"__slots__": ()})
        self.is_real = issubclass(self.holder, float)
        self.is_unsigned = name.startswith("unsigned")
        self.least = 0 if self.is_unsigned else -(1 << (self.bits - 1))
        self.most = self.least + (1 << self.bits) - 1

    def convert(self, value: Number) -> Number:
        """Convert a number to this type. An integer that does not fit wraps around."""
        holder = self.holder
        if holder is bool:
            return bool(value)
        if self.is_real:
            if self.size == 4:
                (value,) = struct.unpack("f", struct.pack("f", value))
            return holder(value)
        if not self.least <= value <= self.most:
            value = self.wrap(int(value))
        return holder(value)

    def wrap(self, value: int) -> int:
        """Reduce an integer to this type's range, in two's complement."""
        return (value - self.least) % (1 << self.bits) + self.least


BOOL = NumberType("bool", 1, bool)
CHAR = NumberType("char", 1)
INT = NumberType("int", 4, int)
UNSIGNED = NumberType("unsigned", 4)
LONG = NumberType("long", 8)
UNSIGNED_LONG = NumberType("unsigned long", 8)
LONG_LONG = NumberType("long long", 8)
UNSIGNED_LONG_LONG = NumberType("unsigned long long", 8)
FLOAT = NumberType("float", 4, type("float", (float,), {}))
DOUBLE = NumberType("double", 8, float)

#: These types are promoted to `int` before any operator applies.
_NARROW = (
    BOOL,
    CHAR,
    NumberType("signed char", 1),
    NumberType("unsigned char", 1),
    NumberType("short", 2),
    NumberType("unsigned short", 2),
)
#: The other types, from the lowest conversion rank to the highest.
_RANKED = (INT, UNSIGNED, LONG, UNSIGNED_LONG, LONG_LONG, UNSIGNED_LONG_LONG, FLOAT, DOUBLE)
TYPES = {kind.name: kind for kind in (*_NARROW, *_RANKED)}
TYPE_OF_HOLDER: dict[type, NumberType] = {kind.holder: kind for kind in TYPES.values()}

_OTHER_SPELLINGS = {
    "signed char": ("int8_t",),
    "unsigned char": ("uint8_t",),
    "short": ("short int", "signed short", "int16_t"),
    "unsigned short": ("unsigned short int", "uint16_t"),
    "int": ("signed", "signed int", "int32_t"),
    "unsigned": ("unsigned int", "uint32_t", "uint"),
    "long": ("long int", "signed long", "int64_t", "ptrdiff_t", "intptr_t"),
    "unsigned long": ("unsigned long int", "long unsigned int", "uint64_t", "size_t", "uintptr_t"),
    "long long": ("long long int", "signed long long"),
    "unsigned long long": ("unsigned long long int", "long long unsigned int"),
}
#: Every way to write each type, its own name included.
SPELLINGS = TYPES | {
    spelling: TYPES[name] for name, spellings in _OTHER_SPELLINGS.items() for spelling in spellings
}


def promoted(kind: NumberType) -> NumberType:
    """Return the type that an operand of this type has after integer promotion."""
    return INT if kind in _NARROW else kind


def _common_type(first: NumberType, second: NumberType) -> NumberType:
    first, second = promoted(first), promoted(second)
    if {first, second} == {UNSIGNED_LONG, LONG_LONG}:
        # `long long` has the higher rank, but cannot hold every `unsigned long`.
        return UNSIGNED_LONG_LONG
    return max(first, second, key=_RANKED.index)


#: The type in which two numbers are combined, by their Python classes.
COMMON_TYPES: dict[tuple[type, type], NumberType] = {
    (first.holder, second.holder): _common_type(first, second)
    for first, second in product(TYPES.values(), repeat=2)
}


def add_holder(holder: type, kind: NumberType) -> None:
    """Let the values of a further subclass of `int`, such as an enum's, calculate as `kind`."""
    TYPE_OF_HOLDER[holder] = kind
    for other_holder, other in TYPE_OF_HOLDER.items():
        common = _common_type(kind, other)
        COMMON_TYPES[holder, other_holder] = COMMON_TYPES[other_holder, holder] = common


def integer_literal(value: int, suffix: str, is_decimal: bool) -> Number:
    """Give an integer literal the first type that its suffix allows and that can hold it.

    A hexadecimal, octal or binary literal may be unsigned without saying so.

    >>> type(integer_literal(0xFFFFFFFF, "", is_decimal=False)).__name__
    'unsigned'
    """
    lengths = suffix.count("l") + suffix.count("z")
    pairs = ((INT, UNSIGNED), (LONG, UNSIGNED_LONG), (LONG_LONG, UNSIGNED_LONG_LONG))
    for signed, unsigned in pairs[lengths:]:
        if "u" not in suffix and value <= signed.most:
            return signed.holder(value)
        if ("u" in suffix or not is_decimal) and value <= unsigned.most:
            return unsigned.holder(value)
    raise CppError("a number is too large for any integer type")


def quotient(dividend: int, divisor: int) -> int:
    """Divide two integers, rounding toward zero."""
    if (dividend < 0) == (divisor < 0):
        return dividend // divisor
    return -(-dividend // divisor)


def remainder(dividend: int, divisor: int) -> int:
    """Return the remainder of `quotient`, which has the sign of the dividend."""
    return dividend - divisor * quotient(dividend, divisor)


COMPARISONS: Mapping[str, Callable[..., bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
#: The other binary operators, on integers of unbounded width.
OPERATIONS: Mapping[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": quotient,
    "%": remainder,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
UNARY_SIGNS = ("unary+", "unary-", "unary~", "unary!")


class DivisionByZeroError(CppError):
    """An integer is divided by zero."""


def calculate(sign: str, a: Number, b: Number, *, constant: bool = False) -> Number:
    """Apply a binary operator.

    A signed result that overflows wraps around, as it does in compiled code. In a `constant`
    expression it is an error, as it is for a compiler.
    """
    if sign in ("<<", ">>"):
        kind = promoted(TYPE_OF_HOLDER[type(a)])
        if not 0 <= b < kind.bits:
            raise CppError(f"a number of {kind.bits} bits is shifted by {b}")
        return kind.convert(OPERATIONS[sign](a, b))
    kind = COMMON_TYPES[type(a), type(b)]
    if kind.is_real or kind.is_unsigned:
        a, b = kind.convert(a), kind.convert(b)
    if sign in COMPARISONS:
        return COMPARISONS[sign](a, b)
    if kind.is_real:
        return kind.convert(_real_operation(sign, a, b))
    if not b and sign in ("/", "%"):
        raise DivisionByZeroError("division by zero")
    result = OPERATIONS[sign](a, b)
    if not kind.least <= result <= kind.most:
        if constant and not kind.is_unsigned:
            raise CppError("a constant overflows")
        result = kind.wrap(result)
    return kind.holder(result)


def _real_operation(sign: str, a: float, b: float) -> float:
    if sign in ("+", "-", "*"):
        return OPERATIONS[sign](a, b)
    if sign != "/":
        raise CppError(f"'{sign}' does not apply to these values")
    if b:
        return a / b
    return math.copysign(math.inf, a) if a else math.nan


def calculate_unary(sign: str, value: Number, *, constant: bool = False) -> Number:
    """Apply one of `UNARY_SIGNS`."""
    if sign == "unary!":
        return not value
    if sign == "unary~":
        return calculate("^", value, -1)
    return calculate(sign.removeprefix("unary"), 0, value, constant=constant)


def plain(value: Number) -> Number:
    """Drop a number's C++ type, leaving a plain `bool`, `int` or `float` that can be saved."""
    if type(value) is bool:
        return value
    return float(value) if isinstance(value, float) else int(value)
