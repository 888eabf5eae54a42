"""The grouped forward convolution classes. A is the input, B the weights and C the output."""

import numpy as np

from ck_explorer.model.problem_array import ConvArray
from ck_explorer.rules.support.checks import (
    TWO_GB,
    Check,
    Checks,
    ConvQuestion,
    Count,
    Ints,
    Length,
    Mask,
    Truth,
    multiple,
    round_up,
    vector,
    vector_axis,
)
from ck_explorer.rules.support.families import convolution as conv
from ck_explorer.rules.support.families import devices, gemm, limits, tiles


def gemm_lengths(shape: ConvArray, batch: Ints, merged: Count = 1) -> dict[str, Length]:
    """Return M, N and K of the implicit GEMM, for so many images and merged groups."""
    rows = shape.pixels_out * merged
    return {
        "M": Length("GEMM M (batch × output pixels)", batch * rows, "batch", rows),
        "N": Length("GEMM N (output channels)", shape["k"] * merged, "k", merged),
        "K": Length("GEMM K (C × filter size)", shape["c"] * shape.taps, "c", shape.taps),
    }


def _common(q: ConvQuestion) -> Checks:
    """No forward class splits K, and all of them test their specialization."""
    yield devices.no_split_k(q)
    yield from conv.specialization(q, forward=True)


def _element_bytes(q: ConvQuestion) -> tuple[Ints, Ints]:
    """Return the size of an input element, and of an output element."""
    return q.args.bytes("type_a"), q.args.bytes("type_c")


def _gridwise(q: ConvQuestion, batch: Ints, merged: Count = 1) -> Checks:
    # CheckValidity in gridwise_gemm_multiple_d_xdl_cshuffle.hpp
    lengths = gemm_lengths(q.shape, batch, merged)
    yield from tiles.padded_tiles(q, **lengths)
    loops = tiles.padded(q, "K", lengths["K"]) // q.args.tile_k
    yield tiles.even_loops(q, lengths["K"], loops, q.args.tile_k)


def _all_tensors(
    q: ConvQuestion, batch: Ints, merged: Count = 1, in_place: Truth = False
) -> Checks:
    in_bytes, out_bytes = _element_bytes(q)
    sizes = {"input": in_bytes, "weights": q.args.bytes("type_b"), "output": out_bytes}
    if q.says("checks_size"):
        yield from limits.tensors(q, sizes, batch, merged, in_place)
    yield limits.index_range(q)


def _in_place(q: ConvQuestion) -> Truth:
    """Recent CK reads a channels-first input of a pointwise filter with no transpose."""
    args = q.args
    if not (q.shape.channels_first and q.says("reads_channels_first")):
        return False
    pointwise = args.among("specialization", "Filter1x1Stride1Pad0")
    return pointwise & np.equal(args["vector_dim_a"], 1) & np.equal(args.get("groups_merged", 1), 1)


def _transposes(q: ConvQuestion, in_place: Truth) -> Checks:
    if q.shape.channels_first:
        width = q.args["vector_c"]
        for check in conv.transposes(q, width, width, width):
            yield check.unless(in_place)
        for check in limits.transposed_tensors(q, *_element_bytes(q)):
            yield check.unless(in_place)


def _reads(q: ConvQuestion, in_place: Truth, any_axis: bool = False) -> Checks:
    """Check the reads of A and B. A is read along C or, for single channels, along G.

    With `any_axis`, the class reads along C whichever dimension the instance names.
    """
    args, shape = q.args, q.shape
    width, axis = args["vector_a"], args["vector_dim_a"]
    transposed = np.logical_not(in_place)
    has_interleaved_groups = q.says("reads_across_groups") and not shape.layout.startswith("G")
    may_cross_groups = (axis == 1) & has_interleaved_groups & transposed
    along_c = (axis <= 2 if any_axis else axis == 2) & transposed
    yield vector_axis(q, "A", 2).unless(may_cross_groups | along_c | in_place)
    yield vector(q, "A", conv.channels(shape, "C")).only(along_c & ~may_cross_groups)

    # A kernel that could do either reads across the groups only if C holds no whole vectors.
    crosses_groups = may_cross_groups & ~(along_c & (shape["c"] % width == 0))
    yield vector(q, "A", Length("G", shape["groups"], "groups")).only(crosses_groups)
    merges_wide_groups = (shape["c"] != 1) & (args.get("groups_merged", 1) != 1)
    text = "it reads A across the groups, which needs C of 1 a group, not {:,}"
    yield Check("vector_a", crosses_groups & merges_wide_groups, text, (shape["c"],))
    yield conv.pixels(shape, "input", "vector_a", width, "the A vector width").only(in_place)
    yield vector_axis(q, "B", 2)
    yield vector(q, "B", conv.channels(shape, "C"))


def xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_abd_xdl_cshuffle.hpp
    shape, merged, in_place = q.shape, q.args.get("groups_merged", 1), _in_place(q)
    yield from devices.forward_xdl(q, shape.groups_last)
    yield from _common(q)
    yield from conv.filter3x3(q)
    yield from conv.merged_groups(q, "C")
    yield from _reads(q, in_place)
    yield vector(q, "C", conv.channels(shape, "K")).unless(in_place)
    width = q.args["vector_c"]
    yield conv.pixels(shape, "output", "vector_c", width, "the output vector width").only(in_place)
    yield from _transposes(q, in_place)
    batch = limits.batch_at_once(q, *_element_bytes(q), in_place)
    yield from _gridwise(q, batch, merged)
    yield from _all_tensors(q, batch, merged, in_place)


