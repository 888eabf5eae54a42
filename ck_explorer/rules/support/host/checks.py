"""CK's own `MakeArgumentPointer` and `IsSupportedArgument`, run for one GPU."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files as package_files
from threading import RLock

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType, Object
from ck_explorer.cpp.interpreter.containers import BUFFER
from ck_explorer.cpp.interpreter.functions import NOTHING
from ck_explorer.cpp.interpreter.program import Program
from ck_explorer.cpp.interpreter.refusals import (
    Exit,
    Refusal,
    ThrownError,
    last_exit_of,
    last_refusal,
    trace,
)
from ck_explorer.cpp.interpreter.templates import Frame, Scope
from ck_explorer.cpp.interpreter.values import (
    BUILTIN_ERRORS,
    Opaque,
    Template,
    Type,
    Value,
    expect,
)
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.families import FIRST_HEADERS, INCLUDE_FOLDERS
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, KernelClass, Parameter
from ck_explorer.reflect.spelling import Arg, decompose
from ck_explorer.rules.support.host import descriptors, utility
from ck_explorer.rules.support.host.interfaces import SPLIT_K, Adapter, Case, TooLargeError, adapter

_HIP = "hip.hpp"
#: Calls of these functions are skipped, and give these values. 0 is hipSuccess.
_IGNORED: dict[str, Value] = {
    "EnvIsEnabled": False,
    **dict.fromkeys(("hipMemcpy", "hipMemcpyAsync", "hipMemcpyWithStream"), 0),
    **dict.fromkeys(("hipMemset", "hipMemsetAsync", "hipMemsetWithStream"), 0),
}
_PASS_THROUGH = "ck::tensor_operation::element_wise::PassThrough"
_SPLIT_SETTERS = ("SetKBatchSize", "SetKBatch")


@dataclass(frozen=True)
class Outcome:
    """The result of one run. `verdict` is None where it could not be made, and `reason` says why.

    `rule` is set where the problem cannot even be put to the class.
    """

    verdict: bool | None
    refusal: Refusal | None = None
    rule: str = ""
    reason: str = ""
    place: str = ""
    #: A `CheckValidity` that failed while the argument was made, before `refusal`.
    earlier: Refusal | None = None


_ACCEPTED = Outcome(True)
UNEXPLAINED_REFUSAL = Outcome(False)


@dataclass(frozen=True)
class _DeviceOperation:
    """An instance's object, with an adapter for each `MakeArgumentPointer` that is understood."""

    this: Object
    adapters: list[Adapter]


class HostChecks:
    """One checkout's headers, read as the host pass of a release build that runs on one GPU."""

    def __init__(self, headers: Mapping[str, str], macros: Mapping[str, str], gpu: Gpu) -> None:
        unstated_cus = Opaque(Type(f"{gpu.arch}'s count of compute units"))
        device: dict[str, Value] = {
            "device::wave_size": gpu.wave_size,
            "device::compute_units": gpu.cus or unstated_cus,
            "ck::get_device_name": lambda: gpu.arch,
            **dict.fromkeys(("hip_check_error", "ck::hip_check_error"), lambda _: NOTHING),
        }
        hip = package_files(__package__).joinpath(_HIP).read_text(encoding="utf-8")
        builtins = utility.builtins() | descriptors.builtins() | device
        self._headers = headers
        self._program = Program(
            {**headers, _HIP: hip}, INCLUDE_FOLDERS, {**macros, "NDEBUG": "1"}, builtins, _IGNORED
        )
        self._template_arguments: dict[tuple[str, str, Arg], Value] = {}
        self._operations: dict[tuple[str, str, tuple[Arg, ...]], _DeviceOperation] = {}
        self._lock = RLock()
        self._has_compared_builtins = False

    @contextmanager
    def running(self, kernel: KernelClass, args: tuple[Arg, ...]) -> Iterator[Scope]:
        """Start one bounded run, in a translation unit that declares the instance."""
        if kernel.header not in self._headers:
            raise CppError("the header is not in the catalogue").at(kernel.header, 1)
        unit = [_HIP, *FIRST_HEADERS, kernel.header]
        if kernel.inner and (wrapped := kernel.wrapped(args[-1])):
            unit.append(wrapped[0].header)
        with self._lock, self._program.running(unit) as scope:
            if not self._has_compared_builtins:
                self._has_compared_builtins = True
                descriptors.yield_to_edits(self._program, scope)
            yield scope

    def class_type(self, kernel: KernelClass, args: tuple[Arg, ...], scope: Scope) -> ClassType:
        """Instantiate the class. Its `member` gives constants, types and static functions."""
        values = [
            self._template_argument(kernel, parameter, arg, scope)
            for parameter, arg in zip(kernel.parameters, args, strict=True)
        ]
        template = expect(self._program.read(kernel.qualified, scope), Template)
        return expect(template.instantiate(tuple(values)), ClassType)

    def outcome(
        self, kernel: KernelClass, args: tuple[Arg, ...], case: Case, explain: bool = True
    ) -> Outcome:
        """Tell whether the instance takes the problem. With `explain`, a refusal has its cause."""
        try:
            with self.running(kernel, args) as scope:
                return _ask(self._operation(kernel, args, case, scope), case, explain)
        except TooLargeError as error:
            return Outcome(None, rule="overflow", reason=error.reason)
        except CppError as error:
            place = f"{error.file}:{error.line}" if error.file in self._headers else kernel.header
            return Outcome(None, reason=error.reason, place=place)

    def _template_argument(
        self, kernel: KernelClass, parameter: Parameter, arg: Arg, scope: Scope
    ) -> Value:
        if parameter.type in (INT, BOOL):
            return arg
        key = kernel.header, parameter.name, arg
        if key not in self._template_arguments:
            if parameter.type != TYPE:
                value = self._program.read(f"{parameter.type}::{arg}", scope)
            elif kernel.inner and (wrapped := kernel.wrapped(arg)):
                value = self.class_type(*wrapped, scope)
            elif _is_foreign_operation(kernel, parameter, arg):
                value = self._program.read(_PASS_THROUGH, scope)
            else:
                value = self._program.read(kernel.vocabulary.qualify(arg, parameter.words), scope)
            self._template_arguments[key] = value
        return self._template_arguments[key]

    def _operation(
        self, kernel: KernelClass, args: tuple[Arg, ...], case: Case, scope: Scope
    ) -> _DeviceOperation:
        key = kernel.header, kernel.name, args
        if key not in self._operations:
            kind = self.class_type(kernel, args, scope)
            this = expect(kind.construct(()), Object)
            adapters, errors = [], []
            for signature in kind.function("MakeArgumentPointer").signatures():
                try:
                    adapters.append(adapter(signature, case.problem))
                except CppError as error:
                    errors.append(error.at(*kind.scope.declaration.place()))
            if not adapters:
                raise errors[0]
            self._operations[key] = _DeviceOperation(this, adapters)
        return self._operations[key]


