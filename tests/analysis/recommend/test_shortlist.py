import re
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from tests.analysis.synthetic import ROCM_63, ROCM_72, layer, names, timings

DIRECTIONS = ("forward", "backward_data", "backward_weight")


@pytest.fixture(scope="module")
def bundled():
    """A part of the real timings, which is quicker to learn from."""
    return ckx.load_timings().iloc[::5]


@pytest.mark.parametrize("version", ["old", pytest.param("new", marks=pytest.mark.slow)])
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("channels", [3, 192])
def test_rows_are_distinct_available_and_supported(request, bundled, version, direction, channels):
    catalog, problem = request.getfixturevalue(version), layer(24, channels, direction=direction)
    found = ckx.recommend(problem, bundled, catalog, "MI300X")
    assert found["kernel"].is_unique
    assert len(found) == 5 or (channels == 3 and len(found))
    assert found["score"].is_monotonic_decreasing
    for row in found.itertuples():
        assert ckx.parse_problem(row.command) == problem
        meant = catalog.find(row.kernel, data_type="fp16", spatial_dim=2)
        verdicts = ckx.support(meant, problem, "MI300X", row.split_k)
        assert verdicts["runs"].any()


def test_the_evidence_can_be_looked_up_and_is_no_measurement(bundled, old):
    problem = layer(24, 192, direction="backward_weight")
    found = ckx.recommend(problem, bundled, old, "MI300X", top=8)
    related = bundled.query("direction == 'backward_weight' and data_type != 'fp32'")
    related = related[related["source"] == ROCM_63]
    assert found["measured_ms"].isna().all()
    assert "estimate" in found.summary
    for row in found.itertuples():
        won = related[related["kernel"] == row.kernel]
        assert won[won["problem"] == row.similar_problem]["time_ms"].tolist() == [row.similar_ms]
        assert f"{len(won):,} of all {len(related):,} related" in row.evidence
        assert row.evidence.startswith("Not measured")
        assert row.command == problem.to_ckprofiler(row.split_k)
        assert row.command in found.summary


@pytest.mark.slow
def test_it_beats_the_most_frequent_winners_on_unseen_channels(old):
    system = ckx.load_timings().query(
        "source == 'MIOpen system database' and direction == 'backward_data'"
    )
    problems = map(ckx.parse_problem, system["problem"])
    unseen = pd.Series([128 in (p.in_channels, p.out_channels) for p in problems], system.index)
    known, asked = system[~unseen], system[unseen].iloc[::4]
    frequent = known.groupby("data_type", observed=True)["kernel"].agg(
        lambda kernels: "\n".join(kernels.value_counts().index[:5])
    )
    ours = sum(
        row.kernel in ckx.recommend(row.problem, known, old, "MI300X")["kernel"].tolist()
        for row in asked.itertuples()
    )
    assert ours > 1.2 * sum(row.kernel in frequent[row.data_type] for row in asked.itertuples())
    assert ours > 0.7 * len(asked)


def test_a_measured_problem_lists_its_measurements_first(old):
    a, b, c = names(old, layer())[:3]
    rows = timings((layer(), a, 2.0), (layer(), b, 1.0), (layer(9), c, 0.5))
    found = ckx.recommend(layer(), rows, old, "MI300X")
    assert found["kernel"].tolist() == [b, a, c]
    assert found["basis"].tolist() == ["measured", "measured", "estimated"]
    assert found["measured_ms"].fillna(0).tolist() == [1.0, 2.0, 0]
    assert "100% behind the best" in found["evidence"][1]


def test_one_sweep_ranks_a_neighbour_by_its_times(old):
    kernels = names(old, layer())[:8]
    rows = timings(*((layer(), name, 9.0 - at) for at, name in enumerate(kernels)))
    found = ckx.recommend(layer(9), rows, old, "MI300X")
    assert found["kernel"].tolist() == kernels[::-1][:5]
    assert "only 1 related problem" in found.summary


