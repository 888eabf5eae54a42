"""Which of one class's instances give a gridwise class the arguments that a symbol shows.

The scan recorded each gridwise argument as a formula over the device class's parameters. A symbol's
arguments are first paired with those formulas, by `alignment` if it is another CK's. Then each
formula is evaluated for the remaining instances, and those that give another value drop out. The
tile goes first, so that a symbol which fits nothing is blamed on a later, lesser argument.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ck_explorer.reflect.kernel_class import (
    INT,
    WAVE_SIZE,
    Computed,
    Formula,
    GridwiseTemplate,
    KernelClass,
)
from ck_explorer.reflect.names.alignment import align, kind_of_argument, kind_of_parameter
from ck_explorer.reflect.names.demangling import spell
from ck_explorer.reflect.names.logged_name import LoggedName, plausible
from ck_explorer.reflect.names.symbols import KernelSymbol
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg, elements, text_of

Rows = NDArray[np.intp]
NO_ROWS: Rows = np.array([], dtype=np.intp)
#: So many instances of a class show which values its parameters usually have.
_SAMPLE = 48
#: Without these roles, a symbol's arguments are not those of the class in any version.
_ESSENTIAL = ("block_size", "tile_m", "tile_n", "tile_k", "tile_k0", "ak1", "bk1")
_SIZES = (
    *_ESSENTIAL,
    *("warp_m", "warp_n", "repeat_m", "repeat_n", "vector_a", "vector_b", "vector_c"),
)
_PIPELINE = ("block_scheduler", "block_version", "loop_scheduler", "gridwise_version")


@dataclass(frozen=True, eq=False)
class SymbolFit:
    """The rows that can have launched a symbol, and what the symbol states by itself."""

    rows: Rows
    #: One entry for each thing that did not fit.
    notes: tuple[str, ...] = ()
    #: The symbol's tile and pipeline by role, and the class whose parameters named them.
    fields: Mapping[str, Arg] = field(default_factory=dict)
    template: str = ""
    #: Higher for a reading that explains more of the symbol.
    rank: tuple[int, ...] = ()
    is_cut: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether the catalogue's CK has this very kernel."""
        return not self.notes

    def columns(self) -> dict[str, str | int]:
        """Return the columns of `Catalog.instances` that the symbol settles, even if none fits."""
        columns = LoggedName("", None, self.template, fields=self.fields).columns()
        return {name: v for name, v in columns.items() if name not in ("template", "family")}


