"""The audit of one perf-db against one catalogue, as a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ck_explorer.analysis.audit.doubts import Doubt, doubt_on_all, find_doubt, is_bundled
from ck_explorer.analysis.audit.miopen_versions import Version, named_version, reader_version
from ck_explorer.analysis.audit.statuses import STALE, STATUSES, Auditor, EntryStatuses
from ck_explorer.catalog.catalog import Catalog, bundled_catalogs, expect_catalog
from ck_explorer.formats.miopen_key_columns import Group, read_perf_keys
from ck_explorer.formats.miopen_keys import from_perf_key
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.timings.readers.perf_db import PerfDb


@dataclass(frozen=True)
class PerfDbAudit:
    #: It has a row for each CK entry, indexed as the database's entries are.
    frame: pd.DataFrame
    catalog: Catalog
    gpu: Gpu
    #: The MIOpen that will read the database, if that is known.
    version: Version | None
    doubt: Doubt | None
    #: The number of entries that would be valid but for the size of a tensor.
    large_tensors: int
    #: The rows of `frame` whose keys could not be read.
    damaged: pd.DataFrame
    #: The audit against another bundled catalogue, if that fits the database better.
    better_fit: "PerfDbAudit | None" = None

    def count(self, *statuses: str) -> int:
        return int(self.frame["status"].isin(statuses).sum())


def audit_perf_db(database: PerfDb, catalog: Catalog, gpu: Gpu) -> PerfDbAudit:
    """Give each CK entry its status, and each stale one a replacement where there is one."""
    groups = list(read_perf_keys(database.entries["key"]))
    result = _audit(database, groups, catalog, gpu, repair=True)
    if not is_bundled(catalog) or not result.count(*STALE):
        return result
    for bundled in map(expect_catalog, bundled_catalogs()):
        if bundled.name == catalog.name or doubt_on_all(bundled, database):
            continue
        other = _audit(database, groups, bundled, gpu, repair=False)
        has_fewer_stale = other.count(*STALE) < result.count(*STALE)
        if has_fewer_stale and other.count("valid") > result.count("valid"):
            return replace(result, better_fit=other)
    return result


def with_split_k(kernels: "pd.Series[str]", splits: "pd.Series[int]") -> "pd.Series[str]":
    """Spell names and splits as a perf-db does: `Name<...>+4`, or the name alone."""
    suffixes = "+" + splits.astype("string")
    return kernels.astype("string") + suffixes.fillna("")


def _audit(
    database: PerfDb, groups: Sequence[Group], catalog: Catalog, gpu: Gpu, repair: bool
) -> PerfDbAudit:
    entries = database.entries
    version = reader_version(catalog, database)
    auditor = Auditor(entries, catalog, gpu, version, named_version(database))
    found = auditor.audit(groups, repair and not doubt_on_all(catalog, database))

    is_damaged = np.ones(len(entries), dtype=bool)
    for readable, _ in groups:
        is_damaged[readable] = False
    found.reason[is_damaged] = [_key_fault(key) for key in entries["key"][is_damaged].tolist()]

    doubt = find_doubt(catalog, database, found)
    if doubt:
        doubted = doubt.entries
        found.status[doubted] = "unknown"
        found.reason[doubted] = f"{doubt.cause}; in the catalogue, " + found.reason[doubted]
        found.replacement[doubted] = found.basis[doubted] = ""
    frame = _frame(entries, found)
    large_tensors = int(found.large_tensor.sum())
    return PerfDbAudit(frame, catalog, gpu, version, doubt, large_tensors, frame[is_damaged])


def _frame(entries: pd.DataFrame, found: EntryStatuses) -> pd.DataFrame:
    writes_split_k = found.suffixed & (found.replacement != "")
    columns = {
        "problem": entries["key"].astype(str),
        "solver": entries["solver"],
        "kernel": entries["kernel"],
        "split_k": entries["split_k"],
        "status": pd.Categorical(found.status, categories=STATUSES),
        "reason": pd.Categorical(found.reason),
        "replacement": pd.Categorical(found.replacement),
        "replacement_split_k": pd.Series(found.split_k, dtype="Int64").where(writes_split_k),
        "basis": pd.Categorical(found.basis),
        "line": entries["line"],
    }
    return pd.DataFrame(columns)


def _key_fault(key: str) -> str:
    try:
        from_perf_key(key)
    except InputError as error:
        return str(error)
    return "The key is not spelled as MIOpen writes it, or a size has more than 9 digits."
