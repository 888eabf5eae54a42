"""CK's own `MakeArgumentPointer` and `IsSupportedArgument`, run for one GPU."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files as package_files
from threading import RLock

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType
from ck_explorer.cpp.interpreter.containers import BUFFER, Pointer
from ck_explorer.cpp.interpreter.functions import NOTHING
from ck_explorer.cpp.interpreter.program import Program
from ck_explorer.cpp.interpreter.refusals import Refusal, ThrownError, last_refusal
from ck_explorer.cpp.interpreter.statements import FAULTS
from ck_explorer.cpp.interpreter.templates import Scope
from ck_explorer.cpp.interpreter.values import Opaque, Type, Value
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.families import FIRST_HEADERS, INCLUDE_FOLDERS
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, KernelClass, Parameter
from ck_explorer.reflect.spelling import Arg, decompose
from ck_explorer.rules.support.host import descriptors, utility
from ck_explorer.rules.support.host.interfaces import SPLIT_K, Adapter, Case, TooLargeError, adapter

_HIP = "hip.hpp"
_IGNORED = {
    "EnvIsEnabled": False,
    **{f"hipMem{verb}{how}": 0 for verb in ("cpy", "set") for how in ("", "Async", "WithStream")},
}
_PASS_THROUGH = "ck::tensor_operation::element_wise::PassThrough"
_SPLIT_SETTERS = ("SetKBatchSize", "SetKBatch")


@dataclass(frozen=True)
class Outcome:
    """`verdict` is None where the checks could not be run, and `reason` then says why.

    `rule` is set where the problem cannot even be put to the class.
    """

    verdict: bool | None
    refusal: Refusal | None = None
    rule: str = ""
    reason: str = ""
    place: str = ""


_RUNS, _REFUSED = Outcome(True), Outcome(False)


@dataclass
class _Operation:
    """An instance's object, with an adapter for each `MakeArgumentPointer` that is understood."""

    this: Value
    adapters: list[Adapter] = field(default_factory=list)


