"""What every reader returns: the GPU's work, and the problems that have no time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ck_explorer.formats.aiter import Family
from ck_explorer.io.errors import InputError
from ck_explorer.model.gpus import ARCHITECTURES, CDNA_WAVE, Gpu, find_gpu, usual_gpu
from ck_explorer.timings.schema import REAL, TEXT, TRUTH, WHOLE, typed

#: `is_kernel` is false for memsets and copies. `call` numbers the ops that have a `problem`.
COLUMNS = {
    **{"correlation": WHOLE, "kernel": TEXT, "time_ms": REAL, "is_kernel": TRUTH},
    **{"op": TEXT, "problem": TEXT, "call": WHOLE, "workgroups": WHOLE, "block_size": WHOLE},
    **dict.fromkeys(("lds_bytes", "scratch_bytes", "vgprs", "agprs", "sgprs"), WHOLE),
    "source": TEXT,
}


class NoProblemError(InputError):
    """A file of a known format has nothing for a workload. In a folder it is passed over."""


@dataclass(frozen=True)
class Trace:
    """`untimed` counts the calls of problems that were listed, or ran with no GPU event.

    `untuned` are those of them for which aiter has no tuned kernel, each with its family.
    """

    events: pd.DataFrame
    untimed: Counter[str] = field(default_factory=Counter)
    gpus: tuple[Gpu, ...] = ()
    notes: tuple[str, ...] = ()
    untuned: frozenset[tuple[Family, str]] = frozenset()


def event_frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """All of `COLUMNS`, missing where not given."""
    rows, given = len(columns.get("kernel", ())), {"is_kernel": True, **columns}
    return pd.DataFrame({name: typed(given.get(name), t, rows) for name, t in COLUMNS.items()})


def stated_gpu(product: str, arch: str, cus: int | None) -> Gpu | None:
    """The GPU that a profiler describes. `arch` may lack its last character, as in PyTorch's.

    >>> stated_gpu("", "gfx94", 304).name, stated_gpu("AMD Instinct MI300X", "gfx94", 38).name
    ('MI300X', 'gfx942 (38 CUs)')
    """
    if "nvidia" in product.lower():
        return None
    try:
        gpu = find_gpu(product)
    except InputError:
        archs = [name for name in ARCHITECTURES if arch in (name, name[:-1])]
        if len(archs) > 1:
            archs = [name for name in archs if cus and usual_gpu(name, cus)]
        if len(archs) != 1:
            return None
        gpu = Gpu(archs[0], archs[0], None)
    # RDNA's runtime counts pairs of CUs. On CDNA, another count than the product's is a partition.
    if not cus or cus == gpu.cus or gpu.wave_size != CDNA_WAVE:
        return gpu
    return usual_gpu(gpu.arch, cus) or find_gpu(f"{gpu.arch} ({cus} CUs)")
