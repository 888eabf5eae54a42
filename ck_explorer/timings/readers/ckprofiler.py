"""Logs of ckProfiler and of the CK Tile profiler, with any number of runs."""

import re
from collections import deque
from math import inf, isclose, nan
from typing import Any

from ck_explorer.formats.problem_text import Mention
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.source import Source
from ck_explorer.reflect.names.name_spans import find_names
from ck_explorer.timings.readers.ckprofiler_run import FUSED, TENSORS, Run, tensor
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
_RESULT = re.compile(rf" *+({NUMBER}) ms, (?:({NUMBER}) TFlops, ({NUMBER}) GB/s, )?([A-Za-z].*)")
# The operations that count no FLOP, such as normalization and pooling, print only a bandwidth.
_NO_FLOP = re.compile(rf" *+{NUMBER} ms, {NUMBER} GB/s, *(\w*)")
_NAMELESS = re.compile(rf" *+{NUMBER} ms, {NUMBER} TFlops, {NUMBER} GB/s\s*$")
_LABELS = "|".join([*TENSORS, *FUSED])
# The CK Tile profiler prints its three tensors with no label.
_TENSOR = re.compile(r"(?:(\w{1,16}): )?dim \d, lengths \{([^{}]*+)\}, strides \{([^{}]*+)\}")
_BEST_FIELD = re.compile(r"(?<!\w)(name|avg_time|tflops|GB/s): *(.*)")
_OTHER = re.compile(r"(Fail info: |\[Error\] |\[Not supported\] )(?:splitK: (-?\d{1,9}) )?(.*)")
_SPLIT = re.compile(r", (?:SplitK|KBatch) (?:= )?(-?\d{1,9})(?: \(best occupancy\))?")
_SUFFIX = re.compile(r" \(instance \d+\)|, Grid_size .*|[,:]$")
_NAME_START = re.compile(r"\b(?:Device\w|[A-Za-z]\w{0,200}+<)")
_WHOLE_END = re.compile(r"(?:>|\)|Version: v\d|Stages: \d)$")
_UNTIMED = "result", "with no time. Run ckProfiler with its time switch at 1."


