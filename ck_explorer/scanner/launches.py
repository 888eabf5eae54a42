"""The kernels that a class's `Invoker` launches: their gridwise classes, and their LDS.

The class's parameters are symbols here, so each result is a formula that serves all its instances.

`Invoker::Run` needs a running program, so it is not evaluated. It is searched for the names of
`__global__` functions, and for calls of member functions, which are searched in turn. Only the
constant conditions around each find are evaluated:

    if(arg.loops > 1) {                               // known at run time only, so ignored
        if constexpr(Pipe == v4) { Run(kernel_2lds<Gridwise>); }
        else { Run(kernel<Gridwise>); }
    }

Each kernel's `__shared__` arrays are then added up, with its template arguments bound. The LDS of
this class is `Pipe == v4 ? bytes of kernel_2lds : bytes of kernel`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import repeat
from typing import TypeVar

from ck_explorer.cpp.declarations import Declaration, Source
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator.standard import size_of
from ck_explorer.cpp.evaluator.symbols import (
    UNKNOWN,
    apply,
    attempt,
    choose,
    is_choice,
    symbol,
)
from ck_explorer.cpp.evaluator.values import Frame, Lazy, Symbol, Type, Value, force
from ck_explorer.cpp.outline import IfCondition, LocalConstant, Path, Use, uses
from ck_explorer.cpp.statements import StatementParser
from ck_explorer.cpp.syntax import Name, Node, Parameter
from ck_explorer.scanner.device_evaluator import DeviceEvaluator, on_archs
from ck_explorer.scanner.device_pass import DevicePass

_Key = TypeVar("_Key")
_SHARED = "__shared__"
#: CK's longest invoker names kernels and its own functions about 100 times.
_MOST_USES = 2_000


@dataclass(frozen=True)
class KernelLaunch:
    """A `__global__` function with its template arguments, and the conditions of its launch."""

    kernel: Declaration
    arguments: dict[str, Value]
    caller: "FunctionCall"
    path: Path


@cache
def _template_parameters(function: Declaration) -> tuple[Parameter, ...]:
    """Parse only the template parameters of a function, whose other parameters may not parse."""
    if not function.is_template:
        return ()
    return StatementParser(function.source.text, function.start, function.end).template_parameters()


class FunctionCall:
    """One call of a function, whose local constants and conditions are evaluated on demand."""

    def __init__(self, evaluator: DeviceEvaluator, frame: Frame, condition: Value = True) -> None:
        #: The call is made only where this holds.
        self.condition = condition
        self._evaluator, self._frame = evaluator, frame
        self.frame = cache(self._frame_at)
        self._test = cache(self._condition)

    def parser(self, position: int) -> StatementParser:
        function = self._frame.declaration
        return StatementParser(function.source.text, position, function.end)

    def value(self, node: Node, local: LocalConstant | None) -> Value:
        return attempt(self._evaluator.evaluate, node, self.frame(local))

    def holds(self, path: Path) -> Value:
        return _all(self._tests(path))

    def may_reach(self, path: Path) -> Value:
        """Make a test that fails only if the call is not made, or a condition is known to fail."""
        tests = [self.condition]
        for test in self._tests(path):
            if test is not UNKNOWN:
                tests.append(symbol("may", test) if type(test) is Symbol else test)
        return _all(tests)

    def _tests(self, path: Path) -> Iterator[Value]:
        for condition, wanted in path:
            test = self._test(condition)
            yield test if wanted else apply("unary!", test)

    def _expression(self, position: int, local: LocalConstant | None) -> Value:
        return attempt(lambda: self.value(self.parser(position).expression(), local))

    def _frame_at(self, local: LocalConstant | None) -> Frame:
        if local is None:
            return self._frame
        value = Lazy(cache(partial(self._expression, local.position, local.earlier)))
        return Frame(self._frame.declaration, {local.name: value}, self.frame(local.earlier))

    def _condition(self, condition: IfCondition) -> Value:
        return self._expression(condition.start, condition.local)

    def decidable(self, path: Path) -> Path:
        """Keep the conditions that a formula can decide: constant ones, and the wave size."""
        text = self._frame.declaration.source.text
        return tuple(
            (condition, holds)
            for condition, holds in path
            if condition.is_constexpr or "get_warp_size" in text[condition.start : condition.end]
        )


class LaunchFinder:
    """Finds the kernel launches of classes."""

    def __init__(self, evaluator: DeviceEvaluator, device: DevicePass) -> None:
        self._evaluator, self._device = evaluator, device
        #: For each `__global__` function, the bits of the sources that declare it.
        self._kernel_sources: dict[str, int] = {}
        self._searched: set[Source] = set()
        self._uses = cache(uses)
        self._name = cache(_name_at)
        self._uses_seen = 0

    def launches_of(self, this: Type) -> list[KernelLaunch]:
        """Find every launch that `Invoker::Run` can reach, also through other member functions."""
        evaluator, self._uses_seen = self._evaluator, 0
        invoker = attempt(evaluator.member, this, "Invoker")
        if not isinstance(invoker, Type) or not invoker.declaration:
            return []
        self._find_kernels(invoker.declaration.source)
        body = evaluator.bodies(invoker)[-1][1]
        return [
            launch
            for run in body.declaration.members.get("Run", ())
            if not _template_parameters(run)
            for launch in self._reached(Frame(run, {}, body), True, (run,))
        ]

    def lds(self, launches: list[KernelLaunch]) -> Value:
        """Give the bytes of LDS that the launches agree on: unknown if two differ, 0 with none."""
        conditions = _conditions(launches, self._launch_lds_bytes)
        sizes = [choose(test, size, 0) for size, test in conditions.items() if size != 0]
        if len(sizes) > 1:
            return symbol("agreed", *sizes)
        return sizes[0] if sizes else 0

    def _launch_lds_bytes(self, launch: KernelLaunch) -> Value:
        size = self._kernel_lds_bytes(launch)
        if size != 0 and any(map(_declares_lds, _gridwise_options(launch))):
            return UNKNOWN
        return size

    def _kernel_lds_bytes(self, launch: KernelLaunch) -> Value:
        variants = self._device.variants([launch.kernel])
        return on_archs({archs: self._shared_bytes(one, launch) for archs, one in variants.items()})

    def _find_kernels(self, source: Source) -> None:
        if source in self._searched:
            return
        self._searched.add(source)
        for included in source.includes:
            self._find_kernels(included)
        for one in self._evaluator.scopes.declared.get(source, ()):
            if one.kind == "function" and "__global__" in source.text[one.head : one.body or 0]:
                self._kernel_sources[one.name] = self._kernel_sources.get(one.name, 0) | source.bit

    def _reached(
        self, frame: Frame, condition: Value, callers: tuple[Declaration, ...]
    ) -> Iterator[KernelLaunch]:
        """Yield the launches in one function, and in the member functions that it calls.

        The function is called under `condition`. `callers` keeps a recursion from being followed.
        """
        function, body = frame.declaration, FunctionCall(self._evaluator, frame, condition)
        siblings = _member_functions(frame)
        text = function.source.text[function.head : function.end]
        visible = function.source.visible
        names = [n for n, bits in self._kernel_sources.items() if bits & visible and n in text]
        names += [n for n in siblings if n in text and n != function.name]
        for use in self._uses(function, frozenset(names)):
            self._uses_seen += 1
            if self._uses_seen > _MOST_USES:
                raise LimitError(f"an invoker makes more than {_MOST_USES:,} calls")
            name, path = self._name(function, use.position), body.decidable(use.path)
            given = tuple(
                Lazy(cache(partial(body.value, node, use.local))) for node in name.arguments or ()
            )
            if use.name in self._kernel_sources:
                overloads = self._evaluator.scopes.declarations_of(use.name, function)
                for kernel in _overloads_accepting(overloads, len(given)):
                    yield KernelLaunch(kernel, self._bound(kernel, given, None), body, path)
                continue
            owner = siblings[use.name]
            for callee in owner.declaration.members[use.name]:
                if callee not in callers:
                    inner = Frame(callee, self._bound(callee, given, owner), owner)
                    yield from self._reached(inner, body.may_reach(path), (*callers, callee))

    def _bound(
        self, function: Declaration, given: tuple[Value, ...], outer: Frame | None
    ) -> dict[str, Value]:
        """Name a function's template arguments. One that would be deduced is unknown."""
        frame = Frame(function, {}, outer)
        for index, parameter in enumerate(_template_parameters(function)):
            default = partial(attempt, self._evaluator.evaluate, parameter.default, frame)
            fallback = Lazy(cache(default)) if parameter.default else UNKNOWN
            frame.names[parameter.name] = given[index] if index < len(given) else fallback
        return frame.names

    def _shared_bytes(self, overloads: list[Declaration], launch: KernelLaunch) -> Value:
        """Add up a kernel's `__shared__` arrays, less those that only discarded code uses."""
        kernels = [one for one in overloads if one.body]
        if len(kernels) != 1:
            return UNKNOWN
        arrays = self._uses(kernels[0], (_SHARED,))
        body = FunctionCall(self._evaluator, Frame(kernels[0], launch.arguments))
        # A test around them all says whether the kernel is built, and not how much it needs.
        common = {step for use in arrays[:1] for step in use.path}
        common = common.intersection(*(use.path for use in arrays))
        sizes, used = [], []
        for array in arrays:
            name, size = self._array(body, array)
            mentions = self._uses(kernels[0], (name,))[1:] if len(arrays) > 1 else arrays
            paths = [body.decidable(tuple(s for s in u.path if s not in common)) for u in mentions]
            sizes.append(size)
            used.append(_any(map(body.holds, _outermost(paths))))
        # If no array is used, the test around all uses only says that the kernel is not built.
        return choose(_any(used), _sum(map(choose, used, sizes, repeat(0))), _sum(sizes))

    def _array(self, body: FunctionCall, use: Use) -> tuple[str, Value]:
        """Read the name and the bytes of a `__shared__` array."""
        parser = body.parser(use.position + len(_SHARED))
        size = size_of(self._evaluator, body.value(parser.type(), use.local))
        name = parser.word()
        while parser.accept("["):
            length = body.value(parser.expression(), use.local)
            size = length if size == 1 else apply("*", size, length)
            parser.expect("]")
        parser.expect(";")
        return name, size


