"""A file to be read, plain or compressed, within limits."""

import bz2
import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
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
_GZIP_RATIO = 1032  # the most that DEFLATE reaches
# A log that was truncated under its writer, as rotation does, has NULs in place of its old text.
NUL_RUN = re.compile(rb"\0{4,}")
_NOT_READ = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "it is UTF-32: save it as UTF-8",
    rb"\xff\xfe|\xfe\xff|(?:[\t-~]\0){16}": "it is UTF-16, as from PowerShell: save it as UTF-8",
    rb".{257}ustar": "it is a tar archive: unpack it, and give the folder",
    rb"PK\x03\x04": "it is a zip archive: unpack it, and give the folder",
    rb"\xfd7zXZ": "it is packed with xz: unpack it",
    rb"\x28\xb5\x2f\xfd": "it is packed with zstd: unpack it",
    rb"\x1f\x8b\x08|BZh\d1AY": "it is packed twice: unpack it",
}


@dataclass(frozen=True)
class Source:
    """`notes` collects what the user should know about the file, short of an error."""

    path: Path
    notes: list[str] = field(default_factory=list, compare=False)
    most_bytes: int = field(default_factory=lambda: MOST_BYTES)

    def note(self, text: str, line: int | None = None) -> None:
        if len(self.notes) < _MOST_NOTES and (placed := self._placed(text, line)) not in self.notes:
            self.notes.append(placed)

    def error(self, text: str, line: int | None = None) -> InputError:
        return InputError(self._placed(text, line))

    def _placed(self, text: str, line: int | None) -> str:
        return f"{self.path}{'' if line is None else f', line {line}'}: {text}"

    def _open(self) -> io.BufferedIOBase:
        with self.path.open("rb") as file:
            magic = file.read(3)
        if magic.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(self.path)
        return bz2.BZ2File(self.path) if magic == b"BZh" else self.path.open("rb")

    def _unpacked(self, size: int) -> Iterator[bytes]:
        """In the same blocks whether it is packed or not."""
        too_large = self.error(
            f"It holds more than {self.most_bytes:,} bytes unpacked. Split it into smaller files."
        )
        total, pieces = 0, []
        try:
            if self.path.stat().st_size > self.most_bytes:
                raise too_large
            with self._open() as file:
                # `read` would lose the last whole bytes of an archive that is cut short.
                while piece := file.read1(size - total % size):
                    if (total := total + len(piece)) > self.most_bytes:
                        raise too_large
                    pieces.append(piece)
                    if not total % size:
                        yield b"".join(pieces)
                        pieces = []
        except EOFError:
            self.note("The archive is cut short. What comes before the cut was read.")
        except (OSError, zlib.error) as error:
            raise self.error(
                f"Cannot read it: {getattr(error, 'strerror', 0) or error}."
            ) from error
        if pieces:
            yield b"".join(pieces)

    @cached_property
    def _trusted_bytes(self) -> int:
        packed = self.path.stat().st_size
        with self._open() as file:
            if isinstance(file, bz2.BZ2File):
                return min(100 * packed, self.most_bytes // 8)
            may_pass = isinstance(file, gzip.GzipFile) and packed * _GZIP_RATIO > self.most_bytes
            return 0 if may_pass else self.most_bytes

    @cached_property
    def _size(self) -> int:
        return sum(map(len, self._unpacked(_BLOCK)))

    def blocks(self, size: int = _BLOCK, *, kept: bool = True) -> Iterator[bytes]:
        """The unpacked bytes, without any NULs at the start.

        An archive is measured before much of it is handed out, so that one past the limit fills no
        memory. bzip2 is slow, and is measured only once it has unpacked unusually far. Blocks of
        which nothing is `kept` need no measuring.
        """
        total, trusted = 0, self.most_bytes
        for block in self._unpacked(size):
            if not total:
                trusted = self._trusted_bytes if kept else trusted
                block = block.lstrip(b"\0")
            if (total := total + len(block)) > max(trusted, 2 * _BLOCK):
                trusted = self._size
            if block:
                yield block

    def data(self) -> bytes:
        return b"".join(self.blocks())

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a format is recognised."""
        head = b""
        with closing(self.blocks(_HEAD)) as blocks:  # type: ignore[type-var]
            while len(head) < _HEAD and (block := next(blocks, b"")):
                head += block
        return head

    @property
    def unreadable_as(self) -> str | None:
        """What the file is and what to do, if it is an archive or encoding that is not read."""
        return next(
            (why for mark, why in _NOT_READ.items() if re.match(mark, self.head, re.S)), None
        )

    def too_long(self, line: int) -> InputError:
        return self.error(f"The line is longer than {LONGEST_LINE:,} characters.", line)

    def texts(self, errors: str = "replace") -> Iterator[str]:
        """Runs of whole lines that end in a plain newline, then the unended last line if any."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors)
        decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        rest, lines = "", 0
        # No block is longer than a line may be, so only a line that spans blocks needs a check.
        for block in self.blocks(LONGEST_LINE):
            try:
                text = rest + decoder.decode(NUL_RUN.sub(b"", block) if b"\0" in block else block)
            except UnicodeDecodeError:
                raise self.error("It is not UTF-8 text. Save it as UTF-8.") from None
            if len(text) > LONGEST_LINE and text.find("\n", 0, LONGEST_LINE + 1) < 0:
                raise self.too_long(lines + 1)
            cut = text.rfind("\n") + 1
            lines, rest = lines + text.count("\n"), text[cut:]
            yield text[:cut]
        utf8.errors = "replace"
        yield rest + decoder.decode(b"", final=True)
