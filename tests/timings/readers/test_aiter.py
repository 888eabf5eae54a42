import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.timings.schema import problem_columns
from tests.outside import shared
from tests.timings.made_up import write

pytestmark = pytest.mark.filterwarnings("error")
HEADER = "gfx,cu_num,M,N,K,libtype,splitK,us,kernelName,tflops,errRatio\n"
TABLE = (
    HEADER
    + "gfx942,304,100,1000,5000,ck,2,12.5,a8w8_blockscale_made_up,80.0,0.0\n"
    + "gfx950,256,200,1000,5000,cktile,0,20.5,a8w8_blockscale_cktile_made_up,97.56,0.0\n"
)


@pytest.fixture
def read(tmp_path):
    return lambda text: ckx.read_timings(write(tmp_path, "table.csv", text))


def test_units_and_the_split_exponent(read):
    row = read(TABLE).iloc[0]
    assert (row.time_ms, row.tflops, row.split_k, row.gpu) == (0.0125, 80, 4, "MI300X")
    assert ckx.parse_problem(row.problem) == ckx.GemmProblem(
        100, 1000, 5000, "fp8", variant="blockscale"
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        "Tuned on Tuesday,,\n\n" + TABLE + ",,,\n",
        TABLE.replace(HEADER, HEADER.upper()),
        TABLE.replace("\ngfx950", f"\n{HEADER}gfx950").rstrip(),
    ],
)
def test_tables_as_people_save_them(read, text):
    pd.testing.assert_frame_equal(read(text), read(TABLE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace(",1000,", ",1.000,"), "line 2: n is '1.000'"),
        (TABLE.replace("20.5", '"1,020.5"'), "line 3: us is '1,020.5'"),
        (TABLE.replace("20.5", "20,5"), "line 3: The row has 12 cells"),
        (TABLE.replace(",", ";").replace("20.5", "20,5"), "line 2: us is '12.5'"),
        (TABLE.replace(",", "\t").replace("20.5", "1,020"), "line 3: us is '1,020'"),
        (TABLE.replace(",100,", ",0,"), "line 2: m is '0'"),
        (TABLE.replace("tflops", "US"), "Two columns are named us"),
    ],
)
def test_an_ambiguous_table_names_the_cause(read, text, message):
    with pytest.raises(ckx.InputError, match=message):
        read(text)


def test_a_last_row_that_is_cut_short(read):
    with pytest.warns(UserWarning, match="line 3: The last row is cut short"):
        assert len(read(TABLE[:-30])) == 1


def test_all_candidates_are_a_sweep_with_failures(read):
    outcomes = [(10, 0), (-1, 0), ("inf", 0), (9, 0.5)]
    rows = "".join(
        f"gfx942,304,8,8,8,ck,0,{us},a8w8_blockscale_{at},Null,{errors}\n"
        for at, (us, errors) in enumerate(outcomes)
    )
    frame = read(HEADER + rows)
    assert frame["status"].tolist() == ["ok", "failed", "failed", "failed"]
    assert set(frame["kind"]) == {"sweep"}


def test_an_old_table_states_neither_architecture_nor_type(read):
    with pytest.warns(UserWarning, match="1 row of other back ends"):
        frame = read("cu_num,M,N,K,us,kernelName\n80,2,4,8,1,a8w8_rowwise_x\n80,3,4,8,1,_Zasm\n")
    assert frame[["gpu", "arch", "data_type"]].isna().all(axis=None)
    assert frame[["cus", "problem", "bytes", "run"]].values.tolist() == [[80, "", 64, 1]]


def test_doubtful_rates_are_kept_and_flagged(read):
    frame = read(TABLE.replace("80.0", "40.0").replace("20.5", "0.1"))
    assert frame["flag"].tolist() == ["rate contradicts time", "above peak"]
    assert frame["tflops"][0] == 80


@pytest.mark.slow
def test_the_public_tables():
    with pytest.warns(UserWarning, match="other back ends"):
        frame = ckx.read_timings(shared("measurements/aiter"))
    assert frame["status"].value_counts().to_dict() == {"ok": 44_256, "failed": 1}
    assert (frame["time_ms"].count(), frame["flag"].count()) == (44_256, 752 + 50)
    assert (frame["kernel"].nunique(), set(frame["kind"])) == (298, {"winner"})
    for _, row in frame.drop_duplicates(["source", "kernel"]).iterrows():
        expected = problem_columns(ckx.parse_problem(row.problem))
        assert all(row[key] == value for key, value in expected.items() if value is not None)
