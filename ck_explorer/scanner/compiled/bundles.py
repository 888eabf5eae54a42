"""Clang's offload bundles, in which a host binary carries one code object for each GPU target.

The section `.hip_fatbin` has one bundle for each translation unit, with zeros between them. A
bundle is plain, or is a compressed plain one. Clang's documentation of the offload bundler has
the layouts.
"""

import zlib
from collections.abc import Iterator

import zstandard

from ck_explorer.scanner.compiled.elf import ByteSpan, DeviceCodeError

_PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
_ZLIB, _ZSTD = 0, 1
_ALIGNMENT = 4096
#: One translation unit of CK unpacks to about 4 MB for each target, at a ratio of about 20.
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_RATIO = 5_000
_MOST_TARGETS = 1024


def bundles_in(section: ByteSpan) -> Iterator[ByteSpan]:
    """Yield each bundle of a section, still compressed. Damage ends the search."""
    offset = 0
    while offset < section.size:
        ahead = section.rest(offset).head(_ALIGNMENT)
        if padding := len(ahead) - len(ahead.lstrip(b"\0")):
            offset += padding
            continue
        size = _bundle_size(section.rest(offset))
        yield section.part(offset, size)
        offset += size


def code_objects_in(bundle: ByteSpan) -> list[tuple[str, ByteSpan]]:
    """Return the id and the code of each GPU target of a bundle."""
    if bundle.head(4) == _COMPRESSED_MAGIC:
        bundle = _decompressed(bundle)
    return [(name, code) for name, code in _entries(bundle) if code.size and "host-" not in name]


def _bundle_size(rest: ByteSpan) -> int:
    if rest.head(4) != _COMPRESSED_MAGIC:
        ends = [code.start + code.size - rest.start for _, code in _entries(rest)]
        return max([*ends, len(_PLAIN_MAGIC) + 8])
    total_size, _, data_offset = _compressed_header(rest)
    if total_size is None:
        # Version 1 does not state its size, so it reaches to where the next one starts.
        starts = range(_ALIGNMENT, rest.size, _ALIGNMENT)
        return next((at for at in starts if rest.rest(at).head(4) == _COMPRESSED_MAGIC), rest.size)
    if total_size <= data_offset:
        raise DeviceCodeError("a compressed bundle of device code is damaged")
    return total_size


def _compressed_header(bundle: ByteSpan) -> tuple[int | None, int, int]:
    """Return the bundle's size, its unpacked size, and where its compressed data starts."""
    (version,) = bundle.unpack("<H", 4)
    if version == 1:
        return None, bundle.unpack("<I", 8)[0], 20
    if version == 2:
        size, unpacked_size = bundle.unpack("<II", 8)
        return size, unpacked_size, 24
    if version == 3:
        size, unpacked_size = bundle.unpack("<QQ", 8)
        return size, unpacked_size, 32
    raise DeviceCodeError(f"its device code is compressed in the unknown version {version}")


def _decompressed(bundle: ByteSpan) -> ByteSpan:
    _, unpacked_size, data_offset = _compressed_header(bundle)
    (method,) = bundle.unpack("<H", 6)
    if method not in (_ZLIB, _ZSTD):
        raise DeviceCodeError(f"its device code is compressed by the unknown method {method}")
    return decompress(bundle.rest(data_offset), unpacked_size, is_zstd=method == _ZSTD)


def decompress(packed: ByteSpan, size: int, is_zstd: bool = True) -> ByteSpan:
    """Unpack data that claims to have `size` bytes, never holding more than that."""
    if size > MAX_UNPACKED_BYTES or size > MAX_RATIO * packed.size:
        raise DeviceCodeError(
            f"its device code unpacks to {size:,} bytes, above the limit of "
            f"{MAX_UNPACKED_BYTES:,} or of {MAX_RATIO:,} times its packed size"
        )
    data = packed.read()
    try:
        if not is_zstd:
            unpacked = zlib.decompressobj().decompress(data, size + 1)
        elif zstandard.frame_content_size(data) in (size, -1):
            unpacked = zstandard.ZstdDecompressor().decompress(data, max_output_size=size)
        else:
            unpacked = b""
    except (zlib.error, zstandard.ZstdError) as error:
        raise DeviceCodeError(f"its compressed device code is damaged ({error})") from error
    if len(unpacked) != size:
        raise DeviceCodeError("its compressed device code is damaged: it has another size")
    return ByteSpan.of_bytes(unpacked)


def _entries(bundle: ByteSpan) -> Iterator[tuple[str, ByteSpan]]:
    """Yield the id, such as `hipv4-amdgcn-amd-amdhsa--gfx90a`, and the code of each entry."""
    if bundle.head(len(_PLAIN_MAGIC)) != _PLAIN_MAGIC:
        raise DeviceCodeError("its device code is damaged, or is no offload bundle")
    (count,) = bundle.unpack("<Q", len(_PLAIN_MAGIC))
    if count > _MOST_TARGETS:
        raise DeviceCodeError(f"a bundle of device code has more than {_MOST_TARGETS:,} targets")
    position = len(_PLAIN_MAGIC) + 8
    for _ in range(count):
        offset, size, name_size = bundle.unpack("<QQQ", position)
        name = bundle.part(position + 24, name_size).head(256).decode("latin-1")
        yield name, bundle.part(offset, size)
        position += 24 + name_size
