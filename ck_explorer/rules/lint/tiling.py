"""Rules about how a tile is shared among waves and instructions, and about the pipeline."""

from functools import partial
from math import lcm, prod

from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import CDNA_WAVE
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.roles import OPERANDS, A, B
from ck_explorer.rules.lint.faults import (
    LARGEST,
    Edit,
    Fault,
    Faults,
    choices,
    divisors,
    multiples_around,
    stated,
    times,
)

_WMMA_K = 16
_SIZES = (
    *("block_size", "tile_k", "tile_k0", "groups_merged", "vector_c"),
    *(role for s in OPERANDS for role in (s.tile, s.k1, s.warp, s.repeat, s.shuffle)),
    *(role for s in OPERANDS for role in (s.vector, s.lds_vector, s.per_thread)),
    "k_per_thread",
)


def size(kernel: Gridwise) -> Faults:
    """Check that every size is positive and not absurdly large.

    CK divides by these sizes, as for `AK0PerBlock` in gridwise_gemm_multiple_d_xdl_cshuffle.hpp.
    """
    for role in _SIZES:
        value = kernel.values.get(role)
        if isinstance(value, int) and not 0 < value <= LARGEST:
            yield Fault(
                f"{stated(kernel, role)} is not between 1 and {LARGEST:,}.",
                choices(role, [1 << power for power in range(9)]),
                kernel.name(role),
            )


