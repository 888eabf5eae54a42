"""The JSON of rocprofv3, and the `results.json` of the old rocprof. Both are decoded whole."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec
import pandas as pd

from ck_explorer.io.source import Source
from ck_explorer.traces.devices import Device, likely_used, stated_device
from ck_explorer.traces.dispatches import dispatch_trace
from ck_explorer.traces.trace import Trace

MOST_JSON_BYTES = 2**31
_FIELDS = (
    *("kernel", "start", "end", "correlation", "lds_bytes", "scratch_bytes"),
    *("vgprs", "agprs", "sgprs", "grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"),
)
_OLD_FIELDS = ("kernel", "start", "end", "lds_bytes", "scratch_bytes", "grid", "block")
_NO_KERNEL = re.compile(r"Copy\w+To\w+|FillBuffer|Marker|<barrier packet>")
_Document = TypeVar("_Document")


def _decoded(source: Source, kind: type[_Document]) -> _Document:
    data = replace(source, most_bytes=MOST_JSON_BYTES).data().removeprefix(BOM_UTF8)
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise source.error(f"It is not rocprof's JSON: {error}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise source.error("The JSON is cut short or damaged. Copy it again.") from error


class _Handle(msgspec.Struct, gc=False):
    handle: int


class _Size(msgspec.Struct, gc=False):
    x: int
    y: int
    z: int


class _Correlation(msgspec.Struct, gc=False):
    internal: int | None = None


class _DispatchInfo(msgspec.Struct, gc=False):
    kernel_id: int
    agent_id: _Handle
    grid_size: _Size
    workgroup_size: _Size
    group_segment_size: int | None = None
    private_segment_size: int | None = None


class _Dispatch(msgspec.Struct, gc=False):
    start_timestamp: int
    end_timestamp: int
    dispatch_info: _DispatchInfo
    correlation_id: _Correlation = msgspec.field(default_factory=_Correlation)


class _Symbol(msgspec.Struct):
    kernel_id: int = -1
    kernel_name: str = ""
    arch_vgpr_count: int | None = None
    accum_vgpr_count: int | None = None
    sgpr_count: int | None = None


class _Agent(msgspec.Struct):
    id: _Handle
    name: str = ""
    product_name: str = ""
    cu_count: int | None = None


class _Buffers(msgspec.Struct):
    kernel_dispatch: list[_Dispatch] = []


class _Process(msgspec.Struct):
    buffer_records: _Buffers
    kernel_symbols: list[_Symbol] = []
    agents: list[_Agent] = []


class _Output(msgspec.Struct):
    processes: list[_Process] = msgspec.field(name="rocprofiler-sdk-tool")


def is_json(head: bytes) -> bool:
    return bool(re.match(rb'\W*\{\s*"rocprofiler-sdk-tool"', head))


def _rows(process: _Process) -> Iterator[tuple[object, ...]]:
    """Yield the values of `_FIELDS` for each dispatch."""
    symbols = {symbol.kernel_id: symbol for symbol in process.kernel_symbols}
    unlisted = _Symbol()
    for dispatch in process.buffer_records.kernel_dispatch:
        info = dispatch.dispatch_info
        symbol = symbols.get(info.kernel_id, unlisted)
        yield (
            symbol.kernel_name or None,
            dispatch.start_timestamp,
            dispatch.end_timestamp,
            dispatch.correlation_id.internal,
            info.group_segment_size,
            info.private_segment_size,
            symbol.arch_vgpr_count,
            symbol.accum_vgpr_count,
            symbol.sgpr_count,
            *msgspec.structs.astuple(info.grid_size),
            *msgspec.structs.astuple(info.workgroup_size),
        )


def read_json(source: Source) -> Trace:
    rows: list[tuple[object, ...]] = []
    devices = []
    for process in _decoded(source, _Output).processes:
        rows += _rows(process)
        dispatches = process.buffer_records.kernel_dispatch
        used = {dispatch.dispatch_info.agent_id.handle for dispatch in dispatches}
        for agent in process.agents:
            if agent.id.handle in used:
                devices.append(stated_device(agent.product_name, agent.name, agent.cu_count))
    frame = pd.DataFrame(rows, columns=_FIELDS, dtype=object)
    return dispatch_trace(source, "json", frame, likely_used(devices))


class _OldArguments(msgspec.Struct, gc=False):
    """Those of a dispatch, or the `name` of a process. Only some modes record the grid."""

    name: str = ""
    start: int | None = msgspec.field(name="BeginNs", default=None)
    end: int | None = msgspec.field(name="EndNs", default=None)
    lds: int | None = None
    scr: int | None = None
    grd: int | None = None
    wgr: int | None = None


class _OldEvent(msgspec.Struct, gc=False):
    ph: str = ""
    name: str = ""
    pid: int | str = ""
    args: _OldArguments = msgspec.field(default_factory=_OldArguments)


class _OldOutput(msgspec.Struct, rename="camel"):
    trace_events: list[_OldEvent]
    #: The output of `rocminfo`, under keys such as `Agent3.Name`.
    other_data: dict[str, object] = {}


def is_old_json(head: bytes) -> bool:
    """The old rocprof starts its events with an empty one, and times them in `BeginNs`."""
    if not re.match(rb'\W*\{.*"traceEvents"', head, re.DOTALL):
        return False
    return b'"BeginNs"' in head or bool(re.search(rb'"traceEvents"\s*:\s*\[\s*\{\}\s*,', head))


def _old_devices(rocminfo: dict[str, object]) -> Iterator[Device | None]:
    for key, arch in rocminfo.items():
        agent, _, field = key.partition(".")
        if field == "Name" and str(arch).startswith("gfx"):
            # An agent with no marketing name has its later fields nested under that key.
            cus = rocminfo.get(f"{agent}.ComputeUnit")
            cus = str(cus or rocminfo.get(f"{agent}.MarketingName.ComputeUnit"))
            product = str(rocminfo.get(f"{agent}.MarketingName", ""))
            yield stated_device(
                product, str(arch), int(cus) if re.fullmatch("[0-9]{1,4}", cus) else None
            )


def read_old_json(source: Source) -> Trace:
    """Each GPU is a process named `GPU0` and so on. The others hold API calls and copies."""
    output = _decoded(source, _OldOutput)
    events = output.trace_events
    gpus = {str(each.pid) for each in events if each.ph == "M" and each.args.name.startswith("GPU")}
    rows = []
    for event in events:
        if event.ph == "X" and str(event.pid) in gpus and not _NO_KERNEL.fullmatch(event.name):
            args = event.args
            rows.append((event.name, args.start, args.end, args.lds, args.scr, args.grd, args.wgr))
    frame = pd.DataFrame(rows, columns=_OLD_FIELDS, dtype=object)
    return dispatch_trace(source, "json", frame, likely_used(_old_devices(output.other_data)))
