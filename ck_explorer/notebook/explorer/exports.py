"""Exports a view as a table, C++, a notebook or an HTML report, and a workload's own files."""

import os
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from ck_explorer.catalog.catalog import library_of
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike, given_path, replacing
from ck_explorer.io.spreadsheets import csv_text
from ck_explorer.io.wording import counted
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.charts import ChartSet
from ck_explorer.notebook.explorer.details import details
from ck_explorer.notebook.explorer.query import PROBLEM, SEARCH, QueryResult
from ck_explorer.notebook.explorer.screen import chip_texts, order_note
from ck_explorer.notebook.explorer.script import script
from ck_explorer.notebook.explorer.table import cell_texts, is_numeric, shown_columns

MOST_DECLARATIONS = 5_000
MOST_ROWS = 2_000
#: Exported notebooks and C++ begin with these words, so that a later export knows them.
_SIGNATURE = "Exported by ck_explorer"
_REPORT_TITLE = "CK instances"
_DOWNLOAD_STEM = "ck-instances"


# The HTML report


def _facts(result: QueryResult) -> str:
    state = result.state
    filters = [text for key, text in chip_texts(result).items() if key not in (PROBLEM, SEARCH)]
    facts = {
        "Catalogue": state.catalog.title,
        "Timings": state.timings.label,
        "GPU": state.gpu,
        "Filter": "; ".join(filters) or "none",
        "Search": state.search,
    }
    if result.verdicts:
        facts["Problem"] = f"{result.verdicts.problem} (split-K {state.split_k})"
        facts["Support"] = result.verdicts.summary
    items = [f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items() if text]
    return f"<dl>{''.join(items)}</dl>"


def _instance_sections(result: QueryResult) -> Iterator[str]:
    """Describe the selection and the instance in the editor, each with its tile layout."""
    from ck_explorer.notebook.explorer.editor import editor_html, pictures_of
    from ck_explorer.report.page import section

    selection = details(result)
    if selection["ids"]:
        notes = [selection["summary"], selection["note"]]
        html = selection["html"]
        if selection["verdict"]:
            notes.append("Verdict: {verdict}. {text}".format(**selection["verdict"]))
        if len(selection["ids"]) == 1:
            html += pictures_of(result, result.catalog[selection["first_id"]])
        yield section("Selected", notes, html)
    if result.state.edit:
        yield section("Edited", [], editor_html(result, result.state.edit))


def _table_section(result: QueryResult) -> str:
    from ck_explorer.report.answer import Answer
    from ck_explorer.report.page import section
    from ck_explorer.report.table import Column, Table

    rows = result.ordered[:MOST_ROWS]
    names = list(dict.fromkeys(["id", *shown_columns(result)]))
    notes = [order_note(result)]
    if len(result.rows) > MOST_ROWS:
        notes.append(f"The first {MOST_ROWS:,} are listed.")
    notes += [labels.hint(name) for name in ("wins", "best_tflops", "rival_ratio") if name in names]
    columns = [
        Column(labels.title(name), "number" if is_numeric(result, name) else "prose")
        for name in names
    ]
    cells = list(zip(*(cell_texts(result, name, rows) for name in names), strict=True))
    table = Answer("", [Table("", columns, cells)]).html()
    return section(counted(len(result.rows), "instance"), notes, f"<div id='table'>{table}</div>")


def _report(result: QueryResult) -> bytes:
    from ck_explorer.report.page import page, paragraphs, section

    charts = ChartSet(result).content()
    parts = [_facts(result)]
    for chart in charts["charts"]:
        texts = [chart.get(key, "") for key in ("summary", "caption", "absence")]
        parts.append(section(chart["title"], texts, figure=chart.get("figure")))
    parts += [paragraphs([charts["note"]]), *_instance_sections(result), _table_section(result)]
    return page(_REPORT_TITLE, parts).encode()


# The other formats


def _csv(result: QueryResult) -> bytes:
    return csv_text(result.frame(result.ordered, measured=True)).encode()


def _parquet(result: QueryResult) -> bytes:
    return result.frame(result.ordered, measured=True).to_parquet()


def _cpp(result: QueryResult) -> bytes:
    """Declare the instance in the editor, or else the selected ones, or else all in the table."""
    from ck_explorer.reflect.paste.declarations import write_declarations

    rows = result.selected_rows if len(result.selected_rows) else result.ordered
    if result.state.edit:
        instances = [result.state.edit.variant]
    elif 0 < len(rows) <= MOST_DECLARATIONS:
        instances = [result.catalog[instance_id] for instance_id in result.ids[rows]]
    else:
        raise InputError(
            f"C++ is written for 1 to {MOST_DECLARATIONS:,} instances, and there are "
            f"{len(rows):,}. Select some, or change the filter."
        )
    return f"// {_SIGNATURE}.\n{write_declarations(instances)}".encode()


