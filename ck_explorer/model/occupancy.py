"""How many waves and workgroups of a kernel a compute unit (CU) can hold at once.

Three resources bound that number: the CU's LDS, the registers of each SIMD, and the SIMD's wave
slots. The arithmetic is that of LLVM's AMDGPU back end. For example, a kernel of 256 threads with
168 registers and 16 KiB of LDS has 4 waves on gfx942. A SIMD has room for 512 // 168 = 3 waves, so
the 4 SIMDs of a CU hold 3 workgroups. The LDS would have allowed 4, and the wave slots 8.
"""

from enum import StrEnum
from typing import NamedTuple

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.gpus import ARCHITECTURES, GENERIC_TARGETS, Architecture, Simd

#: On RDNA, a workgroup is scheduled on a pair of CUs, so it always has four SIMDs.
_SIMDS_PER_WORKGROUP = 4
_BARRIERS_PER_CU = 16
#: The waves that a SIMD holds where each uses at most so many scalar registers. RDNA has no limit.
_WAVES_BY_SGPRS = {80: 10, 88: 9, 100: 8}
_WAVES_WITH_ALL_SGPRS = 7


class Limit(StrEnum):
    """The resource that runs out first."""

    WAVES = "waves"
    LDS = "LDS"
    REGISTERS = "registers"


class Occupancy(NamedTuple):
    workgroups_per_cu: int
    limited_by: Limit


def waves_per_simd(
    target: str,
    *,
    vgprs: int,
    sgprs: int = 0,
    lds_bytes: int = 0,
    workgroup_size: int | None = None,
    wave_size: int | None = None,
) -> int | None:
    """Return the occupancy that clang reports, or None if the target's registers are not known.

    `vgprs` includes the accumulation registers, as a code object's `.vgpr_count` does. Without a
    `workgroup_size`, only the registers count.

    >>> waves_per_simd("gfx90a", vgprs=168), waves_per_simd("gfx1100", vgprs=168)
    (3, 9)
    >>> waves_per_simd("gfx90a", vgprs=168, lds_bytes=32768, workgroup_size=256)
    2
    """
    architecture = _compiled_as(target)
    if architecture is None or architecture.simd is None:
        return None
    simd = architecture.simd
    wave_size = wave_size or architecture.wave_size
    waves = _waves_by_registers(simd, vgprs, sgprs, wave_size // architecture.wave_size)
    if not workgroup_size:
        return waves
    cus = _SIMDS_PER_WORKGROUP // simd.per_cu
    workgroup_waves = ceil_div(workgroup_size, wave_size)
    workgroups = _workgroups_by_wave_slots(simd, workgroup_waves, cus)
    if lds_bytes:
        workgroups = min(workgroups, architecture.lds_bytes * cus // lds_bytes)
    resident = ceil_div(workgroups * workgroup_waves, _SIMDS_PER_WORKGROUP)
    return max(min(waves, int(resident)), 1)


def occupancy_of(
    arch: str,
    *,
    lds_bytes: int,
    workgroup_size: int | None,
    vgprs: int | None = None,
    sgprs: int | None = None,
) -> Occupancy:
    """Count the workgroups that one CU holds, by the known resources. `lds_bytes` is not 0.

    >>> occupancy_of("gfx942", lds_bytes=16384, workgroup_size=256, vgprs=168)
    Occupancy(workgroups_per_cu=3, limited_by=<Limit.REGISTERS: 'registers'>)
    >>> occupancy_of("gfx942", lds_bytes=4096, workgroup_size=256)
    Occupancy(workgroups_per_cu=8, limited_by=<Limit.WAVES: 'waves'>)
    """
    architecture = ARCHITECTURES[arch]
    simd = architecture.simd
    bounds = {}
    if simd and workgroup_size:
        workgroup_waves = ceil_div(workgroup_size, architecture.wave_size)
        bounds[Limit.WAVES] = _workgroups_by_wave_slots(simd, workgroup_waves, cus=1)
    bounds[Limit.LDS] = architecture.lds_bytes // lds_bytes
    if simd and workgroup_size and vgprs:
        waves = _waves_by_registers(simd, vgprs, sgprs or 0)
        # A compiled workgroup always fits, though on RDNA it may need both CUs of its pair.
        bounds[Limit.REGISTERS] = max(waves * simd.per_cu // workgroup_waves, 1)
    limit = min(bounds, key=bounds.__getitem__)
    return Occupancy(bounds[limit], limit)


def _compiled_as(target: str) -> Architecture | None:
    """Return the architecture whose figures the compiler assumes for an LLVM target."""
    if target in GENERIC_TARGETS:
        return ARCHITECTURES[GENERIC_TARGETS[target].least]
    return ARCHITECTURES.get(target)


def _waves_by_registers(simd: Simd, vgprs: int, sgprs: int, widening: int = 1) -> int:
    """Count the waves whose registers fit in a SIMD.

    `widening` is 2 for a wave of 64 on RDNA, each of whose registers takes two of the SIMD's.
    """
    allocated = ceil_div(max(vgprs, 1) * widening, simd.vgpr_granule) * simd.vgpr_granule
    waves = min(simd.vgprs // allocated, simd.max_waves)
    if simd.shares_sgprs:
        allowed = (count for most, count in _WAVES_BY_SGPRS.items() if sgprs <= most)
        waves = min(waves, next(allowed, _WAVES_WITH_ALL_SGPRS))
    return max(int(waves), 1)


def _workgroups_by_wave_slots(simd: Simd, workgroup_waves: int, cus: int) -> int:
    """Count the workgroups that fit the wave slots. One of several waves also takes a barrier."""
    slots = simd.max_waves * simd.per_cu * cus
    if workgroup_waves == 1:
        return slots
    return min(slots // workgroup_waves, _BARRIERS_PER_CU * cus)