def _sum(terms: Iterable[Value]) -> Value:
    listed = list(terms)
    return reduce(partial(apply, "+"), listed) if listed else 0


def _outermost(paths: list[Path]) -> list[Path]:
    """Drop each path that is inside another."""
    known = dict.fromkeys(paths)
    return [path for path in known if not any(path[:depth] in known for depth in range(len(path)))]


def _overloads_accepting(overloads: list[Declaration], count: int) -> list[Declaration]:
    """Select the definitions that take so many template arguments, if possible with no more."""
    able = [one for one in overloads if one.body and len(_template_parameters(one)) >= count]
    complete = [one for one in able if all(p.default for p in _template_parameters(one)[count:])]
    return complete or able


def _name_at(function: Declaration, position: int) -> Name:
    name = StatementParser(function.source.text, position, function.end).name()
    if not isinstance(name, Name):
        raise CppError("expected the name of a function", position)
    return name


def _member_functions(frame: Frame) -> dict[str, Frame]:
    """Find the functions of the invoker and of the classes around it, each with its class."""
    found: dict[str, Frame] = {}
    owner = frame.outer
    while owner:
        for name, members in owner.declaration.members.items():
            if members[0].kind == "function" and name != owner.declaration.name:
                found.setdefault(name, owner)
        owner = owner.outer
    return found


