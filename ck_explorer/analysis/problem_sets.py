"""The problems of a frame of timings as columns of sizes, one signature at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.miopen_key_columns import FindKeys
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray, array_of
from ck_explorer.model.problems import ConvProblem
from ck_explorer.rules.support import judge_columns
from ck_explorer.timings.groups import Codes, group_codes

#: Problems that agree in these columns are run by the same instances, sizes permitting.
KIND = (
    *("operation", "direction", "spatial_dim", "data_type", "weight_type", "output_type"),
    *("compute_type", "layout", "weight_layout", "variant"),
)
_PAIRS_AT_ONCE = 1_000_000
VERDICTS = ("yes", "no", "unknown")
YES, NO, UNKNOWN = range(3)


def verdict_grid(
    problems: ProblemArray, catalog: Catalog, rows: Codes, gpu: Gpu
) -> NDArray[np.int8]:
    """For each problem and each of these rows of the catalogue, its position in `VERDICTS`."""
    found = np.zeros((len(problems), len(rows)), dtype=np.int8)
    step = max(_PAIRS_AT_ONCE // max(len(rows), 1), 1)
    for start in range(0, len(found) if len(rows) else 0, step):
        which = np.arange(start, min(start + step, len(found)))[:, None]
        verdicts = judge_columns(catalog, problems, which, rows, gpu)["verdict"]
        codes = verdicts.cat.set_categories(VERDICTS).cat.codes.to_numpy()
        found[start : start + step] = codes.reshape(-1, len(rows))
    return found


def supported(problems: ProblemArray, catalog: Catalog, rows: Codes, gpu: Gpu) -> NDArray[np.bool_]:
    """Where the verdict is yes."""
    return np.equal(verdict_grid(problems, catalog, rows, gpu), YES)


def _array(texts: list[str]) -> ProblemArray:
    """Making 100,000 keys into objects would take ten seconds, so they are read as columns."""
    like = parse_problem(texts[0])
    if isinstance(like, ConvProblem):
        for rows, problems in FindKeys(texts, like.spatial_dim).problems():
            if len(rows) == len(texts):
                return problems.adjusted()
    return array_of([parse_problem(text) for text in texts])


def problem_sets(frame: pd.DataFrame) -> Iterator[tuple[Codes, ProblemArray]]:
    """The positions and problems of the rows that state one, a signature at a time."""
    texts = frame["problem"].astype("string").fillna("")
    is_key = texts.str.match(r"\d").to_numpy(dtype=bool)
    batched = (frame["operation"] == "gemm") & (frame["gemm_count"] > 1)
    kinds = frame[list(KIND)].assign(is_key=is_key, batched=batched.fillna(False))
    codes = np.where(
        (texts == "").to_numpy(dtype=bool), -1, group_codes(kinds, list(kinds.columns))
    )
    for code in np.unique(codes[codes >= 0]):
        at = np.flatnonzero(codes == code)
        yield at, _array(texts.iloc[at].tolist())
