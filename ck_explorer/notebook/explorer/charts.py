"""The explorer's charts: which there are, and what each is drawn from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

import ck_explorer
from ck_explorer.analysis.rivals import rivals_sentence
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.notebook.explorer.view import Scene
from ck_explorer.plots.groups import TimingGroup as Group
from ck_explorer.plots.groups import group_timings as select

MOST_CHARTS = 8
_MOST_CONTESTS = 200


class Kind(NamedTuple):
    """`chart` takes `ckx.plots`, which an explorer imports only when it first draws."""

    title: str
    chart: Callable[[Any], Any]


def _heatmap(title: str, metric: str) -> Kind:
    return Kind(title, lambda plots: plots.tiles.heatmap_chart(metric))


def _effect(title: str, trait: str) -> Kind:
    return Kind(title, lambda plots: plots.traits.effect_chart(trait))


KINDS = {
    "wins": _heatmap("Wins by tile", "wins"),
    "throughput": Kind("Rate against problem size", lambda plots: plots.scatters.THROUGHPUT),
    "winner_map": Kind("The winning tile by GEMM shape", lambda plots: plots.scatters.WINNER_MAP),
    "roofline": Kind("Roofline", lambda plots: plots.scatters.ROOFLINE),
    "tflops": _heatmap("Highest measured rate by tile", "tflops"),
    "relative": _heatmap("Relative speed by tile (sweeps)", "relative"),
    "rival_by_tile": Kind("CK against its rival, by CK's tile", lambda plots: plots.rivals.BY_TILE),
    "rival_map": Kind("CK against its rival, by GEMM shape", lambda plots: plots.rivals.BY_SHAPE),
    "rival_tiles": Kind("CK's tile against the rival's", lambda plots: plots.rivals.BOTH_TILES),
    "candidates": Kind("One problem's candidates", lambda plots: plots.ranking.candidates_chart()),
    "scheduler": _effect("Effect of the scheduler", "scheduler"),
    "pipeline_version": _effect("Effect of the pipeline", "pipeline_version"),
    "specialization": _effect("Effect of the specialization", "specialization"),
    "parallel": Kind("Traits side by side", lambda plots: plots.traits.parallel_chart()),
    "funnel": Kind("Why instances cannot run", lambda plots: plots.support.funnel_panel),
}


def _likeness(group: Group, problem: Problem) -> tuple[int, bool, bool]:
    """Its rows of this very problem, and whether it has the type, and then the layout too."""
    rows = group.rows
    operation = "conv" if isinstance(problem, ConvProblem) else "gemm"
    typed = (rows["operation"] == operation) & (rows["data_type"] == problem.data_type)
    laid_out = typed & (rows["layout"] == problem.layout)
    return int((rows["problem"] == str(problem)).sum()), bool(typed.any()), bool(laid_out.any())


def _contests(rows: pd.DataFrame) -> "pd.Series[str]":
    """Each row's problem or, where that is not stated, its run."""
    stated = rows["problem"].astype("string").fillna("")
    runs = "run " + rows["run"].astype("string").fillna("") + " of " + rows["source"].astype(str)
    return stated.where(stated != "", runs)


class Board:
    """All charts draw one group of timings, since GPUs, types and layouts must not be mixed.

    It is the chosen group, or else the one that is most like the problem, or else the largest.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._selection = select(scene.timings)
        self._problem = problem = scene.verdicts.problem if scene.verdicts else None
        groups = self._selection.groups
        self.group: Group | None = max(
            groups,
            key=lambda g: (g.label == scene.view.group, problem and _likeness(g, problem)),
            default=None,
        )

    def _candidates(self, group: Group) -> dict[str, Any]:
        """Of the chosen problem, or else the one in force, or else that with the most rows."""
        contests = _contests(group.rows)
        sizes = contests.value_counts()
        chosen = self._scene.view.contest or str(self._problem or sizes.index[0])
        listed = dict.fromkeys([*sizes.index[:_MOST_CONTESTS], chosen])
        options = [(name, f"{counted(int(sizes.get(name, 0)), 'row')}: {name}") for name in listed]
        menu = {"contests": options, "contest": chosen}
        if chosen not in sizes.index:
            return menu | {"absence": f"Among {group.label}, no timing that passes is of {chosen}."}
        chart = KINDS["candidates"].chart(ck_explorer.plots)
        return {**menu, **chart.panel(group.rows[(contests == chosen).to_numpy(bool)])}

    def _absence(self) -> str:
        view = self._scene.view
        if len(self._scene.timings):
            return "No timing of these instances can be drawn."
        if len(self._scene.results.owners):
            return f"None of these instances has a timing on {view.gpu}."
        elsewhere = f" They are of {', '.join(view.timings.gpus)}." if view.timings.gpus else ""
        return f"These timings have no row for {view.gpu}.{elsewhere}"

    def _drawn(self, name: str) -> Any:
        scene, chart = self._scene, KINDS[name].chart(ck_explorer.plots)
        if name == "funnel":
            if scene.verdicts is None:
                return {"absence": "Give a problem in the box above."}
            return chart(scene.verdicts.answers[scene.mask])
        if self.group is None:
            return {"absence": self._absence()}
        if name == "candidates":
            return self._candidates(self.group)
        return chart.panel(self.group.rows)

    def _note(self) -> str:
        reasons = {**self._selection.left_out, **self._scene.timed.left_out}
        left_out = "; ".join(f"{count:,} {why}" for why, count in reasons.items())
        notes = [f"Rows left out: {left_out}."] * bool(left_out)
        if self.group and self._problem and not any(_likeness(self.group, self._problem)):
            notes.append(
                f"The problem is {self._problem.data_type}; these timings are of another kind."
            )
        return " ".join(notes)

    def content(self) -> dict[str, Any]:
        """`members` has each group's instances, so that the page can say where a selection is."""
        groups, names = self._selection.groups, self._scene.view.charts
        return {
            "groups": [(g.label, f"{g.label} ({counted(g.problems, 'problem')})") for g in groups],
            "members": [group.rows["id"].dropna().unique().tolist() for group in groups],
            "group": self.group.label if self.group else "",
            "conclusion": rivals_sentence(self.group.rows) if self.group else "",
            "note": self._note(),
            "charts": [{"kind": n, "title": KINDS[n].title, **self._drawn(n)} for n in names],
        }
