"""The fewest kernels for a tolerance, and the curve of the loss against the kernels kept."""

import time
from collections import deque

import numpy as np
import pandas as pd
from scipy import sparse

from ck_explorer.analysis.prune.evidence import Contests, Evidence
from ck_explorer.analysis.prune.set_cover import Cover, matrix, smallest_cover
from ck_explorer.analysis.tolerance import ROUNDING

_MOST_SOLVES = 200


def cover_within(evidence: Evidence, tolerance: float, seconds: float) -> Cover:
    """Find the fewest kernels that leave each problem an instance and a time within tolerance."""
    contests = evidence.contests
    times = contests.times[contests.times["loss"] <= tolerance + ROUNDING]
    rows, timed_contests = pd.factorize(times["contest"].to_numpy())
    near_best = matrix(rows, times["unit"], (len(timed_contests), contests.kernel_count))
    needs = sparse.vstack([near_best, evidence.need_matrix()], format="csr")
    return smallest_cover(needs, contests.unit_sizes, contests.unit_wins, seconds)


def losses(contests: Contests, cover: Cover) -> "pd.Series[float]":
    """Return for each contest the loss of the fastest kernel that the cover keeps."""
    times = contests.times
    return times[cover.chosen[times["unit"]]].groupby("contest")["loss"].min()


def curve(evidence: Evidence, tolerance: float, chosen: Cover, seconds: float) -> pd.DataFrame:
    """Return the trade-off between size and speed. `chosen` is the cover for the tolerance."""
    if not evidence.contests.is_swept.any():
        return _curve_of_winners(evidence.contests, chosen)
    covers = _frontier(evidence, tolerance, chosen, seconds)
    points = pd.DataFrame([_point(evidence.contests, cover) for cover in covers])
    points = points.sort_values(["kept", "worst_loss", "mean_loss"]).drop_duplicates("kept")
    best_with_fewer = points["worst_loss"].cummin().shift(fill_value=np.inf)
    return points[points["worst_loss"] < best_with_fewer].reset_index(drop=True)


def _point(contests: Contests, cover: Cover) -> dict[str, object]:
    all_losses = losses(contests, cover)
    measured = all_losses[contests.is_swept[all_losses.index]]
    return {
        "kept": cover.size,
        "worst_loss": measured.max(),
        "mean_loss": np.expm1(np.log1p(measured).mean()),
        "wins_kept": (all_losses <= ROUNDING).mean(),
        "minimal": cover.minimal,
    }


def _frontier(evidence: Evidence, tolerance: float, chosen: Cover, seconds: float) -> list[Cover]:
    """Find covers of other sizes, by bisection among the measured losses.

    The smallest cover changes only at a tolerance that equals some measured loss. A span of those
    needs no more solving once the covers at its two ends are of one size.
    """
    deadline = time.monotonic() + seconds
    steps = np.unique(evidence.contests.times["loss"])
    given = int(np.searchsorted(steps, tolerance + ROUNDING, side="right")) - 1
    covers = {given: chosen}

    def solve(step: int) -> None:
        if step not in covers:
            time_left = deadline - time.monotonic()
            covers[step] = cover_within(evidence, steps[step], time_left / 4)

    last = len(steps) - 1
    solve(0)
    solve(last)
    spans = deque([(0, given), (given, last)])
    while spans and len(covers) < _MOST_SOLVES and time.monotonic() < deadline:
        low, high = spans.popleft()
        if high - low > 1 and covers[low].size > covers[high].size:
            middle = (low + high) // 2
            solve(middle)
            spans.extend([(low, middle), (middle, high)])
    return list(covers.values())


def _curve_of_winners(contests: Contests, chosen: Cover) -> pd.DataFrame:
    """Count the problems that keep their winner, as kernels are kept in the order of their wins."""
    units = np.flatnonzero(chosen.chosen)
    units = units[np.argsort(-contests.unit_wins[units], kind="stable")]
    rank = np.full(contests.kernel_count, len(units))
    rank[units] = np.arange(len(units))
    winners = contests.times[contests.times["loss"] <= ROUNDING]
    best_rank = pd.Series(rank[winners["unit"]]).groupby(winners["contest"].to_numpy()).min()
    wins = np.bincount(best_rank, minlength=len(units))[: len(units)]
    columns = {
        "kept": contests.unit_sizes[units].cumsum(),
        "worst_loss": np.nan,
        "mean_loss": np.nan,
        "wins_kept": wins.cumsum() / len(best_rank),
        "minimal": False,
    }
    return pd.DataFrame(columns)
