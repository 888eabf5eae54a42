from dataclasses import replace

import pytest

import ck_explorer as ckx
from tests.timings.made_up import SMALL, name, write

pytestmark = pytest.mark.filterwarnings("error")
WEIGHT = replace(SMALL, direction="backward_weight")
OPENING = [
    "MIOpen(HIP): Info [get_device_name] Raw device name: gfx942:sramecc+:xnack-",
    "MIOpen(HIP): Command [LogCmdFindConvolution] ./bin/"
    + SMALL.to_miopen_driver().replace("-F 1", "-F 0"),
    "MIOpen(HIP): Info [FindSolutionImpl] Starting search: ConvHipImplicitGemmGroupWrwXdlops, e",
]
SEARCH = "MIOpen(HIP): Trace [GenericSearch] "
DONE = f"{SEARCH}Done: 3/1/3, best #2 0.24 {name(256)}+8"


def candidate(index, ms, config):
    counts = f"##(n_current, n_failed, n_runs_total):  {index}/0/3"
    return f"{SEARCH}{counts} elapsed_time: {ms}, best_time: 3.40282e+38, {config}"


def read(folder, *lines):
    return ckx.read_timings(write(folder, "log", "\n".join(lines) + "\n"))


def test_level_7_is_a_sweep(tmp_path):
    frame = read(
        tmp_path,
        *OPENING,
        candidate(0, 0.5, f"{name(64)}+1"),
        f"{SEARCH}#0/0/3 0.49 < 3.40282e+38 {name(64)}+1",
        candidate(1, 0.5, f"{name(128)}+2"),
        f"{SEARCH}#1 (3)  Failed rc=1",
        candidate(2, 0.25, f"{name(256)}+8"),
        DONE,
    )
    assert frame["status"].tolist() == ["ok", "failed", "ok"]
    assert frame["split_k"].tolist() == [1, 2, 8]
    assert {*frame["problem"], *frame["kind"], *frame["gpu"]} == {str(WEIGHT), "sweep", "MI300X"}


def test_a_lower_level_has_the_winner_and_counts_other_solvers(tmp_path):
    with pytest.warns(UserWarning, match="1 searches of solvers that do not use CK"):
        frame = read(tmp_path, DONE, f"{SEARCH}Done: 9/0/9, best #4 0.1 fwd,nhwc,256")
    assert frame[["time_ms", "kind", "problem"]].values.tolist() == [[0.24, "winner", ""]]


def test_a_find_db_key_states_the_problem_too(tmp_path):
    frame = read(tmp_path, f"Info2 [FindRecord] Looking for key {WEIGHT} in f", OPENING[2], DONE)
    assert frame["problem"].tolist() == [str(WEIGHT)]


def test_a_search_that_is_cut_short(tmp_path):
    with pytest.warns(UserWarning, match="line 4: A search is cut short"):
        assert len(read(tmp_path, *OPENING, candidate(0, 0.5, name()))) == 1
