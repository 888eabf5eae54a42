"""A data set holds each measurement once. All times here are synthetic."""

import bz2
import gzip
import os
import random
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import pytest

import ck_explorer as ckx
from tests.timings.dataset.test_dataset import ingest
from tests.timings.made_up import SMALL, conv_log, name, perf, write
from tests.timings.readers.test_ckprofiler import WEIGHT, WEIGHT_NAME, gemm_log
from tests.timings.readers.test_miopen_db import FIND, PERF, pair
from tests.timings.readers.test_miopen_log import DONE, OPENING, candidate

TABLE = "kernel,time_ms,gpu,data_type\nA,0.5,MI300X,fp16\n"
SAVED = Path(__file__).parents[1] / "saved"
UNSPLIT_TABLE = "gfx,cu_num,M,N,K,splitK,us,kernelName\n" + "".join(
    f"gfx942,304,{m},512,7168,{exponent},{m}.5,a8w8_blockscale_bpreshuffle_made_up\n"
    for m, exponent in ((16, 0), (32, 2), (64, 3))
)


def held(folder, *columns):
    rows = ckx.read_timings(folder)[list(columns)].astype(object)
    return sorted(rows.where(rows.notna(), None).values.tolist(), key=str)


def whole_files(chance):
    """One file of each kind. Times repeat, but one in each run or row tells files apart."""
    serial = iter(range(1001, 9999, 7))

    def fresh():
        return next(serial) / 1000

    def sweep():
        problem = replace(SMALL, batch=chance.choice([1, 2]))
        return conv_log(problem, (fresh(), 0.5), command=chance.random() < 0.7)

    def split_sweep():
        results = [perf(WEIGHT, fresh(), WEIGHT_NAME, f", SplitK {k}") for k in (1, 16, 128)]
        return "\n".join([WEIGHT.to_ckprofiler(), *results, f"Fail info: {WEIGHT_NAME}", ""])

    def gemm():
        lines = gemm_log(ckx.GemmProblem(64, 128, 256), "f16", fresh())
        return "\n".join([*lines, ""])

    def search():
        rows = [candidate(at, fresh(), f"{name(64 << at)}+{16 << at}") for at in range(2)]
        return "\n".join([*OPENING, *rows, DONE, ""])

    def table(columns):
        cells = {"kernel": "Kernel16", "gpu": "MI300X", "split_k": 128, "gemm_k": 7168}
        rows = [cells | {"time_ms": fresh()} for _ in range(4)]
        rows += [rows[0], rows[1] | {"gpu": "MI325X"}]
        lines = [columns, *([str(row[column]) for column in columns] for row in rows)]
        return "".join(",".join(line) + "\n" for line in lines)

    kinds = [sweep, sweep, split_sweep, gemm]
    logs = ["".join(chance.choice(kinds)() for _ in range(3)) for _ in range(2)]
    columns = ["kernel", "time_ms", "gpu", "split_k", "gemm_k"]
    tables = [table(chance.sample(columns, len(columns))) for _ in range(2)]
    return [text.encode() for text in (*logs, search() + search(), *tables)]


def grow_and_ingest(chance, wholes, sizes, tmp_path, steps, ingest=ingest):
    """Let files grow, move and be copied, ingest them now and then, and return all of them."""
    folder, files = tmp_path / "set", []
    for step in range(steps):
        which = chance.randrange(len(wholes))
        action = chance.choice(["grow", "grow", "grow", "copy set", "ingest old"])
        if action == "grow":
            sizes[which] += chance.randrange(len(wholes[which]) // 2)
            pack = chance.choice([bytes, gzip.compress, bz2.compress])
            # Under its old name or a new one, which leaves a stale copy behind.
            place = f"{which}-{chance.choice([0, step])}"
            files.append(write(tmp_path, place, pack(wholes[which][: sizes[which]])))
            if chance.random() < 0.7:
                ingest(files[-1], folder)
        elif action == "copy set" and folder.exists():
            files.append(shutil.copytree(folder, tmp_path / f"set-{step}"))
        elif files:
            ingest(chance.sample(files, min(2, len(files))), folder)
    return files


def check_history(chance, wholes, tmp_path, steps):
    folder = tmp_path / "set"
    files = grow_and_ingest(chance, wholes, [0] * len(wholes), tmp_path, steps)
    finals = [write(tmp_path, f"final-{at}", text) for at, text in enumerate(wholes)]
    ingest(chance.sample(finals, len(finals)), folder)
    columns = ("kernel", "time_ms", "split_k", "status", "problem", "gpu", "gemm_k", "data_type")
    expected = sorted((row for file in finals for row in held(file, *columns, "flag")), key=str)
    assert held(folder, *columns, "flag") == expected
    ingest(files, folder)
    assert held(folder, *columns, "flag") == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("CK_HISTORIES", "3"))))