class HostChecks:
    """One checkout's headers, read as the host pass of a release build that runs on one GPU."""

    def __init__(self, headers: Mapping[str, str], macros: Mapping[str, str], gpu: Gpu) -> None:
        unstated = Opaque(Type(f"{gpu.arch}'s count of compute units"))
        device = {
            "device::wave_size": gpu.wave_size,
            "device::compute_units": gpu.cus or unstated,
            "ck::get_device_name": lambda: gpu.arch,
            **dict.fromkeys(("hip_check_error", "ck::hip_check_error"), lambda _: NOTHING),
        }
        hip = package_files(__package__).joinpath(_HIP).read_text(encoding="utf-8")
        builtins = utility.builtins() | descriptors.builtins() | device
        self._headers = headers
        self._program = Program(
            {**headers, _HIP: hip}, INCLUDE_FOLDERS, {**macros, "NDEBUG": "1"}, builtins, _IGNORED
        )
        self._units: dict[tuple[str, str], list[str]] = {}
        self._values: dict[tuple[str, str, Arg], Value] = {}
        self._operations: dict[tuple[str, str, tuple[Arg, ...]], _Operation] = {}
        self._lock, self._compared = RLock(), False

    @contextmanager
    def running(self, kernel: KernelClass, args: tuple[Arg, ...]) -> Iterator[Scope]:
        """One bounded run, in a translation unit that declares the instance."""
        wrapped = kernel.wrapped(args[-1]) if kernel.inner else None
        key = kernel.header, wrapped[0].header if wrapped else ""
        if key not in self._units:
            self._units[key] = [_HIP, *FIRST_HEADERS, *filter(None, key)]
        if kernel.header not in self._headers:
            raise CppError("the header is not in the catalogue").at(kernel.header, 1)
        with self._lock, self._program.running(self._units[key]) as scope:
            if not self._compared:
                self._compared = True
                descriptors.yield_to_edits(self._program, scope)
            yield scope

    def class_type(self, kernel: KernelClass, args: tuple[Arg, ...], scope: Scope) -> ClassType:
        """The instance's class, whose `member` gives its constants, types and static functions."""
        pairs = zip(kernel.parameters, args, strict=True)
        values = tuple([self._argument(kernel, *pair, scope) for pair in pairs])
        made: ClassType = self._program.read(kernel.qualified, scope).instantiate(values)
        return made

    def _argument(self, kernel: KernelClass, parameter: Parameter, arg: Arg, scope: Scope) -> Value:
        if parameter.type in (INT, BOOL):
            return arg
        key = kernel.header, parameter.name, arg
        if key not in self._values:
            if parameter.type != TYPE:
                value = self._program.read(f"{parameter.type}::{arg}", scope)
            elif kernel.inner and (wrapped := kernel.wrapped(arg)):
                value = self.class_type(*wrapped, scope)
            elif self._is_foreign_operation(kernel, parameter, arg):
                value = self._program.read(_PASS_THROUGH, scope)
            else:
                value = self._program.read(kernel.vocabulary.qualify(arg, parameter.words), scope)
            self._values[key] = value
        return self._values[key]

    def _is_foreign_operation(self, kernel: KernelClass, parameter: Parameter, arg: Arg) -> bool:
        """An elementwise operation from outside CK, as aiter's are. No check can depend on it."""
        words = kernel.vocabulary
        name = words.qualify(decompose(str(arg))[0], parameter.words)
        is_foreign = name in words.headers and not name.startswith("ck::")
        return is_foreign and parameter.name.endswith("ElementwiseOperation")

    def outcome(
        self, kernel: KernelClass, args: tuple[Arg, ...], case: Case, explain: bool = True
    ) -> Outcome:
        """Whether the instance takes the problem. With `explain`, a refusal has its cause."""
        try:
            with self.running(kernel, args) as scope:
                operation = self._operation(kernel, args, case, scope)
                try:
                    found = _ask(operation, case)
                except ThrownError:
                    found = _REFUSED
                if found is _REFUSED and explain:
                    with suppress(CppError, *FAULTS):
                        refusal = last_refusal()
                        found = Outcome(False, refusal, place=refusal.place if refusal else "")
                return found
        except TooLargeError as error:
            return Outcome(None, None, "overflow", error.reason)
        except CppError as error:
            place = f"{error.file}:{error.line}" if error.file in self._headers else kernel.header
            return Outcome(None, None, "", error.reason, place)

    def _operation(
        self, kernel: KernelClass, args: tuple[Arg, ...], case: Case, scope: Scope
    ) -> _Operation:
        key = kernel.header, kernel.name, args
        if key not in self._operations:
            kind = self.class_type(kernel, args, scope)
            operation, errors = _Operation(kind.construct(())), []
            for signature in kind.member("MakeArgumentPointer").signatures():
                try:
                    operation.adapters.append(adapter(signature, case.problem))
                except CppError as error:
                    errors.append(error.at(*kind.scope.declaration.place()))
            if not operation.adapters:
                raise errors[0]
            self._operations[key] = operation
        return self._operations[key]


def _fitting(adapters: list[Adapter], case: Case) -> tuple[Adapter, list[Value]]:
    """The first overload that can hold the sizes. A later one may take 64 bits."""
    for each in adapters[:-1]:
        with suppress(TooLargeError):
            return each, each.arguments(case)
    return adapters[-1], adapters[-1].arguments(case)


def _ask(operation: _Operation, case: Case) -> Outcome:
    this, kind = operation.this, operation.this.type
    chosen, arguments = _fitting(operation.adapters, case)
    groups = case.sizes.get("G", 1)
    if groups > 1 and chosen.takes.isdisjoint(("G", "input_lengths")):
        return Outcome(
            False, None, "signature", f"it takes no groups, and the problem has {groups:,}"
        )
    setter = None
    if case.split_k != 1 and SPLIT_K not in chosen.takes:
        setter = next(filter(None, map(kind.own, _SPLIT_SETTERS)), None)
        if setter is None:
            reason = f"split_k is {case.split_k}, but this class does not split K"
            return Outcome(False, None, SPLIT_K, reason)
    argument: Pointer = kind.member("MakeArgumentPointer").call(this, arguments)
    if setter:
        setter.call(this, [argument, case.split_k])
    kind.member("SetWorkSpacePointer").call(this, [argument, BUFFER])
    return _RUNS if kind.member("IsSupportedArgument").call(this, [argument]) else _REFUSED