def _notebook(result: QueryResult) -> bytes:
    import nbformat

    v4: Any = nbformat.v4
    introduction = f"# CK instances\n\n{_SIGNATURE}. Run the cells to rebuild the explorer's view."
    cells = [
        v4.new_markdown_cell(introduction),
        v4.new_code_cell(script(result)),
        v4.new_code_cell("explorer.frame"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))).encode()


_WRITER_OF_SUFFIX: dict[str, Callable[[QueryResult], bytes]] = {
    ".csv": _csv,
    ".parquet": _parquet,
    ".hpp": _cpp,
    ".cpp": _cpp,
    ".ipynb": _notebook,
    ".html": _report,
}


# Files that Python writes


def _input_files(result: QueryResult) -> list[Path]:
    state = result.state
    files = [*library_of(result.catalog).inputs, *state.timings.files]
    if state.workload:
        from ck_explorer.api.workload import input_files

        files.extend(input_files(state.workload.workload))
    return files


def _is_earlier_export(path: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        head = file.read(1024)
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return head.startswith(b"id,template,")
    if suffix == ".html":
        return f"<title>{_REPORT_TITLE}</title>".encode() in head
    if suffix == ".parquet":
        try:
            return {"template", "measured"} <= set(pq.read_schema(path).names)
        except pa.ArrowException:
            return False
    return _SIGNATURE.encode() in head


def _refuse_to_replace_work(result: QueryResult, path: Path) -> None:
    """Refuse to replace an input, or any other file that is neither empty nor an earlier export."""
    if not path.is_file() or not path.stat().st_size:
        return
    if any(file.exists() and path.samefile(file) for file in _input_files(result)):
        raise InputError(f"Cannot write {path}: the explorer reads it. Choose another name.")
    if not _is_earlier_export(path):
        raise InputError(
            f"{path} exists, and the explorer did not export it. Choose another name, or delete it."
        )


def write(result: QueryResult, path: PathLike) -> None:
    suffix = Path(path).suffix.lower() if isinstance(path, str | os.PathLike) else ""
    if suffix not in _WRITER_OF_SUFFIX:
        known = ", ".join(_WRITER_OF_SUFFIX)
        raise InputError(f"Cannot export to {quoted(path)}. End it in {known}.")
    with replacing(path) as draft:
        _refuse_to_replace_work(result, given_path(path, "Give the file to write."))
        draft.write_bytes(_WRITER_OF_SUFFIX[suffix](result))


# Files that the browser downloads


def _workload_files(result: QueryResult) -> dict[str, Callable[[], str]]:
    """Offer the workload's files or, with none, the tuner's input for one of aiter's problems."""
    verdicts = result.verdicts
    if result.workload is None and not (verdicts and verdicts.question.is_aiters):
        return {}
    from ck_explorer.api.workload import export_files, workload_of_problems

    files: dict[str, Callable[[], str]] = {}
    if verdicts and verdicts.question.is_aiters:
        pasted = export_files(workload_of_problems([verdicts.problem], result.state.gpu))
        files = {name: pasted[name] for name in pasted if "untuned" in name or name.endswith(".sh")}
    if result.workload:
        files |= export_files(result.workload)
    return files


def _workload_file_title(name: str) -> str:
    if "untuned" in name:
        return f"Input of aiter's tuner ({name})"
    kinds = {".csv": "Workload's layers", ".html": "Workload's report", ".sh": "Tuning script"}
    return f"{kinds[Path(name).suffix]} ({name})"


def download_titles(result: QueryResult) -> list[tuple[str, str]]:
    """List the Export menu, as the name of each file and the text of its button."""
    if result.state.edit:
        declared = "the edited instance"
    elif len(result.selected_rows):
        declared = counted(len(result.selected_rows), "selected row")
    else:
        declared = counted(len(result.rows), "row")
    titles = {
        ".csv": "Table as CSV",
        ".parquet": "Table as Parquet",
        ".hpp": f"C++ of {declared}",
        ".ipynb": "Notebook that rebuilds this view",
        ".html": "HTML report",
    }
    own = [(f"{_DOWNLOAD_STEM}{suffix}", title) for suffix, title in titles.items()]
    return own + [(name, _workload_file_title(name)) for name in _workload_files(result)]


def download(result: QueryResult, file_name: str) -> bytes:
    stem, dot, suffix = file_name.partition(".")
    if stem == _DOWNLOAD_STEM:
        return _WRITER_OF_SUFFIX[dot + suffix](result)
    files = _workload_files(result)
    if file_name not in files:
        raise InputError(f"The explorer no longer has anything to write into {file_name}.")
    return files[file_name]().encode()
