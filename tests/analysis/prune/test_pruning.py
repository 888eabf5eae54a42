from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import ck_explorer as ckx
from tests.analysis.synthetic import ROCM_63, TILE_SWEEP, bundled, layer, names, supporters, timings


@pytest.fixture(scope="module")
def sweep():
    return bundled(TILE_SWEEP)


@pytest.fixture(scope="module")
def convs(old):
    """A catalogue that is quicker to prune, for the tests that need no whole one."""
    return old.filter(operation="conv", spatial_dim=2, data_type=["fp16", "bf16"])


@pytest.fixture(scope="module")
def worst_losses(sweep):
    """Of every subset of the sweep's kernels."""
    times = sweep.pivot_table("time_ms", "problem", "kernel", observed=True)
    kernels, losses = (
        times.columns.tolist(),
        times.to_numpy() / times.to_numpy().min(1)[:, None] - 1,
    )
    subsets = (list(s) for size in range(1, 11) for s in combinations(range(10), size))
    return {frozenset(kernels[at] for at in s): losses[:, s].min(1).max() for s in subsets}


@pytest.fixture(scope="module")
def tuned(old):
    rows = bundled(ROCM_63)
    return ckx.join(rows, old), ckx.prune(rows, old)


def decided(result, decision):
    return result.frame[result.frame["decision"] == decision]


@pytest.mark.parametrize("tolerance", [0, 0.05, 0.10])
def test_the_sweep_keeps_as_few_as_a_brute_force_search(sweep, worst_losses, convs, tolerance):
    result = ckx.prune(sweep, convs, tolerance)
    kept = frozenset(decided(result, "keep")["kernel"])
    fewest = min(len(subset) for subset, loss in worst_losses.items() if loss <= tolerance)
    assert (len(kept), result.kept, result.minimal) == (fewest, fewest, True)
    assert result.loss == pytest.approx(worst_losses[kept])
    assert result.loss <= tolerance
    assert f"Keep {fewest} of" in result.summary


def test_the_curve_has_the_least_loss_of_each_size(sweep, worst_losses, convs):
    curve = ckx.prune(sweep, convs).curve
    assert curve["kept"].tolist() == [*range(1, 9)]
    for size, loss in zip(curve["kept"], curve["worst_loss"], strict=True):
        assert loss == pytest.approx(min(v for s, v in worst_losses.items() if len(s) == size))


def test_kernels_outside_the_catalogue_go_by_name(sweep, convs):
    result = ckx.prune(sweep, convs)
    judged = result.frame[result.frame["decision"] != "no evidence"]
    assert set(judged["kernel"]) == set(sweep["kernel"])
    assert judged[["id", "defined_in", "line"]].isna().all().all()
    assert result.lines.empty


def test_winners_all_stay_and_the_loss_is_unknown(tuned):
    joined, result = tuned
    assert set(joined["id"].dropna()) <= set(decided(result, "keep")["id"])
    assert result.loss is None
    assert "is unknown" in str(result)
    assert result.curve["worst_loss"].isna().all()
    assert result.curve.iloc[-1][["kept", "wins_kept"]].tolist() == [result.kept, 1]
    most = joined["id"].value_counts().iloc[0]
    assert result.curve["wins_kept"].iloc[0] == pytest.approx(most / len(joined))


def test_only_what_had_a_chance_is_removed(convs):
    able = supporters(convs, layer())
    winner = names(convs, layer())[0]
    result = ckx.prune(timings((layer(), winner, 1.0)), convs)
    generic = result.frame["id"][result.frame["reason"] == "generic fall-back"]
    losers = set(able.index[able["type_string"] != winner])
    assert set(decided(result, "remove")["id"]) == losers - set(generic)
    assert len(generic) < 0.1 * len(losers)
    assert set(decided(result, "remove")["reason"]) == {"never wins"}
    idle = convs.instances.loc[decided(result, "no evidence")["id"]]
    assert {"wmma", "Filter1x1Pad0", "conv"} <= {
        *idle["instruction"], *idle["specialization"], *idle["family"]
    }  # fmt: skip
    assert set(result.frame["data_type"]) == {"fp16"}


