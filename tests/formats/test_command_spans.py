import json

import pytest

from ck_explorer import ConvProblem, InputError, parse_problem
from ck_explorer.formats.problem_text import find_problems
from tests.outside import shared

LAYER = ConvProblem(2, 16, 16, (8, 32), 3, padding=1, layout="NCHW")
DRIVER = "MIOpenDriver convfp16 -n 2 -c 16 -H 8 -W 32 -k 16 -y 3 -x 3 -p 1 -q 1 -F 1"
GEMM = "ckProfiler gemm_universal 1 1 0 1 0 1 8 16 64 -1 -1 -1 4"
SURROUNDINGS = [
    "[default0]:{}",
    "{}|tee run.log",
    "{}; echo done",
    "{} && echo done",
    "{} > out.txt 2>&1 &",
    "{}  # the slow one",
    'bash -c "{}"',
    "“{}”",
    "```sh\n$ {}\n```",
    "It is slow (see `{}`), and I do not know why.",
    "It hangs on {}.",
    "**{}**",
    "{}…",
    "^[[32m{}^[[0m",
    '{{"log": "\\u001b[32m{}\\u001b[0m\\n"}}',
    "bash -c &quot;{}&quot;",
    "{} took 0.31 ms",
    "3\t{}\t0.12",
    "{},0.31,ok",
    "\x1b[32m{}\x1b(B\x1b[m",
    '{{"command": "{}\\n", "ms": 3}}',
    "I ran MIOpenDriver and ckProfiler like this: {}",
    "{}\nckProfiler found 377 instances\nPRNG seed: 12345678\n",
]


@pytest.mark.parametrize("around", SURROUNDINGS)
@pytest.mark.parametrize(
    "text", [DRIVER, GEMM, str(LAYER), LAYER.to_perf_db_key(), "gemm m=1 n=2 k=3"]
)
def test_text_around_a_problem_is_ignored(text, around):
    assert parse_problem(around.format(text)) == parse_problem(text)


@pytest.mark.parametrize(
    "text",
    [
        DRIVER.replace("MIOpenDriver", '"/opt/rocm 7/bin/MIOpenDriver"'),
        DRIVER.replace("MIOpenDriver", "$DRIVER"),
        DRIVER.replace(" ", "&nbsp;"),
        DRIVER.replace("MIOpenDriver", r"C:\new\x64\tools\MIOpenDriver.exe"),
        DRIVER.replace("-", "–").replace("–n", "—batchsize"),
        DRIVER.replace(" ", "\xa0"),
        DRIVER.replace(" -k", "\n  -k").replace("-W ", "-W\n"),
        json.dumps(DRIVER.split()),
        f"{DRIVER}\nLooking for key {LAYER} in cache",
    ],
)
def test_a_command_as_editors_and_programs_change_it(text):
    assert parse_problem(text) == LAYER


@pytest.mark.parametrize(
    "text",
    [
        DRIVER.replace("-c 16", "c 16"),
        DRIVER.replace("-n 2", "-n 1,024"),
        DRIVER.replace("-c 16", "-c 16 32"),
        DRIVER + " g 2",
        DRIVER + " 2",
        DRIVER + " --future 1",
        GEMM + " 1",
        "gemm m=1 n=2 k=3 and batch=4",
        "-p 1 -q 1 -m conv -g 1 -F 1",
        f"{LAYER} or {str(LAYER)[:-1]}B",
    ],
)
def test_what_could_be_a_damaged_argument_is_never_dropped(text):
    with pytest.raises(InputError):
        parse_problem(text)


def test_the_reported_commands():
    lines = shared("faults/commands.txt").read_text(encoding="utf-8").splitlines()
    assert [parse_problem(text) for text in lines] == [LAYER] * 9


def test_every_problem_of_a_log_with_its_line():
    log = [
        "loading",
        f"Command [LogCmdConvolution] ./bin/{DRIVER}",
        "./bin/MIOpenDriver bnormfp16 -n 2 -c 16",
        DRIVER.replace(" -k", " \\\n -k").replace("-F 1", "-F 6"),
        f"{DRIVER[:33]}{DRIVER}",
        f"{GEMM}; {DRIVER}",
        f"Search Started: {LAYER.to_perf_db_key()} : Solver",
    ]
    found = [
        (m.line, m.kind, len(m.problems), m.split_k, m.other, bool(m.error))
        for m in find_problems("\r\n".join(log))
    ]
    assert found == [
        (2, "MIOpenDriver", 1, None, False, False),
        (3, "MIOpenDriver", 0, None, True, True),
        (4, "MIOpenDriver", 2, None, False, False),
        (6, "MIOpenDriver", 0, None, False, True),
        (6, "MIOpenDriver", 1, None, False, False),
        (7, "ckProfiler", 1, 4, False, False),
        (7, "MIOpenDriver", 1, None, False, False),
        (8, "perf-db key", 1, None, False, False),
    ]


@pytest.mark.parametrize(
    ("name", "read", "left_out"),
    [
        ("cut_mid_log.log", [1, 4], [2]),
        ("wrapped.txt", [1], []),
        ("shell_variable.sh", [], [2]),
        ("commented.txt", [2], [1]),
    ],
)
def test_no_layer_is_invented_from_the_drivers_defaults(name, read, left_out):
    found = list(find_problems(shared(f"faults/inputs/{name}").read_text(encoding="utf-8")))
    layer = ConvProblem(8, 64, 128, 56, 3, stride=2, padding=1, layout="NCHW")
    assert [each.line for each in found if each.problems == (layer,)] == read
    assert [each.line for each in found if each.error] == left_out
    assert len(found) == len(read) + len(left_out)


def test_a_command_wrapped_at_any_place_is_read_whole_or_reported():
    command = LAYER.to_miopen_driver()
    for at in range(len("MIOpenDriver convfp16 "), len(command)):
        (found,) = find_problems(f"{command[:at]}\n{command[at:]}")
        assert found.error or found.problems == (LAYER,), at


@pytest.mark.parametrize("end", ['"$@"', "${FLAGS}", "$(cat flags)", "%FLAGS%"])
def test_a_shell_variable_may_hold_arguments(end):
    with pytest.raises(InputError, match="variable"):
        parse_problem(f"{DRIVER} {end}")


def test_a_comment_yields_to_a_command_and_may_be_roots_prompt():
    assert parse_problem(f"# {GEMM}\n{DRIVER}") == parse_problem(f"# {DRIVER}") == LAYER
    assert [each.problems for each in find_problems(f"#12 0.5 {DRIVER}")] == [(LAYER,)]
