"""The four column types of the frames that readers build, and how to make and stack them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

TEXT, WHOLE, REAL, TRUTH = "category", "Int64", "float64", "boolean"
#: Readers refuse whole numbers above this, which leaves room for a sum in 64 bits.
LARGEST_WHOLE = 2**62
_CATEGORY_TYPE = pd.Index([""]).dtype


def typed(values: Any, dtype: str, rows: int = 0) -> Any:
    """Make an array of one of the four types. A single value is repeated `rows` times."""
    if np.isscalar(values) or values is None:
        return typed([values], dtype).take(np.zeros(rows, dtype=np.intp))
    if dtype == REAL:
        if not isinstance(values, np.ndarray):
            values = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
        # pandas and Arrow hand out read-only views, and a caller may assign to a frame's cells.
        return np.require(values, float, "W")
    if dtype != TEXT:
        return pd.array(values, dtype=dtype, copy=False)
    text = pd.Categorical(values)
    # Only categories of one type can be united, and a column with no values has no type.
    if text.categories.dtype == _CATEGORY_TYPE:
        return text.copy()
    return pd.Categorical.from_codes(text.codes.copy(), text.categories.astype(str), validate=False)


def concat(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Stack one or more frames as `pd.concat` does, but keep text categorical."""
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0].reset_index(drop=True)
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns))
    text_names = [
        name
        for name in names
        if all(name in frame and frame[name].dtype == TEXT for frame in frames)
    ]
    stacked = pd.concat([frame.drop(columns=text_names) for frame in frames], ignore_index=True)
    united = {
        name: union_categoricals([typed(frame[name], TEXT) for frame in frames])
        for name in text_names
    }
    return stacked.assign(**united)[names]