def _tilings(kernel: Gridwise) -> list[Edit]:
    """Offer repeats, or else tiles, for each way to arrange the block's waves."""
    count = kernel.number("block_size") // (CDNA_WAVE if kernel.splits else kernel.wave)
    edits: list[Edit] = []
    for along_m in divisors(count):
        repeats: dict[str, int] = {}
        tiles = {}
        for side, along in zip(OPERANDS, (along_m, count // along_m), strict=True):
            step = kernel.number(side.warp) * along
            repeat = max(round(kernel.number(side.tile) / step), 1)
            repeats |= {side.repeat: repeat, side.tile: repeat * step}
            tiles[side.tile] = kernel.number(side.repeat) * step
        edits += [repeats, tiles]
    needed = prod(kernel.stated_axis(side).waves for side in OPERANDS) * kernel.wave
    return [*edits, {"block_size": needed or kernel.wave}]


def tile(kernel: Gridwise) -> Faults:
    """Check that the tile is a multiple of the instruction's size times its repeats.

    The rule restates `CheckValidity` in gridwise_gemm_xdl_cshuffle_v3.hpp.
    """
    for side in OPERANDS:
        if side is kernel.derived:
            continue
        _, _, waves, left = kernel.stated_axis(side)
        # A class that derives a repeat checks the remainder only if it has a kernel to build.
        if not waves or (left and (not kernel.derived or kernel.axis(kernel.derived).repeats)):
            warp, repeat = stated(kernel, side.warp), stated(kernel, side.repeat)
            yield Fault(
                f"{stated(kernel, side.tile)} is not a multiple of {warp} times {repeat}.",
                partial(_tilings, kernel),
                side.name,
            )


def _thread_count(kernel: Gridwise, waves: list[int], wave: int) -> str:
    tile, warp, repeat = (
        times(map(kernel.number, pair))
        for pair in ((A.tile, B.tile), (A.warp, B.warp), (A.repeat, B.repeat))
    )
    return (
        f"A {tile} tile with {repeat} instructions of {warp} per wave needs {times(waves)} waves "
        f"of {wave} threads, which is {prod(waves) * wave:,} threads, but BlockSize is "
        f"{kernel.number('block_size')}."
    )


def waves(kernel: Gridwise) -> Faults:
    """Check that the waves which cover the tile have as many threads as the block.

    The rule restates `BlockwiseGemmXdlops_pipeline_base` in
    blockwise_gemm_pipeline_xdlops_base.hpp, and `BlockwiseGemmWMMA` in blockwise_gemm_wmma.hpp.
    """
    along = [kernel.axis(side).waves for side in OPERANDS]
    whole = all(side is kernel.derived or not kernel.stated_axis(side).left for side in OPERANDS)
    if whole and prod(along) * kernel.wave != kernel.number("block_size"):
        yield Fault(_thread_count(kernel, along, kernel.wave), partial(_tilings, kernel))


def no_repeat_fits(kernel: Gridwise) -> Faults:
    """Check that some repeat count fits the tile, in a class that derives its own.

    The rule restates `GetXdlPerWave2` in device_base.hpp.
    """
    side, block = kernel.derived, kernel.number("block_size")
    if not side:
        return
    (warp, repeat, own, _), others = kernel.axis(side), kernel.axis(side.other).waves
    if others and not (repeat and block // (own * others) == kernel.wave):
        yield Fault(
            f"BlockSize {block} is {block / kernel.wave:g} times a wave of {kernel.wave}, "
            f"with {counted(others, 'wave')} along {side.other.axis}. "
            f"No {kernel.name(side.repeat)} then shares "
            f"{stated(kernel, side.tile)} among them in instructions of {warp}, so CK builds "
            "no kernel.",
            partial(_tilings, kernel),
        )


def repeat_ignored(kernel: Gridwise) -> Faults:
    """Report a repeat argument that CK replaces with one that it derives.

    The rule restates `GET_NXDL_PER_WAVE_IMPL` in device_base.hpp.
    """
    side = kernel.derived
    if not side or kernel.wave != CDNA_WAVE:
        return
    used = kernel.axis(side).repeats
    if used and used != kernel.number(side.repeat):
        along = list(map(kernel.stated_axis, OPERANDS))
        reason = (
            f"This version of CK ignores {stated(kernel, side.repeat)} and uses {used}; "
            "a version that takes it as written will not compile this."
        )
        if not any(axis.left for axis in along):
            threads = _thread_count(kernel, [axis.waves for axis in along], kernel.wave)
            reason = f"{threads} {reason}"
        yield Fault(reason, partial(_tilings, kernel))


def _switched_by_library(kernel: Gridwise) -> bool:
    """Tell whether this is a tf32 row to which CK's library gives another K tile on gfx950."""
    return (
        kernel.arch == "gfx950"
        and kernel.data_type(A.compute) == "tf32"
        and kernel.k == kernel.axis(A).warp == 16
    )


def tf32_k_tile(kernel: Gridwise) -> Faults:
    """Report a K tile of 16 with the tf32 instruction of gfx950, which takes 32.

    The rule restates `mfma_f32_16x16x32xf32` in xdlops_gemm.hpp.
    """
    if _switched_by_library(kernel):
        yield Fault(
            "The 16x16 tf32 instruction of gfx950 takes 32 of K, so there is no gfx950 kernel with "
            "a K tile of 16. CK's library compiles these rows with 32 under __gfx950__; a literal "
            "16 does not compile.",
            choices(kernel.k_role, [2 * kernel.number(kernel.k_role)]),
        )


def k_tile(kernel: Gridwise) -> Faults:
    """Check that K1 and the K tile are multiples of what the instruction takes.

    The rule restates `KPerThread` in blockwise_gemm_pipeline_xdlops_base.hpp, and `KPack` in
    xdlops_gemm.hpp.
    """
    warp, lane = kernel.axis(A).warp, kernel.k_per_lane
    pack = lcm(kernel.number(A.k1), kernel.number(B.k1))
    k1s = " and ".join(dict.fromkeys(stated(kernel, side.k1) for side in OPERANDS))
    if (
        "lint_fp8_widens" in kernel.facts
        and kernel.arch == "gfx950"
        and kernel.data_type(A.compute) in ("fp8", "bf8")
        and not (kernel.k < 128 and warp == 16)
    ):
        lane = 32
    if "lint_k_pack_widens" in kernel.facts:
        pack = max(pack, lane)
    if pack % lane:
        yield Fault(
            f"With {k1s} a lane reads {pack} of K at a time, which is not a multiple of the "
            f"{lane} that the instruction takes.",
            lambda: [{A.k1: k1, B.k1: k1} for k1 in multiples_around(pack, lane)],
        )
        return
    square = warp == kernel.axis(B).warp and warp in (16, 32)
    spreads_k = square and not kernel.target.generation.startswith("RDNA3")
    groups = kernel.wave // warp if spreads_k else 1
    if kernel.k % (groups * pack) and not _switched_by_library(kernel):
        unit = kernel.k // kernel.number(kernel.k_role)
        spread = f", and the instruction spreads K over {groups} lanes" if groups > 1 else ""
        yield Fault(
            f"The K tile of {kernel.k} is not a multiple of {groups * pack}: with {k1s} a lane "
            f"reads {pack} of K at a time{spread}.",
            choices(kernel.k_role, [k // unit for k in multiples_around(kernel.k, groups * pack)]),
        )


def pipeline(kernel: Gridwise) -> Faults:
    """Check that the pipeline version exists with this scheduler.

    The rule restates the specializations behind `BlockGemmPipeline_Selector` in
    blockwise_gemm_pipeline_xdlops_selector.hpp.
    """
    direct = kernel.number("direct_load", 0)
    pairs = str(kernel.facts.get("lint_direct_pipelines" if direct else "lint_pipelines", ""))
    if not pairs or "block_version" not in kernel.values:
        return
    version, scheduler = kernel.word("block_version"), kernel.word("block_scheduler")
    if f"{version},{scheduler}" not in pairs.split():
        valid = [pair.split(",") for pair in pairs.split()]
        listed = "; ".join(
            f"{how} with {', '.join(v for v, s in valid if s == how)}"
            for how in sorted({s for _, s in valid}, reverse=True)
        )
        yield Fault(
            f"There is no {scheduler} form of pipeline {version}"
            f"{' with DirectLoad' if direct else ''}. There are {listed}.",
            lambda: [{"block_version": v, "block_scheduler": s} for v, s in valid],
        )


def prefetch(kernel: Gridwise) -> Faults:
    """Check that pipeline v1 exists with this number of prefetch stages.

    The rule restates the specializations of `GridwiseGemmPipeline_v1` in
    gridwise_gemm_pipeline_v1.hpp.
    """
    if "lint_stages" not in kernel.facts or "prefetch" not in kernel.values:
        return
    valid = [int(stages) for stages in str(kernel.facts["lint_stages"]).split()]
    if kernel.number("prefetch") not in valid and kernel.word("gridwise_version", "v1") == "v1":
        yield Fault(
            f"Pipeline v1 has no form for {stated(kernel, 'prefetch')}, only for "
            f"{' and '.join(map(str, valid))}.",
            choices("prefetch", valid),
        )


def wmma_k1(kernel: Gridwise) -> Faults:
    """Check that K1 is at most 16 in the older WMMA classes on RDNA4.

    The rule restates the assertions on `A_KRow` in blockwise_gemm_wmma.hpp. The V3 pipelines cap K1
    themselves.
    """
    is_older = "lint_pipelines" not in kernel.facts
    if is_older and kernel.target.generation == "RDNA4" and kernel.number(A.k1) > _WMMA_K:
        yield Fault(
            f"{kernel.arch} reads two rows of K1 for an instruction, which this class allows for a "
            f"K1 of at most {_WMMA_K}, not {stated(kernel, A.k1)}.",
            choices(A.k1, [_WMMA_K, _WMMA_K // 2]),
        )


def k_remainder(kernel: Gridwise) -> Faults:
    """Report a K tile that is no whole number of WMMA instructions.

    CK does not assert this: the loop over `KPack` in blockwise_gemm_wmma.hpp drops the rest.
    """
    if kernel.k % _WMMA_K:
        unit = kernel.k // kernel.number(kernel.k_role)
        yield Fault(
            f"The K tile of {kernel.k} is not a multiple of the {_WMMA_K} that a WMMA instruction "
            "takes, so the rest of it is not multiplied.",
            choices(kernel.k_role, [k // unit for k in multiples_around(kernel.k, _WMMA_K)]),
        )
