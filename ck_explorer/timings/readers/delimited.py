"""Tables as programs write them and as spreadsheets save them again."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct, first_rows
from ck_explorer.timings.source import Source

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
MOST_COLUMNS = 1000
_MISSING = ("", "null", "nan", "na", "n/a", "<na>", "none")


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())


def _headers(head: bytes) -> Iterator[tuple[int, str, set[str]]]:
    """Each of the first lines as a header, with each delimiter."""
    lines = re.split(r"\r\n?|\n", head.decode("utf-8-sig", "replace"), maxsplit=_MOST_TITLE_LINES)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            yield number, delimiter, {column_name(cell) for cell in line.split(delimiter)}


def find_header(head: bytes, required: Collection[str]) -> tuple[int, str] | None:
    """How many lines come before the header that has these names, and its delimiter."""
    return next(((n, mark) for n, mark, names in _headers(head) if names >= {*required}), None)


def near_miss(source: Source, formats: Iterable[Collection[str]]) -> str | None:
    """Why a file is of no known format, if it is empty or has most of one's required columns."""
    if not source.head.removeprefix(codecs.BOM_UTF8).strip():
        return "it is empty"
    headers = [names for _, _, names in _headers(source.head) if len(names) > 1]
    splits = (
        ([name for name in required if name in names], [n for n in required if n not in names])
        for required in formats
        for names in headers
    )
    near = (each for each in splits if len(each[0]) >= len(each[1]) > 0)
    has, lacks = max(near, key=lambda each: len(each[0]), default=([], []))
    return f"its header has {', '.join(has)}, but lacks {', '.join(lacks)}" if has else None


@dataclass(frozen=True)
class Table:
    """Cells under lower-case names. The index is the line, or the row of a Parquet file."""

    source: Source
    cells: pd.DataFrame
    delimiter: str = ","
    #: The last line, if no newline ends it.
    unended: int = 0

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name in self.cells.columns

    def rows(self, kept: Any) -> "Table":
        return Table(self.source, self.cells[kept], self.delimiter, self.unended)

    def unfinished(self) -> dict[str, Any]:
        """The column that marks a row whose last cell may still be being written."""
        return {"_unfinished": self.cells.index == self.unended}

    def error(self, text: str, row: int) -> InputError:
        return self.source.error(text, int(self.cells.index[row]))

    def check(self, name: str, bad: Any, valid: str) -> None:
        if (bad := np.asarray(bad, dtype=bool)).any():
            row = int(bad.argmax())
            value = self.cells[name].iloc[[row]].tolist()[0] if name in self else ""
            raise self.error(f"{name} is {quoted(value)}; it must be {valid}.", row)

    def each(self, frame: pd.DataFrame, read: Callable[..., dict[str, Any]]) -> dict[str, Any]:
        """The columns that `read` gives for each distinct row of `frame`, indexed by position."""
        rows, codes = distinct(frame, list(frame.columns))
        records = []
        for row, first in zip(rows, first_rows(codes), strict=True):
            try:
                records.append(read(*row.values()))
            except InputError as error:
                raise self.error(str(error), frame.index[first]) from error
        return schema.spread(records, codes)

    def text(self, name: str) -> "pd.Series[Any]":
        """Missing where a cell is empty or the column is absent."""
        if name not in self:
            return pd.Series(index=self.cells.index, dtype="string")
        values = self.cells[name].astype("string").str.replace("\xa0", " ").str.strip()
        return values.mask(values.str.lower().isin(_MISSING))

    def real(self, name: str) -> NDArray[np.float64]:
        if name in self and pd.api.types.is_float_dtype(self.cells[name]):
            return self.cells[name].to_numpy(dtype=float, na_value=np.nan)
        text = self.text(name)
        commas = text[text.str.contains(",").fillna(False)]
        # Semicolons go with decimal commas. Between tabs, 1,234 could be a thousand as well.
        telling = self.delimiter == ";" or not commas.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all()
        if self.delimiter != "," and len(commas) and telling:
            self.check(
                name,
                text.str.contains(".", regex=False).fillna(False),
                "without a point, as other cells have a decimal comma",
            )
            text = text.str.replace(",", ".")
        plain = text.str.fullmatch(r"(?i)[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)")
        self.check(name, ~plain.fillna(True), "a plain number, such as 1234.5")
        return text.fillna("nan").to_numpy(dtype=object).astype(float)

    def whole(self, name: str, least: int = 1, needed: bool = False) -> Any:
        text = self.text(name)
        # 1.000 can be a thousand, but pandas writes 1.0 in a column that has gaps.
        plain = text.str.fullmatch(r"[-+]?[0-9]{1,15}([.,]00?)?").fillna(not needed)
        self.check(name, ~plain, "a whole number, with no thousands separator")
        values: Any = text.str.replace(r"[.,].*|\+", "", regex=True).astype("Int64").array
        self.check(name, (values < least).fillna(False), f"at least {least}")
        return values


def read_table(source: Source, required: Collection[str]) -> Table:
    skipped, delimiter = find_header(source.head, required) or (0, ",")
    text = "".join(source.texts("strict")).split("\n", skipped)[-1]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], []
    try:
        header = next(reader, [])
        if len(header) > MOST_COLUMNS and "".join(header[MOST_COLUMNS:]).strip():
            raise source.error(f"It has more than {MOST_COLUMNS:,} columns. Remove some.")
        names = [column_name(cell) for cell in header[:MOST_COLUMNS]]
        width = max((at for at, name in enumerate(names) if name), default=0) + 1
        for row in reader:
            if "".join(row).strip() and row != header and not row[0].startswith(("#", "```")):
                rows.append(row)
                lines.append(skipped + reader.line_num)
    except csv.Error as error:
        raise source.error(
            f"It is not a readable table: {error}.", skipped + reader.line_num
        ) from error
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise source.error(f"Two columns are named {repeated[0]}. Remove one.", skipped + 1)
    if rows and len(rows[-1]) < width and not text.endswith("\n"):
        rows.pop()
        source.note("The last row is cut short, and was left out.", lines.pop())
    for row, line in zip(rows, lines, strict=True):
        if len(row) < width or "".join(row[len(names) :]).strip():
            raise source.error(
                f"The row has {len(row)} cells, but the header has {width}. Put quotes around "
                f"any cell that holds {delimiter!r}.",
                line,
            )
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names) if name}
    unended = 0 if text.endswith("\n") else skipped + reader.line_num
    return Table(source, pd.DataFrame(columns, index=lines, dtype="string"), delimiter, unended)


def kind_of(problems: Any) -> str:
    """For a table that does not say: a sweep has several rows a problem, winners about one."""
    return "sweep" if len(problems) >= 2 * len(set(problems)) else "winner"
