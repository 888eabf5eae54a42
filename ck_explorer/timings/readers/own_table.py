"""A CSV or Parquet file with the schema's columns, of which `kernel` and `time_ms` are needed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.io.columns import REAL, TEXT, TRUTH, WHOLE
from ck_explorer.io.delimited import MOST_COLUMNS, Table, read_table
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.source import MOST_BYTES, Source
from ck_explorer.model.enums import Direction, fold, parse_member
from ck_explorer.model.gpus import find_gpu, names_product
from ck_explorer.model.problem_fields import (
    choice,
    element_type,
    gemm_layout,
    input_layout,
    layout_rank,
)
from ck_explorer.timings import migration, schema
from ck_explorer.timings.derived_columns import complete
from ck_explorer.timings.groups import group_codes
from ck_explorer.timings.readers.find_keys import key_columns
from ck_explorer.timings.readers.table_rows import kind_of, map_distinct, unfinished
from ck_explorer.timings.storage import PARQUET, check_version

REQUIRED = ("kernel", "time_ms")
_MOST_ROWS = 20_000_000
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_OWN_GPU_LABEL = re.compile(r"(?P<arch>gfx\w+)(?: \((?P<cus>\d+) cus\))?")
_FREE_TEXT = ("kernel", "problem", "source", "solver", "rival")
#: A table that states one of these must agree with its own `problem`.
_CHECKED_AGAINST_PROBLEM = ("direction", "data_type", "layout")


def _check_size(source: Source, file: pq.ParquetFile) -> None:
    if len(file.schema_arrow) > MOST_COLUMNS:
        raise source.error(f"It has more than {MOST_COLUMNS:,} columns. Remove some.")
    groups = (file.metadata.row_group(at) for at in range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    if file.metadata.num_rows > _MOST_ROWS or size > MOST_BYTES:
        raise source.error(
            f"It has more than {_MOST_ROWS:,} rows or {MOST_BYTES:,} bytes unpacked. Split it."
        )


def _parquet(source: Source) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(source.data()), page_checksum_verification=True)
        check_version(file.schema_arrow, source.name)
        _check_size(source, file)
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


def _normalized(name: str, text: str) -> str | bool:
    """Check a cell of text, and give it the schema's spelling."""
    if schema.COLUMNS[name] == TRUTH:
        return _TRUTHS[choice(text, name, list(_TRUTHS))]
    if name == "status":
        return choice(text, name, schema.STATUSES)
    if name == "kind":
        return choice(text, name, schema.KINDS)
    if name == "direction":
        return str(parse_member(Direction, text, name))
    if name.endswith("_type"):
        return "default" if fold(text) == "default" else str(element_type(text, name))
    if name == "rival_tile" and not re.fullmatch(r"[1-9]\d{0,3}(x[1-9]\d{0,3}){2}", text):
        raise InputError(f"rival_tile is {quoted(text)}; it must be MxNxK, such as 256x128x32.")
    if name == "layout":
        return input_layout(text, layout_rank(text)) if "W" in text.upper() else gemm_layout(text)
    return text.lower() if name in ("arch", "operation") else text


def _stated(table: Table, name: str) -> object:
    """Read one of the schema's columns from the table."""
    if schema.COLUMNS[name] == WHOLE:
        return table.whole(name, least=-1 if name == "split_k" else 1)
    if schema.COLUMNS[name] == REAL:
        return table.real(name)
    text = table.text(name).reset_index(drop=True)
    if name in _FREE_TEXT:
        return text

    def read_cell(cell: str | None) -> dict[str, object]:
        return {name: _normalized(name, cell) if cell else None}

    return map_distinct(table, text.to_frame(name), read_cell).get(name)


def _gpu(
    label: str | None, arch: str | None, cus: int | None, assumed: bool | None
) -> dict[str, Any]:
    """Reconcile the four columns about the GPU. A label that is no known product stays as it is."""
    if label and (own := _OWN_GPU_LABEL.fullmatch(label.lower())):
        # This package writes `gfx942 (38 CUs)` where it knows no product.
        label, arch = None, arch or own["arch"]
        if own["cus"] and not cus:
            cus = int(own["cus"])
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


def _columns_of_problem(text: str, direction: str | None) -> dict[str, Any]:
    return schema.problem_columns(parse_problem(text, direction))


def _implied(table: Table, stated: pd.DataFrame) -> pd.DataFrame:
    """Work out what follows from the `problem` column, for the rows that have one.

    Find-db keys are read all at once, and any other text once for each distinct value.
    """
    text = stated["problem"].astype("string").fillna("")
    keys = key_columns(pa.array(text, pa.large_string()).cast(pa.large_string()))
    from_keys = {str(name): cells for name, cells in keys.drop(columns="perf_key").items()}
    others = stated.loc[(text != "") & ~stated.index.isin(keys.index), ["problem", "direction"]]
    from_others = map_distinct(table, others, _columns_of_problem)
    frames = [schema.frame_of(from_keys, len(keys)), schema.frame_of(from_others, len(others))]
    return schema.concat(frames).set_axis([*keys.index, *others.index]).reindex(stated.index)


