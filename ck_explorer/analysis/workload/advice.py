"""What to do about a workload, in the order of the measured time that is at stake."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from pathlib import PurePath
from statistics import median

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import backend_wins
from ck_explorer.analysis.workload import findings
from ck_explorer.analysis.workload.findings import BestTime, Finding
from ck_explorer.analysis.workload.layers import Layer
from ck_explorer.analysis.workload.runnable import Runnable, find_runnable
from ck_explorer.analysis.workload.tuning import Tuning, same_gpu
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import ConvProblem, GemmProblem, Problem
from ck_explorer.rules.support import judge, runnable_rows
from ck_explorer.timings.groups import usable
from ck_explorer.traces.kernel_names import TRANSPOSE

#: Advice that bears on a smaller share of all kernel time is left out.
LEAST_SHARE = 0.01
WIDEST_LOAD_BYTES = 16
#: A launch that fills more of the CUs than this has little to gain from more workgroups.
_FEW_WORKGROUPS = 0.75
#: Nor has one that reaches this share of the roofline.
_NEAR_ROOFLINE = 0.5
#: Two measurements of one kernel differ by about this share.
_NOISE = 0.05
#: A GEMM is slow under this share of the median rate of at least two peers.
_SLOW, _LEAST_PEERS = 0.85, 2
#: At fewer FLOP a byte than this, memory and not arithmetic limits a GEMM on recent GPUs.
_COMPUTE_BOUND = 250
#: A GEMM with more than this many times the work runs faster for that reason alone.
_MOST_PEER_WORK = 2
#: Advice on instances asks the support rules again for each layer, so only so many get it.
_MOST_EXAMINED = 100
_MOST_PARTS = 64


@dataclass(frozen=True)
class Advice:
    """Findings that are said once, the one with the most at stake first."""

    findings: tuple[Finding, ...]

    @property
    def at_stake_ms(self) -> float:
        """The sum of what is measured, or NaN if nothing is."""
        measured = [each.at_stake_ms for each in self.findings if not isnan(each.at_stake_ms)]
        return sum(measured) if measured else nan


def _most_first(at_stake_ms: float) -> float:
    return inf if isnan(at_stake_ms) else -at_stake_ms


def ranked(found: Iterable[Finding], total_ms: float) -> list[Advice]:
    """Group like findings, and drop small groups. Those with no time come last, in their order."""
    groups = defaultdict(list)
    for finding in sorted(found, key=lambda each: _most_first(each.at_stake_ms)):
        groups[finding.kind, finding.topic].append(finding)
    pieces = [Advice(tuple(group)) for group in groups.values()]
    kept = [each for each in pieces if not each.at_stake_ms < LEAST_SHARE * total_ms]
    return sorted(kept, key=lambda each: _most_first(each.at_stake_ms))


def best_times(timings: pd.DataFrame, gpu: Gpu, problems: Iterable[str]) -> dict[str, BestTime]:
    """Map each problem to the fastest kernel or rival solver that was timed on this GPU."""
    rows = same_gpu(timings[timings["problem"].isin(set(problems))], gpu)
    # Files that name no product get the usual one, which may stand for another of its kind.
    is_same_product = (rows["gpu"] == gpu.name) | rows["gpu_assumed"].fillna(True)
    rows = rows[usable(rows) & is_same_product.to_numpy(dtype=bool)]
    best: dict[str, BestTime] = {}
    for kernel, time in (("kernel", "time_ms"), ("rival", "rival_ms")):
        timed = rows.reindex(columns=["problem", time, kernel, "source"])
        for text, time_ms, name, source in timed[timed[time] > 0].itertuples(index=False):
            if text not in best or time_ms < best[text].time_ms:
                name = "a CK kernel" if pd.isna(name) else name
                best[text] = BestTime(time_ms, name, PurePath(str(source)).name)
    return best


# The whole model


def is_channels_first(problem: Problem) -> bool:
    return problem.layout.startswith("NC")


def channels_last_twin(problem: Problem) -> str | None:
    if isinstance(problem, ConvProblem) and is_channels_first(problem):
        return str(replace(problem, layout=f"N{problem.layout[2:]}C"))
    return None


def channels_last(
    layers: Sequence[Layer], events: pd.DataFrame, best: Mapping[str, BestTime]
) -> Iterator[Finding]:
    """Give one finding for the whole model, since a layout is not changed layer by layer."""
    first = [layer for layer in layers if is_channels_first(layer.problem)]
    ranks = {each.problem.spatial_dim for each in first if isinstance(each.problem, ConvProblem)}
    known_ranks = tuple(sorted(ranks)) or (2,)
    transposes = events[events["role"] == TRANSPOSE]
    if transposes["problem"].notna().any():
        transposes = transposes[transposes["problem"].notna()]
    if len(transposes):
        affected = tuple(layer for layer in layers if layer.timing and layer.timing.transposes)
        is_last_already = bool(affected) and not set(affected) & set(first)
        twin = best.get(channels_last_twin(affected[0].problem) or "") if affected else None
        time_ms = float(transposes["time_ms"].sum())
        count = int(transposes["calls"].sum())
        yield findings.ChannelsLast(affected, time_ms, count, known_ranks, is_last_already, twin)
    elif first and not any(layer.timing for layer in layers):
        yield findings.ChannelsLast(tuple(first), nan, 0, known_ranks, False)


def unfused_attention(layers: Sequence[Layer], kernels: pd.DataFrame) -> Iterator[Finding]:
    """Find each softmax whose nearest matrix products, before and after it, are attention's two.

    With shapes, the first product's output must be the second's left input: a GEMM of
    16x5185x5185x64, a softmax, and a GEMM of 16x5185x64x5185. Scaling and masks may lie between.
    """
    ops = kernels["op"].cat.categories
    softmax_ops = [op for op in ops if "softmax" in op.lower() and "backward" not in op]
    softmaxes = np.flatnonzero(kernels["op"].isin(softmax_ops))
    is_batched = kernels["op"].isin(("aten::bmm", "aten::baddbmm")).to_numpy()
    is_product = is_batched | kernels["problem"].notna().to_numpy()
    products = np.flatnonzero(is_product & (kernels["role"] == "compute").to_numpy())
    if not len(softmaxes) or not len(products):
        return
    layer_of = {layer.text: layer for layer in layers}
    texts, times = kernels["problem"].to_numpy(dtype=object), kernels["time_ms"].to_numpy()
    softmax_rows: set[int] = set()
    product_rows: set[int] = set()
    for row, place in zip(softmaxes, np.searchsorted(products, softmaxes), strict=True):
        if not 0 < place < len(products):
            continue
        before, after = products[place - 1], products[place]
        scores, output = layer_of.get(texts[before]), layer_of.get(texts[after])
        if is_batched[before] and is_batched[after] and _are_chained(scores, output):
            softmax_rows.add(int(row))
            product_rows |= {before, after}
    if softmax_rows:
        involved = {texts[row] for row in product_rows}
        softmax_ms, gemm_ms = times[list(softmax_rows)].sum(), times[list(product_rows)].sum()
        own = tuple(layer for layer in layers if layer.text in involved)
        yield findings.UnfusedAttention(
            own, softmax_ms + gemm_ms, len(product_rows) // 2, softmax_ms, gemm_ms
        )


def _are_chained(scores: Layer | None, output: Layer | None) -> bool:
    """Where the trace has no shapes, the order of the ops is the only evidence."""
    if scores is None or output is None:
        return True
    first, second = scores.problem, output.problem
    if not isinstance(first, GemmProblem) or not isinstance(second, GemmProblem):
        return False
    return (first.batch, first.m, first.n) == (second.batch, second.m, second.k)


def slow_gemms(layers: Sequence[Layer]) -> Iterator[Finding]:
    """Compare each large GEMM with those of its type that have no advantage of size."""
    large = [
        layer
        for layer in layers
        if layer.operation == "gemm" and layer.tflops > 0 and layer.intensity >= _COMPUTE_BOUND
    ][:_MOST_EXAMINED]
    for layer in large:
        rates = [
            peer.tflops
            for peer in large
            if peer is not layer
            and peer.problem.data_type == layer.problem.data_type
            and peer.problem.flop <= _MOST_PEER_WORK * layer.problem.flop
        ]
        if len(rates) >= _LEAST_PEERS and layer.tflops < _SLOW * median(rates):
            excess_ms = layer.kernel_ms * (1 - layer.tflops / median(rates))
            yield findings.SlowGemm((layer,), excess_ms, len(rates), median(rates))


def faster_timings(layers: Sequence[Layer], best: Mapping[str, BestTime]) -> Iterator[Finding]:
    for layer in layers:
        if layer.timing and layer.calls and (fastest := best.get(layer.text)):
            call_ms = layer.timing.solver_ms / layer.calls
            if call_ms > fastest.time_ms * (1 + _NOISE):
                excess_ms = layer.calls * (call_ms - fastest.time_ms)
                yield findings.FasterTiming((layer,), excess_ms, fastest, call_ms)


def aiter_tuning(tuning: Tuning, gpu: Gpu | None) -> Iterator[Finding]:
    """Give one finding for each tuner, after those on where CK is unlikely to win."""
    untuned = []
    for family, shapes in tuning.to_tune.items():
        known = tuple(shape for shape in shapes if shape.tuned is False)
        if not known:
            continue
        layers = tuple(layer for shape in known for layer in shape.layers)
        timed = [layer.kernel_ms for layer in layers if layer.timing]
        untuned.append(findings.Untuned(layers, sum(timed) if timed else nan, family, known))
        if not timed and (wins := backend_wins(tuning.catalog, known[0].problem, gpu)):
            yield findings.OtherBackends(layers, nan, wins)
    yield from untuned
    missed = [shape for shape in tuning.shapes if shape.tuned and "miss" in shape.evidence]
    if missed:
        layers = tuple(layer for shape in missed for layer in shape.layers)
        yield findings.TunedElsewhere(layers, nan, len(missed))


# Each layer's instances


def instance_findings(
    layers: Sequence[Layer], runnable: Mapping[Problem, Runnable], gpu: Gpu
) -> Iterator[Finding]:
    judged = [
        (layer, runnable[layer.problem])
        for layer in layers
        if layer.problem in runnable and layer.concerns_ck
    ]
    yield from _channel_counts([each for each in judged if each[0].is_served_by_ck], gpu)
    too_large = [each for each in judged if len(each[1].size_limited_rows)]
    size_limits = list(_size_limits(too_large[:_MOST_EXAMINED], gpu))
    yield from size_limits
    explained = {finding.layers[0] for finding in size_limits}
    few = [each for each in judged if len(each[1].rows) <= 1 and not each[1].unknown]
    for layer, instances in few[:_MOST_EXAMINED]:
        if layer not in explained:
            yield _few_instances(layer, instances, gpu)
    for layer in layers[:_MOST_EXAMINED]:
        yield from _few_workgroups(layer, runnable.get(layer.problem), gpu)


def _widened(problem: Problem) -> ConvProblem | None:
    """Pad each group's channels for the widest loads. Depthwise layers cannot be padded."""
    if not isinstance(problem, ConvProblem) or problem.in_channels == problem.groups > 1:
        return None
    step = int(WIDEST_LOAD_BYTES / ELEMENT_BYTES[problem.data_type]) * problem.groups
    in_channels = problem.in_channels + -problem.in_channels % step
    out_channels = problem.out_channels + -problem.out_channels % step
    padded = replace(problem, in_channels=in_channels, out_channels=out_channels)
    return None if padded == problem else padded


