"""Rules about the GPU: its instructions, its LDS, and the kernels that CK leaves empty on it."""

from functools import partial

from ck_explorer.model.gpus import ARCHITECTURES, CDNA_WAVE, MAX_BLOCK_SIZE, RDNA_WAVE
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.lds import buffers, declared_bytes, has_kernel, in_lds, tile_bytes
from ck_explorer.reflect.roles import OPERANDS, A, B
from ck_explorer.rules.lint.faults import (
    Edit,
    Fault,
    Faults,
    choices,
    stated,
    times,
)

_EIGHT_BIT_FLOATS = frozenset({"fp8", "bf8"})
_MATRIX_TYPES = {name for row in ARCHITECTURES.values() for name in row.instructions or ()}
_WIDE_K1 = 32


def _compute_types(kernel: Gridwise) -> tuple[str, str]:
    return kernel.data_type(A.compute), kernel.data_type(B.compute)


def _named(types: tuple[str, ...]) -> str:
    return " by ".join(dict.fromkeys(types))


def architecture(kernel: Gridwise) -> Faults:
    """Check that CK gives the kernel a body on this architecture.

    The rule restates the `#if` of each kernel, such as `kernel_gemm_xdl_cshuffle_v3` in
    gridwise_gemm_xdl_cshuffle_v3.hpp.
    """
    if not has_kernel(kernel.facts, kernel.arch):
        archs = str(kernel.facts["lint_archs"]).split()
        yield Fault(
            f"This {str(kernel.kind).upper()} kernel is empty on {kernel.arch}. This version of CK "
            f"builds it for {', '.join(archs)}."
        )


