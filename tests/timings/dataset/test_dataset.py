import gzip
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.timings import storage
from ck_explorer.timings.groups import fastest
from tests.timings.made_up import SMALL, conv_log, perf, write


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(4):
        runs = [
            conv_log(replace(SMALL, batch=batch), (1 + (number * batch) % 3, 2.5, 1.5 + number))
            for batch in range(1, 4)
        ]
        write(tmp_path / "logs", f"{number}.log", "".join(runs))
    return tmp_path / "logs"


def ingest(paths, folder, **options):
    with ThreadPoolExecutor(1) as executor:
        return ckx.ingest(paths, folder, executor, progress=False, **options)


def in_order(frame):
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "string"))
    return frame.sort_values(["source", "run", "kernel"]).reset_index(drop=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.mark.slow
def test_the_data_set_holds_what_read_timings_gives(logs, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ck_explorer.parallel._QUIET_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    data = ckx.ingest(logs, tmp_path / "set", gpu="MI300X")
    assert re.search(r"Reading: .* \d/4 .* files/s", capsys.readouterr().err)
    assert (data.rows, len(data.added)) == (48, 4)
    direct = ckx.read_timings(logs, gpu="MI300X")
    pd.testing.assert_frame_equal(in_order(ckx.read_timings(data.folder)), in_order(direct))


def test_nothing_is_added_twice(logs):
    first = ingest(logs, logs / "set")
    write(logs, "copy.gz", gzip.compress((logs / "0.log").read_bytes()))
    again = ingest(logs, logs / "set")
    assert (again.rows, again.added, len(again.skipped)) == (first.rows, (), 5)


def test_a_log_that_changed_adds_its_new_rows_and_loses_none(tmp_path):
    ingest(write(tmp_path, "run.log", conv_log()), tmp_path / "set")
    grown = conv_log() + conv_log(times=(3.0, 4.0))
    assert ingest(write(tmp_path, "run.log", grown), tmp_path / "set").rows == 6
    ingest(write(tmp_path, "run.log", conv_log(times=(7.0, 8.0))), tmp_path / "set")
    assert sorted(ckx.read_timings(tmp_path / "set")["time_ms"].dropna()) == [0.25, 0.5, 3, 4, 7, 8]


def test_bad_files_are_reported_and_stop_nothing(logs, tmp_path):
    bad = write(logs, "bad.csv", "kernel,time_ms\nA,fast\n")
    with pytest.warns(UserWarning, match="bad.csv, line 2"):
        data = ingest([logs, tmp_path / "absent"], tmp_path / "set")
    assert (set(data.errors), data.rows) == ({bad, tmp_path / "absent"}, 48)
    assert (len(data.added), data.skipped) == (4, ())
    assert all(error in str(data) for error in data.errors.values())


def test_a_folder_that_is_not_ours_is_left_alone(logs, tmp_path):
    with pytest.raises(ckx.InputError, match="holds other files"):
        ingest(logs, logs)
    with pytest.raises(ckx.InputError, match="Cannot make the folder"):
        ingest(logs, logs / "0.log")
    with pytest.raises(ckx.InputError, match="get_executor"):
        ckx.ingest(logs, tmp_path / "set", executor=4)
    write(ingest([], tmp_path / "set").folder, "_ck_explorer.json", '{"version": 4}')
    with pytest.raises(ckx.InputError, match="does not state version 1"):
        ckx.read_timings(tmp_path / "set")


@pytest.mark.skipif(os.name != "posix", reason="kills a process group")
@pytest.mark.slow
def test_a_killed_run_leaves_a_readable_data_set_and_resumes(tmp_path):
    logs, folder = tmp_path / "logs", tmp_path / "set"
    logs.mkdir()
    for number in range(40):
        write(logs, f"{number}.log", conv_log(times=(1.0 + number, 0.5)))
    code = "import sys, ck_explorer; ck_explorer.ingest(*sys.argv[1:], progress=False)"
    with subprocess.Popen(
        [sys.executable, "-c", code, logs, folder], start_new_session=True
    ) as run:
        while not list(folder.glob("part-*")) and run.poll() is None:
            time.sleep(0.002)
        os.killpg(run.pid, signal.SIGKILL)
    done = len(ckx.read_timings(folder)) // 3
    resumed = ingest(logs, folder)
    assert (len(resumed.skipped), len(resumed.added), resumed.rows) == (done, 40 - done, 120)
    assert done > 0


@pytest.mark.slow
def test_dask_gives_the_same_data_set(logs, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        remote = ckx.ingest(logs, tmp_path / "dask", client.get_executor(), progress=False)
    assert remote.rows == 48
    assert contents(remote.folder) == contents(ingest(logs, tmp_path / "local").folder)


def test_the_best_rows_are_those_of_the_whole_frame(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_GROUP_ROWS", 5)
    data = ingest(logs, tmp_path / "set")
    best, expected = data.best(), fastest(ckx.read_timings(logs))
    assert set(best["kind"]) == {"winner"}
    assert dict(zip(best["problem"], best["time_ms"], strict=True)) == dict(
        zip(expected["problem"], expected["time_ms"], strict=True)
    )


def test_the_heat_maps_numbers_are_those_of_the_whole_frame(tmp_path, old):
    kernels = (
        old.filter(family="grouped_conv", direction="forward")
        .instances["type_string"]
        .unique()[:12]
    )
    for file in range(3):
        lines = []
        for batch in range(1, 5):
            problem = replace(SMALL, batch=batch)
            lines.append(problem.to_ckprofiler())
            lines += [
                perf(problem, 1 + (at * 37 + batch * 11 + file * 53) % 101, k)
                for at, k in enumerate(kernels)
            ]
        write(tmp_path, f"{file}.log", "\n".join(lines) + "\n")
    reduced = ingest(tmp_path / "*.log", tmp_path / "set").best_by_tile(old)
    whole = ckx.join(ckx.read_timings(tmp_path / "*.log"), old)
    assert len(reduced) < len(whole) / 3
    for metric in ("wins", "relative", "tflops"):
        ours, theirs = (
            pd.DataFrame(ckx.plots.tile_heatmap(f, metric).data[0].z) for f in (reduced, whole)
        )
        pd.testing.assert_frame_equal(ours, theirs)


def test_a_flipped_bit_anywhere_in_a_part_is_an_error_that_names_it(logs, tmp_path):
    (part,) = storage.parts(ingest(logs / "0.log", tmp_path / "set").folder)
    data, chance = part.read_bytes(), random.Random(3)
    marks = [found.start() for found in re.finditer(b"ck_explorer|crc32", data)]
    for at in [*chance.sample(range(len(data)), 150), *marks, 0, len(data) - 1]:
        part.write_bytes(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
        with pytest.raises(ckx.InputError, match=part.name):
            storage.load(part)
    with pytest.raises(ckx.InputError, match=part.name):
        ingest(logs / "1.log", tmp_path / "set")


@pytest.mark.parametrize("lose", [Path.unlink, lambda part: part.write_bytes(b"")])
@pytest.mark.filterwarnings("ignore:.*was empty")
def test_a_lost_part_is_made_again(logs, tmp_path, lose):
    lose(storage.parts(ingest(logs, tmp_path / "set").folder)[1])
    again = ingest(logs, tmp_path / "set")
    assert (again.rows, again.added) == (48, (logs / "1.log",))


def _ingest_and_count(logs, folder, rows):
    rows.value = ckx.ingest(logs, folder, progress=False).rows


@pytest.mark.slow
def test_a_daemon_process_can_ingest(logs, tmp_path):
    context = multiprocessing.get_context("spawn")
    rows = context.Value("i")
    process = context.Process(target=_ingest_and_count, args=(logs, tmp_path / "set", rows))
    process.daemon = True
    process.start()
    process.join()
    assert rows.value == 48


def test_two_runs_at_once_add_each_file_once(logs, tmp_path):
    folder = ingest([], tmp_path / "set").folder
    with ThreadPoolExecutor(2) as both:
        results = list(both.map(ingest, [logs] * 2, [folder] * 2))
    assert sorted(len(each.added) for each in results) == [0, 4]
    assert (results[0].rows, list(folder.glob(".*"))) == (48, [])


def test_a_data_set_of_format_1_grows_and_knows_its_rows(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "saved/timings-1", tmp_path / "set")
    before, files = ckx.read_timings(folder), contents(folder)
    assert before[["rival", "rival_ms", "rival_tile"]].isna().all(axis=None)
    before.to_csv(tmp_path / "export.csv")
    assert ingest(tmp_path / "export.csv", folder).added == ()
    assert contents(folder) == files
    assert ingest(write(tmp_path, "run.log", conv_log()), folder).rows == 4 + 3
    after = ckx.read_timings(folder)
    after = after[after["source"] != str(tmp_path / "run.log")]
    pd.testing.assert_frame_equal(
        in_order(after).drop(columns="source"), in_order(before).drop(columns="source")
    )
    assert '"version": 3' in (folder / storage.MANIFEST).read_text()


@pytest.mark.parametrize("saved", ["timings-history-1", "timings-history-2"])
def test_an_old_data_set_that_grows_loses_its_absolute_paths_and_nothing_else(tmp_path, saved):
    folder = shutil.copytree(Path(__file__).parents[2] / "saved" / saved, tmp_path / "set")
    old_parts = storage.parts(folder)
    before = pd.concat(map(storage.load, old_parts))
    assert before["source"].str.startswith("/").all()
    ingest(write(tmp_path, "new.csv", "kernel,time_ms\nNew,123.5\n"), folder)
    after = pd.concat(map(storage.load, old_parts))
    pd.testing.assert_frame_equal(after.drop(columns="source"), before.drop(columns="source"))
    renamed = set(zip(before["source"], after["source"], strict=True))
    assert len(renamed) == before["source"].nunique() == after["source"].nunique()
    stored = pd.concat(map(pd.read_parquet, old_parts)).to_csv()
    for old, new in renamed:
        old_folder, _, name = old.rpartition("/")
        assert re.fullmatch(f"[0-9a-f]{{12}}/{re.escape(name)}", new)
        assert f"{old_folder}/" not in stored


def test_an_old_source_that_is_no_path_stays_as_it_is(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "saved/timings-2", tmp_path / "set")
    (part,) = storage.parts(folder)
    before = storage.load(part)
    ingest(write(tmp_path, "run.log", conv_log()), folder)
    pd.testing.assert_frame_equal(in_order(storage.load(part)), in_order(before))


def test_a_data_set_holds_no_more_of_a_path_than_was_typed(tmp_path, monkeypatch):
    home = tmp_path / "private-name"
    home.mkdir()
    write(home, "sweep.log", conv_log())
    write(home, "t.csv", "kernel,time_ms\nA,1\n")
    monkeypatch.chdir(home)
    monkeypatch.setenv("HOME", str(home))
    data = ingest(["sweep.log", "~/*.csv"], "set")
    assert set(ckx.read_timings("set")["source"]) == {"sweep.log", "~/t.csv"}
    stored = pd.concat(pd.read_parquet(part) for part in storage.parts(data.folder))
    assert "private-name" not in stored.to_csv() + str(data)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_latin_1(tmp_path):
    folder = tmp_path / os.fsdecode(b"mesur\xe9")
    folder.mkdir()
    data = ingest(write(folder, "run.log", conv_log()), folder / "set")
    assert data.rows == len(ckx.read_timings(folder)) == 3
    assert data.best()["source"].item().endswith(r"mesur\xe9/run.log")


def test_a_data_set_of_format_3_opens_whole():
    saved = Path(__file__).parents[2] / "saved"
    rows = ckx.read_timings(saved / "timings-3")
    assert rows["operation"].tolist() == ["conv", "conv", "gemm", "moe"]
    assert rows["version"].dropna().tolist() == ["3.5.1", "3.5.2"]
    assert (rows["stage"].iloc[-1], rows["time_ms"].iloc[-1]) == (1, 0.0367483)
    assert [ckx.parse_problem(text).flop for text in rows["problem"]] == rows["flop"].tolist()