def _is_foreign_operation(kernel: KernelClass, parameter: Parameter, arg: Arg) -> bool:
    """Find an elementwise operation from outside CK, as aiter's are. No check can depend on it."""
    vocabulary = kernel.vocabulary
    name = vocabulary.qualify(decompose(str(arg))[0], parameter.words)
    is_foreign = name in vocabulary.headers and not name.startswith("ck::")
    return is_foreign and parameter.name.endswith("ElementwiseOperation")


def _fitting_overload(adapters: list[Adapter], case: Case) -> tuple[Adapter, list[Value]]:
    """Choose the first overload that can hold the sizes. A later one may take 64 bits."""
    for each in adapters[:-1]:
        with suppress(TooLargeError):
            return each, each.arguments(case)
    return adapters[-1], adapters[-1].arguments(case)


def _ask(operation: _DeviceOperation, case: Case, explain: bool) -> Outcome:
    """Make the argument and ask about it, as ckProfiler does. An exception is a refusal."""
    this, kind = operation.this, operation.this.type
    overload, arguments = _fitting_overload(operation.adapters, case)
    if case.groups > 1 and overload.takes.isdisjoint(("G", "input_lengths")):
        reason = f"it takes no groups, and the problem has {case.groups:,}"
        return Outcome(False, rule="signature", reason=reason)
    split_setter = None
    if case.split_k != 1 and SPLIT_K not in overload.takes:
        split_setter = next((name for name in _SPLIT_SETTERS if kind.own(name)), None)
        if split_setter is None:
            reason = f"split_k is {case.split_k}, but this class does not split K"
            return Outcome(False, rule="split_k", reason=reason)

    earlier = None
    with suppress(ThrownError):
        argument = kind.function("MakeArgumentPointer").call(this, arguments)
        earlier = last_exit_of("CheckValidity")
        if split_setter:
            kind.function(split_setter).call(this, [argument, case.split_k])
        kind.function("SetWorkSpacePointer").call(this, [argument, BUFFER])
        if kind.function("IsSupportedArgument").call(this, [argument]):
            return _ACCEPTED
    return _explained_refusal(earlier) if explain else UNEXPLAINED_REFUSAL


def _explained_refusal(earlier: tuple[Exit, Frame] | None) -> Outcome:
    """Trace the refusal that has just ended the run. Its verdict stands even if that fails."""
    refusal = earlier_refusal = None
    with suppress(CppError, *BUILTIN_ERRORS):
        refusal = last_refusal()
        earlier_refusal = trace(earlier)
    return Outcome(False, refusal, place=refusal.place if refusal else "", earlier=earlier_refusal)
