"""The problems of a frame of timings as columns of sizes, and verdicts on all of them at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.analysis.arrays import Indices, Mask
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.miopen_key_columns import FindKeys
from ck_explorer.formats.problem_text import parse_problem
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray, array_of
from ck_explorer.model.problems import ConvProblem
from ck_explorer.rules.support import judge_columns
from ck_explorer.timings.groups import group_codes

#: Problems that agree in these columns are run by the same instances, sizes permitting.
SIGNATURE_COLUMNS = (
    "operation",
    "direction",
    "spatial_dim",
    "data_type",
    "weight_type",
    "output_type",
    "compute_type",
    "layout",
    "weight_layout",
    "variant",
)
_PAIRS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class VerdictGrid:
    """Each array has a row for each problem, and a column for each instance."""

    runs: Mask
    unknown: Mask
    #: This equals `runs` where that is known, and is the nearest revision's estimate elsewhere.
    likely: Mask


def verdict_grid(
    problems: ProblemArray, catalog: Catalog, rows: Indices, gpu: Gpu, *, run_source: bool
) -> VerdictGrid:
    """Judge every problem on each of these rows of the catalogue.

    Without `run_source`, a verdict that only a scanned CK's own source can give stays unknown.
    """
    runs, unknown, likely = np.zeros((3, len(problems), len(rows)), dtype=bool)
    if len(rows):
        step = max(_PAIRS_AT_ONCE // len(rows), 1)
        enough = None if run_source else 0
        for start in range(0, len(problems), step):
            part = np.arange(start, min(start + step, len(problems)))
            table = judge_columns(catalog, problems, part[:, None], rows, gpu, enough=enough)
            shape = len(part), len(rows)
            runs[part] = table["runs"].to_numpy(dtype=bool, na_value=False).reshape(shape)
            unknown[part] = table["runs"].isna().to_numpy().reshape(shape)
            likely[part] = table["likely"].to_numpy(dtype=bool).reshape(shape)
    return VerdictGrid(runs, unknown, likely)


def problem_sets(frame: pd.DataFrame) -> Iterator[tuple[Indices, ProblemArray]]:
    """Yield the positions and problems of the convolutions and GEMMs, a signature at a time."""
    texts = frame["problem"].astype("string").fillna("")
    is_stated = (texts != "") & frame["operation"].isin(("conv", "gemm"))
    is_batched = (frame["operation"] == "gemm") & (frame["gemm_count"] > 1)
    signatures = frame[list(SIGNATURE_COLUMNS)].assign(
        is_key=texts.str.match(r"\d").to_numpy(dtype=bool), is_batched=is_batched.fillna(False)
    )
    codes = group_codes(signatures, list(signatures.columns))
    codes[~is_stated.to_numpy(dtype=bool)] = -1
    for code in np.unique(codes[codes >= 0]):
        positions = np.flatnonzero(codes == code)
        yield positions, _array(texts.iloc[positions].tolist())


def _array(texts: list[str]) -> ProblemArray:
    """Read find-db keys as columns, since making 100,000 into objects would take ten seconds."""
    first = parse_problem(texts[0])
    if isinstance(first, ConvProblem):
        for rows, problems in FindKeys(texts, first.spatial_dim).problems():
            if len(rows) == len(texts):
                return problems.adjusted()
    return array_of([parse_problem(text) for text in texts])
