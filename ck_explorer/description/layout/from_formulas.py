"""The layout of an instance, computed from the formulas that its catalogue saved of CK's source."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import Enum, auto
from math import lcm, prod

import numpy as np

from ck_explorer.catalog.build_groups import is_modelled
from ck_explorer.description.layout.block_copy import K0, K1, Indexes, block_copy, element_bits
from ck_explorer.description.layout.costs import MOST_TILE_ELEMENTS
from ck_explorer.description.layout.instructions import MatrixInstruction, matrix_instruction
from ck_explorer.description.layout.tile import OperandTile, Shuffle, WaveGrid, WorkgroupLayout
from ck_explorer.model.gpus import ARCHITECTURES, MAX_BLOCK_SIZE
from ck_explorer.reflect.families import instruction_of
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import ARCH, WAVE_SIZE, Formula, GridwiseTemplate, KernelClass
from ck_explorer.reflect.layout_formulas import INDEX, CopyFormula, LayoutFormulas, layouts_of
from ck_explorer.reflect.roles import A, B, roles_of
from ck_explorer.reflect.spelling import Arg, Open, decompose
from ck_explorer.reflect.waves import from_repeats

#: No index or length is negative, so Python's division is C++'s.
_INDEX_OPERATORS: dict[str, Callable[..., Indexes]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "^": operator.xor,
}
#: On CDNA 4, CK takes a longer instruction for these types unless K1 is at most this.
_LONGEST_SHORT_K1 = {"fp16": 4, "bf16": 4, "s8": 8, "fp8": 0, "bf8": 0, "tf32": 0}


class WhyUnknown(Enum):
    """The reason that a layout is unknown."""

    FAMILY = auto()
    OLD_CATALOG = auto()
    ARCHITECTURE = auto()
    OPEN_ARGUMENT = auto()
    NOT_LAUNCHED = auto()
    SOURCE = auto()
    NO_CLUSTER = auto()
    ARGUMENTS = auto()
    TOO_LARGE = auto()


class _UnknownLayoutError(Exception):
    def __init__(self, reason: WhyUnknown) -> None:
        self.reason = reason


def layout_of(instance: Instance, arch: str) -> WorkgroupLayout | WhyUnknown:
    """Compute the layout of an instance, which may be an edited one, or say why it is unknown."""
    kernel_class, args = class_of(instance), instance.args
    if kernel_class.inner:
        kernel_class, args = kernel_class.wrapped(args[-1]) or (kernel_class, args)
    if instruction_of(kernel_class.name) not in ("xdl", "wmma"):
        return WhyUnknown.FAMILY
    layouts = layouts_of(kernel_class)
    if layouts is None:
        return WhyUnknown.OLD_CATALOG
    if not is_modelled([kernel_class], arch):
        return WhyUnknown.ARCHITECTURE
    values = {
        name: arg
        for name, arg in zip(kernel_class.names, args, strict=True)
        if not isinstance(arg, Open)
    }
    values |= {ARCH: arch, WAVE_SIZE: ARCHITECTURES[arch].wave_size}
    launched = [
        (gridwise, formulas)
        for gridwise, formulas in zip(kernel_class.gridwise, layouts, strict=True)
        if gridwise.condition.value(values)
    ]
    is_open = any(isinstance(arg, Open) for arg in args)
    if not any(layouts):
        return WhyUnknown.SOURCE
    if not launched:
        return WhyUnknown.OPEN_ARGUMENT if is_open else WhyUnknown.NOT_LAUNCHED
    # A class may launch another kernel after its GEMM, such as a layer normalization.
    gridwise, formulas = next((pair for pair in launched if pair[1]), launched[0])
    if formulas is None:
        return WhyUnknown.SOURCE
    try:
        return _Evaluation(kernel_class, gridwise, formulas, values).layout()
    except _UnknownLayoutError as error:
        return (
            WhyUnknown.OPEN_ARGUMENT
            if is_open and error.reason is not WhyUnknown.TOO_LARGE
            else error.reason
        )


class _Evaluation:
    """The formulas of one gridwise class, on one instance's arguments and one architecture."""

    def __init__(
        self,
        kernel_class: KernelClass,
        gridwise: GridwiseTemplate,
        formulas: LayoutFormulas,
        values: Mapping[str, Arg],
    ) -> None:
        self._formulas, self._values, self._arch = formulas, values, str(values[ARCH])
        self._own_roles = roles_of(kernel_class.name, kernel_class.names)
        names = tuple(parameter.name for parameter in gridwise.parameters)
        arguments = dict(zip(names, gridwise.arguments, strict=False))
        self._arguments = {
            role: arguments[name]
            for role, name in roles_of(kernel_class.name, names).items()
            if name in arguments
        }

    def layout(self) -> WorkgroupLayout:
        first, second = self._formulas.copies
        if None in (copy.value("lengths", self._values) for copy in (first, second)):
            raise _UnknownLayoutError(WhyUnknown.NO_CLUSTER)
        # A class that computes C transposed hands its B to the gridwise GEMM as A.
        cluster = _source_parameter(first.formula, first.step_of("cluster"), self._values)
        names = "BA" if cluster and cluster == self._own_roles.get(B.cluster) else "AB"
        tiles = self._tile(first, names[0]), self._tile(second, names[1])
        waves, reader = self._waves(tiles), self._formulas.reader
        if waves is not None and reader is not None:
            m, n = tiles
            k = m.copy.lengths[K0] * m.k1
            tiles = (
                replace(m, reads=waves.reads(reader, True, k, m.k1, n.k1)),
                replace(n, reads=waves.reads(reader, False, k, n.k1, m.k1)),
            )
        return WorkgroupLayout(
            tiles,
            ARCHITECTURES[self._arch].wave_size,
            waves,
            self._shuffle(waves) if waves else None,
            knows_instruction=waves is not None and _is_certain(waves.instruction, tiles),
        )

    def _argument(self, role: str) -> Arg | None:
        """Evaluate the gridwise class's argument in a role."""
        return self._arguments[role].value(self._values) if role in self._arguments else None

    def _number(self, role: str) -> int:
        """Evaluate a positive argument. Of a list of widths, the first is C's own. 0 is unknown."""
        value = self._argument(role)
        numbers = (value,) if isinstance(value, int) else _numbers(value)
        return max(numbers[0], 0) if numbers else 0

    def _tile(self, formula: CopyFormula, name: str) -> OperandTile:
        def number(field: str) -> int:
            value = formula.value(field, self._values)
            if not isinstance(value, int):
                raise _UnknownLayoutError(WhyUnknown.SOURCE)
            return value

        lengths, cluster, order = (
            _numbers(formula.value(field, self._values))
            for field in ("lengths", "cluster", "arrange_order")
        )
        block_size = self._number("block_size")
        if prod(lengths) > MOST_TILE_ELEMENTS or block_size > MAX_BLOCK_SIZE:
            raise _UnknownLayoutError(WhyUnknown.TOO_LARGE)
        lds_type = _first_type(formula.value("lds_type", self._values))
        lds_bits = element_bits(lds_type)
        bits = element_bits(_first_type(formula.value("global_type", self._values)))
        if lds_bits is None or bits is None:
            raise _UnknownLayoutError(WhyUnknown.SOURCE)
        copy = block_copy(
            lengths,
            cluster,
            order,
            vector_axis=number("vector_axis"),
            vector=number("vector"),
            block_size=block_size,
            bits=bits,
        )
        lds_vector = number("lds_vector")
        if copy is None or lds_vector < 1:
            raise _UnknownLayoutError(WhyUnknown.ARGUMENTS)
        # A thread whose slice is narrower than its vector writes no more than the slice.
        lds_vector = min(lds_vector, copy.thread_slice[K1])
        offsets = self._offsets(formula, copy.lengths)
        return OperandTile(name, self._arch, copy, offsets, lds_type, lds_bits, lds_vector)

    def _offsets(self, copy: CopyFormula, lengths: tuple[int, int, int]) -> Indexes:
        """Evaluate the descriptor at both ends of every K1 vector, which must be contiguous."""
        k0, rows, k1 = lengths
        axes = np.ix_(np.arange(k0), np.arange(rows), np.array([0, k1 - 1]))
        index = dict(zip(INDEX, axes, strict=True))
        ends = _over_indexes(copy.formula, copy.step_of("offset"), self._values, index)
        ends = np.broadcast_to(ends, (k0, rows, 2))
        if (ends[..., 1] - ends[..., 0] != k1 - 1).any() or ends.min() < 0:
            raise _UnknownLayoutError(WhyUnknown.SOURCE)
        if ends.max() > 2 * MOST_TILE_ELEMENTS:
            raise _UnknownLayoutError(WhyUnknown.TOO_LARGE)
        return ends[..., 0].astype(np.int64)

    def _waves(self, tiles: tuple[OperandTile, OperandTile]) -> WaveGrid | None:
        sizes = [[self._number(r) for r in (side.tile, side.warp, side.repeat)] for side in (A, B)]
        if self._formulas.reader is None or 0 in (*sizes[0], *sizes[1]):
            return None
        accumulators = self._values.get(self._own_roles.get("accumulator_type", ""), "fp32")
        if element_bits(str(accumulators)) == 16:
            return None  # WMMA has other instructions for these, with another layout of C.
        m, n = (from_repeats(tile, warp, repeats) for tile, warp, repeats in sizes)
        a_type, b_type = map(self._compute_type, tiles)
        instruction = matrix_instruction(self._arch, a_type, b_type, m.warp)
        if instruction is None or m.warp != n.warp or m.left or n.left:
            return None
        if m.waves * n.waves * instruction.wave_size != self._number("block_size"):
            return None
        return WaveGrid(m, n, instruction)

    def _compute_type(self, tile: OperandTile) -> str:
        """Return the type in which the instruction takes an operand."""
        role = A.compute if tile.name == "A" else B.compute
        return _first_type(self._values.get(self._own_roles.get(role, ""), tile.lds_type))

    def _shuffle(self, waves: WaveGrid) -> Shuffle | None:
        cluster = _numbers(self._argument("cluster_c"))
        vector = self._number("vector_c")
        if len(cluster) != 4 or cluster[0] != 1 or cluster[2] != 1 or min(*cluster, vector) < 1:
            return None
        lengths = []
        for axis, side, threads in ((waves.m, A, cluster[1]), (waves.n, B, cluster[3])):
            repeats = self._number(side.shuffle)
            lengths.append(repeats * axis.waves * axis.warp)
            if repeats == 0 or axis.repeats % repeats or lengths[-1] % threads:
                return None
        if prod(cluster) > len(waves.threads):
            return None
        return Shuffle((lengths[0], lengths[1]), (cluster[1], cluster[3]), vector)


