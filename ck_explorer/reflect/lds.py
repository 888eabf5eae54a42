"""The local data share (LDS) that one workgroup of an instance declares.

A scan evaluates the kernel's `__shared__` arrays to a formula, `KernelClass.lds`. The rest of this
module is a hand-written model of `GetSharedMemoryNumberOfByte` in the known revisions: a buffer
holds the tiles of A and B, and afterwards one pass of the C shuffle. Lint explains and repairs with
it, and it serves catalogues of format 1, which have no formula.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import lcm

from ck_explorer.model.gpus import ARCHITECTURES, CDNA_WAVE, RDNA_WAVE
from ck_explorer.reflect.families import instruction_of
from ck_explorer.reflect.gridwise import (
    Facts,
    Gridwise,
    RoleBinding,
    UndecidedError,
    Values,
    bind_roles,
)
from ck_explorer.reflect.kernel_class import ARCH, WAVE_SIZE, Formula, KernelClass
from ck_explorer.reflect.roles import OPERANDS, A, B, Operand
from ck_explorer.reflect.spelling import Arg, Open
from ck_explorer.reflect.waves import native_wave_size

_BANK_BYTES = 128
#: `GetSharedMemoryNumberOfByte` returns an `int`, and a formula does not wrap as that would.
_MOST_BYTES = 2**31
_USUAL_ARCHS = {CDNA_WAVE: ("gfx942", "gfx950", "gfx90a"), RDNA_WAVE: ("gfx1100", "gfx1201")}
K_MAJOR = {A: "RowMajor", B: "ColumnMajor"}


def lds_bytes(
    kernel_class: KernelClass, rows: Sequence[Values], arch: str | None = None
) -> list[int | None]:
    """Compute the bytes of LDS for each row of arguments, with all buffers counted.

    The figure is that of `arch`, by default of the first of `_USUAL_ARCHS` that has the kernel. It
    is None where the source does not yield it, an argument is open, or there is no such kernel.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2024-10").filter(
    ...     template="DeviceGemm_Xdl_CShuffleV3", data_type="fp16", weight_type="fp16",
    ...     tile="128x128x64", pipeline_version="v4", weight_layout="ColumnMajor"
    ... )
    >>> from ck_explorer.reflect.instance import class_of
    >>> instance = next(iter(catalog))
    >>> lds_bytes(class_of(instance), [instance.args])
    [65536]
    """
    if kernel_class.inner:
        return _of_wrapped(kernel_class, rows, arch)
    name, names, facts = kernel_class.name, kernel_class.names, kernel_class.facts
    archs = (arch,) if arch else _USUAL_ARCHS[native_wave_size(instruction_of(name))]
    if kernel_class.lds is not None:
        return _evaluated(kernel_class.lds, names, rows, archs)
    arch = archs[0]
    if "lds_a_padding" not in facts or kernel_class.changed or not has_kernel(facts, arch):
        return [None] * len(rows)
    bound = (bind_roles(name, dict(zip(names, row, strict=True)), facts) for row in rows)
    return [_modelled(binding, values, arch) for binding, values in bound]


def has_empty_kernel(kernel_class: KernelClass, rows: Sequence[Values], arch: str) -> list[bool]:
    """Tell, for each row of arguments, whether the source gives its kernel no body on `arch`.

    A kernel that is compiled out declares no LDS, so this holds only of classes that use LDS.
    """
    if kernel_class.inner:
        gemms = [kernel_class.wrapped(row[-1]) for row in rows]
        return [bool(gemm and has_empty_kernel(gemm[0], [gemm[1]], arch)[0]) for gemm in gemms]
    formula = kernel_class.lds
    if formula is None or not formula.parameters:
        return [False] * len(rows)
    return [size == 0 for size in _formula_on(formula, kernel_class.names, rows, arch)]


def _evaluated(
    formula: Formula, names: tuple[str, ...], rows: Sequence[Values], archs: tuple[str, ...]
) -> list[int | None]:
    """Evaluate the formula for each row, on the first architecture that has the row's kernel."""
    sizes: list[object] = [0] * len(rows)
    for arch in archs:
        if 0 in sizes:
            pairs = zip(sizes, _formula_on(formula, names, rows, arch), strict=True)
            sizes = [size if earlier == 0 else earlier for earlier, size in pairs]
    return [size if type(size) is int and 0 < size < _MOST_BYTES else None for size in sizes]


def _formula_on(
    formula: Formula, names: tuple[str, ...], rows: Sequence[Values], arch: str
) -> list[object]:
    columns: dict[str, Sequence[Arg | None]] = {
        name: [None if type(row[index]) is Open else row[index] for row in rows]
        for index, name in enumerate(names)
        if name in formula.parameters
    }
    columns[ARCH] = [arch] * len(rows)
    columns[WAVE_SIZE] = [ARCHITECTURES[arch].wave_size] * len(rows)
    return list(formula.column(columns, len(rows)))


def _of_wrapped(wrapper: KernelClass, rows: Sequence[Values], arch: str | None) -> list[int | None]:
    gemms = [wrapper.wrapped(row[-1]) for row in rows]
    sizes: dict[object, int | None] = {}
    for inner in wrapper.inner.values():
        own = [gemm for gemm in gemms if gemm and gemm[0] is inner]
        sizes |= zip(own, lds_bytes(inner, [args for _, args in own], arch), strict=True)
    return [sizes.get(gemm) for gemm in gemms]


def has_kernel(facts: Facts, arch: str) -> bool:
    """Tell whether the class's kernel has a body when it is compiled for the architecture."""
    return arch in str(facts.get("lint_archs", arch)).split()


