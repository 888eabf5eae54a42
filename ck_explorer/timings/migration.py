"""Everything about timings that an earlier release saved.

Version 1 has no rivals, no checksums and no provenance. Version 2 added those. Version 3 added
`stage`, `version`, `build` and `_file`, and stopped writing absolute paths into `source`.

`upgraded` gives a saved frame today's columns when it is read, and the file is left as it is.
When `ingest` adds to a data set, it saves the old parts again, `without_absolute_paths`.

Version 1 also kept rows that today's readers would not give: rows of a file that was still being
written, and a second copy of the rows of a file that had moved. Only its source can show such a row
to be wrong, so `ingest` asks `fragments_of_runs` and `misread_table_rows` when it meets the source
again.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.columns import TEXT, typed
from ck_explorer.timings import schema
from ck_explorer.timings.derived_columns import with_real_splits
from ck_explorer.timings.groups import Codes, Mask, group_codes
from ck_explorer.timings.provenance import MEASURED, cell_texts, file_mark, file_names
from ck_explorer.timings.releases import with_versions

VERSIONS = (1, 2, schema.VERSION)
#: The columns that a saved file or an exported frame may lack, since an earlier version did.
LATER_COLUMNS = frozenset(
    {*schema.RIVAL_COLUMNS, "stage", "version", "build", *schema.PROVENANCE},
)


def has_checksum(version: int | None) -> bool:
    return version != 1


def with_later_columns(frame: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """Add those of `columns`, given with their types, that an earlier version did not have."""
    blanks = {name: typed(None, columns[name], len(frame)) for name in columns if name not in frame}
    if not blanks:
        return frame
    return with_versions(frame.assign(**blanks))


def upgraded(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a file of version 1 or 2 as today's version would have stored them."""
    frame = with_real_splits(with_later_columns(frame, schema.STORED))
    # Those versions wrote the absolute path as the source.
    sources = typed(frame["source"], TEXT)
    marks = typed([file_mark(source, source) for source in sources.categories], TEXT)
    is_last_of_source = (frame["source"] != frame["source"].shift(-1)).to_numpy(dtype=bool)
    is_old = is_of_version_1(frame)
    return frame.assign(
        _file=marks.take(sources.codes, allow_fill=True),
        # Version 1 did not note whether a newline ended the file, so any last row may be cut.
        _unfinished=frame["_unfinished"].mask(is_old, is_last_of_source),
        _previous_ms=frame["_previous_ms"].mask(is_old, frame["time_ms"].shift()),
    )


def without_absolute_paths(frame: pd.DataFrame) -> pd.DataFrame:
    """Put a hash in place of the folders of each absolute `source`, as in `3fa9c2d41b07/run.log`.

    What the user typed was not saved. The hash keeps two files of one name apart.
    """
    sources = typed(frame["source"], TEXT)
    shortened = typed([_without_folders(source) for source in sources.categories], TEXT)
    return frame.assign(source=shortened.take(sources.codes, allow_fill=True))


def _without_folders(source: str) -> str:
    # This kind of path takes both kinds of slash, whichever system wrote it.
    if not PureWindowsPath(source).root:
        return source
    name, _, place = file_mark(source, source).partition("/")
    return f"{place}/{name}"


def is_of_version_1(frame: pd.DataFrame) -> Mask:
    """Mark the rows that version 1 read, also in a part that a later version wrote again."""
    return frame["_in_log"].isna().to_numpy()


def is_in_timed_run(frame: pd.DataFrame) -> Mask:
    """Mark the rows of version 1 that belong to a run with at least one time."""
    in_run = is_of_version_1(frame) & frame["run"].notna().to_numpy()
    if not in_run.any():
        return in_run
    runs = group_codes(frame, ("source", "run"))
    return in_run & np.isin(runs, runs[frame["time_ms"].notna()])


class Fragment(NamedTuple):
    """The positions of some held rows, and of the run of a new log that they are part of."""

    held: Codes
    run: Codes


def _results(frame: pd.DataFrame) -> list[tuple[str, float]]:
    return list(zip(frame["kernel"].tolist(), frame["time_ms"].tolist(), strict=True))


