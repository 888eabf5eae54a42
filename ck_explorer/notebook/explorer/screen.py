"""A scene as the JSON from which the browser draws the facets, the table and the selection."""

from itertools import combinations
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

import ck_explorer as ckx
from ck_explorer.description.description import on_gpu
from ck_explorer.description.side_by_side import side_by_side
from ck_explorer.io.wording import counted
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.charts import KINDS
from ck_explorer.notebook.explorer.columns import Rows, allows
from ck_explorer.notebook.explorer.session import Session
from ck_explorer.notebook.explorer.toolbar import toolbar
from ck_explorer.notebook.explorer.view import SEARCH, Scene

#: A facet with more values than this lists only those that some instance has, commonest first.
_SHORT = 8
_LONGEST_CHIP = 48
_FACETS = (*labels.VERDICT_FACETS, *labels.FACETS)
MOST_COMPARED = 8
_MOST_TIMINGS = 100


def _applies(scene: Scene, column: str) -> bool:
    """Whether any instance has a value, or a filter asks for one."""
    return column in scene.names and (len(scene[column].values) > 1 or column in scene.conditions)


def _counts(scene: Scene, column: str) -> Rows:
    """A facet ignores its own condition, so a count says what ticking that value would add."""
    own = column in scene.conditions
    return scene[column].counts(np.flatnonzero(scene.passing(column)) if own else scene.rows)


def _facet(scene: Scene, column: str) -> dict[str, Any]:
    coded, counts = scene[column], _counts(scene, column).tolist()
    allowed = scene.view.filters.get(column, ())
    chosen = {value for value in coded.values if allows(allowed, value)}
    codes = [code for code in coded.ascending if coded.totals[code]]
    if len(codes) > _SHORT:
        codes = [code for code in codes if counts[code] or coded.values[code] in chosen]
        codes.sort(key=lambda code: (coded.values[code] is None, -counts[code]))
    elif isinstance(coded.values[0], bool) or column == "verdict":
        codes.reverse()
    options = [
        (value := coded.values[code], labels.option(value), counts[code], value in chosen)
        for code in codes
    ]
    return {**heading(column), "options": options}


def _range(scene: Scene, column: str) -> dict[str, Any]:
    counted = zip(scene[column].values, _counts(scene, column), strict=True)
    present = [value for value, count in counted if count and isinstance(value, int)]
    allowed = scene.view.filters.get(column)
    allowed = allowed if isinstance(allowed, range) else range(labels.UNLIMITED)
    return {
        **heading(column),
        "least": min(present, default=None),
        "most": max(present, default=None),
        "low": allowed.start if allowed.start > 0 else None,
        "high": allowed.stop - 1 if allowed.stop < labels.UNLIMITED else None,
    }


def heading(column: str) -> dict[str, str]:
    return {"column": column, "title": labels.title(column), "hint": labels.hint(column)}


def chips(scene: Scene) -> dict[str, str]:
    """The text of each condition."""
    view = scene.view
    texts = {name: labels.condition(name, allowed) for name, allowed in view.filters.items()}
    if not view.search:
        return texts
    cut = "…" * (len(view.search) > _LONGEST_CHIP)
    return {SEARCH: f"Search: {view.search[:_LONGEST_CHIP]}{cut}", **texts}


def remedies(scene: Scene) -> list[dict[str, Any]]:
    """For an empty result, the smallest sets of conditions without which it would not be."""
    texts = chips(scene)
    hopeless = [name for name, mask in scene.conditions.items() if not mask.any()]
    others = [name for name in texts if name not in hopeless]
    for size in dict.fromkeys((0, 1, 2, len(others))):
        found = [
            {"columns": names, "text": " and ".join(texts[name] for name in names), "count": count}
            for some in combinations(others, size)
            if (count := int(scene.passing(*(names := [*hopeless, *some])).sum()))
        ]
        if found:
            return found[:5]
    return []


def _description(scene: Scene, ids: list[str]) -> dict[str, Any]:
    """`html` has its values escaped. `differences` is plain text, a row for each parameter."""
    instances = [scene.catalog[each] for each in ids]
    if len(instances) == 1:
        description = ckx.describe(instances[0], scene.catalog)
        return {"html": on_gpu(description, scene.device)._repr_html_()}
    headings = zip(ascii_uppercase, side_by_side(instances).headings, strict=False)
    compared = side_by_side(instances, [f"{at}: {text}" for at, text in headings], scene.device)
    rows = [[name, *values] for name, values in compared.differences.items()]
    titles = [f"{counted(len(rows), 'parameter')} differ{'s' * (len(rows) == 1)}"]
    return {"html": compared._repr_html_(), "differences": [[*titles, *compared.headings], *rows]}


def _timing(row: Any) -> list[str]:
    remarks = [
        row.id,
        row.gpu if pd.notna(row.gpu) and row.gpu else "GPU not stated",
        *[f"split-K {row.split_k}"] * pd.notna(row.split_k),
        *["with transposes"] * bool(pd.notna(row.includes_transposes) and row.includes_transposes),
        *[row.status] * (row.status != "ok"),
        *[f"flagged: {row.flag}"] * pd.notna(row.flag),
        *[f"{row.rival} took {row.rival_ms:.4g} ms"] * pd.notna(row.rival_ms),
        row.source,
    ]
    return [
        "" if pd.isna(row.tflops) else labels.shown(float(row.tflops)),
        "" if pd.isna(row.time_ms) else f"{row.time_ms:.4g}",
        "" if pd.isna(row.problem) else row.problem,
        ", ".join(map(str, remarks)),
    ]


