"""How a kernel's tiles cover a problem, and how its workgroups fill the GPU."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.timings import schema

COLUMNS = (
    "padding_waste",
    "waste_m",
    "waste_n",
    "waste_k",
    "workgroups",
    "last_wave_fill",
    "cu_use",
)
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