def _resized(kernel: Gridwise, sizes: list[tuple[int, ...]]) -> list[Edit]:
    """Offer other instruction sizes, with repeats and shuffles scaled so that the waves stay."""
    edits: list[Edit] = []
    for size in sizes:
        warps = {side.warp: length for side, length in zip(OPERANDS, size, strict=True)}
        scaled = {
            role: max(kernel.number(role) * kernel.number(side.warp) // warps[side.warp], 1)
            for side in OPERANDS
            for role in (side.repeat, side.shuffle)
            if role in kernel.values
        }
        edits += [warps, warps | scaled]
    return edits


def instruction(kernel: Gridwise) -> Faults:
    """Check that a matrix instruction exists for these types and this size.

    The rule restates the specializations of `GetMfma` in xdlops_gemm.hpp and `GetWmma` in
    wmma_gemm.hpp.
    """
    if "lint_instructions" not in kernel.facts:
        return
    types: tuple[str, ...] = _compute_types(kernel)
    label = _named(types)
    if kernel.kind == "wmma":
        types += (kernel.data_type("accumulator_type"),)
        label += f" into {types[2]}"
    size = kernel.number(A.warp), kernel.number(B.warp)
    prefix, known = ",".join(types) + ",", str(kernel.facts["lint_instructions"])
    if f" {prefix}{size[0]},{size[1]} " in f" {known} ":
        return
    rests = [item.removeprefix(prefix) for item in known.split() if item.startswith(prefix)]
    sizes = sorted(tuple(map(int, rest.split(","))) for rest in rests)
    name = str(kernel.kind).upper()
    if sizes:
        yield Fault(
            f"There is no {times(size)} {name} instruction for {label}. "
            f"There are {', '.join(map(times, sizes))}.",
            # The C shuffle is only written for the square instructions.
            partial(_resized, kernel, [size for size in sizes if size in ((16, 16), (32, 32))]),
        )
    else:
        edits: list[Edit] = []
        if kernel.kind == "wmma":
            edits += [{"accumulator_type": "fp32"}, {"accumulator_type": "s32"}]
        edits += [{B.compute: types[0]}, {A.compute: types[1]}]
        yield Fault(f"There is no {name} instruction for {label}.", lambda: edits)


def data_type(kernel: Gridwise) -> Faults:
    """Check that the GPU has a matrix instruction for the compute types.

    The rule restates `is_xdl_wmma_supported` in device_prop.hpp, `is_tf32_supported` in
    device_prop.hpp, and `intrin_mfma_f64_16x16x4f64` in amd_xdlops.hpp.
    """
    for name in dict.fromkeys(_compute_types(kernel)):
        converted = name in _EIGHT_BIT_FLOATS and kernel.wave == CDNA_WAVE
        if (
            name in _MATRIX_TYPES
            and name not in (kernel.target.instructions or ())
            and not converted
        ):
            yield Fault(f"{kernel.arch} has no matrix instruction for {name}.", part=name)


def emulated(kernel: Gridwise) -> Faults:
    """Report 8-bit floats that CK converts to fp32, because the GPU cannot multiply them.

    The rule restates `intrin_mfma_f32_32x32x16f8f8` in amd_xdlops.hpp.
    """
    types = _compute_types(kernel)
    if _EIGHT_BIT_FLOATS.issuperset(types) and types[0] not in (kernel.target.instructions or ()):
        yield Fault(
            f"{kernel.arch} has no matrix instruction for {_named(types)}. CK converts to fp32 "
            "and issues 8 instructions in place of one."
        )


def wave32_instruction(kernel: Gridwise) -> Faults:
    """Check that an XDL kernel uses the 16x16 instruction on a GPU with waves of 32.

    The rule restates `IsValidGemmCompilationParameter` in device_base.hpp.
    """
    size = kernel.number(A.warp), kernel.number(B.warp)
    if kernel.wave == RDNA_WAVE and size != (16, 16) and not kernel.splits:
        yield Fault(
            f"{kernel.arch} runs XDL kernels on WMMA, which has 16x16 only, not {times(size)}.",
            partial(_resized, kernel, [(16, 16)]),
        )


def needs_gfx950(kernel: Gridwise) -> Faults:
    """Report a direct load or a wide K1 on any GPU but gfx950.

    The rule restates `IsValidCompilationParameter` in gridwise_gemm_xdl_cshuffle_v3_multi_d.hpp,
    and `IsSupportedArgument` in device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp.
    """
    if kernel.arch == "gfx950":
        return
    if "lint_direct_needs_gfx950" in kernel.facts and kernel.number("direct_load", 0):
        yield Fault(
            "DirectLoad is accepted on gfx950 only.", choices("direct_load", [False]), "direct_load"
        )
    if "lint_wide_k1_needs_gfx950" not in kernel.facts:
        return
    wide = [side for side in OPERANDS if kernel.number(side.k1) >= _WIDE_K1]
    packed = "lds_packs" in kernel.facts and any(
        kernel.word(side.lds_type) == "pk_i4_t" for side in wide
    )
    if wide and not packed:
        named = " and ".join(stated(kernel, side.k1) for side in wide)
        yield Fault(
            f"With {named} the kernel is empty on {kernel.arch}: a K1 of {_WIDE_K1} or more is "
            "built for gfx950 only.",
            lambda: [{side.k1: _WIDE_K1 // 2 for side in wide}],
        )


def block_size(kernel: Gridwise) -> Faults:
    """Check that the block size is within the kernel's launch bound.

    The rule restates `CK_MAX_THREAD_PER_BLOCK` in ck.hpp.
    """
    most = int(kernel.facts.get("lint_most_threads", MAX_BLOCK_SIZE))
    if kernel.number("block_size") > most:
        yield Fault(
            f"{stated(kernel, 'block_size')} is above the kernel's launch bound of {most} threads.",
            choices("block_size", [most]),
        )


def _smaller(kernel: Gridwise) -> list[Edit]:
    """Offer the edits that need less LDS."""
    paddings = [role for role in (A.lds_padding, B.lds_padding) if role in kernel.values]
    edits: list[Edit] = [
        {kernel.k_role: kernel.number(kernel.k_role) // 2},
        {A.shuffle: 1, B.shuffle: 1},
        {role: type(kernel.values[role])(0) for role in paddings},
    ]
    for side in OPERANDS:
        edits.append({r: kernel.number(r) // 2 for r in (side.tile, side.repeat)})
    if buffers(kernel) > 1:
        edits += [{"block_version": "v3"}, {"block_version": "v1"}]
    return edits


def dl_lds_size(kernel: Gridwise) -> Faults:
    """Check that the two buffers of a DL kernel fit in the GPU's LDS.

    The size is that of `GetSharedMemoryNumberOfByte` in gridwise_gemm_dl_v1r3.hpp.
    """
    rows = kernel.number(A.tile) + kernel.number(B.tile)
    needed, limit = 2 * rows * kernel.k * kernel.size(A.lds_type), kernel.target.lds_bytes
    if needed > limit:
        yield Fault(
            f"A workgroup needs {needed:,} bytes of LDS (two buffers, each with the tiles of A and "
            f"B), but {kernel.arch} has {limit:,}.",
            lambda: [{role: kernel.number(role) // 2} for role in (kernel.k_role, A.tile, B.tile)],
        )


def lds_size(kernel: Gridwise) -> Faults:
    """Check that a workgroup's LDS fits in the GPU's.

    The compiler's back end refuses a larger size. The size is that of `GetSharedMemoryNumberOfByte`
    in gridwise_gemm_xdl_cshuffle_v3.hpp.
    """
    needed, limit = declared_bytes(kernel) or 0, kernel.target.lds_bytes
    if needed <= limit:
        return
    count = buffers(kernel)
    tiles = {side.name: tile_bytes(kernel, side) for side in in_lds(kernel)}
    parts = " and ".join(f"{size:,} for {side}" for side, size in tiles.items())
    if sum(tiles.values()) * count < needed:
        parts = f"{needed // count:,} for a C shuffle of {times(kernel.shuffled())}"
    if count > 1:
        parts += f", twice in pipeline {kernel.word('block_version')}"
    yield Fault(
        f"A workgroup needs {needed:,} bytes of LDS ({parts}), but {kernel.arch} has {limit:,}.",
        partial(_smaller, kernel),
    )
