"""The names that CK Tile's generators, its `GetName()` and aiter's builders give to kernels."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ck_explorer.reflect.names.ck_tile import gemm_names as gemm
from ck_explorer.reflect.names.ck_tile.attention_names import ATTENTION, unknown_in_pipeline
from ck_explorer.reflect.names.ck_tile.kernel import KINDS, TileKernel, with_unknown
from ck_explorer.reflect.names.name_parts import Part, Values, read_parts

_TYPES = rf"{gemm.TYPE}(?:_{gemm.TYPE})?"
_WORDS = "(?:[a-z0-9]{1,20}_)"
_ATTENTION = rf"d\d|{_WORDS}{{1,3}}d\d+_{_WORDS}{{1,4}}b\d"
_ENGINE = rf"{_WORDS}{{1,6}}(?:[rc]{{3,4}}_|cshuffle_int(?:ra|er)wave_)"
_PRINTED = rf"{_WORDS}{{0,5}}pipeline_A"
_MOE = rf"gemm\d_{_WORDS}{{0,3}}\d+x"
_BARE_STREAM_K = rf"{gemm.TYPE}_[rc]{{3}}_{_WORDS}{{3,4}}(?:atomic|reduction|linear|tree)_"
_NUMBERS = rf"{_TYPES}_\d+x"
_ENGINE_GEMMS = {
    "gemm_multi_d": "gemm_multi_d",
    "gemm_multi_abd": "gemm_multi_abd",
    "gemm_preshuffle": "gemm_preshuffle",
    "gemm_streamk": "gemm_streamk",
    "mx_gemm": "gemm_mx",
    "batched_gemm": "batched_gemm",
    "grouped_gemm": "grouped_gemm",
    "gemm(?:_universal)?": "gemm",
}
_PRINTED_GEMMS = {
    "gemm_quant": "gemm_quant",
    "gemm": "gemm",
    "moe_flatmm": "moe_flatmm",
    "grouped_flatmm": "grouped_flatmm",
    "mx_flatmm_gemm": "mx_flatmm",
    "mixed_prec_gemm": "mixed_prec_flatmm",
}
_DIRECTIONS = {
    "forward|fwd": "grouped_conv_forward",
    "(?:backward|bwd)_data|bwdd": "grouped_conv_backward_data",
    "(?:backward|bwd)_weight|bwdw": "grouped_conv_backward_weight",
}
#: How a name begins, what must follow, its kind, and its parts. Those of None depend on the
#: pipeline that it names. The first row that fits counts.
_FORMATS: tuple[tuple[str, str, str, Sequence[Part] | None], ...] = (
    *((kind, _ATTENTION, kind, ATTENTION[kind]) for kind in sorted(ATTENTION, reverse=True)),
    *((f"(?:{s})(?:_single)?", _ENGINE, k, gemm.ENGINE_GEMM) for s, k in _ENGINE_GEMMS.items()),
    *((start, _PRINTED, kind, None) for start, kind in _PRINTED_GEMMS.items()),
    ("gemm_batched", _NUMBERS, "batched_gemm", gemm.PRINTED_BATCHED),
    ("gemm_grouped", _NUMBERS, "grouped_gemm", gemm.PRINTED_BATCHED),
    ("", _BARE_STREAM_K, "gemm_streamk", gemm.ENGINE_GEMM),
    ("streamk", _NUMBERS, "gemm_streamk", gemm.PRINTED_STREAM_K),
    *(
        (f"(?:grouped_)?conv(?:olution)?_(?:{way})", follows, kind, parts)
        for way, kind in _DIRECTIONS.items()
        for follows, parts in (
            (rf"{_WORDS}{{1,10}}pipeline_", None),
            (rf"{_WORDS}{{1,12}}\d+x\d+x\d", gemm.ENGINE_CONVOLUTION),
        )
    ),
    ("a8w8_blockscale(?:_bpreshuffle)?_cktile", "", "gemm_blockscale", gemm.AITER_BLOCKSCALE),
    ("a8w8_bpreshuffle_cktile", "", "gemm_bpreshuffle", gemm.AITER_PRESHUFFLE),
    ("deepgemm", r"\d+x", "grouped_flatmm", gemm.AITER_DEEPGEMM),
    ("moe_cktile2stages", _MOE, "moe_flatmm", gemm.AITER_TILE_MOE),
    ("cktile", r"a\d+w\d+_bm\d", "moe_flatmm", gemm.AITER_TUNED_MOE),
)
_OPENINGS = [
    f"(?:{start})_(?={follows})" if start else f"(?={follows})" for start, follows, *_ in _FORMATS
]
#: How such a name begins. The look-ahead spares most words of a long text the whole list.
START = (
    "(?=fmha_|gemm_|m[ox][e_]|mixed_|batched_|grouped_|conv|streamk_|a8w8_|deepgemm_|cktile_|fp|bf)"
    f"(?:{'|'.join(_OPENINGS)})"
)
#: The dispatcher calls every GEMM `gemm`, and one of these fields tells which it is.
_VARIANTS = {
    "QuantType": "gemm_quant",
    "ReductionStrategy": "gemm_streamk",
    "IsStreamK": "gemm_streamk",
    "NumATensor": "gemm_multi_abd",
    "NumDTensor": "gemm_multi_d",
    "Preshuffle": "gemm_preshuffle",
}
_PADS = "At run time aiter also pads each axis that the tile does not divide."


def read_tile_name(text: str) -> TileKernel | None:
    """Read a text of one word. The result is None if it is no such name.

    >>> kernel = read_tile_name("fmha_bwd_convert_dq_d64_fp16_b32x64_group_o2_ps_turbo")
    >>> kernel.kind, kernel.tile, kernel.values["kPadSeqLenQ"], list(kernel.unknown.values())
    ('fmha_bwd_convert_dq', (32, 64), True, ['turbo'])
    """
    if not re.match(START, text, re.I | re.A):
        return None
    for opening, (*_, kind, parts) in zip(_OPENINGS, _FORMATS, strict=True):
        if found := re.match(opening, text, re.I | re.A):
            rest = text[found.end() :]
            return _kernel(kind, rest, parts or gemm.printed_parts(rest, "conv" in kind))
    return None


def _kernel(kind: str, text: str, parts: Sequence[Part]) -> TileKernel:
    values, unknown = read_parts(text, parts)
    kind = _variant(kind, values)
    template = KINDS[kind][1]
    if kind in ("gemm_blockscale", "gemm_bpreshuffle"):
        # aiter builds its CK Tile a8w8 kernels for no other type.
        values = {"ADataType": "fp8", "BDataType": "fp8", **values}
    if str(values.get("Pipeline")).endswith("trload_v3"):
        template = KINDS["fmha_fwd_v3"][1]
    kernel = with_unknown(kind, template, values, [*unknown_in_pipeline(values), *unknown])
    return replace(kernel, notes=(*kernel.notes, _PADS)) if kind == "gemm_bpreshuffle" else kernel


def _variant(kind: str, values: Values) -> str:
    """Refine the kind `gemm` by the fields that only one variant has."""
    if kind == "gemm" and "Variant" in values:
        kind = f"{values['Variant']}_gemm"
    if kind == "grouped_gemm" and "QuantType" in values:
        return "grouped_gemm_quant"
    if kind == "gemm" and {"VectorSizeC", "MWarpTile"} <= values.keys():
        return "flatmm"  # No other pipeline prints these lists.
    if kind != "gemm":
        return kind
    return next((variant for name, variant in _VARIANTS.items() if values.get(name)), kind)
