"""The sentences and the table of metrics that go with a tile layout."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from ck_explorer.analysis.tile_layout import LayoutFindings, Metric, examine_layout
from ck_explorer.description.layout.block_copy import cache_line_bytes
from ck_explorer.description.layout.from_formulas import WhyUnknown
from ck_explorer.description.layout.tile import OperandTile, WorkgroupLayout
from ck_explorer.io.wording import percent
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.instance import Instance
from ck_explorer.report.answer import Answer, Drawing, Part
from ck_explorer.report.layout.pictures import draw
from ck_explorer.report.table import Column, Table
from ck_explorer.rules.lint.findings import ASSUMED

_WHY_UNKNOWN = {
    WhyUnknown.FAMILY: "only XDL and WMMA kernels have one",
    WhyUnknown.OLD_CATALOG: "an earlier release saved this catalogue. Scan its CK again",
    WhyUnknown.ARCHITECTURE: "what this version of CK does on that architecture is not known",
    WhyUnknown.OPEN_ARGUMENT: "it depends on an argument that has no value here",
    WhyUnknown.NOT_LAUNCHED: "the instance launches no kernel on this GPU",
    WhyUnknown.SOURCE: "the class's copies into LDS could not be evaluated from this CK's source",
    WhyUnknown.NO_CLUSTER: (
        "an operand is loaded directly into LDS or registers, or wave by wave, and not by a "
        "cluster of threads"
    ),
    WhyUnknown.ARGUMENTS: "its thread clusters do not fit its tile",
    WhyUnknown.TOO_LARGE: "its tile or its workgroup is far larger than a GPU can hold",
}
#: The label of each metric, and how its value reads.
_LABELS = {
    "accumulators": ("Accumulator registers", "{}"),
    "min_registers": ("Registers per thread", "at least {}"),
    "min_spills": ("Spilled registers", "at least {}"),
    "lds_bytes": ("LDS bytes", "{}"),
    "max_waves_per_simd": ("Waves per SIMD", "at most {}"),
    "max_workgroups_per_cu": ("Workgroups per CU", "at most {}"),
    "cache_line_bytes_used": ("Bytes used of each cache line", "{} of {line}"),
    "idle_loaders": ("Idle loader threads", "{}"),
    "lds_write_conflict": ("Bank conflicts of LDS writes", "{}-way"),
    "lds_read_conflict": ("Bank conflicts of LDS reads", "{}-way"),
    "padding_waste": ("Padding waste", "{}"),
    "workgroups": ("Workgroups", "{}"),
    "last_round_fill": ("Fill of the last round of workgroups", "{}"),
}


class MetricRow(NamedTuple):
    label: str
    value: str
    basis: str


def metric_rows(findings: LayoutFindings) -> list[MetricRow]:
    """Write each metric. A compiled figure has a row of its own, after the derived one."""
    rows = []
    for metric in findings.metrics:
        label = _label(metric)
        rows.append(MetricRow(label, _value(metric, findings.gpu), "derived"))
        if metric.compiled is not None:
            rows.append(MetricRow(f"{label}, compiled", f"{metric.compiled:,}", "compiled"))
    return rows


def _label(metric: Metric) -> str:
    label, _ = _LABELS[metric.name]
    return f"{label} ({metric.operand})" if metric.operand else label


def _value(metric: Metric, gpu: Gpu) -> str:
    if metric.value is None:
        return "unknown"
    if metric.unit == "ways" and metric.value == 1:
        return "none"
    number = percent(metric.value) if metric.unit == "share" else f"{metric.value:,.0f}"
    _, phrase = _LABELS[metric.name]
    return phrase.format(number, line=cache_line_bytes(gpu.arch))


def obstacle(findings: LayoutFindings) -> str:
    """Say why nothing can be drawn. The sentence is empty if the layout can be drawn."""
    gpu, blocker = findings.gpu.name, findings.blocker
    if blocker is not None and findings.layout is None:
        fix = f" Try {blocker.fix}." if blocker.fix else ""
        verb = "probably does" if blocker.basis == ASSUMED else "does"
        return f"The instance {verb} not compile for {gpu} ({blocker.rule}). {blocker.reason}{fix}"
    if blocker is not None:
        return f"The instance cannot run on {gpu} ({blocker.rule}). {blocker.reason}"
    if isinstance(findings.layout, WhyUnknown):
        return f"The tile layout on {gpu} is unknown, because {_WHY_UNKNOWN[findings.layout]}."
    return ""


def pictures_html(findings: LayoutFindings) -> str:
    """Draw the layout as one self-contained SVG, or say in a paragraph why it cannot be drawn."""
    reason = obstacle(findings)
    if reason or not isinstance(findings.layout, WorkgroupLayout):
        return f"<p>{escape(reason)}</p>"
    return draw(findings.layout)


def layout_answer(findings: LayoutFindings) -> Answer:
    """Write the conclusion, and add the metrics and the pictures."""
    layout = findings.layout
    if obstacle(findings) or not isinstance(layout, WorkgroupLayout):
        return Answer(obstacle(findings), _metric_parts(findings))
    (k0, m, k1), n = layout.operands[0].copy.lengths, layout.operands[1].copy.lengths[1]
    sentences = [
        f"On {findings.gpu.name}, {layout.block_size} threads move a {m}x{n}x{k0 * k1} tile.",
        *_costs(findings),
    ]
    parts: list[Part] = [_placement(layout), *_metric_parts(findings), Drawing(draw(layout))]
    return Answer(" ".join(sentences), parts)


def layout_html(instance: Instance, gpu: Gpu) -> str:
    """Give the metrics and the pictures of an instance, or nothing if its family has no layout."""
    findings = examine_layout(instance, gpu)
    return "" if findings.layout is WhyUnknown.FAMILY else layout_answer(findings).html()


def _costs(findings: LayoutFindings) -> Iterator[str]:
    """Name the costs that an edit could remove."""
    conflicts = []
    for metric in findings.metrics:
        if not metric.value:
            continue
        if metric.name == "min_spills":
            yield f"Each thread must spill at least {metric.value:,.0f} registers."
        elif metric.name == "idle_loaders":
            yield f"{metric.value:,.0f} of the threads load nothing of {metric.operand}."
        elif metric.unit == "ways" and metric.value > 1:
            conflicts.append(metric.value)
    if conflicts:
        yield f"The worst LDS access has a {max(conflicts):.0f}-way bank conflict."


def _placement(layout: WorkgroupLayout) -> str:
    a, b = map(_arrangement, layout.operands)
    return f"In LDS, {a}, and {b}."


def _arrangement(tile: OperandTile) -> str:
    if tile.is_swizzled:
        return f"{tile.name} is XOR-swizzled"
    if tile.padding > 0:
        return f"{tile.name} has {tile.padding * tile.lds_bits // 8:,} bytes of padding"
    return f"{tile.name} has no padding"


def _metric_parts(findings: LayoutFindings) -> list[Part]:
    """Make a table of the kernel's metrics, and one with A's beside B's."""
    kernel_rows = []
    operand_rows: dict[str, list[str]] = {}
    for metric in findings.metrics:
        label, value = _LABELS[metric.name][0], _value(metric, findings.gpu)
        if metric.operand is None:
            compiled = "" if metric.compiled is None else f"{metric.compiled:,}"
            kernel_rows.append((label, value, compiled))
        else:
            operand_rows.setdefault(label, [label]).append(value)
    parts: list[Part] = [
        Table("", _columns("Kernel", "Derived", "Compiled"), kernel_rows),
        Table("", _columns("Operand", "A, derived", "B, derived"), list(operand_rows.values())),
    ]
    if findings.compiled is not None:
        compiler = findings.compiled.compiler or "an unknown compiler"
        parts.append(f"The compiled figures are for {findings.compiled.target}, from {compiler}.")
    return parts


def _columns(*titles: str) -> list[Column]:
    return [Column(title, "word") for title in titles]
