import pandas as pd
import pytest

import ck_explorer as ckx

STEM = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)


def test_the_funnels_bars_start_at_the_signature(old):
    some = old.filter(layout="NHWGC", instruction="xdl")
    kept, lost = ckx.plots.support_funnel(
        ckx.support_funnel(ckx.support(some, STEM, "MI300X"))
    ).data
    assert kept.y == ("matching", "specialization", "group_merging", "vector_a")
    assert (kept.x, lost.x) == ((284, 143, 140, 5), (0, 141, 3, 135))


def test_a_funnel_with_no_instance_of_the_signature_says_so(old):
    table = ckx.support_funnel(ckx.support(old.filter(operation="reduce"), STEM, "MI300X"))
    assert "No instance" in ckx.plots.support_funnel(table).layout.annotations[0].text


def test_the_sweep_marks_holes_and_keeps_text_as_text():
    columns = {"runs": [4, 0], "unknown": 0, "reason": ["", "<b>why</b>"]}
    figure = ckx.plots.support_sweep(pd.DataFrame(columns, pd.Index([2, 1], name="<i>m")))
    runs, holes = figure.data
    assert (list(runs.x), list(runs.y), list(holes.x)) == ([1, 2], [0, 4], [1])
    assert holes.customdata[0] == "&lt;b&gt;why&lt;/b&gt;"
    assert "<i>" not in figure.layout.title.text + figure.layout.xaxis.title.text


@pytest.mark.parametrize("name", ["support_funnel", "support_sweep"])
def test_another_frame_is_refused(old, name):
    with pytest.raises(ckx.InputError, match=name):
        getattr(ckx.plots, name)(old.instances)


def test_neither_chart_draws_undecided_as_refused(new):
    problem = ckx.ConvProblem(32, 64, 64, (56, 56), 3, direction="wrw")
    funnel = ckx.support_funnel(ckx.support(new, problem, "MI300X", -1))
    undecided = funnel.loc["not_modelled", "removed"]
    title = ckx.plots.support_funnel(funnel).layout.title.text
    assert f"for {undecided} that is unknown" in title
    sweep = ckx.plots.support_sweep(ckx.support_sweep(new, problem, "MI300X", "split_k", [-1, 1]))
    assert {t.name: list(t.x) for t in sweep.data[1:]} == {"none runs": [], "unknown": [-1]}
