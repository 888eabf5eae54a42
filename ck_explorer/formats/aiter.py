"""aiter's families of CK GEMMs: their names, their files, and what their wrappers decide."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_explorer.formats import aiter_moe
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.problems import GemmProblem, MoeProblem, Problem

_PADDINGS = ("Default", *(f"{axes}Padding" for axes in ("M", "N", "MN", "K", "MK", "NK", "MNK")))
# The specialization for each set of edges that the tile does not divide: M is 1, N is 2, K is 4.
_PER_AXIS, _ALL_OR_NONE, _NEVER = _PADDINGS, ("Default", *["MNKPadding"] * 7), ("Default",) * 8
_TORCH_TYPES = {"float8_e4m3": "fp8", "float8_e5m2": "bf8", "int8": "s8"}
_PRESHUFFLED = re.compile(r"(?<!no)(?<!no[_-])(?<!non[_-])(?<!un)(?<![a-z])b?preshuffle")


@dataclass(frozen=True)
class Family:
    """One of aiter's GEMM operations, with a table of kernels and a tuner of its own."""

    #: How the names of its kernels begin.
    prefix: str
    #: Its folder is `csrc/ck_{operation}`.
    operation: str
    #: Its file of tuned shapes, without `.csv`.
    tuned: str
    #: The environment variable that names the tables that aiter reads in place of its own.
    variable: str
    variant: str | None
    #: None where each row gives it, as `q_dtype_w`.
    data_type: str | None
    paddings: tuple[str, ...]
    #: Whether the wrapper of its classic kernels hands split-K to CK.
    splits: bool = True
    #: Whether that wrapper also pads where K is no whole number of tiles in each split.
    pads_splits: bool = False

    @property
    def is_batched(self) -> bool:
        return self.operation.startswith("batched")

    @property
    def is_moe(self) -> bool:
        return self.prefix.startswith("moe")

    @property
    def title(self) -> str:
        return "MoE" if self.is_moe else self.prefix

    @property
    def untuned(self) -> str:
        return self.tuned.replace("tuned", "untuned")

    @property
    def columns(self) -> tuple[str, ...]:
        """The header of its untuned table, which with the GPU is the key of its tuned one."""
        if self.is_moe:
            return aiter_moe.KEY_COLUMNS
        if self.is_batched:
            return ("B", "M", "N", "K")
        if self.data_type is None:
            return ("M", "N", "K", "q_dtype_w")
        return ("M", "N", "K")

    @property
    def m_column(self) -> str:
        return "token" if self.is_moe else "M"

    @property
    def tuner(self) -> tuple[str, ...]:
        """The tuner's script under `csrc`, and the options that it needs for this family."""
        if self.is_moe:
            return (f"ck_{self.operation}/gemm_moe_tune.py",)
        if self.variant == "blockscale_bpreshuffle":
            # CK's wrapper ignores split-K, but the tuner's assembly kernels often win with it.
            script = "ck_gemm_a8w8_blockscale/gemm_a8w8_blockscale_tune.py"
            return (script, "--preshuffle", "--splitK")
        script = f"ck_{self.operation}/{self.operation}_tune.py"
        return (script, "--splitK") if self.splits else (script,)

    def problem(
        self, m: int, n: int, k: int, batch: int = 1, data_type: str | None = None
    ) -> GemmProblem:
        """Return the family's GEMM of these sizes, with the output type that the tuner times."""
        kind = str(self.data_type or data_type)
        return GemmProblem(m, n, k, kind, output_type="bf16", batch=batch, variant=self.variant)

    def padding(
        self, shape: Iterable[ArrayLike], tile: Iterable[int], split_k: ArrayLike = 1
    ) -> NDArray[np.str_]:
        """Return the `GemmSpecialization` that a kernel of this tile launches for each shape.

        >>> str(family_of_name("a8w8_blockscale_1x128x128").padding((1, 512, 7168), (16, 64, 256)))
        'MPadding'
        """
        m, n, k = shape
        tile_m, tile_n, tile_k = tile
        k_step = np.multiply(tile_k, split_k if self.pads_splits else 1)
        pads_m = np.mod(m, tile_m) != 0
        pads_n = np.mod(n, tile_n) != 0
        pads_k = np.mod(k, k_step) != 0
        return np.asarray(np.take(self.paddings, pads_m + 2 * pads_n + 4 * pads_k))


