"""`Explorer.code` against states that random use of the screen reaches."""

import random

import pytest

from ck_explorer.notebook.explorer.actions import ACTIONS
from ck_explorer.notebook.explorer.charts import CHART_KINDS
from tests.notebook.conftest import Remote
from tests.notebook.explorer.questions import NAME, STEM

GEMM = "ckProfiler gemm_universal 1 1 0 1 0 1 32 512 7168 -1 -1 -1 4"
#: What is offered or remembered, and is no choice on the screen.
HISTORY = (
    "revisions",
    "can_undo",
    "catalogs",
    "catalog_titles",
    "catalog",
    "timing_sets",
    "timings",
)
#: test_editor.py rebuilds what these reach.
EDITOR_ACTIONS = {"edit", "set_parameter", "apply_fix", "revert_edit", "close_editor"}


def moves(remote, pick, folder):
    """For each action, arguments that the screen could send now."""
    screen, table = remote.screen, remote.screen["table"]

    def some(values):
        return pick.sample(list(values), min(len(values), pick.randint(1, 3)))

    def tick():
        facet = pick.choice([each for each in screen["facets"][:9] if each["options"]])
        value, *_, chosen = pick.choice([o for o in facet["options"] if o[2]] or facet["options"])
        return {"column": facet["column"], "value": value, "on": not chosen}

    def draw():
        board = remote.ask("charts")
        contests = [each for chart in board["charts"] for each, _ in chart.get("contests", ())]
        if contests and pick.random() < 0.7:
            return {"group": board["group"], "contest": pick.choice(contests)}
        return {"group": pick.choice(board["groups"] or [[""]])[0], "contest": ""}

    settings = {
        "gpu": pick.choice(["MI300X", "MI355X", "gfx1101"]),
        "split_k": pick.choice([1, 2]),
        "sort": pick.choice(["", "-"]) + pick.choice(table["columns"])["column"],
        "columns": [each["column"] for each in some(remote.ask("columns"))],
        "charts": [pick.choice(list(CHART_KINDS)), "candidates"],
    }
    layers = []
    if screen["workload"]:
        layers = [row["problem"] for row in remote.ask("workload")["layers"]["rows"]]
    load = {"paths": str(folder / "list.txt"), "gpu": "MI300X"}
    return {
        "tick": tick,
        "draw": draw,
        "change": lambda: dict(some(settings.items())),
        "check": lambda: {"problem": pick.choice([STEM, GEMM, ""])},
        "search": lambda: {"text": pick.choice([NAME, "xdl fp16", ""])},
        "limit": lambda: {
            "column": pick.choice(screen["ranges"])["column"],
            "low": "32",
            "high": "",
        },
        "drop": lambda: {"keys": [key for key, _ in some(screen["chips"])]},
        "split": lambda: {"text": "2"},
        "show_column": lambda: {"column": pick.choice(["tile", "ak1"]), "on": pick.random() < 0.5},
        "turn": lambda: {
            "page": pick.randrange(table["pages"]),
            "page_size": pick.choice([10, 25]),
        },
        "select": lambda: {"ids": some(table["ids"]), "mode": pick.choice(["only", "toggle"])},
        "pick": lambda: {"ids": some(table["ids"]), "add": pick.random() < 0.5},
        "use_catalog": lambda: {"number": pick.randrange(2)},
        "use_timings": lambda: {"number": pick.randrange(len(screen["timing_sets"]))},
        "load": lambda: load,
        "choose_layer": lambda: {"problem": pick.choice(layers or [STEM])},
        **dict.fromkeys(("keep_selected", "close_workload", "undo", "reset"), dict),
    }


def seen(remote):
    screen, board = remote.screen, remote.ask("charts")
    data = screen["catalogs"][screen["catalog"]], screen["timing_sets"][screen["timings"]]
    shown = {name: value for name, value in screen.items() if name not in HISTORY}
    return shown | {"data": data, "board": board, "details": remote.ask("details")}


def expect_rebuilt(remote):
    exec(code := remote.explorer.code, names := {})
    ours, theirs = seen(remote), seen(Remote(names["explorer"]))
    assert [name for name in ours if ours[name] != theirs[name]] == [], code


def test_the_moves_cover_every_action(remote, tmp_path):
    assert set(moves(remote, random.Random(0), tmp_path)) == set(ACTIONS) - EDITOR_ACTIONS


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_code_rebuilds_what_random_moves_reach(remote, tmp_path, seed):
    (tmp_path / "list.txt").write_text(f"{STEM}\n{STEM.replace('-c 3', '-c 8')}\n")
    pick = random.Random(seed)
    # Every action once, and twice more those that arrange the screen.
    names = [*sorted(set(ACTIONS) - EDITOR_ACTIONS), *["change", "draw", "tick", "turn"] * 2]
    for at, name in enumerate(pick.sample(names, len(names))):
        remote.do(name, **moves(remote, pick, tmp_path)[name]())
        if at % 5 == 0:
            expect_rebuilt(remote)


def test_code_has_the_group_and_the_problem_that_the_charts_draw(remote):
    remote.do("change", charts=["candidates"])
    group = next(label for label, _ in remote.ask("charts")["groups"] if "bf16" in label)
    remote.do("draw", group=group, contest="")
    remote.do("draw", group=group, contest=remote.ask("charts")["charts"][0]["contests"][3][0])
    assert f"group={group!r}" in remote.explorer.code
    expect_rebuilt(remote)


def test_code_takes_a_tick_on_no_value(remote):
    remote.do("change", problem=STEM, gpu="gfx1153", charts=[])
    remote.do("tick", column="available", value=None, on=True)
    assert remote.screen["table"]["total"]
    expect_rebuilt(remote)
