"""The timings and databases here are made up."""

import csv
import io
import json
import os
import shlex
import subprocess
import sys
from html import escape
from pathlib import Path

import pytest

import ck_explorer as ckx
from ck_explorer.cli import main, parser
from ck_explorer.cli.arguments import COMMANDS
from ck_explorer.cli.lab import copy_notebooks, notebook_to_open
from tests.analysis.audit.test_audit import GONE, NAME, database, line
from tests.scanner.little_ck import FOLDER, checkout
from tests.scanner.test_git_revision import commit
from tests.traces.synthetic import TRANSPOSE, Recorder, convolution, igemm

STEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -u 2 -v 2 -F 1"
STEM += " --in_layout NHWC --fil_layout NHWC --out_layout NHWC"
WIDE = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<256, 128, 128, 32, Default, 32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"  # noqa: E501


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        captured = capsys.readouterr()
        return status, captured.out or captured.err

    return run


def timings(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["gpu", "problem", "kernel", "time_ms", "kind"])
        writer.writerows(
            ["MI300X", ckx.GemmProblem(m, 64, 64), *rest, "sweep"] for m, *rest in rows
        )
    return path


def test_scan_saves_a_catalogue_that_list_reads(run, tmp_path):
    saved = tmp_path / "toy.ckcat"
    status, out = run("scan", checkout(tmp_path / "ck"), "-o", saved, "-D", "NARROW", "--json")
    assert (status, json.loads(out)["instances"]) == (0, 1)
    status, out = run("list", "--catalog", saved, "tile_m=64", "--columns", "tile,BlockSize")
    assert (status, out.split()[-2:]) == (0, ["64x128x32", "256"])
    assert run("list", "tile_m=128", "--catalog", saved) == (1, "No instance fits.\n")


def test_list_prints_json_with_ids(run, old):
    wanted = ["direction=fwd", "spatial_dim=2", "data_type=half", "layout=nhwgc"]
    _, out = run("list", *wanted, "--catalog", "2024-10", "--kernel", WIDE, "--json")
    (row,) = json.loads(out)
    assert old[row["id"]].type_string == WIDE


def test_describe_reads_standard_input(run, old, monkeypatch):
    instance = next(iter(old))
    monkeypatch.setattr(sys, "stdin", io.StringIO(ckx.describe(instance).cpp()))
    assert run("describe", "-", "--show", "brief") == (0, ckx.describe(instance).brief() + "\n")
    assert instance.id in run("describe", instance.id, "--json")[1]


def test_why_gives_the_funnel_and_one_kernels_reasons(run):
    common = "--gpu", "MI300X", "--catalog", "2024-10"
    status, out = run("why", STEM, *common, "--where", "instruction=xdl", "--json")
    grouped = [row for row in json.loads(out) if "Grouped" in row["type_string"]]
    assert (status, len(grouped), sum(row["runs"] for row in grouped)) == (0, 284, 5)
    status, out = run("why", STEM, *common, "--kernel", WIDE, "--json")
    (row,) = json.loads(out)
    assert (status, row["rule"], row["fix"]) == (1, "vector_a", "in_channels=8")


def test_lint_fails_on_an_error_only(run, old, tmp_path):
    good = next(iter(old.find(WIDE, data_type="fp16")))
    for instance, expected in ((good, 0), (good.replace(MPerBlock=512), 1)):
        (tmp_path / "kernel.hpp").write_text(ckx.describe(instance).cpp())
        status, out = run("lint", tmp_path / "kernel.hpp", "--gpu", "MI300X")
        assert (status, "error [" in out) == (expected, bool(expected))


def test_diff_fails_if_anything_changed(run):
    assert run("diff", "2024-10", "2024-10", "--where", "spatial_dim=1")[0] == 0
    status, out = run("diff", "2024-10", "2026-05", "--where", "operation=pool", "--json")
    assert (status, {row["status"] for row in json.loads(out)["instances"]}) == (1, {"changed"})


def test_audit_fails_until_the_database_is_repaired(run, tmp_path):
    path, copy = database(tmp_path, line(NAME), line(GONE)), tmp_path / "gfx942130.new.db.txt"
    status, out = run("audit", path, "--repaired", copy, "--format", "csv")
    assert (status, [r["status"] for r in csv.DictReader(io.StringIO(out))]) == (
        1,
        ["valid", "removed"],
    )
    assert run("audit", copy)[0] == 0


