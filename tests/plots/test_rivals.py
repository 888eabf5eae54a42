import numpy as np
import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.plots import rivals

CHARTS = [ckx.plots.rival_by_tile, ckx.plots.rival_map, ckx.plots.rival_tiles]


@pytest.fixture(scope="module")
def rows(old):
    asked = "source == 'MIOpen system database' and data_type == 'fp16' and direction == 'forward'"
    fastest = ckx.load_timings().query(asked).sort_values("time_ms").drop_duplicates("problem")
    return ckx.join(fastest, old).eval("ratio = rival_ms / time_ms")


def test_a_box_has_the_ratios_of_its_tile(rows):
    own = rows.query("tile_m == 128 and tile_n == 256")
    (box,) = ckx.plots.rival_by_tile(rows).select_traces({"name": f"128x256 ({len(own)})"})
    assert list(box.y) == sorted(own["ratio"])
    assert {each for (each,) in box.customdata} == set(own["id"])


def test_a_point_of_the_map_has_its_shapes_median(rows):
    (trace,) = ckx.plots.rival_map(rows).data
    medians = rows.groupby(["gemm_m", "gemm_n"])["ratio"].median()
    assert list(zip(trace.x, trace.y, strict=True)) == medians.index.tolist()
    assert np.exp2(trace.marker.color) == pytest.approx(medians.to_numpy())


def test_a_large_map_is_rounded_and_says_so(rows, monkeypatch):
    monkeypatch.setattr(rivals, "_MOST_CELLS", 10)
    figure = ckx.plots.rival_map(rows)
    assert "rounded" in figure.layout.title.subtitle.text
    assert len(figure.data[0].x) < len(rows.drop_duplicates(["gemm_m", "gemm_n"]))


def test_a_pair_of_tiles_selects_exactly_what_it_counts(rows):
    (trace,) = ckx.plots.rival_tiles(rows).data
    at = list(zip(trace.x, trace.y, strict=True)).index(("128x64", "128x64"))
    own = rows.query("tile_m == 128 and tile_n == 64")
    own = own[own["rival_tile"].str.startswith("128x64x")]
    assert set(trace.customdata[at]) == set(own["id"])
    assert f"CK loses {(own['ratio'] < 1).sum()} of {len(own)} problems" in trace.hovertext[at]


@pytest.mark.parametrize("chart", CHARTS)
def test_the_caption_dates_the_timings(rows, chart):
    assert "date from 2024-11" in chart(rows).layout.title.subtitle.text.replace("<br>", " ")


@pytest.mark.parametrize("chart", CHARTS)
def test_with_no_rivals_a_chart_says_so(old, chart):
    sweep = ckx.join(ckx.load_timings().query("source == 'CK Tile sweep'"), old)
    assert "31 with no rival's time" in chart(sweep).layout.annotations[0].text.replace("<br>", " ")


def test_the_explorer_has_the_charts_and_each_instances_median(rows, old, tmp_path):
    explorer = ckx.explore(old, rows.drop(columns="ratio"))
    explorer.set_view(charts=["rival_by_tile", "rival_map", "rival_tiles"])
    medians = rows.groupby("id", observed=True)["ratio"].median()
    explorer.set_filter(measured=True)
    explorer.export(tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv", index_col="id", dtype={"id": str})
    assert table["rival_ratio"].to_dict() == pytest.approx(medians.to_dict())


def test_two_releases_are_never_one_view(old):
    rows = ckx.load_timings().query("source.str.startswith('MIOpen') and data_type == 'fp32'")
    figure = ckx.plots.rival_tiles(ckx.join(rows.dropna(subset="rival_tile"), old))
    labels = [button.label for button in figure.layout.updatemenus[0].buttons]
    assert sorted(label.rpartition(", ")[2] for label in labels) == ["ROCm 6.3", "ROCm 7.2"]
