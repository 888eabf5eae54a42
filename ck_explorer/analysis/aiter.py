"""What aiter would launch for a problem, whether that can run, and what else wins there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import BACKENDS, is_aiter
from ck_explorer.catalog.catalog import (
    AITER,
    Catalog,
    expect_catalog,
    library_of,
    load_catalog,
    name_index_of,
)
from ck_explorer.catalog.signature import Signature
from ck_explorer.formats.aiter import Family, family_of_name, family_of_problem
from ck_explorer.formats.aiter_tables import TUNED
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problems import Problem
from ck_explorer.rules.support import judge

_CK_BACKENDS = ("ck", "cktile")


@cache
def _bundled() -> Catalog:
    return expect_catalog(load_catalog(AITER))


def catalog_for(catalog: Catalog | None) -> Catalog:
    """Return the given catalogue if it is of aiter, and otherwise the bundled one that is."""
    return catalog if catalog is not None and is_aiter(library_of(catalog)) else _bundled()


def catalog_with_tables(catalog: Catalog | None) -> Catalog:
    """Return `catalog_for`, unless that was saved before scans kept aiter's tuned tables."""
    own = catalog_for(catalog)
    return own if TUNED in library_of(own).extras else _bundled()


def tuned_rows(catalog: Catalog | None) -> pd.DataFrame:
    """Return the keys of the tuned tables of this aiter, or else of the bundled one."""
    rows: pd.DataFrame = library_of(catalog_with_tables(catalog)).extras[TUNED]
    return rows


def launched_rows(
    catalog: Catalog, problems: Sequence[Problem], names: Iterable[str], split_k: int = 1
) -> dict[str, NDArray[np.intp]]:
    """Map each name to the row that it launches for each problem of one kind, or to -1."""
    kernels, signature = name_index_of(catalog).aiter, Signature.of(problems[0])
    shape = np.array([problem.gemm_shape for problem in problems], dtype=float).T
    paddings, found = catalog.instances["gemm_padding"].array, {}
    for name in names:
        found[name] = np.full(len(problems), -1, dtype=np.intp)
        if name in kernels:
            wanted = kernels.padding(name, shape, split_k)
            for row in kernels.timed_rows(name, signature):
                found[name][wanted == paddings[row]] = row
    return found


def tuned_names(catalog: Catalog, family: Family) -> list[str]:
    """List the classic kernels that the family's tuner tries."""
    return [name for name in name_index_of(catalog).aiter.timed if family_of_name(name) == family]


def verdicts_by_name(
    catalog: Catalog, problem: Problem, gpu: str | Gpu, names: Iterable[str], split_k: int = 1
) -> pd.DataFrame:
    """Give each of aiter's names the `id` that it launches, with its `verdict` and `reason`.

    >>> problem = family_of_name("a8w8_bpreshuffle_").problem(32, 1000, 7168, data_type="fp8")
    >>> names = tuned_names(_bundled(), family_of_problem(problem))
    >>> verdicts_by_name(_bundled(), problem, "MI300X", names[:1])["reason"].item()
    'N is 1,000, which is not a multiple of NPerBlock 128, as shuffled weights need'
    """
    family = family_of_problem(problem)
    split_k = split_k if family and family.splits else 1
    launched = launched_rows(catalog, [problem], names, split_k)
    rows = np.array([each[0] for each in launched.values()], dtype=np.intp)
    absent = f"{catalog.name} does not have it for these types"
    reasons = ["CK Tile's checks are not modelled" if "cktile" in n else absent for n in launched]
    index = pd.Index(list(launched), name="kernel")
    frame = pd.DataFrame({"id": None, "verdict": "unknown", "reason": reasons}, index, dtype=object)
    if len(held := rows[rows >= 0]):
        judged = judge(catalog, [problem], 0, held, gpu, split_k, reasons=True)
        # CK's checks also accept instances that are not built or do not compile.
        runs = judged["runs"].map({True: "yes", False: "no"}).astype("string").fillna("unknown")
        judged = judged.assign(id=catalog.instances.index[held], verdict=runs)
        frame.loc[rows >= 0] = judged[frame.columns].to_numpy(dtype=object)
    return frame.astype("string")


@dataclass(frozen=True)
class BackendWins:
    """How many of a family's tuned shapes each back end other than CK wins, the most first."""

    family: Family
    #: The architecture that was counted, or None for all.
    arch: str | None
    shapes: int
    others: dict[str, int]

    @property
    def share(self) -> float:
        return sum(self.others.values()) / self.shapes


def backend_wins(catalog: Catalog, problem: Problem, gpu: Gpu | None) -> BackendWins | None:
    """Count the other back ends' wins, if they take most tuned shapes of the problem's family.

    >>> fp4 = family_of_name("a4w4_blockscale_").problem(8, 512, 512)
    >>> wins = backend_wins(_bundled(), fp4, None)
    >>> wins.shapes, wins.others
    (1532, {'asm': 1414})
    """
    family = family_of_problem(problem)
    if family is None:
        return None
    table = library_of(catalog).extras[BACKENDS]
    table = table[table["family"] == family.prefix]
    arch = None
    if gpu and (table["arch"] == gpu.arch).any():
        arch = gpu.arch
        table = table[table["arch"] == arch]
    wins = table.groupby("backend")["wins"].sum().sort_values(ascending=False)
    others = {str(name): int(count) for name, count in wins.items() if name not in _CK_BACKENDS}
    if 2 * sum(others.values()) <= wins.sum():
        return None
    return BackendWins(family, arch, int(wins.sum()), others)
