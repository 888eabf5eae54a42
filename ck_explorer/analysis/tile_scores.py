"""The numbers of the tile heat map, and the points of the scatter charts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ck_explorer.analysis.selection import Group

_TILE = ["tile_m", "tile_n"]


def tile_scores(group: Group) -> pd.DataFrame:
    """A row for each tile, with its fastest instance on each problem standing for it.

    `wins` counts problems, `tflops` is its highest rate on any, and `relative` is the geometric
    mean of its speed as a share of each problem's best, over the `problems` that it ran.
    """
    rows = group.rows.sort_values(["wins", "relative"], ascending=False, kind="stable")
    rows = rows.drop_duplicates([*_TILE, "problem_number"])
    tiles = rows.assign(log_relative=np.log(rows["relative"])).groupby(_TILE)
    scores = tiles.agg(
        wins=("wins", "sum"),
        problems=("wins", "size"),
        tflops=("tflops", "max"),
        relative=("log_relative", "mean"),
    )
    usual = rows.groupby([*_TILE, "kernel"], observed=True).size().sort_values(kind="stable")
    kernels = usual.reset_index().drop_duplicates(_TILE, keep="last").set_index(_TILE)["kernel"]
    return scores.assign(relative=np.exp(scores["relative"]), kernel=kernels).reset_index()


def usual_winners(group: Group) -> pd.DataFrame:
    """For each GEMM M and N, a row of the tile that won `shape_wins` of its `shape_problems`."""
    shape, rows = ["gemm_m", "gemm_n"], group.winners
    rows = rows.assign(
        shape_problems=rows.groupby(shape)["wins"].transform("size"),
        shape_wins=rows.groupby([*shape, *_TILE])["wins"].transform("size"),
    )
    return rows.sort_values("shape_wins", ascending=False, kind="stable").drop_duplicates(shape)


def thinned(rows: pd.DataFrame, axes: Sequence[str], most: int) -> pd.DataFrame:
    """At most `most` rows: one for each tile in each cell of a grid over logarithmic axes.

    Unlike a random sample, this keeps every outlier.
    """
    if len(rows) <= most:
        return rows
    logs = np.log(rows[list(axes)].to_numpy(dtype=float))
    spread = (logs - logs.min(axis=0)) / (np.ptp(logs, axis=0) + 1e-9)
    tiles = rows.groupby(_TILE, dropna=False).ngroup().to_numpy()
    kept, side = rows, 400
    while len(kept) > most and side:
        cells = (spread * side).astype(np.int64) @ [1, side + 1]
        kept = rows[~pd.Index(cells * (tiles.max() + 1) + tiles).duplicated()]
        side = side * 4 // 5
    return kept.head(most)
