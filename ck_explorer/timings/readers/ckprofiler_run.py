"""What one run of ckProfiler says about its problem.

An echoed command states the whole problem. Without one, the tensors' lengths give the sizes, and
their strides the layout. The data type is never printed, but a result's time and GB/s give the
bytes that ckProfiler counted, and so the width of an element. What these do not fix stays missing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import isclose, isfinite, prod
from typing import Any, NamedTuple

from ck_explorer.io.errors import InputError
from ck_explorer.model.problem_fields import ELEMENT_BYTES, element_type, input_layout
from ck_explorer.model.problems import ConvProblem, GemmProblem, packed_strides
from ck_explorer.timings import schema

# Each label names the input, weights or output (0, 1 or 2), or A, B or C.
TENSORS = {"input": 0, "weight": 1, "output": 2, "in": 0, "wei": 1, "out": 2}
TENSORS |= {"a_m_k": 0, "a0_m_k": 0, "b_k_n": 1, "b0_k_n": 1, "c_m_n": 2, "e_m_n": 2}
TENSORS |= {"a_g_m_k": 0, "b_g_k_n": 1, "c_g_m_n": 2}
# A GEMM with one of these further tensors is scaled or fused, and no plain problem of its sizes.
FUSED = (
    *("a1_m_k", "b1_k_n", "b1_g_k_n", "a_m_k_scale", "b_k_n_scale", "d_m_n", "d0_m_n", "d1_m_n"),
    *("d0_g_m", "reduce0_m"),
)
# Each layout orders G (0), N (1), C (2) and the spatial dimensions (3) in memory, slowest first.
_ORDERS = {
    "NHWGC": (1, 3, 0, 2),
    "GNHWC": (0, 1, 3, 2),
    "NGCHW": (1, 0, 2, 3),
    "GNCHW": (0, 1, 2, 3),
}
_SPATIAL = 3
_BACKWARD_DATA_LABELS = ("out", "wei", "in")
_CLOSING = re.compile(
    r"(?:datatype = (?P<type>\w++))? *+ALayout = ++(?P<a>[RC])\w++ BLayout = ++(?P<b>[RCM])\w+?"
    r"(?: CLayout = (?P<c>[RC])\w++)?(?: B = (?P<batch>\d{1,9}))? ?"
    r"M = (?P<m>\d{1,12}) N = (?P<n>\d{1,12}) K = (?P<k>\d{1,12}) "
    r"StrideA = (?P<stride_a>-?\d{1,12}) StrideB = (?P<stride_b>-?\d{1,12}) "
    r"Stride[CE] = (?P<stride_c>-?\d{1,12}) "
)
#: ckProfiler prints six digits of a rate.
_PRINTED = 1e-4
Lengths = tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    """A convolution's tensor has the lengths G, N or K, C, and then the spatial ones."""

    lengths: Lengths
    strides: Lengths

    def is_packed_as(self, order: Sequence[int]) -> bool:
        axes: list[int] = []
        for axis in order:
            axes += range(_SPATIAL, len(self.lengths)) if axis == _SPATIAL else [axis]
        return self.strides[axes[-1]] == 1 and all(
            self.strides[outer] == self.strides[inner] * self.lengths[inner]
            for outer, inner in pairwise(axes)
        )


def read_tensor(lengths: str, strides: str) -> Tensor:
    """Read the texts between the braces of `lengths {...}, strides {...}`."""

    def numbers(text: str) -> Lengths:
        return tuple(map(int, re.findall(r"\d+", text[:200])))

    tensor = Tensor(numbers(lengths), numbers(strides))
    is_sane = (
        max(tensor.strides, default=0) < 2**53
        and 0 < len(tensor.lengths) == len(tensor.strides) <= 6
        and 0 < prod(tensor.lengths) < 2**53
    )
    if not is_sane:
        raise InputError("The tensor's lengths and strides are damaged.")
    return tensor


class Rates(NamedTuple):
    ms: float
    tflops: float
    gb_per_s: float


class _Gemm(NamedTuple):
    """What a GEMM's closing line or its tensors state."""

    m: int
    n: int
    k: int
    batch: int
    layout: str
    strides: Sequence[int]
    output_type: str | None = None


def _gemm_of_closing_line(line: re.Match[str]) -> _Gemm:
    m, n, k = (int(line[name]) for name in "mnk")
    if 0 in (m, n, k):
        raise InputError("M, N or K is 0.")
    # A preshuffled B has the layout MFMA, which is column-major before the shuffle.
    layout = line["a"] + line["b"].replace("M", "C") + (line["c"] or "R")
    strides = [int(line[f"stride_{matrix}"]) for matrix in "abc"]
    output_type = str(element_type(line["type"], "datatype")) if line["type"] else None
    return _Gemm(m, n, k, int(line["batch"] or 1), layout, strides, output_type)


