"""The language's own names, and the part of the standard library that is built in.

The rest of it is C++, in `library.hpp`.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.interpreter import scalars
from ck_explorer.cpp.interpreter.classes import Object
from ck_explorer.cpp.interpreter.containers import (
    NULL,
    Array,
    ArrayType,
    Pointer,
    PointerType,
    TupleType,
    assign,
    element,
    make_tuple,
)
from ck_explorer.cpp.interpreter.functions import AUTO, NOTHING, VOID
from ck_explorer.cpp.interpreter.operators import OutputStream
from ck_explorer.cpp.interpreter.scalars import BOOL, SCALARS, SIZE, binary, constant_type, type_of
from ck_explorer.cpp.interpreter.values import (
    SubstitutionError,
    Template,
    Type,
    Value,
    Values,
    class_template,
    expect,
    same,
)

#: These calls change no result, and their arguments are not evaluated.
IGNORED = dict.fromkeys(("assert", "printf", "fprintf"), NOTHING)

#: The bytes of the compiler's own types, whose values are never needed.
_EXTENSION_TYPE_BYTES = {
    **dict.fromkeys(("_Float16", "__bf16", "__fp16"), 2),
    **{
        f"{sign}_BitInt({bits})": 1 if bits <= 8 else 4
        for sign in ("", "unsigned ")
        for bits in (4, 6, 8, 19)
    },
}


class TypeTrait(Type):
    """A trait's struct, whose only member is `type`. Without one, it is a failed `enable_if`."""

    def __init__(self, kind: Value) -> None:
        super().__init__("a trait", (kind,))
        self._kind = kind

    def member(self, word: str) -> Value:
        if word != "type" or self._kind is None:
            raise SubstitutionError(f"a trait has no member '{word}'")
        return self._kind


class BuiltinClass(Type):
    """A built-in class whose objects a function makes."""

    def __init__(self, name: str, make: Callable[..., Value]) -> None:
        super().__init__(name)
        self._make = make

    def construct(self, arguments: Values) -> Value:
        return self._make(*arguments)


class Functor:
    """An object of `std::multiplies` or its kin."""

    def __init__(self, function: Callable[..., Value]) -> None:
        self.type, self._function = BuiltinClass("a function object", lambda: self), function

    def __call__(self, *arguments: Value) -> Value:
        return self._function(*arguments)


def _functor(sign: str) -> Template:
    def make(kind: Type = AUTO) -> Type:
        convert, apply = (AUTO if kind is VOID else kind).convert, binary(sign)
        return Functor(lambda a, b: convert(apply(convert(a), convert(b)))).type

    return Template(make)


def function_template(function: Callable[..., Value]) -> Template:
    """Make a function template of a Python function that takes the template arguments first."""
    return Template(lambda *given: partial(function, *given))


def _is_integral(kind: Type) -> bool:
    kind = kind.resolved()
    return isinstance(kind, scalars.Scalar) and not kind.number.is_real


def _is_base_of(base: Type, derived: Type) -> bool:
    return any(same(base, kind) for kind in (derived, *derived.resolved().ancestors))


def _without_pointer(kind: Type) -> Value:
    kind = kind.resolved()
    return kind.arguments[0] if kind.name == "*" and kind.arguments else kind


def _void(*kinds: Type) -> Type:
    for kind in kinds:
        kind.resolved()  # A `decltype` that fails removes the candidate.
    return VOID


def traits(namespace: str) -> dict[str, Value]:
    """Define what CK and the standard library both have: type traits, `move` and their kin.

    Each trait is both `f<...>::type` or `::value`, and `f_t` or `f_v`.
    """
    unchanged = ("remove_cvref", "remove_cv", "remove_reference", "remove_const", "decay")
    types: dict[str, Callable[..., Value]] = {
        **dict.fromkeys(unchanged, lambda kind: kind),
        "remove_pointer": _without_pointer,
        "conditional": lambda test, then, otherwise: then if test else otherwise,
        "enable_if": lambda test, kind=VOID: kind if test else None,
        "tuple_element": lambda index, kind: element(kind.resolved().arguments, index),
    }
    tests: dict[str, Callable[..., bool]] = {
        "is_same": same,
        "is_base_of": _is_base_of,
        "is_pointer": lambda kind: kind.resolved().name == "*",
        "is_integral": _is_integral,
    }
    found: dict[str, Value] = {
        "void_t": Template(_void),
        "declval": function_template(lambda kind: kind.construct(())),
        "forward": function_template(lambda kind, value: value),
        "tuple_size_v": Template(lambda kind: SIZE(len(kind.resolved().kinds))),
        "move": lambda value: value,
        "make_tuple": make_tuple,
        "integral_constant": class_template(scalars.CONSTANT, _constant),
    }
    for name, make in types.items():
        found[name] = Template(lambda *given, make=make: TypeTrait(make(*given)))
        found[f"{name}_t"] = Template(partial(_trait_type, make))
    for name, test in tests.items():
        found[name] = Template(lambda *given, test=test: constant_type(BOOL, test(*given)))
        found[f"{name}_v"] = Template(test)
    return {f"{namespace}::{name}": value for name, value in found.items()}


