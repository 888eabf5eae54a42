"""Merging a new source into a data set, so that the data set holds each measurement once.

A measurement is its kernel, its result and its problem (`provenance.MEASURED`). Equal rows within
one source are as many measurements, so rows are always matched one to one. The new source is
compared with each held part that `index` finds, in these steps. A row that one step has matched
takes no part in the later ones.

1. *Equal rows.* A row of a table must also state the same GPU. A row of a log must be in the same
   place of an equal run, because two sweeps of one problem share their refusals and may share a
   time. A table's row is a log's row if the table has one of that run's times.
2. *Relabelled rows* differ only in a GPU that the same file corrected, or that one side lacks.
3. *Unnamed rows* come from a find-db without its perf-db, and give way to the named ones.
4. *Unfinished runs.* The end of a file that was still being written gives way to what continues it.
5. *Excerpts.* A run that lost lines, as to `tail` or `grep`, gives way to the run that ends in all
   its times. It takes two times to tell.
6. *Corrections.* Where a table no longer has a row, but has another in its place, the held row is
   kept and flagged as superseded.

Of two matched rows the new one is stored, unless the held one says more.

For example, a data set holds the rows `A,9.0`, `B,0.5` and a cut `C,0.1` of results.csv, which now
reads `A,0.9`, `B,0.5`, `C,0.125`, `D,2.0`. Step 1 matches B. Step 4 replaces C, which follows the
same time as before and starts with the same text. Step 6 flags `A,9.0`. The new A and D are added.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.wording import counted
from ck_explorer.timings import migration, schema
from ck_explorer.timings.derived_columns import flagged
from ck_explorer.timings.groups import Codes, Mask, group_codes
from ck_explorer.timings.identity.index import PartIndex, keys_of
from ck_explorer.timings.identity.runs import Runs
from ck_explorer.timings.provenance import MEASURED, PROBLEM_COLUMNS, cell_texts, file_names

#: The rate that a log prints may be this far from the one that its problem gives.
_PRINTED_RATE_TOLERANCE = 1e-3
#: A row with a corrected time still has these columns of the held one.
_ALL_BUT_THE_RESULT = ["kernel", "split_k", "solver", *PROBLEM_COLUMNS]
#: A row with a corrected name has the first of these lists, and one with a corrected problem the
#: second.
_TIME_AND_THE_REST = (["time_ms", "solver", *PROBLEM_COLUMNS], ["time_ms", "kernel"])
#: The positions of new rows, and of the held rows that they match.
Pairs = tuple[Codes, Codes]


@dataclass
class PartChange:
    """Which rows of a held part stay, and which of them have been superseded."""

    kept: Mask
    superseded: Mask

    def is_empty(self) -> bool:
        return bool(self.kept.all() and not self.superseded.any())

    def applied_to(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(flag=flagged(rows["flag"], self.superseded, schema.SUPERSEDED))[
            self.kept
        ]


@dataclass
class Merge:
    """Which rows of a new source are to be stored, and how the held parts change for that."""

    stored: Mask
    #: These rows were superseded, and their file has them again.
    restored: Mask
    changes: dict[int, PartChange] = field(default_factory=dict)
    #: Whether the source says anything that was not held. If not, nothing is to be written.
    adds: bool = False
    notes: list[str] = field(default_factory=list)


def _continuation(cut: Runs, run: int, other: Runs) -> int | None:
    """Find an unmatched run of `other` that continues an unfinished run of `cut`."""
    rows = cut.rows_of(run)
    in_log = cut.in_log[rows[0]]
    candidates = np.flatnonzero(
        (other.unmatched | other.matched_version_1)[other.first_rows]
        & (other.in_log[other.first_rows] == in_log)
        & (other.anchors == cut.anchors[run])
        & (other.lengths >= len(rows))
    )

    def cells(name: str, runs: Codes) -> tuple[NDArray[np.str_], NDArray[np.str_]]:
        """Return the cut run's cells, and a line of as many cells for each of `runs`."""
        whole_rows = other.first_rows[runs, None] + np.arange(len(rows))
        return cell_texts(cut.frame, name, rows), cell_texts(other.frame, name, whole_rows)

    names = [name for name in MEASURED if name != "flop"]
    if not in_log:
        names.append("_stated_gpu")
    runs = candidates
    for name in names:
        start, whole = cells(name, runs)
        if in_log and name != "kernel":
            # A log's later lines can state the problem, or declare a result wrong.
            fits = (whole == start) | (whole == "") | (start == "")
        else:
            fits = np.char.startswith(whole, start)
        runs = runs[fits.all(axis=1)]
    if not len(runs) and not in_log:
        # A problem that is cut short reads as another one. There, only the file can tell.
        runs = candidates
        for name in ("_file", "kernel", "time_ms"):
            start, whole = cells(name, runs)
            runs = runs[((whole == start) & (start != "")).all(axis=1)]
    return int(runs[0]) if len(runs) else None


