"""The formulas from which a tile layout is computed, as a catalogue saves them.

A scan reads, for each gridwise class, the two objects that copy A and B into LDS. Each copy becomes
one `Formula` whose last step lists a result for each of `FIELDS`. The formulas are saved under the
key `layouts` of `KernelClass.launched`, in the order of `KernelClass.gridwise`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from ck_explorer.reflect.kernel_class import Formula, KernelClass, formula_of
from ck_explorer.reflect.spelling import Arg

#: The parameters of the field `offset`, besides the class's own. No C++ name has a space.
INDEX = ("index k0", "index row", "index k1")
FIELDS = (
    "lengths",
    "cluster",
    "arrange_order",
    "vector_axis",
    "vector",
    "lds_vector",
    "global_type",
    "lds_type",
    "offset",
)


class BlockwiseGemm(StrEnum):
    """The blockwise GEMM that reads the tiles from LDS."""

    XDL = "xdl"
    WMMA = "wmma"
    WMMA_PIPELINE = "wmma_pipeline"


@dataclass(frozen=True)
class CopyFormula:
    """The copy of one operand. Its fields are None for an instance that has no such copy."""

    formula: Formula

    def step_of(self, field: str) -> int:
        """Return the position of the step that computes a field."""
        last = self.formula.steps[-1]
        assert isinstance(last, tuple)
        return int(last[1 + FIELDS.index(field)])

    def value(self, field: str, values: Mapping[str, Arg]) -> Arg | None:
        found: Arg | None = self.formula.value(values, at=self.step_of(field))
        return found


@dataclass(frozen=True)
class LayoutFormulas:
    """The copies of one gridwise class's A and B."""

    copies: tuple[CopyFormula, CopyFormula]
    #: This is None where the source reads the tiles in a way that no known revision does.
    reader: BlockwiseGemm | None


def with_layouts(launched: str, layouts: Sequence[LayoutFormulas | None]) -> str:
    """Add the formulas of each gridwise class to the text of `KernelClass.launched`."""
    saved = [
        one and {"copies": [copy.formula.steps for copy in one.copies], "reader": one.reader}
        for one in layouts
    ]
    return json.dumps({**json.loads(launched), "layouts": saved}, separators=(",", ":"))


@lru_cache(maxsize=64)
def layouts_of(kernel_class: KernelClass) -> tuple[LayoutFormulas | None, ...] | None:
    """Read the formulas of each gridwise class. An earlier release's catalogue gives None."""
    saved = json.loads(kernel_class.launched or "{}").get("layouts")
    if saved is None:
        return None
    layouts: list[LayoutFormulas | None] = []
    for one in saved:
        if one is None:
            layouts.append(None)
            continue
        a, b = (CopyFormula(formula_of(steps)) for steps in one["copies"])
        layouts.append(
            LayoutFormulas((a, b), BlockwiseGemm(one["reader"]) if one["reader"] else None)
        )
    return tuple(layouts)
