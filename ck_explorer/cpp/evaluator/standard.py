"""The language's own types, and the part of the standard library that declarations use.

A built-in function may assume that its arguments have the annotated types. The evaluator turns the
Python error of a call that breaks them into a `CppError`.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.errors import MAX_LIST_LENGTH, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import apply, as_bool, choose, is_number, same, symbol
from ck_explorer.cpp.evaluator.templates import Templates, Values
from ck_explorer.cpp.evaluator.values import (
    Place,
    Symbol,
    TemplateName,
    Type,
    UnreadableRow,
    Value,
    builtin_template,
)

CONSTANT = "std::integral_constant"
_UNCHANGED_TYPES = ("remove_cvref", "remove_cv", "remove_reference", "remove_const", "decay")


def make_tuple(rows: Sequence[Value], places: Sequence[Place]) -> Type:
    if len(rows) > MAX_LIST_LENGTH:
        raise LimitError(f"a tuple has more than {MAX_LIST_LENGTH:,} rows")
    return Type("std::tuple", tuple(rows), places=tuple(places))


TUPLE = TemplateName(lambda rows: make_tuple(rows, [("", 0)] * len(rows)))


def cast(kind: Value, value: Value) -> Value:
    """Evaluate `static_cast<kind>(value)`. Only a cast to an arithmetic type changes a value."""
    if not isinstance(kind, Type) or kind.name not in arithmetic.TYPES:
        return value
    if is_number(value):
        return arithmetic.TYPES[kind.name].convert(value)
    if kind.name == "bool" and isinstance(value, Symbol):
        return as_bool(value)
    return value


def construct(kind: Type, arguments: Values) -> Value:
    """Evaluate `kind(arguments)` or `kind{arguments}`."""
    if kind.name == CONSTANT and kind.arguments:
        return kind.arguments[-1]
    if kind.name == "std::stringstream":
        return symbol("text")
    if kind.name == "std::map":
        return Type(kind.name, arguments)
    if arguments and (kind.name in arithmetic.TYPES or kind.name in ("auto", "std::string")):
        return cast(kind, arguments[0])
    return kind


def size_of(evaluator: Templates, operand: Value) -> Value:
    """Evaluate `sizeof`, of a type or of a number."""
    kind = _type_of(evaluator, operand)
    if isinstance(kind, Type) and evaluator.sizes.get(kind):
        return arithmetic.UNSIGNED_LONG.convert(evaluator.sizes[kind])
    return symbol("sizeof", kind)


def _subscript(_: Templates, container: Value, key: Value) -> Value:
    if not isinstance(container, Type) or container.name != "std::map":
        return apply("[]", container, key)
    result: Value = ""
    for entry in reversed(container.arguments or ()):
        if not isinstance(entry, tuple) or len(entry) != 2:
            raise CppError("an entry of a map is no pair")
        result = choose(same(key, entry[0]), entry[1], result)
    return result


def _type_of(evaluator: Templates, value: Value) -> Value:
    if is_number(value):
        return evaluator.intern(arithmetic.TYPE_OF_HOLDER[type(value)].name)
    return value


def _pack_size(_: Templates, pack: Value) -> Value:
    return arithmetic.UNSIGNED_LONG.convert(len(pack) if isinstance(pack, tuple) else 1)


#: The operators that need more than their operands' values. Each takes the evaluator first.
OPERATIONS: dict[str, Callable[..., Value]] = {
    "[]": _subscript,
    "decltype": _type_of,
    "pointer": lambda evaluator, kind: evaluator.intern("*", (kind,)),
    "sizeof": size_of,
    "sizeof...": _pack_size,
}


def element(evaluator: Templates, index: int, rows: Type | Symbol) -> Value:
    """Read one row of a tuple, and note its place."""
    if isinstance(rows, Symbol):
        return symbol("element", rows, index)
    if rows.places:
        evaluator.row = rows.places[index]
        evaluator.row_reads += 1
    row = (rows.arguments or ())[index]
    if isinstance(row, UnreadableRow):
        raise row.error
    return row


def size(rows: Type | Symbol) -> Value:
    """Count the rows of a tuple."""
    if isinstance(rows, Symbol):
        return symbol("size", rows)
    if rows.arguments is None:
        raise CppError(f"{rows.name} is no tuple")
    return len(rows.arguments)


def _enable_if(evaluator: Templates, condition: Value, kind: Value = None) -> Value:
    if not condition:
        raise CppError("enable_if rejects these arguments")
    return kind or evaluator.intern("void")


def _concatenate(*tuples: Type) -> Type:
    rows = [row for part in tuples for row in part.arguments or ()]
    return make_tuple(rows, [place for part in tuples for place in part.places])


def type_functions(evaluator: Templates, namespace: str) -> dict[str, Value]:
    """Define the type traits, each as `f<...>::type` or `::value` and as `f_t` or `f_v`."""
    functions: dict[str, Callable[..., Value]] = {
        **{f"{name}_t": _identity for name in _UNCHANGED_TYPES},
        "conditional_t": choose,
        "enable_if_t": partial(_enable_if, evaluator),
        "tuple_element_t": partial(element, evaluator),
        "tuple_size_v": size,
        "is_same_v": same,
    }
    found: dict[str, Value] = {}
    for name, function in functions.items():
        found[f"{namespace}::{name}"] = builtin_template(function)
        found[f"{namespace}::{name[:-2]}"] = builtin_template(partial(_as_struct, function))
    return found


def _identity(value: Value) -> Value:
    return value


def _as_struct(function: Callable[..., Value], *given: Value) -> Type:
    return Type(CONSTANT, (function(*given),))


def _function_template(function: Callable[..., Value]) -> TemplateName:
    """Make a function template of a Python function that takes the template arguments first."""
    return TemplateName(lambda given: partial(function, *given))


def _member(owner: Value, word: str) -> Value:
    if isinstance(owner, Type) and owner.name == CONSTANT and word in ("value", "type"):
        return owner.arguments[-1] if owner.arguments else None
    if isinstance(owner, int | Symbol) and word == "value":
        return owner
    if isinstance(owner, Symbol) and word in ("str", "c_str"):
        return lambda: owner
    return None


def install(evaluator: Templates) -> None:
    """Define the built-in names in an evaluator."""
    intern = evaluator.intern

    def integral_constant(kind: Value, value: Value) -> Type:
        return intern(CONSTANT, (kind, cast(kind, value)))

    builtins: dict[str, Value] = {
        "static_cast": _function_template(cast),
        "printf": lambda *_: 0,
        "void": intern("void"),
        "auto": intern("auto"),
        "std::tuple": TUPLE,
        "std::tuple_cat": _concatenate,
        "std::get": _function_template(partial(element, evaluator)),
        "std::declval": _function_template(_identity),
        "std::make_unique": _function_template(lambda kind, *_: kind),
        "std::size": len,
        "std::move": _identity,
        "std::to_string": _identity,
        "std::min": partial(apply, "min"),
        "std::max": partial(apply, "max"),
        "std::endl": "\n",
        "std::ostringstream": intern("std::stringstream"),
        "std::integral_constant": builtin_template(integral_constant),
        "std::true_type": integral_constant(intern("bool"), True),
        "std::false_type": integral_constant(intern("bool"), False),
        **type_functions(evaluator, "std"),
    }
    for name in ("std::vector", "std::unique_ptr", "std::map"):
        builtins[name] = TemplateName(partial(intern, name))
    for name in ("std::string", "std::stringstream", "std::nullptr_t"):
        builtins[name] = intern(name)
    for spelling, kind in arithmetic.SPELLINGS.items():
        builtins[spelling] = builtins[f"std::{spelling}"] = intern(kind.name)
        evaluator.sizes[intern(kind.name)] = kind.size
    evaluator.scopes.define(builtins)
    evaluator.members.append(_member)
