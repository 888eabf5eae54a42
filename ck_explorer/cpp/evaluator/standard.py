"""The language's own types, and the part of the standard library that declarations use."""

from collections.abc import Callable, Sequence

from ck_explorer.cpp.errors import MAX_LIST_LENGTH, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import Symbol, apply, choose, same, symbol
from ck_explorer.cpp.evaluator.templates import Templates
from ck_explorer.cpp.evaluator.values import Place, Template, Type, UnreadableRow, Value

# Each type's size in bytes, and its other spellings.
_ARITHMETIC = {
    "int": ("4", "signed", "signed int", "int32_t"),
    "unsigned": ("4", "unsigned int", "uint32_t", "uint"),
    "long": ("8", "long long", "long int", "int64_t"),
    "unsigned long": ("8", "unsigned long long", "uint64_t", "size_t"),
    "signed char": ("1", "int8_t"),
    "unsigned char": ("1", "uint8_t"),
    "short": ("2", "signed short", "int16_t"),
    "unsigned short": ("2", "uint16_t"),
    "float": ("4",),
    "double": ("8",),
    **dict.fromkeys(("char", "bool"), ("1",)),
    **dict.fromkeys(("void", "auto"), ("0",)),
}
CONSTANT = "std::integral_constant"


def make_tuple(rows: Sequence[Value], places: Sequence[Place]) -> Type:
    if len(rows) > MAX_LIST_LENGTH:
        raise LimitError(f"a tuple has more than {MAX_LIST_LENGTH:,} rows")
    return Type("std::tuple", tuple(rows), places=tuple(places))


TUPLE = Template(lambda rows: make_tuple(rows, [("", 0)] * len(rows)))


def construct(kind: Type, arguments: tuple[Value, ...]) -> Value:
    """`kind(arguments)` or `kind{arguments}`."""
    if kind.name == CONSTANT and kind.arguments:
        return kind.arguments[-1]
    if kind.name == "std::stringstream":
        return symbol("text")
    if kind.name == "std::map":
        return Type(kind.name, arguments)
    if arguments and (kind.name in _ARITHMETIC or kind.name == "std::string"):
        return arguments[0]
    return kind


def _subscript(_: Templates, container: Value, key: Value) -> Value:
    if not isinstance(container, Type) or container.name != "std::map":
        return apply("[]", container, key)
    result: Value = ""
    for known, value in reversed(container.arguments or ()):
        result = choose(same(key, known), value, result)
    return result


def _type_of(evaluator: Templates, value: Value) -> Value:
    return evaluator.intern(type(value).__name__) if isinstance(value, int | float) else value


OPERATIONS: dict[str, Callable[..., Value]] = {
    "[]": _subscript,
    "decltype": _type_of,
    "pointer": lambda evaluator, kind: evaluator.intern("*", (kind,)),
    "sizeof": lambda evaluator, kind: evaluator.sizes.get(kind) or symbol("sizeof", kind),
    "sizeof...": lambda _, pack: len(pack) if isinstance(pack, tuple) else 1,
}


def element(evaluator: Templates, index: Value, rows: Value) -> Value:
    if isinstance(rows, Symbol):
        return symbol("element", rows, index)
    if rows.places:
        evaluator.row = rows.places[index]
        evaluator.looks += 1
    row = rows.arguments[index]
    if isinstance(row, UnreadableRow):
        raise row.error
    return row


def size(rows: Value) -> Value:
    return symbol("size", rows) if isinstance(rows, Symbol) else len(rows.arguments)


def _enable_if(condition: Value, kind: Value) -> Value:
    if not condition:
        raise CppError("enable_if rejects these arguments")
    return kind


def _concatenate(*tuples: Type) -> Type:
    rows = [row for part in tuples for row in part.arguments or ()]
    return make_tuple(rows, [place for part in tuples for place in part.places])


def type_functions(evaluator: Templates, namespace: str) -> dict[str, Value]:
    """The type traits, each as `f<...>::type` or `::value` and as `f_t` or `f_v`."""
    unchanged = ("remove_cvref", "remove_cv", "remove_reference", "remove_const", "decay")
    functions: dict[str, Callable[..., Value]] = {
        **{f"{name}_t": lambda kind: kind for name in unchanged},
        "conditional_t": choose,
        "enable_if_t": lambda test, kind=None: _enable_if(test, kind or evaluator.intern("void")),
        "tuple_element_t": lambda index, rows: element(evaluator, index, rows),
        "tuple_size_v": size,
        "is_same_v": same,
    }
    found: dict[str, Value] = {}
    for name, function in functions.items():
        found[f"{namespace}::{name}"], found[f"{namespace}::{name[:-2]}"] = _both_forms(function)
    return found


def _both_forms(function: Callable[..., Value]) -> tuple[Template, Template]:
    return (
        Template(lambda given: function(*given)),
        Template(lambda given: Type(CONSTANT, (function(*given),))),
    )


def _member(owner: Value, word: str) -> Value:
    if isinstance(owner, Type) and owner.name == CONSTANT and word in ("value", "type"):
        return (owner.arguments or (None,))[-1]
    if isinstance(owner, int | Symbol) and word == "value":
        return owner
    if isinstance(owner, Symbol) and word in ("str", "c_str"):
        return lambda: owner
    return None


def install(evaluator: Templates) -> None:
    def container(name: str) -> Template:
        return Template(lambda given: evaluator.intern(name, given))

    def produces(function: Callable[..., Value]) -> Template:
        return Template(lambda given: lambda *arguments: function(*given, *arguments))

    builtins: dict[str, Value] = {
        "static_cast": produces(lambda kind, value: value),
        "printf": lambda *_: 0,
        "std::tuple": TUPLE,
        "std::tuple_cat": _concatenate,
        "std::get": produces(lambda index, rows: element(evaluator, index, rows)),
        "std::declval": produces(lambda kind: kind),
        "std::make_unique": produces(lambda kind, *_: kind),
        "std::size": len,
        "std::move": lambda value: value,
        "std::to_string": lambda value: value,
        "std::min": lambda *values: apply("min", *values),
        "std::max": lambda *values: apply("max", *values),
        "std::endl": "\n",
        "std::ostringstream": evaluator.intern("std::stringstream"),
        "std::true_type": evaluator.intern(CONSTANT, (evaluator.intern("bool"), True)),
        "std::false_type": evaluator.intern(CONSTANT, (evaluator.intern("bool"), False)),
        **type_functions(evaluator, "std"),
    }
    for name in ("vector", "unique_ptr", "map", "integral_constant"):
        builtins[f"std::{name}"] = container(f"std::{name}")
    for name in ("string", "stringstream", "nullptr_t"):
        builtins[f"std::{name}"] = evaluator.intern(f"std::{name}")
    for name, (size_in_bytes, *spellings) in _ARITHMETIC.items():
        evaluator.sizes[evaluator.intern(name)] = int(size_in_bytes)
        for spelling in (name, *spellings):
            builtins[spelling] = builtins[f"std::{spelling}"] = evaluator.intern(name)
    evaluator.scopes.define(builtins)
    evaluator.members.append(_member)
