"""The events of a PyTorch profiler trace, decoded as a stream.

A trace is one JSON document of up to many gigabytes, and most of it is of no use here. So the text
is cut between two events about every megabyte, and each piece is closed and reopened to make a
document of its own: `{"traceEvents": [e1, e2, e3]}` becomes `{"traceEvents": [e1]}` and
`{"traceEvents": [e2, e3]}`. Names and arguments are decoded only for the events that are kept.
"""

import json
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from ck_explorer.io.source import Source
from ck_explorer.traces.operators import has_shape

_PIECE = 2**20
_LONGEST_PIECE = 2**30
_LONGEST_MICROSECONDS = 1e12
# The profiler starts its events with this key. Within a string, the quotes would be escaped.
_BETWEEN_EVENTS = re.compile(rb'\}\s*,\s*(?=\{\s*"ph"\s*:)')
# The Trace Event Format also allows a bare array, which is what `jq .traceEvents` leaves.
_EVENTS_ALONE = re.compile(rb'[^\w{]*\[\s*\{.*?"ph"\s*:', re.DOTALL)
_DOCUMENT_START = re.compile(rb'\W*\{.*"(traceEvents|deviceProperties|schemaVersion)"\s*:', re.S)
_OPENING = b'{"traceEvents":'
#: The kind of each category of event that is kept. The capitalized ones are those of PyTorch 1.
_KINDS = {
    **dict.fromkeys(("cpu_op", "Operator"), "op"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), "runtime"),
    **dict.fromkeys(("kernel", "Kernel"), "kernel"),
    **dict.fromkeys(("gpu_memset", "gpu_memcpy", "Memset", "Memcpy"), "memory"),
    "user_annotation": "annotation",
}
#: PyTorch's schedule, vLLM and SGLang each annotate a step. The first that a trace has counts.
_STEP_MARKS = (
    re.compile("ProfilerStep#"),
    re.compile(r"execute_.*context_"),
    re.compile(r"step\["),
)

_Whole = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
_Extent = Annotated[int, msgspec.Meta(ge=0, le=2**32)]
_Extents = Annotated[tuple[_Extent, ...], msgspec.Meta(max_length=3)]


class _Event(msgspec.Struct, gc=False):
    cat: str | None = None
    name: msgspec.Raw = msgspec.Raw(b'""')
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: msgspec.Raw = msgspec.Raw(b"{}")


class Launch(msgspec.Struct, gc=False, frozen=True):
    """The arguments of a GPU event or of a runtime call. The correlation links the two."""

    correlation: _Whole | None = None
    device: int | None = None
    grid: _Extents = ()
    block: _Extents = ()
    lds: _Whole | None = msgspec.field(name="shared memory", default=None)
    registers: _Whole | None = msgspec.field(name="registers per thread", default=None)


class DeviceProperties(msgspec.Struct, rename="camel"):
    id: int = 0
    name: str = ""
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int | None = None


class _Document(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]
    device_properties: list[DeviceProperties] = []


class CpuSpan(NamedTuple):
    """An op, with its undecoded inputs if they state a shape, or a runtime call with its launch."""

    start: float
    end: float
    name: str
    inputs: bytes | None = None
    launch: Launch | None = None


class GpuEvent(NamedTuple):
    start: float
    microseconds: float
    name: str
    is_kernel: bool
    launch: Launch


_DOCUMENT = msgspec.json.Decoder(_Document, strict=False)
_LAUNCH = msgspec.json.Decoder(Launch, strict=False)


def is_trace_event_json(head: bytes) -> bool:
    return bool(_DOCUMENT_START.match(head) or _EVENTS_ALONE.match(head))


def pieces(source: Source) -> Iterator[bytes]:
    """Yield whole JSON documents, each with the next run of events."""
    is_bare_array = _EVENTS_ALONE.match(source.head) is not None
    pending = bytearray(_OPENING if is_bare_array else b"")
    searched = 0
    for number, block in enumerate(source.blocks()):
        pending += block if number else block.removeprefix(BOM_UTF8)
        if len(pending) < searched + _PIECE:
            continue
        searched = len(pending)
        if cut := _BETWEEN_EVENTS.search(pending, searched - _PIECE // 8):
            yield bytes(pending[: cut.start() + 1] + b"]}")
            pending = bytearray(_OPENING + b"[") + pending[cut.end() :]
            searched = 0
        elif searched > _LONGEST_PIECE:
            raise source.error(f"No event starts within {_LONGEST_PIECE:,} bytes. Export it again.")
    if is_bare_array:
        pending += b"}"
    yield bytes(pending)


class _Names(dict[bytes, str]):
    """Each distinct name is decoded once. A profiler may write bytes that are not UTF-8."""

    def __missing__(self, raw: bytes) -> str:
        self[raw] = str(json.loads(raw.decode(errors="replace")))
        return self[raw]


class Events:
    """What is kept of one trace."""

    def __init__(self, source: Source) -> None:
        self.devices: list[DeviceProperties] = []
        self.gpu_events: list[GpuEvent] = []
        #: The ops and the runtime calls of each process and thread.
        self.threads: dict[tuple[object, object], list[CpuSpan]] = defaultdict(list)
        #: The number of GPU events whose time is missing or negative.
        self.untimed = 0
        self._annotations: list[str] = []
        self._runtime_calls: set[str] = set()
        self._names = _Names()
        try:
            for piece in pieces(source):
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

    @property
    def is_empty(self) -> bool:
        return not (self.gpu_events or self.threads or self.devices or self.untimed)

    @property
    def steps(self) -> int | None:
        for mark in _STEP_MARKS:
            if count := sum(bool(mark.match(name)) for name in self._annotations):
                return count
        return None

    @property
    def only_captures_graphs(self) -> bool:
        """Whether graphs were captured and none was replayed, as while a server starts."""
        captures = any("BeginCapture" in name for name in self._runtime_calls)
        return captures and not any("GraphLaunch" in name for name in self._runtime_calls)

    def _keep(self, events: list[_Event]) -> None:
        for event in [each for each in events if each.cat in _KINDS]:
            kind = _KINDS[event.cat or ""]
            name = self._names[bytes(event.name)]
            if kind in ("kernel", "memory"):
                self._keep_gpu_event(event, name, kind == "kernel")
            elif kind == "annotation" or name.startswith("ProfilerStep#"):
                self._annotations.append(name)
            elif event.ts is None or event.dur is None:
                continue
            elif kind == "op":
                inputs = bytes(event.args) if has_shape(name) else None
                span = CpuSpan(event.ts, event.ts + event.dur, name, inputs)
                self.threads[event.pid, event.tid].append(span)
            else:
                self._runtime_calls.add(name)
                if "Launch" in name or "Mem" in name:
                    launch = _LAUNCH.decode(event.args)
                    if launch.correlation is not None:
                        span = CpuSpan(event.ts, event.ts, name, None, launch)
                        self.threads[event.pid, event.tid].append(span)

    def _keep_gpu_event(self, event: _Event, name: str, is_kernel: bool) -> None:
        if event.ts is None or event.dur is None or not 0 <= event.dur < _LONGEST_MICROSECONDS:
            self.untimed += 1
            return
        launch = _LAUNCH.decode(event.args)
        self.gpu_events.append(GpuEvent(event.ts, event.dur, name, is_kernel, launch))
