"""An answer as text and as HTML: its conclusion first, then the rows that matter, uncut."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

import pandas as pd

from ck_explorer.io.wording import counted
from ck_explorer.report.paragraphs import note_html
from ck_explorer.report.table import Column as Column
from ck_explorer.report.table import Table as Table
from ck_explorer.report.table import first_of as first_of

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
    answer: Answer = frame._answer()  # noqa: SLF001
    return answer


def summarized(frame: pd.DataFrame, answer: Answer) -> pd.DataFrame:
    """`shown_as`, with the answer's text in `attrs["summary"]`."""
    frame.attrs["summary"] = answer.text()
    return shown_as(frame, lambda _: answer)
