"""Turn what a user selects by (column values, or a pandas mask) into a mask over instances."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model import enums
from ck_explorer.model.enums import fold

#: Other names that a filter accepts for a column.
_COLUMN_SYNONYMS = {
    "layout": "input_layout",
    "dtype": "data_type",
    "pipeline_scheduler": "scheduler",
    "blocksize": "block_size",
    "mperblock": "tile_m",
    "nperblock": "tile_n",
    "kperblock": "tile_k",
}
#: Words of CK that are valid in a filter even where a catalogue has no such instance.
_VOCABULARY: dict[str, Iterable[str]] = {
    "direction": enums.Direction,
    "specialization": enums.ConvFwdSpecialization,
    "scheduler": enums.PipelineScheduler,
    "pipeline_version": enums.PipelineVersion,
    "pipeline_kind": enums.PipelineKind,
    "gemm_padding": enums.GemmPadding,
    "instruction": ("xdl", "wmma", "dl", "dpp"),
    "operation": ("conv", "gemm"),
    **dict.fromkeys(("data_type", "weight_type", "output_type"), enums.DataType),
}


def column_named(frame: pd.DataFrame, name: str) -> str:
    """Return the column that a user's word means, in any letter case or by a synonym."""
    column = _COLUMN_SYNONYMS.get(name.lower(), name.lower())
    if column not in frame.columns and column != "id":
        raise unknown("column", name, frame.columns)
    return column


def values_named(frame: pd.DataFrame, column: str, given: object) -> list[Any]:
    """List a user's value or values as the column spells them, such as `fp16` for `FP16`.

    None in the result selects the rows in which the column is missing. A word that neither the
    column nor CK's vocabulary has is an `InputError`.
    """
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        values = list(given)
    else:
        values = [given]
    if column == "id":
        return [str(value).strip().lower() for value in values]
    if not isinstance(frame[column].dtype, pd.CategoricalDtype):
        return [_whole_number(column, value) for value in values]
    if column == "tile" and values and all(isinstance(value, Integral) for value in values):
        values = ["x".join(map(str, values))]
    present = frame[column].cat.categories.tolist()
    words = [*map(str, _VOCABULARY.get(column, ())), *present]
    exact = set(words)
    if all(isinstance(value, str) and value in exact for value in values):
        return [str(value) for value in values]
    folded = {fold(word): word for word in words}
    return [_known_word(column, value, exact, folded) for value in values]


def _is_missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def _known_word(column: str, value: object, exact: set[str], folded: dict[str, str]) -> str | None:
    if _is_missing(value):
        return None
    if str(value) in exact:
        return str(value)
    key = fold(value).replace("×", "x")
    if column == "pipeline_version" and key.isdigit():
        key = f"v{key}"
    if key in folded:
        return folded[key]
    if column == "tile" and re.fullmatch(r"\d+x\d+x\d+", key):
        return key
    raise unknown(column, value, folded.values())


def _whole_number(column: str, value: object) -> int | None:
    """Read a whole number, which may be written as `128.0`, or as `2D` for dimensions."""
    if _is_missing(value):
        return None
    digits = re.fullmatch(r"([0-9]{1,18})(?:\.0*|-?[dD])?", str(value).strip())
    if not digits:
        raise InputError(f"{column} takes whole numbers, not {quoted(value)}.")
    return int(digits[1])


def mask(frame: pd.DataFrame, columns: Mapping[str, object]) -> NDArray[np.bool_]:
    """Mark the rows that have one of the given values in each column."""
    keep = np.ones(len(frame), dtype=bool)
    for name, given in columns.items():
        keep &= _column_mask(frame, column_named(frame, name), given)
    return keep


def _column_mask(frame: pd.DataFrame, column: str, given: object) -> NDArray[np.bool_]:
    if isinstance(given, range) and given.step == 1 and frame.dtypes.get(column) == "Int64":
        return frame[column].between(given.start, given.stop - 1).to_numpy(bool, na_value=False)
    values = values_named(frame, column, given)
    series = frame.index.to_series() if column == "id" else frame[column]
    fits = series.isin([value for value in values if value is not None])
    if None in values:
        fits |= series.isna()
    return fits.to_numpy(dtype=bool)


def serving_mask(frame: pd.DataFrame, columns: Mapping[str, object]) -> NDArray[np.bool_]:
    """Mark the rows that can serve a problem with these column values.

    This differs from `mask` only for layouts. A user who says `NHWC` means the framework's tensor,
    which a kernel for `NHWGC` serves too.
    """
    keep = np.ones(len(frame), dtype=bool)
    for name, given in columns.items():
        column = column_named(frame, name)
        if column.endswith("_layout") and isinstance(given, str | list | tuple):
            present = set(frame[column].cat.categories)
            layouts = [given] if isinstance(given, str) else given
            serving: list[object] = []
            for layout in layouts:
                # A layout that no kernel serves is passed on as it is, to be checked as a word.
                serving += sorted(present & kernel_layouts(layout)) or [layout]
            given = serving
        keep &= _column_mask(frame, column, given)
    return keep


def boolean_mask(frame: pd.DataFrame, given: Any) -> NDArray[np.bool_]:
    """Check a user's pandas or NumPy mask. A Series is matched by id, and missing means False."""
    hint = 'Give a truth value for each instance, such as catalog.instances["tile_m"] > 128.'
    if np.ndim(given) != 1:
        raise InputError(f"The selection is not one column. {hint}")
    values = given if isinstance(given, pd.Series) else pd.Series(given)
    if pd.api.types.infer_dtype(values, skipna=True) not in ("boolean", "empty"):
        raise InputError(f"The selection is not made of truth values. {hint}")
    if isinstance(given, pd.Series) and not values.index.equals(frame.index):
        if not values.index.is_unique or not frame.index.isin(values.index).all():
            raise InputError(f"The mask is not indexed by this catalogue's ids. {hint}")
        values = values.reindex(frame.index)
    if len(values) != len(frame):
        raise InputError(f"The mask has {len(values):,} values for {len(frame):,} instances.")
    return values.astype("boolean").to_numpy(dtype=bool, na_value=False)


def query_error(frame: pd.DataFrame, text: object, error: Exception) -> InputError:
    """Explain why pandas could not evaluate a query."""
    if name := re.fullmatch(r"name '(\w+)' is not defined", str(error)):
        return unknown("column", name[1], frame.columns)
    return InputError(
        f"Cannot evaluate the query {quoted(text)}: {error}. "
        "Write it like \"tile_m >= 128 and data_type == 'fp16'\"."
    )


def kernel_layouts(layout: object) -> set[str]:
    """Return the layouts of the kernels that can serve a framework's layout.

    Those are the layout itself and its forms with groups. They include NHWGC for NCHW, because
    MIOpen transposes the tensors. The set is empty for any other word.

    >>> sorted(kernel_layouts("nhwc")), sorted(kernel_layouts("NCHW"))
    (['NHWC', 'NHWGC'], ['NCHW', 'NGCHW', 'NHWGC'])
    """
    text = str(layout).strip().upper()
    if channels_last := re.fullmatch("N(D?H?W)([CK])", text):
        return {text, f"N{channels_last[1]}G{channels_last[2]}"}
    if channels_first := re.fullmatch("N([CK])(D?H?W)", text):
        return {text, f"NG{text[1:]}", f"N{channels_first[2]}G{channels_first[1]}"}
    if re.fullmatch("K(Z?Y?XC|CZ?Y?X)", text):
        return {text, f"G{text}"}
    return set()
