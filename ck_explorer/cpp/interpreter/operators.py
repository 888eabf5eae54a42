"""The closures of the unary and binary operators, and of subscripts."""

from collections.abc import Callable
from operator import floordiv, mod
from types import MappingProxyType

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter import scalars
from ck_explorer.cpp.interpreter.classes import Object
from ck_explorer.cpp.interpreter.containers import (
    Array,
    Pointer,
    Tuple,
    checked,
)
from ck_explorer.cpp.interpreter.names import Place, failing
from ck_explorer.cpp.interpreter.scalars import INT_MAX, INT_MIN, Constant, binary
from ck_explorer.cpp.interpreter.values import (
    Code,
    Frame,
    Opaque,
    Type,
    Value,
)

_GIVE_INT = {(int, int), (int, Constant), (Constant, int)}


class Stream:
    """Any output stream. What is written to it is not evaluated, so its text is not known."""

    type = Type("std::ostream")
    METHODS = MappingProxyType({"str": lambda _: Opaque(scalars.STRING)})


def element_place(container: Code, index: Code) -> Place:
    def run(f: Frame) -> tuple[Value, Value]:
        elements = container(f)
        if type(elements) is Pointer:
            place: tuple[Value, Value] = elements.operate("+", index(f)).place()
            return place
        if type(elements) is not Array and type(elements) is not Tuple:
            raise CppError("an assignment to the result of a call is not evaluated")
        return elements, checked(elements, index(f))

    return run


def unary_code(sign: str, operand: Code) -> Code:
    if sign == "unary!":
        return lambda f: not operand(f)
    if sign == "unary*":
        return lambda f: v.operate("*") if type(v := operand(f)) is Object else v.target()
    if sign not in scalars.UNARY:
        return failing(f"'{sign}' is not evaluated here")
    apply = scalars.UNARY[sign]
    return lambda f: apply(operand(f))


def _subscript(left: Code, right: Code) -> Code:
    def run(f: Frame) -> Value:
        elements, index = left(f), right(f)
        if (type(elements) is Array or type(elements) is Tuple) and 0 <= index < len(elements):
            return elements[index]
        if type(elements) is Pointer:
            return elements.operate("+", index).target()
        return elements.operate("[]", index) if type(elements) is Object else elements(index)

    return run


def binary_code(sign: str, left: Code, right: Code) -> Code:
    if sign == "&&":
        return lambda f: bool(left(f) and right(f))
    if sign == "||":
        return lambda f: bool(left(f) or right(f))
    if sign == ",":
        return lambda f: (left(f), right(f))[1]
    if sign == "[]":
        return _subscript(left, right)
    general = binary(sign)
    if sign in ("<<", ">>"):
        return lambda f: a if type(a := left(f)) is Stream else general(a, right(f))
    # Nearly all arithmetic is on values of `int`, which need no conversion.
    quick: Callable[[int, int], int] = (scalars.COMPARISONS | scalars.OPERATIONS)[sign]
    if sign in ("/", "%"):
        quick = floordiv if sign == "/" else mod

        def divide(f: Frame) -> Value:
            a, b = left(f), right(f)
            if (type(a), type(b)) in _GIVE_INT and a >= 0 and b > 0:
                return quick(a, b)
            return general(a, b)

        return divide

    def run(f: Frame) -> Value:
        a, b = left(f), right(f)
        if (type(a), type(b)) in _GIVE_INT and INT_MIN <= (result := quick(a, b)) <= INT_MAX:
            return result
        return general(a, b)

    return run
