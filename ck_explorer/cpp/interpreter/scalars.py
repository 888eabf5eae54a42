"""Arithmetic types, strings, enumerators and `integral_constant`, and their operators."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, ClassVar, cast

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.arithmetic import COMMON_TYPES, COMPARISONS, TYPE_OF_HOLDER, calculate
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

CONSTANT = "integral_constant"


class Scalar(Type):
    """An arithmetic type. `holder` is the Python class of its values."""

    def __init__(self, number: arithmetic.NumberType) -> None:
        super().__init__(number.name, None, number.size)
        self.number, self.holder = number, number.holder
        self.bits, self.most = number.bits, number.most

    def construct(self, arguments: Values) -> Value:
        (value,) = arguments or (0,)
        return self.convert(value)

    def convert(self, value: Any) -> Value:
        if type(value) is self.holder or type(value) is Opaque:
            return value
        if type(value) in TYPE_OF_HOLDER:
            return self.number.convert(value)
        if type(value) is Braced:
            return self.construct(value)
        if self.holder is bool:
            return bool(value)
        return self.convert(value.as_number())

    def rank(self, given: Type) -> int:
        if given is self or given is Braced.type:
            return EXACT
        if isinstance(given, Scalar):
            return PROMOTED if self is INT and given.bits < self.bits else CONVERTED
        return CONSTRUCTED if isinstance(given, ConstantType) else UNFIT

    def member(self, word: str) -> Value:
        raise SubstitutionError(f"{self.name} has no member '{word}'")


SCALARS = {name: Scalar(number) for name, number in arithmetic.TYPES.items()}
BOOL, INT, LONG = SCALARS["bool"], SCALARS["int"], SCALARS["long"]
SIZE = SCALARS["unsigned long"]


class _String(Type):
    def construct(self, arguments: Values) -> Value:
        (text,) = arguments or ("",)
        return text if isinstance(text, str | Opaque) else self.lacks("conversion")

    def member(self, word: str) -> Value:
        return SIZE.convert(-1) if word == "npos" else super().member(word)


STRING = _String("std::string")
_TYPE_OF_CLASS: dict[type, Type] = {scalar.holder: scalar for scalar in SCALARS.values()}
_TYPE_OF_CLASS[str] = STRING


def type_of(value: Any) -> Type:
    """Return the C++ type of a value. Any but a plain number or a string holds it as `type`."""
    found: Type = _TYPE_OF_CLASS.get(type(value)) or value.type
    return found


class Enumerator(int):
    """A value of an enum."""

    type: Type
    name: str


class Constant(int):
    """An `integral_constant`: a number that is part of its own type. This class is for `int`."""

    __slots__ = ()
    of: ClassVar[Scalar] = INT

    @property
    def type(self) -> "ConstantType":
        return constant_type(self.of, int(self))

    def __call__(self) -> Value:
        return self.of.convert(self)


def _constant_classes() -> dict[type, type[Constant]]:
    """Make a subclass of `Constant` for each integer type but the narrow ones."""
    classes: dict[type, type[Constant]] = {int: Constant}
    for scalar in SCALARS.values():
        is_wide = scalar.bits >= 32 and not scalar.number.is_real
        if scalar is BOOL or (is_wide and scalar is not INT):
            classes[scalar.holder] = type("Constant", (Constant,), {"__slots__": (), "of": scalar})
    for holder in classes.values():
        arithmetic.add_holder(holder, holder.of.number)
    return classes


_CONSTANT_CLASSES = _constant_classes()
arithmetic.add_holder(Enumerator, arithmetic.INT)


class ConstantType(Type):
    """The type `integral_constant<kind, value>`."""

    def __init__(self, kind: Type, value: Value) -> None:
        self.value = kind.convert(value)
        super().__init__(CONSTANT, (kind, self.value), 1)
        self._object = self.value
        if isinstance(self.value, int) and type(self.value) in _CONSTANT_CLASSES:
            self._object = _CONSTANT_CLASSES[type(self.value)](self.value)

    def construct(self, arguments: Values) -> Value:
        return self._object

    def member(self, word: str) -> Value:
        found = {"value": self.value, "type": self, "value_type": type_of(self.value)}
        if word not in found:
            raise SubstitutionError(f"{CONSTANT} has no member '{word}'")
        return found[word]


constant_type = lru_cache(maxsize=1 << 12, typed=True)(ConstantType)


def _of_others(sign: str, a: Any, b: Value) -> Value:
    """Apply an operator to strings, or to an object that has an `operate` method."""
    if isinstance(a, str) and isinstance(b, str) and sign in ("+", *COMPARISONS):
        spend(len(a) + len(b))
        return a + b if sign == "+" else COMPARISONS[sign](a, b)
    for operand in (a, b):
        if type(operand) is Opaque:
            operand.type.lacks("value")
    return a.operate(sign, b)


@cache
def binary(sign: str) -> Callable[[Value, Value], Value]:
    """Return the function of a binary operator. Arithmetic on two constants gives a constant."""
    keeps_constants = sign in ("+", "-", "*", "/", "%")
    divides = sign in ("/", "%")

    def apply(a: Any, b: Any) -> Value:
        if (type(a), type(b)) not in COMMON_TYPES:
            return _of_others(sign, a, b)
        if divides and not b and RUN.get().unevaluated:
            b = type(b)(1)  # Only the type of the result counts.
        result = calculate(sign, a, b)
        if keeps_constants and isinstance(a, Constant) and isinstance(b, Constant):
            return _CONSTANT_CLASSES[type(result)](result)
        return result

    return apply


def _of_integers(sign: str) -> Callable[[int, int], int]:
    return cast("Callable[[int, int], int]", binary(sign))


#: Built-ins calculate with these, so that they overflow where compiled code does.
add, subtract, multiply, divide = map(_of_integers, "+-*/")
