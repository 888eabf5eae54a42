"""The lines that aiter logs as it looks a shape up in its tuned tables, or fails to run one."""

import re
from dataclasses import dataclass
from typing import Literal

from ck_explorer.formats import aiter_moe
from ck_explorer.formats.aiter import (
    FAMILY_BY_PREFIX,
    MOE,
    Family,
    family_of_file,
    is_assembly_only,
    stated_problem,
    weight_type,
)
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.problems import GemmProblem, Problem

#: This matches where a message begins that states a problem. The message is what follows.
MISS = (
    r"shape is (?=[BM]:(?:(?!shape is ).){0,300}?not found tuned)"
    r"|\bgemm_(?=a8w8\w{0,30} failed for shape M=)"
    r"|\[fused_moe\] using (?=\dstage )"
)
#: Every line with such a message holds one of these, in lower case.
HINT = r"not found tuned|failed for shape|\[fused_moe\] using"
#: With `AITER_LOG_TUNED_CONFIG=1`, aiter also logs each GEMM that it finds, in these words.
HIT = "is tuned on "
CUT = "aiter's line is cut short, before the end of the table's name that tells the kind of GEMM."

_SIZES = r"(?:B: ?(?P<b>\w++), )?M: ?(?P<m>\w++), N: ?(?P<n>\w++), K: ?(?P<k>\w++)(?![,.]\d)"
_MISS = re.compile(
    rf"{_SIZES}(?P<more>.*?)"
    r"not found tuned(?:/padded)? config in (?P<file>.*?) ?(?P<end>, (?:will|the caller) |$)"
)
_HIT = re.compile(
    rf"shape (?:is )?{_SIZES}(?P<more>.{{0,60}}?)(?:found padded_M|{HIT})"
    r"(?:(?!shape ).){0,120}? in (?P<file>.{1,4096}?\.csv)"
)
_FAILURE = re.compile(
    r"(?P<prefix>a8w8\w*) failed for shape M=(?P<m>\w++), N=(?P<n>\w++), K=(?P<k>\w++),"
    r"(?: dtype=torch\.(?P<output>\w++))?"
)
_MOE = re.compile(r"\dstage (?:xbf16 )?(?P<kernels>.*?) for \((?P<key>[^()]*)\)")
_ANY_SHAPE = re.compile(r"shape (?:is )?(?:B:\d++, )?M:(\d{1,15}), N:(\d{1,15}), K:(\d{1,15})\b")
_CUS = re.compile("[0-9]{1,4}")
_WEIGHTS = re.compile(r"q_dtype_w: ?([\w.]+)")
# These words mark the operations that aiter serves with other libraries than CK.
_WITHOUT_CK = {
    "bf16 GEMM": re.compile(r"\botype=|bf16_tuned_gemm"),
    "batched mxscale GEMM": re.compile(r"tuned/padded|mxscale|is tuned on gfx = "),
    "assembly GEMM": re.compile(r"config in ASMGEMM"),
}

Outcome = Literal["hit", "miss", "failure"]


@dataclass(frozen=True)
class Message:
    """What one line says. An MoE line has a problem for each stage, and may name its GPU.

    The family is stated beside the problems, which do not tell a batch of one from a single GEMM.
    """

    family: Family
    problems: tuple[Problem, ...]
    outcome: Outcome
    arch: str | None = None
    cus: int | None = None


def without_ck(message: str) -> str:
    """Name the message's operation if aiter has no CK kernel for it."""
    for operation, mark in _WITHOUT_CK.items():
        if mark.search(message):
            return f"aiter's {operation}"
    found = _MISS.match(message) or _HIT.search(message)
    family = found and family_of_file(_file_name(found), is_gemm=True)
    if family and is_assembly_only(family, _weights(message)):
        return "aiter's int8 assembly GEMM"
    return ""


def lacks_outcome(line: str) -> bool:
    """Tell whether the line of a dense look-up stops before it says hit or miss."""
    return "[aiter] shape is M" in line and "not found tuned" not in line and HIT not in line


def shapes_in(text: str) -> set[tuple[int, int, int, str | None]]:
    """Return M, N, K and any weight type of each line, also of one that names the tuned kernel.

    >>> shapes_in("[aiter] shape M:3, N:64, K:512 q_dtype_w:torch.int8, found padded_M: 16")
    {(3, 64, 512, 's8')}
    """
    shapes = set()
    for found in _ANY_SHAPE.finditer(text):
        weights = _weights(text[found.end() : found.end() + 50])
        shapes.add((int(found[1]), int(found[2]), int(found[3]), weight_type(weights)))
    return shapes


