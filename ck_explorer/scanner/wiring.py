"""How a kernel class's arguments reach its gridwise kernels, and how those lay out their LDS."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, as_bool
from ck_explorer.cpp.evaluator.values import Symbol, Type, force
from ck_explorer.reflect.kernel_class import (
    BOOL,
    GridwiseTemplate,
    KernelClass,
    Parameter,
    launched_text,
)
from ck_explorer.reflect.layout_formulas import LayoutFormulas, with_layouts
from ck_explorer.scanner.device_copies import CopyReader
from ck_explorer.scanner.device_descriptors import DESCRIPTOR_HEADERS
from ck_explorer.scanner.formulas import Spellings
from ck_explorer.scanner.launches import KernelLaunch, LaunchFinder, gridwise_classes
from ck_explorer.scanner.registrations import Program
from ck_explorer.scanner.revisions import RevisionComparison

#: A class of this name only transposes or converts the tensors of a convolution.
_HELPER = "GridwiseElementwise"
_UNREADABLE = (CppError, RecursionError)


class WiringReader:
    """Evaluates what each kernel class launches, unless a bundled catalogue already has it."""

    def __init__(
        self, program: Program, spellings: Spellings, comparison: RevisionComparison
    ) -> None:
        self._comparison = comparison
        self._evaluator, self._device = program.evaluator, program.device_pass
        self._spellings = spellings
        self._launches = LaunchFinder(self._evaluator, self._device)
        self._copies = CopyReader(self._evaluator, spellings, comparison.is_known)
        self._parameters = cache(self._parameters_of)

    def launched(self, kernel_class: KernelClass, this: Type) -> str:
        """Give `KernelClass.launched`. `this` is the class with symbols for its arguments."""
        if bundled := self._comparison.evaluated(kernel_class):
            self._spellings.enums.update(bundled[1])
            return bundled[0]
        return self._evaluated(kernel_class, this)

    def _evaluated(self, kernel_class: KernelClass, this: Type) -> str:
        launches: list[KernelLaunch] = []
        gridwise: dict[Type, GridwiseTemplate] = {}
        lds = self._spellings.formula(UNKNOWN)
        has_descriptors = all(map(self._comparison.is_known, DESCRIPTOR_HEADERS))
        with self._evaluator.device_code(self._device):
            with suppress(*_UNREADABLE):
                launches = self._launches.launches_of(this)
                if has_descriptors:
                    lds = self._spellings.formula(self._launches.lds(launches))
            # Most of what is left to evaluate is the descriptors of tensors in global memory.
            self._evaluator.shallow, self._evaluator.steps = True, 0
            with suppress(*_UNREADABLE):
                gridwise = dict(self._gridwise(launches, kernel_class))
            layouts = [self._layout(one) if has_descriptors else None for one in gridwise]
        kernels = {launch.kernel.name: tuple(launch.arguments) for launch in launches}
        return with_layouts(launched_text(list(gridwise.values()), kernels, lds), layouts)

    def _layout(self, gridwise: Type) -> LayoutFormulas | None:
        try:
            return self._copies.layout(gridwise)
        except (*_UNREADABLE, KeyError):
            return None

    def _gridwise(
        self, launches: list[KernelLaunch], owner: KernelClass
    ) -> Iterator[tuple[Type, GridwiseTemplate]]:
        formula = self._spellings.formula
        flags = {(parameter.name,) for parameter in owner.parameters if parameter.type == BOOL}
        for gridwise, (condition, kernels) in gridwise_classes(launches).items():
            if condition is False or _HELPER in gridwise.name or not gridwise.declaration:
                continue
            parameters, arguments = self._parameters(gridwise.declaration), []
            for parameter, given in zip(parameters, gridwise.arguments or (), strict=False):
                value = force(given)
                is_flag = isinstance(value, Symbol) and value.operands in flags
                converts = parameter.type == BOOL and not is_flag
                arguments.append(formula(as_bool(value) if converts else value))
            name = gridwise.declaration.name
            yield (
                gridwise,
                GridwiseTemplate(name, parameters, tuple(arguments), formula(condition), kernels),
            )

    def _parameters_of(self, template: Declaration) -> tuple[Parameter, ...]:
        return tuple(
            Parameter(p.name, self._spellings.kind(self._evaluator.parameter_type(template, p)))
            for p in template.parsed.template or ()
        )
