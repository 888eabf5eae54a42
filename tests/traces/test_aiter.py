"""aiter's log lines and untuned tables as a workload. The shapes here are synthetic."""

import os
import subprocess
from dataclasses import replace

import pytest

import ck_explorer as ckx
from ck_explorer.catalog.catalog import AITER
from ck_explorer.formats.aiter import FAMILIES
from tests.traces.synthetic import Recorder


def miss(table, sizes="M:3, N:512, K:7168", weights=""):
    return (
        f"[aiter] shape is {sizes}, {weights and f'q_dtype_w:torch.{weights}, '}"
        f"not found tuned config in {table}, will use default config!"
    )


def scaled(data_type, variant, batch=1):
    return ckx.GemmProblem(
        3, 512, 7168, data_type, output_type="bf16", batch=batch, variant=variant
    )


BATCH = "B:16, M:3, N:512, K:7168"
BLOCKSCALE = miss("/tmp/aiter_configs/a8w8_blockscale_tuned_gemm.csv")
UNTUNED = BLOCKSCALE.replace("N:512", "N:640")
BF16 = miss("bf16_tuned_gemm.csv", "M:1, N:2, K:3 dtype='torch.half' otype='torch.half' bias=False")
LINES = {
    miss("/a b/a8w8_blockscale_bpreshuffle_tuned_gemm.csv"): scaled(
        "fp8", "blockscale_bpreshuffle"
    ),
    BLOCKSCALE: scaled("fp8", "blockscale"),
    miss("a8w8_bpreshuffle_tuned_gemm.csv", weights="float8_e4m3fnuz"): scaled(
        "fp8", "bpreshuffle"
    ),
    miss("/a8w8_blockscale/a8w8_tuned_gemm.csv", weights="int8"): scaled("s8", "rowwise"),
    miss("a4w4_blockscale_tuned_gemm.csv"): scaled("fp4", "blockscale"),
    miss("CKGEMM", BATCH): scaled("s8", "rowwise", 16),
    miss("CKGEMM", f"{BATCH} dtype is bf16"): scaled("bf16", None, 16),
    miss("CKGEMM or asmGEMM"): scaled("fp4", "blockscale"),
    miss("my_a8w8_blockscale.csv"): scaled("fp8", "blockscale"),
    f"\x1b[1;36m(Worker_TP0 pid=12)\x1b[0;0m {BLOCKSCALE}\r": scaled("fp8", "blockscale"),
    f'{{"message": "{BLOCKSCALE}\\n"}}': scaled("fp8", "blockscale"),
}


def read(folder, *lines, name="server.log", **options):
    (folder / name).write_text("\n".join([*lines, ""]))
    return ckx.read_workload(folder / name, **options)


