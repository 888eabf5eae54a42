"""Problems: a convolution, a GEMM, or one stage of a mixture-of-experts layer.

Each class checks its fields and stores them in one spelling. Every member of a class is public, so
what only this package needs is a function below the classes. The grammars of commands and keys are
in `formats/`, and the `to_*` methods import them when they are called.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from math import ceil, prod
from typing import TYPE_CHECKING, Any

from ck_explorer.io.errors import InputError, unknown
from ck_explorer.model import problem_fields as check
from ck_explorer.model.conv_geometry import Axis, adjusted, implicit_gemm, tensor_elements
from ck_explorer.model.enums import DataType, Direction

Sizes = int | Sequence[int]
GEMM_VARIANTS = ("rowwise", "bpreshuffle", "blockscale", "blockscale_bpreshuffle")
#: These are the members of aiter's `QuantType` and `ActivationType`, in lower case.
MOE_VARIANTS = (
    *("per_tensor", "per_token", "per_1x32", "per_1x128"),
    *("per_128x128", "per_256x128", "per_1024x128"),
)
MOE_ACTIVATIONS = ("silu", "gelu", "swiglu", "situv2", "no")


class _ProblemBase:
    """What all problems do with their data types and their text.

    A type that only repeats its default is stored as None, so that equal problems compare equal
    and `dataclasses.replace(problem, data_type=...)` changes every tensor.
    """

    data_type: DataType
    weight_type: DataType | None
    output_type: DataType | None
    compute_type: DataType | None

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _normalize_types(self) -> None:
        self._set("data_type", check.element_type(self.data_type, "data_type"))
        if self.data_type == DataType.TF32:
            self._set("data_type", DataType.FP32)
            self._set("compute_type", DataType.TF32)
        for name in ("weight_type", "output_type", "compute_type"):
            given = getattr(self, name)
            if given is not None:
                default = _default_output(self) if name == "output_type" else self.data_type
                parsed = check.element_type(given, name)
                self._set(name, None if parsed == default else parsed)

    def _bytes(self, elements: Sequence[int]) -> int:
        widths = [int(check.ELEMENT_BYTES[kind] * 8) for kind in types_of(self)]
        return ceil(sum(count * bits for count, bits in zip(elements, widths, strict=True)) / 8)

    def _stated_fields(self) -> dict[str, object]:
        """Return the fields that the text of this problem spells out."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def _as_words(self, operation: str) -> str:
        words = [operation]
        for name, value in self._stated_fields().items():
            text = "x".join(map(str, value)) if isinstance(value, tuple) else value
            words.append(f"{name}={text}")
        return " ".join(words)

    def __repr__(self) -> str:
        arguments = []
        for name, value in self._stated_fields().items():
            plain = str(value) if isinstance(value, str) else value
            arguments.append(f"{name}={plain!r}")
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True, repr=False, eq=False)
class ConvProblem(_ProblemBase):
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
        The layout of the user's tensors: `NHWGC` (or `NHWC`), `NCHW`, which MIOpen transposes, or
        CK's own `GNHWC`, `NGCHW` and `GNCHW`.
    direction : str
        `forward`, `backward_data` or `backward_weight`.
    weight_layout : str, optional
        `GKCYX` for channels-first weights with `NGCHW`.
    via_miopen : bool
        Whether MIOpen runs it, and so adjusts its stride, dilation and right padding for CK. It is
        implied by `NCHW`, and set by MIOpen's commands and keys. Two problems that differ only in
        it are equal unless those adjustments can change which instances run.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> stem = ckx.ConvProblem(64, 3, 64, (224, 224), 7, stride=2, padding=3, right_padding=2)
    >>> stem.output, stem.gemm_shape
    ((112, 112), (802816, 64, 147))
    """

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
    via_miopen: bool = False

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
            *,
            weight_type: str | None = None,
            output_type: str | None = None,
            compute_type: str | None = None,
            weight_layout: str | None = None,
            via_miopen: bool = False,
        ) -> None: ...

    def __post_init__(self) -> None:
        for name in ("batch", "in_channels", "out_channels", "groups"):
            self._set(name, check.whole(getattr(self, name), name))
        self._set("via_miopen", check.truth(self.via_miopen, "via_miopen"))
        self._normalize_axes()
        self._normalize_types()
        self._set("direction", check.direction(self.direction))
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

    def _normalize_axes(self) -> None:
        """Make each size a tuple. The first one that is a list fixes the number of dimensions."""
        names = ("input", "filter", "stride", "dilation", "padding", "right_padding")
        given: dict[str, object] = {}
        rank = None
        for name in names:
            items = check.listed(getattr(self, name))
            given[name] = getattr(self, name) if items is None else items
            if rank is None and items is not None:
                rank = len(items)
                if not 1 <= rank <= 3:
                    raise InputError(
                        f"{name} has {rank} values; a convolution has 1 to 3 dimensions."
                    )
        if rank is None:
            rank = check.layout_rank(self.layout)
        if given["right_padding"] is None:
            del given["right_padding"]
        for name, value in given.items():
            least = 0 if name.endswith("padding") else 1
            self._set(name, check.per_axis(value, name, rank, least))
        if self.right_padding == self.padding:
            self._set("right_padding", None)

    @property
    def spatial_dim(self) -> int:
        """The number of spatial dimensions: 1, 2 or 3."""
        return len(self.input)

    @property
    def kernel_layout(self) -> str:
        """The input layout that CK's kernel sees. MIOpen transposes NCHW tensors first."""
        return check.kernel_layout(self.layout)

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
        """The operations as ckProfiler counts them, which is the same in every direction."""
        _, weights, _ = elements_of(self)
        return 2 * self.batch * prod(self.output) * weights

    @property
    def bytes(self) -> int:
        """The sizes of the three tensors together."""
        return self._bytes(elements_of(self))

    def to_miopen_driver(self) -> str:
        """Write the MIOpenDriver command that times this problem.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.ConvProblem(8, 64, 32, 56, 3, layout="NCHW").to_miopen_driver()[:44]
        'MIOpenDriver convfp16 -n 8 -c 64 -H 56 -W 56'
        """
        from ck_explorer.formats import miopen_driver

        return miopen_driver.write(self)

    def to_ckprofiler(self, split_k: int | None = 1) -> str:
        """Write the ckProfiler command that times every instance on it, in the kernel's layout.

        Parameters
        ----------
        split_k : int or None
            Builds of 2024 and before take no split-K for backward data: pass None for them.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.ConvProblem(8, 64, 32, 56, 3).to_ckprofiler()
        'ckProfiler grouped_conv_fwd 1 1 0 0 1 0 1 2 1 8 32 64 3 3 56 56 1 1 1 1 0 0 0 0'
        """
        from ck_explorer.formats import ckprofiler

        return ckprofiler.write(self, split_k)

    def to_find_db_key(self) -> str:
        """Write its key in MIOpen's find-db.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.ConvProblem(8, 64, 32, 56, 3, layout="NCHW").to_find_db_key()
        '64-56-56-3x3-32-54-54-8-0x0-1x1-1x1-0-NCHW-FP16-F'
        """
        from ck_explorer.formats import miopen_keys

        return miopen_keys.find_key(self)

    def to_perf_db_key(self) -> str:
        """Write its key in MIOpen's perf-db.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.ConvProblem(8, 64, 32, 56, 3).to_perf_db_key()
        '2x64x56x56x1x3x3x1x32x8x0x0x0x1x1x0x1x1x0x0x1xNHWCxFP16xF'
        """
        from ck_explorer.formats import miopen_keys

        return miopen_keys.perf_key(self)

    def _stated_fields(self) -> dict[str, object]:
        stated = super()._stated_fields()
        if not self.via_miopen:
            del stated["via_miopen"]
        return stated

    def __str__(self) -> str:
        """Write text that `parse_problem` reads back: the find-db key where there is one."""
        # A key is read back as MIOpen's problem, which must be equal to this one.
        if runs_in_miopen(self) or not _adjustments_matter(self):
            with suppress(InputError):
                return self.to_find_db_key()
        return self._as_words("conv")

    def _fields_but_via_miopen(self) -> tuple[object, ...]:
        sizes = self.batch, self.in_channels, self.out_channels, self.groups
        axes = self.input, self.filter, self.stride, self.dilation, self.padding, self.right_padding
        types = self.data_type, self.weight_type, self.output_type, self.compute_type
        return sizes, axes, types, self.layout, self.weight_layout, self.direction

    def __hash__(self) -> int:
        return hash(self._fields_but_via_miopen())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConvProblem):
            return NotImplemented
        if self._fields_but_via_miopen() != other._fields_but_via_miopen():
            return False
        return runs_in_miopen(self) == runs_in_miopen(other) or not _adjustments_matter(self)


