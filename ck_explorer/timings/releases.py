"""Which release of MIOpen measured each row, and how releases are kept apart.

The bundled timings hold the system databases of two ROCm releases, and `~/.config/miopen` keeps the
files of every MIOpen that ever ran. Times of two releases do not belong in one chart or count, so
whatever summarizes timings calls `newest_release` first.

A system database that is read from its file states no version. Where one GPU has several, each
counts as a release of its own, under the name of its file.
"""

import re
from collections import Counter
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from ck_explorer.formats.miopen_files import FileName
from ck_explorer.io.columns import TEXT, typed
from ck_explorer.timings.groups import distinct


class Release(NamedTuple):
    rocm: str
    miopen: str


#: The bundled system databases, by their `source`.
SYSTEM_DATABASES = {
    "MIOpen system database": Release("ROCm 6.3", "3.3.0"),
    "MIOpen system database, ROCm 7.2": Release("ROCm 7.2", "3.5.1"),
}
DIFFUSION_DATABASE = "AMD diffusion database"
#: The month in which AMD published each source of the bundled timings, where it is known.
BUNDLED_DATES = {
    "MIOpen system database": "2024-11",
    DIFFUSION_DATABASE: "2026-06",
    "aiter tuned GEMMs": "2026-08",
    "CK Tile sweep": "2026-04",
    "aiter MoE sweep": "2026-06",
}


def _version_and_build(source: str) -> tuple[str | None, str | None]:
    if source in SYSTEM_DATABASES:
        return SYSTEM_DATABASES[source].miopen, None
    # This kind of path takes both kinds of slash, whichever system wrote it.
    return FileName.of(PureWindowsPath(source)).version_and_build()


def with_versions(frame: pd.DataFrame) -> pd.DataFrame:
    """Fill `version` and `build` from each row's `source`, unless the frame states versions."""
    if frame["version"].notna().any():
        return frame
    sources = typed(frame["source"], TEXT)
    stamps = [_version_and_build(source) for source in sources.categories]
    versions = typed([version for version, _ in stamps], TEXT)
    builds = typed([build for _, build in stamps], TEXT)
    return frame.assign(
        version=versions.take(sources.codes, allow_fill=True),
        build=builds.take(sources.codes, allow_fill=True),
    )


def _label(source: str | None, version: str | None) -> str | None:
    if source in SYSTEM_DATABASES:
        return SYSTEM_DATABASES[source].rocm
    return f"MIOpen {version}" if version else None


def _series(source: str | None) -> str:
    """Name the series of releases that a source is part of. Only those replace each other."""
    if source in SYSTEM_DATABASES:
        return "system"
    return "diffusion" if source == DIFFUSION_DATABASE else "user"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]


def _system_files(sources: "pd.Series[str]") -> dict[str, FileName]:
    """Pick the sources that are files of system databases, with what their names state."""
    names = {source: FileName.of(PureWindowsPath(source)) for source in sources.dropna().unique()}
    return {source: name for source, name in names.items() if name.user is False}


def system_file_of_rows(frame: pd.DataFrame) -> "pd.Series[str]":
    """Give the `source` of each row that was read from a system database. Others are missing."""
    return frame["source"].where(frame["source"].isin(list(_system_files(frame["source"]))))


def _competing_system_files(frame: pd.DataFrame) -> dict[str, FileName]:
    """Pick the system databases that are for the same GPU as another, and have no version."""
    files = _system_files(frame["source"][frame["version"].isna()])
    files_of_gpu = Counter(files.values())
    return {source: name for source, name in files.items() if files_of_gpu[name] > 1}


def release_of_rows(frame: pd.DataFrame) -> "pd.Series[str]":
    """Name each row's release, such as `ROCm 7.2` or `MIOpen 3.6.0`. It is missing if unknown.

    One of several system databases for a GPU is named by its source.
    """
    origins, codes = distinct(frame, ("source", "version"))
    competing = _competing_system_files(frame)
    names = [
        each["source"] if each["source"] in competing else _label(each["source"], each["version"])
        for each in origins
    ]
    labels = typed(names, TEXT)
    return pd.Series(labels.take(codes), index=frame.index, name="release")


def release_label(frame: pd.DataFrame) -> str:
    """Name the releases of these rows for a sentence. The text is empty if none is known."""
    return " and ".join(sorted(release_of_rows(frame).dropna().unique()))


def newest_release(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Keep only the newest release of each GPU's timings, and name the releases that were left out.

    Nothing says which of two system databases is the newer, so the one with most rows stays. Other
    rows of no known version stay too. A frame that the user narrowed to one release stays whole.

    >>> import ck_explorer as ckx
    >>> rows, left_out = newest_release(ckx.load_timings())
    >>> left_out
    ('ROCm 6.3',)
    """
    frame, older = newest_version(frame)
    if "version" not in frame or "source" not in frame:
        return frame, older
    competing = _competing_system_files(frame)
    if not competing:
        return frame, older
    rows_of = frame["source"].value_counts()
    smallest_first = sorted(competing, key=lambda source: (rows_of[source], source))
    largest_of_gpu = {competing[source]: source for source in smallest_first}
    others = sorted(competing.keys() - largest_of_gpu.values())
    return frame[~frame["source"].isin(others)], (*older, *others)


def newest_version(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Leave out the rows that state an older version than others of their GPU, and name those."""
    if "version" not in frame or frame["version"].nunique() < 2:
        return frame, ()
    origins, codes = distinct(frame, ("source", "version", "arch", "cus"))
    places = [(_series(origin["source"]), origin["arch"], origin["cus"]) for origin in origins]
    versions = [_numbers(origin["version"] or "") for origin in origins]
    newest: dict[tuple[object, ...], list[int]] = {}
    for place, version in zip(places, versions, strict=True):
        newest[place] = max(version, newest.get(place, []))
    is_older = np.array(
        [
            bool(version) and version < newest[at]
            for at, version in zip(places, versions, strict=True)
        ]
    )
    if not is_older.any():
        return frame, ()
    left_out = release_of_rows(frame[is_older[codes]]).unique()
    return frame[~is_older[codes]], tuple(sorted(left_out))
