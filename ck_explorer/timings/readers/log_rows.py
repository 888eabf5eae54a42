"""What the readers of logs share: rows that belong to runs, stored compactly."""

import re
from array import array
from collections.abc import Iterator
from math import nan
from typing import Any

import numpy as np

from ck_explorer.timings import schema
from ck_explorer.timings.source import Source

NUMBER = r"-?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|inf|nan)"
OK, UNSUPPORTED, FAILED = range(3)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def log_lines(source: Source) -> Iterator[tuple[list[str], str]]:
    """Batches of whole lines without colour codes. The last batch has the unended line too."""
    for text in source.texts():
        # A log copied from a web page has no-break spaces.
        text = text.replace("\xa0", " ")
        *whole, unended = (_COLOUR.sub("", text) if "\x1b" in text else text).split("\n")
        yield whole, unended


class LogRows:
    """A row is a candidate, a time, a stated rate and a status. Its run has the other columns."""

    def __init__(self) -> None:
        self._codes: dict[tuple[str, int | None], int] = {}
        self.names: list[tuple[str, int | None]] = []
        self.candidates, self.statuses = array("i"), array("b")
        self.times, self.rates = array("d"), array("d")
        self._runs: list[dict[str, Any]] = []
        self._ends = [0]

    def code(self, kernel: str, split_k: int | None) -> int:
        code = self._codes.setdefault((kernel, split_k), len(self._codes))
        if code == len(self.names):
            self.names.append((kernel, split_k))
        return code

    def add(self, code: int, status: int, time: float = nan, rate: float = nan) -> None:
        self.candidates.append(code)
        self.statuses.append(status)
        self.times.append(time)
        self.rates.append(rate)

    def last_kernel(self) -> str:
        return self.names[self.candidates[-1]][0]

    def open_rows(self) -> range:
        """The rows of the run that has not ended yet."""
        return range(self._ends[-1], len(self.times))

    def end_run(self, columns: dict[str, Any]) -> None:
        if self.open_rows():
            self._runs.append({"problem": "", "run": len(self._runs) + 1} | columns)
            self._ends.append(len(self.times))

    def columns(self) -> dict[str, Any]:
        candidates = [{"kernel": kernel, "split_k": split_k} for kernel, split_k in self._codes]
        runs = np.repeat(np.arange(len(self._runs)), np.diff(self._ends))
        return {
            "kernel": [],
            **schema.spread(self._runs, runs),
            **schema.spread(candidates, self.candidates),
            **schema.spread([{"status": status} for status in schema.STATUSES], self.statuses),
            "time_ms": np.asarray(self.times),
            "tflops": np.asarray(self.rates),
        }
