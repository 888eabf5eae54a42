"""Where a kernel name begins and ends in any text: a log, a table, a chat, a web page.

The end follows from the grammar of CK's names, and not from a list of what may come after one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from ck_explorer.formats.plain_text import plain_text
from ck_explorer.io.regex import REWIND
from ck_explorer.reflect.names import aiter_names
from ck_explorer.reflect.names.ck_tile import names as tile_names

#: An instance string has about 600 characters.
_LONGEST_NAME = 2_000

#: How a class's name goes on after `Device`, by which it is known without that or in lower case.
_KINDS = (
    r"grouped(?:conv|gemm)|batched(?:gemm|contraction)|gemm_?(?:xdl|wmma|dl|dpp|multi|mx|bias|ab)"
    r"|gemmreduce|conv[123n]d|contractionm|(?:avg)?pool[23]d|batchnorm[bf]|normalization[bf]"
    r"|reduce(?:block|multi|softmax|thread)|elementwise(?:impl|norm)|imagetocolumn|columntoimage"
)
_PLAIN_GEMM = r"GemmXdl\w{1,60}?_B\d+_Vec\d+x\d+x\d+_\d+x\d+x\d+x\d+"
_WORD_START = f"{aiter_names.START}|{tile_names.START}"
#: This is compiled on first use, since that is slow and a join of whole names never needs it.
_START = (
    rf"(?ia)(?<![A-Za-z0-9])(?:(?P<word>(?:{_WORD_START})\w{{0,500}}[^\W_])"
    rf"|(?-i:Device[A-Z])|(?:device)?(?:{_KINDS}))"
)
_VALUE = (
    r"(?:In(?:tra|ter)wave|Default|[MNK]{1,3}Padding|v?[\d?]+(?:x\d+)*(?:xSeq\([\d, ]*\))?"
    r"|[a-z]+\d*)(?:(?:,\s*\d+)+(?=,\s*[a-z]\w*:))?(?!\.\d|\d)"
)
_CK_LABEL = (
    r"(?:Blk|Wave|Wmma|Vmem|Num\w*Prefetch|Prefetch|LoopSched|PipelineV|KPack|[AB]?K1|GemmSpec"
    r"|[AB]EnableLds|[AB]BlockTransfer|ScaleBlock|LayerNorm)\w*+"
)
#: A later CK appends fields with labels of the same style.
_LATER_LABEL = r"(?!SplitK|KBatch)(?-i:(?:[A-Z][a-z]+){2,}\w*+)"
_LABELLED = (
    rf"\s*+{_CK_LABEL}:\s*+{_VALUE}"
    rf"(?:,?\s*+(?:{_CK_LABEL}|(?<=, ){_LATER_LABEL}):\s*+{_VALUE}{REWIND})*+"
)
_FIELDS = r"[\w\s,:()?*-]*+"
_NAME = re.compile(
    rf"(?:\w++\s*+<\s*+Device\w++<{_FIELDS}>{_FIELDS}>"  # an explicit convolution, around its GEMM
    rf"|(?:Device)?Conv.dBwdData\w++\s*+<{_FIELDS}>\s*+Filter1x1Stride1Pad0"
    rf"|(?:\w++\s*+<{_FIELDS}>|{_PLAIN_GEMM})(?:{_LABELLED})?"
    rf"|\w++>{_LABELLED})",  # one class prints the wrong bracket
    re.I | re.A,
)
_CUT_NAME = re.compile(r"\w++\s*+<[\w \t,:()?*<>-]*+", re.A)
_EMPHASIS = re.compile(r"^(\w++)[*`]++(?=\s*+<)")
_MARGIN = re.compile(r"[ \t>#*/|│┃║!;+-]*+")
_SPLIT_K = re.compile(
    r"\s*+\+(-?\d{1,9})(?![\d%]|\.\d)|[^;<]*?\b(?:SplitK|KBatch)[ =:]++(-?\d{1,9})\b", re.I | re.A
)


@dataclass(frozen=True)
class NameSpan:
    """A kernel name that was found in a text."""

    #: The name alone, on one line, with `Device` in front and single spaces.
    text: str
    #: Where it begins in `plain_text` of the text.
    start: int
    #: What follows it on its line.
    rest: str
    #: Whether it stops before its closing bracket.
    is_cut: bool = False

    @property
    def split_k(self) -> int | None:
        found = _SPLIT_K.match(self.rest)
        return int(found[1] or found[2]) if found else None


def find_names(text: str) -> Iterator[NameSpan]:
    """Find the kernel names in a text, in order.

    >>> line = "**GroupedConvBwdWeight_Dl&lt;256, 128, 64, 16, Default, 2&gt;+4** took 0.31 ms."
    >>> [(name.text, name.split_k) for name in find_names(line)]
    [('DeviceGroupedConvBwdWeight_Dl<256, 128, 64, 16, Default, 2>', 4)]
    """
    text, position = plain_text(text), 0
    while start := _start_pattern().search(text, position):
        position = start.end()
        if span := _span(text, start):
            yield span
            position = max(position, span.start + len(span.text) - len("Device"))


@cache
def _start_pattern() -> re.Pattern[str]:
    return re.compile(_START)


def _span(text: str, start: re.Match[str]) -> NameSpan | None:
    if start["word"]:
        rest = text[start.end() : start.end() + _LONGEST_NAME]
        return NameSpan(start["word"], start.start(), rest.partition("\n")[0])
    lines = _unwrapped(text, start.start())
    joined = "".join(lines)
    ends = list(accumulate(map(len, lines)))
    name = _NAME.match(joined) or _CUT_NAME.match(lines[0])
    if name is None or (len(lines) > 1 and lines[1].startswith("Device") and "<" not in lines[0]):
        return None
    end = name.end()
    for line_end in ends:
        # A next line that only makes the last value longer is not part of the name.
        adds_no_label = line_end < end and ":" not in joined[line_end:end]
        if adds_no_label and _NAME.fullmatch(joined, 0, line_end):
            end = line_end
    found = " ".join(joined[:end].split())
    if not re.match(f"Device|GroupedConvolution|{_PLAIN_GEMM}", found, re.I):
        found = f"Device{found}"
    rest = joined[end : next(line_end for line_end in ends if line_end >= end)]
    return NameSpan(found, start.start(), rest, name.re is _CUT_NAME)


def _unwrapped(text: str, start: int) -> list[str]:
    """Return the lines from `start` on, without the first one's margin, such as a quotation's."""
    before = text[max(start - _LONGEST_NAME, 0) : start].rpartition("\n")[2]
    margin = _MARGIN.match(before)
    marks = f" \t{margin[0] if margin else ''}"
    window = _EMPHASIS.sub(r"\1", text[start : start + _LONGEST_NAME])
    # Two string literals on neighbouring lines are one.
    *lines, last = re.sub(r'"[ \\]*+\n\s*+"', "", window).split("\n")
    closing = marks.replace(">", "")
    lines = [line.rstrip(closing).removesuffix("\\").removesuffix("=") for line in lines] + [last]
    lines[1:] = [line.lstrip(marks) for line in lines[1:]]
    return [f"{line} " if line.endswith((",", ":")) else line for line in lines]