def test_compare_fails_on_a_regression_and_keeps_formulas_text(run, tmp_path):
    a = timings(tmp_path / "a.csv", (64, "=cmd()", 1.0))
    b = timings(tmp_path / "b.csv", (64, "=cmd()", 2.0))
    status, out = run("compare", a, b, "--format", "csv")
    (row,) = csv.DictReader(io.StringIO(out))
    assert (status, row["kernel_a"], float(row["speedup"])) == (1, "'=cmd()", 0.5)
    status, out = run("compare", b, a, "--json")
    assert (status, json.loads(out)["speedup"]) == (0, pytest.approx(2))


def test_prune_keeps_the_kernel_that_is_near_everywhere(run, tmp_path):
    rows = (64, "A", 1.0), (64, "B", 1.02), (128, "A", 2.0), (128, "B", 1.0)
    status, out = run("prune", timings(tmp_path / "t.csv", *rows), "--json")
    kept = [row["kernel"] for row in json.loads(out)["kernels"] if row["decision"] == "keep"]
    assert (status, kept) == (0, ["B"])
    assert all(json.loads(out)[name] for name in ("duplicates", "unoffered", "twins"))


def test_recommend_fails_with_no_related_timings(run):
    status, out = run("recommend", STEM, "--gpu", "MI300X", "--catalog", "2024-10", "--json")
    assert (status, bool(json.loads(out)[0]["evidence"])) == (0, True)
    assert run("recommend", STEM, "--gpu", "MI100")[0] == 1


def test_ingest_reports_a_bad_file_and_goes_on(run, tmp_path):
    good = timings(tmp_path / "good.csv", (64, "A", 1.0))
    (tmp_path / "bad.csv").write_text("nothing of use")
    status, out = run("ingest", good, tmp_path / "bad.csv", "-o", tmp_path / "set")
    assert (status, "bad.csv" in out) == (1, True)
    assert len(ckx.read_timings(tmp_path / "set")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scan /no/such/place", "no folder"),
        ("list colour=red", "Unknown column 'colour'"),
        ("list forward", "is no filter"),
        ("describe nonsense", "no kernel in"),
        ("why nonsense --gpu MI300X", "MIOpenDriver"),
        ("lint --gpu H100", "Unknown gpu"),
        ("diff 2024-10 2030-01", "no catalogue '2030-01'"),
        ("audit absent.db", "absent.db does not exist"),
        ("prune --tolerance -1", "tolerance"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, arguments, message):
    status, out = run(*arguments.split())
    assert (status, message in out, "Traceback" in out) == (2, True, False)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    _, example = capsys.readouterr().out.split("example:")
    assert parser.parse(shlex.split(example)[1:]).command == command


def test_a_reader_that_stops_early_causes_no_traceback():
    command = f"{shlex.quote(sys.executable)} -m ck_explorer list | head -1"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    assert (done.stdout.split()[0], done.stderr) == ("id", "")


def test_copying_the_notebooks_overwrites_nothing(tmp_path):
    first, second, *_ = copy_notebooks(tmp_path / "mine")
    first.write_text("my work")
    second.unlink()
    copy_notebooks(tmp_path / "mine")
    assert (first.read_text(), second.exists()) == ("my work", True)


@pytest.mark.parametrize(
    ("words", "folder", "passed"),
    [
        ("--port 8899", "ck-notebooks", "--port 8899"),
        ("--no-browser mine --ip 127.0.0.1", "mine", "--no-browser --ip 127.0.0.1"),
        ("--notebook-dir mine -y", "mine", "-y"),
        ("--notebook-dir=mine -y", "mine", "-y"),
        ("--port=8899 mine", "mine", "--port=8899"),
        ("--ServerApp.base_url /a mine -y", "mine", "--ServerApp.base_url /a -y"),
    ],
)
def test_lab_passes_options_on_with_their_values(run, tmp_path, monkeypatch, words, folder, passed):
    def start(_, command):
        raise SystemExit(" ".join(command))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.environ["PATH"])
    monkeypatch.setattr(os, "execv", start)
    with pytest.raises(SystemExit, match=f" {passed}$"):
        run("lab", *words.split())
    assert [path.name for path in tmp_path.iterdir()] == [folder]


