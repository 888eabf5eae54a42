"""Delimited tables, as programs write them and as spreadsheets save them again."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.source import Source

MOST_COLUMNS = 1000
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_MISSING = ("", "null", "nan", "na", "n/a", "#n/a", "<na>", "none")
_REAL = r"(?i)[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)"
# 1.000 can be a thousand, but pandas writes 1.0 in a column that has gaps.
_WHOLE = r"[-+]?[0-9]{1,15}([.,]00?)?"
_SCIENTIFIC = r"[-+]?[0-9]([.,][0-9]{1,15})?[eE]\+?(0?[0-9]|1[0-4])"


class _Header(NamedTuple):
    lines_before: int
    delimiter: str
    names: set[str]


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())


def _possible_headers(head: bytes) -> Iterator[_Header]:
    """Read each of the first lines as a header, with each delimiter."""
    lines = re.split(r"\r\n?|\n", head.decode("utf-8-sig", "replace"), maxsplit=_MOST_TITLE_LINES)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            yield _Header(number, delimiter, {column_name(cell) for cell in line.split(delimiter)})


def find_header(head: bytes, required: Collection[str]) -> tuple[int, str] | None:
    """Return how many lines come before the header that has these names, and its delimiter."""
    for header in _possible_headers(head):
        if header.names.issuperset(required):
            return header.lines_before, header.delimiter
    return None


def near_miss(source: Source, formats: Iterable[Collection[str]]) -> str | None:
    """Say why a file is of no known format, if it is empty or has most of one's columns."""
    if not source.head.removeprefix(codecs.BOM_UTF8).strip():
        return "it is empty"
    headers = [header for header in _possible_headers(source.head) if len(header.names) > 1]
    most_present, reason = 0, None
    for required in formats:
        for header in headers:
            present = [name for name in required if name in header.names]
            absent = [name for name in required if name not in header.names]
            if 0 < len(absent) <= len(present) and len(present) > most_present:
                most_present = len(present)
                reason = f"its header has {', '.join(present)}, but lacks {', '.join(absent)}"
    return reason


def _without_exponent(cell: str) -> str:
    """Write out a spreadsheet's `1.6E+01`, unless it may have rounded digits away (`1.2E+05`)."""
    number = Decimal(cell.replace(",", "."))
    states_every_digit = int(number.as_tuple().exponent) <= 0
    if states_every_digit and number == int(number):
        return str(int(number))
    return cell


