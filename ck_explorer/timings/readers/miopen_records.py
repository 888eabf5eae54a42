"""What MIOpen's text databases share: `key=entry;entry` lines, and their file names."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ck_explorer.io.source import LONGEST_LINE, Source

CK_SOLVERS = "ConvHipImplicitGemm"
# An old find-db starts each entry with the algorithm, and only then names the solver.
OLD_ENTRY = "miopenConvolution"
_NAME = re.compile(
    r"(?P<arch>gfx(?:9[0-9a-f]{2}|1\d{3}))"
    r"(?:_(?P<decimal>\d{1,3})|(?P<hex>[0-9a-f]{2,3}))?(?=[._ ])"
)
_VERSION = re.compile(r"\.(?:hip|ocl)\.(.+)\.uf?db")
_BOM = b"\xef\xbb\xbf"
_STEP = 2**18


@dataclass(frozen=True)
class FileName:
    """What the name of a database says. A renamed file says nothing."""

    arch: str | None
    cus: int | None
    version: str | None
    user: bool | None

    @classmethod
    def of(cls, path: PurePath) -> "FileName":
        name = path.name.lower()
        version = _VERSION.search(name)
        user = (
            True if re.search(r"\.uf?db", name) else False if re.search(r"\.f?db", name) else None
        )
        arch = cus = None
        if found := _NAME.search(name):
            arch = found["arch"]
            if found["hex"]:
                cus = int(found["hex"], 16)
            elif found["decimal"]:
                # On RDNA, MIOpen counts pairs of CUs.
                cus = int(found["decimal"]) * (2 if arch.startswith("gfx1") else 1)
        return cls(arch, cus, version[1] if version else None, user)

    def agrees(self, other: "FileName") -> bool:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(a is None or b is None or a == b for a, b in pairs)


@dataclass(frozen=True)
class Entries:
    """Some entries of a database: each one's text, record, first byte and line."""

    texts: Any
    records: NDArray[np.int64]
    starts: NDArray[np.int64]
    lines: NDArray[np.int64]


def _separators(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    found = [np.empty(0, dtype=np.int64)]
    for start in range(0, len(data), _STEP):
        part = data[start : start + _STEP]
        marks = (part == ord("\n")) | (part == ord(";")) | (part == ord("=")) | (part == ord("\r"))
        found.append(np.flatnonzero(marks) + start)
    return np.concatenate(found)


class TextRecords:
    """A text database, cut at its separators without being copied. A record is a line."""

    def __init__(self, source: Source, data: bytes) -> None:
        view = np.frombuffer(data, dtype=np.uint8)
        cuts = _separators(view)
        offsets = np.concatenate([[len(_BOM) * data.startswith(_BOM)], cuts + 1, [len(data)]])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
        pieces = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)

        ends = np.append(view[cuts], ord("\n"))
        is_break = (ends == ord("\n")) | (ends == ord("\r"))
        firsts = np.concatenate([[0], np.flatnonzero(is_break[:-1]) + 1])
        counted = (ends[:-1] == ord("\n" if b"\n" in data[:LONGEST_LINE] else "\r"))[is_break[:-1]]
        lines = np.concatenate([[1], 1 + np.cumsum(counted)])
        lengths = np.diff(offsets[firsts], append=len(data))
        if lengths.max() > LONGEST_LINE:
            raise source.too_long(int(lines[lengths.argmax()]))
        for at in np.flatnonzero((ends[firsts] != ord("=")) & (lengths > 2)):
            if (text := pieces[firsts[at]].as_py().strip()) and not text.startswith(b"#"):
                source.note("Lines that are not `key=entries` were left out.", int(lines[at]))
                break
        self._source, self._pieces, self._offsets = source, pieces, offsets
        self._firsts, self._lines = firsts, lines
        self._records = np.concatenate([[0], np.cumsum(is_break[:-1])])

    def _text(self, pieces: NDArray[np.int64]) -> Any:
        try:
            return pc.ascii_trim(self._pieces.take(pieces).cast(pa.large_string()), "=;\r\n \t")
        except pa.ArrowInvalid:
            raise self._source.error("It is damaged: it holds bytes that are not UTF-8.") from None

    def _entries(self, wanted: Any) -> Entries:
        chosen = np.flatnonzero(wanted)
        records = self._records[chosen]
        return Entries(self._text(chosen), records, self._offsets[chosen], self._lines[records])

    def starting(self, prefix: str) -> Entries:
        return self._entries(np.asarray(pc.starts_with(self._pieces, prefix)))

    def beside_ck(self) -> Entries:
        """All entries of the find-db records in which a solver can be CK's."""
        holds = np.zeros(len(self._firsts), dtype=bool)
        for prefix in (CK_SOLVERS, OLD_ENTRY):
            holds[self._records[np.asarray(pc.starts_with(self._pieces, prefix))]] = True
        wanted = holds[self._records] & (np.diff(self._offsets) > 2)
        wanted[self._firsts] = False
        return self._entries(wanted)

    def keys(self, records: NDArray[np.int64]) -> Any:
        return self._text(self._firsts[records])
