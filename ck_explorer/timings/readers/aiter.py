"""aiter's tuned GEMM tables, and the tables of all candidates that its tuner can save."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.formats.aiter import FAMILIES, Family, family_of_file, family_of_name, weight_type
from ck_explorer.io.delimited import Table, read_table
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import GemmProblem
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, Mask, distinct, fastest_positions, group_codes
from ck_explorer.timings.readers.table_rows import kind_of, unfinished

REQUIRED = ("m", "n", "k", "us", "kernelname")
_PREFIXES = tuple(family.prefix for family in FAMILIES)
# By the tuner's default, a candidate with a larger share of wrong elements cannot win.
_MOST_ERRORS = 0.05


def _back_ends(table: Table) -> "pd.Series[str]":
    """Name each row's back end. An old table has no `libtype`, so there the name tells."""
    has_ck_name = table.text("kernelname").str.startswith(_PREFIXES).fillna(False)
    by_name = has_ck_name.map({True: "ck", False: "with no libtype"})
    return table.text("libtype").str.lower().fillna(by_name)


def _is_ck(table: Table) -> Mask:
    """Mark the rows of CK and of CK Tile."""
    is_ck = _back_ends(table).isin(["ck", "cktile"]) & table.text("kernelname").notna()
    return is_ck.to_numpy(dtype=bool)


def _ck_rows(table: Table) -> Table:
    is_ck = _is_ck(table)
    if not is_ck.all():
        counts = _back_ends(table)[~is_ck].value_counts()
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        table.source.note(
            f"Left out {counted(int((~is_ck).sum()), 'row')} of other back ends: {listed}."
        )
    return table.rows(is_ck)


def _family(table: Table) -> Family | None:
    """Return the family of the table's CK kernels, or else the one that its name states."""
    names = table.text("kernelname")[_is_ck(table)]
    if len(names):
        return family_of_name(names.iloc[0])
    return family_of_file(table.source.path.name, is_gemm=True)


def _times(table: Table, kind: str) -> NDArray[np.float64]:
    """Return the times in milliseconds. That of a kernel which failed is NaN."""
    time = table.real("us") / 1000
    ran = (time > 0) & np.isfinite(time)
    if kind == "sweep":
        ran &= ~(table.real("errratio") > _MOST_ERRORS)
    return np.where(ran, time, np.nan)


def _with_fastest_rivals(table: Table, problems: Codes, kind: str) -> Table:
    """Keep CK's rows, and for each problem the fastest row of another back end."""
    keep = _is_ck(table).copy()
    others = np.flatnonzero(~keep)
    times = np.nan_to_num(_times(table, kind)[others], nan=np.inf)
    keep[others[fastest_positions(problems[others], times)]] = True
    return table.rows(keep)


class _Kernel(NamedTuple):
    """What a kernel's name and `q_dtype_w` say about its problems, whatever their sizes."""

    columns: dict[str, Any]
    input_bytes: float
    #: The text of a problem, with fields for `str.format`. It is empty if the type is not known.
    problem_template: str


def _kernel(name: str, q_dtype_w: str | None, is_preshuffled: bool) -> _Kernel:
    family = family_of_name(name)
    variant = family.variant if family else None
    data_type = family.data_type if family else None
    if is_preshuffled and (variant, data_type) == ("blockscale", "fp8"):
        variant = "blockscale_bpreshuffle"
    data_type = weight_type(q_dtype_w) or data_type
    if data_type is None:
        # A scaled GEMM's inputs have one byte, be they int8 or fp8.
        columns = {"operation": "gemm", "variant": variant, "layout": "RCR"}
        return _Kernel(columns, 1 if variant else np.nan, "")
    # Making a `GemmProblem` of each row would take a hundred times as long as filling a template.
    sample = GemmProblem(1, 1, 1, data_type, output_type="bf16", batch=2, variant=variant)
    template = str(sample).replace("m=1 n=1 k=1", "m={} n={} k={}").replace(" batch=2", "{}")
    return _Kernel(schema.problem_columns(sample), ELEMENT_BYTES[data_type], template)