def _universal(q: ConvQuestion, batch: Ints, merged: Count = 1) -> Checks:
    """The universal GEMM sees the padded lengths, with A by rows and B by columns."""
    lengths = gemm_lengths(q.shape, batch, merged)
    yield from tiles.padded_tiles(q, K=lengths["K"])
    padded = {edge: tiles.padded(q, edge, lengths[edge]) for edge in "KN"}
    yield from gemm.padded_vectors(q, "KKN", padded)


def _descriptor_sizes(q: ConvQuestion, batch: Ints, in_place: Truth = False) -> Checks:
    # AreDescriptorsSmallerThan2GB in transform_conv_fwd_to_gemm.hpp
    in_bytes, out_bytes = _element_bytes(q)
    if q.says("checks_descriptors"):
        yield from limits.tensors(q, {"input": in_bytes, "output": out_bytes}, batch, 1, in_place)
        for side, element_bytes in (("input", in_bytes), ("output", out_bytes)):
            elements = limits.span(q.shape, side, batch, in_place=in_place)
            text = f"the {side} spans 2 GB, one byte more than CK counts"
            yield Check("size_limit", (elements == TWO_GB) & (element_bytes == 1), text)
    yield limits.index_range(q)


def xdl_v3(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp
    args, shape = q.args, q.shape
    yield from devices.forward_xdl(q, shape.groups_last)
    yield devices.runs_on(q, ["gfx950"], "direct loads").only(args.get("direct_load", 0) == 1)
    yield from _common(q)
    yield from conv.vectors(q, "CCK", 2, 2)
    yield from _transposes(q, in_place=False)
    batch = limits.batch_at_once(q, *_element_bytes(q), in_place=False)
    lengths = gemm_lengths(shape, batch)
    yield from _universal(q, batch)
    yield tiles.enough_loops(q, lengths["K"])
    yield from _descriptor_sizes(q, batch)
    yield from gemm.whole_shuffles(q, args["repeat_n"])
    yield from gemm.matrix_sizes(q, *(tiles.padded(q, edge, lengths[edge]) for edge in "MNK"))


def _wmma_device(q: ConvQuestion) -> Checks:
    yield devices.wmma(q)
    yield devices.accumulator(q, "fp32", "s32")


def wmma(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_d_wmma_cshuffle.hpp
    yield from _wmma_device(q)
    yield from _common(q)
    yield from conv.vectors(q, "CCK", 2, 2)
    yield from _gridwise(q, q.shape["batch"])
    yield from _all_tensors(q, q.shape["batch"])


def wmma_v3(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_abd_wmma_cshuffle_v3.hpp
    args, in_place = q.args, _in_place(q)
    yield devices.wmma(q)
    known = args.among("block_version", "v1", "v3")
    yield Check("configuration", ~known, "this class has only the pipelines v1 and v3")
    yield from _common(q)
    yield from conv.filter3x3(q)
    yield from conv.merged_groups(q, "C")
    yield from _reads(q, in_place, any_axis=True)
    yield vector(q, "C", conv.channels(q.shape, "K"))
    yield from _transposes(q, in_place)
    batch = limits.batch_at_once(q, *_element_bytes(q), in_place)
    yield from _universal(q, batch, args.get("groups_merged", 1))
    yield from _descriptor_sizes(q, batch, in_place)


def _large_tensor(q: ConvQuestion, batch: Ints) -> Checks:
    yield from _common(q)
    yield from conv.vectors(q, "CCK", 2, 2)
    yield limits.pieces(q, batch, *_element_bytes(q))


def xdl_large(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_d_xdl_large_tensor_cshuffle.hpp
    batch = limits.batch_at_once(q, *_element_bytes(q), in_place=False)
    yield from devices.forward_xdl(q, q.shape.groups_last)
    yield from _large_tensor(q, batch)
    yield from conv.filter3x3(q)
    yield from _gridwise(q, batch)
    yield from limits.tensors(q, {"weights": q.args.bytes("type_b")}, batch)
    yield Check("not_modelled", ~q.args.pads("M"), "pieces of an unpadded M are not modelled")


def wmma_large(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_multiple_d_wmma_cshuffle_v3_large_tensor.hpp
    batch = limits.batch_at_once(q, *_element_bytes(q), in_place=False)
    yield from _wmma_device(q)
    yield from _large_tensor(q, batch)
    yield from _universal(q, batch)


def dl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_grouped_conv_fwd_dl_multiple_d_nhwc_kyxc_nhwk.hpp
    args, shape = q.args, q.shape
    yield devices.runs_on(q, ["gfx906", *q.archs("xdl", "gfx103", "gfx11", "gfx12")])
    yield from _common(q)
    for matrix in "AB":
        yield from conv.dl_vector(q, matrix, conv.channels(shape, "C"))
    yield vector(q, "C", conv.channels(shape, "K"))
    axis = args["CThreadTransferSrcDstVectorDim"]
    yield Check("configuration", axis != 5, "CThreadTransferSrcDstVectorDim is {}, not 5", (axis,))
    lengths = gemm_lengths(shape, shape["batch"])
    k = lengths.pop("K")
    yield from tiles.padded_tiles(q, **lengths)

    def whole(value: Ints) -> Mask:
        reached = np.where(args.pads("K"), round_up(value, args["tile_k0"]), value)
        is_whole: Mask = reached // args["ak1"] % args["tile_k0"] == 0
        return is_whole

    check = multiple("tile_k", k, args.tile_k, "K0PerBlock × K1 =", ", and is padded only to {}")
    remedy = k.first_passing(whole, int(args.tile_k.max()))
    yield Check("tile_k", ~whole(k.value), check.text, (*check.values, args["tile_k0"]), remedy)
    yield from _all_tensors(q, shape["batch"])
