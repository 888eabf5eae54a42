"""The decision on each kernel: keep it, remove it, or leave it for want of evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Mask
from ck_explorer.analysis.prune import source_lines
from ck_explorer.analysis.prune.covers import cover_within, curve, losses
from ck_explorer.analysis.prune.evidence import Contests, Evidence, gather_evidence
from ck_explorer.analysis.prune.set_cover import Cover
from ck_explorer.analysis.tolerance import ROUNDING
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.columns import TEXT, concat, typed
from ck_explorer.timings import schema

KEEP, REMOVE, NO_EVIDENCE = DECISIONS = ("keep", "remove", "no evidence")
#: These are the values of the column `reason` that the summary counts.
LAST_SUPPORT = "last support"
FALL_BACK = "generic fall-back"
OTHERS_SUFFICE = "others are within tolerance"
NEVER_WINS = "never wins"
SUPPORT_UNKNOWN = "support is undecided"
UNMEASURED = "took part in no measurement"

_SIGNATURE = ("direction", "spatial_dim", "data_type")
#: The curve is a by-product, and must not make anyone wait long.
_CURVE_SECONDS = 5.0
#: CK's generic instances move one element at a time, or two where 16-bit atomics need that.
_WIDEST_GENERIC_VECTOR = 2


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    """The members of `Pruning`, which documents them."""

    frame: pd.DataFrame
    curve: pd.DataFrame
    lines: pd.DataFrame
    duplicates: pd.DataFrame
    unoffered: pd.DataFrame
    twins: pd.DataFrame
    kept: int
    minimal: bool
    loss: float | None
    tolerance: float


@dataclass(frozen=True)
class LibraryPruning:
    decisions: Decisions
    evidence: Evidence
    cover: Cover


def prune_library(
    timings: pd.DataFrame, catalog: Catalog, tolerance: float, seconds: float
) -> LibraryPruning:
    evidence = gather_evidence(timings, catalog)
    contests = evidence.contests
    cover = cover_within(evidence, tolerance, seconds)
    by_kernel = _decide(evidence, catalog, cover, tolerance)
    lines = source_lines.lines(catalog, (by_kernel["decision"] == REMOVE).to_numpy())
    decisions = Decisions(
        frame=_frame(evidence, catalog, by_kernel, lines),
        curve=curve(evidence, tolerance, cover, min(seconds, _CURVE_SECONDS)),
        lines=lines,
        duplicates=source_lines.duplicates(catalog),
        unoffered=source_lines.unoffered(catalog),
        twins=source_lines.twin_lines(catalog, lines),
        kept=cover.size,
        minimal=cover.minimal,
        loss=float(losses(contests, cover).max()) if contests.is_swept.any() else None,
        tolerance=tolerance,
    )
    return LibraryPruning(decisions, evidence, cover)


def _generic_units(contests: Contests, catalog: Catalog) -> Mask:
    """Mark the kernels that CK keeps for the odd or huge sizes that its fast instances refuse.

    Those are the instances with the narrowest vectors of their class and signature, and the class
    for large tensors. They seldom win, so no measurement of usual sizes shows that they can go.
    """
    instances = catalog.instances
    vectors = instances[["vector_a", "vector_b", "vector_c"]].astype(float)
    is_plain = instances["groups_merged"].fillna(1) == 1
    is_plain &= vectors.max(axis=1) <= _WIDEST_GENERIC_VECTOR
    widths = vectors.prod(axis=1).where(is_plain.astype(bool))
    keys = [instances[name] for name in ("template", *_SIGNATURE, "input_layout", "fused_op")]
    narrowest = widths.groupby(keys, observed=True, dropna=False).transform("min")
    is_for_large = instances["template"].str.contains("Large_Tensor")
    generic_rows = np.flatnonzero((widths == narrowest) | is_for_large)
    return np.isin(contests.unit_of_kernel, contests.unit_of_kernel[generic_rows])


def _decide(evidence: Evidence, catalog: Catalog, cover: Cover, tolerance: float) -> pd.DataFrame:
    """Return a row for every kernel, in the order of their numbers."""
    contests = evidence.contests
    units, times = contests.unit_of_kernel, contests.times
    stays, wins, took_part = cover.chosen[units], contests.unit_wins[units], evidence.took_part
    is_near_best = np.isin(units, times["unit"][times["loss"] <= tolerance + ROUNDING])
    # The first case that holds decides.
    cases = {
        (KEEP, "wins"): stays & (wins > 0),
        (KEEP, "within tolerance"): stays & is_near_best,
        (KEEP, LAST_SUPPORT): stays,
        (NO_EVIDENCE, FALL_BACK): took_part & _generic_units(contests, catalog),
        (REMOVE, OTHERS_SUFFICE): wins > 0,
        (REMOVE, NEVER_WINS): took_part,
        (NO_EVIDENCE, SUPPORT_UNKNOWN): evidence.has_unknown_verdict,
        (NO_EVIDENCE, UNMEASURED): np.ones(len(units), dtype=bool),
    }
    case = np.argmax(list(cases.values()), axis=0)
    decisions, reasons = zip(*cases, strict=True)
    columns = {
        "decision": pd.Categorical(decisions, DECISIONS)[case],
        "reason": pd.Categorical(reasons, reasons)[case],
        "wins": wins,
        "timed": np.bincount(times["unit"], minlength=len(units))[units],
        "could_run": pd.Series(evidence.could_run, dtype="Int64").mask(evidence.partly_judged),
        "name_fits": contests.unit_sizes[units],
    }
    return pd.DataFrame(columns)


def _identities(contests: Contests, catalog: Catalog) -> pd.DataFrame:
    """Return the id, name and signature of every kernel, in the order of their numbers."""
    instances = catalog.instances[["type_string", *_SIGNATURE, "input_layout"]]
    instances = instances.rename(columns={"type_string": "kernel", "input_layout": "layout"})
    outside = {"kernel": typed([each.name for each in contests.outside], TEXT)}
    for name in (*_SIGNATURE, "layout"):
        values = [getattr(each.signature, name) for each in contests.outside]
        outside[name] = typed(values, schema.COLUMNS[name])
    ids = [*instances.index, *[None] * len(contests.outside)]
    frame = concat([instances, pd.DataFrame(outside)])
    return frame.assign(id=pd.Series(ids, dtype=instances.index.dtype))


def _frame(
    evidence: Evidence, catalog: Catalog, by_kernel: pd.DataFrame, lines: pd.DataFrame
) -> pd.DataFrame:
    """Return the kernels that were judged or have a measured signature, with their source lines."""
    identities = _identities(evidence.contests, catalog)
    places = source_lines.first_places(catalog, lines).reindex(by_kernel.index)
    line_shared = places.pop("line_shared").eq(True) & (by_kernel["decision"] == REMOVE)
    parts = identities[["id", "kernel"]], by_kernel, identities[[*_SIGNATURE, "layout"]], places
    frame = pd.concat(parts, axis=1).assign(line_shared=line_shared)
    frame = frame[evidence.has_measured_signature | evidence.took_part]
    order = ["decision", "wins", "could_run"]
    return frame.sort_values(order, ascending=[True, False, False], ignore_index=True)
