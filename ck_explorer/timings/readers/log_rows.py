"""What the readers of logs share: a stream of lines for each rank, and rows that belong to runs."""

import re
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import nan
from typing import Any

import numpy as np

from ck_explorer.formats.problem_text import Mention, find_problems
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema

NUMBER = r"-?(?:\d{1,40}+(?:\.\d{0,40}+)?(?:[eE][-+]?\d{1,4}+)?|inf|nan)"
OK, UNSUPPORTED, FAILED = range(3)
DAMAGED = "line", "as damaged or cut short."
#: No line that holds a result, a tensor or a command is longer.
LONGEST_RECORD = 20_000
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)")
# As torchrun, Open MPI, Ray and vLLM tag a line.
_TAG = r"\[(?:rank|default|trainer|worker) ?\d+\]:?|\[[\w@:,.-]{1,80}\]<std(?:out|err)>:"
_NUMBERED = (
    r"(?<![a-z])(?:(?:local_)?rank|gpu|cuda|device|pid|task|proc(?:ess)?|worker|node|[tdp]p)"
    r"[ =:#_-]{0,2}\d"
)
# As loggers, kubectl and the system's journal name a process.
_PROCESS = (
    rf"[\[(][^\[\]()]{{0,60}}?{_NUMBERED}[^\[\]()]{{0,60}}[\])]:?|{_NUMBERED}\d*(?:/\d+)?:"
    r"|[a-z]{3} [ \d]\d [\d:]{8} \S{1,60} [\w.-]{1,60}\[\d+\]:"
)
# As srun, Intel MPI, pdsh, Docker Compose, GNU parallel and MIOpen do. They can be counters too.
_LABEL = (
    r"\d{1,7}(?:: | ?\| |\t)|\[\d{1,7}(?:/\d{1,7})?\] |(?:\d{1,3}\.){3}\d{1,3}: "
    r"|[a-z][\w.-]{0,60}\d(?:: | +\| )|\d{1,9} (?=MIOpen)"
)
_STAMP = r"(?:\[?\d[\d/T:.,Z+ -]{6,34}\]?\s)"
_RANK = re.compile(rf"\s*+{_STAMP}??(?P<rank>(?:(?:{_TAG}|{_PROCESS}) ?|{_LABEL} *+){{1,3}})", re.I)
_NEXT_TAG = re.compile(f"(?={_TAG})", re.I)
_CLOCK = re.compile(r"(?:\w{3} [ \d]\d )?\d\d:\d\d:\d\d[.,\d]*|\d{4}[-/]\d\d[-/]\d\d")
_OUTPUT = re.compile(r"Perf: |: dim \d|MIOpen[(:]|\{\"solution\"")


class Log:
    """The runs of one file. A row is a candidate, a status, a time and a stated rate."""

    def __init__(self, source: Source) -> None:
        self.source, self.line = source, 0
        self.names: list[tuple[str, int | None]] = []
        self.runs: list[Rows] = []
        self.arches: set[str] = set()
        self._codes: dict[tuple[str, int | None], int] = {}
        self._left_out: defaultdict[tuple[str, str], list[int]] = defaultdict(
            lambda: [0, self.line]
        )

    def code(self, kernel: str, split_k: int | None) -> int:
        code = self._codes.setdefault((kernel, split_k), len(self._codes))
        if code == len(self.names):
            self.names.append((kernel, split_k))
        return code

    def leave_out(self, noun: str, why: str) -> None:
        """Counts the present line towards a note."""
        self._left_out[noun, why][0] += 1

    def columns(self) -> dict[str, Any]:
        for (noun, why), (count, line) in self._left_out.items():
            self.source.note(f"Left out {counted(count, noun)} {why}", line)
        runs = sorted(self.runs, key=lambda run: run.line)
        facts = [{"problem": "", **run.columns, "run": at + 1} for at, run in enumerate(runs)]
        of_row = np.repeat(np.arange(len(runs)), [len(run) for run in runs])

        def joined(name: str) -> Any:
            return np.concatenate([getattr(run, name) for run in (Rows(), *runs)])

        names = [{"kernel": kernel, "split_k": split_k} for kernel, split_k in self.names]
        return {
            "kernel": [],
            **schema.spread(facts, of_row),
            **schema.spread(names, joined("candidates")),
            **schema.spread([{"status": each} for each in schema.STATUSES], joined("statuses")),
            "time_ms": joined("times"),
            "tflops": joined("rates"),
            "_in_log": True,
            "_unfinished": np.array([run.unfinished for run in runs], dtype=bool)[of_row],
        }


