"""Layers, advice and output, on synthetic traces."""

import gzip
import json
import os
import subprocess
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.reflect.names.demangling import demangle
from ck_explorer.reflect.names.symbols import read_symbol
from tests.outside import shared
from tests.traces.synthetic import (
    BIAS,
    BLAS,
    CAST,
    CUT_SYMBOL,
    MI300X,
    TRANSPOSE,
    Recorder,
    convolution,
    igemm,
    inputs,
)

PLAIN = ckx.ConvProblem(8, 64, 128, (28, 28), 3, padding=1, layout="NCHW")
STEM = ckx.ConvProblem(8, 3, 64, (224, 224), 7, stride=2, padding=3, layout="NCHW")
MAIN = {"name": igemm("fwd"), "us": 40, "grid": [98, 1, 1], "block": [256, 1, 1]}


@pytest.fixture
def trace(tmp_path):
    recorder = Recorder().launch("early", us=100, call=None)
    for _ in range(2):
        recorder.op(convolution(), TRANSPOSE, TRANSPOSE, "Memset (Device)", MAIN, TRANSPOSE, BIAS)
    recorder.op(
        convolution((8, 3, 224, 224), (64, 3, 7, 7), (2, 2), (3, 3)),
        {"name": igemm("fwd"), "us": 70},
    )
    return recorder.save(tmp_path / "trace.json")


def listed(tmp_path, *problems, **options):
    (path := tmp_path / "list.txt").write_text("\n".join(map(str, problems)))
    return ckx.read_workload(path, **options)


def runnable(catalog, problem):
    verdicts = ckx.support(catalog, problem, "MI300X")
    return verdicts["runs"].sum()


def test_a_layer_sums_all_the_work_under_its_ops(trace, old):
    workload = ckx.read_workload(trace, catalog=old)
    assert len(workload.launches) == 12
    assert workload.ops[["op", "calls", "is_op"]].values.tolist() == [
        ["aten::convolution", 3, True],
        ["early", 1, False],
    ]
    assert workload.ops["share"].tolist() == pytest.approx([0.23 / 0.33, 0.1 / 0.33])
    layer, stem = workload.layers.to_dict("records")
    assert (layer["problem"], layer["calls"], layer["tile"]) == (str(PLAIN), 2, "128x64x32")
    times = [layer[f"{part}_ms"] for part in ("time", "kernel", "transpose", "other")]
    assert times == pytest.approx([0.18, 0.08, 0.06, 0.04])
    assert layer["share"] == pytest.approx(0.18 / 0.33)
    assert layer["peak_share"] == pytest.approx(PLAIN.flop / 40e-6 / 1307.4e12)
    assert (layer["workgroups"], layer["gpu_fill"], layer["padding_waste"]) == (98, 98 / 304, 0)
    assert stem["padding_waste"] == pytest.approx(1 - 147 / 160)
    assert [layer["runnable"], stem["runnable"]] == [runnable(old, PLAIN), runnable(old, STEM)]


def test_a_backward_op_gives_a_layer_for_each_direction(tmp_path):
    launches = TRANSPOSE, igemm("bwd"), CAST, TRANSPOSE, TRANSPOSE, igemm("wrw")
    path = Recorder().op(convolution(mask=[True, True, False]), *launches).save(tmp_path / "t.json")
    layers = ckx.read_workload(path).layers
    assert [ckx.parse_problem(p).direction for p in layers["problem"]] == [
        "backward_data",
        "backward_weight",
    ]
    assert layers["time_ms"].tolist() == pytest.approx([0.04, 0.02])