def _problem_text(kernel: _Kernel, m: int, n: int, k: int, batch: int) -> str:
    return kernel.problem_template.format(m, n, k, f" batch={batch}" if batch > 1 else "")


def _kernels(table: Table, family: Family | None) -> tuple[list[_Kernel], Codes]:
    """Return each distinct kernel, and which of them each row has.

    The name of another back end's kernel says nothing, so its problem is one of `family`.
    """
    stand_in = f"{family.prefix}_" if family else ""
    ck_names = table.text("kernelname").where(_is_ck(table), stand_in)
    names = pd.DataFrame({"name": ck_names, "weights": table.text("q_dtype_w")})
    # CK Tile's block-scale kernels have one name, whether or not the weights were shuffled.
    is_preshuffled = "blockscale_bpreshuffle" in table.source.path.name.lower() or bool(
        names["name"].str.startswith("a8w8_blockscale_bpreshuffle").any()
    )
    rows, codes = distinct(names, ("name", "weights"))
    return [_kernel(row["name"], row["weights"], is_preshuffled) for row in rows], codes


def _splits(table: Table) -> "pd.Series[int]":
    exponent = pd.Series(table.whole("splitk", least=0)).where(_is_ck(table))
    table.check("splitk", (exponent > 30).fillna(False), "an exponent of 2, at most 30")
    return exponent.rpow(2)


def read(source: Source, *, all_problems: bool = False) -> dict[str, Any]:
    """With `all_problems`, another back end's time gives a row too, as a rival with no kernel."""
    whole_table = read_table(source, REQUIRED)
    key = [
        name for name in ("gfx", "cu_num", "b", "m", "n", "k", "q_dtype_w") if name in whole_table
    ]
    keys = group_codes(whole_table.cells, key)
    kind, family = kind_of(keys), _family(whole_table)
    if all_problems and family:
        table = _with_fastest_rivals(whole_table, keys, kind)
    else:
        table = _ck_rows(whole_table)
    m, n, k = (table.whole(name, needed=True).to_numpy(dtype=np.int64) for name in "mnk")
    batch = table.whole("b").fillna(1).to_numpy(dtype=np.int64)
    kernels, codes = _kernels(table, family)
    rows = zip(codes, m.tolist(), n.tolist(), k.tolist(), batch.tolist(), strict=True)
    problems = [_problem_text(kernels[code], *sizes) for code, *sizes in rows]

    # Rows whose problem cannot be stated are told apart by a run for each key.
    has_problem = np.array([bool(text) for text in problems], dtype=bool)
    runs = pd.arrays.IntegerArray(group_codes(table.cells, key) + 1, mask=has_problem)

    time, is_ck = _times(table, kind), _is_ck(table)
    real_m = m.astype(float)  # A product of the sizes can pass 64 bits.
    input_bytes = np.array([kernel.input_bytes for kernel in kernels], dtype=float)[codes]
    return schema.spread([kernel.columns for kernel in kernels], codes) | {
        **unfinished(table),
        "problem": problems,
        "kernel": table.text("kernelname").where(is_ck),
        "split_k": _splits(table).array,
        "time_ms": time,
        "tflops": table.real("tflops"),
        "status": np.select([~is_ck, np.isnan(time)], ["untimed", "failed"], "ok"),
        "rival": _back_ends(table).mask(is_ck),
        "rival_ms": np.where(is_ck, np.nan, time),
        "kind": kind,
        "includes_transposes": False,
        "gemm_m": m,
        "gemm_n": n,
        "gemm_k": k,
        "gemm_count": batch,
        "flop": 2 * real_m * n * k * batch,
        "bytes": (input_bytes * (real_m + n) * k + ELEMENT_BYTES["bf16"] * real_m * n) * batch,
        "arch": table.text("gfx").str.lower(),
        "cus": table.whole("cu_num"),
        "run": runs,
    }
