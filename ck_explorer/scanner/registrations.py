"""Run the `add_device_*` functions of one source file, to see what they register.

Each such function hands a `std::tuple` of kernel types to `add_device_operation_instances`. The
evaluator runs it as a compiler's host pass would, with that call replaced by one that records the
types. A function that asks which GPU it is on is run once for each of `DEVICES`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ck_explorer.cpp.declarations import Declaration, Source
from ck_explorer.cpp.errors import MAX_STEPS, CppError, LimitError
from ck_explorer.cpp.evaluator.symbols import symbol
from ck_explorer.cpp.evaluator.values import Frame, Place, Type, UnreadableRow, Value
from ck_explorer.cpp.preprocessor import Preprocessor, read_text
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.families import INCLUDE_FOLDERS
from ck_explorer.reflect.kernel_class import WAVE_SIZE
from ck_explorer.scanner import dialect
from ck_explorer.scanner.device_evaluator import DeviceEvaluator
from ck_explorer.scanner.device_pass import DevicePass

#: The devices on which a function that asks for the device's name is run.
DEVICES = tuple(dict.fromkeys(one.scanned_as for one in ARCHITECTURES.values() if one.scanned_as))
_REGISTERS = re.compile(r"void\s+(add_\w+)|add_device_operation_instances\b")
_DEVICE_TESTS = {
    "is_gfx11_supported": ("gfx11",),
    "is_gfx12_supported": ("gfx12",),
    "is_gfx103_supported": ("gfx103",),
}


#: What evaluating can raise. The evaluator checks no types, so code that names a namespace or a
#: template where a type belongs, and which no compiler would take, fails as Python would.
FAILURES = (CppError, RecursionError, AttributeError, TypeError, LookupError, ValueError)


def as_cpp_error(failure: Exception) -> CppError:
    if isinstance(failure, RecursionError):
        return LimitError("nested too deeply")
    if isinstance(failure, CppError):
        return failure
    return CppError(f"a name is used as something that it is not ({failure})")


@dataclass(slots=True)
class RegisteredKernel:
    """One registered kernel, with the place of the list entry that defines it."""

    kernel: Type | UnreadableRow
    place: Place
    devices: tuple[str, ...] = DEVICES


@dataclass(eq=False)
class Function:
    """An `add_device_*` function that has been run."""

    name: str
    #: The template arguments, if it is an explicit instantiation.
    arguments: tuple[Value, ...] | None
    #: The base class of the kernels in the vector that it fills.
    interface: Value
    rows: list[RegisteredKernel] = field(default_factory=list)
    #: The names of the functions that it calls.
    calls: set[str] = field(default_factory=set)


class Program:
    """One checkout, as a compiler's host pass would see it."""

    def __init__(self, root: Path, defines: Mapping[str, str]) -> None:
        self.evaluator = evaluator = DeviceEvaluator()
        self._preprocessor = Preprocessor(root, INCLUDE_FOLDERS, defines, evaluator.scopes.add)
        self.defines = defines
        self._root = root
        self.device_pass = DevicePass(root, self._preprocessor)
        self._device = DEVICES[0]
        self._asked_device = False
        #: What the running function has registered, each row with the position of its call.
        self._rows: list[tuple[int, RegisteredKernel]] = []
        self._running: Declaration | None = None
        dialect.install(evaluator)
        evaluator.scopes.define(
            {
                f"{dialect.INSTANCES}::add_device_operation_instances": self._add_all,
                "ck::get_device_name": self._device_name,
                "warpSize": symbol("parameter", WAVE_SIZE),
                "ck::get_warp_size": lambda: symbol("parameter", WAVE_SIZE),
                **{
                    f"ck::{name}": self._device_is(starts) for name, starts in _DEVICE_TESTS.items()
                },
            }
        )
        evaluator.members.append(self._vector_member)

    def open(self, file: str) -> Source:
        source = self._preprocessor.read(file)
        self.evaluator.scopes.enter(source)
        return source

    def functions(self, file: str) -> Iterator[Function | CppError]:
        """Yield each function that a file defines, or why it could not be read."""
        try:
            source = self.open(file)
        except FAILURES as failure:
            yield as_cpp_error(failure).at(file, 1)
            return
        declarations = self.evaluator.scopes.declared[source]
        yield from source.faults or self._overlooked(source, declarations)
        for declaration in declarations:
            is_definition = declaration.kind == "function" and declaration.body
            if is_definition or declaration.kind == "instantiation":
                try:
                    if function := self._function(declaration):
                        yield function
                except FAILURES as failure:
                    error = as_cpp_error(failure)
                    yield error.at(*declaration.place(error.position))

    def _overlooked(self, source: Source, declarations: list[Declaration]) -> Iterator[CppError]:
        """Report registering code that is in no function, as when a `;` is missing before it."""
        if "add_" not in source.text and "add_" not in read_text(self._root, source.file):
            yield CppError("the file has no add_device_* function").at(source.file, 1)
        for mark in _REGISTERS.finditer(source.text):
            position = mark.start()
            owner = next((one for one in declarations if one.start <= position < one.end), None)
            if not _is_accounted_for(mark, owner, source):
                name = mark[1] or mark[0]
                reason = f"{name} is in no add_* function that can be read; is a ';' missing?"
                line = source.line(owner.start if owner else position)
                yield CppError(reason).at(source.file, line)
                return

    def _function(self, declaration: Declaration) -> Function | None:
        """Run a definition or an explicit instantiation, if it is one that registers instances."""
        evaluator, parsed = self.evaluator, declaration.parsed
        evaluator.steps = 0
        name, definition = declaration.name, declaration
        instantiated_with = None
        template_arguments: tuple[Value, ...] = ()
        if declaration.kind == "instantiation":
            overloads = evaluator.scopes.declarations_of(name, declaration)
            definition = next((one for one in overloads if one.body), declaration)
            given = evaluator.expanded(parsed.pattern or (), Frame(declaration, {}))
            instantiated_with = template_arguments = evaluator.complete(definition, given, None)
        elif parsed.template and name.endswith("_shard"):
            # Shard 0 of 1 holds the same instances as all the shards of a real build.
            name, template_arguments = name.removesuffix("_shard"), (1, 0)
        elif parsed.template:
            return None
        parameters = definition.parsed.parameters
        if not name.startswith("add_"):
            return None
        if len(parameters) != 1 or parameters[0].type is None:
            raise CppError(f"{name} does not take just one vector of instances")
        names = evaluator.bind(definition, template_arguments)
        vector = evaluator.evaluate(parameters[0].type, Frame(definition, names))
        function = Function(name, instantiated_with, _element_of(vector))

        def note_call(overloads: list[Declaration], _: Value) -> bool:
            function.calls.add(overloads[0].name)
            return False

        evaluator.intercept = note_call
        self._running = definition
        function.rows = self._on_every_device(
            lambda: evaluator.enter(Frame(definition, dict(names)), (vector,))
        )
        return function

    def _on_every_device(self, run: Callable[[], Value]) -> list[RegisteredKernel]:
        """Return the rows of all branches in source order, each with the devices that reach it."""
        # A row is the same on two devices if one call registers it at the same count.
        merged: dict[tuple[int, int], RegisteredKernel] = {}
        for device in DEVICES:
            self._device = device
            self._asked_device = False
            self._rows = []
            self.evaluator.row = None
            run()
            if not self._asked_device and not merged:
                return [row for _, row in self._rows]
            counts: Counter[int] = Counter()
            for call, row in self._rows:
                counts[call] += 1
                row.devices = ()
                merged.setdefault((call, counts[call]), row).devices += (device,)
        return [merged[key] for key in sorted(merged)]

    def _device_name(self) -> str:
        self._asked_device = True
        return self._device

    def _device_is(self, starts: tuple[str, ...]) -> Callable[[], bool]:
        return lambda: self._device_name().startswith(starts)

    def _add(self, kernel: Value, place: Place | None) -> None:
        if isinstance(kernel, Type) and kernel.name == "std::nullptr_t":
            return
        if len(self._rows) > MAX_STEPS:
            raise LimitError(f"a function registers more than {MAX_STEPS:,} instances")
        assert self._running is not None
        place = place or self._running.place(self.evaluator.site)
        if isinstance(kernel, UnreadableRow) or (isinstance(kernel, Type) and kernel.declaration):
            row = RegisteredKernel(kernel, place)
        else:
            row = RegisteredKernel(
                UnreadableRow(CppError("the row is not a kernel class").at(*place)), place
            )
        self._rows.append((self.evaluator.site, row))

    def _add_all(self, _: Value, rows: Value) -> None:
        if not isinstance(rows, Type) or rows.name != "std::tuple":
            raise CppError("add_device_operation_instances is not given a std::tuple")
        for kernel, place in zip(rows.arguments or (), rows.places, strict=True):
            self._add(kernel, place)

    def _vector_member(self, owner: Value, word: str) -> Value:
        if word in ("push_back", "emplace_back") and getattr(owner, "name", "") == "std::vector":
            return lambda kernel: self._add(kernel, self.evaluator.row)
        return None


def _is_accounted_for(mark: re.Match[str], owner: Declaration | None, source: Source) -> bool:
    """Tell whether registering code lies in a declaration that will be run."""
    if owner is None or owner.kind not in ("function", "instantiation"):
        return False
    if function_name := mark[1]:
        # It is the declaration's own name, or a further declaration inside its body.
        return owner.name == function_name or mark.start() > (owner.body or owner.end)
    is_used_helper = source.text.count(owner.name) > 1
    return owner.name.startswith("add_") or is_used_helper


def _element_of(vector: Value) -> Value:
    """Return `T` of a `std::vector<std::unique_ptr<T>>`."""
    element = vector
    while isinstance(element, Type) and element.name.startswith("std::"):
        element = element.arguments[0] if element.arguments else None
    return element
