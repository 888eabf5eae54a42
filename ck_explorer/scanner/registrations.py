"""Running the `add_device_*` functions of one source file, to see what they register."""

import re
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
DEVICES = tuple(dict.fromkeys(a.scanned_as for a in ARCHITECTURES.values() if a.scanned_as))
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
class Row:
    kernel: Type | UnreadableRow
    place: Place
    devices: tuple[str, ...] = DEVICES


@dataclass(eq=False)
class Function:
    """`arguments` are those of an explicit instantiation, and `interface` receives the rows."""

    name: str
    arguments: tuple[Value, ...] | None
    interface: Value
    rows: list[Row] = field(default_factory=list)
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
        self._rows: list[tuple[int, Row]] = []
        self._entry: Declaration | None = None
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
        """Each function that a file defines, or why it could not be read."""
        try:
            source = self.open(file)
        except FAILURES as failure:
            yield as_cpp_error(failure).at(file, 1)
            return
        declarations = self.evaluator.scopes.declared[source]
        yield from source.faults or self._overlooked(source, declarations)
        for declaration in declarations:
            defined = declaration.kind == "function" and declaration.body
            if defined or declaration.kind == "instantiation":
                try:
                    if function := self._function(declaration):
                        yield function
                except FAILURES as failure:
                    error = as_cpp_error(failure)
                    yield error.at(*declaration.place(error.position))

    def _overlooked(self, source: Source, declarations: list[Declaration]) -> Iterator[CppError]:
        """Registering code that is in no function, as when a `;` is missing before it."""
        if "add_" not in source.text and "add_" not in read_text(self._root, source.file):
            yield CppError("the file has no add_device_* function").at(source.file, 1)
        for mark in _REGISTERS.finditer(source.text):
            at = mark.start()
            owner = next((d for d in declarations if d.start <= at < d.end), None)
            if owner is None or owner.kind not in ("function", "instantiation"):
                understood = False
            elif mark[1]:
                understood = owner.name == mark[1] or at > (owner.body or owner.end)
            else:
                understood = owner.name.startswith("add_") or source.text.count(owner.name) > 1
            if not understood:
                name = mark[1] or mark[0]
                reason = f"{name} is in no add_* function that can be read; is a ';' missing?"
                yield CppError(reason).at(source.file, source.line(owner.start if owner else at))
                return

    def _function(self, declaration: Declaration) -> Function | None:
        evaluator, parsed = self.evaluator, declaration.parsed
        evaluator.steps = 0
        name, given, definition = declaration.name, None, declaration
        values: tuple[Value, ...] = ()
        if declaration.kind == "instantiation":
            found = evaluator.scopes.find(name, declaration)
            definition = next((d for d in found if d.body), declaration)
            given = evaluator.expanded(parsed.pattern or (), Frame(declaration, {}))
            given = values = evaluator.complete(definition, given, None)
        elif parsed.template and name.endswith("_shard"):
            # One shard of one holds the same instances as the shards of a real build.
            name, values = name.removesuffix("_shard"), (1, 0)
        elif parsed.template:
            return None
        parameters = definition.parsed.parameters
        if not name.startswith("add_"):
            return None
        if len(parameters) != 1 or parameters[0].type is None:
            raise CppError(f"{name} does not take just one vector of instances")
        names = evaluator.bind(definition, values)
        vector = evaluator.evaluate(parameters[0].type, Frame(definition, names))
        interface = vector
        while isinstance(interface, Type) and interface.name.startswith("std::"):
            interface = (interface.arguments or (None,))[0]
        function = Function(name, given, interface)

        def note_call(overloads: list[Declaration], _: Value) -> bool:
            function.calls.add(overloads[0].name)
            return False

        evaluator.intercept = note_call
        self._entry = definition
        function.rows = self._on_every_device(
            lambda: evaluator.enter(Frame(definition, dict(names)), (vector,))
        )
        return function

    def _on_every_device(self, run: Callable[[], Value]) -> list[Row]:
        """The rows of all branches in source order, each with the devices that reach it."""
        merged: dict[tuple[int, int], Row] = {}
        for self._device in DEVICES:
            self._rows, self._asked_device, self.evaluator.row = [], False, None
            run()
            if not self._asked_device and not merged:
                return [row for _, row in self._rows]
            counts: dict[int, int] = {}
            for site, row in self._rows:
                counts[site] = counts.get(site, 0) + 1
                row.devices = ()
                merged.setdefault((site, counts[site]), row).devices += (self._device,)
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
        assert self._entry is not None
        place = place or self._entry.place(self.evaluator.site)
        if not isinstance(kernel, UnreadableRow) and not (
            isinstance(kernel, Type) and kernel.declaration
        ):
            kernel = UnreadableRow(CppError("the row is not a kernel class").at(*place))
        self._rows.append((self.evaluator.site, Row(kernel, place)))

    def _add_all(self, _: Value, rows: Value) -> None:
        if not isinstance(rows, Type) or rows.name != "std::tuple":
            raise CppError("add_device_operation_instances is not given a std::tuple")
        for kernel, place in zip(rows.arguments or (), rows.places, strict=True):
            self._add(kernel, place)

    def _vector_member(self, owner: Value, word: str) -> Value:
        if word in ("push_back", "emplace_back") and getattr(owner, "name", "") == "std::vector":
            return lambda kernel: self._add(kernel, self.evaluator.row)
        return None
