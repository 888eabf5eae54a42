"""How a workgroup copies one K step of A or B from global memory.

The tile has the three axes K0, rows (M or N) and K1, where K = K0 x K1. A *cluster* of threads
divides it into equal slices, one for each thread. With a tile of 4 x 128 x 8, the cluster
`Seq(4,64,1)` gives each of 256 threads a slice of 1 x 2 x 8. The *arrange order* lists the axes
from the one along which thread numbers change slowest to the one where they change fastest. With
`Seq(1,0,2)`, threads 0 to 3 share rows 0 and 1, and threads 4 to 7 share rows 2 and 3.

This restates `ThreadGroupTensorSliceTransfer_v4r1` and `make_cluster_descriptor`.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.spelling import TYPE_BYTES

Indexes: TypeAlias = NDArray[np.int64]
Triple: TypeAlias = tuple[int, int, int]

K0, ROW, K1 = 0, 1, 2
#: These types hold two elements in each of their bytes.
_PACKED_TYPES = ("pk_i4_t",)
_NARROW_LINE_GENERATIONS = ("GCN3", "GCN5", "GCN5.1", "CDNA")


def element_bits(data_type: str) -> int | None:
    """Return the bits of one element of a type, or None for a type that is not known."""
    if data_type in _PACKED_TYPES:
        return 4
    return 8 * TYPE_BYTES[data_type] if data_type in TYPE_BYTES else None


def cache_line_bytes(arch: str) -> int:
    """Return the size of a line of the L2 cache."""
    return 64 if ARCHITECTURES[arch].generation in _NARROW_LINE_GENERATIONS else 128


@dataclass(frozen=True)
class BlockCopy:
    """The copy of one operand's tile. Make it with `block_copy`, which checks the arguments."""

    lengths: Triple
    cluster: Triple
    arrange_order: Triple
    #: The axis along which a thread reads vectors from global memory, and their length.
    vector_axis: int
    vector: int
    block_size: int
    #: The size of an element in global memory.
    bits: int

    @property
    def loaders(self) -> int:
        """The number of threads that load. They are the first of the workgroup."""
        return prod(self.cluster)

    @property
    def idle_threads(self) -> int:
        return self.block_size - self.loaders

    @property
    def thread_slice(self) -> Triple:
        k0, rows, k1 = (a // b for a, b in zip(self.lengths, self.cluster, strict=True))
        return k0, rows, k1

    @cached_property
    def origins(self) -> Indexes:
        """The first element of each loading thread, as a row of K0, row and K1."""
        order = list(self.arrange_order)
        ordered_lengths = [self.cluster[axis] for axis in order]
        positions = np.empty((self.loaders, 3), dtype=np.int64)
        positions[:, order] = np.transpose(np.unravel_index(range(self.loaders), ordered_lengths))
        origins: Indexes = positions * self.thread_slice
        return origins


def block_copy(
    lengths: tuple[int, ...],
    cluster: tuple[int, ...],
    arrange_order: tuple[int, ...],
    *,
    vector_axis: int,
    vector: int,
    block_size: int,
    bits: int,
) -> BlockCopy | None:
    """Make a copy from CK's arguments, or return None if they describe none.

    A leading axis of length 1, which the classes that split K have, is dropped.

    >>> copy = block_copy(
    ...     (4, 128, 8), (4, 64, 1), (1, 0, 2), vector_axis=2, vector=8, block_size=256, bits=16
    ... )
    >>> copy.thread_slice, copy.origins[5].tolist(), used_line_bytes(copy, "gfx942")
    ((1, 2, 8), [1, 2, 0], 64.0)
    """
    if len(lengths) != len(cluster) or sorted(arrange_order) != list(range(len(lengths))):
        return None
    if len(lengths) == 4 and lengths[0] == cluster[0] == 1:
        lengths, cluster, vector_axis = lengths[1:], cluster[1:], vector_axis - 1
        arrange_order = tuple(axis - 1 for axis in arrange_order if axis > 0)
    if len(lengths) != 3 or min(*lengths, *cluster, vector) < 1 or prod(cluster) > block_size:
        return None
    if any(length % threads for length, threads in zip(lengths, cluster, strict=True)):
        return None
    return BlockCopy(
        _triple(lengths),
        _triple(cluster),
        _triple(arrange_order),
        vector_axis,
        vector,
        block_size,
        bits,
    )


def _triple(values: tuple[int, ...]) -> Triple:
    first, second, third = values
    return first, second, third


@lru_cache(maxsize=1 << 12)
def used_line_bytes(copy: BlockCopy, arch: str) -> float | None:
    """Count the bytes that the first wave uses of each cache line that it touches in one K step.

    The tensor is taken to be contiguous along the axis of the vectors, and the tile to start at a
    line. The figure is None where the arguments do not tell which axis is contiguous.
    """
    if copy.vector_axis not in (ROW, K1) or copy.bits < 8:
        return None
    k0_length, rows, k1_length = copy.lengths
    origins = copy.origins[: ARCHITECTURES[arch].wave_size]
    slice_k0, slice_rows, slice_k1 = copy.thread_slice
    # The slices of a wave's threads are disjoint runs along the contiguous axis.
    k0 = origins[:, K0, None, None] + np.arange(slice_k0)[:, None]
    if copy.vector_axis == K1:
        across = origins[:, ROW, None, None] + np.arange(slice_rows)
        start = k0 * k1_length + origins[:, K1, None, None]
        run, extent = slice_k1, k0_length * k1_length
    else:
        across = k0 * k1_length + origins[:, K1, None, None] + np.arange(slice_k1)
        start = origins[:, ROW, None, None]
        run, extent = slice_rows, rows
    per_line = cache_line_bytes(arch) * 8 // copy.bits
    across, start = np.broadcast_arrays(across, start)
    first, last = start // per_line, (start + run - 1) // per_line
    lines = np.minimum(first[..., None] + np.arange(run // per_line + 2), last[..., None])
    # Each position across the contiguous axis has lines of its own.
    lines_along = extent // per_line + 1
    touched = len(np.unique(across[..., None] * lines_along + lines))
    return start.size * run * copy.bits / 8 / touched
