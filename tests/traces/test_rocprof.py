"""One synthetic run in each of rocprof's formats."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.traces.loader import read_traces
from tests.outside import shared

NAME, START = "void gemm<1, 2>(float*, int)", 1_508_780_270_085_955_001
HEADER = (
    '"Kind","Agent_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp",'
    '"LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count",'
    '"Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z",'
    '"Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n'
)
ROW = (
    f'"KERNEL_DISPATCH","Agent 2","{NAME}",9,{START},{START + 2501},'
    "1024,16,64,8,32,256,1,1,1024,3,1\n"
)
EXPECTED = {
    **{"kernel": NAME, "correlation": 9, "time_ms": 0.002501, "workgroups": 12, "block_size": 256},
    **{"lds_bytes": 1024, "scratch_bytes": 16, "vgprs": 64, "agprs": 8, "sgprs": 32},
}


def as_csv(folder):
    (folder / "1_agent_info.csv").write_text(
        "Agent_Type,Cu_Count,Name,Product_Name\n"
        'CPU,96,EPYC,EPYC\nGPU,304,gfx942,"AMD Instinct MI325X"\n'
    )
    (path := folder / "1_kernel_trace.csv").write_text(HEADER + ROW)
    return path


def as_json(folder):
    info = {
        "kernel_id": 4,
        "agent_id": {"handle": 2},
        "group_segment_size": 1024,
        "private_segment_size": 16,
    }
    info |= {"grid_size": {"x": 1024, "y": 3, "z": 1}, "workgroup_size": {"x": 256, "y": 1, "z": 1}}
    dispatch = {"start_timestamp": START, "end_timestamp": START + 2501, "dispatch_info": info}
    counts = {"arch_vgpr_count": 64, "accum_vgpr_count": 8, "sgpr_count": 32}
    agent = {
        "id": {"handle": 2},
        "name": "gfx942",
        "product_name": "AMD Instinct MI325X",
        "cu_count": 304,
    }
    process = {
        "agents": [agent, agent | {"id": {"handle": 3}, "product_name": "AMD Instinct MI300X"}],
        "kernel_symbols": [{"kernel_id": 4, "kernel_name": NAME, **counts}],
        "buffer_records": {"kernel_dispatch": [dispatch | {"correlation_id": {"internal": 9}}]},
    }
    (path := folder / "1_results.json").write_text(json.dumps({"rocprofiler-sdk-tool": [process]}))
    return path


def as_rocpd(folder, registers="vgpr_count"):
    row = {"name": NAME, "stack_id": 9, "start": START, "end": START + 2501, "lds_size": 1024}
    row |= {"scratch_size": 16, registers: 64, "accum_vgpr_count": 8, "sgpr_count": 32}
    row |= {"grid_x": 1024, "grid_y": 3, "grid_z": 1, "grid_size_x": 4}
    row |= {"workgroup_x": 256, "workgroup_y": 1, "workgroup_z": 1}
    agent = {
        "type": "GPU",
        "name": "gfx942",
        "product_name": "AMD Instinct MI325X",
        "extdata": '{"cu_count": 304}',
    }
    with closing(sqlite3.connect(path := folder / "1_results?.db")) as database:
        pd.DataFrame([row]).to_sql("rocpd_kernel_dispatch_0a1", database)
        pd.DataFrame([agent]).to_sql("rocpd_info_agent", database)
        database.execute("CREATE VIEW kernels AS SELECT * FROM rocpd_kernel_dispatch_0a1")
    return path


@pytest.mark.parametrize(
    "write", [as_csv, as_json, as_rocpd, lambda f: as_rocpd(f, "arch_vgpr_count")]
)
def test_each_format_gives_the_same_dispatch(tmp_path, write):
    trace = read_traces([write(tmp_path)])
    assert trace.events[list(EXPECTED)].to_dict("records") == [EXPECTED]
    assert [gpu.name for gpu in trace.devices] == ["MI325X"]


def test_a_run_in_several_formats_counts_once(tmp_path):
    for write in (as_csv, as_json, as_rocpd):
        write(tmp_path)
    trace = read_traces([tmp_path])
    assert len(trace.events) == 1 and len(trace.files) == 3


@pytest.mark.parametrize(
    "text",
    [
        "Index,KernelName,grd,wgr,lds,scr,BeginNs,EndNs\r\n0,k.kd,3072,256,1024,0,1000,3501\r\n",
        "Dispatch_Id,Kernel_Name,Grid_Size,Workgroup_Size,LDS_Block_Size,Counter_Name,Start_Timestamp,End_Timestamp\n"
        "1,k,3072,256,1024,SQ_WAVES,1000,3501\n1,k,3072,256,1024,GRBM_COUNT,1000,3501\n",
        "\ufeffMy run\n" + (HEADER + ROW.replace(NAME, "k") + "," * 16 + "\n\n").replace(",", ";"),
    ],
)
def test_other_tables_of_dispatches(tmp_path, text):
    (path := tmp_path / "results.csv").write_bytes(text.encode())
    events = read_traces([path]).events
    assert events[["time_ms", "workgroups", "lds_bytes"]].values.tolist() == [[0.002501, 12, 1024]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROW + ROW[:70], "cut short"),
        (HEADER + ROW.replace(str(START), "1.51E+18"), "spreadsheet"),
        (HEADER + ROW.replace(str(START + 2501), "5"), "ends before it starts"),
        ("Name,Calls,TotalDurationNs,AverageNs\nhipMalloc,1,5,5\n", "kernel_stats.csv"),
        ('{"rocprofiler-sdk-tool": [{"agents": [', "cut short"),
        ("SQLite format 3\0" + "x" * 200, "rocpd"),
    ],
)
def test_a_damaged_file_names_the_cause(tmp_path, text, message):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(ckx.InputError, match=message):
        read_traces([path])


def test_a_table_with_no_dispatch_says_how_to_record_some(tmp_path):
    (path := tmp_path / "empty.csv").write_text(HEADER)
    assert "--kernel-trace" in str(ckx.read_workload(path))


def test_a_real_run_gives_all_its_dispatches():
    workload = ckx.read_workload(shared("measurements/traces/rocprofv3_no_ck.json.gz"))
    assert len(workload.launches) == 43_915 and workload.layers.empty
    assert workload.launches[["vgprs", "lds_bytes", "scratch_bytes"]].notna().all(axis=None)
    assert workload.gpu == "MI350X" and "ck" not in set(workload.ops["library"])


def test_filler_lines_are_skipped_and_a_lost_column_is_named(tmp_path):
    (path := tmp_path / "trace.csv").write_text(f"```csv\n{HEADER}{ROW}  \n{ROW}```\n")
    assert read_traces([path]).events["kernel"].tolist() == [NAME, NAME]
    path.write_text(HEADER.replace("End_", "") + ROW)
    with pytest.raises(ckx.InputError, match="but lacks end_timestamp"):
        read_traces([path])


@pytest.mark.parametrize(
    ("name", "calls", "time_ms", "ck_share"),
    [
        ("faults/inputs/05_results.json", 2, 0.022, 1),
        ("faults/inputs/06_pmc_perf.csv", 2, 0.020, 1),
        ("faults/inputs/11_run_kernel_stats.csv", 40, 4, 0.75),
        ("faults/inputs/12_trace.rpd", 2, 0.042, 1),
        ("faults/inputs/counters", 1, 1, 0),
        ("measurements/rocprof-v1/results.json.gz", 12, 0.07168, 1),
        ("measurements/rocprof-v1/results.*", 12, 0.07168, 1),
        ("measurements/rocprof-v1/pmc_perf.csv.gz", 15, 0.114, 0.785),
    ],
)
def test_the_other_formats_give_their_totals(name, calls, time_ms, ck_share):
    folder, _, pattern = name.rpartition("/")
    ops = ckx.read_workload(shared(folder) / pattern).ops
    found = ops["calls"].sum(), ops["time_ms"].sum(), ops.query("library == 'ck'")["share"].sum()
    assert found == pytest.approx((calls, time_ms, ck_share), rel=2e-3)


def test_joined_tables_are_each_read_under_their_own_header(tmp_path):
    old = "Index,KernelName,BeginNs,EndNs\n0,k,1000,2000\n"
    (path := tmp_path / "all.csv").write_text(HEADER + ROW + HEADER + ROW + old)
    assert read_traces([path]).events["time_ms"].tolist() == [0.002501, 0.002501, 0.001]


def test_the_totals_of_other_things_are_no_kernels(tmp_path):
    as_csv(tmp_path)
    for name, row in (("domain", "KERNEL_DISPATCH"), ("marker_api", "step"), ("kernel", NAME)):
        text = f'Name,Calls,TotalDurationNs\n"{row}",1,2501\n'
        (tmp_path / f"1_{name}_stats.csv").write_text(text)
    assert read_traces([tmp_path]).events["kernel"].tolist() == [NAME]


def test_a_spreadsheets_row_of_sums_is_no_kernel(tmp_path):
    (path := tmp_path / "stats.csv").write_text("Name;Calls;TotalDurationNs\nk;2;50\nTotal;2;50\n")
    assert read_traces([path]).events["calls"].tolist() == [2]


def test_a_database_under_an_unusual_path(tmp_path):
    (folder := tmp_path / "caf\udce9 #1 100%").mkdir()
    as_rocpd(tmp_path).rename(folder / "run.db")
    assert len(read_traces([f"/{folder}/run.db"]).events) == 1


def test_one_dispatch_that_ends_before_it_starts_costs_only_itself(tmp_path):
    path = tmp_path / "kernel_trace.csv"
    path.write_text(HEADER + ROW.replace(str(START + 2501), "5") + ROW)
    workload = ckx.read_workload(path)
    assert workload.launches["time_ms"].tolist() == [0.002501]
    assert "Dispatch 1 " in workload.notes[0]
