"""One instance's tile layout on one GPU, with the metrics that judge it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.resources import resources_on
from ck_explorer.description.layout.block_copy import used_line_bytes
from ck_explorer.description.layout.costs import instance_registers
from ck_explorer.description.layout.from_formulas import WhyUnknown, layout_of
from ck_explorer.description.layout.tile import WorkgroupLayout
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.occupancy import occupancy_of, waves_per_simd
from ck_explorer.model.problems import Problem
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.roles import roles_of
from ck_explorer.rules.lint.findings import Finding, lint_instance
from ck_explorer.rules.lint.rules import ERROR, UNUSABLE
from ck_explorer.timings import schema
from ck_explorer.timings.catalog_join import tiling_columns


class Metric(NamedTuple):
    """A figure that is derived from the source. Its `value` is None where it is unknown."""

    name: str
    value: float | None
    unit: str
    #: `A` or `B`, for a figure of one operand.
    operand: str | None = None
    #: The compiler's own figure, where the catalogue has one.
    compiled: int | None = None


class Compiled(NamedTuple):
    """What a compiler made of the instance, for a target that the GPU can load."""

    target: str
    compiler: str | None
    figures: dict[str, int]


@dataclass(frozen=True)
class LayoutFindings:
    """All that is known of one instance's layout on one GPU, as plain values."""

    instance: Instance
    gpu: Gpu
    #: The layout, or the reason that it is unknown. It is None where lint finds an error.
    layout: WorkgroupLayout | WhyUnknown | None
    #: Lint's error, or else its finding that the kernel can never run on this GPU.
    blocker: Finding | None
    metrics: tuple[Metric, ...] = ()
    compiled: Compiled | None = None


def examine_layout(
    instance: Instance,
    gpu: Gpu,
    *,
    problem: Problem | None = None,
    split_k: int = 1,
    catalog: Catalog | None = None,
) -> LayoutFindings:
    """Compute an instance's layout and metrics. The catalogue only adds its compiled figures."""
    findings = lint_instance(instance, gpu.arch)
    blocker = next((one for one in findings if one.severity in (ERROR, UNUSABLE)), None)
    if blocker is not None and blocker.severity == ERROR:
        return LayoutFindings(instance, gpu, None, blocker)
    layout = layout_of(instance, gpu.arch)
    if blocker is not None or layout in (WhyUnknown.FAMILY, WhyUnknown.ARCHITECTURE):
        return LayoutFindings(instance, gpu, layout, blocker)
    compiled = None if catalog is None else _compiled(instance, gpu, catalog)
    metrics = [*_resource_metrics(instance, gpu, compiled.figures if compiled else {})]
    metrics += _operand_metrics(layout, gpu)
    if problem is not None:
        metrics += _problem_metrics(instance, gpu, problem, split_k, layout)
    return LayoutFindings(instance, gpu, layout, None, tuple(metrics), compiled)


def _compiled(instance: Instance, gpu: Gpu, catalog: Catalog) -> Compiled | None:
    if instance.id not in catalog.instances.index:
        return None
    row = resources_on(catalog, gpu.arch).loc[instance.id].dropna().to_dict()
    if not row.get("vgprs"):
        return None
    names = ("vgprs", "vgpr_spills", "waves_per_simd", "lds_bytes")
    figures = {name: int(row[name]) for name in names if name in row}
    return Compiled(str(row["target"]), row.get("compiler"), figures)


def _role(instance: Instance, role: str) -> int | None:
    """Return the number in a role, which for a wrapper is that of the GEMM inside it."""
    kernel_class, args = class_of(instance), instance.args
    if kernel_class.inner:
        kernel_class, args = kernel_class.wrapped(args[-1]) or (kernel_class, args)
    name = roles_of(kernel_class.name, kernel_class.names).get(role)
    value = None if name is None else args[kernel_class.names.index(name)]
    return value if isinstance(value, int) else None


def _resource_metrics(instance: Instance, gpu: Gpu, compiled: dict[str, int]) -> Iterator[Metric]:
    bound = instance_registers(instance, gpu.arch)
    (lds,) = lds_bytes(class_of(instance), [instance.args], gpu.arch)
    block_size = _role(instance, "block_size")
    accumulators = registers = spilled = waves = workgroups = None
    if bound is not None:
        accumulators, registers = bound.accumulators, bound.registers
        spilled = max(bound.needed - bound.limit, 0)
        if lds and block_size:
            needs = {"vgprs": registers, "lds_bytes": lds, "workgroup_size": block_size}
            waves = waves_per_simd(gpu.arch, **needs)
            workgroups = occupancy_of(gpu.arch, **needs).workgroups_per_cu
    yield Metric("accumulators", accumulators, "registers")
    yield Metric("min_registers", registers, "registers", compiled=compiled.get("vgprs"))
    yield Metric("min_spills", spilled, "registers", compiled=compiled.get("vgpr_spills"))
    yield Metric("lds_bytes", lds, "bytes", compiled=compiled.get("lds_bytes"))
    yield Metric("max_waves_per_simd", waves, "waves", compiled=compiled.get("waves_per_simd"))
    yield Metric("max_workgroups_per_cu", workgroups, "workgroups")


def _operand_metrics(layout: WorkgroupLayout | WhyUnknown, gpu: Gpu) -> Iterator[Metric]:
    for position, operand in enumerate("AB"):
        line_bytes = idle = write_ways = read_ways = None
        if isinstance(layout, WorkgroupLayout):
            tile = layout.operands[position]
            line_bytes, idle = used_line_bytes(tile.copy, gpu.arch), tile.copy.idle_threads
            if tile.write_conflicts:
                write_ways = tile.write_conflicts.ways
            if tile.read_conflicts:
                read_ways = tile.read_conflicts.ways
        yield Metric("cache_line_bytes_used", line_bytes, "bytes", operand)
        yield Metric("idle_loaders", idle, "threads", operand)
        yield Metric("lds_write_conflict", write_ways, "ways", operand)
        yield Metric("lds_read_conflict", read_ways, "ways", operand)


def _problem_metrics(
    instance: Instance,
    gpu: Gpu,
    problem: Problem,
    split_k: int,
    layout: WorkgroupLayout | WhyUnknown,
) -> Iterator[Metric]:
    """Work out how the tile fits a problem, as `join` does for a timing."""
    tile_k = _role(instance, "tile_k")
    if isinstance(layout, WorkgroupLayout):
        k0, _, k1 = layout.tiles[0].copy.lengths
        tile_k = k0 * k1
    record = schema.problem_columns(problem) | {"kernel": instance.template, "cus": gpu.cus}
    sizes = {name: _role(instance, name) for name in ("tile_m", "tile_n", "groups_merged")}
    sizes |= {"tile_k": tile_k, "split_k": split_k}
    frame = schema.frame_of(schema.spread([record], [0]), 1)
    columns = tiling_columns(frame.assign(**{k: pd.array([v], "Int64") for k, v in sizes.items()}))
    for name, column, unit in (
        ("padding_waste", "padding_waste", "share"),
        ("workgroups", "workgroups", "workgroups"),
        ("last_round_fill", "last_wave_fill", "share"),
    ):
        value = columns[column][0]
        yield Metric(name, None if pd.isna(value) else float(value), unit)
