"""`compare`: what an upgrade or another GPU made faster or slower."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import pandas as pd

from ck_explorer.analysis.compare.comparison import Speedups, compare_timings
from ck_explorer.analysis.one_release import one_build
from ck_explorer.api.displayed import DisplaysAnswer
from ck_explorer.api.inputs import TimingsInput, resolve_timings, resolve_tolerance, timings_on
from ck_explorer.io.errors import InputError
from ck_explorer.report.answer import Answer
from ck_explorer.report.compare import comparison_answer
from ck_explorer.timings.releases import newest_version

if TYPE_CHECKING:
    from ck_explorer.api.workload import Workload, WorkloadComparison

_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Speedups, DisplaysAnswer):
    """The result of `compare` for two sets of timings. It displays its summary.

    Attributes
    ----------
    frame, regressions : DataFrame
        The problems that both sides timed, the worst first, and those slower beyond `tolerance`.
    failures : DataFrame
        The problems that `a` ran, and that `b` tried and has no usable time for.
    only_a, only_b : DataFrame
        The problems that one side alone timed.
    speedup : float
        The geometric mean of a's time over b's.
    tolerance, ck_only
        As they were given to `compare`.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> timings = ckx.load_timings().head(50)
    >>> ckx.compare(timings, timings).speedup
    1.0
    """

    _answer: Answer


def compare(
    a: "TimingsInput | Workload",
    b: "TimingsInput | Workload",
    *,
    tolerance: float = _TOLERANCE,
    ck_only: bool = False,
    gpu: str | None = None,
) -> "Comparison | WorkloadComparison":
    """Give the speed-up of `b` over `a`, problem by problem, and say what changed.

    Parameters
    ----------
    a, b : DataFrame, Workload, or files, folders or globs
        Timings, joined or not. A side that holds several releases is its newest one. Two workloads
        or profiler traces are compared by op and layer instead, and take none of the options.
    tolerance : float
        A problem that takes more than `1 + tolerance` times as long in `b` is a regression.
    ck_only : bool
        Compare CK's own times. By default a side's time is that of its fastest solver, in CK or
        not, since MIOpen runs that one.
    gpu : str, optional
        Compare only this GPU's timings. It is also the GPU of files that do not state theirs.

    Returns
    -------
    Comparison, or for two workloads WorkloadComparison

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> tuned = ckx.load_timings().query("source == 'AMD diffusion database'")
    >>> result = ckx.compare(tuned.query("gpu == 'MI300X'"), tuned.query("gpu == 'MI355X'"))
    >>> len(result.frame), result.speedup > 1
    (350, True)
    """
    if a is None or b is None:
        raise InputError("compare takes two sets of timings, as from ckx.read_timings(), not None.")
    if not (isinstance(a, pd.DataFrame) and isinstance(b, pd.DataFrame)):
        from ck_explorer.api.workload import compare_workloads, is_workload

        if is_workload(a) or is_workload(b):
            if tolerance != _TOLERANCE or ck_only or gpu is not None:
                raise InputError(
                    "The options tolerance, ck_only and gpu are for timings, not for two traces."
                )
            return compare_workloads(a, b)
    return _compare_timings(cast(TimingsInput, a), cast(TimingsInput, b), tolerance, ck_only, gpu)


def _compare_timings(
    a: TimingsInput, b: TimingsInput, tolerance: float, ck_only: bool, gpu: str | None
) -> Comparison:
    tolerance = resolve_tolerance(tolerance)
    first = resolve_timings(a, gpu, argument="a", all_problems=not ck_only)
    second = resolve_timings(b, gpu, argument="b", all_problems=not ck_only)
    first, older_a = newest_version(timings_on(first, gpu))
    second, older_b = newest_version(timings_on(second, gpu))
    first, _ = one_build(first, None, "a")
    second, other_builds = one_build(second, first, "b")
    result = compare_timings(first, second, tolerance, bool(ck_only))
    answer = comparison_answer(result, older_a, [*older_b, *other_builds])
    return Comparison(**vars(result.speedups), _answer=answer)
