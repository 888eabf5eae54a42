"""Rules of the DL kernels, in which each thread multiplies its own piece of the tile."""

from functools import partial
from math import gcd, prod

from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.roles import OPERANDS, A, B, Operand
from ck_explorer.rules.lint.copies import WIDTHS, Copy, clusters, operand_copies
from ck_explorer.rules.lint.faults import (
    Edit,
    Fault,
    Faults,
    choices,
    divisors,
    spelled,
    stated,
    times,
)

#: The most elements that `inner_product` multiplies at once.
_DOT_WIDTHS = {"fp32": 4, "fp16": 8, "bf16": 1, "s8": 16}
_WIDEST_VECTOR = 256


def _resized(kernel: Gridwise, side: Operand) -> list[Edit]:
    """Offer a tile, a thread's share or a cluster that fits the other two."""
    threads, each = kernel.sequence(side.threads), kernel.number(side.per_thread)
    length, count = kernel.number(side.tile), max(prod(threads), 1)
    wanted = max(length // (2 * each), 1)
    return [
        {side.tile: 2 * count * each},
        {side.per_thread: max(length // (2 * count), 1)},
        {side.threads: spelled((wanted // 2, 2) if wanted % 2 == 0 else (wanted, 1))},
    ]


def _regrouped(kernel: Gridwise) -> list[Edit]:
    """Offer the block that the clusters make up, or clusters that make up the block."""
    along = {side: prod(kernel.sequence(side.threads)) for side in OPERANDS}
    edits: list[Edit] = [{"block_size": prod(along.values())}]
    for side in OPERANDS:
        count = kernel.number("block_size") // max(along[side.other], 1)
        edits += [{side.threads: spelled((count // n, n))} for n in (2, 1) if count % n == 0]
    return edits


def dl_threads(kernel: Gridwise) -> Faults:
    """Check that the GEMM's thread clusters make up the block and cover the tile.

    The rule restates the assertions on `BM101` in blockwise_gemm_dl_v2r3.hpp.
    """
    along = [prod(kernel.sequence(side.threads)) for side in OPERANDS]
    block = kernel.number("block_size")
    if prod(along) != block:
        yield Fault(
            f"The thread clusters of the GEMM have {times(along)} threads, but BlockSize is "
            f"{block}.",
            partial(_regrouped, kernel),
        )
    for side, threads in zip(OPERANDS, along, strict=True):
        lengths = kernel.sequence(side.threads)
        if len(lengths) != 2 or min(lengths) < 1:
            reason = f"{stated(kernel, side.threads)} is not two positive lengths."
        elif kernel.number(side.tile) != 2 * threads * kernel.number(side.per_thread):
            reason = (
                f"{stated(kernel, side.tile)} is not twice {threads} threads times "
                f"{stated(kernel, side.per_thread)}."
            )
        else:
            continue
        yield Fault(reason, partial(_resized, kernel, side), side.name)


def dl_thread_tile(kernel: Gridwise) -> Faults:
    """Check that a thread's step divides the K tile, and that it reads LDS in valid vectors.

    The rule restates the loop over `BK0PerThread` in blockwise_gemm_dl_v2r3.hpp, and its
    `AThreadCopy` in blockwise_gemm_dl_v2r3.hpp.
    """
    k0, k1 = kernel.k0(A), kernel.number(A.k1)
    if k0 % kernel.number("k_per_thread"):
        yield Fault(
            f"{stated(kernel, 'k_per_thread')} does not divide {stated(kernel, kernel.k_role)}.",
            choices("k_per_thread", divisors(k0)),
        )
    for side in OPERANDS:
        count = kernel.number(side.per_thread) * k1
        if not _has_vector(kernel, count):
            yield Fault(
                f"A thread reads {stated(kernel, side.per_thread)} times {stated(kernel, A.k1)} "
                f"from LDS at once, but CK has no vector type of {count:,}.",
                [{role: n} for role in (side.per_thread, A.k1) for n in WIDTHS].copy,
                side.name,
            )


def _has_vector(kernel: Gridwise, count: int) -> bool:
    odd = (3, 5, 6, 7, 13) if "lint_splits_loads" in kernel.facts else ()
    return count in odd or (count.bit_count() == 1 and 0 < count <= _WIDEST_VECTOR)


def _narrower(kernel: Gridwise, copy: Copy, role: str) -> list[Edit]:
    """Offer the vector cut to fit the slice or halved, or a cluster whose slices fit the vector."""
    vector, slices = kernel.sequence(role), kernel.sequence(copy.slice)
    if len(vector) != len(slices) or min(vector, default=0) < 1:
        return [{role: spelled(1 for _ in copy.window)}]
    halved = (
        (*vector[:axis], n // 2, *vector[axis + 1 :]) for axis, n in enumerate(vector) if n > 1
    )
    vectors = (tuple(map(gcd, vector, slices)), *halved)
    return [{role: spelled(each)} for each in vectors] + clusters(kernel, copy, vector)


def dl_transfer(kernel: Gridwise) -> Faults:
    """Check that each vector of a copy divides its slice, and can be moved at once.

    The rule restates `ThreadwiseTensorSliceTransfer_v5r1` in
    threadwise_tensor_slice_transfer_v5r1.hpp, and `amd_buffer_load_impl` in
    amd_buffer_addressing.hpp.
    """
    for side, copy in operand_copies(kernel).items():
        slices = kernel.sequence(copy.slice)
        if len(slices) != len(copy.window):
            continue
        for role in (side.vector, side.lds_vector):
            vector = kernel.sequence(role)
            count = prod(vector)
            can_move = count in WIDTHS if role == side.vector else _has_vector(kernel, count)
            if len(vector) != len(slices) or min(vector) < 1:
                fault = f"is not {len(slices)} positive lengths"
            elif any(length % n for length, n in zip(slices, vector, strict=True)):
                fault = f"does not divide {stated(kernel, copy.slice)}"
            elif not can_move:
                fault = f"is {count:,} elements, which CK cannot move at once"
            else:
                continue
            reason = f"{stated(kernel, role)} {fault}."
            yield Fault(reason, partial(_narrower, kernel, copy, role), role)


def dl_store(kernel: Gridwise) -> Faults:
    """Check that the store's vector divides a thread's piece of C.

    The rule restates `ThreadwiseTensorSliceTransfer_v1r3` in threadwise_tensor_slice_transfer.hpp.
    """
    piece = (1, 2, kernel.number(A.per_thread), 1, 2, kernel.number(B.per_thread))
    axis = kernel.number("vector_dim_c")
    if axis not in range(len(piece)):
        yield Fault(
            f"{stated(kernel, 'vector_dim_c')} is not among the axes 0 to 5.",
            choices("vector_dim_c", [5]),
        )
    elif piece[axis] % kernel.number("vector_c"):
        yield Fault(
            f"Each thread holds {times(piece)} of C, and the {piece[axis]} along its vector axis "
            f"is not a multiple of {stated(kernel, 'vector_c')}.",
            choices("vector_c", divisors(piece[axis])),
        )


def dl_dot(kernel: Gridwise) -> Faults:
    """Check that CK defines an inner product of K1 elements of the compute type.

    The rule restates the specializations of `inner_product` in inner_product.hpp.
    """
    name, k1 = kernel.data_type(A.compute), kernel.number(A.k1)
    valid = [width for width in WIDTHS if width <= _DOT_WIDTHS.get(name, 0)]
    if valid and k1 not in valid:
        yield Fault(
            f"CK defines no inner product of {k1} {name}, so with {stated(kernel, A.k1)} the "
            f"kernel does not link. K1 can be {', '.join(map(str, valid))}.",
            choices(A.k1, valid),
        )
