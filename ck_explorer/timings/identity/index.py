"""An index that finds the few parts of a data set with which a new source can share a measurement.

Comparing every source with every part would take quadratic time. So each part *offers* some hashes,
each new source *seeks* some, and only parts that offer a sought hash are compared. There is one
`Link` for each way in which two sources can overlap. For example, a table may be an export of a
log's winners: the log offers its runs' fastest rows under `LOG_WINNER`, and a table seeks all its
rows under that link. Each link salts its hashes, so that it does not meet those of another.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import combinations

import numpy as np
import pandas as pd

from ck_explorer.timings import schema
from ck_explorer.timings.groups import fastest_positions
from ck_explorer.timings.identity.runs import Hashes, Runs, hashed, hashed_cells
from ck_explorer.timings.migration import is_of_version_1

#: `keys_of` needs only these columns.
KEY_COLUMNS = ("kernel", "solver", "time_ms", "flop", "run", *schema.PROVENANCE)


class Link(IntEnum):
    """What the held part has, that a new source may have too."""

    WHOLE_RUN = auto()
    RUN_ENDING = auto()
    TABLE_ROW = auto()
    LOG_WINNER = auto()
    START_OF_ANY_RUN = auto()
    START_OF_UNFINISHED_RUN = auto()
    FILE = auto()
    RESULT_OF_VERSION_1 = auto()
    #: Version 1 could store any piece of a run, even one without its winner. So a copy of such a
    #: data set is compared with every part that holds a log.
    ANY_LOG = auto()


@dataclass(frozen=True)
class Keys:
    """Two sources can share a measurement only if the held one offers a key that the new seeks."""

    offered: Hashes
    sought: Hashes


def _salted(by_link: dict[Link, list[Hashes]]) -> Hashes:
    salts = hashed(np.arange(len(Link) + 1))
    return np.unique(
        np.concatenate([keys ^ salts[link] for link, lists in by_link.items() for keys in lists])
    )


def _starts(runs: Runs, cells: tuple[Hashes, ...]) -> tuple[Hashes, Hashes]:
    """Return keys for the start of every run, and those of them that are of unfinished runs."""
    is_unfinished = runs.unfinished[runs.first_rows]
    # The top row of a table has no row above it. But only one of its three `cells` can be cut, so
    # one pair of them is the same as in the whole row.
    is_top = ~runs.in_log[runs.first_rows] & (runs.anchors == 0)
    keys, unfinished = [hashed(runs.anchors[~is_top])], [is_unfinished[~is_top]]
    top_rows = runs.first_rows[is_top]
    for one, other in combinations(cells, 2):
        keys.append(one[top_rows] ^ hashed(other[top_rows]))
        unfinished.append(is_unfinished[is_top])
    starts = np.concatenate(keys)
    return starts, starts[np.concatenate(unfinished)]


def _one_key_if(condition: bool | np.bool_) -> Hashes:
    """Return the key of a link that says only that something is present."""
    return np.zeros(1 if condition else 0, dtype=np.uint64)


def keys_of(frame: pd.DataFrame) -> Keys:
    runs = Runs(frame)
    kernel = hashed_cells(frame["kernel"])
    # A find-db that was read without its perf-db names no kernel, so a solver's row is known by
    # its time alone.
    kernel = np.where(frame["solver"].notna(), np.uint64(0), kernel)
    time = hashed(frame["time_ms"].fillna(0).to_numpy())
    flop = hashed(frame["flop"].fillna(0).to_numpy())
    results = hashed(kernel ^ time)
    rows = results ^ flop

    is_log = runs.in_log[runs.first_rows]
    whole_runs = np.add.reduceat(hashed(rows), runs.first_rows)[is_log]
    fastest = fastest_positions(runs.run, np.nan_to_num(runs.time, nan=np.inf))
    log_winners, table_rows = rows[fastest[is_log]], rows[fastest[~is_log]]
    starts, unfinished_starts = _starts(runs, (kernel, time, flop))
    _, endings = runs.endings
    files = hashed_cells(frame["_file"].iloc[runs.first_rows])
    has_runs_of_version_1 = (is_of_version_1(frame) & frame["run"].notna().to_numpy()).any()
    offered = {
        Link.WHOLE_RUN: [whole_runs],
        Link.RUN_ENDING: [endings],
        Link.TABLE_ROW: [table_rows],
        Link.LOG_WINNER: [log_winners],
        Link.START_OF_ANY_RUN: [starts],
        Link.START_OF_UNFINISHED_RUN: [unfinished_starts],
        Link.FILE: [pd.unique(files[~is_log])],
        Link.RESULT_OF_VERSION_1: [results[is_of_version_1(frame)]],
        Link.ANY_LOG: [_one_key_if(is_log.any())],
    }
    sought = {
        Link.WHOLE_RUN: [whole_runs],
        Link.RUN_ENDING: [endings],
        Link.TABLE_ROW: [table_rows, log_winners],
        Link.LOG_WINNER: [table_rows],
        Link.START_OF_ANY_RUN: [unfinished_starts],
        Link.START_OF_UNFINISHED_RUN: [starts],
        Link.FILE: [pd.unique(files)],
        Link.RESULT_OF_VERSION_1: [results[runs.time > 0]],
        Link.ANY_LOG: [_one_key_if(has_runs_of_version_1)],
    }
    return Keys(_salted(offered), _salted(sought))


class PartIndex:
    """The keys that the parts of a data set offer, sorted, each with the number of its part."""

    def __init__(self) -> None:
        self._keys = np.empty(0, dtype=np.uint64)
        self._parts = np.empty(0, dtype=np.int32)

    def add(self, part: int, keys: Keys) -> None:
        places = np.searchsorted(self._keys, keys.offered)
        self._keys = np.insert(self._keys, places, keys.offered)
        self._parts = np.insert(self._parts, places, part)

    def related(self, keys: Keys) -> list[int]:
        """List the parts that may share a measurement with a source."""
        starts = np.searchsorted(self._keys, keys.sought, "left")
        stops = np.searchsorted(self._keys, keys.sought, "right")
        # These two lines concatenate `range(start, stop)` for every sought key.
        counts = stops - starts
        places = np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
        return [int(part) for part in np.unique(self._parts[places])]
