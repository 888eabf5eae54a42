"""The tile of a mixture-of-experts (MoE) kernel's symbol, where the catalogue has no such class.

CK's own library has no MoE instance, so its catalogues cannot label these arguments. In every
version of gridwise_moe_*.hpp, the sizes follow the `GemmSpecialization` in the orders below.
"""

from ck_explorer.reflect.names.demangling import spell
from ck_explorer.reflect.names.symbols import KernelSymbol
from ck_explorer.reflect.spelling import Arg

_TILE = ("tile_m", "tile_n", "tile_k", "ak1", "bk1", "warp_m", "warp_n", "repeat_m", "repeat_n")
_BLOCK_SCALED = ("block_size", "scale_m", "scale_n", "scale_k", *_TILE)
_MICROSCALED = ("scale_k", "block_size", *_TILE)
#: The device class of each gridwise class, and the roles of its sizes.
_CLASSES = {
    "GridwiseMoeGemm": ("DeviceMoeGemm", ("block_size", *_TILE)),
    "GridwiseMoeGemmBlockScale": ("DeviceMoeGemmBlockScale", _BLOCK_SCALED),
    "GridwiseMoeGemmMX": ("DeviceMoeGemmMX", _MICROSCALED),
    "GridwiseMoeGemmMXBNS": ("DeviceMoeGemmMXBNS", _MICROSCALED),
    "GridwiseMoeGemmMX_BPreshuffle": ("DeviceMoeGemmMXBPreShuffle", _MICROSCALED),
}


def read_moe_gridwise(symbol: KernelSymbol) -> tuple[str, dict[str, Arg]] | None:
    """Return the device class and the sizes by role. The result is None for any other symbol."""
    if symbol.gridwise not in _CLASSES:
        return None
    template, roles = _CLASSES[symbol.gridwise]
    arguments = symbol.classes[symbol.gridwise]
    if symbol.is_gridwise_cut:
        arguments = arguments[:-1]
    for position, text in enumerate(arguments):
        if "GemmSpecialization)" in text:
            sizes = [spell(size, {}) for size in arguments[position + 1 :][: len(roles)]]
            if all(isinstance(size, int) for size in sizes):
                return template, dict(zip(roles, sizes, strict=False))
    return None