def _is_excerpt(part: Runs, part_run: int, whole: Runs, whole_run: int) -> bool:
    """Tell whether one run has the last times of another, and states nothing else about them."""
    rows, whole_rows = part.timed_rows_of(part_run), whole.timed_rows_of(whole_run)
    if part.lengths[part_run] > whole.lengths[whole_run] or len(rows) > len(whole_rows):
        return False
    whole_rows = whole_rows[-len(rows) :]
    if not np.array_equal(part.time[rows], whole.time[whole_rows]):
        return False
    ratios = part.frame["tflops"].to_numpy()[rows] / whole.frame["tflops"].to_numpy()[whole_rows]
    if (abs(ratios - 1) > _PRINTED_RATE_TOLERANCE).any():
        return False
    for name in MEASURED:
        cells = cell_texts(part.frame, name, rows)
        if not ((cells == cell_texts(whole.frame, name, whole_rows)) | (cells == "")).all():
            return False
    return True


def _is_superseded(rows: pd.DataFrame) -> Mask:
    return (rows["flag"] == schema.SUPERSEDED).to_numpy(dtype=bool, na_value=False)


def _gpu_labels(rows: pd.DataFrame) -> NDArray[np.str_]:
    return rows["gpu"].astype("string").fillna("").to_numpy(str)


def _gpu_certainty(rows: pd.DataFrame) -> NDArray[np.int64]:
    """Rank labels: 1 if the GPU was named, 0 if it was assumed, and -1 if there is none."""
    return np.asarray((~rows["gpu_assumed"]).astype("Int64").fillna(-1), dtype=np.int64)


def _says_more(rows: pd.DataFrame, other: pd.DataFrame) -> Mask:
    """Mark the rows that know a faster rival than their match, or anything that it lacks."""
    more = rows["rival_ms"].fillna(np.inf).to_numpy() < other["rival_ms"].fillna(np.inf).to_numpy()
    for name in ("rival_tile", "version", "kernel"):
        more |= rows[name].notna().to_numpy() & other[name].isna().to_numpy()
    return more


