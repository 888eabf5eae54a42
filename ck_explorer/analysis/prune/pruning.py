"""The decision on each kernel, and its summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from ck_explorer.analysis.prune import source_lines
from ck_explorer.analysis.prune.evidence import Evidence, cover_within, curve, gather, losses
from ck_explorer.analysis.prune.set_cover import Cover, Mask
from ck_explorer.analysis.prune.source_lines import is_filtered
from ck_explorer.analysis.rivals import rivals_sentence
from ck_explorer.analysis.tolerance import ROUNDING, checked_tolerance, in_range
from ck_explorer.catalog.catalog import Catalog, expect_catalog, title_of
from ck_explorer.io.files import PathLike
from ck_explorer.io.wording import counted, file_and_line, percent
from ck_explorer.report.answer import Answer, Column, Part, Table, first_of
from ck_explorer.rules.cautions import why_undecided
from ck_explorer.timings import schema
from ck_explorer.timings.groups import usable
from ck_explorer.timings.readers.own_table import conform

_SIGNATURE = ("direction", "spatial_dim", "data_type")
_MOST_SECONDS = 86_400
# The curve is a by-product, and must not make anyone wait long.
_CURVE_SECONDS = 5.0
_MOST_LISTED = 5
_KERNELS = (
    Column("Wins", "number", "  won {}"),
    Column("Could run", "number", " of {},"),
    Column("Why", "word", " {}:"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
)


@dataclass(frozen=True, eq=False, repr=False)
class Pruning:
    """The result of `prune`. `str()` gives a summary.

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
    >>> ckx.prune(ckx.load_timings().query("kind == 'sweep'"), ckx.load_catalog()).kept
    5
    """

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
    _answer: Answer

    def __repr__(self) -> str:
        return self._answer.text()

    def _repr_html_(self) -> str:
        return self._answer.html()


def _decisions(evidence: Evidence, chosen: Mask, tolerance: float) -> pd.DataFrame:
    """For every kernel, in the numbering of `Evidence`."""
    unit, times = evidence.unit, evidence.times
    stays, wins = chosen[unit], evidence.wins[unit]
    near = np.isin(unit, times["unit"][times["loss"] <= tolerance + ROUNDING])
    tried = np.bincount(unit, evidence.could_run, len(unit))[unit] > 0
    cases = {
        ("keep", "wins"): stays & (wins > 0),
        ("keep", "within tolerance"): stays & near,
        ("keep", "last support"): stays,
        ("remove", "others are within tolerance"): wins > 0,
        ("remove", "never wins"): tried,
        ("no evidence", "support is undecided"): evidence.undecided,
        ("no evidence", "took part in no measurement"): np.ones(len(unit), dtype=bool),
    }
    case = np.argmax(list(cases.values()), axis=0)
    decisions, reasons = zip(*cases, strict=True)
    return pd.DataFrame(
        {
            "decision": pd.Categorical(decisions, ("keep", "remove", "no evidence"))[case],
            "reason": pd.Categorical(reasons, reasons)[case],
            "wins": wins,
            "timed": np.bincount(times["unit"], minlength=len(unit))[unit],
            "could_run": evidence.could_run,
            "name_fits": evidence.sizes[unit],
        }
    )


def _identities(evidence: Evidence, catalog: Catalog) -> pd.DataFrame:
    columns = {"type_string": "kernel", **{n: n for n in _SIGNATURE}, "input_layout": "layout"}
    instances = catalog.instances[list(columns)].rename(columns=columns)
    named = {"kernel": schema.typed([each.name for each in evidence.named], schema.TEXT)} | {
        name: schema.typed(
            [getattr(k.signature, name) for k in evidence.named], schema.COLUMNS[name]
        )
        for name in (*_SIGNATURE, "layout")
    }
    ids = pd.Series([*instances.index, *[None] * len(evidence.named)], dtype=instances.index.dtype)
    return schema.concat([instances, pd.DataFrame(named)]).assign(id=ids)


def _table(
    evidence: Evidence, catalog: Catalog, decisions: pd.DataFrame, lines: pd.DataFrame
) -> pd.DataFrame:
    known = _identities(evidence, catalog)
    places = source_lines.first_places(catalog, lines).reindex(decisions.index)
    shared = places.pop("line_shared").eq(True) & (decisions["decision"] == "remove")
    parts = known[["id", "kernel"]], decisions, known[[*_SIGNATURE, "layout"]], places
    frame = pd.concat(parts, axis=1).assign(line_shared=shared)
    frame = frame[evidence.measured_signature | (decisions["decision"] != "no evidence")]
    order = ["decision", "wins", "could_run"]
    return frame.sort_values(order, ascending=[True, False, False], ignore_index=True)


def prune(
    timings: pd.DataFrame,
    catalog: Catalog | PathLike,
    tolerance: float = 0.05,
    *,
    time_limit: float = 10.0,
) -> Pruning:
    """The fewest kernels that stay near CK's best time on every measured problem.

    Parameters
    ----------
    timings : DataFrame
    catalog : Catalog, str or path
        Its other instances can go, if they took part in some measurement.
    tolerance : float
        The share by which a problem may slow down.
    time_limit : float
        Seconds for the solver.

    Returns
    -------
    Pruning

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> sweep = ckx.load_timings().query("kind == 'sweep'")
    >>> result = ckx.prune(sweep, ckx.load_catalog(), tolerance=0.10)
    >>> result.kept < 10, result.minimal, result.loss <= 0.10
    (True, True, True)
    """
    timings, catalog = conform(timings), expect_catalog(catalog)
    tolerance = checked_tolerance(tolerance)
    seconds = in_range(
        time_limit, "time_limit", _MOST_SECONDS, f"from 0 to {_MOST_SECONDS:,} seconds"
    )
    evidence = gather(timings, catalog)
    cover = cover_within(evidence, tolerance, seconds)
    decisions = _decisions(evidence, cover.chosen, tolerance)
    lines = source_lines.lines(catalog, (decisions["decision"] == "remove").to_numpy())
    frame, repeated = _table(evidence, catalog, decisions, lines), source_lines.duplicates(catalog)
    unoffered, lost = source_lines.unoffered(catalog), losses(evidence, cover.chosen)
    twins = source_lines.twin_lines(catalog, lines)
    loss = float(lost.max()) if evidence.swept.any() else None
    parts: tuple[Part, ...] = (
        *_verdict(frame, evidence, cover, loss),
        f"The catalogue is {title_of(catalog)}.",
        _kernels("Keep", frame[frame["decision"] == "keep"]),
        _kernels("Remove", frame[frame["decision"] == "remove"]),
        *_line_counts(lines, repeated, unoffered),
        *source_lines.twin_counts(twins),
        *_cautions(frame, evidence, timings, catalog),
    )
    answer = Answer(_conclusion(frame, evidence, cover, loss, tolerance), parts)
    points = curve(evidence, tolerance, cover, min(seconds, _CURVE_SECONDS))
    frames = frame, points, lines, repeated, unoffered, twins
    return Pruning(*frames, cover.size, cover.minimal, loss, tolerance, answer)


def _conclusion(
    frame: pd.DataFrame, evidence: Evidence, cover: Cover, loss: float | None, tolerance: float
) -> str:
    tried = int((frame["decision"] != "no evidence").sum())
    text = (
        f"Keep {cover.size:,} of the {counted(tried, 'kernel')} that took part in "
        f"{counted(evidence.problems, 'measured problem')}."
    )
    if loss is None:
        return text
    return f"{text} No problem loses more than {percent(loss)} (tolerance {percent(tolerance)})."


def _kernels(title: str, kernels: pd.DataFrame) -> Table:
    rows = []
    for row in kernels.head(_MOST_LISTED).to_dict("records"):
        file = PurePath(row["defined_in"]).name if pd.notna(row["defined_in"]) else None
        words = (
            row["direction"],
            row["data_type"],
            row["layout"],
            file and file_and_line(file, row["line"]),
        )
        about = ", ".join(str(word) for word in words if pd.notna(word))
        name = row["kernel"] if pd.notna(row["kernel"]) else row["id"]
        rows.append((f"{row['wins']:,}", f"{row['could_run']:,}", row["reason"], name, about))
    rest = first_of(_MOST_LISTED, len(kernels), "`frame`")
    return Table(title * bool(rows), _KERNELS, rows, rest)


def _verdict(
    frame: pd.DataFrame, evidence: Evidence, cover: Cover, loss: float | None
) -> Iterator[str]:
    contests = evidence.times["contest"].unique()
    winners_only = int((~evidence.swept[contests]).sum())
    reasons = frame["reason"].value_counts()
    if winners_only:
        which = "only winners" if loss is None else f"no runner-up for {winners_only:,} winners"
        yield (
            f"The timings have {which}, so the loss from removing a winner is unknown, and "
            "those stay whatever the tolerance."
        )
    if cover.minimal:
        yield "Proven minimal: no smaller set does that."
    else:
        yield (
            f"Not proven minimal within the time limit: at least {cover.least:,} are needed. "
            "Raise time_limit to close the gap."
        )
    if reasons["last support"]:
        yield f"Kept only so that no problem loses its last instance: {reasons['last support']:,}."
    close = reasons["others are within tolerance"]
    also = f", and {close:,} that win only where another is close enough" * bool(close)
    yield f"Can go: {reasons['never wins']:,} that never win{also}."


def _line_counts(
    lines: pd.DataFrame, duplicates: pd.DataFrame, unoffered: pd.DataFrame
) -> Iterator[str]:
    if len(lines):
        free = lines[lines["deletable"]]
        yield (
            f"Source: {counted(len(free), 'line')} can be deleted, of the {len(lines):,} that "
            "define them. See `lines`."
        )
    if shared := int((lines["staying"] > 0).sum()):
        yield f"Warning: instances that stay are also served by {shared:,} of those lines."
    if len(duplicates):
        yield (
            f"Exact duplicates in the catalogue: {counted(len(duplicates), 'registration')}, "
            f"{duplicates['built_twice'].sum():,} of them built twice (in another translation "
            "unit). See `duplicates`."
        )
    if len(unoffered):
        yield (
            f"Built, but offered by no factory: {counted(len(unoffered), 'registration')} in "
            f"{counted(unoffered['file'].nunique(), 'file')}. See `unoffered`."
        )


def _cautions(
    frame: pd.DataFrame, evidence: Evidence, timings: pd.DataFrame, catalog: Catalog
) -> Iterator[str]:
    reasons = frame["reason"].value_counts()
    unmeasured = len(catalog) - int(frame["id"].notna().sum())
    stated = " on a stated problem and GPU" * bool(evidence.unjudged)
    yield (
        f"Not judged, so they stay: {counted(unmeasured, 'instance')} whose signature was never "
        f"measured{stated}, and {reasons['took part in no measurement']:,} that took part in no "
        "measurement."
    )
    if evidence.unclear:
        yield (
            f"For {counted(evidence.unclear, 'problem')}, some instance's support is undecided. "
            f"That counts against none, and {reasons['support is undecided']:,} with no other "
            f"evidence stay. {why_undecided(catalog)}"
        )
    if evidence.named:
        yield (
            f"Pruned by name, with no source line: {counted(len(evidence.named), 'kernel')} that "
            f"the catalogue {catalog.name} does not hold."
        )
    if evidence.other_version:
        yield (
            f"Warning: the catalogue prints {counted(evidence.other_version, 'logged name')} "
            "differently or not at all. If the timings are of another CK version, an instance may "
            "never win only because that version lacked it."
        )
    removes = (frame["decision"] == "remove").any()
    if removes and catalog.registrations["line"].isna().all():
        yield "A binary states no source line. To see the lines that can go, scan a checkout."
    elif removes and is_filtered(catalog):
        yield "Warning: the catalogue is filtered, so no line is known to be safe to delete."
    if evidence.unjudged:
        yield (
            f"For {counted(evidence.unjudged, 'problem')} the sizes or the GPU are not stated, so "
            "only a measured time counts as support."
        )
    if flagged := int(timings["flag"].notna().sum()):
        yield f"Left out: {counted(flagged, 'flagged row')}."
    yield f"Wins and losses are among CK's kernels. {rivals_sentence(timings)}"
    gpus = ", ".join(map(str, timings["gpu"][usable(timings)].dropna().unique()))
    yield (
        f"This holds for these problems{f' on {gpus}' * bool(gpus)}. Other sizes and GPUs may "
        "need what goes."
    )
