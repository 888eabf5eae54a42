"""The copies of A and B into LDS that a gridwise GEMM makes, as formulas.

A gridwise GEMM's `Run` is too long to evaluate, and needs a running program. But it names the type
of each copy in one place, with all that a layout needs among the template arguments:

    constexpr auto a_block_desc = GetABlockDescriptor();
    auto a_copy = ThreadGroupTensorSliceTransfer_v4r1<..., Sequence<AK0, MPerBlock, AK1>,
        ABlockTransferThreadClusterLengths, ..., decltype(a_block_desc), ...>(...);

So only those arguments, the local constants that they use and the `if constexpr` around them are
evaluated. The descriptor is then asked for the offset of an index that is itself three symbols.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, attempt, choose, map_branches, symbol
from ck_explorer.cpp.evaluator.values import Frame, Symbol, Type, Value, force
from ck_explorer.cpp.outline import Use, uses
from ck_explorer.cpp.syntax import Name, Node, is_operation, word_of
from ck_explorer.reflect.layout_formulas import (
    FIELDS,
    INDEX,
    BlockwiseGemm,
    CopyFormula,
    LayoutFormulas,
)
from ck_explorer.scanner.device_descriptors import SymbolicDescriptor, offset_of
from ck_explorer.scanner.device_evaluator import DeviceEvaluator
from ck_explorer.scanner.formulas import Spellings
from ck_explorer.scanner.launches import FunctionCall

_Fields = dict[str, Value]

_GPU = "include/ck/tensor_operation/gpu"
#: The classes whose thread mapping `description/layout` restates, each with its header.
_TRANSFERS = {
    f"ThreadGroupTensorSliceTransfer_{version}": (
        f"{_GPU}/block/thread_group_tensor_slice_transfer_{version}.hpp"
    )
    for version in ("v4r1", "v7r2")
}
_CLUSTER_HEADER = "include/ck/tensor_description/cluster_descriptor.hpp"
_TRANSFORM_HEADERS = (
    "include/ck/tensor_description/multi_index_transform.hpp",
    "include/ck/tensor_description/multi_index_transform_helper.hpp",
)
#: The names that a transfer class may have for the template parameter of each field.
_PARAMETERS = {
    "lengths": ("BlockSliceLengths", "SliceLengths"),
    "cluster": ("ThreadClusterLengths",),
    "arrange_order": ("ThreadClusterArrangeOrder",),
    "vector_axis": ("SrcVectorDim",),
    "vector": ("SrcScalarPerVector",),
    "lds_vector": ("DstScalarPerVector",),
    "global_type": ("SrcData", "SrcDatas"),
    "lds_type": ("DstData", "DstDatas"),
    "offset": ("DstDesc", "DstDescs"),
}
#: The blockwise GEMMs whose reads `description/layout` restates, by a name that makes one.
_READERS = (
    (
        "BlockwiseGemmXdlops_k0mk1_k0nk1_m0n0m1n1m2m3m4n2_",
        BlockwiseGemm.XDL,
        "blockwise_gemm_xdlops",
    ),
    ("BlockGemmPipeline_Selector<", BlockwiseGemm.XDL, "blockwise_gemm_pipeline_xdlops_base"),
    ("BlockwiseGemmWMMA<", BlockwiseGemm.WMMA, "blockwise_gemm_wmma"),
)
#: The WMMA pipelines leave their copies to a helper, of which this kind uses a thread cluster.
_THREAD_TILES = "ABTransferThreadTiles"
_WMMA_PIPELINE_HEADERS = (
    f"{_GPU}/block/blockwise_gemm_pipeline_wmmaops_base.hpp",
    f"{_GPU}/grid/gridwise_ab_transfer_thread_tiles.hpp",
)


class CopyReader:
    """Reads the copies of gridwise classes.

    `is_known` tells whether a header has the code of a known revision. What is restated in Python
    is used only where it does.
    """

    def __init__(
        self, evaluator: DeviceEvaluator, spellings: Spellings, is_known: Callable[[str], bool]
    ) -> None:
        self._evaluator, self._spellings, self._is_known = evaluator, spellings, is_known

    def layout(self, gridwise: Type) -> LayoutFormulas | None:
        """Read one gridwise class, whose arguments are symbols. Return None if it has no copies."""
        declaration = gridwise.declaration
        if declaration is None or not declaration.name.startswith("GridwiseGemm"):
            return None
        if not self._is_known(_CLUSTER_HEADER):
            return None
        self._evaluator.steps = 0
        for body in self._with_bases(replace(gridwise, bodies=None)):
            if "ATransfer" in body.declaration.members:
                copies = [self._helper_copy(body, operand) for operand in "AB"]
                is_known = all(map(self._is_known, _WMMA_PIPELINE_HEADERS))
                return self._formulas(copies, BlockwiseGemm.WMMA_PIPELINE if is_known else None)
            for run in body.declaration.members.get("Run", ()):
                by_operand = self._copies_in(Frame(run, {}, body))
                if by_operand.keys() == {"A", "B"}:
                    copies = [by_operand["A"], by_operand["B"]]
                    return self._formulas(copies, self._reader(body.declaration))
        return None

    def _with_bases(self, kind: Type) -> Iterator[Frame]:
        """Yield the body of a class, and then those of its bases."""
        body = self._evaluator.bodies(kind)[-1][1]
        yield body
        for node in body.declaration.parsed.bases:
            base = attempt(self._evaluator.evaluate, node, body)
            if isinstance(base, Type) and base.declaration:
                yield from self._with_bases(replace(base, bodies=None))

    def _reader(self, gridwise: Declaration) -> BlockwiseGemm | None:
        text = gridwise.source.text[gridwise.start : gridwise.end]
        for name, reader, header in _READERS:
            if name in text and self._is_known(f"{_GPU}/block/{header}.hpp"):
                return reader
        return None

    def _formulas(self, copies: list[_Fields], reader: BlockwiseGemm | None) -> LayoutFormulas:
        results = (symbol("fields", *(copy.get(f, UNKNOWN) for f in FIELDS)) for copy in copies)
        a, b = (CopyFormula(self._spellings.formula(result)) for result in results)
        return LayoutFormulas((a, b), reader)

    def _helper_copy(self, gridwise: Frame, operand: str) -> _Fields:
        """Read the copy that the member `ATransfer` or `BTransfer` makes for a WMMA pipeline."""
        evaluator = self._evaluator
        members = gridwise.declaration.members
        helper = attempt(evaluator.resolve, members[f"{operand}Transfer"], None, gridwise)
        types = gridwise.names.get(f"{operand}sDataType", UNKNOWN)
        read: dict[Value, _Fields] = {}

        def field_of(field: str, kind: Value) -> Value:
            if not isinstance(kind, Type) or kind.name.rpartition("::")[2] != _THREAD_TILES:
                return UNKNOWN
            if kind not in read:
                body = next(self._with_bases(replace(kind, bodies=None)))
                descriptor = evaluator.call_member(kind, "GetBlockDescriptor")
                function = body.declaration.members["GetBlockTransfer"][0]
                frame = Frame(
                    function, {"block_descriptor": descriptor, "ABsDataType": types}, body
                )
                read[kind] = self._copies_in(frame).get("A", {})
            return read[kind].get(field, UNKNOWN)

        return {field: map_branches(helper, partial(field_of, field)) for field in FIELDS}

    def _copies_in(self, frame: Frame) -> dict[str, _Fields]:
        """Read the copies in one function, by the operand that their cluster is named after.

        Where a function chooses among copies of one operand, each field is a choice.
        """
        function = frame.declaration
        call = FunctionCall(self._evaluator, frame)
        copies: dict[str, _Fields] = {}
        for use in uses(function, _TRANSFERS):
            nodes = self._argument_nodes(function, call, use)
            cluster_name = word_of(nodes.get("cluster"))
            if not cluster_name.startswith(("ABlock", "BBlock", "ABBlock")):
                continue
            fields = self._fields(nodes, partial(call.value, local=use.local))
            is_made = call.holds(call.decidable(use.path))
            earlier = copies.get(cluster_name[0], {})
            copies[cluster_name[0]] = {
                name: choose(is_made, value, earlier.get(name, UNKNOWN))
                for name, value in fields.items()
            }
        return copies

    def _argument_nodes(
        self, function: Declaration, call: FunctionCall, use: Use
    ) -> dict[str, Node]:
        """Find the template argument that gives each field, at one use of a transfer class."""
        name = call.parser(use.position).name()
        if not isinstance(name, Name) or not self._is_known(_TRANSFERS[use.name]):
            return {}
        transfer = self._evaluator.scopes.declarations_of(use.name, function)[0]
        parameters = [parameter.name for parameter in transfer.parsed.template or ()]
        given = dict(zip(parameters, name.arguments or (), strict=False))
        return {
            field: given[parameter]
            for field, spellings in _PARAMETERS.items()
            for parameter in spellings
            if parameter in given
        }

    def _fields(self, nodes: dict[str, Node], evaluate: Callable[[Node], Value]) -> _Fields:
        fields = {}
        for field, node in nodes.items():
            # The evaluator represents a descriptor's type by the descriptor itself.
            fields[field] = evaluate(node.operands[0] if is_operation(node, "decltype") else node)
        lengths = fields.get("lengths")
        if not isinstance(lengths, Type) or len(lengths.arguments or ()) not in (3, 4):
            raise CppError("the lengths of a copy are not known")
        index: list[Value] = [symbol("parameter", name) for name in INDEX]
        if len(lengths.arguments or ()) == 4:
            index.insert(0, 0)  # The classes that split K have a leading axis of length 1.
        descriptor = map_branches(_first(fields.get("offset")), self._if_restated)
        fields["offset"] = offset_of(descriptor, index)
        return fields

    def _if_restated(self, descriptor: Value) -> Value:
        """Drop a transformed descriptor if this revision's transforms are not the known ones."""
        is_transformed = isinstance(descriptor, SymbolicDescriptor) and descriptor.is_transformed
        if is_transformed and not all(map(self._is_known, _TRANSFORM_HEADERS)):
            return UNKNOWN
        return descriptor


def _first(value: Value) -> Value:
    """Unwrap the one descriptor that `tie` makes a tuple of."""
    if type(value) is Type and value.name == "ck::Tuple" and value.arguments:
        return force(value.arguments[0])
    return value if isinstance(value, Type | Symbol) else UNKNOWN
