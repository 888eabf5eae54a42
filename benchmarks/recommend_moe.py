"""How much slower than the best kernel `recommend`'s first choice is, on unseen MoE stages.

python benchmarks/recommend_moe.py

The bundled sweep timed every kernel on every stage, so the cost of any choice is known. Each stage
is held out in two ways: alone, and with all the other token counts of its layer. A first choice
that failed on the stage, or exceeded the tuner's error tolerance, counts as unusable. The baselines
are the kernel with the most wins on the other stages, and the mean of all usable kernels.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import ck_explorer as ckx
from ck_explorer.timings.groups import fastest, usable

SOURCE = "aiter MoE sweep"


def slowdowns(sweep: pd.DataFrame, held_out_by: str) -> Iterator[dict[str, float]]:
    """Yield for each stage the time of each method's choice, as a multiple of the best time."""
    for _, held_out in sweep.groupby(held_out_by, observed=True):
        known = sweep.drop(held_out.index)
        for problem, rows in held_out[usable(held_out)].groupby("problem", observed=True):
            times = rows.groupby("kernel", observed=True)["time_ms"].min()
            ratios = times / times.min()
            listed = ckx.recommend(problem, known, gpu=rows["gpu"].iloc[0], top=3)["kernel"]
            winners = fastest(known[known["kernel"].isin(held_out["kernel"])])
            usual = winners["kernel"][winners["stage"] == rows["stage"].iloc[0]].mode()
            yield {
                "first choice": ratios.reindex(listed[:1]).min(),
                "best of three": ratios.reindex(listed).min(),
                "most frequent winner": ratios.reindex(usual[:1]).min(),
                "any usable kernel": ratios.mean(),
            }


def main() -> None:
    timings = ckx.load_timings()
    sweep = timings[timings["source"] == SOURCE]
    layers = {
        text: str(replace(ckx.parse_problem(text), token=1)) for text in sweep["problem"].unique()
    }
    sweep = sweep.assign(layer=sweep["problem"].astype(str).map(layers))
    for title, column in (("one stage", "problem"), ("a whole layer", "layer")):
        ratios = pd.DataFrame(slowdowns(sweep, column))
        extra_time = {
            "geometric mean": np.exp(np.log(ratios).mean()) - 1,
            "median": ratios.median() - 1,
            "worst": ratios.max() - 1,
        }
        table = pd.DataFrame(extra_time).map("{:.1%}".format).assign(unusable=ratios.isna().sum())
        print(f"Extra time over the best kernel on {len(ratios)} stages, with {title} held out:")
        print(table.to_string(), flush=True)


if __name__ == "__main__":
    main()
