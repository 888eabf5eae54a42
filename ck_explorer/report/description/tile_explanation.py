"""Sentences on the CK Tile kernels that are no GEMM or convolution: attention and normalization."""

from collections.abc import Iterator
from math import prod

from ck_explorer.description import glossary
from ck_explorer.io.wording import counted
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.spelling import elements

_PADDED = {
    "kPadSeqLenQ": "the number of queries",
    "kPadSeqLenK": "the number of keys",
    "kPadHeadDimQ": "the head dimension of Q and K",
    "kPadHeadDimV": "the head dimension of V",
}


def topics(kernel: TileKernel) -> Iterator[tuple[str, str]]:
    """Yield the title and the text of each paragraph."""
    yield "Purpose", glossary.value_meaning("tile_kind", kernel.kind)
    for title, write in (("Tile", _tile), ("Waves", _waves), ("Padding", _padding)):
        yield title, " ".join(write(kernel))
    if name := kernel.values.get("Pipeline"):
        yield "Pipeline", f"It runs {name}. {glossary.value_meaning('attention', name)}".strip()


def _tile(kernel: TileKernel) -> Iterator[str]:
    if not (axes := kernel.axes):
        return
    parts = ", ".join(f"{axis} {size}" for axis, size in zip(axes, kernel.tile, strict=True))
    yield f"The block tile is {'×'.join(map(str, kernel.tile))}: {parts}."
    if "PV step" in axes:
        rows, keys = kernel.tile[:2]
        yield (
            f"A workgroup takes {counted(rows, 'query row')} of one head and walks over the keys, "
            f"{keys} at a time. More rows reuse each key more, and waste more on a short query."
        )


def _waves(kernel: TileKernel) -> Iterator[str]:
    waves, unit = (kernel.values.get(f"Gemm0{name}") for name in ("BlockWarps", "WarpTile"))
    if waves and unit:
        count = prod(size for size in elements(waves) if isinstance(size, int))
        grid, size = ("×".join(map(str, elements(one))) for one in (waves, unit))
        yield f"QK is shared by {counted(count, 'wave')}, as {grid}, in warp tiles of {size}."


def _padding(kernel: TileKernel) -> Iterator[str]:
    given = {axis: kernel.values[name] for name, axis in _PADDED.items() if name in kernel.values}
    if padded := [axis for axis, value in given.items() if value]:
        listed = "; ".join(padded)
        yield f"These lengths may end in a partial tile, at the cost of bounds checks: {listed}."
    if whole := [axis for axis, value in given.items() if not value]:
        yield f"These lengths are not padded: {'; '.join(whole)}."
