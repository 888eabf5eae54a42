"""The identity of a row, by which a data set holds each measurement once.

A measurement is its kernel, its problem and its result (`MEASURED`), wherever its file now lies.
Equal rows of one source are as many measurements. Beyond that:

- A row of a table or database is also of the GPU that its file states. The label that `gpu=` gave
  it is no part of its identity, and neither is one that its own file has since corrected.
- A row of a log is that row of its run. Two sweeps of one problem share their refusals and may
  share a time, so rows are the same only if their whole runs are.
- The end of a file that was still being written is *unfinished*: its open run, or its last row
  where no newline follows. That is the same as the run or row which continues it.
- A run that lost lines, as to `tail`, `grep` or rotation, is an *excerpt* of the run that ends in
  all its times. It takes two times to tell.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, distinct, fastest_positions, group_codes

MEASURED = [
    *("kernel", "time_ms", "split_k", "status", "solver", "problem", "operation", "direction"),
    *("spatial_dim", "data_type", "weight_type", "output_type", "compute_type", "layout"),
    *("variant", "includes_transposes", "gemm_m", "gemm_n", "gemm_k", "gemm_count", "flop"),
]
#: What `keys_of` needs.
KEY_COLUMNS = ("kernel", "time_ms", "flop", "run", *schema.PROVENANCE)
#: How far a rate that a log prints may be from the one that its problem gives.
_PRINTED_RATE = 1e-3
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


def provenance(stated: Mapping[str, Any], frame: pd.DataFrame) -> dict[str, Any]:
    """The columns of `schema.PROVENANCE`, from what a reader stated and the frame made of it."""
    rows, names = len(frame), ("gpu", "arch", "cus")
    gpus = {name: schema.typed(stated.get(name), schema.COLUMNS[name], rows) for name in names}
    labels, codes = distinct(pd.DataFrame(gpus), names)
    texts = [" ".join(str(word) for word in label.values() if word) for label in labels]
    in_log = bool(stated.get("_in_log"))
    return {
        "_in_log": schema.typed(in_log, schema.TRUTH, rows),
        "_unfinished": schema.typed(stated.get("_unfinished", False), schema.TRUTH, rows),
        "_previous_ms": np.nan if in_log else frame["time_ms"].shift(),
        "_stated_gpu": schema.typed(texts, schema.TEXT).take(codes),
    }


class _Runs:
    """A frame's rows by run. Outside a log, each row is a run. `free` rows have no match yet."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.free = frame, np.ones(len(frame), dtype=bool)
        self.in_log, self.unfinished = (_truth(frame[n]) for n in ("_in_log", "_unfinished"))
        opens = ~self.in_log | (np.diff(frame["run"].fillna(0).to_numpy(int), prepend=-1) != 0)
        self.firsts, self.run = np.flatnonzero(opens), np.cumsum(opens) - 1
        self.lengths = np.diff(self.firsts, append=len(frame))
        self.time = frame["time_ms"].to_numpy()
        number = frame["time_ms"].fillna(frame["flop"]).fillna(0).to_numpy()
        # What is certain of a run as soon as it has begun.
        self.start = np.where(self.in_log, number, frame["_previous_ms"].fillna(0))[self.firsts]

    def in_context(self, codes: Codes) -> Hashes:
        """A hash of each row's place in its run and of all the run's rows."""
        place = np.arange(len(codes)) - self.firsts[self.run]
        rows = _hash(codes.astype(np.int64) << 32 | place)
        return np.asarray(_hash(np.add.reduceat(rows, self.firsts))[self.run] ^ rows)

    def in_run_with(self, rows: Mask) -> Mask:
        return np.isin(self.run, self.run[rows])

    @cached_property
    def endings(self) -> tuple[Codes, Hashes]:
        """The runs of logs with two times or more, and a hash of each one's last two results."""
        timed = np.flatnonzero(self.in_log & (self.time > 0))
        runs = self.run[timed]
        ends = np.flatnonzero((np.diff(runs, append=-1) != 0) & (np.diff(runs, prepend=-1) == 0))
        before, last = (
            pd.util.hash_pandas_object(self.frame[["kernel", "time_ms"]].iloc[at], index=False)
            for at in (timed[ends - 1], timed[ends])
        )
        return runs[ends], np.asarray(_hash(before.to_numpy()) ^ last.to_numpy(), dtype=np.uint64)

    def timed_rows(self, run: int) -> Codes:
        rows = self.firsts[run] + np.arange(self.lengths[run])
        return np.asarray(rows[self.time[rows] > 0])

    def texts(self, name: str, rows: Codes) -> NDArray[np.str_]:
        """Cells as text in which a cut number starts the whole one. What is open is empty."""
        codes, values = pd.factorize(self.frame[name].take(rows.ravel()))
        if name == "time_ms":
            texts = [f"{v:.12e}".partition("e")[0].replace(".", "").rstrip("0") for v in values]
        else:
            texts = ["" if value == "failed" else str(value).lower() for value in values]
        return np.array([*texts, ""])[codes].reshape(rows.shape)


