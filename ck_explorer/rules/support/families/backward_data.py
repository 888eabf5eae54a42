"""The grouped backward-data classes. A is the output's gradient, and C the input's."""

import numpy as np

from ck_explorer.model.conv_geometry import product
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
    vector_axis,
)
from ck_explorer.rules.support.families import convolution as conv
from ck_explorer.rules.support.families import devices, gemm, limits, tiles


def gemm_m(shape: ConvArray, batch: Ints) -> Length:
    rows = product(axis.phase_length for axis in shape.axes)
    return Length("GEMM M (batch × pixels)", batch * rows, "batch", rows)


def _in_place(q: ConvQuestion) -> Mask:
    """Find the pointwise instances that read channels-first tensors with no transpose."""
    pointwise = q.args.among("specialization", "Filter1x1Stride1Pad0")
    return pointwise & np.equal(q.args["vector_dim_a"], 1) & q.shape.channels_first


def _vectors(q: ConvQuestion, in_place: Truth) -> Checks:
    args, shape = q.args, q.shape
    yield vector_axis(q, "A", 2).unless(in_place)
    yield vector_axis(q, "B", 1)
    yield vector(q, "A", conv.channels(shape, "K")).unless(in_place)
    yield vector(q, "B", conv.channels(shape, "C"))
    yield vector(q, "C", conv.channels(shape, "C")).unless(in_place)
    if shape.channels_first:
        loaded = conv.pixels(shape, "input", "vector_a", args["vector_a"], "the A vector width")
        yield loaded.only(in_place)
        written = conv.pixels(
            shape, "output", "vector_c", args["vector_c"], "the output vector width"
        )
        yield written.only(in_place)
        per_thread = args["tile_m"] // args.item("cluster_c", 1)
        read = np.minimum(per_thread, args["MaxTransposeTransferInScalarPerVector"])
        stored = np.minimum(per_thread, args["MaxTransposeTransferOutScalarPerVector"])
        for check in conv.transposes(q, args["vector_c"], stored, read):
            yield check.unless(in_place)


def _split_k(q: ConvQuestion) -> Check:
    """The parts of a split K are added up atomically, four bytes at a time."""
    args = q.args
    odd = (args["vector_c"] % 2 == 1) & (args.bytes("type_c") % 4 != 0)
    why = "it writes an odd number of elements at once, and atomic adds need whole 4-byte words"
    return devices.no_split_k(q, why).only(odd)


def _gridwise(q: ConvQuestion, in_place: Truth = False) -> Checks:
    # CheckValidity in gridwise_gemm_multiple_d_xdl_cshuffle.hpp
    args, shape = q.args, q.shape
    sizes = {
        "input": args.bytes("type_c"),
        "weights": args.bytes("type_b"),
        "output": args.bytes("type_a"),
    }
    batch = limits.batch_at_once(q, sizes["input"], sizes["output"], in_place)
    yield tiles.whole_tiles(q, "M", gemm_m(shape, batch)).only(args.get("pad_m", 1) == 0)
    yield tiles.whole_tiles(q, "N", conv.channels(shape, "C")).only(args.get("pad_n", 1) == 0)
    if not q.fact("pads_pointwise"):

        def whole(value: Ints) -> Mask:
            of_a, of_b = round_up(value, args["ak1"]), round_up(value, args["bk1"])
            is_whole: Mask = (of_a == of_b) & (of_a % args.tile_k == 0)
            return is_whole

        k = conv.channels(shape, "K")
        failed = ~whole(k.value) & args.among("specialization", "Filter1x1Stride1Pad0")
        check = tiles.whole_tiles(q, "K", k)
        remedy = k.first_passing(whole, int(args.tile_k.max()))
        yield Check("tile_k", failed, check.text, check.values, remedy)
    paired = args.get("prefetch", 1) > 1
    if args.has("gridwise_version"):
        paired = paired | ~args.among("gridwise_version", "v1")
    yield Check("not_modelled", paired, "paired K loops are not modelled for backward data")
    yield from limits.tensors(q, sizes, batch, 1, in_place)
    yield limits.index_range(q)


def xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_data_multiple_d_xdl_cshuffle_v1.hpp
    in_place = _in_place(q)
    yield from devices.instruction(q, q.args["warp_m"], q.args["warp_n"])
    if q.says("takes_split_k"):
        yield devices.no_split_k_on(q, "gfx11", "gfx12")
        yield devices.bf16_split_k(q)
        yield _split_k(q)
    else:
        yield devices.no_split_k(q)
    yield from conv.specialization(q)
    yield from _vectors(q, in_place)
    # Where the waves do not fit the tile, this class skips its GEMM's checks instead of refusing.
    skipped = devices.repeats_n(q) == 0 if q.says("derives_repeats") else False
    for check in _gridwise(q, in_place):
        yield check.unless(skipped)


def wmma(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_bwd_data_multiple_d_wmma_cshuffle.hpp
    yield devices.wmma(q)
    yield devices.accumulator(q, "fp32", "s32")
    yield devices.no_split_k(q)
    yield from conv.specialization(q)
    yield from conv.vectors(q, "KCC", 2, 1)
    yield from _gridwise(q)


def wmma_v3(q: ConvQuestion) -> Checks:
    """This class has no test for 2 GB. Its GEMM takes every convolution layout for column-major."""
    # IsSupportedArgument in device_grouped_conv_bwd_data_multiple_d_wmma_cshuffle_v3.hpp
    args, shape = q.args, q.shape
    yield devices.wmma(q)
    yield devices.no_split_k_on(q, "gfx11")
    yield _split_k(q)
    yield gemm.narrow_split_k(q)
    yield from conv.specialization(q)
    yield from _vectors(q, _in_place(q))
    batch = limits.batch_at_once(q, args.bytes("type_c"), args.bytes("type_a"), False)
    taps = product(np.maximum(axis.filter // axis.phases, 1) for axis in shape.axes)
    k = Length("the shortest GEMM K (K × filter taps)", shape["k"] * taps, "k", taps)
    m = gemm_m(shape, batch).value
    m = np.where(args["pad_m"] == 1, round_up(m, args["tile_m"]), m)
    yield from gemm.padded_vectors(
        q, "MKM", {"M": m, "K": round_up(k.value, args.tile_k * q.split_k)}
    )
    yield tiles.enough_loops(q, k)
    yield limits.index_range(q)
    yield Check("not_modelled", _in_place(q), "its transposed GEMM is not modelled")
