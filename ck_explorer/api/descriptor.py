"""The short, user-level form of a convolution instance."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ck_explorer.api.inputs import CatalogInput, resolve_catalog
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.io.errors import InputError, quoted, unknown
from ck_explorer.model.enums import PipelineKind, fold
from ck_explorer.model.gpus import CDNA_WAVE, MAX_BLOCK_SIZE
from ck_explorer.model.traits import ConvTraits
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.waves import from_repeats

_PIPELINES = {
    "v1": "Naive",
    "v2": "MemFriendly",
    "v3": "ComputeFriendly",
    "v4": "ComputeFriendlyDoubleLDS",
    "v5": "ComputeFriendlyDoubleGlobalPrefetch",
}
_MFMA = {"M16N16": 16, "M32N32": 32}
_SPECIALIZATIONS = ("Default", "Filter1x1Pad0", "Filter1x1Stride1Pad0", "Filter3x3")
#: Each field that holds a word: its C++ enum, its enumerators, and other spellings of them.
_WORDS: dict[str, tuple[str, Iterable[str], dict[str, str]]] = {
    "version": ("ImplementationDescriptorVersion", ("V1",), {}),
    "specialization": ("ConvolutionSpecialization", _SPECIALIZATIONS, {}),
    "pipeline": ("GemmPipelineVersion", _PIPELINES.values(), _PIPELINES),
    "scheduler": ("GemmPipelineScheduler", ("Intrawave", "Interwave"), {}),
    "mfma_size": ("MFMAInstructionSize", _MFMA, {f"{n}x{n}": name for name, n in _MFMA.items()}),
}
#: Each field that holds numbers: its C++ member, and what its entries are.
_NUMBERS = {
    "block_size": ("BlockSize", ""),
    "tile_sizes": ("TileSizes", "MNK"),
    "k1": ("K1", ""),
    "xdl_per_wave": ("XdlPerWave", "MN"),
    "global_vector_sizes": ("GlobalTransferVectorSize", "ABC"),
    "lds_store_vector_sizes": ("LDSStoreVectorSize", "AB"),
}
_COLUMNS = "tile_m tile_n tile_k repeat_m repeat_n vector_a vector_b vector_c"
_KEYWORDS = re.compile(
    "alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|concept|const|consteval|"
    "constexpr|constinit|continue|decltype|default|delete|do|double|else|enum|explicit|export|"
    "extern|false|float|for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept|not|"
    "nullptr|operator|or|private|protected|public|register|requires|return|short|signed|sizeof|"
    "static|std|struct|switch|template|this|throw|true|try|typedef|typeid|typename|union|"
    "unsigned|using|virtual|void|volatile|while|xor"
)


@dataclass(frozen=True, kw_only=True)
class ImplementationDescriptor:
    """The tuning choices of an XDL convolution with a block-GEMM pipeline, and no signature.

    Words are taken in any letter case, and a pipeline also as `v1` to `v5`.

    Parameters
    ----------
    specialization, pipeline, scheduler, version : str
    block_size, k1 : int
    mfma_size : {"M16N16", "M32N32"}
    tile_sizes, xdl_per_wave : tuple of int
        Along M, N and K, and along M and N.
    global_vector_sizes, lds_store_vector_sizes : tuple of int
        Of A, B and C, and of A and B.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> descriptor = ckx.ImplementationDescriptor(
    ...     pipeline="v4", block_size=256, tile_sizes=(128, 128, 64), k1=8, mfma_size="M32N32",
    ...     xdl_per_wave=(2, 2), global_vector_sizes=(8, 8, 8), lds_store_vector_sizes=(8, 8))
    >>> descriptor.pipeline
    'ComputeFriendlyDoubleLDS'
    >>> found = descriptor.find(ckx.load_catalog("2024-10"))
    >>> {ckx.ImplementationDescriptor.from_instance(one) for one in found} == {descriptor}
    True
    """

    specialization: str = "Default"
    pipeline: str = "Naive"
    scheduler: str = "Intrawave"
    block_size: int
    tile_sizes: tuple[int, int, int]
    k1: int
    mfma_size: str
    xdl_per_wave: tuple[int, int]
    global_vector_sizes: tuple[int, int, int]
    lds_store_vector_sizes: tuple[int, int]
    version: str = "V1"

    def __post_init__(self) -> None:
        for name, (_, words, synonyms) in _WORDS.items():
            spellings = {fold(word): word for word in words} | synonyms
            if (given := fold(getattr(self, name))) not in spellings:
                raise unknown(name, getattr(self, name), words)
            object.__setattr__(self, name, spellings[given])
        for name, (_, entries) in _NUMBERS.items():
            object.__setattr__(self, name, _numbers(name, getattr(self, name), entries))
        self._check_tiling()

    def _check_tiling(self) -> None:
        waves = 1
        for side, length, repeats in zip("MN", self.tile_sizes, self.xdl_per_wave, strict=False):
            axis = from_repeats(length, _MFMA[self.mfma_size], repeats)
            if axis.left:
                share = axis.warp * repeats
                raise InputError(
                    f"The tile's {side} of {length} must be a multiple of {share}: a wave computes "
                    f"{repeats} {self.mfma_size} instructions along it."
                )
            waves *= axis.waves
        if waves * CDNA_WAVE != self.block_size:
            raise InputError(
                f"These tile_sizes, mfma_size and xdl_per_wave need {waves} waves of {CDNA_WAVE} "
                f"threads, so block_size would be {waves * CDNA_WAVE:,}, not {self.block_size:,}."
            )
        if self.block_size > MAX_BLOCK_SIZE:
            raise InputError(f"block_size is at most {MAX_BLOCK_SIZE:,}, not {self.block_size:,}.")
        if self.tile_sizes[2] % self.k1:
            raise InputError(
                f"The tile's K of {self.tile_sizes[2]} must be a multiple of k1, {self.k1}."
            )

    @classmethod
    def from_instance(cls, instance: Instance) -> "ImplementationDescriptor":
        """Make an instance's descriptor. If V1 cannot express it, the `InputError` says why.

        Parameters
        ----------
        instance : Instance
        """
        if not isinstance(instance, Instance):
            raise InputError(f"Give an Instance, such as catalog[id], not {quoted(instance)}.")
        traits = instance.traits
        if not isinstance(traits, ConvTraits):
            reasons = ["it is no convolution"]
        elif not (reasons := _obstacles(traits)):
            try:
                return cls(**_choices(traits))
            except InputError as error:
                reasons = [str(error).rstrip(".")]
        raise InputError(f"{instance.id} has no V1 descriptor: {'; '.join(reasons)}.")

    def find(self, catalog: CatalogInput | None = None, **columns: object) -> Catalog:
        """Return the `Catalog` of the instances with this descriptor.

        Parameters
        ----------
        catalog : Catalog, str or path, optional
            By default the newest bundled one.
        **columns
            As in `Catalog.filter`.
        """
        sizes = (*self.tile_sizes, *self.xdl_per_wave, *self.global_vector_sizes)
        choices = dict(zip(_COLUMNS.split(), sizes, strict=True))
        convolutions = resolve_catalog(catalog).filter(operation="conv", block_size=self.block_size)
        near = convolutions.filter(**choices).filter(**columns)
        return near.filter(id=[instance.id for instance in near if self._describes(instance)])

    def _describes(self, instance: Instance) -> bool:
        try:
            return self.from_instance(instance) == self
        except InputError:
            return False

    def cpp(self, name: str = "Descriptor") -> str:
        """Write a C++ struct that satisfies CK's concept `ImplementationDescriptorV1`.

        Parameters
        ----------
        name : str
            The name of the struct.
        """
        is_name = isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.A)
        if not is_name or _KEYWORDS.fullmatch(name):
            raise InputError(f"The struct needs a C++ name, such as MyKernel, not {quoted(name)}.")
        members = [
            f"{enum} {enum}_ = {enum}::{getattr(self, field)}"
            for field, (enum, *_) in _WORDS.items()
        ]
        for field, (member, entries) in _NUMBERS.items():
            value = getattr(self, field)
            if entries:
                kinds = ", ".join("int" for _ in entries)
                members.append(f"std::tuple<{kinds}> {member}_{{{', '.join(map(str, value))}}}")
            else:
                members.append(f"int {member}_ = {value}")
        body = "".join(f"    static constexpr {member};\n" for member in members)
        return f"#include <tuple>\n\nstruct {name}\n{{\n{body}}};\n"


def _numbers(name: str, given: Any, entries: str) -> int | tuple[int, ...]:
    """Check a field that is one number, or a number for each letter of `entries`."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | set | dict)
    values = tuple(given) if is_list and hasattr(given, "__len__") else (given,)
    if (
        is_list != bool(entries)
        or len(values) != max(len(entries), 1)
        or not all(isinstance(v, Integral) and not isinstance(v, bool) for v in values)
        or not all(0 < value < 2**31 for value in values)
    ):
        several = f"{len(entries)} positive whole numbers ({', '.join(entries)})"
        wanted = several if entries else "a positive whole number"
        raise InputError(f"{name} must be {wanted}, not {quoted(given)}.")
    return tuple(map(int, values)) if entries else int(given)


