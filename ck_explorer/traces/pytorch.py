"""PyTorch profiler traces, read as a stream: GPU events, their runtime calls, and the operators."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from math import ceil, prod
from operator import itemgetter, truediv
from typing import Any, NamedTuple

import msgspec

from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.traces.kernel_names import CK, read_kernel_name, weight_gradient_start
from ck_explorer.traces.operators import CONVOLUTIONS, Inputs, problems_of, states_problem
from ck_explorer.traces.trace import Trace, event_frame, stated_gpu

_PIECE = 2**20
_LONGEST_PIECE = 2**30
# The profiler starts its events with this key. Within a string, the quotes would be escaped.
_BETWEEN_EVENTS = re.compile(rb'\}\s*,\s*(?=\{\s*"ph"\s*:)')
# The Trace Event Format also allows a bare array, which is what `jq .traceEvents` leaves.
_EVENTS_ALONE = re.compile(rb'[^\w{]*\[\s*\{.*?"ph"\s*:', re.DOTALL)
_GPU_WORK = {"kernel": True, "gpu_memset": False, "gpu_memcpy": False}
_RUNTIME = ("cuda_runtime", "cuda_driver")
#: The categories as PyTorch 1 spells them.
_EARLIER = {
    **{"Kernel": "kernel", "Memset": "gpu_memset", "Memcpy": "gpu_memcpy"},
    **{"Runtime": "cuda_runtime", "Operator": "cpu_op"},
}
# These calls take their grid in threads, and the other launches in workgroups.
_GRID_IN_THREADS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
_GRID_IN_WORKGROUPS = ("hipLaunchKernel", "hipModuleLaunchKernel", "hipExtLaunchKernel")
_WHOLE_GRIDS = 0.9
_OPENING = b'{"traceEvents":'
_EMPTY = msgspec.Raw(b"{}")


class _Event(msgspec.Struct, gc=False):
    """Most events are of no interest, so their names and arguments stay undecoded."""

    cat: str | None = None
    name: msgspec.Raw = msgspec.Raw(b'""')
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: msgspec.Raw = _EMPTY


class _Arguments(msgspec.Struct, gc=False, frozen=True):
    correlation: int | None = None
    device: int | None = None
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    lds: int | None = msgspec.field(name="shared memory", default=None)
    registers: int | None = msgspec.field(name="registers per thread", default=None)


class _Device(msgspec.Struct, rename="camel"):
    id: int = 0
    name: str = ""
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int | None = None


class _Document(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]
    device_properties: list[_Device] = []


class _Span(NamedTuple):
    """An operator, with its inputs if they state a problem, or a runtime call with its launch."""

    start: float
    end: float
    name: str
    inputs: bytes | None = None
    launch: _Arguments | None = None


_NO_CALL = _Span(0, 0, "")
_DOCUMENT = msgspec.json.Decoder(_Document, strict=False)
_ARGUMENTS = msgspec.json.Decoder(_Arguments, strict=False)
_INPUTS = msgspec.json.Decoder(Inputs, strict=False)


def recognises(head: bytes) -> bool:
    document = rb'\W*\{.*"(traceEvents|deviceProperties|schemaVersion)"\s*:'
    return bool(re.match(document, head, re.DOTALL) or _EVENTS_ALONE.match(head))


def _pieces(source: Source) -> Iterator[bytes]:
    """Whole JSON documents, each with the next run of events, so that memory stays small."""
    start, end = (_OPENING, b"}") if _EVENTS_ALONE.match(source.head) else (b"", b"")
    pending, searched = bytearray(start), 0
    for at, block in enumerate(source.blocks()):
        pending += block if at else block.removeprefix(BOM_UTF8)
        if len(pending) < searched + _PIECE:
            continue
        searched = len(pending)
        if cut := _BETWEEN_EVENTS.search(pending, searched - _PIECE // 8):
            yield bytes(pending[: cut.start() + 1] + b"]}")
            pending, searched = bytearray(_OPENING + b"[") + pending[cut.end() :], 0
        elif searched > _LONGEST_PIECE:
            raise source.error(f"No event starts within {_LONGEST_PIECE:,} bytes. Export it again.")
    yield bytes(pending + end)


class _Records:
    """What is kept of the events."""

    def __init__(self, source: Source) -> None:
        self.devices: list[_Device] = []
        self.work: list[tuple[float, float, str, bool, _Arguments]] = []
        self.threads: dict[tuple[object, object], list[_Span]] = defaultdict(list)
        self._name = cache(lambda raw: str(json.loads(raw.decode(errors="replace"))))
        self._states_problem = cache(states_problem)
        self._source = source
        try:
            for piece in _pieces(source):
                document = _DOCUMENT.decode(piece)
                self.devices += document.device_properties
                self._keep(document.trace_events)
        except msgspec.ValidationError as error:
            raise source.error(f"It is not a PyTorch profiler trace: {error}.") from error
        except (msgspec.DecodeError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise source.error(
                "The trace is cut short or damaged. Copy it again, or let the profiler finish "
                "writing it."
            ) from error

    def _keep(self, events: list[_Event]) -> None:
        for event in events:
            kind, start, duration = event.cat, event.ts, event.dur
            if kind == "python_function" or start is None or duration is None:
                continue
            kind = _EARLIER.get(kind or "", kind)
            if kind == "cpu_op":
                name = self._name(bytes(event.name))
                inputs = bytes(event.args) if self._states_problem(name) else None
                self.threads[event.pid, event.tid].append(
                    _Span(start, start + duration, name, inputs)
                )
            elif kind in _GPU_WORK:
                name, arguments = self._name(bytes(event.name)), _ARGUMENTS.decode(event.args)
                self.work.append((start, duration, name, _GPU_WORK[kind], arguments))
            elif kind in _RUNTIME:
                name = self._name(bytes(event.name))
                if "Launch" in name or "Mem" in name:
                    launch = _ARGUMENTS.decode(event.args)
                    if launch.correlation is not None:
                        call = _Span(start, start, name, None, launch)
                        self.threads[event.pid, event.tid].append(call)

    def callers(self) -> dict[int | None, tuple[_Span, _Span | None]]:
        """By correlation: the runtime call, and the operator that it ran under.

        That is the outermost one that states a problem, or else the innermost. A kernel's own
        `External id` names only the innermost, and so would miss a convolution's bias.
        """
        found: dict[int | None, tuple[_Span, _Span | None]] = {}
        processes: dict[int | None, object] = {}
        for (process, _), spans in self.threads.items():
            stack: list[_Span] = []
            for span in sorted(spans, key=lambda span: (span.start, -span.end)):
                while stack and stack[-1].end < span.start:
                    stack.pop()
                if span.launch is None:
                    stack.append(span)
                    continue
                if processes.setdefault(span.launch.correlation, process) != process:
                    raise self._source.error(
                        "It merges several processes that number their launches alike, so a "
                        "kernel's op cannot be told. Give each rank's own trace; they are summed."
                    )
                around = [op for op in stack if op.end >= span.start]
                stating = [op for op in around if op.inputs is not None]
                stating.sort(key=lambda op: op.name not in CONVOLUTIONS)
                found[span.launch.correlation] = span, next(iter(stating or around[::-1]), None)
        return found

    def convolutions(self) -> Iterator[_Span]:
        """The outermost ones."""
        for spans in self.threads.values():
            end = float("-inf")
            own = (span for span in spans if span.name in CONVOLUTIONS)
            for span in sorted(own, key=lambda span: (span.start, -span.end)):
                if span.start >= end:
                    end = span.end
                    yield span


class _Problems:
    """Each operator's problems as text. `failures` counts the operators that state none."""

    def __init__(self) -> None:
        self.failures: Counter[str] = Counter()
        self._texts = cache(lambda name, inputs: [str(p) for p in problems_of(name, inputs)])

    def of(self, op: _Span) -> list[str]:
        try:
            return self._texts(op.name, _INPUTS.decode(op.inputs or b"{}"))
        except msgspec.DecodeError:
            self.failures["Its arguments are of an unknown form."] += 1
        except InputError as error:
            self.failures[str(error)] += 1
        return []


