"""The audit of a MIOpen perf-db, or of aiter's tuned tables, in words."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ck_explorer.analysis.audit.aiter_tables import TableAudit
from ck_explorer.analysis.audit.perf_db_audit import PerfDbAudit, with_split_k
from ck_explorer.analysis.audit.repair import Repair
from ck_explorer.analysis.audit.statuses import NOT_MEASURED, SAME_INSTANCE, STALE, STATUSES
from ck_explorer.catalog.catalog import release_of, title_of
from ck_explorer.report.answer import Answer, CautionNote, Part
from ck_explorer.report.table import Column, Table, first_of

_MOST_REASONS, _MOST_KERNELS = 4, 6
_STALE_KERNELS = (
    Column("Entries", "number", "  {}"),
    Column("Status", "status", " {}:"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
    Column("Replacement", "code", "\n    Replacement: {}", under=True),
    Column("Replacement, not measured", "code", "\n    Replacement, not measured: {}", under=True),
)
_STALE_ROWS = (
    Column("Place", "word", "  {},"),
    Column("Status", "status", " {}:"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
)


def count_entries(number: int, kind: str = "") -> str:
    noun = "entry" if number == 1 else "entries"
    return f"{number:,} {kind} {noun}" if kind else f"{number:,} {noun}"


def status_counts(frame: pd.DataFrame, kind: str = "CK") -> str:
    """Write a phrase such as "4 CK entries: 3 valid, 1 removed"."""
    counts = frame["status"].value_counts()
    listed = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])
    total = count_entries(len(frame), kind)
    return f"{total}: {listed}" if listed else total


def perf_db_answer(result: PerfDbAudit, name: str, repair: Repair | None, target: str) -> Answer:
    """Sum up the audit of the file `name`. `target` is where a repair, if any, was written."""
    conclusion = (
        f"Against {title_of(result.catalog)} on {result.gpu.name}, {name} has "
        f"{status_counts(result.frame)}."
    )
    parts: list[Part] = [
        _better_fit(result),
        *_cautions(result),
        _replacements(result.frame),
        *_unknown(result),
        _stale_kernels(result),
    ]
    if repair:
        parts += _written(repair, target)
    elif (result.frame["replacement"] != "").any():
        parts.append(
            "To make the replacements, name the perf-db to write: `repaired`=PATH in Python, or "
            "--repaired PATH in the command. It keeps any entries that it already has."
        )
    return Answer(conclusion, parts)


def combined_answer(frame: pd.DataFrame, answers: Sequence[Answer]) -> Answer:
    """Put the answers about several files under one conclusion."""
    parts: list[Part] = []
    for answer in answers:
        heading = Table(answer.conclusion.removesuffix("."), (), ())
        parts += [heading, *answer.parts]
    return Answer(f"{len(answers):,} files have {status_counts(frame)}.", parts)


def tables_answer(result: TableAudit, names: Sequence[str]) -> Answer:
    """Sum up the audit of aiter's tuned tables of these names."""
    frame = result.frame
    subject = f"{names[0]} has" if len(names) == 1 else f"{len(names):,} tables have"
    where = f" on {result.gpu.name}" if result.gpu else ""
    conclusion = f"Against {result.catalog.name}{where}, {subject} {status_counts(frame, kind='')}."
    parts: list[Part] = []
    if (frame["status"] == "duplicate").any():
        parts.append(
            CautionNote(
                "aiter will not start while two of the tables that it merges have a row with one "
                "key. Delete one row of each such pair."
            )
        )
    if (frame["status"] == "removed").any():
        parts.append("Tune the shapes of the removed kernels again, with the aiter that will run.")
    if result.gpu is None and len(frame):
        gpus = frame[["arch", "cus"]].drop_duplicates().itertuples(index=False)
        listed = ", ".join(
            f"{cus} CUs" if pd.isna(arch) else f"{arch} with {cus} CUs" for arch, cus in gpus
        )
        parts.append(f"The rows are for {listed}. Name your GPU to find those that it never uses.")
    parts.append(_stale_rows(frame, shows_file=len(names) > 1))
    is_unknown = frame["status"] == "unknown"
    for reason, count in frame["reason"][is_unknown].astype(str).value_counts().items():
        parts.append(f"The status of {count_entries(count)} is unknown: {reason}.")
    return Answer(conclusion, parts)


def _stale_rows(frame: pd.DataFrame, shows_file: bool) -> Table:
    """List the first stale entries of aiter's tables, taking each status in turn."""
    stale = frame[frame["status"].isin(STALE)]
    rank_in_status = stale.groupby("status", observed=True).cumcount()
    shown = stale.loc[rank_in_status.sort_values(kind="stable").index[:_MOST_KERNELS]]
    rows = []
    for row in shown.sort_values("status", ascending=False, kind="stable").to_dict("records"):
        place = f"{row['file']}, line {row['line']}" if shows_file else f"Line {row['line']}"
        kernel = row["kernel"] if pd.notna(row["kernel"]) else ""
        rows.append((place, row["status"], kernel, row["reason"]))
    return Table("", _STALE_ROWS, rows, first_of(len(rows), len(stale)))


def damaged_keys(result: PerfDbAudit) -> str:
    damaged = result.damaged
    first_cause = damaged["reason"].iloc[0]
    return f"{count_entries(len(damaged))} with a damaged key stayed unknown. {first_cause}"


