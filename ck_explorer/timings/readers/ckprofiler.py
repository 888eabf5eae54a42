"""Logs of ckProfiler and of the CK Tile profiler, with any number of runs.

A whole run has these lines, though a filtered log may lack any kind of them:

    + ckProfiler grouped_conv_fwd 1 1 ...                    the command, if the shell echoes it
    input: dim 5, lengths {...}, strides {...}               three tensors
    Perf: 0.5 ms, 100 TFlops, 300 GB/s, Device...<...>       a result for each instance that ran
    Device...<...> does not support this problem             a refusal for each other one
    Best configuration parameters:                           the closing line or block

This module finds the runs and their rows. `ckprofiler_run` works out each run's problem.
"""

import re
from collections import deque
from math import inf, isclose, nan
from typing import Any

from ck_explorer.formats.command_spans import PROFILER
from ck_explorer.formats.problem_text import Mention
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.source import Source
from ck_explorer.model.problems import ConvProblem, GemmProblem
from ck_explorer.reflect.names.name_spans import find_names
from ck_explorer.timings.readers.ckprofiler_run import FUSED, TENSORS, Rates, Run, read_tensor
from ck_explorer.timings.readers.log_rows import (
    DAMAGED,
    FAILED,
    LONGEST_RECORD,
    NUMBER,
    OK,
    UNSUPPORTED,
    Log,
    Rows,
    Stream,
    read_log,
)

_REFUSAL = " does not support this "
MARKS = (
    *(b"Perf: ", b" TFlops, ", b"Best configuration", b"[Not supported] "),
    b" does not support this problem",
)
_RESULT = re.compile(
    rf" *+(?P<ms>{NUMBER}) ms, (?:(?P<tflops>{NUMBER}) TFlops, (?P<gbs>{NUMBER}) GB/s, )?"
    r"(?P<name>[A-Za-z].*)"
)
# The operations that count no FLOP, such as normalization and pooling, print only a bandwidth.
_NO_FLOP = re.compile(rf" *+{NUMBER} ms, {NUMBER} GB/s, *(\w*)")
_NAMELESS = re.compile(rf" *+{NUMBER} ms, {NUMBER} TFlops, {NUMBER} GB/s\s*$")
_LABELS = "|".join([*TENSORS, *FUSED])
# The CK Tile profiler prints its three tensors with no label.
_TENSOR = re.compile(
    r"(?:(?P<label>\w{1,16}): )?dim \d, "
    r"lengths \{(?P<lengths>[^{}]*+)\}, strides \{(?P<strides>[^{}]*+)\}"
)
# Before a command or a tensor on the same line, these are the remains of a line that a crash cut.
_REMAINS = re.compile(r"Device\w|Best |: dim \d")
_BEST_FIELD = re.compile(r"(?<!\w)(name|avg_time|tflops|GB/s): *(.*)")
_VERDICT = re.compile(r"(Fail info: |\[Error\] |\[Not supported\] )(?:splitK: (-?\d{1,9}) )?(.*)")
_SPLIT = re.compile(r", (?:SplitK|KBatch) (?:= )?(-?\d{1,9})(?: \(best occupancy\))?")
_SUFFIX = re.compile(r" \(instance \d+\)|, Grid_size .*|[,:]$")
_NAME_START = re.compile(r"\b(?:Device\w|[A-Za-z]\w{0,200}+<)")
_WHOLE_END = re.compile(r"(?:>|\)|Version: v\d|Stages: \d)$")
# `[Error]` is followed by a kernel's name, or else by a message.
_KERNEL_NAME = re.compile(r"\w++[<\[]|(?=\w+_\w)\w++(?:$| \()")
_UNTIMED = "result", "with no time. Run ckProfiler with its time switch at 1."