def _is_certain(instruction: MatrixInstruction, tiles: tuple[OperandTile, OperandTile]) -> bool:
    """Tell whether CK is sure to use this instruction, and no longer form of it."""
    if instruction.generation != "CDNA4" or instruction.data_type not in _LONGEST_SHORT_K1:
        return True
    return lcm(tiles[0].k1, tiles[1].k1) <= _LONGEST_SHORT_K1[instruction.data_type]


def _numbers(sequence: Arg | None) -> tuple[int, ...]:
    """Return the entries of a `Seq`, or nothing for any other value."""
    name, entries = decompose(str(sequence))
    numbers = tuple(entry for entry in entries or () if isinstance(entry, int))
    return numbers if name == "Seq" and numbers == entries else ()


def _first_type(types: Arg | None) -> str:
    """Return a type, or the first of a tuple of types."""
    name, entries = decompose(str(types))
    return str(entries[0]) if name == "Tuple" and entries else name


def _source_parameter(formula: Formula, at: int, values: Mapping[str, Arg]) -> str | None:
    """Follow the choices of a step to the parameter that it passes on, if it passes one on."""
    step = formula.steps[at]
    while isinstance(step, tuple) and step[0] == "?":
        step = formula.steps[step[2] if formula.value(values, at=step[1]) else step[3]]
    return step[1] if isinstance(step, tuple) and step[0] == "parameter" else None


