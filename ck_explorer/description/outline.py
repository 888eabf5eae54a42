"""A kernel's traits to its tree. For the convolutions that CK describes, the lines are CK's."""

import re
from enum import Enum

from ck_explorer.description import tile_outline
from ck_explorer.description.blocking import compiled_figures, lds_use, wave_grid
from ck_explorer.description.kernel import DescribedKernel, shown, shown_field
from ck_explorer.description.tree import Node
from ck_explorer.model.enums import DataType, source_member
from ck_explorer.model.traits import ConvTraits, GemmTraits, InputTransfer
from ck_explorer.reflect.instance import Field
from ck_explorer.reflect.spelling import decompose, elements

_TENSORS = ("input", "weight", "output")
_TITLES = {
    "reduce": "reduction",
    "batchnorm": "batch normalization",
    "pool": "pooling",
    "image_to_column": "image and column conversion",
    "elementwise": "element-wise operation",
    "contraction": "tensor contraction",
    "gemm_softmax_gemm": "GEMM, softmax and GEMM",
    "gemm_gemm": "two chained GEMMs",
    "grouped_gemm": "grouped GEMM",
    "batched_gemm": "batched GEMM",
    "gemm_reduce": "GEMM with reductions",
    "gemm_layernorm": "GEMM with layer normalization",
    "gemm_scaled": "scaled GEMM",
    "gemm_splitk": "split-K GEMM",
    "gemm_streamk": "stream-K GEMM",
    "moe": "MoE GEMM",
    "other": "device operation",
}
_OPERATIONS = {
    "TanH": "TANH",
    "ScaleAddScaleAddRelu": "SCALEADD_SCALEADD_RELU",
    "BiasNormalizeInInferClamp": "BIAS_BNORM_CLAMP",
}
#: CK reports a strided layout as the packed one with the same order of axes.
_STRIDED = re.compile(r"G_N[DH]*W_[CK]|G_K_[ZY]*X_C")
_CK_DESCRIBES = re.compile(r"DeviceGroupedConv(?!.*(Dl|Explicit|V3_Large_Tensor))")
_SIGNATURE = re.compile(r"Type(Tuple|[AB])?$|[Ll]ayout$|Operations?$|Op(Id)?$|^Rank$|^N\w*Dim")


def brief(kernel: DescribedKernel) -> str:
    """Say what a kernel is in a few words, as CK's `brief()` does."""
    if kernel.title:
        return kernel.title
    traits, family = kernel.traits, kernel.family
    if isinstance(traits, ConvTraits):
        dimensions = f"{traits.spatial_dim}D " if traits.spatial_dim else ""
        return f"{dimensions}{traits.direction.replace('_', ' ').title()} convolution"
    title = _TITLES.get(family.name, "GEMM" if family.operation == "gemm" else family.name)
    return title[0].upper() + title[1:]


def outline(kernel: DescribedKernel) -> Node:
    """Build the whole tree. Each of the kernel's arguments stands behind at least one line."""
    title = re.sub(r"\b(?!and|with|d[A-Z])[a-z]", lambda letter: letter[0].upper(), brief(kernel))
    root = Node(f"{title} Kernel")
    signature, algorithm = root.add("Signature"), root.add("Algorithm")
    writer = _TreeBuilder(kernel)
    if kernel.traits:
        writer.signature(signature, kernel.traits)
        writer.algorithm(algorithm, kernel.traits)
    if kernel.tile_kernel:
        tile_outline.add_triples(algorithm, kernel.fields)
        tile_outline.add_fields(root, kernel.tile_kernel, _unplaced(kernel, root))
    else:
        writer.others(root, signature, algorithm)
    _add_compiled_figures(root, kernel)
    _prune(root)
    return root


def _add_compiled_figures(root: Node, kernel: DescribedKernel) -> None:
    """Add a branch for each target. A figure says nothing of a GPU with another target."""
    for figures in compiled_figures(kernel):
        branch = root.add(f"Compiled for {figures.target}", extra=True)
        branch.remark = figures.origin
        for label, value, meaning in (
            ("Vector registers", figures.vgprs, "VGPRs of a thread, with its AGPRs."),
            ("Accumulation registers", figures.agprs, "AGPRs of a thread."),
            ("Scalar registers", figures.sgprs, "SGPRs of a wave."),
            (
                "Spilled vector registers",
                figures.vgpr_spills,
                "A spilled VGPR is kept in slow memory.",
            ),
            ("Spilled scalar registers", figures.sgpr_spills, "A spilled SGPR is kept in a VGPR."),
            ("Scratch bytes", figures.scratch_bytes, "The private memory of a thread."),
            ("Occupancy", figures.waves_per_simd, "The waves that a SIMD holds at once."),
        ):
            if value is not None:
                branch.add(label, f"{value:,}").remark = meaning


def _unplaced(kernel: DescribedKernel, root: Node) -> list[Field]:
    placed = {one for node in root.walk() for one in node.fields}
    return [one for one in kernel.fields if one not in placed]


