"""CK's tensor descriptors and index transforms, on symbols.

CK builds a descriptor as a stack of transforms, each of which maps an upper index to a lower one,
down to an offset in memory. Its own implementation is too deep to evaluate, so the functions that
make descriptors are built in. They give formulas for the lengths, for the size of the element
space and for the offset of an index:

>>> tile = strided(Type("ck::Tuple", (4, 128, 8)), Type("ck::Tuple", (1032, 8, 1)))
>>> space_of(tile), offset_of(tile, (1, 2, 0))
(4120, 1048)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, apply, attempt, map_branches
from ck_explorer.cpp.evaluator.templates import Values
from ck_explorer.cpp.evaluator.values import Type, Value, force

#: What is built in here restates these headers, and holds only while they are a known revision's.
DESCRIPTOR_HEADERS = (
    "include/ck/tensor_description/tensor_descriptor.hpp",
    "include/ck/tensor_description/tensor_descriptor_helper.hpp",
)


@dataclass(eq=False, slots=True)
class SymbolicTransform(Type):
    """A map from an upper index, whose lengths are the `arguments`, to a lower index."""

    lower: Callable[..., Values] = field(kw_only=True)


@dataclass(eq=False, slots=True)
class SymbolicDescriptor(Type):
    """A tensor descriptor. Its lengths and offsets are computed only when they are asked for."""

    space: Value = field(kw_only=True)
    lengths: Callable[[], Values] = field(kw_only=True)
    offset: Callable[[Sequence[Value]], Value] = field(kw_only=True)
    is_transformed: bool = field(default=False, kw_only=True)


def _plus(a: Value, b: Value) -> Value:
    if a == 0 or b == 0:
        return b if a == 0 else a
    return apply("+", a, b)


def _times(a: Value, b: Value) -> Value:
    if a == 1 or b == 1:
        return b if a == 1 else a
    return apply("*", a, b)


def _entries(container: Value) -> Values:
    """Return the entries of a `Tuple` or a `Sequence`."""
    if not isinstance(container, Type) or container.arguments is None:
        raise CppError("the lengths of a descriptor are not known")
    return tuple(map(force, container.arguments))


def _dot(index: Sequence[Value], strides: Sequence[Value]) -> Value:
    if len(index) != len(strides):
        raise CppError("an index does not have the dimensions of its descriptor")
    total: Value = 0
    for at, stride in zip(index, strides, strict=True):
        total = _plus(total, _times(at, stride))
    return total


def _packed_strides(lengths: Values) -> Values:
    strides: list[Value] = [1]
    for length in reversed(lengths[1:]):
        strides.insert(0, _times(length, strides[0]))
    return tuple(strides)


def _over_memory(
    lengths: Values, space: Value, strides: Callable[[], Values]
) -> SymbolicDescriptor:
    return SymbolicDescriptor(
        "tensor descriptor",
        space=space,
        lengths=lambda: lengths,
        offset=lambda index: _dot(index, strides()),
    )


def strided(lengths: Value, strides: Value) -> SymbolicDescriptor:
    """Evaluate `make_naive_tensor_descriptor`."""
    own_lengths, own_strides = _entries(lengths), _entries(strides)
    space: Value = 1
    for length, stride in zip(own_lengths, own_strides, strict=True):
        space = apply("+", space, apply("*", apply("-", length, 1), stride))
    return _over_memory(own_lengths, space, lambda: own_strides)


def _aligned(lengths: Value, alignment: Value = 1) -> SymbolicDescriptor:
    """Make a packed descriptor whose innermost rows start at multiples of `alignment`."""
    *outer, last = _entries(lengths)
    row = last
    if alignment != 1:
        steps = apply("/", apply("-", apply("+", last, alignment), 1), alignment)
        row = apply("*", steps, alignment)
    space = reduce(partial(apply, "*"), outer, row)
    if row is not last:
        space = apply("+", apply("-", space, row), last)
    return _over_memory((*outer, last), space, lambda: _packed_strides((*outer, row)))


def _transform(lengths: Values, lower: Callable[..., Values]) -> SymbolicTransform:
    return SymbolicTransform("index transform", lengths, lower=lower)


def _pass_through(length: Value) -> SymbolicTransform:
    return _transform((length,), lambda index: (index,))


def _freeze(index: Value) -> SymbolicTransform:
    return _transform((), lambda: (index,))


def _embed(lengths: Value, strides: Value) -> SymbolicTransform:
    return _transform(_entries(lengths), lambda *index: (_dot(index, _entries(strides)),))


def _unmerge(lengths: Value, *_: Value) -> SymbolicTransform:
    own = _entries(lengths)
    return _transform(own, lambda *index: (_dot(index, _packed_strides(own)),))


def _merge(lengths: Value) -> SymbolicTransform:
    own = _entries(lengths)

    def lower(index: Value) -> Values:
        digits = []
        for stride in _packed_strides(own)[:-1]:
            digits.append(apply("/", index, stride))
            index = apply("%", index, stride)
        return (*digits, index)

    return _transform((reduce(_times, own),), lower)


def _xor(lengths: Value) -> SymbolicTransform:
    return _transform(_entries(lengths), lambda row, column: (row, apply("^", column, row)))


def _xor_with_modulo(lengths: Value) -> SymbolicTransform:
    own = _entries(lengths)

    def lower(row: Value, column: Value) -> Values:
        return row, apply("^", column, apply("%", row, own[1]))

    return _transform(own, lower)


def _unknown(*_: Value) -> Value:
    return UNKNOWN


_TRANSFORMS: dict[str, Callable[..., Value]] = {
    "pass_through_transform": _pass_through,
    "freeze_transform": _freeze,
    "embed_transform": _embed,
    "unmerge_transform": _unmerge,
    "merge_transform": _merge,
    "merge_transform_v3_division_mod": _merge,
    "merge_transform_v4_no_carry": _merge,
    "xor_transform": _xor,
    "xor_with_modulo_transform": _xor_with_modulo,
    # These serve tensors in global memory only, whose offsets nothing asks for.
    "pad_transform": _unknown,
    "right_pad_transform": _unknown,
    "slice_transform": _unknown,
}


def _transformed(lists: Values, below: Value) -> Value:
    """Evaluate `transform_tensor_descriptor`, which gives other indexes to the same elements.

    The `lists` hold the transforms, their lower dimensions and their upper dimensions.
    """
    if not isinstance(below, SymbolicDescriptor):
        return UNKNOWN

    def steps() -> list[tuple[SymbolicTransform, Values, Values]]:
        if len(lists) != 3:
            raise CppError("the dimensions of a transform are not known")
        found = []
        for one, low, up in zip(*map(_entries, lists), strict=False):
            if not isinstance(one, SymbolicTransform):
                raise CppError("an index transform is not evaluated")
            found.append((one, _entries(low), _entries(up)))
        return found

    def lengths() -> Values:
        by_dimension: dict[Value, Value] = {}
        for one, _, up in steps():
            by_dimension.update(zip(up, one.arguments or (), strict=False))
        return _in_order(by_dimension)

    def offset(index: Sequence[Value]) -> Value:
        given: dict[Value, Value] = dict(enumerate(index))
        by_dimension: dict[Value, Value] = {}
        for one, low, up in steps():
            if len(up) != len(one.arguments or ()) or not given.keys() >= set(up):
                raise CppError("an index does not have the dimensions of its descriptor")
            by_dimension.update(zip(low, one.lower(*map(given.get, up)), strict=False))
        return below.offset(_in_order(by_dimension))

    return SymbolicDescriptor(
        below.name, space=below.space, lengths=lengths, offset=offset, is_transformed=True
    )


def _in_order(by_dimension: dict[Value, Value]) -> Values:
    if by_dimension.keys() != set(range(len(by_dimension))):
        raise CppError("the dimensions of a transform are not known")
    return tuple(by_dimension[dimension] for dimension in range(len(by_dimension)))


def _of_descriptor(descriptor: Value, function: Callable[[SymbolicDescriptor], Value]) -> Value:
    """Ask a descriptor something, or each descriptor of a choice."""
    return map_branches(
        descriptor,
        lambda one: attempt(function, one) if isinstance(one, SymbolicDescriptor) else UNKNOWN,
    )


def space_of(descriptor: Value) -> Value:
    """Return the number of elements that a descriptor reaches over."""
    return _of_descriptor(descriptor, lambda one: one.space)


def offset_of(descriptor: Value, index: Sequence[Value]) -> Value:
    """Return the offset of an index, in elements."""
    return _of_descriptor(descriptor, lambda one: one.offset(index))


def member(owner: Value, word: str) -> Value:
    """Give the evaluator the members of a descriptor."""
    if not isinstance(owner, SymbolicDescriptor):
        return None
    if word == "GetElementSpaceSize":
        return lambda: owner.space
    if word == "GetLength":
        return lambda dimension: owner.lengths()[dimension]
    return None


def builtins() -> dict[str, Value]:
    """Return the functions that make descriptors and transforms, by their qualified names."""

    def transform_descriptor(below: Value, *lists: Value) -> Value:
        return map_branches(below, partial(_transformed, lists))

    return {
        "ck::make_naive_tensor_descriptor": strided,
        "ck::make_naive_tensor_descriptor_packed": _aligned,
        "ck::make_naive_tensor_descriptor_aligned": _aligned,
        "ck::transform_tensor_descriptor": transform_descriptor,
        **{f"ck::make_{name}": partial(attempt, make) for name, make in _TRANSFORMS.items()},
    }
