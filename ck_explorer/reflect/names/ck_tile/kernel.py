"""What is known of a kernel that only its name, instance string or symbol describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ck_explorer.io.wording import counted
from ck_explorer.model.enums import Direction
from ck_explorer.reflect.families import family_of
from ck_explorer.reflect.instance import Field
from ck_explorer.reflect.names.name_formats import LABELS
from ck_explorer.reflect.spelling import Arg, elements

#: The value of `pipeline_kind` for a CK Tile pipeline, whose versions are its own.
_TILE_PIPELINE = "ck_tile"
_BLOCK_TILE = ("MPerBlock", "NPerBlock", "KPerBlock")

#: The title and the kernel class of each kind. A class stands for the first kind that has it.
KINDS = {
    "fmha_fwd": ("FMHA forward", "FmhaFwdKernel"),
    "fmha_fwd_v3": ("FMHA forward", "FmhaFwdV3Kernel"),
    "fmha_fwd_splitkv": ("FMHA forward with split KV", "FmhaFwdSplitKVKernel"),
    "fmha_fwd_splitkv_combine": ("FMHA split-KV combine", "FmhaFwdSplitKVCombineKernel"),
    "fmha_fwd_appendkv": ("FMHA KV-cache append", "FmhaFwdAppendKVKernel"),
    "fmha_fwd_pagedkv": ("FMHA forward with paged KV", "FmhaFwdPagedKVKernel"),
    "fmha_batch_prefill": ("FMHA batch prefill", "FmhaBatchPrefillWithPagedKVCacheKernel"),
    "fmha_bwd": ("FMHA backward", "FmhaBwdDQDKDVKernel"),
    "fmha_bwd_dot_do_o": ("FMHA backward dO-O product", "FmhaBwdOGradDotOKernel"),
    "fmha_bwd_convert_dq": ("FMHA backward dQ conversion", "FmhaBwdConvertQGradKernel"),
    "rmsnorm2d_fwd": ("RMSNorm forward", "Rmsnorm2dFwd"),
    "layernorm2d_fwd": ("LayerNorm forward", "Layernorm2dFwd"),
    "grouped_conv_forward": ("", "GroupedConvolutionForwardKernel"),
    "grouped_conv_backward_data": ("", "GroupedConvolutionBackwardDataKernel"),
    "grouped_conv_backward_weight": ("", "GroupedConvolutionBackwardWeightKernel"),
    "gemm": ("GEMM", "GemmKernel"),
    "gemm_multi_d": ("GEMM with D tensors", "GemmKernelMultiD"),
    "gemm_multi_abd": ("GEMM with several A, B and D tensors", "GemmKernelMultiABD"),
    "gemm_preshuffle": ("GEMM with preshuffled B", "GemmKernel"),
    "gemm_streamk": ("Stream-K GEMM", "StreamKKernel"),
    "gemm_quant": ("Quantized GEMM", "QuantGemmKernel"),
    "gemm_mx": ("Microscaled GEMM", "MXGemmKernel"),
    "gemm_blockscale": ("Block-scaled GEMM", "QuantGemmKernel"),
    "batched_gemm": ("Batched GEMM", "BatchedGemmKernel"),
    "grouped_gemm": ("Grouped GEMM", "GroupedGemmKernel"),
    "flatmm": ("GEMM with preshuffled B", "FlatmmKernel"),
    "gemm_bpreshuffle": ("GEMM with preshuffled B", "FlatmmKernel"),
    "mx_flatmm": ("Microscaled GEMM with preshuffled B", "MXFlatmmKernel"),
    "mixed_prec_flatmm": ("Mixed-precision GEMM with preshuffled B", "F16xMXF4FlatmmKernel"),
    "grouped_gemm_quant": ("Grouped quantized GEMM", "QuantGroupedGemmKernel"),
    "moe_sorting": ("MoE sorting", "MoeSortingKernel"),
    "grouped_flatmm": ("Grouped GEMM with preshuffled B", "GroupedFlatmmKernel"),
    "moe_flatmm": ("MoE GEMM", "MoeFlatmmKernel"),
}
#: Classes of the same kind as another, by how they begin.
_KIN = {"UniversalGemmKernel": "GemmKernel", "MoeSorting": "MoeSortingKernel"}
_ROWS, _KEYS, _STEP, _WIDTH = "query rows", "key rows", "QK step", "columns of V"
_HEADS = ("QK head width", "V head width")
#: What each entry of a `BlockTile` is, by the kernel's kind and their number.
_AXES = {
    ("fmha", 6): (_ROWS, _KEYS, _STEP, _WIDTH, "PV step", _HEADS[0]),
    ("fmha_bwd", 9): (_ROWS, _KEYS, _STEP, "dV step", "dP step", "dK step", "dQ step", *_HEADS),
    ("fmha_fwd_appendkv", 4): (_ROWS, _KEYS, *_HEADS),
    ("fmha_fwd_splitkv_combine", 1): (_WIDTH,),
    ("fmha_fwd_splitkv_combine", 2): (_ROWS, _WIDTH),
    ("fmha_bwd_dot_do_o", 1): (_ROWS,),
    ("fmha_bwd_convert_dq", 1): (_ROWS,),
    ("fmha_bwd_convert_dq", 2): (_ROWS, _KEYS),
    ("2d", 2): ("rows", "columns"),
}
_AS_GEMM = ((_ROWS, "rows"), (_KEYS, "columns"), (_STEP, _STEP))
#: A, B and E stand for the tensors of the GEMM.
_ROLES = {label: role for role, label in LABELS.items()} | {
    "MWarpTile": "warp_m",
    "NWarpTile": "warp_n",
    "PipelineName": "block_version",
    "Scheduler": "block_scheduler",
    "VectorSizeA": "vector_a",
    "VectorSizeB": "vector_b",
    "VectorSizeC": "vector_c",
    "InVectorSize": "vector_a",
    "WeiVectorSize": "vector_b",
    "OutVectorSize": "vector_c",
    "BlockSize": "block_size",
    "InLayout": "input_layout",
    "WeiLayout": "weight_layout",
    "OutLayout": "output_layout",
    "DsLayout": "d_layouts",
    "DsDataType": "d_types",
    "AccDataType": "accumulator_type",
    "OutDataType": "output_type",
    "ADataType": "{A}_type",
    "BDataType": "{B}_type",
    "EDataType": "{E}_type",
    "Epilogue.ODataType": "{E}_type",
    "CDEElementwiseOperation": "{E}_op",
}
#: In a convolution these are of the matrices, and not of its tensors.
_GEMM_ROLES = {"ALayout": "input_layout", "BLayout": "weight_layout", "CLayout": "output_layout"}
_TENSORS: dict[Direction | None, dict[str, str]] = {
    Direction.BACKWARD_DATA: {"A": "output", "B": "weight", "E": "input"},
    Direction.BACKWARD_WEIGHT: {"A": "output", "B": "input", "E": "weight"},
}
_FORWARD = {"A": "input", "B": "weight", "E": "output"}


@dataclass(frozen=True, eq=False)
class TileKernel:
    """A kernel of CK Tile, with the fields that its text states."""

    #: A key of `KINDS`, or else the kernel's class.
    kind: str
    template: str
    #: By CK's names, in the order of the text.
    values: Mapping[str, Arg]
    #: What could not be labelled, by where it stands.
    unknown: Mapping[str, str]
    #: Sentences on why not, and on what the text leaves open.
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """What it is. This is empty for a convolution, whose traits give its title."""
        return KINDS[self.kind][0] if self.kind in KINDS else "CK Tile"

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(
            Field(name, value, roles_in(self.template, name)) for name, value in self.values.items()
        )

    @property
    def by_role(self) -> dict[str, Arg]:
        known = {role: one.value for one in self.fields for role in one.roles}
        return known | {"pipeline_kind": _TILE_PIPELINE} if known else {}

    @property
    def tile(self) -> tuple[int, ...]:
        """The whole block tile, such as attention's six numbers. Empty if it is not stated."""
        whole = self.values.get("BlockTile")
        sizes = elements(whole) if whole else [self.values.get(name) for name in _BLOCK_TILE]
        numbers = tuple(size for size in sizes if isinstance(size, int))
        return numbers if len(numbers) == len(sizes) else ()

    @property
    def axes(self) -> tuple[str, ...]:
        """What each entry of its `BlockTile` is. Empty where that is not known."""
        count = len(self.tile) if "BlockTile" in self.values else 0
        family = "fmha" if "fmha" in self.kind.lower() else "2d"
        return _AXES.get((self.kind, count)) or _AXES.get((family, count), ())

    @property
    def gemm_tile(self) -> tuple[int | None, ...]:
        """M, N and K of its tile. Attention's are those of QK; a norm has rows and columns."""
        if "BlockTile" not in self.values:
            sizes = (self.values.get(name) for name in _BLOCK_TILE)
            return tuple(size if isinstance(size, int) else None for size in sizes)
        by_axis = dict(zip(self.axes, self.tile, strict=False))
        return tuple(by_axis.get(a) or by_axis.get(b) for a, b in _AS_GEMM)


def unknown_note(words: Sequence[str]) -> str:
    return f"The name has {counted(len(words), 'unknown field')}: {', '.join(words)}."


def with_unknown(
    kind: str, template: str, values: Mapping[str, Arg], words: Sequence[str]
) -> TileKernel:
    """Make a kernel whose name or string has these `words` with no label."""
    unknown = {f"Unknown field {at}": text for at, text in enumerate(words, 1)}
    return TileKernel(kind, template, values, unknown, (unknown_note(words),) if words else ())


def kind_of(template: str) -> str:
    """Return the key of `KINDS` for a kernel class, or else the class itself."""
    template = next((name for start, name in _KIN.items() if template.startswith(start)), template)
    return next((kind for kind, (_, name) in KINDS.items() if name == template), template)


def roles_in(template: str, name: str) -> tuple[str, ...]:
    """Give a field the role of classic CK's parameter. Only GEMMs and convolutions have roles."""
    family = family_of(template)
    role = _ROLES.get(name)
    if role is None and family.operation == "gemm":
        role = _GEMM_ROLES.get(name)
    if not role or family.operation not in ("gemm", "conv"):
        return ()
    return (role.format(**_TENSORS.get(family.direction, _FORWARD)),)
