"""The scaled and batched GEMM classes, in the forms that aiter builds: RCR, for waves of 64."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.gpus import CDNA_WAVE
from ck_explorer.rules.support.checks import (
    Check,
    Checks,
    GemmQuestion,
    Length,
    Rules,
    round_up,
)
from ck_explorer.rules.support.families import devices, gemm, tiles

# PrefetchStages in blockwise_gemm_pipeline_xdlops_b_preshuffle_v1.hpp and its kin
_SHUFFLED_STAGES = {"v1": 2, "v2": 3, "v3": 2}


def _blockscale(q: GemmQuestion, sizes: gemm.Matrices) -> Checks:
    # IsSupportedArgument in device_gemm_multiple_d_xdl_cshuffle_v3_ab_scale.hpp
    args = q.args
    part = round_up(ceil_div(sizes.k.value, q.split_k), np.lcm(args["ak1"], args["bk1"]))
    block = args["ScaleBlockK"]
    text = "each part of the split has {:,} of K, which is no whole number of scale blocks of {}"
    yield Check("split_k", (q.split_k > 1) & (part % block != 0), text, (part, block))
    yield from devices.xdl(q)
    yield from gemm.universal(q, sizes)


def _whole_weights(q: GemmQuestion, sizes: gemm.Matrices) -> Checks:
    """Shuffled weights are laid out tile by tile, so no GemmSpec pads them."""
    yield from devices.xdl(q)
    yield devices.bf16_split_k(q)
    for edge, length in (("N", sizes.n), ("K", sizes.k)):
        yield tiles.whole_tiles(q, edge, length, ", as shuffled weights need")


def _blockscale_shuffled(q: GemmQuestion, sizes: gemm.Matrices) -> Checks:
    # IsSupportedArgument in device_gemm_multiple_d_xdl_cshuffle_v3_blockscale_bpreshuffle.hpp
    yield from _whole_weights(q, sizes)
    yield from gemm.universal(q, sizes)


def _shuffled(q: GemmQuestion, sizes: gemm.Matrices) -> Checks:
    # CheckValidity in gridwise_gemm_xdl_cshuffle_v3_multi_d_b_preshuffle.hpp
    yield from _whole_weights(q, sizes)
    yield from gemm.whole_shuffles(q, devices.repeats_n(q))
    is_version = [q.args.among("block_version", version) for version in _SHUFFLED_STAGES]
    stages = np.select(is_version, list(_SHUFFLED_STAGES.values()), default=0)
    yield from gemm.universal(q, sizes, stages)


def _microscaled(q: GemmQuestion, sizes: gemm.Matrices) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle_v3_mx.hpp
    yield devices.runs_on(q, ["gfx950"])
    yield devices.waves_fit(q, devices.repeats_n(q))
    packed_k = Length("K, in pairs of fp4,", sizes.k.value // 2)
    yield from gemm.universal(q, replace(sizes, k=packed_k))


def _rules(
    checks: Callable[[GemmQuestion, gemm.Matrices], Checks],
    variant: str,
    versions: tuple[str, ...] = ("v1", "v2", "v3", "v4", "v5"),
) -> Rules:
    """Make the rules of a class that computes one `variant`.

    `versions` are the pipelines whose prefetch stages are known.
    """

    def rules(q: GemmQuestion) -> Checks:
        asked = q.shape.like.variant
        if asked and asked != variant:
            yield Check("signature", True, f"it does not compute a {asked} GEMM")
        elif not q.says("derives_repeats") or q.gpu.wave_size != CDNA_WAVE:
            yield Check("not_modelled", True, "its checks are not modelled for this CK and GPU")
        else:
            known = q.args.among("block_version", *versions)
            yield Check("not_modelled", ~known, "the stages of its pipeline are not modelled")
            yield from (each.only(known) for each in checks(q, gemm.matrices(q.shape)))

    return rules


AITER_CLASSES: dict[str, Rules] = {
    "DeviceGemmMultiD_ABScale_Xdl_CShuffle_V3": _rules(_blockscale, "blockscale", ("v1", "v3")),
    "DeviceGemmMultiD_BlockScale_Xdl_CShuffle_V3_BPreshuffle": _rules(
        _blockscale_shuffled, "blockscale_bpreshuffle", ("v1", "v3")
    ),
    "DeviceGemmMultiD_Xdl_CShuffle_V3_BPreshuffle": _rules(
        _shuffled, "bpreshuffle", tuple(_SHUFFLED_STAGES)
    ),
    "DeviceGemmMX_Xdl_CShuffleV3": _rules(_microscaled, "blockscale", ("v3",)),
    "DeviceGemmMultiD_Xdl_CShuffle_V3": _rules(gemm.batched_xdl, "rowwise"),
    "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3": _rules(gemm.batched_xdl, "rowwise"),
}
