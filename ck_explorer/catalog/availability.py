"""Whether CK's default build for a GPU has an instance, and where the library writes it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog, is_binary_scan, library_of, registration_rows
from ck_explorer.model.gpus import ARCHITECTURES, architectures_of, knows


def scanned_as(catalog: Catalog, arch: str) -> str | None:
    """Return the architecture in `Catalog.registrations` that answers for this one, if any does."""
    if is_binary_scan(catalog):
        return arch
    class_facts = (kernel_class.facts for kernel_class in library_of(catalog).classes)
    return ARCHITECTURES[arch].scanned_as if knows(class_facts, arch) else None


def availability(catalog: Catalog, arch: str) -> "pd.Series[bool]":
    """Tell by id whether a default build for the architecture has the instance.

    The instance must be registered on the architecture, compiled for it and offered by a factory.
    The answer is missing where the scan cannot tell, and only then is the dtype nullable.
    """
    possible = _possible_registrations(catalog, arch, "built_by_default")
    is_recorded = catalog.registrations["built_by_default"].notna().to_numpy()
    is_scanned = scanned_as(catalog, arch) is not None
    certain = _any_registration(catalog, possible & is_recorded & is_scanned)
    unknown = _any_registration(catalog, possible) & ~certain
    values = pd.arrays.BooleanArray(certain, unknown) if unknown.any() else certain
    return pd.Series(values, index=catalog.instances.index, name="available")


def available(catalog: Catalog, arch: str) -> "pd.Series[bool]":
    """Tell by id whether a default build may have the instance: `availability` is not False."""
    possible = _any_registration(
        catalog, _possible_registrations(catalog, arch, "built_by_default")
    )
    return pd.Series(possible, index=catalog.instances.index, name="available")


def needed_options(catalog: Catalog, arch: str) -> dict[int, str]:
    """Name the CMake option that would add an instance to the build, by the instance's row."""
    options = catalog.registrations["needs_option"]
    by_default = _possible_registrations(catalog, arch, "built_by_default")
    optional = _possible_registrations(catalog, arch, "built_for") & options.notna().to_numpy()
    rows = registration_rows(catalog)
    optional &= ~_any_registration(catalog, by_default)[rows]
    return dict(zip(rows[optional].tolist(), options[optional].tolist(), strict=True))


def is_registered(catalog: Catalog) -> NDArray[np.bool_]:
    """Tell for each instance whether the library registers it. An edited instance it does not."""
    return _any_registration(catalog, np.ones(len(catalog.registrations), dtype=bool))


def _possible_registrations(catalog: Catalog, arch: str, build: str) -> NDArray[np.bool_]:
    """Find the registrations that nothing rules out. `build` is the column of compiled targets."""
    registrations = catalog.registrations
    is_offered = registrations["offered"] & registrations["in_cmake"]
    possible: NDArray[np.bool_] = is_offered.to_numpy(dtype=bool, copy=True, na_value=True)
    asked = scanned_as(catalog, arch)
    if asked is None:
        return possible
    for column in ("devices", build):
        lists = registrations[column].cat
        covers = [_covers(targets, asked) for targets in lists.categories]
        # A missing list has the code -1, which picks the last entry.
        possible &= np.array([*covers, True])[lists.codes]
    return possible


def _covers(targets: str, arch: str) -> bool:
    return any(arch in architectures_of(target) for target in targets.split(","))


def _any_registration(catalog: Catalog, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Tell for each instance whether one of its registrations is among the chosen."""
    found = np.zeros(len(catalog), dtype=bool)
    found[registration_rows(catalog)[chosen]] = True
    return found


def source_rows(catalog: Catalog) -> pd.DataFrame:
    """Return by id the `file` and `line` of the first row of a header that writes the instance."""
    rows = catalog.registrations.drop_duplicates("id").set_index("id")
    return pd.DataFrame({"file": rows["defined_in"], "line": rows["line"]}).astype(
        {"file": "string", "line": "Int64"}
    )