@dataclass(frozen=True)
class Table:
    """Cells under lower-case column names. The index is the line, or the row of a Parquet file."""

    source: Source
    cells: pd.DataFrame
    delimiter: str = ","
    #: The number of the last line if no newline ends it, or else 0.
    unended: int = 0

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name in self.cells.columns

    def rows(self, mask: ArrayLike) -> "Table":
        return replace(self, cells=self.cells[np.asarray(mask, dtype=bool)])

    def error(self, text: str, row: int) -> InputError:
        return self.source.error(text, int(self.cells.index[row]))

    def check(self, name: str, bad: ArrayLike, valid: str) -> None:
        """Raise an error about the first row that `bad` marks. `valid` says what is expected."""
        marked = np.asarray(bad, dtype=bool)
        if marked.any():
            row = int(marked.argmax())
            value = self.cells[name].iloc[[row]].tolist()[0] if name in self else ""
            raise self.error(f"{name} is {quoted(value)}; it must be {valid}.", row)

    def text(self, name: str) -> "pd.Series[str]":
        """Return a column as text, missing where a cell is empty or the column is absent."""
        if name not in self:
            return pd.Series(index=self.cells.index, dtype="string")
        values = self.cells[name].astype("string").str.replace("\xa0", " ").str.strip()
        return values.mask(values.str.lower().isin(_MISSING))

    def _has_decimal_commas(self, text: "pd.Series[str]") -> bool:
        with_comma = text[text.str.contains(",").fillna(False)]
        if self.delimiter == "," or with_comma.empty:
            return False
        # Semicolons go with decimal commas. Between tabs, 1,234 could be a thousand as well.
        could_be_thousands = with_comma.str.fullmatch(r"[1-9]\d{0,2},\d{3}").all()
        return self.delimiter == ";" or not could_be_thousands

    def real(self, name: str) -> NDArray[np.float64]:
        """Return a column as real numbers, with NaN where a cell is missing."""
        if name in self and pd.api.types.is_float_dtype(self.cells[name]):
            return self.cells[name].to_numpy(dtype=float, na_value=np.nan)
        text = self.text(name)
        if self._has_decimal_commas(text):
            has_point = text.str.contains(".", regex=False).fillna(False)
            self.check(name, has_point, "without a point, as other cells have a decimal comma")
            text = text.str.replace(",", ".")
        self.check(name, ~text.str.fullmatch(_REAL).fillna(True), "a plain number, such as 1234.5")
        return text.fillna("nan").to_numpy(dtype=object).astype(float)

    def whole(self, name: str, least: int = 1, needed: bool = False) -> pd.arrays.IntegerArray:
        """Return a column as whole numbers. If it is `needed`, a missing cell is an error."""
        text = self.text(name)
        valid = text.str.fullmatch(_WHOLE).fillna(not needed)
        if not valid.all():
            scientific = text.str.fullmatch(_SCIENTIFIC).fillna(False)
            text = text.mask(scientific, text[scientific].map(_without_exponent))
            valid = text.str.fullmatch(_WHOLE).fillna(not needed)
        self.check(name, ~valid, "a whole number with all its digits and no thousands separator")
        values = text.str.replace(r"[.,].*|\+", "", regex=True).astype("Int64")
        self.check(name, (values < least).fillna(False), f"at least {least}")
        return cast(pd.arrays.IntegerArray, values.array)


def _column_names(source: Source, header: list[str], line: int) -> list[str]:
    if "".join(header[MOST_COLUMNS:]).strip():
        raise source.error(f"It has more than {MOST_COLUMNS:,} columns. Remove some.")
    names = [column_name(cell) for cell in header[:MOST_COLUMNS]]
    for name in names:
        if name and names.count(name) > 1:
            raise source.error(f"Two columns are named {name}. Remove one.", line)
    return names


def _is_comment(row: list[str], width: int) -> bool:
    """Tell a comment from a row that starts with `#`, which has over half of the columns."""
    if row[0].startswith("```"):
        return True
    filled = sum(1 for cell in row if cell.strip())
    return row[0].startswith("#") and (filled == 1 or 2 * len(row) <= width)


def read_table(source: Source, required: Collection[str], optional_last: str = "") -> Table:
    """Read the table whose header has the `required` names, skipping any title lines above it.

    A row may end before the last column if that column is named `optional_last`.
    """
    skipped, delimiter = find_header(source.head, required) or (0, ",")
    text = "".join(source.texts("strict")).split("\n", skipped)[-1]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, lines = [], []
    try:
        header = next(reader, [])
        names = _column_names(source, header, skipped + 1)
        width = max((at for at, name in enumerate(names) if name), default=0) + 1
        for row in reader:
            if not "".join(row).strip() or row == header:
                continue
            if row[0].startswith(("#", "```")) and _is_comment(row, width):
                if any(re.fullmatch(_REAL, cell.strip()) for cell in row[1:]):
                    note = "A short row that starts with # was taken for a comment."
                    source.note(note, skipped + reader.line_num)
                continue
            if len(row) == width - 1 and names[width - 1] == optional_last:
                row.append("")
            rows.append(row)
            lines.append(skipped + reader.line_num)
    except csv.Error as error:
        line = skipped + reader.line_num
        raise source.error(f"It is not a readable table: {error}.", line) from error

    unended = 0 if text.endswith("\n") else skipped + reader.line_num
    if unended and rows and len(rows[-1]) < width:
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
    return Table(source, pd.DataFrame(columns, index=lines, dtype="string"), delimiter, unended)
