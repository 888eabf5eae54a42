"""An XDL instance with another tile: its waves, K1 and thread clusters worked out anew.

A tile cannot change alone. The waves must cover it in whole matrix instructions, and the threads
that load A and B and store C must divide their new windows into whole vectors. Take a base with a
128x128x32 tile on 256 threads, whose four waves each repeat a 32x32 instruction 2x2 times:

1. For 256x128x32, `_wave_layouts` offers 4x2 repeats on the same waves first, and then layouts with
   other instructions and block sizes.
2. For each layout, `_transfers` keeps the vectors as wide as they still fit, and picks the thread
   clusters nearest to the base's.
3. Lint then has the last word.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import gcd, lcm, log2, prod

from ck_explorer.catalog.build_groups import instance_group
from ck_explorer.description.layout.costs import RegisterBound, registers_of
from ck_explorer.model.gpus import CDNA_WAVE
from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.gridwise import Gridwise, UndecidedError
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.roles import OPERANDS, A, B, roles_of
from ck_explorer.reflect.spelling import Arg
from ck_explorer.rules.lint.copies import Copy, c_copy, operand_copies
from ck_explorer.rules.lint.faults import divisors
from ck_explorer.rules.lint.findings import Finding, lint_instance
from ck_explorer.rules.lint.rules import ADVICE, NOT_CHECKED, examine

Tile = tuple[int, int, int]
_BLOCK_SIZES = (256, 128, 64)
#: These are the M and N of the matrix instructions.
_INSTRUCTION_SIZES = (32, 16)
#: A thread has 512 registers on CDNA, and its accumulators must leave room for the operands.
_MOST_ACCUMULATORS = 256
_LAYOUTS_TRIED = 4


@dataclass(frozen=True)
class Variant:
    instance: Instance
    #: This is None where the registers that it needs cannot be bounded.
    registers: RegisterBound | None
    #: Lint finds no fault in a variant, but it may have advice on its speed.
    advice: tuple[Finding, ...]

    @property
    def may_spill(self) -> bool | None:
        return self.registers.may_spill if self.registers else None


def retiled(base: Instance, tile: Tile, arch: str) -> Iterator[Variant]:
    """Yield the variants of `base` with this tile that lint accepts, the nearest first."""
    kernel = None if class_of(base).inner else _gridwise(base, arch)
    if kernel is None or kernel.kind != "xdl":
        return
    try:
        for layout in _wave_layouts(kernel, tile)[:_LAYOUTS_TRIED]:
            shuffles = {
                side.shuffle: gcd(kernel.number(side.shuffle, 1), layout[side.repeat])
                for side in OPERANDS
            }
            draft = _with_roles(base, layout | shuffles)
            if drafted := _gridwise(draft, arch):
                variant = _linted(_with_roles(draft, _transfers(drafted)), arch)
                if variant:
                    yield variant
    except UndecidedError:
        return


def _linted(instance: Instance, arch: str) -> Variant | None:
    bound = instance_group(instance, borrow_rules=True).bound
    if bound is None:
        return None
    # This finds errors quickly, where `lint_instance` would go on to search for their fixes.
    outcome = examine(*bound, arch)
    if outcome.findings or outcome.skipped:
        return None
    findings = lint_instance(instance, arch)
    if any(finding.severity != ADVICE for finding in findings):
        return None
    advice = tuple(finding for finding in findings if finding.rule != NOT_CHECKED)
    return Variant(instance, registers_of(Gridwise(*bound, arch)), advice)


def _with_roles(instance: Instance, values: Mapping[str, Arg]) -> Instance:
    """Replace arguments by their roles. A role that the class lacks is passed over."""
    kernel_class = class_of(instance)
    names = roles_of(kernel_class.name, kernel_class.names)
    named = {names[role]: value for role, value in values.items() if role in names}
    return Instance(kernel_class, tuple((instance.params | named).values()))


def _gridwise(instance: Instance, arch: str) -> Gridwise | None:
    bound = instance_group(instance, borrow_rules=True).bound
    return Gridwise(*bound, arch) if bound else None


def _wave_layouts(base: Gridwise, tile: Tile) -> list[dict[str, int]]:
    """List the ways to share the tile among waves, as values by role, the nearest first."""
    m, n, k = tile
    layouts = []
    for block_size, size in product(_BLOCK_SIZES, _INSTRUCTION_SIZES):
        # An instruction spreads K over the lanes that its rows leave free.
        lanes_along_k = CDNA_WAVE // size
        if k % lanes_along_k or m * n > block_size * _MOST_ACCUMULATORS:
            continue
        waves = block_size // CDNA_WAVE
        for waves_m in divisors(waves):
            step_m, step_n = size * waves_m, size * waves // waves_m
            if m % step_m or n % step_n:
                continue
            layout = {"block_size": block_size, A.repeat: m // step_m, B.repeat: n // step_n}
            for side, length in ((A, m), (B, n)):
                k1 = gcd(base.number(side.k1), k // lanes_along_k)
                layout |= {side.tile: length, side.warp: size, side.k1: k1}
            layouts.append(layout | {"tile_k": k, "tile_k0": k // layout[A.k1]})

    def distance(layout: dict[str, int]) -> float:
        """Another instruction counts most, then another block size, then uneven repeats."""
        instruction = abs(log2(layout[A.warp] / base.number(A.warp)))
        block = abs(log2(layout["block_size"] / base.number("block_size")))
        unevenness = abs(log2(layout[A.repeat] / layout[B.repeat]))
        return 2 * instruction + block + unevenness / 2

    return sorted(layouts, key=distance)


def _transfers(kernel: Gridwise) -> dict[str, Arg]:
    """Choose vectors as wide as the new windows allow, up to the base's, and clusters for them."""
    block_size = kernel.number("block_size")
    values: dict[str, Arg] = {}
    for side, copy in operand_copies(kernel).items():
        # Loads run along the axis that the instance names, and stores to LDS along the last.
        load_axis, store_axis = kernel.number(side.vector_dim), len(copy.window) - 1
        load = gcd(kernel.number(side.vector), copy.window[min(load_axis, store_axis)])
        store = gcd(kernel.number(side.lds_vector), copy.window[store_axis])
        vectors = {load_axis: load}
        vectors[store_axis] = lcm(store, vectors.get(store_axis, 1))
        cluster = _cluster(copy, vectors, block_size)
        values |= {side.vector: load, side.lds_vector: store, side.cluster: cluster}
    for copy in c_copy(kernel):
        width = gcd(kernel.number("vector_c"), copy.window[-1])
        cluster = _cluster(copy, {len(copy.window) - 1: width}, block_size)
        values |= {"vector_c": width, "cluster_c": cluster}
    return values


def _cluster(copy: Copy, vectors: Mapping[int, int], block_size: int) -> Seq:
    """Pick the cluster with the most threads whose slices are whole vectors, nearest to the old."""
    options = [divisors(length // vectors.get(axis, 1)) for axis, length in enumerate(copy.window)]

    def rank(cluster: tuple[int, ...]) -> tuple[int, float]:
        moved = sum(log2(new / old) ** 2 for new, old in zip(cluster, copy.cluster, strict=True))
        return -prod(cluster), moved

    fitting = [cluster for cluster in product(*options) if prod(cluster) <= block_size]
    return Seq.of(*min(fitting, key=rank))
