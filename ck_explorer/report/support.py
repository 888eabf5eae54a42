"""The answer of `support` and `why`: what runs, what to change, and why the others do not run."""

from collections.abc import Hashable, Iterator, Mapping

import pandas as pd

from ck_explorer.analysis.support_counts import (
    UNMATCHED_STEPS,
    funnel,
    matching_count,
    unknown_count,
)
from ck_explorer.analysis.why import Change, Why
from ck_explorer.catalog.availability import is_registered
from ck_explorer.catalog.catalog import Catalog, library_of, release_of
from ck_explorer.formats.labels import label_with_types
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import ConvProblem, GemmProblem, MoeProblem, Problem
from ck_explorer.report.answer import Answer, Part
from ck_explorer.report.cautions import built_in_notes, caution_notes, missing_source_advice
from ck_explorer.report.table import Column, Table, first_of
from ck_explorer.rules.support.checks import UNDECIDED
from ck_explorer.rules.support.status import Status, is_in_build

#: Up to this many instances are all listed. Of more, only `_MOST_LISTED` are.
_FEW_INSTANCES = 12
_MOST_LISTED = 8
#: A change of the problem belongs in the conclusion only if no more instances than this run it.
_FEW_RUNNING = 25

_REFUSAL_COLUMNS = (
    Column("Instances", "number", "{:>6}"),
    Column("First rule that fails", "word", " {}."),
    Column("Most often", "prose", " Most often: {}"),
    Column("", "prose", "\n       {}", under=True),
)
_INSTANCE_COLUMNS = (
    Column("Id", "word", "  {}:"),
    Column("Status", "status", " {}"),
    Column("Instance", "prose", ": {}"),
    Column("", "code", "\n    {}", under=True),
    Column("It passes with", "code", "\n    It passes with {}", under=True),
)
_FUNNEL_COLUMNS = (
    Column("Rule", "word"),
    Column("Removed", "number"),
    Column("Remaining", "number"),
    Column("Most often"),
)

_Row = Mapping[Hashable, object]


def support_answer(why: Why) -> Answer:
    changes = change_sentences(why)
    conclusion = count_sentence(why)
    if changes and why.tally.runs <= _FEW_RUNNING:
        conclusion += f" {changes.pop(0)}"
    asked = f"The problem is {_problem_text(why.problem)}, with split-K {_split_k(why.split_k)}."
    parts = [*changes, *support_notes(why), asked, _instance_table(why)]
    if why.tally.matching > _FEW_INSTANCES:
        parts.append(_refusal_table(why.verdicts))
    return Answer(conclusion, parts)


def count_sentence(why: Why) -> str:
    """Say how many of the matching instances can run the problem."""
    tally, this = why.tally, f"this {_noun(why.problem)}"
    where = f"{why.gpu.name} ({_version(why.catalog)})"
    if not tally.matching:
        return _none_match(why, this, where)
    matching = counted(tally.matching, "matching instance")
    if not tally.unknown:
        return f"{tally.runs:,} of {matching} can run {this} on {where}{_by_interface(why)}."
    if not tally.runs:
        if tally.unknown < tally.matching:
            matching = f"{tally.unknown:,} of {matching}"
        return f"It is unknown whether {matching} can run {this} on {where}."
    return (
        f"{tally.runs:,} of {matching} can run {this} on {where}{_by_interface(why)}. "
        f"For {tally.unknown:,} more, that is unknown."
    )


def change_sentences(why: Why) -> list[str]:
    return [_change_sentence(change) for change in why.changes]


def support_notes(why: Why) -> list[Part]:
    """List what the count leaves unsaid: cautions, build options, edits and unknown verdicts."""
    notes = caution_notes(why.cautions)
    for option, count in why.needed_options.items():
        notes.append(
            f"{counted(count, 'more instance')} would run the problem with the CMake option "
            f"{option}, which is off by default for {why.gpu.arch}."
        )
    if why.tally.faulty:
        notes.append(
            f"{counted(why.tally.faulty, 'instance')} would have no working kernel on "
            f"{why.gpu.arch}, whatever CK's check says."
        )
    if edited := int((~is_registered(why.catalog)).sum()):
        notes.append(
            f"The answer includes {counted(edited, 'edited instance')}, which you would have to "
            "compile yourself."
        )
    if why.tally.unknown:
        notes += _unknown_notes(why)
    return notes + built_in_notes(why.catalog)


def _unknown_notes(why: Why) -> Iterator[str]:
    unknown = why.verdicts[why.verdicts["status"] == Status.UNKNOWN]
    accepted = unknown[unknown["verdict"] == "yes"]
    if len(accepted):
        yield (
            f"CK's check accepts the problem for {counted(len(accepted), 'unknown instance')}, but "
            f"for each, {accepted['build_reason'].iloc[0]}."
        )
    estimates = unknown["likely"].dropna()
    share = f"{(estimates == 'yes').sum():,} of {counted(len(estimates), 'unknown instance')}"
    if isinstance(why.problem, MoeProblem):
        yield f"The tile divides the problem's N and K, as CK requires, for {share}."
    elif len(estimates):
        yield f"The nearest known revision of CK would accept the problem for {share}."
    if advice := missing_source_advice(why.catalog):
        yield advice


def funnel_answer(steps: pd.DataFrame) -> Answer:
    """Conclude from the frame of `support_funnel`."""
    rows = [
        (str(step), f"{removed:,}", f"{remaining:,}", reason)
        for step, removed, remaining, reason in steps.drop(index="all").itertuples()
    ]
    runs, matching = steps["remaining"].iloc[-1], matching_count(steps)
    conclusion = f"{runs:,} of {counted(matching, 'matching instance')} can run the problem."
    if unknown := unknown_count(steps):
        conclusion += f" For {unknown:,} more, that is unknown."
    return Answer(conclusion, [Table("", _FUNNEL_COLUMNS, rows)])