@dataclass
class Rows:
    """One run's rows, stored compactly, and the columns that they share."""

    line: int = 0
    candidates: "array[int]" = field(default_factory=lambda: array("i"))
    statuses: "array[int]" = field(default_factory=lambda: array("b"))
    times: "array[float]" = field(default_factory=lambda: array("d"))
    rates: "array[float]" = field(default_factory=lambda: array("d"))
    columns: dict[str, Any] = field(default_factory=dict)
    unfinished: bool = False

    def __len__(self) -> int:
        return len(self.times)

    def add(self, code: int, status: int, time: float = nan, rate: float = nan) -> None:
        self.candidates.append(code)
        self.statuses.append(status)
        self.times.append(time)
        self.rates.append(rate)


class Stream(ABC):
    """Reads the lines of one rank. Several processes that tag no line share a stream.

    That shows when a run opens inside another and then both close. `_overlap` is the first run
    since one was left open, and `_doubted` the first whose rows may be any process's.
    """

    #: The program whose commands state a problem.
    PROGRAM: str
    #: What starts a line. Further on in one, it shows that a crash cut the line short.
    RESTART: re.Pattern[str]

    def __init__(self, log: Log) -> None:
        self.log, self.rows = log, Rows(log.line)
        self.runs: list[Rows] = []
        self._overlap: int | None = None
        self._doubted: tuple[int, int] | None = None
        self._was_closed = False

    @abstractmethod
    def read(self, line: str) -> None: ...

    @abstractmethod
    def read_unended(self, line: str) -> None:
        """A line that no newline ends."""

    @abstractmethod
    def end_log(self, unended: bool) -> None: ...

    def command_in(self, line: str) -> Mention | None:
        commands = [
            each for each in find_problems([line], in_comments=True) if each.kind == self.PROGRAM
        ]
        return commands[-1] if commands else None

    def cut(self, line: str, start: int) -> None:
        """Reports a damaged line, and reads what was written after the damage."""
        self.log.leave_out(*DAMAGED)
        if restarts := [found.start() for found in self.RESTART.finditer(line, max(start, 1))]:
            self.read(line[restarts[-1] :])

    def last_kernel(self) -> str:
        return self.log.names[self.rows.candidates[-1]][0]

    def keep(self, rows: Rows, columns: dict[str, Any]) -> None:
        if rows:
            rows.columns = columns
            self.runs.append(rows)

    def check_nesting(self, opened: bool, closed: bool) -> None:
        """To be called at the end of each run, once its rows are kept."""
        if opened and self._was_closed:
            self._overlap = None
        if opened and not closed and self._overlap is None:
            self._overlap = len(self.runs)
        elif closed and not opened and self._overlap is not None:
            self.doubt()
        self._was_closed = closed or (self._was_closed and not opened)

    def doubt(self) -> None:
        if self._doubted is None:
            first = len(self.runs) if self._overlap is None else self._overlap
            self._doubted = first, self.log.line

    def finish(self, unended: bool) -> None:
        self.end_log(unended)
        if self._doubted and (runs := self.runs[self._doubted[0] :]):
            self.log.source.note(
                "Several processes wrote to this log at once, and its lines name no rank. From "
                f"line {runs[0].line or 1} on, rows have no problem and are flagged. Give each "
                "process a log of its own, or tag its lines as torchrun, srun -l and mpirun can.",
                self._doubted[1],
            )
            for run in runs:
                kept = {name: run.columns.get(name) for name in ("kind", "operation", "arch")}
                run.columns = kept | {"flag": schema.INTERLEAVED}
            # The second process's closing line repeats a result, and is no run of its own.
            sweeps = [run for run in runs if run.columns["kind"] != "winner"]
            swept = {row for run in sweeps for row in zip(run.candidates, run.times, strict=True)}
            self.runs[self._doubted[0] :] = [
                run
                for run in runs
                if run.columns["kind"] != "winner" or (run.candidates[0], run.times[0]) not in swept
            ]
        self.log.runs += self.runs


