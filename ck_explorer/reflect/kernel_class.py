"""A kernel class template: its parameters, and formulas for its name and default arguments.

The formulas are read from the checkout once, and saved with the catalogue as plain data. A formula
is a list of steps, each a constant or an operator applied to earlier steps. `KPerBlock / 8` is

    ("parameter", "KPerBlock"), 8, ("/", 0, 1)

Thousands of instances share a class, but a step depends on only a few parameters, which have few
distinct values. So results are memoized by those parameters, or computed a column at a time.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import cycle
from typing import Any

from ck_explorer.cpp.errors import MAX_LIST_LENGTH
from ck_explorer.cpp.evaluator.symbols import OPERATORS
from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.families import instruction_of
from ck_explorer.reflect.spelling import (
    TYPE_BYTES,
    Arg,
    Vocabulary,
    compose,
    decompose,
    elements,
    typed,
)
from ck_explorer.reflect.waves import native_wave_size

#: A parameter of every formula: the wave size of the GPU that the program runs on.
WAVE_SIZE = "wave size"
#: A parameter of the formula for LDS: the architecture that the kernel is compiled for.
ARCH = "architecture name"
#: Stands in a name for a number that the source does not yield.
UNREADABLE = "?"

#: A constant, or an operator and the positions of earlier steps. `parameter` is followed by a name.
Step = Arg | tuple[Any, ...]
#: The result of a step, which is None where the source could not be read or an argument is open.
Computed = Arg | None

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    "sizeof": TYPE_BYTES.__getitem__,
    "element": lambda rows, index: elements(rows)[index],
    "size": lambda rows: len(elements(rows)),
    "is_tuple": lambda kind: decompose(kind)[0] == "Tuple",
    "template": lambda name, *arguments: compose(name, arguments),
    "repeated": lambda count, entry: compose("Seq", (entry,) * min(count, MAX_LIST_LENGTH)),
    "[]": lambda rows, index: (elements(rows) if isinstance(typed(rows), Seq) else rows)[index],
    "among": lambda word, words: word in words.split(),
    # The one size that is not 0, and None if there are two.
    "agreed": lambda *sizes: max(sizes) if len({0, *sizes}) <= 2 else None,
}


def _printed(value: Computed) -> str:
    """Print a value as a C++ stream does."""
    if value is None:
        return UNREADABLE
    return str(int(value)) if isinstance(value, bool) else str(value)


def _applied(
    operator: str, known: Sequence[Computed], inner: Callable[[str], str] = str
) -> Computed:
    """Apply one operator. `may` is true unless its operand is known to be false."""
    if operator == "text":
        return "".join(map(_printed, known))
    if operator == "may":
        return known[0] is None or bool(known[0])
    if None in known:
        return None
    try:
        if operator == "*" and not all(isinstance(value, int) for value in known):
            return None
        if operator == "type_string":
            return inner(str(known[0]))
        result: Computed = _FUNCTIONS[operator](*known)
        return result
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None


def _applied_to_all(operator: str, operands: list[Sequence[Computed]]) -> list[Computed]:
    """Apply one operator to columns. A column of one value stands for that value in every row."""
    count = max(map(len, operands), default=1)
    columns = [values if len(values) == count else [values[0]] * count for values in operands]
    rows = zip(*columns, strict=True)
    if operator == "?":
        return list(map(_chosen, *columns))
    if operator in OPERATORS and all({int, bool}.issuperset(map(type, v)) for v in operands):
        with suppress(ArithmeticError, TypeError, ValueError):
            return list(map(_FUNCTIONS[operator], *columns))
    return list(map(cache(partial(_applied, operator)), rows)) or [None]


def _chosen(test: Computed, if_true: Computed, if_false: Computed) -> Computed:
    """Evaluate `?:`. A test that is not known does not matter where both branches agree."""
    if test or if_true == if_false:
        return if_true
    return None if test is None else if_false


@dataclass(frozen=True)
class Formula:
    """A computation over a class's parameters, whose last step is the result.

    A step is a constant, a parameter, or an operator with the positions of earlier steps. These are
    the steps of `KPerBlock / 8`:

        (("parameter", "KPerBlock"), 8, ("/", 0, 1))
    """

    steps: tuple[Step, ...]

    @cached_property
    def _dependencies(self) -> list[tuple[str, ...]]:
        """The parameters that each step depends on."""
        needs: list[tuple[str, ...]] = []
        for step in self.steps:
            if not isinstance(step, tuple):
                needs.append(())
            elif step[0] == "parameter":
                needs.append((step[1],))
            else:
                names = (name for index in step[1:] for name in needs[index])
                needs.append(tuple(dict.fromkeys(names)))
        return needs

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names that the result depends on."""
        return self._dependencies[-1]

    @cached_property
    def _memo(self) -> dict[tuple[Computed, ...], Computed]:
        """The memoized results, by a step's position and the arguments that it depends on."""
        return {}

    @cached_property
    def pieces(self) -> list[tuple[int, tuple[str, ...]]]:
        """The steps that a text is written from, each with the parameters that it needs."""
        last = self.steps[-1]
        if isinstance(last, tuple) and last[0] == "text":
            return [(index, self._dependencies[index]) for index in last[1:]]
        return [(len(self.steps) - 1, self.parameters)]

    def value(
        self, values: Mapping[str, Computed], inner: Callable[[str], str] = str, at: int = -1
    ) -> Computed:
        """Evaluate a step. `inner` gives the type string of a kernel that is an argument."""
        step = self.steps[at]
        if not isinstance(step, tuple):
            return step
        operator, *operands = step
        if operator == "parameter":
            return values.get(operands[0])
        key = (at, *map(values.get, self._dependencies[at]))
        if key not in self._memo:
            self._memo[key] = self._compute(operator, operands, values, inner)
        return self._memo[key]

    def _compute(
        self,
        operator: str,
        operands: list[int],
        values: Mapping[str, Computed],
        inner: Callable[[str], str],
    ) -> Computed:
        if operator == "?":
            test = self.value(values, inner, operands[0])
            if test is None:
                return None
            return self.value(values, inner, operands[1] if test else operands[2])
        known = [self.value(values, inner, index) for index in operands]
        return _applied(operator, known, inner)

    def column(self, columns: Mapping[str, Sequence[Computed]], count: int) -> list[Computed]:
        """Evaluate for many instances, whose arguments are given column by column."""
        given = [name for name in self.parameters if name in columns]
        rows = list(zip(*map(columns.__getitem__, given), strict=True)) or [()] * count
        distinct = list(set(rows))
        arguments = dict(zip(given, zip(*distinct, strict=True), strict=False))

        @cache
        def at(index: int) -> Sequence[Computed]:
            """Return a step's value for each distinct row, or a single one that they all share."""
            step = self.steps[index]
            if not isinstance(step, tuple):
                return (step,)
            if step[0] == "parameter":
                values: Sequence[Computed] = arguments.get(step[1], (None,))
            elif step[0] == "?" and len(test := at(step[1])) == 1 and test[0] is not None:
                return at(step[2 if test[0] else 3])
            else:
                values = _applied_to_all(step[0], [at(operand) for operand in step[1:]])
            return values[:1] if values.count(values[0]) == len(values) else values

        results = dict(zip(distinct, cycle(at(len(self.steps) - 1))))
        return list(map(results.__getitem__, rows))

    def texts(
        self, columns: Mapping[str, Sequence[Computed]], count: int, inner: Callable[[str], str]
    ) -> list[str]:
        """Print the result for many instances, whose arguments are given column by column."""
        parts: list[Sequence[str]] = []
        for index, needs in self.pieces:
            given = [name for name in needs if name in columns]
            rows = list(zip(*map(columns.__getitem__, given), strict=True)) or [()] * count
            printed = {
                row: _printed(self.value(dict(zip(given, row, strict=True)), inner, index))
                for row in set(rows)
            }
            parts.append(list(map(printed.__getitem__, rows)))
        return list(map("".join, zip(*parts, strict=True))) if parts else [""] * count


