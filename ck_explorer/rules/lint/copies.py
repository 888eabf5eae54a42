"""How a cluster of threads shares the copy of a tile, and what can be wrong with that."""

from collections.abc import Iterable
from functools import lru_cache, partial
from math import log2, prod

from ck_explorer.model.gpus import MAX_BLOCK_SIZE
from ck_explorer.reflect.gridwise import Gridwise
from ck_explorer.reflect.lds import K_MAJOR, in_lds
from ck_explorer.reflect.roles import OPERANDS, A, B, Operand
from ck_explorer.rules.lint.faults import (
    Edit,
    Fault,
    Faults,
    choices,
    divisors,
    spelled,
    stated,
    times,
)

_Lengths = tuple[int, ...]

#: The elements in one access to global memory: see `amd_buffer_load_impl`.
WIDTHS = (1, 2, 4, 8, 16)
_CLUSTERS_TRIED = 6


class Copy:
    """A window of A, B or C, the cluster of threads in `role` that shares it, and their slices."""

    def __init__(self, kernel: Gridwise, role: str, axes: str, window: _Lengths) -> None:
        self.role = role
        self.tensor = role[-1].upper()
        #: The lengths of what is copied, and the names of their axes for a sentence.
        self.window = window
        self.axes = axes
        self.cluster = kernel.sequence(role)
        #: What one thread copies. None if the cluster does not divide the window.
        self.slices = _slices(window, self.cluster)
        #: The role in which a DL kernel states the slices.
        self.slice = role.replace("cluster", "slice")


