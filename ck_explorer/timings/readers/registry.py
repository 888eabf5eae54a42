"""The formats that hold timings. One `Reader` record registers a format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ck_explorer.io.delimited import find_header
from ck_explorer.io.source import NUL_RUN, Source
from ck_explorer.timings.readers import (
    aiter,
    aiter_moe,
    ckprofiler,
    fmha_log,
    miopen_db,
    miopen_log,
    own_table,
    perf_db,
    tile_sweep,
)
from ck_explorer.timings.storage import PARQUET

_MOST_COLUMNS_LISTED = 5


@dataclass(frozen=True)
class Reader:
    """`read` takes a `Source` and returns the columns that the format states.

    A file is recognised by a test of its `head`, by the `columns` of its header row, or, since a
    log can open with any amount of other output, by one of the `marks` anywhere in it.
    """

    description: str
    read: Callable[..., dict[str, Any]]
    head: Callable[[bytes], bool] | None = None
    columns: tuple[str, ...] = ()
    marks: tuple[bytes, ...] = ()

    def __str__(self) -> str:
        if 0 < len(self.columns) <= _MOST_COLUMNS_LISTED:
            return f"{self.description} (columns {', '.join(self.columns)})"
        return self.description


def _is_database(head: bytes) -> bool:
    return perf_db.recognises(head) or miopen_db.recognises(head)


def _is_parquet(head: bytes) -> bool:
    return head.startswith(PARQUET)


DATABASE = Reader(
    "a MIOpen find-db, with its perf-db (text or SQLite)", miopen_db.read, _is_database
)
OWN_TABLE = Reader("your own CSV or Parquet file", own_table.read, _is_parquet, own_table.REQUIRED)
READERS = (
    DATABASE,
    Reader("a MIOpen tuning log", miopen_log.read, marks=miopen_log.MARKS),
    Reader("a log of CK Tile's FMHA example", fmha_log.read, marks=fmha_log.MARKS),
    Reader("a ckProfiler or CK Tile profiler log", ckprofiler.read, marks=ckprofiler.MARKS),
    Reader("an aiter GEMM table", aiter.read, columns=aiter.REQUIRED),
    Reader("an aiter MoE table", aiter_moe.read_tuned, columns=aiter_moe.TUNED_REQUIRED),
    Reader("aiter's MoE sweep", aiter_moe.read_sweep, columns=aiter_moe.SWEEP_REQUIRED),
    Reader("a CK Tile sweep table", tile_sweep.read, columns=tile_sweep.REQUIRED),
    OWN_TABLE,
)
KNOWN = "; ".join(map(str, READERS))


def _by_marks(source: Source) -> Reader | None:
    """Search a text for the marks of a log. A mark may span two blocks."""
    tail = b""
    for block in source.blocks(2**16):
        text = (tail + block).replace("\xa0".encode(), b" ")
        for reader in READERS:
            if any(mark in text for mark in reader.marks):
                return reader
        is_binary = not tail and b"\0" in NUL_RUN.sub(b"", block)
        if is_binary:
            break
        tail = block[-64:]
    return None


def reader_of(source: Source) -> Reader | None:
    """Recognise a file's format by its content."""
    if source.unreadable_as:
        return None
    for reader in READERS:
        if reader.head and reader.head(source.head):
            return reader
        if reader.columns and find_header(source.head, reader.columns):
            return reader
    return _by_marks(source)