def test_a_sweep_judges_only_what_it_timed(convs):
    first, second, third = [name for name in names(convs, layer()) if "V3" in name][:3]
    rows = [(layer(1), first, 1.0), (layer(1), second, 1.05), (layer(1), third, 2.0)]
    rows += [(layer(2), first, 2.0), (layer(2), second, 1.0)]
    result = ckx.prune(timings(*rows), convs)
    assert result.frame[["kernel", "decision", "reason"]].head(4).values.tolist()[:3] == [
        [second, "keep", "wins"],
        [first, "remove", "others are within tolerance"],
        [third, "remove", "never wins"],
    ]
    assert len(decided(result, "remove")) == 2
    assert ckx.prune(timings(*rows), convs, 0.049).kept == 2


def test_two_databases_keep_both_their_winners(convs):
    first, second = names(convs, layer())[:2]
    both = timings((layer(), first, 1.0), (layer(), second, 1.01), kind="winner")
    assert set(decided(ckx.prune(both, convs), "keep")["kernel"]) == {first, second}


@pytest.mark.parametrize("outcome", [("a kernel of our own", 1.0), ("a kernel that failed", None)])
def test_every_problem_keeps_a_supporting_instance(convs, outcome):
    stem = layer(channels=3)
    able = supporters(convs, stem).index
    winner = next(name for name in names(convs, layer()) if name not in names(convs, stem))
    catalog = convs.filter(family="grouped_conv", specialization="Default")
    result = ckx.prune(timings((layer(), winner, 1.0), (stem, *outcome)), catalog)
    spared = result.frame[result.frame["reason"] == "last support"]
    assert len(spared) == 1
    assert spared["id"].isin(able).all()


def test_a_name_that_fits_two_instances_keeps_both(convs):
    problem = layer(direction="backward_weight", groups=64)
    able = convs.filter(
        direction="backward_weight", spatial_dim=2, data_type="fp16", layout="NHWGC"
    )
    able = able.filter(fused_op="PassThrough").instances["type_string"]
    vague = able[able.duplicated()].iloc[0]
    result = ckx.prune(timings((problem, vague, 1.0)), convs)
    assert set(decided(result, "keep")["id"]) == set(able.index[able == vague])
    assert result.kept == decided(result, "keep")["name_fits"].iloc[0] == 2


def test_lines_count_every_instance_that_they_serve(tuned, old):
    result, places = tuned[1], ["defined_in", "line"]
    gone = set(decided(result, "remove")["id"])
    served = {
        place: set(ids)
        for place, ids in old.registrations.groupby(places, observed=True)["id"]
        if gone.intersection(ids)
    }
    lines = result.lines.set_index(places)
    assert lines["staying"].to_dict() == {place: len(ids - gone) for place, ids in served.items()}
    assert (lines["warning"] != "").equals(lines["staying"] > 0)
    on_shared_line = set().union(*(ids & gone for ids in served.values() if ids - gone))
    assert set(result.frame["id"][result.frame["line_shared"]]) == on_shared_line
    assert "Caution: Instances that stay" in str(result)


@pytest.mark.slow
def test_a_line_is_deletable_only_in_a_whole_catalogue(old):
    problem = ckx.GemmProblem(4096, 4096, 4096, "fp32")
    verdicts = ckx.support(old, problem, "MI300X")
    winner = old.instances[verdicts["runs"].fillna(False)].iloc[0]
    rows = timings((problem, winner["type_string"], 100.0))
    assert ckx.prune(rows, old).lines["deletable"].any()
    partial = ckx.prune(rows, old.filter(operation="gemm"))
    assert len(partial.lines) and not partial.lines["deletable"].any()
    assert "filtered" in str(partial)


