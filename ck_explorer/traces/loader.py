"""The traces and problem lists under a user's paths, each with its reader, as one trace."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ck_explorer.formats import aiter_log
from ck_explorer.formats.command_spans import AITER_MISS, DRIVER
from ck_explorer.formats.problem_text import Mention, find_problems
from ck_explorer.io.delimited import near_miss
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema
from ck_explorer.timings.inputs import Found, input_files
from ck_explorer.traces import aiter, pytorch, rocprof
from ck_explorer.traces.trace import NoProblemError, Trace, event_frame

MOST_BYTES = 2**34
_MOST_LISTED = 3
_KNOWN = (
    "a PyTorch profiler trace, rocprofv3's kernel trace (CSV, JSON or rocpd), aiter's untuned "
    "CSV, or UTF-8 text with MIOpenDriver or ckProfiler commands, MIOpen's keys or aiter's log"
)


class Reader(NamedTuple):
    recognises: Callable[[bytes], bool]
    read: Callable[[Source], Trace | None]


class _Lines:
    """A text's lines, noting those in which MIOpen logs a search, and a last one with no end."""

    def __init__(self, source: Source) -> None:
        self._source, self.searches, self.unended = source, set[int](), 0

    def __iter__(self) -> Iterator[str]:
        number = 0
        for text in self._source.texts():
            for line in text.splitlines():
                number += 1
                if "[LogCmdFind" in line:
                    self.searches.add(number)
                yield line
            self.unended = number if text and not text.endswith("\n") else 0


def _is_cut(last: Mention, before: Mention) -> bool:
    """Whether it stops short of the direction, in the form that MIOpen logged just before."""
    own, whole = (re.findall(r" (--?[A-Za-z]\w*)", each.text) for each in (last, before))
    is_logged = {"-m", "-F"} <= set(whole) and last.kind == DRIVER and not last.other
    return is_logged and "-F" not in own and own == whole[: len(own)]


def _read_text(source: Source) -> Trace | None:
    """None if the text holds no problem."""
    calls: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    failed, others, misses = [], Counter[str](), set[str]()
    lines, searched, before = _Lines(source), Counter[str](), None
    for mention in find_problems(lines):
        if before and mention.line == lines.unended and _is_cut(mention, before):
            failed.append(("The file ends within the command.", mention.line))
            continue
        before = mention if mention.kind == DRIVER and mention.problems else before
        counts = searched if mention.line in lines.searches else calls["key" not in mention.kind]
        counts.update(map(str, mention.problems))
        if mention.kind == AITER_MISS and mention.problems:
            misses.add(mention.text)
        if mention.other:
            others[mention.operation] += 1
        elif mention.error:
            failed.append((mention.error, mention.line))
    # A search for a solver is no call, and stands for one only where no call is logged.
    calls[True].update({text: n for text, n in searched.items() if text not in calls[True]})
    # A log repeats a key many times in one call, so keys count only where there is no command.
    untimed = calls[True] or Counter(dict.fromkeys(calls[False], 1))
    if failed and not untimed:
        raise source.error(*failed[0])
    if failed:
        source.note(
            f"Left out: {counted(len(failed), 'line')}, such as this. {failed[0][0]}", failed[0][1]
        )
    left = ", ".join(f"{name} ({counted(n, 'line')})" for name, n in sorted(others.items()))
    if others and not untimed:
        raise NoProblemError(f"It holds no convolution or GEMM that CK serves, only {left}.")
    if others:
        source.note(f"Left out, as no convolution or GEMM that CK serves: {left}.")
    untuned = frozenset((family, str(shape)) for family, shape in map(aiter_log.read, misses))
    return Trace(event_frame({}), untimed, untuned=untuned) if untimed else None


_READERS = (
    Reader(rocprof.is_json, rocprof.read_json),
    Reader(pytorch.recognises, pytorch.read),
    Reader(rocprof.is_rocpd, rocprof.read_rocpd),
    Reader(rocprof.is_csv, rocprof.read_csv),
    Reader(aiter.recognises, aiter.read),
    Reader(lambda head: b"\0" not in head[:256] and not rocprof.is_statistics(head), _read_text),
)


def _foreign(source: Source) -> InputError:
    if cause := source.unreadable_as:
        return source.error(f"Cannot read it, since {cause}.")
    if rocprof.is_statistics(source.head):
        return source.error("It has totals, not dispatches. Give rocprofv3's *_kernel_trace.csv.")
    cause = near_miss(source, (*rocprof.HEADERS, aiter.REQUIRED))
    since = f", since {cause}" if cause else ""
    return source.error(f"It holds no launch and no problem{since}. Give {_KNOWN}.")


def read_traces(paths: Iterable[object]) -> Trace:
    """A foreign file is an error if it was named, and is passed over in a folder or a glob."""
    files = input_files(paths, found := Found())
    if found.errors:
        raise next(iter(found.errors.values()))
    traces: dict[Path, Trace] = {}
    formats: dict[tuple[int, float], Reader] = {}
    notes, foreign = [], []
    for path, named in files.items():
        source = Source(path, most_bytes=MOST_BYTES)
        reader = next((each for each in _READERS if each.recognises(source.head)), None)
        try:
            trace, why = reader.read(source) if reader else None, None
        except NoProblemError as error:
            trace, why = None, source.error(str(error))
        if reader is None or trace is None:
            if named or (why and len(files) == 1):
                raise why or _foreign(source)
            foreign.append(path.name)
            continue
        # rocprofv3 can write one run in several formats at once.
        run = len(trace.events), round(trace.events["time_ms"].sum(), 6)
        if run[0] and formats.setdefault(run, reader) != reader:
            notes.append(f"{path.name} repeats another file's dispatches, and was left out.")
            continue
        traces[path] = trace
        notes += [*source.notes, *trace.notes]
    if not traces:
        raise InputError(f"No file holds a launch or a problem. Give {_KNOWN}.")
    if foreign:
        more = f" and {len(foreign) - _MOST_LISTED:,} more" * (len(foreign) > _MOST_LISTED)
        notes.append(f"Passed over: {', '.join(foreign[:_MOST_LISTED])}{more}.")
    frames = [
        trace.events.assign(source=schema.typed(str(path), schema.TEXT, len(trace.events)))
        for path, trace in traces.items()
    ]
    if (timed := np.count_nonzero([len(frame) for frame in frames])) > 1:
        notes.append(f"Times and calls are sums over {timed:,} traces.")
    untimed = sum((trace.untimed for trace in traces.values()), Counter[str]())
    gpus = dict.fromkeys(gpu for trace in traces.values() for gpu in trace.gpus)
    untuned = frozenset(each for trace in traces.values() for each in trace.untuned)
    return Trace(schema.concat(frames), untimed, tuple(gpus), tuple(dict.fromkeys(notes)), untuned)
