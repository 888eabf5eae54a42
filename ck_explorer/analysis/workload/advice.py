"""What to do about a workload, with the evidence and the measured time that is at stake.

The time at stake is what the work in question takes now. It is no forecast of a saving.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ck_explorer.analysis.aiter import other_backends
from ck_explorer.analysis.workload.layers import Layer, Support, available_rows
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.formats.aiter import Family, tuner_command
from ck_explorer.io.wording import counted, percent
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.rules.support import judge
from ck_explorer.timings.groups import usable
from ck_explorer.traces.kernel_names import TRANSPOSE

_WIDEST_LOAD_BYTES = 16
# A launch that fills more of the CUs than this has little to gain from more workgroups.
_FEW_WORKGROUPS = 0.75
# Two measurements of one kernel differ by about this share.
_NOISE = 0.05
_SUGGEST = "PYTORCH_MIOPEN_SUGGEST_NHWC=1"


class Advice(NamedTuple):
    """`layer` is None where it concerns the whole model."""

    kind: str
    at_stake_ms: float
    text: str
    layer: Layer | None = None


class Best(NamedTuple):
    time_ms: float
    kernel: str
    source: str


def milliseconds(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def best_times(timings: pd.DataFrame, gpu: Gpu) -> dict[str, Best]:
    """By problem, the fastest kernel or rival solver that was timed on this GPU."""
    same = (timings["arch"] == gpu.arch) & (timings["cus"].fillna(gpu.cus or 0) == (gpu.cus or 0))
    # Files that name no product get the usual one, which may stand for another of its kind.
    same &= (timings["gpu"] == gpu.name) | timings["gpu_assumed"].fillna(True)
    rows = timings[usable(timings) & same.to_numpy(dtype=bool, na_value=False)]
    found: dict[str, Best] = {}
    for kernel, time in (("kernel", "time_ms"), ("rival", "rival_ms")):
        timed = rows.reindex(columns=["problem", time, kernel, "source"])
        for text, time_ms, name, source in timed[timed[time] > 0].itertuples(index=False):
            if text not in found or time_ms < found[text].time_ms:
                found[text] = Best(time_ms, name, PurePath(str(source)).name)
    return found


def widened(problem: Problem) -> Problem:
    """With each group's channels padded for the widest loads. Depthwise layers stay as they are."""
    if not isinstance(problem, ConvProblem) or problem.in_channels == problem.groups > 1:
        return problem
    step = int(_WIDEST_LOAD_BYTES / ELEMENT_BYTES[problem.data_type]) * problem.groups
    channels = (-(-count // step) * step for count in (problem.in_channels, problem.out_channels))
    padded = dict(zip(("in_channels", "out_channels"), channels, strict=True))
    same = all(getattr(problem, name) == count for name, count in padded.items())
    return problem if same else replace(problem, **padded)  # type: ignore[arg-type]


def _is_channels_first(problem: Problem) -> bool:
    return problem.layout.startswith("NC")


def channels_last(layers: Sequence[Layer], events: pd.DataFrame) -> Iterator[Advice]:
    """One piece for the whole model, since a layout is not changed layer by layer."""
    timed = [layer for layer in layers if not isnan(layer.time_ms)]
    first = [layer.problem for layer in layers if _is_channels_first(layer.problem)]
    ranks = {problem.spatial_dim for problem in first if isinstance(problem, ConvProblem)} or {2}
    formats = " or ".join(f"torch.channels_last{'_3d' * (rank == 3)}" for rank in sorted(ranks))
    remedy = f"Give the model and its inputs the memory format {formats}, and set {_SUGGEST}."
    transposes = events[(events["role"] == TRANSPOSE) & (events["problem"].notna() | (not timed))]
    if time := transposes["time_ms"].sum():
        whole = sum(layer.time_ms for layer in timed) or events["time_ms"].sum()
        if timed and not any(_is_channels_first(each.problem) for each in timed if each.transposes):
            remedy = f"The tensors are channels-last already, so set {_SUGGEST}."
        evidence = (
            f"{counted(len(transposes), 'layout transpose')} took {milliseconds(time)}, "
            f"{percent(time / whole)} of the time{' of the layers' * bool(timed)}."
        )
        text = f"{evidence} Channels-last removes them, and may change the kernels. {remedy}"
        yield Advice("channels-last", time, text)
    elif first and not timed:
        text = (
            f"In {len(first):,} of {counted(len(layers), 'layer')}, MIOpen transposes NCHW "
            f"tensors around any CK kernel. Only a trace shows what that costs. {remedy}"
        )
        yield Advice("channels-last", nan, text)


def untuned(
    shapes: Mapping[Family, Sequence[Problem]], catalog: Catalog, gpu: Gpu | None
) -> Iterator[Advice]:
    """One piece for each of aiter's tuners, after those on where CK is unlikely to win."""
    for problems in shapes.values():
        if text := other_backends(catalog, problems[0], gpu):
            yield Advice("other back ends", nan, text)
    for family, problems in shapes.items():
        text = (
            f"Tune {counted(len(problems), f'{family.prefix} shape')}, for which aiter falls back "
            f'on a default kernel. Export "{family.untuned}.csv" to aiter\'s checkout, and run '
            f"there: {tuner_command(family)}"
        )
        yield Advice("untuned", nan, text)


@dataclass(frozen=True)
class Adviser:
    gpu: Gpu | None
    support: Mapping[Problem, Support]
    best: Mapping[str, Best]

    def on(self, layer: Layer) -> list[Advice]:
        """The most time at stake first."""
        found = [*self._transposes(layer), *self._faster(layer)]
        if self.gpu:
            found += self._channels(layer)
            found += self._few_instances(layer, self.gpu)
            found += self._workgroups(layer, self.gpu)
        return by_stake([each._replace(layer=layer) for each in found])

    def _transposes(self, layer: Layer) -> Iterator[Advice]:
        if isnan(layer.time_ms) and _is_channels_first(layer.problem):
            yield Advice("channels-last", nan, "Use channels-last, so that CK needs no transposes.")
        if not layer.transposes:
            return
        text = (
            f"Use channels-last: it removes {counted(layer.transposes, 'transpose')}, which took "
            f"{milliseconds(layer.transpose_ms)}."
        )
        if isinstance(layer.problem, ConvProblem) and self.best:
            twin = self.best.get(str(replace(layer.problem, layout="NHWC")))
            if twin and _is_channels_first(layer.problem):
                text += (
                    f" That form took {milliseconds(twin.time_ms)} a call in {twin.source}, "
                    f"against {milliseconds(layer.solver_ms / layer.calls)} here."
                )
        yield Advice("channels-last", layer.transpose_ms, text)

    def _faster(self, layer: Layer) -> Iterator[Advice]:
        best = self.best.get(str(layer.problem)) if self.best else None
        now = layer.solver_ms / layer.calls
        if best and now > best.time_ms * (1 + _NOISE):
            both = ", both with transposes" * _is_channels_first(layer.problem)
            text = (
                f"Tune it: this very problem was timed at {milliseconds(best.time_ms)} a call in "
                f"{best.source}, against {milliseconds(now)} here{both}. That was {best.kernel}."
            )
            yield Advice("faster timing", layer.calls * (now - best.time_ms), text)

    def _channels(self, layer: Layer) -> Iterator[Advice]:
        problem, padded = layer.problem, widened(layer.problem)
        before, after = self.support[problem].runnable, self.support[padded].runnable
        if before is None or after is None or after <= before:
            return
        changes = " and ".join(
            f"{name} from {getattr(problem, name):,} to {getattr(padded, name):,}"
            for name in ("in_channels", "out_channels")
            if getattr(problem, name) != getattr(padded, name)
        )
        text = (
            f"Pad {changes}, so that {_WIDEST_LOAD_BYTES}-byte loads and stores fit: {after:,} "
            f"instances can then run it, not {before:,}, for {padded.flop / problem.flop:.3g} "
            "times the FLOP."
        )
        yield Advice("channel count", layer.kernel_ms, text)

    def _few_instances(self, layer: Layer, gpu: Gpu) -> Iterator[Advice]:
        support = self.support[layer.problem]
        catalog, name = support.catalog, support.catalog.name
        if len(support.rows) > 1 or support.undecided:
            return
        rows = np.setdiff1d(available_rows(catalog, layer.problem, gpu), support.rows)
        # The non-grouped classes are another interface, and their refusals say little.
        grouped = rows[catalog.instances["family"].array[rows] != "conv"]
        rows = grouped if len(grouped) else rows
        if len(support.rows):
            only = catalog.instances.index[support.rows[0]]
            text = f"Only one instance of {name} can run it, {only}, so CK has nothing to tune."
        else:
            text = f"No instance of {name} can run it on {gpu.name}."
        verdicts = judge(catalog, [layer.problem], 0, rows, gpu, reasons=True)
        # Nor does that of a class for another kind of scale.
        if len(reasons := verdicts.loc[verdicts["rule"] != "signature", "reason"]):
            counts = reasons.value_counts()
            text += f" Of {len(reasons):,} that refuse, {counts.iloc[0]:,} say: {counts.index[0]}."
        elif not len(support.rows):
            text += " None that is available has its direction, types and layout."
        yield Advice("few instances", layer.kernel_ms, text)

    def _workgroups(self, layer: Layer, gpu: Gpu) -> Iterator[Advice]:
        problem, few = layer.problem, (gpu.cus or 0) * _FEW_WORKGROUPS
        if layer.workgroups and layer.workgroups < few:
            text = (
                f"Its kernel launches {counted(layer.workgroups, 'workgroup')} on {gpu.cus} CUs. "
                "A larger batch, a smaller tile or split-K gives more."
            )
            yield Advice("few workgroups", layer.kernel_ms, text)
        elif (
            not layer.kernel and isinstance(problem, ConvProblem) and problem.direction == "forward"
        ):
            support, (m, n, _) = self.support[problem], problem.gemm_shape
            catalog, rows = support.catalog, support.rows
            tile_m, tile_n = (
                catalog.instances[name].array[rows].to_numpy(dtype=float, na_value=1)
                for name in ("tile_m", "tile_n")
            )
            most = (np.ceil(m / tile_m) * np.ceil(n / tile_n)).max(initial=0) * problem.groups
            if 0 < most < few:
                text = (
                    f"No tile that runs it gives more than {counted(int(most), 'workgroup')} on "
                    f"{gpu.cus} CUs. A larger batch gives more."
                )
                yield Advice("few workgroups", nan, text)


def by_stake(advice: Sequence[Advice]) -> list[Advice]:
    """Those with no time come last, in the order given."""
    return sorted(advice, key=lambda each: np.inf if isnan(each.at_stake_ms) else -each.at_stake_ms)


def advice_frame(advice: Sequence[Advice]) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "kind": [each.kind for each in advice],
        "problem": [each.layer and str(each.layer.problem) for each in advice],
        "layer": [each.layer and each.layer.label for each in advice],
        "advice": [each.text for each in advice],
    }
    frame = pd.DataFrame(columns, dtype="string")
    frame.insert(0, "at_stake_ms", np.array([each.at_stake_ms for each in advice], dtype=float))
    return frame
