"""The names of aiter's builds of classic CK's GEMMs and mixture-of-experts kernels."""

from ck_explorer.reflect.names.aiter_moe_names import moe_fields
from ck_explorer.reflect.names.name_parts import Values, read_parts, sequence, sizes, word

#: How such a name begins. Without a tile, the word is the name of a table or a folder.
START = r"(?:a8w8_|a4w4_|bf16_batched_|moe_ck2stages_gemm)(?=\w{0,60}?\dx\d)"

_TILE, _K1 = sizes("block_size tile_m tile_n tile_k"), sizes("ak1 bk1")
_XDL, _MAP = sizes("warp_m warp_n"), sizes("repeat_m repeat_n")
_SCALES = sizes("scale_m scale_n scale_k")
_TAIL = (
    *(sequence("cluster_a", 3), sequence("cluster_b", 3), sequence("cluster_c", 4)),
    *(sequence("vector_c", 1, 2, 3, 4), sizes("shuffle_m shuffle_n")),
    word("block_scheduler", "intrawave|interwave|default", str.capitalize),
    word("block_version", r"v\d"),
)
_BATCHED = "DeviceBatchedGemmMultiD_Xdl_CShuffle_V3"

# Each prefix with its class and its parts. The longest prefix comes first.
_FORMATS = {
    "a8w8_blockscale_bpreshuffle": (
        "DeviceGemmMultiD_BlockScale_Xdl_CShuffle_V3_BPreshuffle",
        (_SCALES, _TILE, _K1, _XDL),
    ),
    "a8w8_blockscale": (
        "DeviceGemmMultiD_ABScale_Xdl_CShuffle_V3",
        (_SCALES, _TILE, _K1, _XDL, _MAP),
    ),
    "a8w8_bpreshuffle": ("DeviceGemmMultiD_Xdl_CShuffle_V3_BPreshuffle", (_TILE, _K1, _XDL)),
    "a8w8_rowwise": ("DeviceGemmMultiD_Xdl_CShuffle_V3", (_TILE, _XDL, _MAP)),
    "a4w4_blockscale": ("DeviceGemmMX_Xdl_CShuffleV3", (_TILE, _K1, _XDL)),
    "a8w8_batched_rowwise": (_BATCHED, (_TILE, _XDL, _MAP)),
    "bf16_batched": (_BATCHED, (_TILE, _XDL, _MAP)),
}


def read_aiter_name(text: str) -> tuple[str, Values, list[str]] | None:
    """Return the class, the fields by role and the unknown words, or None for another name."""
    if moe := moe_fields(text):
        return moe
    for prefix, (template, parts) in _FORMATS.items():
        if text.startswith(f"{prefix}_"):
            return template, *read_parts(text[len(prefix) + 1 :], (*parts, *_TAIL))
    return None
