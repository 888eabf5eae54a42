"""rocprofv3's kernel dispatches as CSV, JSON or a rocpd database, and old rocprof's CSV.

All count time in nanoseconds and grids in threads. None knows a kernel's op or problem.
"""

import csv
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ck_explorer.io.delimited import column_name, find_header, read_table
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import Gpu
from ck_explorer.timings import schema
from ck_explorer.traces.trace import Trace, event_frame, stated_gpu

#: The JSON is decoded whole.
MOST_JSON_BYTES = 2**31
_NO_PROBLEMS = (
    "rocprofv3 records no shapes. For layers, record a PyTorch trace with record_shapes=True, or "
    "read the log of a run with MIOPEN_ENABLE_LOGGING_CMD=1."
)
#: Each field's names in the CSV files and in rocpd's `kernels` view. The first one present holds.
_FIELDS = {
    "kernel": ("kernel_name", "kernelname", "name"),
    "start": ("start_timestamp", "beginns", "start"),
    "end": ("end_timestamp", "endns", "end"),
    "correlation": ("correlation_id", "stack_id", "corr_id"),
    "lds_bytes": ("lds_size", "group_segment_size", "lds_block_size", "lds"),
    "scratch_bytes": ("scratch_size", "private_segment_size", "scr"),
    "vgprs": ("vgpr_count", "arch_vgpr_count", "arch_vgpr", "vgpr"),
    "agprs": ("accum_vgpr_count", "accum_vgpr"),
    "sgprs": ("sgpr_count", "sgpr"),
    # Later views have both, and count workgroups in `grid_size_x`.
    **{f"grid_{axis}": (f"grid_{axis}", f"grid_size_{axis}") for axis in "xyz"},
    **{f"block_{axis}": (f"workgroup_{axis}", f"workgroup_size_{axis}") for axis in "xyz"},
    "grid": ("grid_size", "grd"),
    "block": ("workgroup_size", "wgr"),
}
HEADERS = (("kernel_name", "start_timestamp", "end_timestamp"), ("kernelname", "beginns", "endns"))


def _present(names: Iterable[str]) -> dict[str, str]:
    """The field of each of these columns that is one."""
    known = set(names)
    firsts = {field: next((n for n in own if n in known), "") for field, own in _FIELDS.items()}
    return {name: field for field, name in firsts.items() if name}


def _trace(source: Source, rows: pd.DataFrame, gpus: Iterable[Gpu | None]) -> Trace:
    def numbers(*names: str) -> Any:
        return rows.reindex(columns=names).to_numpy(dtype=float, na_value=np.nan)

    def whole(values: Any) -> Any:
        return pd.array(np.where(values < schema.LARGEST_WHOLE, values, np.nan), dtype="Int64")

    time_ms = (rows["end"] - rows["start"]).to_numpy(dtype=float, na_value=np.nan) / 1e6
    if (bad := ~(time_ms >= 0) | rows["kernel"].isna().to_numpy()).any():
        raise source.error(
            f"Dispatch {bad.argmax() + 1:,} lacks its name or a time, or ends before it starts."
        )
    axes = ("_x", "_y", "_z") if "grid_x" in rows else ("",)
    grid, block = (numbers(*(f"{name}{axis}" for axis in axes)) for name in ("grid", "block"))
    block = np.where(block > 0, block, np.nan)
    sizes = {"workgroups": np.ceil(grid / block).prod(axis=1), "block_size": block.prod(axis=1)}
    columns = {str(name): values.array for name, values in rows.items()} | {"time_ms": time_ms}
    events = event_frame(columns | {name: whole(values) for name, values in sizes.items()})
    note = _NO_PROBLEMS if len(rows) else "It has no dispatch. Run rocprofv3 with --kernel-trace."
    return Trace(events, gpus=tuple(filter(None, gpus)), notes=(note,))


def is_csv(head: bytes) -> bool:
    return any(find_header(head, names) for names in HEADERS)


def is_statistics(head: bytes) -> bool:
    return bool(find_header(head, ("name", "calls", "totaldurationns")))


def _skip_filler(row: Any) -> str:
    """A line of spaces, or the fence of a pasted block, is no dispatch that was cut short."""
    return "error" if row.text.strip().removeprefix("```").removeprefix("csv") else "skip"


def _csv_frames(source: Source) -> Iterator[pd.DataFrame]:
    skipped, delimiter = next(filter(None, (find_header(source.head, n) for n in HEADERS)))
    names: list[str] = []
    for text in source.texts():
        if not names:
            lines = text.split("\n", skipped + 1)
            if len(lines) <= skipped or not lines[skipped]:
                continue
            cells = next(csv.reader([lines[skipped]], delimiter=delimiter, skipinitialspace=True))
            names, text = list(map(column_name, cells)), "".join(lines[skipped + 1 :])
        # A file of counters repeats each dispatch for every counter.
        fields = _present(names) | ({"dispatch_id": "once"} if "counter_name" in names else {})
        types = {
            name: pa.dictionary(pa.int32(), pa.string()) if field == "kernel" else pa.int64()
            for name, field in fields.items()
        }
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode() or b"\n"),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**23),
            arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=_skip_filler),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(fields),
                strings_can_be_null=True,
                null_values=[""],
            ),
        )
        frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        yield frame.rename(columns=fields).dropna(how="all")


