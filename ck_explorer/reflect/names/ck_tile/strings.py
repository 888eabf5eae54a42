"""The instance strings of CK Tile's convolutions."""

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.syntax import Call, Literal, Name, Node
from ck_explorer.io.errors import quoted
from ck_explorer.model.enums import Direction
from ck_explorer.reflect.families import family_of
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel, kind_of, with_unknown
from ck_explorer.reflect.paste.rows import ParsedRow
from ck_explorer.reflect.spelling import Arg, compose, text_of

TILE_KERNEL = "GroupedConvolution"

# `*` marks a word.
_GEMM = """NDimSpatial *ConvSpecialization *InLayout *WeiLayout *DsLayout *OutLayout VectorSizeA
    VectorSizeB VectorSizeC NumGroupsToMerge EnableSplitImage ExplicitGemm MPerBlock NPerBlock
    KPerBlock MWarp NWarp KWarp MWarpTile NWarpTile KWarpTile *ADataType *BDataType *PipelineName
    *Scheduler DoubleSmemBuffer NumWaveGroups *AccDataType *EDataType *DsDataType
    *CDEElementwiseOperation"""
_DEPTHWISE = """NDimSpatial *ConvSpecialization *Algorithm InVectorSize WeiVectorSize OutVectorSize
    BlockSize TileH TileW FilterH FilterW StrideH StrideW NBatch SubTileH SubTileW *InDataType
    *WeiDataType *AccDataType *OutDataType"""
#: From the shortest to the longest.
STRING_FORMATS = {
    Direction.FORWARD: (_DEPTHWISE, _GEMM),
    Direction.BACKWARD_DATA: (_GEMM,),
    Direction.BACKWARD_WEIGHT: (
        _GEMM,
        f"{_GEMM} IsStreamK",
        f"{_GEMM} IsStreamK ReductionStrategy Persistent",
    ),
}


def read_tile_string(row: ParsedRow) -> TileKernel:
    """Read an instance string. CK appends fields, so those after a known format are unknown."""
    direction = family_of(row.name).direction
    if direction is None:
        raise CppError("expected a Forward, BackwardData or BackwardWeight kernel", row.start)
    given = list(map(_value, row.arguments, row.starts))
    formats = [text.split() for text in STRING_FORMATS[direction]]
    fitting = [
        entries
        for entries in formats
        if len(entries) == len(given) or (len(entries) < len(given) and not _misfit(entries, given))
    ]
    if not fitting and len(formats[-1]) < len(given):
        fitting = [formats[-1]]
    if not fitting:
        counts = " or ".join(str(len(entries)) for entries in formats)
        raise CppError(f"expected {counts} fields for {row.name}, found {len(given)}", row.end)
    entries = fitting[-1]
    names = [entry.removeprefix("*") for entry in entries]
    for at in _misfit(entries, given):
        wanted = "a name" if entries[at].startswith("*") else "a whole number"
        message = f"expected {wanted} for {names[at]}, found {quoted(given[at])}"
        raise CppError(message, row.starts[at])
    values, rest = dict(zip(names, given, strict=False)), given[len(names) :]
    return with_unknown(kind_of(row.name), row.name, values, list(map(text_of, rest)))


def _misfit(entries: list[str], given: list[Arg]) -> list[int]:
    """List the positions that have a word for a number, or a number for a word."""
    pairs = enumerate(zip(entries, given, strict=False))
    return [at for at, (entry, value) in pairs if entry.startswith("*") != isinstance(value, str)]


def _value(node: Node, start: int) -> Arg:
    if isinstance(node, Literal) and isinstance(node.value, int) and node.value < 2**31:
        return node.value
    if isinstance(node, Name) and node.arguments is None:
        return node.word
    if isinstance(node, Call) and isinstance(node.target, Name):
        entries = tuple(_value(entry, start) for entry in node.arguments)
        return compose("Tuple" if node.target.word == "tuple" else node.target.word, entries)
    raise CppError("expected a name, a whole number or a tuple", start)
