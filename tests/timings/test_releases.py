"""System databases state no version, and are kept apart all the same. The times are synthetic."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_explorer as ckx
from ck_explorer.timings.releases import newest_release, release_of_rows

ENTRY = (
    "64-32-32-3x3-64-32-32-{}-1x1-1x1-1x1-0-NHWC-NHWC-NHWC-FP16-F="
    "ConvHipImplicitGemmGroupFwdXdlops:{},0,miopenConvolutionFwdAlgoImplicitGEMM\n"
)
SMALL, LARGE = "b/gfx942130.HIP.fdb.txt", "a/gfx942130.HIP.fdb.txt"
OTHER_GPU = "b/gfx90a68.HIP.fdb.txt"
TIMES = {SMALL: [0.1], LARGE: [0.19, 0.4], OTHER_GPU: [0.7]}

pytestmark = pytest.mark.filterwarnings("ignore:.*perf-db")


@pytest.fixture(autouse=True)
def databases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, times in TIMES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        entries = [ENTRY.format(batch, time) for batch, time in enumerate(times, start=1)]
        (tmp_path / name).write_text("".join(entries), encoding="utf-8")


@pytest.mark.parametrize("folders", ["ab", "ba"])
def test_one_system_database_of_each_gpu_counts_and_the_other_is_named(folders):
    timings = ckx.read_timings(*folders)
    rows, left_out = newest_release(timings)
    assert (sorted(rows["time_ms"]), left_out) == ([0.19, 0.4, 0.7], (SMALL,))
    assert set(release_of_rows(timings).dropna()) == {SMALL, LARGE}
    assert timings["version"].isna().all()


def test_databases_of_different_gpus_stay_whole():
    rows, left_out = newest_release(ckx.read_timings("b"))
    assert (len(rows), left_out) == (2, ())


def test_a_data_set_keeps_the_best_rows_of_each_system_database():
    with ThreadPoolExecutor(1) as executor:
        data = ckx.ingest(["a", "b"], "set", executor, progress=False)
    assert sorted(data.best()["time_ms"]) == [0.1, 0.19, 0.4, 0.7]
