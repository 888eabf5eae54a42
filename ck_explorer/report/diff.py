"""A diff in words, or as Markdown for a pull request: worst first, and once for each source row."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ck_explorer.analysis.diff.changes import CatalogDiff, DiffTables
from ck_explorer.analysis.diff.classes import RENAMES
from ck_explorer.analysis.diff.coverage import changed_coverage
from ck_explorer.catalog.catalog import stands_for
from ck_explorer.io.wording import counted, file_and_line
from ck_explorer.report.answer import Answer, Part
from ck_explorer.report.paragraphs import markdown_code
from ck_explorer.report.problem_labels import problem_labels
from ck_explorer.report.table import Column, Table
from ck_explorer.rules.lint.rules import ADVICE, ERROR, NOT_CHECKED, UNUSABLE

_MOST_LISTED, _MOST_IN_MARKDOWN = 5, 25
#: A pull request's comment has a limit on its size.
_LONGEST_IN_MARKDOWN = 400
_COLUMNS = Column("", "code", "  {}:"), Column("", "prose", " {}", under=True)
_FINDING_TITLES = {
    ERROR: "New lint errors",
    UNUSABLE: "Newly unusable on the GPU, by lint",
    ADVICE: "New advice from lint",
}
_AVAILABILITY_TITLES = {
    "lost": "No longer available on some GPU",
    "gained": "Newly available",
    "registration": "Moved to another file or function, or registered more or less often",
}
#: An item is a place or a problem, and what happened to it.
_Item = tuple[str, str]


@dataclass(frozen=True)
class _Section:
    title: str
    #: The first items, and the number that there are in all.
    items: list[_Item]
    total: int

    def table(self, most: int, folded: bool = False) -> Table:
        rest = f"and {self.total - most:,} more" if self.total > most else ""
        return Table(self.title, _COLUMNS, self.items[:most], rest, folded)


def _section(title: str, items: list[_Item]) -> _Section:
    return _Section(title, items[:_MOST_IN_MARKDOWN], len(items))


class DiffReport:
    """The sections of a diff, from which both its answer and its Markdown are written."""

    def __init__(self, diff: CatalogDiff) -> None:
        self._title = " -> ".join(diff.changes.names)
        self._alarms = list(_compiler_alarms(diff.changes))
        if not diff.is_upgrade:
            self._alarms = [*_source_alarms(diff.changes), *self._alarms]
        self._counts = _instance_counts(diff)
        self._releases = stands_for((diff.old, diff.new))
        for_reviewers = [each for each in _for_reviewers(diff.changes) if each.total]
        for_users = [each for each in _for_users(diff.changes) if each.total]
        if diff.gpu and len(diff.changes.coverage):
            for_users.insert(0, _coverage(diff.changes.coverage, diff.gpu.name))
        # In a patch, what may be a mistake comes first. In a release, what its users get does.
        if diff.is_upgrade:
            self._sections = for_users + for_reviewers
        else:
            self._sections = for_reviewers + for_users
        if (unchecked := _not_checked(diff.changes)).total:
            self._sections.append(unchecked)
        self._notes = [*_renames(diff.changes), *_not_compared(diff)]

    def _conclusion(self, markdown: bool) -> str:
        if not self._alarms:
            return self._counts
        clauses = []
        for clause, place in self._alarms:
            clauses.append(f"{clause} ({markdown_code(place) if markdown else place})")
        return f"{'; '.join(clauses)}. In all, {self._counts}"

    def answer(self) -> Answer:
        parts: list[Part] = [self._releases]
        listed = 0
        for section in self._sections:
            parts.append(section.table(_MOST_LISTED, folded=listed >= _MOST_LISTED))
            listed += min(section.total, _MOST_LISTED)
        return Answer(f"{self._title}: {self._conclusion(markdown=False)}", [*parts, *self._notes])

    def markdown(self) -> str:
        lines = [f"### {markdown_code(self._title)}", "", self._conclusion(markdown=True)]
        for section in self._sections:
            items = [(place, _shortened(text)) for place, text in section.items]
            table = _Section(section.title, items, section.total).table(_MOST_IN_MARKDOWN)
            lines += ["", *table.markdown()]
        for note in self._notes:
            lines += ["", note]
        return "\n".join(lines)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_IN_MARKDOWN else f"{text[:_LONGEST_IN_MARKDOWN]}..."


def _file_name(path: object) -> str:
    return str(path).rpartition("/")[2]


def _source_alarms(changes: DiffTables) -> Iterator[tuple[str, str]]:
    """Yield the clauses of the first sentence, each with the first place that it is about."""
    errors = changes.findings[changes.findings["severity"] == ERROR]
    if len(errors):
        yield (
            f"new lint errors in {counted(errors['id'].nunique(), 'instance')}",
            errors["rule"].iloc[0],
        )
    if len(changes.unreadable):
        file, line, _ = changes.unreadable.iloc[0]
        place = file_and_line(_file_name(file), line)
        yield f"{counted(len(changes.unreadable), 'place')} can no longer be read", place
    checks = changes.headers[changes.headers["changes_check"].astype(bool)]
    if len(checks):
        place = _file_name(checks["file"].iloc[0]) + (" and others" if len(checks) > 1 else "")
        yield f"a support check changed in {counted(len(checks), 'header')}", place
    elif len(changes.headers):
        place = _file_name(changes.headers["file"].iloc[0])
        yield f"the code of {counted(len(changes.headers), 'header')} changed", place


def _compiler_alarms(changes: DiffTables) -> Iterator[tuple[str, str]]:
    for kinds, phrase in (
        (("new spills", "more spills"), "new or more register spills"),
        (("lost occupancy",), "lower occupancy"),
    ):
        rows = changes.resources[changes.resources["kind"].isin(kinds)]
        if len(rows):
            targets = ", ".join(sorted(rows["target"].unique()))
            yield f"{phrase} in {counted(rows['new_id'].nunique(), 'instance')}", targets


def _instance_counts(diff: CatalogDiff) -> str:
    changes = diff.changes
    unchanged = counted(len(changes.unchanged), "instance")
    if not diff.difference_count:
        return f"no difference in {unchanged}."
    counts = changes.frame["status"].value_counts(sort=False)
    verb = "was" if counts["removed"] == 1 else "were"
    sentence = (
        f"{counted(counts['removed'], 'instance')} {verb} removed, {counts['changed']:,} changed "
        f"and {counts['added']:,} added, and {len(changes.unchanged):,} kept their arguments"
    )
    if lost := int((changes.availability["kind"] == "lost").sum()):
        sentence += f". Some GPU no longer gets {counted(lost, 'instance')}"
    return f"{sentence}."


def _by_source_row(frame: pd.DataFrame, texts: "pd.Series[str]", key: str = "id") -> list[_Item]:
    """Give each source row one item, with the first text about it. A binary has no rows."""
    places = frame["file"] + ":" + frame["line"].astype("string")
    rows = pd.DataFrame({"place": places.fillna(texts), "text": texts, "id": frame[key]})
    totals = rows.groupby("place", sort=False).agg(
        text=("text", "first"), texts=("text", "nunique"), instances=("id", "nunique")
    )
    items = []
    for place, text, text_count, instances in totals.itertuples():
        remarks = []
        if instances > 1:
            remarks.append(f"{instances:,} instances")
        if text_count > 1:
            remarks.append(f"1 of {text_count:,} such notes on this row")
        remark = f" ({'; '.join(remarks)})" if remarks else ""
        items.append(("" if place == text else place, text + remark))
    return items


def _findings(changes: DiffTables, severity: str) -> _Section:
    findings = changes.findings
    rows = findings[(findings["severity"] == severity) & (findings["rule"] != NOT_CHECKED)]
    fixes = rows["fix"].astype("string").fillna("")
    texts = "[" + rows["rule"].astype("string") + "] " + rows["reason"].astype("string")
    texts += (" Fix: " + fixes).where(fixes != "", "")
    items = _by_source_row(rows, texts)
    return _section(f"{_FINDING_TITLES[severity]}, in {counted(len(items), 'row')}", items)


def _headers(title: str, headers: pd.DataFrame) -> _Section:
    items = [
        (file, f"included by {counted(count, 'instance')}")
        for file, count in zip(headers["file"], headers["instances"], strict=True)
    ]
    return _section(f"{title}, in {counted(len(items), 'header')}", items)


def _for_reviewers(changes: DiffTables) -> Iterator[_Section]:
    yield _findings(changes, ERROR)
    places = [(file_and_line(file, line), why) for file, line, why in changes.unreadable.to_numpy()]
    yield _section("Newly unreadable, so that instances may be missing or look removed", places)
    checks = changes.headers[changes.headers["changes_check"].astype(bool)]
    yield _headers("Changed support checks", checks)


def _for_users(changes: DiffTables) -> Iterator[_Section]:
    yield _findings(changes, UNUSABLE)
    for kind, rows in changes.resources.groupby("kind", observed=True):
        yield _resources(str(kind), rows)
    for kind, rows in changes.availability.groupby("kind", observed=True):
        title = f"{_AVAILABILITY_TITLES[str(kind)]}, {counted(len(rows), 'instance')}"
        yield _section(title, _by_source_row(rows, rows["change"]))
    yield _lost_signatures(changes.lost_signatures)
    yield _findings(changes, ADVICE)
    for status, rows in changes.frame.groupby("status", observed=True):
        yield _instances(str(status), rows)
    yield _headers(
        "Other changed code", changes.headers[~changes.headers["changes_check"].astype(bool)]
    )

    classes = changes.classes[~changes.classes["change"].isin(RENAMES)]
    items = [
        (name, f"{change}: {detail}" if detail else change)
        for name, change, detail in classes.to_numpy()
    ]
    yield _section(f"{counted(len(items), 'change')} to classes", items)


def _not_checked(changes: DiffTables) -> _Section:
    unchecked = changes.findings[changes.findings["rule"] == NOT_CHECKED]
    items = _by_source_row(unchecked, unchecked["reason"].astype("string"))
    return _section("Added or changed, and not fully checked by lint", items)


def _resources(kind: str, rows: pd.DataFrame) -> _Section:
    figures = {"vgpr_spills": "spilled VGPRs", "waves_per_simd": "waves per SIMD", "vgprs": "VGPRs"}
    items = []
    for row in rows.head(_MOST_IN_MARKDOWN).to_dict("records"):
        phrases = []
        for name, noun in figures.items():
            before, after = row[f"{name}_before"], row[f"{name}_after"]
            if pd.isna(after):
                continue
            phrases.append(f"{after} {noun}" if pd.isna(before) else f"{before} -> {after} {noun}")
        kernel = f"{row['new_id']} {row['kernel'] or ''}".rstrip()
        items.append((kernel, f"on {row['target']}, {', '.join(phrases)}"))
    title = f"{kind.capitalize()}, {counted(rows['new_id'].nunique(), 'instance')}"
    return _Section(title, items, len(rows))


def _lost_signatures(lost: pd.DataFrame) -> _Section:
    items = []
    for *signature, instances in lost.itertuples(index=False):
        words = " ".join(str(value) for value in signature if pd.notna(value))
        items.append((words, counted(instances, "instance")))
    return _section(f"{counted(len(lost), 'signature')} with no instance left", items)


def _instances(status: str, rows: pd.DataFrame) -> _Section:
    rows = rows.sort_values(["file", "line"], kind="stable")
    tiles = (" " + rows["tile"].astype("string")).fillna("")
    kernels = rows["template"].astype("string") + tiles
    texts = rows["differences"].where(rows["differences"] != "", kernels)
    items = _by_source_row(rows, texts, "old_id" if status == "removed" else "new_id")
    return _section(f"{counted(len(rows), 'instance')} {status}", items)


def _coverage(coverage: pd.DataFrame, gpu: str) -> _Section:
    """List the problems whose counts changed, the one with the smallest share left first."""
    rows = changed_coverage(coverage)
    share_left = (rows["after"] + rows["undecided_after"]) / rows["before"].clip(lower=0.5)
    worst = rows.loc[share_left.sort_values(kind="stable").index[:_MOST_IN_MARKDOWN]]
    items = []
    for label, row in zip(
        problem_labels(worst["problem"].tolist()), worst.to_dict("records"), strict=True
    ):
        before = _instance_count(row["before"], row["undecided_before"])
        after = _instance_count(row["after"], row["undecided_after"])
        items.append((label, f"{before} -> {after} instances run it"))
    return _Section(_coverage_title(coverage, gpu), items, len(rows))


def _instance_count(running: int, unknown: int) -> str:
    return f"{running:,} (and {unknown:,} unknown)" if unknown else f"{running:,}"


def _coverage_title(coverage: pd.DataFrame, gpu: str) -> str:
    # A gain or a loss is certain only if it holds however the unknown verdicts turn out.
    most_before = coverage["before"] + coverage["undecided_before"]
    most_after = coverage["after"] + coverage["undecided_after"]
    has_fewer = most_after < coverage["before"]
    outcomes = {
        ("loses its last instance", "lose their last instance"): has_fewer & (most_after == 0),
        ("loses instances", "lose instances"): has_fewer & (most_after > 0),
        ("gains instances", "gain instances"): most_before < coverage["after"],
        ("has unknown verdicts", "have unknown verdicts"): (
            coverage["undecided_before"] + coverage["undecided_after"] > 0
        ),
    }
    total = counted(len(coverage), "problem")
    clauses = []
    for (singular, plural), problems in outcomes.items():
        if count := int(problems.sum()):
            clauses.append(f"{count:,} of {total} {singular if count == 1 else plural}")
    if not clauses:
        return f"None of the given problems gains or loses an instance on {gpu}"
    return f"{', '.join(clauses)} on {gpu}"


def _renames(changes: DiffTables) -> Iterator[str]:
    """Count the renames, which a reviewer need not read one by one."""
    renames = int(changes.classes["change"].isin(RENAMES).sum())
    renamed = int(changes.unchanged["renamed"].sum())
    if renames or renamed:
        yield (
            f"Not listed: {counted(renames, 'rename')} of classes, parameters or name formats, and "
            f"{counted(renamed, 'unchanged instance')} with a new name. See `classes` and "
            "`unchanged`."
        )


def _not_compared(diff: CatalogDiff) -> Iterator[str]:
    if not diff.compares_headers:
        yield "Support checks are not compared, since a catalogue does not know its headers."
    if not diff.compares_availability:
        yield "Availability is not compared, since a side is a binary or has no CMake files."
    if diff.targets_differ:
        yield "Spills and occupancy are not compared, since no GPU in question has code in both."
