"""Sentences about timings and data sets."""

from collections.abc import Sequence

import pandas as pd

from ck_explorer.io.wording import counted


def data_set_text(name: str, rows: int, added: int, skipped: int, errors: Sequence[str]) -> str:
    summary = (
        f"The data set {name} has {counted(rows, 'row')}. "
        f"Files: {added:,} added, {skipped:,} there already, {len(errors):,} failed."
    )
    return "\n".join([summary, *errors])


def missing_command_note(timings: pd.DataFrame) -> str | None:
    """Say what to add to a ckProfiler log whose runs state no data type, if there are such runs.

    Without the type, a name fits an instance of each type, so its row joins none of them.
    """
    lacks_command = (
        timings["run"].notna()
        & timings["solver"].isna()
        & (timings["problem"] == "")
        & timings["data_type"].isna()
        & timings["operation"].isin(["conv", "gemm"])
    )
    count = int(lacks_command.sum())
    if count == 0:
        return None
    return (
        f"The log lacks the ckProfiler command for {count:,} of {counted(len(timings), 'timing')}. "
        "Only the command states the data type, stride and padding, so a kernel's name can fit "
        "several instances. Put each command on a line above its output, as `bash -x` does."
    )
