"""What the C++ evaluator must be told of CK: its scalar types and its own small library."""

from functools import partial

from ck_explorer.cpp.errors import MAX_LIST_LENGTH, LimitError
from ck_explorer.cpp.evaluator import standard
from ck_explorer.cpp.evaluator.execution import Closure
from ck_explorer.cpp.evaluator.expressions import Evaluator
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, apply, attempt, symbol
from ck_explorer.cpp.evaluator.values import Symbol, TemplateName, Type, Value, builtin_template
from ck_explorer.reflect.spelling import SCALARS, TYPE_BYTES

INSTANCES = "ck::tensor_operation::device::instance"

#: These macros give the host pass of a build for every GPU and data type.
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
    """Define CK's built-in names in an evaluator."""
    intern = evaluator.intern

    def number(value: Value) -> Type:
        return intern(standard.CONSTANT, (intern("int"), standard.cast(intern("int"), value)))

    def static_for(first: int, stop: int | Symbol, step: int) -> Value:
        return lambda: partial(_static_for, evaluator, first, stop, step)

    evaluator.scopes.define(
        {
            **{f"ck::{name}": intern(f"ck::{name}") for name in _SCALARS},
            "_Float16": intern("ck::half_t"),
            "ushort": intern("ck::bhalf_t"),
            **standard.type_functions(evaluator, "ck"),
            **{f"ck::math::{name}": partial(apply, name) for name in ("min", "max", "gcd", "lcm")},
            "ck::make_tuple": _make_tuple,
            "ck::tie": _make_tuple,
            "ck::type_list": standard.TUPLE,
            "ck::Number": builtin_template(number),
            "ck::declval": builtin_template(lambda kind: lambda: kind),
            "ck::static_for": builtin_template(static_for),
            "ck::is_detected": builtin_template(_is_detected),
            "ck::util::filter_tuple_by_modulo_t": builtin_template(_every_nth),
        }
    )
    for name in _SCALARS:
        evaluator.sizes[intern(f"ck::{name}")] = TYPE_BYTES[SCALARS[f"ck::{name}"]]
    evaluator.members.append(partial(_member, evaluator))


def _make_tuple(*values: Value) -> Type:
    return Type("ck::Tuple", values)


def _is_detected(test: TemplateName, *arguments: Value) -> Type:
    found = attempt(test.instantiate, arguments)
    if any(isinstance(argument, Symbol) for argument in arguments):
        return Type(standard.CONSTANT, (found,))
    return Type(standard.CONSTANT, (found is not UNKNOWN,))


def _every_nth(rows: Type, step: int, first: int) -> Type:
    return standard.make_tuple((rows.arguments or ())[first::step], rows.places[first::step])


def _static_for(
    evaluator: Evaluator, first: int, stop: int | Symbol, step: int, body: Closure
) -> None:
    if isinstance(stop, Symbol):
        # The loop is over the D tensors, whose number is an argument.
        for index in range(first, _MOST_TENSORS, step):
            evaluator.only_if(apply("<", index, stop), body, index)
        return
    if len(range(first, stop, step)) > MAX_LIST_LENGTH:
        raise LimitError(f"a static_for has more than {MAX_LIST_LENGTH:,} steps")
    for index in range(first, stop, step):
        body(index)


def _member(evaluator: Evaluator, owner: Value, word: str) -> Value:
    """Give the members of tuples and sequences, and of a type that is still a symbol."""
    if isinstance(owner, Symbol) and owner is not UNKNOWN:
        if word == "name":
            return owner
        if word == "GetTypeString":
            return lambda: symbol("type_string", owner)
        if word == "IsTuple":
            return lambda: symbol("is_tuple", owner)
    elif not isinstance(owner, Type) or owner.name not in ("ck::Tuple", "ck::Sequence"):
        return None
    elif word == "IsTuple":
        return lambda: owner.name == "ck::Tuple"
    if word == "At":
        return lambda index: evaluator.construct(standard.element(evaluator, index, owner), ())
    if word == "Size":
        return lambda: standard.size(owner)
    return None