def _obstacles(traits: ConvTraits) -> list[str]:
    """List what V1 cannot express of an instance."""
    a, b, warp = traits.a_tile_transfer, traits.b_tile_transfer, traits.warp_gemm
    if traits.instruction != "xdl" or warp is None:
        return [f"it is a {str(traits.instruction).upper()} kernel, and V1 describes XDL ones"]
    reasons = []
    if traits.conv_specialization not in _SPECIALIZATIONS:
        given = traits.conv_specialization or "open"
        reasons.append(f"its specialization is {given}, and V1 has {', '.join(_SPECIALIZATIONS)}")
    if traits.pipeline_kind is not PipelineKind.BLOCK_GEMM:
        reasons.append("it has a gridwise pipeline, and V1 names only block-GEMM ones")
    if a.k1 != b.k1:
        reasons.append(f"its AK1 is {a.k1} and its BK1 {b.k1}, and V1 has one K1")
    if f"M{warp.gemm_m}N{warp.gemm_n}" not in _MFMA:
        reasons.append(
            f"its instruction is {warp.gemm_m}x{warp.gemm_n}, and V1 has 16x16 and 32x32"
        )
    return reasons


def _choices(traits: ConvTraits) -> dict[str, Any]:
    a, b, tile = traits.a_tile_transfer, traits.b_tile_transfer, traits.tile_dims
    warp, stored = traits.warp_gemm, traits.c_tile_transfer.scalar_per_vector
    assert warp is not None
    return {
        "specialization": traits.conv_specialization,
        "pipeline": traits.pipeline_version,
        "scheduler": traits.pipeline_scheduler,
        "block_size": traits.thread_block_size,
        "tile_sizes": (tile.m, tile.n, tile.k),
        "k1": a.k1,
        "mfma_size": f"M{warp.gemm_m}N{warp.gemm_n}",
        "xdl_per_wave": (warp.m_iter, warp.n_iter),
        "global_vector_sizes": (a.src_scalar_per_vector, b.src_scalar_per_vector, stored),
        "lds_store_vector_sizes": (a.dst_scalar_per_vector_k1, b.dst_scalar_per_vector_k1),
    }
