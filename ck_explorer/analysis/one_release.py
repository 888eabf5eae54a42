"""The timings of one release, since no count or recommendation may mix two."""

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, release_of
from ck_explorer.io.errors import InputError
from ck_explorer.timings.groups import problem_codes
from ck_explorer.timings.releases import newest_release, release_of_rows


def one_release(
    timings: pd.DataFrame, catalog: Catalog | None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Keep the catalogue's own release where the timings have it, and otherwise the newest.

    The second result names the releases that were left out.
    """
    newest, left_out = newest_release(timings)
    version = None if catalog is None else release_of(catalog).miopen
    if not left_out or version is None or (newest["version"] == version).any():
        return newest, left_out
    is_own = (timings["version"] == version).to_numpy(dtype=bool, na_value=False)
    is_other = timings["version"].notna() & ~is_own & timings["arch"].isin(timings["arch"][is_own])
    rows, older = newest_release(timings[~is_other])
    return rows, tuple(sorted({*older, *release_of_rows(timings[is_other]).dropna()}))


def one_build(
    rows: pd.DataFrame, earlier: pd.DataFrame | None, name: str
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Keep one build of one MIOpen version, and name those that were left out.

    A folder can hold the files of two builds with one version number, and nothing in them says
    which is the later. If one of them is that of the `earlier` timings, the other is meant.
    Otherwise it is an error for two builds to have timed one problem.
    """
    _refuse_undated_databases(rows, name)
    builds = set(rows["build"].dropna())
    if len(builds) < 2:
        return rows, ()
    shared = builds & set(() if earlier is None else earlier["build"].dropna())
    left_out = shared if shared < builds else set()
    rows = rows[~rows["build"].isin(left_out)]
    builds_of_problem = rows["build"].groupby(problem_codes(rows)).nunique()
    if (builds_of_problem > 1).any():
        listed = ", ".join(sorted(builds - left_out))
        raise InputError(
            f"{name} has timings of one problem from several builds of one MIOpen version "
            f"({listed}), and nothing says which is the later. Give the files of one build."
        )
    return rows, tuple(f"the build {build}" for build in sorted(left_out))


def _refuse_undated_databases(rows: pd.DataFrame, name: str) -> None:
    """Refuse two find-dbs of one problem that state no version, as system databases do not."""
    is_undated = rows["version"].isna() & rows["solver"].notna() & (rows["kind"] == "winner")
    undated = rows[is_undated.to_numpy(dtype=bool, na_value=False)]
    if undated["source"].nunique() < 2:
        return
    sources_of_problem = undated["source"].groupby(problem_codes(undated)).transform("nunique")
    if len(sources := undated["source"][sources_of_problem > 1].unique()):
        raise InputError(
            f"{name} has timings of one problem from several databases that state no MIOpen "
            f"version ({sources[0]}, {sources[1]}), so nothing says which is the later. Give one."
        )