@dataclass(frozen=True, eq=False)
class Launcher:
    """The instances of a class as they instantiate one gridwise template on GPUs of one wave size.

    Of an explicit convolution, `kernel_class` and `arguments` are those of the GEMM inside.
    """

    #: The name of the class that the catalogue lists.
    outer: str
    kernel_class: KernelClass
    #: The library's row of each instance. Below, `among` are positions in this array.
    rows: Rows
    arguments: NDArray[np.object_]
    template: GridwiseTemplate
    wave_size: int

    def fit(self, symbol: KernelSymbol) -> SymbolFit:
        """Find the library's rows that agree with everything that the symbol shows."""
        own = self.kernel_class
        given = symbol.classes.get(symbol.gridwise, [])
        fit = self.compare(given, np.arange(len(self.rows)), symbol.is_gridwise_cut)
        among, notes = fit.rows, list(fit.notes)
        if len(among):
            conditions = self._values(self.template.condition, among)
            among = among[[value is None or bool(value) for value in conditions]]
        if len(among) and own.name in symbol.classes and not symbol.is_cut:
            whole = self._as_own_template.compare(symbol.classes[own.name], among)
            among = whole.rows
            notes += whole.notes
        among = self._with_function_arguments(symbol, among)
        if symbol.gridwise not in ("", self.template.name):
            notes.insert(0, f"It runs {symbol.gridwise}, where this CK has {self.template.name}.")
        if symbol.gridwise and symbol.function not in self.template.kernels:
            notes.insert(0, f"Here {self.outer} launches no {symbol.function}.")
        return replace(fit, rows=self.rows[among], notes=tuple(notes))

    def _with_function_arguments(self, symbol: KernelSymbol, among: Rows) -> Rows:
        """Compare the class's numbers that the function itself takes, such as NumGroupsToMerge."""
        names = self.kernel_class.kernels.get(symbol.function, ())
        if len(names) != len(symbol.arguments):
            return among
        for position, parameter in enumerate(self.kernel_class.parameters):
            if parameter.type == INT and parameter.name in names:
                value = spell(symbol.arguments[names.index(parameter.name)], {})
                among = among[self.arguments[among, position] == value]
        return among

    @cached_property
    def _as_own_template(self) -> "Launcher":
        """The same with the class itself as the template, which some symbols also hold."""
        own = self.kernel_class
        formulas = tuple(Formula((("parameter", name),)) for name in own.names)
        template = GridwiseTemplate(own.name, own.parameters, formulas, Formula((True,)), ())
        return replace(self, template=template)

    def _values(self, formula: Formula, among: Rows) -> list[Computed]:
        names = self.kernel_class.names
        needed = {name for _, needs in formula.pieces for name in needs if name in names}
        columns = {name: self.arguments[among, names.index(name)].tolist() for name in needed}
        return formula.column(columns | {WAVE_SIZE: [self.wave_size] * len(among)}, len(among))

    @cached_property
    def _expected(self) -> list[tuple[str, set[Computed]]]:
        """The kind and the usual values of each parameter."""
        sample = np.arange(0, len(self.rows), len(self.rows) // _SAMPLE + 1)
        usual = (set(self._values(formula, sample)) for formula in self.template.arguments)
        pairs = zip(self.template.parameters, usual, strict=True)
        return [(kind_of_parameter(parameter, values), values) for parameter, values in pairs]

    @cached_property
    def _role_positions(self) -> dict[str, int]:
        names = tuple(one.name.removesuffix("Value") for one in self.template.parameters)
        return {role: names.index(name) for role, name in roles_of(self.outer, names).items()}

    def _pair(self, texts: Sequence[str], values: Sequence[Arg], is_cut: bool) -> dict[int, int]:
        """Map the position of each of the template's parameters to one in the symbol."""
        kinds = list(map(kind_of_argument, texts))
        expected_kinds = [kind for kind, _ in self._expected]
        if kinds == (expected_kinds[: len(kinds)] if is_cut else expected_kinds):
            return {position: position for position in range(len(kinds))}
        pairs = align(list(zip(kinds, values, strict=True)), self._expected)
        # The width of C's stores is one number in some versions, and a list in others.
        store = self._role_positions.get("vector_c", -1)
        unpaired = set(range(len(kinds))) - set(pairs.values())
        if store not in pairs and store - 1 in pairs and pairs[store - 1] + 1 in unpaired:
            pairs[store] = pairs[store - 1] + 1
        return pairs

    def compare(self, texts: Sequence[str], among: Rows, is_cut: bool = False) -> SymbolFit:
        """Keep those of `among` that give the template these demangled arguments."""
        if is_cut:
            texts = texts[:-1]
        names, roles = [one.name for one in self.template.parameters], self._role_positions
        values = [spell(text, self.kernel_class.vocabulary.enums) for text in texts]
        pairs = self._pair(texts, values, is_cut) if texts else {}
        if not is_cut and any(roles[role] not in pairs for role in _ESSENTIAL if role in roles):
            return SymbolFit(NO_ROWS, (f"Its arguments are not like {self.template.name}'s.",))
        given = {parameter: values[position] for parameter, position in pairs.items()}
        notes = [] if is_cut else list(_unpaired(values, names, pairs))

        sizes = [roles[role] for role in _SIZES if roles.get(role) in given]
        others = given if is_cut else range(len(names))
        compared = 0
        for parameter in dict.fromkeys([*sizes, *others]):
            column = self._values(self.template.arguments[parameter], among)
            by_first = bool(notes) and parameter == roles.get("vector_c")
            among = among[_agreeing(column, given.get(parameter), by_first)]
            if parameter in given:
                compared += 1
            if not len(among):
                value = f"{names[parameter]} = {text_of(given[parameter])[:100]}"
                notes.append(f"No {self.outer} with its other arguments has {value}.")
                break
        fields = {r: given[roles[r]] for r in (*_SIZES, *_PIPELINE) if roles.get(r) in given}
        rank = 2 * len(pairs) - len(names), compared
        return SymbolFit(among, tuple(notes), consistent_fields(fields), self.outer, rank)


def _agreeing(column: list[Computed], given: Arg | None, by_first: bool) -> list[bool]:
    """Tell which values equal the given one. An unknown one, such as a descriptor, equals any."""
    if given is None:
        # A parameter that the symbol's CK lacks is switched off.
        is_off = [value is not True and not str(value).startswith("Tuple(") for value in column]
        return is_off if any(is_off) else [True] * len(column)
    if by_first:
        return [value is None or elements(value)[:1] == elements(given)[:1] for value in column]
    return [value is None or value == given for value in column]


def consistent_fields(fields: dict[str, Arg]) -> dict[str, Arg]:
    """Return the fields, or none if their instruction tiles show that they were paired wrongly."""
    fields = plausible(fields)
    for side in "mn":
        tile, warp, repeat = (fields.get(f"{role}_{side}") for role in ("tile", "warp", "repeat"))
        if isinstance(tile, int) and isinstance(warp, int) and tile % (warp * int(repeat or 1)):
            return {}
    return fields


def _unpaired(values: Sequence[Arg], names: list[str], pairs: dict[int, int]) -> Iterator[str]:
    free = (position for position in range(len(values)) if position not in pairs.values())
    if extra := ", ".join(f"{at + 1} ({text_of(values[at])[:60]})" for at in free):
        yield f"These of its {len(values)} arguments have no parameter here: {extra}."
    if lacking := ", ".join(name for at, name in enumerate(names) if at not in pairs):
        yield f"It has no argument for {lacking}."
