"""The layout of one workgroup's tiles: A and B in LDS, the lanes' reads, and C's way out.

The waves of a workgroup form a grid over the C tile, numbered along N first. Along M or N, the tile
is `repeats` stripes, and each stripe has one instruction's block for each wave. This restates the
blockwise GEMMs, such as `BlockwiseGemmXdlops_pipeline_base`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ck_explorer.description.layout import banks
from ck_explorer.description.layout.block_copy import K0, K1, ROW, BlockCopy, Indexes
from ck_explorer.description.layout.instructions import MatrixInstruction
from ck_explorer.reflect.layout_formulas import BlockwiseGemm
from ck_explorer.reflect.waves import WaveAxis


@dataclass(frozen=True)
class Reads:
    """The elements that the threads read from one operand's tile, for the matrix instructions."""

    #: The row of each thread in each repeat.
    rows: Indexes
    #: The K of each thread's elements, in the order in which the instructions take them.
    k: Indexes
    #: The elements that a thread reads at once.
    vector: int


@dataclass(frozen=True, eq=False)
class OperandTile:
    """One K step of A or B, from global memory to the matrix instruction."""

    #: `A` or `B`, as the instance names it.
    name: str
    arch: str
    copy: BlockCopy
    #: The offset in elements of each K1 vector, by K0 and row.
    offsets: Indexes
    lds_type: str
    lds_bits: int
    #: The elements that a thread writes to LDS at once.
    lds_vector: int
    reads: Reads | None = None

    @property
    def axis(self) -> str:
        return "M" if self.name == "A" else "N"

    @property
    def k1(self) -> int:
        return self.copy.lengths[K1]

    @property
    def padding(self) -> int:
        """The number of elements within the tile's extent that hold nothing."""
        return int(self.offsets.max()) + self.k1 - self.offsets.size * self.k1

    @property
    def is_swizzled(self) -> bool:
        """Whether an XOR shuffles the vectors: rows go backward, or K0 steps differ by row."""
        k0_steps, row_steps = np.diff(self.offsets, axis=0), np.diff(self.offsets, axis=1)
        return bool((k0_steps != k0_steps[:, :1]).any() or (row_steps < 0).any())

    def address(self, row: Indexes, k: Indexes) -> Indexes:
        """Return the byte addresses of elements, from the start of the tile."""
        return (self.offsets[k // self.k1, row] + k % self.k1) * self.lds_bits // 8

    def written(self, vector: int) -> Indexes:
        """Return the addresses written in vectors of this length, by vector and thread."""
        slice_k0, slice_rows, slice_k1 = self.copy.thread_slice
        steps = np.mgrid[:slice_k0, :slice_rows, :slice_k1:vector].reshape(3, -1).T
        index = steps[:, None] + self.copy.origins
        return self.address(index[..., ROW], index[..., K0] * self.k1 + index[..., K1])

    def read(self, vector: int) -> Indexes | None:
        """Return the addresses read in vectors of this length, by vector and thread."""
        if self.reads is None:
            return None
        rows, k = self.reads.rows.T, self.reads.k.T[::vector]
        return self.address(rows[None], k[:, None]).reshape(-1, rows.shape[1])

    @property
    def read_vector(self) -> int:
        return self.k1 if self.reads is None else self.reads.vector

    @cached_property
    def write_conflicts(self) -> banks.Conflicts | None:
        if not self._has_phases(self.lds_vector):
            return None
        return banks.bank_conflicts(self.written(self._per_access), banks.WRITE_PHASES)

    @cached_property
    def read_conflicts(self) -> banks.Conflicts | None:
        addresses = self.read(self._per_access) if self._has_phases(self.read_vector) else None
        return None if addresses is None else banks.bank_conflicts(addresses, banks.READ_PHASES)

    @property
    def _per_access(self) -> int:
        return banks.ACCESS_BYTES * 8 // self.lds_bits

    def _has_phases(self, vector: int) -> bool:
        """Tell whether vectors of this length move in whole accesses whose phases are published."""
        return banks.has_published_phases(self.arch) and vector % self._per_access == 0


@dataclass(frozen=True)
class WaveGrid:
    """The waves of a workgroup over its C tile. `m` runs along the gridwise GEMM's rows."""

    m: WaveAxis[int]
    n: WaveAxis[int]
    instruction: MatrixInstruction

    @property
    def threads(self) -> Indexes:
        return np.arange(self.m.waves * self.n.waves * self.instruction.wave_size)

    @property
    def lanes(self) -> Indexes:
        return self.threads % self.instruction.wave_size

    def block_starts(self, along_m: bool) -> Indexes:
        """Return the first row or column of each thread's block, by thread and repeat."""
        wave_m, wave_n = np.divmod(self.threads // self.instruction.wave_size, self.n.waves)
        axis, wave = (self.m, wave_m) if along_m else (self.n, wave_n)
        starts: Indexes = (np.arange(axis.repeats) * axis.waves + wave[:, None]) * axis.warp
        return starts

    def reads(
        self, reader: BlockwiseGemm, along_m: bool, k: int, k1: int, other_k1: int
    ) -> Reads | None:
        """Work out the reads of a tile of `k` elements in K. Return None if they do not fit it."""
        instruction = self.instruction
        groups = instruction.k_groups
        in_block = self.lanes % instruction.size
        if along_m:
            in_block = instruction.tile_rows(in_block)
        # The groups of lanes take turns along K, each for a run of this length.
        if reader is BlockwiseGemm.XDL or groups == 1:
            run = k // groups
        elif reader is BlockwiseGemm.WMMA:
            run = k1
        else:
            run = max(min(k1, other_k1), instruction.k_per_lane)
        if run == 0 or k % (run * groups) or (run % k1 and k1 % run):
            return None
        group = self.lanes[:, None] // instruction.size % groups
        element = np.arange(k // groups)
        rows = self.block_starts(along_m) + in_block[:, None]
        return Reads(rows, (element // run * groups + group) * run + element % run, min(k1, run))


@dataclass(frozen=True)
class Shuffle:
    """The way of C out of the accumulators, which is through LDS in several passes.

    In each pass the waves write some of their repeats to LDS. A cluster of threads then reads them
    back in rows, so that each thread can store vectors that are contiguous in global memory.
    """

    #: The rows and the columns of one pass.
    lengths: tuple[int, int]
    #: The threads along those rows and columns.
    cluster: tuple[int, int]
    vector: int

    @property
    def thread_slice(self) -> tuple[int, int]:
        return self.lengths[0] // self.cluster[0], self.lengths[1] // self.cluster[1]

    @property
    def origins(self) -> Indexes:
        """The first row and column of each storing thread, within a pass."""
        positions = np.transpose(np.divmod(np.arange(np.prod(self.cluster)), self.cluster[1]))
        origins: Indexes = positions * self.thread_slice
        return origins


@dataclass(frozen=True)
class WorkgroupLayout:
    """All that is known of how one workgroup moves its data."""

    #: The operands along the gridwise GEMM's rows and columns. A class that computes C transposed
    #: has B first.
    tiles: tuple[OperandTile, OperandTile]
    wave_size: int
    #: These two are None where the blockwise GEMM or the instruction is not known.
    waves: WaveGrid | None
    shuffle: Shuffle | None
    #: This is False where CK may choose a longer form of the instruction, whose lanes AMD's
    #: calculator does not give. The reads and the accumulators are the same for both forms.
    knows_instruction: bool

    @property
    def block_size(self) -> int:
        return self.tiles[0].copy.block_size

    @property
    def operands(self) -> list[OperandTile]:
        """The tiles of A and B, in that order."""
        return sorted(self.tiles, key=lambda tile: tile.name)
