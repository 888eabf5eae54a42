"""The base of the result classes that display an answer."""

from ck_explorer.report.answer import Answer


class DisplaysAnswer:
    """A result that prints its answer as text, and shows it as HTML in a notebook."""

    _answer: Answer

    @property
    def summary(self) -> str:
        """The conclusion and the rows that matter most, as text."""
        return self._answer.text()

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self._answer.html()
