"""What one run of ckProfiler says about its problem."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import isclose, isfinite, prod
from typing import Any

from ck_explorer.io.errors import InputError
from ck_explorer.model.problem_fields import element_type, input_layout
from ck_explorer.model.problems import GemmProblem, Problem, packed_strides
from ck_explorer.timings import schema

# Each label's tensor: input, weights and output, or A, B and C.
TENSORS = {"input": 0, "weight": 1, "output": 2, "in": 0, "wei": 1, "out": 2}
TENSORS |= {"a_m_k": 0, "a0_m_k": 0, "b_k_n": 1, "b0_k_n": 1, "c_m_n": 2, "e_m_n": 2}
TENSORS |= {"a_g_m_k": 0, "b_g_k_n": 1, "c_g_m_n": 2}
# The further tensors of a scaled or fused GEMM, which is not the plain problem of its sizes.
FUSED = (
    *("a1_m_k", "b1_k_n", "b1_g_k_n", "a_m_k_scale", "b_k_n_scale", "d_m_n", "d0_m_n", "d1_m_n"),
    *("d0_g_m", "reduce0_m"),
)
# The order in memory of G, N, C and the spatial dimensions (3), the slowest first.
_ORDERS = {
    "NHWGC": (1, 3, 0, 2),
    "GNHWC": (0, 1, 3, 2),
    "NGCHW": (1, 0, 2, 3),
    "GNCHW": (0, 1, 2, 3),
}
_CLOSING = re.compile(
    r"(?:datatype = (?P<type>\w++))? *+ALayout = ++(?P<a>[RC])\w++ BLayout = ++(?P<b>[RCM])\w+?"
    r"(?: CLayout = (?P<c>[RC])\w++)?(?: B = (?P<batch>\d{1,9}))? ?M = (\d{1,12}) N = (\d{1,12}) "
    r"K = (\d{1,12}) StrideA = (-?\d{1,12}) StrideB = (-?\d{1,12}) Stride[CE] = (-?\d{1,12}) "
)


@dataclass(frozen=True)
class Tensor:
    lengths: tuple[int, ...]
    strides: tuple[int, ...]

    def is_packed_as(self, order: Sequence[int]) -> bool:
        spatial = range(3, len(self.lengths))
        axes = [axis for each in order for axis in (spatial if each == 3 else [each])]
        last_is_dense = self.strides[axes[-1]] == 1
        steps = (self.strides[a] == self.strides[b] * self.lengths[b] for a, b in pairwise(axes))
        return last_is_dense and all(steps)


@dataclass
class Run:
    """`rates` is the time, TFLOP/s and GB/s of the first result."""

    line: int
    command: Problem | None = None
    split_k: int | None = None
    tensors: dict[int, Tensor] = field(default_factory=dict)
    label: str = ""
    others: set[str] = field(default_factory=set)
    operation: str = ""
    closing: str | None = None
    kernel: str = ""
    rates: tuple[float, float, float] | None = None

    @property
    def extra_flop(self) -> float:
        """The share that gemm_mx adds to its FLOP for the scales, one for 32 elements."""
        return 1 / 32 if "a_m_k_scale" in self.others else 0

    def flop(self) -> float | None:
        if self.command:
            return self.command.flop
        if not (lengths := self.lengths()):
            return None
        a, b, c = lengths
        return 2.0 * prod(c) * (a[-1] if len(a) < 4 else prod(b[2:]))

    def lengths(self) -> list[tuple[int, ...]] | None:
        ranks = {len(tensor.lengths) for tensor in self.tensors.values()}
        valid = ({2}, {3}) if "_" in self.label else ({4}, {5}, {6})
        if len(self.tensors) < 3 or ranks not in valid:
            return None
        a, b, c = (self.tensors[at].lengths for at in range(3))
        if len(a) < 4:
            return [a, b, c] if (b[:-1], c) == ((*a[:-2], a[-1]), (*a[:-1], b[-1])) else None
        return [a, b, c] if (b[0], b[2], c[:3]) == (a[0], a[2], (*a[:2], b[1])) else None

    def is_other_problem(self, gflop: float) -> bool:
        """In a log that was filtered to its results, only their FLOP tell problems apart."""
        if self.rates is None or self.command or self.tensors:
            return False
        return abs(self.rates[0] * self.rates[1] - gflop) > 1e-3 * gflop

    def command_fits(self) -> bool:
        """Whether the last command echoed is the one that printed these lengths."""
        problem, lengths = self.command, self.lengths()
        if problem is None or lengths is None:
            return True
        if isinstance(problem, GemmProblem):
            m, n, k = problem.gemm_shape
            batch = (problem.batch,) * (len(lengths[0]) == 3 or problem.batch > 1)
            return lengths == [(*batch, m, k), (*batch, k, n), (*batch, m, n)]
        g, n = problem.groups, problem.batch
        c, k = problem.in_channels // g, problem.out_channels // g
        backward = (self.label in ("out", "wei", "in")) == (problem.direction == "backward_data")
        return (backward or self._direction() == problem.direction) and (
            lengths
            == [(g, n, c, *problem.input), (g, k, c, *problem.filter), (g, n, k, *problem.output)]
        )

    def columns(self) -> dict[str, Any]:
        if self.command is not None:
            return schema.problem_columns(self.command)
        closing = _CLOSING.search(self.closing or "")
        lengths = self.lengths()
        if closing and not all(map(int, closing.groups()[5:8])):
            raise InputError("M, N or K is 0.")
        if closing or (lengths and len(lengths[0]) < 4):
            return self._gemm(closing, lengths)
        if lengths:
            return self._conv(lengths)
        operation = next((word for word in ("conv", "gemm") if word in self.kernel.lower()), None)
        return {
            "operation": operation,
            "direction": self._direction() if operation == "conv" else None,
        }

    def _direction(self) -> str | None:
        name = self.kernel.partition("<")[0].lower().replace("_", "")
        if self.label in ("out", "wei", "in") or re.search("(bwd|backward)data", name):
            return "backward_data"
        if re.search("(bwd|backward)weight", name):
            return "backward_weight"
        return "forward" if re.search("fwd|forward", name) else None

    def _moved(self) -> float | None:
        """The bytes that ckProfiler counted, to the six digits that it prints."""
        moved = self.rates and self.rates[0] * self.rates[2] * 1e6
        return moved if moved and isfinite(moved) else None

    def _width(self, elements: int) -> int | None:
        moved = self._moved() or 0
        return next(
            (size for size in (1, 2, 4) if isclose(moved, size * elements, rel_tol=1e-4)), None
        )

    def _sized(self, elements: int) -> dict[str, Any]:
        width = self._width(elements)
        # Two bytes can be fp16 or bf16, and one byte three types.
        kind = {"data_type": "fp32"} if width == 4 else {}
        return kind | {"bytes": float(width * elements) if width else self._moved()}

    def _conv(self, lengths: list[tuple[int, ...]]) -> dict[str, Any]:
        (g, n, c, *size), (_, k, _, *window), (_, _, _, *output) = lengths
        pixels, taps, direction = n * prod(output), c * prod(window), self._direction()
        # The strides fit several layouts where a length is 1, so both activations are asked.
        activations = (self.tensors[0], self.tensors[2])
        fitting = [
            name
            for name, order in _ORDERS.items()
            if all(t.is_packed_as(order) for t in activations)
        ]
        layout = input_layout(fitting[0], len(size)) if len(fitting) == 1 else None
        shapes = {"forward": (pixels, k, taps), "backward_weight": (k, taps, pixels)}
        # Backward data's M and K depend on the stride and padding, which the log omits.
        m, gemm_n, gemm_k = shapes.get(direction or "", (None, c if direction else None, None))
        transposes = {schema.has_transposes(name) for name in fitting}
        return self._sized(sum(map(prod, lengths))) | {
            "operation": "conv",
            "direction": direction,
            "spatial_dim": len(size),
            "layout": layout,
            "includes_transposes": transposes.pop() if len(transposes) == 1 else None,
            "gemm_m": m,
            "gemm_n": gemm_n,
            "gemm_k": gemm_k,
            "gemm_count": g if m else None,
            "flop": 2.0 * g * pixels * k * taps,
        }

    def _variant(self) -> str | None:
        """Empty for a plain GEMM. None for a scaled or fused one that no problem can state."""
        fused, shuffled = self.others & {*FUSED}, "preshuffle" in self.kernel.lower()
        if "a1_m_k" in fused:
            return "blockscale_bpreshuffle" if shuffled else "blockscale"
        # Only gemm_multiply_multiply, which scales rows and columns, closes like this.
        if re.search(r"StrideE = \S+ KBatch", self.closing or ""):
            return "bpreshuffle" if shuffled else "rowwise"
        plain = not (fused or shuffled or re.search("Scale|MX|MultipleA?B?D_", self.kernel))
        return "" if plain else None

    def _gemm(
        self, closing: re.Match[str] | None, lengths: list[tuple[int, ...]] | None
    ) -> dict[str, Any]:
        batch = prod(lengths[0][:-2]) if lengths else int((closing and closing["batch"]) or 1)
        if closing:
            m, n, k, *strides = map(int, closing.groups()[5:])
            layout = f"{closing['a']}{closing['b'].replace('M', 'C')}{closing['c'] or 'R'}"
        else:
            (*_, m, k), (*_, n) = self.tensors[0].lengths, self.tensors[1].lengths
            steps = [self.tensors[at].strides[-2:] for at in range(3)]
            strides = [max(each) for each in steps]
            layout = "".join("R" if each[1] == 1 else "C" for each in steps)
        inputs, outputs = batch * (m * k + k * n), batch * m * n
        stated = closing and closing["type"]
        output = str(element_type(stated, "datatype")) if stated else None
        sized, width = self._sized(inputs + outputs), self._width(inputs + outputs)
        # The log names only the type of C. The bytes tell whether A and B are as wide.
        kind, variant = sized.get("data_type"), self._variant()
        if output and width == {"fp32": 4, "fp16": 2, "bf16": 2}.get(output, 1):
            kind = output
        elif output == "bf16" and isclose(self._moved() or 0, inputs + 2 * outputs, rel_tol=1e-4):
            # Row-wise scaling takes int8 as well.
            kind = None if variant in ("rowwise", "bpreshuffle") else "fp8"
        if kind and variant is not None:
            problem = GemmProblem(
                m, n, k, kind, layout, output_type=output, batch=batch, variant=variant or None
            )
            packed = zip(strides, packed_strides(problem), strict=True)
            return schema.problem_columns(replace(problem, strides=tuple(map(max, packed))))
        sizes = (m, n, k, batch)
        return sized | {
            "operation": "gemm",
            "variant": variant or None,
            "output_type": output,
            "layout": layout,
            "includes_transposes": False,
            **dict(zip(("gemm_m", "gemm_n", "gemm_k", "gemm_count"), sizes, strict=True)),
            "flop": 2.0 * prod(sizes),
        }


def tensor(lengths: str, strides: str) -> Tensor:
    found = Tensor(
        *(tuple(map(int, re.findall(r"\d+", text[:200]))) for text in (lengths, strides))
    )
    sane = (
        max(found.strides, default=0) < 2**53
        and 0 < len(found.lengths) == len(found.strides) <= 6
        and 0 < prod(found.lengths) < 2**53
    )
    if not sane:
        raise InputError("The tensor's lengths and strides are damaged.")
    return found
