"""The fastest rows of a data set, found a piece at a time so that all rows are never in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.timings import schema, storage
from ck_explorer.timings.catalog_join import Joiner
from ck_explorer.timings.groups import IDENTITY, fastest
from ck_explorer.timings.releases import system_file_of_rows

_LEAST_ROWS_TO_MERGE = 50_000
_TILE = ("tile_m", "tile_n")
_HEAT_MAP_COLUMNS = [
    *IDENTITY,
    *("arch", "gpu_assumed", "version", "operation", "direction", "stage"),
    *("data_type", "compute_type", "layout", "variant", "gemm_m", "gemm_n", "gemm_k"),
    *("kind", "status", "flag", "kernel", "time_ms", "tflops"),
    *schema.RIVAL_COLUMNS,
    *_TILE,
]


def _batches(folder: Path) -> Iterator[pd.DataFrame]:
    yield schema.frame_of({}, 0)
    for path in storage.parts(folder):
        yield from storage.batches(path)


def _reduced(
    frames: Iterable[pd.DataFrame], reduce: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """Reduce each frame, and merge when the waiting rows outnumber the merged ones.

    That keeps the time linear in the number of rows.
    """
    pieces: list[pd.DataFrame] = []
    for frame in frames:
        pieces.append(reduce(frame))
        merged, *waiting = pieces
        if sum(map(len, waiting)) > max(len(merged), _LEAST_ROWS_TO_MERGE):
            pieces = [reduce(schema.concat(pieces))]
    return reduce(schema.concat(pieces)).reset_index(drop=True)


def _fastest_of_each_release(rows: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """Keep each release's own fastest rows, so that no time of an older one hides a newer one."""
    rows = rows.assign(system_file=system_file_of_rows(rows))
    return fastest(rows, ("version", "system_file", *also)).drop(columns="system_file")


def best_rows(folder: Path) -> pd.DataFrame:
    """Return the fastest row of each problem, GPU and release, marked as a winner."""
    rows = _reduced(_batches(folder), _fastest_of_each_release)
    return rows.assign(kind=typed("winner", TEXT, len(rows)))


def _fastest_of_each_tile(rows: pd.DataFrame) -> pd.DataFrame:
    # Flagged rows stay, so that the chart can say that it leaves them out.
    flagged = rows[rows["flag"].notna()]
    return schema.concat([_fastest_of_each_release(rows, ("kind", *_TILE)), flagged])


def best_rows_by_tile(folder: Path, catalog: Catalog) -> pd.DataFrame:
    """Return the columns that a heat map needs, for the fastest row of each problem and tile."""
    joiner = Joiner(catalog)
    joined = (joiner.join(rows)[_HEAT_MAP_COLUMNS] for rows in _batches(folder))
    return _reduced(joined, _fastest_of_each_tile)


def sample_rows(folder: Path, most_parts: int = 8) -> pd.DataFrame:
    """Return the first rows of some evenly spaced parts, to see which catalogue fits them."""
    paths = storage.parts(folder)
    step = max(len(paths) // most_parts, 1)
    firsts = (next(storage.batches(path), schema.frame_of({}, 0)) for path in paths[::step])
    return schema.concat(list(firsts))
