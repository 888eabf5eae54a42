"""The keys of aiter's tuned tables, merged and looked up as aiter does it.

At start-up aiter joins each family's table in `aiter/configs` with every table in `model_configs`
whose name holds that table's name. It stops with an error if two rows have one key, which is the
GPU, the shape and any `_tag`. At run time it looks a shape up under several values of M, which
`rounded_ms` lists. So a row for M = 32 also serves M = 24, whatever its back end.
"""

import re
from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path

import pandas as pd

from ck_explorer.formats.aiter import (
    ALL_FAMILIES,
    FAMILIES,
    MOE,
    Family,
    family_of_file,
    family_of_name,
    rounded_ms,
    table_cells,
    tuning_family,
)
from ck_explorer.formats.aiter_moe import arch_of_cu_count
from ck_explorer.io.columns import TEXT, WHOLE, concat, typed
from ck_explorer.io.delimited import Table, column_name, find_header
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem

#: The name of these rows among the `extras` of a scan of aiter.
TUNED = "aiter_tuned"
#: `table` is a family's prefix, and `shape` is the key's cells other than M, joined by commas.
#: An MoE row has the kernels of both stages.
COLUMNS = {
    **{"table": TEXT, "file": TEXT, "line": WHOLE, "gfx": TEXT, "cu_num": WHOLE, "m": WHOLE},
    **dict.fromkeys(("shape", "tag", "backend", "kernel", "kernel2"), TEXT),
}
_KEY = ["table", "gfx", "cu_num", "m", "shape", "tag"]
_GEMM_HEADER = ("cu_num", "m", "n", "k", "kernelname")
_MOE_HEADER = ("cu_num", "token", "model_dim", "inter_dim", "kernelname1")
#: aiter's MoE look-up passes over the rows with this tag.
_FALLBACK_TAG = "flydsl_fallback"
_FLAGS = {"True": "1", "False": "0"}


def is_tuned_table(head: bytes) -> bool:
    return any(find_header(head, names) for names in (_GEMM_HEADER, _MOE_HEADER))


def read_tuned_table(source: Source, family: Family | None = None) -> pd.DataFrame:
    """Read the keys of one table. By default its columns, kernels and name tell the family."""
    table = _read_cells(source)
    is_moe = "token" in table
    family = family or (MOE if is_moe else _dense_family(table))
    cu_counts = table.whole("cu_num", needed=True)
    assumed_archs = pd.Series(cu_counts, table.cells.index).map(arch_of_cu_count).astype("string")
    columns = {
        "table": family.prefix,
        "file": source.name,
        "line": table.cells.index.to_numpy(),
        "gfx": table.text("gfx").fillna(assumed_archs),
        "cu_num": cu_counts,
        "m": table.whole(family.m_column.lower(), least=0, needed=True),
        "shape": _shapes(table, family),
        "tag": table.text("_tag").fillna(""),
        "backend": table.text("libtype"),
        "kernel": table.text("kernelname1" if is_moe else "kernelname"),
        "kernel2": table.text("kernelname2"),
    }
    return _frame(columns, len(table))


def _read_cells(source: Source) -> Table:
    """Read with pandas as aiter does, since some of its own rows lack their last cells."""
    header = find_header(source.head, _MOE_HEADER) or find_header(source.head, _GEMM_HEADER)
    if header is None:
        raise source.error(
            "It is not a tuned table of aiter, which has the columns cu_num, M, N, K and "
            "kernelName, or cu_num, token, model_dim, inter_dim and kernelName1."
        )
    title_lines, delimiter = header
    text = "".join(source.texts("strict")).split("\n", title_lines)[-1]
    # A line of spaces, or the fence of a pasted block, is no row.
    text = re.sub(r"(?m)^(?:[ \t]+|```\w*)$", "", text)
    try:
        cells = pd.read_csv(StringIO(text), sep=delimiter, dtype="string", skip_blank_lines=False)
    except ValueError as error:
        raise source.error(f"aiter could not read this table: {error}") from error
    cells = cells.rename(columns=column_name)
    if cells.columns.has_duplicates or not isinstance(cells.index, pd.RangeIndex):
        raise source.error("Its header repeats a column, or has fewer cells than its rows.")
    cells.index += title_lines + 2
    return Table(source, cells.dropna(how="all"), delimiter)


