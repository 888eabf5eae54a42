"""CK's tensor descriptors and index transforms, which are built in for speed.

A descriptor is its lengths, the size of its element space, and the offset of an index. Lengths are
added and multiplied in their own types, as in CK, so that they overflow where CK's do.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from types import MappingProxyType
from typing import ClassVar

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import Object
from ck_explorer.cpp.interpreter.containers import Methods, Tuple, element
from ck_explorer.cpp.interpreter.program import Program
from ck_explorer.cpp.interpreter.scalars import (
    INT,
    LONG,
    Constant,
    add,
    binary,
    constant_type,
    multiply,
    subtract,
    type_of,
)
from ck_explorer.cpp.interpreter.statements import FAULTS
from ck_explorer.cpp.interpreter.templates import Scope
from ck_explorer.cpp.interpreter.values import Opaque, Type, Value, Values, spend
from ck_explorer.rules.support.host.utility import Sequence, items

#: The lower index of an upper one.
Lowering = Callable[..., list[int]]
_ONE, _LONG_ONE = Constant(1), constant_type(LONG, 1).construct(())


@dataclass(eq=False, slots=True)
class Transform:
    """A map from an upper index, which has these lengths, to a lower one."""

    lengths: Values
    lower: Lowering | None = None

    type: ClassVar[Type] = Type("an index transform")
    METHODS: ClassVar[Methods] = MappingProxyType({"GetUpperLengths": lambda t: Tuple(t.lengths)})


@dataclass(eq=False, slots=True)
class Descriptor:
    """`steps` are the transforms over `below`, each with its lower and its upper dimensions."""

    lengths: Values
    space: Value
    steps: tuple[Values, Values, Values] = ((), (), ())
    below: "Descriptor | None" = None

    @property
    def type(self) -> Type:
        return _descriptor_type(*map(type_of, (self.space, *self.lengths)))

    def offset(self, index: Value) -> int:
        lower: dict[int, int] = {}
        for transform, low, up in zip(*self.steps, strict=True):
            spend(1)
            if type(transform) is not Transform or transform.lower is None:
                raise CppError("an offset through this transform is not evaluated")
            lower.update(zip(low, transform.lower(*(index[at] for at in up)), strict=True))
        offset: int = INT.convert(self.below.offset(lower) if self.below else lower[0])
        return offset

    METHODS: ClassVar[Methods] = MappingProxyType(
        {
            "GetLength": lambda descriptor, index: element(descriptor.lengths, index),
            "GetLengths": lambda descriptor: Sequence(map(int, descriptor.lengths)),
            "GetElementSize": lambda descriptor: _product(descriptor.lengths),
            "GetElementSpaceSize": lambda descriptor: descriptor.space,
            "GetNumOfDimension": lambda descriptor: len(descriptor.lengths),
            "GetNumOfVisibleDimension": lambda descriptor: len(descriptor.lengths),
            "CalculateOffset": offset,
        }
    )


class _DescriptorType(Type):
    def __init__(self, *kinds: Type) -> None:
        super().__init__("ck::TensorDescriptor", kinds)

    def construct(self, arguments: Values) -> Value:
        if arguments:
            (given,) = arguments
            return given if type(given) is Descriptor else self.lacks("conversion")
        space, *lengths = (kind.construct(()) for kind in self.arguments or ())
        return Descriptor(tuple(lengths), space)


_descriptor_type = lru_cache(maxsize=1 << 10)(_DescriptorType)


def _product(lengths: Value, start: Value = _ONE) -> Value:
    return reduce(multiply, lengths, start)


def _strides(lengths: Value) -> list[Value]:
    return [_product(lengths[at + 1 :]) for at in range(len(lengths))]


def _embed(lengths: Value, strides: Value) -> Transform:
    strides = tuple(strides)
    return Transform(
        tuple(items(lengths)),
        lambda *index: [sum(i * s for i, s in zip(index, strides, strict=True))],
    )


def _unmerge(lengths: Value, *_: Value) -> Transform:
    own = tuple(items(lengths))
    return Transform(
        own, lambda *index: [sum(i * s for i, s in zip(index, _strides(own), strict=True))]
    )


def _merge(lengths: Value) -> Transform:
    own = tuple(items(lengths))

    def lower(index: int) -> list[int]:
        digits = []
        for stride in _strides(own):
            digit, index = divmod(index, stride)
            digits.append(digit)
        return digits

    return Transform((_product(own),), lower)


def _shifted(length: Value, shift: Value = 0) -> Transform:
    return Transform((length,), lambda index: [index + shift])


_TRANSFORMS: dict[str, Callable[..., Transform]] = {
    "pass_through_transform": _shifted,
    "pad_transform": lambda length, left, right, *_: _shifted(add(add(length, left), right), -left),
    "left_pad_transform": lambda length, left, *_: _shifted(add(length, left), -left),
    "right_pad_transform": lambda length, right, *_: _shifted(add(length, right)),
    "slice_transform": lambda _, begin, end: _shifted(subtract(end, begin), begin),
    "embed_transform": _embed,
    "unmerge_transform": _unmerge,
    "merge_transform_v1_carry_check": _merge,
    "merge_transform_v2_magic_division": _merge,
    "merge_transform_v3_division_mod": _merge,
    "merge_transform": _merge,
    "freeze_transform": lambda index: Transform((), lambda: [index]),
    "insert_transform": lambda length: Transform((length,), lambda _: []),
    "xor_transform": lambda lengths: Transform(tuple(lengths), lambda a, b: [a, a ^ b]),
    "xor_with_modulo_transform": lambda lengths: Transform(
        own := tuple(lengths), lambda a, b: [a, a % own[1] ^ b]
    ),
}


def _over_memory(transform: Transform, space: Value) -> Descriptor:
    steps = (transform,), ((0,),), (range(len(transform.lengths)),)
    return Descriptor(transform.lengths, space, steps)


def _naive(lengths: Value, strides: Value) -> Descriptor:
    space = _LONG_ONE
    for length, stride in zip(lengths, strides, strict=True):
        space = add(space, multiply(subtract(length, _ONE), stride))
    return _over_memory(_embed(lengths, strides), space)


def _packed(lengths: Value) -> Descriptor:
    return _over_memory(_unmerge(lengths), _product(lengths, _LONG_ONE))


def _aligned(lengths: Value, alignment: Value) -> Descriptor:
    whole = binary("/")(subtract(add(lengths[-1], alignment), _ONE), alignment)
    return _naive(lengths, _strides([*lengths[:-1], multiply(alignment, whole)]))


def _upper_lengths(transform: Value) -> Value:
    """Those of a built-in transform, or of one that runs from the source."""
    if type(transform) is Object:
        return transform["GetUpperLengths"].call(transform, [])
    return transform.lengths


def _transformed(below: Descriptor, transforms: Value, lower: Value, upper: Value) -> Descriptor:
    lengths: dict[int, Value] = {}
    for transform, dimensions in zip(transforms, upper, strict=True):
        lengths.update(zip(dimensions, _upper_lengths(transform), strict=True))
    steps = tuple(transforms), tuple(lower), tuple(upper)
    return Descriptor(tuple([lengths[at] for at in range(len(lengths))]), below.space, steps, below)


def yield_to_edits(program: Program, scope: Scope) -> None:
    """Run each transform from the source from now on, if it differs from ours on a sample."""
    pair, numbers = Tuple([5, 7]), (13, 3, 11)
    for name, make in _TRANSFORMS.items():
        with suppress(CppError, *FAULTS):
            own = program.declared(f"ck::make_{name}", scope)
            count = sum(not each.default for each in own.found[0][0].parsed.parameters)
            sample = (pair, pair) if re.search("embed|merge|xor", name) else numbers
            if list(_upper_lengths(own(*sample[:count]))) != list(make(*sample[:count]).lengths):
                program.replace({f"ck::make_{name}": own})


def builtins() -> dict[str, Value]:
    """By their qualified names."""
    # A tile map holds an adaptor, and only a kernel asks it anything.
    adaptor = Opaque(Type("a tensor adaptor"))
    return {
        **{f"ck::make_{name}": make for name, make in _TRANSFORMS.items()},
        "ck::make_naive_tensor_descriptor": _naive,
        "ck::make_naive_tensor_descriptor_packed": _packed,
        "ck::make_naive_tensor_descriptor_aligned": _aligned,
        "ck::transform_tensor_descriptor": _transformed,
        "ck::make_single_stage_tensor_adaptor": lambda *_: adaptor,
        "ck::chain_tensor_adaptors": lambda *_: adaptor,
    }