def _hash(numbers: Any) -> Hashes:
    return np.asarray(pd.util.hash_array(numbers))


def _truth(column: Any) -> Mask:
    return np.asarray(column.to_numpy(dtype=bool, na_value=False))


@dataclass(frozen=True)
class Keys:
    """Sources can share a measurement only if one of them offers a key that the other seeks."""

    offered: Hashes
    sought: Hashes


def keys_of(frame: pd.DataFrame) -> Keys:
    runs = _Runs(frame)
    kernel = pd.util.hash_pandas_object(frame["kernel"], index=False).to_numpy()
    time, flop = (_hash(frame[name].fillna(0).to_numpy()) for name in ("time_ms", "flop"))
    rows, in_log = _hash(kernel ^ time) ^ flop, runs.in_log[runs.firsts]
    # Runs find each other by all their rows. A table finds a run by its fastest.
    of_runs = np.add.reduceat(_hash(rows), runs.firsts)[in_log]
    fastest = rows[fastest_positions(runs.run, np.nan_to_num(runs.time, nan=np.inf))]
    of_logs, of_tables = fastest[in_log], fastest[~in_log]
    # The first row of a table follows no other, but only one of its cells can be cut.
    top = ~in_log & (runs.start == 0)
    cells = [(a ^ _hash(b))[runs.firsts[top]] for a, b in combinations((kernel, time, flop), 2)]
    starts = np.concatenate([_hash(runs.start[~top]), *cells])
    is_open = runs.unfinished[runs.firsts]
    unfinished = starts[np.concatenate([is_open[~top], *[is_open[top]] * len(cells)])]
    offered = [of_runs, ~of_logs, of_tables, starts, ~unfinished, runs.endings[1]]
    sought = [of_runs, of_logs, of_tables, ~of_tables, unfinished, ~starts, runs.endings[1]]
    return Keys(np.unique(np.concatenate(offered)), np.unique(np.concatenate(sought)))


def _pairs(new: _Runs, old: _Runs, ours: Mask, theirs: Mask, keys: Any) -> tuple[Codes, Codes]:
    """Match free rows of equal key one to one. `keys` are the new rows' and then the old ones'."""
    if not ((ours & new.free).any() and (theirs & old.free).any()):
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    sides = []
    for runs, rows, own in ((new, ours, keys[: len(ours)]), (old, theirs, keys[len(ours) :])):
        side = pd.DataFrame({"row": (at := np.flatnonzero(rows & runs.free)), "key": own[at]})
        sides.append(side.assign(repeat=side.groupby("key").cumcount()))
    both = sides[0].merge(sides[1], on=["key", "repeat"])
    return both["row_x"].to_numpy(), both["row_y"].to_numpy()


def _continuation(cut: _Runs, run: int, other: _Runs) -> Codes | None:
    """The rows of a free run of `other` that continues an unfinished run of `cut`."""
    steps = np.arange(cut.lengths[run])
    ours, in_log = cut.firsts[run] + steps, cut.in_log[cut.firsts[run]]
    alike = other.free[other.firsts] & (other.in_log[other.firsts] == in_log)
    fitting = np.flatnonzero(
        alike & (other.start == cut.start[run]) & (other.lengths >= len(steps))
    )
    columns = [name for name in MEASURED if name != "flop"] + ([] if in_log else ["_stated_gpu"])
    # A problem that is cut short reads as another one. There, only the file's name can tell.
    for names in (columns,) if in_log else (columns, ("source", "kernel", "time_ms")):
        runs = fitting
        for name in names:
            cells = cut.texts(name, ours)
            whole = other.texts(name, other.firsts[runs, None] + steps)
            if not in_log or name == "kernel":
                fits = np.char.startswith(whole, cells)
            else:
                fits = (whole == cells) | (whole == "") | (cells == "")
            if names is not columns:
                fits = (whole == cells) & (cells != "")
            runs = runs[fits.all(axis=1)]
        if len(runs):
            return np.flatnonzero(other.run == runs[0])
    return None