#: The dense GEMMs. A prefix comes before any that it begins with.
FAMILIES = (
    Family(
        "a8w8_blockscale_bpreshuffle",
        operation="gemm_a8w8_blockscale_bpreshuffle",
        tuned="a8w8_blockscale_bpreshuffle_tuned_gemm",
        variable="AITER_CONFIG_GEMM_A8W8_BLOCKSCALE_BPRESHUFFLE",
        variant="blockscale_bpreshuffle",
        data_type="fp8",
        paddings=_ALL_OR_NONE,
        splits=False,
    ),
    Family(
        "a8w8_blockscale",
        operation="gemm_a8w8_blockscale",
        tuned="a8w8_blockscale_tuned_gemm",
        variable="AITER_CONFIG_GEMM_A8W8_BLOCKSCALE",
        variant="blockscale",
        data_type="fp8",
        paddings=_PER_AXIS,
    ),
    Family(
        "a8w8_bpreshuffle",
        operation="gemm_a8w8_bpreshuffle",
        tuned="a8w8_bpreshuffle_tuned_gemm",
        variable="AITER_CONFIG_GEMM_A8W8_BPRESHUFFLE",
        variant="bpreshuffle",
        data_type=None,
        paddings=_ALL_OR_NONE,
    ),
    Family(
        "a8w8_rowwise",
        operation="gemm_a8w8",
        tuned="a8w8_tuned_gemm",
        variable="AITER_CONFIG_GEMM_A8W8",
        variant="rowwise",
        data_type=None,
        paddings=_ALL_OR_NONE,
        pads_splits=True,
    ),
    Family(
        "a4w4_blockscale",
        operation="gemm_a4w4_blockscale",
        tuned="a4w4_blockscale_tuned_gemm",
        variable="AITER_CONFIG_GEMM_A4W4",
        variant="blockscale",
        data_type="fp4",
        paddings=_NEVER,
    ),
    Family(
        "a8w8_batched_rowwise",
        operation="batched_gemm_a8w8",
        tuned="a8w8_tuned_batched_gemm",
        variable="AITER_CONFIG_A8W8_BATCHED_GEMM",
        variant="rowwise",
        data_type="s8",
        paddings=_ALL_OR_NONE,
        splits=False,
    ),
    Family(
        "bf16_batched",
        operation="batched_gemm_bf16",
        tuned="bf16_tuned_batched_gemm",
        variable="AITER_CONFIG_BF16_BATCHED_GEMM",
        variant=None,
        data_type="bf16",
        paddings=_NEVER,
        splits=False,
    ),
)
#: The two GEMMs of a mixture-of-experts layer, which share one row of one table.
MOE = Family(
    "moe_ck2stages",
    operation="gemm_moe_2stages_codegen",
    tuned="tuned_fmoe",
    variable="AITER_CONFIG_FMOE",
    variant=None,
    data_type=None,
    paddings=_NEVER,
    splits=False,
)
ALL_FAMILIES = (*FAMILIES, MOE)
FAMILY_BY_PREFIX = {family.prefix: family for family in ALL_FAMILIES}


def family_of_name(kernel: str) -> Family | None:
    """Return the dense family of a classic or a CK Tile kernel."""
    return next((each for each in FAMILIES if kernel.startswith(f"{each.prefix}_")), None)


def family_of_file(name: str, is_gemm: bool = False) -> Family | None:
    """Return the dense family of a tuned or an untuned table, whose name may also hold a model's.

    For a table that is known to be of GEMMs, and not of MoE layers, the family's prefix will do.

    >>> family_of_file("dsv3_a8w8_bpreshuffle_untuned_gemm.csv").variant
    'bpreshuffle'
    >>> family_of_file("a8w8_blockscale_untuned_gemm_bpreshuffle.csv").variant
    'blockscale_bpreshuffle'
    """
    plain = name.lower().replace("untuned", "tuned")
    for family in FAMILIES:
        if family.tuned in plain or (is_gemm and family.prefix in plain):
            return _refined(family, plain)
    return None


def _refined(family: Family, file_name: str) -> Family:
    """Heed the words `blockscale` and `preshuffle`, wherever they stand in a file's name."""
    if not family.operation.startswith("gemm_a8w8"):
        return family
    words = []
    if "blockscale" in file_name:
        words.append("blockscale")
    if _PRESHUFFLED.search(file_name):
        words.append("bpreshuffle")
    return FAMILY_BY_PREFIX[f"a8w8_{'_'.join(words) or 'rowwise'}"]


def family_of_problem(problem: Problem) -> Family | None:
    """Return the dense family that computes a problem, if any does."""
    if not isinstance(problem, GemmProblem) or problem.layout != "RCR":
        return None
    for family in FAMILIES:
        types = [family.data_type] if family.data_type else _TORCH_TYPES.values()
        is_alike = (family.variant, family.is_batched) == (problem.variant, problem.batch > 1)
        if is_alike and problem.data_type in types:
            return family
    return None


