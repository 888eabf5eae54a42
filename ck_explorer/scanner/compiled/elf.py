"""64-bit little-endian ELF files, and the static libraries that hold them.

The tables are read as NumPy records. A static library of CK has millions of sections and
relocations, and an ELF library that makes an object of each needs minutes for them.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

ELF_MAGIC = b"\x7fELF\x02\x01\x01"
ARCHIVE_MAGIC = b"!<arch>\n"
RELOCATABLE = 1
X86_64, AMDGPU = 62, 224
SYMTAB, RELA, NOTE, NOBITS, DYNSYM, SYMTAB_SHNDX = 2, 4, 7, 8, 11, 18
#: In a 16-bit field, this says that the true section number is stored elsewhere.
_EXTENDED_INDEX = 0xFFFF
_FIRST_RESERVED_INDEX = 0xFF00
_MEMBER_HEADER_SIZE = 60

Records = NDArray[np.void]
SECTION = np.dtype(
    {
        "names": ["name", "type", "flags", "address", "offset", "size", "link", "info"],
        "formats": ["<u4", "<u4", "<i8", "<i8", "<i8", "<i8", "<u4", "<u4"],
        "itemsize": 64,
    }
)
SYMBOL = np.dtype(
    {
        "names": ["name", "info", "other", "section", "value", "size"],
        "formats": ["<u4", "u1", "u1", "<u2", "<i8", "<i8"],
    }
)
RELOCATION = np.dtype(
    {"names": ["offset", "type", "symbol", "addend"], "formats": ["<i8", "<u4", "<u4", "<i8"]}
)


class DeviceCodeError(Exception):
    """A binary is cut, damaged or past a limit. The message is a reason for `Catalog.skipped`."""


@dataclass(frozen=True)
class ByteSpan:
    """A stretch of an open file or of bytes in memory, which refuses to read past its end."""

    source: BinaryIO | bytes
    start: int
    size: int

    @classmethod
    def of_bytes(cls, data: bytes) -> "ByteSpan":
        return cls(data, 0, len(data))

    def part(self, offset: int, size: int) -> "ByteSpan":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise DeviceCodeError("it is cut short or damaged: a part lies beyond its end")
        return ByteSpan(self.source, self.start + offset, size)

    def rest(self, offset: int) -> "ByteSpan":
        return self.part(offset, self.size - offset)

    def head(self, most: int) -> bytes:
        """Read the first bytes, or all of them if there are fewer."""
        return self.part(0, min(most, self.size)).read()

    def read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[self.start : self.start + self.size]
        self.source.seek(self.start)
        return self.source.read(self.size)

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.part(offset, struct.calcsize(layout)).read())

    def records(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.frombuffer(self.read(), dtype, self.size // dtype.itemsize)


class Elf:
    """An ELF file by its section headers, which stripping keeps."""

    def __init__(self, span: ByteSpan) -> None:
        self.span = span
        self.type, self.machine = span.unpack("<HH", 16)
        (table_offset,) = span.unpack("<Q", 40)
        count, names_index = span.unpack("<HH", 60)
        if table_offset == 0:
            raise DeviceCodeError("it has no section headers")
        # With very many sections, the first header holds their count and the index of their names.
        first = span.part(table_offset, SECTION.itemsize).records(SECTION)[0]
        count = count or int(first["size"])
        self._names_index = int(first["link"]) if names_index == _EXTENDED_INDEX else names_index
        self.sections: Records = span.part(table_offset, count * SECTION.itemsize).records(SECTION)

    def content(self, index: int) -> ByteSpan:
        """Return a section's bytes. One that takes no room in the file has none."""
        if index >= len(self.sections):
            raise DeviceCodeError("it is damaged: it refers to a section that it does not have")
        section = self.sections[index]
        if section["type"] == NOBITS:
            return ByteSpan.of_bytes(b"")
        return self.span.part(int(section["offset"]), int(section["size"]))

    def of_type(self, section_type: int) -> list[int]:
        indexes: list[int] = np.flatnonzero(self.sections["type"] == section_type).tolist()
        return indexes

    def named(self, name: bytes) -> int | None:
        """Find the first section of a name."""
        # A name can be stored as the tail of a longer one, or several times.
        offset = self._section_names.find(name + b"\0")
        while offset >= 0:
            if len(found := np.flatnonzero(self.sections["name"] == offset)):
                return int(found[0])
            offset = self._section_names.find(name + b"\0", offset + 1)
        return None

    def content_named(self, name: bytes) -> ByteSpan:
        """Return the bytes of the section of a name, which are none if there is no such section."""
        index = self.named(name)
        return ByteSpan.of_bytes(b"") if index is None else self.content(index)

    @cached_property
    def _section_names(self) -> bytes:
        return self.content(self._names_index).read()

    def section_of_each(self, symbols: Records) -> NDArray[np.int64]:
        """Return the section in which each symbol of the symbol table is defined, or else 0."""
        stated = symbols["section"].astype(np.int64)
        sections = np.where(stated < _FIRST_RESERVED_INDEX, stated, 0)
        for index in self.of_type(SYMTAB_SHNDX):
            extended = self.content(index).records(np.dtype("<u4"))
            sections = np.where(stated == _EXTENDED_INDEX, extended, sections)
        return sections

    def notes(self) -> Iterator[tuple[bytes, int, ByteSpan]]:
        """Yield the owner, type and content of each note."""
        for index in self.of_type(NOTE):
            section, offset = self.content(index), 0
            while offset < section.size:
                name_size, size, note_type = section.unpack("<III", offset)
                content_offset = offset + 12 + _padded(name_size)
                owner = section.part(offset + 12, name_size).read().rstrip(b"\0")
                yield owner, note_type, section.part(content_offset, size)
                offset = content_offset + _padded(size)


def _padded(size: int) -> int:
    return (size + 3) // 4 * 4


def string_at(table: bytes, offset: int) -> bytes:
    return table[offset : table.find(b"\0", offset)]


def archive_members(archive: ByteSpan) -> Iterator[tuple[str, ByteSpan]]:
    """Yield the name and content of each member of a static library, up to any damage."""
    long_names = b""
    last_indexed = 0
    offset = len(ARCHIVE_MAGIC)
    while offset < archive.size:
        header = archive.part(offset, _MEMBER_HEADER_SIZE).read()
        name, size = header[:16].rstrip(), header[48:58].strip()
        if not header.endswith(b"`\n") or not size.isdigit():
            raise DeviceCodeError(f"it is damaged: there is no member's header at byte {offset:,}")
        member = archive.part(offset + _MEMBER_HEADER_SIZE, int(size))
        if name == b"//":
            long_names = member.read()
        elif name in (b"/", b"/SYM64/"):
            last_indexed = _last_indexed_offset(member, np.dtype(">u4" if name == b"/" else ">u8"))
        else:
            if name.startswith(b"/") and name[1:].isdigit():
                start = int(name[1:])
                name = long_names[start : long_names.find(b"\n", start)]
            yield name.rstrip(b"/").decode(errors="replace").rpartition("/")[2], member
        offset += _MEMBER_HEADER_SIZE + member.size + member.size % 2
    if last_indexed >= archive.size:
        raise DeviceCodeError("it is cut short: its index names members beyond its end")


def _last_indexed_offset(index: ByteSpan, number: np.dtype[Any]) -> int:
    """Read a library's symbol index: a count, and then the offset of each symbol's member."""
    count = int(index.part(0, number.itemsize).records(number)[0])
    offsets = index.part(number.itemsize, count * number.itemsize).records(number)
    return int(offsets.max(initial=0))
