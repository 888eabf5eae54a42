"""How many workgroups of each instance one CU holds, and which resource limits that."""

from collections.abc import Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.build_groups import is_modelled
from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of
from ck_explorer.catalog.library import Library
from ck_explorer.catalog.resources import resources_on
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.model.occupancy import Limit, Occupancy, occupancy_of
from ck_explorer.reflect.lds import lds_bytes

_LIMITS = pd.CategoricalDtype([limit.value for limit in Limit])
#: The figures found so far, by architecture and id. Filtered catalogues share their library's.
_DERIVED_LDS: WeakKeyDictionary[Library, dict[str, dict[str, int | None]]] = WeakKeyDictionary()


def occupancy(catalog: Catalog, gpu: str | Gpu, ids: Iterable[str] | None = None) -> pd.DataFrame:
    """Return `lds_bytes`, `workgroups_per_cu` and `limited_by` on this GPU, by id.

    The rows are those of `ids`, or of all instances. Registers count where the catalogue has
    figures that were compiled for this GPU. All three columns are missing where the instance has no
    kernel on the GPU, or its LDS is not known.

    >>> import ck_explorer as ckx
    >>> catalog = ckx.load_catalog("2026-05").filter(
    ...     template="DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle", data_type="fp16",
    ...     tile="256x128x32", ak1=8, instruction="xdl"
    ... )
    >>> occupancy(catalog, "MI355X").iloc[0].to_dict()
    {'lds_bytes': 24672, 'workgroups_per_cu': 6, 'limited_by': 'LDS'}
    """
    catalog, rows = expect_catalog(catalog), np.arange(len(catalog))
    if ids is not None:
        rows = rows[catalog.instances.index.isin(list(ids))]
    return occupancy_of_rows(catalog, find_gpu(gpu), rows)


def occupancy_of_rows(catalog: Catalog, gpu: Gpu, rows: NDArray[np.int64]) -> pd.DataFrame:
    """Return `occupancy` for these rows of `catalog.instances`, in their order."""
    ids = catalog.instances.index[rows]
    compiled = resources_on(catalog, gpu.arch, ids)
    derived = pd.array(derived_lds(catalog, gpu.arch, ids), dtype="Int64")
    lds = pd.Series(derived).fillna(pd.Series(compiled["lds_bytes"].array))
    needs = (
        lds.array,
        catalog.instances["block_size"].array[rows],
        compiled["vgprs"].array,
        compiled["sgprs"].array,
    )
    numbers = (column.to_numpy(dtype=np.int64, na_value=0).tolist() for column in needs)
    found = [_occupancy(gpu.arch, *each) for each in zip(*numbers, strict=True)]
    workgroups = [each.workgroups_per_cu if each else None for each in found]
    limits = [each.limited_by.value if each else None for each in found]
    columns = {
        "lds_bytes": lds.array,
        "workgroups_per_cu": pd.array(workgroups, dtype="Int64"),
        "limited_by": pd.Categorical(limits, dtype=_LIMITS),
    }
    return pd.DataFrame(columns, index=ids)


def derived_lds(catalog: Catalog, arch: str, ids: "pd.Index[str]") -> list[int | None]:
    """Return the bytes of LDS that the source declares for each instance, where it has a figure."""
    library, wanted = library_of(catalog), ids.tolist()
    sizes = _DERIVED_LDS.setdefault(library, {}).setdefault(arch, {})
    is_new = [instance_id not in sizes for instance_id in wanted]
    if any(is_new) and is_modelled(library.classes, arch):
        for kernel_class, own_ids, arguments in library.groups(ids[is_new]):
            rows = list(map(tuple, arguments.tolist()))
            sizes |= zip(own_ids.tolist(), lds_bytes(kernel_class, rows, arch), strict=True)
    return list(map(sizes.get, wanted))


@lru_cache(maxsize=1 << 14)
def _occupancy(arch: str, lds: int, threads: int, vgprs: int, sgprs: int) -> Occupancy | None:
    """A figure of 0 is one that is not known."""
    if not lds:
        return None
    return occupancy_of(arch, lds_bytes=lds, workgroup_size=threads, vgprs=vgprs, sgprs=sgprs)