def weight_type(q_dtype_w: str | None) -> str | None:
    """Return our name for one of PyTorch's 8-bit types, such as `torch.float8_e4m3fnuz`."""
    for torch_name, name in _TORCH_TYPES.items():
        if f".{torch_name}" in f".{q_dtype_w}":
            return name
    return None


def tuning_family(problem: Problem) -> Family | None:
    """Return the family, dense or MoE, whose tables and tuner take a problem."""
    return MOE if isinstance(problem, MoeProblem) else family_of_problem(problem)


def stated_problem(
    family: Family, m: int, n: int, k: int, batch: int, q_dtype_w: str | None
) -> GemmProblem:
    """Return the problem of a line of aiter's log, or of a row of its untuned table."""
    data_type = family.data_type or weight_type(q_dtype_w)
    if data_type is None:
        raise InputError(
            f"q_dtype_w is {quoted(q_dtype_w) if q_dtype_w else 'not given'}; for {family.prefix} "
            "it must be PyTorch's name of an 8-bit type, such as torch.int8 or torch.float8_e4m3fn."
        )
    return family.problem(m, n, k, batch, data_type)


def is_assembly_only(family: Family, q_dtype_w: str | None) -> bool:
    """Tell whether a shape is of the int8 assembly GEMM, which shares the preshuffled table."""
    return family.variant == "bpreshuffle" and weight_type(q_dtype_w) == "s8"


def table_cells(family: Family, problem: Problem, arch: str | None) -> dict[str, str]:
    """Spell a problem as aiter does in the family's tables, under `family.columns`."""
    if isinstance(problem, MoeProblem):
        return aiter_moe.write_key(problem, arch)
    assert isinstance(problem, GemmProblem)
    cells = {"B": str(problem.batch), "M": str(problem.m), "N": str(problem.n), "K": str(problem.k)}
    if "q_dtype_w" in family.columns:
        cells["q_dtype_w"] = aiter_moe.torch_name(problem.data_type, arch)
    return {name: cells[name] for name in family.columns}


def rounded_ms(family: Family, m: int, n: int) -> list[int]:
    """List the values of M under which aiter looks a shape up, in its order.

    A dense GEMM is tried as it is, then rounded up by a step that grows with M, and then rounded
    up to a power of two. A batched one is not rounded. An MoE layer's tokens always are.

    >>> rounded_ms(FAMILY_BY_PREFIX["a8w8_blockscale"], 300, 512), rounded_ms(MOE, 300, 512)
    ([300, 320, 512], [512])
    """
    power_of_two = 1 << (m - 1).bit_length()
    if family.is_moe:
        return [131_072, 32_768] if m >= 131_072 else [min(power_of_two, 32_768)]
    if family.is_batched:
        return [m]
    if m > 8192 and n > 4096:
        return [m, _next_step(m), 8192]
    return [m, _next_step(m), power_of_two]


def _next_step(m: int) -> int:
    steps = ((256, 16), (1024, 32), (4096, 64))
    step = next((step for limit, step in steps if m <= limit), 128)
    return -(-m // step) * step


def tuner_rows(
    family: Family, problems: Iterable[Problem], arch: str | None
) -> list[dict[str, str]]:
    """List the rows to tune: one for each M that aiter's finest rounding tells apart."""
    rows = {}
    for problem in problems:
        cells = table_cells(family, problem, arch)
        m = int(cells[family.m_column])
        if family.is_moe:
            m = rounded_ms(family, m, 0)[0]
        elif not family.is_batched:
            m = _next_step(m)
        cells[family.m_column] = str(m)
        rows[tuple(cells.values())] = cells
    return list(rows.values())


def untuned_csv(problems: Iterable[Problem], arch: str | None, family: Family | None = None) -> str:
    """Write the tuner's input for problems of one family."""
    problems = list(problems)
    family = family or tuning_family(problems[0])
    assert family is not None
    lines = [family.columns, *(row.values() for row in tuner_rows(family, problems, arch))]
    return "".join(f"{','.join(cells)}\n" for cells in lines)


def tuner_command(family: Family) -> str:
    """Write the command for the root of aiter's checkout. It leaves aiter's own tables alone.

    >>> tuner_command(FAMILY_BY_PREFIX["a8w8_rowwise"]).split()[1:4]
    ['csrc/ck_gemm_a8w8/gemm_a8w8_tune.py', '-i', 'a8w8_untuned_gemm.csv']
    """
    script, *options = family.tuner
    files = ["-i", f"{family.untuned}.csv", "-o", f"{family.tuned}.csv"]
    return shlex.join(["python3", f"csrc/{script}", *files, *options])
