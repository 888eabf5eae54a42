"""Support verdicts on the problems of perf-db keys, as MIOpen passes them to CK.

A backward key states the output size, and with a stride above 1 several input sizes give that
output. Both the smallest and the largest are judged, and the verdict is unknown if they disagree.
"""

from dataclasses import replace

import numpy as np

from ck_explorer.analysis.arrays import Counts, Indices, Mask, Texts
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ConvArray
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.rules import cautions
from ck_explorer.rules.support import judge_columns

#: Whether a pair runs, as numbers that are ordered so that the best of several is their maximum.
NO, UNKNOWN, YES = range(3)
_INT_MAX = 2**31 - 1
_OPEN_INPUT = "it depends on the input size, which a strided key leaves open"


class KeyJudge:
    """Judges pairs of a problem and an instance.

    In every method, pair i is problem `which[i]` with row `rows[i]` of the catalogue.
    """

    def __init__(self, catalog: Catalog, gpu: Gpu, problems: ConvArray) -> None:
        self._catalog, self._gpu = catalog, gpu
        self.direction = problems.like.direction
        self._is_open = np.zeros(len(problems), dtype=bool)
        largest, smallest = [], []
        for axis in problems.axes:
            low = high = axis.input
            if self.direction != "forward":
                exact = (axis.output - 1) * axis.stride + axis.reach - axis.left - axis.right
                low, high = np.maximum(exact, 1), exact + axis.stride - 1
            smallest.append(replace(axis, input=low))
            largest.append(replace(axis, input=high))
            self._is_open |= low != high
        self._largest = problems.with_axes(largest).adjusted()
        self._smallest = problems.with_axes(smallest).adjusted()

        most_elements = cautions.most_elements(self._largest)
        #: These mark the problems whose largest tensor is beyond a 32-bit index.
        self.may_exceed_elements: Mask = most_elements > _INT_MAX
        self.exceeds_elements: Mask = cautions.most_elements(self._smallest) > _INT_MAX
        element_bytes = ELEMENT_BYTES[problems.like.data_type]
        self.may_exceed_bytes: Mask = most_elements * element_bytes > _INT_MAX
        is_cropped = np.array([axis.cropped for axis in self._largest.axes]).any(axis=0)
        self._may_be_unsafe = self.may_exceed_elements | is_cropped

    def unsafe(self, which: Indices, rows: Indices) -> Mask:
        """Mark the pairs that can pass CK's checks and still compute wrong results."""
        if not self._may_be_unsafe[which].any():
            return np.zeros(len(which), dtype=bool)
        asked, positions = np.unique(which, return_inverse=True)
        return cautions.unsafe(self._catalog, self._largest.take(asked), positions, rows)

    def verdicts(self, which: Indices, rows: Indices, splits: Counts) -> Indices:
        """Return `NO`, `UNKNOWN` or `YES` for each pair."""
        verdicts = self._verdicts(self._largest, which, rows, splits)
        twice = np.flatnonzero(self._is_open[which])
        on_smallest = self._verdicts(self._smallest, which[twice], rows[twice], splits[twice])
        verdicts[twice[on_smallest != verdicts[twice]]] = UNKNOWN
        return verdicts

    def reasons(self, which: Indices, rows: Indices, splits: Counts, verdicts: Indices) -> Texts:
        """Return the reason for each of these verdicts, which is empty for `YES`."""
        reasons = np.full(len(which), "", dtype=object)
        asked = np.flatnonzero(verdicts != YES)
        if not len(asked):
            return reasons
        table = judge_columns(
            self._catalog,
            self._largest,
            which[asked],
            rows[asked],
            self._gpu,
            splits[asked],
            reasons=True,
        )
        reasons[asked] = table["reason"].to_numpy()
        sizes_disagree = (verdicts[asked] == UNKNOWN) & table["runs"].notna().to_numpy()
        reasons[asked[sizes_disagree]] = _OPEN_INPUT
        return reasons

    def _verdicts(
        self, problems: ConvArray, which: Indices, rows: Indices, splits: Counts
    ) -> Indices:
        if not len(which):
            return np.array([], dtype=np.intp)
        runs = judge_columns(self._catalog, problems, which, rows, self._gpu, splits)["runs"]
        verdicts = np.where(runs.to_numpy(dtype=bool, na_value=False), YES, NO)
        verdicts[runs.isna().to_numpy()] = UNKNOWN
        return verdicts
