"""All the tables of a diff of two catalogues."""

from dataclasses import dataclass

import pandas as pd

from ck_explorer.analysis.diff.availability import availability_changes, states_its_build
from ck_explorer.analysis.diff.classes import builds_alike, class_changes, header_changes
from ck_explorer.analysis.diff.coverage import changed_coverage, coverage
from ck_explorer.analysis.diff.findings import new_findings
from ck_explorer.analysis.diff.pairing import Pair, Side, pair_catalogs
from ck_explorer.analysis.diff.resources import resource_changes, targets_differ
from ck_explorer.catalog.availability import source_rows
from ck_explorer.catalog.catalog import Catalog, library_of, release_of
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.rules.lint.rules import ERROR

_SIGNATURE = [
    "family",
    "direction",
    "spatial_dim",
    "data_type",
    "weight_type",
    "output_type",
    "compute_type",
    "input_layout",
    "weight_layout",
    "output_layout",
    "fused_op",
]
_DESCRIBING = ["template", *_SIGNATURE, "specialization", "tile", "type_string"]
_HEADER_COLUMNS = ["file", "changes_check", "instances", "templates"]


@dataclass(frozen=True, eq=False, repr=False)
class DiffTables:
    """The members of `Diff`, which documents them."""

    frame: pd.DataFrame
    unchanged: pd.DataFrame
    lost_signatures: pd.DataFrame
    classes: pd.DataFrame
    headers: pd.DataFrame
    unreadable: pd.DataFrame
    availability: pd.DataFrame
    coverage: pd.DataFrame
    findings: pd.DataFrame
    resources: pd.DataFrame
    names: tuple[str, str]


@dataclass(frozen=True)
class CatalogDiff:
    changes: DiffTables
    old: Catalog
    new: Catalog
    gpu: Gpu | None
    #: These say what the two catalogues know enough to compare.
    compares_headers: bool
    compares_availability: bool
    #: True if both sides are builds, but have no code for one GPU.
    targets_differ: bool

    @property
    def is_upgrade(self) -> bool:
        """Whether the new side is another release than the old, rather than a patch of it."""
        old, new = release_of(self.old).rocm, release_of(self.new).rocm
        return new is not None and new != old

    @property
    def difference_count(self) -> int:
        changes = self.changes
        # A finding on an unchanged instance comes from a change to CK's headers.
        findings = changes.findings
        tables = (
            changes.frame,
            changes.classes,
            changes.headers,
            changes.unreadable,
            changes.availability,
            changes.resources,
            changed_coverage(changes.coverage),
            findings[findings["id"].isin(changes.unchanged["new_id"])],
        )
        return sum(map(len, tables))


def diff_catalogs(
    old: Catalog, new: Catalog, problems: dict[str, Problem], gpu: Gpu | None
) -> CatalogDiff:
    """Compare two catalogues. Coverage is counted for `problems`, which are keyed by their text."""
    before, after = _sides(old), _sides(new)
    pairs_by_class = pair_catalogs(before, after)
    pairs = [pair for own in pairs_by_class.values() for pair in own]
    new_id = {pair.old: pair.new for pair in pairs}
    frame = _instance_changes(old, new, pairs)

    edited = set(frame["new_id"].dropna())
    # The same arguments can get other findings only where the class's source has changed.
    rebuilt: set[str] = set()
    for pairing, own in pairs_by_class.items():
        if not builds_alike(pairing):
            rebuilt.update(pair.new for pair in own if not pair.differences)
    findings = new_findings(old, new, new_id, edited, rebuilt, gpu)
    broken_ids = set(findings["id"][findings["severity"] == ERROR].dropna())
    headers = header_changes(old, new)
    changes = DiffTables(
        frame=frame,
        unchanged=_unchanged(old, new, [pair for pair in pairs if not pair.differences]),
        lost_signatures=_lost_signatures(old, new),
        classes=class_changes(before, after, pairs_by_class),
        headers=pd.DataFrame(columns=_HEADER_COLUMNS) if headers is None else headers,
        unreadable=_newly_unreadable(old, new),
        availability=availability_changes(old, new, new_id),
        coverage=coverage(old, new, problems, gpu, broken_ids),
        findings=findings,
        resources=resource_changes(old, new, new_id, gpu),
        names=(old.name, new.name),
    )
    return CatalogDiff(
        changes,
        old,
        new,
        gpu,
        compares_headers=headers is not None,
        compares_availability=states_its_build(old) and states_its_build(new),
        targets_differ=targets_differ(old, new, gpu),
    )


