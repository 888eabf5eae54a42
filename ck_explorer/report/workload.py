"""A workload as an answer: the whole trace first, then advice, layers and what is not known."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from math import isnan
from typing import Literal, NamedTuple

import pandas as pd

from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.analysis.workload.layers import TIME_PARTS
from ck_explorer.analysis.workload.tuning import Tuning, m_of
from ck_explorer.catalog.catalog import title_of
from ck_explorer.io.wording import counted, percent
from ck_explorer.model.cautions import LargeTensor
from ck_explorer.reflect.names.symbols import read_symbol
from ck_explorer.report.answer import Answer, CautionNote, Drawing, Part
from ck_explorer.report.cautions import LARGE_TENSOR_RISK, unknown_advice
from ck_explorer.report.table import Column, Table, first_of
from ck_explorer.report.workload_advice import advice_frame, milliseconds
from ck_explorer.report.workload_bars import Bar, bar_chart
from ck_explorer.rules.cautions import MOST_ELEMENTS, cautions
from ck_explorer.traces.kernel_names import CK, COLLECTIVE, COMPUTE

MOST_ROWS = 10
_MOST_BARS, _MOST_NAMED_OPS, _MOST_LIBRARIES = 12, 3, 5
#: The conclusion explains collectives if they have over this share of the time.
_MUCH_COMMUNICATION = 0.1
Row = Mapping[Hashable, object]


class Shown(NamedTuple):
    """How a frame's column stands in a table."""

    title: str
    kind: Literal["prose", "code", "word", "number"] = "number"
    format: str = ""
    under: bool = False


_TIME = {"calls": Shown("Calls", format=","), "time_ms": Shown("ms", format=",.3f")}
_SHARE = {"share": Shown("Share", format=".1%")}
_RATE = {"tflops": Shown("TFLOP/s", format=",.1f")}
_OPS = {"op": Shown("Op", "code"), **_TIME, **_SHARE, "library": Shown("Library", "word"), **_RATE}
_ATTENTION = {
    "shape": Shown("Shape", "prose"),
    **_TIME,
    **_SHARE,
    "served_by": Shown("Served by", "prose"),
    **_RATE,
    "peak_share": Shown("Of peak", format=".1%"),
}
_LAYERS = {
    "layer": Shown("Layer", "prose"),
    **_TIME,
    **_SHARE,
    "served_by": Shown("Served by", "prose"),
    "tile": Shown("Tile", "word", under=True),
    **_RATE,
    "roofline_share": Shown("Of roofline", format=".0%"),
    "padding_waste": Shown("Padding", format=".0%"),
    "workgroups": Shown("Workgroups", format=","),
    "runnable": Shown("Runnable in CK", format=","),
    "tuned": Shown("Tuned", "word"),
}
_ADVICE = (
    Column("", "number", "{}."),
    Column("At stake", "number", " {} at stake,"),
    Column("Layer", "prose", " {}:"),
    Column("What to do", "prose", " {}"),
)
_INSTANCES = (Column("Layer", "prose"), Column("Instance", "word"), Column("Defined in", "code"))


def _is_missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and isnan(value))


def _cell(value: object, shown: Shown) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, shown.format)


def frame_table(
    title: str, frame: pd.DataFrame, shown: Mapping[str, Shown], most: int, where: str
) -> Table:
    """Show the first rows of a frame. The table is empty, title and all, if the frame is."""
    columns = [Column(each.title, each.kind, under=each.under) for each in shown.values()]
    rows = [
        [_cell(row[name], each) for name, each in shown.items()]
        for row in frame.head(most).to_dict("records")
    ]
    return Table(title if rows else "", columns, rows, first_of(most, len(frame), where))


def instance_text(layer: Row) -> str:
    """Name the instance of a row of `layers`, or say how many fit."""
    if not _is_missing(layer["id"]):
        text = str(layer["id"])
    elif not _is_missing(layer["candidates"]) and layer["candidates"]:
        text = f"one of {layer['candidates']}"
    else:
        return ""
    return text if layer["exact"] else f"≈ {text}"


