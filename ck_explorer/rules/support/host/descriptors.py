"""CK's tensor descriptors and index transforms, which are built in for speed.

A descriptor is its lengths, the size of its element space, and the offset of an index. Lengths are
added and multiplied in their own types, as in CK, so that they overflow where CK's do.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from collections.abc import Sequence as SequenceOf
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from types import MappingProxyType
from typing import ClassVar, NamedTuple

from ck_explorer.cpp import arithmetic
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import Object
from ck_explorer.cpp.interpreter.containers import Tuple, element
from ck_explorer.cpp.interpreter.functions import Overloads
from ck_explorer.cpp.interpreter.program import Program
from ck_explorer.cpp.interpreter.scalars import (
    LONG,
    Constant,
    add,
    constant_type,
    divide,
    multiply,
    subtract,
    type_of,
)
from ck_explorer.cpp.interpreter.templates import Scope
from ck_explorer.cpp.interpreter.values import (
    BUILTIN_ERRORS,
    Methods,
    Opaque,
    Type,
    Value,
    Values,
    expect,
    spend,
)
from ck_explorer.rules.support.host.utility import Sequence, items

_Lengths = SequenceOf[int]
_ONE = Constant(1)
_LONG_ONE = expect(constant_type(LONG, 1).construct(()), int)


@dataclass(eq=False, slots=True)
class Transform:
    """A map from an upper index, which has these lengths, to a lower one."""

    lengths: tuple[int, ...]
    lower: Callable[..., list[int]]

    type: ClassVar[Type] = Type("an index transform")
    METHODS: ClassVar[Methods] = MappingProxyType({"GetUpperLengths": lambda t: Tuple(t.lengths)})


class _Steps(NamedTuple):
    """The transforms of one descriptor, each with its lower and its upper dimensions."""

    transforms: Values = ()
    lower: tuple[Iterable[int], ...] = ()
    upper: tuple[Iterable[int], ...] = ()


@dataclass(eq=False, slots=True)
class Descriptor:
    """A tensor descriptor, as transforms over the descriptor `below` it or over memory."""

    lengths: tuple[int, ...]
    space: int
    steps: _Steps
    below: "Descriptor | None" = None

    @property
    def type(self) -> Type:
        return _descriptor_type(*map(type_of, (self.space, *self.lengths)))

    def offset(self, index: SequenceOf[int] | Mapping[int, int]) -> int:
        lower: dict[int, int] = {}
        for transform, low, up in zip(*self.steps, strict=True):
            spend(1)
            if type(transform) is not Transform:
                raise CppError("an offset through this transform is not evaluated")
            lower.update(zip(low, transform.lower(*(index[at] for at in up)), strict=True))
        return arithmetic.INT.wrap(self.below.offset(lower) if self.below else lower[0])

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
    """The type of a descriptor, which is that of its space and of each of its lengths."""

    def __init__(self, *kinds: Type) -> None:
        super().__init__("ck::TensorDescriptor", kinds)
        self._kinds = kinds

    def construct(self, arguments: Values) -> Value:
        if arguments:
            (given,) = arguments
            return given if type(given) is Descriptor else self.lacks("conversion")
        space, *lengths = (expect(kind.construct(()), int) for kind in self._kinds)
        return Descriptor(tuple(lengths), space, _Steps())


_descriptor_type = lru_cache(maxsize=1 << 10)(_DescriptorType)


def _product(lengths: _Lengths, start: int = _ONE) -> int:
    return reduce(multiply, lengths, start)


def _strides(lengths: _Lengths) -> list[int]:
    return [_product(lengths[at + 1 :]) for at in range(len(lengths))]


def _dot(index: _Lengths, strides: _Lengths) -> int:
    return sum(at * stride for at, stride in zip(index, strides, strict=True))


def _embed(lengths: _Lengths, strides: _Lengths) -> Transform:
    own_strides = tuple(strides)
    return Transform(items(lengths), lambda *index: [_dot(index, own_strides)])


def _unmerge(lengths: _Lengths, *_: Value) -> Transform:
    own = items(lengths)
    return Transform(own, lambda *index: [_dot(index, _strides(own))])


def _merge(lengths: _Lengths) -> Transform:
    own = items(lengths)

    def lower(index: int) -> list[int]:
        digits = []
        for stride in _strides(own):
            digit, index = divmod(index, stride)
            digits.append(digit)
        return digits

    return Transform((_product(own),), lower)


def _shifted(length: int, shift: int = 0) -> Transform:
    return Transform((length,), lambda index: [index + shift])


def _xor_with_modulo(lengths: _Lengths) -> Transform:
    own = tuple(lengths)
    return Transform(own, lambda row, column: [row, row % own[1] ^ column])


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
    "xor_with_modulo_transform": _xor_with_modulo,
}


def _over_memory(transform: Transform, space: int) -> Descriptor:
    steps = _Steps((transform,), ((0,),), (range(len(transform.lengths)),))
    return Descriptor(transform.lengths, space, steps)


def _naive(lengths: _Lengths, strides: _Lengths) -> Descriptor:
    space = _LONG_ONE
    for length, stride in zip(lengths, strides, strict=True):
        space = add(space, multiply(subtract(length, _ONE), stride))
    return _over_memory(_embed(lengths, strides), space)


def _packed(lengths: _Lengths) -> Descriptor:
    return _over_memory(_unmerge(lengths), _product(lengths, _LONG_ONE))


def _aligned(lengths: _Lengths, alignment: int) -> Descriptor:
    whole = divide(subtract(add(lengths[-1], alignment), _ONE), alignment)
    return _naive(lengths, _strides([*lengths[:-1], multiply(alignment, whole)]))


def _upper_lengths(transform: Value) -> _Lengths:
    """Return the upper lengths of a built-in transform, or of one that runs from the source."""
    if type(transform) is Transform:
        return transform.lengths
    own = expect(transform, Object)
    return expect(own.type.function("GetUpperLengths").call(own, []), list)


def _transformed(
    below: Descriptor,
    transforms: Iterable[Value],
    lower: Iterable[Sequence],
    upper: Iterable[Sequence],
) -> Descriptor:
    steps = _Steps(tuple(transforms), tuple(lower), tuple(upper))
    lengths: dict[int, int] = {}
    for transform, dimensions in zip(steps.transforms, steps.upper, strict=True):
        lengths.update(zip(dimensions, _upper_lengths(transform), strict=True))
    return Descriptor(tuple([lengths[at] for at in range(len(lengths))]), below.space, steps, below)


def yield_to_edits(program: Program, scope: Scope) -> None:
    """Run each transform from the source from now on, if it differs from ours on a sample."""
    pair, numbers = Tuple([5, 7]), (13, 3, 11)
    for name, make in _TRANSFORMS.items():
        with suppress(CppError, *BUILTIN_ERRORS):
            own = expect(program.declared(f"ck::make_{name}", scope), Overloads)
            first_overload, _ = own.found[0]
            count = sum(not parameter.default for parameter in first_overload.parsed.parameters)
            sample = (pair, pair) if re.search("embed|merge|xor", name) else numbers
            if list(_upper_lengths(own(*sample[:count]))) != list(make(*sample[:count]).lengths):
                program.replace({f"ck::make_{name}": own})


def builtins() -> dict[str, Value]:
    """Return the built-ins by their qualified names."""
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