def read_message(message: str) -> Message:
    """Read what follows `MISS`, or a whole line that holds `HIT`.

    >>> line = "M:3, N:512, K:7168, not found tuned config in a8w8_blockscale_tuned_gemm.csv"
    >>> print(*read_message(line).problems)
    gemm m=3 n=512 k=7168 data_type=fp8 layout=RCR variant=blockscale
    """
    if re.match(r"\dstage ", message):
        return _moe_look_up(message)
    if operation := without_ck(message):
        raise InputError(f"The line is of {operation}, which has no CK kernel.")
    if found := _FAILURE.match(message):
        return _failure(found)
    if found := _MISS.match(message):
        # What is left of a table's name can be that of another family.
        if not found["end"] and not found["file"].endswith("GEMM") and ".csv" not in found["file"]:
            raise InputError(CUT)
        return _look_up(found, "miss")
    if found := _HIT.search(message):
        return _look_up(found, "hit")
    if "config in " not in message and HIT not in message:
        raise InputError(CUT)
    raise InputError(f"Expected whole numbers for M, N and K in {quoted(message)}.")


def _sizes(found: re.Match[str], names: str) -> list[int]:
    cells = [found[name] or "1" for name in names]
    if not all(re.fullmatch("[0-9]{1,30}", cell) for cell in cells):
        raise InputError(f"Expected whole numbers for M, N and K in {quoted(found.string)}.")
    return [int(cell) for cell in cells]


def _weights(text: str) -> str | None:
    found = _WEIGHTS.search(text)
    return found[1] if found else None


def _file_name(found: re.Match[str]) -> str:
    return re.split(r"[/\\]", found["file"])[-1]


def _look_up(found: re.Match[str], outcome: Outcome) -> Message:
    m, n, k, batch = _sizes(found, "mnkb")
    family = _family(found)
    problem = stated_problem(family, m, n, k, batch, _weights(found["more"]))
    return Message(family, (problem,), outcome)


def _family(found: re.Match[str]) -> Family:
    if found["b"]:
        is_bf16 = "bf16" in found["more"]
        return FAMILY_BY_PREFIX["bf16_batched" if is_bf16 else "a8w8_batched_rowwise"]
    if found["file"] == "CKGEMM or asmGEMM":
        return FAMILY_BY_PREFIX["a4w4_blockscale"]
    name = _file_name(found)
    if family := family_of_file(name, is_gemm=True):
        return family
    raise InputError(
        f"aiter's line names {quoted(name)}, which does not tell the kind of GEMM. In the log, "
        "replace that with the name of aiter's own table, such as a8w8_blockscale_tuned_gemm.csv."
    )


def _moe_look_up(message: str) -> Message:
    """Read the tuple at the line's end. Earlier versions start it without the architecture."""
    found = _MOE.match(message)
    # A cell is a number, a quoted name, or an enumerator such as `<ActivationType.Silu: 0>`.
    cells = re.findall(r"[\w.]+", re.sub(r": ?-?\d+>", "", found["key"])) if found else []
    arch = cells.pop(0) if cells and cells[0].startswith("gfx") else None
    if not found or len(cells) != len(aiter_moe.KEY_COLUMNS) + 1 or not _CUS.fullmatch(cells[0]):
        raise InputError(
            "aiter's MoE line is cut short or of an unknown form. Its key must be the GPU and "
            f"{', '.join(aiter_moe.KEY_COLUMNS)}."
        )
    stages = aiter_moe.read_key(dict(zip(aiter_moe.KEY_COLUMNS, cells[1:], strict=True)))
    outcome: Outcome = "miss" if found["kernels"] == "default" else "hit"
    return Message(MOE, stages, outcome, arch, int(cells[0]))


def _failure(found: re.Match[str]) -> Message:
    """Read the error of an op. All but the rowwise one take only fp8."""
    m, n, k = _sizes(found, "mnk")
    family = FAMILY_BY_PREFIX.get(found["prefix"])
    if family is None:
        raise InputError(
            f"The error of gemm_{found['prefix']} does not tell whether the weights are fp8 or "
            f"int8. Give the problem as: gemm m={m} n={n} k={k} data_type=fp8 variant=rowwise"
        )
    output_type = "fp16" if found["output"] == "float16" else "bf16"
    problem = GemmProblem(m, n, k, "fp8", output_type=output_type, variant=family.variant)
    return Message(family, (problem,), "failure")
