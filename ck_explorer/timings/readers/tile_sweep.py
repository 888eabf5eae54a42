"""The table that CK Tile's convolution sweep writes: every kernel on every problem."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.model.errors import InputError, quoted
from ck_explorer.model.problems import ConvProblem
from ck_explorer.timings import schema
from ck_explorer.timings.groups import distinct, first_rows
from ck_explorer.timings.readers.delimited import find_header, read_table
from ck_explorer.timings.source import Source

_REQUIRED = ("kernel", "latency_ms", "hi", "wi")
_SIZES = ("n", "c", "k", "g", "hi", "wi", "y", "x", "stride_h", "stride_w", "pad_h", "pad_w")
_KERNEL = re.compile(r"grouped_conv_(forward|bwd_data|bwd_weight)_([a-z0-9]+)_2d_")


def recognises(head: bytes) -> bool:
    return find_header(head, _REQUIRED) is not None


def _problem(row: dict[str, Any]) -> ConvProblem:
    if not (named := _KERNEL.match(row["kernel"] or "")):
        raise InputError(
            f"kernel is {quoted(row['kernel'])}; it must start as grouped_conv_forward_bf16_2d_."
        )
    size, window, stride, padding = (
        (row[height], row[width]) for height, width in zip(_SIZES[4::2], _SIZES[5::2], strict=True)
    )
    return ConvProblem(
        row["n"], row["c"], row["k"], size, window, stride, padding,
        (row["dilation_h"] or 1, row["dilation_w"] or 1), row["g"],
        data_type=named[2], direction=named[1],
    )  # fmt: skip


def read(source: Source) -> dict[str, Any]:
    table = read_table(source, _REQUIRED)
    stated = pd.DataFrame(
        {
            **{name: table.whole(name, least=0, needed=True) for name in _SIZES},
            **{name: table.whole(name) for name in ("dilation_h", "dilation_w")},
            "kernel": table.text("kernel").str.replace(r"(?<=_2d_).*", "", regex=True).array,
        }
    )
    rows, codes = distinct(stated, list(stated.columns))
    facts = []
    for row, first in zip(rows, first_rows(codes), strict=True):
        try:
            facts.append(schema.problem_columns(_problem(row)))
        except InputError as error:
            raise table.error(str(error), first) from error
    time = table.real("latency_ms")
    ran = (time > 0) & np.isfinite(time) & (table.real("non_zero") != 0)
    return schema.spread(facts, codes) | {
        "kernel": table.text("kernel"),
        "time_ms": time,
        "tflops": table.real("tflops"),
        "status": np.where(ran, "ok", "failed"),
        "kind": "sweep",
    }
