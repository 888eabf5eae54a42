"""The output of CK Tile's attention (FMHA) examples, and of aiter's benchmarks of them.

A result is one line, though the backward example breaks it before the kernel's name:

    [fp16|batch|bhsd] b:4, h:16/16, s:1024/1024, d:64/64, ..., fmha_fwd_d64_..., 0.070 ms, ...
"""

import re
from math import inf
from typing import Any

from ck_explorer.io.source import Source
from ck_explorer.model.problem_fields import ELEMENT_BYTES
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

MARKS = (b", fmha_fwd", b", fmha_bwd", b", fmha_batch", b"] b:")
_HEADING = re.compile(r"\[(?P<type>\w{1,12})\|(?P<mode>batch|group)\|[\w-]{1,12}\] b:")
_SIZES = re.compile(
    r"(?P<batch>\d{1,9}), h:(?P<heads>\d{1,9})/\d++, "
    r"s:(?P<queries>\d{1,9})/(?P<keys>\d{1,9}), d:(?P<width>\d{1,9})/"
)
_RESULT = re.compile(rf", (?P<ms>{NUMBER}) ms, (?P<tflops>{NUMBER}) TFlops, {NUMBER} GB/s")
_KERNEL = re.compile(r"\bfmha_[\w@]++")
# These run before or after the kernel that does the work. The time covers them too.
_HELPER = re.compile(r"fmha_(?:bwd_dot_do_o|bwd_convert_dq|fwd_splitkv_combine|fwd_appendkv)")


def _heading_columns(heading: re.Match[str]) -> dict[str, Any]:
    """Return the type, and the sizes of the first GEMM where all sequences are equally long."""
    columns: dict[str, Any] = {}
    if heading["type"] in ELEMENT_BYTES:
        columns["data_type"] = heading["type"]
    sizes = _SIZES.match(heading.string, heading.end())
    if sizes and heading["mode"] == "batch":
        batch, heads, queries, keys, width = map(int, sizes.groups())
        if min(batch, heads, queries, keys, width) > 0:
            columns |= {"gemm_m": queries, "gemm_n": keys, "gemm_k": width}
            columns["gemm_count"] = batch * heads
    return columns


def _main_kernel(text: str) -> str | None:
    names = [name for joined in _KERNEL.findall(text) for name in joined.split("@") if name]
    return next((name for name in names if not _HELPER.match(name)), None)


class _AttentionStream(Stream):
    PROGRAM = ""
    RESTART = _HEADING

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._columns: dict[str, Any] = {}

    def read(self, line: str) -> None:
        if len(line) > LONGEST_RECORD:
            if " TFlops, " in line:
                self.log.leave_out(*DAMAGED)
            return
        headings = list(_HEADING.finditer(line))
        if len(headings) > 1:
            self.log.leave_out(*DAMAGED)
        if headings:
            self._columns = _heading_columns(headings[-1])
            line = line[headings[-1].end() :]
        result = _RESULT.search(line)
        if result:
            self._add(result)
            self._columns = {}
        elif "not supported yet" in line:
            self.log.leave_out("run", "for which the build has no kernel.")
        elif ", fmha_" in line:
            self.log.leave_out(*DAMAGED)

    def _add(self, result: re.Match[str]) -> None:
        kernel = _main_kernel(result.string[: result.start()])
        time = float(result["ms"])
        if kernel is None:
            self.log.leave_out("result", "with no FMHA kernel. Run the program with -kname=1.")
        elif not 0 < time < inf:
            self.log.leave_out("result", "with no time.")
        else:
            status = FAILED if "valid:n" in result.string[result.end() :] else OK
            rows = Rows(self.log.line)
            rows.add(self.log.code(kernel, None), status, time, float(result["tflops"]))
            shared = {"operation": "attention", "kind": "winner", "includes_transposes": False}
            self.keep(rows, self._columns | shared)

    def read_unended(self, line: str) -> None:
        self.read(line)

    def end_log(self, unended: bool) -> None:
        """A result is whole or left out, so no run is open at the end."""


def read(source: Source) -> dict[str, Any]:
    return read_log(source, _AttentionStream)
