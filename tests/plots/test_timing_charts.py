"""The charts of timings. Times that are not bundled are made up."""

import re

import numpy as np
import pandas as pd
import pytest
from plotly.colors import hex_to_rgb, sample_colorscale, unlabel_rgb

import ck_explorer as ckx
from ck_explorer import plots

CHARTS = [
    plots.tile_heatmap,
    plots.throughput,
    plots.winner_map,
    plots.roofline,
    plots.trait_effect,
    plots.parallel_coordinates,
]
A, B = (ckx.GemmProblem(m, 512, 4096) for m in (512, 1024))


def kernel(tile="128x128x64", scheduler="Intrawave"):
    return (
        f"DeviceGemmXdlUniversal<Default, RCR> BlkSize: 192, BlkTile: {tile}, WaveTile: 32x32, "
        f"WaveMap: 2x2, VmemReadVec: 8x8, BlkGemmPipelineScheduler: {scheduler}, "
        "BlkGemmPipelineVersion: v1, BlkGemmPipelinePrefetchStages: 1"
    )


@pytest.fixture(scope="module")
def bundled(old):
    """Some problems of each database of ROCm 6.3's time, and the CK Tile sweep."""
    timings = ckx.load_timings()
    system = timings.query("source == 'MIOpen system database' and data_type == 'fp16'")
    system = system.drop_duplicates("problem").head(300)
    others = timings.query("source in ['AMD diffusion database', 'CK Tile sweep']")
    others = others[(others["kind"] == "sweep") | (others.index % 10 == 0)]
    return ckx.join(pd.concat([system, others], ignore_index=True), old)


@pytest.fixture(scope="module")
def sweep(old):
    rows = [
        (A, kernel(), 1.0),
        (A, kernel(scheduler="Interwave"), 2.0),
        (A, kernel("96x256x64", "Interwave"), 4.0),
        (B, kernel(), 8.0),
        (B, kernel(scheduler="Interwave"), 10.0),
        (B, kernel("96x256x64", "Interwave"), 2.0),
        (B, kernel("64x64x64"), 1e-9),
    ]
    frame = pd.DataFrame(rows, columns=["problem", "kernel", "time_ms"]).assign(gpu="MI300X")
    return ckx.join(frame, old)


def caption(figure):
    return figure.layout.title.subtitle.text.replace("<br>", " ")


def cells(trace):
    rows = zip(trace.y, trace.z, strict=True)
    return {
        f"{m}x{n}": z for m, row in rows for n, z in zip(trace.x, row, strict=True) if z is not None
    }


@pytest.mark.parametrize("chart", CHARTS)
def test_a_view_has_one_gpu_type_and_layout_and_names_them(bundled, chart):
    figure = chart(bundled)
    assert caption(figure).startswith("MI300X, fp16, NHWGC, winners. 300 rows")
    assert "MIOpen system database. Winners only" in caption(figure)
    buttons = figure.layout.updatemenus[0].buttons
    assert any("NCHW with transposes" in button.label for button in buttons)
    shown = np.array([button.args[0]["visible"] for button in buttons])
    assert (shown.sum(axis=0) == 1).all()
    assert shown[0].tolist() == [trace.visible for trace in figure.data]


@pytest.mark.parametrize("chart", [*CHARTS, plots.candidates])
def test_an_empty_selection_says_why(sweep, chart):
    def reason(frame):
        return chart(frame).layout.annotations[0].text

    assert "no timings" in reason(sweep[:0])
    assert "1 flagged (above peak)" in reason(sweep.tail(1))
    with pytest.raises(ckx.InputError, match=r"ckx\.join"):
        chart(ckx.load_timings())
    with pytest.raises(ckx.InputError, match=r"ckx\.join"):
        chart(None)


def test_each_problem_is_won_once(bundled):
    wins = sum(sum(cells(trace).values()) for trace in plots.tile_heatmap(bundled).data)
    assert wins == len(bundled.drop_duplicates(["gpu", "problem", "kind"]))


def test_relative_speed_is_a_geometric_mean_without_flagged_rows(sweep):
    figure = plots.tile_heatmap(sweep, "relative")
    assert cells(figure.data[0]) == pytest.approx({"128x128": 0.5, "96x256": 0.5})
    assert "1 flagged (above peak)" in caption(figure)
    winners = plots.tile_heatmap(sweep.assign(kind="winner"), "relative")
    assert "no rivals" in winners.layout.annotations[0].text.replace("<br>", " ")


