import pytest

import ck_explorer as ckx

GEMM = "gemm m=512 n=512 k=512"


@pytest.mark.parametrize(("which", "gpu"), [("old", "gfx1153"), ("new", "MI455X")])
def test_an_architecture_that_ck_does_not_know_gets_no_other_answer(request, which, gpu):
    verdicts = ckx.support(request.getfixturevalue(which).filter(operation="gemm"), GEMM, gpu)
    own = verdicts[verdicts["rule"] != "signature"]
    assert set(own["verdict"]) == {"unknown"}
    assert not own["available"].any()
    assert own["available"].isna().mean() > 0.9
    assert own["lds_bytes"].isna().all()
    assert ckx.support_funnel(verdicts).index[-1] == "not_modelled"


def test_one_that_it_names_is_answered_as_its_generation(new):
    gemms = new.filter(family="gemm_universal")
    named, scanned = (ckx.support(gemms, GEMM, gpu) for gpu in ("gfx1153", "gfx1100"))
    assert named["available"].dtype == bool
    assert named[["verdict", "available"]].equals(scanned[["verdict", "available"]])
    assert (named["verdict"] == "yes").any()


def test_one_that_no_scan_asks_about_has_verdicts_but_no_availability(old):
    verdicts = ckx.support(old.filter(template="DeviceGemmDl"), GEMM, "MI50")
    assert verdicts.loc[verdicts["verdict"] == "yes", "available"].isna().tolist().count(True) > 0
    assert not verdicts["available"].any()


def test_what_passes_where_availability_is_unknown_is_undecided_everywhere(old, tmp_path):
    layer = ckx.ConvProblem(8, 64, 64, (56, 56), 3, padding=1)
    some = old.filter(instruction="dl", layout="NHWGC", direction="forward")
    verdicts = ckx.support(some, layer, "MI50")
    passing = verdicts.index[verdicts["verdict"] == "yes"]
    assert len(passing) == 3

    funnel = ckx.support_funnel(verdicts)
    assert funnel.loc["not_modelled", ["removed", "remaining"]].tolist() == [3, 0]
    sweep = ckx.support_sweep(some, layer, "MI50", "batch", [8])
    assert sweep.loc[8, ["runs", "unknown"]].tolist() == [0, 3]
    assert sweep.loc[8, "reason"] == verdicts.loc[passing[0], "build_reason"] != ""
    assert verdicts.loc[passing, "runs"].isna().all()
    assert set(verdicts.loc[passing, "status"]) == {"unknown"}

    (tmp_path / "layers").write_text(layer.to_miopen_driver())
    workload = ckx.read_workload(tmp_path / "layers", gpu="MI50", catalog=some)
    assert workload.layers["runnable"].isna().all()
    assert "few instances" not in set(workload.advice["kind"])

    name = some[passing[0]].type_string
    entry = f"{layer.to_perf_db_key()}=ConvHipImplicitGemmGroupFwdXdlops:{name}\n"
    (tmp_path / "gfx906_60.db.txt").write_text(entry)
    assert ckx.audit(tmp_path / "gfx906_60.db.txt", some)["status"].tolist() == ["unknown"]

    (tmp_path / "t.csv").write_text(f'gpu,problem,kernel,time_ms\nMI50,{layer},"{name}",1\n')
    timings = ckx.read_timings(tmp_path / "t.csv")
    assert "drop" not in set(ckx.prune(timings, some).frame["decision"])
    other = ckx.ConvProblem(16, 64, 64, (56, 56), 3, padding=1)
    assert "unknown" in ckx.recommend(other, timings, some, "MI50").summary
