"""What the readers of logs share: a stream of lines for each rank, and rows that belong to runs.

A *run* is one problem's results, such as one call of ckProfiler or one search of MIOpen.
`read_log` hands each line to the `Stream` of its rank, which it knows by a tag such as `[rank0]:`.
A stream is a state machine for one program's output. It collects the `Rows` of the open run, and
keeps them when the run ends. At the end, `Log.columns` turns all runs into the schema's columns.

Processes that tag no line share one stream, and their results cannot be told apart. That shows when
a run opens inside another and then both close. From the first of the two on, rows are flagged.
"""

import re
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from math import nan
from typing import Any

import numpy as np

from ck_explorer.formats.problem_text import Mention, find_problems
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.timings import schema

NUMBER = r"-?(?:\d{1,40}+(?:\.\d{0,40}+)?(?:[eE][-+]?\d{1,4}+)?|inf|nan)"
#: These are positions in `schema.STATUSES`.
OK, UNSUPPORTED, FAILED = range(3)
#: These are the arguments of `Log.leave_out` for a line that cannot be read.
DAMAGED = "line", "as damaged or cut short."
#: No line that holds a result, a tensor or a command is longer.
LONGEST_RECORD = 20_000
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)")
# torchrun, Open MPI, Ray and vLLM tag a line so.
_TAG = r"\[(?:rank|default|trainer|worker) ?\d+\]:?|\[[\w@:,.-]{1,80}\]<std(?:out|err)>:"
_NUMBERED = (
    r"(?<![a-z])(?:(?:local_)?rank|gpu|cuda|device|pid|task|proc(?:ess)?|worker|node|[tdp]p)"
    r"[ =:#_-]{0,2}\d"
)
# Loggers, kubectl and the system's journal name a process so.
_PROCESS = (
    rf"[\[(][^\[\]()]{{0,60}}?{_NUMBERED}[^\[\]()]{{0,60}}[\])]:?|{_NUMBERED}\d*(?:/\d+)?:"
    r"|[a-z]{3} [ \d]\d [\d:]{8} \S{1,60} [\w.-]{1,60}\[\d+\]:"
)
# srun, Intel MPI, pdsh, Docker Compose, GNU parallel and MIOpen label so, and so do line counters.
_LABEL = (
    r"\d{1,7}(?:: | ?\| |\t)|\[\d{1,7}(?:/\d{1,7})?\] |(?:\d{1,3}\.){3}\d{1,3}: "
    r"|[a-z][\w.-]{0,60}\d(?:: | +\| )|\d{1,9} (?=MIOpen)"
)
_STAMP = r"(?:\[?\d[\d/T:.,Z+ -]{6,34}\]?\s)"
_RANK = re.compile(rf"\s*+{_STAMP}??(?P<rank>(?:(?:{_TAG}|{_PROCESS}) ?|{_LABEL} *+){{1,3}})", re.I)
_NEXT_TAG = re.compile(f"(?={_TAG})", re.I)
_CLOCK = re.compile(r"(?:\w{3} [ \d]\d )?\d\d:\d\d:\d\d[.,\d]*|\d{4}[-/]\d\d[-/]\d\d")
_OUTPUT = re.compile(r"Perf: |: dim \d|MIOpen[(:]|\{\"solution\"")


@dataclass
class _LeftOut:
    first_line: int
    count: int = 0


