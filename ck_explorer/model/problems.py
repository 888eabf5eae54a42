"""The checked sizes, types and layout of a convolution or a GEMM.

`formats.problems` adds the text forms, and documents the fields. Every member here is public there,
so what only this package needs is a function.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import ceil, prod
from typing import TYPE_CHECKING, Any

from ck_explorer.io.errors import InputError, unknown
from ck_explorer.model import problem_fields as check
from ck_explorer.model.conv_geometry import Axis, adjusted, implicit_gemm, tensor_elements
from ck_explorer.model.enums import DataType, Direction, parse_member

Sizes = int | Sequence[int]
GEMM_VARIANTS = ("rowwise", "bpreshuffle", "blockscale", "blockscale_bpreshuffle")


class _Typed:
    """What both kinds of problem do with their data types.

    A type that only repeats its default is stored as None, so that equal problems compare equal
    and `dataclasses.replace(problem, data_type=...)` changes every tensor.
    """

    data_type: DataType
    weight_type: DataType | None
    output_type: DataType | None
    compute_type: DataType | None

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _settle_types(self) -> None:
        self._set("data_type", check.element_type(self.data_type, "data_type"))
        if self.data_type == DataType.TF32:
            self._set("data_type", DataType.FP32)
            self._set("compute_type", DataType.TF32)
        for name in ("weight_type", "output_type", "compute_type"):
            if (given := getattr(self, name)) is not None:
                usual = _usual_output(self) if name == "output_type" else self.data_type
                parsed = check.element_type(given, name)
                self._set(name, None if parsed == usual else parsed)

    def _bytes(self, elements: Sequence[int]) -> int:
        sizes = [int(check.ELEMENT_BYTES[kind] * 8) for kind in types_of(self)]
        return ceil(sum(count * bits for count, bits in zip(elements, sizes, strict=True)) / 8)


@dataclass(frozen=True, repr=False)
class ConvSpec(_Typed):
    batch: int
    in_channels: int
    out_channels: int
    input: tuple[int, ...]
    filter: tuple[int, ...]
    stride: tuple[int, ...] = 1  # type: ignore[assignment]
    padding: tuple[int, ...] = 0  # type: ignore[assignment]
    dilation: tuple[int, ...] = 1  # type: ignore[assignment]
    groups: int = 1
    right_padding: tuple[int, ...] | None = None
    data_type: DataType = DataType.FP16
    layout: str = "NHWGC"
    direction: Direction = Direction.FORWARD
    _: KW_ONLY
    weight_type: DataType | None = None
    output_type: DataType | None = None
    compute_type: DataType | None = None
    weight_layout: str | None = None
    via_miopen: bool = field(default=False, compare=False)

    if TYPE_CHECKING:
        # The fields above are what a problem holds; this is what it accepts.
        def __init__(
            self,
            batch: int,
            in_channels: int,
            out_channels: int,
            input: Sizes,
            filter: Sizes,
            stride: Sizes = 1,
            padding: Sizes = 0,
            dilation: Sizes = 1,
            groups: int = 1,
            right_padding: Sizes | None = None,
            data_type: str = "fp16",
            layout: str = "NHWGC",
            direction: str = "forward",
            **more: Any,
        ) -> None: ...

    def __post_init__(self) -> None:
        for name in ("batch", "in_channels", "out_channels", "groups"):
            self._set(name, check.whole(getattr(self, name), name))
        if self.via_miopen not in (True, False):
            raise unknown("via_miopen", self.via_miopen, (True, False))
        self._set("via_miopen", bool(self.via_miopen))
        self._settle_axes()
        self._settle_types()
        self._set("direction", parse_member(Direction, self.direction, "direction"))
        self._set("layout", check.input_layout(self.layout, self.spatial_dim))
        if self.weight_layout is not None:
            valid = check.weight_layouts(self.kernel_layout, self.spatial_dim)
            given = str(self.weight_layout).upper()
            if given not in valid:
                raise unknown(f"weight_layout for {self.layout}", self.weight_layout, valid)
            self._set("weight_layout", None if given == valid[0] else given)
        for name in ("in_channels", "out_channels"):
            if getattr(self, name) % self.groups:
                raise InputError(
                    f"{name} is {getattr(self, name)}, which groups ({self.groups}) does not "
                    "divide. Channels are totals over all groups."
                )
        for axis in axes_of(self):
            if axis.output < 1:
                raise InputError(
                    f"filter spans {axis.reach} with its dilation, but the padded input is only "
                    f"{axis.input + axis.left + axis.right}. Use a smaller filter or more padding."
                )

    def _settle_axes(self) -> None:
        names = ("input", "filter", "stride", "dilation", "padding", "right_padding")
        given: dict[str, Any] = {name: getattr(self, name) for name in names}
        lists = {name: items for name in names if (items := check.listed(given[name])) is not None}
        given |= lists
        first = next(iter(lists), None)
        rank = len(lists[first]) if first else check.layout_rank(self.layout)
        if not 1 <= rank <= 3:
            raise InputError(f"{first} has {rank} values; a convolution has 1 to 3 dimensions.")
        for name, value in given.items():
            if name != "right_padding" or value is not None:
                self._set(name, check.per_axis(value, name, rank, 0 if "padding" in name else 1))
        if self.right_padding == self.padding:
            self._set("right_padding", None)

    @property
    def spatial_dim(self) -> int:
        """The number of spatial dimensions: 1, 2 or 3."""
        return len(self.input)

    @property
    def kernel_layout(self) -> str:
        """The input layout that CK's kernel sees. MIOpen transposes NCHW tensors first."""
        return f"N{self.layout[2:]}GC" if self.layout.startswith("NC") else self.layout

    @property
    def output(self) -> tuple[int, ...]:
        """The spatial size of the forward convolution's output."""
        return tuple(axis.output for axis in axes_of(self))

    @property
    def gemm_shape(self) -> tuple[int, int, int]:
        """M, N and K of the GEMM that CK runs for each group.

        Strided backward data takes several GEMMs of one M and N. This is the one with the most K.
        """
        c, k = self.in_channels // self.groups, self.out_channels // self.groups
        return implicit_gemm(self.direction, self.batch, c, k, axes_of(self))

    @property
    def flop(self) -> int:
        """As ckProfiler counts them: the same in every direction."""
        return 2 * self.batch * prod(self.output) * elements_of(self)[1]

    @property
    def bytes(self) -> int:
        """The sizes of the three tensors together."""
        return self._bytes(elements_of(self))


