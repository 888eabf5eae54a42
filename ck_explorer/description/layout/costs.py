"""The costs that follow from an instance's arguments alone: registers, and its copies of A and B.

These need no formula of the catalogue and take microseconds, so lint and gaps can ask for many.
"""

from dataclasses import dataclass
from math import ceil

from ck_explorer.description.layout.block_copy import BlockCopy, block_copy, element_bits
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.gridwise import Gridwise, UndecidedError, bind_roles
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.lds import in_lds
from ck_explorer.reflect.roles import OPERANDS, Operand

_REGISTER_BITS = 32
#: The compiler may leave a few of the last registers unused, even while it spills.
_UNUSED_REGISTERS = 8
#: A workgroup's waves are spread over this many SIMDs: one CU's, or on RDNA a pair's.
_SIMDS = 4
#: The largest tile that is examined, in elements. No tile near this size fits into LDS.
MOST_TILE_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class RegisterBound:
    """A lower bound on the vector registers that each thread needs."""

    #: The thread's share of the C tile.
    accumulators: int
    #: Its share of one K step of A and B, on the way from global memory to LDS.
    staging: int
    #: The most registers that a thread of this workgroup can have.
    limit: int

    @property
    def needed(self) -> int:
        return self.accumulators + self.staging

    @property
    def must_spill(self) -> bool:
        return self.needed > self.limit

    @property
    def may_spill(self) -> bool:
        """Whether the bound takes over half of the registers. It is under half of a real count."""
        return 2 * self.needed > self.limit

    @property
    def registers(self) -> int:
        """The bound on the count that the compiler reports, which leaves out what it spills."""
        return min(self.needed, self.limit - _UNUSED_REGISTERS)


def register_bound(
    tile: tuple[int, int],
    step_bits: int,
    *,
    accumulator_bits: int,
    block_size: int,
    arch: str,
) -> RegisterBound | None:
    """Bound the registers of a C tile of M x N, whose K step stages `step_bits` of A and B.

    >>> step = (512 + 256) * 32 * 16
    >>> register_bound((512, 256), step, accumulator_bits=32, block_size=256, arch="gfx942")
    RegisterBound(accumulators=512, staging=48, limit=512)
    """
    architecture = ARCHITECTURES[arch]
    simd = architecture.simd
    if simd is None or min(*tile, block_size) < 1:
        return None
    waves_per_simd = ceil(block_size / architecture.wave_size / _SIMDS)
    # gfx908 has a second file of registers, which `max_thread_vgprs` counts and `vgprs` does not.
    shared = max(simd.vgprs, simd.max_thread_vgprs) // waves_per_simd
    workgroup_bits = block_size * _REGISTER_BITS
    return RegisterBound(
        accumulators=tile[0] * tile[1] * accumulator_bits // workgroup_bits,
        staging=step_bits // workgroup_bits,
        limit=min(simd.max_thread_vgprs, shared),
    )


def registers_of(kernel: Gridwise) -> RegisterBound | None:
    """Bound the registers of an XDL or WMMA kernel. Return None for any other, or if unknown."""
    if kernel.kind not in ("xdl", "wmma"):
        return None
    try:
        rows = [kernel.number(side.tile) for side in OPERANDS]
        step_bits = 0
        if not kernel.number("direct_load", 0):
            for side in in_lds(kernel):
                step_bits += kernel.number(side.tile) * kernel.k * _bits(kernel, side.lds_type)
        accumulator_bits = element_bits(kernel.word("accumulator_type", "fp32"))
        return register_bound(
            (rows[0], rows[1]),
            step_bits,
            accumulator_bits=accumulator_bits or _REGISTER_BITS,
            block_size=kernel.number("block_size"),
            arch=kernel.arch,
        )
    except UndecidedError:
        return None


def copy_of(kernel: Gridwise, side: Operand) -> BlockCopy | None:
    """Return the copy of A or B, or None if no cluster of threads copies that operand to LDS."""
    try:
        if kernel.kind not in ("xdl", "wmma") or side not in in_lds(kernel):
            return None
        if kernel.number("direct_load", 0) or kernel.by_wave_tiles(side):
            return None
        rows, k1 = kernel.number(side.tile), kernel.number(side.k1)
        if k1 < 1 or rows * kernel.k > MOST_TILE_ELEMENTS:
            return None
        cluster = kernel.sequence(side.cluster)
        lengths = (kernel.k0(side), rows, k1)
        return block_copy(
            (1, *lengths) if len(cluster) == 4 else lengths,
            cluster,
            kernel.sequence(side.cluster_order),
            vector_axis=kernel.number(side.vector_dim),
            vector=kernel.number(side.vector),
            block_size=kernel.number("block_size"),
            bits=_bits(kernel, side.lds_type),
        )
    except UndecidedError:
        return None


def _bits(kernel: Gridwise, role: str) -> int:
    bits = element_bits(kernel.data_type(role))
    if bits is None:
        raise UndecidedError(kernel.name(role))
    return bits


def instance_registers(instance: Instance, arch: str) -> RegisterBound | None:
    """Bound the registers of an instance, which may be an edited one."""
    kernel_class, args = class_of(instance), instance.args
    if kernel_class.inner:
        wrapped = kernel_class.wrapped(args[-1])
        if wrapped is None:
            return None
        kernel_class, args = wrapped
    if "lint_kind" not in kernel_class.facts:
        return None
    params = dict(zip(kernel_class.names, args, strict=True))
    return registers_of(Gridwise(*bind_roles(kernel_class.name, params, kernel_class.facts), arch))
