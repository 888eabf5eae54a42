"""The kernels of one code object, with the figures that the compiler recorded for each.

A code object is an ELF file for one GPU target. Its `AMDGPU` note is MessagePack, as LLVM's
AMDGPUUsage document specifies for code object version 3 and later.
"""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from ck_explorer.model.occupancy import waves_per_simd
from ck_explorer.scanner.compiled.elf import AMDGPU, ELF_MAGIC, ByteSpan, DeviceCodeError, Elf

_METADATA_NOTE = (b"AMDGPU", 32)
_TARGET = re.compile(r"gfx[0-9a-f]+(?:(?:-\d+)?-generic)?")
_COMPILER = re.compile(rb"[\w .-]{0,40}clang version \d[\w.]{0,20}")
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class Figures(NamedTuple):
    """What a kernel uses, or an instance over its kernels. A figure is None where it is unknown."""

    #: False for a stub, which is what remains of a kernel that is compiled out for a target.
    has_code: bool | None = None
    vgprs: int | None = None
    agprs: int | None = None
    sgprs: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    scratch_bytes: int | None = None
    lds_bytes: int | None = None
    waves_per_simd: int | None = None
    wave_size: int | None = None
    compiler: str | None = None


@dataclass(frozen=True)
class CodeObject:
    """The kernels that were compiled for one GPU target, with their figures."""

    #: The LLVM target without its features, such as `gfx90a` or `gfx11-generic`.
    target: str
    #: The features that it was compiled for, such as `sramecc+:xnack-`. Mostly there are none.
    features: str
    #: Each kernel by its mangled name.
    kernels: dict[str, Figures]


class _Kernel(msgspec.Struct, rename=lambda name: f".{name}", gc=False):
    """A kernel's metadata. RDNA has no AGPRs, and assembly kernels can lack the spill counts."""

    name: str
    vgpr_count: _Count
    sgpr_count: _Count
    private_segment_fixed_size: _Count
    group_segment_fixed_size: _Count
    max_flat_workgroup_size: _Count
    wavefront_size: Annotated[int, msgspec.Meta(ge=32, le=64)]
    agpr_count: _Count | None = None
    vgpr_spill_count: _Count | None = None
    sgpr_spill_count: _Count | None = None


class _Metadata(msgspec.Struct, rename=lambda name: f"amdhsa.{name}"):
    #: Version 3, and kernels written in assembly, do not state it.
    target: str = ""
    kernels: list[_Kernel] = []


_decode_metadata = msgspec.msgpack.Decoder(_Metadata).decode
# Many kernels have the same counts.
_waves_per_simd = lru_cache(maxsize=1 << 16)(waves_per_simd)


def read_code_object(code: ByteSpan, label: str) -> CodeObject:
    """Read a code object, which its bundle or archive labels with a target."""
    if code.head(len(ELF_MAGIC)) != ELF_MAGIC or (elf := Elf(code)).machine != AMDGPU:
        raise DeviceCodeError("some of its device code is not compiled for an AMD GPU target")
    try:
        notes = [
            _decode_metadata(content.read())
            for owner, note_type, content in elf.notes()
            if (owner, note_type) == _METADATA_NOTE
        ]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DeviceCodeError(f"the metadata of a code object cannot be read ({error})") from error
    if not notes:
        raise DeviceCodeError("a code object has no metadata")
    target_id = notes[0].target or label
    target = _TARGET.search(target_id)
    if target is None:
        raise DeviceCodeError("a code object does not name its target")
    stated = _COMPILER.search(elf.content_named(b".comment").head(4096))
    compiler = stated[0].decode().strip() if stated else None
    kernels = {
        # With relocatable device code, a kernel of internal linkage gets a suffix after a dot.
        sys.intern(kernel.name.partition(".")[0]): _figures_of(kernel, target[0], compiler)
        for note in notes
        for kernel in note.kernels
    }
    return CodeObject(target[0], target_id.partition(":")[2], kernels)


@lru_cache(maxsize=16)
def _stub(compiler: str | None) -> Figures:
    """Most kernels are stubs on most targets, and they can share one value."""
    return Figures(has_code=False, compiler=compiler)


def _figures_of(kernel: _Kernel, target: str, compiler: str | None) -> Figures:
    if kernel.vgpr_count == 0:
        return _stub(compiler)
    waves = _waves_per_simd(
        target,
        vgprs=kernel.vgpr_count,
        sgprs=kernel.sgpr_count,
        lds_bytes=kernel.group_segment_fixed_size,
        workgroup_size=kernel.max_flat_workgroup_size,
        wave_size=kernel.wavefront_size,
    )
    return Figures(
        True,
        kernel.vgpr_count,
        kernel.agpr_count,
        kernel.sgpr_count,
        kernel.vgpr_spill_count,
        kernel.sgpr_spill_count,
        kernel.private_segment_fixed_size,
        kernel.group_segment_fixed_size,
        waves,
        kernel.wavefront_size,
        compiler,
    )


def worst_of(kernels: Collection[Figures]) -> Figures:
    """Combine the kernels of one instance: the most that any uses, and the lowest occupancy.

    >>> both = worst_of([Figures(True, 128, waves_per_simd=4), Figures(True, 96, waves_per_simd=5)])
    >>> both.vgprs, both.waves_per_simd
    (128, 4)
    """
    with_code = {kernel for kernel in kernels if kernel.has_code}
    if any(kernel.has_code is None for kernel in kernels):
        return Figures(has_code=True if with_code else None)
    if len(with_code) <= 1:
        return next(iter(with_code or kernels))
    worst = []
    for name, values in zip(Figures._fields, zip(*with_code, strict=True), strict=True):
        choose = min if name == "waves_per_simd" else max
        worst.append(None if None in values else choose(values))
    return Figures(*worst)


def common_to(alternatives: Collection[Figures]) -> Figures:
    """Keep the figures that hold whichever of several alternatives is the true one.

    >>> either = common_to([Figures(True, 128, 0), Figures(True, 96, 0)])
    >>> either.vgprs, either.agprs
    (None, 0)
    """
    if len(alternatives) == 1:
        return next(iter(alternatives))
    columns = zip(*alternatives, strict=True)
    return Figures(*(values[0] if len(set(values)) == 1 else None for values in columns))
