import random
import warnings
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ck_explorer import ConvProblem, GemmProblem, InputError, parse_problem, support
from ck_explorer.formats.miopen_keys import from_perf_key, perf_key
from ck_explorer.formats.problem_text import find_problems
from tests.formats.mutation import mutated
from tests.outside import shared

DRIVER = (
    "MIOpenDriver convfp16 --batchsize 8 --in_channels 96 --in_h 40 --in_w 24 --out_channels 12 "
    "--fil_h 1 --fil_w 1 --in_layout NHWC --fil_layout NHWC --out_layout NHWC --forw 1"
)
POINTWISE = ConvProblem(8, 96, 12, (40, 24), 1)


def read_back(problem):
    spec, fixed = from_perf_key(perf_key(problem))
    return spec, fixed


def test_a_driver_command_as_a_ckprofiler_command():
    assert parse_problem(DRIVER) == POINTWISE
    assert POINTWISE.to_ckprofiler() == (
        "ckProfiler grouped_conv_fwd 1 1 0 0 1 0 1 2 1 8 12 96 1 1 40 24 1 1 1 1 0 0 0 0"
    )


@pytest.mark.parametrize(
    "text",
    [
        f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/{DRIVER} -t 1 -S -1",
        f"$ MIOPEN_FIND_MODE=1 /opt/rocm/bin/{DRIVER} 2>&1 | tee run.log",
        DRIVER.replace(" --", " \\\r\n  --"),
        DRIVER.removeprefix("MIOpenDriver").replace("forw 1", "forw=1"),
        "ckProfiler grouped_conv_fwd 1 1 0 1 0 1 2 1 8 12 96 1 1 40 24 1 1 1 1 0 0 0 0",
        "96-40-24-1x1-12-40-24-8-0x0-1x1-1x1-0-NHWC-NHWC-NHWC-FP16-F=Solver:1,0,algorithm",
        "2x96x40x24x1x1x1x1x12x8x0x0x0x1x1x0x1x1x0x0x1xNHWCxFP16xF",
        "conv batch=8 in_channels=96 out_channels=12 input=40x24 filter=1",
    ],
)
def test_text_as_it_is_pasted(text):
    assert parse_problem(text) == POINTWISE


def test_a_backward_key_swaps_the_tensors():
    key = "1024-14-14-1x1-512-27-27-1024-0x0-2x2-1x1-0-NHWC-NHWC-NHWC-FP16-B"
    problem = parse_problem(key)
    assert problem == ConvProblem(1024, 512, 1024, 27, 1, stride=2, direction="backward_data")
    assert (
        problem.to_perf_db_key()
        == "2x1024x14x14x1x1x1x1x512x1024x0x0x0x2x2x0x1x1x0x0x1xNHWCxFP16xB"
    )
    assert read_back(problem) == (replace(problem, input=28), False)


def test_a_key_whose_filter_overhangs_its_input_has_one_output():
    key = "8-2-5-3x3-4-1-3-2-0x0-1x1-1x1-0-NCHW-FP32-F"
    problem = parse_problem(key)
    assert (problem.output, problem.right_padding, str(problem)) == ((1, 3), (1, 0), key)
    assert read_back(problem) == (problem, True)


def test_several_directions_are_never_narrowed_silently():
    every = DRIVER.removesuffix(" --forw 1")
    with pytest.raises(InputError, match="forward, backward_data, backward_weight"):
        parse_problem(every)
    assert parse_problem(every, direction="wrw").direction == "backward_weight"
    with pytest.raises(InputError, match="covers: forward"):
        parse_problem(DRIVER, direction="wrw")


def test_a_transposed_convolution_runs_as_backward_data():
    command = "conv -n 2 -c 8 -H 5 -W 5 -k 4 -u 2 -v 2 -p 1 -q 1 -Y 1 -X 1 -m trans -F 1"
    assert parse_problem(command) == ConvProblem(
        2, 4, 8, 10, 3, 2, 1, data_type="fp32", layout="NCHW", direction="backward_data"
    )


def test_the_padding_mode_same():
    assert parse_problem("conv -y 5 -z same -F 1").padding == (2, 1)


