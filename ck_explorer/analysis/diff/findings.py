"""The findings of lint that a change brings."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Mask
from ck_explorer.catalog.availability import available
from ck_explorer.catalog.catalog import Catalog, subset
from ck_explorer.model.gpus import Gpu
from ck_explorer.rules.lint.findings import lint_catalog
from ck_explorer.rules.lint.rules import ADVICE, UNUSABLE

#: With no GPU given, an instance is linted for the first of these that has it.
_LINTED_FOR = ("gfx942", "gfx950", "gfx1201", "gfx1100")


def new_findings(
    old: Catalog,
    new: Catalog,
    new_id: Mapping[str, str],
    edited: set[str],
    rebuilt: set[str],
    gpu: Gpu | None,
) -> pd.DataFrame:
    """Return the findings on instances of `new` whose rule they did not break before.

    `edited` has the instances that were added or changed, and `rebuilt` the others whose class has
    changed. Advice on the latter is left out, since it does not bear on the change.
    """
    old_id = {after: before for before, after in new_id.items()}
    parts = []
    for ids, takes_advice in ((edited, True), (rebuilt, False)):
        for arch, rows in _rows_by_architecture(new, ids, gpu).items():
            found = _lint(new, rows, arch, old)
            if not takes_advice:
                found = found[found["severity"] != ADVICE]
            if gpu is None:
                # It is no news that an instance is unusable on a GPU for which it is not built.
                is_built = available(new, arch).reindex(found["id"], fill_value=False).to_numpy()
                found = found[is_built | (found["severity"] != UNUSABLE)]
            found = found[~_held_before(found, old, old_id, arch)]
            parts.append(found.assign(gpu=arch).astype({"rule": "string"}))
    frame = pd.concat(parts).astype({"rule": "category", "gpu": "string"})
    return frame.sort_values("severity", kind="stable", ignore_index=True)


def _lint(catalog: Catalog, rows: Mask, arch: str, old: Catalog) -> pd.DataFrame:
    """Lint some instances of either side. Only those of the `old` side are known to compile."""
    return lint_catalog(subset(catalog, rows), arch, compiled=old).frame


def _held_before(
    findings: pd.DataFrame, old: Catalog, old_id: Mapping[str, str], arch: str
) -> Mask:
    """Mark the findings whose instance broke the same rule in its earlier form."""
    former_ids = [old_id.get(key) for key in findings["id"].fillna("").tolist()]
    if not any(former_ids):
        return np.zeros(len(findings), dtype=bool)
    before = _lint(old, _rows_of(old, filter(None, former_ids)), arch, old).dropna(subset="id")
    known = set(zip(before["id"].tolist(), before["rule"].tolist(), strict=True))
    keys = zip(former_ids, findings["rule"].tolist(), strict=True)
    return np.array([key in known for key in keys])


def _rows_of(catalog: Catalog, ids: Iterable[str]) -> Mask:
    """Mark the rows of these instances. For many ids this is far quicker than `Index.isin`."""
    rows = np.zeros(len(catalog), dtype=bool)
    rows[catalog.instances.index.get_indexer(pd.Index(list(ids), dtype=str))] = True
    return rows


def _rows_by_architecture(catalog: Catalog, ids: set[str], gpu: Gpu | None) -> dict[str, Mask]:
    """Decide for which architecture each of these instances is linted."""
    remaining = _rows_of(catalog, ids)
    if gpu:
        return {gpu.arch: remaining}
    first = _LINTED_FOR[0]
    if not ids:
        return {first: remaining}
    plan = {}
    for arch in _LINTED_FOR:
        plan[arch] = remaining & available(catalog, arch).to_numpy()
        remaining = remaining & ~plan[arch]
    plan[first] |= remaining
    return {arch: rows for arch, rows in plan.items() if rows.any()}
