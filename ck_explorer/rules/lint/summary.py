"""Lint's findings told once for each source row."""

from collections.abc import Iterator

import pandas as pd

from ck_explorer.io.wording import counted
from ck_explorer.report.answer import Answer, Column, Part, Table
from ck_explorer.rules.lint.rules import ERROR, NOT_CHECKED

_MOST_ROWS = 30
_MOST_REASONS = 8
_SEVERITY, _RULE = Column("Severity", "status", "  {}"), Column("Rule", "word", " [{}]")
_BY_ROW = (
    Column("Place", "heading", "{}:\n"),
    Column("Name", "heading"),
    *(_SEVERITY, _RULE, Column("Finding", "prose", " {}")),
    Column("", "code", " {}", under=True),
)
_BY_RULE = (
    *(_SEVERITY, _RULE, Column("Extent", "word", " {}, such as")),
    Column("Such as", "prose", " {}"),
)


def _places(findings: pd.DataFrame) -> "pd.Series[str]":
    """`file:line`, a paste's line, or else the id."""
    line = findings["line"].astype("string")
    return (findings["file"] + ":" + line).fillna("line " + line).fillna(findings["id"]).fillna("")


def findings_answer(findings: pd.DataFrame, checked: str, notes: list[str]) -> Answer:
    """A count, then the source rows, worst first. Among many, those with no error are counted."""
    if findings.empty:
        return Answer(f"{checked} Nothing found.", notes)
    findings = findings.assign(place=_places(findings))
    placed = findings[findings["place"] != ""]
    worst = placed.drop_duplicates("place")
    judged = worst[worst["rule"] != NOT_CHECKED]
    noun = "row" if placed["line"].notna().any() else "instance"
    kinds = {"error": "with an error", "unusable": "unusable on this GPU", "advice": "with advice"}
    counts = judged["severity"].value_counts(sort=False).items()
    found = ", ".join(f"{counted(n, noun)} {kinds[str(kind)]}" for kind, n in counts if n)
    is_few = len(worst) <= _MOST_ROWS
    listed = worst["place"] if is_few else worst.loc[worst["severity"] == ERROR, "place"]
    shown = findings["place"].isin(listed[:_MOST_ROWS])
    places = findings[shown].groupby("place", sort=False)
    rest = findings[~shown]
    rules = rest.groupby(["severity", "rule", rest["place"] == ""], observed=True)
    title = "" if is_few else "The others, by rule" if shown.any() else "By rule"
    parts: list[Part] = [
        Table("", _BY_ROW, [row for at, rows in places for row in _source_row(str(at), rows)]),
        Table(title * bool(len(rest)), _BY_RULE, [_of_rule(rows) for _, rows in rules]),
    ]
    return Answer(f"{checked} {found or 'What could not be checked is unknown'}.", [*parts, *notes])


def _of_rule(rows: pd.DataFrame) -> tuple[str, ...]:
    """How many share a rule, and the reason of the first."""
    severity, rule, place, reason = rows[["severity", "rule", "place", "reason"]].iloc[0]
    if not place:
        return severity, rule, f"{len(rows):,} classes" * (len(rows) > 1), reason
    instances = counted(rows["id"].nunique(), "instance")
    extent = f"{instances} of {counted(rows['place'].nunique(), 'row')}"
    return severity, rule, extent, f"{place}: {reason}"


def _source_row(place: str, rows: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    total, names = rows["id"].nunique(), rows["type_string"].dropna().unique()
    heading = place + f" ({total:,} instances)" * (total > 1), names[0] if len(names) == 1 else ""
    same = rows.groupby(["severity", "rule", "reason"], observed=True, sort=False)
    reasons = same["id"].nunique().reset_index()
    for severity, rule, reason, count in reasons.head(_MOST_REASONS).itertuples(index=False):
        yield *heading, severity, rule, reason + f" ({count:,} of them)" * (0 < count < total), ""
    if len(reasons) > _MOST_REASONS:
        yield *heading, "", "", f" and {len(reasons) - _MOST_REASONS:,} more", ""
    fixes = rows.loc[rows["fix"] != ""].groupby("fix", sort=False)["id"].nunique()
    # A finding with no fix outlasts the fix of the others, and a skipped rule may still fail.
    title = "Nearest valid" if (rows["fix"] != "").all() else "Nearest that mends what it can"
    for fix, count in list(fixes.items())[:_MOST_REASONS]:
        yield *heading, "", "", f" {title}{f' for {count:,} of them' * (count < total)}:", str(fix)
