"""An audit in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ck_explorer.analysis.audit.miopen_versions import Version
from ck_explorer.analysis.audit.statuses import NOT_MEASURED, SAME_INSTANCE, Findings
from ck_explorer.catalog.catalog import Catalog, release_of, title_of
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import Array
from ck_explorer.report.answer import Answer, Column, Part, Table
from ck_explorer.rules.cautions import LARGE_TENSOR_RISK

STATUSES = ("valid", "renamed", "removed", "not_applicable", "unknown")
STALE = ("renamed", "removed", "not_applicable")
LARGE_AND_VALID = f"a tensor has more than 2^31 elements, and {LARGE_TENSOR_RISK}"
_MOST_REASONS, _MOST_KERNELS = 4, 6
_STALE_KERNELS = (
    Column("Entries", "number", "  {}"),
    Column("Status", "status", " {}:"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
    Column("Replacement", "code", "\n    Replacement: {}", under=True),
    Column("Replacement, not measured", "code", "\n    Replacement, not measured: {}", under=True),
)


@dataclass(frozen=True)
class Audited:
    """The audit against one catalogue, for the MIOpen `version`.

    `doubt` is why the catalogue can call no entry stale, if so, and `beyond` marks the entries that
    are `unknown` for that.
    """

    frame: pd.DataFrame
    catalog: Catalog
    version: Version | None
    doubt: str
    beyond: Array
    found: Findings

    def count(self, *statuses: str) -> int:
        return int(self.frame["status"].isin(statuses).sum())


def count_entries(number: int) -> str:
    return f"{number:,} {'entry' if number == 1 else 'entries'}"


def _repairs(frame: pd.DataFrame) -> Iterator[str]:
    stale = frame[frame["status"].isin(STALE)]
    same = stale["basis"] == SAME_INSTANCE
    suffix = same & (stale["replacement"].astype(object) == stale["kernel"].astype(object))
    parts = {
        "get the same instance's new name": (same & ~suffix).sum(),
        "keep their instance, with +split_k as this MIOpen wants it": suffix.sum(),
        "get the nearest instance that runs (not measured)": (stale["basis"] == NOT_MEASURED).sum(),
        "found no replacement that is safe and known to run": (stale["basis"] == "").sum(),
    }
    if len(stale):
        listed = "; ".join(f"{count:,} {text}" for text, count in parts.items() if count)
        yield f"Of the {len(stale):,} stale, {listed}."


def _unknown(result: Audited) -> Iterator[str]:
    if result.doubt:
        yield (
            f"Since {result.doubt}, what does not fit ({count_entries(result.beyond.sum())}) is "
            "unknown and is not rewritten. To decide, scan the install that reads it, with its "
            'headers, as in ckx.scan("/opt/rocm"), and audit against that.'
        )
    rows = result.frame[(result.frame["status"] == "unknown") & ~result.beyond]
    # Reasons that differ only in their numbers are one kind.
    kinds = rows["reason"].astype(str).str.replace(r"\d[\d,]*|'.*'", "", regex=True)
    counts = kinds.value_counts()
    for kind, count in counts.head(_MOST_REASONS).items():
        first = rows[kinds == kind].iloc[0]
        place = (
            f"line {first['line']}" if count == 1 else f"{count:,} entries, as line {first['line']}"
        )
        yield f"Unknown ({place}): {first['reason'].removesuffix('.')}."
    if rest := counts.iloc[_MOST_REASONS:].sum():
        yield f"Unknown for other reasons, which the frame has: {count_entries(rest)}."


def _cautions(result: Audited) -> Iterator[str]:
    frame = result.frame
    if large := result.found.large.sum():
        yield (
            f"Caution: in {count_entries(large)} a tensor has, or by its key may have, more than "
            f"2^31 elements, and {LARGE_TENSOR_RISK}. Such a kernel is never proposed. Valid "
            f"entries that name one: {result.found.unsplit.sum():,}."
        )
    if result.version is None and frame["solver"].astype(str).str.contains("GroupBwd|Wrw").any():
        yield (
            "Neither the catalogue nor the file's name states a MIOpen version, so whether a name "
            "needs +split_k is not checked."
        )


def _better_fit(result: Audited, others: Sequence[Audited]) -> Iterator[str]:
    for other in others:
        stale = other.count(*STALE)
        if stale < result.count(*STALE) and other.count("valid") > result.count("valid"):
            left = f"{stale:,}" if stale else "none"
            yield (
                f"{other.catalog.name} fits this file better, with {left} stale. It stands for "
                f"{release_of(other.catalog)}. A repair is only for a move to "
                f"{release_of(result.catalog)}."
            )


def written(kernels: "pd.Series[str]", splits: "pd.Series[int]") -> "pd.Series[str]":
    """As a perf-db has them."""
    return kernels.astype("string") + ("+" + splits.astype("string")).fillna("")


def _stale_kernels(result: Audited) -> Table:
    """The kernels with the most stale entries, of each status in turn, by their first entry.

    Those that only the catalogue's `doubt` keeps from being stale are among them.
    """
    stale = result.frame[result.frame["status"].isin(STALE) | result.beyond]
    sizes = stale.groupby(["status", "kernel"], observed=True)["line"].transform("size")
    firsts = stale.assign(entries=sizes).drop_duplicates(["status", "kernel"])
    firsts = firsts.sort_values("entries", ascending=False, kind="stable")
    turns = firsts.groupby("status", observed=True).cumcount()
    shown = firsts.loc[turns.sort_values(kind="stable").index[:_MOST_KERNELS]]
    shown = shown.assign(
        kernel=written(shown["kernel"], shown["split_k"].where(shown["entries"] == 1)),
        replacement=written(shown["replacement"], shown["replacement_split_k"]),
    ).sort_values("status", kind="stable")
    rows = [
        (
            f"{row['entries']:,}",
            row["status"],
            row["kernel"],
            f"{'As on line' if row['entries'] > 1 else 'Line'} {row['line']}: "
            + row["reason"].removeprefix(f"{result.doubt}; "),
            *(
                row["replacement"] * (row["basis"] == each)
                for each in (SAME_INSTANCE, NOT_MEASURED)
            ),
        )
        for row in shown.to_dict("records")
    ]
    rest = f"{len(rows)} of {len(firsts):,} kernels. All are in the frame."
    return Table("", _STALE_KERNELS, rows, rest * (len(firsts) > len(rows)))


def _counts(frame: pd.DataFrame) -> str:
    counts = frame["status"].value_counts()
    listed = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    total = count_entries(len(frame)).replace(" ", " CK ")
    return f"{listed}, of {total}." if listed else f"{total}."


def summary(
    result: Audited, others: Sequence[Audited], source: Source, gpu: Gpu, copy: Path | None
) -> Answer:
    frame = result.frame
    against = f"against {title_of(result.catalog)} on {gpu.name}"
    lines: list[Part] = [*_better_fit(result, others), *_cautions(result), *_repairs(frame)]
    lines += [*_unknown(result), _stale_kernels(result)]
    if copy:
        changed = count_entries((frame["replacement"] != "").sum())
        lines.append(
            f"Wrote {copy}, with {changed} changed. MIOpen opens it only uncompressed, in "
            "MIOPEN_USER_DB_PATH (by default ~/.config/miopen), and under the name of its own "
            "perf-db there, such as gfx942130.HIP.<version>.udb.txt."
        )
    return Answer(f"{source.path.name}, {against}: {_counts(frame)}", lines)


def summary_of_several(frame: pd.DataFrame, answers: Sequence[Answer]) -> Answer:
    parts = [
        part for each in answers for part in (Table(each.conclusion[:-1], (), ()), *each.parts)
    ]
    return Answer(f"{len(answers):,} perf-dbs: {_counts(frame)}", parts)
