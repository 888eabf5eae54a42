"""Figures that bear on a kernel's speed, and follow from its arguments alone."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import ceil, prod
from typing import NamedTuple

from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.roles import OPERANDS, A, B
from ck_explorer.reflect.spelling import TYPE_BYTES

#: The line of the vector cache on MI300 and RDNA. Older CDNA has two lines in this span.
CACHE_LINE_BYTES = 128
_REGISTER_BYTES = 4
#: A workgroup's waves are spread over four SIMDs: those of a CU, or on RDNA of a pair of CUs.
_SIMDS = 4


class RegisterBound(NamedTuple):
    """The vector registers that a thread needs at the least. A compiler needs about twice this."""

    accumulators: int
    #: The thread's share of one K step of A and B, on its way from global memory.
    operands: int

    @property
    def total(self) -> int:
        return self.accumulators + self.operands


def register_bound(kernel: Gridwise) -> RegisterBound:
    """Derive a lower bound on a thread's registers. It raises `UndecidedError` for an open size."""
    thread_bytes = kernel.number("block_size") * _REGISTER_BYTES
    results = kernel.number(A.tile) * kernel.number(B.tile)
    accumulator_bytes = TYPE_BYTES.get(kernel.word("accumulator_type", "fp32"), _REGISTER_BYTES)
    operand_bytes = 0
    # A direct load goes to LDS without passing through registers.
    if not kernel.number("direct_load", 0):
        for side in OPERANDS:
            size = kernel.size(side.lds_type) * kernel.number(side.tile) * kernel.k
            operand_bytes += size // 2 if kernel.word(side.lds_type) == "pk_i4_t" else size
    return RegisterBound(results * accumulator_bytes // thread_bytes, operand_bytes // thread_bytes)


def register_limit(arch: str, block_size: int) -> int | None:
    """Return the vector registers that a thread can have while its whole workgroup is resident.

    >>> [register_limit("gfx942", threads) for threads in (64, 256, 512)]
    [512, 512, 256]
    """
    architecture = ARCHITECTURES[arch]
    simd = architecture.simd
    if simd is None:
        return None
    waves_per_simd = ceil(block_size / architecture.wave_size / _SIMDS)
    # gfx908 keeps its accumulation registers in a second file of the same size.
    registers = max(simd.vgprs, simd.max_thread_vgprs)
    return min(registers // waves_per_simd, simd.max_thread_vgprs)


@lru_cache(maxsize=4096)
def cache_line_use(
    window: tuple[int, ...],
    cluster: tuple[int, ...],
    order: tuple[int, ...],
    vector_axis: int,
    vector: int,
    element_bytes: int,
    wave_size: int,
) -> float:
    """Derive the mean bytes that one load of one wave uses of each cache line that it touches.

    The last three axes of `window` are K0, the rows and K1. The tensor is taken to be contiguous
    along the vector axis, and its other lines to be far apart and aligned.

    >>> cache_line_use((4, 128, 8), (4, 64, 1), (1, 0, 2), 2, 8, 2, 64)
    64.0
    >>> cache_line_use((4, 128, 8), (4, 64, 1), (0, 1, 2), 2, 8, 2, 64)
    16.0
    """
    slices = [length // threads for length, threads in zip(window, cluster, strict=True)]
    runs_along_rows = vector_axis == len(window) - 2
    used: dict[tuple[int, int], set[int]] = defaultdict(set)
    for lane in range(min(wave_size, prod(cluster))):
        place = _place_in_cluster(lane, cluster, order)
        *_, k0, row, k1 = (index * length for index, length in zip(place, slices, strict=True))
        k = k0 * window[-1] + k1
        across, along = (k, row) if runs_along_rows else (row, k)
        for element in range(along, along + vector):
            used[across, element * element_bytes // CACHE_LINE_BYTES].add(element)
    return sum(map(len, used.values())) * element_bytes / len(used)


def _place_in_cluster(thread: int, cluster: Sequence[int], order: Sequence[int]) -> list[int]:
    """Find a thread's index along each axis. Neighbours differ along the last axis of `order`."""
    place = [0] * len(cluster)
    for axis in reversed(order):
        thread, place[axis] = divmod(thread, cluster[axis])
    return place