def _workgroups(calls: list[_Span], kernels: list[_Arguments]) -> list[int | None]:
    """By the runtime call's grid where it has one, since profilers differ on the kernel's unit."""
    counts: list[int | None] = [None] * len(calls)
    threads: dict[int, list[float]] = {}
    for row, (call, kernel) in enumerate(zip(calls, kernels, strict=True)):
        launch = call.launch if call.launch and call.launch.grid else kernel
        if not launch.grid or prod(launch.grid) <= 0:
            continue
        if call.name.removesuffix("_spt") in _GRID_IN_WORKGROUPS:
            counts[row] = prod(launch.grid)
        elif call.name in _GRID_IN_THREADS and launch.block and prod(launch.block) > 0:
            threads[row] = list(map(truediv, launch.grid, launch.block))
    whole = sum(all(map(float.is_integer, axes)) for axes in threads.values())
    # If many do not divide, the profiler has changed their unit, and none can be trusted.
    if whole >= _WHOLE_GRIDS * len(threads):
        for row, axes in threads.items():
            counts[row] = prod(map(ceil, axes))
    return counts


def read(source: Source) -> Trace:
    records, problems = _Records(source), _Problems()
    work, callers = sorted(records.work, key=itemgetter(0)), records.callers()
    names, arguments = [each[2] for each in work], [each[4] for each in work]
    calls = [callers.get(each.correlation, (_NO_CALL, None)) for each in arguments]
    under: dict[_Span, list[int]] = defaultdict(list)
    for row, (_, op) in enumerate(calls):
        if op and op.inputs is not None:
            under[op].append(row)

    problem: list[Any] = [None] * len(work)
    number: list[Any] = [None] * len(work)
    for at, (op, rows) in enumerate(under.items()):
        own = [names[row] for row in rows]
        # A GEMM is a layer only where CK serves it.
        is_layer = op.name in CONVOLUTIONS or any(read_kernel_name(n).library in CK for n in own)
        if is_layer and (texts := problems.of(op)):
            second = weight_gradient_start(own) if len(texts) > 1 else len(rows)
            for rank, row in enumerate(rows):
                problem[row], number[row] = texts[rank >= second], at
    idle = (op for op in records.convolutions() if op not in under)
    untimed = Counter(text for op in idle for text in problems.of(op))

    events = {
        "correlation": [each.correlation for each in arguments],
        "kernel": names,
        "time_ms": [each[1] / 1000 for each in work],
        "is_kernel": [each[3] for each in work],
        "op": [op and op.name for _, op in calls],
        "problem": problem,
        "call": number,
        "workgroups": _workgroups([call for call, _ in calls], arguments),
        "block_size": [prod(each.block) or None if each.block else None for each in arguments],
        "lds_bytes": [each.lds for each in arguments],
        "vgprs": [each.registers for each in arguments],
    }
    used = {each.device for each in arguments}
    devices = [each for each in records.devices if each.id in used] or records.devices
    gpus = (
        stated_gpu(d.name, f"gfx{d.compute_major}{d.compute_minor}", d.num_sms) for d in devices
    )
    notes = [
        f"No problem is known for {counted(count, 'op')}. {cause}"
        for cause, count in problems.failures.most_common(3)
    ]
    if not work:
        notes.append("The trace has no GPU events. Record with ProfilerActivity.CUDA as well.")
    elif not any(op for _, op in calls):
        notes.append("No kernel has an op. Record with ProfilerActivity.CPU, and without graphs.")
    return Trace(event_frame(events), untimed, tuple(filter(None, gpus)), tuple(notes))
