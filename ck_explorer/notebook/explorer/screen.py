"""Describes the toolbar, the boxes, the facets and the chips as the JSON that the browser draws."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from ck_explorer.api.inputs import resolve_gpu
from ck_explorer.catalog.catalog import AITER
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import ARCHITECTURES, GPUS
from ck_explorer.notebook.explorer import labels
from ck_explorer.notebook.explorer.actions import SORT
from ck_explorer.notebook.explorer.charts import CHART_KINDS
from ck_explorer.notebook.explorer.coded import Rows, allows
from ck_explorer.notebook.explorer.query import PROBLEM, SEARCH, QueryResult
from ck_explorer.notebook.explorer.session import Session
from ck_explorer.notebook.explorer.table import table_page
from ck_explorer.report.timings import missing_command_note

#: A facet with more values than this lists only those that some row has, commonest first.
_SHORT_FACET = 8
_LONGEST_CHIP = 48
_MOST_REMEDIES = 5


# The toolbar


@cache
def _gpu_titles() -> dict[str, str]:
    """Title each product, and each architecture that stands for no product."""
    products = {gpu.name: f"{gpu.name}, {gpu.arch}" for gpu in GPUS}
    return products | {arch: arch for arch in ARCHITECTURES if resolve_gpu(arch).name == arch}


def _gpu_options(session: Session) -> list[tuple[str, str]]:
    timed = session.state.timings.gpus
    options = []
    for name in dict.fromkeys([*timed, *_gpu_titles(), session.state.gpu]):
        title = _gpu_titles().get(name, name)
        if timed and name not in timed:
            title += " (no timings)"
        options.append((name, title))
    return options


def _unique_titles(names: Sequence[str], size_of: Callable[[int], str]) -> list[str]:
    """Number the loads that share a name, and add their sizes."""
    seen: Counter[str] = Counter()
    titles = []
    for index, name in enumerate(names):
        seen[name] += 1
        is_shared = names.count(name) > 1
        titles.append(f"#{seen[name]} {name} ({size_of(index)})" if is_shared else name)
    return titles


def _toolbar(session: Session) -> dict[str, Any]:
    catalogs, timings, state = session.catalogs, session.timings, session.state
    return {
        "catalogs": [source.label for source in catalogs],
        "catalog_titles": _unique_titles(
            [source.title for source in catalogs],
            lambda index: counted(len(catalogs[index].catalog), "instance"),
        ),
        "catalog": catalogs.index(state.catalog),
        "timing_sets": _unique_titles(
            [source.label for source in timings],
            lambda index: counted(len(timings[index].frame), "row"),
        ),
        "timings": timings.index(state.timings),
        "gpus": _gpu_options(session),
        "gpu": state.gpu,
    }


# The notes under the boxes


def _offers(session: Session) -> list[dict[str, Any]]:
    """Offer the bundled catalogues that suit the timings, the search or the problem better."""
    result = session.result
    label = result.state.catalog.label
    reasons = {}
    if name := result.catalog_for_timings:
        reasons[name] = f"{label} lacks most of the kernels in these timings."
    if (
        result.verdicts
        and result.verdicts.question.is_aiters
        and not result.verdicts.has_signature.any()
    ):
        reasons[AITER] = "aiter's kernels serve this problem."
    if result.search:
        for name, count in result.search.elsewhere:
            reasons[name] = f"In {name} the search finds {counted(count, 'instance')}."
    sources = {session.bundled_catalogs[name]: reason for name, reason in reasons.items()}
    return [
        {"reason": reason, "title": source.title, "number": session.catalogs.index(source)}
        for source, reason in sources.items()
        if source is not result.state.catalog
    ]


def _timing_note(result: QueryResult) -> str:
    """Say which of the user's timings do not reach the table, why, and what would mend that."""
    if result.state.timings.is_bundled:
        return ""
    measurements = result.measurements
    timings = measurements.timings
    total = counted(len(timings.frame), "timing")
    is_ambiguous = timings["match"].mask(("ambiguous",))
    sentences = []
    if note := missing_command_note(timings.frame):
        sentences.append(note)
    if count := int(is_ambiguous.sum()):
        sentences.append(
            f"The table lacks {count:,} of {total}, whose names fit several instances."
        )
    if count := int(((measurements.instance_rows < 0) & ~is_ambiguous).sum()):
        catalog = result.state.catalog.label
        sentences.append(
            f"The table lacks {count:,} of {total}, whose names fit none of {catalog}."
        )
    if measurements.older_releases:
        older = " and ".join(measurements.older_releases)
        sentences.append(
            f"The timings of {older} are left out, since two releases are never mixed."
        )
    return " ".join(sentences)


def _answer(result: QueryResult) -> dict[str, Any] | None:
    verdicts = result.verdicts
    if verdicts is None:
        return None
    return {
        "conclusion": verdicts.conclusion,
        "advice": " ".join(verdicts.changes[:1]),
        "cautions": verdicts.cautions,
        "remarks": " ".join([*verdicts.changes[1:], *verdicts.remarks]),
    }


# The facets


def _counts(result: QueryResult, column: str) -> Rows:
    """Count each value under all filters but the column's own, which is what a tick would add."""
    if column == "status" and result.verdicts and PROBLEM in result.conditions:
        # This facet also offers the instances that a build leaves out.
        passing = result.passing(column, PROBLEM) & result.verdicts.has_signature
        return result[column].counts(np.flatnonzero(passing))
    if column in result.conditions:
        return result[column].counts(np.flatnonzero(result.passing(column)))
    return result[column].counts(result.rows)