def _is_excerpt(part: _Runs, run: int, whole: _Runs, of: int) -> bool:
    ours, theirs = part.timed_rows(run), whole.timed_rows(of)
    if part.lengths[run] > whole.lengths[of] or len(ours) > len(theirs):
        return False
    theirs = theirs[-len(ours) :]
    rates = (runs.frame["tflops"].to_numpy()[at] for runs, at in ((part, ours), (whole, theirs)))
    cells = ((part.texts(name, ours), whole.texts(name, theirs)) for name in MEASURED)
    return (
        np.array_equal(part.time[ours], whole.time[theirs])
        and not (abs(next(rates) / next(rates) - 1) > _PRINTED_RATE).any()
        and all(((own == other) | (own == "")).all() for own, other in cells)
    )


@dataclass
class Merge:
    """Which rows of a new source, and of the held parts that it touches, are to be kept."""

    new: Mask
    old: dict[int, Mask] = field(default_factory=dict)
    #: Whether the source has anything that was not held.
    adds: bool = False
    notes: list[str] = field(default_factory=list)


class _Comparison:
    """A new source beside one held part. Of two rows that are the same, the later one stays."""

    def __init__(self, new: _Runs, old: _Runs, merge: Merge, part: int) -> None:
        self.new, self.old, self.merge, self.kept = new, old, merge, merge.old[part]
        names = [*MEASURED, "gpu", "_stated_gpu", "source"]
        self.both = schema.concat([new.frame[names], old.frame[names]])
        self.codes = group_codes(self.both, MEASURED)

    def _by(self, *names: str) -> Codes:
        return group_codes(self.both[list(names)].assign(code=self.codes), ["code", *names])

    def _rows(self, keys: Codes, ours: Any = True, theirs: Any = True) -> Iterator[Any]:
        """The pairs that are not two logs' rows. A log's run must share a time to count."""
        new, old = self.new, self.old
        yield _pairs(new, old, ~new.in_log & ours, old.free & theirs, keys)
        if new.in_log.any() and not old.in_log.all():
            offered = keys[len(new.free) :][~old.in_log]
            shares = new.in_run_with(np.isin(keys[: len(new.free)], offered) & (new.time > 0))
            yield _pairs(new, old, new.in_log & shares & ours, ~old.in_log & theirs, keys)

    def match_equal(self) -> None:
        new, old, count = self.new, self.old, len(self.new.free)
        runs = [new.in_context(self.codes[:count]), old.in_context(self.codes[count:])]
        self._settle(*_pairs(new, old, new.in_log, old.in_log, np.concatenate(runs)))
        for name in ("_stated_gpu", "gpu"):
            for pair in self._rows(self._by(name)):
                self._settle(*pair)

    def match_corrected(self, same_file: bool) -> None:
        unlabelled = [runs.frame["gpu"].isna().to_numpy() for runs in (self.new, self.old)]
        for pairs in (
            self._rows(self.codes if same_file else self._by("source")),
            self._rows(self.codes, ours=unlabelled[0]),
            self._rows(self.codes, theirs=unlabelled[1]),
        ):
            for pair in pairs:
                self._settle(*pair)
        timed = (self.new.time > 0) & ~self.new.in_log
        if twins := len(_pairs(self.new, self.old, timed, self.old.free, self.codes)[0]):
            self.merge.notes.append(
                f"{counted(twins, 'row')} of another file in the data set differ from its own only "
                "in the GPU. Both are kept."
            )

    def match_unfinished(self) -> None:
        new, old = self.new, self.old
        for cut, other, kept in ((old, new, self.kept), (new, old, self.merge.new)):
            for run in np.flatnonzero((cut.unfinished & cut.free)[cut.firsts]):
                if (whole := _continuation(cut, int(run), other)) is not None:
                    kept[cut.run == run] = cut.free[cut.run == run] = other.free[whole] = False
                    self.merge.adds |= cut is old

    def match_excerpts(self) -> None:
        new, old = self.new, self.old
        _, ours, theirs = np.intersect1d(new.endings[1], old.endings[1], return_indices=True)
        for own, held in zip(new.endings[0][ours], old.endings[0][theirs], strict=True):
            if not (new.free[new.firsts[own]] and old.free[old.firsts[held]]):
                continue
            if _is_excerpt(new, own, old, held):
                self.merge.new[new.run == own] = False
            elif _is_excerpt(old, held, new, own):
                self.kept[old.run == held], self.merge.adds = False, True
            else:
                continue
            new.free[new.run == own] = old.free[old.run == held] = False

    def _settle(self, ours: Codes, theirs: Codes) -> None:
        """Keep the new row of each pair, unless the held one says more."""
        if not len(ours):
            return
        self.new.free[ours] = self.old.free[theirs] = False
        new, old = self.new.frame.iloc[ours], self.old.frame.iloc[theirs]
        label, held = (rows["gpu"].astype("string").fillna("").to_numpy(str) for rows in (new, old))
        # A label that was named outranks one that was assumed, and that outranks none.
        firm, was = ((~rows["gpu_assumed"]).to_numpy(int, na_value=-1) for rows in (new, old))
        other_arch = new["arch"].to_numpy(str) != old["arch"].to_numpy(str)
        vaguer = (firm < was) & ((label == "") | ~other_arch)
        relabelled = ~vaguer & ((label != held) | (firm > was))
        rival, known = (rows["rival_ms"].fillna(np.inf).to_numpy() for rows in (new, old))
        tile, had = (rows["rival_tile"].notna().to_numpy() for rows in (new, old))
        open_now, open_then = self.new.unfinished[ours], self.old.unfinished[theirs]
        more = (rival < known) | (tile & ~had) | (open_then & ~open_now)
        less = (rival > known) | (had & ~tile) | (open_now & ~open_then)
        less |= self.old.in_log[theirs] & ~self.new.in_log[ours]
        held_stays = vaguer | (less & ~relabelled)
        self.merge.new[ours[held_stays]] = self.kept[theirs[~held_stays]] = False
        self.merge.adds |= bool((relabelled | (more & ~held_stays)).any())
        if (changed := relabelled & (held != "") & (label != held)).any():
            at = changed.argmax()
            count = counted(int(changed.sum()), "row")
            self.merge.notes.append(f"Relabelled {count} from {held[at]} to {label[at]}.")
        if vaguer.any() and self.new.free.any():
            self.merge.notes.append(
                f"Its earlier rows keep the label {held[vaguer.argmax()]}. Give gpu= to label the "
                "new ones."
            )