def _csv_gpus(source: Source) -> Iterator[Gpu | None]:
    """rocprofv3 describes the machine in a file beside the dispatches."""
    stem = re.sub(r"(kernel_trace|counter_collection).*", "agent_info.csv", source.path.name)
    agents, needed = Source(source.path.with_name(stem)), ("name", "product_name", "cu_count")
    if agents.path.is_file() and find_header(agents.head, needed):
        table = read_table(agents, needed)
        products, archs = (table.text(name).fillna("") for name in ("product_name", "name"))
        for product, arch, cus in zip(products, archs, table.whole("cu_count", 0), strict=True):
            if arch.startswith("gfx"):
                yield stated_gpu(product, arch, None if pd.isna(cus) else int(cus))


def read_csv(source: Source) -> Trace:
    try:
        rows = schema.concat(list(_csv_frames(source)))
    except (pa.ArrowInvalid, csv.Error) as error:
        raise source.error(
            "The table is cut short, or a spreadsheet has rounded its numbers. "
            f"Give the file that rocprofv3 wrote. {str(error)[:200]}"
        ) from error
    return _trace(
        source, rows.drop_duplicates("once") if "once" in rows else rows, _csv_gpus(source)
    )


class _Handle(msgspec.Struct, gc=False):
    handle: int


class _Size(msgspec.Struct, gc=False):
    x: int
    y: int
    z: int


class _Correlation(msgspec.Struct, gc=False):
    internal: int | None = None


class _Info(msgspec.Struct, gc=False):
    kernel_id: int
    agent_id: _Handle
    grid_size: _Size
    workgroup_size: _Size
    group_segment_size: int | None = None
    private_segment_size: int | None = None


class _Dispatch(msgspec.Struct, gc=False):
    start_timestamp: int
    end_timestamp: int
    dispatch_info: _Info
    correlation_id: _Correlation = msgspec.field(default_factory=_Correlation)


class _Symbol(msgspec.Struct):
    kernel_id: int = -1
    kernel_name: str = ""
    arch_vgpr_count: int | None = None
    accum_vgpr_count: int | None = None
    sgpr_count: int | None = None


class _Agent(msgspec.Struct):
    id: _Handle
    name: str = ""
    product_name: str = ""
    cu_count: int | None = None


class _Buffers(msgspec.Struct):
    kernel_dispatch: list[_Dispatch] = []


class _Process(msgspec.Struct):
    buffer_records: _Buffers
    kernel_symbols: list[_Symbol] = []
    agents: list[_Agent] = []


class _Output(msgspec.Struct):
    processes: list[_Process] = msgspec.field(name="rocprofiler-sdk-tool")


def is_json(head: bytes) -> bool:
    return bool(re.match(rb'\W*\{\s*"rocprofiler-sdk-tool"', head))


def read_json(source: Source) -> Trace:
    data = replace(source, most_bytes=MOST_JSON_BYTES).data().removeprefix(b"\xef\xbb\xbf")
    try:
        processes = msgspec.json.decode(data, type=_Output).processes
    except msgspec.ValidationError as error:
        raise source.error(f"It is not rocprofv3's JSON: {error}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise source.error("The JSON is cut short or damaged. Copy it again.") from error
    rows, gpus = [], []
    for process in processes:
        symbols, unlisted = {each.kernel_id: each for each in process.kernel_symbols}, _Symbol()
        dispatches = process.buffer_records.kernel_dispatch
        for each in dispatches:
            info = each.dispatch_info
            symbol = symbols.get(info.kernel_id, unlisted)
            rows.append(
                (
                    *(symbol.kernel_name or None, each.start_timestamp, each.end_timestamp),
                    *(each.correlation_id.internal, info.group_segment_size),
                    *(info.private_segment_size, symbol.arch_vgpr_count),
                    *(symbol.accum_vgpr_count, symbol.sgpr_count),
                    *msgspec.structs.astuple(info.grid_size),
                    *msgspec.structs.astuple(info.workgroup_size),
                )
            )
        used = {each.dispatch_info.agent_id.handle for each in dispatches}
        agents = (each for each in process.agents if each.id.handle in used)
        gpus += [stated_gpu(each.product_name, each.name, each.cu_count) for each in agents]
    return _trace(source, pd.DataFrame(rows, columns=list(_FIELDS)[:-2]), gpus)


def is_rocpd(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0")


def read_rocpd(source: Source) -> Trace:
    try:
        address = f"{source.path.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:

            def columns(view: str) -> list[str]:
                return [row[1] for row in database.execute(f"PRAGMA table_info({view})")]

            database.execute("SELECT name, start, end FROM kernels LIMIT 0")
            fields = _present(columns("kernels"))
            wanted = ", ".join(f'"{name}" AS "{field}"' for name, field in fields.items())
            parts = pd.read_sql(f"SELECT {wanted} FROM kernels", database, chunksize=100_000)
            rows = schema.concat([part.astype({"kernel": schema.TEXT}) for part in parts])
            agents = database.execute(
                "SELECT product_name, name, json_extract(extdata, '$.cu_count') "
                "FROM rocpd_info_agent WHERE type = 'GPU'"
                if {"product_name", "name", "extdata", "type"} <= {*columns("rocpd_info_agent")}
                else "SELECT 0 WHERE 0"
            ).fetchall()
    except (sqlite3.Error, pd.errors.DatabaseError) as error:
        raise source.error(
            f"It is not a whole, unpacked rocpd database with a view `kernels`: {error}."
        ) from error
    gpus = (stated_gpu(product or "", arch or "", cus) for product, arch, cus in agents)
    return _trace(source, rows, gpus)