def test_a_gemm_takes_the_split_of_its_like(old):
    skinny, square = ckx.GemmProblem(32, 512, 7168), ckx.GemmProblem(4096, 4096, 4096)
    universal = old.filter(family="gemm_universal", pipeline_version="v1")
    thin, wide = names(universal, skinny)[0], names(universal, square)[-1]
    rows = timings((skinny, thin, 0.01, 8), (square, wide, 0.3, 1))
    first = ckx.recommend(replace(skinny, n=1024), rows, old, "gfx942").iloc[0]
    assert (first["kernel"], first["split_k"]) == (thin, 8)
    assert first["command"] == replace(skinny, n=1024).to_ckprofiler(8)
    assert ckx.recommend(replace(square, m=8192), rows, old, "gfx942")["kernel"][0] == wide


def test_a_frame_that_is_changed_in_place_is_learned_anew(old):
    a, b = names(old, layer())[:2]
    rows = ckx.join(timings((layer(), a, 1.0), (layer(), b, 2.0)), old)

    def best(catalog=old):
        return ckx.recommend(layer(9), rows, catalog, "MI300X")["kernel"].tolist()

    assert best() == [a, b]
    rows.loc[0, "time_ms"] = 3.0
    assert best() == [b, a]
    rows["kernel"] = rows["kernel"].cat.rename_categories({a: b, b: a})
    assert best() == [a, b]
    assert best(old.filter(type_string=b)) == [b]
    rows.loc[1, "time_ms"] = None
    assert best() == [b]


def test_backward_data_commands_follow_the_version(bundled, old, new):
    problem = layer(direction="backward_data")
    bundled = bundled[bundled["direction"] == "backward_data"].head(150)
    before, after = (ckx.recommend(problem, bundled, c, "MI300X")["command"][0] for c in (old, new))
    assert (before, after) == (problem.to_ckprofiler(None), problem.to_ckprofiler(1))


@pytest.mark.parametrize(
    ("problem", "gpu", "message"),
    [
        (layer(), "MI250X", "(?s)No related timings.*MI250X.*are of MI300X, "),
        (layer(data_type="int8"), "MI300X", "No related timings.*forward convolution in s8"),
        (ckx.GemmProblem(64, 64, 64), "MI300X", "(?s)No related timings.*gemm_universal 1 1"),
        (layer(2**40, 2**30), "MI300X", "No kernel that was timed"),
    ],
)
def test_with_nothing_to_go_on_it_says_so(bundled, old, problem, gpu, message):
    found = ckx.recommend(problem, bundled, old, gpu)
    assert found.empty
    assert found.columns[:3].tolist() == ["kernel", "split_k", "evidence"]
    assert re.search(message, found.summary)


def test_timings_must_be_of_that_architecture(old):
    row = (layer(), names(old, layer())[0], 1.0)
    unnamed = ckx.recommend(layer(9), timings(row, gpu=None), old, "MI300X")
    assert unnamed.empty and "gpu=" in unnamed.summary
    assert ckx.recommend(layer(9), timings(row, gpu="MI250X"), old, "MI300X").empty
    assert "on MI308X" in ckx.recommend(layer(9), timings(row, gpu="MI308X"), old, "gfx942").summary
    assert len(ckx.recommend(layer(9), timings(row), old, "MI325X")) == 1
    assert ckx.recommend(layer(), ckx.load_timings().head(0), old, "gfx942").empty


def test_another_gpus_timings_stand_in_and_are_no_measurement(old):
    a, b, c = names(old, layer())[:3]
    far, near = timings((layer(), a, 1.0), gpu="MI308X"), timings((layer(), b, 1.0))
    found = ckx.recommend(layer(), pd.concat([far, near]), old, "MI300A")
    assert found[["kernel", "basis"]].to_numpy().tolist() == [[b, "estimated"]]
    assert found["measured_ms"].isna().all()
    assert found["evidence"][0].startswith("Not measured on this GPU. On MI300X")
    assert "those of MI300X: the same architecture, gfx942, with 304 CUs" in found.summary
    own = timings((layer(9), c, 1.0), gpu="MI300A")
    assert ckx.recommend(layer(), pd.concat([near, own]), old, "MI300A")["kernel"].tolist() == [c]


