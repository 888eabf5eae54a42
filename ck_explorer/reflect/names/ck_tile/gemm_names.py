"""The parts of GEMM and convolution names: the tile engine's, the dispatcher's, aiter's, and those
of `GetName()` in `include/ck_tile/ops`."""

import re

from ck_explorer.reflect.names.name_parts import (
    Part,
    Values,
    bit,
    flag,
    keyed,
    named,
    number,
    sizes,
    word,
)

TYPE = r"(?:pk_)?(?:mx)?(?:fp|bf|tf|int|i)\d{1,2}(?:_raw|_t)?"
_TILE, _WAVES = "MPerBlock NPerBlock KPerBlock", "MWarp NWarp KWarp"
_WARP_TILE, _PADS = "MWarpTile NWarpTile KWarpTile", "kPadM kPadN kPadK"
_VECTORS, _BLOCK = "VectorSizeA VectorSizeB VectorSizeC", "BlockSize"
_SHAPE = (sizes(_TILE), sizes(_WAVES), sizes(_WARP_TILE))
_SCHEDULER = word("Scheduler", "intrawave|interwave|default", str.capitalize)
_SPECIALIZATIONS = ("Default", "Filter1x1Pad0", "Filter1x1Stride1Pad0", "Filter3x3")


def _specialization(text: str) -> str:
    return next(one for one in _SPECIALIZATIONS if one.lower() == text.lower().replace("_", ""))


def _gemm_layouts(found: re.Match[str]) -> Values:
    orders = ("RowMajor" if letter in "rR" else "ColumnMajor" for letter in found[0])
    return dict(zip(("ALayout", "BLayout", "CLayout", "DLayout"), orders, strict=False))


def _conv_layouts(found: re.Match[str]) -> Values:
    layouts = found[0].upper().split("_")
    values: Values = dict(zip(("InLayout", "WeiLayout", "OutLayout"), layouts, strict=False))
    return values | {"NDimSpatial": sum(axis in layouts[0] for axis in "DHW")}


def _switches(found: re.Match[str]) -> Values | None:
    given = [text.lower() == "true" for text in found[0].split("_")]
    names = (*_PADS.split(), "Persistent")
    return dict(zip(names, given, strict=False)) if len(given) in (3, 4) else None


def _d_tensors(found: re.Match[str]) -> Values:
    """Read the number of D tensors, and the operations on A, B and D if they follow."""
    values: Values = {"NumDTensor": int(found[1])}
    for tensor, operation in zip("ABD", found.groups()[1:], strict=True):
        if operation:
            values[f"{tensor}Operation"] = operation
    return values


def _groups(side: str) -> str:
    return " ".join(f"{side}QuantGroup{axis}" for axis in "MNK")


def _types(a: str, b: str) -> Part:
    """Read the types of A and B: one for both, or two that may be one word, as in `fp8i4`."""
    return Part(
        f"({TYPE})(?:_?({TYPE}))?",
        lambda found: {a: found[1].lower(), b: (found[2] or found[1]).lower()},
    )


