"""The closures of the unary and binary operators, and of subscripts."""

from collections.abc import Callable
from operator import floordiv, mod
from types import MappingProxyType
from typing import Any, cast

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import Object
from ck_explorer.cpp.interpreter.containers import Array, Location, Pointer, Tuple, checked
from ck_explorer.cpp.interpreter.names import LocationCode, failing
from ck_explorer.cpp.interpreter.scalars import STRING, Constant, binary
from ck_explorer.cpp.interpreter.templates import Code, Frame
from ck_explorer.cpp.interpreter.values import Opaque, Type, Value, expect

# Nearly all arithmetic is on these pairs. It gives an `int`, and needs no conversion.
_INT_PAIRS = {(int, int), (int, Constant), (Constant, int)}
_INT_MIN, _INT_MAX = arithmetic.INT.least, arithmetic.INT.most


class OutputStream:
    """Any output stream. What is written to it is not evaluated, so its text is not known."""

    type = Type("std::ostream")
    METHODS = MappingProxyType({"str": lambda _: Opaque(STRING)})


def element_location(container: Code, index: Code) -> LocationCode:
    """Compile `container[index]` as the target of an assignment."""

    def run(f: Frame) -> Location:
        elements = container(f)
        if type(elements) is Pointer:
            return elements.advanced(expect(index(f), int)).place()
        if type(elements) is Array or type(elements) is Tuple:
            return elements, checked(elements, expect(index(f), int))
        raise CppError("an assignment to the result of a call is not evaluated")

    return run


def unary_code(sign: str, operand: Code) -> Code:
    if sign == "unary!":
        return lambda f: not operand(f)
    if sign == "unary*":
        return lambda f: _dereferenced(operand(f))
    if sign in arithmetic.UNARY_SIGNS:
        return lambda f: arithmetic.calculate_unary(sign, cast(arithmetic.Number, operand(f)))
    return failing(f"'{sign}' is not evaluated here")


def _dereferenced(value: Value) -> Value:
    if type(value) is Object:
        return value.operate("*")
    return expect(value, Pointer).target()


def binary_code(sign: str, left: Code, right: Code) -> Code:
    if sign == "&&":
        return lambda f: bool(left(f) and right(f))
    if sign == "||":
        return lambda f: bool(left(f) or right(f))
    if sign == ",":
        return lambda f: (left(f), right(f))[1]
    if sign == "[]":
        return _subscript(left, right)
    if sign in ("<<", ">>"):
        return _shift(sign, left, right)
    if sign in ("/", "%"):
        return _division(sign, left, right)
    return _arithmetic(sign, left, right)


def _subscript(left: Code, right: Code) -> Code:
    def run(f: Frame) -> Value:
        elements: Any = left(f)
        index: Any = right(f)
        if (type(elements) is Array or type(elements) is Tuple) and 0 <= index < len(elements):
            return elements[index]
        if type(elements) is Pointer:
            return elements.advanced(index).target()
        if type(elements) is Object:
            return elements.operate("[]", index)
        return elements(index)

    return run


def _shift(sign: str, left: Code, right: Code) -> Code:
    shift = binary(sign)

    def run(f: Frame) -> Value:
        target = left(f)
        return target if type(target) is OutputStream else shift(target, right(f))

    return run


def _division(sign: str, left: Code, right: Code) -> Code:
    general = binary(sign)
    quick: Callable[[int, int], int] = floordiv if sign == "/" else mod

    def run(f: Frame) -> Value:
        a: Any = left(f)
        b: Any = right(f)
        if (type(a), type(b)) in _INT_PAIRS and a >= 0 and b > 0:
            return quick(a, b)
        return general(a, b)

    return run


def _arithmetic(sign: str, left: Code, right: Code) -> Code:
    general = binary(sign)
    quick = arithmetic.COMPARISONS.get(sign) or arithmetic.OPERATIONS[sign]

    def run(f: Frame) -> Value:
        a, b = left(f), right(f)
        if (type(a), type(b)) in _INT_PAIRS:
            result = quick(a, b)
            if _INT_MIN <= result <= _INT_MAX:
                return result
        return general(a, b)

    return run