def _prune(node: Node) -> None:
    """Drop the headings under which nothing is known."""
    for child in node.children:
        _prune(child)
    node.children = [child for child in node.children if child.value or child.children]


def _type(value: str | None) -> str | None:
    if value is None:
        return None
    return "_".join(source_member(DataType, str(entry)).name for entry in elements(value))


def _layout(value: str | None) -> str | None:
    return value.replace("_", "") if value and _STRIDED.fullmatch(value) else value


def _operation(value: str | None) -> str | None:
    if value is None:
        return None
    name = decompose(value)[0]
    return _OPERATIONS.get(name) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).upper()


def _spelled(value: object) -> str:
    if isinstance(value, tuple):
        return "×".join(map(_spelled, value))
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, bool):
        return str(int(value))
    return "?" if value is None else str(value)


class _TreeBuilder:
    """Adds a kernel's lines to a tree. Those that CK's own description lacks are `extra`."""

    def __init__(self, kernel: DescribedKernel) -> None:
        self.kernel = kernel
        self.follows_ck = bool(kernel.instance and _CK_DESCRIBES.match(kernel.template))

    def line(
        self, parent: Node, label: str, value: object, roles: str, extra: bool = False
    ) -> None:
        """Add a line, unless nothing of it is known."""
        by_role = self.kernel.by_role
        fields = tuple(dict.fromkeys(by_role[role] for role in roles.split() if role in by_role))
        parts = value if isinstance(value, tuple) else (value,)
        opened = ", ".join(str(one.value) for one in fields if one.is_open)
        if any(part is not None for part in parts):
            parent.add(label, _spelled(value), fields, extra)
        elif opened:
            parent.add(label, f"open ({opened})", fields, extra)

    def plain(self, parent: Node, label: str, role: str, extra: bool = False) -> None:
        """Add a line that shows one argument as it is."""
        one = self.kernel.by_role.get(role)
        value = shown(one.value) if one and not one.is_open else None
        self.line(parent, label, value, role, extra)

    def named(self, parent: Node, label: str, pattern: str) -> None:
        """Add a line for the arguments, of no role, whose names fit a pattern."""
        fields = tuple(one for one in self.kernel.fields if re.fullmatch(pattern, one.name))
        if fields:
            parent.add(label, "×".join(shown(one.value) for one in fields), fields)

    def signature(self, node: Node, traits: ConvTraits | GemmTraits) -> None:
        dropped = self.follows_ck  # CK's format leaves these lines out.
        is_conv = isinstance(traits, ConvTraits)
        names = ("Input", "Weight", "Output") if is_conv else ("A", "B", "C")
        self.plain(node, "Spatial dimensions", "spatial_dim", extra=True)
        for name, tensor, value in zip(names, _TENSORS, traits.tensor_types, strict=True):
            label = "Tensor Type" if name == "Input" else f"{name} Type"
            self.line(node, label, _type(value), f"{tensor}_type", dropped and name != "Input")
        for name, tensor, value in zip(names, _TENSORS, traits.layout, strict=True):
            self.line(node, f"{name} Layout", _layout(value), f"{tensor}_layout")
        for name, tensor, value in zip(names, _TENSORS, traits.element_ops, strict=True):
            label = f"{'Weights' if name == 'Weight' else name} elementwise operation"
            self.line(node, label, _operation(value), f"{tensor}_op")
        self.plain(node, "D tensor types", "d_types", dropped or not traits.d_types)
        self.plain(node, "D tensor layouts", "d_layouts", dropped or not traits.d_layouts)
        for side, value in zip("ab", traits.compute_types, strict=True):
            self.line(
                node, f"{side.upper()} compute type", _type(value), f"compute_{side}", dropped
            )
        accumulator = _type(traits.accumulator_type)
        self.line(node, "Accumulator type", accumulator, "accumulator_type", dropped)

    def algorithm(self, node: Node, traits: ConvTraits | GemmTraits) -> None:
        kernel, tile = self.kernel, traits.tile_dims
        conv = traits if isinstance(traits, ConvTraits) else None
        k_roles = "tile_k0 ak1" if "tile_k0" in kernel.by_role else "tile_k"
        self.line(node, "Thread block size", traits.thread_block_size, "block_size")
        self.line(node, "Data tile size", (tile.m, tile.n, tile.k), f"tile_m tile_n {k_roles}")
        self.line(node, "Gemm padding", traits.gemm_padding, "gemm_padding")
        if conv:
            self.line(node, "Do Pad Gemm M", conv.do_pad_gemm_m, "pad_m")
            self.line(node, "Do Pad Gemm N", conv.do_pad_gemm_n, "pad_n")
            specialization = conv.conv_specialization
            self.line(node, "Convolution specialization", specialization, "specialization")
        if traits.instruction == "dl":
            threads = node.add("Thread Gemm parameters", "")
            self.named(threads, "Tile of one thread", "[MN]1PerThread|KPerThread")
            self.named(threads, "Threads along M", "M1N1ThreadClusterM1Xs")
            self.named(threads, "Threads along N", "M1N1ThreadClusterN1Xs")
        else:
            self.pipeline(node, traits)
        self.memory(node.add("Memory access", ""), traits)
        is_forward_xdl = "Fwd" in kernel.template and traits.instruction == "xdl"
        is_dropped = self.follows_ck and is_forward_xdl
        self.plain(node, "Num gemm k prefetch stage", "prefetch", is_dropped)
        self.plain(node, "Max Transpose transfer src scalar per vector", "transpose_src")
        self.plain(node, "Max Transpose dst scalar per vector", "transpose_dst")
        is_dropped = self.follows_ck and "TwoStage" not in kernel.template
        self.plain(node, "Num groups to merge", "groups_merged", is_dropped)
        self.line(node, "Direct load", traits.direct_load, "direct_load", self.follows_ck)

    def pipeline(self, node: Node, traits: ConvTraits | GemmTraits) -> None:
        version, scheduler = traits.pipeline_version, traits.pipeline_scheduler
        is_tile = self.kernel.is_ck_tile
        spelled = version.value if version and is_tile else version
        self.line(node, "Pipeline version", spelled, "block_version gridwise_version")
        self.line(node, "Pipeline scheduler", scheduler, "block_scheduler loop_scheduler")
        warp, grid = node.add("Warp Gemm parameters", ""), wave_grid(self.kernel)
        sizes, repeats = (
            tuple(self.kernel.number(f"{role}_{side}") for side in "mn")
            for role in ("warp", "repeat")
        )
        self.line(warp, "subtile size", sizes, "warp_m warp_n", extra=is_tile)
        repeats = (grid[0].repeats, grid[1].repeats) if grid else repeats
        self.line(warp, "Number of warp gemm iterations", repeats, "repeat_m repeat_n")
        if grid:
            waves = (grid[0].waves, grid[1].waves)
            self.line(warp, "Waves", waves, "waves_m waves_n", extra=True)

    def memory(self, node: Node, traits: ConvTraits | GemmTraits) -> None:
        for use in lds_use(self.kernel):
            node.add(f"LDS on {use.gpu} (derived)", f"{use.size:,} bytes", extra=True)
            workgroups, limit = use.occupancy
            line = node.add(f"Workgroups a CU on {use.gpu}", f"at most {workgroups}", extra=True)
            line.remark = f"Limited by {limit}. Registers may allow fewer."
        self.transfer(node.add("A Tile transfer", ""), "a", traits.a_tile_transfer)
        self.transfer(node.add("B Tile transfer", ""), "b", traits.b_tile_transfer)
        node, result = node.add("C Tile transfer", ""), traits.c_tile_transfer
        shuffle = (result.m_gemms_per_shuffle, result.n_gemms_per_shuffle)
        label = "Data shuffle (number of gemm instructions per iteration)"
        self.line(node, label, shuffle, "shuffle_m shuffle_n")
        self.plain(node, "Spatial thread distribution used to store data", "cluster_c")
        self.named(node, "The order of accessing data tile axes", "CThreadTransfer.*AccessOrder")
        self.named(node, "Vectorized memory access axis index", "CThreadTransfer.*VectorDim")
        label = "Vector access (GMEM write) instruction size"
        self.line(node, label, result.scalar_per_vector, "vector_c")

    def transfer(self, node: Node, side: str, transfer: InputTransfer) -> None:
        if transfer.k1 is not None:
            self.line(node, "Tile dimensions", (transfer.k0, transfer.m_or_n, transfer.k1), "")
        self.line(node, "The innermost K subdimension size", transfer.k1, f"{side}k1")
        self.named(node, "Slice of one thread", f"{side.upper()}BlockTransferThreadSlice.*")
        for label, role in (
            ("Thread cluster lengths (threads per axis)", "cluster"),
            ("Spatial thread distribution over the data tile", "cluster_order"),
            ("The order of accessing data tile axes", "access_order"),
            ("Vectorized memory access axis index (with contiguous memory)", "vector_dim"),
        ):
            self.plain(node, label, f"{role}_{side}")
        self.named(node, "Axes by contiguity", f"{side.upper()}BlockTransfer.*ContiguousDimOrder")
        read, written = transfer.src_scalar_per_vector, transfer.dst_scalar_per_vector_k1
        self.line(node, "Vector access (GMEM read) instruction size", read, f"vector_{side}")
        self.line(node, "Vector access (LDS write) instruction size", written, f"lds_vector_{side}")
        label = "LDS data layout padding (to prevent bank conflicts)"
        self.line(node, label, transfer.lds_padding, f"lds_padding_{side}")

    def others(self, root: Node, signature: Node, algorithm: Node) -> None:
        """Add every argument that has no line yet, under CK's name for it."""
        rest = _unplaced(self.kernel, root)
        if self.kernel.traits:
            signature = algorithm = algorithm.add("Other parameters", "", extra=self.follows_ck)
        for one in rest:
            parent = signature if _SIGNATURE.search(one.name) else algorithm
            parent.add(one.name, shown_field(one), (one,))
