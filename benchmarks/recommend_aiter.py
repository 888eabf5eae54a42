"""How often `recommend` lists aiter's winner for an N and K that it has not seen, and how fast.

python benchmarks/recommend_aiter.py FOLDER_WITH_AITERS_TUNED_CSV_FILES [--lightgbm]

The pairs of N and K are dealt into fifths by a checksum. Each fifth is held out in turn, on every
GPU and in every family. One kernel wins nearly all large M, so only M up to 512 is asked about.
Each problem is a call, and a winner that the other fifths lack is a miss.
"""

import argparse
import warnings
import zlib
from collections.abc import Iterator

import pandas as pd
from recommend import FOLDS, baselines, parse_options, print_rates, speed

from ck_explorer import read_timings, recommend
from ck_explorer.catalog.catalog import AITER, Catalog, load_catalog
from ck_explorer.formats.aiter import family_of_name

TARGET, TOP, MOST_M = 0.85, 3, 512
SIZES = ["gemm_m", "gemm_n", "gemm_k"]


def held_out(timings: pd.DataFrame, catalog: Catalog) -> Iterator[pd.DataFrame]:
    pairs = zip(timings["gemm_n"].tolist(), timings["gemm_k"].tolist(), strict=True)
    dealt = timings.assign(
        fold=[zlib.crc32(repr(pair).encode()) % FOLDS for pair in pairs],
        family=[family_of_name(name).prefix for name in timings["kernel"]],
        winner=timings["kernel"].astype(str),
    )
    # No family informs another, and a call is quicker with fewer timings.
    for (family, fold), rows in dealt[dealt["gemm_m"] <= MOST_M].groupby(["family", "fold"]):
        known = dealt[(dealt["family"] == family) & (dealt["fold"] != fold)]
        found = baselines(known, rows, ["gpu", "data_type"], SIZES, TOP)
        lists = [
            recommend(row.problem, known, catalog, row.gpu, TOP)["kernel"].tolist()
            for row in rows.itertuples()
        ]
        answers = list(zip(rows["winner"], lists, strict=True))
        found["recommend"] = [winner in listed for winner, listed in answers]
        found["first"] = [winner in listed[:1] for winner, listed in answers]
        found["seen before"] = rows["winner"].isin(known["winner"])
        yield found.assign(group=f"{family} on " + rows["gpu"].astype(str))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", action="store_true", help="and nothing else")
    options = parse_options(parser)
    with warnings.catch_warnings(action="ignore"):
        timings, catalog = read_timings(sorted(options.folder.rglob("*.csv*"))), load_catalog(AITER)
    speed(timings, catalog, "MI355X")
    if not options.speed:
        results = pd.concat(held_out(timings, catalog))
        print(f"The winner is in the top {TOP}, of {len(results):,} held-out problems:")
        print_rates(results, "group", list(results.columns.drop("group")))
        print(f"recommend: {results['recommend'].mean():.2%} (target {TARGET:.0%})")


if __name__ == "__main__":
    main()
