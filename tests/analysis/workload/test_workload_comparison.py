"""Two synthetic traces side by side. Their times are made up."""

import pandas as pd
import pytest

import ck_explorer as ckx
from tests.traces.synthetic import TRANSPOSE, Recorder, convolution, igemm

RELU = ("aten::relu", {})


@pytest.fixture
def before(tmp_path):
    recorder = Recorder().op(convolution(), TRANSPOSE, {"name": igemm("fwd"), "us": 50})
    recorder.op(RELU, "relu").op(("aten::add", {}), "add")
    return recorder.save(tmp_path / "before.json")


def test_a_layer_stays_one_row_when_its_layout_and_tile_change(before, tmp_path):
    kernel = {"name": igemm("fwd").replace("128x64x32", "64x64x64"), "us": 20}
    recorder = Recorder().op(convolution(channels_last=True), kernel).op(RELU, "relu")
    after = recorder.launch("replayed", us=5, call="hipGraphLaunch").save(tmp_path / "after.json")
    comparison = ckx.compare(before, ckx.read_workload(after))
    frame = comparison.frame
    assert frame["op"].tolist() == ["aten::convolution", "aten::add", "replayed", "aten::relu"]
    assert frame["change_ms"].tolist() == pytest.approx([-0.04, -0.01, 0.005, 0])
    assert frame["only_in"].fillna("").tolist() == ["", "a", "b", ""]
    assert frame["b_kernel"][0].endswith("64x64x64") and frame["kernel_changed"][0]
    less, more = comparison.plot().data
    assert sum(less.x) + sum(more.x) == pytest.approx(-0.045)
    comparison.export(tmp_path / "changes.csv")
    assert pd.read_csv(tmp_path / "changes.csv")["a_ms"].sum() == pytest.approx(0.08)


@pytest.mark.parametrize("is_marked", [True, False])
def test_different_numbers_of_steps_get_a_caution(tmp_path, is_marked):
    def trace(steps):
        recorder = Recorder()
        for step in range(steps):
            recorder.op(RELU, "relu")
            if is_marked:
                recorder.add("user_annotation", f"ProfilerStep#{step}", 0, 1, {})
        return recorder.save(tmp_path / f"{steps}.json")

    assert "Caution" in ckx.compare(trace(1), trace(3)).summary
    assert "Caution" not in ckx.compare(trace(3), trace(3)).summary


def test_a_trace_is_compared_only_with_a_trace(before, tmp_path):
    (log := tmp_path / "list.txt").write_text("gemm m=8 n=8 k=8\n")
    for other in (ckx.load_timings(), ckx.read_workload(log), log, tmp_path / "missing"):
        with pytest.raises(ckx.InputError):
            ckx.compare(before, other)
