"""aiter's tuned GEMM tables, and the tables of all candidates that its tuner can save."""

from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.formats.aiter import FAMILIES, family_of_name, weight_type
from ck_explorer.io.delimited import Table, read_table
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import GemmProblem
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct, group_codes
from ck_explorer.timings.readers.table_rows import kind_of, unfinished

REQUIRED = ("m", "n", "k", "us", "kernelname")
_PREFIXES = tuple(family.prefix for family in FAMILIES)
# The tuner's default: a candidate with a larger share of wrong elements cannot win.
_MOST_ERRORS = 0.05


def _ck_rows(table: Table) -> Table:
    backend = table.text("libtype").str.lower()
    known = table.text("kernelname").str.startswith(_PREFIXES).fillna(False)
    backend = backend.fillna(known.map({True: "ck", False: "with no libtype"}))
    kept = backend.isin(["ck", "cktile"]) & table.text("kernelname").notna()
    if not kept.all():
        counts = ", ".join(f"{n:,} {name}" for name, n in backend[~kept].value_counts().items())
        table.source.note(f"Left out {counted((~kept).sum(), 'row')} of other back ends: {counts}.")
    return table.rows(kept)


def _family(kernel: str, weights: str | None, preshuffled: bool) -> tuple[dict[str, Any], str]:
    """The columns that do not depend on the sizes, and the text of the problem around them."""
    family = family_of_name(kernel)
    variant, kind = (family.variant, family.data_type) if family else (None, None)
    if preshuffled and variant == "blockscale" and kind == "fp8":
        variant = "blockscale_bpreshuffle"
    kind = weight_type(weights) or kind
    width = ELEMENT_BYTES.get(kind or "", 1 if variant else np.nan)
    if kind is None:
        return {"operation": "gemm", "variant": variant, "layout": "RCR", "width": width}, ""
    sample = GemmProblem(1, 1, 1, kind, output_type="bf16", variant=variant)
    return schema.problem_columns(sample) | {"width": width}, str(sample).split(" ", 4)[4]


def _problem(m: int, n: int, k: int, batch: int, words: str) -> str:
    """As `str(GemmProblem)`, at a hundredth of the cost."""
    before, mark, variant = words.partition(" variant=")
    batched = f" batch={batch}" if batch > 1 else ""
    return words and f"gemm m={m} n={n} k={k} {before}{batched}{mark}{variant}"


def read(source: Source) -> dict[str, Any]:
    whole_table = read_table(source, REQUIRED)
    table = _ck_rows(whole_table)
    m, n, k = (table.whole(name, needed=True).to_numpy(dtype=np.int64) for name in "mnk")
    batch = table.whole("b").fillna(1).to_numpy(dtype=np.int64)
    exponent = table.whole("splitk", least=0)
    table.check("splitk", (exponent > 30).fillna(False), "an exponent of 2, at most 30")

    names = pd.DataFrame({"kernel": table.text("kernelname"), "weights": table.text("q_dtype_w")})
    # CK Tile's block-scale kernels have one name, whether or not the weights were shuffled.
    preshuffled = "blockscale_bpreshuffle" in source.path.name.lower() or bool(
        names["kernel"].str.startswith("a8w8_blockscale_bpreshuffle").any()
    )
    kernels, codes = distinct(names, ("kernel", "weights"))
    families = [_family(each["kernel"], each["weights"], preshuffled) for each in kernels]
    columns = schema.spread([facts for facts, _ in families], codes)
    words = [families[code][1] for code in codes]
    problems = list(map(_problem, m.tolist(), n.tolist(), k.tolist(), batch.tolist(), words))

    keys = [name for name in ("gfx", "cu_num", "b", "m", "n", "k", "q_dtype_w") if name in table]
    kind = kind_of(group_codes(whole_table.cells, keys))
    time = table.real("us") / 1000
    ran = (time > 0) & np.isfinite(time)
    if kind == "sweep":
        ran &= ~(table.real("errratio") > _MOST_ERRORS)
    wide_m, width = m.astype(float), columns.pop("width", 0)
    return columns | {
        **unfinished(table),
        "problem": problems,
        "kernel": names["kernel"],
        "split_k": 2**exponent,
        "time_ms": time,
        "tflops": table.real("tflops"),
        "status": np.where(ran, "ok", "failed"),
        "kind": kind,
        "includes_transposes": False,
        "gemm_m": m,
        "gemm_n": n,
        "gemm_k": k,
        "gemm_count": batch,
        "flop": 2 * wide_m * n * k * batch,
        "bytes": (width * (wide_m + n) * k + 2 * wide_m * n) * batch,
        "arch": table.text("gfx").str.lower(),
        "cus": table.whole("cu_num"),
        "run": pd.arrays.IntegerArray(
            group_codes(table.cells, keys) + 1, np.array([bool(text) for text in words], dtype=bool)
        ),
    }