def _sides(catalog: Catalog) -> dict[KernelClass, Side]:
    """Group the instances by class. An instance's kind is its signature and specialization."""
    kinds = catalog.instances[[*_SIGNATURE, "specialization"]]
    hashes = pd.util.hash_pandas_object(kinds, index=False)
    return {
        kernel_class: Side(ids.tolist(), arguments, hashes.loc[ids].tolist())
        for kernel_class, ids, arguments in library_of(catalog).groups(catalog.instances.index)
    }


def _instance_changes(old: Catalog, new: Catalog, pairs: list[Pair]) -> pd.DataFrame:
    """Return the removed, changed and added instances, each with its source row."""
    changed = [pair for pair in pairs if pair.differences]
    removed = old.instances.drop(index=[pair.old for pair in pairs])
    added = new.instances.drop(index=[pair.new for pair in pairs])
    parts = [
        removed[_DESCRIBING].assign(status="removed", old_id=removed.index),
        new.instances.loc[[pair.new for pair in changed], _DESCRIBING].assign(
            status="changed",
            old_id=[pair.old for pair in changed],
            new_id=[pair.new for pair in changed],
            differences=["; ".join(pair.differences) for pair in changed],
        ),
        added[_DESCRIBING].assign(status="added", new_id=added.index),
    ]
    columns = ["status", "old_id", "new_id", "differences", *_DESCRIBING]
    frame = pd.concat(
        [part.reindex(columns=columns).astype("string") for part in parts], ignore_index=True
    )
    types = dict.fromkeys(_DESCRIBING, "category") | {"spatial_dim": "Int64"}
    frame = frame.astype(types).fillna({"differences": ""})

    old_places = source_rows(old).reindex(frame["old_id"]).set_axis(frame.index)
    new_places = source_rows(new).reindex(frame["new_id"]).set_axis(frame.index)
    frame[["file", "line"]] = new_places.mask(frame["new_id"].isna(), old_places, axis=0)
    return frame.astype({"status": pd.CategoricalDtype(["removed", "changed", "added"])})


def _unchanged(old: Catalog, new: Catalog, pairs: list[Pair]) -> pd.DataFrame:
    old_ids, new_ids = [pair.old for pair in pairs], [pair.new for pair in pairs]
    old_names = old.instances.loc[old_ids, "type_string"].astype("string").fillna("")
    new_names = new.instances.loc[new_ids, "type_string"].astype("string").fillna("")
    renamed = old_names.to_numpy() != new_names.to_numpy()
    return pd.DataFrame({"old_id": old_ids, "new_id": new_ids, "renamed": renamed})


def _lost_signatures(old: Catalog, new: Catalog) -> pd.DataFrame:
    before, after = (
        catalog.instances[_SIGNATURE].astype("string").fillna("").value_counts(sort=False)
        for catalog in (old, new)
    )
    lost = before[~before.index.isin(after.index)].rename("instances").reset_index()
    return lost.replace("", pd.NA).astype({"spatial_dim": "Int64"})


def _newly_unreadable(old: Catalog, new: Catalog) -> pd.DataFrame:
    """Return what only the new scan could not read. A fault that moved to another line is old."""

    def keys(catalog: Catalog) -> pd.MultiIndex:
        faults = catalog.skipped[["file", "reason"]].astype("string").fillna("")
        repeat = faults.groupby(["file", "reason"]).cumcount()
        return pd.MultiIndex.from_frame(faults.assign(repeat=repeat))

    is_new = ~keys(new).isin(keys(old))
    return new.skipped.loc[is_new, ["file", "line", "reason"]].reset_index(drop=True)
