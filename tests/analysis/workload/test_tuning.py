"""aiter's look-up, and the script that tunes what it misses. Made-up times say so."""

import os
import re
import subprocess
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.api.workload import export_files, workload_of_problems
from ck_explorer.formats.aiter import FAMILY_BY_PREFIX, MOE, rounded_ms
from ck_explorer.formats.aiter_tables import TunedShapes, duplicates, read_configs, read_tuned_table
from ck_explorer.formats.problem_text import parse_problems
from ck_explorer.io.columns import concat
from ck_explorer.io.source import Source
from ck_explorer.model.gpus import find_gpu
from tests.outside import shared, tree

BLOCKSCALE = FAMILY_BY_PREFIX["a8w8_blockscale"]
HEADER = "gfx,cu_num,M,N,K,libtype,us,kernelName\n"
MOE_KEY = (
    "4096,512,288,8,ActivationType.Gelu,torch.bfloat16,torch.float8_e4m3fnuz,"
    "torch.float8_e4m3fnuz,QuantType.per_1x128,1,0"
)
# This stands in for a tuner: it gives each row of its input a GPU and a made-up time.
FAKE_TUNER = """#!/bin/sh
[ "$1" = -c ] && exit 1
awk '{ print (NR == 1 ? "gfx,cu_num," $0 ",us," name : "gfx942,304," $0 ",1,k") }' \
    name="$(case $1 in *moe*) echo kernelName1 ;; *) echo kernelName ;; esac)" "$3" > "$5"
"""


def sample(name, **options):
    return ckx.read_workload(shared(f"faults/inputs/{name}"), **options)


def exported(workload, name):
    return pd.read_csv(StringIO(export_files(workload)[name]()))


@pytest.fixture
def configs(tmp_path):
    folder = tmp_path / "aiter" / "configs"
    (folder / "model_configs").mkdir(parents=True)
    tables = {
        "a8w8_blockscale_tuned_gemm.csv": HEADER + "gfx942,304,32,3584,7168,asm,1,k\n",
        "model_configs/x_a8w8_blockscale_tuned_gemm.csv": HEADER + "gfx942,304,512,64,64,ck,1,k\n",
        "model_configs/a8w8_blockscale_tuned_gemm_untuned.csv": HEADER
        + "gfx942,304,1,1,1,ck,1,k\n",
        "tuned_fmoe.csv": f"cu_num,{','.join(MOE.columns)},us,kernelName1\n304,64,{MOE_KEY},1,k\n",
    }
    for name, text in tables.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("m", "n", "expected"),
    [
        (1, 64, [1, 16, 1]),
        (256, 64, [256, 256, 256]),
        (257, 64, [257, 288, 512]),
        (1025, 64, [1025, 1088, 2048]),
        (8200, 4096, [8200, 8320, 16384]),
        (8200, 4097, [8200, 8320, 8192]),
    ],
)
def test_m_is_rounded_as_aiter_does(m, n, expected):
    assert rounded_ms(BLOCKSCALE, m, n) == expected


def test_the_look_up_needs_the_gpu_and_takes_any_back_end(configs):
    shapes = TunedShapes(read_configs(configs))

    def find(m, n, k, gpu="MI300X"):
        return shapes.find(BLOCKSCALE.problem(m, n, k), find_gpu(gpu))

    assert [find(m, 3584, 7168) for m in (16, 17, 32, 33)] == [None, 32, 32, None]
    assert (find(300, 64, 64), find(300, 64, 64, "MI308X"), find(1, 1, 1)) == (512, None, None)
    # An MoE row also serves another activation.
    for tokens, expected in ((33, 64), (32, None)):
        stage = ckx.MoeProblem(tokens, 4096, 512, 288, 8, 2, "fp8", variant="per_1x128")
        assert shapes.find(stage, find_gpu("MI300X")) == expected


def test_most_shapes_of_an_untuned_table_are_tuned():
    name = "aiter/configs/model_configs/a8w8_blockscale_untuned_gemm_ds_v3.csv"
    path = tree("aiter-2026-08") / name
    layers = ckx.read_workload(path, gpu="MI300X").layers
    assert len(layers) == 99 and layers["tuned"].sum() >= 85


def test_an_untuned_table_is_no_evidence_of_a_miss(tmp_path):
    (path := tmp_path / "a8w8_blockscale_untuned_gemm.csv").write_text(
        "M,N,K\n9,512,7168\n9,640,128\n"
    )
    assert ckx.read_workload(path).layers["tuned"].isna().all()
    assert ckx.read_workload(path).advice.empty
    found = ckx.read_workload(path, gpu="MI300X")
    assert found.layers["tuned"].tolist() == [True, False] and "aiter-2026-08" in found.conclusion
    assert exported(found, path.name).values.tolist() == [[16, 640, 128]]


def test_given_timings_are_the_tables_of_their_family(tmp_path):
    (path := tmp_path / "a8w8_blockscale_untuned_gemm.csv").write_text(
        "M,N,K\n9,512,7168\n9,2048,4096\n"
    )
    timings = shared("faults/inputs/14_a8w8_blockscale_tuned_gemm.csv")
    found = ckx.read_workload(path, gpu="MI300X", timings=timings)
    assert found.layers["tuned"].tolist() == [True, False] and "timings" in found.conclusion
    assert ckx.read_workload(path, gpu="MI300X", timings=ckx.load_timings()).layers["tuned"][1]


