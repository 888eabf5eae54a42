import json
from dataclasses import replace

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.analysis.why import Change, Tally
from ck_explorer.api.support import explain_support
from ck_explorer.cli import main
from ck_explorer.model.fix import Fix
from ck_explorer.report.support import support_answer

STEM = "MIOpenDriver convfp16 -n 64 -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1"
SCALED = "gemm m=48 n=7168 k=2048 data_type=fp8 variant=blockscale"
SPLIT = "ckProfiler gemm_universal 1 1 0 1 0 1 256 256 320 320 320 256 8"


def running(catalog, problem, split_k=None):
    return ckx.support(catalog, problem, "MI300X", split_k)["runs"].sum()


def test_the_split_k_is_the_one_that_the_command_states(old, capsys):
    assert (running(old, SPLIT), running(old, SPLIT, 8)) == (155, 155)
    assert running(old, SPLIT, 1) > 700
    main(["why", SPLIT, "--gpu", "MI300X", "--catalog", "2024-10", "--format", "json"])
    assert sum(row["runs"] is True for row in json.loads(capsys.readouterr().out)) == 155


def test_a_change_counts_every_instance_that_it_gains(new):
    found = explain_support(new.filter(family="grouped_conv"), STEM, "MI300X")
    tried = {str(change.fix): change.after for change in found.tried_changes()}
    assert [tried[f"in_channels={size}"] for size in (4, 8)] == [9, 145]
    assert found.changes == [Change(Fix({"in_channels": 8}), before=5, after=145)]
    assert "in_channels=8" in support_answer(found).conclusion


def test_no_change_is_advised_where_many_instances_run(old):
    found = explain_support(old, ckx.ConvProblem(32, 128, 128, (28, 28), 1), "MI300X")
    assert found.tally.runs > 100
    assert found.table.fixes
    assert found.changes == []


@pytest.mark.parametrize(
    ("problem", "split_k"),
    [
        (ckx.GemmProblem(250, 250, 100, layout="RRR"), 1),
        (ckx.GemmProblem(256, 256, 64), 8),
        (ckx.ConvProblem(2, 6, 10, (7, 7), 3, direction="wrw"), 4),
    ],
)
def test_the_count_after_a_change_is_that_of_the_changed_problem(old, problem, split_k):
    found = explain_support(old, problem, "MI300X", split_k)
    assert found.changes
    for change in found.changes:
        sizes = dict(change.fix.changes)
        split = sizes.pop("split_k", split_k)
        assert change.before == running(old, problem, split_k)
        assert change.after == running(old, replace(problem, **sizes), split)


def test_unknown_is_not_reported_as_no(new, capsys):
    tally = explain_support(new, SCALED, "MI300X").tally
    assert (tally.runs, tally.refused, tally.none_can_run) == (0, 0, False)
    assert main(["why", SCALED, "--gpu", "MI300X", "--catalog", "2026-05"]) == 0
    first_line = capsys.readouterr().out.splitlines()[0]
    assert "unknown" in first_line
    assert not first_line.startswith("0 of")


def test_each_instance_is_counted_once():
    statuses = ["runs", "unknown", "refused", "empty kernel", "does not compile"]
    statuses += ["needs DL_KERNELS", "not built", "not built", "other signature"]
    tally = Tally.of(pd.DataFrame({"status": statuses}))
    assert tally == Tally(runs=1, unknown=1, refused=1, faulty=2, optional=1, not_built=2)
    assert tally.matching == 5


def test_the_answer_the_funnel_its_chart_and_the_sweep_have_one_count(old):
    found = explain_support(old, STEM, "MI300X")
    count = f"{found.tally.runs} of {found.tally.matching} "
    funnel = ckx.support_funnel(found.verdicts)
    texts = ckx.support(old, STEM, "MI300X").summary, funnel.summary
    assert all(text.startswith(count) for text in texts)
    assert ckx.plots.support_funnel(funnel).layout.title.text.startswith(count)
    assert ckx.support_sweep(old, STEM, "MI300X", "batch", [64])["runs"].item() == found.tally.runs


def test_instances_for_other_gpus_are_left_out_of_the_answer(new):
    verdicts = ckx.support(new, STEM, "MI300X")
    assert (verdicts["status"] == "not built").sum() > 250
    assert "Wmma" not in verdicts.summary
    assert "architecture" not in verdicts.summary


@pytest.mark.parametrize(
    ("filters", "named"),
    [
        ({"data_type": "bf16", "instruction": "xdl"}, {"data_type": "bf16"}),
        (
            {"family": "gemm", "pipeline_version": "v5"},
            {"family": "gemm", "pipeline_version": "v5"},
        ),
        ({"instruction": "wmma"}, {"instruction": "wmma"}),
        ({"instruction": "xdl"}, {}),
    ],
)
def test_a_filter_that_removes_every_instance_is_named(old, filters, named):
    found = explain_support(old, "gemm m=32 n=512 k=7168", "MI300X", filters=filters)
    assert found.emptying_filters == named
    conclusion = support_answer(found).conclusion
    assert all(f"{name}={value}" in conclusion for name, value in named.items())


def test_a_sweep_gives_the_reason_of_an_undecided_instance_before_a_refusal(new):
    problem = ckx.ConvProblem(32, 64, 64, (56, 56), 3, direction="wrw")
    row = ckx.support_sweep(new, problem, "MI300X", "split_k", [-1]).iloc[0]
    assert (row["runs"], row["unknown"] > 0, row["rule"]) == (0, True, "not_modelled")
