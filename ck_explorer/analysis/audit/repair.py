"""Writing a repaired perf-db, to a new file or into one that already holds tuning results.

An entry is one solver's parameters for one key. A target that exists keeps every entry that it has,
since MIOpen measured those on the present build, and gains only the entries that it lacks.
"""

import bz2
import codecs
import gzip
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ck_explorer.analysis.audit.perf_db_audit import with_split_k
from ck_explorer.analysis.audit.perf_db_files import is_perf_db
from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import replacing
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import Gpu
from ck_explorer.timings.readers.perf_db import (
    KEY_COLUMNS,
    SQLITE,
    PerfDb,
    in_memory,
    recognises,
    split_params,
)

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {".gz": gzip.compress, ".bz2": bz2.compress}
#: For each key, the parameters of each solver.
Records = dict[bytes, dict[bytes, bytes]]


@dataclass(frozen=True)
class Repair:
    """What a repair wrote. `kept` and `gained` count the entries of all solvers."""

    #: The number of replacements that reached the target.
    replaced: int
    #: The number of entries that the target had before, and still has.
    kept: int
    gained: int


def check_target(target: Path, original: Path, gpu: Gpu) -> None:
    """Refuse a target that is the original, another kind of file, or another GPU's perf-db."""
    if target.exists() and target.samefile(original):
        raise InputError(f"{target} is the original, which is never changed. Give another path.")
    if re.search(r"\.u?fdb\b", target.name.lower()):
        raise InputError(f"{target} is a find-db's name, and the copy is a perf-db. Give another.")
    if not target.exists():
        return
    if not target.is_file() or (target.stat().st_size and not is_perf_db(target)):
        raise InputError(f"{target} exists and is no perf-db, so it stays. Give another path.")
    name, original_cus = FileName.of(target), FileName.of(original).cus
    has_other_size = bool(name.cus and original_cus and name.cus != original_cus)
    if name.arch not in (None, gpu.arch) or has_other_size:
        raise InputError(
            f"{target} is the perf-db of another GPU than {gpu.name}, so it stays. "
            "Give another path."
        )
    journal = target.with_name(f"{target.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        raise InputError(f"{target} is still open in MIOpen. Repair it when MIOpen has exited.")


def write_repaired(database: PerfDb, audited: pd.DataFrame, target: Path) -> Repair:
    """Write the database's entries to the target, with the audit's replacements made."""
    changed = audited[audited["replacement"] != ""]
    params = with_split_k(changed["replacement"], changed["replacement_split_k"])
    edits = database.entries.loc[changed.index].assign(params=params)
    if database.is_sqlite:
        data = _edited_sqlite(database.data, edits)
    else:
        data = _edited_text(database.data, edits)

    existing = Source(target).data() if target.exists() and target.stat().st_size else b""
    repair = Repair(replaced=len(edits), kept=0, gained=0)
    if existing or (database.is_sqlite and ".txt" in target.suffixes):
        held = _records(existing)
        lacking = _lacking(_records(data), held)
        if existing.startswith(SQLITE):
            data = _added_to_sqlite(existing, lacking)
        else:
            data = _added_to_text(existing, lacking)
        pairs = zip(edits["key"].tolist(), edits["solver"].tolist(), strict=True)
        replaced = sum(solver.encode() in lacking.get(key.encode(), {}) for key, solver in pairs)
        repair = Repair(replaced, kept=_count(held), gained=_count(lacking))

    compress = _COMPRESSORS.get(target.suffix, bytes)
    with replacing(target) as draft:
        draft.write_bytes(compress(data))
    return repair


def _edited_text(data: bytes, edits: pd.DataFrame) -> bytes:
    pieces, position = [], 0
    columns = [edits[name].tolist() for name in ("start", "end", "solver", "params")]
    for start, end, solver, params in zip(*columns, strict=True):
        pieces += [data[position:start], f"{solver}:{params}".encode()]
        position = end
    pieces.append(data[position:])
    return b"".join(pieces)


def _edited_sqlite(data: bytes, edits: pd.DataFrame) -> bytes:
    with closing(in_memory(data)) as database:
        rows = zip(edits["params"].tolist(), edits["line"].tolist(), strict=True)
        database.executemany("UPDATE perf_db SET params = ? WHERE id = ?", rows)
        database.commit()
        return database.serialize()


def _count(records: Records) -> int:
    return sum(map(len, records.values()))


def _key_of(line: bytes) -> bytes:
    return line.removeprefix(codecs.BOM_UTF8).partition(b"=")[0].strip()


def _records(data: bytes) -> Records:
    """Read the entries of every solver. Where one is repeated, the first counts, as in MIOpen."""
    records: Records = {}
    if data.startswith(SQLITE):
        query = (
            f"SELECT {KEY_COLUMNS}, solver, params FROM perf_db JOIN config ON config.id = config"
        )
        with closing(in_memory(data)) as database:
            for *fields, solver, params in database.execute(query):
                key = "x".join(map(str, fields)).encode()
                records.setdefault(key, {}).setdefault(str(solver).encode(), str(params).encode())
        return records
    for line in data.splitlines():
        key = _key_of(line)
        if not recognises(key + b"="):
            continue
        for entry in line.partition(b"=")[2].split(b";"):
            solver, colon, params = entry.strip().partition(b":")
            if colon:
                records.setdefault(key, {}).setdefault(solver, params)
    return records


def _is_cut_short(params: bytes) -> bool:
    return params.startswith(b"Device") and not split_params(params.decode(errors="replace"))


def _lacking(offered: Records, held: Records) -> Records:
    lacking: Records = {}
    for key, entries in offered.items():
        for solver, params in entries.items():
            if params and solver not in held.get(key, {}) and not _is_cut_short(params):
                lacking.setdefault(key, {})[solver] = params
    return lacking


def _added_to_text(data: bytes, lacking: Records) -> bytes:
    """Append entries to their key's line, since MIOpen reads one line a key, or else add a line."""
    pending = {
        key: b";".join(solver + b":" + params for solver, params in entries.items())
        for key, entries in lacking.items()
    }
    lines = []
    for line in data.splitlines(keepends=True):
        if added := pending.pop(_key_of(line), None):
            body = line.rstrip()
            separator = b"" if body.endswith((b";", b"=")) else b";"
            line = body + separator + added + line[len(body) :]
        lines.append(line)
    line_end = b"\r\n" if b"\r\n" in data else b"\n"
    if pending and lines and not lines[-1].endswith((b"\n", b"\r")):
        lines.append(line_end)
    lines += [key + b"=" + entries + line_end for key, entries in pending.items()]
    return b"".join(lines)


def _added_to_sqlite(data: bytes, lacking: Records) -> bytes:
    columns = KEY_COLUMNS.split(", ")
    add_key = f"INSERT INTO config ({KEY_COLUMNS}) VALUES ({', '.join('?' for _ in columns)})"
    add_entry = "INSERT INTO perf_db (config, solver, params) VALUES (?, ?, ?)"
    try:
        with closing(in_memory(data)) as database:
            rows = database.execute(f"SELECT id, {KEY_COLUMNS} FROM config")
            ids = {"x".join(map(str, fields)).encode(): number for number, *fields in rows}
            for key, entries in lacking.items():
                if key not in ids:
                    ids[key] = database.execute(add_key, key.decode().split("x")).lastrowid
                for solver, params in entries.items():
                    database.execute(add_entry, (ids[key], solver.decode(), params.decode()))
            database.commit()
            return database.serialize()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise InputError(
            f"The entries do not fit into a SQLite perf-db, so it stays as it was: {error}. "
            "Give a text perf-db (.udb.txt) instead."
        ) from error