class _Comparison:
    """The steps that compare a new source with one held part."""

    def __init__(self, new: Runs, held: Runs, merge: Merge, change: PartChange) -> None:
        self.new, self.held, self.merge, self.change = new, held, merge, change
        names = [*MEASURED, "version", "build", "gpu", "_stated_gpu", "_file"]
        #: This has the new rows and then the held ones, and so has every array of keys below.
        self._both = schema.concat([new.frame[names], held.frame[names]])
        # Two releases measure apart. But a renamed copy of a database states no release.
        states_versions = all(runs.frame["version"].notna().any() for runs in (new, held))
        self._release = ["version", "build"] if states_versions else []
        self._measured = group_codes(self._both, [*MEASURED, *self._release])

    def _measured_and(self, name: str) -> Codes:
        return group_codes(self._both[[name]].assign(code=self._measured), ["code", name])

    def _pairs(self, keys: NDArray[np.integer], new_rows: Mask, held_rows: Mask) -> Pairs:
        """Match those of the marked rows that are still unmatched by equal keys, one to one."""
        new_rows, held_rows = new_rows & self.new.unmatched, held_rows & self.held.unmatched
        if not new_rows.any() or not held_rows.any():
            return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
        sides = []
        for rows, offset in ((new_rows, 0), (held_rows, len(self.new))):
            positions = np.flatnonzero(rows)
            side = pd.DataFrame({"row": positions, "key": keys[positions + offset]})
            sides.append(side.assign(repeat=side.groupby("key").cumcount()))
        both = sides[0].merge(sides[1], on=["key", "repeat"])
        return both["row_x"].to_numpy(), both["row_y"].to_numpy()

    def _pairs_with_tables(
        self, keys: Codes, new_rows: Mask | bool = True, held_rows: Mask | bool = True
    ) -> Iterator[Pairs]:
        """Match rows of which at least one is a table's. A log's run must share a time to count."""
        new, held = self.new, self.held
        yield self._pairs(keys, ~new.in_log & new_rows, held.unmatched & held_rows)
        if new.in_log.any() and not held.in_log.all():
            in_table = ~held.in_log & ~migration.is_in_timed_run(held.frame)
            is_in_table = np.isin(keys[: len(new)], keys[len(new) :][in_table])
            shares_time = new.in_run_with(is_in_table & (new.time > 0))
            yield self._pairs(keys, new.in_log & shares_time & new_rows, in_table & held_rows)

    def _drop_held(self, rows: Codes | Mask) -> None:
        if self.change.kept[rows].any():
            self.merge.adds = True
        self.change.kept[rows] = self.held.unmatched[rows] = False

    def match_equal_rows(self) -> None:
        new, held, count = self.new, self.held, len(self.new)
        if new.in_log.any():
            self._match_runs_of_version_1()
        in_run = (
            new.hashes_in_run(self._measured[:count]),
            held.hashes_in_run(self._measured[count:]),
        )
        self._keep_one(self._pairs(np.concatenate(in_run), new.in_log, held.in_log))
        for name in ("_stated_gpu", "gpu"):
            for pairs in self._pairs_with_tables(self._measured_and(name)):
                self._keep_one(pairs)

    def _match_runs_of_version_1(self) -> None:
        """Match what the first format kept of each run, and drop what it misread or doubled."""
        new_runs, held_runs = np.full(len(self.new), -1), np.full(len(self.held), -1)
        for fragment in migration.fragments_of_runs(self.held.frame, self.new.frame):
            new_runs[fragment.run] = held_runs[fragment.held] = fragment.run[0]
        if (held_runs >= 0).any():
            keys = pd.DataFrame({"code": self._measured, "run": [*new_runs, *held_runs]})
            codes = group_codes(keys, ["code", "run"])
            self._keep_one(self._pairs(codes, new_runs >= 0, held_runs >= 0))
            self._drop_held((held_runs >= 0) & self.held.unmatched)

    def match_relabelled_rows(self, is_copy: bool) -> None:
        """Match rows that differ in the GPU. `is_copy` says that the part is of the same bytes."""
        new, held = self.new, self.held
        in_same_file = self._measured if is_copy else self._measured_and("_file")
        for matches in (
            self._pairs_with_tables(in_same_file),
            self._pairs_with_tables(self._measured, new_rows=new.frame["gpu"].isna().to_numpy()),
            self._pairs_with_tables(self._measured, held_rows=held.frame["gpu"].isna().to_numpy()),
        ):
            for pairs in matches:
                self._keep_one(pairs)
        twins, _ = self._pairs(self._measured, (new.time > 0) & ~new.in_log, held.unmatched)
        if len(twins):
            self.merge.notes.append(
                f"Another file in the data set has {counted(len(twins), 'row')} like this file's, "
                "which differ only in the GPU. Both are kept."
            )

    def match_unnamed_rows(self) -> None:
        unnamed = self._both["kernel"].isna().to_numpy()
        if unnamed.any():
            names = [name for name in MEASURED if name not in ("kernel", "split_k")]
            keys = group_codes(self._both, [*names, *self._release])
            new_unnamed, held_unnamed = unnamed[: len(self.new)], unnamed[len(self.new) :]
            self._keep_one(self._pairs(keys, new_unnamed, ~held_unnamed))
            self._keep_one(self._pairs(keys, ~new_unnamed, held_unnamed))

    def match_unfinished_runs(self) -> None:
        new, held = self.new, self.held
        for run in np.flatnonzero((held.unfinished & held.unmatched)[held.first_rows]):
            whole = _continuation(held, int(run), new)
            if whole is not None:
                self._keep_new_run(whole, int(run))
        for run in np.flatnonzero((new.unfinished & new.unmatched)[new.first_rows]):
            whole = _continuation(new, int(run), held)
            if whole is not None:
                self._keep_held_run(int(run), whole)

    def match_excerpts(self) -> None:
        new, held = self.new, self.held
        (new_runs, new_endings), (held_runs, held_endings) = new.endings, held.endings
        _, in_new, in_held = np.intersect1d(new_endings, held_endings, return_indices=True)
        for new_run, held_run in zip(new_runs[in_new], held_runs[in_held], strict=True):
            if new.unmatched[new.first_rows[new_run]] and held.unmatched[held.first_rows[held_run]]:
                if _is_excerpt(new, new_run, held, held_run):
                    self._keep_held_run(new_run, held_run)
                elif _is_excerpt(held, held_run, new, new_run):
                    self._keep_new_run(new_run, held_run)

    def drop_misread_rows(self) -> None:
        held = self.held
        self._drop_held(migration.misread_table_rows(held.frame, held.unmatched, self.new.frame))

    def _is_of_the_same_file(self) -> Mask:
        """Mark the held rows that were read from the file that the new source is.

        A file that has moved is known by its name, if it still has half of the part's times.
        """
        new, held = self.new, self.held
        files = group_codes(self._both, ["_file"])
        is_same = np.isin(files[len(new) :], files[: len(new)])
        is_still_there = ~held.unmatched[held.time > 0]
        if is_still_there.any() and is_still_there.mean() >= 0.5:
            is_same |= np.isin(file_names(held.frame), np.unique(file_names(new.frame)))
        return is_same

    def supersede_corrected_rows(self, replacements: Mask) -> None:
        """Flag the held rows in whose place their file now has one of the `replacements`."""
        new, held = self.new, self.held
        replacements = replacements & ~new.in_log
        candidates = held.unmatched & ~held.in_log & ~_is_superseded(held.frame)
        if not replacements.any() or not candidates.any():
            return
        candidates &= self._is_of_the_same_file() & ~migration.is_in_timed_run(held.frame)
        gpu = ["_stated_gpu"] if held.frame["_stated_gpu"].notna().all() else []

        def shares_with_replacement(names: list[str]) -> Mask:
            keys = group_codes(self._both, [*names, *gpu])
            return np.isin(keys[len(new) :], keys[: len(new)][replacements])

        is_replaced = shares_with_replacement(_ALL_BUT_THE_RESULT)
        for names in _TIME_AND_THE_REST:
            is_replaced |= (held.time > 0) & shares_with_replacement(names)
        # A database has one record for each problem and solver, which tuning overwrites.
        is_record = held.frame["solver"].notna().to_numpy()
        is_replaced |= is_record & shares_with_replacement(["solver", "problem"])
        superseded = candidates & is_replaced
        if superseded.any():
            self.change.superseded |= superseded
            self.merge.notes.append(
                f"This file now has other values for {counted(int(superseded.sum()), 'row')}. The "
                "data set keeps the old ones, flagged as superseded."
            )

    def _keep_new_run(self, new_run: int, held_run: int) -> None:
        rows = self.new.rows_of(new_run)
        self.new.unmatched[rows] = self.new.matched_version_1[rows] = False
        self._drop_held(self.held.rows_of(held_run))

    def _keep_held_run(self, new_run: int, held_run: int) -> None:
        rows = self.new.rows_of(new_run)
        self.merge.stored[rows] = self.new.unmatched[rows] = False
        self.held.unmatched[self.held.rows_of(held_run)] = False

    def _keep_one(self, pairs: Pairs) -> None:
        """Store the new row of each pair in place of the held one, unless the held says more."""
        new_rows, held_rows = pairs
        if not len(new_rows):
            return
        self.new.unmatched[new_rows] = self.held.unmatched[held_rows] = False
        new, held = self.new.frame.iloc[new_rows], self.held.frame.iloc[held_rows]
        replaces_version_1 = migration.is_of_version_1(held) & ~migration.is_of_version_1(new)
        self.new.matched_version_1[new_rows] = replaces_version_1

        new_label, held_label = _gpu_labels(new), _gpu_labels(held)
        certainty_gained = _gpu_certainty(new) - _gpu_certainty(held)
        is_same_arch = new["arch"].to_numpy(str) == held["arch"].to_numpy(str)
        is_vaguer = (certainty_gained < 0) & ((new_label == "") | is_same_arch)
        is_relabelled = ~is_vaguer & ((new_label != held_label) | (certainty_gained > 0))

        # A superseded row counts again if its own file has it again, but not for an old copy.
        new_is_superseded, held_is_superseded = _is_superseded(new), _is_superseded(held)
        is_back = held_is_superseded & ~new_is_superseded
        is_restored = is_back & (new["_file"].to_numpy(str) == held["_file"].to_numpy(str))

        is_cut, was_cut = self.new.unfinished[new_rows], self.held.unfinished[held_rows]
        was_cut = was_cut & ~migration.is_of_version_1(held)
        says_more = _says_more(new, held) | (was_cut & ~is_cut) | is_restored
        says_more |= new_is_superseded & ~held_is_superseded
        # Only today's rows of a log say which run they are of, which later cut copies need.
        says_more |= replaces_version_1 & self.new.in_log[new_rows]
        says_less = _says_more(held, new) | (is_cut & ~was_cut)
        says_less |= self.held.in_log[held_rows] & ~self.new.in_log[new_rows]
        held_stays = (is_vaguer | (says_less & ~is_relabelled) | is_back) & ~is_restored

        self.merge.stored[new_rows[held_stays]] = False
        self.change.kept[held_rows[~held_stays]] = False
        self.merge.restored[new_rows[is_restored]] = True
        if ((is_relabelled | says_more) & ~held_stays).any():
            self.merge.adds = True

        changed = is_relabelled & ~held_stays & (held_label != "") & (new_label != held_label)
        if changed.any():
            rows, first = counted(int(changed.sum()), "row"), changed.argmax()
            self.merge.notes.append(
                f"Relabelled {rows} from {held_label[first]} to {new_label[first]}."
            )
        if is_vaguer.any() and self.new.unmatched.any():
            self.merge.notes.append(
                f"This file's earlier rows keep the label {held_label[is_vaguer.argmax()]}. Give "
                "gpu= to label the new ones."
            )


