import shlex

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import ck_explorer as ckx
from ck_explorer.cli import main
from ck_explorer.notebook.magics import CkMagics
from tests.cli.test_commands import STEM, WIDE, timings


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "ck_explorer")
    shell.run_line_magic("reload_ext", "ck_explorer")
    return shell


def test_explore_takes_filters_and_a_variable(shell, old):
    shell.user_ns["mine"] = old.filter(direction="forward", spatial_dim=2, layout="NHWGC")
    line = "--catalog mine scheduler=interwave specialization=filter1x1stride1pad0 data_type=f16"
    assert len(shell.run_line_magic("ck_explore", line).frame) == 23


def test_describe_takes_a_name_with_filters_or_a_cell(shell):
    line = f"--catalog=2024-10 {WIDE} spatial_dim=2 layout=NHWGC data_type=fp16"
    found = shell.run_line_magic("ck_describe", line)
    assert found.instance.type_string == WIDE
    assert shell.run_cell_magic("ck_describe", "", found.cpp()).instance == found.instance


def test_pasted_text_is_never_expanded_as_python(shell):
    shell.user_ns["calls"] = calls = []
    shell.run_line_magic("ck_describe", f"{{calls.append(1)}} $calls {WIDE}")
    assert calls == []


def test_load_reads_and_joins(shell, tmp_path):
    path = timings(tmp_path / "my runs.csv", (64, "A", 1.0))
    assert shell.run_line_magic("ck_load", f"'{path}'")["time_ms"].tolist() == [1.0]
    joined = shell.run_line_magic("ck_load", "--catalog 2024-10")
    assert (len(joined), "tile" in joined) == (len(ckx.load_timings()), True)


def test_why_prints_the_answer_and_returns_the_verdicts(shell, capsys):
    verdicts = shell.run_line_magic(
        "ck_why", f"{STEM} --gpu MI300X --catalog 2024-10 instruction=xdl"
    )
    running = verdicts[verdicts["runs"]]
    assert capsys.readouterr().out.startswith(f"{len(running)} of ")
    assert running["type_string"].str.contains("Grouped").sum() == 5


def test_lint_prints_the_findings(shell, old, capsys):
    edited = next(iter(old.find(WIDE))).replace(MPerBlock=256, NPerBlock=256)
    shell.run_cell_magic("ck_lint", "MI300X", ckx.describe(edited).cpp())
    assert "error [waves]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("magic", "line", "message"),
    [
        ("ck_explore", "colour=red", "Unknown column"),
        ("ck_explore", "--catlog x", "Did you mean --catalog"),
        ("ck_explore", "--catalog", "needs a value"),
        ("ck_explore", "'open", "No closing quotation"),
        ("ck_describe", "", "no kernel"),
        ("ck_load", "absent.txt", "absent.txt"),
        ("ck_why", STEM, "--gpu MI300X"),
        ("ck_why", f"--gpu MI300X --split-k two {STEM}", "whole number"),
        ("ck_lint", "--gpu MI300X nonsense", "no kernel"),
    ],
)
def test_bad_input_is_a_usage_error_which_has_no_traceback(shell, magic, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_line_magic(magic, line)


def as_command(capsys, name, line):
    """The status and the output of the same words in a shell."""
    try:
        status = main([name, *shlex.split(line)])
    except SystemExit as stop:
        status = stop.code
    return status, "".join(capsys.readouterr())


ON = "--gpu MI300X --catalog 2024-10"
GEMM = "gemm m=32 n=512 k=7168"
AITER_LINE = "[aiter] shape is M:24, N:3584, K:7168, not found tuned config in "
AITER_LINE += "/tmp/a8w8_blockscale_tuned_gemm.csv, will use default config!"
UNDIRECTED = "MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56 -k 64"


@pytest.mark.parametrize(
    ("name", "line", "said"),
    [
        ("why", f"{ON} {GEMM}", f"{GEMM} data_type=fp16"),
        ("why", f"{GEMM} data_type=bf16 {ON} tile_m=7", "tile_m=7"),
        ("why", f"{GEMM} data_type=bf16 {ON}", f"{GEMM} data_type=bf16"),
        ("why", f"{ON} {UNDIRECTED} direction=forward", "NCHW-FP16-F"),
        ("why", f"{ON} direction=wrw '{UNDIRECTED}'", "NCHW-FP16-W"),
        ("why", f"{ON} --split_k 4 {GEMM}", "split-K 4"),
        ("why", f"{ON} {GEMM} —split-k 2", "split-K 2"),
        ("why", f"--gpu MI300X --catalog aiter-2026-08 {AITER_LINE}", "gemm m=24 n=3584 k=7168"),
        ("why", f"{ON} {GEMM} --split-k -1", "left to CK"),
        ("why", f"{ON} instruction=xdl {STEM}", "5 grouped"),
        ("why", f"{ON} {STEM} instruction='xdl'", "5 grouped"),
        ("why", f"{ON} HIP_VISIBLE_DEVICES=0 {STEM} --where instruction=xdl", "5 grouped"),
        ("why", f"{ON} --kernel='{WIDE}' {STEM}", "0 of 1 "),
        ("describe", f"layout=NHWGC spatial_dim=2 {WIDE} dtype=fp16 --show brief", "2D Forward"),
        ("lint", f"{ON} template=DeviceGemmDl MPerBlock=128", "instances of 2024-10 (ROCm 6.3"),
        ("lint", f"{ON} {WIDE} layout=NHWGC data_type=fp16", "2024-10 (ROCm 6.3"),
        ("lint", f"--gpu MI300X {WIDE}", "(ROCm "),
    ],
)
def test_a_magic_and_its_command_obey_the_same_words(shell, capsys, name, line, said):
    shell.run_line_magic(f"ck_{name}", line)
    printed = capsys.readouterr().out
    assert said in printed
    assert as_command(capsys, name, line)[1].startswith(printed)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("why", f"--gpu MI300X --catlog 2024-10 {STEM}", "Did you mean --catalog"),
        ("why", f"--gpu MI300X {STEM} --catlog 2024-10", "Did you mean --catalog"),
        ("why", f"--gpu MI300X {GEMM} --splitk=4", "Did you mean --split-k"),
        ("why", f"-gpu MI300X {GEMM}", "Did you mean --gpu"),
        ("why", f"{GEMM} --gpu", "--gpu needs a value"),
        ("why", GEMM, "Name the GPU"),
        ("why", f"{ON} colour=red {STEM}", "Unknown column"),
        ("why", f"{ON} {STEM} data_type=fp16, bf16", "inside the text"),
        ("why", f"{ON} {STEM} data_type=", "is no filter"),
        ("why", f"{ON} '{STEM}' xdl", "is no filter"),
        ("why", f"{ON} {UNDIRECTED}", "several directions"),
        ("describe", f"{WIDE} --catlog 2024-10", "Did you mean --catalog"),
        ("describe", f"{WIDE} --verbose 1", "Unknown option"),
        ("describe", f"{WIDE} --show all", "invalid choice"),
        ("lint", f"--gpu MI300X {WIDE} --split-k 4", "Unknown option"),
        ("lint", "--gpu MI300X ''", "no kernel"),
    ],
)
def test_a_magic_and_its_command_refuse_the_same_mistakes(shell, capsys, name, line, message):
    with pytest.raises(UsageError, match=message) as refusal:
        shell.run_line_magic(f"ck_{name}", line)
    status, printed = as_command(capsys, name, line)
    assert (status, str(refusal.value).partition("Valid:")[0] in printed) == (2, True)


