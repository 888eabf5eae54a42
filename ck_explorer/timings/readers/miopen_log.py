"""MIOpen's log of a tuning search, and the JSON lines of MIOPEN_PERFORMANCE_LOGS.

A search opens with `Starting search:` or `Search Started:`, and closes with `Done:`. At level 7 the
lines between them time every candidate. A lower level has only the best, in the `Done:` line, and
that is read as a winner.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ck_explorer.formats.command_spans import DRIVER, FIND_KEY
from ck_explorer.formats.miopen_keys import from_perf_key, perf_key
from ck_explorer.formats.problem_text import Mention, find_problems
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.model.problems import ConvProblem, Problem
from ck_explorer.reflect.names.name_spans import find_names
from ck_explorer.timings import schema
from ck_explorer.timings.readers.log_rows import (
    DAMAGED,
    FAILED,
    LONGEST_RECORD,
    NUMBER,
    OK,
    Log,
    Rows,
    Stream,
    read_log,
)
from ck_explorer.timings.readers.perf_db import split_params

_SEARCH, _JSON = "[GenericSearch]", '{"solution":'
MARKS = (_SEARCH.encode(), b'"performance_configs"', b", enforce: ")
_CANDIDATE = re.compile(
    r"n_runs_total\): +(?P<index>\d{1,9})/\d+/\d+ "
    rf"elapsed_time: (?P<ms>{NUMBER}), best_time: [^,]{{0,40}}, (?P<config>.*)"
)
_DONE = re.compile(rf"Done: \d++/\d++/\d++, best #\d++ (?P<ms>{NUMBER}) (?P<config>.*)")
_FAILURE = re.compile(r"#(?P<index>\d{1,9}) \(\d++\) ++Failed rc=")
_START = re.compile(r"(?:Starting search: |Search Started: (?P<key>\S{1,200}) : )(?P<solver>\w+)")
_DEVICE = re.compile(r"Raw device name: (gfx\w+)")
_DIRECTIONS = {"Fwd": "forward", "Bwd": "backward_data", "Wrw": "backward_weight"}
# These depend on the input size, which a strided backward perf-db key leaves open.
_OF_INPUT = {
    "backward_data": ("problem", "bytes", "gemm_m", "gemm_k", "gemm_count"),
    "backward_weight": ("problem", "bytes"),
}
# A search in which every candidate failed ends with the largest float as its best time.
_NO_TIME = 1e38
_OTHERS = "winner", "of solvers that do not use CK."


@lru_cache(maxsize=1 << 14)
def _kernel(config: str) -> tuple[str, int | None] | None:
    """Return a candidate's instance and split-K, without what a logger put after them."""
    name = next(find_names(config), None)
    if name and not name.is_cut and name.start == 0:
        return name.text, name.split_k
    return split_params(config)


