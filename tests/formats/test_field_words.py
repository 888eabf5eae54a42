import pytest

from ck_explorer import ConvProblem, GemmProblem, InputError, MoeProblem, parse_problem
from ck_explorer.formats.aiter_moe import read_key, write_key
from ck_explorer.formats.problem_text import find_problems

SIZES = "m=32 n=512 k=7168"
DRIVER = "MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56 -k 128 -y 3 -x 3"


@pytest.mark.parametrize(
    "text",
    [
        f"gemm {SIZES} bf16",
        f"gemm bf16 {SIZES}",
        f"bf16 gemm {SIZES}",
        f"gemm {SIZES} dtype=bf16",
        f"gemm {SIZES} (torch.bfloat16)",
        f"data_type=bf16 gemm {SIZES}",
        f"gemm {SIZES}; BF16",
        f"gemm {SIZES}\nbf16",
        f"gemm {SIZES} is slow in bf16.",
        "gemm m=32, n=512, k=7168, bf16",
        f"{SIZES} bf16",
        "M:32, N:512, K:7168 bf16",
        "gemm M:32, N:512, K:7168 bf16",
        "m=32, n=512, k=7168, bf16",
        f"gemm {SIZES} bf16 dtype=bfloat16",
    ],
)
def test_a_type_counts_wherever_it_stands(text):
    assert parse_problem(text) == GemmProblem(32, 512, 7168, "bf16")


def test_aiters_shape_is_a_gemm():
    assert parse_problem("M:24, N:3584, K:7168") == GemmProblem(24, 3584, 7168)
    scaled = parse_problem("B:2, M:24, N:3584, K:7168 torch.float8_e4m3fnuz rowwise")
    assert scaled == GemmProblem(24, 3584, 7168, "fp8", batch=2, variant="rowwise")
    assert not list(find_problems("[aiter] shape M:3, N:64, K:512, found padded_M: 16"))


@pytest.mark.parametrize(
    "text",
    [
        "gemm m=32 n=512 k=7,168",
        "gemm m=32 n=512 k=7 168",
        "gemm m=32 n=512 k=7'168",
        "gemm m=32 n=512 k=7k",
        "M:24, N:3584, K:7,168",
        f"gemm {SIZES} bf61",
        f"gemm {SIZES} batch 4",
        f"gemm {SIZES} m=64",
        f"fp16 gemm {SIZES} bf16",
        f"gemm {SIZES} NHWC",
        f"gemm {SIZES} (transposed)",
        f"dtpye=bf16 gemm {SIZES}",
        f"double gemm {SIZES}",
        f"a batched gemm {SIZES}",
        f"{DRIVER} -F 1 channels_last",
        f"{DRIVER} -F 1 split_k=4",
        f"{DRIVER} -F 1 type=bf16",
        f"{DRIVER} -F 1 bf16",
        f"{DRIVER} -F 1 layout=NHWC",
        f"{DRIVER} -F 1 backward_weight",
        f"batch=16 {DRIVER} -F 1",
        "64-56-56-3x3-32-54-54-8-0x0-1x1-1x1-0-NCHW-FP16-F bf16",
        "ckProfiler gemm_universal 1 1 0 1 0 1 8 16 64 -1 -1 -1 4 dtype=fp8",
    ],
)
def test_a_word_that_is_not_understood_or_disagrees_is_refused(text):
    with pytest.raises(InputError):
        parse_problem(text)


def test_words_that_agree_with_a_command_choose_among_its_directions():
    assert parse_problem(f"fp16 NCHW wrw: {DRIVER}") == parse_problem(f"{DRIVER} -F 4")


def test_problems_are_equal_unless_miopen_changes_what_runs():
    direct = ConvProblem(8, 64, 64, (1, 1), 1, stride=2)
    adjusted = ConvProblem(8, 64, 64, (1, 1), 1, stride=2, via_miopen=True)
    assert direct != adjusted
    assert [parse_problem(str(each)) for each in (direct, adjusted)] == [direct, adjusted]
    assert len({ConvProblem(8, 64, 64, 56, 3, via_miopen=via) for via in (True, False)}) == 1


def test_the_stages_of_a_moe_layer():
    first = MoeProblem(64, 4096, 512, 288, 8, 1, "fp8", variant="per_1x128", doweight_stage1=True)
    same, second = read_key(write_key(first, "gfx950"))
    assert same == first
    assert (first.gemm_shape, second.gemm_shape) == ((512, 1024, 4096), (512, 4096, 512))
    assert first.flop == 2 * second.flop == 2 * 512 * 1024 * 4096
    assert second.bytes == 512 * 512 + 288 * 4096 * 512 + 2 * 64 * 4096
    assert [parse_problem(str(each)) for each in (first, second)] == [first, second]


@pytest.mark.parametrize(
    "fields", [{"stage": 3}, {"topk": 9}, {"variant": "rowwise"}, {"activation": "relu"}]
)
def test_an_impossible_moe_stage_is_refused(fields):
    sizes = {"token": 1, "model_dim": 64, "inter_dim": 64, "expert": 8, "topk": 2, "stage": 1}
    with pytest.raises(InputError, match=next(iter(fields))):
        MoeProblem(**sizes | fields)


def test_settings_of_a_shell_or_a_log_are_no_fields():
    text = f"rank=0 MODEL=bf16 MIOPEN_FIND_MODE=1 {DRIVER} -F 1"
    assert parse_problem(text) == parse_problem(f"{DRIVER} -F 1")


def test_a_solvers_parameters_say_nothing_about_the_problem():
    problem = ConvProblem(8, 64, 32, 56, 3, layout="NCHW")
    line = (
        f"{problem.to_perf_db_key()}=ConvAsmMadeUpNHWC:fwd,nhwc,fp16,0,1;ConvOther:Device<8, bf16>"
    )
    assert parse_problem(line) == problem


def test_each_problem_of_a_line_has_its_own_words():
    found = find_problems("gemm m=1 n=2 k=3 fp32; bf16 gemm m=4 n=5 k=6  # gemm m=7 n=8 k=9")
    assert [each.problems for each in found] == [
        (GemmProblem(1, 2, 3, "fp32"),),
        (GemmProblem(4, 5, 6, "bf16"),),
        (),
    ]
