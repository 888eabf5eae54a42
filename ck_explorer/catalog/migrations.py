"""Bring a saved catalogue of any released format up to the present one.

| Format | What it added |
|---|---|
| 1 | The four tables, and each class with its parameters, name format and facts |
| 2 | Each class's gridwise formulas and nearest known revision; a scan's headers |
| 3 | Default builds, compiled resources and header digests; headers only on request |

A step changes the manifest and the tables in place, before they are checked and decoded. A new
column of `instances` needs no step, since `with_all_columns` derives it from the arguments.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.catalog.library import Library, instance_frame
from ck_explorer.reflect.columns import COLUMNS
from ck_explorer.reflect.instance_table import tabulate

#: The parsed JSON. Its keys differ between formats, so `archive` checks them after the last step.
Manifest = dict[str, Any]
Tables = dict[str, pd.DataFrame]


def _to_format_2(manifest: Manifest, tables: Tables) -> None:
    for outer in manifest["classes"]:
        for kernel_class in (outer, *outer["inner"]):
            kernel_class.setdefault("launched", "")
            kernel_class.setdefault("revision", "")
            kernel_class.setdefault("changed", [])


def _to_format_3(manifest: Manifest, tables: Tables) -> None:
    """Add the default build, which is unknown for a checkout's DL kernels.

    CK's CMake tells those by `_dl` in a source file's name. Whether it builds them by default
    depends on the revision, which these files did not record.
    """
    registrations = tables["registrations"]
    has_dl_in_name = ["_dl" in file.rpartition("/")[2] for file in registrations["file"]]
    is_dl = registrations["line"].notna() & np.array(has_dl_in_name, dtype=bool)
    registrations["built_by_default"] = registrations["built_for"].mask(is_dl)
    registrations["needs_option"] = is_dl.map({True: "DL_KERNELS", False: None})


_STEPS: dict[int, Callable[[Manifest, Tables], None]] = {1: _to_format_2, 2: _to_format_3}
VERSION = max(_STEPS) + 1


def migrate(version: int, manifest: Manifest, tables: Tables) -> None:
    """Run every step from a file's version to the present one."""
    for earlier in range(version, VERSION):
        _STEPS[earlier](manifest, tables)


def with_all_columns(instances: pd.DataFrame, library: Library) -> pd.DataFrame:
    """Derive the columns of `instances` that were added after a file was saved."""
    lacking = [name for name in COLUMNS if name not in instances]
    if not lacking:
        return instances
    tables = [
        tabulate(kernel_class, [tuple(row) for row in arguments.tolist()])
        for kernel_class, _, arguments in library.groups(library.ids)
    ]
    return instances.assign(**dict(instance_frame(tables)[lacking]))
