"""What MIOpen's text databases share: `key=entry;entry` lines, and their file names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ck_explorer.timings.source import LONGEST_LINE, Source

CK_SOLVERS = "ConvHipImplicitGemm"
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
    def of(cls, path: Path) -> "FileName":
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
class Records:
    """The entries of a database that start with given words, each with its line's key."""

    keys: Any
    entries: Any
    starts: NDArray[np.int64]
    lines: NDArray[np.int64]


def _separators(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    found = [np.empty(0, dtype=np.int64)]
    for start in range(0, len(data), _STEP):
        part = data[start : start + _STEP]
        marks = (part == ord("\n")) | (part == ord(";")) | (part == ord("=")) | (part == ord("\r"))
        found.append(np.flatnonzero(marks) + start)
    return np.concatenate(found)


def split_records(source: Source, data: bytes, *prefixes: str) -> Records:
    """Cut `data` at its separators without copying it, and keep the wanted pieces."""
    view = np.frombuffer(data, dtype=np.uint8)
    cuts = _separators(view)
    offsets = np.concatenate([[len(_BOM) * data.startswith(_BOM)], cuts + 1, [len(data)]])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)

    ends = np.append(view[cuts], ord("\n"))
    is_break = (ends == ord("\n")) | (ends == ord("\r"))
    firsts = np.concatenate([[0], np.flatnonzero(is_break[:-1]) + 1])
    counted = (ends[:-1] == ord("\n" if b"\n" in data[:LONGEST_LINE] else "\r"))[is_break[:-1]]
    numbers = np.concatenate([[1], 1 + np.cumsum(counted)])
    lengths = np.diff(offsets[firsts], append=len(data))
    if lengths.max() > LONGEST_LINE:
        raise source.too_long(int(numbers[lengths.argmax()]))
    for at in np.flatnonzero((ends[firsts] != ord("=")) & (lengths > 1)):
        if (text := pieces[firsts[at]].as_py().strip()) and not text.startswith(b"#"):
            source.note("Lines that are not `key=entries` were left out.", int(numbers[at]))
            break

    wanted = np.logical_or.reduce([np.asarray(pc.starts_with(pieces, word)) for word in prefixes])
    chosen = np.flatnonzero(wanted)
    line = np.searchsorted(firsts, chosen, side="right") - 1

    def text_of(at: NDArray[np.int64]) -> Any:
        try:
            return pc.ascii_trim(pieces.take(at).cast(pa.large_string()), "=;\r\n \t")
        except pa.ArrowInvalid:
            raise source.error("It is damaged: it holds bytes that are not UTF-8 text.") from None

    return Records(text_of(firsts[line]), text_of(chosen), offsets[chosen], numbers[line])
