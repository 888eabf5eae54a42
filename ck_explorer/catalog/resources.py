"""What the compiler made of each instance for one GPU: registers, spills, LDS and occupancy.

A scan of a binary reads the figures from its code objects. `2026-05` is bundled with those of a
real build of nearly the same CK.
"""

from weakref import WeakKeyDictionary

import pandas as pd

from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of
from ck_explorer.catalog.library import Library
from ck_explorer.catalog.resource_table import RESOURCES, RESOURCES_BUILD, resources_frame
from ck_explorer.model.gpus import architectures_of

_BY_ARCHITECTURE: WeakKeyDictionary[Library, dict[str, pd.DataFrame]] = WeakKeyDictionary()


def resources_on(catalog: Catalog, arch: str, ids: "pd.Index[str] | None" = None) -> pd.DataFrame:
    """Return each instance's figures on one architecture, for `ids` or else for all instances.

    A GPU loads the code of its own target if there is any, and otherwise that of a generic one.
    Every column is missing for an instance that was compiled for neither.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("rocm-7.2")
    >>> resources_on(catalog, "gfx1100")["target"].dropna().unique().tolist()
    ['gfx11-generic']
    >>> bool(resources_on(catalog, "gfx942")["vgprs"].isna().all())
    True
    """
    library = library_of(catalog)
    by_architecture = _BY_ARCHITECTURE.setdefault(library, {})
    if arch not in by_architecture:
        table = library.extras.get(RESOURCES)
        by_architecture[arch] = _rows_for(resources_frame() if table is None else table, arch)
    return by_architecture[arch].reindex(
        expect_catalog(catalog).instances.index if ids is None else ids
    )


def _rows_for(table: pd.DataFrame, arch: str) -> pd.DataFrame:
    targets = [name for name in table["target"].cat.categories if arch in architectures_of(name)]
    # The target that serves the fewest architectures is the most specific one.
    targets.sort(key=lambda name: len(architectures_of(name)))
    by_preference = [table[table["target"] == name] for name in targets]
    rows = pd.concat(by_preference) if by_preference else table.iloc[:0]
    return rows.drop_duplicates("id").set_index("id")


def target_counts(resources: pd.DataFrame) -> pd.DataFrame:
    """Count for each `target` the instances `with_code`, those `spilling`, and those `unknown`."""
    flags = pd.DataFrame(
        {
            "with_code": resources["has_code"].fillna(False),
            "spilling": (resources["vgpr_spills"] > 0).fillna(False),
            "unknown": resources["has_code"].isna(),
        }
    )
    return flags.astype(int).groupby(resources["target"], observed=True).sum().reset_index()


def borrowed_build(catalog: Catalog) -> str | None:
    """Name the build that the figures come from, if they are not the catalogue's own."""
    build: str | None = library_of(catalog).extras.get(RESOURCES_BUILD)
    return build


def figures_are_borrowed(catalog: Catalog) -> bool:
    """Tell whether the figures are another build's, and so say nothing of what is available."""
    return borrowed_build(catalog) is not None
