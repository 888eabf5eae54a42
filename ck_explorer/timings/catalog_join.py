"""The join of timings to a catalogue: kernel traits, padding waste and the use of CUs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.aiter_kernels import is_aiter
from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of, name_index_of
from ck_explorer.catalog.signature import Signature, computed_in
from ck_explorer.catalog.twins import has_idle_label
from ck_explorer.io.columns import LARGEST_WHOLE, TEXT, TRUTH, WHOLE, typed
from ck_explorer.io.errors import InputError
from ck_explorer.model.problem_fields import kernel_layout
from ck_explorer.reflect.columns import COLUMNS
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Mask, distinct, first_rows, group_codes
from ck_explorer.timings.readers.own_table import conform

Reals = NDArray[np.float64]

SIGNATURE_COLUMNS = (
    *("operation", "direction", "spatial_dim", "data_type", "layout"),
    *("weight_type", "output_type", "weight_layout", "compute_type"),
)
# The timings' own columns stay as they are: they describe the problem, as its source states it.
_ADDED = {"match": TEXT, "id": TEXT, "twin": TRUTH} | {
    name: TEXT if kind is str else WHOLE
    for name, kind in COLUMNS.items()
    if name not in schema.COLUMNS
}
# The grids of these kernels follow the number of CUs, not of tiles.
_PERSISTENT = r"(?i)stream_?k|persistent|cktile_.*wave_\dx\dx1"
#: The router decides how a MoE stage's rows fall into tiles, and attention is no single GEMM. The
#: names of their kernels state their types.
_NOT_ONE_GEMM = ("moe", "attention")
_TWO_GB = 2**31


def _numbers(frame: pd.DataFrame, name: str) -> Reals:
    return frame[name].to_numpy(dtype=float, na_value=np.nan)


def _is(frame: pd.DataFrame, name: str, *values: str) -> Mask:
    return frame[name].isin(values).to_numpy(dtype=bool, na_value=False)


def _splits(frame: pd.DataFrame) -> Reals:
    """Return each row's split-K, or NaN where it is unknown or was left to the kernel."""
    split = _numbers(frame, "split_k")
    # MIOpen writes no suffix where it does not split, but an old ckProfiler writes none at all.
    may_be_unlogged = _is(frame, "direction", "backward_weight") & frame["solver"].isna().to_numpy()
    split = np.where(np.isnan(split) & ~may_be_unlogged, 1, split)
    return np.where(split >= 1, split, np.nan)


def _has_other_grid(frame: pd.DataFrame) -> Mask:
    """Mark the rows whose kernel does not launch one workgroup for each tile."""
    kernels = typed(frame["kernel"], TEXT)
    is_persistent = np.append(kernels.categories.str.contains(_PERSISTENT), False)[kernels.codes]
    # CK cuts the batch or the image of a larger convolution into pieces first.
    is_cut = _is(frame, "operation", "conv") & (_numbers(frame, "bytes") > _TWO_GB)
    return np.asarray(is_persistent | is_cut)


def tiling_columns(frame: pd.DataFrame) -> dict[str, Any]:
    """Work out how each row's tile fits its problem. A cell is missing where that is not known."""
    is_modelled = ~_is(frame, "operation", *_NOT_ONE_GEMM)
    m, n, k, count = (
        np.where(is_modelled, _numbers(frame, f"gemm_{name}"), np.nan)
        for name in ("m", "n", "k", "count")
    )
    tile_m, tile_n, tile_k = (_numbers(frame, f"tile_{name}") for name in "mnk")
    split, cus = _splits(frame), _numbers(frame, "cus")
    # Merged groups share one GEMM that is as many times wider in M and in N. Only the blocks on
    # its diagonal are kept.
    merged = np.nan_to_num(_numbers(frame, "groups_merged"), nan=1)

    with np.errstate(all="ignore"):
        tiles_m, tiles_n = np.ceil(m * merged / tile_m), np.ceil(n * merged / tile_n)
        used_m, used_n = m * merged / (tiles_m * tile_m), n * merged / (tiles_n * tile_n)
        padded_k = np.ceil(k / (tile_k * split)) * tile_k * split
        # With no count, the problem is several GEMMs that differ in K.
        used_k = np.where(count > 0, k / padded_k, np.nan)
        workgroups = tiles_m * tiles_n * np.ceil(count / merged) * split
        is_unknown = _has_other_grid(frame) | ~(workgroups < LARGEST_WHOLE)
        workgroups[is_unknown] = np.nan
        waves = np.ceil(workgroups / cus)
        whole_workgroups = np.nan_to_num(workgroups).astype(np.int64)
        return {
            "padding_waste": 1 - used_m * used_n * used_k / merged,
            "waste_m": 1 - used_m,
            "waste_n": 1 - used_n,
            "waste_k": 1 - used_k,
            "workgroups": pd.arrays.IntegerArray(whole_workgroups, is_unknown),
            "last_wave_fill": (workgroups - (waves - 1) * cus) / cus,
            "cu_use": workgroups / (waves * cus),
        }