def _merged(
    table: Table, name: str, stated: "pd.Series[Any]", implied: "pd.Series[Any]"
) -> "pd.Series[Any]":
    """Combine a column as the table states it with what the problems imply, which comes first."""
    if stated.isna().all():
        return implied
    if implied.isna().all():
        return stated
    if name == "includes_transposes":
        return stated.fillna(implied)  # The user may have timed an NCHW problem's kernel alone.
    if schema.COLUMNS[name] == TEXT:
        stated, implied = stated.astype("string"), implied.astype("string")
    if name in _CHECKED_AGAINST_PROBLEM:
        differs = (stated != implied).fillna(False)
        table.check(name, differs, f"what its problem has, {implied.iloc[differs.argmax()]}")
    return implied.fillna(stated)


def _statuses(table: Table, stated: pd.DataFrame) -> NDArray[np.str_]:
    """Return each row's status. Where none is stated, a row with no time has failed."""
    time, status = stated["time_ms"].to_numpy(), stated["status"].astype("string")
    is_timed = (time > 0) & np.isfinite(time)
    is_ok = (status == "ok").fillna(False)
    table.check("time_ms", is_ok & ~is_timed, "above 0 where status is ok")
    return np.where(status.isna(), np.where(is_timed, "ok", "failed"), status.fillna(""))


def _flop(columns: Mapping[str, "pd.Series[Any]"]) -> NDArray[np.float64]:
    """Fill in the FLOP of plain GEMMs. The sizes of other operations do not fix them."""
    m, n, k = (columns[f"gemm_{axis}"].astype(float) for axis in "mnk")
    flop = 2 * m * n * k * columns["gemm_count"].fillna(1).astype(float)
    is_gemm = columns["direction"].isna() & ~columns["operation"].isin(["attention"])
    return np.where(columns["flop"].isna() & is_gemm, flop, columns["flop"])


def _columns(table: Table) -> dict[str, Any]:
    cells = {name: _stated(table, name) for name in schema.COLUMNS if name in table}
    stated = schema.frame_of(cells, len(table))
    # Only a find-db times a solver with no kernel's name.
    is_from_find_db = stated["solver"].notna() | stated["rival"].notna()
    table.check("kernel", stated["kernel"].isna() & ~is_from_find_db, "the name of a kernel")
    table.check("rival_ms", ~stated["rival_ms"].fillna(1).between(0, np.inf, "neither"), "above 0")

    implied = _implied(table, stated)
    columns: dict[str, Any] = {
        name: _merged(table, name, stated[name], implied[name]) for name in schema.COLUMNS
    }
    columns |= map_distinct(table, stated[["gpu", "arch", "cus", "gpu_assumed"]], _gpu)
    columns["status"] = _statuses(table, stated)
    columns["flop"] = _flop(columns)
    columns["problem"] = columns["problem"].astype("string").fillna("")
    columns["source"] = stated["source"].astype("string").fillna(table.source.name)
    if stated["kind"].isna().any():
        names = ("gpu", "problem", "run", "gemm_m", "gemm_n", "gemm_k")
        kind = kind_of(group_codes(pd.DataFrame(columns), names))
        columns["kind"] = stated["kind"].astype("string").fillna(kind)
    return columns


def _users_column(table: Table, name: str) -> "pd.Series[Any]":
    """Read a user's own column of a CSV file, as numbers if all its cells are."""
    try:
        return pd.to_numeric(table.text(name))
    except ValueError:
        return table.text(name)


def read(source: Source) -> dict[str, Any]:
    is_parquet = source.head.startswith(PARQUET)
    table = _parquet(source) if is_parquet else read_table(source, REQUIRED)
    others = {
        name: table.cells[name] if is_parquet else _users_column(table, name)
        for name in table.cells.columns
        if name not in schema.STORED
    }
    return _columns(table) | others | unfinished(table)


def conform(timings: object) -> pd.DataFrame:
    """Give a caller's frame all the schema's columns. One made by hand is read as a file is."""
    frame = schema.require(timings, REQUIRED, "ckx.read_timings")
    lacking = schema.COLUMNS.keys() - set(frame.columns)
    if lacking <= migration.LATER_COLUMNS and pd.api.types.is_numeric_dtype(frame["time_ms"]):
        return migration.with_later_columns(frame, schema.COLUMNS)
    table = Table(Source(Path("the frame")), frame.set_axis(range(1, len(frame) + 1)))
    whole = complete(_columns(table), "the frame", None).set_axis(frame.index)
    others = {str(name): frame[name].array for name in frame.columns if name not in whole.columns}
    return whole.assign(**others)