def test_gemm_universal_exchanges_m_and_n():
    with pytest.warns(UserWarning, match="runs M 100, N 128"):
        problem = parse_problem("ckProfiler gemm_universal 1 1 0 1 0 1 128 100 64 -1 -1 -1 1")
    assert problem == GemmProblem(100, 128, 64)
    assert GemmProblem(128, 100, 64).to_ckprofiler().startswith("ckProfiler gemm 1 1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DRIVER + " --in_chanels 4", "Did you mean --in_channels"),
        (DRIVER + " -n", "-n has no value"),
        (DRIVER + " -n eight", "batchsize is 'eight'"),
        (DRIVER + " -F 9", "--forw is 9"),
        (DRIVER + " -O NCHW", "same layout"),
        (DRIVER + " --in_cast_type fp8", "not modelled"),
        (DRIVER + "\n" + DRIVER, "2 commands"),
        ("MIOpenDriver pool -n 1", "operation 'pool'"),
        ("ckProfiler grouped_conv_fwd 1 1 0", "got 3 numbers"),
        ("ckProfiler gemm 9 0 0 1 0 1 8 8 8 8 8 8", "type code 9"),
        ("8-4-4-1x1-8-5-4-1-0x0-1x1-1x1-0-NCHW-FP16-F", "output size"),
        ("8-4-4-1x1-8", "not a whole find-db key"),
        ("2x8x14x14x1x1x1x1x4x2x0x0x0x2x2x0x1x1x0x0x1xNCHWxFP16xB", "does not fix"),
        ("gemm m=1 n=2", "lacks k"),
        ("hello", "not a problem"),
        pytest.param("x" * 20_000, "at most", id="long"),
        (None, "is None"),
    ],
)
def test_bad_text_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_problem(text)


def test_what_miopen_cannot_state_is_refused():
    with pytest.raises(InputError, match="right_padding"):
        replace(POINTWISE, right_padding=1).to_miopen_driver()


def test_real_commands_round_trip():
    commands = (
        shared("measurements/amd-diffusion-userdb/wan2_1.default.txt").read_text().splitlines()
    )
    assert len(commands) == 66
    for command in commands:
        problem = parse_problem(command)
        assert problem.to_miopen_driver() == command
        assert parse_problem(problem.to_find_db_key()) == problem
        assert parse_problem(problem.to_ckprofiler()) == replace(problem, layout="NHWGC")


@st.composite
def convolutions(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.integers(1, 3))

    def sizes(least, most):
        return draw(st.tuples(*[st.integers(least, most)] * rank))

    return ConvProblem(
        draw(st.integers(1, 9)), groups * 2, groups * 5, sizes(9, 20), sizes(1, 3), sizes(1, 3),
        sizes(0, 2), sizes(1, 3), groups, draw(st.sampled_from([None, 1])),
        draw(st.sampled_from(["fp16", "bf16", "fp32", "tf32"])),
        draw(st.sampled_from(["NHWGC", "NCHW", "GNHWC", "NGCHW"])),
        draw(st.sampled_from(["forward", "backward_data", "backward_weight"])),
    )  # fmt: skip


@settings(deadline=None)
@given(convolutions())
def test_every_convolution_reads_back(problem):
    assert parse_problem(str(problem)) == problem == eval(repr(problem))
    with suppress(InputError):
        command = problem.to_ckprofiler()
        assert [each.problems for each in find_problems(command)] == [
            (replace(problem, layout=problem.kernel_layout),)
        ]
    written = []
    with suppress(InputError):
        written.append(problem.to_find_db_key())
        written.append(problem.to_miopen_driver())
    assert all(parse_problem(text) == replace(problem, via_miopen=True) for text in written)


@pytest.mark.parametrize(
    "problem",
    [
        GemmProblem(8, 16, 32, "fp8"),
        GemmProblem(8, 16, 32, "fp8", output_type="fp8"),
        GemmProblem(8, 16, 32, "fp16", "RRR", weight_type="fp8", strides=(64, 64, 64)),
        GemmProblem(8, 16, 32, "int8", "RRR"),
    ],
)
def test_every_gemm_reads_back(problem):
    assert parse_problem(str(problem)) == parse_problem(problem.to_ckprofiler()) == problem


@pytest.mark.parametrize(
    "flags",
    [
        "-M 0",
        "--math_type 1",
        "-& 3",
        "'-&' 3",
        "--tuning_policy 3",
        "-~ 2",
        "-N 1",
        "-Q 1",
        "-g 0",
    ],
)
def test_the_drivers_newer_flags(flags):
    assert parse_problem(f"{DRIVER} {flags} -t 1") == POINTWISE


