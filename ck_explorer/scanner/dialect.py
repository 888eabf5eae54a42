"""What the C++ evaluator must be told of CK: its scalar types and its own small library."""

from collections.abc import Callable
from functools import partial

from ck_explorer.cpp.errors import MAX_LIST_LENGTH, LimitError
from ck_explorer.cpp.evaluator import standard
from ck_explorer.cpp.evaluator.expressions import Evaluator
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, Symbol, apply, attempt, symbol
from ck_explorer.cpp.evaluator.values import Template, Type, Value
from ck_explorer.reflect.spelling import SCALARS, TYPE_BYTES

INSTANCES = "ck::tensor_operation::device::instance"

#: The host pass of a build for every GPU and data type.
DEFAULT_DEFINES = dict.fromkeys(
    (
        *(f"CK_ENABLE_{t}" for t in ("INT8", "FP8", "BF8", "FP16", "BF16", "FP32", "FP64", "TF32")),
        *("DL_KERNELS", "CK_ENABLE_DL_KERNELS", "DPP_KERNELS", "CK_ENABLE_DPP_KERNELS"),
        *(f"CK_USE_{t}" for t in ("XDL", "WMMA", "GFX94", "WMMA_FP8", "OCP_FP8", "FNUZ_FP8")),
        *("CK_USE_NATIVE_MX_SUPPORT", "CK_GFX950_SUPPORT", "CK_TIME_KERNEL"),
    ),
    "1",
)

# CK defines these by compiler extensions, differently from one version to the next.
_SCALARS = ("half_t", "bhalf_t", "f8_t", "bf8_t", "tf32_t", "int4_t", "f4_t", "f6_t", "bf6_t")
_MOST_TENSORS = 8


def install(evaluator: Evaluator) -> None:
    def number(given: tuple[Value, ...]) -> Type:
        return evaluator.intern(standard.CONSTANT, (evaluator.intern("int"), given[-1]))

    def static_for(given: tuple[Value, ...]) -> Value:
        return lambda: partial(_static_for, evaluator, *given)

    def is_detected(given: tuple[Value, ...]) -> Type:
        test, *arguments = given
        found = attempt(test.instantiate, (*arguments,))
        symbolic = any(isinstance(argument, Symbol) for argument in arguments)
        return Type(standard.CONSTANT, (found if symbolic else found is not UNKNOWN,))

    def every_nth(given: tuple[Value, ...]) -> Type:
        rows, step, first = given
        return standard.make_tuple(rows.arguments[first::step], rows.places[first::step])

    evaluator.scopes.define(
        {
            **{f"ck::{name}": evaluator.intern(f"ck::{name}") for name in _SCALARS},
            "_Float16": evaluator.intern("ck::half_t"),
            "ushort": evaluator.intern("ck::bhalf_t"),
            **standard.type_functions(evaluator, "ck"),
            **{f"ck::math::{name}": partial(apply, name) for name in ("min", "max", "gcd", "lcm")},
            "ck::make_tuple": lambda *values: Type("ck::Tuple", values),
            "ck::type_list": standard.TUPLE,
            "ck::Number": Template(number),
            "ck::declval": Template(lambda given: lambda: given[0]),
            "ck::static_for": Template(static_for),
            "ck::is_detected": Template(is_detected),
            "ck::util::filter_tuple_by_modulo_t": Template(every_nth),
        }
    )
    for name in _SCALARS:
        evaluator.sizes[evaluator.intern(f"ck::{name}")] = TYPE_BYTES[SCALARS[f"ck::{name}"]]
    evaluator.members.append(partial(_member, evaluator))


def _static_for(
    evaluator: Evaluator, first: int, stop: Value, step: int, body: Callable[[int], Value]
) -> None:
    if isinstance(stop, Symbol):
        for index in range(first, _MOST_TENSORS, step):
            evaluator.only_if(apply("<", index, stop), body, index)
        return
    if len(range(first, stop, step)) > MAX_LIST_LENGTH:
        raise LimitError(f"a static_for has more than {MAX_LIST_LENGTH:,} steps")
    for index in range(first, stop, step):
        body(index)


def _member(evaluator: Evaluator, owner: Value, word: str) -> Value:
    """The members of tuples and sequences, and of a type that is still a symbol."""
    is_symbol = isinstance(owner, Symbol) and owner is not UNKNOWN
    if is_symbol or (isinstance(owner, Type) and owner.name in ("ck::Tuple", "ck::Sequence")):
        if word == "At":
            return lambda i: evaluator.construct(standard.element(evaluator, i, owner), ())
        if word == "IsTuple":
            return lambda: symbol("is_tuple", owner) if is_symbol else owner.name == "ck::Tuple"
        if word == "Size":
            return lambda: standard.size(owner)
    if is_symbol and word == "name":
        return owner
    if is_symbol and word == "GetTypeString":
        return lambda: symbol("type_string", owner)
    return None
