"""Logs of CK Tile's attention examples. The times written here are synthetic."""

import pytest

import ck_explorer as ckx
from tests.outside import shared
from tests.timings.made_up import write

pytestmark = pytest.mark.filterwarnings("error")
KERNEL = "fmha_fwd_d64_fp16_batch_b128x64x32x64x32x64_r4x1x1_r4x1x1_w32x32x16_w32x32x16_qr_vr"
HEADING = "[fp16|batch|bhsd] b:2, h:8/8, s:512/256, d:64/64, scale_s:0.125, mask:n, v:r"
LINE = f"{HEADING}, {KERNEL}, 0.050 ms, 10.74 TFlops, 100.00 GB/s\n"


def test_results_have_their_kernel_tile_and_time(new):
    joined = ckx.join(shared("faults/inputs/07_fmha.log"), new)
    assert joined[["tile", "time_ms", "tflops", "gemm_m", "operation"]].values.tolist() == [
        ["128x64x32", 0.07, 245.43, 1024, "attention"],
        ["128x64x32", 0.9, 305.42, 4096, "attention"],
    ]


def test_a_backward_result_is_of_its_main_kernel(new):
    joined = ckx.join(shared("measurements/aiter-fmha/log_benchmark.txt"), new)
    assert len(joined) == joined["tile"].count() == joined["gemm_k"].count() == 34
    assert joined["kernel"].str.startswith("fmha_bwd_d128").sum() == 17


def test_a_wrong_result_is_a_failure(tmp_path):
    log = write(
        tmp_path, "log", LINE.replace("\n", ", valid:y\n") + LINE.replace("\n", ", valid:n")
    )
    assert ckx.read_timings(log)["status"].tolist() == ["ok", "failed"]


@pytest.mark.parametrize(
    "other", [LINE.replace(f"{KERNEL}, ", ""), f"{HEADING}, not supported yet\n", LINE[:-30]]
)
def test_a_run_with_no_kernel_or_time_is_reported(tmp_path, other):
    with pytest.warns(UserWarning, match="line 2: Left out 1"):
        assert len(ckx.read_timings(write(tmp_path, "log", LINE + other))) == 1


def test_an_export_keeps_the_stated_rate(tmp_path):
    ckx.read_timings(write(tmp_path, "log", LINE)).to_csv(tmp_path / "t.csv", index=False)
    row = ckx.read_timings(tmp_path / "t.csv").iloc[0]
    assert (row.tflops, row.gemm_n, row.gemm_count) == (10.74, 256, 16)
