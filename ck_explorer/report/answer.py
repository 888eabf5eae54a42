"""An answer as text and as HTML: its conclusion first, then the rows that matter, uncut."""

import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from ck_explorer.io.wording import counted

_TONES = {
    **dict.fromkeys(("yes", "valid", "keep", "measured"), "good"),
    **dict.fromkeys(("no", "error", "removed", "not_applicable", "remove"), "bad"),
    **dict.fromkeys(("unusable", "renamed"), "warning"),
}


class Column(NamedTuple):
    """`phrase` is how a cell reads in a line of text, as in `" [{}]"`. An empty cell is left out.

    Prose and code wrap, and the other kinds do not. A `heading` spans the table, once for the rows
    that share it. A column that is `under` has its cells beneath those of the one before.
    """

    title: str
    kind: Literal["prose", "code", "word", "number", "status", "heading"] = "prose"
    phrase: str = ""
    under: bool = False

    def html(self, cell: str) -> str:
        if self.kind == "status":
            return f"<span class='ckx-status ckx-{_TONES.get(cell, 'open')}'>{escape(cell)}</span>"
        return f"<code>{escape(cell)}</code>" if self.kind in ("code", "heading") else escape(cell)


@dataclass(frozen=True)
class Table:
    """As text, the rows are phrases if any column has one, and are otherwise aligned."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    #: Says what was left out, if anything was.
    remark: str = ""
    #: In HTML, only the title shows until it is clicked.
    folded: bool = False

    def _filled(self) -> Iterator[list[tuple[Column, str]]]:
        """The rows, without the columns that are empty, and with no heading repeated."""
        used = [any(cells) for cells in zip(*self.rows, strict=True)]
        for at in reversed(range(1, len(used))):
            used[at - 1] |= used[at] and self.columns[at].under
        last: list[str] = []
        for row in self.rows:
            cells = [(c, x) for c, x, kept in zip(self.columns, row, used, strict=True) if kept]
            headings = [cell for column, cell in cells if column.kind == "heading"]
            yield [(c, "" if c.kind == "heading" and headings == last else x) for c, x in cells]
            last = headings

    def text(self) -> Iterator[str]:
        rows = list(self._filled())
        if self.title:
            yield self.title + (":" if rows else ".")
        if any(column.phrase for column in self.columns):
            yield from ("".join(c.phrase.format(x) for c, x in row if x) for row in rows)
        elif rows:
            rows.insert(0, [(column, column.title) for column, _ in rows[0]])
            widths = [max(len(x) for _, x in cells) for cells in zip(*rows, strict=True)]
            for row in rows:
                sized = zip(row, widths, strict=True)
                cells = (x.rjust(n) if c.kind == "number" else x.ljust(n) for (c, x), n in sized)
                yield "  ".join(cells).rstrip()
        if self.remark:
            yield f"  {self.remark}"

    def html(self) -> str:
        title, rows = f"<h4>{escape(self.title)}</h4>" * bool(self.title), list(self._filled())
        if not rows:
            return title + _note(self.remark)
        own = [c for c, _ in rows[0] if c.kind != "heading" and not c.under]
        head = "".join(f"<th class='ckx-{c.kind}'>{escape(c.title)}</th>" for c in own)
        head = f"<thead><tr>{head}</tr></thead>" * any(column.title for column in own)
        body = "".join(_row(row, len(own)) for row in rows)
        table = f"<table>{head}<tbody>{body}</tbody></table>{_note(self.remark)}"
        if self.folded:
            return f"<details><summary>{escape(self.title)}</summary>{table}</details>"
        return title + table


def _row(row: list[tuple[Column, str]], width: int) -> str:
    headings, cells = "", list[str]()
    for column, cell in row:
        if column.kind == "heading":
            headings += f"<div>{column.html(cell)}</div>" * bool(cell)
        elif not column.under:
            cells.append(f"<td class='ckx-{column.kind}'>{column.html(cell) * bool(cell)}")
        elif cell:
            label = f"<span class='ckx-label'>{escape(column.title)}</span> " * bool(column.title)
            cells[-1] += f"<div>{label}{column.html(cell)}</div>"
    above = f"<tr><td class='ckx-heading' colspan='{width}'>{headings}</td></tr>" * bool(headings)
    return f"{above}<tr>{'</td>'.join(cells)}</td></tr>"


class Drawing(NamedTuple):
    """HTML that its maker has escaped. Text goes without it."""

    html: str


Part = str | Table | Drawing


def _note(text: str) -> str:
    kind = "caution" if text.startswith(("Caution:", "Warning:")) else "note"
    marked = re.sub(r"`(\w+)`", r"<code>\1</code>", escape(text.strip()))
    return f"<p class='ckx-{kind}'>{marked}</p>" * bool(text)


@dataclass(frozen=True, repr=False)
class Answer:
    """A sentence or two, and then tables and notes. A note that starts `Caution:` stands out.

    >>> Answer("1 of 2 runs.", [Table("Refused", [Column("Id"), Column("Why")], [("a", "K is 3")])])
    1 of 2 runs.
    Refused:
    Id  Why
    a   K is 3
    """

    conclusion: str
    parts: Sequence[Part] = ()

    def text(self) -> str:
        lines = [self.conclusion]
        for part in self.parts:
            if not isinstance(part, Drawing):
                lines += [part] if isinstance(part, str) else part.text()
        return "\n".join(filter(None, lines))

    def html(self) -> str:
        body = f"<p class='ckx-conclusion'>{escape(self.conclusion)}</p>" * bool(self.conclusion)
        for part in self.parts:
            if isinstance(part, str):
                body += _note(part)
            else:
                body += part.html if isinstance(part, Drawing) else part.html()
        style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
        # JupyterLab would read dollar signs in a name as a formula.
        classes = "ckx-answer tex2jax_ignore mathjax_ignore"
        return f"<style>{style}</style><div class='{classes}'>{body}</div>"

    __repr__, _repr_html_ = text, html


def first_of(shown: int, total: int, where: str = "the frame") -> str:
    """The remark of a table that may be cut."""
    return f"The first {shown:,} of {total:,}. All are in {where}." * (total > shown)


def shown_as(frame: pd.DataFrame, answer: Callable[[pd.DataFrame], Answer]) -> pd.DataFrame:
    """The frame, which a notebook now displays as `answer` of it, until it is edited.

    The display belongs to this one object and to no class. So the frame stays a plain DataFrame,
    and no copy, slice or pickle of it carries a conclusion that may not hold of that.
    """
    original, current = frame.copy(), weakref.ref(frame)
    original.index = frame.index.copy(deep=True)

    def edited() -> pd.DataFrame | None:
        now = current()
        return None if now is None or now.equals(original) else now

    @cache
    def made() -> Answer:
        return answer(original)

    def html() -> str | None:
        if (now := edited()) is not None:
            plain: str | None = pd.DataFrame._repr_html_(now)  # type: ignore[attr-defined]
            return plain
        rest = f"A DataFrame of {counted(len(original), 'row')}: filter it, or see its .head()."
        return Answer(made().conclusion, [*made().parts, rest * bool(len(original))]).html()

    def text(**_: object) -> dict[str, str]:
        return {"text/plain": made().text()} if edited() is None else {}

    vars(frame).update(_answer=made, _repr_html_=html, _repr_mimebundle_=text)
    return frame


def answer_of(frame: pd.DataFrame) -> Answer:
    """What `shown_as` gave this frame."""
    answer: Answer = vars(frame)["_answer"]()
    return answer


def summarized(frame: pd.DataFrame, answer: Answer) -> pd.DataFrame:
    """`shown_as`, with the answer's text in `attrs["summary"]`."""
    frame.attrs["summary"] = answer.text()
    return shown_as(frame, lambda _: answer)
