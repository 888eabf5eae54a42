"""Text and HTML for several kernels: the candidates of one name, or the rows of one paste."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from ck_explorer.description import glossary
from ck_explorer.description.comparison import (
    Differences,
    common_kernel,
    differences,
    distinguishing,
)
from ck_explorer.description.lookup import Lookup
from ck_explorer.description.outline import brief, outline
from ck_explorer.description.tree import Node
from ck_explorer.report.description import markup
from ck_explorer.report.description.explanation import explanation, wrapped
from ck_explorer.report.description.html_tree import html_tree
from ck_explorer.report.description.notes import first_few
from ck_explorer.report.table import Column, Table

_MOST_LISTED = 100
_MOST_LISTED_OPEN = 40
_MOST_TREES = 8


class CandidateReport:
    """Shows in what the kernels of a lookup differ. Each row of a paste is described in full."""

    def __init__(self, lookup: Lookup, notes: Sequence[str]) -> None:
        self._lookup = lookup
        self._kernels = lookup.kernels
        self._notes = notes

    def brief(self) -> str:
        kinds = Counter(map(brief, self._kernels))
        listed = list(kinds) if len(kinds) == 1 else [f"{k} ({n})" for k, n in kinds.items()]
        noun = "kernels" if self._lookup.are_rows else "candidates"
        return f"{len(self._kernels):,} {noun}: {first_few(listed)}"

    def text(self) -> str:
        root = Node(self.brief())
        varying = root.add("They differ in", "")
        for name, values in self._differences.items():
            varying.add(name, first_few(values))
        head, *rows = self._listing
        table = Table("", [Column(title, "word") for title in head], rows)
        parts = [root.text(), "\n".join([*table.text(), *self._left_out(_MOST_LISTED, "listed")])]
        if self._lookup.are_rows:
            for number, kernel in enumerate(self._kernels, 1):
                parts.append(f"Row {number}: {outline(kernel).text()}")
        return "\n\n".join([*parts, "\n".join(self._notes)]).rstrip()

    def explanation(self, with_glossary: bool) -> str:
        if self._lookup.are_rows:
            return "\n\n".join(
                f"Row {number}. {explanation(kernel, with_glossary=with_glossary)}"
                for number, kernel in enumerate(self._kernels, 1)
            )
        meanings = {f.name: glossary.meaning(f) for kernel in self._kernels for f in kernel.fields}
        varying = (
            f"  {name} is {first_few(values)}. {meanings.get(name, '')}".rstrip()
            for name, values in self._differences.items()
        )
        opening = wrapped([f"{self.brief()}. {' '.join(self._notes)}", "They differ in:"])
        common = explanation(common_kernel(self._kernels), self._kernels, with_glossary)
        return "\n".join([opening, *varying, "", f"All of them: {common}"])

    def html(self) -> str:
        head, *rows = self._listing
        varying = "".join(
            markup.line(f"{markup.code(name)}: {markup.text(first_few(values))}")
            for name, values in self._differences.items()
        )
        listing = markup.table(map(markup.text, head), (map(markup.text, row) for row in rows))
        listing += markup.notes(self._left_out(_MOST_LISTED, "listed"))
        trees = "".join(
            markup.branch(markup.text(row[0]), html_tree(kernel, ()))
            for row, kernel in zip(rows[:_MOST_TREES], self._kernels, strict=False)
        )
        trees += markup.notes(self._left_out(_MOST_TREES, "shown"))
        count = len(self._differences)
        parts = (
            markup.notes(self._notes),
            markup.branch(f"<b>They differ in {count} of their parameters</b>", varying, True),
            markup.branch("<b>Each of them</b>", listing, len(rows) <= _MOST_LISTED_OPEN),
            markup.branch("<b>What they share</b>", html_tree(common_kernel(self._kernels), ())),
            markup.branch("<b>Their trees</b>", trees, self._lookup.are_rows),
        )
        return markup.branch(f"<b>{markup.text(self.brief())}</b>", "".join(parts), True)

    @cached_property
    def _differences(self) -> Differences:
        return differences(self._kernels)

    @cached_property
    def _listing(self) -> list[tuple[str, ...]]:
        """A heading, and for each kernel a row with what tells it from the others."""
        found = self._lookup.found
        if self._lookup.are_rows:
            columns = {"row": tuple(f"Row {n + 1}" for n in range(len(self._kernels)))}
        else:
            columns = {"id": tuple(instance.id for instance in found)}
        columns |= distinguishing(self._differences)
        catalogs = tuple(", ".join(names) for names in found.values())
        if len(set(catalogs)) > 1:
            columns["catalogue"] = catalogs
        return [tuple(columns), *list(zip(*columns.values(), strict=True))[:_MOST_LISTED]]

    def _left_out(self, most: int, verb: str) -> Iterator[str]:
        if len(self._kernels) > most:
            yield f"{len(self._kernels) - most:,} more are not {verb}; .instances has them all."
