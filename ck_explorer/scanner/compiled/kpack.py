"""kpack archives, into which TheRock's builds of ROCm move a library's device code.

The library keeps a section `.rocm_kpack_ref` with its own name and the paths of its archives, such
as `../.kpack/miopen_lib_@GFXARCH@.kpack`. An archive starts with `KPAK`, a version and the offset
of a MessagePack table. The table numbers the code objects of each library and target, which are
stored raw or as one zstd frame each. The format is that of `shared/kpack` in ROCm/rocm-systems.
"""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ck_explorer.scanner.compiled.bundles import decompress
from ck_explorer.scanner.compiled.elf import ByteSpan, DeviceCodeError

REFERENCE_SECTION = b".rocm_kpack_ref"
_MAGIC = b"KPAK"
_VERSION = 1
_ANY_TARGET = "@GFXARCH@"
_LONGEST_REFERENCE = 1 << 16
_LONGEST_TABLE = 1 << 28


class Reference(msgspec.Struct):
    """A library's note of the archives that hold its device code."""

    #: The library's name in the tables, where `#0`, `#1` and so on follow it for each bundle.
    kernel_name: str
    kpack_search_paths: list[str]


class _Entry(msgspec.Struct):
    ordinal: int
    original_size: int = 0


class _Blob(msgspec.Struct):
    offset: int
    size: int


class _Table(msgspec.Struct):
    #: The entries by library and target.
    toc: dict[str, dict[str, _Entry]]
    compression_scheme: str = "none"
    blobs: list[_Blob] = []
    zstd_offset: int = 0
    zstd_size: int = 0


def read_reference(section: ByteSpan) -> Reference:
    try:
        return msgspec.msgpack.decode(section.head(_LONGEST_REFERENCE), type=Reference)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DeviceCodeError(f"its reference to kpack archives is damaged ({error})") from error


def archives_of(library: Path, reference: Reference) -> list[Path]:
    """Find a library's archives, for whichever targets are installed."""
    found: dict[Path, None] = {}
    for search_path in reference.kpack_search_paths:
        pattern = glob.escape(search_path.replace("\0", "")).replace(_ANY_TARGET, "*")
        # Early builds name a manifest, whose archives lie beside it.
        if pattern.endswith(".kpm"):
            pattern = f"{pattern.removesuffix('.kpm')}_*.kpack"
        for folder in (library.absolute().parent, library.resolve().parent):
            for name in sorted(glob.glob(pattern, root_dir=folder)):  # noqa: PTH207 (it may be absolute)
                found[Path(os.path.realpath(folder / name))] = None
    return [path for path in found if path.is_file()]


def code_objects_in(archive: ByteSpan, library_name: str) -> Iterator[tuple[str, ByteSpan]]:
    """Yield the target and the code of each object that an archive has for one library."""
    table = _read_table(archive)
    if table.compression_scheme == "none":
        stored = [archive.part(blob.offset, blob.size) for blob in table.blobs]
    elif table.compression_scheme == "zstd-per-kernel":
        stored = _frames(archive.part(table.zstd_offset, table.zstd_size))
    else:
        raise DeviceCodeError(f"it has the unknown compression {table.compression_scheme[:40]}")
    for name, by_target in table.toc.items():
        if name != library_name and name.rpartition("#")[0] != library_name:
            continue
        for target, entry in by_target.items():
            if not 0 <= entry.ordinal < len(stored):
                raise DeviceCodeError("it is damaged: its table names code that it does not hold")
            if table.compression_scheme == "none":
                yield target, stored[entry.ordinal]
            else:
                yield target, decompress(stored[entry.ordinal], entry.original_size)


def _read_table(archive: ByteSpan) -> _Table:
    magic, version, table_offset = archive.unpack("<4sIQ", 0)
    if magic != _MAGIC or version != _VERSION:
        raise DeviceCodeError(f"it is no kpack archive of version {_VERSION}")
    try:
        return msgspec.msgpack.decode(archive.rest(table_offset).head(_LONGEST_TABLE), type=_Table)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DeviceCodeError(f"it is cut short or damaged ({error})") from error


def _frames(block: ByteSpan) -> list[ByteSpan]:
    """Split a count, and then a size and a zstd frame for each code object."""
    (count,) = block.unpack("<I", 0)
    frames, offset = [], 4
    for _ in range(count):
        (size,) = block.unpack("<I", offset)
        if size == 0:
            raise DeviceCodeError("it is damaged: a compressed code object is empty")
        frames.append(block.part(offset + 4, size))
        offset += 4 + size
    return frames
