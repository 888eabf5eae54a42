"""`support` and `why --kernel` on instances that are in no catalogue."""

import re

import pytest

import ck_explorer as ckx
from ck_explorer.cli import main
from tests.rules.support.host import toy_checks

STEM = ckx.ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3)


@pytest.fixture(scope="module")
def narrow(new):
    """An instance that reads single elements, and so runs the stem."""
    return new["6429a3369760"]


@pytest.fixture(scope="module")
def widened(narrow):
    return narrow.replace(ABlockTransferSrcScalarPerVector=2)


def test_an_edit_changes_the_verdict(narrow, widened, new):
    assert widened not in new
    verdicts = ckx.support([narrow, widened], STEM, "MI300X")
    assert verdicts["status"].to_dict() == {narrow.id: "runs", widened.id: "refused"}
    assert verdicts.loc[widened.id, ["rule", "fix"]].tolist() == ["vector_a", "in_channels=4"]


def test_an_edited_instance_runs_though_no_build_has_it(widened):
    row = ckx.support(widened, ckx.ConvProblem(8, 4, 64, (56, 56), 3), "MI300X").loc[widened.id]
    assert (row["runs"], row["available"], row["lds_bytes"] > 0) == (True, False, True)


def test_an_edit_that_does_not_compile_does_not_run(narrow):
    huge = narrow.replace(KPerBlock=256)
    row = ckx.support(huge, STEM, "MI300X").iloc[0]
    assert (row["verdict"], row["runs"], row["status"]) == ("yes", False, "does not compile")


def test_pasted_cpp_and_its_file_mean_the_same_instance(widened, tmp_path, capsys):
    file = tmp_path / "mine.hpp"
    file.write_text(ckx.describe(widened).cpp())
    for given in (ckx.describe(widened).cpp(), file, str(file)):
        assert ckx.support(given, STEM, "MI300X")["rule"].to_dict() == {widened.id: "vector_a"}
    assert main(["why", str(STEM), "--gpu", "MI300X", "--kernel", str(file)]) == 1
    assert widened.id in capsys.readouterr().out


def test_a_name_or_an_id_narrows_the_catalogue(narrow, new):
    assert ckx.support(narrow.id, STEM, "MI300X").index.tolist() == [narrow.id]
    named = ckx.support(new, STEM, "MI300X", kernel=narrow.type_string)
    assert named.index.equals(new.find(narrow.type_string).instances.index)


def test_an_edited_instance_of_a_scan_is_judged_by_that_source(tmp_path):
    catalog = toy_checks.scan(tmp_path)
    (gemm,) = catalog.filter(operation="gemm")
    verdicts = ckx.support([gemm, gemm.replace(KPerBlock=128)], "gemm m=8 n=8 k=64", "MI300X")
    assert verdicts["verdict"].tolist() == ["yes", "no"]
    assert (set(verdicts["basis"]), verdicts["fix"].iloc[1]) == ({"source"}, "k=128")


def test_a_fault_of_an_edit_comes_before_a_refusal(widened):
    row = ckx.support(widened.replace(KPerBlock=256), STEM, "MI300X").iloc[0]
    assert (row["verdict"], row["rule"], row["status"]) == ("no", "vector_a", "does not compile")


def test_an_open_specialization_is_answered_for_each_of_its_values(narrow):
    cpp = re.sub(r"\S+Specialization::Default", "ConvSpec", ckx.describe(narrow).cpp())
    verdicts = ckx.support(cpp, STEM, "MI300X")
    pointwise = narrow.replace(ConvForwardSpecialization="Filter1x1Pad0")
    assert verdicts.loc[[narrow.id, pointwise.id], "rule"].tolist() == ["", "specialization"]


def test_a_paste_is_answered_whole_or_not_at_all(narrow):
    cpp = ckx.describe(narrow).cpp()
    with pytest.raises(ckx.InputError, match="ALayout"):
        ckx.support(re.sub(r"\S+::NHWGC", "ALayout", cpp), STEM, "MI300X")
    with pytest.raises(ckx.InputError, match="DeviceMine"):
        ckx.support(f"{cpp}\n{cpp.replace(narrow.template, 'DeviceMine')}", STEM, "MI300X")


@pytest.mark.parametrize("given", [[], ["text"], "DeviceNoSuchKernel<1, 2>", "0123456789ab"])
def test_what_means_no_instance_is_refused(given):
    with pytest.raises(ckx.InputError):
        ckx.support(given, STEM, "MI300X")
