"""Operators, on known values and on symbols.

A symbol is a formula over template parameters that have no value yet. Running a member function on
symbols turns it into one formula, which can be stored and needs no source afterwards.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Type, Value


@dataclass(eq=False, slots=True, weakref_slot=True)
class Symbol:
    operator: str
    operands: tuple[Value, ...]


_SYMBOLS: WeakValueDictionary[tuple[Value, ...], Symbol] = WeakValueDictionary()


def symbol(name: str, *operands: Value) -> Symbol:
    """The one symbol with this operator and these operands."""
    return _SYMBOLS.setdefault((name, *operands), Symbol(name, operands))


UNKNOWN = symbol("unknown")


def _quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


OPERATORS: dict[str, Callable[..., Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": lambda a, b: a << min(b, 64),
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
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


def is_choice(value: Value) -> bool:
    return isinstance(value, Symbol) and value.operator == "?"


def apply(name: str, *operands: Value) -> Value:
    if UNKNOWN in operands:
        return UNKNOWN
    if any(isinstance(operand, Symbol) for operand in operands):
        if name == "==" and operands[0] is operands[1]:
            return True
        return symbol(name, *operands)
    try:
        if name == "*" and not all(isinstance(operand, int | float) for operand in operands):
            raise TypeError
        result = OPERATORS[name](*operands)
    except ZeroDivisionError:
        raise CppError("division by zero") from None
    except (TypeError, LookupError, ValueError):
        raise CppError(f"'{name.removeprefix('unary')}' does not apply to these values") from None
    if isinstance(result, int) and abs(result) >> 64:
        raise CppError("a constant overflows")
    return result


def choose(condition: Value, then: Value, otherwise: Value) -> Value:
    """`condition ? then : otherwise`, where None stands for "does not matter"."""
    if not isinstance(condition, Symbol):
        return then if condition else otherwise
    if then is None or otherwise is None or then == otherwise:
        return otherwise if then is None else then
    if then is True and otherwise is False:
        return condition
    if _is_text(then) and _is_text(otherwise):
        return _choose_text(condition, then.operands, otherwise.operands)
    return UNKNOWN if condition is UNKNOWN else symbol("?", condition, then, otherwise)


def _is_text(value: Value) -> bool:
    return isinstance(value, Symbol) and value.operator == "text"


def _choose_text(condition: Symbol, a: tuple[Value, ...], b: tuple[Value, ...]) -> Symbol:
    """Keep what both streams have had written outside the choice."""
    shared = 0
    while shared < min(len(a), len(b)) and a[shared] == b[shared]:
        shared += 1
    rest = symbol("?", condition, symbol("text", *a[shared:]), symbol("text", *b[shared:]))
    return symbol("text", *a[:shared], rest)


def write(stream: Value, value: Value) -> Symbol | None:
    """The stream after `<< value`, or None if it is no stream."""
    if not _is_text(stream):
        return None
    return symbol("text", *stream.operands, *(value.operands if _is_text(value) else (value,)))


def each(value: Value, function: Callable[[Value], Value]) -> Value:
    """`function(value)`, taken into the branches if the value is a choice."""
    if not is_choice(value):
        return function(value)
    condition, then, otherwise = value.operands
    return choose(condition, attempt(each, then, function), attempt(each, otherwise, function))


def attempt(function: Callable[..., Value], *arguments: Value) -> Value:
    """The result, or `UNKNOWN`. A branch that no instance takes need not be readable."""
    try:
        return function(*arguments)
    except CppError:
        return UNKNOWN


def same(a: Value, b: Value) -> Value:
    """Whether two types or values are the same."""
    if isinstance(a, Type) and isinstance(b, Type) and a is not b:
        if a.name != b.name or a.arguments is None or b.arguments is None:
            return False
        result: Value = len(a.arguments) == len(b.arguments)
        for x, y in zip(a.arguments, b.arguments, strict=False):
            result = choose(result, same(x, y), False)
        return result
    return apply("==", a, b)
