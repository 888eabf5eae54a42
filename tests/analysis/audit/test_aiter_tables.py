"""The tables here are made up, but for those read from aiter's own."""

import pytest

import ck_explorer as ckx
from ck_explorer.cli import main
from tests.outside import shared

HEADER = "gfx,cu_num,M,N,K,libtype,kernelId,splitK,us,kernelName,tflops,bw,errRatio\n"
KERNEL = (
    "a8w8_blockscale_1x128x128_256x16x64x256_16x16_16x16_1x1_16x16x1_16x16x1_1x16x1x16_4_1x1_"
    "intrawave_v1"
)


def table(folder, *rows, name="my_a8w8_blockscale_tuned_gemm.csv"):
    """Each row is a CU count, M, N and a kernel."""
    lines = [f"gfx942,{cus},{m},{n},4096,ck,0,0,9.0,{kernel},1,1,0\n" for cus, m, n, kernel in rows]
    (folder / name).write_text(HEADER + "".join(lines))
    return folder / name


def test_each_status(tmp_path):
    gone, other = KERNEL.replace("16x64x256", "16x48x256"), "_ZN5aiter4gemmE"
    rows = [(304, 16, 8, KERNEL), (304, 32, 8, gone), (80, 16, 8, KERNEL), (304, 64, 8, other)]
    path = table(tmp_path, *rows, (304, 1, 8, KERNEL), (304, 1, 8, other))
    found = ckx.audit(path, gpu="MI300X")
    statuses = ["valid", "removed", "not_applicable", "unknown", "duplicate", "duplicate"]
    assert found["status"].tolist() == statuses
    assert found["line"].tolist() == [2, 3, 4, 5, 6, 7]
    assert "line 7" in found["reason"].iloc[4]
    assert ckx.parse_problem(found["problem"].iloc[0]).gemm_shape == (16, 8, 4096)
    for gpu in (None, "gfx942"):
        assert ckx.audit(path, gpu=gpu)["status"].iloc[2] == "valid"
    assert main(["audit", str(path)]) == 1


def test_a_table_of_an_older_aiter():
    found = ckx.audit(shared("faults/inputs/14_a8w8_blockscale_tuned_gemm.csv"))
    assert found["status"].tolist() == ["valid", "removed"]


def test_rows_clash_across_tables_and_with_aiters_own(tmp_path):
    for name in "ab":
        table(tmp_path, (304, 16, 8, KERNEL), name=f"{name}.csv")
    (tmp_path / "b.csv").write_text((tmp_path / "b.csv").read_text().replace("9.0", "8.0"))
    assert ckx.audit(tmp_path)["status"].tolist() == ["duplicate"] * 2

    own = shared("measurements/aiter/a8w8_blockscale_bpreshuffle_tuned_gemm.csv")
    assert "duplicate" not in set(ckx.audit(own)["status"])
    copy = tmp_path / f"my_{own.name}"
    copy.write_bytes(own.read_bytes())
    assert set(ckx.audit(copy)["status"]) == {"duplicate"}


def test_a_row_of_an_moe_table_has_an_entry_for_each_stage():
    (path,) = shared("measurements/aiter-moe").glob("tuned_fmoe.csv*")
    found = ckx.audit(path)
    classic = found[found["kernel"].str.startswith("moe_ck2stages", na=False)]
    assert set(classic["status"]) == {"valid"}
    for row in classic.iloc[::97].itertuples():
        assert f"gemm{ckx.parse_problem(row.problem).stage}_" in row.kernel


def test_options_that_cannot_apply_are_refused(tmp_path):
    path = table(tmp_path, (304, 16, 8, KERNEL))
    with pytest.raises(ckx.InputError, match="repaired"):
        ckx.audit(path, repaired=tmp_path / "copy")
    with pytest.raises(ckx.InputError, match="aiter"):
        ckx.audit(path, "rocm-7.2")