class _MiopenStream(Stream):
    PROGRAM = DRIVER
    RESTART = re.compile(rf"MIOpen(?:\(\w+\))?: |MIOpenDriver\S*\s|{re.escape(_JSON)}")

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        #: The problems of the last command or find-db key.
        self.problems: tuple[Problem, ...] = ()
        self.arch: str | None = None
        self.solver: str | None = None
        #: The perf-db key that opened the search.
        self.key: str | None = None
        #: MIOpen's number for the search's last candidate.
        self.index: int | None = None

    def read(self, line: str) -> None:
        search, record = line.find(_SEARCH), line.find(_JSON)
        if record >= 0 and (search < 0 or record < search):
            self._record(line, record)
        elif len(line) > LONGEST_RECORD:
            if search >= 0:
                self.log.leave_out(*DAMAGED)
        elif search >= 0:
            self._search(line, search)
        elif found := _START.search(line):
            self._end_search(finished=False)
            self.solver, self.key = found["solver"], found["key"]
        elif "Search Ended: " in line:
            if self.rows or self.solver:
                self._end_search(finished=True)
        elif found := _DEVICE.search(line):
            self.arch = found[1]
            self.log.arches.add(found[1])
        else:
            for mention in find_problems([line], in_comments=True):
                self._mention(mention)

    def _mention(self, mention: Mention) -> None:
        if mention.kind == self.PROGRAM:
            self._end_search(finished=False)
            self.problems = mention.problems
            if mention.error and not mention.other:
                text = f"The command was not understood. {mention.error}"
                self.log.source.note(text, self.log.line)
        elif mention.kind == FIND_KEY and mention.problems and not self.rows:
            self.problems = mention.problems

    def _search(self, line: str, at: int) -> None:
        """Read a line of `GenericSearch`, whose tag is at position `at`."""
        found = _CANDIDATE.search(line, at) or _DONE.search(line, at)
        config = found["config"].strip() if found else ""
        has_cut_name = config.startswith("Device") and not _kernel(config)
        is_cut_candidate = not found and "n_runs_total)" in line
        if has_cut_name or is_cut_candidate or self.RESTART.search(line, at):
            self.skip_damage(line, at)
        elif found and found.re is _CANDIDATE:
            self._candidate(int(found["index"]), float(found["ms"]), config)
        elif found:
            if self.index is None and not self._add(self.rows, float(found["ms"]), config):
                self.log.leave_out(*_OTHERS)
            self._end_search(finished=True)
        elif (failure := _FAILURE.search(line)) and int(failure["index"]) == self.index:
            self.rows.statuses[-1] = FAILED

    def _candidate(self, index: int, time: float, config: str) -> None:
        if self.index is not None and index == 0:
            self._end_search(finished=False)
        elif self.index is not None and index <= self.index:
            self.mark_interleaved()
        if self._add(self.rows, time, config):
            self.index = index

    def _add(self, rows: Rows, time: float, config: str) -> bool:
        """Add a row, and return False if the configuration names no CK instance."""
        named = _kernel(config)
        if named:
            rows.add(self.log.code(*named), OK if 0 < time < _NO_TIME else FAILED, time)
        return named is not None

    def _record(self, line: str, at: int) -> None:
        """Read one JSON object: a solver, and the time of each configuration that it ran."""
        try:
            record = json.JSONDecoder().raw_decode(line, at)[0]
            solver, tuning = str(record["solution"]), "tuning" in record["phase"]
            configs = [
                (float(each["time_ms"]), each.get("config_descriptor") or each["config_name"])
                for each in record["performance_configs"]
            ]
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            self.skip_damage(line, at + 1)
            return
        rows = Rows(self.log.line)
        for time, config in configs:
            if not time:
                self.log.leave_out("configuration", "with no time.")
            elif not (str(config).isprintable() and self._add(rows, time, str(config))):
                self.log.leave_out("time", "with no CK instance.")
        if rows:
            kind = "sweep" if tuning or len(set(rows.candidates)) > 1 else "winner"
            # JSON can hold a lone surrogate, which Parquet cannot store.
            plain_solver = solver.encode("ascii", "backslashreplace").decode()
            self.keep(rows, self._columns(rows, plain_solver) | {"kind": kind})

    def _columns(self, rows: Rows, solver: str | None) -> dict[str, Any]:
        kernel, _ = self.log.candidates[rows.candidates[-1]]
        word = re.search("Wrw|Fwd|Bwd", (solver or kernel).replace("BwdWeight", "Wrw"))
        direction = _DIRECTIONS[word[0]] if word else None
        columns = {"operation": "conv", "direction": direction, "arch": self.arch, "solver": solver}
        try:
            return columns | self._problem(direction)
        except InputError as error:
            self.log.source.note(f"The search's problem was not understood. {error}", rows.line)
            return columns

    def _problem(self, direction: str | None) -> dict[str, Any]:
        """Return the columns of the key that opened the search, or else of the last command.

        Where both state one problem, the command adds the input size that the key may leave open.
        """
        commanded = [
            problem
            for problem in self.problems
            if isinstance(problem, ConvProblem) and problem.direction == direction
        ]
        if self.key is None:
            return schema.problem_columns(commanded[0]) if commanded else {}
        keyed, fixes_input = from_perf_key(self.key)
        for problem in commanded:
            with suppress(InputError):
                if perf_key(problem) == perf_key(keyed):
                    return schema.problem_columns(problem)
        unknown = () if fixes_input else _OF_INPUT[keyed.direction]
        columns = schema.problem_columns(keyed)
        return {name: value for name, value in columns.items() if name not in unknown}

    def _end_search(self, finished: bool) -> None:
        if self.rows:
            if not finished:
                self.log.source.note("A search is cut short: it has no `Done` line.", self.log.line)
            kind = "winner" if self.index is None else "sweep"
            self.keep(self.rows, self._columns(self.rows, self.solver) | {"kind": kind})
        self.check_nesting(opened=self.solver is not None, closed=finished)
        self.solver = self.key = self.index = None
        self.rows = Rows(self.log.line)

    def read_unended(self, line: str) -> None:
        # A name that ends the file may have lost its split-K, or digits of it.
        if _SEARCH not in line or ("Bwd" not in line and line.rstrip().endswith(">")):
            self.read(line)
        elif "Device" in line or "elapsed_time" in line:
            self.log.source.note("The log is cut short. Its last line was left out.", self.log.line)

    def end_log(self, unended: bool) -> None:
        self.rows.unfinished = True
        self._end_search(finished=False)
        # Only one thread of a process names the device.
        if self.arch is None and len(self.log.arches) == 1:
            (arch,) = self.log.arches
            for run in self.runs:
                run.columns["arch"] = arch


def read(source: Source) -> dict[str, Any]:
    return read_log(source, _MiopenStream)
