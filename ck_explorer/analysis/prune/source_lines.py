"""The lines of CK's source that define removable, duplicate and unoffered instances."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ck_explorer.analysis.prune.set_cover import Mask
from ck_explorer.catalog.catalog import Catalog, library_of, registration_rows
from ck_explorer.catalog.twins import twins
from ck_explorer.io.wording import counted

PLACE = ["defined_in", "line"]


def is_filtered(catalog: Catalog) -> bool:
    return len(catalog) < len(library_of(catalog).ids)


def _in_source(catalog: Catalog) -> pd.DataFrame:
    """The registrations that have a line, each with its instance's `row`. A binary's have none."""
    rows = catalog.registrations.assign(row=registration_rows(catalog)).dropna(subset="line")
    return rows.astype({"defined_in": str, "line": "int64"})


def lines(catalog: Catalog, removed: Mask) -> pd.DataFrame:
    """Each line that defines a removed instance, with how many others it defines too."""
    places = _in_source(catalog)[[*PLACE, "row"]].drop_duplicates()
    goes = removed[places["row"].to_numpy()]
    counts = places.assign(removed=goes, staying=~goes).groupby(PLACE)[["removed", "staying"]].sum()
    counts = counts[counts["removed"] > 0].reset_index()
    shared = counts["staying"] > 0
    warning = np.where(
        shared,
        "keep this line: it also serves " + counts["staying"].astype(str) + " that must stay",
        "it may serve instances that the filter hides" if is_filtered(catalog) else "",
    )
    return counts.assign(deletable=~shared & (not is_filtered(catalog)), warning=warning)


def first_places(catalog: Catalog, counted_lines: pd.DataFrame) -> pd.DataFrame:
    """By row of the catalogue: its first line that is built, and whether any of its is shared."""
    places = _in_source(catalog).assign(unbuilt=lambda rows: ~rows["in_cmake"])
    places = places.merge(counted_lines[[*PLACE, "staying"]], on=PLACE, how="left")
    shared = (places["staying"] > 0).groupby(places["row"]).any()
    first = places.sort_values("unbuilt", kind="stable").drop_duplicates("row").set_index("row")
    return first[PLACE].assign(line_shared=shared).astype({"line": "Int64"})


def twin_lines(catalog: Catalog, counted_lines: pd.DataFrame) -> pd.DataFrame:
    """Each instance whose specialization changes nothing, with its `Default` twin and its line."""
    found = dict(twins(catalog))
    ids = pd.Index([instance.id for instance in found], dtype=catalog.instances.index.dtype)
    rows = catalog.instances.index.get_indexer(ids)
    columns = {
        "id": ids,
        "kernel": catalog.instances["type_string"].array.take(rows),
        "twin_of": pd.Index([twin.default.id for twin in found.values()], dtype=ids.dtype),
        "same_on_rdna": pd.array([twin.is_same_on_rdna for twin in found.values()], "boolean"),
    }
    places = first_places(catalog, counted_lines).reindex(rows)[PLACE].reset_index(drop=True)
    return pd.DataFrame(columns).join(places)


def twin_counts(table: pd.DataFrame) -> Iterator[str]:
    if len(table):
        apart = int((~table["same_on_rdna"]).sum())
        but = f" On GPUs with waves of 32, {apart:,} of them differ." * bool(apart)
        yield (
            f"Twins: {counted(len(table), 'instance')} with a specialization that changes nothing, "
            f"beside the same with Default.{but} See `twins`."
        )


def _archs(rows: pd.DataFrame) -> list[set[str]]:
    pairs = zip(rows["devices"].astype(str), rows["built_for"].astype(str), strict=True)
    return [(set(devices.split(",")) & set(built.split(","))) - {""} for devices, built in pairs]


def unoffered(catalog: Catalog) -> pd.DataFrame:
    """Each registration that some build compiles, and that no `GetInstances()` reaches."""
    rows = _in_source(catalog)
    rows = rows[rows["in_cmake"].astype(bool) & ~rows["offered"].astype(bool)]
    rows = rows[np.array([bool(archs) for archs in _archs(rows)], dtype=bool)]
    table = rows[["id", "file", "function", *PLACE]].reset_index(drop=True)
    table.insert(1, "kernel", catalog.instances["type_string"].loc[rows["id"]].array)
    return table


def duplicates(catalog: Catalog) -> pd.DataFrame:
    """Each registration of an instance after its first. One that is built and offered is first.

    A translation unit instantiates a template once, however often it lists it.
    """
    order = ["in_cmake", "offered"]
    everything = _in_source(catalog).sort_values(order, ascending=False, kind="stable")
    repeated = everything[everything.duplicated("id", keep=False)]
    built: dict[str, dict[str, set[str]]] = {}
    twice, needed = [], []
    columns = (repeated[name] for name in ("id", "file", "in_cmake"))
    for name, file, listed, archs in zip(*columns, _archs(repeated), strict=True):
        own, files = archs if listed else set(), built.setdefault(name, {})
        anywhere = set[str]().union(*files.values())
        twice.append(bool((own - files.get(file, set())) & anywhere))
        needed.append(not files or not own <= anywhere)
        files[file] = files.get(file, set()) | own
    spare = repeated.assign(built_twice=np.array(twice, dtype=bool))[~np.array(needed, dtype=bool)]
    rest = everything.drop(spare.index)
    first = rest.drop_duplicates("id").set_index("id").loc[spare["id"]]
    serves = rest.groupby(PLACE)["id"].nunique()
    staying = serves.reindex(pd.MultiIndex.from_frame(spare[PLACE]), fill_value=0)
    table = spare[["id", "file", "function", *PLACE, "built_twice"]].assign(
        staying=staying.to_numpy(),
        **{f"first_{name}": first[name].array for name in ("file", *PLACE)},
    )
    table.insert(1, "kernel", catalog.instances["type_string"].loc[spare["id"]].array)
    return table.sort_index().reset_index(drop=True)