@lru_cache(maxsize=4096)
def _slices(window: _Lengths, cluster: _Lengths) -> _Lengths | None:
    pairs = list(zip(window, cluster, strict=False))
    if len(window) != len(cluster) or any(n <= 0 or length % n for length, n in pairs):
        return None
    return tuple(length // threads for length, threads in pairs)


def bypasses_lds(kernel: Gridwise, side: Operand) -> bool:
    """Tell whether an operand skips LDS, because it is K-major and no other wave needs it.

    This restates `AEnableLds` in device_gemm_wmma.hpp.
    """
    return (
        "lint_skips_lds" in kernel.facts
        and kernel.axis(side.other).waves == 1
        and kernel.number("prefetch", 1) == 1
        and kernel.word(side.bypass_layout) == K_MAJOR[side]
    )


def _uses_cluster(kernel: Gridwise, side: Operand) -> bool:
    if bypasses_lds(kernel, side) or kernel.by_wave_tiles(side):
        return False
    is_preshuffled = side is B and kernel.kind == "xdl" and side not in in_lds(kernel)
    return not is_preshuffled


@lru_cache(maxsize=1)
def operand_copies(kernel: Gridwise) -> dict[Operand, Copy]:
    """Describe the copies of A and B to LDS, for those that a thread cluster makes."""
    copies = {}
    for side in OPERANDS:
        if not _uses_cluster(kernel, side):
            continue
        rows, k1 = kernel.number(side.tile), kernel.number(side.k1)
        window: _Lengths = (kernel.k0(side), rows, k1)
        axes = f"K0 x {side.axis} x K1"
        if kernel.kind == "dl":
            window, axes = (window[0], 1, rows, k1), f"K0 x 1 x {side.axis} x K1"
        if "lint_k_batch_axis" in kernel.facts:
            window, axes = (1, *window), f"1 x {axes}"
        copies[side] = Copy(kernel, side.cluster, axes, window)
    return copies


@lru_cache(maxsize=1)
def c_copy(kernel: Gridwise) -> list[Copy]:
    """Describe the copy of one pass of the C shuffle. The list is empty if there is none."""
    if "cluster_c" not in kernel.values or not (kernel.axis(A).waves and kernel.axis(B).waves):
        return []
    rows, columns = kernel.shuffled()
    window: _Lengths = (1, rows, 1, columns)
    if "XdlPerWave" in kernel.name("cluster_c"):
        m, n = kernel.shuffle(A), kernel.shuffle(B)
        window = (1, m, rows // m, 1, n, columns // n)
    return [Copy(kernel, "cluster_c", "one pass of the C shuffle", window)]


def clusters(
    kernel: Gridwise, copy: Copy, vector: _Lengths = (), busiest_only: bool = False
) -> list[Edit]:
    """Offer the nearest clusters that divide the window into slices of whole vectors.

    Threads beyond a cluster stay idle, which CK allows. The busiest clusters are offered too.
    """
    block = min(kernel.number("block_size"), MAX_BLOCK_SIZE)
    window = _slices(copy.window, vector) if vector else copy.window
    if not window:
        return []
    return [
        {copy.role: spelled(cluster), copy.slice: spelled(_slices(copy.window, cluster) or ())}
        for cluster in _nearest(window, copy.cluster, block, busiest_only)
    ]


@lru_cache(maxsize=1024)
def _nearest(window: _Lengths, old: _Lengths, block: int, busiest_only: bool) -> list[_Lengths]:
    fitting: list[_Lengths] = [()]
    for threads in map(divisors, window):
        fitting = [(*start, n) for start in fitting for n in threads if prod(start) * n <= block]

    def distance(cluster: _Lengths) -> tuple[float, int]:
        pairs = zip(cluster, old, strict=False)
        return sum(log2(new / max(was, 1)) ** 2 for new, was in pairs), -prod(cluster)

    fitting.sort(key=distance)
    most = max(map(prod, fitting), default=0)
    busiest = [cluster for cluster in fitting if prod(cluster) == most]
    if busiest_only:
        return busiest
    return list(dict.fromkeys(fitting[:_CLUSTERS_TRIED] + busiest[:_CLUSTERS_TRIED]))


def uncovered_window(kernel: Gridwise, copy: Copy) -> Faults:
    """Report a cluster whose slices do not make up its window."""
    if copy.slices is None:
        verb = "does not divide"
    elif kernel.kind == "dl" and kernel.sequence(copy.slice) != copy.slices:
        verb = f"times {stated(kernel, copy.slice)} is not"
    else:
        return
    yield Fault(
        f"{stated(kernel, copy.role)} {verb} {times(copy.window)} ({copy.axes}).",
        partial(clusters, kernel, copy),
        copy.tensor,
    )


def widths(kernel: Gridwise, role: str, allowed: Iterable[int]) -> list[Edit]:
    """Offer other widths for a vector. In a list, those that equal the first change with it."""
    if isinstance(kernel.values[role], int):
        return [{role: width} for width in allowed]
    now = kernel.sequence(role)
    return [{role: spelled(width if n == now[0] else n for n in now)} for width in allowed]


def uneven_slices(kernel: Gridwise, copy: Copy, role: str, width: int, axis: int) -> Faults:
    """Report slices that are no whole number of vectors along an axis."""
    slices = copy.slices
    if slices and 0 <= axis < len(slices) and slices[axis] % width:
        vector = tuple(width if each == axis else 1 for each in range(len(slices)))
        narrower = [each for each in WIDTHS if slices[axis] % each == 0]
        yield Fault(
            f"Each thread copies {times(slices)} of {copy.tensor}, and the {slices[axis]} "
            f"along its vector axis is not a multiple of {stated(kernel, role)}.",
            lambda: widths(kernel, role, narrower) + clusters(kernel, copy, vector),
            role,
        )


def misordered(kernel: Gridwise, roles: Iterable[str], count: int) -> Faults:
    """Report the arguments that are no order of `count` axes."""
    axes = list(range(count))
    for role in roles:
        if role in kernel.values and sorted(order := kernel.sequence(role)) != axes:
            mended = dict.fromkeys([*(axis for axis in order if axis in axes), *axes])
            yield Fault(
                f"{stated(kernel, role)} is not an order of the axes 0 to {axes[-1]}.",
                choices(role, [spelled(mended)]),
                role,
            )
