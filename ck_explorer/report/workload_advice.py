"""The sentences of a workload's advice."""

from collections import defaultdict
from collections.abc import Sequence
from functools import singledispatch
from math import isnan

import pandas as pd

from ck_explorer.analysis.workload import findings
from ck_explorer.analysis.workload.advice import WIDEST_LOAD_BYTES, Advice, is_channels_first
from ck_explorer.analysis.workload.breakdown import Breakdown
from ck_explorer.analysis.workload.findings import Finding
from ck_explorer.analysis.workload.layers import Layer
from ck_explorer.analysis.workload.ops import ratio, typed_frame
from ck_explorer.formats.aiter import tuner_rows
from ck_explorer.formats.labels import short_label
from ck_explorer.io.wording import counted
from ck_explorer.report.aiter import other_backends_text

SUGGEST_NHWC = "PYTORCH_MIOPEN_SUGGEST_NHWC=1"
_COLUMNS = {
    **{"at_stake_ms": "float64", "share": "float64", "kind": "string"},
    **{"problem": "string", "layer": "string", "layers": "Int64", "advice": "string"},
}
#: These findings are about the model, and the others are about one layer.
_OF_THE_MODEL = (
    findings.ChannelsLast,
    findings.UnfusedAttention,
    findings.Untuned,
    findings.TunedElsewhere,
    findings.OtherBackends,
)
_MOST_NAMED_LAYERS = 2


def milliseconds(value: float) -> str:
    return f"{value:,.0f} ms" if abs(value) >= 100 else f"{value:.3g} ms"


@singledispatch
def _sentences(finding: Finding) -> str:
    raise NotImplementedError(finding.kind)


@_sentences.register
def _channels_last(finding: findings.ChannelsLast) -> str:
    formats = {2: "torch.channels_last", 3: "torch.channels_last_3d"}
    wanted = " or ".join(dict.fromkeys(formats.get(rank, formats[2]) for rank in finding.ranks))
    remedy = f"Give the model and its inputs the memory format {wanted}, and set {SUGGEST_NHWC}."
    if finding.needs_only_variable:
        remedy = f"The tensors are channels-last already, so set {SUGGEST_NHWC}."
    if not finding.transposes:
        return (
            f"MIOpen transposes NCHW tensors around any CK kernel, in "
            f"{counted(len(finding.layers), 'layer')}. Only a trace shows what that costs. {remedy}"
        )
    text = (
        f"{counted(finding.transposes, 'layout transpose')} took "
        f"{milliseconds(finding.at_stake_ms)}. Channels-last removes them, and may change the "
        f"kernels. {remedy}"
    )
    if finding.twin and (layer := finding.layers[0]).timing and layer.calls:
        text += (
            f" In {finding.twin.source}, {layer.label} takes {milliseconds(finding.twin.time_ms)} "
            f"a call channels-last, against {milliseconds(layer.timing.solver_ms / layer.calls)} "
            "here."
        )
    return text


@_sentences.register
def _unfused_attention(finding: findings.UnfusedAttention) -> str:
    shapes = " and ".join(layer.label for layer in finding.layers[:_MOST_NAMED_LAYERS])
    heaviest = f", most of it in {shapes}" if len(finding.layers) > _MOST_NAMED_LAYERS else ""
    if 0 < len(finding.layers) <= _MOST_NAMED_LAYERS:
        heaviest = f", as {shapes}"
    return (
        f"Attention runs unfused in {counted(finding.calls, 'call')}: softmax took "
        f"{milliseconds(finding.softmax_ms)}, and the two batched GEMMs around it took "
        f"{milliseconds(finding.gemm_ms)}{heaviest}. A fused kernel never writes the scores to "
        "memory. Call torch.nn.functional.scaled_dot_product_attention, or load the model with "
        'attn_implementation="sdpa".'
    )


@_sentences.register
def _slow_gemm(finding: findings.SlowGemm) -> str:
    layer = finding.layers[0]
    name = layer.timing.name if layer.timing else None
    remedy = "Tune it, for example with PYTORCH_TUNABLEOP_ENABLED=1."
    if getattr(layer.problem, "variant", None):
        remedy = "Tune it with aiter's tuner."
    return (
        f"This GEMM runs at {layer.tflops:,.0f} TFLOP/s, while {finding.peers} peers of its type "
        f"in the same trace reach a median of {finding.peer_tflops:,.0f}. Its kernel is "
        f"{name.label_with_tile if name else 'unknown'}. {remedy}"
    )


@_sentences.register
def _faster_timing(finding: findings.FasterTiming) -> str:
    best = finding.best
    both = ", both with transposes" if is_channels_first(finding.layers[0].problem) else ""
    return (
        f"Tune this layer: {best.source} has it at {milliseconds(best.time_ms)} a call, against "
        f"{milliseconds(finding.call_ms)} here{both}. The faster kernel is {best.kernel}."
    )


@_sentences.register
def _channel_count(finding: findings.ChannelCount) -> str:
    problem, padded = finding.layers[0].problem, finding.padded
    changes = " and ".join(
        f"{name} from {getattr(problem, name):,} to {getattr(padded, name):,}"
        for name in ("in_channels", "out_channels")
        if getattr(problem, name) != getattr(padded, name)
    )
    return (
        f"Try padding {changes}, so that CK can use {WIDEST_LOAD_BYTES}-byte loads and stores. "
        f"That takes {padded.flop / problem.flop:.3g} times the FLOP. It lets CK choose among "
        f"{finding.padded_instances:,} instances and not {finding.instances:,}, which does not "
        "show that any is faster: time it."
    )


