"""The parts of FMHA names: those of `example/ck_tile/01_fmha/codegen`, and of `GetName()`."""

import re

from ck_explorer.reflect.names.name_parts import (
    Part,
    Values,
    choice,
    flag,
    number,
    shape,
    word,
)

_QUERIES, _KEYS, _HEAD_Q, _HEAD_V = "kPadSeqLenQ", "kPadSeqLenK", "kPadHeadDimQ", "kPadHeadDimV"
#: The words of the forward pipelines' names, after `qr` or `qs`.
_STYLES = r"async|trload|v\d+|d\d+|fp8|nwarp|sshuffle|pagedkv|hpad|tdm|sched|whole|k|prefetch"
_MASKS = {"mc": "causal", "mg": "generic", "mask": "yes"}


def _padding(*axes: str) -> Part:
    """Read the padding: `psskddv` pads all four axes, and `pd8` gives a granularity too."""

    def read(found: re.Match[str]) -> Values:
        given = dict(zip((_QUERIES, _KEYS, _HEAD_Q, _HEAD_V), found.groups(), strict=True))
        values: Values = {}
        for axis, text in given.items():
            if text:
                granularity = text.lower().lstrip("skdv")
                values[axis] = int(granularity) if granularity else True
            elif axis in axes:
                values[axis] = False
        return values

    return Part(r"npad|p(?=[sd])(s)?(sk)?(d\d{0,3})?(dv\d{0,3})?", read)


def unknown_in_pipeline(values: Values) -> list[str]:
    """List the unknown words of a forward pipeline's name, which reaches up to V's layout."""
    first, *words = str(values.get("Pipeline", "")).split("_")
    return [one for one in words if first in ("qr", "qs") and not re.fullmatch(_STYLES, one)]


_COMMON = (
    number("HeadDim", "d#"),
    word("DataType", r"(?:(?:mx)?(?:fp|bf|int|i)\d{1,2}){1,2}"),
    word("Mode", "batch|group"),
    word("TilePartitioner", "shb|hbs"),
    number("kBlockPerCu", "o#"),
    word("Architecture", r"gfx[0-9a-f]{1,4}"),
    flag("kHasLogitsSoftCap", "logits"),
    choice("BiasEnum", "nbias", "bias|alibi"),
    flag("kHasBiasGrad", "dbias"),
    word("Mask", "no?mask|mn|mask|mc|mg", lambda text: _MASKS.get(text.lower(), "no")),
    flag("kStoreLSE", "lse"),
    flag("kHasDropout", "dropout(?!_wg)"),
    word("Dropout", r"dropout_(wg\d{1,3}(?:_storerandval)?)"),
    flag("kSkipMinSeqlenQ", "skip"),
    choice("QScaleEnum", "nqscale", "pertensor|perhead|(?:kv_)?blockscale|mx"),
    flag("kDoFp8StaticQuant", "squant"),
    flag("kIsPagedKV", "pagedkv"),
    flag("kUseTrLoad", "trload(?!_[kq]r_)"),
    flag("kHasSink", "sink"),
    flag("kIsDeterministic", "deterministic"),
    word("VLayout", "v([rc])", lambda side: "RowMajor" if side in "rR" else "ColumnMajor"),
)
_ALL_AXES = _padding(_QUERIES, _KEYS, _HEAD_Q, _HEAD_V)
_WARPS = (
    *(shape(f"Gemm{gemm}BlockWarps", "r", 3) for gemm in "01"),
    *(shape(f"Gemm{gemm}WarpTile", "w", 3) for gemm in "01"),
)
_FORWARD = (
    shape("BlockTile", "b", 6),
    *_WARPS,
    word("Pipeline", rf"q[rs](?:(?:_[a-z0-9]+){{0,8}}?(?=_v[rc]_)|(?:_(?:{_STYLES}))*)"),
    _ALL_AXES,
    number("kPageBlockSize", "ps#"),
    word("kKVMemoryLayout", "linear|vectorized"),
    word("kKVLookupTable", "sglang|vllm"),
    word("kKVLoadMode", "[bg]load"),
    *_COMMON,
)
#: By kind, which is also how the name begins.
ATTENTION: dict[str, tuple[Part, ...]] = {
    "fmha_fwd": _FORWARD,
    "fmha_fwd_v3": _FORWARD,
    "fmha_fwd_splitkv": _FORWARD,
    "fmha_fwd_pagedkv": _FORWARD,
    "fmha_batch_prefill": _FORWARD,
    "fmha_fwd_splitkv_combine": (
        shape("BlockTile", "b", 1, 2),
        Part("unused", lambda _: {}),  # It has only one pipeline.
        _padding(_QUERIES, _HEAD_V),
        *_COMMON,
    ),
    "fmha_fwd_appendkv": (
        shape("BlockTile", "b", 4),
        _ALL_AXES,
        word("RotaryEnum", "inter|half"),
        *_COMMON,
    ),
    "fmha_bwd": (
        shape("BlockTile", "b", 9),
        *_WARPS,
        shape("Gemm4BlockWarps", "r", 3),
        number("kMaxSeqLenQ", "maxq#"),
        word("Pipeline", "(?:trload_)?(?:kr_ktr_vr(?:_iglp)?|qr_qtr_dor)"),
        _padding(_HEAD_Q, _HEAD_V),
        *_COMMON,
    ),
    "fmha_bwd_dot_do_o": (shape("BlockTile", "b", 1), _padding(_QUERIES, _HEAD_V), *_COMMON),
    # Its key rows are 0 where it does not use them.
    "fmha_bwd_convert_dq": (
        shape("BlockTile", "b", 1, 2, least=0),
        _padding(_QUERIES, _HEAD_Q),
        *_COMMON,
    ),
}
