"""Problems on which passing CK's checks does not show that a kernel is right."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ck_explorer.catalog.catalog import Catalog, library_of, release_of
from ck_explorer.model.problem_array import Array, ConvArray, ProblemArray, array_of, pick
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import (
    ConvProblem,
    Problem,
    pointwise_once_adjusted,
    runs_in_miopen,
    types_of,
)

MOST_ELEMENTS = 2**31
LARGE_TENSOR_RISK = (
    "a kernel that does not split it can pass CK's checks and still compute wrong results, as "
    "users report of backward weight"
)
NO_CK_SOLVER = "MIOpen runs no CK kernel on tensors of different types"


def most_elements(problems: ProblemArray) -> Array:
    """Of each problem's largest tensor, as floats."""
    if isinstance(problems, ConvArray):
        return np.max(problems.elements, axis=0)
    m, n, k = (1.0 * problems[name] for name in "mnk")
    return np.max([m * k, k * n, m * n], axis=0)


def has_mixed_types(problem: ConvProblem) -> bool:
    return len(set(types_of(problem))) > 1


def cautions(problem: Problem) -> list[str]:
    """Sentences for any summary about this problem."""
    found = []
    if (most := most_elements(array_of([problem]))[0]) > MOST_ELEMENTS:
        found.append(
            f"Caution: a tensor has {most:,.0f} elements, more than 2^31, and {LARGE_TENSOR_RISK}."
        )
    if isinstance(problem, ConvProblem) and runs_in_miopen(problem):
        if has_mixed_types(problem):
            found.append(f"{NO_CK_SOLVER} ({', '.join(types_of(problem))}).")
        if pointwise_once_adjusted(problem):
            found.append("The output is one pixel, so MIOpen asks CK about stride 1.")
    return found


def _among(catalog: Catalog, name: str, values: list[str]) -> Array:
    column = pd.Categorical(catalog.instances[name])
    return np.array([*(each in values for each in column.categories.tolist()), False])[column.codes]


def unsafe(catalog: Catalog, problems: ProblemArray, which: ArrayLike, rows: ArrayLike) -> Array:
    """For each pair of a problem and a row of the catalogue: whether never to propose it.

    Above 2^31 elements a kernel must split the batch to fit, or cut the image. And one that is
    compiled for stride 1 reads the wrong pixels where MIOpen drops the stride of a larger input.
    """
    which, rows = np.broadcast_arrays(np.asarray(which), np.asarray(rows))
    found = np.broadcast_to(pick(most_elements(problems), which) > MOST_ELEMENTS, which.shape)
    if not isinstance(problems, ConvArray):
        return found
    if found.any():
        splitting = [
            each.name for each in library_of(catalog).classes if each.facts.get("splits_batch")
        ]
        cutting = [name for name in splitting if name.endswith("Large_Tensor")]
        splits, cuts = (_among(catalog, "template", names)[rows] for names in (splitting, cutting))
        inputs, weights, outputs = problems.elements
        image = np.maximum(inputs, outputs) / problems["batch"]
        fits = image * ELEMENT_BYTES[problems.like.data_type] <= MOST_ELEMENTS
        safe = (cuts | (splits & pick(fits, which))) & pick(weights <= MOST_ELEMENTS, which)
        found = found & ~safe
    if (cropped := np.any([axis.cropped for axis in problems.axes], axis=0)).any():
        pointwise = _among(catalog, "specialization", ["Filter1x1Stride1Pad0"])
        found = found | (pick(cropped, which) & pointwise[rows])
    return found


def why_undecided(catalog: Catalog) -> str:
    """What to do where an answer lacks something because verdicts are `unknown`."""
    if lender := release_of(catalog).borrowed_from:
        return (
            f"{catalog.name} has no headers, so its checks cannot be run. Scan an install that "
            f"has include/ck, or pass the nearest bundled catalogue, {lender}."
        )
    return "ckx.support gives the reason."
