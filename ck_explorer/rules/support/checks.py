"""The terms in which the support rules are written: a question in, failed checks out.

A rule is a generator function that takes a `Question` and yields a `Check` for each test that CK
makes. It judges many pairs of an instance and a problem at once, so every number is a numpy array
with a value for each pair, or with one value that they all share. The arrays broadcast together.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ConvArray, GemmArray, ProblemArray, pick
from ck_explorer.model.problem_fields import ELEMENT_BYTES
from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.spelling import Arg

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]
#: A number or a truth value for each pair, or one for all of them.
Count = Ints | int
Truth = Mask | np.bool_ | bool

#: An instance is counted under the first of these rules that it fails.
REFUSING = (
    "signature",
    "architecture",
    "split_k",
    "configuration",
    "specialization",
    "group_merging",
    "tile_m",
    "tile_n",
    "tile_k",
    "k1",
    "vector_a",
    "vector_b",
    "vector_c",
    "transpose",
    "k_loops",
    "size_limit",
    "other",
)
#: These rules give the verdict `unknown`, if none of the others fails.
UNDECIDED = ("not_modelled", "overflow")
RULES = REFUSING + UNDECIDED
#: This fact marks facts that are not those of the catalogue's own CK, so no sentence states them.
OTHER_REVISION = "of_other_revision"

#: Where to look, in order, for a role that some classes lack or name after their tensors.
_PARAMETERS_OF_ROLE = {
    "groups_merged": ("groups_merged", "NumBatchToMerge"),
    "type_a": ("ADataType", "OutDataType"),
    "type_b": ("BDataType", "InDataType"),
    "type_c": ("EDataType", "CDataType", "WeiDataType"),
    "compute_a": ("compute_a", "input_type"),
    "compute_b": ("compute_b", "weight_type"),
}
#: A kernel addresses a tensor, and CK takes its lengths, with signed 32-bit numbers.
TWO_GB = 2**31
_GEMM_PADDINGS = ("M", "N", "K", "MN", "MK", "NK", "MNK")


_Scalar = TypeVar("_Scalar", bound=np.generic)


class NotModelledError(LookupError):
    """The catalogue lacks a parameter or a fact that a rule needs."""


@dataclass(frozen=True)
class Arguments:
    """The template arguments of some instances of one class.

    Each accessor takes a role, or the name of a parameter that has none, and returns a value for
    each of `rows`. A column is converted once, for all the questions about its class.
    """

    columns: Mapping[str, NDArray[np.object_]]
    rows: Ints
    _converted: dict[tuple[str, object], NDArray[Any]] = field(default_factory=dict)

    def take(self, rows: Ints) -> "Arguments":
        return replace(self, rows=self.rows[rows])

    def has(self, name: str) -> bool:
        return self._column_name(name) is not None

    def __getitem__(self, name: str) -> Ints:
        """Return a whole number, or the first entry of a sequence."""
        return self.item(name, 0)

    def get(self, name: str, default: int) -> Ints:
        return self[name] if self.has(name) else np.array(default)

    def item(self, name: str, position: int) -> Ints:
        def entry(value: Arg) -> int:
            if isinstance(value, str):
                return (Seq(value).lengths or ())[position]
            return int(value)

        return self._convert(name, position, entry, np.int64)

    def text(self, name: str) -> Texts:
        return self._convert(name, "text", str, np.object_)

    def among(self, name: str, *values: str) -> Mask:
        return self._convert(name, values, lambda value: value in values, np.bool_)

    def bytes(self, name: str) -> Ints:
        """Return the size of one element of a data type."""
        return self._convert(name, "bytes", lambda kind: int(ELEMENT_BYTES[str(kind)]), np.int64)

    def pads(self, dimension: str) -> Mask:
        """Tell whether the GemmSpecialization pads M, N or K."""
        padding = (f"{padded}Padding" for padded in _GEMM_PADDINGS if dimension in padded)
        return self.among("gemm_padding", *padding)

    @property
    def tile_k(self) -> Ints:
        return self["tile_k"] if self.has("tile_k") else self["tile_k0"] * self["ak1"]

    def tile(self, edge: str) -> Ints:
        """Return MPerBlock, NPerBlock or KPerBlock, for the edge M, N or K."""
        return self.tile_k if edge == "K" else self[f"tile_{edge.lower()}"]

    def _column_name(self, name: str) -> str | None:
        for option in _PARAMETERS_OF_ROLE.get(name, (name,)):
            if option in self.columns:
                return option
        return None

    def _convert(
        self, name: str, how: object, convert: Callable[[Arg], object], dtype: type[_Scalar]
    ) -> NDArray[_Scalar]:
        if (name, how) not in self._converted:
            column_name = self._column_name(name)
            if column_name is None:
                raise NotModelledError(name)
            values = self.columns[column_name].tolist()
            try:
                converted = {value: convert(value) for value in set(values)}
                self._converted[name, how] = np.array([converted[v] for v in values], dtype=dtype)
            except (KeyError, IndexError, ValueError, OverflowError) as error:
                raise NotModelledError(column_name) from error
        return self._converted[name, how][self.rows]


Shape = TypeVar("Shape", bound=ProblemArray, covariant=True)


@dataclass(frozen=True)
class Question(Generic[Shape]):
    """Instances of one class, each asked about a problem and a split-K on one GPU."""

    args: Arguments
    #: What the scan of a known revision noted about the class's source.
    facts: Mapping[str, Arg]
    shape: Shape
    split_k: Ints
    gpu: Gpu

    def __len__(self) -> int:
        return len(self.args.rows)

    @property
    def extent(self) -> tuple[int, ...]:
        """The shape of the pairs. It is a grid where the problems' sizes stand in rows."""
        return np.broadcast_shapes(self.args.rows.shape, np.shape(self.shape.columns[0]))

    def says(self, phrase: str) -> bool:
        """Tell whether the class's checks have one of the phrases that only some revisions have."""
        return phrase in self.facts

    def fact(self, name: str) -> int:
        if name not in self.facts:
            raise NotModelledError(name)
        return int(self.facts[name])

    def archs(self, *families: str) -> list[str]:
        """List the architectures for which the tree's `is_<family>_supported()` is true."""
        if "xdl_archs" not in self.facts:
            raise NotModelledError("the lists of architectures")
        listed = ",".join(str(self.facts[f"{family}_archs"]) for family in families)
        return [arch for arch in dict.fromkeys(listed.split(",")) if arch]

    def on(self, *families: str) -> bool:
        """Tell whether the GPU is of one of these families."""
        return self.gpu.arch in self.archs(*families)

    def take(self, rows: Ints) -> "Question[Shape]":
        shape, split_k = self.shape.take(rows), pick(self.split_k, rows)
        return replace(self, args=self.args.take(rows), shape=shape, split_k=split_k)


