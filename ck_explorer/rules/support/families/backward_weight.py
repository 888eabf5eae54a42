"""The grouped backward-weight classes. A is the output's gradient, and B the input."""

import re

import numpy as np

from ck_explorer.model.problem_array import ConvArray
from ck_explorer.rules.support.checks import (
    Check,
    Checks,
    ConvQuestion,
    Ints,
    Length,
    Mask,
    Truth,
    round_up,
    vector,
)
from ck_explorer.rules.support.families import convolution as conv
from ck_explorer.rules.support.families import devices, gemm, limits, tiles

_CHANNELS_LAST = ("GNC", "NHWGC", "NDHWGC")
_CHANNELS_FIRST = ("NGCHW", "NGCDHW")


def _gemm_k(shape: ConvArray) -> Length:
    label = "GEMM K (batch × output pixels)"
    return Length(label, shape["batch"] * shape.pixels_out, "batch", shape.pixels_out)


def _padded(q: ConvQuestion) -> dict[str, Ints]:
    """Return the padded GEMM M and N. Older CK adds a tile even where none is needed."""
    args, shape = q.args, q.shape
    merged, extra = args.get("groups_merged", 1), q.fact("pads_whole_tiles")
    raw = {"M": shape["k"] * merged, "N": shape["c"] * shape.taps * merged}
    return {
        edge: np.where(_unpadded(q), length, round_up(length + extra, args.tile(edge)))
        for edge, length in raw.items()
    }


def _unpadded(q: ConvQuestion) -> Mask:
    """Find the pointwise instances of a revision that does not pad their GEMM."""
    return q.args.among("specialization", "Filter1x1Stride1Pad0") & (not q.fact("pads_pointwise"))


