"""Editing a frame that the package returned changes no answer."""

from contextlib import suppress

import ipywidgets
import pandas as pd
import pytest

import ck_explorer as ckx
from tests.analysis.audit.test_audit import NAME, database, line
from tests.traces.synthetic import TRANSPOSE, Recorder, convolution

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")
PROBLEM = ckx.ConvProblem(8, 64, 64, (56, 56), 3)


def spoil(frame):
    """Through every handle that pandas gives: the arrays, the axes, and the frame itself."""
    if len(frame):
        labels = [frame.index.array] if frame.index.name == "id" else []
        for array in (*(frame[name].array for name in frame), *labels):
            with suppress(ValueError, TypeError):  # It is read-only.
                array[:] = array[len(frame) - 1]
    frame.index.name = frame.columns.name = "spoilt"
    frame.sort_index(ascending=False, inplace=True)
    frame.drop(index=frame.index[:1], columns=frame.columns[:-1], inplace=True)
    frame.attrs.clear()


def frames_of(result):
    if isinstance(result, pd.DataFrame):
        return [result]
    inherited = dir(ipywidgets.DOMWidget)
    names = [name for name in dir(result) if not name.startswith("_") and name not in inherited]
    members = [getattr(result, name) for name in names]
    return [member for member in members if isinstance(member, pd.DataFrame)]


def picture(result):
    texts = [frame.to_csv() for frame in frames_of(result)]
    return texts if isinstance(result, pd.DataFrame) else [repr(result), *texts]


def saved(catalog, folder):
    catalog.save(folder / "saved")
    return ckx.load_catalog(folder / "saved")


def timings():
    return ckx.load_timings().query("gpu == 'MI300X'").head(60)


QUESTIONS = {
    "filter": lambda catalog, _: catalog.filter(tile_m=128),
    "find": lambda catalog, _: catalog.find(NAME),
    "members": lambda catalog, _: (len(catalog), repr(catalog), next(iter(catalog))),
    "save": saved,
    "describe": lambda catalog, _: ckx.describe(next(iter(catalog)).type_string, catalog),
    "support": lambda catalog, _: ckx.support(catalog, PROBLEM, "MI300X"),
    "sweep": lambda catalog, _: ckx.support_sweep(catalog, PROBLEM, "MI300X", "batch", [1, 2]),
    "lint": lambda catalog, _: ckx.lint(catalog, "gfx1100"),
    "join": lambda catalog, _: ckx.join(timings(), catalog),
    "diff": lambda catalog, _: ckx.diff(catalog, catalog.filter(tile_m=128)),
    "prune": lambda catalog, _: ckx.prune(timings(), catalog),
    "gaps": lambda catalog, _: ckx.gaps(timings(), catalog),
    "recommend": lambda catalog, _: ckx.recommend(PROBLEM, timings(), catalog, "MI300X"),
    "audit": lambda catalog, folder: ckx.audit(database(folder, line(NAME)), catalog),
    "explore": lambda catalog, _: ckx.explore(catalog, timings()),
    "workload": lambda catalog, folder: ckx.read_workload(
        Recorder().op(convolution(), TRANSPOSE).save(folder / "trace"), catalog=catalog
    ),
    "timings": lambda *_: ckx.load_timings(),
}


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_answer_is_the_same_after_its_inputs_and_results_are_edited(question, tmp_path):
    def some():
        whole = ckx.load_catalog("2024-10")
        part = whole.filter(spatial_dim=2, layout="NHWGC", data_type="fp16")
        for frame in frames_of(whole):
            spoil(frame)
        return part

    ask, catalog = QUESTIONS[question], some()
    result = ask(catalog, tmp_path)
    before = picture(result)
    for frame in (*frames_of(result), *frames_of(catalog)):
        spoil(frame)
    assert isinstance(result, pd.DataFrame) or repr(result) == before[0]
    assert picture(ask(catalog, tmp_path)) == before
    assert picture(ask(some(), tmp_path)) == before


def test_an_open_explorer_does_not_follow_the_frames_that_it_took_or_gave():
    catalog, given = ckx.load_catalog("2024-10"), timings()
    explorer = ckx.explore(catalog, given)
    before = picture(explorer)
    for frame in (given, *frames_of(catalog), *frames_of(explorer)):
        spoil(frame)
    explorer.set_filter(direction="forward")
    explorer.set_filter()
    assert picture(explorer) == before