class _Profiler(Stream):
    PROGRAM = "ckProfiler"
    RESTART = re.compile(rf"ckProfiler\S*\s|Best (?:Perf|conf)|Perf: |(?:{_LABELS}): dim \d")

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.run = Run(log.line or 1)
        self.best: dict[str, str] | None = None
        self.kind = "sweep"
        self._codes: dict[str, int] = {}
        self._unclosed_gflop: deque[float] = deque(maxlen=16)

    def _candidate(self, text: str) -> tuple[str, int | None] | None:
        """The kernel and split-K that a line ends in. None if a crash cut them short."""
        if text.count("<") > text.count(">") or self.RESTART.search(text):
            return None
        name = next(find_names(text), None)
        if name and not name.start and not name.is_cut and text.startswith(name.text[:6]):
            return name.text, name.split_k
        split = _SPLIT.search(text)
        kernel = _SUFFIX.sub("", _SPLIT.sub("", text).strip()).strip()
        if not kernel or re.match(r"Device\w*+ [^<>]*$", kernel):
            return None
        return kernel, int(split[1]) if split else None

    def _code(self, text: str) -> int | None:
        if (code := self._codes.get(text)) is None and (candidate := self._candidate(text)):
            code = self._codes[text] = self.log.code(*candidate)
        return code

    def read(self, line: str) -> None:
        if len(line) > LONGEST_RECORD:
            if "Perf: " in line:
                self.log.leave_out(*DAMAGED)
        elif (at := line.find("Perf: ")) >= 0 and not line.endswith("Best ", 0, at):
            self._reopen()
            if not ((found := _RESULT.match(line, at + 6)) and self._add(*found.groups())):
                self._other_result(line, at + 6)
        elif (at := line.find(_REFUSAL)) >= 0:
            self._reopen()
            found = _NAME_START.search(line, 0, at)
            if (code := self._code(line[found.start() if found else 0 : at])) is not None:
                self.rows.add(code, UNSUPPORTED)
            else:
                self.log.leave_out(*DAMAGED)
        elif command := self.command_in(line):
            if re.search(r"Device\w|Best |: dim \d", line):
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
        elif found := _OTHER.search(line):
            self._verdict(*found.groups())

    def _reopen(self) -> None:
        """A result after a closing block belongs to a run whose opening lines were filtered out."""
        if self.run.closing is not None:
            self._end_run()

    def _other_result(self, line: str, at: int) -> None:
        if found := _NO_FLOP.match(line, at):
            what = f"ckProfiler {self.run.operation}" if self.run.operation else found[1][:80]
            self.log.leave_out("result", f"of {what}: only convolutions and GEMMs are read.")
        elif _NAMELESS.match(line, at):
            self.log.leave_out("result", "with no kernel. Only the run's winner is read.")
        else:
            self.cut(line, at)

    def _add(self, ms: str, tflops: str | None, gbs: str | None, name: str) -> bool:
        """False if the name is damaged."""
        if (code := self._code(name)) is None:
            return False
        time, rate = float(ms), float(tflops or nan)
        if not 0 < time < inf:
            self.log.leave_out(*_UNTIMED)
            return True
        if self.run.is_other_problem(time * rate):
            self._end_run()
        if self.run.rates is None:
            self.run.rates = time, rate, float(gbs or nan)
        self.rows.add(code, OK, time, rate)
        return True

    def _closing_line(self, line: str) -> None:
        self._reopen()
        self.run.closing = line
        found = _RESULT.match(line, line.rfind(":", 0, line.find(" ms, ")) + 1)
        if found and not self.rows:
            split = re.search(r"KBatch = (\d{1,9})", line)
            self._add_winner(*found.groups()[:3], found[4] + (f", {split[0]}" if split else ""))

    def _best_block(self, fields: dict[str, str]) -> None:
        """Its winner is a row only where the log has no other time."""
        numbers = (re.match(NUMBER, fields.get(key, "")) for key in ("avg_time", "tflops", "GB/s"))
        time, rate, moved = (found[0] if found else None for found in numbers)
        if fields.get("name") and time and self.run.rates is None:
            split = _SPLIT.search(" ".join(fields.values()))
            self._add_winner(time, rate, moved, fields["name"] + (split[0] if split else ""))

    def _add_winner(self, *result: Any) -> None:
        self.kind = "winner"
        if not self._add(*result):
            self.log.leave_out(*DAMAGED)

    def _tensor(self, line: str, found: re.Match[str]) -> None:
        label = found[1] or ""
        if re.search(r"Device\w|Best |: dim \d", line[: found.start()] + label):
            self.cut(line, found.start())
            return
        self.run.others.add(label)
        if label not in TENSORS and (label or line[: found.start()].endswith("]:")):
            return
        role = TENSORS.get(label, len(self.run.tensors) % 3)
        if self.rows or self.run.closing is not None or role in self.run.tensors:
            self._end_run()
            role = TENSORS.get(label, 0)
        try:
            self.run.tensors[role], self.run.label = tensor(found[2], found[3]), label
        except InputError:
            self.log.leave_out(*DAMAGED)

    def _command(self, command: Mention) -> None:
        self._end_run()
        self.run.operation = command.operation
        if command.problems:
            self.run.command, self.run.split_k = command.problems[0], command.split_k
        elif not command.other:
            self.log.source.note(f"The command was not understood. {command.error}", self.log.line)

    def _verdict(self, mark: str, split: str | None, name: str) -> None:
        self._reopen()
        if not (candidate := self._candidate(name)):
            self.log.leave_out(*DAMAGED)
            return
        kernel, split_k = candidate[0], int(split) if split else candidate[1]
        if mark == "Fail info: " and self.rows and self.last_kernel() == kernel:
            self.rows.statuses[-1] = FAILED
        elif mark != "[Error] " or re.match(r"\w++[<\[]|(?=\w+_\w)\w++(?:$| \()", kernel):
            status = UNSUPPORTED if mark == "[Not supported] " else FAILED
            self.rows.add(self.log.code(kernel, split_k), status)

    def _is_whole(self, text: str) -> bool:
        """Whether nothing can be missing from the end of a result, going by the run's others."""
        if text.count("<") != text.count(">") or not _WHOLE_END.search(text):
            return False
        kind = text.partition("<")[0].rpartition(" ")[2] + "<"
        return text.endswith(")") or not any(
            split_k or (name.startswith(kind) and name.endswith(">") != text.endswith(">"))
            for name, split_k in (self.log.names[code] for code in self.rows.candidates)
        )

    def read_unended(self, line: str) -> None:
        closes = "Best Perf" in line and self.rows and self.run.closing is None
        result = ("Perf" in line or _OTHER.search(line)) and not closes
        of_winner = self.best is not None and self.run.rates is None and _BEST_FIELD.search(line)
        if of_winner or "avg_time" in line or (result and not self._is_whole(line.rstrip())):
            self.log.source.note("The log is cut short. Its last line was left out.", self.log.line)
        else:
            self.read(line)

    def end_log(self, unended: bool) -> None:
        rows, is_open = self.rows, unended or self.run.closing is None
        self._end_run()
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
        for at in range(len(rows)) if run.split_k or run.extra_flop else ():
            kernel, split_k = self.log.names[rows.candidates[at]]
            rows.candidates[at] = self.log.code(kernel, split_k or run.split_k)
            rows.rates[at] /= 1 + run.extra_flop
        try:
            columns = run.columns()
        except InputError as error:
            note(f"The run's problem is damaged. {error}", run.line)
            return {}
        if (flop := columns.get("flop")) and self._unclosed_gflop:
            self._check_rates(flop / 1e9)
        elif not flop and run.operation:
            note(f"The sizes of ckProfiler {quoted(run.operation)} are not read.", run.line)
        return columns

    def _check_rates(self, gflop: float) -> None:
        """A result that did the work of a run which is still open is another process's."""
        for time, rate in zip(self.rows.times, self.rows.rates, strict=True):
            if abs((work := time * rate) - gflop) > 1e-3 * gflop and any(
                isclose(work, other, rel_tol=1e-4) for other in self._unclosed_gflop
            ):
                self.doubt()


def read(source: Source) -> dict[str, Any]:
    return read_log(source, _Profiler)