def test_a_later_cks_symbol_keeps_its_tile_and_is_marked(tmp_path, old):
    layer = ckx.load_workload().layers.iloc[0]
    symbol = demangle(layer["kernel"])
    function, (gridwise, *rest) = read_symbol(symbol).function, read_symbol(symbol).arguments
    later = f"void ck::{function}<{gridwise[:-1]}, true, 7>, {', '.join(rest)}>()"
    op = convolution((10, 64, 56, 56), (64, 64, 3, 3))
    op[1]["Input type"][:2] = ["c10::BFloat16"] * 2
    for name, catalog, exact in (
        (symbol, old, True),
        (later, old, False),
        (later, old.filter(operation="gemm"), None),
    ):
        workload = ckx.read_workload(Recorder().op(op, name).save(tmp_path / "t"), catalog=catalog)
        (found,) = workload.layers.to_dict("records")
        assert (found["problem"], found["tile"]) == (layer["problem"], "128x64x32")
        assert (found["exact"], found["line"]) == (exact, None if exact is None else layer["line"])
        assert ("is an exact match for" in str(workload)) == (not exact)


def test_ranks_add_up_unless_their_gpus_differ(trace, tmp_path):
    (tmp_path / "rank1.json").write_text(trace.read_text().replace('"pid": 7', '"pid": 8'))
    (tmp_path / "notes.txt").write_text("nothing")
    workload = ckx.read_workload(tmp_path)
    assert workload.layers["calls"].tolist() == [4, 2] and "sums over 2 traces" in str(workload)
    other = MI300X | {"name": "AMD Instinct MI355X", "computeMinor": 5, "numSms": 256}
    Recorder(other).launch("k").save(tmp_path / "rank2.json")
    with pytest.raises(ckx.InputError, match="MI300X, MI355X"):
        ckx.read_workload(tmp_path)
    with pytest.raises(ckx.InputError, match="the trace is of MI300X"):
        ckx.read_workload(trace, gpu="MI355X")


def test_advice_is_ordered_by_measured_time_and_gives_its_evidence(trace, old):
    advice = ckx.read_workload(trace, catalog=old).advice
    assert advice["kind"].tolist() == ["few workgroups", "channels-last"]
    assert advice["at_stake_ms"].tolist() == pytest.approx([0.08, 0.06])
    few, layout = advice["advice"]
    assert "98 workgroups on 304 CUs" in few and "6 layout transposes took 0.06 ms" in layout


def test_padding_is_advised_only_where_ck_served_the_layer(tmp_path, old):
    stem = convolution((8, 3, 224, 224), (64, 3, 7, 7), (2, 2), (3, 3))
    path = Recorder().op(stem, CUT_SYMBOL).save(tmp_path / "t.json")
    (text,) = ckx.read_workload(path, catalog=old).advice.query("kind == 'channel count'")["advice"]
    before, after = runnable(old, STEM), runnable(old, replace(STEM, in_channels=8))
    assert "in_channels from 3 to 8" in text and f"{after} instances and not {before}" in text


def test_small_advice_is_left_out_and_like_advice_is_said_once(tmp_path):
    def advice(other_us):
        recorder = Recorder().launch("other", us=other_us)
        for channels in (32, 64, 96):
            recorder.op(convolution(w=(channels, 64, 3, 3)), MAIN)
        found = ckx.read_workload(recorder.save(tmp_path / "t.json")).advice
        return found[["kind", "layers", "at_stake_ms"]].values.tolist()

    assert advice(10_000) == [["few workgroups", 3, pytest.approx(0.12)]]
    assert advice(13_000) == []


def bmm(batch, m, n, k):
    return "aten::bmm", inputs([(batch, m, k), (batch, k, n)], [])


@pytest.mark.parametrize(("second", "kinds"), [((4, 512, 64, 512), 1), ((4, 512, 64, 256), 0)])
def test_attention_is_unfused_where_a_softmax_joins_two_chained_gemms(tmp_path, second, kinds):
    recorder = Recorder().op(bmm(4, 512, 512, 64), BLAS).op(("aten::mul", {}), BIAS)
    recorder.op(("aten::_softmax", {}), "softmax_warp_forward").op(bmm(*second), BLAS)
    advice = ckx.read_workload(recorder.save(tmp_path / "t.json")).advice
    stakes = advice.query("kind == 'unfused attention'")["at_stake_ms"]
    assert stakes.tolist() == pytest.approx([0.03] * kinds)


