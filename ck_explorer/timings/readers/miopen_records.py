"""MIOpen's text databases, whose lines are `key=entry;entry`, cut into Arrow arrays.

A system database has 100 MB, of which CK's entries are a small part. So the text is not split in
Python. numpy finds every `=`, `;` and line end, and those places become the offsets of an Arrow
array over the file's own bytes. Its items are the *pieces*: `a=b;c` and a newline give `a=`, `b;`
and `c` with the newline. Only the pieces that a reader asks for are copied and decoded.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ck_explorer.io.source import LONGEST_LINE, Source

CK_SOLVERS = "ConvHipImplicitGemm"
# An old find-db starts each entry with the algorithm, and only then names the solver.
OLD_ENTRY = "miopenConvolution"
_BOM = b"\xef\xbb\xbf"
_STEP = 2**18


@dataclass(frozen=True)
class Entries:
    """Some entries of a database: each one's text, record, first byte and line."""

    texts: pa.Array
    records: NDArray[np.int64]
    starts: NDArray[np.int64]
    lines: NDArray[np.int64]


def _separators(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    found = [np.empty(0, dtype=np.int64)]
    for start in range(0, len(data), _STEP):
        part = data[start : start + _STEP]
        marks = (part == ord("\n")) | (part == ord(";")) | (part == ord("=")) | (part == ord("\r"))
        found.append(np.flatnonzero(marks) + start)
    return np.concatenate(found)


class TextRecords:
    """A text database, cut into pieces without being copied. A record is a line."""

    def __init__(self, source: Source, data: bytes) -> None:
        self._source = source
        view = np.frombuffer(data, dtype=np.uint8)
        cuts = _separators(view)
        start = len(_BOM) if data.startswith(_BOM) else 0
        self._offsets = np.concatenate([[start], cuts + 1, [len(data)]])
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(data)]
        self._pieces = pa.Array.from_buffers(pa.large_binary(), len(cuts) + 1, buffers)

        separators = view[cuts]
        ends_record = (separators == ord("\n")) | (separators == ord("\r"))
        #: These are the record of each piece, and the first piece and line number of each record.
        self._records = np.concatenate([[0], np.cumsum(ends_record)])
        self._first_pieces = np.concatenate([[0], np.flatnonzero(ends_record) + 1])
        line_end = "\n" if b"\n" in data[:LONGEST_LINE] else "\r"
        self._lines = np.concatenate([[1], 1 + np.cumsum(separators[ends_record] == ord(line_end))])

        lengths = np.diff(self._offsets[self._first_pieces], append=len(data))
        if lengths.max() > LONGEST_LINE:
            raise source.too_long(int(self._lines[lengths.argmax()]))
        has_key = np.append(separators, ord("\n"))[self._first_pieces] == ord("=")
        self._note_other_lines(np.flatnonzero(~has_key & (lengths > 2)))

    def _note_other_lines(self, records: NDArray[np.intp]) -> None:
        for record in records:
            text = self._pieces[self._first_pieces[record]].as_py().strip()
            if text and not text.startswith(b"#"):
                line = int(self._lines[record])
                self._source.note("Lines that are not `key=entries` were left out.", line)
                return

    def _text(self, pieces: NDArray[np.int64]) -> pa.Array:
        try:
            return pc.ascii_trim(self._pieces.take(pieces).cast(pa.large_string()), "=;\r\n \t")
        except pa.ArrowInvalid:
            raise self._source.error("It is damaged: it holds bytes that are not UTF-8.") from None

    def _entries(self, wanted: NDArray[np.bool_]) -> Entries:
        chosen = np.flatnonzero(wanted)
        records = self._records[chosen]
        return Entries(self._text(chosen), records, self._offsets[chosen], self._lines[records])

    def _starts_with(self, prefix: str) -> NDArray[np.bool_]:
        return np.asarray(pc.starts_with(self._pieces, prefix))

    def starting(self, prefix: str) -> Entries:
        return self._entries(self._starts_with(prefix))

    def entries_of_records_with(self, *prefixes: str) -> Entries:
        """Return all entries of the records in which some piece starts with one of `prefixes`."""
        is_wanted_record = np.zeros(len(self._first_pieces), dtype=bool)
        for prefix in prefixes:
            is_wanted_record[self._records[self._starts_with(prefix)]] = True
        wanted = is_wanted_record[self._records] & (np.diff(self._offsets) > 2)
        wanted[self._first_pieces] = False
        return self._entries(wanted)

    def keys(self, records: NDArray[np.int64]) -> pa.Array:
        return self._text(self._first_pieces[records])