def _whole_tiles(q: ConvQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_xdlops_bwd_weight.hpp
    yield tiles.whole_tiles(q, "M", conv.channels(q.shape, "K")).only(_unpadded(q))
    yield tiles.whole_tiles(q, "N", conv.channels(q.shape, "C")).only(_unpadded(q))


def _common(q: ConvQuestion, *layouts: str) -> Checks:
    """Check a class that takes these `layouts`. GNC stands for GNWC, GNHWC and GNDHWC."""
    layout = q.shape.layout
    taken = layout in layouts or re.sub("[DHW]", "", layout) in layouts
    yield Check("configuration", not taken, f"this class does not take {layout}")
    yield from conv.specialization(q)
    yield limits.index_range(q)


def _element_bytes(q: ConvQuestion) -> dict[str, Ints]:
    args = q.args
    return {
        "input": args.bytes("type_b"),
        "weights": args.bytes("type_c"),
        "output": args.bytes("type_a"),
    }


def _transposes(q: ConvQuestion) -> Checks:
    args = q.args
    if not q.shape.channels_first:
        return
    if args.has("TransposeTransferSrcScalarPerVector"):
        read = args["TransposeTransferSrcScalarPerVector"]
        written = args["TransposeTransferDstScalarPerVector"]
    else:
        columns_per_thread = args["tile_n"] // args.item("cluster_c", 3)
        rows_per_thread = args["tile_m"] // args.item("cluster_c", 1)
        read = np.minimum(columns_per_thread, args["MaxTransposeTransferSrcScalarPerVector"])
        written = np.minimum(rows_per_thread, args["MaxTransposeTransferDstScalarPerVector"])
    yield from conv.transposes(q, written, read, read)
    yield from limits.transposed_tensors(q, args.bytes("type_b"), args.bytes("type_a"))


def xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_xdl_cshuffle.hpp
    yield from devices.xdl(q)
    if q.says("checks_bf16_atomic"):
        atomic = devices.runs_on(q, q.archs("bf16_atomic"), "atomic adds of bf16 weights")
        yield atomic.only(q.args.among("type_c", "bf16"))
    if q.args.has("MaxTransposeTransferSrcScalarPerVector"):
        yield from _common(q, *_CHANNELS_LAST, *_CHANNELS_FIRST)
    else:
        yield from _common(q, *_CHANNELS_LAST)
    yield from conv.vectors(q, "KCC", 2, 2)
    yield from _transposes(q)
    yield from _whole_tiles(q)
    if q.says("checks_size"):
        yield from limits.tensors(q, _element_bytes(q), q.shape["batch"])


def xdl_v3(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_xdl_cshuffle_v3.hpp
    args, shape, k = q.args, q.shape, _gemm_k(q.shape)
    yield from devices.xdl(q)
    yield devices.no_split_k_on(q, "gfx11")
    yield devices.bf16_split_k(q)
    yield from _common(q, *_CHANNELS_LAST)
    yield from conv.vectors(q, "KCC", 1, 1)
    # This class counts its stages as on waves of 64, whatever the GPU.
    yield tiles.enough_loops(q, k, wave_size=64)
    # Where A and B are dense, divide evenly and have spans that fit 32 bits, each part of the
    # split has its own 2 GB.
    element_bytes, lengths = _element_bytes(q), _padded(q)
    spans = {side: limits.span(shape, side, shape["batch"]) for side in ("output", "input")}
    dense = (spans["output"] == k.value * lengths["M"]) & (spans["input"] == k.value * lengths["N"])
    dense = dense & (np.maximum(*spans.values()) <= 2**31)
    even = (shape["batch"] % q.split_k == 0) & (k.value % (args.tile_k * q.split_k) == 0)
    parts = np.where(dense & even & shape.groups_last, q.split_k, 1)
    for side, elements in spans.items():
        yield from limits.within_limit(f"the {side}", elements, element_bytes[side], parts)
    yield from limits.tensors(q, {"weights": element_bytes["weights"]}, shape["batch"])


def _two_stage(q: ConvQuestion) -> Checks:
    """Check the classes that add up in a workspace, and convert the weights afterwards."""
    args, shape = q.args, q.shape
    merged = args.get("groups_merged", 1)
    yield from _common(q, "NHWGC", "NDHWGC", *_CHANNELS_FIRST)
    yield from conv.merged_groups(q, "C", "K")
    lengths = _padded(q)
    large = (lengths["M"] > args["tile_m"]) | (lengths["N"] > args["tile_n"])
    text = "its {} merged groups make a GEMM of {:,}x{:,} once padded, more than its one {}x{} tile"
    values = merged, lengths["M"], lengths["N"], args["tile_m"], args["tile_n"]
    yield Check("group_merging", (merged > 1) & large, text, values)

    # With one channel a group, vectors run across the groups.
    across_groups = (shape["c"] == 1) & (shape["k"] == 1)
    along_rows: Truth = False
    if q.says("reads_rows_as_one"):
        across_groups = across_groups & (merged > 1)
        # With no groups and no padding, the channels of a filter's row follow each other.
        width_axis = shape.axes[-1]
        is_contiguous = (shape["groups"] == 1) & (width_axis.left + width_axis.right == 0)
        along_rows = is_contiguous & (shape["c"] * width_axis.filter % args["vector_b"] == 0)
    exempt: dict[str, Truth] = {"vector_a": across_groups, "vector_b": across_groups | along_rows}
    for check in conv.vectors(q, "KCC", 1, 1):
        yield check.unless(exempt.get(check.rule, False))
    yield from _transposes(q)
    yield tiles.enough_loops(q, _gemm_k(shape))


def two_stage_xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_two_stage_xdl_cshuffle.hpp
    yield from devices.xdl(q)
    if q.says("xdl_on_wmma"):
        yield devices.no_split_k_on(q, "gfx11", "gfx12")
    yield from _two_stage(q)


def _wmma_v3_device(q: ConvQuestion) -> Checks:
    yield devices.wmma(q)
    yield devices.no_split_k_on(q, "gfx11")
    yield devices.fp8_wmma(q, "compute_a", "compute_b")


def two_stage_wmma(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_two_stage_wmma_cshuffle_v3.hpp
    yield from _wmma_v3_device(q)
    yield from _two_stage(q)


def wmma_v3(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_wmma_cshuffle_v3.hpp
    yield from _wmma_v3_device(q)
    yield gemm.narrow_split_k(q)
    yield from _common(q, *_CHANNELS_LAST, *_CHANNELS_FIRST)
    yield from conv.vectors(q, "KCC", 1, 1)
    yield from _transposes(q)
    yield from gemm.padded_vectors(q, "MNN", _padded(q))
    yield tiles.enough_loops(q, _gemm_k(q.shape))


def wmma(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_weight_wmma_cshuffle.hpp
    yield devices.wmma(q)
    yield devices.accumulator(q, "fp32", "s32")
    yield devices.no_split_k(q)
    yield from _common(q, "NDHWGC", "GNDHWC")
    yield from conv.vectors(q, "KCC", 1, 1)
    yield from _whole_tiles(q)
    k = _gemm_k(q.shape)
    yield tiles.even_loops(q, k, round_up(k.value, q.args.tile_k) // q.args.tile_k, q.args.tile_k)
    yield from limits.tensors(q, _element_bytes(q), q.shape["batch"])


def dl(q: ConvQuestion) -> Checks:
    """This class has no test of the architecture."""
    # IsSupportedArgument in device_grouped_conv_bwd_weight_dl.hpp
    shape = q.shape
    yield devices.no_split_k(q)
    yield from _common(q, *_CHANNELS_LAST, "NWGC")
    yield from conv.dl_vector(q, "A", conv.channels(shape, "K"), skip=1)
    yield from conv.dl_vector_across(q, skip=1)
    yield vector(q, "C", conv.channels(shape, "C"))
    if q.says("checks_size"):
        yield from limits.tensors(q, _element_bytes(q), shape["batch"])


def _explicit(q: ConvQuestion) -> Checks:
    """Check the class that wraps a GEMM. The question has the arguments of that GEMM."""
    # IsSupportedArgument in device_grouped_conv_bwd_weight_explicit.hpp
    yield Check("configuration", not q.shape.groups_last, "it takes only NHWGC and NDHWGC")
    yield from conv.pointwise(q.shape, "an explicit GEMM", one_tap=True, unit_stride=True)
    yield limits.index_range(q)


def _matrices(shape: ConvArray) -> gemm.Matrices:
    return gemm.Matrices(
        conv.channels(shape, "K"), conv.channels(shape, "C"), _gemm_k(shape), "CRR"
    )


def explicit_xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_batched_gemm_multiple_d_xdl_cshuffle_v3.hpp
    yield from _explicit(q)
    yield from gemm.batched_xdl(q, _matrices(q.shape))


def explicit_wmma(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_batched_gemm_multiple_d_wmma_cshuffle_v3.hpp
    yield from _explicit(q)
    yield from gemm.universal_wmma(q, _matrices(q.shape))
