"""The GPU that a profiler or a log describes by its name, architecture and CU count."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import (
    ARCHITECTURES,
    CDNA_WAVE,
    Gpu,
    find_gpu,
    products_called,
    usual_gpu,
)

_INTEGRATED = ("gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx115", "gfx117")
_MOST_CUS = 9999


@dataclass(frozen=True)
class Device:
    """`gpu` is None for another vendor's GPU. `is_guess` says that its architecture is inferred."""

    name: str
    gpu: Gpu | None
    is_guess: bool = False


def stated_device(product: str, arch: str, cus: int | None) -> Device | None:
    """Identify a GPU as rocprof and aiter state it, with its whole architecture and all its CUs.

    >>> stated_device("", "gfx942", 304).name, stated_device("MI300X", "gfx942", 38).name
    ('MI300X', 'gfx942 (38 CUs)')
    """
    gpu = _named_product(product, cus)
    if gpu is None and arch in ARCHITECTURES:
        gpu = usual_gpu(arch, cus) or Gpu(arch, arch, None)
    if gpu is None:
        return None
    gpu = _partition(gpu, cus)
    return Device(gpu.name, gpu)


def pytorch_device(product: str, major: int, minor: int, processors: int | None) -> Device | None:
    """Identify a GPU as PyTorch states it, without the last character of its architecture.

    On RDNA, which begins with version 10, each of PyTorch's processors is a pair of CUs.

    >>> pytorch_device("AMD Radeon Graphics", 12, 0, 32).gpu.arch
    'gfx1201'
    >>> pytorch_device("", 9, 4, 38).name
    'gfx942 (38 CUs)'
    """
    if "nvidia" in product.lower() or product.startswith("Tesla"):
        return Device(product, None)
    cus = 2 * processors if processors and major >= 10 else processors
    if named := stated_device(product, "", cus):
        return named
    archs = [name for name in ARCHITECTURES if name[:-1] == f"gfx{major}{minor}"]
    if len(archs) > 1:
        fitting = [name for name in archs if cus and usual_gpu(name, cus)]
        if not fitting and major < 10:
            # A partition has the CUs of no product, but only one architecture may have products.
            fitting = [name for name in archs if usual_gpu(name, None)]
        archs = fitting
    if len(archs) != 1 or not (device := stated_device("", archs[0], cus)):
        return None
    return Device(device.name, device.gpu, is_guess=True)


def _named_product(product: str, cus: int | None) -> Gpu | None:
    """HIP gives some products one name, as an MI250 and an MI250X. Their CUs tell them apart."""
    for gpu in products_called(product):
        if gpu.cus == cus:
            return gpu
    with suppress(InputError):
        return find_gpu(product)
    return None


def _partition(gpu: Gpu, cus: int | None) -> Gpu:
    """On CDNA, another CU count than the product's means a partition of it."""
    if not cus or cus == gpu.cus or not 0 < cus <= _MOST_CUS or gpu.wave_size != CDNA_WAVE:
        return gpu
    return usual_gpu(gpu.arch, cus) or find_gpu(f"{gpu.arch} ({cus} CUs)")


def likely_used(devices: Iterable[Device | None]) -> tuple[Device, ...]:
    """List each device once, without an integrated GPU that stands beside a discrete one."""
    known = tuple(dict.fromkeys(device for device in devices if device))
    discrete = tuple(
        device for device in known if not (device.gpu and device.gpu.arch.startswith(_INTEGRATED))
    )
    return discrete or known