def _advice_subject(row: Row) -> tuple[str, str]:
    """Write the time at stake and the layer of a row of `advice`."""
    stake, share = row["at_stake_ms"], row["share"]
    assert isinstance(stake, float) and isinstance(share, float)
    layer = "whole model" if _is_missing(row["layer"]) else str(row["layer"])
    if _is_missing(share):
        return "", layer
    return f"{milliseconds(stake)} ({percent(share)})", layer


def advice_heading(row: Row) -> str:
    return " at stake, ".join(filter(None, _advice_subject(row)))


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


# The conclusion


def _where(found: Breakdown) -> str:
    return f" on {found.gpu_name}" if found.gpu_name else ""


def _whole_trace(found: Breakdown) -> Iterator[str]:
    kernels, total_ms = found.kernels, found.total_ms
    count = counted(int(kernels["calls"].sum()), "kernel")
    steps = f", in {counted(found.trace.steps, 'step')}" if found.trace.steps else ""
    text = f"The trace's {count} took {milliseconds(total_ms)}{_where(found)}{steps}."
    if not total_ms:
        yield text
        return
    heaviest = found.op_frame.head(_MOST_NAMED_OPS)
    shares = [
        f"{op} ({milliseconds(time_ms)}, {percent(time_ms / total_ms)})"
        for op, time_ms in zip(heaviest["op"], heaviest["time_ms"], strict=True)
    ]
    yield f"{text} The most time went to {listed(shares)}."
    times = kernels.groupby("library", observed=True)["time_ms"].sum()
    libraries = times.nlargest(_MOST_LIBRARIES).items()
    by_library = ", ".join(f"{name} {percent(time / total_ms)}" for name, time in libraries)
    ck_ms = kernels.loc[kernels["library"].isin(CK), "time_ms"].sum()
    of_ck = f"CK's kernels took {milliseconds(ck_ms)}, or {percent(ck_ms / total_ms)}."
    if not ck_ms:
        of_ck = "No kernel is from CK."
    yield f"By library, the kernel time is {by_library}. {of_ck}"
    collective_ms = kernels.loc[kernels["role"] == COLLECTIVE, "time_ms"].sum()
    if collective_ms > _MUCH_COMMUNICATION * total_ms:
        yield (
            f"Communication between GPUs took {milliseconds(collective_ms)}, or "
            f"{percent(collective_ms / total_ms)}. A collective's time includes waiting for the "
            "slowest rank, and may overlap other kernels."
        )


def _convolutions(found: Breakdown) -> Iterator[str]:
    layers = found.layer_frame
    own = layers[(layers["operation"] == "conv") & layers["time_ms"].notna()]
    if len(own) and found.total_ms:
        time_ms = own["time_ms"].sum()
        yield (
            f"{counted(len(own), 'convolution layer')} took {milliseconds(time_ms)}, or "
            f"{percent(time_ms / found.total_ms)}, with {milliseconds(own['transpose_ms'].sum())} "
            f"in transposes and {milliseconds(own['kernel_ms'].sum())} in compute kernels."
        )


def _tables_searched(tuning: Tuning) -> str:
    places = []
    if tuning.families_in_tables:
        places.append(f"the tables of {tuning.catalog.name}")
    if tuning.families_in_timings:
        places.append("the timings given")
    return f", by {listed(places)}" if places else ", by the log alone"


def _aiter_shapes(found: Breakdown) -> Iterator[str]:
    tuning = found.tuning
    shapes = tuning.shapes
    states = Counter(shape.tuned for shape in shapes)
    all_shapes = counted(len(shapes), "aiter shape")
    if states[None] == len(shapes):
        text = f"It is unknown whether {all_shapes} {'is' if len(shapes) == 1 else 'are'} tuned."
    elif states[True] == len(shapes) > 1:
        text = f"All {all_shapes} are tuned{_where(found)}{_tables_searched(tuning)}."
    else:
        verb = "is" if 1 in (states[False], len(shapes)) else "are"
        text = f"{states[False]:,} of {all_shapes} {verb} untuned{_where(found)}"
        text += f"{_tables_searched(tuning)}."
        by_family = Counter(shape.family.title for shape in shapes if shape.tuned is False)
        if len(by_family) > 1:
            text += f" Those are {listed([f'{n:,} {name}' for name, n in by_family.items()])}."
    if missed := sum(bool(shape.tuned) and "miss" in shape.evidence for shape in shapes):
        text += f" The server also logged a miss for {counted(missed, 'tuned shape')}."
    weights = {shape.weight_sizes for shape in shapes}
    if 2 * len(weights) <= len(shapes):
        sizes = counted(len({m_of(shape.problem) for shape in shapes}), "size")
        text += f" The input has {counted(len(weights), 'weight shape')} at {sizes} of M."
    if failed := [shape for shape in shapes if "failure" in shape.evidence]:
        which = failed[0].layers[0].label
        if len(failed) > 1:
            which = f"{len(failed):,} shapes, such as {which}"
        text = f"The log shows that aiter failed on {which}. {text}"
    yield text