def _over_indexes(
    formula: Formula, at: int, values: Mapping[str, Arg], index: Mapping[str, Indexes]
) -> Indexes:
    """Evaluate a step for whole arrays of indexes. The steps that use none give plain numbers."""
    uses_index: list[bool] = []
    for step in formula.steps:
        if not isinstance(step, tuple):
            uses_index.append(False)
        elif step[0] == "parameter":
            uses_index.append(step[1] in index)
        else:
            uses_index.append(any(uses_index[operand] for operand in step[1:]))
    known: dict[int, Indexes] = {}

    def compute(position: int) -> Indexes:
        step = formula.steps[position]
        if not uses_index[position] or not isinstance(step, tuple):
            number = formula.value(values, at=position)
            if not isinstance(number, int) or not 0 <= number < 2**31:
                raise _UnknownLayoutError(
                    WhyUnknown.SOURCE if number is None else WhyUnknown.ARGUMENTS
                )
            return np.array(number, dtype=np.int64)
        sign, *operands = step
        if sign == "parameter":
            return index[operands[0]]
        if sign == "?":
            return result_of(operands[1] if result_of(operands[0]) else operands[2])
        left, right = map(result_of, operands)
        if sign in ("/", "%") and not right.all():
            raise _UnknownLayoutError(WhyUnknown.ARGUMENTS)
        return _INDEX_OPERATORS[sign](left, right)

    def result_of(position: int) -> Indexes:
        if position not in known:
            known[position] = compute(position)
        return known[position]

    return result_of(at)
