"""MIOpen's perf-db, as text or SQLite: the CK instance that each solver chose for a problem."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.listing import printable
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes
from ck_explorer.timings.readers.miopen_records import CK_SOLVERS, Entries, TextRecords

SQLITE = b"SQLite format 3\0"
_LINE = re.compile(rb"(?:^|\r|\xbf)[ \t]*[23](?:x\d+){20}x\w+=", re.MULTILINE)
_PARAMS = re.compile(r"([A-Za-z]\w*+<[^+>]*+>[^+]*+)(?:\+(-?\d{1,9}))?")
_ASSEMBLY_SOLVERS = "ConvAsmImplicitGemmGTCDynamic"
# In MIOpen's PerformanceConfigAsmImplicitGemmGTC, fields 5 to 7 are the tile's M, N and K, and
# field 17 is 0 unless K is split.
_ASSEMBLY_VALUE = re.compile(
    r"(\w++(?<=XdlopsNHWC)):(?:[^,]*+,){5}((?:[1-9]\d{0,3},){3})(?:\d++,){9}(\d++),"
)
KEY_COLUMNS = (
    "spatial_dim, in_channels, in_h, in_w, in_d, fil_h, fil_w, fil_d, out_channels, batchsize, "
    "pad_h, pad_w, pad_d, conv_stride_h, conv_stride_w, conv_stride_d, dilation_h, dilation_w, "
    "dilation_d, bias, group_count, layout, data_type, direction"
)


@dataclass(frozen=True)
class PerfDb:
    """A perf-db's bytes, and the CK instances that it names.

    `entries` has a row for each instance: key, solver, kernel, split_k, line, start and end.
    In a text file, `data[start:end]` is the entry `solver:kernel+split_k`, without separators, and
    `line` counts from 1. In SQLite, `line` is the id in the table `perf_db`. Where asked for,
    `assembly_tiles` has the key, solver, tile and split of each entry of an assembly solver.
    """

    data: bytes
    name: FileName
    entries: pd.DataFrame
    assembly_tiles: pd.DataFrame

    @property
    def is_sqlite(self) -> bool:
        return self.data.startswith(SQLITE)


def recognises(head: bytes) -> bool:
    return head.startswith(SQLITE) or _LINE.search(head) is not None


def split_params(params: str) -> tuple[str, int | None] | None:
    """Return the instance and split-K in a solver's parameters, if they name an instance.

    >>> split_params("DeviceExample<256, Default>+64")
    ('DeviceExample<256, Default>', 64)
    """
    found = _PARAMS.fullmatch(params) if len(params) < 10_000 else None
    if not found:
        return None
    return found[1], int(found[2]) if found[2] else None


def in_memory(data: bytes) -> sqlite3.Connection:
    """Open a copy of a SQLite file, which can neither change it nor leave a journal beside it."""
    database = sqlite3.connect(":memory:")
    # The two bytes turn write-ahead logging off, which a database in memory cannot use.
    database.deserialize(data[:18] + b"\1\1" + data[20:])
    return database


class _SqliteRow(NamedTuple):
    key: str
    entry: str
    id: int


class _SqliteRecords:
    """A SQLite perf-db, with the methods of `TextRecords`. A record is a row of `perf_db`."""

    def __init__(self, source: Source, data: bytes) -> None:
        query = (
            f"SELECT {KEY_COLUMNS}, solver, params, CAST(perf_db.id AS INTEGER) FROM perf_db "
            "JOIN config ON config.id = perf_db.config WHERE solver LIKE ? OR solver LIKE ? "
            "ORDER BY perf_db.id"
        )
        try:
            with closing(in_memory(data)) as database:
                solvers = f"{CK_SOLVERS}%", f"{_ASSEMBLY_SOLVERS}%"
                rows = database.execute(query, solvers).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise source.error(f"It is SQLite, but not a whole MIOpen perf-db: {error}.") from error
        self._rows = [
            _SqliteRow("x".join(map(str, key)), f"{solver}:{params}", row_id or 0)
            for *key, solver, params, row_id in rows
        ]
        journal = source.path.with_name(source.path.name + "-wal")
        if journal.is_file() and journal.stat().st_size:
            source.note(
                f"Its newest records were not read. They are in {printable(journal.name)} until "
                "MIOpen exits."
            )

    def starting(self, prefix: str) -> Entries:
        records = [at for at, row in enumerate(self._rows) if row.entry.startswith(prefix)]
        return Entries(
            texts=pa.array([self._rows[at].entry for at in records], pa.large_string()),
            records=np.array(records, dtype=np.int64),
            starts=np.zeros(len(records), dtype=np.int64),
            lines=np.array([self._rows[at].id for at in records], dtype=np.int64),
        )

    def keys(self, records: NDArray[np.int64]) -> pa.Array:
        return pa.array([self._rows[at].key for at in records], pa.large_string())


def _entry(text: str) -> dict[str, Any]:
    solver, _, params = text.partition(":")
    kernel, split_k = split_params(params) or (None, None)
    return {"solver": solver, "kernel": kernel, "split_k": split_k}


def _assembly_entry(text: str) -> dict[str, Any]:
    if not (found := _ASSEMBLY_VALUE.match(text)):
        return dict.fromkeys(("solver", "rival_tile", "rival_splits_k"))
    tile = found[2].rstrip(",").replace(",", "x")
    return {"solver": found[1], "rival_tile": tile, "rival_splits_k": found[3] != "0"}


def _parsed_columns(
    texts: list[str], codes: Codes, parse: Callable[[str], dict[str, Any]]
) -> dict[str, Any]:
    """Parse each distinct entry once. The empty text gives the columns where there is no entry."""
    return schema.spread([parse(text) for text in (*texts, "")], codes)


def _distinct(entries: Entries) -> tuple[list[str], Codes]:
    encoded = entries.texts.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _assembly_tiles(database: TextRecords | _SqliteRecords) -> pd.DataFrame:
    entries = database.starting(_ASSEMBLY_SOLVERS)
    keys = pd.arrays.ArrowExtensionArray(database.keys(entries.records))
    return pd.DataFrame({"key": keys, **_parsed_columns(*_distinct(entries), _assembly_entry)})


def _ck_entries(
    source: Source, database: TextRecords | _SqliteRecords, data: bytes
) -> pd.DataFrame:
    """List the entries that name a CK instance, and note the names that are not read."""
    found = database.starting(CK_SOLVERS)
    texts, codes = _distinct(found)
    for code, text in enumerate(texts):
        if ":Device" in text and _entry(text)["kernel"] is None:
            line = int(found.lines[np.argmax(codes == code)])
            source.note("An instance name is cut short or damaged, and was left out.", line)
    ends = found.starts
    if isinstance(database, TextRecords):
        ends = ends + np.array([len(text.encode()) for text in texts], dtype=np.int64)[codes]
        names = np.array([text.count(":Device") for text in texts], dtype=np.int64)[codes].sum()
        stray = data.count(b":Device") - names
        if stray > 0:
            source.note(
                f"Left out {counted(stray, 'CK name')} not in an entry `{CK_SOLVERS}...:name`."
            )
    entries = pd.DataFrame(
        {
            "key": pd.arrays.ArrowExtensionArray(database.keys(found.records)),
            **_parsed_columns(texts, codes, _entry),
            "line": found.lines,
            "start": found.starts,
            "end": ends,
        }
    )
    return entries[entries["kernel"].notna()].reset_index(drop=True)


def read_perf_db(source: Source, assembly: bool = False) -> PerfDb:
    """Read a perf-db's CK instances, and with `assembly` the tiles of MIOpen's assembly solvers."""
    if not recognises(source.head):
        if cause := source.unreadable_as:
            raise source.error(f"Cannot read it, since {cause}.")
        raise source.error(
            "It is not a MIOpen perf-db. Those end in .db.txt, .udb.txt, .db or .udb."
        )
    data = source.data()
    database = (
        _SqliteRecords(source, data) if data.startswith(SQLITE) else TextRecords(source, data)
    )
    entries = _ck_entries(source, database, data)
    tiles = _assembly_tiles(database) if assembly else pd.DataFrame()
    return PerfDb(data, FileName.of(source.path), entries, tiles)
