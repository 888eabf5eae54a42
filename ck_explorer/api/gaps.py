"""`gaps`: where other solvers beat CK, and which instances CK lacks."""

import pandas as pd

from ck_explorer.analysis.gaps.tiles import Gap, find_gaps
from ck_explorer.analysis.one_release import one_release
from ck_explorer.analysis.rivals import against_rivals
from ck_explorer.api.frame import ResultFrame, with_conclusion
from ck_explorer.api.inputs import (
    CatalogInput,
    TimingsInput,
    resolve_catalog,
    resolve_timings,
    timings_on,
)
from ck_explorer.report.gaps import differences_text, gaps_answer, proposal_cpp

_COLUMNS = {
    "gpu": "string",
    "direction": "string",
    "spatial_dim": "Int64",
    "data_type": "string",
    "compute_type": "string",
    "layout": "string",
    "rival_tile": "string",
    "problems": "int64",
    "slowdown": "float64",
    "lost_ms": "float64",
    "rival": "string",
    "ck_tile": "string",
    "ck_kernel": "string",
    "tile_missing": "boolean",
    "differences": "string",
    "problem": "string",
    "command": "string",
    "proposal": "string",
    "spill_risk": "boolean",
}


def gaps(
    timings: TimingsInput | None = None,
    catalog: CatalogInput | None = None,
    *,
    gpu: str | None = None,
) -> ResultFrame:
    """Group the problems on which another solver beats CK, by signature and tile, worst first.

    Parameters
    ----------
    timings : DataFrame, or files, folders or globs, optional
        Timings with rivals, as from a MIOpen find-db. By default they are the bundled ones. Of
        several releases, the catalogue's own or the newest counts.
    catalog : Catalog, str or path, optional
        The CK whose tiles count, and from which instances are proposed. By default it is the
        bundled one that fits the timings best.
    gpu : str, optional
        Use only this GPU's timings. It is also the GPU of files that do not state theirs.

    Returns
    -------
    DataFrame
        A row for each GPU, signature and `rival_tile`: the number of `problems`, their median
        `slowdown`, what CK ran most (`ck_tile`, `ck_kernel`), the `differences`, and an example
        (`problem`, `command`). Where `tile_missing`, `proposal` is C++ for an instance with that
        tile, which is not measured, and `spill_risk` says that no safe one was found. `.summary`
        has the conclusion in words.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> system = ckx.load_timings().query("source == 'MIOpen system database, ROCm 7.2'")
    >>> int(ckx.gaps(system)["problems"].sum())
    2343
    """
    given = None if catalog is None else resolve_catalog(catalog)
    rows, left_out = one_release(timings_on(resolve_timings(timings, gpu), gpu), given)
    contests = against_rivals(rows)
    resolved = resolve_catalog(given, fits=contests)
    found = find_gaps(contests, resolved)
    records = [_record(gap) for gap in found]
    frame = pd.DataFrame(records, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)
    return with_conclusion(frame, gaps_answer(found, contests, resolved, left_out))


def _record(gap: Gap) -> dict[str, object]:
    losses, signature = gap.losses, gap.losses.signature
    return {
        "gpu": losses.gpu_name,
        "direction": signature.direction,
        "spatial_dim": signature.spatial_dim,
        "data_type": signature.data_type,
        "compute_type": signature.compute_type,
        "layout": signature.layout,
        "rival_tile": losses.rival_tile,
        "problems": losses.problems,
        "slowdown": losses.slowdown,
        "lost_ms": losses.lost_ms,
        "rival": losses.rival,
        "ck_tile": losses.ck_tile,
        "ck_kernel": losses.ck_kernel,
        "tile_missing": gap.tile_missing,
        "differences": differences_text(gap),
        "problem": losses.example_text,
        "command": gap.command,
        "proposal": proposal_cpp(gap),
        "spill_risk": gap.may_spill,
    }
