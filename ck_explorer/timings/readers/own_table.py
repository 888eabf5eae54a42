"""A CSV or Parquet file with our own columns, of which `kernel` and `time_ms` are needed."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.delimited import MOST_COLUMNS, Table, read_table
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.io.source import MOST_BYTES, Source
from ck_explorer.model.enums import Direction, fold, parse_member
from ck_explorer.model.gpus import find_gpu, names_product
from ck_explorer.model.problem_fields import element_type, gemm_layout, input_layout, layout_rank
from ck_explorer.timings import migration, schema
from ck_explorer.timings.derived_columns import complete
from ck_explorer.timings.groups import group_codes
from ck_explorer.timings.readers.find_keys import key_columns
from ck_explorer.timings.readers.table_rows import kind_of, map_distinct, unfinished
from ck_explorer.timings.storage import PARQUET, check_version

REQUIRED = ("kernel", "time_ms")
_MOST_ROWS = 20_000_000
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_OUR_GPU_LABEL = re.compile(r"(gfx\w+)(?: \((\d+) CUs\))?")


def _parquet(source: Source) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(source.data()), page_checksum_verification=True)
        check_version(file.schema_arrow, source.name)
        if len(file.schema_arrow) > MOST_COLUMNS:
            raise source.error(f"It has more than {MOST_COLUMNS:,} columns. Remove some.")
        groups = (file.metadata.row_group(at) for at in range(file.num_row_groups))
        if (
            file.metadata.num_rows > _MOST_ROWS
            or sum(g.total_byte_size for g in groups) > MOST_BYTES
        ):
            raise source.error(
                f"It has more than {_MOST_ROWS:,} rows or {MOST_BYTES:,} bytes unpacked. Split it."
            )
        cells = file.read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise source.error(f"It is a damaged Parquet file: {error}") from error
    cells = cells.reset_index(drop=cells.index.names == [None])
    cells = cells.rename(columns=lambda name: str(name).strip().lower())
    if cells.columns.has_duplicates or not set(REQUIRED) <= set(cells.columns):
        raise source.error("A table of timings needs the columns kernel and time_ms, once each.")
    return Table(source, cells.set_axis(cells.index + 1))


def _choice(name: str, text: str, valid: Any) -> str:
    if text.lower() not in valid:
        raise unknown(name, text, valid)
    return text.lower()


def _spelled(name: str, text: str) -> Any:
    if schema.COLUMNS[name] == schema.TRUTH:
        return _TRUTHS[_choice(name, text, _TRUTHS)]
    if name in ("status", "kind"):
        return _choice(name, text, schema.STATUSES if name == "status" else schema.KINDS)
    if name == "direction":
        return str(parse_member(Direction, text, name))
    if name.endswith("_type"):
        return "default" if fold(text) == "default" else str(element_type(text, name))
    if name == "rival_tile" and not re.fullmatch(r"[1-9]\d{0,3}(x[1-9]\d{0,3}){2}", text):
        raise InputError(f"rival_tile is {quoted(text)}; it must be MxNxK, such as 256x128x32.")
    if name == "layout":
        return input_layout(text, layout_rank(text)) if "W" in text.upper() else gemm_layout(text)
    return text.lower() if name in ("arch", "operation") else text


def _stated(table: Table, name: str) -> Any:
    if schema.COLUMNS[name] == schema.WHOLE:
        return table.whole(name, least=-1 if name == "split_k" else 1)
    if schema.COLUMNS[name] == schema.REAL:
        return table.real(name)
    text = table.text(name).reset_index(drop=True)
    if name in ("kernel", "problem", "source", "solver", "rival"):
        return text
    return map_distinct(
        table, text.to_frame(name), lambda cell: {name: cell and _spelled(name, cell)}
    ).get(name)


def _gpu(
    label: str | None, arch: str | None, cus: int | None, assumed: bool | None
) -> dict[str, Any]:
    if label and (ours := _OUR_GPU_LABEL.fullmatch(label.lower().replace("cus", "CUs"))):
        label, arch, cus = None, arch or ours[1], cus or (int(ours[2]) if ours[2] else None)
    if label is None:
        return {"gpu": None, "arch": arch, "cus": cus, "gpu_assumed": None}
    try:
        gpu = find_gpu(label)
    except InputError:
        return {"gpu": label, "arch": arch, "cus": cus, "gpu_assumed": False}
    if arch not in (None, gpu.arch):
        raise InputError(f"gpu is {label}, which is {gpu.arch}, but arch is {arch}.")
    assumed = bool(assumed) or not names_product(label)
    return {"gpu": gpu.name, "arch": gpu.arch, "cus": cus or gpu.cus, "gpu_assumed": assumed}


def _problem_columns(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """What follows from the `problem` column, for the rows that have one."""
    text = frame["problem"].astype("string").fillna("")
    keys = key_columns(pa.array(text, pa.large_string()).cast(pa.large_string()))
    keys = keys.drop(columns="perf_key")
    rest = frame.loc[(text != "") & ~frame.index.isin(keys.index), ["problem", "direction"]]
    parsed = map_distinct(table, rest, lambda *given: schema.problem_columns(parse_problem(*given)))
    parts = [schema.frame_of(dict(keys.items()), len(keys)), schema.frame_of(parsed, len(rest))]  # type: ignore[arg-type]
    return schema.concat(parts).set_axis([*keys.index, *rest.index]).reindex(frame.index)


def _merged(table: Table, stated: pd.DataFrame, implied: pd.DataFrame) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, dtype in schema.COLUMNS.items():
        own, follows = stated[name], implied[name]
        if dtype == schema.TEXT and own.notna().any() and follows.notna().any():
            own, follows = own.astype("string"), follows.astype("string")
        if follows.isna().all() or own.isna().all():
            columns[name] = follows if own.isna().all() else own
        elif name == "includes_transposes":
            columns[name] = own.fillna(follows)
        else:
            if name in ("direction", "data_type", "layout"):
                differs = (own != follows).fillna(False)
                table.check(
                    name, differs, f"what its problem has, {follows.iloc[differs.argmax()]}"
                )
            columns[name] = follows.fillna(own)
    return columns


def _columns(table: Table) -> dict[str, Any]:
    stated = {name: _stated(table, name) for name in schema.COLUMNS if name in table}
    frame = schema.frame_of(stated, len(table))
    # Only a find-db times a solver with no kernel's name.
    is_from_find_db = frame["solver"].notna() | frame["rival"].notna()
    table.check("kernel", frame["kernel"].isna() & ~is_from_find_db, "the name of a kernel")
    columns = _merged(table, frame, _problem_columns(table, frame))
    columns |= map_distinct(table, frame[["gpu", "arch", "cus", "gpu_assumed"]], _gpu)

    time, status = frame["time_ms"].to_numpy(), frame["status"].astype("string")
    timed = (time > 0) & np.isfinite(time)
    table.check("time_ms", (status == "ok").fillna(False) & ~timed, "above 0 where status is ok")
    columns["status"] = np.where(status.isna(), np.where(timed, "ok", "failed"), status.fillna(""))
    table.check("rival_ms", ~frame["rival_ms"].fillna(1).between(0, np.inf, "neither"), "above 0")
    columns["problem"] = columns["problem"].astype("string").fillna("")
    columns["source"] = frame["source"].astype("string").fillna(table.source.name)
    sizes = [columns[f"gemm_{axis}"].astype(float) for axis in "mnk"]
    # Only a GEMM's sizes fix its FLOP: a convolution has groups too.
    flop: Any = 2 * np.prod(sizes, axis=0) * columns["gemm_count"].fillna(1).astype(float)
    plain = columns["flop"].isna() & columns["direction"].isna()
    plain &= ~columns["operation"].isin(["attention"])
    columns["flop"] = np.where(plain, flop, columns["flop"])
    if frame["kind"].isna().any():
        known = pd.DataFrame(columns)
        kind = kind_of(group_codes(known, ("gpu", "problem", "run", "gemm_m", "gemm_n", "gemm_k")))
        columns["kind"] = frame["kind"].astype("string").fillna(kind)
    return columns


def _other(table: Table, name: str) -> Any:
    """A user's own column of a CSV file, as numbers where all its cells are."""
    try:
        return pd.to_numeric(table.text(name))
    except ValueError:
        return table.text(name)


def read(source: Source) -> dict[str, Any]:
    typed = source.head.startswith(PARQUET)
    table = _parquet(source) if typed else read_table(source, REQUIRED)
    others = {
        name: table.cells[name] if typed else _other(table, name)
        for name in table.cells.columns
        if name not in schema.STORED
    }
    return _columns(table) | others | unfinished(table)


def conform(timings: object) -> pd.DataFrame:
    """A caller's frame with all the schema's columns. One made by hand is read as a file is."""
    frame = schema.require(timings, REQUIRED, "ckx.read_timings")
    lacking = schema.COLUMNS.keys() - set(frame.columns)
    if lacking <= migration.LATER_COLUMNS and pd.api.types.is_numeric_dtype(frame["time_ms"]):
        return migration.with_later_columns(frame, schema.COLUMNS)
    table = Table(Source(Path("the frame")), frame.set_axis(range(1, len(frame) + 1)))
    whole = complete(_columns(table), "the frame", None).set_axis(frame.index)
    return whole.assign(**{str(n): frame[n].array for n in frame.columns if n not in whole.columns})
