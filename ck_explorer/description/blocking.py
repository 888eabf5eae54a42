"""Figures of a kernel: its waves and its LDS, which are derived, and what a compiler reported."""

from dataclasses import dataclass

from ck_explorer.catalog.catalog import Catalog, library_of
from ck_explorer.catalog.resource_table import RESOURCES
from ck_explorer.catalog.resources import borrowed_build
from ck_explorer.description.kernel import DescribedKernel
from ck_explorer.model.gpus import CDNA_WAVE, RDNA_WAVE, Gpu, architectures_of, find_gpu
from ck_explorer.model.occupancy import Occupancy, occupancy_of
from ck_explorer.reflect.instance import class_of
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.waves import from_repeats, from_waves, native_wave_size

_USUAL_GPUS = {CDNA_WAVE: ("MI300X", "MI355X"), RDNA_WAVE: ("RX 7900 XTX",)}
#: The MX GEMMs give a wave two neighbouring instruction tiles at a time.
_MX_PACK = 2


@dataclass(frozen=True)
class TileAxis:
    """M or N of the block tile: `repeats` times `waves` times one instruction's `size`."""

    size: int
    waves: int
    repeats: int
    pack: int = 1

    @property
    def cells(self) -> int:
        return self.waves * self.repeats

    def wave_at(self, cell: int) -> int:
        """Name the wave of a cell. The waves take turns, so a wave's cells are not side by side."""
        return cell // self.pack % self.waves


def wave_grid(kernel: DescribedKernel) -> tuple[TileAxis, TileAxis] | None:
    """Divide the tile among the waves. None with no matrix instructions, or if they do not fit."""
    axes = []
    for side in "mn":
        tile, warp = kernel.number(f"tile_{side}"), kernel.number(f"warp_{side}")
        given = kernel.number(f"repeat_{side}") or kernel.number(f"waves_{side}")
        if not (tile and warp and given) or min(tile, warp, given) < 0:
            return None
        divide = from_repeats if f"repeat_{side}" in kernel.by_role else from_waves
        size, repeats, waves, left = divide(tile, warp, given)
        if left:
            return None
        is_packed = "GemmMX" in kernel.template and repeats % _MX_PACK == 0
        axes.append(TileAxis(size, waves, repeats, _MX_PACK if is_packed else 1))
    return axes[0], axes[1]


def wave_size(kernel: DescribedKernel) -> int:
    """Return the wave size of the GPUs that the kernel is written for."""
    return native_wave_size(kernel.traits.instruction if kernel.traits else None)


def gpus_of(kernel: DescribedKernel) -> list[Gpu]:
    """List the kernel's chosen GPU, or else the usual ones for its instructions."""
    return [kernel.gpu] if kernel.gpu else list(map(find_gpu, _USUAL_GPUS[wave_size(kernel)]))


@dataclass(frozen=True)
class LdsUse:
    """The LDS of one workgroup on a GPU, and an upper bound on the occupancy."""

    gpu: str
    size: int
    occupancy: Occupancy


def lds_use(kernel: DescribedKernel) -> list[LdsUse]:
    """Derive the LDS on each of the kernel's GPUs for which it is known."""
    instance = kernel.instance
    if instance is None:
        return []
    threads = max(kernel.number("block_size") or 0, 0)
    uses = []
    for gpu in gpus_of(kernel):
        if size := lds_bytes(class_of(instance), [instance.args], gpu.arch)[0]:
            occupancy = occupancy_of(gpu.arch, lds_bytes=size, workgroup_size=threads)
            uses.append(LdsUse(gpu.name, size, occupancy))
    return uses


@dataclass(frozen=True)
class CompiledFigures:
    """What one compiler made of an instance for one target. A figure is None if it is unknown."""

    target: str
    #: The compiler, and the build if that is not the catalogue's own.
    origin: str
    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    scratch_bytes: int | None
    waves_per_simd: int | None


def compiled_figures(kernel: DescribedKernel) -> list[CompiledFigures]:
    """List the figures of each target with code. With a GPU, only those of the target it loads."""
    instance = kernel.whole_instance
    if instance is None:
        return []
    figures = [each for catalog in kernel.catalogs for each in _figures_in(catalog, instance.id)]
    if kernel.gpu is None:
        return figures
    loadable = [each for each in figures if kernel.gpu.arch in architectures_of(each.target)]
    # A GPU prefers its own target to a generic one.
    return sorted(loadable, key=lambda each: len(architectures_of(each.target)))[:1]


def _figures_in(catalog: Catalog, instance_id: str) -> list[CompiledFigures]:
    table = library_of(catalog).extras.get(RESOURCES)
    if table is None:
        return []
    rows = table[(table["id"] == instance_id) & table["has_code"].fillna(False)]
    figures = []
    for row in rows.astype(object).where(rows.notna(), None).itertuples():
        origin = "; ".join(filter(None, (row.compiler, borrowed_build(catalog))))
        registers = row.vgprs, row.agprs, row.sgprs
        spills = row.vgpr_spills, row.sgpr_spills, row.scratch_bytes
        figures.append(CompiledFigures(row.target, origin, *registers, *spills, row.waves_per_simd))
    return figures
