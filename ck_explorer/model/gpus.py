"""The GPUs that we know, with their dense matrix peaks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ck_explorer.model.enums import fold
from ck_explorer.model.errors import unknown

_KIB = 1024


@dataclass(frozen=True)
class Gpu:
    """A product, or an architecture of which we know no product.

    `lds_bytes` is the most that one workgroup can use, and `bandwidth` is in GB/s.
    """

    name: str
    arch: str
    cus: int | None
    lds_bytes: int
    wave_size: int
    bandwidth: float | None = None
    _peaks: Mapping[str, float] = field(default_factory=dict, repr=False, compare=False)

    def peak(self, data_type: str) -> float | None:
        """The dense matrix rate in TFLOP/s, or None where no figure is published.

        >>> find_gpu("MI300X").peak("half")
        1307.4
        """
        folded = fold(data_type)
        return self._peaks.get("fp8" if folded == "bf8" else folded)


def _cdna2(wide: float, narrow: float) -> dict[str, float]:
    return {"fp64": wide, "fp32": wide, "fp16": narrow, "bf16": narrow, "s8": narrow}


def _rates(half: float, byte: float, **others: float) -> dict[str, float]:
    return {"fp16": half, "bf16": half, "fp8": byte, "s8": byte, **others}


_MI100 = {"fp32": 46.1, "fp16": 184.6, "bf16": 92.3}
_MI300A = _rates(980.6, 1961.2, fp64=122.6, fp32=122.6, tf32=490.3)
_MI300X = _rates(1307.4, 2614.9, fp64=163.4, fp32=163.4, tf32=653.7)
_MI350X = _rates(2300, 4600, fp64=72.1, fp32=144.2, fp4=9200)
_MI355X = _rates(2500, 5000, fp64=78.6, fp32=157.3, fp4=10100)

# Of the products that share an architecture, or that and a CU count, the usual one comes first.
GPUS = (
    Gpu("MI100", "gfx908", 120, 64 * _KIB, 64, 1228, _MI100),
    Gpu("MI250X", "gfx90a", 110, 64 * _KIB, 64, 1600, _cdna2(47.9, 191.5)),
    Gpu("MI210", "gfx90a", 104, 64 * _KIB, 64, None, _cdna2(45.3, 181.0)),
    Gpu("MI300X", "gfx942", 304, 64 * _KIB, 64, 5300, _MI300X),
    Gpu("MI325X", "gfx942", 304, 64 * _KIB, 64, 6000, _MI300X),
    Gpu("MI300A", "gfx942", 228, 64 * _KIB, 64, 5300, _MI300A),
    Gpu("MI308X", "gfx942", 80, 64 * _KIB, 64),
    Gpu("MI355X", "gfx950", 256, 160 * _KIB, 64, 8000, _MI355X),
    Gpu("MI350X", "gfx950", 256, 160 * _KIB, 64, 8000, _MI350X),
    Gpu("RX 7900 XTX", "gfx1100", 96, 64 * _KIB, 32, 960, {"fp16": 123, "bf16": 123, "s8": 123}),
    Gpu("RX 9070 XT", "gfx1201", 64, 64 * _KIB, 32, 640, _rates(195, 389)),
)
_BARE_ARCHITECTURES = tuple(
    Gpu(f"gfx{number}", f"gfx{number}", None, 64 * _KIB, 32 if number > 1000 else 64)
    for number in (906, 1030, 1101, 1102, 1103, 1150, 1151, 1152, 1200)
)


def _plain(name: str) -> str:
    """Without the maker's words, and without target features as in `gfx942:sramecc+:xnack-`."""
    return re.sub(r"amd|instinct|radeon|[\s_-]|:.*", "", name.lower())


def find_gpu(text: "str | Gpu") -> Gpu:
    """The product of that name, or the usual product of that architecture.

    >>> find_gpu("gfx942").name, find_gpu("AMD Instinct MI355X").cus
    ('MI300X', 256)
    """
    if isinstance(text, Gpu):
        return text
    known = GPUS + _BARE_ARCHITECTURES
    for gpu in known:
        if isinstance(text, str) and _plain(text) in (_plain(gpu.name), gpu.arch):
            return gpu
    raise unknown("gpu", text, [*(gpu.name for gpu in GPUS), *(gpu.arch for gpu in known)])


def names_product(text: "str | Gpu") -> bool:
    """Whether the caller chose a product, as opposed to leaving it to us."""
    return isinstance(text, Gpu) or _plain(text) != find_gpu(text).arch


def usual_gpu(arch: str, cus: int | None) -> Gpu | None:
    """The product to assume for a file that states an architecture and perhaps a CU count.

    >>> usual_gpu("gfx942", 228).name
    'MI300A'
    """
    return next((gpu for gpu in GPUS if gpu.arch == arch and cus in (None, gpu.cus)), None)