def test_a_runner_up_does_not_inherit_a_win(sweep):
    unknown = sweep.assign(tile_m=sweep["tile_m"].mask(sweep["tile_m"] == 96))
    assert cells(plots.tile_heatmap(unknown).data[0]) == {"128x128": 1}


def test_runs_with_no_stated_problem_are_not_rivals(sweep):
    runs = sweep.head(2).assign(problem="", run=[1, 2])
    assert cells(plots.tile_heatmap(runs).data[0]) == {"128x128": 2}


def test_a_traits_effect_comes_from_twins_alone(sweep):
    figure = plots.trait_effect(sweep, "scheduler")
    assert "matched pairs" in figure.layout.title.text
    assert figure.layout.xaxis.title.text.endswith("Interwave")
    assert sorted(figure.data[0].x) == [1.25, 2.0]
    assert plots.trait_effect(sweep, "tile_m").layout.title.text == "Share of wins by tile_m"


def test_candidates_are_ranked_beside_waste_and_cu_use(sweep):
    time, waste, use = plots.candidates(sweep, B.to_ckprofiler()).data
    assert time.x == (2, 8, 10)
    assert waste.x == pytest.approx((1 - 1024 / 1056, 0, 0))
    assert use.x == pytest.approx((22 / 304, 32 / 304, 32 / 304))
    with pytest.raises(ckx.InputError, match="2 problems"):
        plots.candidates(sweep)


def test_the_roof_says_when_its_product_is_assumed(bundled, sweep):
    assert "MI300X, an assumed product" in caption(plots.roofline(bundled.head(9)))
    assert "5,300 GB/s (MI300X)" in caption(plots.roofline(sweep))
    assert "No roof" in caption(plots.roofline(sweep.assign(gpu="MI308X")))


def test_points_carry_their_instance(bundled):
    trace = plots.throughput(bundled.head(1)).data[0]
    assert list(trace.customdata[0]) == [bundled["id"][0]]
    assert bundled["problem"][0] in trace.hovertext[0]


def test_many_points_are_thinned_and_the_outlier_stays(sweep):
    many = sweep.iloc[np.zeros(20_000, dtype=int)]
    rates = np.append(np.random.default_rng(0).uniform(1, 10, len(many) - 1), 900)
    figure = plots.throughput(
        many.assign(problem=range(len(many)), flop=range(1, len(many) + 1), tflops=rates)
    )
    assert 1000 < len(figure.data[0].y) <= 3000
    assert max(figure.data[0].y) == 900
    assert "merged" in caption(figure)


@pytest.mark.parametrize("chart", [*CHARTS, plots.candidates])
def test_a_users_text_is_not_markup(sweep, chart):
    evil = "<a href=x>$y$"
    texts = dict.fromkeys(("gpu", "source", "kernel", "scheduler", "problem"), evil)
    text = str(chart(sweep.head(2).assign(**texts)).to_plotly_json())
    assert "&lt;a href" in text
    assert "<a href" not in text
    assert "$y$" not in text


def test_unknown_options_list_the_valid_ones(sweep):
    with pytest.raises(ckx.InputError, match="Valid: wins"):
        plots.tile_heatmap(sweep, "mean")
    with pytest.raises(ckx.InputError, match="Did you mean scheduler"):
        plots.trait_effect(sweep, "schedular")
    with pytest.raises(ckx.InputError, match="Unknown trait"):
        plots.parallel_coordinates(sweep, ["colour"])


def luminance(colour):
    rgb = np.array(hex_to_rgb(colour) if colour[0] == "#" else unlabel_rgb(colour)) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_every_number_of_a_heat_map_is_legible_on_its_cell(sweep):
    steps = np.arange(1, 201)
    many = sweep.iloc[np.zeros(len(steps), dtype=int)]
    many = many.assign(problem=steps, tile_m=steps, tflops=steps * 1.0)
    (trace,) = plots.tile_heatmap(many, "tflops").data
    for (z,), (text,) in zip(trace.z, trace.text, strict=True):
        ink, number = re.fullmatch(r'<span style="color:(.*)">(.*)</span>', text).groups()
        share = (z - trace.zmin) / (trace.zmax - trace.zmin)
        (paper,) = sample_colorscale([list(stop) for stop in trace.colorscale], share)
        dark, light = sorted(map(luminance, (ink, paper)))
        assert (float(number), (light + 0.05) / (dark + 0.05) >= 4.5) == (z, True)
