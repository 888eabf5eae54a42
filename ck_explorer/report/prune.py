"""A pruning in words."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import pandas as pd

from ck_explorer.analysis.prune import pruning
from ck_explorer.analysis.prune.pruning import Decisions, LibraryPruning
from ck_explorer.analysis.prune.source_lines import is_filtered
from ck_explorer.catalog.catalog import Catalog, is_binary_scan, title_of
from ck_explorer.io.wording import counted, file_and_line, percent
from ck_explorer.report.answer import Answer, CautionNote, Part
from ck_explorer.report.cautions import unknown_advice
from ck_explorer.report.rivals import other_releases, rivals_sentence
from ck_explorer.report.table import Column, Table, first_of
from ck_explorer.timings.groups import usable

_MOST_LISTED = 5
_KERNELS = (
    Column("Wins", "number", "  won {}"),
    Column("Could run", "number", " of {}"),
    Column("Why", "word", ", {}:"),
    Column("Kernel", "code", " {}"),
    Column("", "prose", "\n    {}", under=True),
)


def pruning_answer(
    result: LibraryPruning, timings: pd.DataFrame, catalog: Catalog, left_out: Sequence[str]
) -> Answer:
    """Sum up a pruning. `left_out` names the releases whose timings it did not use."""
    frame = result.decisions.frame
    parts: list[Part] = [
        *_decisions(result),
        f"The catalogue is {title_of(catalog)}.",
        other_releases(left_out),
        *_kernels("Keep", frame[frame["decision"] == pruning.KEEP]),
        *_kernels("Remove", frame[frame["decision"] == pruning.REMOVE]),
        *_source(result.decisions, catalog),
        *_unjudged(result, catalog),
        *_scope(timings),
    ]
    return Answer(_conclusion(result), parts)


def _conclusion(result: LibraryPruning) -> str:
    decisions = result.decisions
    is_kept = result.cover.chosen[result.evidence.contests.unit_of_kernel]
    took_part = result.evidence.took_part | is_kept
    problems = counted(result.evidence.contests.problem_count, "measured problem")
    sentence = (
        f"Keep {decisions.kept:,} of the {counted(int(took_part.sum()), 'kernel')} that took part "
        f"in {problems}."
    )
    if decisions.loss is None:
        return sentence
    return (
        f"{sentence} No problem then loses more than {percent(decisions.loss)} "
        f"(tolerance {percent(decisions.tolerance)})."
    )


def _decisions(result: LibraryPruning) -> Iterator[str]:
    contests, cover = result.evidence.contests, result.cover
    winners_only = int((~contests.is_swept[contests.times["contest"].unique()]).sum())
    if winners_only:
        lack = f"no runner-up for {counted(winners_only, 'winner')}"
        if result.decisions.loss is None:
            lack = "only winners"
        yield (
            f"The timings have {lack}, so the loss from removing a winner is unknown, and those "
            "stay whatever the tolerance."
        )
    if cover.minimal:
        yield "No smaller set of kernels serves these problems as well."
    else:
        yield (
            f"The set is not proven minimal within the time limit: at least {cover.least:,} "
            "kernels are needed. Raise `time_limit` to close the gap."
        )
    reasons = result.decisions.frame["reason"].value_counts()
    if count := reasons[pruning.LAST_SUPPORT]:
        yield f"The set has {counted(count, 'kernel')} only so that each problem keeps one."
    sentence = f"You can remove {counted(reasons[pruning.NEVER_WINS], 'kernel')} with no win"
    if count := reasons[pruning.OTHERS_SUFFICE]:
        sentence += f", and {count:,} with wins only where another is close enough"
    yield f"{sentence}."
    if count := reasons[pruning.FALL_BACK]:
        yield (
            f"Also keep {counted(count, 'generic fall-back instance')}, for the odd or huge sizes "
            "that the others refuse."
        )


def _kernels(title: str, kernels: pd.DataFrame) -> Iterator[Table]:
    rows = []
    for row in kernels.head(_MOST_LISTED).to_dict("records"):
        words = [
            str(row[name]) for name in ("direction", "data_type", "layout") if pd.notna(row[name])
        ]
        if pd.notna(row["defined_in"]):
            words.append(file_and_line(PurePath(row["defined_in"]).name, row["line"]))
        name = row["kernel"] if pd.notna(row["kernel"]) else row["id"]
        could_run = f"{row['could_run']:,}" if pd.notna(row["could_run"]) else ""
        rows.append((f"{row['wins']:,}", could_run, row["reason"], name, ", ".join(words)))
    if rows:
        yield Table(title, _KERNELS, rows, first_of(len(rows), len(kernels), "`frame`"))


def _source(decisions: Decisions, catalog: Catalog) -> Iterator[Part]:
    lines = decisions.lines
    if len(lines):
        yield (
            f"You can delete {lines['deletable'].sum():,} of the "
            f"{counted(len(lines), 'source line')} that define the removed instances. See `lines`."
        )
    if shared := int((lines["staying"] > 0).sum()):
        yield CautionNote(
            f"Instances that stay still need {counted(shared, 'source line')} of those."
        )
    if (decisions.frame["decision"] == pruning.REMOVE).any():
        if is_binary_scan(catalog):
            yield "A binary states no source line. To see the lines that can go, scan a checkout."
        elif is_filtered(catalog):
            yield CautionNote(
                "The catalogue is filtered, so no line is known to be safe to delete."
            )
    if len(duplicates := decisions.duplicates):
        yield (
            f"The catalogue has {counted(len(duplicates), 'repeated registration')}, "
            f"{duplicates['built_twice'].sum():,} of them built twice. See `duplicates`."
        )
    if len(unoffered := decisions.unoffered):
        yield (
            f"CMake builds {counted(len(unoffered), 'registration')} in "
            f"{counted(unoffered['file'].nunique(), 'file')} that no factory offers. "
            "See `unoffered`."
        )
    if len(twins := decisions.twins):
        sentence = (
            f"The specialization of {counted(len(twins), 'instance')} changes nothing, and the "
            "same instance exists with Default"
        )
        if differing := int((~twins["same_on_rdna"]).sum()):
            sentence += f", though {differing:,} of them differ on GPUs with waves of 32"
        yield f"{sentence}. See `twins`."


def _unjudged(result: LibraryPruning, catalog: Catalog) -> Iterator[Part]:
    frame, evidence = result.decisions.frame, result.evidence
    reasons = frame["reason"].value_counts()
    other_signatures = len(catalog) - int(frame["id"].notna().sum())
    yield (
        f"Pruning leaves alone {counted(other_signatures, 'instance')} of other signatures, and "
        f"{reasons[pruning.UNMEASURED]:,} that took part in no measurement."
    )
    if evidence.unclear_contests:
        yield (
            "Some instance's support is unknown on "
            f"{counted(evidence.unclear_contests, 'problem')}. An unknown verdict counts against "
            f"no instance. {unknown_advice(catalog)}"
        )
    if count := reasons[pruning.SUPPORT_UNKNOWN]:
        yield f"It also leaves {counted(count, 'instance')} not known to run any measured problem."
    if outside := evidence.contests.outside:
        yield (
            f"The catalogue lacks {counted(len(outside), 'timed kernel')}. Those are pruned by "
            "name, and have no source line."
        )
    if count := evidence.contests.names_of_other_version:
        yield CautionNote(
            f"The catalogue prints {counted(count, 'logged name')} differently or not at all. If "
            "the timings are of another CK version, an instance may have no win only because that "
            "version lacked it."
        )
    if evidence.unjudged_contests:
        yield (
            f"Support cannot be judged on {counted(evidence.unjudged_contests, 'problem')}, whose "
            "sizes or GPU are not stated or have no rules, so only a measured time counts there."
        )


def _scope(timings: pd.DataFrame) -> Iterator[str]:
    if flagged := int(timings["flag"].notna().sum()):
        yield f"Pruning leaves out {counted(flagged, 'flagged row')}."
    yield f"Wins and losses are among CK's kernels. {rivals_sentence(timings)}"
    gpus = ", ".join(map(str, timings["gpu"][usable(timings)].dropna().unique()))
    where = f" on {gpus}" if gpus else ""
    yield f"The result holds for the measured problems{where}. Other sizes and GPUs may need more."
