"""The wave layout of a block tile: along M and N, tile = waves x repeats x instruction size.

Sizes are whole numbers or numpy arrays of them. The formulas are those of `MWaves` in
blockwise_gemm_pipeline_xdlops_base.hpp and of `GetXdlPerWave2` in device_base.hpp.
"""

from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ck_explorer.model.gpus import CDNA_WAVE, RDNA_WAVE

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Size = TypeVar("Size", int, "NDArray[np.int64]")


class WaveAxis(NamedTuple, Generic[Size]):
    """M or N of a block tile. `left` is the part of the tile that the waves do not cover."""

    warp: Size
    repeats: Size
    waves: Size
    left: Size


def native_wave_size(instruction: str | None) -> int:
    """Return the wave size that a kernel's arguments are written for.

    DPP kernels run on gfx103 and gfx11 only, and dpp_gemm.hpp sets their `wave_size` to 32.
    """
    return RDNA_WAVE if instruction in ("wmma", "dpp") else CDNA_WAVE


def from_repeats(tile: Size, warp: Size, repeats: Size) -> WaveAxis[Size]:
    """Make the axis whose repeats are given, as CK's arguments give them.

    >>> from_repeats(tile=256, warp=32, repeats=4)
    WaveAxis(warp=32, repeats=4, waves=2, left=0)
    """
    return WaveAxis(warp, repeats, tile // (warp * repeats), tile % (warp * repeats))


def from_waves(tile: Size, warp: Size, waves: Size) -> WaveAxis[Size]:
    """Make the axis whose waves are given, as in CK Tile. It has 0 repeats if none fit."""
    repeats = _quotient(tile, warp * waves)
    left = tile - repeats * warp * waves
    return WaveAxis(warp, _zero_unless(left == 0, repeats), waves, left)


def from_block(
    tile: Size, warp: Size, block_size: Size, wave_size: int, across: Size
) -> WaveAxis[Size]:
    """Derive an axis as recent CK does, from the block's waves and those `across` the other.

    >>> from_block(tile=128, warp=16, block_size=256, wave_size=32, across=2)
    WaveAxis(warp=16, repeats=2, waves=4, left=0)
    """
    return from_waves(tile, warp, _quotient(block_size // wave_size, across))


def _quotient(dividend: Size, divisor: Size) -> Size:
    """Divide, and give 0 where the divisor is 0."""
    quotient: Size = dividend // (divisor + (divisor == 0))
    return _zero_unless(divisor != 0, quotient)


def _zero_unless(mask: "bool | NDArray[np.bool_]", size: Size) -> Size:
    """Do what `numpy.where(mask, size, 0)` does, but keep a whole number a whole number."""
    masked: Size = size * mask  # type: ignore[assignment]
    return masked
