import pandas as pd
import pytest
from ipywidgets import DOMWidget

import ck_explorer as ckx
from tests.notebook.explorer.questions import FORWARD, INTERWAVE, NAME, OLDER_NAME, STEM


def test_it_opens_on_the_newest_rocm_and_mixes_no_release_into_it(new):
    explorer = ckx.explore()
    assert explorer.frame.equals(new.instances)
    assert "MIOpen system database" not in set(explorer.timings["source"])
    assert "MIOpen system database, ROCm 7.2" in set(explorer.timings["source"])


def test_an_older_catalogue_opens_with_the_timings_of_its_rocm(explorer, old, joined):
    assert explorer.frame.equals(old.instances)
    assert explorer.timings.index.equals(joined.index)
    assert explorer.selected.empty
    assert repr(explorer).startswith("Explorer: 30,902 of 30,902 instances of 2024-10")


def test_its_public_members_are_few(explorer):
    public = {name for name in dir(explorer) if not name.startswith("_")} - set(dir(DOMWidget))
    assert public == {
        *("frame", "selected", "timings", "edited", "code"),
        *("set_filter", "set_view", "edit", "export"),
        *("gpu", "problem", "filters", "selected_ids"),
    }


@pytest.mark.parametrize(
    "columns",
    [
        FORWARD | INTERWAVE,
        {"dtype": ["HALF", "bf16"], "MPerBlock": range(64, 129)},
        {"scheduler": None, "operation": "conv"},
        {"tile": (256, 128, 32), "pipeline_version": [1, "V3"]},
        {"tile_m": range(32, 300, 32), "spatial_dim": "2d"},
        {"layout": ["NHWGC", "GNHWC"], "input_layout": ["NHWGC", "NDHWGC"]},
        {"layout": None, "input_layout": [None, "NHWGC"]},
        {"id": ["3F9D85B648B2", "none"]},
        {"scheduler": []},
        {},
    ],
    ids=str,
)
def test_set_filter_takes_what_a_catalogue_takes(explorer, old, columns):
    explorer.set_filter(direction="backward_data")
    explorer.set_filter(**columns)
    assert explorer.frame.equals(old.filter(**columns).instances)


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("set_filter", {"schedular": "Interwave"}, "Did you mean scheduler"),
        ("set_filter", {"scheduler": "Interwav"}, "Did you mean Interwave"),
        ("set_filter", {"tile_m": "big"}, "whole numbers"),
        ("set_filter", {"measured": 3}, "True or False"),
        ("set_filter", {"best_tflops": 3}, "Sort by it"),
        ("set_filter", {"verdict": "yes"}, "needs a problem"),
        ("set_view", {"search": 3}, "is text"),
        ("set_view", {"search": "x" * 30_000}, "20,000"),
        ("set_view", {"problem": "MIOpenDriver conv --nonsense 1"}, "nonsense"),
        ("set_view", {"problem": 3}, "MIOpenDriver"),
        ("set_view", {"gpu": "H100"}, "MI300X"),
        ("set_view", {"split_k": 0}, "split_k is 0"),
        ("set_view", {"sort": "-speed"}, "Unknown column"),
        ("set_view", {"columns": ["tile", 3]}, "Unknown column"),
        ("set_view", {"search": "fp16", "group": "bf16"}, "are: MI300X, fp16"),
        ("set_view", {"page": -1}, "from 0"),
        ("set_view", {"page_size": 1000}, "1 to 100"),
        ("set_view", {"charts": "pie"}, "roofline"),
        ("set_view", {"charts": ["wins"] * 9}, "at most 8"),
        ("set_view", {"search": "fp16", "selected": [["a"]]}, "no instance"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_named_and_changes_nothing(explorer, method, given, message):
    explorer.set_filter(**INTERWAVE)
    before = explorer.code
    with pytest.raises(ckx.InputError, match=message):
        getattr(explorer, method)(**given)
    assert explorer.code == before


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((3,), "catalog cannot be"),
        (("2031-01",), "2024-10"),
        ((None, 3), "must be a frame"),
        ((None, pd.DataFrame({"a": [1]})), "kernel"),
        ((None, "no/such.log"), "no/such.log"),
    ],
)
def test_explore_refuses_what_is_no_data(given, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.explore(*given)


def test_two_explorers_are_independent(explorer):
    other = ckx.explore("2024-10")
    explorer.set_filter(**INTERWAVE)
    assert len(other.frame) == 30_902 > len(explorer.frame)


def test_changing_a_frame_leaves_the_explorer_alone(explorer):
    frame, timings = explorer.frame, explorer.timings
    frame.loc[:, "tile_m"], timings.loc[:, "time_ms"] = 1, 0.0
    assert explorer.frame["tile_m"].max() > 1
    assert explorer.timings["time_ms"].min() > 0


@pytest.mark.parametrize("text", [NAME, f"Perf: 0.1 ms, 3 TFlops, 9 GB/s, {NAME}+4", OLDER_NAME])
def test_search_finds_what_a_name_can_mean(explorer, old, text):
    explorer.set_view(search=text)
    assert len(explorer.frame) > 0
    assert explorer.frame.index.equals(old.find(text).instances.index)


def test_search_takes_words_and_ids(explorer, old):
    explorer.set_view(search="half intrawave twostage")
    expected = old.filter(data_type="fp16", scheduler="Intrawave").instances
    expected = expected[expected["template"].str.contains("TwoStage")]
    assert len(expected) > 0
    assert explorer.frame.index.equals(expected.index)
    explorer.set_view(search="2D half 256x128x32")
    expected = old.filter(spatial_dim=2, dtype="fp16", tile="256x128x32").instances
    assert explorer.frame.index.equals(expected.index)
    explorer.set_view(search=repr(old.instances.index[5][:8].upper()))
    assert explorer.frame.index.tolist() == [old.instances.index[5]]


@pytest.mark.parametrize("form", ["cpp", "instance_string"])
def test_search_takes_a_pasted_instance(explorer, old, form):
    (instance,) = old.find(NAME, **FORWARD, fused_op="PassThrough", compute_type="default")
    explorer.set_view(search=getattr(ckx.describe(instance), form)())
    assert explorer.frame.index.tolist() == [instance.id]


def test_a_problem_adds_the_verdicts_of_support(explorer, old):
    explorer.set_view(problem=STEM, gpu="gfx942")
    expected = ckx.support(old, STEM, "MI300X")
    expected = expected[expected["status"].isin(["runs", "refused"])]
    shared = ["status", "runs", "verdict", "available", "rule", "reason", "fix", "all_reasons"]
    assert explorer.frame[shared].equals(expected[shared])
    explorer.set_filter(runs=True, instruction="xdl", layout="NHWGC")
    assert len(explorer.frame) == 5
    explorer.set_view(problem="")
    assert explorer.frame.equals(old.filter(instruction="xdl", layout="NHWGC").instances)


def test_a_command_brings_its_own_split_k(explorer, old):
    command = "ckProfiler gemm_universal 1 1 0 1 0 1 32 512 7168 -1 -1 -1 8"
    explorer.set_view(problem=command)
    split, whole = (ckx.support(old, command, "MI300X", k)["verdict"] for k in (8, 1))
    split, whole = split[explorer.frame.index], whole[explorer.frame.index]
    assert explorer.frame["verdict"].equals(split)
    assert not split.equals(whole)
    explorer.set_view(split_k=1)
    assert explorer.frame["verdict"].equals(whole)


def test_timings_follow_the_filter(explorer, old, joined):
    explorer.set_filter(**FORWARD)
    ids = old.filter(**FORWARD).instances.index
    named = explorer.timings.dropna(subset="id")
    assert named.index.equals(joined.index[joined["id"].isin(ids)])
    assert set(explorer.timings["direction"]) == {"forward"}
    assert set(explorer.timings["data_type"]) == {"fp16"}


def test_timings_of_no_one_instance_follow_it_by_their_traits(explorer):
    explorer.set_view(gpu="MI355X")
    explorer.set_filter(tile_m=128)
    sweep = explorer.timings.query("kind == 'sweep'")
    assert sweep["id"].isna().all()
    assert set(sweep["tile_m"]) == {128}


def test_a_part_of_a_catalogue_has_only_its_own_timings(old):
    explorer = ckx.explore(old.filter(direction="forward"))
    assert set(explorer.timings["direction"]) == {"forward"}


def test_a_frame_made_by_hand_is_shown_on_any_gpu():
    made_up = pd.DataFrame({"kernel": [NAME], "time_ms": [1.0]})
    explorer = ckx.explore(timings=made_up)
    explorer.set_view(gpu="MI100")
    assert explorer.timings["kernel"].tolist() == [NAME]
