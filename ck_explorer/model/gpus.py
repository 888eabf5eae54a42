"""The one table of AMD GPU architectures, and the products with their dense matrix peaks.

Names, architectures and CU counts are those of ROCm's "AMD GPU specifications" and of TheRock's
list of targets. A figure that AMD does not publish there is None.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.enums import fold

CDNA_WAVE, RDNA_WAVE = 64, 32
MAX_BLOCK_SIZE = 1024


@dataclass(frozen=True)
class Architecture:
    """An LLVM target. To add one, add a row to `ARCHITECTURES`."""

    name: str
    generation: str
    wave_size: int
    #: The most that one workgroup can use.
    lds_kib: int
    #: The types that it has a matrix instruction for, each with the least K that one lane feeds it.
    #: None where lint and LDS have no model of them.
    instructions: Mapping[str, int] | None = field(compare=False)
    #: The architecture that a scan asks CK about in its place. CK treats the two alike.
    #: None where a scan does not ask.
    scanned_as: str | None

    @property
    def lds_bytes(self) -> int:
        return self.lds_kib * 1024


_MFMA_1 = {"fp32": 1, "fp16": 4, "bf16": 2, "s8": 4}
_MFMA_2 = _MFMA_1 | {"fp64": 1, "bf16": 4}
_MFMA_3 = _MFMA_2 | {"s8": 8, "fp8": 8, "bf8": 8, "tf32": 2}
_MFMA_4 = _MFMA_3 | {"tf32": 8}
_WMMA_3 = dict.fromkeys(("fp16", "bf16", "s8"), 16)
_WMMA_4 = dict.fromkeys(("fp16", "bf16", "s8", "fp8", "bf8"), 8)

ARCHITECTURES = {
    row.name: row
    for row in (
        Architecture("gfx803", "GCN3", 64, 64, {}, None),
        Architecture("gfx900", "GCN5", 64, 64, {}, None),
        Architecture("gfx90c", "GCN5", 64, 64, {}, None),
        Architecture("gfx906", "GCN5.1", 64, 64, {}, None),
        Architecture("gfx908", "CDNA", 64, 64, _MFMA_1, "gfx908"),
        Architecture("gfx90a", "CDNA2", 64, 64, _MFMA_2, "gfx90a"),
        Architecture("gfx940", "CDNA3", 64, 64, _MFMA_3, "gfx942"),
        Architecture("gfx941", "CDNA3", 64, 64, _MFMA_3, "gfx942"),
        Architecture("gfx942", "CDNA3", 64, 64, _MFMA_3, "gfx942"),
        Architecture("gfx950", "CDNA4", 64, 160, _MFMA_4, "gfx950"),
        *(Architecture(f"gfx101{n}", "RDNA", 32, 64, {}, None) for n in range(4)),
        *(Architecture(f"gfx103{n}", "RDNA2", 32, 64, {}, "gfx1030") for n in range(7)),
        *(Architecture(f"gfx110{n}", "RDNA3", 32, 64, _WMMA_3, "gfx1100") for n in range(4)),
        *(Architecture(f"gfx115{n}", "RDNA3.5", 32, 64, _WMMA_3, "gfx1100") for n in range(4)),
        *(Architecture(f"gfx120{n}", "RDNA4", 32, 64, _WMMA_4, "gfx1201") for n in range(2)),
        Architecture("gfx1250", "CDNA5", 32, 320, None, None),
    )
}
#: The rules model what CK does on these even in a version that does not name them.
_TRIED = ("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")


def knows(facts: Iterable[Mapping[str, object]], arch: str) -> bool:
    """Whether a CK has any answer for the architecture, by the facts of its kernel classes.

    >>> [knows([{"xdl_archs": "gfx942,gfx1151"}], arch) for arch in ("gfx1151", "gfx1153")]
    [True, False]
    """
    lists = (str(v) for each in facts for name, v in each.items() if name.endswith("_archs"))
    return arch in _TRIED or any(arch in re.split("[ ,]", listed) for listed in lists)


@dataclass(frozen=True)
class Gpu:
    """A product, or an architecture of which we know no product. `bandwidth` is in GB/s."""

    name: str
    arch: str
    cus: int | None
    bandwidth: float | None = None
    _peaks: Mapping[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def hardware(self) -> str:
        return self.arch + f" with {self.cus} CUs" * bool(self.cus)

    @property
    def wave_size(self) -> int:
        return ARCHITECTURES[self.arch].wave_size

    @property
    def lds_bytes(self) -> int:
        return ARCHITECTURES[self.arch].lds_bytes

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

# An architecture stands for its first product here. A two-die MI250 or MI250X counts as two GPUs.
_RATED = (
    Gpu("MI100", "gfx908", 120, 1228, _MI100),
    Gpu("MI250X", "gfx90a", 110, 1600, _cdna2(47.9, 191.5)),
    Gpu("MI210", "gfx90a", 104, None, _cdna2(45.3, 181.0)),
    Gpu("MI250", "gfx90a", 104, 1600, _cdna2(45.3, 181.0)),
    Gpu("MI300X", "gfx942", 304, 5300, _MI300X),
    Gpu("MI325X", "gfx942", 304, 6000, _MI300X),
    Gpu("MI300A", "gfx942", 228, 5300, _MI300A),
    Gpu("MI355X", "gfx950", 256, 8000, _MI355X),
    Gpu("MI350X", "gfx950", 256, 8000, _MI350X),
    Gpu("RX 7900 XTX", "gfx1100", 96, 960, {"fp16": 123, "bf16": 123, "s8": 123}),
    Gpu("RX 9070 XT", "gfx1201", 64, 640, _rates(195, 389)),
)
#: The other products, with their CUs.
_UNRATED: dict[str, dict[str, int | None]] = {
    "gfx942": {"MI308X": 80},
    "gfx1250": {"MI450": None, "MI450X": None, "MI455X": None},
    "gfx1201": {"RX 9070": 56, "RX 9070 GRE": 48, "R9700": 64, "R9700S": 64, "R9600D": 48},
    "gfx1200": {"RX 9060 XT": 32, "RX 9060 XT LP": 32, "RX 9060": 28},
    "gfx1100": {"RX 7900 XT": 84, "RX 7900 GRE": 80, "W7900": 96, "W7800": 70},
    "gfx1101": {"RX 7800 XT": 60, "RX 7700 XT": 54, "RX 7700": 40, "W7700": 48, "V710": 54},
    "gfx1102": {"RX 7600": 32, "RX 7700S": None},
    "gfx1103": {"780M": 12, "760M": 8, "740M": 4},
    "gfx1150": {"890M": 16, "880M": 12},
    "gfx1151": {"8060S": 40, "8065S": 40, "8050S": 32, "8040S": 16},
    "gfx1152": {"860M": 8, "840M": 4, "820M": 2},
    "gfx1030": {
        "RX 6900 XT": 80,
        "RX 6950 XT": 80,
        "RX 6800 XT": 72,
        "RX 6800": 60,
        "W6800": 60,
        "V620": 72,
    },
    "gfx1031": {"RX 6700 XT": 40, "RX 6750 XT": 40, "RX 6700": 36},
    "gfx1032": {"RX 6600 XT": 32, "RX 6650 XT": 32, "RX 6600": 28, "W6600": 28},
    "gfx1034": {"RX 6500 XT": None},
    "gfx1035": {"680M": None},
    "gfx1010": {"RX 5700": None},
    "gfx1011": {"V520": None},
    "gfx1012": {"W5500": 22, "RX 5500": None},
    "gfx906": {"MI50": 60, "MI60": 64, "Radeon VII": 60},
    "gfx900": {"MI25": 64},
    "gfx803": {"MI8": 64, "MI6": 36},
}
GPUS = _RATED + tuple(
    Gpu(name, arch, cus) for arch, products in _UNRATED.items() for name, cus in products.items()
)
#: The GPU inside each Ryzen APU, by the APU's model number.
_RYZEN = {
    **{"8065S": "495", "8060S": "395 392 388", "8050S": "490 485 390 385", "8040S": "380"},
    **{"890M": "475 470 375 370", "880M": "465 365", "860M": "450 350", "820M": "330"},
    **{"840M": "445 440 435 430 345 340", "780M": "7840u 270 260 250"},
    **{"760M": "240 230", "740M": "220 215 210"},
}
#: The accelerator dies (XCDs) of the products that can be partitioned. CPX makes each one a GPU.
_XCDS = {"MI300X": 8, "MI325X": 8, "MI300A": 6, "MI308X": 4, "MI350X": 8, "MI355X": 8}
_PARTITIONS = {"spx": 1, "dpx": 2, "tpx": 3, "qpx": 4}

# The maker's words, memory sizes, board forms, and target features as in `gfx942:sramecc+:xnack-`.
_NOISE = re.compile(
    r"amdgcn|amdhsa|amd|instinct|radeon|\b(?:ai|pro|graphics|accelerator|gpu|apu|dual slot)\b"
    r"|\b(?:\d+ ?gb|hbm\w*|oam|pcie|nps\d|tm|r)\b|(?:\b|(?<=x))[vh]f\b"
    r"|rx(?= ?\d)|[\s()\u2122\u00ae]|:\S*"
)
_SIZED = re.compile(r"(gfx\w+)\s*\(([1-9]\d{0,3})\s*cus?\)")
_TARGET = re.compile(r"gfx\w+(?::\w+[+-])*", re.I)
_LONGEST_NAME = 200


def _plain(name: str) -> str:
    plain = _NOISE.sub("", re.sub("[_-]", " ", name.lower()))
    # HIP gives an MI250 and an MI250X one name, and so an MI50 and an MI60.
    return {"mi250x/mi250": "gfx90a", "mi50/mi60": "gfx906"}.get(plain, plain)


_PRODUCTS = {_plain(gpu.name): gpu for gpu in GPUS}


def _with_cus(arch: str, cus: int) -> Gpu:
    return Gpu(f"{arch} ({cus} CUs)", arch, cus)


def _named(text: str) -> Gpu | None:
    plain = _plain(text)
    if plain in ARCHITECTURES:
        return usual_gpu(plain, None) or Gpu(plain, plain, None)
    if (sized := _SIZED.fullmatch(text.lower().strip())) and sized[1] in ARCHITECTURES:
        return _with_cus(sized[1], int(sized[2]))
    if target := _TARGET.search(text):
        product = _named(_TARGET.sub("", text).strip(" ,/"))
        return product if product and product.arch == _plain(target[0]) else None
    if apu := re.search(r"ryzen.*?\b(\d{3,4}u?)\b", text.lower()):
        return next((_named(gpu) for gpu, apus in _RYZEN.items() if apu[1] in apus.split()), None)
    whole, mode = _PRODUCTS.get(plain[:-3]), plain[-3:]
    if whole and whole.cus and (dies := _XCDS.get(whole.name)):
        parts = dies if mode == "cpx" else _PARTITIONS.get(mode)
        if parts and dies % parts == 0:
            return whole if parts == 1 else _with_cus(whole.arch, whole.cus // parts)
    return _PRODUCTS.get(plain)


def find_gpu(text: "str | Gpu") -> Gpu:
    """The product or partition of that name, or the usual product of that architecture.

    >>> find_gpu("gfx942").name, find_gpu("AMD Instinct MI355X").cus, find_gpu("MI300X CPX").name
    ('MI300X', 256, 'gfx942 (38 CUs)')
    """
    if isinstance(text, Gpu):
        return text
    given = text if isinstance(text, str) and len(text) <= _LONGEST_NAME else ""
    if found := _named(given):
        return found
    # A name that is a digit away is another generation, so a hint has the same model number.
    model = re.match(r"\D*\d+", _plain(given))
    near = [
        g.name
        for key, g in _PRODUCTS.items()
        if model and re.match(rf"{re.escape(model[0])}\D*$", key)
    ]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    raise InputError(
        f"Unknown gpu {quoted(text)}.{hint} Valid is an AMD product such as MI300X or RX 9070 XT, "
        f"a partition such as MI300X CPX, or an architecture: {', '.join(ARCHITECTURES)}."
    )


def names_product(text: "str | Gpu") -> bool:
    """Whether the caller chose a product or a CU count, as opposed to leaving it to us."""
    return isinstance(text, Gpu) or _plain(text) != find_gpu(text).arch


def usual_gpu(arch: str, cus: int | None) -> Gpu | None:
    """The product to assume for a file that states an architecture and perhaps a CU count.

    >>> usual_gpu("gfx942", 228).name
    'MI300A'
    """
    products = _RATED if cus is None else [gpu for gpu in GPUS if gpu.cus == cus]
    return next((gpu for gpu in products if gpu.arch == arch), None)
