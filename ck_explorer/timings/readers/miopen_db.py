"""A MIOpen find-db, which times CK and its rivals, with the perf-db that names the kernels.

A find-db record is `key=solver:time,workspace,algorithm;solver:...`. Each entry of a CK solver
becomes a row, and the fastest entry of any other solver in its record is that row's rival.
"""

import re
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.formats.miopen_keys import from_find_key
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.io.errors import InputError
from ck_explorer.io.listing import printable
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, fastest_positions
from ck_explorer.timings.readers.find_keys import key_columns
from ck_explorer.timings.readers.miopen_records import (
    CK_SOLVERS,
    OLD_ENTRY,
    Entries,
    TextRecords,
)
from ck_explorer.timings.readers.perf_db import PerfDb, read_perf_db

Reals = NDArray[np.float64]

_LINE = re.compile(rb"(?:^|\r|\xbf)[ \t]*(?:\d+-){3,4}\d+x\d+[-x][\w-]+=[\w<>-]+:", re.MULTILINE)
_TIME = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Other solvers' names start alike, but their parameters are not CK instances.
_CK_SOLVER = re.compile(rf"{CK_SOLVERS}(3D)?(Group|F16F8F16)?(Fwd|Bwd|Wrw)Xdlops")
# These run CK's kernels too, under no instance name, and so are no rivals.
_BUILT_ON_CK = re.compile(r"ConvC[kK]|ConvHipImplicitGemm\w*Wmmaops")


def recognises(head: bytes) -> bool:
    return _LINE.search(head) is not None


def _solvers_and_times(source: Source, entries: Entries) -> "tuple[pd.Categorical[str], Reals]":
    """Split entries into their solver and time. The time is NaN where an entry is damaged."""
    texts = entries.texts
    if pc.any(pc.starts_with(texts, OLD_ENTRY)).as_py():
        texts = pc.replace_substring_regex(texts, rf"^{OLD_ENTRY}\w*:([^,]+),", r"\1:")
    texts = pc.replace_substring(texts, ":", ",", max_replacements=1)
    fields = pc.split_pattern(texts, ",", max_splits=2)
    offsets = fields.offsets.to_numpy()
    starts, is_whole = offsets[:-1], np.diff(offsets) == 3
    time_texts = fields.values.take(np.where(is_whole, starts + 1, starts))
    is_whole &= np.asarray(pc.match_substring_regex(time_texts, _TIME))
    if not is_whole.all():
        line = int(entries.lines[is_whole.argmin()])
        damaged = int((~is_whole).sum())
        source.note(f"Entries that are cut short or damaged were left out: {damaged:,}.", line)
    times = np.full(len(is_whole), np.nan)
    times[is_whole] = time_texts.filter(pa.array(is_whole)).cast(pa.float64()).to_numpy()
    solvers = fields.values.take(starts).dictionary_encode()
    names = pd.Index(solvers.dictionary.to_pylist(), dtype=str)
    return pd.Categorical.from_codes(solvers.indices.to_numpy(), names), times


def _times(source: Source, entries: Entries, all_problems: bool) -> pd.DataFrame:
    """Return the record, solver, time, line and rival of each entry of a CK solver.

    With `all_problems`, a record that has only rivals gets a row too, with no solver and no time.
    """
    solvers, times = _solvers_and_times(source, entries)
    names = solvers.categories
    is_ck = np.array([bool(_CK_SOLVER.fullmatch(name)) for name in names], dtype=bool)
    is_rival = ~is_ck & np.array([not _BUILT_ON_CK.match(name) for name in names], dtype=bool)

    # A time of 0 is no measurement.
    rivals = np.flatnonzero(is_rival[solvers.codes] & (times > 0) & (times < np.inf))
    fastest = rivals[fastest_positions(entries.records[rivals], times[rivals])]
    rival_of_record = np.full(entries.records.max(initial=0) + 1, -1)
    rival_of_record[entries.records[fastest]] = fastest

    rows = own = np.flatnonzero(is_ck[solvers.codes] & ~np.isnan(times))
    if all_problems:
        only_rivals = fastest[~np.isin(entries.records[fastest], entries.records[rows])]
        rows = np.sort(np.concatenate([rows, only_rivals]))
        own = np.where(is_ck[solvers.codes[rows]], rows, -1)
    rival = rival_of_record[entries.records[rows]]
    times_or_missing = np.append(times, np.nan)
    columns = {
        "solver": solvers.take(own, allow_fill=True).remove_unused_categories(),
        "time_ms": times_or_missing[own],
        "record": entries.records[rows],
        "line": entries.lines[rows],
        "rival": solvers.take(rival, allow_fill=True),
        "rival_ms": times_or_missing[rival],
    }
    return pd.DataFrame(columns)


def _note_unread_keys(source: Source, database: TextRecords, rows: pd.DataFrame) -> None:
    key = database.keys(rows["record"].to_numpy()[:1])[0].as_py()
    cause = "It is not in the form that MIOpen writes."
    try:
        from_find_key(key)
    except InputError as error:
        cause = str(error)
    source.note(
        f"Left out {counted(len(rows), 'CK time')} whose key cannot be read. The first: {cause}",
        int(rows["line"].iloc[0]),
    )


