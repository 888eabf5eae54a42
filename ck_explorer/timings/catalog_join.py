"""The join of timings to a catalogue: kernel traits, padding waste and the use of CUs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of, name_index_of
from ck_explorer.catalog.signature import Signature, computed_in
from ck_explorer.catalog.twins import has_idle_label
from ck_explorer.io.errors import InputError
from ck_explorer.io.files import PathLike
from ck_explorer.reflect.columns import COLUMNS
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct, first_rows, group_codes
from ck_explorer.timings.readers.own_table import conform

SIGNATURE_COLUMNS = (
    *("operation", "direction", "spatial_dim", "data_type", "layout"),
    *("weight_type", "output_type", "weight_layout", "compute_type"),
)
# The timings' own columns stay as they are: they describe the problem, as its source states it.
_ADDED = {"match": schema.TEXT, "id": schema.TEXT, "twin": "boolean"} | {
    name: schema.TEXT if kind is str else schema.WHOLE
    for name, kind in COLUMNS.items()
    if name not in schema.COLUMNS
}
# Their grids follow the number of CUs, not of tiles.
_PERSISTENT = r"(?i)stream_?k|persistent|cktile_.*wave_\dx\dx1"
_TWO_GB = 2**31


def _numbers(frame: pd.DataFrame, name: str) -> NDArray[np.float64]:
    return frame[name].to_numpy(dtype=float, na_value=np.nan)


def _is(frame: pd.DataFrame, name: str, value: str) -> NDArray[np.bool_]:
    return (frame[name] == value).to_numpy(dtype=bool, na_value=False)


def tiling_columns(frame: pd.DataFrame) -> dict[str, Any]:
    """Of rows that have a problem's and a kernel's columns. Missing where not modelled."""
    m, n, k, count = (_numbers(frame, f"gemm_{name}") for name in ("m", "n", "k", "count"))
    tile_m, tile_n, tile_k = (_numbers(frame, f"tile_{name}") for name in "mnk")
    split = _numbers(frame, "split_k")
    # MIOpen writes no suffix where it does not split, but an old ckProfiler writes none at all.
    unlogged = _is(frame, "direction", "backward_weight") & frame["solver"].isna().to_numpy()
    split = np.where(np.isnan(split) & ~unlogged, 1, np.where(split >= 1, split, np.nan))
    # Merged groups share one GEMM that is as many times wider in M and in N. Only the blocks on
    # its diagonal are kept.
    merged = np.nan_to_num(_numbers(frame, "groups_merged"), nan=1)

    with np.errstate(all="ignore"):
        rows, columns = np.ceil(m * merged / tile_m), np.ceil(n * merged / tile_n)
        used_m, used_n = m * merged / (rows * tile_m), n * merged / (columns * tile_n)
        # With no count, the problem is several GEMMs that differ in K.
        used_k = np.where(count > 0, k / (np.ceil(k / (tile_k * split)) * tile_k * split), np.nan)
        workgroups = rows * columns * np.ceil(count / merged) * split

        kernels = schema.typed(frame["kernel"], schema.TEXT)
        persistent = np.append(kernels.categories.str.contains(_PERSISTENT), False)[kernels.codes]
        # CK cuts the batch or the image of a larger convolution into pieces first.
        cut = _is(frame, "operation", "conv") & (_numbers(frame, "bytes") > _TWO_GB)
        workgroups[persistent | cut | ~(workgroups < schema.LARGEST_WHOLE)] = np.nan
        cus = _numbers(frame, "cus")
        waves = np.ceil(workgroups / cus)
        unknown = np.isnan(workgroups)
        return {
            "padding_waste": 1 - used_m * used_n * used_k / merged,
            "waste_m": 1 - used_m,
            "waste_n": 1 - used_n,
            "waste_k": 1 - used_k,
            "workgroups": pd.arrays.IntegerArray(
                np.nan_to_num(workgroups).astype(np.int64), unknown
            ),
            "last_wave_fill": (workgroups - (waves - 1) * cus) / cus,
            "cu_use": workgroups / (waves * cus),
        }


def row_signature(stated: Mapping[str, Any]) -> Signature:
    layout, compute = stated["layout"], computed_in(stated["data_type"], stated["compute_type"])
    if layout and layout.startswith("NC"):
        layout = f"N{layout[2:]}GC"
    return Signature(**{**stated, "layout": layout, "compute_type": compute})


class Joiner:
    """Joins any number of frames, and looks each name up once for each signature."""

    def __init__(self, catalog: Catalog | PathLike) -> None:
        self._catalog = expect_catalog(catalog)
        self._known: dict[tuple[str, Signature], Mapping[str, Any]] = {}

    def _look_up(self, name: str, signature: Signature) -> Mapping[str, Any]:
        """A name that cannot be read costs only its own rows."""
        try:
            found = name_index_of(self._catalog).match(name, signature)
        except InputError:
            return {"match": "unknown"}
        label = found.traits.get("specialization")
        twin = label and has_idle_label(self._catalog, found.traits.get("template"), label)
        only = found.ids[0] if len(found.ids) == 1 else None
        return {**found.traits, "match": found.kind, "id": only, "twin": twin}

    def _columns(self, name: str, signature: Signature) -> Mapping[str, Any]:
        if (name, signature) not in self._known:
            self._known[name, signature] = self._look_up(name, signature)
        return self._known[name, signature]

    def _paddings(self, timings: pd.DataFrame) -> NDArray[np.object_]:
        """For each row that has one of aiter's names and its sizes, the padding that was run."""
        aiter, paddings = name_index_of(self._catalog).aiter, np.full(len(timings), None)
        if is_aiter(library_of(self._catalog)):
            sizes = np.stack([_numbers(timings, f"gemm_{axis}") for axis in "mnk"])
            split = np.fmax(_numbers(timings, "split_k"), 1)
            for name, rows in timings.groupby("kernel", observed=True).indices.items():
                if (text := name_index_of(self._catalog).read(str(name)).text) in aiter:
                    sized = np.compress(np.isfinite(sizes[:, rows]).all(axis=0), rows)
                    paddings[sized] = aiter.padding(text, sizes[:, sized], split[sized])
        return paddings

    def join(self, timings: pd.DataFrame) -> pd.DataFrame:
        stated, kinds = distinct(timings, SIGNATURE_COLUMNS)
        numbers: dict[Signature, int] = {}
        merged = [numbers.setdefault(row_signature(each), len(numbers)) for each in stated]
        signatures, which = list(numbers), np.array(merged, dtype=np.intp)[kinds]
        paddings = self._paddings(timings)
        keys = timings[["kernel"]].assign(which=which, padding=pd.factorize(paddings)[0])
        codes = group_codes(keys, tuple(keys.columns))
        firsts = first_rows(codes)
        names = timings["kernel"].iloc[firsts].astype("string").fillna("").tolist()
        found = [
            self._columns(n, replace(signatures[at], gemm_padding=pad) if pad else signatures[at])
            for n, at, pad in zip(names, which[firsts], paddings[firsts], strict=True)
        ]
        joined = timings.assign(
            **{
                name: schema.typed([each.get(name) for each in found], dtype).take(codes)
                for name, dtype in _ADDED.items()
            }
        )
        return joined.assign(**tiling_columns(joined))


def join(timings: pd.DataFrame, catalog: Catalog | PathLike) -> pd.DataFrame:
    """Add each timed kernel's traits from a catalogue, and how its tiles fit the problem.

    A name is looked up among the instances that have its problem's direction, types and layout.
    One of aiter's names also has the padding that aiter picks for the sizes.

    Parameters
    ----------
    timings : DataFrame
        From `read_timings`, or any frame with the columns `kernel` and `time_ms`.
    catalog : Catalog, str or path
        Of the CK version that was timed.

    Returns
    -------
    DataFrame
        The same rows with `match`, `id`, the instance's columns, padding waste and workgroups.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> joined = join(ckx.load_timings().head(1), ckx.load_catalog("2024-10"))
    >>> joined[["match", "instruction"]].values.tolist()
    [['exact', 'xdl']]
    """
    return Joiner(catalog).join(conform(timings))
