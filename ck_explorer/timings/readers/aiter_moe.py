"""aiter's tuned tables of mixture-of-experts layers, and its tuner's table of every candidate.

A tuned table has a row for each layer, with the winners of both stages. The tuner's table has a row
for each kernel that it tried on a stage. Both are read as one candidate a row.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.formats.aiter_moe import KEY_COLUMNS, SIZE_COLUMNS, arch_of_cu_count, read_key
from ck_explorer.io.delimited import Table, read_table
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Mask, fastest_positions, group_codes
from ck_explorer.timings.readers.table_rows import map_distinct, unfinished

TUNED_REQUIRED = (*KEY_COLUMNS, "us1", "kernelname1", "us2", "kernelname2")
SWEEP_REQUIRED = ("stage", *KEY_COLUMNS, "us", "kernelname")
#: The tuner rejects a candidate whose error is above this, unless it is told otherwise.
TOLERANCE = 0.1
#: This was its default until mid-2026. aiter still ships winners that were accepted under it.
EARLIER_TOLERANCE = 0.5
_CK_NAME = r"(?:moe_)?ck(?:2stages|tile)"
_STAGES = {"stage1": 1, "stage2": 2}


def _both_stages(table: Table) -> Table:
    """Turn each row of a tuned table into a row for each stage that names a kernel."""
    stages = []
    for stage in (1, 2):
        names = {f"{name}{stage}": name for name in ("us", "kernelname", "err")}
        cells = table.cells.drop(columns=list(names.values()), errors="ignore")
        stages.append(cells.rename(columns=names).assign(stage=f"stage{stage}"))
    cells = pd.concat(stages).sort_index(kind="stable")
    both = Table(table.source, cells, table.delimiter, table.unended)
    is_named = both.text("kernelname").notna().to_numpy()
    is_lost = ~is_named & (both.real("us") > 0)
    if is_lost.any():
        line = int(cells.index[int(is_lost.argmax())])
        table.source.note(f"Left out {counted(int(is_lost.sum()), 'time')} with no kernel.", line)
    return both.rows(is_named)


def _errors(table: Table) -> NDArray[np.float64]:
    """Read `err` as a share. The tuner writes `97.1%`, and a spreadsheet may save 0.971."""
    text = table.text("err")
    is_percent = text.str.endswith("%").fillna(False).to_numpy(dtype=bool)
    numbers = Table(table.source, text.str.rstrip("% ").to_frame("err"), table.delimiter).real(
        "err"
    )
    return np.where(is_percent, numbers / 100, numbers)


def _back_ends(names: "pd.Series[str]") -> "pd.Series[str]":
    """Name the library of each kernel that is not CK's. aiter's assembly has mangled names."""
    with_asm = names.str.replace(r"^(?:_ZN5aiter|fmoe_).*", "asm", regex=True)
    return with_asm.str.replace("_.*", "", regex=True)


def _stage_columns(stage: str, *cells: object) -> dict[str, Any]:
    stages = read_key(dict(zip(KEY_COLUMNS, cells, strict=True)))
    return schema.problem_columns(stages[_STAGES[stage] - 1])


def _problem_cells(table: Table) -> pd.DataFrame:
    cells = {"stage": table.text("stage").str.lower().array}
    for name in KEY_COLUMNS:
        is_size = name in SIZE_COLUMNS
        cells[name] = table.whole(name, needed=True) if is_size else table.text(name).array
    return pd.DataFrame(cells)


def _rivals(
    candidates: pd.DataFrame, names: "pd.Series[str]", times: NDArray[np.float64], can_win: Mask
) -> dict[str, Any]:
    """Give each candidate the fastest of the kernels that `can_win` marks on the same problem."""
    problems = group_codes(candidates, list(candidates.columns))
    rivals = np.flatnonzero(can_win)
    fastest = rivals[fastest_positions(problems[rivals], times[rivals])]
    rival_of_problem = np.full(problems.max(initial=0) + 1, -1)
    rival_of_problem[problems[fastest]] = fastest
    rival = rival_of_problem[problems]
    return {
        "rival": _back_ends(names).array.take(rival, allow_fill=True),
        "rival_ms": np.append(times, np.nan)[rival],
    }


def _note_others(table: Table, rows: Mask, fate: str) -> None:
    if rows.any():
        counts = _back_ends(table.text("kernelname")[rows]).value_counts()
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        table.source.note(
            f"{fate} {counted(int(rows.sum()), 'timing')} of other back ends: {listed}."
        )


def _read(table: Table, kind: str, tolerance: float, all_problems: bool = False) -> dict[str, Any]:
    names = table.text("kernelname")
    table.check("kernelname", ~names.str.fullmatch(r"[!-~]+").fillna(False), "the name of a kernel")
    is_ck = names.str.match(_CK_NAME).to_numpy(dtype=bool)
    is_stage = table.text("stage").str.lower().isin(_STAGES).to_numpy(dtype=bool)
    table.check("stage", is_ck & ~is_stage, "stage1 or stage2")
    # A kernel that runs both stages at once is no rival of one stage, and a winner has no rival.
    is_read = is_stage if kind == "sweep" else is_ck
    if all_problems:
        has_two_stages = table.cells.index.duplicated(keep=False)
        is_read = is_read | has_two_stages
    _note_others(table, ~is_read, "Left out")
    table, names, is_ck = table.rows(is_read), names[is_read], is_ck[is_read]

    times = table.real("us") / 1000
    ran = (times > 0) & np.isfinite(times)
    is_wrong = ran & (_errors(table) > tolerance)
    cus = table.whole("cu_num")
    stated = zip(table.text("gfx").str.lower().fillna(""), cus, strict=True)
    arch = np.array([name or arch_of_cu_count(count) for name, count in stated], dtype=object)
    cells = _problem_cells(table)
    # The tuner writes 0 where it does not split, and splits only the first stage.
    splits = table.whole("ksplit", least=0).fillna(0).to_numpy(dtype=np.int64)
    # The table's tflops is left out: it counts both stages' FLOP, even beside one stage's time.
    columns = {
        **map_distinct(table, cells, _stage_columns),
        **_rivals(cells.assign(arch=arch, cus=cus), names, times, ~is_ck & ran & ~is_wrong),
        **unfinished(table),
        "kernel": names.where(is_ck).array,
        "split_k": np.where(cells["stage"] == "stage1", np.maximum(splits, 1), 1),
        "time_ms": times,
        "status": np.select([~is_ck, ran], ["untimed", "ok"], "failed"),
        "flag": np.where(is_wrong, schema.WRONG_RESULT, np.array(None)),
        "arch": arch,
        "cus": cus,
    }
    kept = is_ck | all_problems
    return {name: values[kept] for name, values in columns.items()} | {"kind": kind}


def read_tuned(source: Source, *, all_problems: bool = False) -> dict[str, Any]:
    """With `all_problems`, a stage that another back end won gives a row too, with no kernel."""
    table = read_table(source, TUNED_REQUIRED, optional_last="_tag")
    return _read(_both_stages(table), "winner", EARLIER_TOLERANCE, all_problems)


def read_sweep(source: Source) -> dict[str, Any]:
    return _read(read_table(source, SWEEP_REQUIRED), "sweep", TOLERANCE)