def _verdict(scene: Scene, row: int) -> dict[str, Any]:
    assert scene.verdicts is not None
    answer = scene.verdicts.answers.iloc[row]
    sentences = [
        *[f"{answer['all_reasons']}."] * bool(answer["all_reasons"]),
        *[f"It passes with {answer['fix']}."] * bool(answer["fix"]),
        *[f"A build for {scene.view.gpu} does not have it."]
        * bool(pd.notna(answer["available"]) and not answer["available"]),
        *[f"Whether a build for {scene.view.gpu} has it is not known."]
        * bool(answer["verdict"] != "no" and pd.isna(answer["available"])),
    ]
    return {"verdict": cells(scene, "verdict", np.array([row]))[0], "text": " ".join(sentences)}


def details(scene: Scene) -> dict[str, Any]:
    """One selected instance's tree or several instances' differences, and their timings.

    `ids` are those of the selection, which the charts mark.
    """
    rows, chosen = scene.described, scene.positions(scene.view.selected)
    ids = scene.ids[rows].tolist()
    timed = scene.results.timings.frame[np.isin(scene.results.owners, rows)]
    fastest = timed.sort_values("tflops", ascending=False).head(_MOST_TIMINGS)
    cut = f"The first {MOST_COMPARED} of {len(rows):,} are compared."
    return {
        "ids": scene.ids[chosen].tolist(),
        "described": len(rows),
        **(_description(scene, ids[:MOST_COMPARED]) if ids else {"html": ""}),
        "note": cut if len(rows) > MOST_COMPARED else "",
        "verdict": _verdict(scene, rows[0]) if scene.verdicts and len(rows) == 1 else None,
        "timing_count": len(timed),
        "timings": [_timing(row) for row in fastest.itertuples()],
    }


def numeric(scene: Scene, column: str) -> bool:
    kind = scene.dtype(column)
    return pd.api.types.is_integer_dtype(kind) or pd.api.types.is_float_dtype(kind)


def shown_columns(scene: Scene) -> list[str]:
    usual: tuple[str, ...] = labels.VERDICT_COLUMNS if scene.verdicts else labels.COLUMNS
    # What tells the rows of a catalogue of GEMMs apart.
    if not _applies(scene, "specialization"):
        usual = tuple(name.replace("specialization", "gemm_padding") for name in usual)
    chosen = [name for name in scene.view.columns if name in scene.names]
    return chosen or [name for name in usual if name == "wins" or _applies(scene, name)]


def cells(scene: Scene, column: str, rows: Rows) -> list[str]:
    values = scene.ids[rows].tolist() if column == "id" else scene[column].at(rows)
    if scene.verdicts and column in ("verdict", "reason"):
        answers = zip(*(scene[n].at(rows) for n in ("verdict", "available", "reason")), strict=True)
        return [labels.outcome(scene.view.gpu, *each)[column == "reason"] for each in answers]
    return [labels.shown(value) for value in values]


def _table(scene: Scene) -> dict[str, Any]:
    view, total = scene.view, len(scene.rows)
    pages = max(1, -(-total // view.page_size))
    page = min(view.page, pages - 1)
    rows = scene.ordered[page * view.page_size :][: view.page_size]
    names, ids, selected = shown_columns(scene), cells(scene, "id", rows), set(view.selected)
    letters = dict(zip(view.selected[:MOST_COMPARED], ascii_uppercase, strict=False))
    return {
        "columns": [heading(name) | {"numeric": numeric(scene, name)} for name in names],
        "choices": [heading(name) for name in scene.names],
        "ids": ids,
        "cells": list(zip(*(cells(scene, name, rows) for name in names), strict=True)),
        "selected": [each in selected for each in ids],
        "letters": [letters.get(each, "") if len(letters) > 1 else "" for each in ids],
        "sort": view.sort,
        "page": page,
        "pages": pages,
        "page_size": view.page_size,
        "total": total,
        "remedies": [] if total else remedies(scene),
    }


def _offer(session: Session, name: str, reason: str) -> dict[str, Any]:
    number, source = next(e for e in enumerate(session.catalogs) if e[1].label == name)
    return {"reason": reason, "title": source.title, "number": number}


def _offers(session: Session) -> list[dict[str, Any]]:
    """The bundled catalogues that suit the timings, or the search, better."""
    scene = session.scene
    lacks = f"{scene.view.catalog.label} lacks most of the kernels in these timings."
    return ([_offer(session, scene.home, lacks)] if scene.home else []) + [
        _offer(session, name, f"In {name} the search finds {counted(count, 'instance')}.")
        for name, count in (scene.found.elsewhere if scene.found else ())
    ]


def screen(session: Session) -> dict[str, Any]:
    scene = session.scene
    view, selected = scene.view, scene.positions(scene.view.selected)
    return {
        **toolbar(session),
        "offers": _offers(session),
        "workload": scene.layers and scene.layers.content(view.problem),
        "search": view.search,
        "search_note": scene.found.note if scene.found else "",
        "nearest": scene.found.nearest if scene.found else (),
        "problem": view.problem,
        "problem_note": scene.verdicts.conclusion if scene.verdicts else "",
        "problem_remarks": scene.verdicts.remarks if scene.verdicts else "",
        "problem_label": scene.verdicts.label if scene.verdicts else "",
        "split_k": view.split_k,
        "facets": [_facet(scene, name) for name in _FACETS if _applies(scene, name)],
        "ranges": [_range(scene, name) for name in labels.RANGES],
        "chips": list(chips(scene).items()),
        "can_undo": bool(session.history),
        "instances": len(scene.ids),
        "selected": len(selected),
        "previewed": None if len(selected) else next(iter(scene.ids[scene.described]), None),
        "selected_hidden": int((~scene.mask[selected]).sum()),
        "table": _table(scene),
        "chart_kinds": [(name, kind.title) for name, kind in KINDS.items()],
        "charts": view.charts,
        "stamps": session.stamps,
    }
