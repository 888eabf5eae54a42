"""What the compiler made differently in two builds: spills and occupancy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Reals
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.resources import figures_are_borrowed, resources_on
from ck_explorer.model.gpus import Gpu

KINDS = ("new spills", "more spills", "lost occupancy", "improved")
_FIGURES = ["vgprs", "vgpr_spills", "waves_per_simd"]


def _is_compiled(catalog: Catalog) -> bool:
    """Tell whether the catalogue has the compiler's figures of its own build."""
    return not catalog.resources.empty and not figures_are_borrowed(catalog)


def targets_differ(old: Catalog, new: Catalog, gpu: Gpu | None) -> bool:
    """Tell whether both sides are builds, but with no target in common, or none for this GPU."""
    if not (_is_compiled(old) and _is_compiled(new)):
        return False
    return set(_figures(old, gpu)["target"]).isdisjoint(_figures(new, gpu)["target"])


def resource_changes(
    old: Catalog, new: Catalog, new_id: Mapping[str, str], gpu: Gpu | None
) -> pd.DataFrame:
    """Return each instance and target whose spills or occupancy differ, the worst first.

    An instance that only the new build has on a target is listed if it spills. With a GPU, only the
    code that it would load counts.
    """
    before = _figures(old, gpu).rename(columns={"id": "old_id"})
    after = _figures(new, gpu).rename(columns={"id": "new_id"})
    after = after[after["target"].isin(before["target"])]
    before["new_id"] = before["old_id"].map(new_id).astype("string")
    both = after.merge(before, "left", ["new_id", "target"], suffixes=("_after", "_before"))

    def figure(name: str) -> Reals:
        return both[name].to_numpy(dtype=float, na_value=np.nan)

    spilled, spills = figure("vgpr_spills_before"), figure("vgpr_spills_after")
    had_waves, waves = figure("waves_per_simd_before"), figure("waves_per_simd_after")
    paired = set(new_id.values())
    is_added = np.array([key not in paired for key in both["new_id"].tolist()], dtype=bool)
    # The first condition that holds decides. None holds of a figure that is missing.
    conditions = [
        (spills > 0) & ((spilled == 0) | is_added),
        spills > spilled,
        waves < had_waves,
        (spills < spilled) | (waves > had_waves),
    ]
    kinds = np.select(conditions, range(len(KINDS)), default=-1)
    both["kind"] = pd.Categorical.from_codes(kinds, pd.Index(KINDS))
    both["kernel"] = both["new_id"].map(new.instances["type_string"].astype("string"))
    figures = [f"{name}_{side}" for name in _FIGURES for side in ("before", "after")]
    changed = both.loc[kinds >= 0, ["kind", "old_id", "new_id", "target", *figures, "kernel"]]
    order = ["kind", "vgpr_spills_after"]
    return changed.sort_values(order, ascending=[True, False], kind="stable", ignore_index=True)


def _figures(catalog: Catalog, gpu: Gpu | None) -> pd.DataFrame:
    if not _is_compiled(catalog):
        rows = catalog.resources.iloc[:0]
    elif gpu:
        # Two builds can serve one GPU from different targets, an exact and a generic one.
        rows = resources_on(catalog, gpu.arch).dropna(subset="target").assign(target=gpu.arch)
        rows = rows.rename_axis("id").reset_index()
    else:
        rows = catalog.resources
    return rows[["id", "target", *_FIGURES]].astype({"id": "string", "target": "string"})