@pytest.mark.parametrize(("us", "stakes"), [(400, [0.1]), (330, [])])
def test_a_gemm_is_slow_only_well_below_its_peers(tmp_path, us, stakes):
    recorder = Recorder().op(bmm(1, 4096, 4096, 4096), {"name": BLAS, "us": us})
    for m, n in ((8192, 2048), (2048, 8192)):
        recorder.op(bmm(1, m, n, 4096), {"name": BLAS, "us": 300})
    # A GEMM that is limited by memory is no one's peer, and has none.
    recorder.op(bmm(1, 8, 4096, 4096), {"name": BLAS, "us": 300})
    found = ckx.read_workload(recorder.save(tmp_path / "t.json"))
    assert found.advice["at_stake_ms"].tolist() == pytest.approx(stakes)
    thin = found.layers.set_index("layer").loc["GEMM 8x4096x4096"]
    bytes_per_second = ckx.parse_problem(thin["problem"]).bytes / 300e-6
    assert thin["roofline_share"] == pytest.approx(bytes_per_second / 5.3e12)


def test_channels_last_tensors_that_are_still_transposed_need_the_variable(tmp_path):
    path = (
        Recorder().op(convolution(channels_last=True), TRANSPOSE, igemm("fwd")).save(tmp_path / "t")
    )
    assert (
        "already, so set PYTORCH_MIOPEN_SUGGEST_NHWC=1"
        in ckx.read_workload(path).advice["advice"][0]
    )


def test_only_a_faster_time_of_that_very_problem_and_gpu_is_advice(trace, old):
    def faster(problem, gpu, time_ms):
        timings = pd.DataFrame(
            {"problem": [str(problem)], "gpu": gpu, "kernel": "k", "time_ms": time_ms}
        )
        advice = ckx.read_workload(trace, catalog=old, timings=timings).advice
        return advice.query("kind == 'faster timing'")["at_stake_ms"].tolist()

    # A call takes 0.08 ms without its bias.
    assert faster(PLAIN, "MI300X", 0.05) == pytest.approx([0.06])
    assert faster(PLAIN, "MI300X", 0.079) == []
    assert faster(PLAIN, "MI355X", 0.05) == []
    assert faster(replace(PLAIN, layout="NHWC"), "MI300X", 0.05) == []


def test_a_layer_that_one_or_no_instance_runs(tmp_path, old):
    verdicts = ckx.support(old, STEM, "MI300X").query("available and rule != 'signature'")
    runs, refuses = (verdicts.index[verdicts["verdict"] == word][0] for word in ("yes", "no"))
    for ids, text in (
        ([runs, refuses], runs),
        ([refuses], "No instance"),
    ):
        advice = listed(tmp_path, STEM, gpu="MI300X", catalog=old.filter(id=ids)).layers["advice"][
            0
        ]
        assert text in advice and verdicts["reason"][refuses] in advice


def test_a_tensor_past_32_bit_indices_gets_a_caution(tmp_path):
    assert "Caution" not in str(listed(tmp_path, PLAIN))
    assert "Caution: In 1 layer" in str(listed(tmp_path, PLAIN, replace(PLAIN, batch=2**15)))


def test_no_two_layers_have_one_label(tmp_path):
    others = replace(PLAIN, data_type="bf16"), replace(PLAIN, padding=0)
    labels = listed(tmp_path, PLAIN, *others).layers["layer"]
    assert labels.is_unique and "fwd 3x3, 64→128, 8x28x28, bf16 NCHW" in set(labels)


def test_a_log_counts_commands_not_the_keys_that_it_repeats(tmp_path):
    call = f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/{PLAIN.to_miopen_driver()}"
    workload = listed(
        tmp_path, call, PLAIN, PLAIN, call, "MIOpenDriver conv -n x", "MIOpenDriver bnorm -n 1"
    )
    layers = workload.layers
    assert layers["calls"].tolist() == [2] and workload.launches.empty
    assert layers[["time_ms", "transpose_ms", "runnable"]].isna().all(axis=None)
    assert all(text in str(workload) for text in ("line 5", "bnorm", "name the GPU"))
    assert workload.advice["at_stake_ms"].isna().all()
    with pytest.raises(ckx.InputError, match="line 1: --batchsize"):
        listed(tmp_path, "MIOpenDriver conv -n x")


