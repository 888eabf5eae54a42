"""The columns of the timings' schema that follow from find-db keys."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ck_explorer.formats.miopen_key_columns import FindKeys
from ck_explorer.model.conv_geometry import gemms_per_group
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import types_of
from ck_explorer.timings import schema

#: These differ between the problems of one signature.
_SIZE_COLUMNS = ("problem", "gemm_m", "gemm_n", "gemm_k", "gemm_count", "flop", "bytes")
#: Above this many elements, the products of a damaged key's sizes could pass 64 bits.
_MOST_ELEMENTS = 2**53


def _frame(keys: FindKeys) -> pd.DataFrame:
    count = len(keys.rows)
    signatures: list[dict[str, Any]] = []
    signature_of_key = np.full(count, -1)
    m, n, k, gemm_count = np.zeros((4, count), dtype=np.int64)
    flop, size = np.zeros((2, count))
    for rows, problems in keys.problems():
        like, elements = problems.like, problems.elements
        is_sane = np.max(elements, axis=0) < _MOST_ELEMENTS
        signature_of_key[rows[is_sane]] = len(signatures)
        columns = schema.problem_columns(like)
        signatures.append({name: columns[name] for name in columns if name not in _SIZE_COLUMNS})
        m[rows], n[rows], k[rows] = problems.gemm_shape
        is_one_gemm = gemms_per_group(like.direction, problems.axes) == 1
        gemm_count[rows] = np.where(is_one_gemm, problems["groups"], 0)
        _, weights, _ = elements
        flop[rows] = 2.0 * problems["batch"] * problems.pixels_out * weights
        size[rows] = np.array([ELEMENT_BYTES[kind] for kind in types_of(like)]) @ elements
    columns = {
        **schema.spread(signatures, signature_of_key),
        "gemm_m": m,
        "gemm_n": n,
        "gemm_k": k,
        "gemm_count": pd.arrays.IntegerArray(gemm_count, mask=gemm_count == 0),
        "flop": flop,
        "bytes": size,
        "perf_key": pd.arrays.ArrowExtensionArray(keys.perf_keys()),
        "problem": pd.arrays.ArrowExtensionArray(keys.canonical()),
        "position": keys.rows,
    }
    return pd.DataFrame(columns, copy=False)[signature_of_key >= 0]


def key_columns(keys: pa.Array) -> pd.DataFrame:
    """Return the problem's columns and `perf_key` of each readable key, indexed by its position."""
    by_rank = (FindKeys(keys, rank) for rank in (2, 3))
    frames = [_frame(found) for found in by_rank if len(found.rows)]
    if not any(len(frame) for frame in frames):
        return pd.DataFrame({"perf_key": [], "problem": []}, dtype=object)
    return schema.concat(frames).set_index("position")
