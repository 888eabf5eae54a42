"""A diff as an answer, or as Markdown for a pull request: worst first, once for each source row."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ck_explorer.io.wording import counted
from ck_explorer.report.answer import Answer, Column, Table
from ck_explorer.rules.lint.rules import NOT_CHECKED

_MOST_LISTED, _MOST_IN_MARKDOWN = 5, 25
# A pull request's comment has a limit on its size.
_LONGEST_IN_MARKDOWN = 400
_ITEMS = Column("", "code", "  {}:"), Column("", "prose", " {}", under=True)


class Section(NamedTuple):
    """Each item is a place or a problem, and what happened to it."""

    title: str
    items: list[tuple[str, str]]


def _by_row(frame: pd.DataFrame, texts: "pd.Series[str]", key: str = "id") -> list[tuple[str, str]]:
    """One item a source row: what is said of its first instance, and how much else is said."""
    places = (frame["file"] + ":" + frame["line"].astype("string")).fillna(texts)
    rows = pd.DataFrame({"place": places, "text": texts, "id": frame[key]})
    totals = rows.groupby("place", sort=False).agg(
        text=("text", "first"), kinds=("text", "nunique"), instances=("id", "nunique")
    )
    items = []
    for place, text, kinds, instances in totals.itertuples():
        notes = [f"{instances:,} instances"] * (instances > 1)
        notes += [f"1 of {kinds:,} such notes on this row"] * (kinds > 1)
        items.append((place * (place != text), text + f" ({'; '.join(notes)})" * bool(notes)))
    return items


def _count(row: "pd.Series[int]", side: str) -> str:
    undecided = row[f"undecided_{side}"]
    return f"{row[side]:,}" + f" (and {undecided:,} undecided)" * bool(undecided)


def moved(coverage: pd.DataFrame) -> pd.DataFrame:
    """The problems whose counts differ."""
    counts, undecided = (
        coverage[f"{u}before"] != coverage[f"{u}after"] for u in ("", "undecided_")
    )
    return coverage[counts | undecided]


def coverage_section(coverage: pd.DataFrame, gpu: str) -> Section:
    rows = moved(coverage)
    most_before, most_after = (rows[s] + rows[f"undecided_{s}"] for s in ("before", "after"))
    fewer, more = most_after < rows["before"], most_before < rows["after"]
    stranded = fewer & (most_after == 0)
    is_open = coverage["undecided_before"] + coverage["undecided_after"] > 0
    counts = {
        "with no instance left": stranded.sum(),
        "with fewer": (fewer & ~stranded).sum(),
        "with more": more.sum(),
        "with undecided instances": is_open.sum(),
    }
    listed = ", ".join(f"{n:,} {what}" for what, n in counts.items() if n) or "no count changes"
    order = (most_after / rows["before"].clip(lower=0.5)).sort_values(kind="stable").index
    items = [
        (row["problem"], f"{_count(row, 'before')} -> {_count(row, 'after')}")
        for _, row in rows.loc[order].iterrows()
    ]
    return Section(f"Of {counted(len(coverage), 'problem')} on {gpu}: {listed}", items)


def sections(
    frame: pd.DataFrame,
    availability: pd.DataFrame,
    findings: pd.DataFrame,
    lost: pd.DataFrame,
    classes: pd.DataFrame,
) -> Iterator[Section]:
    is_open = findings["rule"] == NOT_CHECKED
    unchecked, findings = findings[is_open], findings[~is_open]
    said = findings["severity"].astype("string") + " [" + findings["rule"].astype("string") + "] "
    said += findings["reason"] + (" Fix: " + findings["fix"]).where(findings["fix"] != "", "")
    items = _by_row(findings, said)
    yield Section(f"{counted(len(items), 'row')} with new lint findings", items)
    titles = {
        "lost": "no longer available on some GPU",
        "gained": "newly available",
        "registration": "registered otherwise, and available as before",
    }
    for kind, rows in availability.groupby("kind", observed=True):
        title = f"{counted(len(rows), 'instance')} {titles[str(kind)]}"
        yield Section(title, _by_row(rows, rows["change"]))
    signatures = [
        (
            " ".join(str(value) for value in row[:-1] if pd.notna(value)),
            counted(row[-1], "instance"),
        )
        for row in lost.itertuples(index=False)
    ]
    yield Section(f"{counted(len(lost), 'signature')} with no instance left", signatures)
    for status, rows in frame.groupby("status", observed=True):
        kernels = rows["template"].astype("string") + (" " + rows["tile"].astype("string")).fillna(
            ""
        )
        texts = rows["differences"].where(rows["differences"] != "", kernels)
        rows = rows.sort_values(["file", "line"], kind="stable")
        yield Section(
            f"{counted(len(rows), 'instance')} {status}",
            _by_row(rows, texts[rows.index], "old_id" if status == "removed" else "new_id"),
        )
    items = [
        (name, f"{change}: {detail}".rstrip(": ")) for name, change, detail in classes.to_numpy()
    ]
    yield Section(f"{counted(len(classes), 'change')} to classes", items)
    yield Section("Not fully checked by lint", _by_row(unchecked, unchecked["reason"]))


def _code(text: str) -> str:
    """Inside a code span, nothing of a checkout's text can be a link, a mention or HTML."""
    return f"`{' '.join(text.replace('`', chr(39)).split())}`"


def answer(title: str, conclusion: str, parts: list[Section], releases: str) -> Answer:
    tables, listed = [], 0
    for heading, items in parts:
        rows, rest = items[:_MOST_LISTED], _rest(items, _MOST_LISTED)
        tables.append(Table(heading, _ITEMS, rows, rest, folded=listed >= _MOST_LISTED))
        listed += len(rows)
    return Answer(f"{title}: {conclusion}", [releases, *tables])


def _rest(items: list[tuple[str, str]], most: int) -> str:
    return f"and {len(items) - most:,} more" * (len(items) > most)


def markdown(title: str, conclusion: str, parts: list[Section]) -> str:
    lines = [f"### {_code(title)}", "", conclusion]
    for heading, items in parts:
        lines += ["", f"**{heading}**", ""]
        for place, text in items[:_MOST_IN_MARKDOWN]:
            cut = text[:_LONGEST_IN_MARKDOWN] + "..." * (len(text) > _LONGEST_IN_MARKDOWN)
            lines.append(f"- {': '.join(map(_code, filter(None, (place, cut))))}")
        if rest := _rest(items, _MOST_IN_MARKDOWN):
            lines.append(f"- {rest}")
    return "\n".join(lines)