@_sentences.register
def _size_limit(finding: findings.SizeLimit) -> str:
    return (
        f"This layer loses {counted(finding.lost, 'instance')} to CK's limit of 2 GB, and keeps "
        f"{finding.left:,}: {finding.reason}. They can run it in {finding.parts} parts such as "
        f"{short_label(finding.part)}, so try a smaller batch or a tiled input, and time it."
    )


@_sentences.register
def _few_instances(finding: findings.FewInstances) -> str:
    if finding.only_id:
        text = (
            f"Only one instance of {finding.catalog} can run this layer, {finding.only_id}, so CK "
            "has nothing to tune."
        )
    else:
        text = f"No instance of {finding.catalog} can run this layer on {finding.gpu}."
    if finding.reason:
        return (
            f"{text} {finding.agreeing:,} of the {finding.refusals:,} that refuse it give this "
            f"reason: {finding.reason}."
        )
    if finding.only_id:
        return text
    return f"{text} None that is built for this GPU has its operation, types and layout."


@_sentences.register
def _few_workgroups(finding: findings.FewWorkgroups) -> str:
    count = counted(finding.workgroups, "workgroup")
    if finding.layers[0].timing is None:
        return (
            f"No tile that runs this layer gives more than {count} on {finding.cus} CUs. A larger "
            "batch gives more."
        )
    return (
        f"This layer's kernel launches {count} on {finding.cus} CUs. A larger batch, a smaller "
        "tile or split-K gives more."
    )


@_sentences.register
def _untuned(finding: findings.Untuned) -> str:
    family, shapes = finding.family, finding.shapes
    # The number of rows is the same on every architecture.
    rows = tuner_rows(family, (shape.problem for shape in shapes), "gfx942")
    text = (
        f"aiter runs a default kernel for {counted(len(shapes), f'untuned {family.title} shape')}."
    )
    return (
        f'{text} Export "tune.sh" and run it on the GPU. It tunes the {counted(len(rows), "row")} '
        f"of {family.untuned}.csv, and prints the {family.variable} to start the server with."
    )


@_sentences.register
def _tuned_elsewhere(finding: findings.TunedElsewhere) -> str:
    return (
        f"The server logged a miss for {counted(finding.shapes, 'shape')} that the searched tables "
        f"hold, such as {finding.layers[0].label}. So it has an older aiter, another CU count, or "
        "an AITER_CONFIG_* setting that hides aiter's own tables. Upgrade it, or pass "
        "catalog=ckx.scan(...) of its aiter to have the script tune these too."
    )


@_sentences.register
def _other_backends(finding: findings.OtherBackends) -> str:
    return other_backends_text(finding.wins)


def _advice_text(advice: Advice) -> str:
    first, *others = advice.findings
    text = _sentences(first)
    if not others:
        return text
    text += f" The same applies to {counted(len(others), 'more layer')}"
    if isnan(first.at_stake_ms):
        return f"{text}."
    return f"{text}, with {milliseconds(advice.at_stake_ms - first.at_stake_ms)} of that time."


def advice_frame(breakdown: Breakdown) -> pd.DataFrame:
    rows: list[dict[str, object]] = []
    for advice in breakdown.advice:
        first = advice.findings[0]
        row: dict[str, object] = {
            "at_stake_ms": advice.at_stake_ms,
            "share": ratio(advice.at_stake_ms, breakdown.total_ms),
            "kind": first.kind,
            "layers": sum(len(each.layers) for each in advice.findings),
            "advice": _advice_text(advice),
        }
        if not isinstance(first, _OF_THE_MODEL):
            row |= {"problem": first.layers[0].text, "layer": first.layers[0].label}
        rows.append(row)
    return typed_frame(rows, _COLUMNS)


def _for_one_layer(finding: Finding, layer: Layer) -> str:
    """Say briefly what a finding about the model means for one of its layers."""
    if isinstance(finding, findings.ChannelsLast):
        if layer.timing is None:
            return "Use channels-last, so that CK needs no transposes."
        transposes = counted(layer.timing.transposes, "transpose")
        time = milliseconds(layer.timing.transpose_ms)
        return f"Use channels-last: it removes {transposes}, which took {time}."
    if isinstance(finding, findings.UnfusedAttention):
        return "This GEMM is part of an unfused attention. Use scaled_dot_product_attention."
    if isinstance(finding, findings.Untuned):
        return 'aiter has no tuned kernel for this shape. Export "tune.sh" to tune it.'
    if isinstance(finding, findings.TunedElsewhere):
        return "The server logged a miss for this shape, although the searched tables hold it."
    return _sentences(finding)


def advice_of_layers(layers: Sequence[Layer], pieces: Sequence[Advice]) -> list[str]:
    """Write each layer's own part of the advice, with the most time at stake first."""
    texts = defaultdict(list)
    for advice in pieces:
        for finding in advice.findings:
            for layer in finding.layers:
                texts[layer].append(_for_one_layer(finding, layer))
    return [" ".join(texts[layer]) for layer in layers]