def test_a_default_kernel_stands_for_its_twin(old):
    pointwise = ckx.ConvProblem(8, 64, 64, (28, 28), 1)
    printed = names(old, pointwise)
    odd = next(n for n in printed if "OddC" in n and n.replace("OddC", "Default") in printed)
    default, special = odd.replace("OddC", "Default"), odd.replace("OddC", "Filter1x1Pad0")
    rows = timings((pointwise, odd, 1.0), (pointwise, default, 1.5), (pointwise, special, 2.0))
    found = ckx.recommend(pointwise, rows, old, "MI300X")
    assert found["kernel"].tolist() == [default, special]
    assert "1 ms as its twin" in found["evidence"][0]
    alone = ckx.recommend(pointwise, rows, old.filter(type_string=odd), "MI300X")
    assert alone["kernel"].tolist() == [odd]


def test_another_type_or_a_distant_size_gets_a_caution(old):
    both = set(names(old, layer())) & set(names(old, layer(data_type="bf16")))
    rows = timings((layer(), min(both), 1.0))
    summary = ckx.recommend(layer(512, data_type="bf16"), rows, old, "MI300X").summary
    assert "in bf16, only in fp16" in summary
    assert "GEMM M is 401,408, far from" in summary


def test_a_frame_that_went_through_csv(bundled, old, tmp_path):
    rows = bundled.query("direction == 'backward_weight'").head(150)
    rows.to_csv(tmp_path / "t.csv", index=False)
    problem = layer(direction="backward_weight")
    ours, theirs = (
        ckx.recommend(problem, each, old, "MI300X")
        for each in (rows, pd.read_csv(tmp_path / "t.csv"))
    )
    assert len(ours) == 5
    assert ours["evidence"].equals(theirs["evidence"])


@pytest.mark.parametrize(
    "change",
    [
        {"problem": "resnet"},
        {"timings": 3},
        {"colour": "red"},
        {"catalog": 3},
        {"gpu": "H100"},
        {"gpu": None},
        {"top": 0},
        {"top": 2.5},
    ],
)
def test_bad_input(bundled, old, change):
    given = {"problem": layer(), "timings": bundled, "catalog": old, "gpu": "MI300X"}
    with pytest.raises(ckx.InputError):
        ckx.recommend(**given | change)


def test_two_releases_are_not_mixed(bundled, new):
    rows = bundled.query("direction == 'backward_weight' and data_type == 'fp32'")
    problem = layer(24, 192, direction="backward_weight", data_type="fp32")
    found = ckx.recommend(problem, rows, gpu="MI300X")
    assert found.equals(ckx.recommend(problem, rows[rows["source"] == ROCM_72], new, "MI300X"))


def test_filters_narrow_the_list_and_choose_the_direction(bundled, old):
    command = "MIOpenDriver convfp16 -n 24 -c 192 -H 30 -W 30 -k 320 -y 3 -x 3 -F 0"
    rows = bundled[bundled["direction"] == "backward_data"].head(40)
    found = ckx.recommend(command, rows, old, "MI300X", direction="backward_data", block_size=256)
    assert len(found)
    assert found["kernel"].str.match(r"\w+BwdData\w+<256,").all()


def test_a_filter_that_leaves_nothing_is_named(bundled, old):
    with pytest.raises(ckx.InputError, match="data_type='bf16' leaves no"):
        ckx.recommend(layer(), bundled.head(5), old, "MI300X", block_size=256, data_type="bf16")


def test_filters_apply_to_aiters_kernels_with_any_catalogue(bundled, old):
    shape = ckx.GemmProblem(24, 2560, 7168, "fp8", variant="blockscale")
    found = ckx.recommend(shape, bundled, old, "MI355X", tile_m=64)
    assert set(found["tile"].str.partition("x")[0]) == {"64"}
