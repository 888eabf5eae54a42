"""The rows of a recommendation."""

from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import catalog_for, other_backends
from ck_explorer.analysis.recommend import summary
from ck_explorer.analysis.recommend.candidates import AiterCandidates, Candidates, LibraryCandidates
from ck_explorer.analysis.recommend.learning import measured_gpu, trained
from ck_explorer.analysis.recommend.pool import Pool
from ck_explorer.analysis.rivals import rival_on
from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of
from ck_explorer.formats.aiter import family_of_problem
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import find_gpu, names_product
from ck_explorer.model.problem_fields import whole
from ck_explorer.model.problems import Problem
from ck_explorer.report.answer import summarized
from ck_explorer.timings.groups import Codes
from ck_explorer.timings.readers.own_table import conform

_COLUMNS = {
    **{"kernel": "string", "split_k": "Int64", "evidence": "string", "basis": "string"},
    **{"score": "float64", "measured_ms": "float64", "similar_wins": "Int64"},
    **{"similar_problem": "string", "similar_ms": "float64"},
    **{"tile": "string", "id": "string", "command": "string", "support": "string"},
}
_SPLIT_VOTERS = 25


def _split(times: dict[str, Any], ranks: Codes, valid: Codes) -> int:
    """Of the splits that pass, the one that this kernel took most on the nearest problems."""
    nearest = np.argsort(ranks, kind="stable")[:_SPLIT_VOTERS]
    influence = times["share"][nearest] / np.sqrt(1 + np.arange(len(nearest)))
    # Where the very split does not pass, the vote goes to the one that is nearest by ratio.
    gaps = np.abs(np.log2(times["split_k"][nearest].clip(1)[:, None] / valid))
    return int(valid[np.bincount(gaps.argmin(axis=1), influence).argmax()])


def _evidence(
    pool: Pool, kernel: int, ranks: Codes, valid: Codes, own: int, where: str
) -> dict[str, Any]:
    """`own` is the number of the problem itself, if it was measured. `where` names another GPU."""
    at_kernel = pool.times["kernel"].to_numpy() == kernel
    times = {str(name): column.to_numpy()[at_kernel] for name, column in pool.times.items()}
    near, won = ranks[times["problem"]], times["loss"] == 0
    close_wins = won & (near < summary.similar_count(len(pool.problems)))
    has_time = ~np.isnan(times["time_ms"])
    measured = (times["problem"] == own) & np.isin(times["split_k"], valid)
    choices = measured, close_wins & has_time, close_wins, has_time, near >= 0
    preferred = next(each for each in choices if each.any())
    at = np.flatnonzero(preferred)[near[preferred].argmin()]
    shown = {name: values[at] for name, values in times.items()}
    other = pool.problems.iloc[shown["problem"]]
    if measured.any():
        facts = {"basis": "measured", "measured_ms": shown["time_ms"], "split_k": shown["split_k"]}
        return facts | {"evidence": summary.measurement(shown, other)}
    counts = close_wins.sum(), won.sum(), len(ranks)
    return {
        "basis": "estimated",
        "split_k": _split(times, near, valid),
        "evidence": summary.evidence(*counts, shown, other, where, times["is_twin"].any()),
        "similar_wins": close_wins.sum(),
        "similar_problem": other["problem"],
        "similar_ms": shown["time_ms"],
    }


def _rows(candidates: Candidates, top: int) -> list[dict[str, Any]]:
    pool, problem, gpu = candidates.pool, candidates.problem, candidates.gpu
    allowed = np.asarray(candidates.passes.any(axis=1))
    if not allowed.any():
        return []
    ranks, scores = pool.assess(problem, allowed, gpu)
    nearest, where = int(ranks.argmin()), pool.gpu.name * (pool.gpu.cus != gpu.cus)
    # Another GPU's time on this problem is no measurement of it.
    own = nearest if pool.problems["problem"].iloc[nearest] == str(problem) and not where else -1
    # A win with a flagged time comes after the measured times, and before the estimates.
    took = np.full(len(scores), np.nan)
    timed = pool.times[pool.times["problem"].to_numpy() == own]
    took[timed["kernel"].to_numpy()] = timed["time_ms"].fillna(np.inf).to_numpy()
    order = np.lexsort((-scores, took))
    found = []
    for kernel in order[allowed[order]][:top]:
        row = _evidence(pool, kernel, ranks, pool.splits[candidates.passes[kernel]], own, where)
        row |= candidates.columns(kernel, row["split_k"])
        row["score"] = scores[kernel] if row["basis"] == "estimated" else np.nan
        if row["support"] == "unknown":
            row["evidence"] += f" Support is unknown: {row['reason']}."
        found.append(row)
    return found


def _is_for_aiter(problem: Problem, catalog: Catalog, pool: Pool | None) -> bool:
    if pool:
        return pool.kernels.is_aiter
    family = family_of_problem(problem)
    return family is not None and (bool(family.variant) or is_aiter(library_of(catalog)))


def recommend(
    problem: Problem | str, timings: pd.DataFrame, catalog: Catalog, gpu: str, top: int = 5
) -> pd.DataFrame:
    """CK's kernels to try on a problem, best first, from similar problems that were timed.

    Parameters
    ----------
    problem : str, ConvProblem or GemmProblem
    timings : DataFrame
        The first call learns from it. Later ones are quick while it stays the same.
    catalog : Catalog
        Only its available instances that support the problem are listed. aiter's kernels are
        judged by the bundled catalogue of aiter, unless this is one.
    gpu : str
        With no related timings of it, those of its architecture are used.
    top : int
        The most rows to give.

    Returns
    -------
    DataFrame
        `basis` is `measured` (on this very problem) or `estimated`, `evidence` says why, and
        `command` times it. `support` is `yes`, or `unknown` for a kernel of aiter that cannot be
        judged. `attrs["summary"]` has this in words, or the reason for no rows, and names any
        other solver that is known to be faster.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> layer = ckx.ConvProblem(24, 192, 320, (30, 30), 3, padding=1)
    >>> found = ckx.recommend(layer, ckx.load_timings(), ckx.load_catalog("2024-10"), "MI300X")
    >>> len(found), set(found["basis"])
    (5, {'estimated'})
    >>> found["command"][0]
    'ckProfiler grouped_conv_fwd 1 1 0 0 1 0 1 2 1 24 320 192 3 3 30 30 1 1 1 1 1 1 1 1'
    """
    problem, timings, catalog = parse_problem(problem), conform(timings), expect_catalog(catalog)
    device, top = find_gpu(gpu), whole(top, "top")
    if not names_product(gpu):
        device = measured_gpu(timings, device)
    models, pool = trained(timings, catalog, device, problem)
    if for_aiter := _is_for_aiter(problem, catalog, pool):
        catalog = catalog_for(catalog)
    source = AiterCandidates if for_aiter else LibraryCandidates
    rows = _rows(source(pool, problem, catalog, device), top) if pool else []
    frame = pd.DataFrame(
        {name: pd.Series([row.get(name) for row in rows], dtype=t) for name, t in _COLUMNS.items()}
    )
    if for_aiter:
        rival = other_backends(catalog, problem, device)
    else:
        rival = rival_on(timings, problem, device)
    answer = summary.write(frame, problem, models, pool, catalog, device, rival)
    if not for_aiter:
        frame.loc[frame["basis"] == "measured", "evidence"] += f" {rival}"
    return summarized(frame, answer)