def test_the_script_tunes_the_heaviest_layer_into_its_own_folder(trace, tmp_path):
    folder = "my 'db' $(touch ran)"
    (script := tmp_path / "tune.sh").write_text(ckx.read_workload(trace).tuning_script(1, folder))
    (driver := tmp_path / "MIOpenDriver").write_text(
        '#!/bin/sh\necho "$MIOPEN_FIND_ENFORCE MIOpenDriver $*" >> "$MIOPEN_USER_DB_PATH/calls"\n'
    )
    driver.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(["sh", script], cwd=tmp_path, env=path, check=True, capture_output=True)
    (call,) = (tmp_path / folder / "calls").read_text().splitlines()
    assert call.startswith("SEARCH_DB_UPDATE") and ckx.parse_problem(call) == PLAIN
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("op", [convolution(), ("aten::relu", {})])
def test_names_stay_text(tmp_path, op):
    name = '=x"><img src=x>&amp;'
    workload = ckx.read_workload(Recorder().op(op, name).launch(name).save(tmp_path / "t"))
    for suffix in ("html", "csv"):
        workload.export(tmp_path / f"out.{suffix}")
    for html in (workload._repr_html_(), (tmp_path / "out.html").read_text()):
        assert "<img" not in html and "=x&quot;&gt;" in html
    assert ',"=x' not in (tmp_path / "out.csv").read_text()
    for chart in (ckx.plots.layer_times, ckx.plots.op_times):
        assert '=x">' not in chart(workload).to_json()


def test_the_chart_stacks_up_to_each_layers_time(trace):
    workload = ckx.read_workload(trace)
    stacked = map(sum, zip(*(bars.x for bars in ckx.plots.layer_times(workload).data), strict=True))
    assert list(stacked) == pytest.approx(workload.layers["time_ms"].tolist())


@pytest.mark.parametrize(
    "call",
    [
        lambda path: ckx.read_workload(),
        lambda path: ckx.read_workload(path.parent / "missing*"),
        lambda path: ckx.read_workload(3),
        lambda path: ckx.read_workload(path, gpu="H100"),
        lambda path: ckx.read_workload(path, catalog="2030-01"),
        lambda path: ckx.read_workload(path, timings=[1]),
        lambda path: ckx.read_workload(path).tuning_script(0),
        lambda path: ckx.read_workload(path).export("report.pdf"),
    ],
)
def test_bad_arguments(trace, call):
    with pytest.raises(ckx.InputError):
        call(trace)


def test_a_call_whose_kernel_was_not_recorded_does_not_raise_the_rate(tmp_path):
    recorder = Recorder().op(convolution(), TRANSPOSE, MAIN).op(convolution(), TRANSPOSE)
    layer = ckx.read_workload(recorder.save(tmp_path / "t.json")).layers.iloc[0]
    assert (layer["calls"], layer["tflops"]) == (2, pytest.approx(PLAIN.flop / 40e-6 / 1e12))


def test_ranks_that_were_merged_into_one_file_are_refused(tmp_path):
    recorder = Recorder().op(convolution(), MAIN)
    recorder.events += [event | {"pid": 8} for event in recorder.events]
    with pytest.raises(ckx.InputError, match="Give each rank's own trace"):
        ckx.read_workload(recorder.save(tmp_path / "t.json"))


def test_a_cut_symbol_is_noted(tmp_path):
    path = Recorder().op(convolution(), CUT_SYMBOL).save(tmp_path / "t.json")
    assert any("cut short" in note for note in ckx.read_workload(path).notes)