@lru_cache(maxsize=1 << 14)
def _modelled(binding: RoleBinding, values: Values, arch: str) -> int | None:
    try:
        return declared_bytes(Gridwise(binding, values, arch))
    except (UndecidedError, ZeroDivisionError):
        return None


def declared_bytes(kernel: Gridwise) -> int | None:
    """Compute the model's figure. A division by zero is raised, as it stops the compiler too."""
    if "lds_a_padding" not in kernel.facts:
        return None
    if not kernel.axis(A).repeats or not kernel.axis(B).repeats:
        return None
    needed = sum(tile_bytes(kernel, side) for side in in_lds(kernel))
    if "lds_type_c" in kernel.values:
        rows, columns = kernel.shuffled()
        needed = max(needed, rows * columns * kernel.size("lds_type_c"))
    return needed * buffers(kernel) if needed > 0 else None


def in_lds(kernel: Gridwise) -> list[Operand]:
    """List the operands whose tiles pass through LDS. A preshuffled B does not."""
    return [side for side in OPERANDS if f"lds_{side.name.lower()}_padding" in kernel.facts]


def buffers(kernel: Gridwise) -> int:
    doubled = str(kernel.facts.get("lds_double", "")).split()
    return 2 if doubled and kernel.word("block_version") in doubled else 1


def tile_bytes(kernel: Gridwise, side: Operand) -> int:
    """Compute the bytes of A or B in one buffer."""
    if kernel.transposed and kernel.kind == "wmma":
        raise UndecidedError("ELayout")
    align = lcm(_k1(kernel, A), _k1(kernel, B))
    elements = -(-_elements(kernel, side) // align) * align
    # A transposed kernel swaps the tiles, but not their types.
    return elements * kernel.size(kernel.along_c(side).lds_type) // _packing(kernel, side)


def _k1(kernel: Gridwise, side: Operand) -> int:
    """Return K1, which gridwise_gemm_xdlops_v2r3.hpp may raise to what a lane takes."""
    stated = kernel.number(side.k1)
    has_instruction = kernel.wave == CDNA_WAVE or kernel.axis(side).warp == 16
    widens = "lds_k1_widens" in kernel.facts and has_instruction
    return max(stated, kernel.k_per_lane) if widens else stated


def _packing(kernel: Gridwise, side: Operand) -> int:
    return 2 if "lds_packs" in kernel.facts and kernel.word(side.lds_type) == "pk_i4_t" else 1


def _span(*axes: tuple[int, int]) -> int:
    """Count the elements that a descriptor of these (length, stride) pairs reaches over."""
    return 1 + sum((length - 1) * stride for length, stride in axes)


def _elements(kernel: Gridwise, side: Operand) -> int:
    facts = kernel.facts
    rows, k0, k1 = kernel.number(side.tile), kernel.k0(side), _k1(kernel, side)
    if kernel.number("direct_load", 0) or kernel.by_wave_tiles(side):
        return _span((k0, k1), (rows, kernel.k), (k1, 1))
    forced = kernel.arch == "gfx950" and "lds_gfx950_pads" in facts
    extra = 1 if forced else kernel.number(side.lds_padding)
    swizzle = facts.get(f"lds_{side.name.lower()}_swizzle")
    if swizzle and not extra and not _pipeline_pads(kernel):
        if kernel.word(side.layout) != K_MAJOR[side]:
            return _folded(kernel, side)
        per_bank = _BANK_BYTES // kernel.k // kernel.size(side.lds_type) // _packing(kernel, side)
        layers = max(per_bank, 1) if swizzle == "layers" else 1
        return _span((k0 * layers, k1), (rows // layers, kernel.k * layers), (k1, 1))
    padding = facts[f"lds_{side.name.lower()}_padding"]
    if padding == "k":
        return _span((k0, k1), (rows, kernel.k + extra), (k1, 1))
    if padding == "banks" and extra:
        in_bank = int(facts["lds_bank_bytes"]) // kernel.size("bank_type") // k1
        banks, stride = rows // in_bank, in_bank * k1 + int(facts["lds_bank_gap"])
        return _span((k0, banks * stride), (banks, stride), (in_bank, k1), (k1, 1))
    spare = extra if padding == "rows" else min(extra, 1)
    return _span((k0, (rows + spare) * k1), (rows, k1), (k1, 1))


def _pipeline_pads(kernel: Gridwise) -> bool:
    """Tell whether the pipeline takes the padded layout, even with no padding."""
    return "lds_v4_pads" in kernel.facts and kernel.word("block_version") == "v4"


def _folded(kernel: Gridwise, side: Operand) -> int:
    """Count the elements of a swizzled tile whose M or N is contiguous, with K folded in."""
    cluster = kernel.sequence(side.cluster)
    if len(cluster) < 2:
        raise UndecidedError(kernel.name(side.cluster))
    writers, across = cluster[:2]
    k0, k1, warp = kernel.k0(side), kernel.number(side.k1), int(kernel.axis(side).warp)
    vector = k1 * kernel.size(side.lds_type)
    readers = (CDNA_WAVE if kernel.kind == "wmma" else kernel.wave) // warp
    written = k0 // writers
    fold = max(_BANK_BYTES // (vector * across), 1)
    ratio = fold * written // (k0 // readers)
    spread = readers // ratio if ratio > 1 else readers
    pair = min(max(_BANK_BYTES // (vector * warp), 1), across)
    rows = spread * (kernel.number(side.tile) // across)
    return (writers // fold // spread) * written * rows * (fold * across // pair) * pair * k1