def _better_fit(result: PerfDbAudit) -> str:
    other = result.better_fit
    if other is None:
        return ""
    return (
        f"{title_of(other.catalog)} fits this file better, with "
        f"{count_entries(other.count(*STALE), 'stale')}. Repair the file only for a move to "
        f"{release_of(result.catalog)}."
    )


def _cautions(result: PerfDbAudit) -> Iterator[Part]:
    if result.large_tensors:
        yield CautionNote(
            f"A tensor is too large for the kernel's 32-bit offsets in "
            f"{count_entries(result.large_tensors)}. Tune those problems again on the new MIOpen."
        )
    solvers = result.frame["solver"].astype(str)
    if result.version is None and solvers.str.contains("GroupBwd|Wrw").any():
        yield (
            "Neither the catalogue nor the file's name states a MIOpen version, so whether a name "
            "needs +split_k is not checked."
        )


def _replacements(frame: pd.DataFrame) -> str:
    stale = frame[frame["status"].isin(STALE)]
    keeps_instance = stale["basis"] == SAME_INSTANCE
    keeps_name = stale["replacement"].astype(object) == stale["kernel"].astype(object)
    outcomes = {
        "the same instance's new name": keeps_instance & ~keeps_name,
        "the same name, with +split_k as this MIOpen wants it": keeps_instance & keeps_name,
        "the nearest instance that runs (not measured)": stale["basis"] == NOT_MEASURED,
    }
    sentences = [
        f"A repair gives {count_entries(rows.sum())} {text}."
        for text, rows in outcomes.items()
        if rows.any()
    ]
    if unrepaired := int((stale["basis"] == "").sum()):
        sentences.append(
            f"No instance is safe and known to run for {count_entries(unrepaired, 'stale')}."
        )
    return " ".join(sentences)


def _unknown(result: PerfDbAudit) -> Iterator[str]:
    is_unknown = (result.frame["status"] == "unknown").to_numpy()
    if doubt := result.doubt:
        is_unknown = is_unknown & ~doubt.entries
        yield (
            f"The catalogue cannot judge {count_entries(doubt.entries.sum())}, since "
            f"{doubt.cause}. A repair leaves them as they are. To decide, audit against the "
            "install that will read them, such as /opt/rocm."
        )
    rows = result.frame[is_unknown]
    # Reasons that differ only in their numbers or quoted values are of one kind.
    kinds = rows["reason"].astype(str).str.replace(r"\d[\d,]*|'.*'", "", regex=True)
    counts = kinds.value_counts()
    for kind, count in counts.head(_MOST_REASONS).items():
        first = rows[kinds == kind].iloc[0]
        subject = f"Line {first['line']} is"
        if count > 1:
            subject = f"{count:,} entries, such as line {first['line']}, are"
        yield f"{subject} unknown: {first['reason'].removesuffix('.')}."
    if rest := counts.iloc[_MOST_REASONS:].sum():
        yield f"The frame has the reasons of {count_entries(rest, 'more unknown')}."


def _stale_kernels(result: PerfDbAudit) -> Table:
    """List the kernels with the most stale or doubted entries, taking each status in turn."""
    is_listed = result.frame["status"].isin(STALE)
    if result.doubt:
        is_listed |= result.doubt.entries
    stale = result.frame[is_listed]
    sizes = stale.groupby(["status", "kernel"], observed=True)["line"].transform("size")
    kernels = stale.assign(entries=sizes).drop_duplicates(["status", "kernel"])
    kernels = kernels.sort_values("entries", ascending=False, kind="stable")
    rank_in_status = kernels.groupby("status", observed=True).cumcount()
    shown = kernels.loc[rank_in_status.sort_values(kind="stable").index[:_MOST_KERNELS]]
    shown = shown.assign(
        kernel=with_split_k(shown["kernel"], shown["split_k"].where(shown["entries"] == 1)),
        replacement=with_split_k(shown["replacement"], shown["replacement_split_k"]),
    )
    repeated_cause = f"{result.doubt.cause}; " if result.doubt else ""
    rows = []
    for row in shown.sort_values("status", kind="stable").to_dict("records"):
        place = "As on line" if row["entries"] > 1 else "Line"
        reason = f"{place} {row['line']}: {row['reason'].removeprefix(repeated_cause)}"
        same = row["replacement"] if row["basis"] == SAME_INSTANCE else ""
        nearest = row["replacement"] if row["basis"] == NOT_MEASURED else ""
        rows.append((f"{row['entries']:,}", row["status"], row["kernel"], reason, same, nearest))
    return Table("", _STALE_KERNELS, rows, first_of(len(rows), len(kernels)))


def _written(repair: Repair, target: str) -> Iterator[str]:
    if repair.kept:
        yield (
            f"{target} kept its {count_entries(repair.kept)} and gained {repair.gained:,} that it "
            f"lacked, {repair.replaced:,} of them repaired."
        )
        return
    yield f"The copy {target} was written, with {count_entries(repair.replaced)} repaired."
    yield (
        "MIOpen opens a perf-db only uncompressed, in MIOPEN_USER_DB_PATH (by default "
        "~/.config/miopen), and under its own name, such as gfx942130.HIP.<version>.udb.txt."
    )
