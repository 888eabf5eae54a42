"""Weighted set cover, solved as an integer program.

The problem is a matrix of zeros and ones, with a row for each need and a column for each choice.
A cover is a set of columns that has a one in every row. The only column of a row is forced, and is
taken first. A greedy choice then gives some cover at once, which the solver improves or proves.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from ck_explorer.analysis.arrays import Counts, Mask, Reals

_SOLVER_SLACK = 1e-6


@dataclass(frozen=True)
class Cover:
    chosen: Mask
    size: int
    #: No cover is smaller than this.
    least: int

    @property
    def minimal(self) -> bool:
        return self.size <= self.least


def matrix(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> csr_array:
    """Make a sparse matrix with ones at these places."""
    # The solver of older SciPy takes only 32-bit indices.
    places = np.asarray(rows, dtype=np.int32), np.asarray(columns, dtype=np.int32)
    counts = csr_array((np.ones(len(places[0])), places), shape=shape)
    return (counts > 0).astype(float)


def smallest_cover(needs: csr_array, sizes: Counts, merit: Counts, seconds: float) -> Cover:
    """Find, of the covers with the least total size, the one with the most merit.

    No row may be empty. When time runs out, the result is the best cover that has been found.
    """
    chosen = np.zeros(len(sizes), dtype=bool)
    has_one_column = np.diff(needs.indptr) == 1
    chosen[needs.indices[needs.indptr[:-1][has_one_column]]] = True
    forced = int(sizes[chosen].sum())
    needs = needs[np.flatnonzero(needs @ chosen == 0)]
    if not needs.shape[0]:
        return Cover(chosen, forced, forced)

    free = np.unique(needs.indices)
    needs = _distinct_rows(needs[:, free])
    # All merit together is worth less than one instance, so it only breaks ties.
    costs = sizes[free] - 0.5 * merit[free] / max(merit[free].sum(), 1)
    best, least = _greedy(needs, costs), 1
    if seconds > 0:
        solved = milp(
            costs,
            integrality=np.ones(len(free)),
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(needs, lb=1),
            options={"time_limit": seconds, "mip_rel_gap": _SOLVER_SLACK},
        )
        if solved.x is not None and costs @ (solved.x > 0.5) <= costs @ best:
            best = solved.x > 0.5
        bound = solved.get("mip_dual_bound") or 0
        if np.isfinite(bound):
            least = max(least, ceil(bound - _SOLVER_SLACK))
    chosen[free[best]] = True
    return Cover(chosen, int(sizes[chosen].sum()), forced + least)


def _greedy(needs: csr_array, costs: Reals) -> Mask:
    """Keep taking the column that meets the most open needs for its cost."""
    chosen = np.zeros(len(costs), dtype=bool)
    is_open = np.ones(needs.shape[0])
    while is_open.any():
        chosen[np.argmax((needs.T @ is_open) / costs)] = True
        is_open = (needs @ chosen == 0).astype(float)
    return chosen


def _distinct_rows(needs: csr_array) -> csr_array:
    columns_by_row = np.split(needs.indices, needs.indptr[1:-1])
    last_row = {columns.tobytes(): row for row, columns in enumerate(columns_by_row)}
    return needs[list(last_row.values())]