AnyQuestion = Question[ProblemArray]
ConvQuestion = Question[ConvArray]
GemmQuestion = Question[GemmArray]


@dataclass(frozen=True)
class Remedy:
    """The next values of one size of the problem, above and below, that could pass a check."""

    size: str
    above: Callable[[], Ints]
    below: Callable[[], Ints] | None = None


@dataclass(frozen=True)
class Check:
    """One of CK's tests, with the pairs that fail it.

    `text` is a format string for `values`. It is filled in only when a reason is asked for.
    """

    rule: str
    failed: Truth
    text: str
    values: tuple[ArrayLike, ...] = ()
    remedy: Remedy | None = None

    def failing(self, failed: Truth) -> "Check":
        """Return the same test with other failing pairs, quicker than `dataclasses.replace`."""
        return Check(self.rule, failed, self.text, self.values, self.remedy)

    def only(self, where: Truth) -> "Check":
        return self.failing(self.failed & where)

    def unless(self, where: Truth) -> "Check":
        return self.only(np.logical_not(where))


Checks = Iterator[Check]
#: The rules of one class. Its signature settles whether they get convolutions or GEMMs.
Rules = Callable[[Question[Any]], Checks]


@dataclass(frozen=True)
class Length:
    """A length that a rule tests. It is `factor` times the problem's `size`, if it has one."""

    label: str
    value: Ints
    size: str | None = None
    factor: Count = 1

    def next_multiple(self, width: Ints) -> Remedy | None:
        """Return the remedy that makes this length a multiple of the width."""
        if self.size is None:
            return None

        def step() -> Ints:
            return width // np.gcd(width, self.factor)

        def below() -> Ints:
            return self.value // self.factor // step() * step()

        return Remedy(self.size, above=lambda: below() + step(), below=below)

    def at_least(self, least: Callable[[], Ints]) -> Remedy | None:
        """Return the remedy that makes this length reach a bound."""
        if self.size is None:
            return None
        return Remedy(self.size, above=lambda: ceil_div(least(), self.factor))

    def first_passing(self, passes: Callable[[Ints], Mask], reach: int) -> Remedy | None:
        """Return the remedy for a check with no closed form: try the size's next `reach` values."""
        if self.size is None:
            return None

        def above() -> Ints:
            now: Ints = self.value // self.factor
            steps: Ints = np.arange(1, reach + 1)[:, None]
            first: Ints = np.argmax(passes(np.multiply(now + steps, self.factor)), axis=0)
            return now + 1 + first

        return Remedy(self.size, above)


def round_up(length: Ints, step: Count) -> Ints:
    rounded: Ints = ceil_div(length, step) * step
    return rounded


def multiple(rule: str, length: Length, width: Ints, what: str, tail: str = "") -> Check:
    """Check that the length is a multiple of the width, which `what` names."""
    text = f"{length.label} is {{:,}}, which is not a multiple of {what} {{:,}}{tail}"
    failed = length.value % width != 0
    return Check(rule, failed, text, (length.value, width), length.next_multiple(width))


def vector(q: AnyQuestion, matrix: str, length: Length, width: Ints | None = None) -> Check:
    """Check that the length along which A or B is read, or C is written, holds whole vectors."""
    rule = f"vector_{matrix.lower()}"
    if width is None:
        width = q.args[rule]
    name = "output" if matrix == "C" else matrix
    return multiple(rule, length, width, f"the {name} vector width")


def vector_axis(q: AnyQuestion, matrix: str, needed: int) -> Check:
    """Check that A or B is read along the dimension that the class needs."""
    axis = q.args[f"vector_dim_{matrix.lower()}"]
    text = f"{matrix}BlockTransferSrcVectorDim is {{}}, but this class and layout need {needed}"
    return Check("configuration", axis != needed, text, (axis,))
