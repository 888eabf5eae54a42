"""Logs, scripts and lists: any text that holds commands, MIOpen's keys or aiter's messages."""

import re
from collections import Counter
from collections.abc import Iterator

from ck_explorer.formats import aiter_log
from ck_explorer.formats.command_spans import AITER_MISS, DRIVER, FIND_KEY, PERF_KEY
from ck_explorer.formats.problem_text import Mention, find_problems
from ck_explorer.io.errors import InputError
from ck_explorer.io.source import Source
from ck_explorer.io.wording import counted
from ck_explorer.model.problems import Problem
from ck_explorer.traces.devices import Device, likely_used, stated_device
from ck_explorer.traces.trace import AiterShape, NoProblemError, Trace, check_problem_count

#: Every exported tuning script starts with these lines.
SCRIPT_START = "#!/bin/sh\n# Run it on the GPU and ROCm of the model.\n"
_FLAG = re.compile(r" (--?[A-Za-z]\w*)")
#: A typed command rarely has this many flags in MIOpen's order, and yet no direction.
_FLAGS_OF_A_CUT_COMMAND = 5


def is_text(head: bytes) -> bool:
    return b"\0" not in head[:256]


class _Log:
    """Collects what one text holds, line by line."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text_of: dict[Problem, str] = {}
        self.calls: Counter[str] = Counter()
        #: MIOpen's searches for a solver, which are no calls.
        self.searches: dict[str, None] = {}
        self.keys: dict[str, None] = {}
        self.aiter_shapes: set[AiterShape] = set()
        self.devices: list[Device | None] = []
        self.errors: list[tuple[str, int]] = []
        self.other_operations: Counter[str] = Counter()
        #: The lines that MIOpen logged, each with whether it is of a search.
        self._logged_lines: dict[int, bool] = {}
        self._unended_line = 0
        self._last_whole_command = ""
        for mention in find_problems(self._lines()):
            self._add(mention)

    @property
    def problems(self) -> dict[str, Problem]:
        return {text: problem for problem, text in self._text_of.items()}

    def _lines(self) -> Iterator[str]:
        number = 0
        for text in self._source.texts():
            for line in text.splitlines():
                number += 1
                if "[LogCmd" in line:
                    self._logged_lines[number] = "[LogCmdFind" in line
                elif aiter_log.HIT in line:
                    self._add_aiter_message(line, number)
                elif aiter_log.lacks_outcome(line):
                    self.errors.append((aiter_log.CUT, number))
                yield line
            self._unended_line = number if text and not text.endswith("\n") else 0

    def _text(self, problem: Problem) -> str:
        text = self._text_of.get(problem)
        if text is None:
            text = self._text_of[problem] = str(problem)
            check_problem_count(len(self._text_of))
        return text

    def _add(self, mention: Mention) -> None:
        if mention.other:
            self.other_operations[mention.operation] += 1
        elif self._is_cut(mention):
            self.errors.append(("The command is cut short before its direction, -F.", mention.line))
        elif mention.error:
            self.errors.append((mention.error, mention.line))
        elif mention.kind == AITER_MISS:
            self._add_aiter_message(mention.text, mention.line)
        elif mention.kind in (FIND_KEY, PERF_KEY):
            self.keys.update(dict.fromkeys(map(self._text, mention.problems)))
        elif self._logged_lines.get(mention.line):
            self.searches.update(dict.fromkeys(map(self._text, mention.problems)))
        else:
            for problem in mention.problems:
                self.calls[self._text(problem)] += 1

    def _is_cut(self, mention: Mention) -> bool:
        """MIOpen logs the direction near the end, so its command without one was cut.

        The driver's defaults would fill the gap with sizes that no layer has. Without MIOpen's
        prefix, a command counts as logged if its flags begin those of a logged one before it.
        """
        if mention.kind != DRIVER:
            return False
        if " -F " in mention.text or " --forw" in mention.text:
            if " -m " in mention.text:
                self._last_whole_command = mention.text
            return False
        if mention.line in self._logged_lines:
            return True
        flags, whole = _FLAG.findall(mention.text), _FLAG.findall(self._last_whole_command)
        if not whole or flags != whole[: len(flags)]:
            return False
        return mention.line == self._unended_line or len(flags) >= _FLAGS_OF_A_CUT_COMMAND

    def _add_aiter_message(self, text: str, line: int) -> None:
        if operation := aiter_log.without_ck(text):
            self.other_operations[operation] += 1
            return
        try:
            message = aiter_log.read_message(text)
        except InputError as error:
            self.errors.append((str(error), line))
            return
        for problem in message.problems:
            self.aiter_shapes.add(AiterShape(message.family, self._text(problem), message.outcome))
        if message.arch:
            self.devices.append(stated_device("", message.arch, message.cus))


def read(source: Source) -> Trace | None:
    """Return None if the text holds no problem."""
    log = _Log(source)
    has_problems = bool(log.calls or log.searches or log.keys or log.aiter_shapes)
    others = ", ".join(
        f"{name} ({counted(count, 'line')})" for name, count in sorted(log.other_operations.items())
    )
    if not has_problems:
        if log.errors:
            raise source.error(*log.errors[0])
        if others:
            raise NoProblemError(f"It holds no problem that CK has a kernel for, only {others}.")
        return None
    if log.errors:
        error, line = log.errors[0]
        which = "This line was"
        if len(log.errors) > 1:
            which = f"This line and {len(log.errors) - 1:,} more were"
        source.note(f"{which} left out. {error}", line)
    if others:
        source.note(f"Left out, since CK has no kernel for them here: {others}.")
    # A search stands for one call where the log shows no other.
    log.calls.update(text for text in log.searches if text not in log.calls)
    return Trace(
        problems=log.problems,
        calls=log.calls,
        keys=tuple(log.keys),
        aiter_shapes=frozenset(log.aiter_shapes),
        devices=likely_used(log.devices),
        is_by_product=source.head.replace(b"\r", b"").startswith(SCRIPT_START.encode()),
    )