@pytest.mark.parametrize(("line", "problem"), LINES.items())
def test_each_form_of_the_line(tmp_path, line, problem):
    assert ckx.parse_problem(line) == problem
    assert read(tmp_path, "INFO ready", line).layers["problem"].tolist() == [str(problem)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (miss("CKGEMM"), "names 'CKGEMM', which does not tell the kind of GEMM"),
        (miss("a8w8_tuned_gemm.csv"), "q_dtype_w is not given"),
        (miss("a8w8_tuned_gemm.csv", weights="half"), "q_dtype_w is 'torch.half'"),
        (BLOCKSCALE.replace("M:3", "M:s0"), "Expected whole numbers"),
        (BLOCKSCALE.replace("M:3", "M:0"), "m is 0"),
        (BLOCKSCALE[:90], "cut short"),
        (BF16, "aiter's bf16 GEMM"),
        (miss("ASMGEMM"), "aiter's assembly GEMM"),
        (f"shape is {BATCH}, not found tuned/padded config in x.csv, the caller", "mxscale"),
    ],
)
def test_a_line_that_gives_no_problem_says_why(tmp_path, line, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.parse_problem(line)
    with pytest.raises(ckx.InputError, match=message):
        read(tmp_path, line)
    beside = read(tmp_path, line, BLOCKSCALE)
    assert len(beside.layers) == 1
    assert "left out" in str(beside).lower()


def test_ranks_share_lines_and_a_tuned_shape_is_no_miss(tmp_path):
    hit = "[aiter] shape is M:9, N:9, K:9, found padded_M: 16, N:9, K:9 is tuned on cu_num = 304"
    layers = read(tmp_path, BLOCKSCALE * 2, hit + BLOCKSCALE.replace("M:3", "M:5")).layers
    assert layers["layer"].tolist() == ["GEMM 5x512x7168", "GEMM 3x512x7168"]
    assert layers["calls"].isna().all() and not layers["tuned"].any()


def test_aiters_catalogue_judges_its_shapes_also_beside_convolutions(tmp_path):
    alone = read(tmp_path, BLOCKSCALE, gpu="MI300X")
    verdicts = ckx.support(ckx.load_catalog(AITER), BLOCKSCALE, "MI300X")
    runnable = verdicts["runs"].sum()
    assert (alone.catalog.name, alone.layers["runnable"].item()) == (AITER, runnable)
    lines = BLOCKSCALE, UNTUNED, "MIOpenDriver convfp16 -n 64 -F 1"
    mixed = read(tmp_path, *lines, gpu="MI300X")
    assert mixed.catalog.name == "2026-05"
    assert mixed.layers.set_index("layer")["runnable"]["GEMM 3x512x7168"] == runnable
    assert all(tuner in mixed.tuning_script() for tuner in ("MIOpenDriver", "_tune.py"))


def test_a_trace_of_aiters_ops_is_read_against_its_catalogue(tmp_path):
    types = ["c10::Float8_e4m3fnuz"] * 2 + ["float"] * 2 + ["c10::BFloat16"]
    dims = [[3, 7168], [512, 7168], [3, 56], [4, 56], [3, 512]]
    inputs = {"Input Dims": dims, "Input type": types, "Concrete Inputs": [""] * 5}
    op = "aiter::gemm_a8w8_blockscale_ck", inputs | {"Input Strides": [[d[1], 1] for d in dims]}
    cut = "void ck::kernel_gemm_xdl_cshuffle_v3<ck::GridwiseGemmMultiD_ABScale_xdl_cshuffle_v3<ck::"
    found = ckx.read_workload(Recorder().op(op, cut).save(tmp_path / "trace.json"))
    assert found.catalog.name == AITER
    assert found.layers["candidates"].item() > 0
    assert found.layers["tuned"].item() and "untuned" not in set(found.advice["kind"])


def test_advice(tmp_path):
    fp4 = miss("a4w4_blockscale_tuned_gemm.csv", "M:3, N:2816, K:7168")
    lines = fp4, BLOCKSCALE.replace("7168", "1000")
    advice = read(tmp_path, *lines, gpu="MI355X").advice
    assert advice["kind"].tolist() == ["other back ends", "untuned", "untuned", "few instances"]
    assert "92.3% of aiter's 1,532 tuned a4w4_blockscale shapes on gfx950" in advice["advice"][0]
    assert "K is 1,000, which is not a multiple" in advice["advice"][3]


@pytest.mark.parametrize(("family", "line"), [*zip(FAMILIES, LINES, strict=False)])
def test_the_untuned_table_reads_back(tmp_path, family, line):
    # aiter has no table for a partition, so every shape is untuned on one.
    read(tmp_path, *LINES, gpu="MI300X CPX").export(path := tmp_path / f"{family.untuned}.csv")
    rounded = replace(LINES[line], m=3 if family.is_batched else 16)
    assert ckx.read_workload(path).layers["problem"].tolist() == [str(rounded)]


def test_the_untuned_table_is_never_guessed(tmp_path):
    line = miss("a8w8_tuned_gemm.csv", "M:3, N:640, K:7168", "float8_e4m3fn")
    path = tmp_path / "untuned.csv"
    for gpu, kind in ("MI300X", "float8_e4m3fnuz"), ("MI355X", "float8_e4m3fn"):
        read(tmp_path, line, gpu=gpu).export(path)
        assert path.read_text() == f"M,N,K,q_dtype_w\n16,640,7168,torch.{kind}\n"
    with pytest.raises(ckx.InputError, match="depends on the GPU"):
        read(tmp_path, line).export(path)
    with pytest.raises(ckx.InputError, match="takes a table of its own"):
        read(tmp_path, line, UNTUNED, gpu="MI300X").export(path)
    read(tmp_path, miss("CKGEMM", BATCH.replace("B:16", "B:1"))).export(path)
    assert path.read_text() == "B,M,N,K\n1,3,512,7168\n"


def test_the_script_hands_each_tuner_its_table(tmp_path):
    (fake := tmp_path / "python3").write_text(
        '#!/bin/sh\n[ "$1" = -c ] && exit 1\necho "${1#$PWD/}"\n'
        'while [ "$1" != -i ]; do shift; done\ncat "$2"\n'
    )
    fake.chmod(0o755)
    script = read(tmp_path, BLOCKSCALE, miss("CKGEMM", BATCH)).tuning_script(folder="a $b's")
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    ran = subprocess.run(
        ["sh"], input=script, cwd=tmp_path, env=path, capture_output=True, text=True, check=True
    )
    lines = [line for line in ran.stdout.splitlines() if "AITER_" not in line]
    assert lines == [
        *("csrc/ck_gemm_a8w8_blockscale/gemm_a8w8_blockscale_tune.py", "M,N,K", "16,512,7168"),
        *("csrc/ck_batched_gemm_a8w8/batched_gemm_a8w8_tune.py", "B,M,N,K", "16,3,512,7168"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "M,N,K\n3, 512, 7168\n3,512,7168",
        "\ufeffShapes\r\nk;n;m\r\n7168;512;3\r\n;;\r\n",
        "M,N,K,q_dtype_w\n3,512,7168,torch.float8_e4m3fn",
    ],
)
def test_an_untuned_table_as_people_save_it(tmp_path, text):
    found = read(tmp_path, text, name="dsv3_a8w8_blockscale_untuned_gemm (1).csv")
    assert found.layers["problem"].tolist() == [str(LINES[BLOCKSCALE])]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("untuned.csv", "M,N,K\n1,2,3", "its name must.* a8w8_blockscale_untuned_gemm.csv"),
        ("a8w8_untuned_gemm.csv", "B,M,N,K\n2,1,2,3", "a8w8_untuned_batched_gemm.csv"),
        ("a8w8_untuned_gemm.csv", "M,N,K\n1,2,3\n", "line 2: q_dtype_w is not given"),
        ("a4w4_blockscale_untuned_gemm.csv", "M,N,K\n1,2,3\n1,,3", "line 3: n is"),
        ("a4w4_blockscale_untuned_gemm.csv", "M,N,K", "no shapes"),
        ("a8w8_blockscale_tuned_gemm.csv", "M,N,K,us\n1,2,3,4", "read_timings"),
        ("bf16_untuned_gemm.csv", "M,N,K,outdtype\n1,2,3,torch.half", "no CK kernel"),
    ],
)
def test_a_table_that_gives_no_problem_says_why(tmp_path, name, text, message):
    with pytest.raises(ckx.InputError, match=message):
        read(tmp_path, text, name=name)


