"""Answers as a notebook displays them. The databases here are made up."""

import pickle
from html import escape

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

import ck_explorer as ckx
from ck_explorer.formats.labels import short_label
from ck_explorer.report.answer import Answer
from ck_explorer.report.table import Column, Table
from tests.analysis.audit.test_audit import GONE, NAME, database, line
from tests.cli.test_commands import STEM, WIDE


def displayed(value):
    return DisplayFormatter().format(value)[0]


def some_timings(gpu="MI300X"):
    rows = ckx.load_timings().query("source == 'AMD diffusion database' and gpu == @gpu")
    return rows.query("direction == 'forward' and spatial_dim == 2")


def test_a_verdict_is_shown_with_its_whole_reason_fix_and_name(old):
    shown = displayed(ckx.support(old.find(WIDE), STEM, "MI300X"))
    for text in ("C is 3, which is not a multiple of the A vector width 8", "in_channels=8", WIDE):
        assert text in shown["text/plain"] and escape(text) in shown["text/html"]
    assert shown["text/plain"].startswith("0 of 1 ")


def test_where_none_runs_it_a_fix_is_not_crowded_out_by_the_unknown(old):
    verdicts = ckx.support(old, "gemm m=1 n=33 k=4097 data_type=bf16 layout=CRR", "MI300X")
    text = displayed(verdicts)["text/plain"]
    listed = verdicts[[each in text for each in verdicts.index]]
    assert (listed["verdict"] == "unknown").sum() == 1 and (listed["fix"] != "").any()


def test_a_funnel_has_its_whole_reasons(old):
    funnel = ckx.support_funnel(ckx.support(old, STEM, "MI300X"))
    assert funnel["reason"].str.len().max() > 50
    assert all(escape(reason) in displayed(funnel)["text/html"] for reason in funnel["reason"])


def test_lint_shows_whole_findings_and_says_when_there_are_none(old):
    sound = next(iter(old.find(WIDE, data_type="fp16")))
    clean = displayed(ckx.lint(sound, "MI300X"))["text/html"]
    assert "<p class='ckx-conclusion'>" in clean and "<table" not in clean
    findings = ckx.lint(sound.replace(MPerBlock=256, NPerBlock=256), "MI300X")
    cells = findings[["reason", "fix", "type_string"]].to_numpy().ravel()
    assert all(escape(cell) in displayed(findings)["text/html"] for cell in cells)


def test_an_audit_shows_its_counts_and_then_the_stale_entries_alone(new, tmp_path):
    found = ckx.audit(database(tmp_path, *[line(NAME)] * 30, line(GONE)), new)
    html, stale = displayed(found)["text/html"], found.iloc[-1]
    assert html.index("30 valid, 1 removed") < html.index(escape(stale["kernel"]))
    assert escape(stale["replacement"]) in html and escape(stale["reason"]) in html
    assert html.count("<tr>") == 2


QUESTIONS = {
    "support": lambda catalog: ckx.support(catalog, STEM, "MI300X"),
    "lint": lambda catalog: ckx.lint(catalog, "gfx1030"),
    "recommend": lambda catalog: ckx.recommend(STEM, some_timings(), catalog, "MI300X"),
    "gaps": lambda catalog: ckx.gaps(some_timings(), catalog),
    "prune": lambda catalog: ckx.prune(some_timings(), catalog),
    "diff": lambda catalog: ckx.diff(catalog, catalog.filter(tile_m=128)),
}


@pytest.fixture(scope="module")
def part(old):
    return old.filter(direction="forward", spatial_dim=2, layout="NHWGC")


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_answer_opens_with_its_conclusion_and_names_its_rocm(part, question):
    options = pd.describe_option(_print_desc=False)
    shown = displayed(QUESTIONS[question](part))
    conclusion = escape(shown["text/plain"].splitlines()[0])
    assert f"mathjax_ignore'><p class='ckx-conclusion'>{conclusion}</p>" in shown["text/html"]
    assert "ROCm 6.3" in shown["text/html"]
    assert pd.describe_option(_print_desc=False) == options


