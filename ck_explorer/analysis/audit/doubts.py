"""The entries that a catalogue must not call stale, because their CK may be newer than its own.

A scan of the user's install is the authority on what that install has. A bundled catalogue is one
commit of CK that stands in for a release, and one MIOpen version covers many later commits too.
A kernel that it lacks or refuses may therefore be fine in the build that measured it.
"""

from dataclasses import dataclass

import pandas as pd

from ck_explorer.analysis.arrays import Mask
from ck_explorer.analysis.audit.miopen_versions import (
    ROCM_7,
    dotted,
    implied_version,
    named_version,
)
from ck_explorer.analysis.audit.statuses import STALE, EntryStatuses
from ck_explorer.catalog.catalog import (
    Catalog,
    bundled_catalogs,
    bundled_names,
    library_of,
    release_of,
)
from ck_explorer.catalog.release import BUNDLED_RELEASES
from ck_explorer.reflect.names.logged_name import read_name
from ck_explorer.timings.readers.perf_db import PerfDb


@dataclass(frozen=True)
class Doubt:
    """The entries that become `unknown`, and the cause that their reasons begin with."""

    cause: str
    entries: Mask


def is_bundled(catalog: Catalog) -> bool:
    name = catalog.name
    return name in bundled_names() and release_of(catalog) == BUNDLED_RELEASES.get(name)


def doubt_on_all(catalog: Catalog, database: PerfDb) -> str:
    """Return why the catalogue can call no entry of this database stale, or else nothing."""
    release = release_of(catalog)
    if release.borrowed_from:
        return f"the catalogue's names are in formats borrowed from {release.borrowed_from}"
    writer = named_version(database) or implied_version(database)
    if is_bundled(catalog) and writer and writer > (release.miopen_version or writer):
        return f"the database is of MIOpen {dotted(writer)} or later, newer than {catalog.name}"
    return ""


def find_doubt(catalog: Catalog, database: PerfDb, findings: EntryStatuses) -> Doubt | None:
    """Return the stale entries that may hold in a later build, if there are any."""
    statuses = pd.Series(findings.status)
    if cause := doubt_on_all(catalog, database):
        doubted = statuses.isin(STALE).to_numpy()
    elif is_bundled(catalog):
        cause = f"the database may be of a later build than {catalog.name}"
        doubted = _of_a_later_build(catalog, database, statuses)
    else:
        return None
    doubted = doubted & ~findings.large_tensor
    return Doubt(cause, doubted) if doubted.any() else None


def _of_a_later_build(catalog: Catalog, database: PerfDb, statuses: "pd.Series[str]") -> Mask:
    named, own = named_version(database), release_of(catalog).miopen_version
    is_older = named is not None and named != own
    misfits = statuses.isin(("removed", "not_applicable")).to_numpy() & (not is_older)
    implied = implied_version(database)
    if not misfits.any() or named or (implied and implied >= ROCM_7):
        return misfits
    # Nothing dates this file, unless it names a class that CK did not have yet.
    classes = _classes_until(catalog)
    names = database.entries["kernel"][misfits].unique()
    has_new_class = any(read_name(name).template not in classes for name in names)
    return misfits & has_new_class


def _classes_until(catalog: Catalog) -> set[str]:
    """Return the names of the classes in this bundled catalogue and in the older ones."""
    # Bundled catalogues are named by their dates.
    catalogs = [each for each in bundled_catalogs() if each.name <= catalog.name]
    return {each.name for older in catalogs for each in library_of(older).classes}
