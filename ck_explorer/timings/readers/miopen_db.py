"""A MIOpen find-db, which times CK and its rivals, with the perf-db that names the kernels."""

import re
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ck_explorer.formats.miopen_keys import from_find_key
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.timings import schema
from ck_explorer.timings.groups import fastest_positions
from ck_explorer.timings.readers.find_keys import key_columns
from ck_explorer.timings.readers.miopen_records import (
    CK_SOLVERS,
    OLD_ENTRY,
    Entries,
    FileName,
    TextRecords,
)
from ck_explorer.timings.readers.perf_db import read_perf_db

_LINE = re.compile(rb"(?:^|\r|\xbf)[ \t]*(?:\d+-){3,4}\d+x\d+[-x][\w-]+=[\w<>-]+:", re.MULTILINE)
_TIME = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Other solvers' names start alike, but their parameters are not CK instances.
_CK_SOLVER = re.compile(rf"{CK_SOLVERS}(3D)?(Group|F16F8F16)?(Fwd|Bwd|Wrw)Xdlops")
# These run CK's kernels too, under no instance name, and so are no rivals.
_BUILT_ON_CK = re.compile(r"ConvC[kK]|ConvHipImplicitGemm\w*Wmmaops")


def recognises(head: bytes) -> bool:
    return _LINE.search(head) is not None


def _times(source: Source, entries: Entries) -> pd.DataFrame:
    """The record, solver, time, line and rival of each entry of a CK solver."""
    texts = entries.texts
    if pc.any(pc.starts_with(texts, OLD_ENTRY)).as_py():
        texts = pc.replace_substring_regex(texts, rf"^{OLD_ENTRY}\w*:([^,]+),", r"\1:")
    parts = pc.split_pattern(
        pc.replace_substring(texts, ":", ",", max_replacements=1), ",", max_splits=2
    )
    starts, whole = parts.offsets.to_numpy()[:-1], np.diff(parts.offsets.to_numpy()) == 3
    text = parts.values.take(starts + whole)
    whole &= np.asarray(pc.match_substring_regex(text, _TIME))
    if not whole.all():
        line = int(entries.lines[whole.argmin()])
        source.note(f"{(~whole).sum()} entries are cut short or damaged, and were left out.", line)
    times = np.full(len(whole), np.nan)
    times[whole] = text.filter(pa.array(whole)).cast(pa.float64()).to_numpy()
    solvers = parts.values.take(starts).dictionary_encode()
    names, codes = solvers.dictionary.to_pylist(), solvers.indices.to_numpy()
    is_ck = np.array([bool(_CK_SOLVER.fullmatch(name)) for name in names], dtype=bool)
    is_rival = ~is_ck & np.array([not _BUILT_ON_CK.match(name) for name in names], dtype=bool)

    # A time of 0 is no measurement.
    rivals = np.flatnonzero(is_rival[codes] & (times > 0) & (times < np.inf))
    fastest = rivals[fastest_positions(entries.records[rivals], times[rivals])]
    of_record = np.full(entries.records.max(initial=0) + 1, -1)
    of_record[entries.records[fastest]] = fastest
    kept = np.flatnonzero(whole & is_ck[codes])
    rival = of_record[entries.records[kept]]
    columns = {
        "solver": pd.Categorical.from_codes(codes[kept], names).remove_unused_categories(),
        "time_ms": times[kept],
        "record": entries.records[kept],
        "line": entries.lines[kept],
        "rival": pd.Categorical.from_codes(np.append(codes, -1)[rival], names),
        "rival_ms": np.append(times, np.nan)[rival],
    }
    return pd.DataFrame(columns)


def _find_db(source: Source, threads: Executor) -> pd.DataFrame:
    database = TextRecords(source, source.data())
    entries = database.beside_ck()
    pending = threads.submit(_times, source, entries)
    records = pd.unique(entries.records)
    problems = key_columns(database.keys(records))
    times = pending.result()
    found = pd.Index(records[problems.index.to_numpy(int)]).get_indexer(pd.Index(times["record"]))
    if len(unread := times[found < 0]):
        key = database.keys(unread["record"].to_numpy()[:1])[0].as_py()
        cause = "It is not in the form that MIOpen writes."
        try:
            from_find_key(key)
        except InputError as error:
            cause = str(error)
        text = f"{len(unread)} CK times were left out for their keys. The first: {cause}"
        source.note(text, int(unread["line"].iloc[0]))
    times = times[found >= 0].drop(columns="record")
    return pd.DataFrame(times.join(problems.iloc[found[found >= 0]].set_axis(times.index)))


def _positions(keys: Any, solvers: Any, entries: pd.DataFrame) -> Any:
    """For each perf-db key and solver, the first entry that has them, or -1."""
    found = np.full(len(keys), -1)
    wanted, offered = (pa.array(each, pa.large_string()) for each in (keys, entries["key"]))
    for solver in set(solvers.dropna().unique()) & set(entries["solver"].unique()):
        rows, own = (np.flatnonzero(each == solver) for each in (solvers, entries["solver"]))
        at = pc.index_in(wanted.take(rows), offered.take(own)).fill_null(-1).to_numpy()
        found[rows] = np.append(own, -1)[at]
    return found


def read(find_db: Source, perf_db: Source) -> dict[str, Any]:
    # Unpacking and Arrow are most of the work, and they release the interpreter's lock.
    with ThreadPoolExecutor(2) as threads:
        pending = threads.submit(read_perf_db, perf_db, assembly=True)
        times = _find_db(find_db, threads)
        instances = pending.result()
    found = _positions(times["perf_key"], times["solver"], instances.entries)
    if unnamed := int((found < 0).sum()):
        find_db.note(
            f"{unnamed:,} times of CK solvers were left out, because {perf_db.path.name} names no "
            "instance for them."
        )
    rows = times[found >= 0].reset_index(drop=True)
    chosen = instances.entries[["kernel", "split_k", "end"]].iloc[found[found >= 0]]
    tiles = _positions(rows["perf_key"], rows["rival"], instances.assembly_tiles)
    tile, splits = (
        instances.assembly_tiles[name].array.take(tiles, allow_fill=True)
        for name in ("rival_tile", "rival_splits_k")
    )
    name = own if (own := FileName.of(find_db.path)).arch else instances.name
    ran = rows["time_ms"].between(0, np.inf, inclusive="neither").to_numpy()
    return {
        **{
            str(column): values
            for column, values in rows.drop(columns=["line", "perf_key"]).items()
        },
        "rival": rows["rival"].cat.remove_unused_categories(),
        "rival_tile": pd.Series(tile).cat.remove_unused_categories(),
        "rival_splits_k": splits,
        "kernel": chosen["kernel"].cat.remove_unused_categories().array,
        "split_k": chosen["split_k"].array,
        "status": pd.Categorical.from_codes(np.where(ran, 0, 2), pd.Index(schema.STATUSES)),
        "kind": "winner",
        "arch": name.arch,
        "cus": name.cus,
        "_unfinished": (chosen["end"] == len(instances.data)).to_numpy(),
    }