@dataclass(frozen=True, repr=False)
class GemmSpec(_Typed):
    m: int
    n: int
    k: int
    data_type: DataType = DataType.FP16
    layout: str = "RCR"
    _: KW_ONLY
    weight_type: DataType | None = None
    output_type: DataType | None = None
    compute_type: DataType | None = None
    batch: int = 1
    strides: tuple[int, ...] | None = None
    variant: str | None = None

    if TYPE_CHECKING:

        def __init__(
            self, m: int, n: int, k: int, data_type: str = "fp16", layout: str = "RCR", **more: Any
        ) -> None: ...

    def __post_init__(self) -> None:
        for name in ("m", "n", "k", "batch"):
            self._set(name, check.whole(getattr(self, name), name))
        self._settle_types()
        self._set("layout", check.gemm_layout(self.layout))
        if self.variant is not None and str(self.variant) not in GEMM_VARIANTS:
            raise unknown("variant", self.variant, GEMM_VARIANTS)
        if self.strides is not None:
            given = check.listed(self.strides) or ()
            if len(given) != 3:
                raise InputError("strides must be three numbers: those of A, B and C.")
            rows = zip(given, "ABC", packed_strides(self), strict=True)
            strides = tuple(check.whole(s, f"The stride of {name}", low) for s, name, low in rows)
            self._set("strides", None if strides == packed_strides(self) else strides)

    @property
    def kernel_layout(self) -> str:
        """The layout that CK's kernel sees, which for a GEMM is `layout`."""
        return self.layout

    @property
    def gemm_shape(self) -> tuple[int, int, int]:
        """M, N and K."""
        return self.m, self.n, self.k

    @property
    def flop(self) -> int:
        """Two for each multiplication, over the whole batch."""
        return 2 * self.batch * self.m * self.n * self.k

    @property
    def bytes(self) -> int:
        """The sizes of A, B and C together. Scales are not counted."""
        return self.batch * self._bytes((self.m * self.k, self.k * self.n, self.m * self.n))


Spec = ConvSpec | GemmSpec


def _usual_output(p: _Typed) -> DataType:
    narrow = isinstance(p, GemmSpec) and p.data_type in ("fp8", "bf8", "fp4")
    return DataType.BF16 if narrow else p.data_type


def types_of(p: _Typed) -> tuple[DataType, DataType, DataType]:
    """The types of the input, weights and output, or of A, B and C."""
    return p.data_type, p.weight_type or p.data_type, p.output_type or _usual_output(p)


def weight_layout_of(p: ConvSpec) -> str:
    """The layout of the weights that the kernel sees."""
    return p.weight_layout or check.weight_layouts(p.kernel_layout, p.spatial_dim)[0]


def axes_of(p: ConvSpec) -> list[Axis]:
    sizes = p.input, p.filter, p.stride, p.dilation, p.padding, p.right_padding or p.padding
    return [Axis(*each) for each in zip(*sizes, strict=True)]


def conv_of(batch: int, c: int, k: int, axes: Sequence[Axis], **more: Any) -> ConvSpec:
    """The inverse of `axes_of`. `c` and `k` are totals over the groups."""
    size, window, stride, gap, left, right, _ = zip(*(vars(a).values() for a in axes), strict=True)
    return ConvSpec(batch, c, k, size, window, stride, left, gap, right_padding=right, **more)


def runs_in_miopen(p: ConvSpec) -> bool:
    return p.via_miopen or p.layout.startswith("NC")


def kernel_axes(p: ConvSpec) -> list[Axis]:
    """The axes that CK is asked about."""
    return [*map(adjusted, axes_of(p))] if runs_in_miopen(p) else axes_of(p)


def pointwise_once_adjusted(p: ConvSpec) -> bool:
    """Whether MIOpen's adjustments open the problem to the Filter1x1Stride1Pad0 instances."""
    if max(p.filter) > 1 or max(p.stride) == 1:
        return False
    return all((a.stride, a.left, a.right) == (1, 0, 0) for a in map(adjusted, axes_of(p)))


def elements_of(p: ConvSpec) -> list[int]:
    """How many elements the input, the weights and the output have."""
    c, k = p.in_channels // p.groups, p.out_channels // p.groups
    return tensor_elements(p.batch, p.groups, c, k, axes_of(p))


def packed_strides(p: GemmSpec) -> tuple[int, ...]:
    """The leading dimensions of A, B and C with no gap between rows."""
    shapes = (p.m, p.k), (p.k, p.n), (p.m, p.n)
    return tuple(shape[major == "R"] for shape, major in zip(shapes, p.layout, strict=True))
