"""The explorer's charts: which there are, and what each is drawn from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

import ck_explorer as ckx
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import Problem
from ck_explorer.notebook.explorer.query import QueryResult
from ck_explorer.timings.schema import problem_columns

MOST_CHARTS = 8
_MOST_CONTESTS = 200


class ChartKind(NamedTuple):
    title: str
    #: It picks the chart from `ckx.plots`, which an explorer imports only when it first draws.
    chart: Callable[[Any], Any]


def _heatmap(title: str, metric: str) -> ChartKind:
    return ChartKind(title, lambda plots: plots.tiles.heatmap_chart(metric))


def _effect(title: str, trait: str) -> ChartKind:
    return ChartKind(title, lambda plots: plots.traits.effect_chart(trait))


CHART_KINDS = {
    "wins": _heatmap("Wins by tile", "wins"),
    "throughput": ChartKind("Rate against problem size", lambda plots: plots.scatters.THROUGHPUT),
    "winner_map": ChartKind("Winning tile by shape", lambda plots: plots.scatters.WINNER_MAP),
    "roofline": ChartKind("Roofline", lambda plots: plots.scatters.ROOFLINE),
    "tflops": _heatmap("Highest rate by tile", "tflops"),
    "relative": _heatmap("Relative speed by tile", "relative"),
    "rival_by_tile": ChartKind("CK against its rival, by tile", lambda plots: plots.rivals.BY_TILE),
    "rival_map": ChartKind("CK against its rival, by shape", lambda plots: plots.rivals.BY_SHAPE),
    "rival_tiles": ChartKind(
        "CK's tile against the rival's", lambda plots: plots.rivals.BOTH_TILES
    ),
    "candidates": ChartKind(
        "One problem's candidates", lambda plots: plots.ranking.candidates_chart()
    ),
    "scheduler": _effect("Effect of the scheduler", "scheduler"),
    "pipeline_version": _effect("Effect of the pipeline", "pipeline_version"),
    "specialization": _effect("Effect of the specialization", "specialization"),
    "parallel": ChartKind("Traits side by side", lambda plots: plots.traits.parallel_chart()),
    "registers": ChartKind("Registers and spills", lambda plots: plots.registers.registers_panel),
    "funnel": ChartKind("Why instances cannot run", lambda plots: plots.support.funnel_panel),
}


def group_labels(result: QueryResult) -> list[str]:
    """List the groups of timings that pass the filter."""
    return [group.label for group in ChartSet(result).groups]


def _likeness(rows: pd.DataFrame, problem: Problem) -> tuple[int, bool, bool]:
    """Count the rows of this very problem, and tell if any has its type, and its layout too."""
    operation = problem_columns(problem)["operation"]
    same_type = (rows["operation"] == operation) & (rows["data_type"] == problem.data_type)
    same_layout = same_type & (rows["layout"] == problem.layout)
    same_problem = rows["problem"] == str(problem)
    return int(same_problem.sum()), bool(same_type.any()), bool(same_layout.any())


def _contests(rows: pd.DataFrame) -> "pd.Series[str]":
    """Name each row's problem or, where that is not stated, its run."""
    stated = rows["problem"].astype("string").fillna("")
    runs = "run " + rows["run"].astype("string").fillna("") + " of " + rows["source"].astype(str)
    return stated.where(stated != "", runs)


class ChartSet:
    """The charts of one result. They all draw one group, since GPUs and types must not be mixed.

    That is the group that the user chose, or else the one most like the problem, or the largest.
    """

    def __init__(self, result: QueryResult) -> None:
        from ck_explorer.plots.groups import group_timings

        self._result = result
        self._problem = result.verdicts.problem if result.verdicts else None
        grouping = group_timings(result.timings.frame)
        self._left_out = {**grouping.left_out, **result.timings.left_out}
        self.groups = grouping.groups
        self._group = max(
            self.groups, key=lambda g: self._preference(g.label, g.rows), default=None
        )

    def _preference(self, label: str, rows: pd.DataFrame) -> tuple[int, ...]:
        likeness = _likeness(rows, self._problem) if self._problem else ()
        return label == self._result.state.group, *likeness

    def _candidates(self, label: str, rows: pd.DataFrame) -> dict[str, Any]:
        """Rank the chosen problem, or else the one in force, or else the one with most rows."""
        contests = _contests(rows)
        sizes = contests.value_counts()
        chosen = self._result.state.contest or str(self._problem or sizes.index[0])
        listed = dict.fromkeys([*sizes.index[:_MOST_CONTESTS], chosen])
        options = [(name, f"{counted(int(sizes.get(name, 0)), 'row')}: {name}") for name in listed]
        menu = {"contests": options, "contest": chosen}
        if chosen not in sizes.index:
            return menu | {"absence": f"Among {label}, no timing that passes is of {chosen}."}
        chart = CHART_KINDS["candidates"].chart(ckx.plots)
        return {**menu, **chart.panel(rows[(contests == chosen).to_numpy(bool)])}

    def _why_no_timings(self) -> str:
        state = self._result.state
        if len(self._result.timings.frame):
            return "No timing of these instances can be drawn."
        if len(self._result.measurements.instance_rows):
            return f"None of these instances has a timing on {state.gpu}."
        text = f"These timings have no row for {state.gpu}."
        if state.timings.gpus:
            text += f" They are of {', '.join(state.timings.gpus)}."
        return text

    def _draw(self, name: str) -> Any:
        result = self._result
        chart = CHART_KINDS[name].chart(ckx.plots)
        if name == "funnel":
            if result.verdicts is None:
                return {"absence": "Give a problem in the box above."}
            return chart(result.verdicts.frame[result.mask])
        if name == "registers":
            arch = result.device.arch if result.device else result.state.gpu
            return chart(result.catalog[result.mask], arch)
        if self._group is None:
            return {"absence": self._why_no_timings()}
        if name == "candidates":
            return self._candidates(self._group.label, self._group.rows)
        return chart.panel(self._group.rows)

    def _note(self) -> str:
        from ck_explorer.plots.chart import left_out_text

        notes = []
        if self._left_out:
            notes.append(f"The charts leave out these timings: {left_out_text(self._left_out)}.")
        if self._group and self._problem and not any(_likeness(self._group.rows, self._problem)):
            notes.append(
                f"The problem is {self._problem.data_type}; these timings are of another kind."
            )
        return " ".join(notes)

    def content(self) -> dict[str, Any]:
        """Describe the charts for the browser. By `members` it tells where a selection is."""
        from ck_explorer.report.rivals import rivals_sentence

        group = self._group
        return {
            "groups": [
                (g.label, f"{g.label} ({counted(g.problems, 'problem')})") for g in self.groups
            ],
            "members": [g.rows["id"].dropna().unique().tolist() for g in self.groups],
            "group": group.label if group else "",
            "conclusion": rivals_sentence(group.rows) if group else "",
            "note": self._note(),
            "charts": [
                {"kind": name, "title": CHART_KINDS[name].title, **self._draw(name)}
                for name in self._result.state.charts
            ],
        }