@dataclass(frozen=True, repr=False)
class GemmProblem(_ProblemBase):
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
    >>> import ck_explorer as ckx
    >>> ckx.GemmProblem(32, 512, 7168, "fp8").flop
    234881024
    """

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
            self,
            m: int,
            n: int,
            k: int,
            data_type: str = "fp16",
            layout: str = "RCR",
            *,
            weight_type: str | None = None,
            output_type: str | None = None,
            compute_type: str | None = None,
            batch: int = 1,
            strides: Sequence[int] | None = None,
            variant: str | None = None,
        ) -> None: ...

    def __post_init__(self) -> None:
        for name in ("m", "n", "k", "batch"):
            self._set(name, check.whole(getattr(self, name), name))
        self._normalize_types()
        self._set("layout", check.gemm_layout(self.layout))
        if self.variant is not None:
            self._set("variant", check.choice(self.variant, "variant", GEMM_VARIANTS))
        if self.strides is not None:
            self._normalize_strides()

    def _normalize_strides(self) -> None:
        given = check.listed(self.strides) or ()
        if len(given) != 3:
            raise InputError("strides must be three numbers: those of A, B and C.")
        packed = packed_strides(self)
        strides = tuple(
            check.whole(stride, f"The stride of {matrix}", least)
            for stride, matrix, least in zip(given, "ABC", packed, strict=True)
        )
        self._set("strides", None if strides == packed else strides)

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
        """Two operations for each multiplication, over the whole batch."""
        return 2 * self.batch * self.m * self.n * self.k

    @property
    def bytes(self) -> int:
        """The sizes of A, B and C together. Scales are not counted."""
        return self.batch * self._bytes((self.m * self.k, self.k * self.n, self.m * self.n))

    def to_ckprofiler(self, split_k: int = 1) -> str:
        """Write the ckProfiler command that times every instance on it.

        Parameters
        ----------
        split_k : int
            ckProfiler's KBatch.

        Returns
        -------
        str

        Examples
        --------
        >>> import ck_explorer as ckx
        >>> ckx.GemmProblem(32, 512, 7168, "fp8").to_ckprofiler()
        'ckProfiler gemm_universal 7 1 0 1 0 1 32 512 7168 7168 7168 512 1'
        """
        from ck_explorer.formats import ckprofiler

        return ckprofiler.write(self, split_k)

    def _stated_fields(self) -> dict[str, object]:
        stated = super()._stated_fields()
        if self.batch == 1:
            del stated["batch"]
        return stated

    def __str__(self) -> str:
        """Write text that `parse_problem` reads back."""
        return self._as_words("gemm")


@dataclass(frozen=True, repr=False)
class MoeProblem(_ProblemBase):
    """One stage of a mixture-of-experts layer, with the sizes under aiter's names.

    Each token goes to `topk` experts. Stage 1 projects it from `model_dim` to `inter_dim` and
    applies the activation. Stage 2 projects it back.

    Parameters
    ----------
    token, model_dim, inter_dim, expert, topk : int
        The number of tokens, the two widths, the number of experts, and the experts of one token.
    stage : int
        1 or 2.
    data_type, weight_type, output_type : str
        aiter's `q_dtype_a`, `q_dtype_w` and `dtype`. The weights default to `data_type`, and so
        does the output, except that it is bf16 for inputs of 8 bits or fewer.
    variant : str, optional
        How inputs are quantized (aiter's `q_type`), such as per_tensor, per_token or per_1x128.
    activation : str
        Such as silu, gelu or swiglu.
    use_g1u1 : bool
        Whether stage 1 has a gate beside its up projection, which doubles its weights.
    doweight_stage1 : bool
        Whether stage 1, rather than stage 2, multiplies by the router's weights.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> ckx.MoeProblem(64, 4096, 512, 288, 8, stage=1, data_type="fp8").gemm_shape
    (512, 1024, 4096)
    """

    token: int
    model_dim: int
    inter_dim: int
    expert: int
    topk: int
    stage: int
    data_type: DataType = DataType.BF16
    _: KW_ONLY
    weight_type: DataType | None = None
    output_type: DataType | None = None
    variant: str | None = None
    activation: str = "silu"
    use_g1u1: bool = True
    doweight_stage1: bool = False

    # Every MoE kernel of aiter takes row-major tokens and column-major weights, as they are typed.
    layout = "RCR"
    kernel_layout = "RCR"
    compute_type = None

    if TYPE_CHECKING:

        def __init__(
            self,
            token: int,
            model_dim: int,
            inter_dim: int,
            expert: int,
            topk: int,
            stage: int,
            data_type: str = "bf16",
            *,
            weight_type: str | None = None,
            output_type: str | None = None,
            variant: str | None = None,
            activation: str = "silu",
            use_g1u1: bool = True,
            doweight_stage1: bool = False,
        ) -> None: ...

    def __post_init__(self) -> None:
        for name in ("token", "model_dim", "inter_dim", "expert", "topk", "stage"):
            self._set(name, check.whole(getattr(self, name), name))
        if self.stage > 2:
            raise unknown("stage", self.stage, (1, 2))
        if self.topk > self.expert:
            raise InputError(f"topk is {self.topk}, but there are only {self.expert} experts.")
        self._normalize_types()
        if self.compute_type is not None:
            raise InputError("data_type is tf32, in which no MoE kernel computes.")
        if self.variant is not None:
            self._set("variant", check.choice(self.variant, "variant", MOE_VARIANTS))
        self._set("activation", check.choice(self.activation, "activation", MOE_ACTIVATIONS))
        for name in ("use_g1u1", "doweight_stage1"):
            self._set(name, check.truth(getattr(self, name), name))

    @property
    def gemm_shape(self) -> tuple[int, int, int]:
        """M, N and K of the stage as one GEMM. The router shares M out among the experts."""
        rows = self.token * self.topk
        if self.stage == 2:
            return rows, self.model_dim, self.inter_dim
        projections = 2 if self.use_g1u1 else 1
        return rows, projections * self.inter_dim, self.model_dim

    @property
    def flop(self) -> int:
        """Two operations for each multiplication of this stage."""
        return 2 * prod(self.gemm_shape)

    @property
    def bytes(self) -> int:
        """The stage's input and output, and the weights of as many experts as the tokens can reach.

        Scales are not counted.
        """
        rows, n, k = self.gemm_shape
        weights = min(self.expert, rows) * n * k
        wide, narrow = self.token * self.model_dim, rows * self.inter_dim
        if self.stage == 1:
            return self._bytes((wide, weights, narrow))
        return self._bytes((narrow, weights, wide))

    def _stated_fields(self) -> dict[str, object]:
        stated = super()._stated_fields()
        if self.use_g1u1:
            del stated["use_g1u1"]
        if not self.doweight_stage1:
            del stated["doweight_stage1"]
        return stated

    def __str__(self) -> str:
        """Write text that `parse_problem` reads back."""
        return self._as_words("moe")


Problem = ConvProblem | GemmProblem | MoeProblem


def _default_output(problem: _ProblemBase) -> DataType:
    if isinstance(problem, GemmProblem) and problem.data_type in ("fp8", "bf8", "fp4"):
        return DataType.BF16
    if isinstance(problem, MoeProblem) and check.ELEMENT_BYTES[problem.data_type] <= 1:
        return DataType.BF16
    return problem.data_type


def types_of(problem: _ProblemBase) -> tuple[DataType, DataType, DataType]:
    """Return the types of the input, weights and output, or of A, B and C."""
    weight_type = problem.weight_type or problem.data_type
    return problem.data_type, weight_type, problem.output_type or _default_output(problem)


def weight_layout_of(problem: ConvProblem) -> str:
    """Return the layout of the weights that the kernel sees."""
    usual, *_ = check.weight_layouts(problem.kernel_layout, problem.spatial_dim)
    return problem.weight_layout or usual


def axes_of(problem: ConvProblem) -> list[Axis[int]]:
    """Return the sizes of each spatial dimension, as the user states them."""
    right = problem.right_padding or problem.padding
    sizes = problem.input, problem.filter, problem.stride, problem.dilation, problem.padding, right
    return list(_axes(sizes))


@lru_cache(maxsize=4096)
def _axes(sizes: tuple[tuple[int, ...], ...]) -> tuple[Axis[int], ...]:
    """Make axes once for the many problems that differ only in batch, channels or direction."""
    return tuple(map(Axis, *sizes))


def conv_of(batch: int, c: int, k: int, axes: Sequence[Axis[int]], **more: Any) -> ConvProblem:
    """Make the convolution that has these axes. `c` and `k` are totals over the groups."""
    return ConvProblem(
        batch,
        c,
        k,
        input=[axis.input for axis in axes],
        filter=[axis.filter for axis in axes],
        stride=[axis.stride for axis in axes],
        padding=[axis.left for axis in axes],
        dilation=[axis.dilation for axis in axes],
        right_padding=[axis.right for axis in axes],
        **more,
    )


def runs_in_miopen(problem: ConvProblem) -> bool:
    return problem.via_miopen or problem.layout.startswith("NC")


def kernel_axes(problem: ConvProblem) -> list[Axis[int]]:
    """Return the axes that CK is asked about, which MIOpen may have adjusted."""
    axes = axes_of(problem)
    return [adjusted(axis) for axis in axes] if runs_in_miopen(problem) else axes


def _adjustments_matter(problem: ConvProblem) -> bool:
    """Tell whether MIOpen's adjustments change anything that CK's checks look at.

    The checks ask whether an axis is padded at all, whether a 1x1 filter has stride 1, and into
    which GEMMs a stride splits backward data.
    """
    if pointwise_once_adjusted(problem):
        return True
    for axis in axes_of(problem):
        changed = adjusted(axis)
        if axis.left == 0 and (changed.right == 0) != (axis.right == 0):
            return True
        if problem.direction == Direction.BACKWARD_DATA and (
            changed.phases != axis.phases or changed.phase_length != axis.phase_length
        ):
            return True
    return False


def pointwise_once_adjusted(problem: ConvProblem) -> bool:
    """Tell whether MIOpen's adjustments open the problem to the Filter1x1Stride1Pad0 instances."""
    if max(problem.filter) > 1 or max(problem.stride) == 1:
        return False
    axes = map(adjusted, axes_of(problem))
    return all((axis.stride, axis.left, axis.right) == (1, 0, 0) for axis in axes)


def elements_of(problem: ConvProblem) -> list[int]:
    """Count the elements of the input, the weights and the output."""
    c, k = problem.in_channels // problem.groups, problem.out_channels // problem.groups
    return tensor_elements(problem.batch, problem.groups, c, k, axes_of(problem))


def packed_strides(problem: GemmProblem) -> tuple[int, ...]:
    """Return the leading dimensions of A, B and C with no gap between rows."""
    m, n, k = problem.gemm_shape
    return tuple(
        columns if major == "R" else rows
        for (rows, columns), major in zip(((m, k), (k, n), (m, n)), problem.layout, strict=True)
    )
