"""The table of compiled figures in `Library.extras`, with a row for each instance and target."""

from collections.abc import Iterable, Mapping

import pandas as pd

from ck_explorer.catalog.library import Library, with_dtypes

#: The key of the table in `Library.extras`.
RESOURCES = "resources"
#: The key of the name of the build that the figures come from, if it is not the catalogue's own.
RESOURCES_BUILD = "resources_build"
FIGURES = (
    "vgprs",
    "agprs",
    "sgprs",
    "vgpr_spills",
    "sgpr_spills",
    "scratch_bytes",
    "lds_bytes",
    "waves_per_simd",
    "wave_size",
)
_DTYPES: dict[str, object] = {
    "id": pd.Index([""]).dtype,
    "target": "category",
    "has_code": "boolean",
    **dict.fromkeys(FIGURES, "Int64"),
    "compiler": "category",
}


def resources_frame(rows: pd.DataFrame | Iterable[Mapping[str, object]] = ()) -> pd.DataFrame:
    """Give rows the columns and dtypes of `Catalog.resources`."""
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(list(rows), columns=list(_DTYPES))
    return with_dtypes(rows, _DTYPES)


def resources_of(library: Library, ids: "pd.Index[str]") -> pd.DataFrame:
    """Return the rows of these instances."""
    if RESOURCES not in library.extras:
        return resources_frame()
    table: pd.DataFrame = library.extras[RESOURCES]
    return table[ids.get_indexer(pd.Index(table["id"])) >= 0].reset_index(drop=True)