class _ProfilerStream(Stream):
    PROGRAM = PROFILER
    RESTART = re.compile(rf"ckProfiler\S*\s|Best (?:Perf|conf)|Perf: |(?:{_LABELS}): dim \d")

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.run = Run(log.line or 1)
        #: The fields of the closing `Best configuration` block, once that has begun.
        self.best: dict[str, str] | None = None
        self.kind = "sweep"
        self._codes: dict[str, int] = {}
        #: The work of the last runs that opened but did not close.
        self._unclosed_gflop: deque[float] = deque(maxlen=16)

    def _candidate(self, text: str) -> tuple[str, int | None] | None:
        """Return the kernel and split-K that a line ends in, or None if a crash cut them short."""
        if text.count("<") > text.count(">") or self.RESTART.search(text):
            return None
        name = next(find_names(text), None)
        if name and name.start == 0 and not name.is_cut and text.startswith(name.text[:6]):
            return name.text, name.split_k
        split = _SPLIT.search(text)
        kernel = _SUFFIX.sub("", _SPLIT.sub("", text).strip()).strip()
        if not kernel or re.match(r"Device\w*+ [^<>]*$", kernel):
            return None
        return kernel, int(split[1]) if split else None

    def _code(self, text: str) -> int | None:
        """Return the log's code for the candidate that a line ends in. The same texts recur."""
        code = self._codes.get(text)
        if code is None and (candidate := self._candidate(text)):
            code = self._codes[text] = self.log.code(*candidate)
        return code

    def read(self, line: str) -> None:
        if len(line) > LONGEST_RECORD:
            if "Perf: " in line:
                self.log.leave_out(*DAMAGED)
        elif (at := line.find("Perf: ")) >= 0 and not line.endswith("Best ", 0, at):
            self._result(line, at + len("Perf: "))
        elif (at := line.find(_REFUSAL)) >= 0:
            self._refusal(line[:at])
        elif command := self.command_in(line):
            if _REMAINS.search(line):
                self.log.leave_out(*DAMAGED)
            self._command(command)
        elif "Best Perf" in line or " ALayout = " in line or "best perf = " in line.lower():
            self._closing_line(line)
        elif "Best configuration parameters" in line:
            self._reopen()
            self.best, self.run.closing = {}, line
        elif "dim " in line and (found := _TENSOR.search(line)):
            self._tensor(line, found)
        elif self.best is not None and (found := _BEST_FIELD.search(line)):
            self.best.setdefault(found[1], found[2].strip())
        elif found := _VERDICT.search(line):
            self._verdict(*found.groups())

    def _reopen(self) -> None:
        """Start a new run after a closed one, as where a log's opening lines were filtered out."""
        if self.run.closing is not None:
            self._end_run()

    def _result(self, line: str, at: int) -> None:
        """Read a `Perf:` line, whose numbers start at position `at`."""
        self._reopen()
        found = _RESULT.match(line, at)
        if found and self._add(*found.groups()):
            return
        if found := _NO_FLOP.match(line, at):
            what = f"ckProfiler {self.run.operation}" if self.run.operation else found[1][:80]
            self.log.leave_out("result", f"of {what}: only convolutions and GEMMs are read.")
        elif _NAMELESS.match(line, at):
            self.log.leave_out("result", "with no kernel. Only the run's winner is read.")
        else:
            self.skip_damage(line, at)

    def _refusal(self, text: str) -> None:
        self._reopen()
        name = _NAME_START.search(text)
        code = self._code(text[name.start() :] if name else text)
        if code is None:
            self.log.leave_out(*DAMAGED)
        else:
            self.rows.add(code, UNSUPPORTED)

    def _add(self, ms: str, tflops: str | None, gbs: str | None, name: str) -> bool:
        """Add a result, and return False if its name is damaged."""
        code = self._code(name)
        if code is None:
            return False
        time, rate = float(ms), float(tflops or nan)
        if not 0 < time < inf:
            self.log.leave_out(*_UNTIMED)
            return True
        if self.run.is_other_problem(time * rate):
            self._end_run()
        if self.run.rates is None:
            self.run.rates = Rates(time, rate, float(gbs or nan))
        self.rows.add(code, OK, time, rate)
        return True

    def _closing_line(self, line: str) -> None:
        """Read a GEMM's `Best Perf` line. Its winner is a row only if the run has no other."""
        self._reopen()
        self.run.closing = line
        last_colon = line.rfind(":", 0, line.find(" ms, "))
        found = _RESULT.match(line, last_colon + 1)
        if found and not self.rows:
            name = found["name"]
            if split := re.search(r"KBatch = \d{1,9}", line):
                name += f", {split[0]}"
            self._add_winner(found["ms"], found["tflops"], found["gbs"], name)

    def _best_block(self, fields: dict[str, str]) -> None:
        """Read a convolution's closing block. Its winner is a row only if the run has no time."""
        numbers = (re.match(NUMBER, fields.get(key, "")) for key in ("avg_time", "tflops", "GB/s"))
        ms, tflops, gbs = (found[0] if found else None for found in numbers)
        name = fields.get("name")
        if name and ms and self.run.rates is None:
            if split := _SPLIT.search(" ".join(fields.values())):
                name += split[0]
            self._add_winner(ms, tflops, gbs, name)

    def _add_winner(self, ms: str, tflops: str | None, gbs: str | None, name: str) -> None:
        self.kind = "winner"
        if not self._add(ms, tflops, gbs, name):
            self.log.leave_out(*DAMAGED)

    def _tensor(self, line: str, found: re.Match[str]) -> None:
        label, prefix = found["label"] or "", line[: found.start()]
        if _REMAINS.search(prefix + label):
            self.skip_damage(line, found.start())
            return
        self.run.labels.add(label)
        # A further tensor has another label, or an index as in `d[0]:`.
        if label not in TENSORS and (label or prefix.endswith("]:")):
            return
        role = TENSORS.get(label, len(self.run.tensors) % 3)
        if self.rows or self.run.closing is not None or role in self.run.tensors:
            self._end_run()
            role = TENSORS.get(label, 0)
        try:
            self.run.tensors[role] = read_tensor(found["lengths"], found["strides"])
        except InputError:
            self.log.leave_out(*DAMAGED)
        else:
            self.run.last_label = label

    def _command(self, command: Mention) -> None:
        self._end_run()
        self.run.operation = command.operation
        problem = command.problems[0] if command.problems else None
        if isinstance(problem, ConvProblem | GemmProblem):
            self.run.command, self.run.split_k = problem, command.split_k
        elif not command.other:
            self.log.source.note(f"The command was not understood. {command.error}", self.log.line)

    def _verdict(self, mark: str, split: str | None, name: str) -> None:
        """Read a line that declares a kernel's result wrong, or the kernel unsupported."""
        self._reopen()
        candidate = self._candidate(name)
        if not candidate:
            self.log.leave_out(*DAMAGED)
            return
        kernel, split_k = candidate
        if split:
            split_k = int(split)
        if mark == "Fail info: " and self.rows and self.last_kernel() == kernel:
            self.rows.statuses[-1] = FAILED
        elif mark == "[Not supported] ":
            self.rows.add(self.log.code(kernel, split_k), UNSUPPORTED)
        elif mark == "Fail info: " or _KERNEL_NAME.match(kernel):
            self.rows.add(self.log.code(kernel, split_k), FAILED)

    def _is_whole(self, text: str) -> bool:
        """Tell whether nothing can be missing from a result's end, going by the run's others."""
        if text.count("<") != text.count(">") or not _WHOLE_END.search(text):
            return False
        if text.endswith(")"):
            return True
        template = text.partition("<")[0].rpartition(" ")[2] + "<"
        for code in self.rows.candidates:
            name, split_k = self.log.candidates[code]
            ends_otherwise = name.startswith(template) and name.endswith(">") != text.endswith(">")
            if split_k or ends_otherwise:
                return False
        return True

    def _may_be_misread(self, line: str) -> bool:
        """Tell whether a line with no newline could give another row than the whole line would."""
        if "avg_time" in line:
            return True
        states_only_result = self.best is not None and self.run.rates is None
        if states_only_result and _BEST_FIELD.search(line):
            return True
        only_closes = "Best Perf" in line and len(self.rows) > 0 and self.run.closing is None
        is_result = "Perf" in line or _VERDICT.search(line) is not None
        return is_result and not only_closes and not self._is_whole(line.rstrip())

    def read_unended(self, line: str) -> None:
        if self._may_be_misread(line):
            self.log.source.note("The log is cut short. Its last line was left out.", self.log.line)
        else:
            self.read(line)

    def end_log(self, unended: bool) -> None:
        rows, is_open = self.rows, unended or self.run.closing is None
        self._end_run()
        # A winner's closing block has no last line, so more of it may always follow.
        rows.unfinished = is_open or rows.columns.get("kind") == "winner"

    def _end_run(self) -> None:
        if self.best is not None:
            self._best_block(self.best)
        run, closed = self.run, self.run.closing is not None
        if self.rows:
            self.keep(self.rows, self._columns() | {"kind": self.kind})
        opened = bool(run.operation or run.tensors)
        if opened and not closed and (flop := run.flop()):
            self._unclosed_gflop.append(flop / 1e9)
        self.check_nesting(opened, closed)
        self.run, self.rows = Run(self.log.line), Rows(self.log.line)
        self.best, self.kind = None, "sweep"

    def _columns(self) -> dict[str, Any]:
        run, rows, note = self.run, self.rows, self.log.source.note
        run.kernel = self.last_kernel()
        if run.tensors and run.closing is None:
            note("A run is cut short: it has no closing `Best` line.", self.log.line)
        if not run.command_fits():
            note("The command does not fit the lengths printed, and was ignored.", run.line)
            run.command = run.split_k = None
        if run.split_k or run.extra_flop:
            for at, code in enumerate(rows.candidates):
                kernel, split_k = self.log.candidates[code]
                rows.candidates[at] = self.log.code(kernel, split_k or run.split_k)
                rows.rates[at] /= 1 + run.extra_flop
        try:
            columns = run.columns()
        except InputError as error:
            note(f"The run's problem is damaged. {error}", run.line)
            return {}
        flop = columns.get("flop")
        if flop and self._unclosed_gflop:
            self._check_rates(flop / 1e9)
        elif not flop and run.operation:
            note(f"The sizes of ckProfiler {quoted(run.operation)} are not read.", run.line)
        return columns

    def _check_rates(self, gflop: float) -> None:
        """Look for a result that did the work of a run that is still open: another process's."""
        for time, rate in zip(self.rows.times, self.rows.rates, strict=True):
            work = time * rate
            is_not_own = abs(work - gflop) > 1e-3 * gflop
            if is_not_own and any(
                isclose(work, each, rel_tol=1e-4) for each in self._unclosed_gflop
            ):
                self.mark_interleaved()


def read(source: Source) -> dict[str, Any]:
    return read_log(source, _ProfilerStream)
