"""A workload in the explorer, and aiter's problems."""

import io

import pandas as pd
import pytest

import ck_explorer as ckx
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import MOE_MISS, STEM
from tests.outside import shared
from tests.traces.synthetic import MI300X, TRANSPOSE, Recorder, convolution, igemm


def column(table, title):
    place = [heading["title"] for heading in table["columns"]].index(title)
    return [row["cells"][place][1] for row in table["rows"]]


@pytest.fixture(scope="module")
def workload():
    return ckx.load_workload()


def test_the_panel_has_every_op_with_its_share(workload):
    ops = Remote(ckx.explore(workload=workload)).ask("workload")["ops"]
    assert column(ops, "Op") == workload.ops["op"].tolist()
    assert column(ops, "Share") == pytest.approx(workload.ops["share"].tolist())


def test_choosing_a_layer_sets_the_problem_and_selects_the_kernel_that_ran(workload):
    remote = Remote(ckx.explore(workload=workload))
    by_ck, by_miopen = (
        workload.layers.query(f"library == '{n}'").iloc[0] for n in ("ck", "miopen")
    )
    remote.do("choose_layer", problem=by_ck["problem"])
    assert remote.explorer.problem == by_ck["problem"]
    assert remote.explorer.selected["tile"].tolist() == [by_ck["tile"]]
    fitting = workload.catalog.find(by_ck["kernel"], layout="NHWGC").instances.index
    assert set(remote.screen["table"]["ids"][:2]) == set(fitting)
    assert "fits 2 instances" in remote.screen["workload"]["layer_advice"]
    remote.do("choose_layer", problem=by_miopen["problem"])
    assert (remote.explorer.problem, remote.explorer.selected_ids) == (by_miopen["problem"], ())
    remote.do("undo")
    assert remote.explorer.problem == by_ck["problem"]
    assert len(remote.explorer.selected_ids) == 1


def test_a_loaded_trace_brings_its_gpu_and_the_code_loads_it_again(remote, tmp_path):
    device = MI300X | {"name": "AMD Instinct MI355X", "computeMinor": 5, "numSms": 256}
    path = Recorder(device).op(convolution(), TRANSPOSE, igemm("fwd")).save(tmp_path / "t.json")
    assert "does not exist" in remote.error("load", paths=f"{path}x")
    remote.do("load", paths=f'"{path}"')
    remote.do("choose_layer", problem=remote.ask("workload")["layers"]["rows"][0]["problem"])
    assert remote.screen["gpu"] == "MI355X"
    assert "1 transpose" in remote.screen["workload"]["layer_advice"]
    exec(remote.explorer.code, names := {})
    assert Remote(names["explorer"]).ask("workload")["layers"] == remote.ask("workload")["layers"]
    remote.do("close_workload")
    assert remote.screen["workload"] is None


@pytest.mark.parametrize("measured_on", ["", "MI100"])
def test_a_list_is_judged_for_the_chosen_catalogue_and_gpu(remote, tmp_path, old, measured_on):
    problem = ckx.ConvProblem(8, 64, 64, (28, 28), 3)
    (path := tmp_path / "list.txt").write_text(problem.to_miopen_driver())
    remote.do("load", paths=str(path), gpu=measured_on)
    assert remote.explorer.gpu == (measured_on or "MI300X")
    for gpu in ("MI300X", "RX 7900 XTX"):
        remote.do("change", gpu=gpu)
        runs = ckx.support(old, problem.to_miopen_driver(), gpu)["runs"].sum()
        assert column(remote.ask("workload")["layers"], "Runnable") == [runs]


def test_no_layer_is_left_out(remote, tmp_path):
    commands = [STEM.replace("-n 64", f"-n {batch}") for batch in range(1, 321)]
    (path := tmp_path / "list.txt").write_text("\n".join(commands))
    remote.do("load", paths=str(path))
    assert len(remote.ask("workload")["layers"]["rows"]) == 320


def test_a_problem_with_related_timings_is_ordered_by_the_estimate(remote, old, joined):
    layer = ckx.ConvProblem(24, 192, 320, (30, 30), 3, padding=1)
    remote.explorer.problem = layer
    shortlist = ckx.recommend(layer, remote.explorer._session.state.timings.frame, old, "MI300X")
    assert remote.screen["table"]["ids"][:5] == shortlist["id"].tolist()
    assert "estimate" in remote.screen["order_note"]
    remote.do("change", sort="tile")
    assert remote.screen["order_note"] == ""
    remote.do("change", gpu="MI100", sort="")
    assert remote.screen["order_note"] == ""


def test_a_pasted_moe_miss_gets_aiters_kernels_and_the_tuners_input():
    lines = shared("faults/inputs/moe_only.log").read_text().splitlines()
    remote = Remote(ckx.explore())
    remote.do("check", problem=next(line for line in lines if "default for" in line))
    problem = ckx.parse_problem(remote.explorer.problem)
    assert set(remote.explorer.frame["family"]) == {"moe"}
    assert remote.column("status")[0] != "other signature"
    name = next(name for name, _ in remote.ask("exports") if "untuned" in name)
    table = pd.read_csv(io.BytesIO(remote.do("export", file_name=name)))
    assert table[["model_dim", "inter_dim"]].to_numpy().tolist() == [
        [problem.model_dim, problem.inter_dim]
    ]


def test_a_moe_miss_with_related_timings_gets_a_short_list():
    remote = Remote(ckx.explore())
    remote.do("check", problem=MOE_MISS)
    shortlist = ckx.recommend(remote.explorer.problem, None, None, "MI300X")
    assert remote.screen["table"]["ids"][: len(shortlist)] == shortlist["id"].tolist() != []
    assert remote.screen["offers"] == []


@pytest.mark.slow
def test_a_log_of_convolutions_and_aiters_lines_keeps_both(tmp_path):
    path = tmp_path / "both.log"
    path.write_text(f"{STEM}\n{shared('faults/inputs/server.log').read_text()}")
    remote = Remote(ckx.explore())
    remote.do("load", paths=str(path), gpu="MI300X")
    operations = {}
    for row in remote.ask("workload")["layers"]["rows"]:
        operations.setdefault(type(ckx.parse_problem(row["problem"])), row["problem"])
    assert len(operations) > 1
    for problem in operations.values():
        remote.do("choose_layer", problem=problem)
        assert remote.screen["table"]["total"] > 0
    names = [name for name, _ in remote.ask("exports")]
    assert {"layers.csv", "tune.sh"} <= set(names)
    assert any("untuned" in name for name in names)
