"""The plain, split-K, stream-K and universal GEMM classes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.problem_array import ProblemArray
from ck_explorer.rules.support.checks import (
    TWO_GB,
    AnyQuestion,
    Check,
    Checks,
    GemmQuestion,
    Ints,
    Length,
    multiple,
    round_up,
    vector,
    vector_axis,
)
from ck_explorer.rules.support.families import devices, limits, tiles


@dataclass(frozen=True)
class Matrices:
    """The lengths of a GEMM. `layout` has the initials of the layouts of A, B and C."""

    m: Length
    n: Length
    k: Length
    layout: str

    def contiguous(self, matrix: str) -> Length:
        """Return the length along which the elements of A, B or C follow each other in memory."""
        shapes = {"A": (self.m, self.k), "B": (self.k, self.n), "C": (self.m, self.n)}
        rows, columns = shapes[matrix]
        return columns if self.layout["ABC".index(matrix)] == "R" else rows


def matrices(shape: ProblemArray) -> Matrices:
    m, n, k = (Length(name.upper(), shape[name], name) for name in "mnk")
    return Matrices(m, n, k, shape.layout)


def _vectors(q: AnyQuestion, sizes: Matrices, names: str = "ABC") -> Checks:
    for matrix in names:
        yield vector(q, matrix, sizes.contiguous(matrix))


def padded_vectors(q: AnyQuestion, along: str, lengths: Mapping[str, Ints]) -> Checks:
    """A convolution's GEMM tests its padded lengths too, which matters for odd widths.

    `along` names the edge, M, N or K, of the vectors of each of A, B and C.
    """
    for matrix, edge in zip("ABC", along, strict=True):
        width = q.args[f"vector_{matrix.lower()}"]
        check = vector(q, matrix, Length(f"the padded GEMM {edge}", lengths[edge]))
        yield check.only(q.args.tile(edge) % width != 0)


def _k1(q: AnyQuestion, k: Length) -> Checks:
    """An unpadded K must hold whole K1 vectors, of A and of B."""
    args = q.args
    unpadded = ~args.pads("K")
    yield multiple("k1", k, args["ak1"], "AK1", tiles.UNPADDED).only(unpadded)
    differs = args["ak1"] != args["bk1"]
    yield multiple("k1", k, args["bk1"], "BK1", tiles.UNPADDED).only(unpadded & differs)


def whole_shuffles(q: AnyQuestion, repeats: Ints) -> Checks:
    # CheckValidity in gridwise_gemm_xdl_cshuffle_v3_multi_d.hpp
    if q.says("checks_shuffle"):
        step = q.args["shuffle_n"]
        text = "it shuffles {} XDL results at a time, which does not divide a wave's {}"
        yield Check("configuration", repeats % step != 0, text, (step, repeats))


def matrix_sizes(q: AnyQuestion, m: Ints, n: Ints, k: Ints) -> Checks:
    """Check A, B and C for 2 GB. CK multiplies in 32 bits, so some larger ones pass again."""
    # CheckValidity in gridwise_gemm_xdl_cshuffle_v3_multi_d.hpp
    if q.says("checks_gemm_size"):
        for name, rows, columns in (("A", m, k), ("B", n, k), ("C", m, n)):
            element_bytes = q.args.bytes(f"type_{name.lower()}")
            failed = limits.wrapped(rows * columns) * element_bytes > TWO_GB
            text = f"the GEMM's {name} of {{:,}} × {{:,}} is {{:,}} bytes; CK needs under 2 GB"
            yield Check("size_limit", failed, text, (rows, columns, rows * columns * element_bytes))


def narrow_split_k(q: AnyQuestion) -> Check:
    check = devices.no_split_k(q, "1-byte results cannot be added up atomically")
    return check.only(q.args.bytes("type_c") == 1)


def _whole_edges(q: AnyQuestion, sizes: Matrices) -> Checks:
    """A row-major A needs no whole M tiles, and a column-major B no whole N tiles."""
    strict = not q.says("tiles_follow_layout")
    if strict or sizes.layout[0] == "C":
        yield from tiles.padded_tiles(q, M=sizes.m)
    if strict or sizes.layout[1] == "R":
        yield from tiles.padded_tiles(q, N=sizes.n)


def universal(q: AnyQuestion, sizes: Matrices, stages: Ints | None = None) -> Checks:
    """Check the universal GEMM. `stages` is for a class with prefetch stages of its own."""
    # CheckValidity in gridwise_gemm_xdl_cshuffle_v3.hpp
    args, split = q.args, q.split_k
    yield from _k1(q, sizes.k)
    yield from _whole_edges(q, sizes)
    yield from tiles.whole_splits(q, sizes.k)
    step = np.lcm(args["ak1"], args["bk1"])
    part = round_up(ceil_div(sizes.k.value, split), step)
    text = f"{sizes.k.label} is {{:,}}, and {{}} parts of {{:,}} leave nothing for the last"
    empty = args.pads("K") & (part * (split - 1) >= sizes.k.value)
    remedy = sizes.k.at_least(lambda: part * (split - 1) + 1)
    yield Check("split_k", empty, text, (sizes.k.value, split, part), remedy)
    yield from _vectors(q, sizes)
    if stages is None:
        yield tiles.enough_loops(q, sizes.k)
    else:
        yield tiles.more_loops_than(q, sizes.k, stages)


def xdl_v3(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle_v3.hpp
    yield from devices.xdl(q)
    if q.says("checks_bf16_atomic"):
        yield devices.bf16_split_k(q)
        summable = q.args.among("type_c", "fp16", "bf16", "fp32", "s32")
    else:
        summable = ~q.args.among("type_c", "bf16")
    yield devices.no_split_k(q, "it cannot add up results of its output type").unless(summable)
    if q.says("xdl_on_wmma"):
        yield devices.no_split_k_on(q, "gfx11")
        yield devices.fp8_wmma(q, "type_a")
    yield from universal(q, matrices(q.shape))


def xdl_v3_reduce(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle_v3r1.hpp
    yield from devices.xdl(q)
    yield from universal(q, matrices(q.shape))


def batched_xdl(q: AnyQuestion, sizes: Matrices) -> Checks:
    yield from devices.xdl(q)
    yield devices.no_split_k_on(q, "gfx11")
    yield devices.bf16_split_k(q)
    yield from whole_shuffles(q, devices.repeats_n(q))
    yield from universal(q, sizes)
    yield from matrix_sizes(q, sizes.m.value, sizes.n.value, sizes.k.value)


def universal_wmma(q: AnyQuestion, sizes: Matrices) -> Checks:
    yield devices.wmma(q)
    yield devices.no_split_k_on(q, "gfx11").only(q.args.among("type_c", "fp16", "bf16"))
    yield narrow_split_k(q)
    yield devices.fp8_wmma(q, "compute_a", "compute_b")
    yield from universal(q, sizes)


def wmma_v3(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_wmma_cshuffle_v3.hpp
    yield from universal_wmma(q, matrices(q.shape))


def wmma_v3_reduce(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_wmma_cshuffle_v3r1.hpp
    yield devices.runs_on(q, q.archs("wmma"))
    yield from universal(q, matrices(q.shape))


def _not_on_gfx11(q: GemmQuestion) -> Checks:
    if q.says("xdl_on_wmma"):
        text = f"this class is turned off on {q.gpu.arch}"
        yield Check("architecture", q.on("gfx11"), text)


def stream_k_v3(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle_streamk_v3.hpp
    sizes = matrices(q.shape)
    yield from devices.xdl(q)
    yield from _not_on_gfx11(q)
    yield devices.no_split_k(q, "a stream-K kernel divides the work by itself")
    yield from _k1(q, sizes.k)
    yield from _whole_edges(q, sizes)
    yield from tiles.padded_tiles(q, K=sizes.k)
    yield from _vectors(q, sizes)
    yield tiles.enough_loops(q, sizes.k)
    undecided = q.args.among("type_c", "bf16") & (not q.on("bf16_atomic"))
    yield Check("not_modelled", undecided, f"on {q.gpu.arch} it depends on the stream-K policy")


def stream_k(q: GemmQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_xdlops_streamk.hpp
    yield from devices.xdl(q)
    yield devices.no_split_k(q, "a stream-K kernel divides the work by itself")
    yield from _vectors(q, matrices(q.shape))


def _cshuffle(q: GemmQuestion, sizes: Matrices) -> Checks:
    yield from devices.xdl(q)
    yield devices.no_split_k(q)
    yield from tiles.padded_tiles(q, M=sizes.m, N=sizes.n)
    yield from _k1(q, sizes.k)
    yield from _vectors(q, sizes)


def _whole_loops(q: GemmQuestion, k: Length) -> Ints:
    return tiles.padded(q, "K", k) // q.args.tile_k


def xdl_cshuffle(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle.hpp
    sizes = matrices(q.shape)
    yield from _cshuffle(q, sizes)
    yield tiles.even_loops(q, sizes.k, _whole_loops(q, sizes.k), q.args.tile_k)


def xdl_cshuffle_v2(q: GemmQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_xdl_cshuffle_v2.hpp
    sizes, tile = matrices(q.shape), q.args.tile_k
    yield from _cshuffle(q, sizes)
    loops = _whole_loops(q, sizes.k)
    text = "K is {:,}, which makes {} loop(s) of {}, and this class needs at least 4"
    remedy = sizes.k.at_least(lambda: np.where(q.args.pads("K"), 3 * tile + 1, 4 * tile))
    yield Check("k_loops", loops < 4, text, (sizes.k.value, loops, tile), remedy)


def xdl(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl.hpp
    args, sizes = q.args, matrices(q.shape)
    yield devices.runs_on(q, ["gfx908", *q.archs("lds_direct_load")])
    if q.gpu.arch == "gfx908":
        yield devices.accumulator(q, "fp32", "s32")
    else:
        yield devices.accumulator(q, "fp32", "s32", "fp64")
    if q.says("derives_repeats"):
        yield devices.waves_fit(q, devices.repeats_n(q))
    yield devices.no_split_k(q)
    yield multiple("k1", sizes.k, args["ak1"], "K1")
    yield from tiles.padded_tiles(q, M=sizes.m, N=sizes.n, K=sizes.k)
    yield from _vectors(q, sizes, "AB")
    yield tiles.even_loops(q, sizes.k, ceil_div(sizes.k.value, args.tile_k), args.tile_k)


def _split(q: GemmQuestion) -> Checks:
    sizes, step = matrices(q.shape), q.args.tile_k * q.split_k
    yield from devices.xdl(q)
    yield from tiles.padded_tiles(q, M=sizes.m, N=sizes.n)
    yield from tiles.whole_splits(q, sizes.k)
    yield from _vectors(q, sizes)
    yield tiles.even_loops(q, sizes.k, ceil_div(sizes.k.value, step), step)


def split_k(q: GemmQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_xdlops_v2r4r2.hpp
    yield from _not_on_gfx11(q)
    yield from _split(q)


def _direct_load(q: GemmQuestion) -> Checks:
    if q.says("checks_direct_load"):
        yield devices.runs_on(q, q.archs("lds_direct_load"), "direct loads")


def split_k_direct_load(q: GemmQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_xdlops_splitk_lds_direct_load.hpp
    yield from _direct_load(q)
    yield from _split(q)


def _descriptor_checks(q: GemmQuestion, limited: str) -> Checks:
    """Check a class that tests tensor descriptors. `limited` names those tested for 2 GB."""
    sizes = matrices(q.shape)
    yield devices.no_split_k(q)
    yield vector_axis(q, "A", 2 if sizes.layout[0] == "R" else 1)
    yield vector_axis(q, "B", 1 if sizes.layout[1] == "R" else 2)
    yield Check("configuration", sizes.layout[2] == "C", "this class needs a row-major C")
    yield from _vectors(q, sizes)
    yield from tiles.padded_tiles(q, M=sizes.m, N=sizes.n, K=sizes.k)
    yield tiles.even_loops(q, sizes.k, _whole_loops(q, sizes.k), q.args.tile_k)
    for name in limited:
        element_bytes = q.args.bytes(f"type_{name.lower()}")
        yield from limits.within_limit(name, q.shape.span(name), element_bytes)


def direct_load(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_xdl_cshuffle_lds_direct_load.hpp
    yield from devices.xdl(q)
    yield from _direct_load(q)
    yield from _descriptor_checks(q, "ABC")


def wmma(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_wmma.hpp
    yield devices.wmma(q)
    yield devices.accumulator(q, "fp32", "fp16", "s32")
    yield from _descriptor_checks(q, "AB")


def dl(q: GemmQuestion) -> Checks:
    # IsSupportedArgument in device_gemm_dl.hpp
    args, sizes = q.args, matrices(q.shape)
    yield devices.runs_on(q, ["gfx906", *q.archs("gfx103", "gfx11", "gfx12")])
    yield devices.no_split_k(q)
    for matrix in "AB":
        k0, first, second, k1 = (args.item(f"vector_{matrix.lower()}", at) for at in range(4))
        length = sizes.contiguous(matrix)
        yield vector(q, matrix, length, k0 * k1 if length is sizes.k else first * second)
    for edge, length in (("M", sizes.m), ("N", sizes.n)):
        yield tiles.whole_tiles(q, edge, length).unless(args.among("gemm_padding", "MNPadding"))
    yield tiles.whole_tiles(q, "K", sizes.k).only(
        sizes.k.value // args["ak1"] % args["tile_k0"] != 0
    )


def dpp(q: GemmQuestion) -> Checks:
    # CheckValidity in gridwise_gemm_dpp.hpp
    sizes = matrices(q.shape)
    yield devices.runs_on(q, q.archs("gfx103", "gfx11"))
    yield devices.no_split_k(q)
    yield from tiles.padded_tiles(q, M=sizes.m, N=sizes.n)
    yield tiles.whole_tiles(q, "K", sizes.k)
    yield from _vectors(q, sizes, "AB")
    yield tiles.even_loops(q, sizes.k, sizes.k.value // q.args.tile_k, q.args.tile_k)