def _batches(source: Source) -> Iterator[tuple[list[str], str]]:
    """Whole lines without colour codes. The last batch has the unended line too."""
    kinds = set()
    for text in source.texts():
        if "\0" in text and re.search("(?:[ -~]\0){16}", text):
            source.note("A part of it is UTF-16, as from PowerShell, and was left out.")
        kinds |= {mark for mark in (" TFlops, ", "[GenericSearch]") if mark in text}
        # A log copied from a web page has no-break spaces.
        text = text.replace("\xa0", " ")
        *whole, unended = (_COLOUR.sub("", text) if "\x1b" in text else text).split("\n")
        yield whole, unended
    if len(kinds) > 1:
        source.note(
            "It has both ckProfiler's and MIOpen's results. Split it: only one kind is read."
        )


@lru_cache(maxsize=1024)
def _rank(tag: str) -> str:
    return _CLOCK.sub("", tag).strip()


def _has_ranks(lines: Sequence[str]) -> bool:
    """Going by a sample. A label that keeps changing and never returns is a counter or a clock.

    A label that is on none of the program's output is one that a script echoes with a command.
    """
    sample = lines[:: max(1, len(lines) // 200)]
    sample = [*filter(_OUTPUT.search, sample)] or sample
    tags = [_rank(found["rank"]) for found in map(_RANK.match, sample) if found]
    changes = [tag for tag, before in zip(tags, ["", *tags], strict=False) if tag != before]
    counts = len(changes) == len(set(changes)) > max(4, len(tags) / 4)
    return bool(tags) and not counts


class _Ranks:
    """Hands each line to the stream of its rank."""

    def __init__(self, log: Log, kind: type[Stream]) -> None:
        self.streams: defaultdict[str, Stream] = defaultdict(lambda: kind(log))
        self._untagged: list[str] = []
        self._launch: str | None = None
        self._launched: set[str] = set()

    def read(self, line: str, ended: bool = True) -> None:
        if not (found := _RANK.match(line)):
            if len(line) < LONGEST_RECORD and self.streams[""].command_in(line):
                self._untagged.append(line)
            rank, text, later = "", line, []
        else:
            rank = _rank(found["rank"])
            text, *later = _NEXT_TAG.split(line[found.end() :], maxsplit=1)
            self._start(rank)
        stream = self.streams[rank]
        (stream.read if ended and not later else stream.read_unended)(text)
        if later and (found := _RANK.match(later[0])):
            stream = self.streams[_rank(found["rank"])]
            (stream.read if ended else stream.read_unended)(later[0][found.end() :])

    def _start(self, rank: str) -> None:
        """One command with no tag, as a shell echoes for mpirun, holds for every rank."""
        if self._untagged:
            self._launch = self._untagged[0] if len(self._untagged) == 1 else None
            self._untagged, self._launched = [], set()
        if self._launch and rank not in self._launched:
            self._launched.add(rank)
            self.streams[rank].read(self._launch)


def read_log(source: Source, kind: type[Stream]) -> dict[str, Any]:
    log = Log(source)
    ranks, tagged, unended = _Ranks(log, kind), False, ""
    plain = ranks.streams[""]
    for lines, unended in _batches(source):
        tagged = tagged or _has_ranks(lines)
        read = ranks.read if tagged else plain.read
        for log.line, line in enumerate(lines, start=log.line + 1):  # noqa: B020
            read(line)
        if unended:
            log.line += 1
            ranks.read(unended, ended=False) if tagged else plain.read_unended(unended)
    for stream in ranks.streams.values():
        stream.finish(bool(unended))
    return log.columns()
