"""What every reader returns: the GPU's work, and the problems that have no time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.formats.aiter import Family
from ck_explorer.formats.aiter_log import Outcome
from ck_explorer.io.columns import REAL, TEXT, TRUTH, WHOLE, typed
from ck_explorer.io.errors import InputError
from ck_explorer.model.problems import Problem
from ck_explorer.traces.attention import Attention
from ck_explorer.traces.devices import Device

MOST_PROBLEMS = 20_000
COLUMNS = {
    "correlation": WHOLE,
    "kernel": TEXT,
    "time_ms": REAL,
    # A row is one launch, except in a table of totals.
    "calls": WHOLE,
    # This is false for memsets and copies.
    "is_kernel": TRUTH,
    "op": TEXT,
    # The rows that one call of an op launched share this number within their source.
    "op_call": WHOLE,
    "problem": TEXT,
    "attention": TEXT,
    "workgroups": WHOLE,
    "block_size": WHOLE,
    **dict.fromkeys(("lds_bytes", "scratch_bytes", "vgprs", "agprs", "sgprs"), WHOLE),
    "source": TEXT,
}


class NoProblemError(InputError):
    """A file of a known format has nothing for a workload. In a folder it is passed over."""


class AiterShape(NamedTuple):
    """A problem that aiter serves, and the evidence: a line of its log, a table, or a launch."""

    family: Family
    problem: str
    evidence: Outcome | Literal["listed", "launched"]


def event_frame(columns: Mapping[str, object]) -> pd.DataFrame:
    """Make a frame with all of `COLUMNS`, which are missing where they are not given."""
    given = {"is_kernel": True, "calls": 1, **columns}
    kernels = typed(given.get("kernel", []), TEXT)
    given["kernel"] = kernels
    arrays = {name: typed(given.get(name), kind, len(kernels)) for name, kind in COLUMNS.items()}
    return pd.DataFrame(arrays)


@dataclass(frozen=True)
class Trace:
    """The content of one file, or of several together. Problems are known by their text."""

    #: The GPU's kernels, memsets and copies, in the order in which they ran.
    events: pd.DataFrame = field(default_factory=lambda: event_frame({}))
    problems: Mapping[str, Problem] = field(default_factory=dict)
    attentions: Mapping[str, Attention] = field(default_factory=dict)
    #: The calls of problems that have no time: commands, and ops that launched nothing.
    calls: Counter[str] = field(default_factory=Counter)
    #: Problems known only by MIOpen's keys, which a log repeats many times in one call.
    keys: tuple[str, ...] = ()
    aiter_shapes: frozenset[AiterShape] = frozenset()
    devices: tuple[Device, ...] = ()
    #: How many steps of the model were recorded, where the trace marks them.
    steps: int | None = None
    notes: tuple[str, ...] = ()
    #: One run of rocprof can write several forms, which have the same start times or totals.
    form: str = ""
    start_times: NDArray[np.int64] | None = None
    #: The trace records the capture of a graph, or the file is an exported tuning script.
    is_by_product: bool = False
    files: tuple[Path, ...] = ()


def check_problem_count(count: int) -> None:
    if count > MOST_PROBLEMS:
        raise InputError(
            f"A workload has at most {MOST_PROBLEMS:,} distinct problems, and this has more. "
            "For a database of timings, use ckx.read_timings()."
        )
