"""What one trait does to speed."""

from dataclasses import dataclass

import pandas as pd

from ck_explorer.analysis.selection import Group
from ck_explorer.timings.groups import group_codes

TRAITS = (
    *("scheduler", "pipeline_version", "specialization", "gemm_padding", "split_k", "block_size"),
    *("tile_m", "tile_n", "tile_k", "ak1", "bk1", "warp_m", "warp_n", "repeat_m", "repeat_n"),
    *("vector_a", "vector_b", "vector_c", "groups_merged", "instruction", "template"),
)


@dataclass(frozen=True)
class Pairs:
    """`rows` are those with another value than `baseline`. `speedup` is over their twin's speed."""

    baseline: str
    rows: pd.DataFrame


def trait_values(rows: pd.DataFrame, trait: str) -> "pd.Series[str]":
    values = rows[trait].astype("string")
    if trait == "pipeline_version":
        # CK has two sets of pipelines, in which one number means different things.
        gridwise = (rows["pipeline_kind"] == "gridwise").to_numpy(dtype=bool, na_value=False)
        return values.mask(gridwise, "gridwise " + values)
    return values


def pairs(group: Group, trait: str) -> Pairs | None:
    """Kernels that ran the same problem and agree in every other trait, if the group has any.

    The baseline is the value that has a twin most often.
    """
    if group.kind != "sweep":
        return None
    # Of a name that fits no instance we may know too few traits to call two kernels twins.
    rows = group.rows[group.rows["tile_m"].notna()]
    others = [name for name in (*TRAITS, "pipeline_kind") if name != trait]
    rows = rows.assign(
        value=trait_values(rows, trait), twins=group_codes(rows, ["problem_number", *others])
    )
    rows = rows.sort_values("time_ms", kind="stable").drop_duplicates(["twins", "value"])
    rows = rows[rows.duplicated("twins", keep=False)]
    if rows.empty:
        return None
    baseline = str(rows.sort_values(trait).groupby("value", sort=False).size().idxmax())
    is_baseline = rows["value"] == baseline
    base_times = rows[is_baseline].set_index("twins")["time_ms"]
    rivals = rows[~is_baseline & rows["twins"].isin(base_times.index)]
    rivals = rivals.assign(speedup=rivals["twins"].map(base_times) / rivals["time_ms"])
    return Pairs(baseline, rivals.sort_values(trait, kind="stable"))


def win_shares(group: Group, trait: str) -> pd.DataFrame:
    """A row for each `value` that wins: `wins`, their `share`, and its usual `kernel`."""
    winners = group.winners.assign(value=lambda rows: trait_values(rows, trait))
    shares = winners.groupby("value").agg(
        wins=("kernel", "size"), kernel=("kernel", lambda names: str(names.mode().iloc[0]))
    )
    shares = shares.sort_values("wins", ascending=False, kind="stable").reset_index()
    return shares.assign(share=shares["wins"] / len(winners))
