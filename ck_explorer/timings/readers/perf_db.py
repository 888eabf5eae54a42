"""MIOpen's perf-db, as text or SQLite: the CK instance that each solver chose for a problem."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.readers.miopen_records import CK_SOLVERS, Entries, FileName, TextRecords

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
    """`entries` has a row for each CK instance named: key, solver, kernel, split_k and its place.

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
    """The instance and split-K in a solver's parameters, if they name an instance.

    >>> split_params("DeviceExample<256, Default>+64")
    ('DeviceExample<256, Default>', 64)
    """
    found = _PARAMS.fullmatch(params) if len(params) < 10_000 else None
    return found and (found[1], int(found[2]) if found[2] else None)


def in_memory(data: bytes) -> sqlite3.Connection:
    """A copy of a SQLite file, which can neither change it nor leave a journal beside it."""
    database = sqlite3.connect(":memory:")
    # The two bytes turn write-ahead logging off, which a database in memory cannot use.
    database.deserialize(data[:18] + b"\1\1" + data[20:])
    return database


class _SqliteRecords:
    """As `TextRecords`. A record is a row of the table `perf_db`."""

    def __init__(self, source: Source, data: bytes) -> None:
        query = (
            f"SELECT {KEY_COLUMNS}, solver, params, CAST(perf_db.id AS INTEGER) FROM perf_db "
            "JOIN config ON config.id = perf_db.config WHERE solver LIKE ? OR solver LIKE ? "
            "ORDER BY perf_db.id"
        )
        try:
            with closing(in_memory(data)) as database:
                solvers = f"{CK_SOLVERS}%", f"{_ASSEMBLY_SOLVERS}%"
                self._rows = database.execute(query, solvers).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise source.error(f"It is SQLite, but not a whole MIOpen perf-db: {error}.") from error
        journal = source.path.with_name(source.path.name + "-wal")
        if journal.is_file() and journal.stat().st_size:
            source.note(f"The newest records are in {journal.name} until MIOpen exits; not read.")

    def starting(self, prefix: str) -> Entries:
        rows = {at: row for at, row in enumerate(self._rows) if str(row[-3]).startswith(prefix)}
        return Entries(
            pa.array([f"{row[-3]}:{row[-2]}" for row in rows.values()], pa.large_string()),
            np.array(list(rows), dtype=np.int64),
            np.zeros(len(rows), dtype=np.int64),
            np.array([row[-1] or 0 for row in rows.values()], dtype=np.int64),
        )

    def keys(self, records: NDArray[np.int64]) -> Any:
        keys = ["x".join(map(str, self._rows[at][:-3])) for at in records]
        return pa.array(keys, pa.large_string())


def _entry(text: str) -> dict[str, Any]:
    solver, _, params = text.partition(":")
    kernel, split_k = split_params(params) or (None, None)
    return {"solver": solver, "kernel": kernel, "split_k": split_k}


def _assembly_entry(text: str) -> dict[str, Any]:
    if not (found := _ASSEMBLY_VALUE.match(text)):
        return dict.fromkeys(("solver", "rival_tile", "rival_splits_k"))
    tile = found[2].rstrip(",").replace(",", "x")
    return {"solver": found[1], "rival_tile": tile, "rival_splits_k": found[3] != "0"}


def _assembly_tiles(database: TextRecords | _SqliteRecords) -> pd.DataFrame:
    found = database.starting(_ASSEMBLY_SOLVERS)
    encoded = found.texts.dictionary_encode()
    parsed = map(_assembly_entry, [*encoded.dictionary.to_pylist(), ""])
    keys = pd.arrays.ArrowExtensionArray(database.keys(found.records))
    return pd.DataFrame({"key": keys, **schema.spread([*parsed], encoded.indices.to_numpy())})


def read_perf_db(source: Source, assembly: bool = False) -> PerfDb:
    if not recognises(source.head):
        if cause := source.unreadable_as:
            raise source.error(f"Cannot read it, since {cause}.")
        raise source.error(
            "It is not a MIOpen perf-db. Those end in .db.txt, .udb.txt, .db or .udb."
        )
    data = source.data()
    sqlite = data.startswith(SQLITE)
    database = _SqliteRecords(source, data) if sqlite else TextRecords(source, data)
    found = database.starting(CK_SOLVERS)
    encoded = found.texts.dictionary_encode()
    texts, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    parsed = [_entry(text) for text in texts]
    for at, text in enumerate(texts):
        if parsed[at]["kernel"] is None and ":Device" in text:
            line = int(found.lines[np.argmax(codes == at)])
            source.note("An instance name is cut short or damaged, and was left out.", line)
    named = np.array([text.count(":Device") for text in texts], dtype=np.int64)[codes].sum()
    if not sqlite and (stray := data.count(b":Device") - named) > 0:
        source.note(f"Left out {counted(stray, 'CK name')} not in an entry `{CK_SOLVERS}...:name`.")
    sizes = np.array([len(text.encode()) for text in texts], dtype=np.int64)[codes]
    entries = pd.DataFrame(
        {
            "key": pd.arrays.ArrowExtensionArray(database.keys(found.records)),
            **schema.spread([*parsed, _entry("")], codes),
            "line": found.lines,
            "start": found.starts,
            "end": found.starts + (0 if sqlite else sizes),
        }
    )
    whole = entries[entries["kernel"].notna()].reset_index(drop=True)
    tiles = _assembly_tiles(database) if assembly else pd.DataFrame()
    return PerfDb(data, FileName.of(source.path), whole, tiles)
