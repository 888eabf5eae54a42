"""Lint's answer: what was checked, and then the findings, once for each source row."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, title_of
from ck_explorer.io.wording import counted, file_and_line
from ck_explorer.report.answer import Answer, Part
from ck_explorer.report.table import Column, Table
from ck_explorer.rules.lint.findings import ASSUMED, LintResult
from ck_explorer.rules.lint.rules import ADVICE, ERROR, NOT_CHECKED, UNUSABLE

_MOST_ROWS = 30
_MOST_REASONS = 8
_SEVERITY = Column("Severity", "status", "  {}")
_RULE = Column("Rule", "word", " [{}]")
_BY_ROW = (
    Column("Place", "heading", "{}:\n"),
    Column("Name", "heading"),
    _SEVERITY,
    _RULE,
    Column("Finding", "prose", " {}"),
    Column("", "code", " {}", under=True),
)
_BY_RULE = (
    _SEVERITY,
    _RULE,
    Column("Extent", "word", " {}, such as"),
    Column("Such as", "prose", " {}"),
)
_OUTCOMES = {ERROR: "with an error", UNUSABLE: "unusable on this GPU", ADVICE: "with advice"}


def catalog_answer(result: LintResult, catalog: Catalog) -> Answer:
    """Write the answer for a whole catalogue."""
    notes = []
    if len(catalog.skipped):
        file, line, reason = catalog.skipped[["file", "line", "reason"]].iloc[0]
        notes.append(
            f"The scan could not read {counted(len(catalog.skipped), 'place')}, which lint has "
            f"not seen, such as {file_and_line(file, line)}: {reason}"
        )
    return _answer(result, f" of {title_of(catalog)}", notes)


def rows_answer(result: LintResult, read_as: Sequence[Catalog]) -> Answer:
    """Write the answer for an instance or a paste, whose classes are those of `read_as`."""
    titles = " and ".join(map(title_of, read_as))
    return _answer(
        result, "", [f"The arguments were read as those of CK {titles}."] if titles else []
    )


def _answer(result: LintResult, of_catalog: str, notes: list[str]) -> Answer:
    opening = _what_was_checked(result, of_catalog)
    if result.frame.empty:
        return Answer(f"{opening} Lint found nothing.", notes)
    findings = result.frame.assign(place=_places(result.frame))
    # The frame is sorted by severity, so the first finding of a place is its worst.
    worst = findings[findings["place"] != ""].drop_duplicates("place")
    return Answer(f"{opening} {_what_was_found(worst)}", [*_tables(findings, worst), *notes])


def _what_was_checked(result: LintResult, of_catalog: str) -> str:
    """Write the first sentence, which also says what was assumed and what was left out."""
    coverage = result.coverage
    given = counted(result.total, "row" if result.counts_rows else "instance")
    if result.checked < result.total:
        given = f"{result.checked:,} of {given}"
    sentence = f"Checked {given}{of_catalog} for {result.arch}"
    if coverage.assumed:
        which = "" if coverage.assumed == coverage.checked else f" for {len(coverage.assumed):,}"
        revisions = " and ".join(sorted(coverage.revisions))
        sentence += f", but with the rules of another revision ({revisions}) assumed{which}"
    if coverage.skipped_rules:
        rules = counted(len(coverage.skipped_rules), "rule")
        instances = counted(len(coverage.partly_checked), "instance")
        conjunction = "and" if coverage.assumed else "but"
        sentence += f", {conjunction} {rules} could not be checked on {instances}"
    return f"{sentence}."


def _what_was_found(worst: pd.DataFrame) -> str:
    noun = "row" if worst["line"].notna().any() else "instance"
    counts = worst.loc[worst["rule"] != NOT_CHECKED, "severity"].value_counts(sort=False)
    found = [f"{counted(n, noun)} {_OUTCOMES[str(kind)]}" for kind, n in counts.items() if n]
    if not found:
        return "Lint found nothing in what it could check, and the rest is unknown."
    return f"{', '.join(found)}."


def _places(findings: pd.DataFrame) -> "pd.Series[str]":
    """Name each finding's place: `file:line`, a paste's line, or else the id."""
    line = findings["line"].astype("string")
    return (findings["file"] + ":" + line).fillna("line " + line).fillna(findings["id"]).fillna("")


def _tables(findings: pd.DataFrame, worst: pd.DataFrame) -> list[Part]:
    """List the source rows, worst first. Among many, those with no error are counted by rule."""
    are_few = len(worst) <= _MOST_ROWS
    listed = worst if are_few else worst[worst["severity"] == ERROR]
    is_listed = findings["place"].isin(listed["place"][:_MOST_ROWS])
    places = findings[is_listed].groupby("place", sort=False)
    by_row = [cells for place, rows in places for cells in _source_row(str(place), rows)]

    rest = findings[~is_listed]
    rules = rest.groupby(["severity", "rule", rest["place"] == ""], observed=True)
    title = ""
    if len(rest) and not are_few:
        title = "The others, by rule" if by_row else "By rule"
    by_rule = [_rule_row(rows) for _, rows in rules]
    return [Table("", _BY_ROW, by_row), Table(title, _BY_RULE, by_rule)]


def _rule_row(rows: pd.DataFrame) -> tuple[str, ...]:
    """Say how many share a rule, with the reason of the first."""
    severity, rule, place, reason = rows[["severity", "rule", "place", "reason"]].iloc[0]
    if not place:
        extent = f"{len(rows):,} classes" if len(rows) > 1 else ""
        return severity, rule, extent, reason
    instances = counted(rows["id"].nunique(), "instance")
    extent = f"{instances} of {counted(rows['place'].nunique(), 'row')}"
    return severity, rule, extent, f"{place}: {reason}"


def _source_row(place: str, rows: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Yield the cells of one source row: its distinct findings, and then its fixes."""
    total = rows["id"].nunique()
    if total > 1:
        place += f" ({total:,} instances)"
    names = rows["type_string"].dropna().unique()
    name = names[0] if len(names) == 1 else ""

    keys = ["severity", "rule", "reason", rows["basis"] == ASSUMED]
    reasons = rows.groupby(keys, observed=True, sort=False)["id"].nunique().reset_index()
    shown = reasons.head(_MOST_REASONS).itertuples(index=False)
    for severity, rule, reason, is_assumed, count in shown:
        extent = f" ({count:,} of them)" if 0 < count < total else ""
        label = f"{rule}, assumed" if is_assumed else rule
        yield place, name, severity, label, reason + extent, ""
    if len(reasons) > _MOST_REASONS:
        yield place, name, "", "", f" and {len(reasons) - _MOST_REASONS:,} more", ""

    has_fix = rows["fix"] != ""
    # A finding with no fix outlasts the fix of the others, and a skipped rule may still fail.
    title = "Nearest valid" if has_fix.all() else "Nearest that mends what it can"
    fixes = rows[has_fix].groupby("fix", sort=False)["id"].nunique()
    for fix, count in fixes.head(_MOST_REASONS).items():
        extent = f" for {count:,} of them" if count < total else ""
        yield place, name, "", "", f" {title}{extent}:", str(fix)