def merge_source(
    frame: pd.DataFrame,
    parts: Sequence[int],
    load: Callable[[int], pd.DataFrame],
    copies: Sequence[int] = (),
) -> Merge:
    """Compare a source with the held `parts`, of which `copies` came from the very same bytes.

    `load` returns a part's rows. Only a few parts are in memory at a time.
    """
    new = Runs(frame)
    merge = Merge(np.ones(len(frame), dtype=bool), np.zeros(len(frame), dtype=bool))
    unmatched: dict[int, Mask] = {}
    of_version_1 = []

    @lru_cache(maxsize=4)
    def comparison(part: int) -> _Comparison:
        held = Runs(load(part))
        if part not in unmatched:
            unmatched[part] = held.unmatched
            merge.changes[part] = PartChange(held.unmatched.copy(), ~held.unmatched)
            if migration.is_of_version_1(held.frame).any():
                of_version_1.append(part)
        held.unmatched = unmatched[part]
        return _Comparison(new, held, merge, merge.changes[part])

    for part in parts:
        comparison(part).match_equal_rows()
    for part in parts:
        if (new.unmatched | new.matched_version_1).any() and unmatched[part].any():
            comparison(part).match_relabelled_rows(part in copies)
            comparison(part).match_unnamed_rows()
            comparison(part).match_unfinished_runs()
            comparison(part).match_excerpts()
    # Another data set of version 1 has no better form of a row.
    if not migration.is_of_version_1(frame).all():
        for part in of_version_1:
            comparison(part).drop_misread_rows()
    replacements = (new.unmatched | merge.restored) & ~_is_superseded(frame)
    for part in parts:
        if replacements.any() and unmatched[part].any():
            comparison(part).supersede_corrected_rows(replacements)

    if new.unmatched.any():
        merge.adds = True
    merge.changes = {
        part: change for part, change in merge.changes.items() if not change.is_empty()
    }
    return merge


def each_once(frames: Sequence[pd.DataFrame], saved: int) -> list[pd.DataFrame]:
    """Return what a data set would keep of these sources, were they ingested in this order.

    The first `saved` of them are parts of data sets. Only their rows can be superseded: the order
    of the other files does not say which is the later one.
    """
    held: dict[int, pd.DataFrame] = {}
    index = PartIndex()
    for number, frame in enumerate(frames):
        if not saved:
            # Nothing says that one of these tables grew into another, so a last row is whole.
            frame = frame.assign(_unfinished=frame["_unfinished"] & frame["_in_log"])
        keys = keys_of(frame)
        related = index.related(keys)
        if related:
            merge = merge_source(frame, related, held.__getitem__)
            if not merge.adds:
                continue
            for part, change in merge.changes.items():
                held[part] = (
                    change.applied_to(held[part]) if part < saved else held[part][change.kept]
                )
            frame = frame[merge.stored]
        index.add(number, keys)
        held[number] = frame
    return list(held.values())