def _gemm_of_tensors(a: Tensor, b: Tensor, c: Tensor) -> _Gemm:
    *batches, m, k = a.lengths
    layout = "".join("R" if tensor.strides[-1] == 1 else "C" for tensor in (a, b, c))
    strides = [max(tensor.strides[-2:]) for tensor in (a, b, c)]
    return _Gemm(m, b.lengths[-1], k, prod(batches), layout, strides)


def _is_matrix(lengths: Lengths) -> bool:
    return len(lengths) < 4


@dataclass
class Run:
    """What the lines of one run have stated so far."""

    line: int
    #: These are from the echoed command.
    operation: str = ""
    command: ConvProblem | GemmProblem | None = None
    split_k: int | None = None
    #: The input, weights and output, or A, B and C, by their positions in that order.
    tensors: dict[int, Tensor] = field(default_factory=dict)
    last_label: str = ""
    #: The labels of all tensors, also of a fused operation's further ones.
    labels: set[str] = field(default_factory=set)
    #: These are from the first result.
    rates: Rates | None = None
    kernel: str = ""
    closing: str | None = None

    @property
    def extra_flop(self) -> float:
        """The share that gemm_mx adds to its FLOP for the scales, one for 32 elements."""
        return 1 / 32 if "a_m_k_scale" in self.labels else 0

    def flop(self) -> float | None:
        if self.command:
            return self.command.flop
        lengths = self.lengths()
        if not lengths:
            return None
        a, b, c = lengths
        summed = a[-1] if _is_matrix(a) else prod(b[2:])
        return 2.0 * prod(c) * summed

    def lengths(self) -> list[Lengths] | None:
        """Return the lengths of the three tensors, if all were printed and they fit together."""
        ranks = {len(tensor.lengths) for tensor in self.tensors.values()}
        has_gemm_labels = "_" in self.last_label
        valid_ranks = {2, 3} if has_gemm_labels else {4, 5, 6}
        if len(self.tensors) < 3 or len(ranks) > 1 or not ranks <= valid_ranks:
            return None
        a, b, c = (self.tensors[role].lengths for role in range(3))
        if _is_matrix(a):
            *batch, m, k = a
            n = b[-1]
            fits = b == (*batch, k, n) and c == (*batch, m, n)
        else:
            groups, images, channels = a[:3]
            filters = b[1]
            fits = b[:3] == (groups, filters, channels) and c[:3] == (groups, images, filters)
        return [a, b, c] if fits else None

    def is_other_problem(self, gflop: float) -> bool:
        """Tell a result of the next problem by its work, in a log that was filtered to results."""
        if self.rates is None or self.command or self.tensors:
            return False
        return abs(self.rates.ms * self.rates.tflops - gflop) > 1e-3 * gflop

    def command_fits(self) -> bool:
        """Tell whether the last command echoed is the one that printed these lengths."""
        problem, lengths = self.command, self.lengths()
        if problem is None or lengths is None:
            return True
        if isinstance(problem, GemmProblem):
            m, n, k = problem.gemm_shape
            is_batched = len(lengths[0]) == 3 or problem.batch > 1
            batch = (problem.batch,) if is_batched else ()
            return lengths == [(*batch, m, k), (*batch, k, n), (*batch, m, n)]
        labels_fit = (self.last_label in _BACKWARD_DATA_LABELS) == (
            problem.direction == "backward_data"
        )
        if not labels_fit and self._direction() != problem.direction:
            return False
        g, n = problem.groups, problem.batch
        c, k = problem.in_channels // g, problem.out_channels // g
        expected = [
            (g, n, c, *problem.input),
            (g, k, c, *problem.filter),
            (g, n, k, *problem.output),
        ]
        return lengths == expected

    def columns(self) -> dict[str, Any]:
        """Return all that is known of the problem, as cells of the schema."""
        if self.command is not None:
            return schema.problem_columns(self.command)
        closing = _CLOSING.search(self.closing or "")
        lengths = self.lengths()
        if closing:
            gemm = _gemm_of_closing_line(closing)
            if lengths:
                gemm = gemm._replace(batch=prod(lengths[0][:-2]))
            return self._gemm_columns(gemm)
        if lengths and _is_matrix(lengths[0]):
            return self._gemm_columns(_gemm_of_tensors(*(self.tensors[role] for role in range(3))))
        if lengths:
            return self._conv_columns(lengths)
        if "conv" in self.kernel.lower():
            return {"operation": "conv", "direction": self._direction()}
        return {"operation": "gemm" if "gemm" in self.kernel.lower() else None}

    def _direction(self) -> str | None:
        name = self.kernel.partition("<")[0].lower().replace("_", "")
        if self.last_label in _BACKWARD_DATA_LABELS or re.search("(bwd|backward)data", name):
            return "backward_data"
        if re.search("(bwd|backward)weight", name):
            return "backward_weight"
        return "forward" if re.search("fwd|forward", name) else None

    def _counted_bytes(self) -> float | None:
        if self.rates is None:
            return None
        size = self.rates.ms * self.rates.gb_per_s * 1e6
        return size if size and isfinite(size) else None

    def _has_counted(self, size: int) -> bool:
        return isclose(self._counted_bytes() or 0, size, rel_tol=_PRINTED)

    def _element_bytes(self, elements: int) -> int | None:
        """Return the width that all elements have, if the counted bytes fit one."""
        return next((width for width in (1, 2, 4) if self._has_counted(width * elements)), None)

    def _type_and_bytes(self, elements: int) -> dict[str, Any]:
        width = self._element_bytes(elements)
        if width is None:
            return {"bytes": self._counted_bytes()}
        # Two bytes can be fp16 or bf16, and one byte three types.
        return {"data_type": "fp32" if width == 4 else None, "bytes": float(width * elements)}

    def _conv_columns(self, lengths: list[Lengths]) -> dict[str, Any]:
        (groups, batch, c, *size), (_, k, _, *window), (_, _, _, *output) = lengths
        pixels, window_elements = batch * prod(output), c * prod(window)
        direction = self._direction()
        columns = self._type_and_bytes(sum(map(prod, lengths))) | {
            "operation": "conv",
            "direction": direction,
            "spatial_dim": len(size),
            "flop": 2.0 * groups * pixels * k * window_elements,
        }
        if direction == "forward":
            columns.update(gemm_m=pixels, gemm_n=k, gemm_k=window_elements, gemm_count=groups)
        elif direction == "backward_weight":
            columns.update(gemm_m=k, gemm_n=window_elements, gemm_k=pixels, gemm_count=groups)
        elif direction == "backward_data":
            # Its M and K depend on the stride and padding, which the log omits.
            columns.update(gemm_n=c)
        # The strides fit several layouts where a length is 1, so both activations are asked.
        layouts = [
            name
            for name, order in _ORDERS.items()
            if self.tensors[0].is_packed_as(order) and self.tensors[2].is_packed_as(order)
        ]
        if len(layouts) == 1:
            columns["layout"] = input_layout(layouts[0], len(size))
        transposes = {schema.has_transposes(name) for name in layouts}
        if len(transposes) == 1:
            columns["includes_transposes"] = transposes.pop()
        return columns

    def _variant(self) -> str | None:
        """Name the scaled form of a GEMM, if it is one that a problem can state."""
        is_shuffled = "preshuffle" in self.kernel.lower()
        if "a1_m_k" in self.labels:
            return "blockscale_bpreshuffle" if is_shuffled else "blockscale"
        # Only gemm_multiply_multiply, which scales rows and columns, closes like this.
        if re.search(r"StrideE = \S+ KBatch", self.closing or ""):
            return "bpreshuffle" if is_shuffled else "rowwise"
        return None

    def _is_plain_gemm(self) -> bool:
        is_fused = not self.labels.isdisjoint(FUSED)
        return not is_fused and not re.search(
            "(?i:preshuffle)|Scale|MX|MultipleA?B?D_", self.kernel
        )

    def _input_type(self, gemm: _Gemm, inputs: int, outputs: int) -> str | None:
        """Work out the type of A and B. The log names only C's, but the bytes tell their width."""
        width, output = self._element_bytes(inputs + outputs), gemm.output_type
        if output and width == ELEMENT_BYTES[output]:
            return output
        if output == "bf16" and self._has_counted(inputs + 2 * outputs):
            # Row-wise scaling takes int8 as well as fp8.
            return None if self._variant() in ("rowwise", "bpreshuffle") else "fp8"
        return "fp32" if width == 4 else None

    def _gemm_columns(self, gemm: _Gemm) -> dict[str, Any]:
        m, n, k, batch, layout, strides, output = gemm
        inputs, outputs = batch * (m * k + k * n), batch * m * n
        data_type, variant = self._input_type(gemm, inputs, outputs), self._variant()
        if data_type and (variant or self._is_plain_gemm()):
            problem = GemmProblem(
                m, n, k, data_type, layout, output_type=output, batch=batch, variant=variant
            )
            at_least_packed = tuple(map(max, strides, packed_strides(problem)))
            return schema.problem_columns(replace(problem, strides=at_least_packed))
        return self._type_and_bytes(inputs + outputs) | {
            "operation": "gemm",
            "variant": variant,
            "output_type": output,
            "layout": layout,
            "includes_transposes": False,
            "gemm_m": m,
            "gemm_n": n,
            "gemm_k": k,
            "gemm_count": batch,
            "flop": 2.0 * m * n * k * batch,
        }
