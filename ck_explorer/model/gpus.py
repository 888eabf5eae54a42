"""The one table of AMD GPU architectures, and the products with their dense matrix peaks.

Names, architectures and CU counts are those of ROCm's "AMD GPU specifications" and of TheRock's
list of targets. Registers, wave slots and generic targets are those of LLVM's AMDGPU back end.
A figure that is not published there is None.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.enums import fold

CDNA_WAVE, RDNA_WAVE = 64, 32
MAX_BLOCK_SIZE = 1024


@dataclass(frozen=True)
class Simd:
    """The resources of one SIMD, which decide how many waves it can hold."""

    #: The vector registers of each lane, which all resident waves share.
    vgprs: int
    #: A wave gets its vector registers in multiples of this.
    vgpr_granule: int
    #: The most vector registers that one thread can use, accumulation registers included.
    max_thread_vgprs: int
    max_waves: int
    #: How many SIMDs a CU has.
    per_cu: int
    #: Whether waves share a pool of scalar registers, as they do before RDNA.
    shares_sgprs: bool


@dataclass(frozen=True)
class Architecture:
    """An LLVM target. To add one, add a row to `ARCHITECTURES`."""

    name: str
    generation: str
    wave_size: int
    #: The most LDS that one workgroup can use.
    lds_kib: int
    simd: Simd | None
    #: The types that it has a matrix instruction for, each with the least K that one lane feeds it.
    #: This is None where lint and the LDS figures have no model of the instructions.
    instructions: Mapping[str, int] | None = field(compare=False)
    #: The architecture that a scan asks CK about in this one's place, since CK treats the two
    #: alike. This is None where a scan does not ask.
    scanned_as: str | None

    @property
    def lds_bytes(self) -> int:
        return self.lds_kib * 1024


_GCN = Simd(256, 4, 256, max_waves=10, per_cu=4, shares_sgprs=True)
# gfx908 has its 256 accumulation registers in a file of their own.
_CDNA_1 = Simd(256, 4, 512, max_waves=10, per_cu=4, shares_sgprs=True)
_CDNA = Simd(512, 8, 512, max_waves=8, per_cu=4, shares_sgprs=True)
_CDNA_5 = Simd(1024, 16, 1024, max_waves=16, per_cu=4, shares_sgprs=False)
_RDNA_1 = Simd(1024, 8, 256, max_waves=20, per_cu=2, shares_sgprs=False)
_RDNA = Simd(1024, 16, 256, max_waves=16, per_cu=2, shares_sgprs=False)
_RDNA_LARGE = Simd(1536, 24, 256, max_waves=16, per_cu=2, shares_sgprs=False)

_MFMA_1 = {"fp32": 1, "fp16": 4, "bf16": 2, "s8": 4}
_MFMA_2 = _MFMA_1 | {"fp64": 1, "bf16": 4}
_MFMA_3 = _MFMA_2 | {"s8": 8, "fp8": 8, "bf8": 8, "tf32": 2}
_MFMA_4 = _MFMA_3 | {"tf32": 8}
_WMMA_3 = dict.fromkeys(("fp16", "bf16", "s8"), 16)
_WMMA_4 = dict.fromkeys(("fp16", "bf16", "s8", "fp8", "bf8"), 8)

_ROWS: tuple[tuple[str, str, int, int, Simd | None, dict[str, int] | None, str | None], ...] = (
    # Names, generation, wave size, KiB of LDS, SIMD, matrix instructions, scanned as
    ("gfx803", "GCN3", 64, 64, _GCN, {}, None),
    ("gfx900 gfx902 gfx904 gfx909 gfx90c", "GCN5", 64, 64, _GCN, {}, None),
    ("gfx906", "GCN5.1", 64, 64, _GCN, {}, None),
    ("gfx908", "CDNA", 64, 64, _CDNA_1, _MFMA_1, "gfx908"),
    ("gfx90a", "CDNA2", 64, 64, _CDNA, _MFMA_2, "gfx90a"),
    ("gfx940 gfx941 gfx942", "CDNA3", 64, 64, _CDNA, _MFMA_3, "gfx942"),
    ("gfx950", "CDNA4", 64, 160, _CDNA, _MFMA_4, "gfx950"),
    ("gfx1010 gfx1011 gfx1012 gfx1013", "RDNA", 32, 64, _RDNA_1, {}, None),
    ("gfx1030 gfx1031 gfx1032 gfx1033", "RDNA2", 32, 64, _RDNA, {}, "gfx1030"),
    ("gfx1034 gfx1035 gfx1036", "RDNA2", 32, 64, _RDNA, {}, "gfx1030"),
    ("gfx1100 gfx1101", "RDNA3", 32, 64, _RDNA_LARGE, _WMMA_3, "gfx1100"),
    ("gfx1102 gfx1103", "RDNA3", 32, 64, _RDNA, _WMMA_3, "gfx1100"),
    ("gfx1150", "RDNA3.5", 32, 64, _RDNA, _WMMA_3, "gfx1100"),
    ("gfx1151", "RDNA3.5", 32, 64, _RDNA_LARGE, _WMMA_3, "gfx1100"),
    ("gfx1152 gfx1153 gfx1154", "RDNA3.5", 32, 64, _RDNA, _WMMA_3, "gfx1100"),
    ("gfx1170 gfx1171 gfx1172", "GFX11.7", 32, 64, None, None, None),
    ("gfx1200 gfx1201", "RDNA4", 32, 64, _RDNA_LARGE, _WMMA_4, "gfx1201"),
    ("gfx1250 gfx1251", "CDNA5", 32, 320, _CDNA_5, None, None),
)
ARCHITECTURES = {
    name: Architecture(name, generation, wave_size, lds_kib, simd, instructions, scanned_as)
    for names, generation, wave_size, lds_kib, simd, instructions, scanned_as in _ROWS
    for name in names.split()
}


class GenericTarget(NamedTuple):
    """An LLVM target whose code runs on several architectures."""

    architectures: tuple[str, ...]
    #: The architecture with the fewest registers and the least LDS, which the compiler assumes.
    least: str


def _generic(*generations: str, least: str) -> GenericTarget:
    members = [row.name for row in ARCHITECTURES.values() if row.generation in generations]
    return GenericTarget(tuple(members), least)


GENERIC_TARGETS = {
    "gfx9-generic": _generic("GCN5", "GCN5.1", least="gfx900"),
    "gfx9-4-generic": GenericTarget(("gfx942", "gfx950"), least="gfx942"),
    "gfx10-1-generic": _generic("RDNA", least="gfx1010"),
    "gfx10-3-generic": _generic("RDNA2", least="gfx1030"),
    "gfx11-generic": _generic("RDNA3", "RDNA3.5", least="gfx1102"),
    "gfx11-7-generic": _generic("GFX11.7", least="gfx1170"),
    "gfx12-generic": _generic("RDNA4", least="gfx1200"),
    "gfx12-5-generic": _generic("CDNA5", least="gfx1250"),
}
#: The rules model what CK does on these architectures, even in a version that does not name them.
_ALWAYS_MODELLED = (
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1030",
    "gfx1100",
    "gfx1201",
)


def architectures_of(target: str) -> tuple[str, ...]:
    """List the architectures that load the code of an LLVM target. An unknown target has none.

    >>> architectures_of("gfx12-generic"), architectures_of("gfx90a")
    (('gfx1200', 'gfx1201'), ('gfx90a',))
    """
    if target in GENERIC_TARGETS:
        return GENERIC_TARGETS[target].architectures
    return (target,) if target in ARCHITECTURES else ()


def knows(class_facts: Iterable[Mapping[str, object]], arch: str) -> bool:
    """Tell whether a CK has any answer for the architecture, by the facts of its kernel classes.

    >>> [knows([{"xdl_archs": "gfx942,gfx1151"}], arch) for arch in ("gfx1151", "gfx1153")]
    [True, False]
    """
    if arch in _ALWAYS_MODELLED:
        return True
    for facts in class_facts:
        for name, listed in facts.items():
            if name.endswith("_archs") and arch in re.split("[ ,]", str(listed)):
                return True
    return False


@dataclass(frozen=True)
class Gpu:
    """A product, or an architecture with no known product. `bandwidth` is in GB/s."""

    name: str
    arch: str
    cus: int | None
    bandwidth: float | None = None
    _peaks: Mapping[str, float] = field(default_factory=dict, repr=False, compare=False)

    @property
    def hardware(self) -> str:
        """The architecture, with the CU count where that is known."""
        return f"{self.arch} with {self.cus} CUs" if self.cus else self.arch

    @property
    def wave_size(self) -> int:
        return ARCHITECTURES[self.arch].wave_size

    @property
    def lds_bytes(self) -> int:
        return ARCHITECTURES[self.arch].lds_bytes

    def peak(self, data_type: str) -> float | None:
        """Return the dense matrix rate in TFLOP/s, or None where no figure is published.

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
    "gfx950": {"MI350P": 128},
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
#: The model numbers of the Ryzen APUs that have each integrated GPU.
_RYZEN = {
    "8065S": ("495",),
    "8060S": ("395", "392", "388"),
    "8050S": ("490", "485", "390", "385"),
    "8040S": ("380",),
    "890M": ("475", "470", "375", "370"),
    "880M": ("465", "365"),
    "860M": ("450", "350"),
    "840M": ("445", "440", "435", "430", "345", "340"),
    "820M": ("330",),
    "780M": ("7840u", "270", "260", "250"),
    "760M": ("240", "230"),
    "740M": ("220", "215", "210"),
}
#: The accelerator dies (XCDs) of the products that can be partitioned. CPX makes each one a GPU.
_XCDS = {"MI300X": 8, "MI325X": 8, "MI300A": 6, "MI308X": 4, "MI350X": 8, "MI355X": 8}
#: The number of GPUs that each other partition mode makes.
_PARTITIONS = {"spx": 1, "dpx": 2, "tpx": 3, "qpx": 4}