def test_in_a_folder_other_tables_are_passed_over(tmp_path):
    (tmp_path / "a8w8_tuned_gemm.csv").write_text("M,N,K,us\n1,2,3,4\n")
    (tmp_path / "a8w8_blockscale_untuned_gemm.csv").write_text("M,N,K\n1,2,3\n")
    assert "Passed over: a8w8_tuned_gemm.csv." in str(ckx.read_workload(tmp_path))


def test_a_table_of_sizes_and_commands_is_a_list_of_commands(tmp_path):
    found = read(tmp_path, "m,n,k,command", "1,2,3,gemm m=1 n=2 k=3", name="mine.csv")
    assert found.layers["problem"].tolist() == [str(ckx.GemmProblem(1, 2, 3))]


@pytest.mark.parametrize(
    ("end", "sizes", "is_reported"),
    [
        ("81", [5120], True),
        ("512", [5120], True),
        ("8192", [8192, 5120], True),
        ("5120", [5120] * 2, False),
    ],
)
def test_a_last_cell_that_may_be_cut_is_reported(tmp_path, end, sizes, is_reported):
    (path := tmp_path / "a8w8_blockscale_untuned_gemm.csv").write_text(
        f"M,N,K\n1,64,5120\n2,64,{end}"
    )
    found = ckx.read_workload(path)
    assert [ckx.parse_problem(text).k for text in found.layers["problem"]] == sizes
    assert any("line 3" in note for note in found.notes) == is_reported


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("a8w8_blockscale_untuned_gemm_bpreshuffle.csv", "blockscale_bpreshuffle"),
        ("a8w8_blockscale_untuned_gemm_no_preshuffle.csv", "blockscale"),
        ("a8w8_untuned_gemm_blockscale.csv", "blockscale"),
    ],
)
def test_every_word_of_a_tables_name_counts(tmp_path, name, variant):
    found = read(tmp_path, "M,N,K", "3,512,7168", name=name)
    assert found.layers["problem"].tolist() == [str(scaled("fp8", variant))]


def test_a_line_that_is_cut_anywhere_invents_no_layer(tmp_path):
    whole = miss("configs/a8w8_blockscale_bpreshuffle_tuned_gemm.csv")
    ends = range(len("[aiter] shape is M"), whole.index(".csv") + len(".csv"))
    damaged = [*(whole[:end] for end in ends), whole.replace("7168", "7,168")]
    log = tmp_path / "server.log"
    log.write_text("\n".join([whole, *damaged]))
    workload = ckx.read_workload(log)
    assert workload.layers["problem"].tolist() == [str(scaled("fp8", "blockscale_bpreshuffle"))]
    assert f"{len(damaged) - 1} more were left out" in workload.notes[0]


def test_a_failure_leads_the_conclusion_even_with_no_gpu(tmp_path):
    log = tmp_path / "server.log"
    log.write_text("gemm_a8w8_bpreshuffle failed for shape M=8, N=24, K=2048, config=None")
    assert "failed on GEMM 8x24x2048." in ckx.read_workload(log).conclusion


def test_a_batched_hit_is_a_tuned_layer(tmp_path):
    hit = (
        "[aiter] shape is {}, is tuned on cu_num = 304 in configs/{}_tuned_batched_gemm.csv, "
        "kernel name is k, splitK is 0!"
    )
    lines = hit.format(BATCH, "a8w8"), hit.format(f"{BATCH} dtype is bf16", "bf16")
    layers = read(tmp_path, *lines).layers
    expected = scaled("s8", "rowwise", 16), scaled("bf16", None, 16)
    assert dict(layers[["problem", "tuned"]].to_numpy()) == dict.fromkeys(map(str, expected), True)
