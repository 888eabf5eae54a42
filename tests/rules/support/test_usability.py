"""An instance runs only if CK accepts the problem, builds the instance and gives it a kernel."""

import pytest

import ck_explorer as ckx
from ck_explorer.rules.support import builds, candidate_rows, judge, runnable_rows
from tests.rules.support.host import toy_checks

STEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1"
BACKWARD = ckx.ConvProblem(8, 64, 64, (56, 56), 3, padding=1, direction="backward_data")


def test_an_accepted_instance_with_an_empty_kernel_does_not_run(new):
    verdicts = ckx.support(new, BACKWARD, "gfx1100")
    empty = verdicts[verdicts["status"] == "empty kernel"]
    assert (len(empty), "8f160f26ecb2" in empty.index) == (12, True)
    assert (set(empty["verdict"]), set(empty["runs"])) == ({"yes"}, {False})
    assert empty["lds_bytes"].isna().all()

    funnel = ckx.support_funnel(verdicts)
    assert funnel.loc["kernel", "removed"] == 12
    sweep = ckx.support_sweep(new, BACKWARD, "gfx1100", "batch", [8])
    assert funnel["remaining"].iloc[-1] == sweep["runs"].item() == verdicts["runs"].sum()


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_dl_kernels_need_their_option_on_cdna(request, fixture):
    grouped = request.getfixturevalue(fixture).filter(family="grouped_conv")
    verdicts = ckx.support(grouped, STEM, "MI300X")
    accepted = verdicts[verdicts["verdict"] == "yes"]
    assert accepted["status"].astype(str).value_counts().to_dict() == {
        "runs": 5,
        "needs DL_KERNELS": 2,
    }
    assert verdicts["runs"].sum() == verdicts.loc[accepted.index, "available"].sum() == 5
    assert "DL_KERNELS" in verdicts.summary


def test_dl_kernels_are_in_the_default_build_for_rdna2(new):
    assert ckx.support(new.filter(instruction="dl"), STEM, "gfx1030")["runs"].sum() == 2


@pytest.mark.parametrize("gpu", ["MI300X", "gfx1100", "MI50"])
def test_judge_and_support_decide_alike(new, gpu):
    rows = candidate_rows(new, BACKWARD)
    judged, verdicts = judge(new, [BACKWARD], 0, rows, gpu), ckx.support(new, BACKWARD, gpu)
    assert judged["runs"].array.equals(verdicts["runs"].array[rows])
    ruled_out = ~builds(new, gpu, rows)["usable"].fillna(True).to_numpy(dtype=bool)
    assert runnable_rows(new, BACKWARD, gpu).tolist() == rows[~ruled_out].tolist()
    assert not judged["likely"][ruled_out].any()


def test_without_cmake_files_it_is_unknown_what_runs(tmp_path):
    toy_checks.scan(tmp_path)
    for path in tmp_path.rglob("CMakeLists.txt"):
        path.unlink()
    verdicts = ckx.support(ckx.scan(tmp_path), ckx.GemmProblem(8, 8, 64), "MI300X")
    (row,) = verdicts[verdicts["verdict"] == "yes"].to_dict("records")
    assert (row["available"], row["runs"], row["status"]) == (None, None, "unknown")
    assert "CMake" in row["build_reason"]
    assert row["build_reason"] in verdicts.summary