# The maker's words, memory sizes, board forms, and target features as in `gfx942:sramecc+:xnack-`.
_NOISE = re.compile(
    r"amdgcn|amdhsa|amd|instinct|radeon|\b(?:ai|pro|graphics|accelerator|gpu|apu|dual slot)\b"
    r"|\b(?:\d+ ?gb|hbm\w*|oam|pcie|nps\d|tm|r)\b|(?:\b|(?<=x))[vh]f\b"
    r"|rx(?= ?\d)|[\s()\u2122\u00ae]|:\S*"
)
_ARCH_WITH_CUS = re.compile(r"(gfx\w+)\s*\(([1-9]\d{0,3})\s*cus?\)")
_TARGET = re.compile(r"gfx\w+(?::\w+[+-])*", re.I)
_LONGEST_NAME = 200
#: HIP reports one name for both of these products.
_SHARED_NAMES = {"mi250x/mi250": ("MI250X", "MI250"), "mi50/mi60": ("MI50", "MI60")}


def _normalized(name: str) -> str:
    """Write the name in lower case, without spaces or words that do not tell products apart."""
    return _NOISE.sub("", re.sub("[_-]", " ", name.lower()))


_PRODUCTS = {_normalized(gpu.name): gpu for gpu in GPUS}
_GENERIC_NAMES = {_normalized(target): target for target in GENERIC_TARGETS}


