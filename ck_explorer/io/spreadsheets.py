"""Frames as CSV in which text stays text."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _inert(text: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if isinstance(text, str) and text.startswith(_FORMULA_STARTS) else text


def csv_text(frame: pd.DataFrame) -> str:
    """Write a frame as CSV. A named index becomes the first column."""
    frame = frame.reset_index(drop=frame.index.name is None)
    text_columns = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    inert = frame.assign(
        **{str(name): frame[name].astype(object).map(_inert) for name in text_columns}
    )
    return inert.rename(columns=_inert).to_csv(index=False)