class Ledger:
    """The keys of the parts that are held. `load` returns a part's rows by its number."""

    def __init__(self, load: Callable[[int], pd.DataFrame]) -> None:
        self._load = load
        self._keys, self._parts = np.empty(0, dtype=np.uint64), np.empty(0, dtype=np.int32)

    def add(self, part: int, keys: Keys) -> None:
        at = np.searchsorted(self._keys, keys.offered)
        self._keys = np.insert(self._keys, at, keys.offered)
        self._parts = np.insert(self._parts, at, part)

    def related(self, keys: Keys) -> list[int]:
        """The parts that may share a measurement with a source."""
        low, high = (np.searchsorted(self._keys, keys.sought, side) for side in ("left", "right"))
        counts = high - low
        at = np.repeat(high - np.cumsum(counts), counts) + np.arange(counts.sum())
        return [int(part) for part in np.unique(self._parts[at])]

    def merge(self, frame: pd.DataFrame, parts: Sequence[int], copies: Sequence[int] = ()) -> Merge:
        """Compare a source with `parts`, one at a time. `copies` came from the very same bytes."""
        new, merge = _Runs(frame), Merge(np.ones(len(frame), dtype=bool))
        free: dict[int, Mask] = {}

        @lru_cache(maxsize=4)
        def beside(part: int) -> _Comparison:
            old = _Runs(self._load(part))
            old.free = free.setdefault(part, old.free)
            merge.old.setdefault(part, old.free.copy())
            return _Comparison(new, old, merge, part)

        for part in parts:
            if new.free.any():
                beside(part).match_equal()
        for part in parts:
            if new.free.any() and free[part].any():
                beside(part).match_corrected(part in copies)
                beside(part).match_unfinished()
                beside(part).match_excerpts()
        merge.adds |= bool(new.free.any())
        merge.old = {part: kept for part, kept in merge.old.items() if not kept.all()}
        return merge


def each_once(frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """What a data set would keep of sources with their provenance, ingested in this order."""
    held: list[pd.DataFrame] = []
    ledger = Ledger(held.__getitem__)
    for frame in frames:
        merge = ledger.merge(frame, ledger.related(keys := keys_of(frame)))
        if merge.adds or not held:
            for part, kept in merge.old.items():
                held[part] = held[part][kept]
            ledger.add(len(held), keys)
            held.append(frame[merge.new])
    return held