def _all(tests: Iterable[Value]) -> Value:
    result: Value = True
    for test in tests:
        result = choose(result, test, False)
    return result


def _any(tests: Iterable[Value]) -> Value:
    result: Value = False
    for test in dict.fromkeys(tests):
        result = choose(result, True, test)
    return result


def _conditions(
    launches: list[KernelLaunch], key: Callable[[KernelLaunch], _Key]
) -> dict[_Key, Value]:
    """Tell, for each key, whether a launch with that key may be reached.

    Most conditions choose among a kernel's tails and store operations, and are costly. A path is
    followed only as far as it tells the keys apart.
    """
    keys = [key(launch) for launch in launches]
    below: dict[tuple[FunctionCall, Path], set[_Key]] = defaultdict(set)
    for launch, own in zip(launches, keys, strict=True):
        for depth in range(len(launch.path) + 1):
            below[launch.caller, launch.path[:depth]].add(own)
    tests: dict[_Key, list[Value]] = defaultdict(list)
    for launch, own in zip(launches, keys, strict=True):
        starts = (launch.path[:depth] for depth in range(len(launch.path)))
        path = next((p for p in starts if len(below[launch.caller, p]) == 1), launch.path)
        tests[own].append(launch.caller.may_reach(path))
    return {own: _any(found) for own, found in tests.items()}


def gridwise_classes(launches: list[KernelLaunch]) -> dict[Type, tuple[Value, tuple[str, ...]]]:
    """Find the gridwise classes that the kernels take, each with its condition and its kernels."""
    tests: dict[Type, list[Value]] = defaultdict(list)
    kernels: dict[Type, set[str]] = defaultdict(set)
    conditions = _conditions(launches, lambda one: (one.kernel.name, _gridwise_arguments(one)))
    for (kernel, arguments), condition in conditions.items():
        for argument in arguments:
            for test, option in _options(argument):
                if isinstance(option, Type) and option.declaration and option.arguments:
                    tests[option].append(_all((condition, test)))
                    kernels[option].add(kernel)
    return {one: (_any(tests[one]), tuple(sorted(kernels[one]))) for one in tests}


def _gridwise_arguments(launch: KernelLaunch) -> tuple[Value, ...]:
    """Return a kernel's first template argument, and any other that is named a gridwise class."""
    return tuple(
        force(launch.arguments[parameter.name])
        for index, parameter in enumerate(_template_parameters(launch.kernel))
        if parameter.type is None and (index == 0 or parameter.name.startswith("Gridwise"))
    )


def _gridwise_options(launch: KernelLaunch) -> Iterator[Value]:
    return (option for one in _gridwise_arguments(launch) for _, option in _options(one))


def _declares_lds(gridwise: Value) -> bool:
    """Tell whether a gridwise class has arrays of its own, on top of the kernel's."""
    found = gridwise.declaration if isinstance(gridwise, Type) else None
    return bool(found and found.source.text.find(_SHARED, found.start, found.end) >= 0)


def _options(value: Value) -> Iterator[tuple[Value, Value]]:
    """Yield each leaf of a choice, with the condition under which it is chosen."""
    if not is_choice(value):
        yield True, value
        return
    test, then, otherwise = value.operands
    yield from ((choose(test, inner, False), option) for inner, option in _options(then))
    yield from ((choose(test, False, inner), option) for inner, option in _options(otherwise))
