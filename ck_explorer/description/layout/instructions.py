"""AMD's matrix instructions: the elements of A, B and C that each lane of a wave holds.

An instruction multiplies a block of A (size x K) by a block of B (K x size). The lanes form groups
of `size`. Within a group, lane i holds row i of A and column i of B and C. The groups share out the
K of A and B, and the rows of C.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ck_explorer.description.layout.block_copy import Indexes
from ck_explorer.model.gpus import ARCHITECTURES, CDNA_WAVE

_MFMA_SIZES = (16, 32)
_WMMA_SIZE = 16
#: Each type's name in an instruction, and that of the accumulators that CK uses it with.
_TYPE_NAMES = {
    "fp16": ("f16", "f32"),
    "bf16": ("bf16", "f32"),
    "fp32": ("f32", "f32"),
    "fp64": ("f64", "f64"),
    "tf32": ("xf32", "f32"),
    "s8": ("i8", "i32"),
    "fp8": ("fp8", "f32"),
    "bf8": ("bf8", "f32"),
}
#: An instruction for these types names A's and then B's, which may differ.
_MIXING_TYPES = ("fp8", "bf8")


@dataclass(frozen=True)
class MatrixInstruction:
    """One MFMA or WMMA instruction."""

    name: str
    generation: str
    wave_size: int
    #: The M and the N of its blocks, which are equal.
    size: int
    k_per_lane: int
    data_type: str

    @property
    def k_groups(self) -> int:
        """The number of groups that hold different K. On RDNA 3, both groups hold all of it."""
        return 1 if self.repeats_inputs else self.wave_size // self.size

    @property
    def repeats_inputs(self) -> bool:
        return self.generation.startswith("RDNA3")

    @property
    def k(self) -> int:
        return self.k_groups * self.k_per_lane

    @cached_property
    def input_k(self) -> Indexes:
        """The K of each element of A or B that a lane holds, by lane and then by element."""
        group = np.arange(self.wave_size)[:, None] // self.size % self.k_groups
        element = np.arange(self.k_per_lane)
        # RDNA 4 gives out 16-bit elements four at a time.
        is_halved = self.generation == "RDNA4" and self.data_type in ("fp16", "bf16")
        run = 4 if is_halved else self.k_per_lane
        return (element // run * self.k_groups + group) * run + element % run

    @cached_property
    def output_rows(self) -> Indexes:
        """The row of each element of C that a lane holds, by lane and then by element."""
        groups = self.wave_size // self.size
        group = np.arange(self.wave_size)[:, None] // self.size
        element = np.arange(self.size // groups)
        if self.repeats_inputs or self.data_type == "fp64":
            run = 1
        elif self.wave_size == CDNA_WAVE:
            run = 4
        else:
            run = len(element)
        return (element // run * groups + group) * run + element % run

    def tile_rows(self, rows: Indexes) -> Indexes:
        """Map rows of the instruction's A and C to rows of CK's block.

        On RDNA 3 a lane gets every second row of C, and CK permutes A to make those adjacent.
        """
        if self.repeats_inputs:
            return rows % 2 * (self.size // 2) + rows // 2
        return rows


def matrix_instruction(arch: str, a_type: str, b_type: str, size: int) -> MatrixInstruction | None:
    """Return the instruction that takes the least K for two types and a size, if there is one.

    >>> instruction = matrix_instruction("gfx942", "fp16", "fp16", 32)
    >>> instruction.name, instruction.input_k[33].tolist(), instruction.output_rows[33, :5].tolist()
    ('v_mfma_f32_32x32x8_f16', [4, 5, 6, 7], [4, 5, 6, 7, 12])
    """
    architecture = ARCHITECTURES[arch]
    k_per_lane = (architecture.instructions or {}).get(a_type)
    generation, wave_size = architecture.generation, architecture.wave_size
    if k_per_lane is None or a_type not in _TYPE_NAMES:
        return None
    inputs, output = _TYPE_NAMES[a_type]
    if a_type in _MIXING_TYPES and b_type in _MIXING_TYPES:
        inputs = f"{a_type}_{b_type}"
    elif a_type != b_type:
        return None
    if wave_size != CDNA_WAVE:
        if size != _WMMA_SIZE:
            return None
        name = f"v_wmma_{output}_16x16x16_{'iu8' if inputs == 'i8' else inputs}"
        return MatrixInstruction(name, generation, wave_size, size, k_per_lane, a_type)
    if size not in _MFMA_SIZES or (a_type == "fp64" and size != 16):
        return None
    shape = f"{size}x{size}x{wave_size // size * k_per_lane}"
    if generation not in ("CDNA", "CDNA2"):
        name = f"v_mfma_{output}_{shape}_{inputs}"
    elif generation == "CDNA2" and a_type == "bf16":
        name = f"v_mfma_{output}_{shape}{inputs}_1k"
    else:
        name = f"v_mfma_{output}_{shape}{inputs}"
    return MatrixInstruction(name, generation, wave_size, size, k_per_lane, a_type)