def test_a_search_for_a_solver_is_a_call_only_where_no_other_is_logged(tmp_path):
    def logged(kind, problem):
        return f"MIOpen(HIP): Command [LogCmd{kind}] ./bin/{problem.to_miopen_driver()}"

    lines = [logged("FindConvolution", each) for each in (PLAIN, STEM)]
    layers = listed(tmp_path, *lines, *[logged("Convolution", PLAIN)] * 2).layers
    assert dict(layers[["problem", "calls"]].to_numpy()) == {str(PLAIN): 2, str(STEM): 1}


@pytest.mark.parametrize("end", [" -k", " -u", "12 -H", " -F"])
def test_a_log_that_ends_within_a_command_invents_no_layer(tmp_path, end):
    last = replace(PLAIN, in_channels=512).to_miopen_driver()
    workload = listed(tmp_path, STEM.to_miopen_driver(), last[: last.index(end)])
    assert workload.layers["problem"].tolist() == [str(STEM)]
    assert "line 2: This line was left out" in workload.notes[0]


def test_a_short_command_that_was_typed_is_not_taken_for_a_cut_one(tmp_path):
    typed = "MIOpenDriver convfp16 -n 8 -c 16"
    assert len(listed(tmp_path, f"{typed} -k 8 -F 1", typed).layers) == 4
    assert len(listed(tmp_path, STEM.to_miopen_driver(), typed, "").layers) == 4


@pytest.mark.parametrize("name", ["cut_mid_log.log", "wrapped.txt", "commented.txt"])
def test_a_damaged_list_invents_no_layer(name):
    layers = ckx.read_workload(shared(f"faults/inputs/{name}")).layers
    assert layers["layer"].tolist() == ["fwd 3x3/2, 64→128, 8x56x56"]


def test_a_shell_variable_is_not_dropped():
    with pytest.raises(ckx.InputError, match="LAYOUT"):
        ckx.read_workload(shared("faults/inputs/shell_variable.sh"))


def test_equal_content_counts_once(trace, tmp_path):
    (tmp_path / "copy.json.gz").write_bytes(gzip.compress(trace.read_bytes()))
    assert ckx.read_workload(tmp_path).layers["calls"].tolist() == [2, 1]


def test_a_list_beside_its_own_exports_counts_once_and_can_export_again(tmp_path):
    first = listed(tmp_path, *[PLAIN.to_miopen_driver()] * 2, STEM.to_miopen_driver())
    for workload in (lambda: first, lambda: ckx.read_workload(tmp_path)):
        workload().export(tmp_path / "tune.sh")
    first.export(tmp_path / "layers.csv")
    first.export(tmp_path / "report.html")
    assert ckx.read_workload(tmp_path).layers["calls"].tolist() == [1, 2]


@pytest.mark.parametrize("mark", ["name", "call"])
def test_a_graph_capture_is_not_another_rank(trace, tmp_path, mark):
    recorder = Recorder().op(convolution(), MAIN)
    if mark == "call":
        recorder.add("cuda_runtime", "hipStreamBeginCapture", 0, 1, {})
    path = recorder.save(tmp_path / ("graph_capture_rank_0.json" if mark == "name" else "c.json"))
    assert ckx.read_workload(tmp_path).layers["calls"].tolist() == [2, 1]
    assert ckx.read_workload(path).layers["calls"].tolist() == [1]


def test_an_export_never_replaces_an_input(tmp_path):
    (path := tmp_path / "list.sh").write_text(text := PLAIN.to_miopen_driver())
    (tmp_path / "link.sh").symlink_to(path)
    (times := tmp_path / "times.csv").write_text(
        f"gpu,problem,kernel,time_ms\nMI300X,{PLAIN},k,1\n"
    )
    workload = ckx.read_workload(path, gpu="MI300X", timings=times)
    for target in (path, tmp_path / "link.sh", times):
        with pytest.raises(ckx.InputError, match="files that were read"):
            workload.export(target)
    assert path.read_text() == text