_GEMM_TYPES, _CONV_TYPES = _types("ADataType", "BDataType"), _types("InDataType", "WeiDataType")
_CONV_LAYOUTS = Part("G?NG?C?D?H?WG?C?(?:_G?K[GCZY]*X[GC]*_G?NG?K?D?H?WG?K?)?", _conv_layouts)
_SPECIALIZATION = word(
    "ConvSpecialization", "default|filter(?:1x1_?(?:stride1_?)?pad0|3x3)", _specialization
)
_ENGINE = (
    word(
        "PipelineName",
        r"mem|comp_?(?:v\d|async)|(?:basic|preshuffle)_?(?:async_)?v\d|wavelet|eightwaves"
        r"|preshuffle(?:b|quant)?(?=_(?:cshuffle|default|permute_n))",
    ),
    # The epilogue and the scheduler can both be `default`.
    word("Epilogue", "cshuffle|permute_n|default(?=_(?:intrawave|interwave|default))"),
    _SCHEDULER,
    Part("(?:true|false)(?:_(?:true|false))*", _switches),
    flag("IsStreamK", "streamk"),
    word("ReductionStrategy", "atomic|linear|tree|reduction"),
    flag("Persistent", "persistent"),
)
ENGINE_GEMM = (
    _GEMM_TYPES,
    Part("[rc]{3,4}", _gemm_layouts),
    word("QuantType", "(?:a|b|ab|rowcol|tensor_?)quant", lambda t: t.lower().replace("_", "")),
    *_ENGINE,
    flag("Preshuffle", "preshuffleb?"),
    flag("PreshuffleQuant", "preshufflequant"),
    *(flag(f"Preshuffle{side}Q", f"preshuffle{side}q") for side in "AB"),
    *(keyed(f"{side}qg#", _groups(side)) for side in ("", "A", "B")),
    flag("TransposeC", "transposec"),
    flag("EightWaves", "eightwaves"),
    flag("TiledMMAPermuteN", "permuteN"),
    word("Variant", "batched|grouped"),
    word("DOperation", "multid_([a-z0-9]+)", str),
    keyed("multiabd_a#_b#", "NumATensor|NumBTensor"),
    Part(r"d(\d{1,2})(?:_([a-z]+)_([a-z]+)_([a-z]+))?", _d_tensors),
    *_SHAPE,
)
#: The dispatcher's, and the short form of its sweeps.
ENGINE_CONVOLUTION = (
    _CONV_TYPES,
    _CONV_LAYOUTS,
    word("NDimSpatial", "([123])d", int),
    *_ENGINE,
    keyed("vec#_#_#", _VECTORS.replace(" ", "|")),
    keyed("bpc#", "kBlockPerCu"),
    keyed("wg#", "NumWaveGroups"),
    keyed("gm#", "NumGroupsToMerge"),
    flag("DoubleSmemBuffer", "dsb"),
    flag("TwoStage", "2stage"),
    _SPECIALIZATION,
    flag("ExplicitGemm", "explicit_gemm"),
    flag("EnableSplitImage", "large_tensor"),
    Part("pad([01]{3})", lambda found: named(_PADS, "x".join(found[1]))),
    *_SHAPE,
)

_QUANT = f"{_TILE}|{_BLOCK}|MWarp NWarp"
#: The lists of numbers that follow each pipeline's name. Two classes can print one name.
_PIPELINES = (
    ("mxfp4gemm_pipeline", f"{_QUANT}|{_PADS}|- - -"),
    ("quant_pipeline_AgBgCrV2", f"{_QUANT}|VectorSizeA VectorSizeB VectorSizeBQ|{_PADS}"),
    (
        "quant_pipeline_AgBgCrV2",
        f"{_QUANT}|VectorSizeA VectorSizeB VectorSizeAQ VectorSizeBQ|{_PADS}",
    ),
    ("quant_pipeline", f"{_QUANT}|{_WARP_TILE}|{_PADS}"),
    ("CompV3", f"{_TILE}|{_BLOCK}|{_VECTORS}|MWarp NWarp|{_PADS}"),
    ("CompV4|CRegV[12]", f"{_TILE} {_BLOCK}|{_VECTORS}|{_PADS}"),
    ("CompV[56]", f"{_BLOCK}|{_VECTORS}|{_PADS}|KRepeat|DoubleSmemBuffer|Preshuffle"),
    ("CRegV1", f"{_TILE} {_BLOCK}|{_WARP_TILE}|{_VECTORS}|{_PADS}"),
    ("CRegV2", f"{_TILE} {_BLOCK}|{_WARP_TILE}|VectorSizeA VectorSizeB|{_PADS}"),
    ("AgBgCrMe", f"{_TILE}|{_VECTORS}|{_PADS}"),
    # Of any other pipeline, all that is known is that the tile comes first.
    ("pipeline", _TILE),
    ("pipeline", f"{_TILE} {_BLOCK}"),
)
_PRINTED = (
    Part(r"gemm_problem_(?:\d{1,6}x)?\d{1,6}_[01]x[01]x[01]", lambda _: {}),  # It only repeats.
    keyed("quant_group_shape_#", _groups("")),
    keyed("quant_group_shape_#", _groups("B")),
    word("Scheduler", "intrawave|interwave|default(?!_MergedGroups)", str.capitalize),
    keyed("NumWaveGroups_#", "NumWaveGroups"),
    bit("DoubleSmemBuffer", "DoubleSmemBuffer_"),
    word("DoubleSmemBuffer", "(Double|Single)SmemBuffer", lambda text: text.lower() == "double"),
    word("Persistent", "((?:Non)?)Persistent", lambda text: not text),
    word("MultiD", "((?:No)?)MultiD", lambda text: not text),
    word("Epilogue", "epilogue(?=_(CShuffle|Default2D))"),
    keyed("CShuffleEpilogue_#_#_#", f"MWarp NWarp|{_WARP_TILE}|VectorSizeC"),
    word("TransposeC", "C((?:Not)?)Transposed", lambda text: not text),
    _SPECIALIZATION,
    keyed("MergedGroups_#", "NumGroupsToMerge"),
    bit("EnableSplitImage", "SplitImage_"),
    bit("ExplicitGemm", "ExplicitGemm_"),
)
_PIPELINE = r"(?:([a-z]{1,2}quant|mxfp4gemm)_)?pipeline_(?:AgBgCr)?([a-z0-9]+)(_preshuffleB)?"


