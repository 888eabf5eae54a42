"""PyTorch profiler traces: each GPU event, linked to the op that launched it and to its problem.

A GPU event shares its `correlation` with a runtime call, and that call lies within the spans of
nested ops on its thread. The event belongs to the outermost op that states a shape, or else to the
innermost. So the kernel of a bias, in `aten::conv2d > aten::convolution > aten::add_`, counts for
`aten::convolution`. The event's own `External id` would name only `aten::add_`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil, prod
from operator import attrgetter
from typing import NamedTuple

import msgspec

from ck_explorer.io.columns import LARGEST_WHOLE
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import Problem
from ck_explorer.traces.devices import Device, likely_used, pytorch_device
from ck_explorer.traces.kernel_names import moe_gemm_positions, weight_gradient_start
from ck_explorer.traces.op_inputs import Inputs
from ck_explorer.traces.operators import CONVOLUTIONS, UNKNOWN_FORM, OpShape, shape_of
from ck_explorer.traces.pytorch_events import CpuSpan, Events, GpuEvent
from ck_explorer.traces.trace import (
    AiterShape,
    NoProblemError,
    Trace,
    check_problem_count,
    event_frame,
)

# These calls take their grid in threads, and the others in workgroups.
_GRID_IN_THREADS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_GRID_IN_WORKGROUPS = ("hipLaunchKernel", "hipModuleLaunchKernel", "hipExtLaunchKernel")
#: If fewer of the grids in threads than this divide by their block, they are not in threads.
_LEAST_WHOLE_GRIDS = 0.9
_XLA_MARKS = re.compile(rb'"/(host:CPU|device:[GT]PU:\d)|"hlo_(op|module)"')
_INPUTS = msgspec.json.Decoder(Inputs, strict=False)


class _Caller(NamedTuple):
    runtime_call: CpuSpan | None = None
    op: CpuSpan | None = None


def _in_nesting_order(spans: list[CpuSpan]) -> list[CpuSpan]:
    return sorted(spans, key=lambda span: (span.start, -span.end))


def _callers(events: Events, source: Source) -> dict[int | None, _Caller]:
    """Map each correlation to its runtime call and its op."""
    callers: dict[int | None, _Caller] = {}
    process_of: dict[int | None, object] = {}
    for (process, _), spans in events.threads.items():
        open_ops: list[CpuSpan] = []
        for span in _in_nesting_order(spans):
            while open_ops and open_ops[-1].end < span.start:
                open_ops.pop()
            if span.launch is None:
                open_ops.append(span)
                continue
            correlation = span.launch.correlation
            if process_of.setdefault(correlation, process) != process:
                raise source.error(
                    "It merges several processes that number their launches alike, so a "
                    "kernel's op cannot be told. Give each rank's own trace; they are summed."
                )
            callers[correlation] = _Caller(span, _owning_op(span, open_ops))
    return callers


def _owning_op(runtime_call: CpuSpan, open_ops: list[CpuSpan]) -> CpuSpan | None:
    # A replay runs the kernels of many ops, of which the trace has no record.
    if not open_ops or "GraphLaunch" in runtime_call.name:
        return None
    with_shape = [op for op in open_ops if op.inputs is not None and op.end >= runtime_call.start]
    # Where another library's op only wraps one of PyTorch's, that one states the shape exactly.
    for op in with_shape:
        if op.name.startswith("aten::"):
            return op
    return with_shape[0] if with_shape else open_ops[-1]


class _Shapes:
    """Reads each distinct shape once, and counts the calls whose shape cannot be read, by cause."""

    def __init__(self) -> None:
        self.failures: Counter[str] = Counter()
        self.known: dict[tuple[str, Inputs], tuple[OpShape, list[str]]] = {}

    def of(self, op: CpuSpan) -> tuple[OpShape, list[str]]:
        """Return the op's shape, and the text of each of its problems."""
        if op.inputs is not None:
            try:
                key = (op.name, _INPUTS.decode(op.inputs))
                if key not in self.known:
                    shape = shape_of(*key)
                    self.known[key] = shape, [str(problem) for problem in shape.problems]
                return self.known[key]
            except (msgspec.DecodeError, UnicodeError):
                self.failures[UNKNOWN_FORM] += 1
            except InputError as error:
                self.failures[str(error)] += 1
        return OpShape(), []

    def divide(self, shape: OpShape, problems: list[str], names: list[str]) -> list[str | None]:
        """Give each launch of one call its problem. A backward or an MoE op has two in a row."""
        if len(problems) < 2:
            return [problems[0] if problems else None for _ in names]
        if shape.family is None:
            second = weight_gradient_start(names)
        else:
            gemms = moe_gemm_positions(names)
            if len(gemms) != 2:
                self.failures["Its MoE layer does not run as one kernel for each stage."] += 1
                return [None for _ in names]
            second = gemms[0] + 1
        return [problems[0] if at < second else problems[1] for at in range(len(names))]


def _op_columns(
    work: Sequence[GpuEvent], ops: Sequence[CpuSpan | None], shapes: _Shapes
) -> dict[str, object]:
    rows_of_call: dict[int, list[int]] = {}
    for row, op in enumerate(ops):
        if op is not None:
            rows_of_call.setdefault(id(op), []).append(row)
    numbers: list[int | None] = [None] * len(work)
    problems: list[str | None] = [None] * len(work)
    attentions: list[str | None] = [None] * len(work)
    for number, rows in enumerate(rows_of_call.values()):
        for row in rows:
            numbers[row] = number
        op = ops[rows[0]]
        if op is None or op.inputs is None:
            continue
        shape, texts = shapes.of(op)
        divided = shapes.divide(shape, texts, [work[row].name for row in rows])
        attention = str(shape.attention) if shape.attention else None
        for row, problem in zip(rows, divided, strict=True):
            problems[row] = problem
            attentions[row] = attention
    names = [op.name if op else None for op in ops]
    return {"op": names, "op_call": numbers, "problem": problems, "attention": attentions}


