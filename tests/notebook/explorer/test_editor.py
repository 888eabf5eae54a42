"""The editor of one instance."""

import pytest

import ck_explorer as ckx
from tests.notebook.conftest import Remote

ORIGINAL = "19ffcb0cdbfd"
LAYER = ckx.ConvProblem(8, 64, 64, (28, 28), 3, padding=1)


@pytest.fixture
def editing(remote):
    remote.do("edit", instance_id=ORIGINAL)
    return remote


def parameters(content):
    return {each["name"]: each for group in content["groups"] for each in group["parameters"]}


def errors(content):
    return [finding for finding in content["findings"] if finding["severity"] == "error"]


def test_it_opens_with_the_tuning_parameters_and_no_error(editing, old):
    content = editing.ask("editor")
    assert editing.explorer.edited == old[ORIGINAL]
    assert parameters(content)["MPerBlock"]["value"] == str(old[ORIGINAL].params["MPerBlock"])
    assert "MNKPadding" in parameters(content)["GemmSpec"]["choices"]
    assert "ADataType" not in parameters(content)
    assert (errors(content), content["is_edited"]) == ([], False)


def test_an_edit_is_linted_and_its_fix_gives_cpp_that_lints_clean(editing, old):
    editing.do("set_parameter", name="MPerBlock", text="512")
    assert errors(editing.ask("editor"))[0]["fix"]
    editing.do("apply_fix", number=0)
    content = editing.ask("editor")
    assert errors(content) == []
    assert editing.explorer.edited != old[ORIGINAL]
    assert "error" not in set(ckx.lint(content["cpp"], "MI300X")["severity"])
    editing.do("undo")
    assert errors(editing.ask("editor"))
    editing.do("revert_edit")
    assert editing.explorer.edited == old[ORIGINAL]


def test_the_metrics_stand_beside_the_originals_and_the_pictures_follow(editing, old):
    before = editing.ask("editor")
    assert all(original == edited for _, original, edited in before["metrics"])
    name = "ABlockTransferThreadClusterLengths_AK0_M_AK1"
    editing.do("set_parameter", name=name, text="4, 32, 1")
    after = editing.ask("editor")
    assert [row[:2] for row in after["metrics"]] == [row[:2] for row in before["metrics"]]
    assert any("dle" in label and was != now for label, was, now in after["metrics"])
    assert "<svg" in after["pictures"] != before["pictures"]


def test_a_selected_row_has_pictures_on_demand_and_in_the_report(remote):
    remote.explorer.set_view(search=ORIGINAL, selected=ORIGINAL, charts=[])
    pictures = remote.ask("pictures", instance_id=ORIGINAL)
    assert "<svg" in pictures
    assert pictures.encode() in remote.do("export", file_name="ck-instances.html")


def test_the_verdict_follows_the_edit(editing):
    editing.explorer.problem = LAYER
    assert editing.ask("editor")["verdict"]["verdict"] == "runs"
    editing.do("set_parameter", name="ConvForwardSpecialization", text="Filter1x1Pad0")
    assert editing.ask("editor")["verdict"]["verdict"] == "refused"


@pytest.mark.parametrize("text", ["4, 32, 1", "S<4, 32, 1>", "Seq(4,32,1)", "4x32x1"])
def test_a_sequence_can_be_typed_in_any_usual_way(editing, text):
    name = "ABlockTransferThreadClusterLengths_AK0_M_AK1"
    editing.do("set_parameter", name=name, text=text)
    assert editing.explorer.edited.params[name] == "Seq(4,32,1)"


@pytest.mark.parametrize("text", ["", "big", "1.5", "<img src=x>", "9" * 30])
def test_an_invalid_value_changes_nothing(editing, old, text):
    assert "MPerBlock" in editing.error("set_parameter", name="MPerBlock", text=text)
    assert editing.explorer.edited == old[ORIGINAL]


@pytest.mark.parametrize("size", ["0", "-1", "7"])
def test_impossible_arguments_give_lints_error_and_no_picture(editing, size):
    editing.do("set_parameter", name="MPerBlock", text=size)
    content = editing.ask("editor")
    assert errors(content)
    assert "<svg" not in content["pictures"]


def test_the_code_and_the_exports_have_the_edit(editing, tmp_path):
    editing.do("set_parameter", name="ABlockTransferSrcAccessOrder", text="0, 1, 2")
    editing.do("set_parameter", name="GemmSpec", text="MNPadding")
    exec(editing.explorer.code, names := {})
    assert Remote(names["explorer"]).ask("editor") == editing.ask("editor")
    assert editing.ask("editor")["cpp"].encode() in editing.do(
        "export", file_name="ck-instances.hpp"
    )
    editing.do("close_editor")
    assert (editing.explorer.edited, editing.screen["editing"]) == (None, False)