def test_a_cell_can_say_its_direction_and_its_value_shows_whole_rows(shell, capsys):
    verdicts = shell.run_cell_magic("ck_why", ON, f"{UNDIRECTED} direction=backward_data\n")
    assert "NCHW-FP16-B" in capsys.readouterr().out
    running = verdicts[verdicts["runs"]].head()
    shown = shell.display_formatter.format(running)[0]["text/plain"]
    assert running["type_string"].iloc[0] in shown


def test_a_pasted_line_may_have_a_lone_quote_and_a_backslash(shell):
    found = shell.run_line_magic("ck_describe", f"C:\\run it's -> {WIDE} --catalog 2024-10")
    assert len(found.instances) == 34


def test_each_magic_has_help_with_an_example():
    names = CkMagics.magics["line"]
    assert sorted(names) == ["ck_describe", "ck_explore", "ck_lint", "ck_load", "ck_why"]
    assert all("Example" in getattr(CkMagics, name).__doc__ for name in names)


@pytest.mark.parametrize("name", ["ck_describe", "ck_explore", "ck_lint", "ck_load", "ck_why"])
def test_help_is_printed_on_request(shell, capsys, name):
    assert shell.run_line_magic(name, "--help") is None
    assert f"%{name} " in capsys.readouterr().out


def test_a_windows_path_keeps_its_backslashes(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    timings(tmp_path / r"C:\Users\me\run.csv", (64, "A", 1.0))
    assert shell.run_line_magic("ck_load", r"C:\Users\me\run.csv")["time_ms"].tolist() == [1.0]


@pytest.mark.parametrize(
    "line", [f"{GEMM} dtype=bf16", f"data_type=bf16 {GEMM}", f"data_type=bf16 '{GEMM}'"]
)
def test_a_data_type_beside_a_spelled_problem_is_the_problems(shell, line):
    wanted = shell.run_line_magic("ck_why", f"{ON} {GEMM} data_type=bf16")
    assert (wanted["verdict"] == "yes").any()
    assert shell.run_line_magic("ck_why", f"{ON} {line}").equals(wanted)


def test_a_gemms_layout_before_the_problem_is_the_problems(shell):
    wanted = shell.run_line_magic("ck_why", f"{ON} {GEMM} layout=RRR")
    assert shell.run_line_magic("ck_why", f"{ON} layout=RRR {GEMM}").equals(wanted)
    assert not shell.run_line_magic("ck_why", f"{ON} {GEMM}").equals(wanted)