def _ops_without_launches(events: Events, ops: Sequence[CpuSpan | None]) -> Iterator[CpuSpan]:
    """Yield the outermost convolutions that launched nothing, and GEMMs too if nothing ran."""
    launching = set(map(id, ops))
    for spans in events.threads.values():
        end = float("-inf")
        for span in _in_nesting_order([each for each in spans if each.inputs is not None]):
            if span.start < end:
                continue
            end = span.end
            if id(span) not in launching and (span.name in CONVOLUTIONS or not events.gpu_events):
                yield span


def _workgroups(work: Sequence[GpuEvent], callers: Sequence[_Caller]) -> list[int | None]:
    """Count by the runtime call's grid where it has one, since profilers differ on the kernel's."""
    counts: list[int | None] = [None] * len(work)
    quotients: dict[int, list[float]] = {}
    for row, (event, (call, _)) in enumerate(zip(work, callers, strict=True)):
        if call is None:
            continue
        launch = call.launch if call.launch and call.launch.grid else event.launch
        if not launch.grid or 0 in launch.grid:
            continue
        if call.name.removesuffix("_spt") in _GRID_IN_WORKGROUPS:
            counts[row] = prod(launch.grid)
        elif call.name in _GRID_IN_THREADS and launch.block and 0 not in launch.block:
            pairs = zip(launch.grid, launch.block, strict=False)
            quotients[row] = [threads / block for threads, block in pairs]
    whole = sum(all(map(float.is_integer, axes)) for axes in quotients.values())
    if whole >= _LEAST_WHOLE_GRIDS * len(quotients):
        for row, axes in quotients.items():
            counts[row] = prod(map(ceil, axes))
    return counts


def _launch_columns(
    work: Sequence[GpuEvent], callers: Sequence[_Caller], source: Source
) -> dict[str, object]:
    launches = [event.launch for event in work]
    workgroups = _workgroups(work, callers)
    block_sizes = [prod(each.block or (0,)) or None for each in launches]
    if max(filter(None, [*workgroups, *block_sizes]), default=0) > LARGEST_WHOLE:
        raise source.error("A kernel's grid or block is larger than any GPU's. Record it again.")
    return {
        "correlation": [each.correlation for each in launches],
        "kernel": [event.name for event in work],
        "time_ms": [event.microseconds / 1000 for event in work],
        "is_kernel": [event.is_kernel for event in work],
        "workgroups": workgroups,
        "block_size": block_sizes,
        "lds_bytes": [each.lds for each in launches],
        "vgprs": [each.registers for each in launches],
    }


def _devices(events: Events) -> tuple[Device, ...]:
    ids = {event.launch.device for event in events.gpu_events}
    used = [each for each in events.devices if each.id in ids]
    devices = [
        pytorch_device(each.name, each.compute_major, each.compute_minor, each.num_sms)
        for each in used or events.devices
    ]
    return likely_used(devices)


def _notes(events: Events, ops: Sequence[CpuSpan | None], shapes: _Shapes) -> Iterator[str]:
    for cause, count in shapes.failures.most_common():
        yield f"No layer is known for {counted(count, 'op call')}. {cause}"
    if not events.gpu_events and not events.untimed:
        yield "The trace has no GPU events. Record with ProfilerActivity.CUDA as well."
    elif events.gpu_events and not any(ops):
        yield "No kernel has an op. Record with ProfilerActivity.CPU, and without graphs."


def read(source: Source) -> Trace:
    events = Events(source)
    if events.is_empty:
        profiler = "JAX's or TensorFlow's" if _XLA_MARKS.search(source.head) else "another"
        raise NoProblemError(
            f"It is a trace of {profiler} profiler, which is not read. Record the run with "
            "rocprofv3 --kernel-trace, or with PyTorch's profiler."
        )
    if events.untimed:
        left_out = counted(events.untimed, "GPU event")
        source.note(f"Left out: {left_out} whose duration is missing or negative.")
    work = sorted(events.gpu_events, key=attrgetter("start"))
    by_correlation, nobody = _callers(events, source), _Caller()
    callers = [by_correlation.get(event.launch.correlation, nobody) for event in work]
    ops = [caller.op for caller in callers]
    shapes = _Shapes()
    columns = _launch_columns(work, callers, source) | _op_columns(work, ops, shapes)
    calls = Counter(text for op in _ops_without_launches(events, ops) for text in shapes.of(op)[1])

    problems: dict[str, Problem] = {}
    aiter_shapes: set[AiterShape] = set()
    for shape, texts in shapes.known.values():
        problems.update(zip(texts, shape.problems, strict=True))
        if shape.family:
            aiter_shapes.update(AiterShape(shape.family, text, "launched") for text in texts)
    check_problem_count(len(problems))
    attentions = [shape.attention for shape, _ in shapes.known.values() if shape.attention]
    # vLLM and SGLang name their captures so.
    is_named_capture = (
        "graph_capture" in source.path.name or source.path.parent.name == "capture_traces"
    )
    return Trace(
        event_frame(columns),
        problems,
        attentions={str(each): each for each in attentions},
        calls=calls,
        aiter_shapes=frozenset(aiter_shapes),
        devices=_devices(events),
        steps=events.steps,
        notes=tuple(_notes(events, ops, shapes)),
        is_by_product=events.only_captures_graphs or is_named_capture,
    )