def test_duplicates_leave_each_instance_one_registration(tuned, old):
    duplicates = tuned[1].duplicates
    assert len(duplicates) == len(old.registrations) - len(old)
    built = old.registrations[old.registrations["in_cmake"]]
    assert built["id"].duplicated().sum() == 86
    # Each of those is repeated within one file.
    assert not duplicates["built_twice"].any()


@pytest.mark.slow
def test_savings_count_translation_units_and_what_is_never_offered(sweep, new):
    result = ckx.prune(sweep, new)
    assert result.duplicates["built_twice"].value_counts().to_dict() == {False: 226, True: 58}
    assert len(result.unoffered) == 567
    assert not set(result.unoffered["id"]) & set(new.registrations.query("offered")["id"])
    assert "284" in str(result)
    assert result.unoffered["file"].nunique() == 54


def test_an_undecided_instance_may_be_a_problems_last(convs):
    small = layer(direction="backward_data")
    vast = replace(small, batch=2**20, input=(2**6, 2**6))
    own = convs.filter(direction="backward_data", spatial_dim=2, data_type="fp16", layout="NHWGC")
    verdicts = ckx.support(own, vast, "MI300X")
    undecided = set(verdicts.index[(verdicts["verdict"] == "unknown") & verdicts["available"]])
    assert undecided and "yes" not in set(verdicts["verdict"])
    winner = own.instances["type_string"][ckx.support(own, small, "MI300X")["verdict"] == "yes"]
    rows = (small, winner.iloc[0], 1.0), (vast, "a kernel of another library", 1.0)
    result = ckx.prune(timings(*rows).assign(kind="winner"), own)
    assert not undecided & set(decided(result, "remove")["id"])
    assert "support is unknown on 1 problem" in str(result)


@pytest.mark.parametrize("operation", ["softmax", []])
def test_a_catalogue_with_no_duplicates_or_no_instances(sweep, old, operation):
    result = ckx.prune(sweep, old.filter(operation=operation))
    assert (result.kept, len(result.duplicates)) == (5, 0)


def test_a_hand_made_table_with_no_gpu(convs):
    rows = pd.DataFrame({"kernel": ["a", "b"], "time_ms": [1.0, 2.0]})
    result = ckx.prune(rows, convs)
    assert result.frame[["kernel", "decision"]].values.tolist() == [["a", "keep"], ["b", "remove"]]
    assert "only a measured time counts" in str(result)


def test_running_out_of_time_is_said(convs):
    random = np.random.default_rng(0)
    rows = [(layer(n), f"k{k}", 1 + random.random()) for n in range(1, 60) for k in range(30)]
    result = ckx.prune(timings(*rows, gpu=None), convs, 0.2, time_limit=0)
    assert (result.minimal, result.loss <= 0.2) == (False, True)
    assert "not proven minimal" in str(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tolerance": 5}, "0.05 for 5%"),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": "long"}, "time_limit"),
        ({"catalog": 2024}, "Give a Catalog"),
        ({"timings": 3}, "read_timings"),
        ({"gpu": "MI300X"}, "None of these timings"),
        ({"timings": timings((layer(), "k", None))}, "usable time"),
        ({"timings": ckx.load_timings().head(0)}, "usable time"),
    ],
)
def test_bad_input(sweep, convs, change, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.prune(**{"timings": sweep, "catalog": convs, **change})


@pytest.mark.parametrize("direction", ["forward", "backward_data", "backward_weight"])
def test_what_stays_still_runs_the_odd_sizes_that_nobody_measured(convs, direction):
    usual = layer(direction=direction)
    result = ckx.prune(timings((usual, names(convs, usual)[-1], 1.0), kind="winner"), convs)
    first_row = supporters(convs, usual).query("tile_m == 64 and tile_n == 64 and block_size == 64")
    generic = (first_row["vector_a"] * first_row["vector_b"]).idxmin()
    removed = set(decided(result, "remove")["id"])
    assert generic not in removed
    assert not decided(result, "remove")["kernel"].str.contains("Large_Tensor").any()
    odd = replace(usual, in_channels=6, out_channels=10)
    assert set(supporters(convs, odd).query("instruction == 'xdl'").index) - removed
