"""The kernel time of two traces, matched by op and shape.

A shape here is the sizes alone. So a layer stays one row when its layout or data type changes,
which is often the very change that is being measured.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import pandas as pd

from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.analysis.workload.ops import Work, heaviest_kernel, shape_label, typed_frame

_COLUMNS = {
    **{"op": "string", "shape": "string"},
    **dict.fromkeys(("a_ms", "b_ms", "change_ms"), "float64"),
    **{"a_calls": "Int64", "b_calls": "Int64", "only_in": "string"},
    **{"a_kernel": "string", "b_kernel": "string", "kernel_changed": "boolean"},
}
#: Without marked steps, this share of the matched ops must agree on a ratio of their calls.
_AGREEMENT = 0.8
#: Sums of the same times in another order differ by less than this.
_ROUNDING_MS = 1e-9


def _works_by_key(side: Breakdown) -> dict[tuple[str, str], list[Work]]:
    works = defaultdict(list)
    for work in side.works:
        shape = shape_label(side.trace, work.shape)
        if shape in side.trace.attentions:
            shape = side.trace.attentions[shape].sizes_text
        works[work.op, shape].append(work)
    return works


def _has_other_kernel(a: list[Work], b: list[Work]) -> bool:
    first, second = heaviest_kernel(a), heaviest_kernel(b)
    # The symbols of PyTorch's own kernels differ between builds in ways that mean nothing.
    if first.name.library == "pytorch":
        return first.name != second.name
    return first.symbol != second.symbol


def _largest_change_first(frame: pd.DataFrame) -> pd.DataFrame:
    change = frame["b_ms"] - frame["a_ms"]
    frame = frame.assign(change_ms=change.mask(change.abs() < _ROUNDING_MS, 0.0))
    order = frame["change_ms"].abs().sort_values(ascending=False, kind="stable").index
    return frame.loc[order].reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Changes:
    a: Breakdown
    b: Breakdown

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Each kernel of both sides is in one row, so the changes add up to the whole."""
        sides = {"a": _works_by_key(self.a), "b": _works_by_key(self.b)}
        rows = []
        for key in sides["a"] | sides["b"]:
            row: dict[str, object] = {"op": key[0], "shape": key[1] or None}
            present = [side for side, works in sides.items() if key in works]
            for side, works in sides.items():
                own = works.get(key, [])
                row[f"{side}_ms"] = sum(work.time_ms for work in own)
                row[f"{side}_calls"] = sum(work.calls for work in own)
                row[f"{side}_kernel"] = heaviest_kernel(own).name.label_with_tile if own else None
            if len(present) == 1:
                row["only_in"] = present[0]
            else:
                row["kernel_changed"] = _has_other_kernel(sides["a"][key], sides["b"][key])
            rows.append(row)
        return _largest_change_first(typed_frame(rows, _COLUMNS))

    @cached_property
    def ops(self) -> pd.DataFrame:
        """The same, summed over each op's shapes."""
        return _largest_change_first(
            self.frame.groupby("op", sort=False, as_index=False)[["a_ms", "b_ms"]].sum()
        )

    @property
    def marked_steps(self) -> tuple[int, int] | None:
        a, b = self.a.trace.steps, self.b.trace.steps
        return (a, b) if a and b else None

    @cached_property
    def call_ratio(self) -> Fraction | None:
        """How many times as often b calls nearly every op that both have, if they agree."""
        both = self.frame[self.frame["only_in"].isna()]
        ratios = Counter(map(Fraction, both["b_calls"].tolist(), both["a_calls"].tolist()))
        for ratio, count in ratios.most_common(1):
            if count >= _AGREEMENT * len(both):
                return ratio
        return None