def _noun(problem: Problem) -> str:
    if isinstance(problem, ConvProblem):
        return "convolution"
    return "GEMM" if isinstance(problem, GemmProblem) else "MoE stage"


def _problem_text(problem: Problem) -> str:
    """A convolution's own text is a find-db key, which states every size but is hard to read."""
    if isinstance(problem, ConvProblem):
        return f"{label_with_types(problem)} ({problem})"
    return str(problem)


def _split_k(split_k: int) -> str:
    return str(split_k) if split_k >= 1 else "left to CK"


def _version(catalog: Catalog) -> str:
    rocm = release_of(catalog).rocm
    return f"ROCm {rocm}" if rocm else catalog.name


def _by_interface(why: Why) -> str:
    """Split the count where some of CK's older convolution classes, with no groups, are in it."""
    runs = why.verdicts["runs"].to_numpy(dtype=bool, na_value=False)
    ungrouped = int((why.catalog.instances["family"][runs] == "conv").sum())
    if ungrouped in (0, why.tally.runs):
        return ""
    return f": {why.tally.runs - ungrouped:,} grouped and {ungrouped:,} non-grouped"


def _none_match(why: Why, this: str, where: str) -> str:
    if why.emptying_filters:
        filters = " ".join(
            f"{name}={_typed(value)}" for name, value in why.emptying_filters.items()
        )
        return f"The filter {filters} removes every instance that matches {this} on {why.gpu.name}."
    if absent := why.tally.not_built + why.tally.optional:
        return (
            f"No matching instance can run {this} on {where}: the build for that GPU leaves out "
            f"the {counted(absent, 'instance')} with its signature."
        )
    name, count = why.catalog.name, len(why.catalog)
    if count < len(library_of(why.catalog).ids) or count <= _FEW_INSTANCES:
        return f"No selected instance of {name} has the signature of {this}."
    return f"No instance of {name} has the signature of {this}."


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _change_sentence(change: Change) -> str:
    return f"With {change.fix}, {counted(change.after, 'instance')} could run the problem."


def _refusal_table(verdicts: pd.DataFrame) -> Table:
    """Count the matching instances that do not run, by the first rule that they fail."""
    matching = verdicts[is_in_build(verdicts["status"])]
    located = matching[matching["place"] != ""].drop_duplicates("reason")
    grounds = {row["reason"]: _grounds(row) for row in located.to_dict("records")}
    rows = []
    for step, removed, _, reason in funnel(matching).itertuples():
        if step not in ("all", *UNMATCHED_STEPS):
            label = f"unknown, {step}" if step in UNDECIDED else str(step)
            rows.append((f"{removed:,}", label, reason, grounds.get(reason, "")))
    return Table(
        "Why the other matching instances do not run" if rows else "", _REFUSAL_COLUMNS, rows
    )


def _instance_table(why: Why) -> Table:
    """List all of a few instances. Of many, list those that run, or else the nearest."""
    verdicts = why.verdicts
    listed = verdicts[verdicts["status"] != Status.OTHER_SIGNATURE]
    if len(listed) > _FEW_INSTANCES and why.tally.matching:
        listed = listed[listed["status"] != Status.NOT_BUILT]
    title, most = "Each instance", _FEW_INSTANCES
    if listed.empty:
        listed = verdicts.drop_duplicates("reason").head(3)
        title = "Why some instances do not match" if len(listed) else ""
    elif len(listed) <= _FEW_INSTANCES:
        listed = listed.iloc[(listed["status"] != Status.RUNS).argsort(kind="stable")]
    elif why.tally.runs:
        title, most = "Instances that run the problem", _MOST_LISTED
        listed = listed[listed["status"] == Status.RUNS]
        is_ungrouped = why.catalog.instances["family"][listed.index] == "conv"
        listed = listed.iloc[is_ungrouped.argsort(kind="stable")]
    else:
        title, most = "Instances that come nearest to running", _MOST_LISTED
        listed = _nearest_first(listed)
    shown = listed.head(most)
    names = why.catalog.instances["type_string"][shown.index].astype("string").fillna("")
    rows = [
        (str(instance_id), str(row["status"]), _explanation(row), name, str(row["fix"]))
        for (instance_id, row), name in zip(shown.to_dict("index").items(), names, strict=True)
    ]
    return Table(title, _INSTANCE_COLUMNS, rows, first_of(most, len(listed)))


def _nearest_first(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Sort by how little stands in the way. Instances that repeat another's reasons come last."""
    distance = pd.DataFrame(
        {
            "repeats": verdicts.duplicated(["all_reasons", "status"]),
            "refused": verdicts["verdict"] == "no",
            "has_no_fix": verdicts["fix"] == "",
            "failed_rules": verdicts["all_rules"].astype(str).str.count(","),
        }
    )
    return verdicts.loc[distance.sort_values(list(distance.columns)).index]


def _explanation(row: _Row) -> str:
    clauses = (str(row["all_reasons"]), str(row["build_reason"]).rstrip("."))
    reasons = "; ".join(filter(None, clauses))
    return ". ".join(filter(None, (reasons, _grounds(row))))


def _grounds(row: _Row) -> str:
    """Say where in the source a verdict was decided, or what its estimate is."""
    if row["likely"] in ("yes", "no"):
        return f"The likely verdict is {row['likely']}"
    if row["condition"] and str(row["condition"]) not in str(row["reason"]):
        return f"CK needs {row['condition']}, at {row['place']}"
    return f"See {row['place']}" if row["place"] else ""
