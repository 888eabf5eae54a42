"""Problems on which passing CK's checks does not show that a kernel is right."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.model.cautions import Caution, LargeTensor, MixedTypes, StrideDropped
from ck_explorer.model.problem_array import ConvArray, ProblemArray, array_of
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import (
    ConvProblem,
    MoeProblem,
    Problem,
    pointwise_once_adjusted,
    runs_in_miopen,
    types_of,
)

MOST_ELEMENTS = 2**31
#: CK splits a batch into parts of at most 2 GB, and a part has at least one image.
_PART_BYTES = 2**31


def most_elements(problems: ProblemArray) -> NDArray[np.float64]:
    """Count the elements of each problem's largest tensor, in floats, which cannot overflow."""
    if isinstance(problems, ConvArray):
        tensors = problems.elements
    else:
        m, n, k = (problems[name].astype(float) for name in "mnk")
        tensors = [m * k, k * n, m * n]
    largest: NDArray[np.float64] = np.max(tensors, axis=0)
    return largest


def has_mixed_types(problem: ConvProblem) -> bool:
    return len(set(types_of(problem))) > 1


def cautions(problem: Problem) -> list[Caution]:
    """List what any answer about this problem should mention."""
    if isinstance(problem, MoeProblem):
        return []
    found: list[Caution] = []
    elements = most_elements(array_of([problem]))[0]
    if elements > MOST_ELEMENTS:
        found.append(LargeTensor(int(elements)))
    if isinstance(problem, ConvProblem) and runs_in_miopen(problem):
        if has_mixed_types(problem):
            found.append(MixedTypes(tuple(map(str, types_of(problem)))))
        if pointwise_once_adjusted(problem):
            found.append(StrideDropped())
    return found


def unsafe(
    catalog: Catalog, problems: ProblemArray, problem_numbers: ArrayLike, rows: ArrayLike
) -> NDArray[np.bool_]:
    """Tell for each pair of a problem and a catalogue's row whether the result may be wrong.

    Above 2^31 elements a kernel must split the batch to fit, or cut the image. And a kernel that is
    compiled for stride 1 reads the wrong pixels where MIOpen drops the stride of a larger input.
    """
    numbers, rows = np.broadcast_arrays(
        np.asarray(problem_numbers, np.intp), np.asarray(rows, np.intp)
    )

    def for_pairs(of_problems: ArrayLike) -> NDArray[np.bool_]:
        return np.broadcast_to(np.asarray(of_problems, dtype=bool), len(problems)).take(numbers)

    found = for_pairs(most_elements(problems) > MOST_ELEMENTS)
    if not isinstance(problems, ConvArray):
        return found
    if found.any():
        classes = library_of(catalog).classes
        splitting = [each.name for each in classes if each.facts.get("splits_batch")]
        cutting = [name for name in splitting if name.endswith("Large_Tensor")]
        splits_batch = _isin(catalog, "template", splitting)[rows]
        cuts_image = _isin(catalog, "template", cutting)[rows]
        inputs, weights, outputs = problems.elements
        image = np.maximum(inputs, outputs) / problems["batch"]
        image_fits = for_pairs(image * ELEMENT_BYTES[problems.like.data_type] <= _PART_BYTES)
        is_safe = (cuts_image | (splits_batch & image_fits)) & for_pairs(weights <= MOST_ELEMENTS)
        found = found & ~is_safe
    is_cropped = np.any([np.asarray(axis.cropped) for axis in problems.axes], axis=0)
    if is_cropped.any():
        is_pointwise = _isin(catalog, "specialization", ["Filter1x1Stride1Pad0"])
        found = found | (for_pairs(is_cropped) & is_pointwise[rows])
    return found


def _isin(catalog: Catalog, name: str, values: list[str]) -> NDArray[np.bool_]:
    """Do what `Series.isin` does for a categorical column, in a fraction of its time."""
    column = pd.Categorical(catalog.instances[name])
    is_wanted = [each in values for each in column.categories.tolist()]
    # A missing value has the code -1, which picks the last entry.
    found: NDArray[np.bool_] = np.array([*is_wanted, False])[column.codes]
    return found
