"""Operators on known values and on symbols.

A symbol is a formula over template parameters that have no value yet. Running a member function on
symbols turns it into one formula, which can be saved and needs no source afterwards.

>>> tile = symbol("parameter", "MPerBlock")
>>> apply("*", 2, 3), apply("*", tile, 3).operator
(6, '*')
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeGuard, TypeVar
from weakref import WeakValueDictionary

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.arithmetic import CHAR, COMMON_TYPES, TYPE_OF_HOLDER, Number
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Symbol, Type, Value, force

_T = TypeVar("_T")
_SYMBOLS: WeakValueDictionary[tuple[Value, ...], Symbol] = WeakValueDictionary()


def symbol(name: str, *operands: Value) -> Symbol:
    """Return the one symbol that has this operator and these operands."""
    key = name, *operands
    found = _SYMBOLS.get(key)
    if found is None:
        found = _SYMBOLS[key] = Symbol(name, operands)
    return found


UNKNOWN = symbol("unknown")

#: The operators of a saved formula. Its numbers are plain integers, and have no C++ type.
OPERATORS: dict[str, Callable[..., Any]] = {
    **arithmetic.OPERATIONS,
    **arithmetic.COMPARISONS,
    "<<": lambda value, count: value << min(count, 64),
    "[]": operator.getitem,
    "unary!": operator.not_,
    "unary-": operator.neg,
    "unary+": operator.pos,
    "unary~": operator.invert,
    "min": min,
    "max": max,
    "gcd": math.gcd,
    "lcm": math.lcm,
}
_TESTS = (*arithmetic.COMPARISONS, "unary!")
_FUNCTIONS = ("min", "max", "gcd", "lcm")


def is_number(value: object) -> TypeGuard[Number]:
    return type(value) in TYPE_OF_HOLDER


def is_choice(value: Value) -> TypeGuard[Symbol]:
    return isinstance(value, Symbol) and value.operator == "?"


def apply(name: str, *operands: Value) -> Value:
    """Apply an operator. The result is a symbol if any operand is one."""
    numbers = [operand for operand in operands if is_number(operand)]
    if len(numbers) == len(operands):
        return _calculate(name, numbers)
    if UNKNOWN in operands:
        return UNKNOWN
    operands = tuple(map(_untyped, operands))
    if any(isinstance(operand, Symbol) for operand in operands):
        if name == "==" and operands[0] is operands[1]:
            return True
        return symbol(name, *operands)
    # What is left compares types or enumerators, joins strings, or indexes a list.
    if name in ("+", "[]", *_TESTS):
        try:
            result: Value = OPERATORS[name](*operands)
            return result
        except (TypeError, LookupError):
            pass
    raise _does_not_apply(name)


def _calculate(name: str, numbers: list[Number]) -> Value:
    if name in arithmetic.UNARY_SIGNS and len(numbers) == 1:
        return arithmetic.calculate_unary(name, numbers[0], constant=True)
    is_binary = name in arithmetic.OPERATIONS or name in arithmetic.COMPARISONS
    if is_binary and len(numbers) == 2:
        return arithmetic.calculate(name, numbers[0], numbers[1], constant=True)
    if name in _FUNCTIONS and numbers:
        return reduce(lambda a, b: _in_common_type(name, a, b), numbers)
    raise _does_not_apply(name)


def _in_common_type(name: str, a: Number, b: Number) -> Number:
    kind = COMMON_TYPES[type(a), type(b)]
    if kind.is_real and name in ("gcd", "lcm"):
        raise _does_not_apply(name)
    return kind.convert(OPERATORS[name](kind.convert(a), kind.convert(b)))


def _does_not_apply(name: str) -> CppError:
    return CppError(f"'{name.removeprefix('unary')}' does not apply to these values")


def _untyped(value: Value) -> Value:
    """Prepare a value for a formula or a string: a number loses its type, and a `char` is text."""
    if not is_number(value):
        return value
    if type(value) is CHAR.holder:
        return chr(int(value) % 256)
    return arithmetic.plain(value)


def as_bool(value: Value) -> Value:
    """Convert a value to `bool`: a padding of 4 that is passed on as a `bool` is a padding of 1."""
    value = force(value)
    return value if _is_bool(value) else apply("!=", value, 0)


def _is_bool(value: Value) -> bool:
    if not isinstance(value, Symbol):
        return isinstance(value, bool)
    if value.operator == "?":
        return all(map(_is_bool, value.operands[1:]))
    return value.operator in _TESTS


def choose(condition: Value, then: Value, otherwise: Value) -> Value:
    """Evaluate `condition ? then : otherwise`. A branch that is None does not matter."""
    if not isinstance(condition, Symbol):
        return then if condition else otherwise
    if then is None:
        return otherwise
    if otherwise is None or then == otherwise:
        return then
    if then is True and otherwise is False:
        return condition
    if _is_text(then) and _is_text(otherwise):
        return _choose_text(condition, then.operands, otherwise.operands)
    if condition is UNKNOWN:
        return UNKNOWN
    return symbol("?", condition, then, otherwise)


def _is_text(value: Value) -> TypeGuard[Symbol]:
    return isinstance(value, Symbol) and value.operator == "text"


def _choose_text(condition: Symbol, a: tuple[Value, ...], b: tuple[Value, ...]) -> Symbol:
    """Choose between two streams, keeping the text that both begin with outside the choice."""
    shared = 0
    while shared < min(len(a), len(b)) and a[shared] == b[shared]:
        shared += 1
    rest = symbol("?", condition, symbol("text", *a[shared:]), symbol("text", *b[shared:]))
    return symbol("text", *a[:shared], rest)


def shift_left(left: Value, right: Value) -> Value:
    """Evaluate `left << right`, which writes to a stream or shifts a number."""
    if not _is_text(left):
        return apply("<<", left, right)
    if _is_text(right):
        return symbol("text", *left.operands, *right.operands)
    return symbol("text", *left.operands, _untyped(right))


def map_branches(value: Value, function: Callable[[Value], Value]) -> Value:
    """Call a function on a value, or on each of its branches if the value is a choice."""
    if not is_choice(value):
        return function(value)
    condition, then, otherwise = value.operands
    return choose(
        condition,
        attempt(map_branches, then, function),
        attempt(map_branches, otherwise, function),
    )


def attempt(function: Callable[..., _T], *arguments: object) -> _T | Symbol:
    """Call a function, and give `UNKNOWN` if it fails. A branch that no instance takes may fail."""
    try:
        return function(*arguments)
    except CppError:
        return UNKNOWN


def same(a: Value, b: Value) -> Value:
    """Tell whether two types or values are the same. The answer is a symbol if they hold one."""
    if not isinstance(a, Type) or not isinstance(b, Type):
        return apply("==", a, b)
    if a is b:
        return True
    if a.name != b.name or a.arguments is None or b.arguments is None:
        return False
    result: Value = len(a.arguments) == len(b.arguments)
    for first, second in zip(a.arguments, b.arguments, strict=False):
        result = choose(result, same(first, second), False)
    return result
