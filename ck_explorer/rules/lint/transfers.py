"""Rules about the copies of A and B from global memory to LDS."""

from dataclasses import replace
from functools import partial
from itertools import chain
from math import prod

from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.lds import tile_bytes
from ck_explorer.reflect.roles import OPERANDS
from ck_explorer.rules.lint.copies import (
    WIDTHS,
    bypasses_lds,
    c_copy,
    clusters,
    misordered,
    operand_copies,
    uncovered_window,
    uneven_slices,
)
from ck_explorer.rules.lint.faults import Fault, Faults, choices, divisors, stated, times

_DIRECT_BYTES = (4, 12, 16)
_K1_AXIS = 2


def cluster_tile(kernel: Gridwise) -> Faults:
    """Check that the thread clusters of A and B cover their tiles exactly.

    The rule restates `ThreadGroupTensorSliceTransfer_v4r1` in
    thread_group_tensor_slice_transfer_v4r1.hpp, and `BlockwiseTensorSliceTransfer_v5r1` in
    blockwise_tensor_slice_transfer_v5r1.hpp.
    """
    if not kernel.number("direct_load", 0):
        for copy in operand_copies(kernel).values():
            yield from uncovered_window(kernel, copy)


def cluster_threads(kernel: Gridwise) -> Faults:
    """Check that no thread cluster has more threads than the block.

    The rule restates `GetNumOfThread` in thread_group_tensor_slice_transfer_v4r1.hpp.
    """
    for copy in (*operand_copies(kernel).values(), *c_copy(kernel)):
        if prod(copy.cluster) > kernel.number("block_size"):
            yield Fault(
                f"{stated(kernel, copy.role)} has {prod(copy.cluster):,} threads, "
                f"but BlockSize is {kernel.number('block_size')}.",
                partial(clusters, kernel, copy),
                copy.tensor,
            )


def axis_order(kernel: Gridwise) -> Faults:
    """Check that each order of axes is a permutation.

    The rule restates `is_valid_sequence_map` in container_helper.hpp.
    """
    for side, copy in operand_copies(kernel).items():
        orders = side.cluster_order, side.access_order, side.contiguous_order
        yield from misordered(kernel, orders, len(copy.window))
    if kernel.kind == "dl":
        yield from misordered(kernel, ["access_order_c"], 6)


def _stray_axes(kernel: Gridwise, *, compiling: bool) -> Faults:
    """Report the vector axes outside the window: those that still compile, or the others."""
    for side, copy in operand_copies(kernel).items():
        role, axes = side.vector_dim, range(len(copy.window))
        axis = kernel.number(role)
        compiles = axis == len(axes) or "lint_asserts_loads" not in kernel.facts
        if axis not in axes and compiles == compiling:
            yield Fault(
                f"{stated(kernel, role)} is not among the axes 0 to {axes[-1]}.",
                choices(role, axes[-2:]),
                role,
            )


def vector_axis(kernel: Gridwise) -> Faults:
    """Report a vector axis that is out of range and still compiles.

    CK does not assert this: `At` in sequence.hpp reads a spare entry for the axis after the last.
    """
    return _stray_axes(kernel, compiling=True)


def vector_dim(kernel: Gridwise) -> Faults:
    """Report a vector axis that is out of range and does not compile.

    Such an axis is out of bounds for `RunRead` in threadwise_tensor_slice_transfer_v3r1.hpp.
    """
    return _stray_axes(kernel, compiling=False)


