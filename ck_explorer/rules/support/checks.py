"""The terms of the support rules: arguments and sizes as arrays in, failed checks out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ck_explorer.model.conv_geometry import ceil_div
from ck_explorer.model.gpus import Gpu
from ck_explorer.model.problem_array import ProblemArray, pick
from ck_explorer.model.problem_fields import ELEMENT_BYTES

Array = Any
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]

# Where to look, in order, for a role that some classes lack or state by their tensors.
_NAMES = {
    "groups_merged": ("groups_merged", "NumBatchToMerge"),
    "type_a": ("ADataType", "OutDataType"),
    "type_b": ("BDataType", "InDataType"),
    "type_c": ("EDataType", "CDataType", "WeiDataType"),
    "compute_a": ("compute_a", "input_type"),
    "compute_b": ("compute_b", "weight_type"),
}


class NotModelledError(LookupError):
    """The catalogue lacks a parameter or a fact that a rule needs."""


@dataclass(frozen=True)
class Arguments:
    """Each accessor takes a role, or a parameter that has none, and gives one value a row."""

    columns: Mapping[str, Array]
    rows: Array
    _converted: dict[object, Array] = field(default_factory=dict)

    def take(self, rows: Array) -> "Arguments":
        return replace(self, rows=self.rows[rows])

    def has(self, name: str) -> bool:
        return any(each in self.columns for each in _NAMES.get(name, (name,)))

    def __getitem__(self, name: str) -> Array:
        """A whole number, or the first of a sequence."""
        return self.item(name, 0)

    def get(self, name: str, default: int) -> Array:
        return self[name] if self.has(name) else np.int64(default)

    def item(self, name: str, position: int) -> Array:
        def read(value: Any) -> int:
            return int(value[4:-1].split(",")[position] if isinstance(value, str) else value)

        return self._map(name, position, read)

    def text(self, name: str) -> Array:
        return self._map(name, "text", str)

    def among(self, name: str, *values: str) -> Array:
        return self._map(name, values, lambda value: value in values)

    def bytes(self, name: str) -> Array:
        return self._map(name, "bytes", lambda kind: int(ELEMENT_BYTES[kind]))

    def pads(self, dimension: str) -> Array:
        """Whether GemmSpec pads M, N or K."""
        padded = [each for each in ("M", "N", "K", "MN", "MK", "NK", "MNK") if dimension in each]
        return self.among("gemm_padding", *(each + "Padding" for each in padded))

    @property
    def tile_k(self) -> Array:
        return self["tile_k"] if self.has("tile_k") else self["tile_k0"] * self["ak1"]

    def _map(self, name: str, key: object, convert: Callable[[Any], object]) -> Array:
        if (name, key) not in self._converted:
            found = [each for each in _NAMES.get(name, (name,)) if each in self.columns]
            if not found:
                raise NotModelledError(name)
            values = self.columns[found[0]].tolist()
            try:
                table = {value: convert(value) for value in set(values)}
            except (KeyError, IndexError, ValueError) as error:
                raise NotModelledError(found[0]) from error
            kind = object if key == "text" else None
            self._converted[name, key] = np.array([table[value] for value in values], dtype=kind)
        return self._converted[name, key][self.rows]


# An instance is counted under the first of these that it fails.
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
UNDECIDED = ("not_modelled", "overflow")
RULES = REFUSING + UNDECIDED
#: Marks facts that are not those of the catalogue's own CK, so that no sentence states them.
OTHER_REVISION = "of_other_revision"

S = TypeVar("S", bound=ProblemArray)


@dataclass(frozen=True)
class Question(Generic[S]):
    """May these instances of one class run these problems? The arrays broadcast together."""

    args: Arguments
    facts: Mapping[str, bool | int | str]
    shape: S
    split_k: Array
    gpu: Gpu

    def __len__(self) -> int:
        return len(self.args.rows)

    def says(self, phrase: str) -> bool:
        """Whether the class's checks have one of the phrases that only some revisions have."""
        return phrase in self.facts

    def fact(self, name: str) -> int:
        if name not in self.facts:
            raise NotModelledError(name)
        return int(self.facts[name])

    def archs(self, *families: str) -> list[str]:
        """The architectures for which the tree's `is_<family>_supported()` is true."""
        if "xdl_archs" not in self.facts:
            raise NotModelledError("the lists of architectures")
        listed = ",".join(str(self.facts[f"{family}_archs"]) for family in families)
        return [arch for arch in dict.fromkeys(listed.split(",")) if arch]

    def on(self, *families: str) -> bool:
        return self.gpu.arch in self.archs(*families)

    def take(self, rows: Array) -> "Question[S]":
        shape, split_k = self.shape.take(rows), pick(self.split_k, rows)
        return replace(self, args=self.args.take(rows), shape=shape, split_k=split_k)