def _pipeline(found: re.Match[str]) -> Values:
    name = found[2].lower()
    values: Values = {"PipelineName": "mem" if name == "me" else name}
    if found[1]:
        values["QuantType"] = found[1].lower()
    if found[3]:
        values["Preshuffle"] = True
    return values


def _number_lists(pipeline: str, numbers: str) -> str:
    """Choose the entry of `_PIPELINES` whose lists are most like these in length."""
    lengths = [one.count("x") + 1 for one in numbers.lower().split("_")[1:]]

    def likeness(lists: str) -> tuple[int, bool]:
        expected = [len(names.split()) for names in lists.split("|")]
        equal = sum(a == b for a, b in zip(lengths, expected, strict=False))
        return equal, len(lengths) == len(expected)

    known = [lists for name, lists in _PIPELINES if re.search(name, pipeline, re.I)]
    return max(known, key=likeness, default="")


def printed_parts(text: str, is_convolution: bool) -> tuple[Part, ...]:
    """List the parts of a kernel's `GetName()`, which depend on the pipeline that it names."""
    found = re.search(rf"({_PIPELINE})((?:_\d+(?:x\d+)*)*)", text, re.I)
    lists = _number_lists(found[1], found[5]) if found else ""
    if is_convolution:  # Its epilogue prints the width that it stores with.
        lists = lists.replace("VectorSizeC", "PipelineVectorSizeC")
    return (
        *((_CONV_TYPES, _CONV_LAYOUTS) if is_convolution else (_GEMM_TYPES,)),
        # Some kernels print the address of the function that spells their types, as 1.
        Part(r"gemm(?=_pipeline)|1(?=_\w*pipeline_)", lambda _: {}),
        Part(_PIPELINE, _pipeline),
        *map(sizes, lists.split("|") if lists else ()),
        *_PRINTED,
    )


#: These kernels print their numbers with no pipeline.
PRINTED_BATCHED = (_GEMM_TYPES, sizes(_TILE), sizes(_VECTORS), sizes(_PADS), *_PRINTED)
PRINTED_STREAM_K = (_GEMM_TYPES, *map(sizes, (_TILE, _WARP_TILE, _VECTORS, _PADS)))

AITER_BLOCKSCALE = (
    _SCHEDULER,
    flag("AQRowMajor", "aqrm"),
    *_SHAPE,
    sizes("TiledMMAPermuteN TransposeC Persistent"),
    sizes("kBlockPerCu"),
)
AITER_PRESHUFFLE = (
    _SCHEDULER,
    sizes(
        "TransposeC UseStructuredSparsity GroupNum M01 NumWaveGroups DoubleSmemBuffer "
        f"{_PADS} kBlockPerCu"
    ),
    *_SHAPE,
)
AITER_DEEPGEMM = (sizes(f"{_BLOCK} {_TILE}"), sizes(_WARP_TILE), sizes("MWarp NWarp"))

_MOE = (
    number("Stage", "gemm#"),
    word("Activation", "silu|gelu|swiglu"),
    word("MulRoutedWeight", "MulRoutedWeight([01]?)", lambda digit: digit != "0"),
)
_MOE_SHAPE = (sizes(f"{_BLOCK} {_TILE}"), sizes("MWarp NWarp"))
#: The tuner's name for a choice among the kernels of `AITER_TILE_MOE`.
AITER_TUNED_MOE = (keyed("a#w#", "ABits|BBits"), keyed("bm#", "MPerBlock"))
AITER_TILE_MOE = (
    *_MOE,
    number("kBlockPerCu", "#perCU"),
    word("QuantType", "no(?:ne)?|per_(?:tensor|token)|(?:per_)?1x(?:32|128)"),
    word("Activation", "no"),
    flag("HasBias", "HasBias"),
    flag("SplitK", "SplitK"),
    *_MOE_SHAPE,
    sizes(_WARP_TILE),
)
