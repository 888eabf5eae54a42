import pytest

import ck_explorer as ckx
from tests.outside import shared
from tests.timings.made_up import write

HEADER = "kernel,N,C,K,G,Hi,Wi,Y,X,stride_h,stride_w,pad_h,pad_w,latency_ms,non_zero\n"
ROW = "grouped_conv_forward_fp16_2d_8x8x8_mem,2,16,32,4,9,7,3,1,2,1,1,0,0.5,"


def test_a_row_of_zeros_has_failed(tmp_path):
    frame = ckx.read_timings(write(tmp_path, "t", f"{HEADER}{ROW}11\n{ROW}0\n"))
    assert frame["status"].tolist() == ["ok", "failed"]
    assert set(frame["problem"]) == {
        str(ckx.ConvProblem(2, 16, 32, (9, 7), (3, 1), (2, 1), (1, 0), groups=4))
    }


def test_an_impossible_problem_names_its_line(tmp_path):
    with pytest.raises(ckx.InputError, match="line 3: in_channels is 15"):
        ckx.read_timings(write(tmp_path, "t", f"{HEADER}{ROW}1\n{ROW.replace('16,', '15,')}1\n"))


def test_the_public_sweep():
    frame = ckx.read_timings(shared("measurements/ck-tile-conv-sweep-gfx950"))
    assert (len(frame), frame["problem"].nunique(), set(frame["kind"])) == (620, 31, {"sweep"})
    assert frame[["flag", "gpu"]].isna().all(axis=None)