def direct_load(kernel: Gridwise) -> Faults:
    """Check that a direct load moves 4, 12 or 16 bytes, along K1.

    The rule restates `amd_direct_load_global_to_lds` in amd_buffer_addressing.hpp, and
    `ScalarPerVector` in thread_group_tensor_slice_transfer_direct_load.hpp.
    """
    if not kernel.number("direct_load", 0):
        return
    for side in OPERANDS:
        width, size = kernel.number(side.vector), kernel.size(side.lds_type)
        if width * size not in _DIRECT_BYTES:
            yield Fault(
                f"{stated(kernel, side.vector)} is {width * size} bytes, but a direct load moves "
                "4, 12 or 16.",
                choices(side.vector, [n // size for n in (4, 16) if n >= size]),
                side.vector,
            )
        if width > 1 and kernel.number(side.vector_dim) != _K1_AXIS:
            yield Fault(
                f"A direct load reads vectors along K1, which is axis {_K1_AXIS}, not along "
                f"{stated(kernel, side.vector_dim)}.",
                choices(side.vector_dim, [_K1_AXIS]),
                side.vector_dim,
            )


def _uneven_operands(kernel: Gridwise, *, loads: bool) -> Faults:
    """Report slices that are no whole vectors, of the loads or else of the stores to LDS."""
    if kernel.number("direct_load", 0):
        return
    for side, copy in operand_copies(kernel).items():
        role = side.vector if loads else side.lds_vector
        axis = kernel.number(side.vector_dim) if loads else len(copy.window) - 1
        yield from uneven_slices(kernel, copy, role, kernel.number(role), axis)


def vector_load(kernel: Gridwise) -> Faults:
    """Check that each thread's slice of A and B is a whole number of load vectors.

    The rule restates `RunRead` in threadwise_tensor_slice_transfer_v3r1.hpp.
    """
    if "lint_asserts_loads" in kernel.facts:
        yield from _uneven_operands(kernel, loads=True)
    for side in OPERANDS:
        if bypasses_lds(kernel, side) and kernel.number(side.k1) % kernel.number(side.vector):
            yield Fault(
                f"{side.name} bypasses LDS, in runs of {stated(kernel, side.k1)}, which is not a "
                f"multiple of {stated(kernel, side.vector)}.",
                choices(side.vector, divisors(kernel.number(side.k1))),
                side.vector,
            )


def vector_remainder(kernel: Gridwise) -> Faults:
    """Report a slice that is no whole number of vectors, where that still compiles.

    CK does not assert this: `RunWrite` in threadwise_tensor_slice_transfer_v3r1.hpp drops the rest.
    """
    faults = _uneven_operands(kernel, loads=False)
    if "lint_asserts_loads" not in kernel.facts:
        faults = chain(_uneven_operands(kernel, loads=True), faults)
    for fault in faults:
        yield replace(fault, reason=f"{fault.reason} That compiles, but the rest is not copied.")


def vector_width(kernel: Gridwise) -> Faults:
    """Check that the vectors of loads and of LDS writes have widths that CK defines.

    The rule restates `vector_type` in dtype_vector.hpp, `amd_buffer_load_impl` in
    amd_buffer_addressing.hpp, and `VectorSizeLookupTable` in
    threadwise_tensor_slice_transfer_v3r1.hpp.
    """
    for side in operand_copies(kernel):
        role = side.vector
        name = kernel.word(side.lds_type)
        # Some versions of CK make an odd width out of several loads.
        known = range(1, WIDTHS[-1] + 1) if "lint_splits_loads" in kernel.facts else WIDTHS
        valid = [n * (2 if name == "pk_i4_t" else 1) for n in known if n < 16 or name != "fp64"]
        if kernel.number(role) not in valid:
            yield Fault(
                f"{stated(kernel, role)} is not a width that CK can load {name} in: "
                f"{', '.join(map(str, valid))}.",
                choices(role, valid),
                role,
            )
        role = side.lds_vector
        width = kernel.number(role)
        if width.bit_count() > 1 and width not in known and not kernel.number("direct_load", 0):
            yield Fault(
                f"CK has no vector type for {stated(kernel, role)}.", choices(role, WIDTHS), role
            )


def lds_swizzle(kernel: Gridwise) -> Faults:
    """Check that no length of a swizzled LDS tile comes to zero.

    CK divides by such a length for `KThreadReadPerm` in gridwise_gemm_xdl_cshuffle_v3.hpp.
    """
    for side, copy in operand_copies(kernel).items():
        if f"lds_{side.name.lower()}_swizzle" not in kernel.facts or not copy.slices:
            continue
        try:
            laid_out = tile_bytes(kernel, side) > 0
        except ZeroDivisionError:
            laid_out = False
        if not laid_out:
            padded = type(kernel.values[side.lds_padding])(1)
            yield Fault(
                f"CK cannot lay out the swizzled LDS tile of {side.name} for "
                f"{times(copy.window)} ({copy.axes}) and "
                f"{stated(kernel, copy.role)}: one of its lengths is zero.",
                choices(side.lds_padding, [padded]),
                copy.tensor,
            )