def formula_of(steps: list[Any]) -> Formula:
    """Make a formula from its steps as JSON has them."""
    return Formula(tuple([tuple(s) if isinstance(s, list) else typed(s) for s in steps]))


TYPE, INT, BOOL = "typename", "int", "bool"
#: Followed by its position, it names an argument of a binary that fits no known parameter.
UNPLACED = "Unplaced"


@dataclass(frozen=True)
class Parameter:
    """A template parameter. Its `type` is `typename`, `int`, `bool` or an enum's qualified name."""

    name: str
    type: str
    #: The default as the header writes it, and as a formula over the earlier parameters.
    default: str | None = None
    formula: Formula | None = None
    #: Short names that mean something else here than in the vocabulary, as `Add` can.
    words: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class GridwiseTemplate:
    """A gridwise class as a kernel class instantiates it: a formula for each of its arguments."""

    name: str
    parameters: tuple[Parameter, ...]
    arguments: tuple[Formula, ...]
    #: False for the instances, and wave sizes, that never launch it.
    condition: Formula
    #: The `__global__` functions that run it.
    kernels: tuple[str, ...]


def launched_text(
    gridwise: Sequence[GridwiseTemplate], kernels: Mapping[str, tuple[str, ...]], lds: Formula
) -> str:
    """Write the JSON that `KernelClass.launched` holds."""
    templates = [
        (
            one.name,
            [
                (p.name, p.type, a.steps)
                for p, a in zip(one.parameters, one.arguments, strict=False)
            ],
            one.condition.steps,
            one.kernels,
        )
        for one in gridwise
    ]
    parts = {"gridwise": templates, "kernels": kernels, "lds": lds.steps}
    return json.dumps(parts, separators=(",", ":"))