def _facet(result: QueryResult, column: str) -> dict[str, Any]:
    coded = result[column]
    values = coded.values
    counts = _counts(result, column).tolist()
    allowed = result.state.filters.get(column, ())
    chosen = {value for value in values if allows(allowed, value)}
    codes = [code for code in coded.ascending_codes if coded.totals[code]]
    if len(codes) > _SHORT_FACET or result.verdicts:
        codes = [code for code in codes if counts[code] or values[code] in chosen]
    if column == "status":
        codes.sort(key=lambda code: (values[code] != "runs", -counts[code]))
    elif len(values) > _SHORT_FACET + 1:
        codes.sort(key=lambda code: (values[code] is None, -counts[code]))
    elif isinstance(values[0], bool):
        codes.reverse()
    options = [
        (values[code], labels.option_text(values[code]), counts[code], values[code] in chosen)
        for code in codes
    ]
    return {**labels.heading(column), "open": column not in labels.MINOR_FACETS, "options": options}


def _range(result: QueryResult, column: str) -> dict[str, Any]:
    pairs = zip(result[column].values, _counts(result, column), strict=True)
    present = [value for value, count in pairs if count and isinstance(value, int)]
    allowed = result.state.filters.get(column)
    if not isinstance(allowed, range):
        allowed = range(labels.UNLIMITED)
    return {
        **labels.heading(column),
        "least": min(present, default=None),
        "most": max(present, default=None),
        "low": allowed.start if allowed.start > 0 else None,
        "high": allowed.stop - 1 if allowed.stop < labels.UNLIMITED else None,
    }


# The chips


def chip_texts(result: QueryResult) -> dict[str, str]:
    """Spell everything that is in force: the problem, the search, the filters and the sort."""
    state = result.state
    texts = {}
    if result.verdicts:
        texts[PROBLEM] = f"Problem: {result.verdicts.label}"
        if state.split_k != 1:
            texts[PROBLEM] += f", split-K {state.split_k}"
    if len(state.search) > _LONGEST_CHIP:
        texts[SEARCH] = f"Search: {state.search[:_LONGEST_CHIP]}…"
    elif state.search:
        texts[SEARCH] = f"Search: {state.search}"
    for column, allowed in state.filters.items():
        texts[column] = labels.filter_text(column, allowed)
    if state.sort:
        direction = "descending" if state.sort.startswith("-") else "ascending"
        texts[SORT] = f"Sort: {labels.title(state.sort_column)}, {direction}"
    return texts


def _remedies(result: QueryResult) -> list[dict[str, Any]]:
    """For an empty table, find the smallest sets of conditions without which it would have rows."""
    texts = chip_texts(result)
    hopeless = [key for key, mask in result.conditions.items() if not mask.any()]
    others = [key for key in result.conditions if key not in hopeless]
    for size in dict.fromkeys((0, 1, 2, len(others))):
        remedies = []
        for some in combinations(others, size):
            keys = [*hopeless, *some]
            count = int(result.passing(*keys).sum())
            if count:
                text = " and ".join(texts[key] for key in keys)
                remedies.append({"keys": keys, "text": text, "count": count})
        if remedies:
            return remedies[:_MOST_REMEDIES]
    return []


def _count_note(result: QueryResult) -> str:
    scope = result.conditions.get(PROBLEM)
    if result.verdicts and scope is result.verdicts.matching:
        return f"of {counted(int(result.verdicts.matching.sum()), 'matching instance')}"
    if scope is not None:
        return f"of {counted(int(scope.sum()), 'instance')} with the problem's signature"
    return f"of {counted(len(result.ids), 'instance')}"


def order_note(result: QueryResult) -> str:
    """Say that the table's order is an estimate, where it is one."""
    if result.estimate is None or result.state.sort:
        return ""
    measured = int(result.estimate["rank_basis"].mask(("measured",)).sum())
    if measured:
        return f"The order is an estimate, except for {counted(measured, 'timed row')}."
    return "The order is an estimate from similar problems."


def _workload(result: QueryResult) -> dict[str, str] | None:
    if result.workload is None:
        return None
    from ck_explorer.notebook.explorer.workload import layer_advice

    return {"layer_advice": layer_advice(result, result.workload)}


def screen(session: Session) -> dict[str, Any]:
    result = session.result
    state = result.state
    selected = result.selected_rows
    previewed = None
    if not len(selected) and len(result.rows):
        previewed = result.ids[result.described_rows[0]]
    return {
        **_toolbar(session),
        "workload": _workload(result),
        "search": state.search,
        "search_note": result.search.note if result.search else "",
        "nearest": result.search.nearest if result.search else (),
        "problem": state.problem,
        "split_k": state.split_k,
        "answer": _answer(result),
        "timing_note": _timing_note(result),
        "offers": _offers(session),
        "facets": [_facet(result, name) for name in labels.FACETS if result.applies(name)],
        "ranges": [_range(result, name) for name in labels.RANGES if result.applies(name)],
        "chips": list(chip_texts(result).items()),
        "count_note": _count_note(result),
        "order_note": order_note(result),
        "can_undo": bool(session.history),
        "selected": len(selected),
        "selected_hidden": int((~result.mask[selected]).sum()),
        "previewed": previewed,
        "table": table_page(result) | {"remedies": [] if len(result.rows) else _remedies(result)},
        "chart_kinds": [(name, kind.title) for name, kind in CHART_KINDS.items()],
        "charts": state.charts,
        "editing": state.edit is not None,
        "revisions": session.revisions,
    }
