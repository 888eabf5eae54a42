"""The findings of lint that a change brings."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Mask
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog, subset
from ck_explorer.model.gpus import Gpu
from ck_explorer.rules.lint.findings import lint_catalog
from ck_explorer.rules.lint.rules import UNUSABLE

#: With no GPU given, an instance is linted for the first of these that has it.
_LINTED_FOR = ("gfx942", "gfx950", "gfx1201", "gfx1100")


def _lint_rows(catalog: Catalog, rows: Mask, arch: str, old: Catalog) -> pd.DataFrame:
    """Lint some instances of either side. Only those of the `old` side are known to compile."""
    return lint_catalog(subset(catalog, rows), arch, compiled=old).frame


def new_findings(
    old: Catalog, new: Catalog, new_id: Mapping[str, str], suspects: set[str], gpu: Gpu | None
) -> pd.DataFrame:
    """Return the findings on the suspects in `new` whose rule they did not break before."""
    old_id = {after: before for before, after in new_id.items()}
    parts = []
    for arch, rows in _rows_by_architecture(new, suspects, gpu).items():
        after = _lint_rows(new, rows, arch, old)
        former_ids = after["id"].map(old_id)
        before = _lint_rows(old, old.instances.index.isin(former_ids.dropna()), arch, old)
        known = set(zip(before["id"], before["rule"], strict=True))
        is_new = [key not in known for key in zip(former_ids, after["rule"], strict=True)]
        found = after[np.array(is_new, dtype=bool)]
        if gpu is None:
            # It is no news that an instance is unusable on a GPU for which it is not built.
            is_built = found["id"].isin(new.instances.index[available(new, arch)])
            found = found[is_built | (found["severity"] != UNUSABLE)]
        parts.append(found.assign(gpu=arch).astype({"rule": "string"}))
    frame = pd.concat(parts).astype({"rule": "category", "gpu": "string"})
    return frame.sort_values("severity", kind="stable", ignore_index=True)


def _rows_by_architecture(catalog: Catalog, ids: set[str], gpu: Gpu | None) -> dict[str, Mask]:
    """Decide for which architecture each of these instances is linted."""
    remaining = catalog.instances.index.isin(ids)
    if gpu:
        return {gpu.arch: remaining}
    plan = {}
    for arch in _LINTED_FOR:
        plan[arch] = remaining & available(catalog, arch).to_numpy()
        remaining = remaining & ~plan[arch]
    first = _LINTED_FOR[0]
    plan[first] |= remaining
    return {arch: rows for arch, rows in plan.items() if rows.any() or arch == first}
