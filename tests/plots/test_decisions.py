import pytest

import ck_explorer as ckx
from tests.analysis.synthetic import layer, timings


def test_speedups_draws_each_problem_under_its_kind_of_change():
    a = timings((layer(1), "k", 1.0), (layer(2), "k", 2.0))
    b = timings((layer(1), "k", 0.5), (layer(2), "<a href='x'>$k$", 8.0))
    figure = ckx.plots.speedups(ckx.compare(a, b))
    assert {trace.name: (*trace.x, *trace.y) for trace in figure.data} == {
        "same kernel (1)": (1.0, 2.0),
        "other kernel (1)": (2.0, 0.25),
    }
    assert "&lt;a href='x'&gt;&#36;k&#36;" in figure.data[0].hovertext[0]
    assert figure.layout.title.text == "b runs at 0.707x the speed of a"


def test_many_problems_are_thinned_but_keep_their_extremes():
    a = ckx.load_timings()
    result = ckx.compare(a, a.assign(time_ms=a["time_ms"] * (1 + a.index / len(a))), ck_only=True)
    figure = ckx.plots.speedups(result)
    drawn = [y for trace in figure.data for y in trace.y]
    assert len(drawn) == 3000
    assert (min(drawn), max(drawn)) == tuple(result.frame["speedup"].agg(["min", "max"]))
    assert "Drawn are 3,000" in figure.layout.title.subtitle.text.replace("<br>", " ")


def test_the_curve_marks_the_chosen_set(new):
    result = ckx.prune(ckx.load_timings().query("source == 'CK Tile sweep'"), new)
    worst, _, chosen = ckx.plots.pruning_curve(result).data
    assert list(worst.y) == result.curve["worst_loss"].tolist()
    assert (*chosen.x, *chosen.y) == (result.kept, result.loss)


def test_the_curve_of_winners_claims_no_loss(old):
    figure = ckx.plots.pruning_curve(ckx.prune(ckx.load_timings().head(50), old))
    assert [trace.name for trace in figure.data] == ["problems that keep their winner"]
    assert "unknown" in figure.layout.title.subtitle.text


@pytest.mark.parametrize("chart", ["speedups", "pruning_curve"])
def test_a_frame_is_not_a_result(chart):
    with pytest.raises(ckx.InputError, match="returns, not a DataFrame"):
        getattr(ckx.plots, chart)(ckx.load_timings())
