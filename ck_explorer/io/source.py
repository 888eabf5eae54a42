"""A file to be read, plain or compressed, within limits on its size and the length of its lines."""

import bz2
import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ck_explorer.io.errors import InputError

MOST_BYTES = 2**30
LONGEST_LINE = 1_000_000
_BLOCK = 2**20
_HEAD = 2**16
_MOST_NOTES = 1000
_GZIP_RATIO = 1032  # the highest compression ratio that DEFLATE reaches
_USUAL_BZIP2_RATIO = 100
# A log that was truncated under its writer, as rotation does, has NULs in place of its old text.
NUL_RUN = re.compile(rb"\0{4,}")
_UNREADABLE_FORMATS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "it is UTF-32: save it as UTF-8",
    rb"\xff\xfe|\xfe\xff|(?:[\t-~]\0){16}": "it is UTF-16, as from PowerShell: save it as UTF-8",
    rb".{257}ustar": "it is a tar archive: unpack it, and give the folder",
    rb"PK\x03\x04": "it is a zip archive: unpack it, and give the folder",
    rb"\xfd7zXZ": "it is compressed with xz: unpack it",
    rb"\x28\xb5\x2f\xfd": "it is compressed with zstd: unpack it",
    rb"\x1f\x8b\x08|BZh\d1AY": "it is compressed twice: unpack it",
}


@dataclass(frozen=True)
class Source:
    """An input file. `notes` collects what the user should know about it, short of an error."""

    path: Path
    notes: list[str] = field(default_factory=list, compare=False)
    most_bytes: int = field(default_factory=lambda: MOST_BYTES)
    #: What messages call the file, where that is not `path`: `~/run.log` stays as it was typed.
    label: str | None = None

    @property
    def name(self) -> str:
        return self.label or str(self.path)

    def note(self, text: str, line: int | None = None) -> None:
        message = self._with_place(text, line)
        if len(self.notes) < _MOST_NOTES and message not in self.notes:
            self.notes.append(message)

    def error(self, text: str, line: int | None = None) -> InputError:
        return InputError(self._with_place(text, line))

    def too_long(self, line: int) -> InputError:
        return self.error(f"The line is longer than {LONGEST_LINE:,} characters.", line)

    def _with_place(self, text: str, line: int | None) -> str:
        if line is None:
            return f"{self.name}: {text}"
        return f"{self.name}, line {line}: {text}"

    def _open(self) -> io.BufferedIOBase:
        with self.path.open("rb") as file:
            magic = file.read(3)
        if magic.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(self.path)
        if magic == b"BZh":
            return bz2.BZ2File(self.path)
        return self.path.open("rb")

    def _decompressed(self, block_size: int) -> Iterator[bytes]:
        """Yield the content in blocks that are the same whether the file is compressed or not."""
        too_large = self.error(
            f"It holds more than {self.most_bytes:,} bytes unpacked. Split it into smaller files."
        )
        total = 0
        pieces = []
        try:
            if self.path.stat().st_size > self.most_bytes:
                raise too_large
            with self._open() as file:
                # `read` would lose the last whole bytes of an archive that is cut short.
                while piece := file.read1(block_size - total % block_size):
                    total += len(piece)
                    if total > self.most_bytes:
                        raise too_large
                    pieces.append(piece)
                    if total % block_size == 0:
                        yield b"".join(pieces)
                        pieces = []
        except EOFError:
            self.note("The archive is cut short. What comes before the cut was read.")
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise self.error(f"Cannot read it: {cause}.") from error
        if pieces:
            yield b"".join(pieces)

    @cached_property
    def _bytes_before_measuring(self) -> int:
        """How much may be handed out before the whole file is measured against the limit.

        bzip2 is slow, so its files are measured only once they have expanded unusually far.
        """
        compressed_size = self.path.stat().st_size
        with self._open() as file:
            if isinstance(file, bz2.BZ2File):
                return min(_USUAL_BZIP2_RATIO * compressed_size, self.most_bytes // 8)
            if isinstance(file, gzip.GzipFile) and compressed_size * _GZIP_RATIO > self.most_bytes:
                return 0
        return self.most_bytes

    @cached_property
    def _size(self) -> int:
        return sum(map(len, self._decompressed(_BLOCK)))

    def blocks(self, size: int = _BLOCK, *, kept: bool = True) -> Generator[bytes, None, None]:
        """Yield the decompressed bytes, without any NULs at the start.

        An archive is measured before much of it is handed out, so that one past the limit fills no
        memory. A caller that keeps nothing of the blocks passes `kept=False` to skip that.
        """
        total = 0
        allowed = self.most_bytes
        for block in self._decompressed(size):
            if total == 0:
                block = block.lstrip(b"\0")
                if kept:
                    allowed = self._bytes_before_measuring
            total += len(block)
            if total > max(allowed, 2 * _BLOCK):
                allowed = self._size
            if block:
                yield block

    def data(self) -> bytes:
        return b"".join(self.blocks())

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a format is recognised."""
        head = b""
        with closing(self.blocks(_HEAD)) as blocks:
            while len(head) < _HEAD and (block := next(blocks, b"")):
                head += block
        return head

    @cached_property
    def digest(self) -> bytes:
        """A hash of the decompressed content, which a file shares with its `.gz`."""
        digest = hashlib.sha256()
        for block in self.blocks(kept=False):
            digest.update(block)
        return digest.digest()

    def has_same_content(self, other: "Source") -> bool:
        """Compare the decompressed content. Files that start differently are not read further."""
        return self.head == other.head and self.digest == other.digest

    @property
    def unreadable_as(self) -> str | None:
        """What the file is and what to do, if it is an archive or encoding that is not read."""
        for magic, advice in _UNREADABLE_FORMATS.items():
            if re.match(magic, self.head, re.DOTALL):
                return advice
        return None

    def texts(self, errors: str = "replace") -> Iterator[str]:
        """Yield runs of whole lines that end in a plain newline, then any unended last line."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors)
        decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        rest = ""
        lines = 0
        # No block is longer than a line may be, so only a line that spans blocks needs a check.
        for block in self.blocks(LONGEST_LINE):
            if b"\0" in block:
                block = NUL_RUN.sub(b"", block)
            try:
                text = rest + decoder.decode(block)
            except UnicodeDecodeError:
                raise self.error("It is not UTF-8 text. Save it as UTF-8.") from None
            if len(text) > LONGEST_LINE and text.find("\n", 0, LONGEST_LINE + 1) < 0:
                raise self.too_long(lines + 1)
            end = text.rfind("\n") + 1
            lines += text.count("\n")
            rest = text[end:]
            yield text[:end]
        utf8.errors = "replace"
        yield rest + decoder.decode(b"", final=True)