def conclusion(found: Breakdown) -> Iterator[str]:
    if len(found.kernels):
        yield from _whole_trace(found)
        yield from _convolutions(found)
    if found.tuning.shapes:
        yield from _aiter_shapes(found)
    of_aiter = found.tuning.tuned_by_problem
    untimed = [each for each in found.layers if not each.timing and each.text not in of_aiter]
    if untimed:
        calls = counted(sum(layer.calls or 0 for layer in untimed), "call")
        yield (
            f"The input lists {counted(len(untimed), 'layer')} with {calls}{_where(found)}. It has "
            "no times, so layers are ordered by FLOP."
        )


# What is not known, and how to learn it


def _launch_notes(found: Breakdown) -> Iterator[str]:
    kernels = found.kernels
    loose = kernels[kernels["op"].isna()]
    if 0 < len(loose) < len(kernels) and found.total_ms:
        yield (
            f"{counted(len(loose), 'kernel')}, with "
            f"{percent(loose['time_ms'].sum() / found.total_ms)} of the time, ran under no op: "
            "before the CPU record began, or in a graph replay. They count under their own "
            "names, and in no layer."
        )
    names = kernels.loc[(kernels["library"] == "ck") & (kernels["role"] == COMPUTE), "kernel"]
    distinct = counted(names.nunique(), "distinct CK kernel")
    if inexact := len(found.matches.inexact):
        yield (
            f"No instance of {title_of(found.catalog)} is an exact match for {inexact:,} of "
            f"{distinct}. A nearest instance is marked ≈, and ckx.describe(kernel) says what "
            "differs. For exact matches, pass catalog=ckx.scan(...) of the ROCm or aiter that ran."
        )
    symbols = map(read_symbol, {kernel for kernel, _ in found.matches.ids})
    if cut := sum(bool(symbol and symbol.is_cut) for symbol in symbols):
        yield (
            f"The name of {cut:,} of {distinct} is cut short, so more instances fit, and a tile "
            "may be missing."
        )


def _instance_notes(found: Breakdown) -> Iterator[str]:
    runnable = found.runnable
    catalogs = [each.catalog for each in runnable.values()]
    if found.matches.ids:
        catalogs.insert(0, found.catalog)
    titles = list({each.name: title_of(each) for each in set(catalogs)}.values())
    if titles:
        yield f"Instances are those of {listed(sorted(titles))}."
    judged = [(layer, runnable[layer.problem]) for layer in found.layers if runnable]
    if estimated := sum(each.is_estimate for _, each in judged):
        yield (
            f"For {counted(estimated, 'layer')}, the count of CK instances is an estimate from "
            "the nearest known CK. ckx.support runs this CK's own checks on them all."
        )
    unknown = [(layer, each) for layer, each in judged if each.unknown and not each.is_estimate]
    if unknown := [(layer, each) for layer, each in unknown if layer.concerns_ck]:
        layer, first = unknown[0]
        yield (
            f"For {counted(len(unknown), 'layer')}, such as {layer.label}, the support of some "
            f"instances is unknown, and they are not counted. {unknown_advice(first.catalog)}"
        )
    if found.gpu_name is None and found.layers:
        yield 'To learn what can run each layer, name the GPU, as in gpu="MI300X".'


