"""Why an instance has another signature than a problem."""

from dataclasses import fields, replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.signature import Signature, fits
from ck_explorer.rules.support.candidates import Kind
from ck_explorer.rules.support.checks import Ints, Mask

_ANYTHING = Signature(compute_type=None, fused_op=None)
_MISMATCHES: WeakKeyDictionary[Catalog, dict[Kind, tuple[Ints, list[str]]]] = WeakKeyDictionary()


def mismatches(catalog: Catalog, kind: Kind) -> tuple[Ints, list[str]]:
    """Find the first way in which each instance is of another kind, as codes into sentences.

    Code 0 is the empty sentence, for the instances of this kind.
    """
    known = _MISMATCHES.setdefault(catalog, {})
    if kind not in known:
        known[kind] = _find_mismatches(catalog, kind)
    return known[kind]


def _find_mismatches(catalog: Catalog, kind: Kind) -> tuple[Ints, list[str]]:
    instances = catalog.instances
    codes, texts = np.zeros(len(instances), dtype=np.int64), [""]

    def explain(field: str, is_same: Mask, wanted: str) -> None:
        rows = np.flatnonzero(~is_same & (codes == 0))
        if len(rows):
            value_codes, values = _distinct_values(instances, field, rows)
            codes[rows] = value_codes + len(texts)
            texts.extend(f"its {field} is {value}, and {wanted}" for value in values)

    for field in fields(Signature):
        value = getattr(kind.signature, field.name)
        if value is None:
            continue
        is_same = fits(instances, replace(_ANYTHING, **{field.name: value}))
        if field.name == "fused_op":
            explain(field.name, is_same, "the problem has none")
        else:
            explain(field.name, is_same, f"the problem's is {value}")
        if field.name == "operation":
            explain("family", kind.in_families(instances), f"the problem is {kind.name}")
    if kind.moe_stage:
        codes[(codes == 0) & ~kind.moe_stage.computed_by(catalog)] = len(texts)
        texts.append("it is for another stage, quantization, activation, routing or output type")
    return codes, texts


def _distinct_values(instances: pd.DataFrame, field: str, rows: Ints) -> tuple[Ints, list[str]]:
    """Return a field of the signature in these rows, as codes into its distinct values.

    A GEMM's layout is written as the initials of its three matrices' layouts, such as RCR.
    """
    if field != "layout":
        columns = [field]
    elif instances["operation"].iloc[rows[0]] == "conv":
        columns = ["input_layout"]
    else:
        columns = ["input_layout", "weight_layout", "output_layout"]
    combined = np.zeros(len(rows), dtype=np.int64)
    for name in columns:
        column_codes, _ = pd.factorize(instances[name].array[rows])
        combined = combined * (len(rows) + 1) + column_codes + 1
    _, first_places, codes = np.unique(combined, return_index=True, return_inverse=True)

    values = []
    examples = [instances[name].array[rows[first_places]] for name in columns]
    for cells in zip(*examples, strict=True):
        words = ["none" if pd.isna(cell) else str(cell) for cell in cells]
        values.append(words[0] if len(words) == 1 else "".join(word[0] for word in words))
    return codes, values
