"""The audit of aiter's tuned tables: stale kernel names, rows of another GPU, and duplicates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import tuned_rows
from ck_explorer.analysis.audit.statuses import STATUSES
from ck_explorer.catalog.catalog import Catalog, library_of, name_index_of
from ck_explorer.formats.aiter import FAMILY_BY_PREFIX, Family, family_of_name, stated_problem
from ck_explorer.formats.aiter_moe import read_key
from ck_explorer.formats.aiter_tables import duplicates
from ck_explorer.io.columns import concat
from ck_explorer.model.gpus import Gpu
from ck_explorer.timings.groups import distinct, group_codes

_KEY = ("table", "gfx", "cu_num", "m", "shape", "tag")


@dataclass(frozen=True)
class TableAudit:
    #: It has a row for each kernel that the tables name, and so two for a row of an MoE table.
    frame: pd.DataFrame
    #: This is the aiter that answered.
    catalog: Catalog
    gpu: Gpu | None


def audit_tables(tables: Sequence[pd.DataFrame], catalog: Catalog, gpu: Gpu | None) -> TableAudit:
    """Audit tables from `read_tuned_table`, merged with each other and with aiter's own."""
    rows = concat(list(tables))
    rows = rows.assign(clash=_clashes(rows, catalog))
    first = rows.assign(stage=1)
    second = rows[rows["kernel2"].notna()].assign(stage=2)
    entries = concat([first, second.assign(kernel=second["kernel2"])])
    entries = entries.sort_values(["file", "line", "stage"], kind="stable", ignore_index=True)

    cases, case_of_entry = distinct(entries, ("table", "gfx", "cu_num", "kernel", "clash"))
    findings = [_finding(catalog, gpu, *case.values()) for case in cases]
    statuses, reasons = np.array(findings, dtype=object).reshape(-1, 2)[case_of_entry].T
    columns = {
        "problem": _problems(entries),
        "solver": entries["backend"],
        "kernel": entries["kernel"],
        "status": pd.Categorical(statuses, categories=STATUSES),
        "reason": pd.Categorical(reasons),
        "arch": entries["gfx"],
        "cus": entries["cu_num"],
        "line": entries["line"],
        "file": entries["file"],
    }
    return TableAudit(pd.DataFrame(columns), catalog, gpu)


def _table_name(file: object) -> str:
    return PurePath(str(file)).name.removesuffix(".gz").removesuffix(".bz2")


def _clashes(rows: pd.DataFrame, catalog: Catalog) -> list[str]:
    """Return for each row the place of another with its key, or else nothing.

    A table with the name of one of aiter's own is taken to replace that one.
    """
    own = tuned_rows(catalog)
    replaced = set(map(_table_name, rows["file"].unique()))
    kept_files = [file for file in own["file"].unique() if _table_name(file) not in replaced]
    own = own[own["file"].isin(kept_files) & own["table"].isin(rows["table"].unique())]
    own = own.assign(file=own["file"].cat.rename_categories(lambda file: f"aiter's {file}"))
    merged = concat([rows, own])
    clashing = merged[duplicates(merged)]
    places = (clashing["file"].astype(str) + ", line " + clashing["line"].astype(str)).to_numpy()
    positions = clashing.index.tolist()
    clashes = [""] * len(rows)
    for members in clashing.groupby(group_codes(clashing, _KEY)).indices.values():
        for member in members:
            if positions[member] < len(rows):
                other = members[1] if member == members[0] else members[0]
                clashes[positions[member]] = places[other]
    return clashes


def _finding(
    catalog: Catalog,
    gpu: Gpu | None,
    table: str,
    arch: str | None,
    cus: int,
    kernel: str | None,
    clash: str,
) -> tuple[str, str]:
    """Return an entry's status and reason. What stops aiter comes first."""
    if clash:
        return "duplicate", f"it has the key of {clash}, so aiter stops when it merges its tables"
    if gpu and (arch not in (None, gpu.arch) or gpu.cus not in (None, cus)):
        hardware = f"{arch} with {cus} CUs" if arch else f"{cus} CUs"
        return "not_applicable", f"the row is for {hardware}, but {gpu.name} is {gpu.hardware}"
    family = FAMILY_BY_PREFIX[table]
    if not kernel:
        return "unknown", "the row names no kernel"
    owner = family_of_name(kernel)
    is_classic = kernel.startswith(f"{family.prefix}_") or owner is not None
    if not is_classic or "cktile" in kernel:
        return "unknown", "it is not a classic CK kernel, and the catalogue lists no others"
    if owner not in (None, family):
        return "not_applicable", f"it is not one of aiter's {family.prefix} kernels"
    if kernel in name_index_of(catalog).aiter:
        return "valid", ""
    if len(catalog) < len(library_of(catalog).ids):
        return "unknown", "the catalogue is filtered, and what is left has no kernel of this name"
    return "removed", f"{catalog.name} has no kernel of this name"


def _problems(entries: pd.DataFrame) -> "pd.Series[str]":
    """Return each entry's problem as text. It is missing where the key is no valid problem."""
    keys, codes = distinct(entries, ("table", "m", "shape", "stage"))
    texts = [
        _problem(FAMILY_BY_PREFIX[key["table"]], key["m"], key["shape"], key["stage"])
        for key in keys
    ]
    return pd.Series(np.array(texts, dtype=object)[codes], dtype="string")


def _problem(family: Family, m: int, shape: str, stage: int) -> str | None:
    names = [name for name in family.columns if name != family.m_column]
    cells = dict(zip(names, shape.split(","), strict=False)) | {family.m_column: str(m)}
    with suppress(ValueError):
        if family.is_moe:
            return str(read_key(cells)[stage - 1])
        n, k, batch = int(cells["N"]), int(cells["K"]), int(cells.get("B", 1))
        return str(stated_problem(family, m, n, k, batch, cells.get("q_dtype_w")))
    return None
