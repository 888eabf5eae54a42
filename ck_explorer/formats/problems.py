"""The public problems: the model's values, with their commands and keys."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ck_explorer.formats import ckprofiler, miopen_driver, miopen_keys
from ck_explorer.io.errors import InputError
from ck_explorer.model.problems import (
    ConvSpec,
    GemmSpec,
    Spec,
    pointwise_once_adjusted,
    runs_in_miopen,
)


@dataclass(frozen=True, repr=False, init=False)
class ConvProblem(ConvSpec):
    """A convolution in one direction. Sizes are those of the forward convolution.

    Parameters
    ----------
    batch, in_channels, out_channels, groups : int
        Channels are totals over the groups, as in PyTorch.
    input, filter, stride, padding, dilation, right_padding : int or sequence of int
        One number stands for every spatial dimension. `right_padding` defaults to `padding`.
    data_type, weight_type, output_type, compute_type : str
        Such as `fp16`. The last three default to `data_type`.
    layout : str
        That of the user's tensors: `NHWGC` (or `NHWC`), `NCHW`, which MIOpen transposes, or CK's
        own `GNHWC`, `NGCHW` and `GNCHW`.
    direction : str
        `forward`, `backward_data` or `backward_weight`.
    weight_layout : str, optional
        `GKCYX` for channels-first weights with `NGCHW`.
    via_miopen : bool
        Whether MIOpen runs it, and so adjusts its stride, dilation and right padding for CK. It is
        implied by `NCHW`, set by MIOpen's commands and keys, and no part of equality.

    Examples
    --------
    >>> stem = ConvProblem(64, 3, 64, (224, 224), (7, 7), stride=2, padding=3, right_padding=2)
    >>> stem.output, stem.gemm_shape
    ((112, 112), (802816, 64, 147))
    """

    def to_miopen_driver(self) -> str:
        """The MIOpenDriver command that times this problem.

        Returns
        -------
        str

        Examples
        --------
        >>> ConvProblem(8, 64, 32, 56, 3, layout="NCHW").to_miopen_driver()[:44]
        'MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56'
        """
        return miopen_driver.write(self)

    def to_ckprofiler(self, split_k: int | None = 1) -> str:
        """The ckProfiler command that times every instance on it, in the kernel's layout.

        Parameters
        ----------
        split_k : int or None
            Builds of 2024 and before take no split-K for backward data: pass None for them.

        Returns
        -------
        str

        Examples
        --------
        >>> ConvProblem(8, 64, 32, 56, 3).to_ckprofiler()
        'ckProfiler grouped_conv_fwd 1 1 0 0 1 0 1 2 1 8 32 64 3 3 56 56 1 1 1 1 0 0 0 0'
        """
        return ckprofiler.write(self, split_k)

    def to_find_db_key(self) -> str:
        """Its key in MIOpen's find-db.

        Returns
        -------
        str

        Examples
        --------
        >>> ConvProblem(8, 64, 32, 56, 3, layout="NCHW").to_find_db_key()
        '64-56-56-3x3-32-54-54-8-0x0-1x1-1x1-0-NCHW-FP16-F'
        """
        return miopen_keys.find_key(self)

    def to_perf_db_key(self) -> str:
        """Its key in MIOpen's perf-db.

        Returns
        -------
        str

        Examples
        --------
        >>> ConvProblem(8, 64, 32, 56, 3).to_perf_db_key()
        '2x64x56x56x1x3x3x1x32x8x0x0x0x1x1x0x1x1x0x0x1xNHWCxFP16xF'
        """
        return miopen_keys.perf_key(self)

    def __str__(self) -> str:
        """Text that `parse_problem` reads back: the find-db key where there is one."""
        # A key is read back as MIOpen's problem, which here would have other candidates.
        if not pointwise_once_adjusted(self) or runs_in_miopen(self):
            with suppress(InputError):
                return self.to_find_db_key()
        return _as_text("conv", self)

    def __repr__(self) -> str:
        return _as_call(self)


@dataclass(frozen=True, repr=False, init=False)
class GemmProblem(GemmSpec):
    """The matrix product C[m, n] = A[m, k] B[k, n], `batch` times.

    Parameters
    ----------
    m, n, k, batch : int
    data_type, weight_type, output_type, compute_type : str
        The types of A, B and C, and of the multiplication. The last three default to A's, except
        that C is bf16 for inputs of fp8, bf8 and fp4.
    layout : str
        R (row-major) or C (column-major) for each of A, B and C.
    strides : sequence of int, optional
        The leading dimensions of A, B and C, where they are not packed.
    variant : str, optional
        One of aiter's scaled forms: rowwise, bpreshuffle, blockscale and blockscale_bpreshuffle.

    Examples
    --------
    >>> GemmProblem(32, 512, 7168, "fp8").flop
    234881024
    """

    def to_ckprofiler(self, split_k: int = 1) -> str:
        """The ckProfiler command that times every instance on it.

        Parameters
        ----------
        split_k : int
            ckProfiler's KBatch.

        Returns
        -------
        str

        Examples
        --------
        >>> GemmProblem(32, 512, 7168, "fp8").to_ckprofiler()
        'ckProfiler gemm_universal 7 1 0 1 0 1 32 512 7168 7168 7168 512 1'
        """
        return ckprofiler.write(self, split_k)

    def __str__(self) -> str:
        """Text that `parse_problem` reads back."""
        return _as_text("gemm", self)

    def __repr__(self) -> str:
        return _as_call(self)


Problem = ConvProblem | GemmProblem


def problem_of(spec: Spec) -> Problem:
    """The same value as a public problem. Its fields are not checked again."""
    kind: type[Problem] = ConvProblem if isinstance(spec, ConvSpec) else GemmProblem
    problem = kind.__new__(kind)
    vars(problem).update(vars(spec))
    return problem


def _stated(problem: Problem) -> dict[str, Any]:
    return {
        name: str(value) if isinstance(value, str) else value
        for name, value in vars(problem).items()
        if value is not None
        and value is not False
        and (name, value, type(problem)) != ("batch", 1, GemmProblem)
    }


def _as_text(word: str, problem: Problem) -> str:
    pairs = (
        f"{name}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in _stated(problem).items()
    )
    return " ".join((word, *pairs))


def _as_call(problem: Problem) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in _stated(problem).items())
    return f"{type(problem).__name__}({arguments})"
