import gzip
import sqlite3
import warnings
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings

import ck_explorer as ckx
from ck_explorer.formats.miopen_keys import perf_key
from ck_explorer.io.source import Source
from ck_explorer.timings.readers.find_keys import key_columns
from ck_explorer.timings.readers.perf_db import KEY_COLUMNS, read_perf_db
from ck_explorer.timings.schema import problem_columns
from tests.formats.test_problem_text import convolutions
from tests.outside import shared
from tests.timings.made_up import SMALL, name, write

pytestmark = pytest.mark.filterwarnings("error")
PROBLEM = replace(SMALL, stride=(2, 1), direction="backward_weight", layout="NCHW")
SOLVER = "ConvHipImplicitGemmGroupWrwXdlops"
FIND = f"{PROBLEM}=Other:0.125,0,algorithm;{SOLVER}:0.5,64,algorithm\n"
PERF = f"{perf_key(PROBLEM)}=Other:1,2;{SOLVER}:{name()}+16\n"
EXPECTED = [[str(PROBLEM), name(), 16, 0.5, True, "winner"]]
SHOWN = ["problem", "kernel", "split_k", "time_ms", "includes_transposes", "kind"]


def pair(folder, find=FIND, perf=PERF, base="gfx942130"):
    return write(folder, f"{base}.HIP.fdb.txt", find), write(folder, f"{base}.db.txt", perf)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.rstrip(),
    ],
)
def test_a_pair_as_it_is_saved(tmp_path, change):
    frame = ckx.read_timings(*pair(tmp_path, change(FIND), change(PERF)))
    assert frame[SHOWN].values.tolist() == EXPECTED


def test_one_problem_has_one_text_whatever_the_keys_spelling(tmp_path):
    frame = ckx.read_timings(*pair(tmp_path, FIND.replace("NCHW", "NCHW-NCHW-NCHW")))
    assert frame[SHOWN].values.tolist() == EXPECTED


def test_tf32_has_keys_and_a_peak_of_its_own(tmp_path):
    find = FIND.replace("FP16", "FP32").replace("_g2=", "_g2_cxTF32=")
    row = ckx.read_timings(*pair(tmp_path, find, PERF.replace("FP16xW", "FP32xWxTF32"))).iloc[0]
    assert ckx.parse_problem(row.problem) == replace(PROBLEM, data_type="tf32")
    assert row.peak_share == row.tflops / 653.7


def test_the_old_find_db_form(tmp_path):
    old = f"{PROBLEM}=miopenConvolutionBwdWeightsAlgoImplicitGEMM:{SOLVER},0.5,64,a,<unused>\n"
    assert ckx.read_timings(*pair(tmp_path, old))[SHOWN].values.tolist() == EXPECTED


def test_a_sqlite_perf_db_is_left_untouched(tmp_path):
    path = tmp_path / "gfx942130_1.1.0.udb"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute(f"CREATE TABLE config (id, {KEY_COLUMNS})")
        database.execute("CREATE TABLE perf_db (id, solver, config, params)")
        database.execute(f"INSERT INTO config VALUES (7{', ?' * 24})", perf_key(PROBLEM).split("x"))
        database.execute("INSERT INTO perf_db VALUES (1, ?, 7, ?)", (SOLVER, f"{name()}+16"))
    write(tmp_path, "gfx942130.HIP.3_1.ufdb.txt", FIND)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert ckx.read_timings(tmp_path)[SHOWN].values.tolist() == EXPECTED
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("base", "label", "cus"),
    [
        ("gfx90878", "MI100", 120),
        ("gfx90a68", "MI210", 104),
        ("gfx1100_48", "RX 7900 XTX", 96),
        ("gfx120140", "RX 9070 XT", 64),
        ("gfx942_38", "gfx942 (38 CUs)", 38),
    ],
)
def test_the_file_name_states_the_gpu(tmp_path, base, label, cus):
    row = ckx.read_timings(*pair(tmp_path, base=base)).iloc[0]
    assert (row.gpu, row.cus) == (label, cus)


def test_renamed_files_pair_by_content(tmp_path):
    frame = ckx.read_timings(write(tmp_path, "b", PERF), write(tmp_path, "a", FIND))
    assert frame[SHOWN].values.tolist() == EXPECTED
    assert frame["gpu"].isna().all()


def test_a_perf_db_alone_names_the_other_half(tmp_path):
    with pytest.raises(ckx.InputError, match="Give its find-db"):
        ckx.read_timings(pair(tmp_path)[1])


def test_a_find_db_alone_has_times_and_rivals_but_no_kernels():
    with pytest.warns(UserWarning, match="perf-db"):
        frame = ckx.read_timings(shared("faults/inputs/13_db"))
    assert frame["kernel"].isna().all()
    assert (frame["time_ms"] / frame["rival_ms"]).round(6).tolist() == [3.0, 0.5]
    assert frame[["version", "build"]].values.tolist() == [["3.5.2", "0123abcd"]] * 2


