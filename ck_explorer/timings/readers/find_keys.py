"""The columns of the timings' schema that follow from find-db keys."""

from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.formats.miopen_key_columns import FindKeys
from ck_explorer.model.conv_geometry import gemms_per_group
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import types_of
from ck_explorer.timings import schema

_WHOLE = ("gemm_m", "gemm_n", "gemm_k", "gemm_count")
_SIZES = ("problem", *_WHOLE, "flop", "bytes")


def _frame(keys: FindKeys) -> pd.DataFrame:
    facts: list[dict[str, Any]] = []
    codes, whole = np.full(len(keys.rows), -1), np.zeros((4, len(keys.rows)), dtype=np.int64)
    flop, size = np.zeros((2, len(keys.rows)))
    for rows, problems in keys.problems():
        like, elements = problems.like, problems.elements
        # A damaged key's products can pass 64 bits.
        codes[rows] = np.where(np.max(elements, axis=0) < 2**53, len(facts), -1)
        stated = schema.problem_columns(like)
        facts.append({name: value for name, value in stated.items() if name not in _SIZES})
        alike = gemms_per_group(like.direction, problems.axes) == 1
        whole[:, rows] = *problems.gemm_shape, problems["groups"] * alike
        flop[rows] = 2.0 * problems["batch"] * problems.pixels_out * elements[1]
        size[rows] = np.array([ELEMENT_BYTES[kind] for kind in types_of(like)]) @ elements
    columns = {
        **schema.spread(facts, codes),
        **dict(zip(_WHOLE, whole, strict=True)),
        "gemm_count": pd.arrays.IntegerArray(whole[3], whole[3] == 0),
        "flop": flop,
        "bytes": size,
        "perf_key": pd.arrays.ArrowExtensionArray(keys.perf_keys()),
        "problem": pd.arrays.ArrowExtensionArray(keys.canonical()),
        "position": keys.rows,
    }
    return pd.DataFrame(columns, copy=False)[codes >= 0]


def key_columns(keys: Any) -> pd.DataFrame:
    """The problem's columns and `perf_key` for each key that can be read, indexed by position."""
    frames = [_frame(found) for rank in (2, 3) if len((found := FindKeys(keys, rank)).rows)]
    if not any(len(frame) for frame in frames):
        return pd.DataFrame({"perf_key": [], "problem": []}, dtype=object)
    return schema.concat(frames).set_index("position")