def _trait_type(make: Callable[..., Value], *given: Value) -> Value:
    return TypeTrait(make(*given)).member("type")


def _constant(_: str, kind: Type, value: Value) -> Type:
    return constant_type(kind.resolved(), value)


def _cast(kind: Type, value: Value) -> Value:
    """Evaluate a named cast. An object that is cast to a class stays the same object."""
    keeps = type(value) is Object and not isinstance(kind.resolved(), scalars.Scalar)
    return value if keeps else kind(value)


def _accumulate(
    first: Pointer, last: Pointer, start: Value, combine: Callable[..., Value] = scalars.add
) -> Value:
    total, kind = start, type_of(start)
    for value in first.until(last):
        total = kind.convert(combine(total, value))
    return total


def _write(values: list[Value], target: Pointer) -> Pointer:
    for value in values:
        assign(target.place(), value)
        target = target.advanced(1)
    return target


def _min_or_max(sign: str) -> Template:
    """Define `std::min` or `std::max`, which take two values or one braced list."""
    beats = binary(sign)

    def choose(kind: Type | None, *values: Value) -> Value:
        listed: Iterable[Value] = expect(values[0], tuple) if len(values) == 1 else values
        if kind is not None:
            listed = map(kind, listed)
        return reduce(lambda best, each: each if beats(each, best) else best, listed)

    return Template(lambda kind=None: partial(choose, kind))


def _algorithms() -> dict[str, Value]:
    methods = Array.METHODS
    return {
        **{name: methods[name] for name in ("begin", "end", "cbegin", "cend", "size")},
        "next": lambda iterator, count=1: iterator.advanced(count),
        "accumulate": _accumulate,
        "copy": lambda first, last, to: _write(first.until(last), to),
        "copy_n": lambda first, count, to: _write(first.until(first.advanced(count)), to),
        "transform": lambda first, last, to, f: _write(list(map(f, first.until(last))), to),
        "fill": lambda first, last, value: _write([value for _ in first.until(last)], first),
        "all_of": lambda first, last, test: all(map(test, first.until(last))),
        "any_of": lambda first, last, test: any(map(test, first.until(last))),
        "none_of": lambda first, last, test: not any(map(test, first.until(last))),
        "min": _min_or_max("<"),
        "max": _min_or_max(">"),
        "abs": lambda value: scalars.subtract(0, value) if value < 0 else value,
        "gcd": lambda a, b: type_of(scalars.add(a, b))(math.gcd(a, b)),
        "lcm": lambda a, b: type_of(scalars.add(a, b))(math.lcm(a, b)),
        "floor": lambda value: float(math.floor(value)),
        "ceil": lambda value: float(math.ceil(value)),
        "sqrt": math.sqrt,
        "multiplies": _functor("*"),
        "plus": _functor("+"),
    }


def builtins() -> dict[str, Value]:
    """Return the built-ins by their qualified names."""
    numbers = {spelling: SCALARS[kind.name] for spelling, kind in arithmetic.SPELLINGS.items()}
    numbers["ushort"] = SCALARS["unsigned short"]
    stream = OutputStream()
    std: dict[str, Value] = {
        **numbers,
        **_algorithms(),
        **{name: class_template(f"std::{name}", ArrayType) for name in ("vector", "queue")},
        "array": class_template("std::array", ArrayType, lambda *v: (type_of(v[0]), len(v))),
        **dict.fromkeys(("string", "string_view"), scalars.STRING),
        **dict.fromkeys(("cout", "cerr"), stream),
        **dict.fromkeys(
            ("stringstream", "ostringstream"), BuiltinClass("a stream", lambda: stream)
        ),
        "tuple": class_template("tuple", TupleType, lambda *values: tuple(map(type_of, values))),
        "to_string": str,
        "get": function_template(lambda index, elements: element(elements, index)),
        "unique_ptr": Template(PointerType),
        "make_unique": function_template(lambda kind, *values: Pointer([kind(*values)], 0)),
    }
    casts = (f"{name}_cast" for name in ("static", "dynamic", "reinterpret", "const"))
    return {
        **numbers,
        **{name: Type(name, None, size) for name, size in _EXTENSION_TYPE_BYTES.items()},
        **dict.fromkeys(casts, function_template(_cast)),
        "auto": AUTO,
        "concept": BOOL,
        "__builtin_expect": lambda value, _: value,
        "void": VOID,
        "nullptr": NULL,
        "__builtin_clz": lambda value: 32 - arithmetic.UNSIGNED.wrap(value).bit_length(),
        **{f"std::{name}": value for name, value in std.items()},
        **traits("std"),
    }
