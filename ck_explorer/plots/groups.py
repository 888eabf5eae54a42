"""Splits timings into groups whose times can be compared, and counts the rows that are left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ck_explorer.timings.groups import IDENTITY, distinct, fastest_positions, problem_codes, usable
from ck_explorer.timings.releases import release_of_rows
from ck_explorer.timings.schema import require

#: Rows that differ in any of these columns never share a chart.
_GROUP_COLUMNS = (
    "gpu",
    "cus",
    "operation",
    "data_type",
    "compute_type",
    "variant",
    "stage",
    "includes_transposes",
    "kind",
)
REQUIRED_COLUMNS = (
    *IDENTITY,
    *_GROUP_COLUMNS,
    *("gpu_assumed", "direction", "layout", "status", "flag", "time_ms", "version"),
)
#: What a caption calls a column in which rows have no value.
_COLUMN_NOUNS = {
    "tile_m": "tile",
    "tile_n": "tile",
    "gemm_m": "GEMM shape",
    "gemm_n": "GEMM shape",
    "rival_tile": "tile of the rival",
    "flop": "problem size",
    "tflops": "rate",
    "intensity": "size in bytes",
}


@dataclass(frozen=True)
class TimingGroup:
    """The timings of one GPU, release, data type and kind, all with or all without transposes.

    `rows` has three more columns than a joined frame. `problem_number` numbers the problems,
    `wins` marks each problem's fastest row, and `relative` is a row's speed over that one's.
    """

    label: str
    kind: str
    rows: pd.DataFrame

    @property
    def winners(self) -> pd.DataFrame:
        return self.rows[self.rows["wins"]]

    @property
    def problems(self) -> int:
        return self.rows["problem_number"].nunique()


@dataclass(frozen=True)
class Grouping:
    """The groups of a frame, with the most problems first. `left_out` counts rows by reason."""

    groups: Sequence[TimingGroup]
    left_out: Mapping[str, int]


def _label(values: Mapping[str, object], rows: pd.DataFrame, several_releases: bool) -> str:
    """Name a group by what its rows share, as in "MI300X, fp16, NHWGC, winners".

    The release is named only where `several_releases` would otherwise have the same label.
    """
    if values["gpu"]:
        words = [str(values["gpu"])]
    elif values["cus"]:
        words = [f"GPU not stated ({values['cus']} CUs)"]
    else:
        words = ["GPU not stated"]
    words.append(str(values["data_type"] or "type not stated"))
    if values["compute_type"] not in (None, "default"):
        words.append(f"computed in {values['compute_type']}")
    if values["operation"] == "gemm":
        words.append(f"{values['variant'] or ''} GEMM".strip())
    elif values["operation"] == "moe":
        words.append(f"{values['variant'] or ''} MoE stage {values['stage']}".strip())
    elif values["operation"] == "attention":
        words.append("attention")
    layouts = "/".join(sorted(rows["layout"].dropna().unique()))
    if values["includes_transposes"]:
        layouts += " with transposes"
    if layouts:
        words.append(layouts)
    words.append("sweep" if values["kind"] == "sweep" else "winners")
    if several_releases and values["release"]:
        words.append(str(values["release"]))
    return ", ".join(words)


def _with_wins(rows: pd.DataFrame) -> pd.DataFrame:
    problems = problem_codes(rows)
    times = rows["time_ms"].to_numpy(dtype=float)
    fastest = fastest_positions(problems, times)[problems]
    return rows.assign(
        problem_number=problems,
        wins=np.arange(len(rows)) == fastest,
        relative=times[fastest] / times,
    )


def _count_unusable(rows: pd.DataFrame) -> Counter[str]:
    counts: Counter[str] = Counter()
    outcomes, codes = distinct(rows, ("status", "flag"))
    for outcome, count in zip(outcomes, np.bincount(codes), strict=True):
        if outcome["status"] != "ok":
            reason = str(outcome["status"])
        elif outcome["flag"]:
            reason = f"flagged ({outcome['flag']})"
        else:
            reason = "with no time"
        counts[reason] += int(count)
    return counts


def group_timings(frame: object, needs: Sequence[str] = (), sweeps_only: bool = False) -> Grouping:
    """Group a joined frame, without the rows that failed, are flagged, or lack a value in `needs`.

    Wins are decided before `needs` is applied, so that a runner-up never inherits a win.
    """
    rows = require(frame, list(dict.fromkeys((*REQUIRED_COLUMNS, *needs))), "ckx.join")
    keep = usable(rows)
    left_out = _count_unusable(rows[~keep])
    if sweeps_only:
        swept = (rows["kind"] == "sweep").to_numpy(dtype=bool, na_value=False)
        left_out["winners, which have no rivals among CK's kernels"] += int((keep & ~swept).sum())
        keep = keep & swept
    rows = rows[keep].reset_index(drop=True)
    rows = rows.assign(release=release_of_rows(rows))

    groups = []
    combinations, codes = distinct(rows, (*_GROUP_COLUMNS, "release"))
    for code, values in enumerate(combinations):
        members = _with_wins(rows[codes == code])
        siblings = [
            other
            for other in combinations
            if other | {"release": None} == values | {"release": None}
        ]
        label = _label(values, members, several_releases=len(siblings) > 1)
        for column in needs:
            missing = members[column].isna()
            if missing.any():
                left_out[f"with no known {_COLUMN_NOUNS.get(column, column)}"] += int(missing.sum())
                members = members[~missing]
        if len(members):
            groups.append(TimingGroup(label, str(values["kind"]), members))
    groups.sort(key=lambda group: -group.problems)
    return Grouping(groups, {reason: count for reason, count in left_out.items() if count})
