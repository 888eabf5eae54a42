"""Decides which rows each mark of a chart stands for, and merges marks where they are too many.

Every function returns one row for each mark, with two more columns. `ids` lists the instances that
the mark stands for, and `merged` counts its rows where several were merged for want of room.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.timings.groups import Codes, first_rows, group_codes

#: The point of a matched pair stands for both of its kernels.
_ID_COLUMNS = ("id", "baseline_id")
#: `merge_close_points` starts with this many cells along each axis.
_FINEST_GRID = 400


def id_lists(rows: pd.DataFrame, marks: Codes, count: int) -> list[list[str]]:
    """List the distinct ids of each of `count` marks, where row `i` belongs to mark `marks[i]`.

    An empty string stands for timings that name no single instance.
    """
    if "id" not in rows:
        return [[""] for _ in range(count)]
    ids_of_mark: list[dict[str, None]] = [{} for _ in range(count)]
    for column in _ID_COLUMNS:
        if column not in rows:
            continue
        codes, values = pd.factorize(rows[column])
        ids = [*values.tolist(), ""]  # A missing id has the code -1.
        is_first = ~pd.Index(marks * len(ids) + codes + 1).duplicated()
        for mark, code in zip(marks[is_first].tolist(), codes[is_first].tolist(), strict=True):
            ids_of_mark[mark][ids[code]] = None
    return [list(ids) for ids in ids_of_mark]


def ids_by_group(
    rows: pd.DataFrame, group_numbers: ArrayLike, index: "pd.Index[Any]"
) -> "pd.Series[list[str]]":
    """Return `id_lists` as a column for the result of a `groupby`, whose index is `index`."""
    return pd.Series(
        id_lists(rows, np.asarray(group_numbers, dtype=np.intp), len(index)), index, dtype=object
    )


def _representatives(rows: pd.DataFrame, marks: Codes, merged: bool) -> pd.DataFrame:
    """Return the first row of each mark."""
    marks = pd.factorize(marks)[0]
    firsts = rows.iloc[first_rows(marks)]
    sizes = np.bincount(marks)
    not_merged = (sizes == 1) | (not merged)
    return firsts.assign(
        ids=ids_by_group(rows, marks, firsts.index),
        merged=pd.arrays.IntegerArray(sizes, not_merged),
    )


def mark_each_row(rows: pd.DataFrame) -> pd.DataFrame:
    return _representatives(rows, np.arange(len(rows)), merged=False)


def sample_by_rank(rows: pd.DataFrame, by: str, most: int) -> pd.DataFrame:
    """Keep at most `most` rows of evenly spaced rank. Each stands for the rows nearest in rank."""
    rows = rows.sort_values(by, kind="stable")
    if len(rows) <= most:
        return mark_each_row(rows)
    ranks = np.arange(len(rows))
    step = (len(rows) - 1) / (most - 1)
    marks = (ranks / step).round().astype(np.intp)
    distance = np.abs(ranks - marks * step)
    order = np.lexsort([distance, marks])
    return _representatives(rows.iloc[order], marks[order], merged=True)


def merge_close_points(
    rows: pd.DataFrame,
    axes: Sequence[str],
    keep_apart: Sequence[str],
    most: int,
    merge_equal: bool = False,
) -> pd.DataFrame:
    """Keep at most `most` rows, by merging those that share a cell of a logarithmic grid.

    The grid is coarsened until few enough cells are occupied. Unlike a random sample, this keeps
    every outlier. Rows that differ in a column of `keep_apart` are never merged. With
    `merge_equal`, rows at the very same place are one mark however few the rows are.
    """
    marks = group_codes(rows, [*axes, *keep_apart]) if merge_equal else np.arange(len(rows))
    if marks.max(initial=0) < most:
        return _representatives(rows, marks, merged=False)
    logs = np.log(rows[list(axes)].to_numpy(dtype=float))
    positions = (logs - logs.min(axis=0)) / (np.ptp(logs, axis=0) + 1e-9)  # From 0 to 1.
    kinds = group_codes(rows, keep_apart)
    side = _FINEST_GRID
    while marks.max() >= most and side:
        strides = (side + 1) ** np.arange(len(axes))
        cells = (positions * side).astype(np.int64) @ strides
        marks = pd.factorize(cells * (kinds.max() + 1) + kinds)[0]
        side = side * 4 // 5
    drawn = _representatives(rows, marks, merged=True)
    evenly_spaced = np.linspace(0, len(drawn) - 1, min(len(drawn), most))
    return drawn.iloc[evenly_spaced.round().astype(int)]