def test_any_history_of_files_leaves_each_measurement_once(tmp_path, seed):
    chance = random.Random(seed)
    check_history(chance, whole_files(chance), tmp_path, steps=25)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("seed", "steps"),
    [(0, 0), *(pytest.param(seed, 25, marks=pytest.mark.slow) for seed in (1, 2, 4, 8, 9))],
)
def test_a_history_that_an_earlier_release_began(tmp_path, version, seed, steps):
    """That release ingested the files of `timings-history-files` as they grew and moved."""
    shutil.copytree(SAVED / f"timings-history-{version}", tmp_path / "set")
    wholes = [file.read_bytes() for file in sorted((SAVED / "timings-history-files").iterdir())]
    check_history(random.Random(seed), wholes, tmp_path, steps)


@pytest.mark.parametrize("saved", ["timings-splits-1", "timings-splits-2"])
def test_a_split_that_the_first_release_misread_makes_no_second_row(tmp_path, saved):
    """Release 1 ingested the table. In the second data set, release 2 then doubled two rows."""
    folder = shutil.copytree(SAVED / saved, tmp_path / "set")
    ingest(write(tmp_path, "tuned.csv", UNSPLIT_TABLE), folder)
    assert held(folder, "gemm_m", "split_k", "flag") == [[m, 1, None] for m in (16, 32, 64)]


