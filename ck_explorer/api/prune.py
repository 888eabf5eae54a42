"""`prune`: which instances can go without slowing the measured problems."""

from dataclasses import dataclass

from ck_explorer.analysis.one_release import one_release
from ck_explorer.analysis.prune.pruning import Decisions, prune_library
from ck_explorer.api.displayed import DisplaysAnswer
from ck_explorer.api.inputs import (
    CatalogInput,
    TimingsInput,
    resolve_catalog,
    resolve_number,
    resolve_timings,
    resolve_tolerance,
    timings_on,
)
from ck_explorer.report.answer import Answer
from ck_explorer.report.prune import pruning_answer

_MOST_SECONDS = 86_400


@dataclass(frozen=True, eq=False, repr=False)
class Pruning(Decisions, DisplaysAnswer):
    """The result of `prune`. It displays its summary.

    Attributes
    ----------
    frame : DataFrame
        The decision on each kernel of a measured signature.
    curve, lines, duplicates : DataFrame
        The loss at other sizes, the source lines of what can go, and repeated registrations.
    unoffered : DataFrame
        The registrations that CMake builds and no factory offers.
    twins : DataFrame
        The instances that differ from a `Default` one only in a label that changes nothing.
    kept : int
        The kernels that cover every problem. `minimal` says whether fewer provably cannot.
    loss : float or None
        The most that a problem slows down, up to `tolerance`. None where only winners are known.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> sweep = ckx.load_timings().query("kind == 'sweep' and operation == 'conv'")
    >>> ckx.prune(sweep).kept
    5
    """

    _answer: Answer


def prune(
    timings: TimingsInput | None = None,
    catalog: CatalogInput | None = None,
    tolerance: float = 0.05,
    *,
    gpu: str | None = None,
    time_limit: float = 10.0,
) -> Pruning:
    """Find the fewest kernels that stay near CK's best time on every measured problem.

    Parameters
    ----------
    timings : DataFrame, or files, folders or globs, optional
        By default, the bundled ones. Of several releases, the catalogue's own or the newest counts.
    catalog : Catalog, str or path, optional
        Its other instances can go, if they took part in some measurement. By default it is the
        bundled one that fits the timings best.
    tolerance : float
        The share by which a problem may slow down.
    gpu : str, optional
        Use only this GPU's timings. It is also the GPU of files that do not state theirs.
    time_limit : float
        Seconds for the solver.

    Returns
    -------
    Pruning

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> sweep = ckx.load_timings().query("kind == 'sweep' and operation == 'conv'")
    >>> result = ckx.prune(sweep, "rocm-7.2", tolerance=0.10)
    >>> result.kept < 10, result.minimal, result.loss <= 0.10
    (True, True, True)
    """
    tolerance = resolve_tolerance(tolerance)
    valid = f"from 0 to {_MOST_SECONDS:,} seconds"
    seconds = resolve_number(time_limit, "time_limit", _MOST_SECONDS, valid)
    given = None if catalog is None else resolve_catalog(catalog)
    rows, left_out = one_release(timings_on(resolve_timings(timings, gpu), gpu), given)
    resolved = resolve_catalog(given, fits=rows)
    result = prune_library(rows, resolved, tolerance, seconds)
    answer = pruning_answer(result, rows, resolved, left_out)
    return Pruning(**vars(result.decisions), _answer=answer)