def test_lab_inside_the_users_copy_makes_no_second_one(tmp_path, monkeypatch):
    first, *_ = copy_notebooks(tmp_path / "ck-notebooks")
    monkeypatch.chdir(first.parent)
    assert notebook_to_open([]) == first
    assert not (first.parent / "ck-notebooks").exists()


def test_lab_opens_the_notebook_that_is_named(tmp_path, monkeypatch):
    name = copy_notebooks(tmp_path / "elsewhere")[2].name
    monkeypatch.chdir(tmp_path)
    assert notebook_to_open([name]) == tmp_path / "ck-notebooks" / name
    assert notebook_to_open(["elsewhere", name]) == tmp_path / "elsewhere" / name
    (tmp_path / "mine.ipynb").write_text("{}")
    assert notebook_to_open(["mine.ipynb"]) == tmp_path / "mine.ipynb"
    with pytest.raises(ckx.InputError, match=r"absent\.ipynb"):
        notebook_to_open(["absent.ipynb"])
    assert {path.name for path in tmp_path.iterdir()} == {"ck-notebooks", "elsewhere", "mine.ipynb"}


def test_options_stand_anywhere_among_the_paths():
    found = parser.parse(["ingest", "a", "-oset", "b", "--gpu=MI300X", "--", "-c"])
    assert (found.paths, found.output, found.gpu) == (["a", "b", "-c"], "set", "MI300X")


def in_a_process(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "ck_explorer", *arguments], **options)


def test_a_full_disk_is_a_short_message_and_no_finding():
    with Path("/dev/full").open("w") as full:
        done = in_a_process("describe", WIDE, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "ck-explorer describe: Cannot write the output: No space left on device.\n"
    assert (done.returncode, done.stderr) == (2, message)


def test_an_output_encoding_that_lacks_a_character_still_gets_the_result():
    settings = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = in_a_process("describe", WIDE, "--show", "detailed", capture_output=True, env=settings)
    assert (done.returncode, "51 candidates" in done.stdout.decode("cp1252")) == (0, True)


def test_a_crash_is_no_finding(run, monkeypatch):
    monkeypatch.setattr("ck_explorer.cli.commands.run", lambda _: 1 / 0)
    status, out = run("list")
    assert (status, "ZeroDivisionError" in out, out.count("\n")) == (2, True, 1)


def test_workload_prints_its_layers_and_writes_a_report_and_a_script(run, tmp_path):
    trace = Recorder().op(convolution(), TRANSPOSE, igemm("fwd")).save(tmp_path / "trace.json")
    report, script = tmp_path / "report.html", tmp_path / "tune.sh"
    status, out = run("workload", trace, "--report", report, "--script", script)
    conclusion = out.splitlines()[0]
    assert status == 0 and "0.02 ms" in conclusion and escape(conclusion) in report.read_text()
    (layer,) = json.loads(run("workload", script, "--json")[1])["layers"]
    assert (layer["layer"], layer["time_ms"]) == ("fwd 3x3, 64→128, 8x28x28", None)
    assert run("workload", trace, "--report", script)[0] == 2


def test_diff_of_a_revision_and_a_work_tree_as_markdown(run, tmp_path):
    folder = tmp_path / "a@b"
    commit(checkout(folder))
    assert run("diff", f"{folder}@HEAD", folder)[0] == 0
    (folder / FOLDER / "CMakeLists.txt").write_text("add_instance_library(toys)\n")
    (listed := tmp_path / "layers.txt").write_text("MIOpenDriver convfp16 -c 8 -F 1\n")
    asked = "diff", f"{folder}@HEAD", folder, "--problems", listed, "--gpu", "MI300X"
    status, out = run(*asked, "--format", "markdown")
    assert (status, out.splitlines()[0]) == (1, "### `a@b@HEAD -> a@b`")
    assert out.count("\n- `library/include/ck/library/lists.hpp:") == 2
    tables = json.loads(run(*asked, "--json")[1])
    assert (len(tables["availability"]), len(tables["coverage"])) == (2, 1)
