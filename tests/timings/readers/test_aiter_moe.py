"""aiter's MoE tables. The times written here are synthetic."""

import warnings

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.model.problems import MoeProblem
from tests.outside import shared, tree
from tests.timings.made_up import write

pytestmark = pytest.mark.filterwarnings("error")
KEY_NAMES = (
    "cu_num,token,model_dim,inter_dim,expert,topk,act_type,dtype,q_dtype_a,q_dtype_w,q_type,"
    "use_g1u1,doweight_stage1"
)
KEY = (
    "304,64,4096,512,64,4,ActivationType.Silu,torch.bfloat16,torch.float8_e4m3fnuz,"
    "torch.float8_e4m3fnuz,QuantType.per_Token,1,0"
)
FIRST, SECOND = (f"moe_ck2stages_gemm{stage}_made_up" for stage in (1, 2))
SWEEP = f"stage,{KEY_NAMES},ksplit,us,kernelName,err,tflops\n" + "".join(
    f"{stage},{KEY},0,{us},{kernel},{error},1.0\n"
    for stage, us, kernel, error in (
        ("stage1", 80, FIRST, "0.0%"),
        ("stage1", 40, f"{FIRST}_fast", "10.1%"),
        ("stage1", 30, "_ZN5aiter9wrong_oneE", "97.1%"),
        ("stage1", 60, "flydsl_moe1_made_up", "0.2%"),
        ("stage2", 50, SECOND, "10.0%"),
        ("stage2", -1, f"{SECOND}_failed", "100.0%"),
    )
)
TUNED = (
    f"{KEY_NAMES},ksplit,us1,kernelName1,err1,us2,kernelName2,err2,us,tflops,_tag\n"
    f"{KEY},4,80,{FIRST},0.0%,50,{SECOND},17.0%,130,1.0\n"
)


def stage(number):
    return MoeProblem(64, 4096, 512, 64, 4, number, "fp8", variant="per_token")


def test_a_sweep_has_rivals_and_a_wrong_result_never_wins(tmp_path):
    frame = ckx.read_timings(write(tmp_path, "profile.csv", SWEEP))
    assert frame["flag"].notna().tolist() == [False, True, False, False]
    assert frame["status"].tolist() == ["ok", "ok", "ok", "failed"]
    assert frame["rival_ms"].fillna(0).tolist() == [0.06, 0.06, 0, 0]
    assert (frame["rival"][0], frame["gpu"][0], frame["kind"][0]) == ("flydsl", "MI300X", "sweep")
    assert frame["tflops"][0] == pytest.approx(stage(1).flop / 80e6)
    best = ckx.ingest(tmp_path / "profile.csv", tmp_path / "set").best()
    assert best["kernel"].tolist() == [FIRST, SECOND]


def test_a_tuned_row_is_two_stages(tmp_path):
    frame = ckx.read_timings(write(tmp_path, "tuned_fmoe.csv", TUNED))
    assert [ckx.parse_problem(text) for text in frame["problem"]] == [stage(1), stage(2)]
    assert frame[["time_ms", "split_k", "kind"]].values.tolist() == [
        [0.08, 4, "winner"],
        [0.05, 1, "winner"],
    ]
    assert frame["flag"].isna().all()
    frame.to_csv(tmp_path / "export.csv", index=False)
    pd.testing.assert_frame_equal(
        ckx.read_timings(tmp_path / "export.csv"), frame, check_categorical=False
    )


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    saved = SWEEP.replace("10.1%", "0.101").replace(",64,4,", ",6.4E+01,4,").replace("\n", "\r\n")
    frames = [ckx.read_timings(write(tmp_path, "t.csv", text)) for text in (SWEEP, saved)]
    pd.testing.assert_frame_equal(*frames)


@pytest.mark.parametrize(
    ("cell", "damaged"), [("torch.bfloat16", "torch.what"), (",4096,", ",,"), ("stage2", "stage3")]
)
def test_a_bad_cell_is_an_error_with_its_line(tmp_path, cell, damaged):
    with pytest.raises(ckx.InputError, match=r"line \d"):
        ckx.read_timings(write(tmp_path, "t.csv", SWEEP.replace(cell, damaged)))


def test_the_bundled_sweep_joins_aiters_instances():
    sweep = ckx.join(ckx.load_timings().query("source == 'aiter MoE sweep'"), "aiter-2026-08")
    assert (len(sweep), sweep["problem"].nunique(), sweep["kernel"].nunique()) == (1728, 64, 27)
    assert ((sweep["status"] == "failed").sum(), sweep["flag"].count()) == (256, 320)
    assert set(sweep["match"]) == {"exact"}
    assert sweep[["padding_waste", "workgroups"]].isna().all(axis=None)


def assert_joined_with_the_named_tile(paths, count):
    with warnings.catch_warnings(action="ignore"):
        joined = ckx.join(paths, "aiter-2026-08")
    classic = joined[joined["kernel"].str.startswith("moe_ck2stages")]
    assert (len(classic), classic["id"].count()) == (count, count)
    named = classic["kernel"].str.extract(r"gemm\d_\d+x(\d+x\d+x\d+)_")[0]
    assert classic["tile"].tolist() == named.tolist()


def test_the_published_tuned_table():
    assert_joined_with_the_named_tile(shared("measurements/aiter-moe/tuned_fmoe.csv.gz"), 1073)


@pytest.mark.slow
def test_all_of_aiters_tuned_tables():
    configs = tree("aiter-2026-08") / "aiter/configs"
    tables = [path for path in configs.rglob("*tuned_fmoe*.csv") if "untuned" not in path.name]
    assert len(tables) == 31
    assert_joined_with_the_named_tile(tables, 1902)