def test_a_servers_log_gives_its_gpu_its_gemms_and_both_moe_stages():
    found = sample("server.log")
    assert found.gpu == "MI300X" and "bf16 GEMM (1 line)" in found.notes[0]
    assert found.layers["operation"].value_counts().to_dict() == {"moe": 4, "gemm": 2}
    assert found.layers.query("tuned")["layer"].tolist() == ["GEMM 16384x2112x7168"]
    assert "tuned elsewhere" in set(found.advice["kind"])
    assert exported(found, "untuned_fmoe.csv")["token"].tolist() == [16384, 64]


def test_the_moe_table_reads_back(tmp_path):
    found = sample("moe_only.log")
    found.export(tmp_path / "untuned_fmoe.csv")
    again = ckx.read_workload(tmp_path / "untuned_fmoe.csv")
    assert again.layers["problem"].tolist() == found.layers["problem"].tolist()
    line = shared("faults/inputs/moe_only.log").read_text().splitlines()[0]
    pasted = workload_of_problems(parse_problems(line), "MI300X")
    assert exported(pasted, "untuned_fmoe.csv")["token"].tolist() == [64]


def test_a_hit_is_a_tuned_layer_also_in_the_older_form_of_the_key(tmp_path):
    key = "304, 64, 4096, 512, 288, 8, <ActivationType.Silu: 0>, 'torch.bfloat16', "
    key += "'torch.bfloat16', 'torch.bfloat16', <QuantType.No: 0>, True, False"
    (path := tmp_path / "server.log").write_text(
        f"[aiter] [fused_moe] using 2stage (kernelName1='a', kernelName2='b') for ({key})\n"
        "[aiter] shape is M:9, N:640, K:128, found padded_M: 16, N:640, K:128 is tuned on cu_num = "
        "304 in /tmp/a8w8_blockscale_tuned_gemm.csv , kernel name is k!\n"
    )
    assert ckx.read_workload(path).layers["tuned"].tolist() == [True] * 3


def test_look_ups_are_no_launches_and_share_rows():
    found = sample("03_probe.log", gpu="MI300X")
    assert found.layers["calls"].isna().all() and "1 weight shape at 77 sizes" in found.conclusion
    rows = exported(found, "a8w8_bpreshuffle_untuned_gemm.csv")["M"]
    asked = {ckx.parse_problem(text).m for text in found.layers["problem"]}
    assert set(rows) == {rounded_ms(BLOCKSCALE, m, 10240)[1] for m in asked} and len(rows) == 34


def test_the_error_line_is_a_problem_and_the_int8_line_is_none():
    found = sample("10_aiter_error.txt", gpu="MI300X")
    expected = ckx.GemmProblem(4096, 24, 2048, "fp8", variant="bpreshuffle")
    assert found.layers[["problem", "runnable"]].values.tolist() == [[str(expected), 0]]
    with pytest.raises(ckx.InputError, match="int8 assembly GEMM"):
        sample("int8_asm.log")
    assert sample("09_aiter_line.txt", gpu="MI300X").layers["runnable"].item() == 218


def test_the_preshuffled_tuner_tries_split_k():
    assert "--preshuffle --splitK" in sample("shuffled.log").tuning_script()


def run_script(workload, folder):
    """Run it beside `folder/aiter`, and return the tables of each setting that it prints."""
    (folder / "python3").write_text(FAKE_TUNER)
    (folder / "python3").chmod(0o755)
    path = {"PATH": f"{folder}:{os.environ['PATH']}"}
    script = workload.tuning_script()
    output = subprocess.check_output(["sh"], input=script, cwd=folder, env=path, text=True)
    return {
        name: files.split(":") for name, files in re.findall(r"(AITER_CONFIG_\w+)=(.*)", output)
    }


def merged(files):
    return concat([read_tuned_table(Source(Path(each))) for each in files])


def test_the_script_drops_rows_that_the_servers_own_aiter_has(configs, tmp_path):
    before = {path: path.read_bytes() for path in configs.rglob("*.csv")}
    settings = run_script(sample("server.log"), tmp_path)
    assert {path: path.read_bytes() for path in configs.rglob("*.csv")} == before
    gemms, moe = merged(settings[BLOCKSCALE.variable]), merged(settings["AITER_CONFIG_FMOE"])
    assert gemms["m"].tolist() == [32, 512] and not duplicates(gemms).any()
    assert moe["m"].tolist() == [16384, 64, 64] and not duplicates(moe).any()


def test_the_tuners_table_merges_with_aiters_own_without_a_duplicate(tmp_path):
    (tmp_path / "aiter").symlink_to(tree("aiter-2026-08") / "aiter")
    logs = [shared(f"faults/inputs/{name}.log") for name in ("server", "shuffled", "03_probe")]
    workload = ckx.read_workload(logs)
    settings = run_script(workload, tmp_path)
    assert len(settings) == 5
    for files in settings.values():
        assert len(files) > 1 and not duplicates(merged(files)).any()
        new = read_tuned_table(Source(Path(files[0])))
        # No row had to be dropped, since the look-up left the tuned ones out.
        assert len(new) == len(pd.read_csv(files[0].replace("tuned_", "untuned_")))
