"""The lines that aiter logs as it looks a shape up in its tuned tables."""

import re

from ck_explorer.formats.aiter import FAMILIES, Family, family_of_file, stated_problem, weight_type
from ck_explorer.formats.problems import GemmProblem
from ck_explorer.io.errors import InputError, quoted

#: Where the message for a shape with no tuned kernel begins.
MISS = r"shape is (?=[BM]:(?:(?!shape is ).){0,300}?not found tuned)"
_MESSAGE = re.compile(
    r"(?:B: ?(?P<b>\w++), )?M: ?(?P<m>\w++), N: ?(?P<n>\w++), K: ?(?P<k>\w++)(?P<more>.*?)"
    r"not found tuned(?:/padded)? config in (?P<file>.*?) ?(?:, (?:will|the caller) |$)"
)
_HIT = re.compile(r"shape (?:is )?(?:B:\d++, )?M:(\d{1,15}), N:(\d{1,15}), K:(\d{1,15})\b")
_WEIGHTS = re.compile(r"q_dtype_w: ?([\w.]+)")
_BY_PREFIX = {family.prefix: family for family in FAMILIES}
# What marks each operation that aiter serves with other libraries than CK.
_WITHOUT_CK = {
    "bf16 GEMM": re.compile(r"\botype=|bf16_tuned_gemm"),
    "batched mxscale GEMM": re.compile(r"tuned/padded"),
    "assembly GEMM": re.compile(r"config in ASMGEMM"),
}


def without_ck(message: str) -> str:
    """The operation, if aiter has no CK kernel for it."""
    return next((f"aiter's {op}" for op, mark in _WITHOUT_CK.items() if mark.search(message)), "")


def shapes_in(text: str) -> set[tuple[int, int, int, str | None]]:
    """M, N, K and any weight type of each line, also of one that names the tuned kernel.

    >>> shapes_in("[aiter] shape M:3, N:64, K:512 q_dtype_w:torch.int8, found padded_M: 16")
    {(3, 64, 512, 's8')}
    """
    found = set()
    for hit in _HIT.finditer(text):
        weights = _WEIGHTS.search(text, hit.end(), hit.end() + 50)
        found.add((int(hit[1]), int(hit[2]), int(hit[3]), weight_type(weights and weights[1])))
    return found


def _family(found: re.Match[str]) -> Family:
    if found["b"]:
        return _BY_PREFIX["bf16_batched" if "bf16" in found["more"] else "a8w8_batched_rowwise"]
    if found["file"] == "CKGEMM or asmGEMM":
        return _BY_PREFIX["a4w4_blockscale"]
    name = re.split(r"[/\\]", found["file"])[-1]
    if family := family_of_file(name, is_gemm=True):
        return family
    raise InputError(
        f"aiter's line names {quoted(name)}, which does not tell the kind of GEMM. In the log, "
        "replace that with the name of aiter's own table, such as a8w8_blockscale_tuned_gemm.csv."
    )


def read(message: str) -> tuple[Family, GemmProblem]:
    """What follows `MISS`. The problem alone does not tell a batch of one from a single GEMM.

    >>> line = "M:3, N:512, K:7168, not found tuned config in a8w8_blockscale_tuned_gemm.csv"
    >>> print(read(line)[1])
    gemm m=3 n=512 k=7168 data_type=fp8 layout=RCR variant=blockscale
    """
    if operation := without_ck(message):
        raise InputError(f"The line is of {operation}, which has no CK kernel.")
    found = _MESSAGE.match(message)
    sizes = [found[name] or "1" for name in "mnkb"] if found else []
    if not found or not all(re.fullmatch("[0-9]{1,30}", size) for size in sizes):
        raise InputError(f"Expected whole numbers for M, N and K in {quoted(message)}.")
    weights = _WEIGHTS.search(found["more"])
    (m, n, k, batch), family = map(int, sizes), _family(found)
    return family, stated_problem(family, m, n, k, batch, weights[1] if weights else None)