def test_a_log_that_grew_and_was_packed_elsewhere(tmp_path):
    ingest(write(tmp_path, "run.log", conv_log()), tmp_path / "set")
    grown = gzip.compress((conv_log() + conv_log(times=(3.0, 4.0))).encode())
    data = ingest(write(tmp_path, "old.gz", grown), tmp_path / "set")
    assert (data.rows, len(list(data.folder.glob("part-*")))) == (6, 1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kept", [slice(1, None), slice(6, None), slice(5, 8)])
def test_a_log_that_lost_lines_adds_nothing_to_the_whole_one(tmp_path, kept, order):
    text = conv_log(times=(0.25, 0.5, 0.75))
    whole = write(tmp_path, "whole", text)
    part = write(tmp_path, "part", "".join(text.splitlines(keepends=True)[kept]))
    for file in (whole, part)[::order]:
        ingest(file, tmp_path / "set")
    assert held(tmp_path / "set", "problem", "time_ms") == held(whole, "problem", "time_ms")


def test_equal_times_on_another_problem_are_no_excerpt(tmp_path):
    ingest(write(tmp_path, "a", conv_log()), tmp_path / "set")
    lines = conv_log(replace(SMALL, batch=8)).splitlines(keepends=True)[5:]
    assert ingest(write(tmp_path, "b", "".join(lines)), tmp_path / "set").rows == 6


@pytest.mark.parametrize("export", ["to_csv", "to_parquet"])
def test_an_export_of_the_data_set_adds_nothing(tmp_path, export):
    files = [write(tmp_path, "run.log", conv_log()), *pair(tmp_path)]
    data = ingest(files, tmp_path / "set", gpu="MI325X")
    getattr(ckx.read_timings(data.folder), export)(tmp_path / "all")
    getattr(data.best(), export)(tmp_path / "best")
    again = ingest([tmp_path / "all", tmp_path / "best"], data.folder)
    assert (again.rows, again.added) == (4, ())


def test_a_data_set_among_its_sources_is_read_once(tmp_path):
    gone = write(tmp_path, "gone.log", conv_log(times=(7.0, 8.0)))
    ingest([gone, write(tmp_path, "run.log", conv_log())], tmp_path / "set", gpu="MI300X")
    gone.unlink()
    for paths in (tmp_path, tmp_path / "**", tmp_path / "set/**", tmp_path / "set/*"):
        assert held(paths, "gpu") == [["MI300X"]] * 6
    shutil.copytree(tmp_path / "set", tmp_path / "backup")
    assert len(ckx.read_timings(tmp_path)) == 6


@pytest.mark.parametrize("row", ["A,0.5,MI325X,fp16", "A,0.5,MI300X,bf16", "A,0.5,MI300X,fp16"])
def test_an_appended_row_is_kept_however_like_an_old_one(tmp_path, row):
    ingest(write(tmp_path, "t.csv", TABLE.rstrip()), tmp_path / "set")
    assert ingest(write(tmp_path, "t.csv", TABLE + row), tmp_path / "set").rows == 2


def test_another_files_row_of_another_gpu_is_kept(tmp_path):
    ingest(write(tmp_path, "a.csv", TABLE), tmp_path / "set")
    with pytest.warns(UserWarning, match="only in the GPU. Both are kept"):
        ingest(write(tmp_path, "b.csv", TABLE.replace("300", "325")), tmp_path / "set")
    assert held(tmp_path / "set", "gpu") == [["MI300X"], ["MI325X"]]


@pytest.mark.parametrize("text", [conv_log(times=(1.0,)), "kernel,time_ms\nA,1\nB,2\n"])
def test_the_last_gpu_that_was_given_labels_the_rows(tmp_path, text):
    file, folder = write(tmp_path, "file", text), tmp_path / "set"
    ingest(file, folder)
    assert ingest(file, folder, gpu="MI300X").added == (file,)
    for old, new in (("MI300X", "MI355X"), ("MI355X", "MI300X")):
        with pytest.warns(UserWarning, match=f"Relabelled 2 rows from {old} to {new}"):
            ingest(file, folder, gpu=new)
        assert ingest(file, folder).skipped == (file,)
        assert held(folder, "gpu") == [[new]] * 2


def test_a_label_that_a_file_corrects_replaces_the_old_one(tmp_path):
    files = [write(tmp_path, "t.csv", TABLE), *pair(tmp_path)]
    ingest(files, tmp_path / "set")
    files = [
        write(tmp_path, "t.csv", TABLE.replace("300", "325")),
        *pair(tmp_path, base="gfx942e4"),
    ]
    with pytest.warns(UserWarning, match="Relabelled 1 row"):
        ingest(files, tmp_path / "set")
    assert held(tmp_path / "set", "gpu") == [["MI300A"], ["MI325X"]]


def test_a_label_is_not_lost_when_the_log_grows(tmp_path):
    ingest(write(tmp_path, "log", conv_log()), tmp_path / "set", gpu="MI300X")
    with pytest.warns(UserWarning, match="Give gpu= to label the new ones"):
        ingest(write(tmp_path, "log", conv_log() + conv_log(times=(3.0,))), tmp_path / "set")
    assert held(tmp_path / "set", "gpu") == [["MI300X"]] * 3 + [[None]] * 2


@pytest.mark.parametrize(
    ("start", "end", "column", "value"),
    [
        ("kernel,time_ms\nA,0.1", "25\n", "time_ms", 0.125),
        ("kernel,time_ms\nA,0.", "25\n", "time_ms", 0.25),
        ("kernel,time_ms\nA,1.5", "e-05\n", "time_ms", 1.5e-5),
        ("kernel,time_ms,gpu\nA,1,MI250", "X\n", "gpu", "MI250X"),
        ("kernel,time_ms,problem\nA,1,gemm m=8 n=8 k=71", "68 data_type=bf16", "gemm_k", 7168),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Relabelled")
def test_a_whole_line_replaces_its_first_half(tmp_path, start, end, column, value):
    for text in (start, start + end):
        ingest(write(tmp_path, "t.csv", text), tmp_path / "set")
    assert held(tmp_path / "set", column) == [[value]]


def test_a_database_that_was_cut_gains_its_split_and_its_rival(tmp_path):
    first = FIND.rstrip().replace("Other:0.125,0,algorithm;", "")
    with warnings.catch_warnings(action="ignore"):
        ingest(pair(tmp_path, first, PERF[:-2]), tmp_path / "set")
    ingest(pair(tmp_path, f"{first}\n", PERF), tmp_path / "set")
    assert held(tmp_path / "set", "split_k", "rival") == [[16, None]]
    ingest(pair(tmp_path), tmp_path / "set")
    assert held(tmp_path / "set", "split_k", "rival") == [[16, "Other"]]


def test_a_last_row_with_no_newline_is_not_taken_for_another_files(tmp_path):
    for at, row in enumerate(["A,0.5", "A,0.7", "B,0.5"]):
        data = ingest(write(tmp_path, str(at), f"kernel,time_ms\n{row}"), tmp_path / "set")
    assert data.rows == 3


ROWS = "kernel,time_ms,problem\nA,{},gemm m=8 n=8 k=8\nB,0.5,gemm m=8 n=8 k=8\n"


@pytest.mark.filterwarnings("ignore:.*superseded")
@pytest.mark.slow
def test_a_corrected_time_counts_and_the_typo_is_kept_as_superseded(tmp_path):
    folder = tmp_path / "set"
    stale = write(tmp_path, "backup.csv", ROWS.format(0.09))
    ingest(write(tmp_path, "t.csv", ROWS.format(0.09)), folder)
    corrected = write(tmp_path, "t.csv", ROWS.format(0.9))
    expected = [[0.09, "superseded"], [0.5, None], [0.9, None]]
    assert held([corrected, folder], "time_ms", "flag") == expected
    for file in (corrected, stale):
        assert ingest(file, folder).best()["kernel"].tolist() == ["B"]
        assert held(folder, "time_ms", "flag") == expected

    ingest(write(tmp_path, "t.csv", ROWS.format(0.09)), folder)
    assert held(folder, "time_ms", "flag") == [[0.09, None], [0.5, None], [0.9, "superseded"]]


@pytest.mark.parametrize(("typo", "right"), [("A,", "C,"), ("m=8", "m=16")])
def test_a_corrected_name_or_problem_supersedes_its_row_in_a_moved_file(tmp_path, typo, right):
    ingest(write(tmp_path, "t.csv", ROWS.format(0.9)), tmp_path / "set")
    (tmp_path / "moved").mkdir()
    moved = write(tmp_path / "moved", "t.csv", ROWS.format(0.9).replace(typo, right, 1))
    with pytest.warns(UserWarning, match="superseded"):
        ingest(moved, tmp_path / "set")
    assert held(tmp_path / "set", "time_ms", "flag") == [
        [0.5, None],
        [0.9, "superseded"],
        [0.9, None],
    ]


def test_other_files_and_other_problems_supersede_nothing(tmp_path, monkeypatch):
    for place, time in (("one", 1), ("two", 2)):
        (tmp_path / place).mkdir()
        monkeypatch.chdir(tmp_path / place)
        ingest(write(Path(), "t.csv", f"kernel,time_ms\nA,{time}\n"), tmp_path / "set")
    ingest(write(Path(), "t.csv", "kernel,time_ms\nB,3\n"), tmp_path / "set")
    assert held(tmp_path / "set", "time_ms", "flag") == [[1, None], [2, None], [3, None]]


@pytest.mark.filterwarnings("ignore:.*names no instances")
@pytest.mark.parametrize("order", [1, -1])
def test_a_find_db_alone_adds_nothing_to_its_pair(tmp_path, order):
    find, perf = pair(tmp_path)
    for files in ([find], [find, perf])[::order]:
        ingest(files, tmp_path / "set")
    assert held(tmp_path / "set", "kernel", "flag") == [[name(), None]]


def test_two_versions_of_miopen_measure_apart(tmp_path):
    for version in ("3_5_2", "3_6_0"):
        write(tmp_path, f"gfx942130.HIP.{version}_abc.ufdb.txt", f"# {version}\n{FIND}")
        write(tmp_path, f"gfx942130.HIP.{version}_abc.udb.txt", PERF)
    data = ingest(tmp_path / "gfx*", tmp_path / "set")
    assert data.best()["version"].tolist() == ["3.5.2", "3.6.0"]


def test_tables_of_one_name_that_share_only_refusals_are_two_measurements(tmp_path):
    for time in (1, 2):
        (tmp_path / str(time)).mkdir()
        text = f"kernel,time_ms,status\nA,{time},ok\nB,,unsupported\n"
        ingest(write(tmp_path / str(time), "results.csv", text), tmp_path / "set")
    assert ckx.read_timings(tmp_path / "set")["flag"].isna().all()


@pytest.mark.filterwarnings("ignore:.*superseded")
def test_a_database_that_was_tuned_again_supersedes_its_old_winner(tmp_path):
    ingest(pair(tmp_path), tmp_path / "set")
    files = pair(tmp_path, FIND.replace(":0.5,", ":0.75,"), PERF.replace(name(), name(64)))
    assert ingest(files, tmp_path / "set").best()["kernel"].tolist() == [name(64)]