def row_signature(stated: Mapping[str, Any]) -> Signature:
    """Return what an instance must be to have run a row, given its `SIGNATURE_COLUMNS`."""
    if stated["operation"] in _NOT_ONE_GEMM:
        return Signature(compute_type=None, fused_op=None)
    layout = kernel_layout(stated["layout"]) if stated["layout"] else None
    compute_type = computed_in(stated["data_type"], stated["compute_type"])
    return Signature(**{**stated, "layout": layout, "compute_type": compute_type})


def _tile_cells(tile: Sequence[int | None]) -> dict[str, object]:
    """Return the cells of a CK Tile kernel that is no GEMM. Attention has the tile of Q times K."""
    if not all(tile):
        return {"match": "unknown"}
    m, n, k = tile
    return {"match": "name_only", "tile": f"{m}x{n}x{k}", "tile_m": m, "tile_n": n, "tile_k": k}


class Joiner:
    """This joins any number of frames, and looks each name up once for each signature."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = expect_catalog(catalog)
        self._known: dict[tuple[str, Signature], Mapping[str, Any]] = {}

    def _look_up(self, name: str, signature: Signature) -> Mapping[str, Any]:
        """Return the cells that a name adds. One that cannot be read costs only its own rows."""
        index = name_index_of(self._catalog)
        try:
            found = index.match(name, signature)
            if found.kind == "unknown" and (kernel := index.read(name).tile_kernel):
                return _tile_cells(kernel.gemm_tile)
        except InputError:
            return {"match": "unknown"}
        label = found.traits.get("specialization")
        twin = label and has_idle_label(self._catalog, found.traits.get("template"), label)
        only_id = found.ids[0] if len(found.ids) == 1 else None
        return {**found.traits, "match": found.kind, "id": only_id, "twin": twin}

    def _cells(self, name: str, signature: Signature) -> Mapping[str, Any]:
        if (name, signature) not in self._known:
            self._known[name, signature] = self._look_up(name, signature)
        return self._known[name, signature]

    def _paddings(self, timings: pd.DataFrame) -> NDArray[np.object_]:
        """Return the padding that aiter picked, for the rows that have its name and their sizes."""
        paddings = np.full(len(timings), None)
        if not is_aiter(library_of(self._catalog)):
            return paddings
        index = name_index_of(self._catalog)
        sizes = np.stack([_numbers(timings, f"gemm_{axis}") for axis in "mnk"])
        has_sizes = np.isfinite(sizes).all(axis=0) & ~_is(timings, "operation", *_NOT_ONE_GEMM)
        split = np.fmax(_numbers(timings, "split_k"), 1)
        for name, positions in timings.groupby("kernel", observed=True).indices.items():
            rows = np.compress(has_sizes[positions], positions)
            if len(rows) and (text := index.read(str(name)).text) in index.aiter:
                paddings[rows] = index.aiter.padding(text, sizes[:, rows], split[rows])
        return paddings

    def join(self, timings: pd.DataFrame) -> pd.DataFrame:
        stated, stated_codes = distinct(timings, SIGNATURE_COLUMNS)
        signatures = [row_signature(each) for each in stated]
        paddings = self._paddings(timings)
        questions = timings[["kernel"]].assign(stated=stated_codes, pad=pd.factorize(paddings)[0])
        codes = group_codes(questions, tuple(questions.columns))
        firsts = first_rows(codes)
        names = timings["kernel"].iloc[firsts].astype("string").fillna("").tolist()
        answers = []
        for name, code, padding in zip(names, stated_codes[firsts], paddings[firsts], strict=True):
            signature = signatures[code]
            if padding:
                signature = replace(signature, gemm_padding=padding)
            answers.append(self._cells(name, signature))
        added = {
            name: typed([cells.get(name) for cells in answers], dtype).take(codes)
            for name, dtype in _ADDED.items()
        }
        joined = timings.assign(**added)
        return joined.assign(**tiling_columns(joined))


def join(timings: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    """Add each timed kernel's traits, as `ckx.join` does once it has resolved its inputs."""
    return Joiner(catalog).join(conform(timings))