def _find_db(source: Source, threads: Executor, all_problems: bool) -> pd.DataFrame:
    """Return the rows of `_times`, each with the columns of its problem."""
    database = TextRecords(source, source.data())
    prefixes = [""] if all_problems else [CK_SOLVERS, OLD_ENTRY]
    entries = database.entries_of_records_with(*prefixes)
    pending = threads.submit(_times, source, entries, all_problems)
    records = pd.unique(entries.records)
    problems = key_columns(database.keys(records))
    rows = pending.result()
    readable_records = pd.Index(records[problems.index.to_numpy(int)])
    problem_of_row = readable_records.get_indexer(pd.Index(rows["record"]))
    is_read = problem_of_row >= 0
    unread = rows[~is_read & rows["solver"].notna()]
    if len(unread):
        _note_unread_keys(source, database, unread)
    rows = rows[is_read].drop(columns=["record", "line"]).reset_index(drop=True)
    return pd.concat([rows, problems.take(problem_of_row[is_read]).set_axis(rows.index)], axis=1)


def _positions(keys: "pd.Series[str]", solvers: "pd.Series[str]", entries: pd.DataFrame) -> Codes:
    """Find, for each perf-db key and solver, the first entry that has them, or else -1."""
    found = np.full(len(keys), -1)
    wanted, offered = pa.array(keys, pa.large_string()), pa.array(entries["key"], pa.large_string())
    for solver in set(solvers.dropna().unique()) & set(entries["solver"].unique()):
        rows, own = np.flatnonzero(solvers == solver), np.flatnonzero(entries["solver"] == solver)
        places = pc.index_in(wanted.take(rows), offered.take(own)).fill_null(-1).to_numpy()
        found[rows] = np.append(own, -1)[places]
    return found


def _cells(entries: pd.DataFrame, name: str, positions: Codes) -> "pd.Series[Any]":
    """Take a column of a perf-db's entries, missing where the position is -1."""
    cells = pd.Series(entries[name].array.take(positions, allow_fill=True))
    return cells.cat.remove_unused_categories() if cells.dtype == "category" else cells


def _with_kernels(rows: pd.DataFrame, instances: PerfDb) -> pd.DataFrame:
    """Add the instance that each row's solver chose, and the tile of its rival."""
    entries, tiles = instances.entries, instances.assembly_tiles
    entry = _positions(rows["perf_key"], rows["solver"], entries)
    tile = _positions(rows["perf_key"], rows["rival"], tiles)
    ends_file = np.append(entries["end"] == len(instances.data), False)
    return rows.assign(
        kernel=_cells(entries, "kernel", entry),
        split_k=_cells(entries, "split_k", entry),
        rival_tile=_cells(tiles, "rival_tile", tile),
        rival_splits_k=_cells(tiles, "rival_splits_k", tile),
        _unfinished=ends_file[entry],
    )


def _statuses(rows: pd.DataFrame) -> "pd.Categorical[str]":
    codes = np.full(len(rows), schema.STATUSES.index("failed"))
    codes[rows["time_ms"].between(0, np.inf, inclusive="neither")] = schema.STATUSES.index("ok")
    codes[rows["solver"].isna()] = schema.STATUSES.index("untimed")
    return pd.Categorical.from_codes(codes, pd.Index(schema.STATUSES))


def read(
    find_db: Source, perf_db: Source | None = None, *, all_problems: bool = False
) -> dict[str, Any]:
    """Read the times of CK's solvers. With no perf-db, they name no kernel."""
    name = FileName.of(find_db.path)
    # Decompression and Arrow are most of the work, and they release the interpreter's lock.
    with ThreadPoolExecutor(2) as threads:
        pending = threads.submit(read_perf_db, perf_db, assembly=True) if perf_db else None
        rows = _find_db(find_db, threads, all_problems)
    if perf_db and pending:
        instances = pending.result()
        rows = _with_kernels(rows, instances)
        if name.arch is None:
            name = instances.name
        unnamed = int(rows["kernel"].isna().sum())
        if unnamed and not all_problems:
            find_db.note(
                f"Left out {counted(unnamed, 'CK time')} for which {printable(perf_db.path.name)} "
                "names no instance."
            )
            rows = rows[rows["kernel"].notna()]
    else:
        rows = rows.assign(kernel=typed(None, TEXT, len(rows)))
        find_db.note(
            "This find-db has times, but names no instances. To see them, give its perf-db too "
            "(.db.txt, .udb.txt, .db or .udb) of the same GPU and version, if there is one."
        )
    return {
        **{str(column): cells for column, cells in rows.drop(columns="perf_key").items()},
        "rival": rows["rival"].cat.remove_unused_categories(),
        "status": _statuses(rows),
        "kind": "winner",
        "arch": name.arch,
        "cus": name.cus,
    }