def _channel_counts(judged: list[tuple[Layer, Runnable]], gpu: Gpu) -> Iterator[Finding]:
    for layer, instances in judged[:_MOST_EXAMINED]:
        if padded := _widened(layer.problem):
            before = instances.count
            after = find_runnable([padded], instances.catalog, gpu)[padded].count
            if before is not None and after is not None and after > before:
                yield findings.ChannelCount((layer,), layer.kernel_ms, padded, before, after)


def _part_of(problem: Problem, parts: int) -> Problem | None:
    """Divide the batch if it is large enough, and else the image's outermost axis, or M."""
    if isinstance(problem, GemmProblem):
        return replace(problem, m=-(-problem.m // parts))
    if not isinstance(problem, ConvProblem):
        return None
    if problem.batch >= parts:
        return replace(problem, batch=-(-problem.batch // parts))
    image_parts = -(-parts // problem.batch)
    outermost, *inner = problem.input
    try:
        return replace(problem, batch=1, input=(-(-outermost // image_parts), *inner))
    except InputError:  # The part is smaller than the filter.
        return None


def _parts(problem: Problem) -> dict[int, Problem]:
    """Map 2, 4, 8 and so on to one of that many parts of the problem."""
    counts = [2**power for power in range(1, _MOST_PARTS.bit_length())]
    return {count: part for count in counts if (part := _part_of(problem, count))}


def _size_limits(judged: list[tuple[Layer, Runnable]], gpu: Gpu) -> Iterator[Finding]:
    """Judge the parts of all layers at once, which takes little longer than those of one."""
    parts = {layer: _parts(layer.problem) for layer, _ in judged}
    parts_by_catalog: dict[Catalog, list[Problem]] = defaultdict(list)
    for layer, instances in judged:
        parts_by_catalog[instances.catalog] += parts[layer].values()
    of_parts: dict[Problem, Runnable] = {}
    for catalog, problems in parts_by_catalog.items():
        of_parts |= find_runnable(problems, catalog, gpu)
    for layer, instances in judged:
        yield from _size_limit(layer, instances, parts[layer], of_parts, gpu)


def _size_limit(
    layer: Layer,
    instances: Runnable,
    parts: Mapping[int, Problem],
    of_parts: Mapping[Problem, Runnable],
    gpu: Gpu,
) -> Iterator[Finding]:
    """Find into how many parts the layer must be cut for the refusing instances to run it."""
    regained = {
        count: np.intersect1d(instances.size_limited_rows, of_parts[part].rows)
        for count, part in parts.items()
    }
    # Of the counts that regain the most, `max` takes the first and so the smallest.
    count = max(regained, key=lambda each: len(regained[each]), default=0)
    if count and len(rows := regained[count]):
        verdicts = judge(instances.catalog, [layer.problem], 0, rows, gpu, reasons=True, enough=0)
        reason = str(verdicts["reason"].value_counts().index[0])
        lost, left = len(rows), len(instances.rows)
        yield findings.SizeLimit((layer,), layer.kernel_ms, lost, left, reason, parts[count], count)


def _few_instances(layer: Layer, instances: Runnable, gpu: Gpu) -> Finding:
    catalog = instances.catalog
    rows = np.setdiff1d(runnable_rows(catalog, layer.problem, gpu), instances.rows)
    # The non-grouped classes are another interface, and their refusals say little.
    grouped = rows[catalog.instances["family"].array[rows] != "conv"]
    verdicts = judge(
        catalog, [layer.problem], 0, grouped if len(grouped) else rows, gpu, reasons=True
    )
    # Nor does that of a class for another kind of scale.
    refusals = verdicts[verdicts["rule"] != "signature"]
    rule, reason, agreeing = None, None, 0
    if len(refusals):
        counts = refusals["reason"].value_counts()
        reason, agreeing = str(counts.index[0]), int(counts.iloc[0])
        rule = str(refusals.loc[refusals["reason"] == reason, "rule"].iloc[0])
    only_id = str(catalog.instances.index[instances.rows[0]]) if len(instances.rows) else None
    return findings.FewInstances(
        (layer,),
        layer.kernel_ms,
        catalog.name,
        gpu.name,
        only_id,
        len(refusals),
        rule,
        reason,
        agreeing,
    )


def _few_workgroups(layer: Layer, instances: Runnable | None, gpu: Gpu) -> Iterator[Finding]:
    if layer.timing is not None:
        is_near_roofline = layer.roofline_share(gpu) >= _NEAR_ROOFLINE
        workgroups = 0 if is_near_roofline else layer.timing.workgroups or 0
    elif instances is not None:
        workgroups = _most_workgroups(layer.problem, instances)
    else:
        return
    if gpu.cus and 0 < workgroups < _FEW_WORKGROUPS * gpu.cus:
        yield findings.FewWorkgroups((layer,), layer.kernel_ms, workgroups, gpu.cus)


def _most_workgroups(problem: Problem, instances: Runnable) -> int:
    """Return the largest grid of any tile, or 0 where split-K could give a larger one."""
    if not isinstance(problem, ConvProblem) or problem.direction != "forward":
        return 0
    m, n, _ = problem.gemm_shape
    table = instances.catalog.instances
    tile_m = table["tile_m"].array[instances.rows].to_numpy(dtype=float, na_value=1)
    tile_n = table["tile_n"].array[instances.rows].to_numpy(dtype=float, na_value=1)
    return int((np.ceil(m / tile_m) * np.ceil(n / tile_n)).max(initial=0)) * problem.groups
