"""The rows of a source, grouped into the runs by which they are compared."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.timings.groups import Codes, Mask

Hashes = NDArray[np.uint64]


def hashed(numbers: NDArray[np.generic]) -> Hashes:
    return np.asarray(pd.util.hash_array(numbers))


def hashed_cells(cells: "pd.DataFrame | pd.Series[str]") -> Hashes:
    return np.asarray(pd.util.hash_pandas_object(cells, index=False), dtype=np.uint64)


class Runs:
    """A frame's rows by run. In a table or database, each row is a run of its own."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.time = frame["time_ms"].to_numpy()
        self.in_log: Mask = frame["_in_log"].to_numpy(dtype=bool, na_value=False)
        self.unfinished: Mask = frame["_unfinished"].to_numpy(dtype=bool, na_value=False)
        #: This marks the rows that no step has matched yet.
        self.unmatched = np.ones(len(frame), dtype=bool)
        #: Version 1 could hold a row twice, so a match with one of its rows leaves a run free to
        #: continue an unfinished one.
        self.matched_version_1: Mask = np.zeros(len(frame), dtype=bool)

        run_numbers = frame["run"].fillna(0).to_numpy(int)
        opens_run = ~self.in_log | (np.diff(run_numbers, prepend=-1) != 0)
        #: These are the run of each row, and the first row and number of rows of each run.
        self.run = np.cumsum(opens_run) - 1
        self.first_rows = np.flatnonzero(opens_run)
        self.lengths = np.diff(self.first_rows, append=len(frame))

        # A run that was cut still shares one number with the whole run. In a log that is its first
        # time, or the FLOP of a refusal. In a table it is the time of the row above, or 0.
        first_number = frame["time_ms"].fillna(frame["flop"]).fillna(0).to_numpy()
        row_above = frame["_previous_ms"].fillna(0).to_numpy()
        self.anchors = np.where(self.in_log, first_number, row_above)[self.first_rows]

    def __len__(self) -> int:
        return len(self.frame)

    def rows_of(self, run: int) -> Codes:
        return np.asarray(self.first_rows[run] + np.arange(self.lengths[run]))

    def timed_rows_of(self, run: int) -> Codes:
        rows = self.rows_of(run)
        return rows[self.time[rows] > 0]

    def in_run_with(self, rows: Mask) -> Mask:
        """Mark every row of the runs in which `rows` marks one."""
        return np.isin(self.run, self.run[rows])

    def hashes_in_run(self, codes: Codes) -> Hashes:
        """Hash each row's code together with its place in its run, and with the whole run."""
        place = np.arange(len(codes)) - self.first_rows[self.run]
        rows = hashed(codes.astype(np.int64) << 32 | place)
        whole_runs = hashed(np.add.reduceat(rows, self.first_rows))
        return np.asarray(whole_runs[self.run] ^ rows)

    @cached_property
    def endings(self) -> tuple[Codes, Hashes]:
        """The runs of logs that have two times or more, and a hash of the last two of each."""
        timed = np.flatnonzero(self.in_log & (self.time > 0))
        runs = self.run[timed]
        is_last, is_first = np.diff(runs, append=-1) != 0, np.diff(runs, prepend=-1) != 0
        ends = np.flatnonzero(is_last & ~is_first)
        results = self.frame[["kernel", "time_ms"]]
        last_but_one = hashed_cells(results.iloc[timed[ends - 1]])
        last = hashed_cells(results.iloc[timed[ends]])
        return runs[ends], hashed(last_but_one) ^ last
