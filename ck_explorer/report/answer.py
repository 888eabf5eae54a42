"""An answer as text and as HTML: its conclusion first, then the rows that matter, uncut."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

from ck_explorer.report.paragraphs import note_html
from ck_explorer.report.table import Table

#: Without these classes, JupyterLab would read dollar signs in a name as a formula.
NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Drawing:
    """HTML that its maker has escaped. The answer's text goes without it."""

    html: str


@dataclass(frozen=True)
class CautionNote:
    """A sentence that stands out, because it limits how far the answer can be trusted."""

    sentence: str

    def __str__(self) -> str:
        return f"Caution: {self.sentence}"


Part = str | CautionNote | Table | Drawing


@dataclass(frozen=True, repr=False)
class Answer:
    """A sentence or two, and then tables and notes. An empty note is left out.

    >>> from ck_explorer.report.table import Column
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
            if isinstance(part, Table):
                lines += part.text()
            elif not isinstance(part, Drawing):
                lines.append(str(part))
        return "\n".join(line for line in lines if line)

    def html(self) -> str:
        body = "".join(_part_html(part) for part in self.parts)
        if self.conclusion:
            body = f"<p class='ckx-conclusion'>{escape(self.conclusion)}</p>{body}"
        return f"<style>{_style()}</style><div class='ckx-answer {NO_FORMULAS}'>{body}</div>"

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()


def _part_html(part: Part) -> str:
    if isinstance(part, Table):
        return part.html()
    if isinstance(part, Drawing):
        return part.html
    if isinstance(part, CautionNote):
        return note_html(str(part), "caution")
    return note_html(part)


@cache
def _style() -> str:
    return Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