def _with_cus(arch: str, cus: int) -> Gpu:
    return Gpu(f"{arch} ({cus} CUs)", arch, cus)


def _look_up(text: str) -> Gpu | None:
    name = _normalized(text)
    if name in _SHARED_NAMES:
        name = products_called(text)[0].arch
    if name in ARCHITECTURES:
        return usual_gpu(name, None) or Gpu(name, name, None)
    if target := _GENERIC_NAMES.get(name):
        return Gpu(target, GENERIC_TARGETS[target].least, None)
    sized = _ARCH_WITH_CUS.fullmatch(text.lower().strip())
    if sized and sized[1] in ARCHITECTURES:
        return _with_cus(sized[1], int(sized[2]))
    if stated := _TARGET.search(text):
        # A product beside its architecture, as in "MI300X (gfx942)". The two must agree.
        product = _look_up(_TARGET.sub("", text).strip(" ,/"))
        return product if product and product.arch == _normalized(stated[0]) else None
    if apu := re.search(r"ryzen.*?\b(\d{3,4}u?)\b", text.lower()):
        return next((_look_up(gpu) for gpu, models in _RYZEN.items() if apu[1] in models), None)
    return _partition(name) or _PRODUCTS.get(name)


def _partition(name: str) -> Gpu | None:
    """Return the GPU that a normalized name such as `mi300xcpx` stands for."""
    whole, mode = _PRODUCTS.get(name[:-3]), name[-3:]
    if whole is None or whole.cus is None or whole.name not in _XCDS:
        return None
    dies = _XCDS[whole.name]
    parts = dies if mode == "cpx" else _PARTITIONS.get(mode)
    if parts is None or dies % parts != 0:
        return None
    return whole if parts == 1 else _with_cus(whole.arch, whole.cus // parts)


def _same_model_number(text: str) -> list[str]:
    """List the products to suggest for an unknown name. One a digit away is another generation."""
    model = re.match(r"\D*\d+", _normalized(text))
    if model is None:
        return []
    pattern = rf"{re.escape(model[0])}\D*$"
    return [gpu.name for name, gpu in _PRODUCTS.items() if re.match(pattern, name)]


def find_gpu(text: "str | Gpu") -> Gpu:
    """Find the product or partition of that name, or the usual product of that architecture.

    >>> find_gpu("gfx942").name, find_gpu("AMD Instinct MI355X").cus, find_gpu("MI300X CPX").name
    ('MI300X', 256, 'gfx942 (38 CUs)')
    """
    if isinstance(text, Gpu):
        return text
    given = text if isinstance(text, str) and len(text) <= _LONGEST_NAME else ""
    if found := _look_up(given):
        return found
    near = _same_model_number(given)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    raise InputError(
        f"Unknown gpu {quoted(text)}.{hint} Give an AMD product such as MI300X or RX 9070 XT, a "
        "partition such as MI300X CPX, a generic target such as gfx11-generic, or an "
        f"architecture: {', '.join(ARCHITECTURES)}."
    )


def products_called(text: str) -> list[Gpu]:
    """List every product for which HIP reports this name. Their CU counts tell them apart.

    >>> [(gpu.name, gpu.cus) for gpu in products_called("AMD Instinct MI250X/MI250")]
    [('MI250X', 110), ('MI250', 104)]
    """
    name = _normalized(text)
    names = [_normalized(each) for each in _SHARED_NAMES.get(name, (name,))]
    return [_PRODUCTS[each] for each in names if each in _PRODUCTS]


def names_product(text: "str | Gpu") -> bool:
    """Tell whether the caller chose a product or a CU count, and not only an architecture."""
    if isinstance(text, Gpu):
        return True
    arch, name = find_gpu(text).arch, _normalized(text)
    return name != arch and name not in _SHARED_NAMES and name not in _GENERIC_NAMES


def usual_gpu(arch: str, cus: int | None) -> Gpu | None:
    """Choose the product to assume for a file that states an architecture and perhaps a CU count.

    >>> usual_gpu("gfx942", 228).name
    'MI300A'
    """
    products = _RATED if cus is None else [gpu for gpu in GPUS if gpu.cus == cus]
    return next((gpu for gpu in products if gpu.arch == arch), None)