def _aiter_notes(found: Breakdown) -> Iterator[str]:
    tuning, gpu = found.tuning, found.gpu
    if any(layer.calls is None for layer in found.layers):
        yield (
            "aiter's logs and tables list shapes, not launches, so calls are unknown and some "
            "shapes may never run. ckx.recommend takes a layer's problem, and lists the kernels "
            "likely to win."
        )
    if tuning.shapes and gpu and gpu.cus is None:
        yield f"aiter's tables are keyed by CU count, so name a product and not {gpu.name}."
    for family in sorted(tuning.families_in_tables, key=lambda each: each.prefix):
        counts = tuning.tables.cu_counts(family, gpu.arch) if gpu else []
        if gpu and counts and gpu.cus not in counts:
            yield (
                f"aiter's {family.title} tables have no row for {gpu.cus} CUs, only for "
                f"{listed([str(count) for count in counts])}."
            )


def notes(found: Breakdown) -> Iterator[str | CautionNote]:
    yield from found.trace.notes
    yield from _launch_notes(found)
    yield from _aiter_notes(found)
    yield from _instance_notes(found)
    # Half a byte is the smallest element, so most layers need no closer look.
    large = [
        layer
        for layer in found.layers
        if 2 * layer.problem.bytes > MOST_ELEMENTS
        and layer.operation != "moe"
        and layer.concerns_ck
        and any(isinstance(each, LargeTensor) for each in cautions(layer.problem))
    ]
    if large:
        yield CautionNote(
            f"In {counted(len(large), 'layer')}, such as {large[0].label}, a tensor has more than "
            f"2^31 elements, and {LARGE_TENSOR_RISK}."
        )
    if found.timings is not None and found.layers and not found.tuning.families_in_timings:
        yield from _unused_timings(found)


def _unused_timings(found: Breakdown) -> Iterator[str]:
    if found.measured_gpu is None:
        yield "The timings were not searched, since that takes a known AMD GPU."
    elif not any(layer.text in found.best_times for layer in found.layers):
        yield f"The timings have none of these layers on {found.measured_gpu.name}."


# The whole answer


def _op_chart(found: Breakdown) -> Drawing:
    bars = []
    for row in found.op_frame.head(_MOST_BARS).to_dict("records"):
        time_ms = row["time_ms"]
        parts = (time_ms, 0, 0) if row["is_op"] else (0, 0, time_ms)
        bars.append(Bar(row["op"], parts, f"{milliseconds(time_ms)}, {percent(row['share'])}"))
    return bar_chart("Time by op", bars, ("an op", "", "a kernel under no op"))


def _layer_chart(found: Breakdown) -> Drawing:
    layers = found.layer_frame
    bars = [
        Bar(row["layer"], [row[part] for part in TIME_PARTS], milliseconds(row["time_ms"]))
        for row in layers[layers["time_ms"] > 0].head(_MOST_BARS).to_dict("records")
    ]
    return bar_chart("Time by layer", bars, list(TIME_PARTS.values()))


def _advice_table(found: Breakdown, most: int) -> Table:
    advice = advice_frame(found)
    rows = [
        (str(number), *_advice_subject(row), str(row["advice"]))
        for number, row in enumerate(advice.head(most).to_dict("records"), start=1)
    ]
    title = "Advice" if rows else ""
    return Table(title, _ADVICE, rows, first_of(most, len(advice), "workload.advice"))


def _instance_table(found: Breakdown, most: int) -> Table:
    layers = found.layer_frame
    own = layers[layers["candidates"].fillna(0) > 0]
    rows = []
    for row in own.head(most).to_dict("records"):
        place = ""
        if not _is_missing(row["line"]):
            place = f"{row['defined_in'].rpartition('/')[2]}:{row['line']}"
        rows.append((row["layer"], instance_text(row), place))
    title = "Layers that CK served" if rows else ""
    return Table(title, _INSTANCES, rows, first_of(most, len(own), "workload.layers"))


def answer(found: Breakdown, most: int = MOST_ROWS) -> Answer:
    """Each table shows at most `most` rows."""
    first, *rest = [*conclusion(found)] or [""]
    parts: list[Part] = [
        *rest,
        _op_chart(found) if found.total_ms else "",
        frame_table("Ops", found.op_frame, _OPS, most, "workload.ops"),
        _advice_table(found, most),
        _layer_chart(found),
        frame_table("Layers", found.layer_frame, _LAYERS, most, "workload.layers"),
        _instance_table(found, most),
        frame_table("Attention", found.attention_frame, _ATTENTION, most, "workload.attention"),
        *notes(found),
    ]
    return Answer(first, parts)