def test_a_comparison_names_the_kernels_of_its_regressions():
    in_ck = ckx.compare(some_timings("MI355X"), some_timings(), ck_only=True)
    worst = in_ck.regressions.iloc[0]
    html = displayed(in_ck)["text/html"]
    assert all(escape(worst[name]) in html for name in ("kernel_a", "kernel_b"))

    found = ckx.compare(some_timings("MI355X"), some_timings())
    worst = found.regressions.iloc[0]
    html = displayed(found)["text/html"]
    assert escape(worst["solver_b"]) in html
    assert escape(short_label(ckx.parse_problem(worst["problem"]))) in html


DERIVED = {
    "filtered": lambda frame: frame[frame["verdict"] == "yes"],
    "head": lambda frame: frame.head(3),
    "grouped": lambda frame: frame.groupby("rule", observed=True).first(),
    "joined": lambda frame: pd.concat([frame, frame]),
    "assigned": lambda frame: frame.assign(verdict="yes"),
    "pickled": lambda frame: pickle.loads(pickle.dumps(frame)),
}
EDITS = {
    "a cell": lambda frame: frame.loc.__setitem__((frame.index[0], "runs"), True),
    "a column": lambda frame: frame.insert(0, "mine", 1),
    "the rows": lambda frame: frame.query("verdict == 'yes'", inplace=True),
    "the order": lambda frame: frame.sort_values("verdict", inplace=True),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("change", [*DERIVED, *EDITS])
def test_a_derived_or_edited_frame_carries_no_conclusion(part, change):
    frame = ckx.support(part, STEM, "MI300X")
    conclusion = frame.summary.splitlines()[0]
    assert all(conclusion in text for text in (str(frame), *displayed(frame).values()))
    if change in EDITS:
        EDITS[change](frame)
    else:
        frame = DERIVED[change](frame)
    assert (frame.summary, frame.attrs) == (None, {})
    assert not any(conclusion in text for text in (str(frame), *displayed(frame).values()))


def test_a_filtered_result_shows_its_names_whole_and_escaped(new, tmp_path):
    found = ckx.audit(database(tmp_path, line(NAME), line(GONE)), new)
    stale = found[found["status"] != "valid"]
    name = stale["kernel"].item()
    assert len(name) > 50 and name in str(stale)
    for html in (displayed(stale)["text/html"], stale.style.to_html()):
        assert escape(name) in html and name not in html


def test_text_stays_text_in_every_place():
    text, kinds = "<img src=x> {0} &", ("heading", "prose", "code", "word", "number", "status")
    columns = [Column(text, kind, "{}", under) for kind in kinds for under in (False, True)]
    answer = Answer(text, [text, Table(text, columns, [[text] * len(columns)], text)])
    assert "<img" not in answer.html()
    assert answer.text().count(text) == len(columns) + 4


TAKERS = {
    "support": lambda given: ckx.support(given, STEM, "MI300X"),
    "sweep": lambda given: ckx.support_sweep(given, STEM, "MI300X", "batch", [1]),
    "join": lambda given: ckx.join(some_timings(), given),
    "gaps": lambda given: ckx.gaps(some_timings(), given),
    "prune": lambda given: ckx.prune(some_timings(), given).frame,
    "recommend": lambda given: ckx.recommend(STEM, some_timings().head(20), given, "MI300X"),
    "diff": lambda given: ckx.diff(given, given).unchanged,
    "lint": lambda given: ckx.lint(given, "gfx1030"),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_a_saved_file_serves_as_its_catalogue(part, taker, tmp_path):
    part.save(path := tmp_path / "mine.ckcat")
    assert TAKERS[taker](path).to_csv() == TAKERS[taker](part).to_csv()


def test_a_bundled_name_serves_as_its_catalogue(old):
    assert TAKERS["support"]("2024-10").equals(TAKERS["support"](old))
    assert ckx.lint("2024-10", "gfx1153").equals(ckx.lint(old, "gfx1153"))


@pytest.mark.parametrize("columns", [{}, {"layout": "NHWGC", "spatial_dim": 2, "dtype": "fp16"}])
def test_a_description_names_its_rocm(old, columns):
    shown = displayed(ckx.describe(WIDE, old, **columns))["text/html"]
    assert "2024-10 stands for ROCm 6.3" in shown
