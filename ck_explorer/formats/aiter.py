"""aiter's families of CK GEMMs: their names, their files, and what their wrappers decide."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_explorer.formats.problems import GemmProblem
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.problems import GemmSpec, Spec

_PADDINGS = ("Default", *(f"{axes}Padding" for axes in ("M", "N", "MN", "K", "MK", "NK", "MNK")))
# The specialization for each set of edges that the tile does not divide: M is 1, N is 2, K is 4.
_PER_AXIS, _ALL_OR_NONE, _NEVER = _PADDINGS, ("Default", *["MNKPadding"] * 7), ("Default",) * 8
_TORCH_TYPES = {"float8_e4m3": "fp8", "float8_e5m2": "bf8", "int8": "s8"}


@dataclass(frozen=True)
class Family:
    """One of aiter's GEMM operations, with a table of kernels and a tuner of its own."""

    #: How the names of its kernels begin.
    prefix: str
    #: Its folder is `csrc/ck_{operation}`.
    operation: str
    #: Its file of tuned shapes, without `.csv`.
    tuned: str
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
    def untuned(self) -> str:
        return self.tuned.replace("tuned", "untuned")

    def problem(
        self, m: int, n: int, k: int, batch: int = 1, data_type: str | None = None
    ) -> GemmProblem:
        """With the output type that the tuner times."""
        kind = str(self.data_type or data_type)
        return GemmProblem(m, n, k, kind, output_type="bf16", batch=batch, variant=self.variant)

    def padding(
        self, shape: Iterable[ArrayLike], tile: Iterable[int], split_k: ArrayLike = 1
    ) -> NDArray[Any]:
        """The `GemmSpecialization` that a kernel of this tile launches, for each M, N and K.

        >>> str(family_of_name("a8w8_blockscale_1x128x128").padding((1, 512, 7168), (16, 64, 256)))
        'MPadding'
        """
        steps = zip(tile, (1, 1, split_k if self.pads_splits else 1), strict=True)
        m, n, k = (np.mod(a, np.multiply(*b)) != 0 for a, b in zip(shape, steps, strict=True))
        return np.asarray(np.take(self.paddings, m + 2 * n + 4 * k))


#: A prefix comes before any that it begins with.
FAMILIES = (
    Family(
        "a8w8_blockscale_bpreshuffle",
        operation="gemm_a8w8_blockscale_bpreshuffle",
        tuned="a8w8_blockscale_bpreshuffle_tuned_gemm",
        variant="blockscale_bpreshuffle",
        data_type="fp8",
        paddings=_ALL_OR_NONE,
        splits=False,
    ),
    Family(
        "a8w8_blockscale",
        operation="gemm_a8w8_blockscale",
        tuned="a8w8_blockscale_tuned_gemm",
        variant="blockscale",
        data_type="fp8",
        paddings=_PER_AXIS,
    ),
    Family(
        "a8w8_bpreshuffle",
        operation="gemm_a8w8_bpreshuffle",
        tuned="a8w8_bpreshuffle_tuned_gemm",
        variant="bpreshuffle",
        data_type=None,
        paddings=_ALL_OR_NONE,
    ),
    Family(
        "a8w8_rowwise",
        operation="gemm_a8w8",
        tuned="a8w8_tuned_gemm",
        variant="rowwise",
        data_type=None,
        paddings=_ALL_OR_NONE,
        pads_splits=True,
    ),
    Family(
        "a4w4_blockscale",
        operation="gemm_a4w4_blockscale",
        tuned="a4w4_blockscale_tuned_gemm",
        variant="blockscale",
        data_type="fp4",
        paddings=_NEVER,
    ),
    Family(
        "a8w8_batched_rowwise",
        operation="batched_gemm_a8w8",
        tuned="a8w8_tuned_batched_gemm",
        variant="rowwise",
        data_type="s8",
        paddings=_ALL_OR_NONE,
        splits=False,
    ),
    Family(
        "bf16_batched",
        operation="batched_gemm_bf16",
        tuned="bf16_tuned_batched_gemm",
        variant=None,
        data_type="bf16",
        paddings=_NEVER,
        splits=False,
    ),
)


