"""Rules about the result: the C shuffle through LDS, and the stores to global memory."""

from functools import partial

from ck_explorer.io.wording import counted
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.roles import OPERANDS, B, Operand
from ck_explorer.rules.lint.copies import WIDTHS, c_copy, uncovered_window, uneven_slices, widths
from ck_explorer.rules.lint.faults import Fault, Faults, choices, divisors, stated

_XDL_N_AXIS = 7
_ATOMIC_WIDTHS = {"fp32": (1, 2, 4), "s32": (1, 2, 4), "fp16": (2, 4, 8), "bf16": (2, 4, 8)}


def _c_width(kernel: Gridwise) -> int:
    """Return the elements of one store. Of a list of widths, the first is the result's."""
    if not isinstance(kernel.values["vector_c"], int):
        return (kernel.sequence("vector_c") or (1,))[0]
    capped = "lint_store_capped" in kernel.facts and kernel.word("accumulator_type") == "fp32"
    return min(kernel.number("vector_c"), 4) if capped else kernel.number("vector_c")


def shuffle_cluster(kernel: Gridwise) -> Faults:
    """Check that the thread cluster of the C shuffle covers one pass exactly.

    The rule restates `ThreadGroupTensorSliceTransfer_v6r1` in
    thread_group_tensor_slice_transfer_v6r1.hpp.
    """
    for copy in c_copy(kernel):
        yield from uncovered_window(kernel, copy)


def vector_store(kernel: Gridwise) -> Faults:
    """Check that each thread's slice of C is a whole number of store vectors.

    The rule restates `ThreadwiseTensorSliceTransfer_v6r1` in
    threadwise_tensor_slice_transfer_v6r1.hpp, and `ThreadwiseTensorSliceTransfer_v1r3` in
    threadwise_tensor_slice_transfer.hpp.
    """
    for copy in c_copy(kernel):
        yield from uneven_slices(kernel, copy, "vector_c", _c_width(kernel), len(copy.window) - 1)
    # Without a shuffle, an XDL thread has one element along N, its last axis.
    if kernel.values.get("vector_dim_c") == _XDL_N_AXIS and _c_width(kernel) > 1:
        yield Fault(
            f"Each thread holds 1 element of C along {stated(kernel, 'vector_dim_c')}, which is "
            f"not a multiple of {stated(kernel, 'vector_c')}.",
            choices("vector_c", [1]),
            "vector_c",
        )


def _odd_shuffle(kernel: Gridwise, side: Operand) -> Faults:
    role = side.shuffle
    if role not in kernel.values:
        return
    along = kernel.along_c(side)
    repeat = kernel.axis(along).repeats
    if repeat and repeat % kernel.shuffle(side):
        yield Fault(
            f"{stated(kernel, role)} does not divide the {counted(repeat, 'instruction')} "
            f"that a wave has along {along.axis}.",
            choices(role, divisors(repeat)),
            side.name,
        )


def shuffle(kernel: Gridwise) -> Faults:
    """Check that a pass of the C shuffle divides a wave's repeats along M and N.

    The rule restates `Run` in gridwise_gemm_multiple_d_xdl_cshuffle.hpp.
    """
    for side in OPERANDS:
        yield from _odd_shuffle(kernel, side)


def shuffle_skipped(kernel: Gridwise) -> Faults:
    """Report a C shuffle that does not divide the repeats, where CK then builds no kernel.

    The rule restates `IsValidCompilationParameter` in gridwise_gemm_xdl_cshuffle_v3_multi_d.hpp.
    """
    if "lint_odd_shuffle_is_empty" in kernel.facts:
        yield from _odd_shuffle(kernel, B)


def store_width(kernel: Gridwise) -> Faults:
    """Check that the store's vector has a width that CK can write.

    The rule restates `amd_buffer_store_impl` in amd_buffer_addressing.hpp.
    """
    if "vector_c" in kernel.values and _c_width(kernel) not in WIDTHS:
        yield Fault(
            f"{stated(kernel, 'vector_c')} is not a width that CK can store: 1, 2, 4, 8 or 16.",
            partial(widths, kernel, "vector_c", WIDTHS),
        )


def _atomic_type(kernel: Gridwise) -> str | None:
    """Name the type that the split-K kernel adds with buffer atomics. gfx11 builds none."""
    if "atomic_type" not in kernel.values or kernel.target.generation.startswith("RDNA3"):
        return None
    if "atomic_op" in kernel.values and not (
        "takes_split_k" in kernel.facts and kernel.word("atomic_op") == "PassThrough"
    ):
        return None
    name = kernel.word("atomic_type")
    return name if name in _ATOMIC_WIDTHS else None


def atomic_store(kernel: Gridwise) -> Faults:
    """Check that the store's vector is narrow enough for the atomic adds of split-K.

    The rule restates `amd_buffer_atomic_add_impl` in amd_buffer_addressing.hpp, and
    `amd_global_atomic_add_impl` in amd_buffer_addressing.hpp.
    """
    if "vector_c" not in kernel.values or (width := _c_width(kernel)) <= 4:
        return
    if (name := _atomic_type(kernel)) and width > _ATOMIC_WIDTHS[name][-1]:
        valid = _ATOMIC_WIDTHS[name]
        yield Fault(
            f"This class adds up a split K with atomics, which take {valid[0]}, {valid[1]} or "
            f"{valid[2]} {name} at a time, not {stated(kernel, 'vector_c')}.",
            partial(widths, kernel, "vector_c", valid),
        )


def atomic_single(kernel: Gridwise) -> Faults:
    """Report split-K that adds single 16-bit values atomically.

    The rule restates `atomic_add` in generic_memory_space_atomic.hpp. Backward data avoids it.
    """
    if "atomic_type" not in kernel.values or "atomic_op" in kernel.values or _c_width(kernel) != 1:
        return
    if (name := _atomic_type(kernel)) in ("fp16", "bf16"):
        yield Fault(
            f"This class adds up a split K with atomics, and the GPU adds {name} in pairs. With "
            f"{stated(kernel, 'vector_c')} it calls an atomic_add that CK 2024-10 does not define, "
            "so that it does not link there.",
            partial(widths, kernel, "vector_c", [2]),
        )