@dataclass(frozen=True, eq=False)
class KernelClass:
    """A device operation's class template, as one version of CK declares it."""

    qualified: str
    header: str
    parameters: tuple[Parameter, ...] = field(repr=False)
    #: What `GetTypeString()` writes.
    name_format: Formula = field(repr=False)
    facts: Mapping[str, Arg] = field(repr=False)
    vocabulary: Vocabulary = field(repr=False)
    #: The kernel classes that it takes as an argument, by name.
    inner: Mapping[str, "KernelClass"] = field(default_factory=dict, repr=False)
    #: `gridwise`, `kernels` and `lds` as JSON, since few programs need them. Format 1 has none.
    launched: str = field(default="", repr=False)
    #: The nearest known revision that has rules for the class. `facts` are that revision's.
    revision: str = ""
    #: The headers that it includes, and the macros that they read, which differ from `revision`.
    changed: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def _launched(self) -> Any:
        return json.loads(self.launched) if self.launched else {"gridwise": (), "kernels": {}}

    @cached_property
    def gridwise(self) -> tuple[GridwiseTemplate, ...]:
        """The gridwise classes of the kernels that its `Invoker` launches."""
        return tuple(
            GridwiseTemplate(
                name,
                tuple(Parameter(name, kind) for name, kind, _ in arguments),
                tuple(formula_of(steps) for *_, steps in arguments),
                formula_of(condition),
                tuple(kernels),
            )
            for name, arguments, condition, kernels in self._launched["gridwise"]
        )

    @cached_property
    def kernels(self) -> dict[str, tuple[str, ...]]:
        """The `__global__` functions that it launches, each with its template parameters."""
        return {name: tuple(names) for name, names in self._launched["kernels"].items()}

    @cached_property
    def lds(self) -> Formula | None:
        """The bytes of LDS that its kernel declares, or 0 where it has no kernel."""
        return formula_of(self._launched["lds"]) if self.launched else None

    @cached_property
    def name(self) -> str:
        return self.qualified.rpartition("::")[2]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def is_whole(self) -> bool:
        """Whether every parameter is known, so that one which is absent has CK's default."""
        return not any(name.startswith(UNPLACED) for name in self.names)

    def default(self, parameter: Parameter, params: Mapping[str, Arg]) -> Arg | None:
        """Compute what a parameter would be if it were left out. None if it cannot be."""
        value = parameter.formula.value(params) if parameter.formula else None
        if isinstance(value, int) and parameter.type in (INT, BOOL):
            return bool(value) if parameter.type == BOOL else int(value)
        return value

    def wrapped(self, argument: Arg) -> "tuple[KernelClass, tuple[Arg, ...]] | None":
        """Return the class and the arguments of a kernel that is given as an argument."""
        if not self.inner:
            return None
        name, arguments = decompose(str(argument))
        inner = self.inner.get(name)
        if inner is None or arguments is None or len(arguments) != len(inner.parameters):
            return None
        return inner, arguments

    def type_strings(self, rows: Sequence[tuple[Arg | None, ...]], wave_size: int = 0) -> list[str]:
        """Compute what `GetTypeString()` returns for each row of arguments."""
        columns = dict(zip(self.names, zip(*rows, strict=True), strict=False))
        columns[WAVE_SIZE] = (wave_size or native_wave_size(instruction_of(self.name)),) * len(rows)
        return self.name_format.texts(columns, len(rows), self._inner_type_string)

    def _inner_type_string(self, argument: str) -> str:
        found = self.wrapped(argument)
        return found[0].type_strings([found[1]])[0] if found else UNREADABLE
