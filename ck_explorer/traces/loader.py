"""The traces and problem lists under a user's paths, each with its reader, as one trace."""

import hashlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from math import isclose
from typing import NamedTuple

import numpy as np

from ck_explorer.io.columns import TEXT, concat, typed
from ck_explorer.io.delimited import near_miss
from ck_explorer.io.errors import InputError
from ck_explorer.io.listing import ListedFile, list_files, printable
from ck_explorer.io.source import Source
from ck_explorer.model.problems import Problem
from ck_explorer.traces import (
    logs,
    pytorch,
    pytorch_events,
    rocprof_databases,
    rocprof_json,
    rocprof_tables,
    untuned_tables,
)
from ck_explorer.traces.trace import NoProblemError, Trace, check_problem_count

MOST_BYTES = 2**34
_MOST_LISTED = 3
_LAYOUT = b" \t\r\n"
_KNOWN = (
    "a PyTorch profiler trace, rocprof's kernel trace or totals (CSV, JSON, rocpd or rpd), aiter's "
    "untuned CSV, or UTF-8 text with MIOpenDriver or ckProfiler commands, MIOpen's keys or aiter's "
    "log"
)
_PROFILER_OF_SUFFIX = {
    ".xplane.pb": "JAX's or TensorFlow's profiler",
    ".pftrace": "Perfetto",
    ".perfetto-trace": "Perfetto",
    ".nsys-rep": "NVIDIA's Nsight Systems",
    ".ncu-rep": "NVIDIA's Nsight Compute",
    ".otf2": "OTF2",
    ".hatchet": "Triton's Proton",
}


class _Reader(NamedTuple):
    recognises: Callable[[bytes], bool]
    read: Callable[[Source], Trace | None]


_PROFILER_READERS = (
    _Reader(rocprof_json.is_json, rocprof_json.read_json),
    _Reader(rocprof_json.is_old_json, rocprof_json.read_old_json),
    _Reader(pytorch_events.is_trace_event_json, pytorch.read),
    _Reader(rocprof_databases.is_database, rocprof_databases.read_database),
    _Reader(rocprof_tables.has_dispatches, rocprof_tables.read_dispatches),
    _Reader(rocprof_tables.has_totals, rocprof_tables.read_totals),
)
_READERS = (
    *_PROFILER_READERS,
    _Reader(untuned_tables.recognises, untuned_tables.read),
    _Reader(logs.is_text, logs.read),
)


class _Content:
    """A file's content without its layout, which a copy with other line ends or indents shares."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.start = source.head.removeprefix(BOM_UTF8).translate(None, _LAYOUT)

    @cached_property
    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for number, block in enumerate(self._source.blocks(kept=False)):
            text = block if number else block.removeprefix(BOM_UTF8)
            digest.update(text.translate(None, _LAYOUT))
        return digest.digest()

    def equals(self, other: "_Content") -> bool:
        """Compare the contents. Files that start differently are not read further."""
        shorter, longer = sorted((self.start, other.start), key=len)
        return longer.startswith(shorter) and self.digest == other.digest


class _Read(NamedTuple):
    source: Source
    content: _Content
    trace: Trace

    @property
    def name(self) -> str:
        return printable(self.source.path.name)


def _source(file: ListedFile) -> Source:
    return Source(file.path, most_bytes=MOST_BYTES, label=file.label)


def _other_profiler(file: ListedFile) -> str | None:
    for suffix, profiler in _PROFILER_OF_SUFFIX.items():
        if file.path.name.endswith(suffix):
            return profiler
    return None


def has_profiler_trace(paths: Iterable[object]) -> bool:
    """Tell by their first bytes whether any of these files is a profiler's trace."""
    for file in list_files(paths).files:
        if _other_profiler(file):
            return True
        head = _source(file).head if file.path.is_file() else b""
        # MIOpen's perf-db can be a database too.
        if rocprof_databases.is_database(head) and b"rocpd_" not in head:
            continue
        if any(reader.recognises(head) for reader in _PROFILER_READERS):
            return True
    return False


def _read_file(file: ListedFile, source: Source) -> Trace | None:
    if profiler := _other_profiler(file):
        raise NoProblemError(
            f"It is a trace in the format of {profiler}, which is not read. Record the run with "
            "rocprofv3 --kernel-trace, or with PyTorch's profiler."
        )
    for reader in _READERS:
        if reader.recognises(source.head):
            return reader.read(source)
    return None


def _unknown_format(source: Source) -> InputError:
    if cause := source.unreadable_as:
        return source.error(f"Cannot read it, since {cause}.")
    headers = (*rocprof_tables.HEADERS, rocprof_tables.TOTALS_HEADER, untuned_tables.GEMM_HEADER)
    cause = near_miss(source, headers)
    since = f", since {cause}" if cause else ""
    return source.error(f"It holds no launch and no problem{since}. Give {_KNOWN}.")