class Log:
    """The runs of one file. `line` is the number of the line that is being read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.line = 0
        #: A candidate is a kernel and its split-K. Rows refer to one by its position here.
        self.candidates: list[tuple[str, int | None]] = []
        self.runs: list[Rows] = []
        self.arches: set[str] = set()
        self._codes: dict[tuple[str, int | None], int] = {}
        self._left_out: dict[tuple[str, str], _LeftOut] = {}

    def code(self, kernel: str, split_k: int | None) -> int:
        """Return a candidate's position in `candidates`, which gains it if it is new."""
        code = self._codes.setdefault((kernel, split_k), len(self._codes))
        if code == len(self.candidates):
            self.candidates.append((kernel, split_k))
        return code

    def leave_out(self, noun: str, why: str) -> None:
        """Count the present line towards a note."""
        self._left_out.setdefault((noun, why), _LeftOut(self.line)).count += 1

    def columns(self) -> dict[str, Any]:
        for (noun, why), left_out in self._left_out.items():
            self.source.note(f"Left out {counted(left_out.count, noun)} {why}", left_out.first_line)
        runs = sorted(self.runs, key=lambda run: run.line)
        run_of_row = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        of_runs = [{"problem": "", **run.columns, "run": at + 1} for at, run in enumerate(runs)]
        of_candidates = [{"kernel": kernel, "split_k": split} for kernel, split in self.candidates]
        of_statuses = [{"status": status} for status in schema.STATUSES]
        # The empty run gives the arrays their types where the log has no run.
        every = [Rows(), *runs]
        return {
            "kernel": [],
            **schema.spread(of_runs, run_of_row),
            **schema.spread(of_candidates, np.concatenate([run.candidates for run in every])),
            **schema.spread(of_statuses, np.concatenate([run.statuses for run in every])),
            "time_ms": np.concatenate([run.times for run in every]),
            "tflops": np.concatenate([run.rates for run in every]),
            "_in_log": True,
            "_unfinished": np.array([run.unfinished for run in runs], dtype=bool)[run_of_row],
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
    """The reader of one rank's lines. `rows` are those of the open run."""

    #: The program whose commands state a problem.
    PROGRAM: str
    #: What starts a line. Further on in one, it shows that a crash cut the line short.
    RESTART: re.Pattern[str]

    def __init__(self, log: Log) -> None:
        self.log = log
        self.rows = Rows(log.line)
        self.runs: list[Rows] = []
        self._last_run_was_closed = False
        #: This is the position in `runs` of the first run since one was left open.
        self._first_overlapping: int | None = None
        #: This is the position of the first run whose rows may be any process's.
        self._first_interleaved: int | None = None
        self._interleaving_line = 0

    @abstractmethod
    def read(self, line: str) -> None:
        """Read a whole line."""

    @abstractmethod
    def read_unended(self, line: str) -> None:
        """Read a line that no newline ends, and that may therefore be cut."""

    @abstractmethod
    def end_log(self, unended: bool) -> None:
        """Close the open run. `unended` says that no newline ends the log."""

    def command_in(self, line: str) -> Mention | None:
        """Return the line's last command of `PROGRAM`. A log may echo it as a comment."""
        mentions = find_problems([line], in_comments=True)
        commands = [mention for mention in mentions if mention.kind == self.PROGRAM]
        return commands[-1] if commands else None

    def skip_damage(self, line: str, start: int) -> None:
        """Report a line that is damaged from `start` on, and read what was written after that."""
        self.log.leave_out(*DAMAGED)
        restarts = [found.start() for found in self.RESTART.finditer(line, max(start, 1))]
        if restarts:
            self.read(line[restarts[-1] :])

    def last_kernel(self) -> str:
        kernel, _ = self.log.candidates[self.rows.candidates[-1]]
        return kernel

    def keep(self, rows: Rows, columns: dict[str, Any]) -> None:
        if rows:
            rows.columns = columns
            self.runs.append(rows)

    def check_nesting(self, opened: bool, closed: bool) -> None:
        """Note whether the run that was just kept had its opening lines, and its closing lines."""
        if opened and self._last_run_was_closed:
            self._first_overlapping = None
        if opened and not closed and self._first_overlapping is None:
            self._first_overlapping = len(self.runs)
        elif closed and not opened and self._first_overlapping is not None:
            self.mark_interleaved()
        if opened or closed:
            self._last_run_was_closed = closed

    def mark_interleaved(self) -> None:
        """Note that several processes write to this stream."""
        if self._first_interleaved is None:
            self._interleaving_line = self.log.line
            self._first_interleaved = self._first_overlapping
            if self._first_interleaved is None:
                self._first_interleaved = len(self.runs)

    def _flagged_as_interleaved(self, runs: list[Rows]) -> list[Rows]:
        self.log.source.note(
            "Several processes wrote to this log at once, and its lines name no rank. From "
            f"line {runs[0].line or 1} on, rows have no problem and are flagged. Give each "
            "process a log of its own, or tag its lines as torchrun, srun -l and mpirun can.",
            self._interleaving_line,
        )
        for run in runs:
            certain = {name: run.columns.get(name) for name in ("kind", "operation", "arch")}
            run.columns = certain | {"flag": schema.INTERLEAVED}
        # The second process's closing line repeats a result, and is no run of its own.
        sweeps = [run for run in runs if run.columns["kind"] != "winner"]
        swept = {row for run in sweeps for row in zip(run.candidates, run.times, strict=True)}
        return [
            run
            for run in runs
            if run.columns["kind"] != "winner" or (run.candidates[0], run.times[0]) not in swept
        ]

    def finish(self, unended: bool) -> None:
        self.end_log(unended)
        first = self._first_interleaved
        if first is not None and first < len(self.runs):
            self.runs[first:] = self._flagged_as_interleaved(self.runs[first:])
        self.log.runs += self.runs


def _batches(source: Source) -> Iterator[tuple[list[str], str]]:
    """Yield whole lines without colour codes. The last batch also has any unended line."""
    programs = set()
    for text in source.texts():
        if "\0" in text and re.search("(?:[ -~]\0){16}", text):
            source.note("A part of it is UTF-16, as from PowerShell, and was left out.")
        programs |= {mark for mark in (" TFlops, ", "[GenericSearch]") if mark in text}
        # A log copied from a web page has no-break spaces.
        text = text.replace("\xa0", " ")
        if "\x1b" in text:
            text = _COLOUR.sub("", text)
        *lines, unended = text.split("\n")
        yield lines, unended
    if len(programs) > 1:
        source.note(
            "It has both ckProfiler's and MIOpen's results. Split it: only one kind is read."
        )


@lru_cache(maxsize=1024)
def _rank_of(tag: str) -> str:
    return _CLOCK.sub("", tag).strip()


def _has_ranks(lines: Sequence[str]) -> bool:
    """Tell from a sample whether the lines are tagged with ranks.

    A label that keeps changing and never returns is a counter or a clock. A label that is on none
    of the program's output is one that a script echoes with a command.
    """
    sample = lines[:: max(1, len(lines) // 200)]
    sample = [line for line in sample if _OUTPUT.search(line)] or sample
    ranks = [_rank_of(found["rank"]) for found in map(_RANK.match, sample) if found]
    turns = [rank for rank, _ in groupby(ranks)]
    never_returns = len(turns) == len(set(turns))
    is_counter = never_returns and len(turns) > max(4, len(ranks) / 4)
    return bool(ranks) and not is_counter


class _Ranks:
    """The streams of a log by their ranks. Lines with no tag go to the rank `""`."""

    def __init__(self, log: Log, kind: type[Stream]) -> None:
        self.streams: defaultdict[str, Stream] = defaultdict(lambda: kind(log))
        self._untagged_commands: list[str] = []
        self._shared_command: str | None = None
        self._ranks_with_command: set[str] = set()

    def _feed(self, rank: str, text: str, ended: bool) -> None:
        if ended:
            self.streams[rank].read(text)
        else:
            self.streams[rank].read_unended(text)

    def read(self, line: str, ended: bool = True) -> None:
        tag = _RANK.match(line)
        if not tag:
            if len(line) < LONGEST_RECORD and self.streams[""].command_in(line):
                self._untagged_commands.append(line)
            self._feed("", line, ended)
            return
        rank = _rank_of(tag["rank"])
        self._share_command(rank)
        # Another rank's line may start before this one has ended.
        text, *rest = _NEXT_TAG.split(line[tag.end() :], maxsplit=1)
        self._feed(rank, text, ended and not rest)
        if rest and (tag := _RANK.match(rest[0])):
            self._feed(_rank_of(tag["rank"]), rest[0][tag.end() :], ended)

    def _share_command(self, rank: str) -> None:
        """Give every rank a lone command with no tag, as a shell echoes one for mpirun."""
        if self._untagged_commands:
            is_lone = len(self._untagged_commands) == 1
            self._shared_command = self._untagged_commands[0] if is_lone else None
            self._untagged_commands, self._ranks_with_command = [], set()
        if self._shared_command and rank not in self._ranks_with_command:
            self._ranks_with_command.add(rank)
            self.streams[rank].read(self._shared_command)


def read_log(source: Source, kind: type[Stream]) -> dict[str, Any]:
    """Read a log with streams of this kind, and return the columns of its rows."""
    log = Log(source)
    ranks = _Ranks(log, kind)
    untagged = ranks.streams[""]
    is_tagged, unended = False, ""
    for lines, unended in _batches(source):
        is_tagged = is_tagged or _has_ranks(lines)
        read = ranks.read if is_tagged else untagged.read
        for line in lines:
            log.line += 1
            read(line)
        if unended:
            log.line += 1
            if is_tagged:
                ranks.read(unended, ended=False)
            else:
                untagged.read_unended(unended)
    for stream in ranks.streams.values():
        stream.finish(bool(unended))
    return log.columns()
