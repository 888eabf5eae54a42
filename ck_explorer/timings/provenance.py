"""What makes two rows one measurement, and what a data set keeps beside a row to know it again."""

from collections.abc import Mapping
from hashlib import sha256
from os import fsencode
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.columns import TEXT, TRUTH, typed
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, distinct

PROBLEM_COLUMNS = [
    *("problem", "operation", "direction", "spatial_dim"),
    *("data_type", "weight_type", "output_type", "compute_type", "layout", "variant"),
    *("includes_transposes", "gemm_m", "gemm_n", "gemm_k", "gemm_count", "flop"),
]
#: A measurement is its kernel, its result and its problem, wherever its file now lies.
MEASURED = ["kernel", "time_ms", "split_k", "status", "solver", *PROBLEM_COLUMNS]


def file_mark(label: str, absolute_path: str) -> str:
    """Identify a file by its name and a hash of its place, which gives no folder's name away."""
    return f"{PureWindowsPath(label).name}/{sha256(fsencode(absolute_path)).hexdigest()[:12]}"


def file_names(frame: pd.DataFrame) -> NDArray[np.str_]:
    """Return the name, without any folder, of the file from which each row was read."""
    marks = typed(frame["_file"], TEXT)
    names = [mark.partition("/")[0] for mark in marks.categories]
    return np.array([*names, ""], dtype=np.str_).take(np.asarray(marks.codes, dtype=np.intp))


def provenance(stated: Mapping[str, Any], frame: pd.DataFrame, mark: str) -> dict[str, Any]:
    """Make the columns of `schema.PROVENANCE` from what a reader stated and its finished frame."""
    rows, names = len(frame), ("gpu", "arch", "cus")
    gpus = {name: typed(stated.get(name), schema.COLUMNS[name], rows) for name in names}
    labels, codes = distinct(pd.DataFrame(gpus), names)
    texts = [" ".join(str(word) for word in label.values() if word) for label in labels]
    in_log = bool(stated.get("_in_log"))
    return {
        "_in_log": typed(in_log, TRUTH, rows),
        "_unfinished": typed(stated.get("_unfinished", False), TRUTH, rows),
        "_previous_ms": np.nan if in_log else frame["time_ms"].shift(),
        "_stated_gpu": typed(texts, TEXT).take(codes),
        "_file": typed(mark, TEXT, rows),
    }


def _significant_digits(number: float) -> str:
    mantissa, _, _ = f"{number:.12e}".partition("e")
    return mantissa.replace(".", "").rstrip("0")


def cell_texts(frame: pd.DataFrame, name: str, rows: Codes) -> NDArray[np.str_]:
    """Spell cells so that one which was cut while it was written is the start of the whole one.

    A time is its significant digits, since `1.5` may go on as `1.5e-05`. A missing cell is empty,
    and so is the status `failed`, which a row has until its time is written.
    """
    codes, values = pd.factorize(frame[name].take(rows.ravel()))
    if name == "time_ms":
        texts = [_significant_digits(value) for value in values]
    else:
        texts = ["" if value == "failed" else str(value).lower() for value in values]
    return np.array([*texts, ""])[codes].reshape(rows.shape)
