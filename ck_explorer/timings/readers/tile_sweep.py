"""The table that CK Tile's convolution sweep writes: every kernel on every problem."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ck_explorer.io.delimited import read_table
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.source import Source
from ck_explorer.model.problems import ConvProblem
from ck_explorer.timings import schema
from ck_explorer.timings.readers.table_rows import map_distinct, unfinished

REQUIRED = ("kernel", "latency_ms", "hi", "wi")
_SIZES = ("n", "c", "k", "g", "hi", "wi", "y", "x", "stride_h", "stride_w", "pad_h", "pad_w")
_DILATIONS = ("dilation_h", "dilation_w")
_KERNEL = re.compile(
    r"grouped_conv_(?P<direction>forward|bwd_data|bwd_weight)_(?P<type>[a-z0-9]+)_2d_"
)


def _problem(kernel: str | None, *numbers: int) -> dict[str, Any]:
    named = _KERNEL.match(kernel or "")
    if not named:
        raise InputError(
            f"kernel is {quoted(kernel)}; it must start as grouped_conv_forward_bf16_2d_."
        )
    size = dict(zip((*_SIZES, *_DILATIONS), numbers, strict=True))
    problem = ConvProblem(
        size["n"],
        size["c"],
        size["k"],
        input=(size["hi"], size["wi"]),
        filter=(size["y"], size["x"]),
        stride=(size["stride_h"], size["stride_w"]),
        padding=(size["pad_h"], size["pad_w"]),
        dilation=(size["dilation_h"], size["dilation_w"]),
        groups=size["g"],
        data_type=named["type"],
        direction=named["direction"],
    )
    return schema.problem_columns(problem)


def read(source: Source) -> dict[str, Any]:
    table = read_table(source, REQUIRED)
    stated = pd.DataFrame(
        {
            "kernel": table.text("kernel").str.replace(r"(?<=_2d_).*", "", regex=True).array,
            **{name: table.whole(name, least=0, needed=True) for name in _SIZES},
            **{name: table.whole(name).fillna(1) for name in _DILATIONS},
        }
    )
    time = table.real("latency_ms")
    ran = (time > 0) & np.isfinite(time) & (table.real("non_zero") != 0)
    return map_distinct(table, stated, _problem) | {
        "kernel": table.text("kernel"),
        "time_ms": time,
        "tflops": table.real("tflops"),
        "status": np.where(ran, "ok", "failed"),
        "kind": "sweep",
        **unfinished(table),
    }
