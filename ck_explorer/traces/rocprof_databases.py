"""Dispatches in SQLite: rocprofv3's rocpd database, and rocmProfileData's `.rpd` file."""

import os
import sqlite3
from contextlib import closing
from pathlib import PurePath
from urllib.parse import quote

import pandas as pd

from ck_explorer.io.columns import TEXT, concat
from ck_explorer.io.source import Source
from ck_explorer.traces.devices import Device, likely_used, stated_device
from ck_explorer.traces.dispatches import dispatch_trace, fields_of
from ck_explorer.traces.trace import NoProblemError, Trace

_RPD_KERNELS = """
    SELECT name.string AS kernel, op.start, op."end"
    FROM rocpd_op op
    LEFT JOIN rocpd_string name ON name.id = op.description_id
    JOIN rocpd_string kind ON kind.id = op.opType_id
    WHERE kind.string LIKE '%kernel%' OR kind.string = 'Task'
    ORDER BY op.start
"""


def is_database(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0")


def database_uri(path: PurePath) -> str:
    r"""Write an absolute path as SQLite's URI, which refuses the host that `as_uri` would name.

    >>> from pathlib import PureWindowsPath
    >>> database_uri(PureWindowsPath(r"\\server\share\run 1.db"))
    'file:////server/share/run%201.db'
    """
    text = path.as_posix()
    if not text.startswith("/"):
        text = f"/{text}"
    return f"file://{quote(os.fsencode(text), safe='/:')}"


def _columns(database: sqlite3.Connection, table: str) -> list[str]:
    return [row[1] for row in database.execute(f"PRAGMA table_info({table})")]


def _query(database: sqlite3.Connection, statement: str) -> pd.DataFrame:
    parts = pd.read_sql(statement, database, chunksize=100_000)
    return concat([part.astype({"kernel": TEXT}) for part in parts])


def _devices(database: sqlite3.Connection, rows: pd.DataFrame) -> tuple[Device, ...]:
    columns = set(_columns(database, "rocpd_info_agent"))
    if not {"product_name", "name", "extdata", "type"} <= columns:
        return ()
    index = "absolute_index" if "absolute_index" in columns else "NULL"
    agents = database.execute(
        f"SELECT {index}, product_name, name, CAST(json_extract(extdata, '$.cu_count') AS INT) "
        "FROM rocpd_info_agent WHERE type = 'GPU'"
    ).fetchall()
    indices = set(rows["agent"].unique()) if "agent" in rows else set()
    used = [agent for agent in agents if agent[0] in indices] or agents
    return likely_used(stated_device(str(name), str(arch), cus) for _, name, arch, cus in used)


def _read(database: sqlite3.Connection, source: Source) -> Trace:
    fields = fields_of(_columns(database, "kernels"))
    if {"kernel", "start", "end"} <= set(fields.values()):
        wanted = ", ".join(f'"{name}" AS "{field}"' for name, field in fields.items())
        rows = _query(database, f"SELECT {wanted} FROM kernels")
        return dispatch_trace(source, "rocpd", rows, _devices(database, rows))
    if _columns(database, "rocpd_op"):
        return dispatch_trace(source, "rpd", _query(database, _RPD_KERNELS))
    if _columns(database, "CUPTI_ACTIVITY_KIND_KERNEL"):
        raise NoProblemError("It is a trace of NVIDIA's Nsight Systems, which is not read.")
    raise NoProblemError("It is a database, but neither rocprofv3's rocpd nor an .rpd file.")


def read_database(source: Source) -> Trace:
    path = source.path.resolve()
    # An immutable database needs no locks, which network file systems often lack. But that mode
    # would miss the rows that are still in a write-ahead log.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{database_uri(path)}?{mode}", uri=True)) as database:
            return _read(database, source)
    except (sqlite3.Error, pd.errors.DatabaseError, UnicodeError) as error:
        raise source.error(f"It is not a whole, unpacked rocpd database: {error}.") from error