def test_math_type_0_is_tf32_for_fp32():
    fp32 = DRIVER.replace("convfp16", "conv")
    assert parse_problem(f"{fp32} -M 1") == replace(POINTWISE, data_type="fp32")
    tf32 = parse_problem(f"{fp32} -M 0")
    assert tf32 == replace(POINTWISE, data_type="tf32") == parse_problem(tf32.to_miopen_driver())


def test_the_drivers_int8_has_an_int32_output():
    problem = parse_problem(DRIVER.replace("fp16", "int8"))
    assert problem.to_find_db_key().endswith("-INT8INT8INT32-F")
    assert parse_problem(problem.to_miopen_driver()) == problem
    with pytest.raises(InputError, match="output_type s32"):
        replace(problem, output_type="s8").to_miopen_driver()


def test_the_driver_too_lets_a_filter_overhang_its_input():
    problem = parse_problem("MIOpenDriver conv -n 2 -c 8 -H 2 -W 5 -k 4 -F 1")
    assert str(problem) == "8-2-5-3x3-4-1-3-2-0x0-1x1-1x1-0-NCHW-FP32-F"
    assert parse_problem(problem.to_miopen_driver()) == problem


def test_only_miopens_problems_get_its_adjustments(new):
    direct = ConvProblem(64, 64, 64, 1, 1, stride=2)
    own = new.filter(specialization="Filter1x1Stride1Pad0", data_type="fp16", direction="forward")

    def runs(problem):
        return (support(own, problem, "MI300X")["verdict"] == "yes").any()

    keys = direct.to_find_db_key(), direct.to_perf_db_key()
    through = *keys, direct.to_miopen_driver(), replace(direct, layout="NCHW")
    assert all(map(runs, (*through, parse_problem(keys[0]).to_ckprofiler())))
    assert not any(map(runs, (direct, str(direct), direct.to_ckprofiler())))
    assert [str(parse_problem(text)) for text in through[:3]] == [keys[0]] * 3


def test_mutated_commands_and_keys_raise_nothing_but_input_errors():
    commands = shared("measurements/command-lists/ltx2_3.default.txt").read_text().splitlines()
    rng, read = random.Random(0), 0
    problems = [parse_problem(command) for command in rng.sample(commands, 20)]
    texts = [*commands[:20], "gemm m=32 n=512 k=7168", GemmProblem(8, 16, 32).to_ckprofiler()]
    for p in problems:
        texts += str(p), p.to_perf_db_key(), p.to_ckprofiler(), str(replace(p, layout="GNHWC"))
    for text in texts * 30:
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            problem = parse_problem(mutated(text, rng))
            assert parse_problem(str(problem)) == problem
            read += 1
            problem.to_ckprofiler()
    assert 300 < read < 2000


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ('echo "{0}"\n{0}', [False, True]),
        ("REM {0}\n@rem {0}\n:: {0}", [False, False, False]),
        ('echo "$(date); now {0}" | tee log; {0}', [False, True]),
        ("if true; then printf '%s' '{0}'; fi", [False]),
        ("echo start && {0}", [True]),
        ('echo "{0}" | bash', [True]),
        ('echo "$({0})"', [True]),
        ("[echo] remote: {0}", [True]),
    ],
)
def test_a_command_that_a_script_does_not_run_is_no_call(script, calls):
    mentions = list(find_problems(script.format(DRIVER)))
    assert [mention.problems == (POINTWISE,) for mention in mentions] == calls
    assert [not mention.error for mention in mentions] == calls


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("depthwise {}", "depthwise"),
        ("Backward {}", "backward"),
        ("{} (strided)", "strided"),
        ("{} with batch 16", "batch=16"),
        ("With a batch size of 16, {}", "batch=16"),
        ("{} but with stride 2.", "stride=2"),
    ],
)
def test_prose_that_is_false_of_the_command_is_refused(text, word):
    with pytest.raises(InputError, match=word):
        parse_problem(text.format(DRIVER))


@pytest.mark.parametrize(
    "text",
    [
        "pointwise {} with batch 8",
        "epoch 2 batch 16: {}",
        "[me@node depthwise]$ /opt/backward/{} | tee depthwise.log",
    ],
)
def test_true_prose_and_log_prefixes_leave_the_command_as_it_is(text):
    assert parse_problem(text.format(DRIVER)) == POINTWISE


def test_prose_chooses_among_a_commands_directions():
    every = DRIVER.replace("--forw 1", "--forw 0")
    assert parse_problem(f"backward weights of {every}").direction == "backward_weight"
