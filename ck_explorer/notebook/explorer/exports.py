"""A view as Python code, an HTML report, a table, C++ or a notebook."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

from ck_explorer.io.errors import InputError
from ck_explorer.io.spreadsheets import csv_text
from ck_explorer.io.wording import counted
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.charts import Board
from ck_explorer.notebook.explorer.columns import Allowed
from ck_explorer.notebook.explorer.screen import cells, chips, details, numeric, shown_columns
from ck_explorer.notebook.explorer.session import first_view
from ck_explorer.notebook.explorer.view import Scene
from ck_explorer.plots.groups import group_timings as select
from ck_explorer.reflect.paste.declarations import write_declarations
from ck_explorer.report.page import page, paragraphs, section, table

MOST_DECLARATIONS = 5_000
MOST_ROWS = 2_000
_WIDTH = 100
_CHART_TEXTS = ("summary", "caption", "absence")


def _call(method: str, arguments: Mapping[str, object]) -> list[str]:
    parts = [f"{name}={value!r}" for name, value in arguments.items()]
    line = f"explorer.{method}({', '.join(parts)})"
    if len(line) <= _WIDTH:
        return [line] * bool(parts)
    return [f"explorer.{method}(", *(f"    {part}," for part in parts), ")"]


def _argument(scene: Scene, column: str, allowed: Allowed) -> object:
    """A value that stayed ticked from another catalogue matches nothing, and would be refused."""
    if isinstance(allowed, range):
        return allowed
    present = set(allowed if column == "id" else scene[column].values)
    values = [value for value in allowed if value in present]
    return values[0] if len(values) == 1 else values


def script(scene: Scene) -> str:
    view = scene.view
    first = first_view(view.catalog, view.timings, view.workload)

    def settings(*names: str) -> dict[str, object]:
        pairs = ((name, getattr(view, name)) for name in names)
        differing = {name: value for name, value in pairs if value != getattr(first, name)}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in differing.items()}

    asked = settings("gpu", "search", "problem")
    asked |= {"split_k": view.split_k} if view.problem else settings("split_k")
    shown = settings("sort", "columns", "charts", "selected", "lifted", "contest")
    shown |= settings("page", "page_size")
    # A group that the filter has emptied is not drawn.
    if view.group and any(each.label == view.group for each in select(scene.timings).groups):
        shown["group"] = view.group
    traced = ", workload=workload" * bool(view.workload)
    return "\n".join(
        [
            "import ck_explorer as ckx",
            "",
            f"catalog = {view.catalog.code}",
            f"timings = {view.timings.code}",
            *([f"workload = {view.workload.code}"] if view.workload else []),
            f"explorer = ckx.explore(catalog, timings{traced})",
            *_call("set_view", asked),
            *_call("set_filter", {k: _argument(scene, k, v) for k, v in view.filters.items()}),
            *_call("set_view", shown),
            "explorer",
        ]
    )


def _summary(scene: Scene) -> str:
    view = scene.view
    facts = {
        "Catalogue": view.catalog.title,
        "Timings": view.timings.label,
        "GPU": view.gpu,
        "Filter": "; ".join(chips(scene).values()) or "none",
        "Search": view.search,
        "Problem": view.problem and f"{view.problem} (split-K {view.split_k})",
        "Support": scene.verdicts.summary if scene.verdicts else "",
    }
    items = (f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items() if text)
    return f"<dl>{''.join(items)}</dl>"


def _report(scene: Scene) -> bytes:
    board, selection = Board(scene).content(), details(scene)
    charts = (
        section(c["title"], [c.get(key, "") for key in _CHART_TEXTS], figure=c.get("figure"))
        for c in board["charts"]
    )
    selected = section("Selected", [selection["note"]], selection["html"]) * bool(selection["ids"])
    rows, names = scene.ordered[:MOST_ROWS], [*dict.fromkeys(["id", *shown_columns(scene)])]
    cut = f"The first {MOST_ROWS:,} are listed." * (len(scene.rows) > MOST_ROWS)
    hints = [labels.hint(name) for name in ("wins", "best_tflops", "rival_ratio") if name in names]
    columns = [(labels.title(n), numeric(scene, n), cells(scene, n, rows)) for n in names]
    listing = section(counted(len(scene.rows), "instance"), [cut, *hints], table(columns))
    parts = _summary(scene), *charts, paragraphs([board["note"]]), selected, listing
    return page("CK instances", parts).encode()


def _cpp(scene: Scene) -> bytes:
    rows = scene.positions(scene.view.selected)
    rows = rows if len(rows) else scene.ordered
    if not 0 < len(rows) <= MOST_DECLARATIONS:
        raise InputError(
            f"C++ is written for 1 to {MOST_DECLARATIONS:,} instances, and there are "
            f"{len(rows):,}. Select some, or change the filter."
        )
    return write_declarations([scene.catalog[each] for each in scene.ids[rows]]).encode()


def _notebook(scene: Scene) -> bytes:
    import nbformat

    v4: Any = nbformat.v4
    cells = [
        v4.new_markdown_cell("# CK instances\n\nRun the cells to rebuild the explorer's view."),
        v4.new_code_cell(script(scene)),
        v4.new_code_cell("explorer.frame"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))).encode()


#: By the suffix of the file.
FORMATS: dict[str, Callable[[Scene], bytes]] = {
    ".csv": lambda scene: csv_text(scene.frame(scene.ordered, measured=True)).encode(),
    ".parquet": lambda scene: scene.frame(scene.ordered, measured=True).to_parquet(),
    ".hpp": _cpp,
    ".cpp": _cpp,
    ".ipynb": _notebook,
    ".html": _report,
}
