"""The explorer as a widget among other widgets."""

import ipywidgets
import pytest
import traitlets

import ck_explorer as ckx
from tests.notebook.explorer.questions import FORWARD, INTERWAVE, STEM

TRAITS = ("gpu", "problem", "filters", "selected_ids")


def values(explorer):
    return {name: getattr(explorer, name) for name in TRAITS}


@pytest.mark.parametrize("box", [ipywidgets.VBox, ipywidgets.Tab, ipywidgets.Accordion])
def test_it_goes_into_a_container(explorer, box):
    assert box([explorer]).children == (explorer,)


def test_the_traits_start_as_the_screen_does(explorer):
    assert values(explorer) == {"gpu": "MI300X", "problem": "", "filters": {}, "selected_ids": ()}


def test_setting_a_trait_changes_the_screen_and_gives_the_value_its_own_spelling(remote):
    explorer = remote.explorer
    explorer.gpu = "gfx950"
    explorer.filters = FORWARD | INTERWAVE | {"tile_m": range(512)}
    explorer.selected_ids = explorer.frame.index[:2]
    explorer.problem = ckx.parse_problem(STEM)
    assert (explorer.gpu, remote.screen["gpu"]) == ("MI355X", "MI355X")
    assert explorer.filters["input_layout"] == ["NHWGC"]
    assert explorer.filters["tile_m"] == range(512)
    assert explorer.selected_ids == tuple(explorer.selected.index)
    assert remote.screen["selected"] == 2
    assert ckx.parse_problem(explorer.problem) == ckx.parse_problem(STEM)
    explorer.problem = None
    assert (explorer.problem, remote.screen["table"]["total"]) == ("", 23)


def test_an_observer_hears_of_clicks_and_calls_once_and_sees_the_whole_new_state(remote):
    explorer, heard = remote.explorer, []
    explorer.observe(lambda change: heard.append((change.name, values(explorer))), TRAITS)
    first = remote.screen["table"]["ids"][0]
    remote.do("select", ids=[first], mode="only")
    remote.do("turn", page=1, page_size=10)
    remote.do("tick", column="scheduler", value="Interwave", on=True)
    explorer.set_view(gpu="MI100")
    explorer.gpu = "gfx908"
    remote.do("reset")
    names = [name for name, _ in heard]
    assert names == ["selected_ids", "filters", "gpu", "filters", "selected_ids"]
    assert heard[1][1]["filters"] == {"scheduler": ["Interwave"]}
    assert heard[3][1] == heard[4][1] == values(explorer)


def test_links_work_both_ways(remote):
    explorer = remote.explorer
    dropdown = ipywidgets.Dropdown(options=["MI300X", "MI355X", "MI100"])
    slider = ipywidgets.IntSlider(32)
    ipywidgets.link((dropdown, "value"), (explorer, "gpu"))
    ipywidgets.dlink((slider, "value"), (explorer, "problem"), lambda m: ckx.GemmProblem(m, 64, 64))
    dropdown.value, slider.value = "MI355X", 64
    assert remote.screen["gpu"] == "MI355X"
    assert ckx.parse_problem(remote.screen["problem"]).m == 64
    remote.do("change", gpu="MI100")
    assert dropdown.value == "MI100"


def test_two_explorers_can_share_their_filters(remote):
    other = ckx.explore("2024-10")
    ipywidgets.link((remote.explorer, "filters"), (other, "filters"))
    remote.do("tick", column="scheduler", value="Interwave", on=True)
    assert len(other.frame) == 2_786
    other.filters = {}
    assert remote.screen["chips"] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gpu", "H100"),
        ("gpu", None),
        ("problem", "nonsense"),
        ("problem", 3),
        ("filters", {"schedular": "Interwave"}),
        ("filters", ["fp16"]),
        ("selected_ids", ["nope"]),
    ],
)
def test_an_invalid_value_changes_nothing(explorer, name, value):
    explorer.filters = INTERWAVE
    before, heard = (values(explorer), explorer.code), []
    explorer.observe(heard.append, TRAITS)
    with pytest.raises(ckx.InputError) as raised:
        setattr(explorer, name, value)
    assert isinstance(raised.value, traitlets.TraitError)
    assert (values(explorer), explorer.code, heard) == (*before, [])


def test_held_changes_take_effect_together_or_not_at_all(explorer):
    with explorer.hold_trait_notifications():
        explorer.filters = {"runs": True}
        explorer.problem = STEM
    assert explorer.frame["runs"].all()
    before = values(explorer)
    with pytest.raises(ckx.InputError), explorer.hold_trait_notifications():
        explorer.gpu = "MI100"
        explorer.problem = "nonsense"
    assert values(explorer) == before


def test_an_observer_that_fails_is_named_on_the_screen_and_the_click_holds(remote):
    remote.explorer.observe(lambda change: 1 / 0, "gpu")
    reply, _ = remote.send("change", gpu="MI100")
    assert "ZeroDivisionError" in reply["warning"]
    assert remote.screen["gpu"] == remote.explorer.gpu == "MI100"
