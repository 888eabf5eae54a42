"""The one table type, which is written as text, HTML or Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple, Self

import pandas as pd

from ck_explorer.report.paragraphs import markdown_code, note_html

_TONE_OF_STATUS = {
    **dict.fromkeys(("yes", "runs", "valid", "keep", "measured", "tuned"), "good"),
    **dict.fromkeys(("no", "error", "removed", "not_applicable", "remove"), "bad"),
    **dict.fromkeys(("unusable", "renamed"), "warning"),
}


class Column(NamedTuple):
    """A column's title, and how its cells are written.

    Prose and code wrap, and the other kinds do not. A `heading` spans the table, once for the rows
    that share it. A column that is `under` has its cells beneath those of the column before it.
    `phrase` is how a cell reads in a line of text, as in `" [{}]"`; an empty cell is left out.
    """

    title: str
    kind: Literal["prose", "code", "word", "number", "status", "heading"] = "prose"
    phrase: str = ""
    under: bool = False

    def html(self, cell: str) -> str:
        if not cell:
            return ""
        if self.kind == "status":
            tone = _TONE_OF_STATUS.get(cell, "open")
            return f"<span class='ckx-status ckx-{tone}'>{escape(cell)}</span>"
        if self.kind in ("code", "heading"):
            return f"<code>{escape(cell)}</code>"
        return escape(cell)


@dataclass(frozen=True)
class Table:
    """Rows of text. A column whose cells are all empty is left out.

    As text, the rows are phrases if any column has one, and otherwise they are aligned.
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    #: The remark says what was left out, if anything was.
    remark: str = ""
    #: In HTML, a folded table shows only its title until that is clicked.
    folded: bool = False

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, title: str = "") -> Self:
        """Take every row and character of a frame. A named index becomes the first column."""
        frame = frame.reset_index(drop=frame.index.name is None)
        columns = []
        for name, dtype in frame.dtypes.items():
            is_number = pd.api.types.is_numeric_dtype(dtype) and dtype.kind != "b"
            columns.append(Column(str(name), "number" if is_number else "prose"))
        return cls(title, columns, frame.astype("string").fillna("-").to_numpy().tolist())

    def text(self) -> Iterator[str]:
        """Yield the table's lines."""
        columns, rows = self._shown()
        if self.title:
            yield self.title + (":" if rows else ".")
        if any(column.phrase for column in self.columns):
            for row in rows:
                cells = zip(columns, row, strict=True)
                yield "".join(column.phrase.format(cell) for column, cell in cells if cell)
        elif rows:
            yield from _aligned_lines(columns, rows)
        if self.remark:
            yield f"  {self.remark}"

    def html(self) -> str:
        columns, rows = self._shown()
        title = f"<h4>{escape(self.title)}</h4>" if self.title else ""
        if not rows:
            return title + note_html(self.remark)
        with_cells = [each for each in columns if each.kind != "heading" and not each.under]
        head = ""
        if any(column.title for column in with_cells):
            titles = (f"<th class='ckx-{c.kind}'>{escape(c.title)}</th>" for c in with_cells)
            head = f"<thead><tr>{''.join(titles)}</tr></thead>"
        body = "".join(_row_html(columns, row, len(with_cells)) for row in rows)
        table = f"<table>{head}<tbody>{body}</tbody></table>{note_html(self.remark)}"
        if self.folded:
            return f"<details><summary>{escape(self.title)}</summary>{table}</details>"
        return title + table

    def markdown(self) -> Iterator[str]:
        """Yield the lines of a list, with an item for each row and a code span for each cell."""
        if self.title:
            yield from (f"**{self.title}**", "")
        for row in self.rows:
            yield "- " + ": ".join(markdown_code(cell) for cell in row if cell)
        if self.remark:
            yield f"- {self.remark}"

    def _shown(self) -> tuple[list[Column], list[list[str]]]:
        """Return the columns that are not empty, and their rows with no heading repeated."""
        is_used = [any(cells) for cells in zip(*self.rows, strict=True)]
        for place in reversed(range(1, len(is_used))):
            if is_used[place] and self.columns[place].under:
                is_used[place - 1] = True
        places = [place for place, used in enumerate(is_used) if used]
        columns = [self.columns[place] for place in places]
        rows = [[row[place] for place in places] for row in self.rows]

        heading_places = [place for place, each in enumerate(columns) if each.kind == "heading"]
        previous: list[str] = []
        for row in rows:
            headings = [row[place] for place in heading_places]
            if headings == previous:
                for place in heading_places:
                    row[place] = ""
            previous = headings
        return columns, rows


def _aligned_lines(columns: list[Column], rows: list[list[str]]) -> Iterator[str]:
    padded_columns = []
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        texts = (column.title, *cells)
        width = max(map(len, texts))
        pad = str.rjust if column.kind == "number" else str.ljust
        padded_columns.append([pad(text, width) for text in texts])
    for cells in zip(*padded_columns, strict=True):
        yield "  ".join(cells).rstrip()


def _row_html(columns: list[Column], row: list[str], width: int) -> str:
    """Write one row, after a row that spans the table if it starts a new heading."""
    headings = ""
    cells: list[str] = []
    for column, cell in zip(columns, row, strict=True):
        if column.kind == "heading":
            if cell:
                headings += f"<div>{column.html(cell)}</div>"
        elif not column.under:
            cells.append(f"<td class='ckx-{column.kind}'>{column.html(cell)}")
        elif cell:
            label = (
                f"<span class='ckx-label'>{escape(column.title)}</span> " if column.title else ""
            )
            cells[-1] += f"<div>{label}{column.html(cell)}</div>"
    html = f"<tr>{'</td>'.join(cells)}</td></tr>"
    if headings:
        return f"<tr><td class='ckx-heading' colspan='{width}'>{headings}</td></tr>{html}"
    return html


def first_of(shown: int, total: int, where: str = "the frame") -> str:
    """Write the remark of a table that shows only its first rows. It is empty if none is cut."""
    if total <= shown:
        return ""
    return f"These are the first {shown:,} of {total:,}. All are in {where}."
