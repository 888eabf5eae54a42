"""Functions, magics, commands and the explorer give one answer to one question, good or bad."""

import json
import shlex

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import ck_explorer as ckx
from ck_explorer.cli import main
from tests.cli.test_commands import STEM, WIDE, timings
from tests.scanner import little_ck, toy_gemm

SPLIT_GEMM = "ckProfiler gemm_universal 1 1 0 1 0 1 256 256 320 320 320 256 8"
GEMM = "gemm m=32 n=512 k=7168"
AITER_LINE = (
    "[aiter] shape is M:24, N:3584, K:7168, not found tuned config in "
    "/tmp/a8w8_blockscale_tuned_gemm.csv, will use default config!"
)
UNDIRECTED = "MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56 -k 64"


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.run_line_magic("load_ext", "ck_explorer")
    return shell


@pytest.fixture(scope="module")
def home(tmp_path_factory, old):
    """A home folder with a problem, a kernel's name, a saved catalogue, a checkout and timings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "problem.txt").write_text(f"{SPLIT_GEMM}\r\n", encoding="utf-8-sig")
    (folder / "kernel.txt").write_text(f"{WIDE}\n")
    old.filter(family="gemm_universal", data_type="fp16").save(folder / "saved.ckcat")
    little_ck.checkout(folder / "ck", others=toy_gemm.FILES)
    (folder / "runs").mkdir()
    timings(folder / "runs/a.csv", (64, "A", 1.0))
    timings(folder / "runs/b.csv", (128, "B", 2.0))
    return folder


@pytest.fixture
def command(capsys, home, monkeypatch):
    """Run a command and return its JSON. Its refusal is raised, as the other entry points do."""
    monkeypatch.setenv("HOME", str(home))

    def run(*words):
        capsys.readouterr()
        status = main([*words, "--json"])
        printed = capsys.readouterr()
        if status == 2:
            raise ckx.InputError(printed.err.partition(": ")[2].strip())
        return json.loads(printed.out)

    return run


def the_one_answer(*entry_points):
    """Return what all entry points answer, which is the message if they all refuse."""
    answers = []
    for ask in entry_points:
        try:
            answers.append(ask())
        except (ckx.InputError, UsageError) as refusal:
            answers.append(str(refusal))
    assert answers == [answers[0]] * 4
    return answers[0]


def options(**values):
    given = {name: value for name, value in values.items() if value is not None}
    return [f"--{name}={value}" for name, value in given.items()]


def running(verdicts):
    return set(verdicts.index[verdicts["runs"].fillna(False)])


@pytest.mark.parametrize(
    ("catalog", "problem", "gpu", "split_k", "expected"),
    [
        ("2024-10", SPLIT_GEMM, "MI300X", None, 155),
        ("rocm-6.3", SPLIT_GEMM, "gfx942", 1, 762),
        ("rocm-6.3", "~/problem.txt", "AMD Instinct MI300X", None, 155),
        ("~/saved.ckcat", SPLIT_GEMM, "MI300X", None, 19),
        ("~/ck", GEMM, "MI300X", None, 0),
        (None, STEM, "MI300X", None, 16),
        (None, AITER_LINE, "MI300X", None, 152),
        ("rocm-7.2", f"{UNDIRECTED} direction=forward", "MI355X", None, 158),
        (None, UNDIRECTED, "MI300X", None, "several directions"),
        (None, "~/absent.txt", "MI300X", None, "no such file"),
        (None, f"{GEMM} quickly", "MI300X", None, "quickly"),
        (None, GEMM, "nonsense", None, "Unknown gpu"),
        (None, GEMM, "MI300X", 0, "split_k is 0"),
        ("rocm-1.0", GEMM, "MI300X", None, "rocm-1.0"),
    ],
)
def test_which_instances_run(shell, command, catalog, problem, gpu, split_k, expected):
    words = [*options(catalog=catalog, gpu=gpu, split_k=split_k), problem]

    def in_the_explorer():
        explorer = ckx.explore(catalog)
        explorer.set_view(problem=problem, gpu=gpu, split_k=split_k)
        return running(explorer.frame)

    answer = the_one_answer(
        lambda: running(ckx.support(catalog, problem, gpu, split_k)),
        lambda: running(shell.run_line_magic("ck_why", shlex.join(words))),
        lambda: {row["id"] for row in command("why", *words) if row["runs"]},
        in_the_explorer,
    )
    assert expected in answer if isinstance(expected, str) else len(answer) == expected


@pytest.mark.parametrize(
    ("catalog", "text", "expected"),
    [
        ("rocm-6.3", WIDE, 34),
        ("rocm-6.3", "~/kernel.txt", 34),
        ("rocm-6.3", "19ffcb0cdbfd", 1),
        ("rocm-6.3", "~/absent.hpp", "no such file"),
    ],
)
def test_which_instances_a_text_means(shell, command, catalog, text, expected):
    words = [*options(catalog=catalog), text]

    def in_the_explorer():
        explorer = ckx.explore(catalog)
        explorer.set_view(search=text)
        return set(explorer.frame.index)

    def ids(description):
        return {instance.id for instance in description.instances}

    answer = the_one_answer(
        lambda: ids(ckx.describe(text, catalog)),
        lambda: ids(shell.run_line_magic("ck_describe", shlex.join(words))),
        lambda: {row["id"] for row in command("list", "--catalog", catalog, "--kernel", text)},
        in_the_explorer,
    )
    assert expected in answer if isinstance(expected, str) else len(answer) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [("~/runs/a.csv", {"A"}), ("~/runs", {"A", "B"}), ("~/runs/*.csv", {"A", "B"}), ("~/no", None)],
)
def test_which_timings_a_path_means(shell, command, path, expected):
    answer = the_one_answer(
        lambda: set(ckx.join(path)["kernel"]),
        lambda: set(shell.run_line_magic("ck_load", path)["kernel"]),
        lambda: {row["kernel_a"] for row in command("compare", path, path)["problems"]},
        lambda: set(ckx.explore(timings=path).timings["kernel"]),
    )
    assert answer == expected if expected else "does not exist" in answer


@pytest.mark.parametrize(
    "words", ["gaps", "prune", "compare ~/runs ~/runs", "diff 2024-10 2024-10"]
)
def test_no_command_ignores_its_gpu(command, words):
    with pytest.raises(ckx.InputError, match="Unknown gpu"):
        command(*words.split(), "--gpu", "nonsense")
