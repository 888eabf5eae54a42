import warnings

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.timings.groups import fastest
from ck_explorer.timings.releases import newest_release, release_label
from tests.outside import shared
from tools.build_timings import select

OLD, NEW = "MIOpen system database", "MIOpen system database, ROCm 7.2"


@pytest.fixture(scope="module")
def timings():
    return ckx.load_timings()


def test_what_is_bundled(timings):
    assert len(timings) <= 20_000
    grouped = timings[(timings["source"] == OLD) & timings["kernel"].str.startswith("DeviceGroup")]
    assert grouped["direction"].value_counts().tolist() == [1397, 1179, 859]
    assert grouped["kernel"].nunique() == 287
    sweeps = timings[timings["kind"] == "sweep"]
    assert sweeps.groupby("operation", observed=True).size().to_dict() == {"conv": 310, "moe": 1728}
    assert (timings.groupby("problem", observed=True)["arch"].nunique() == 2).sum() == 625


@pytest.mark.parametrize(
    ("source", "rows", "problems", "losses"), [(OLD, 4897, 3435, 2664), (NEW, 7941, 5562, 2343)]
)
def test_where_ck_loses_in_each_system_database(timings, source, rows, problems, losses):
    system = timings[timings["source"] == source]
    best = fastest(system)
    assert (len(system), len(best)) == (rows, problems)
    assert (best["rival_ms"] < best["time_ms"]).sum() == losses


def test_the_newest_release_is_taken_unless_another_was_selected(timings):
    newest, left_out = newest_release(timings)
    assert set(timings["source"]) - set(newest["source"]) == {OLD}
    assert left_out == ("ROCm 6.3",)
    selected = timings[timings["source"] != NEW]
    assert len(newest_release(selected)[0]) == len(selected)
    assert release_label(timings[timings["source"] == NEW]) == "ROCm 7.2"


def test_each_gpu_keeps_its_own_newest_version():
    rows = pd.DataFrame(
        {
            "source": "mine",
            "arch": ["gfx942", "gfx942", "gfx942", "gfx950"],
            "cus": 304,
            "version": ["3.9.0", "3.10.0", None, "3.9.0"],
        }
    )
    newest, left_out = newest_release(rows)
    assert (newest.index.tolist(), left_out) == ([1, 2, 3], ("MIOpen 3.9.0",))


@pytest.mark.slow
def test_the_file_is_what_the_published_measurements_give(timings):
    with warnings.catch_warnings(action="ignore"):
        pd.testing.assert_frame_equal(select(shared("measurements")), timings)
