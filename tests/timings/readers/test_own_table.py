import pandas as pd
import pyarrow.parquet as pq
import pytest

import ck_explorer as ckx
from ck_explorer.timings import storage
from tests.outside import shared
from tests.timings.made_up import SMALL, write

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_what_pandas_saves_reads_back(tmp_path, form):
    timings = ckx.load_timings().iloc[::7].reset_index(drop=True)
    getattr(timings, f"to_{form}")(tmp_path / "saved")
    again = ckx.read_timings(tmp_path / "saved")
    pd.testing.assert_frame_equal(again, timings, check_categorical=False)


def test_a_few_typed_columns_are_enough(tmp_path):
    command = SMALL.to_miopen_driver().replace("-F 1", "-F 0")
    text = f'Kernel,Time ms,GPU,Problem,Direction,Commit\nA,0.5,mi325x,"{command}",FWD,abc\n'
    row = ckx.read_timings(write(tmp_path, "mine.csv", text)).iloc[0]
    assert (row.problem, row.tflops, row.kind) == (str(SMALL), SMALL.flop / 0.5e9, "winner")
    assert (row.gpu, row.arch, row.gpu_assumed, row.commit) == ("MI325X", "gfx942", False, "abc")


def test_an_unknown_product_keeps_its_name_and_has_no_peak(tmp_path):
    text = "kernel,time_ms,gpu,gemm_m,gemm_n,gemm_k,data_type\nA,1,Lab card,1000,1000,1000,half\n"
    row = ckx.read_timings(write(tmp_path, "mine.csv", text)).iloc[0]
    assert (row.gpu, row.tflops, row.data_type) == ("Lab card", 2, "fp16")
    assert pd.isna(row.peak_share)


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("status", "fine", "line 2: Unknown status 'fine'"),
        ("problem", "what", "line 2: 'what' is not a problem"),
        ("problem,data_type", f"{SMALL},bf16", "what its problem has, fp16"),
        ("gpu,arch", "MI300X,gfx950", "but arch is gfx950"),
        ("split_k", "2.5", "a whole number"),
    ],
)
def test_a_bad_cell_names_its_line(tmp_path, columns, cells, message):
    with pytest.raises(ckx.InputError, match=message):
        ckx.read_timings(write(tmp_path, "t", f"kernel,time_ms,{columns}\nA,1,{cells}\n"))


def test_parquet_that_cannot_be_read(tmp_path):
    table = pq.read_table(storage.BUNDLED).slice(0, 1)
    pq.write_table(
        table.replace_schema_metadata({"ck_explorer.timings.version": "9"}), tmp_path / "new"
    )
    pq.write_table(table.select(["kernel"]), tmp_path / "narrow")
    write(tmp_path, "cut", storage.BUNDLED.read_bytes()[:999])
    for file, message in {
        "new": "version 9",
        "narrow": "needs the columns",
        "cut": "damaged",
    }.items():
        with pytest.raises(ckx.InputError, match=message):
            ckx.read_timings(tmp_path / file)


def test_a_row_that_starts_with_a_hash_is_no_comment(tmp_path):
    assert len(ckx.read_timings(shared("faults/inputs/hash_rows.csv"))) == 3
    text = "gemm_m,kernel,time_ms\n# a comment\n#N/A,A,1\n1.6E+01,B,2\n"
    assert ckx.read_timings(write(tmp_path, "t.csv", text))["gemm_m"].tolist() == [pd.NA, 16]


@pytest.mark.parametrize("cell", ["#16", "1.65E+01", "1.2E+05"])
def test_a_whole_number_that_cannot_be_read_or_was_rounded_is_reported(tmp_path, cell):
    with pytest.raises(ckx.InputError, match="line 2"):
        ckx.read_timings(write(tmp_path, "t.csv", f"gemm_m,kernel,time_ms\n{cell},A,1\n"))


def test_a_short_row_that_starts_with_a_hash_is_reported(tmp_path):
    text = "note,kernel,time_ms,a,b,c,d\n#1,A,1\n#2,B,2,,,,\n"
    with pytest.warns(UserWarning, match="line 2"):
        assert len(ckx.read_timings(write(tmp_path, "t.csv", text))) == 1