def fragments_of_runs(held: pd.DataFrame, log: pd.DataFrame) -> Iterator[Fragment]:
    """Find the runs that version 1 read of this log, whole or in pieces.

    A held run is part of the log's run that has all its times, unless it states another problem.
    Its last time may be absent there, since a later line can declare that result wrong.
    """
    in_run = np.flatnonzero(is_in_timed_run(held))
    if not len(in_run):
        return
    held_results, log_results = _results(held), _results(log)
    log_runs = group_codes(log, ("run",))
    rows_of_run = pd.Series(log_runs).groupby(log_runs).indices
    runs_with: dict[tuple[str, float], set[int]] = {}
    for row in np.flatnonzero(log["time_ms"].notna()):
        runs_with.setdefault(log_results[row], set()).add(int(log_runs[row]))
    held_runs = group_codes(held, ("source", "run"))[in_run]
    held_problems, log_problems = held["problem"].tolist(), log["problem"].tolist()
    is_timed, may_be_cut = held["time_ms"].notna().to_numpy(), held["_unfinished"].tolist()
    for positions in pd.Series(held_runs).groupby(held_runs).indices.values():
        rows = in_run[positions]
        timed = rows[is_timed[rows]].tolist()
        if len(timed) > 1 and may_be_cut[timed[-1]] and held_results[timed[-1]] not in runs_with:
            timed.pop()
        fitting = set.intersection(*(runs_with.get(held_results[row], set()) for row in timed))
        for run in sorted(fitting):
            if held_problems[rows[0]] in ("", log_problems[rows_of_run[run][0]]):
                yield Fragment(rows, np.asarray(rows_of_run[run]))
                break


def _is_continued(held: pd.DataFrame, row: int, new: pd.DataFrame) -> bool:
    """Tell whether a held row is the start of a new row of the same file, time or place."""
    previous = np.nan_to_num(held["_previous_ms"].iloc[row])
    is_candidate = file_names(new) == file_names(held)[row]
    is_candidate |= new["time_ms"].to_numpy() == held["time_ms"].iloc[row]
    if previous:
        is_candidate |= new["_previous_ms"].to_numpy() == previous
    candidates = np.flatnonzero(is_candidate)
    for name in (*(name for name in MEASURED if name != "flop"), "gpu"):
        (start,) = cell_texts(held, name, np.array([row]))
        cells = cell_texts(new, name, candidates)
        fits = np.char.startswith(cells, start)
        candidates = candidates[fits | (cells == "") if name == "gpu" else fits]
    return len(candidates) > 0


def _result_codes(held: pd.DataFrame, new: pd.DataFrame, names: list[str]) -> NDArray[np.intp]:
    return group_codes(schema.concat([held[names], new[names]]), names)


def misread_table_rows(held: pd.DataFrame, unmatched: Mask, new: pd.DataFrame) -> Mask:
    """Mark the `unmatched` rows of version 1 whose measurement a new source holds in a better form.

    Such a row is a second copy of a row of the source, or it has the kernel and time of a row of
    the same file, or it is the start of a row that was still being written.
    """
    candidates = unmatched & is_of_version_1(held) & ~is_in_timed_run(held)
    if not candidates.any():
        return candidates
    count = len(held)
    has_gpus = held["gpu"].notna().any() and new["gpu"].notna().any()
    codes = _result_codes(held, new, [*MEASURED, "gpu"] if has_gpus else MEASURED)
    held_repeats, new_repeats = Counter(codes[:count].tolist()), Counter(codes[count:].tolist())
    is_copy = np.array([held_repeats[code] <= new_repeats[code] for code in codes[:count]])

    results = _result_codes(held, new, ["kernel", "time_ms"])
    is_same_file = np.isin(file_names(held), file_names(new)) & held["time_ms"].notna().to_numpy()
    is_reread = is_same_file & np.isin(results[:count], results[count:])

    misread: Mask = candidates & (is_copy | (is_reread & ~np.isin(codes[:count], codes[count:])))
    for row in np.flatnonzero(candidates & ~misread & held["_unfinished"].to_numpy(dtype=bool)):
        misread[row] = codes[row] not in new_repeats and _is_continued(held, int(row), new)
    return misread