AnyQuestion = Question[Any]


@dataclass(frozen=True)
class Remedy:
    """The next values of one size, above and below, that could pass a check."""

    size: str
    above: Callable[[], Array]
    below: Callable[[], Array] | None = None


@dataclass(frozen=True)
class Check:
    """Where a rule fails. `text` is a format string for `values`, filled in only when asked for."""

    rule: str
    failed: Array
    text: str
    values: tuple[Array, ...] = ()
    remedy: Remedy | None = None

    def only(self, where: Array) -> "Check":
        return replace(self, failed=self.failed & where)

    def unless(self, where: Array) -> "Check":
        return self.only(np.logical_not(where))


Checks = Iterator[Check]


@dataclass(frozen=True)
class Length:
    """A length that a rule tests: `factor` times the problem's `size`, if it has one."""

    label: str
    value: Array
    size: str | None = None
    factor: Array = 1

    def next_multiple(self, width: Array) -> Remedy | None:
        if self.size is None:
            return None

        def below() -> Array:
            step = width // np.gcd(width, self.factor)
            return self.value // self.factor // step * step

        return Remedy(self.size, lambda: below() + width // np.gcd(width, self.factor), below)

    def at_least(self, least: Callable[[], Array]) -> Remedy | None:
        if self.size is None:
            return None
        return Remedy(self.size, lambda: ceil_div(least(), self.factor))


def round_up(a: Array, b: Array) -> Array:
    return ceil_div(a, b) * b


def multiple(rule: str, length: Length, width: Array, what: str, tail: str = "") -> Check:
    """Fails where the length is no multiple of the width, which `what` names."""
    text = f"{length.label} is {{:,}}, which is not a multiple of {what} {{:,}}{tail}"
    failed = length.value % width != 0
    return Check(rule, failed, text, (length.value, width), length.next_multiple(width))


def vector(q: Question[S], matrix: str, length: Length, width: Array = None) -> Check:
    """The length along which A or B is read, or C is written, holds whole vectors."""
    rule = f"vector_{matrix.lower()}"
    width = q.args[rule] if width is None else width
    name = "output" if matrix == "C" else matrix
    return multiple(rule, length, width, f"the {name} vector width")


def vector_axis(q: Question[S], matrix: str, needed: int) -> Check:
    axis = q.args[f"vector_dim_{matrix.lower()}"]
    text = f"{matrix}BlockTransferSrcVectorDim is {{}}, but this class and layout need {needed}"
    return Check("configuration", axis != needed, text, (axis,))


def first_passing(length: Length, passes: Callable[[Array], Array], reach: int) -> Remedy | None:
    """The remedy for a check with no closed form: try the next `reach` values of the size."""

    def above() -> Array:
        now = length.value // length.factor
        steps = np.arange(1, reach + 1)[:, None]
        return now + 1 + np.argmax(passes((now + steps) * length.factor), axis=0)

    return Remedy(length.size, above) if length.size else None
