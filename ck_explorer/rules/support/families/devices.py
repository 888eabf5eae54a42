"""Rules on the GPU and on split-K."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ck_explorer.reflect import waves
from ck_explorer.rules.support.checks import (
    OTHER_REVISION,
    AnyQuestion,
    Check,
    Checks,
    Ints,
)


def _listed(archs: Sequence[str]) -> str:
    """List architectures, with a long run of one generation as a range."""
    words = []
    for _, generation in groupby(sorted(set(archs)), key=lambda arch: arch[:5]):
        names = list(generation)
        words += names if len(names) < 4 else [f"{names[0]} to {names[-1]}"]
    return ", ".join(words) or "no GPU"


def runs_on(q: AnyQuestion, archs: Sequence[str], subject: str = "this class") -> Check:
    text = f"this CK runs {subject} on {_listed(archs)}, not on {q.gpu.arch}"
    if q.says(OTHER_REVISION):
        text = f"this CK does not run {subject} on {q.gpu.arch}"
    return Check("architecture", q.gpu.arch not in archs, text)


def accumulator(q: AnyQuestion, *types: str) -> Check:
    text = f"it accumulates in {{}}, but on {q.gpu.arch} this class needs {' or '.join(types)}"
    return Check(
        "architecture",
        ~q.args.among("accumulator_type", *types),
        text,
        (q.args.text("accumulator_type"),),
    )


def _derived_repeats(q: AnyQuestion, axis: str, warp: Ints) -> Ints:
    """Count a wave's XDL instructions along `m` or `n`, or 0 if the waves do not fit the tile."""
    args = q.args
    other = "n" if axis == "m" else "m"
    tile, repeats = args[f"tile_{other}"], args[f"repeat_{other}"]
    waves_across = waves.from_repeats(tile, args[f"warp_{other}"], repeats).waves
    threads, wave_size = args["block_size"], q.gpu.wave_size
    return waves.from_block(args[f"tile_{axis}"], warp, threads, wave_size, waves_across).repeats


def repeats_n(q: AnyQuestion) -> Ints:
    return _derived_repeats(q, "n", q.args["warp_n"])


def waves_fit(q: AnyQuestion, repeats: Ints) -> Check:
    """Recent CK derives one repeat count from the GPU's wave size, whatever the instance says."""
    # GET_NXDL_PER_WAVE_IMPL in device_base.hpp
    text = f"{{}} threads in waves of {q.gpu.wave_size} do not cover its {{}}x{{}} tile evenly"
    values = q.args["block_size"], q.args["tile_m"], q.args["tile_n"]
    return Check("architecture", repeats == 0, text, values)


def instruction(q: AnyQuestion, m: Ints, n: Ints) -> Checks:
    """Check that the GPU has an XDL instruction of `m` by `n` for the instance's types."""
    # is_xdl_wmma_supported in device_prop.hpp
    args = q.args
    yield runs_on(q, q.archs("xdl"), "XDL kernels")
    if q.says("xdl_on_wmma") and q.on("gfx11", "gfx12"):
        text = f"{q.gpu.arch} has only 16x16 matrix instructions, and it needs {{}}x{{}}"
        yield Check("architecture", (m != 16) | (n != 16), text, (m, n))
        wide = np.maximum(args.bytes("compute_a"), args.bytes("compute_b")) > 2
        text = f"{q.gpu.arch} has no matrix instruction for {{}}"
        yield Check("architecture", wide, text, (args.text("compute_a"),))
    if q.says("checks_tf32"):
        first, second = args.among("compute_a", "tf32"), args.among("compute_b", "tf32")
        yield runs_on(q, q.archs("tf32"), "tf32").only(first | second)
        yield Check("configuration", first != second, "only one of its compute types is tf32")


def xdl(q: AnyQuestion) -> Checks:
    """Check that the GPU has the instance's matrix instruction, and that its waves fit."""
    yield from instruction(q, q.args["warp_m"], q.args["warp_n"])
    if q.says("derives_repeats"):
        yield waves_fit(q, repeats_n(q))


def forward_xdl(q: AnyQuestion, plain_layout: bool) -> Checks:
    """On waves of 32, the common forward instances fall back to 16x16 instructions."""
    args = q.args
    narrow = (args.bytes("compute_a") == 2) & (args.bytes("compute_b") == 2)
    common = narrow & args.among("specialization", "Default", "Filter1x1Stride1Pad0") & plain_layout
    edge = np.where(common, 16, np.maximum(args["warp_m"], args["warp_n"]))
    yield from instruction(q, edge, edge)
    if q.gpu.arch == "gfx908":
        yield accumulator(q, "fp32", "s32")
    if q.says("xdl_on_wmma"):
        xdl_m = args["warp_m"] if q.gpu.wave_size == 64 else edge
        yield waves_fit(q, _derived_repeats(q, "m", xdl_m))


def wmma(q: AnyQuestion) -> Check:
    return runs_on(q, q.archs("gfx11", "gfx12"), "WMMA kernels")


def fp8_wmma(q: AnyQuestion, *types: str) -> Check:
    small = np.logical_or.reduce([q.args.among(each, "fp8", "bf8") for each in types])
    return Check("architecture", small & q.on("gfx11"), f"{q.gpu.arch} has no fp8 instructions")


def no_split_k(q: AnyQuestion, why: str = "this class does not split K") -> Check:
    return Check("split_k", q.split_k > 1, f"split_k is {{}}, but {why}", (q.split_k,))


def no_split_k_on(q: AnyQuestion, *families: str) -> Check:
    return no_split_k(q, f"this class does not split K on {q.gpu.arch}").only(q.on(*families))


def bf16_split_k(q: AnyQuestion) -> Check:
    # is_bf16_atomic_supported in device_prop.hpp
    check = no_split_k(q, f"{q.gpu.arch} cannot add up bf16 results atomically")
    return check.only(q.args.among("type_c", "bf16")).unless(q.on("bf16_atomic"))
