"""How much slower than the best kernel `recommend`'s first choice is, on unseen MoE stages.

python benchmarks/recommend_moe.py

The bundled sweep timed every kernel on every stage, so the cost of any choice is known. It has
two layers that differ by one expert, each at 16 token counts. Holding out a token count of both is
the harder test, since a layer that is held out leaves its near twin in.

A first choice that failed on the stage, or exceeded the tuner's error tolerance, is unusable. The
baselines are the kernel with the most wins on the other stages, and the mean of all usable kernels.
"""

from collections.abc import Iterator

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
    stages = [ckx.parse_problem(text) for text in sweep["problem"]]
    sweep = sweep.assign(
        tokens=[stage.token for stage in stages],
        layer=[(stage.model_dim, stage.inter_dim, stage.expert, stage.topk) for stage in stages],
    )
    for title, column in (("each token count", "tokens"), ("each layer", "layer")):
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
