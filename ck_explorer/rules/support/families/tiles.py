"""Rules of the GEMM kernels below every class: whole tiles, and enough K loops."""

from dataclasses import replace

import numpy as np

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.rules.support.checks import (
    AnyQuestion,
    Check,
    Checks,
    Ints,
    Length,
    multiple,
    round_up,
)

UNPADDED = ", and it is not padded"


def whole_tiles(q: AnyQuestion, edge: str, length: Length, why: str = UNPADDED) -> Check:
    """Check a length that the instance does not pad. `edge` is M, N or K."""
    return multiple(f"tile_{edge.lower()}", length, q.args.tile(edge), f"{edge}PerBlock", why)


def padded_tiles(q: AnyQuestion, **lengths: Length) -> Checks:
    """Check those of the lengths M, N and K that the GemmSpecialization does not pad."""
    for edge, length in lengths.items():
        yield whole_tiles(q, edge, length).unless(q.args.pads(edge))


def padded(q: AnyQuestion, edge: str, length: Length) -> Ints:
    """Return the length that the GEMM sees, once the GemmSpecialization has padded it."""
    return np.where(q.args.pads(edge), round_up(length.value, q.args.tile(edge)), length.value)


def whole_splits(q: AnyQuestion, k: Length) -> Checks:
    """Without K padding, each part of a split K must be whole tiles."""
    one, unpadded = q.split_k == 1, ~q.args.pads("K")
    yield whole_tiles(q, "K", k).only(unpadded & one)
    width = q.args.tile_k * q.split_k
    yield multiple("tile_k", k, width, "split_k × KPerBlock =", UNPADDED).only(unpadded & ~one)


def even_loops(q: AnyQuestion, k: Length, loops: Ints, step: Ints) -> Check:
    """Gridwise pipeline v2, and any with two prefetch stages, takes its K loops in pairs."""
    # IsSupported in gridwise_gemm_pipeline_v2.hpp
    args = q.args
    paired = args.get("prefetch", 1) == 2
    if args.has("gridwise_version"):
        paired = paired | args.among("gridwise_version", "v2")
    text = f"{k.label} is {{:,}}, which makes {{:,}} loop(s) of {{}}, and its pipeline needs an "
    remedy = k.at_least(lambda: np.maximum(loops * step, k.value) + 1)
    if remedy:
        remedy = replace(remedy, below=lambda: (loops - 1) * step // k.factor)
    values = k.value, loops, step
    return Check("k_loops", paired & (loops % 2 == 1), text + "even number", values, remedy)


def _xdl_stages(q: AnyQuestion, tile_k: Ints, wave_size: int) -> Ints:
    """Count the prefetch stages of each XDL pipeline. v2 fits its number to the tile's bytes."""
    args = q.args
    stages = np.zeros_like(tile_k)
    for version in ("v3", "v4", "v5"):
        if (used := args.among("block_version", version)).any():
            stages = np.where(used, q.fact(f"stages_xdlops_{version}"), stages)
    if (direct := (args.get("direct_load", 0) == 1) & args.among("block_version", "v4")).any():
        stages = np.where(direct, q.fact("stages_xdlops_v4_direct"), stages)
    if (used := args.among("block_version", "v2")).any():
        workgroups = np.maximum(4 * wave_size // args["block_size"], 1)
        row = args["tile_m"] * args.bytes("type_a") + args["tile_n"] * args.bytes("type_b")
        wanted = ceil_div(q.fact("bytes_in_flight") // workgroups, row * tile_k)
        stages = np.where(used, np.clip(wanted, 2, 8), stages)
    return stages


def enough_loops(q: AnyQuestion, k: Length, wave_size: int = 0) -> Check:
    """A block-GEMM pipeline other than v1 needs more K loops than it has prefetch stages."""
    # PrefetchStages in blockwise_gemm_pipeline_xdlops_v2.hpp
    args, tile_k = q.args, q.args.tile_k
    if args.has("MXdlPerWave"):
        own_wave_size = q.gpu.wave_size if q.on("xdl") else 64
        stages = _xdl_stages(q, tile_k, wave_size or own_wave_size)
    else:
        stages = np.where(args.among("block_version", "v1"), 0, q.fact("stages_wmmaops_v3"))
    return more_loops_than(q, k, stages)


def more_loops_than(q: AnyQuestion, k: Length, stages: Ints) -> Check:
    args, tile_k = q.args, q.args.tile_k
    step = tile_k * q.split_k
    loops = ceil_div(k.value, step)
    parts = np.where(q.split_k > 1, " in each part of the split", "")
    text = f"{k.label} is {{:,}}, which makes {{:,}} loop(s) of {{}}{{}}, "
    text += "and pipeline {} needs more than {}"
    values = k.value, loops, tile_k, parts, args.text("block_version"), stages
    return Check("k_loops", loops <= stages, text, values, k.at_least(lambda: stages * step + 1))
