"""The DataFrame that `support`, `lint`, `audit`, `recommend` and `gaps` return."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from ck_explorer.io.wording import counted
from ck_explorer.report.answer import NO_FORMULAS, Answer

if TYPE_CHECKING:
    from pandas.io.formats.style import Styler


class _Conclusion:
    """The answer about a frame, and a copy of the rows that it is true of."""

    def __init__(self, frame: pd.DataFrame, write: Callable[[pd.DataFrame], Answer]) -> None:
        self.rows = pd.DataFrame(frame).copy()
        self.rows.index = frame.index.copy(deep=True)
        self._write = write

    @cached_property
    def answer(self) -> Answer:
        return self._write(self.rows)


class ResultFrame(pd.DataFrame):
    """A DataFrame that shows its conclusion, and never cuts a kernel's name short.

    A frame that you filter, copy or edit carries no conclusion, since that may not hold of it.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> verdicts = ckx.support("rocm-6.3", "gemm m=32 n=512 k=7168", "MI300X")
    >>> "MI300X" in verdicts.summary
    True
    >>> verdicts[verdicts["verdict"] == "yes"].summary is None
    True
    """

    # pandas neither copies nor pickles an attribute that is internal.
    _internal_names_set: ClassVar[set[str]] = {
        *pd.DataFrame._internal_names_set,  # type: ignore[attr-defined]
        "_conclusion",
    }
    _conclusion: _Conclusion | None = None

    @property
    def _constructor(self) -> type["ResultFrame"]:
        return ResultFrame

    @property
    def summary(self) -> str | None:
        """The conclusion and the rows that matter, as text. It is None on a derived frame."""
        answer = self._answer()
        return None if answer is None else answer.text()

    @property
    def style(self) -> "Styler":
        """A Styler that escapes its cells, since a browser would take `<Default>` for a tag."""
        styler = super().style.format(escape="html")
        return styler.format_index(escape="html", axis=0).format_index(escape="html", axis=1)

    def _answer(self) -> Answer | None:
        if self._conclusion is None or not self._conclusion.rows.equals(self):
            return None
        return self._conclusion.answer

    def _displayed_answer(self) -> Answer | None:
        answer = self._answer()
        if answer is None or len(self) <= 1:
            return answer
        hint = f"This is a DataFrame of {counted(len(self), 'row')}: filter it, or see its .head()."
        return Answer(answer.conclusion, [*answer.parts, hint])

    def __repr__(self) -> str:
        if answer := self._displayed_answer():
            return answer.text()
        with _whole_cells():
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        if answer := self._displayed_answer():
            return answer.html()
        with _whole_cells():
            table: str | None = super()._repr_html_()  # type: ignore[misc]
        return table and f"<div class='{NO_FORMULAS}'>{table}</div>"


def _whole_cells() -> AbstractContextManager[None]:
    return pd.option_context("display.max_colwidth", None, "display.max_columns", None)


def with_conclusion(
    frame: pd.DataFrame, answer: Answer | Callable[[pd.DataFrame], Answer]
) -> ResultFrame:
    """Return the frame as a result. A function is called only once the answer is needed."""
    result = ResultFrame(frame)
    if isinstance(answer, Answer):
        result._conclusion = _Conclusion(frame, lambda _: answer)
    else:
        result._conclusion = _Conclusion(frame, answer)
    return result


def answer_of(result: ResultFrame) -> Answer:
    """Return the answer of a result that has not been filtered or edited."""
    answer = result._answer()
    if answer is None:
        raise ValueError("A frame that was filtered or edited carries no conclusion.")
    return answer