def _listing(names: list[str]) -> str:
    text = ", ".join(names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        text += f" and {len(names) - _MOST_LISTED:,} more"
    return text


def read_traces(paths: Iterable[object]) -> Trace:
    """Read and sum the files. A foreign one is an error if it was named, and else passed over."""
    listing = list_files(paths)
    if listing.errors:
        raise next(iter(listing.errors.values()))
    read: list[_Read] = []
    copies: list[_Read] = []
    foreign: list[str] = []
    refusals: list[InputError] = []
    for file in listing.files:
        source = _source(file)
        content = _Content(source)
        original = next((each for each in read if content.equals(each.content)), None)
        # The name of one of aiter's tables is part of what it says.
        if original and not untuned_tables.recognises(source.head):
            copies.append(_Read(source, content, original.trace))
            continue
        try:
            trace = _read_file(file, source)
        except NoProblemError as error:
            refusals.append(source.error(str(error)))
            if file.named:
                raise refusals[-1] from error
            trace = None
        if trace is not None:
            read.append(_Read(source, content, trace))
        elif file.named:
            raise _unknown_format(source)
        elif not file.path.name.endswith("agent_info.csv"):
            foreign.append(printable(file.path.name))
    if not read:
        raise (
            refusals[0]
            if refusals
            else InputError(f"No file holds a launch or a problem. Give {_KNOWN}.")
        )

    kept, by_products = _without_by_products(read)
    kept, repeats = _without_other_forms(kept)
    notes = [note for each in kept for note in (*each.source.notes, *each.trace.notes)]
    if names := [each.name for each in (*copies, *repeats)]:
        notes.append(f"Left out as a repeat of another file: {_listing(names)}.")
    if names := [each.name for each in by_products]:
        notes.append(f"Left out as a graph capture or a tuning script: {_listing(names)}.")
    if foreign:
        notes.append(f"Passed over: {_listing(foreign)}.")
    # An exported script that was left out may be exported again.
    inputs = [*kept, *repeats, *copies, *(each for each in by_products if not each.trace.calls)]
    return _combined(kept, notes, inputs)


def _without_by_products(read: list[_Read]) -> tuple[list[_Read], list[_Read]]:
    """Set graph captures and tuning scripts apart, unless nothing else is given."""
    main = [each for each in read if not each.trace.is_by_product]
    if not main:
        return read, []
    return main, [each for each in read if each.trace.is_by_product]


def _without_other_forms(read: list[_Read]) -> tuple[list[_Read], list[_Read]]:
    """Keep the fullest of the forms in which rocprof wrote one run."""

    def fullest_first(each: _Read) -> tuple[int, bool]:
        return -len(each.trace.events), each.trace.form in (
            rocprof_tables.COUNTERS,
            rocprof_tables.TOTALS,
        )

    kept: list[_Read] = []
    repeats: list[_Read] = []
    for each in sorted(read, key=fullest_first):
        is_repeat = any(_is_other_form(each.trace, other.trace) for other in kept)
        (repeats if is_repeat else kept).append(each)
    return sorted(kept, key=lambda each: each.source.name), repeats


def _is_other_form(trace: Trace, fuller: Trace) -> bool:
    if not trace.form or not fuller.form or trace.form == fuller.form or trace.events.empty:
        return False
    starts, other_starts = trace.start_times, fuller.start_times
    if starts is not None and other_starts is not None and np.isin(starts, other_starts).all():
        return True
    events, others = trace.events, fuller.events
    is_same_count = events["calls"].sum() == others["calls"].sum()
    return bool(is_same_count) and isclose(events["time_ms"].sum(), others["time_ms"].sum())


def _combined(read: list[_Read], notes: list[str], inputs: list[_Read]) -> Trace:
    traces = [each.trace for each in read]
    frames = [
        trace.events.assign(source=typed(source.name, TEXT, len(trace.events)))
        for source, _, trace in read
    ]
    timed = [trace for trace in traces if len(trace.events)]
    if len(timed) > 1:
        notes.append(f"Times and calls are sums over {len(timed):,} traces.")
    problems: dict[str, Problem] = {}
    calls: Counter[str] = Counter()
    for trace in traces:
        problems.update(trace.problems)
        calls.update(trace.calls)
    check_problem_count(len(problems))
    # A log repeats a key many times in one call, so keys count only where there is no command.
    if not calls:
        calls.update({key: 1 for trace in traces for key in trace.keys})
    steps = [trace.steps for trace in timed if trace.steps]
    return Trace(
        concat(frames),
        problems,
        attentions={text: each for trace in traces for text, each in trace.attentions.items()},
        calls=calls,
        aiter_shapes=frozenset(shape for trace in traces for shape in trace.aiter_shapes),
        devices=tuple(dict.fromkeys(device for trace in traces for device in trace.devices)),
        steps=sum(steps) if steps and len(steps) == len(timed) else None,
        notes=tuple(dict.fromkeys(notes)),
        files=tuple(each.source.path.resolve() for each in inputs),
    )
