"""The older convolution classes, which have no groups and pad little."""

import itertools

import numpy as np

from ck_explorer.model.conv_geometry import ceil_div, product
from ck_explorer.rules.support.checks import (
    Check,
    Checks,
    ConvQuestion,
    Length,
    vector,
)
from ck_explorer.rules.support.families import convolution as conv
from ck_explorer.rules.support.families import devices, limits, tiles
from ck_explorer.rules.support.families.backward_data import gemm_m
from ck_explorer.rules.support.families.forward import gemm_lengths


def _common(q: ConvQuestion, forward: bool) -> Checks:
    groups = q.shape["groups"]
    yield Check("signature", groups > 1, "it takes no groups, and the problem has {:,}", (groups,))
    yield devices.no_split_k(q)
    yield from conv.specialization(q, forward)
    yield limits.index_range(q)


def forward_xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_conv2d_fwd_xdl_c_shuffle_nhwc_kyxc_nhwk.hpp
    args, lengths = q.args, gemm_lengths(q.shape, q.shape["batch"])
    yield from devices.xdl(q)
    yield from _common(q, forward=True)
    yield from conv.vectors(q, "CCK", 2, 2)
    yield tiles.whole_tiles(q, "N", lengths["N"])
    ragged = lengths["K"].value // args["ak1"] % args["tile_k0"] != 0
    padded = args.among("specialization", "OddC") & args.has("CShuffleMXdlPerWavePerShuffle")
    yield tiles.whole_tiles(q, "K", lengths["K"]).only(ragged & ~padded)


def _backward_tiles(q: ConvQuestion) -> Checks:
    """A stride makes several GEMMs, whose K has one of two tap counts along each axis."""
    args, shape = q.args, q.shape
    yield tiles.whole_tiles(q, "M", gemm_m(shape, shape["batch"]))
    yield tiles.whole_tiles(q, "N", conv.channels(shape, "C"))
    counts = [
        (ceil_div(x.filter, x.phases), np.maximum(x.filter // x.phases, 1)) for x in shape.axes
    ]
    reported = np.False_
    for taps in map(product, itertools.product(*counts)):
        ragged = shape["k"] // args["ak1"] * taps % args["tile_k0"] != 0
        length = Length("GEMM K (K × filter taps)", shape["k"] * taps, "k", taps)
        check = tiles.whole_tiles(q, "K", length)
        yield Check("tile_k", ragged & ~reported, check.text, check.values, check.remedy)
        reported = reported | ragged


def backward_data_xdl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_convnd_bwd_data_nwc_kxc_nwk_xdl.hpp
    yield from devices.xdl(q)
    yield from _common(q, forward=False)
    yield from conv.vectors(q, "KCC", 2, 1)
    yield from _backward_tiles(q)


def backward_data_dl(q: ConvQuestion) -> Checks:
    # IsSupportedArgument in device_convnd_bwd_data_nwc_kxc_nwk_dl.hpp
    yield devices.runs_on(q, ["gfx906", *q.archs("gfx103", "gfx11", "gfx12")])
    yield from _common(q, forward=False)
    yield from conv.dl_vector(q, "A", conv.channels(q.shape, "K"))
    yield from conv.dl_vector_across(q)
    yield vector(q, "C", conv.channels(q.shape, "C"))
    yield from _backward_tiles(q)