def family_of_name(kernel: str) -> Family | None:
    """That of a classic or a CK Tile kernel."""
    return next((each for each in FAMILIES if kernel.startswith(f"{each.prefix}_")), None)


def family_of_file(name: str, is_gemm: bool = False) -> Family | None:
    """That of a tuned or an untuned table, whose name may also hold a model's.

    For a table that is known to be of GEMMs, and not of MoE layers, the family's prefix will do.

    >>> family_of_file("dsv3_a8w8_bpreshuffle_untuned_gemm.csv").variant
    'bpreshuffle'
    """
    plain = name.lower().replace("untuned", "tuned")
    named = (each for each in FAMILIES if each.tuned in plain or (is_gemm and each.prefix in plain))
    return next(named, None)


def family_of_problem(problem: Spec) -> Family | None:
    """The family that computes a problem, if any does."""
    if not isinstance(problem, GemmSpec) or problem.layout != "RCR":
        return None
    for family in FAMILIES:
        types = [family.data_type] if family.data_type else _TORCH_TYPES.values()
        is_alike = (family.variant, family.is_batched) == (problem.variant, problem.batch > 1)
        if is_alike and problem.data_type in types:
            return family
    return None


def weight_type(q_dtype_w: str | None) -> str | None:
    """Our name for PyTorch's, such as `torch.float8_e4m3fnuz`."""
    return next((v for k, v in _TORCH_TYPES.items() if f".{k}" in f".{q_dtype_w}"), None)


def stated_problem(
    family: Family, m: int, n: int, k: int, batch: int, q_dtype_w: str | None
) -> GemmProblem:
    """That of a line of aiter's log, or of a row of its untuned table."""
    kind = family.data_type or weight_type(q_dtype_w)
    if kind is None:
        raise InputError(
            f"q_dtype_w is {quoted(q_dtype_w) if q_dtype_w else 'not given'}; for {family.prefix} "
            "it must be PyTorch's name of an 8-bit type, such as torch.int8 or torch.float8_e4m3fn."
        )
    return family.problem(m, n, k, batch, kind)


def tuner_command(family: Family, untuned: str | None = None) -> str:
    """To run in the root of aiter's checkout. It tries every kernel, and takes no short list.

    >>> tuner_command(FAMILIES[3]).split()[1:4]
    ['csrc/ck_gemm_a8w8/gemm_a8w8_tune.py', '-i', 'a8w8_untuned_gemm.csv']
    """
    shares_tuner = family.variant == "blockscale_bpreshuffle"
    operation = family.operation.removesuffix("_bpreshuffle" * shares_tuner)
    script = f"csrc/ck_{operation}/{operation}_tune.py"
    files = "-i", untuned or f"{family.untuned}.csv", "-o", f"aiter/configs/{family.tuned}.csv"
    options = ["--preshuffle"] * shares_tuner + ["--splitK"] * family.splits
    return shlex.join(["python3", script, *files, *options])


def untuned_csv(
    problems: Iterable[GemmSpec], arch: str | None, family: Family | None = None
) -> str:
    """The tuner's input for problems of one family. PyTorch's name for fp8 depends on `arch`."""
    fnuz = "fnuz" if arch == "gfx942" else ""
    names = {"s8": "int8", "fp8": f"float8_e4m3{fnuz or 'fn'}", "bf8": f"float8_e5m2{fnuz}"}
    lines: dict[str, None] = {}
    for problem in problems:
        family = family or family_of_problem(problem)
        assert family is not None
        row: dict[str, object] = {"B": problem.batch} if family.is_batched else {}
        row |= {"M": problem.m, "N": problem.n, "K": problem.k}
        if family.data_type is None:
            if arch is None and problem.data_type != "s8":
                raise InputError(
                    f"PyTorch's name for {problem.data_type} depends on the GPU. Name it, as in "
                    'gpu="MI300X".'
                )
            row["q_dtype_w"] = f"torch.{names[problem.data_type]}"
        lines |= dict.fromkeys((",".join(row), ",".join(map(str, row.values()))))
    return "".join(f"{line}\n" for line in lines)