def test_nothing_holds_more_of_a_path_than_was_typed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run.log").write_text(f"{PLAIN.to_miopen_driver()}\nMIOpenDriver conv -n x\n")
    Recorder().launch("k").save(tmp_path / "trace.json")
    workload = ckx.read_workload("~/run.log", "trace.json")
    workload.export("report.html")
    script = workload.tuning_script(folder="~/my tuned")
    for text in ((tmp_path / "report.html").read_text(), script, workload.launches.to_csv()):
        assert tmp_path.name not in text
    assert "~/run.log, line 2" in workload.summary and "folder=~/'my tuned'\n" in script


@pytest.mark.parametrize(("driver", "status"), [("3.5.1", 0), ("3.3.0", 1)])
def test_the_script_tunes_only_with_the_models_miopen(tmp_path, driver, status):
    programs = {
        "python3": 'echo "MIOpen (version: 3.5.1)"',
        "MIOpenDriver": f'[ "$1" = --version ] && echo "MIOpen (version: {driver})" || echo TUNED',
    }
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    script = ckx.read_workload(shared("faults/inputs/nhwc_without_variable.json")).tuning_script()
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    ran = subprocess.run(
        ["sh"], input=script, cwd=tmp_path, env=path, capture_output=True, text=True
    )
    assert ran.returncode == status
    for word in ("TUNED", "PYTORCH_MIOPEN_SUGGEST_NHWC=1"):
        assert (word in ran.stdout) == (status == 0)


def test_too_many_problems_are_refused_as_soon_as_the_limit_is_passed(tmp_path, monkeypatch):
    monkeypatch.setattr("ck_explorer.traces.trace.MOST_PROBLEMS", 2)
    problems = [replace(PLAIN, batch=batch) for batch in range(1, 5)]
    # Reading as far as the overlong line would give another error.
    with pytest.raises(ckx.InputError, match="at most 2 distinct"):
        listed(tmp_path, *problems, "x" * 3_000_000)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.sh", "#!/bin/sh\npython train.py\n"),
        ("times.csv", "problem,kernel,time_ms\nfirst,A,1\n"),
        ("a8w8_blockscale_tuned_gemm.csv", "M,N,K,kernelId,us\n16,512,7168,8,12.0\n"),
    ],
)
def test_an_export_replaces_only_an_earlier_export(tmp_path, name, text):
    workload, target = listed(tmp_path, PLAIN.to_miopen_driver()), tmp_path / name
    target.write_text(text)
    with pytest.raises(ckx.InputError, match="not an earlier export"):
        workload.export(target)
    assert target.read_text() == text

    target.unlink()
    workload.export(target)
    first = target.read_text()
    listed(tmp_path, STEM.to_miopen_driver()).export(target)
    assert target.read_text() != first


def test_a_copy_with_another_layout_counts_once(tmp_path):
    command, folder = PLAIN.to_miopen_driver(), tmp_path / "lists"
    folder.mkdir()
    for name, text in {"a": f"{command}\n", "b": f"\ufeff{command}\r\n", "c": command}.items():
        (folder / name).write_bytes(text.encode())
    assert ckx.read_workload(folder).layers["calls"].tolist() == [1]

    trace = Recorder().op(convolution(), MAIN).save(tmp_path / "trace.json")
    indented = tmp_path / "indented.json"
    indented.write_text(json.dumps(json.loads(trace.read_text()), indent=3))
    assert len(ckx.read_workload(trace, indented).launches) == 1


def test_an_ops_library_is_the_one_that_computed_the_longest(tmp_path):
    recorder = Recorder().op(convolution(), {"name": BLAS, "us": 50})
    for name in (igemm("fwd"), "naive_conv_fwd"):
        recorder.op(convolution(), {"name": name, "us": 30})
    ops = ckx.read_workload(recorder.save(tmp_path / "trace.json")).ops
    assert ops["library"].tolist() == ["miopen"]


def test_the_conclusion_explains_communication_only_where_it_weighs(trace):
    assert "Communication between GPUs took 71.5 ms" in ckx.load_workload().conclusion
    assert "Communication" not in ckx.read_workload(trace).conclusion
