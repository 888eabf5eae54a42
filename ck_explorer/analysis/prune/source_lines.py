"""The lines of CK's source that define removable, duplicate and unoffered instances."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Mask
from ck_explorer.catalog.catalog import Catalog, library_of, registration_rows
from ck_explorer.catalog.twins import twins

_PLACE = ["defined_in", "line"]


def is_filtered(catalog: Catalog) -> bool:
    return len(catalog) < len(library_of(catalog).ids)


def _in_source(catalog: Catalog) -> pd.DataFrame:
    """Return the registrations that have a line, with their instance's `row`. A binary has none."""
    rows = catalog.registrations.assign(row=registration_rows(catalog)).dropna(subset="line")
    return rows.astype({"defined_in": str, "line": "int64"})


def lines(catalog: Catalog, is_removed: Mask) -> pd.DataFrame:
    """Return each line that defines a removed instance, with how many others it defines too."""
    places = _in_source(catalog)[[*_PLACE, "row"]].drop_duplicates()
    goes = is_removed[places["row"].to_numpy()]
    places = places.assign(removed=goes, staying=~goes)
    counts = places.groupby(_PLACE)[["removed", "staying"]].sum()
    counts = counts[counts["removed"] > 0].reset_index()
    is_shared = counts["staying"] > 0
    shared_warning = "keep this line: it also serves " + counts["staying"].astype(str)
    shared_warning += " that must stay"
    if is_filtered(catalog):
        hidden_warning = "it may serve instances that the filter hides"
        return counts.assign(
            deletable=False, warning=np.where(is_shared, shared_warning, hidden_warning)
        )
    return counts.assign(deletable=~is_shared, warning=np.where(is_shared, shared_warning, ""))


def first_places(catalog: Catalog, removed_lines: pd.DataFrame) -> pd.DataFrame:
    """Return by row of the catalogue its first line that is built, and whether any is shared."""
    places = _in_source(catalog).merge(removed_lines[[*_PLACE, "staying"]], on=_PLACE, how="left")
    is_shared = (places["staying"] > 0).groupby(places["row"]).any()
    built_first = places.sort_values("in_cmake", ascending=False, kind="stable")
    first = built_first.drop_duplicates("row").set_index("row")
    return first[_PLACE].assign(line_shared=is_shared).astype({"line": "Int64"})


def twin_lines(catalog: Catalog, removed_lines: pd.DataFrame) -> pd.DataFrame:
    """Return each instance whose specialization changes nothing, with its `Default` twin."""
    found = dict(twins(catalog))
    ids = pd.Index([instance.id for instance in found], dtype=catalog.instances.index.dtype)
    rows = catalog.instances.index.get_indexer(ids)
    columns = {
        "id": ids,
        "kernel": catalog.instances["type_string"].array.take(rows),
        "twin_of": pd.Index([twin.default.id for twin in found.values()], dtype=ids.dtype),
        "same_on_rdna": pd.array([twin.is_same_on_rdna for twin in found.values()], "boolean"),
    }
    places = first_places(catalog, removed_lines).reindex(rows)[_PLACE].reset_index(drop=True)
    return pd.DataFrame(columns).join(places)


def _built_architectures(rows: pd.DataFrame) -> list[set[str]]:
    """Return for each registration the architectures for which some build compiles it."""
    devices, built_for = (
        rows[name].astype("string").fillna("") for name in ("devices", "built_for")
    )
    in_cmake = rows["in_cmake"].to_numpy(dtype=bool, na_value=False)
    found = []
    for registered, built, is_listed in zip(devices, built_for, in_cmake, strict=True):
        archs = set(registered.split(",")) & set(built.split(",")) if is_listed else set()
        found.append(archs - {""})
    return found


def unoffered(catalog: Catalog) -> pd.DataFrame:
    """Return each registration that some build compiles, and that no `GetInstances()` reaches."""
    rows = _in_source(catalog)
    rows = rows[~rows["offered"].to_numpy(dtype=bool, na_value=True)]
    rows = rows[np.array([bool(archs) for archs in _built_architectures(rows)], dtype=bool)]
    table = rows[["id", "file", "function", *_PLACE]].reset_index(drop=True)
    table.insert(1, "kernel", catalog.instances["type_string"].loc[rows["id"]].array)
    return table


def duplicates(catalog: Catalog) -> pd.DataFrame:
    """Return each registration that adds nothing to an earlier one of its instance.

    One that is built and offered counts as the earliest. A translation unit instantiates a template
    once however often it lists it, so only a repeat in another file is `built_twice`.
    """
    everything = _in_source(catalog)
    everything = everything.sort_values(["in_cmake", "offered"], ascending=False, kind="stable")
    repeated = everything[everything.duplicated("id", keep=False)]
    # For each instance, this has the architectures that each file has built it for so far.
    built: dict[str, dict[str, set[str]]] = defaultdict(dict)
    built_twice, is_spare = [], []
    registrations = zip(
        repeated["id"], repeated["file"], _built_architectures(repeated), strict=True
    )
    for key, file, archs in registrations:
        files = built[key]
        in_this_file = files.get(file, set())
        in_any_file = set[str]().union(*files.values())
        built_twice.append(bool((archs - in_this_file) & in_any_file))
        is_spare.append(bool(files) and archs <= in_any_file)
        files[file] = in_this_file | archs
    repeated = repeated.assign(built_twice=np.array(built_twice, dtype=bool))
    spare = repeated[np.array(is_spare, dtype=bool)]

    needed = everything.drop(spare.index)
    first = needed.drop_duplicates("id").set_index("id").loc[spare["id"]]
    instances_of_line = needed.groupby(_PLACE)["id"].nunique()
    staying = instances_of_line.reindex(pd.MultiIndex.from_frame(spare[_PLACE]), fill_value=0)
    table = spare[["id", "file", "function", *_PLACE, "built_twice"]].assign(
        staying=staying.to_numpy(),
        **{f"first_{name}": first[name].array for name in ("file", *_PLACE)},
    )
    table.insert(1, "kernel", catalog.instances["type_string"].loc[spare["id"]].array)
    return table.sort_index().reset_index(drop=True)