def test_all_problems_adds_those_with_no_named_ck_kernel(tmp_path):
    no_ck = f"{replace(PROBLEM, batch=9)}=Gemm:0.75,0,a;Naive:9,0,a\n"
    files = pair(tmp_path, FIND + no_ck + FIND.replace("FP16", "BF16"))
    frame = ckx.read_timings(*files, all_problems=True)
    assert frame["status"].tolist() == ["ok", "untimed", "ok"]
    assert frame["kernel"].notna().tolist() == [True, False, False]
    assert frame["rival_ms"].tolist() == [0.125, 0.75, 0.125]
    assert frame["time_ms"].fillna(0).tolist() == [0.5, 0, 0.5]


def test_a_pair_beside_its_compressed_copy_counts_once(tmp_path):
    for file in pair(tmp_path):
        write(tmp_path, f"{file.name}.gz", gzip.compress(file.read_bytes()))
    assert ckx.read_timings(tmp_path)[SHOWN].values.tolist() == EXPECTED


def test_files_of_two_versions_do_not_pair(tmp_path):
    write(tmp_path, "gfx942130.HIP.3_1.ufdb.txt", FIND)
    write(tmp_path, "gfx942130.HIP.3_2.udb.txt", PERF)
    with pytest.raises(ckx.InputError, match="does not pair with"):
        ckx.read_timings(tmp_path)


@pytest.mark.parametrize(
    ("find", "perf", "message"),
    [
        (FIND + FIND[:-15], PERF, "line 2: Entries that are cut short"),
        (FIND + FIND.replace("-14-", "-99-"), PERF, "line 2: Left out 1 CK time.*output size"),
        (FIND + "rubbish\n", PERF, "line 2: Lines that are not"),
        (FIND + FIND.replace("FP16", "BF16"), PERF, "names no instance"),
        (FIND, PERF + PERF[:-9], "line 2: An instance name is cut short"),
    ],
)
def test_damage_is_reported_and_the_rest_is_read(tmp_path, find, perf, message):
    with pytest.warns(UserWarning, match=message):
        assert ckx.read_timings(*pair(tmp_path, find, perf))[SHOWN].values.tolist() == EXPECTED


def test_a_pair_with_no_ck_solver_is_empty(tmp_path):
    with pytest.warns(UserWarning, match="no timings of CK"):
        assert ckx.read_timings(
            *pair(tmp_path, *(t.replace(SOLVER, "X").replace("Device", "Y") for t in (FIND, PERF)))
        ).empty


def test_an_entry_knows_its_bytes(tmp_path):
    database = read_perf_db(
        Source(write(tmp_path, "db", "\ufeff\r\n" + PERF.replace("\n", "\r\n")))
    )
    entry = database.entries.iloc[0]
    assert database.data[entry.start : entry.end].decode() == f"{SOLVER}:{name()}+16"
    assert entry.line == 2


@settings(deadline=None, max_examples=40)
@given(convolutions())
def test_columns_of_keys_agree_with_single_problems(problem):
    found = key_columns(pa.array([str(problem)], pa.large_string()))
    assert len(found) == str(problem)[0].isdigit()
    for _, row in found.iterrows():
        expected = problem_columns(problem) | {"perf_key": perf_key(problem)}
        assert row.dropna().to_dict() == {
            key: value for key, value in expected.items() if value is not None
        }


def test_the_public_databases():
    def read(pattern):
        with warnings.catch_warnings(action="ignore"):
            return ckx.read_timings(shared("measurements") / pattern)

    users = read("amd-diffusion-userdb/*db.txt")
    assert users["arch"].value_counts().to_dict() == {"gfx942": 874, "gfx950": 875}
    assert len(read("miopen-sqlite-gfx942")) == 36
    older = read("amd-diffusion-userdb/older")
    assert len(older) == 723
    assert pd.concat([users, older])["time_ms"].notna().all()


ASSEMBLY = "ConvAsmImplicitGemmGTCDynamicWrwXdlopsNHWC"


@pytest.mark.parametrize(
    ("others", "rival"),
    [
        (f"Gemm:0,0,a;{ASSEMBLY}:0.25,0,a;Naive:9,0,a;", [ASSEMBLY, 0.25, "64x256x32"]),
        (f"{ASSEMBLY}:2,0,a;ConvWinoRageRxS<2-3>:1,0,a;", ["ConvWinoRageRxS<2-3>", 1, None]),
        ("ConvCkIgemmFwdV6r1DlopsNchw:0.1,0,a;Gemm:-1,0,a;", [None] * 3),
    ],
)
def test_the_rival_is_the_fastest_timed_solver_that_is_not_cks(tmp_path, others, rival):
    find = f"{replace(PROBLEM, batch=9)}=Gemm:0.01,0,a\n{PROBLEM}={others}{SOLVER}:0.5,64,a\n"
    perf = PERF.replace("Other:1,2", f"{ASSEMBLY}:wrw,nhwc,fp16,0,0,64,256,32,{'1,' * 9}2,0,1[2]")
    row = ckx.read_timings(*pair(tmp_path, find, perf)).iloc[0]
    assert [None if pd.isna(v) else v for v in (row.rival, row.rival_ms, row.rival_tile)] == rival
    assert row.rival_splits_k is (np.True_ if rival[2] else pd.NA)


def test_the_rivals_of_a_newer_miopen():
    frame = ckx.read_timings(shared("measurements/amd-diffusion-3.6") / "*.txt")
    assert (len(frame), (frame["rival_ms"] < frame["time_ms"]).sum()) == (599, 208)