def _frame(columns: Mapping[str, object], rows: int) -> pd.DataFrame:
    return pd.DataFrame(
        {name: typed(columns.get(name), kind, rows) for name, kind in COLUMNS.items()}
    )


def _dense_family(table: Table) -> Family:
    by_file = family_of_file(table.source.path.name, is_gemm=True)
    if by_file is not None:
        return by_file
    named = set(map(family_of_name, table.text("kernelname").dropna().unique()))
    for family in FAMILIES:
        if family in named:
            return family
    raise table.source.error(
        "Neither its kernels nor its name tell which of aiter's GEMMs it is for. Give it a name "
        "that holds that of aiter's own table, such as a8w8_blockscale_tuned_gemm.csv."
    )


def _shapes(table: Table, family: Family) -> list[str]:
    columns = []
    for name in map(str.lower, _shape_columns(family)):
        if name not in table:
            raise table.source.error(f"It lacks the column {name} of aiter's {family.title} table.")
        columns.append([_plain_cell(cell) for cell in table.text(name).fillna("").tolist()])
    return [",".join(cells) for cells in zip(*columns, strict=True)]


def _plain_cell(cell: str) -> str:
    """aiter reads its tables with pandas, for which `1`, `1.0` and `True` are one key."""
    return _FLAGS.get(cell, cell.removesuffix(".0"))


def _shape_columns(family: Family) -> list[str]:
    return [name for name in family.columns if name != family.m_column]


def _merged_files(configs: Path, family: Family) -> Iterator[Path]:
    if (own := configs / f"{family.tuned}.csv").is_file():
        yield own
    for path in sorted((configs / "model_configs").glob(f"*{family.tuned}*.csv")):
        if path.is_file() and "untuned" not in path.name:
            yield path


def read_configs(configs: Path) -> pd.DataFrame:
    """Read every table that aiter merges from its folder `configs`. Files are named within it."""
    frames = [_frame({}, 0)]
    for family in ALL_FAMILIES:
        for path in _merged_files(configs, family):
            source = Source(path, label=path.relative_to(configs).as_posix())
            # A table may be empty, or too old to state its GPU.
            if is_tuned_table(source.head):
                frames.append(read_tuned_table(source, family))
    return concat(frames)


def duplicates(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Mark all the rows that share their key with another, and so would stop aiter's merge."""
    return rows.duplicated(_KEY, keep=False)


class TunedShapes:
    """aiter's run-time look-up, over rows from `read_configs` or `read_tuned_table`."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows = rows
        self._keys: dict[tuple[Family, str, int | None], set[tuple[int, str]]] = {}

    def find(self, problem: Problem, gpu: Gpu, family: Family | None = None) -> int | None:
        """Return the M of the row that aiter would use, or None if it would run a default."""
        family = family or tuning_family(problem)
        if family is None:
            return None
        cells = table_cells(family, problem, gpu.arch)
        shape = _lookup_shape(family, ",".join(cells[name] for name in _shape_columns(family)))
        keys = self._keys_on(family, gpu)
        for m in rounded_ms(family, int(cells[family.m_column]), int(cells.get("N", 0))):
            if (m, shape) in keys:
                return m
        return None

    def cu_counts(self, family: Family, arch: str) -> list[int]:
        """List the CU counts of the GPUs of this architecture for which the family has rows."""
        return sorted(self._rows_on(family, arch)["cu_num"].unique().tolist())

    def _rows_on(self, family: Family, arch: str) -> pd.DataFrame:
        rows = self._rows[self._rows["table"] == family.prefix]
        is_of_arch = rows["gfx"].isna() | (rows["gfx"] == arch)
        return rows[is_of_arch & (rows["tag"] != _FALLBACK_TAG)]

    def _keys_on(self, family: Family, gpu: Gpu) -> set[tuple[int, str]]:
        place = (family, gpu.arch, gpu.cus)
        if place not in self._keys:
            rows = self._rows_on(family, gpu.arch)
            rows = rows[rows["cu_num"] == (gpu.cus or 0)]
            shapes = (_lookup_shape(family, shape) for shape in rows["shape"].tolist())
            self._keys[place] = set(zip(rows["m"].tolist(), shapes, strict=True))
        return self._keys[place]


def _lookup_shape(family: Family, shape: str) -> str:
    """Drop an MoE layer's activation, since aiter falls back on a row with any other."""
    if not family.is_moe:
        return shape
    cells = shape.split(",")
    del cells[_shape_columns(family).index("act_type")]
    return ",".join(cells)
