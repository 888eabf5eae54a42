"""Which `add_device_*` functions CK's factories offer to a caller such as MIOpen.

A function can be compiled and yet never be called. Each interface, such as a forward convolution in
one layout and data type, has a specialization of `DeviceOperationInstanceFactory`. The evaluator
runs its `GetInstances()`, and records each call of an `add_*` function without running that
function. A function is offered if it is called there, or by another offered function.

Where a factory cannot be run, and for the free `get_device_*` functions, every call in the text
counts, whatever the `if` around it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Frame, Type, Value
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.scanner.dialect import INSTANCES
from ck_explorer.scanner.registrations import FAILURES, Function, Program, as_cpp_error

_FACTORY = "DeviceOperationInstanceFactory"
#: A few operations have a free function in place of a factory class.
_GETTER = "get_device_"
_HEADERS = "library/include"


def offered_functions(
    root: Path, program: Program, functions: list[Function], errors: list[CppError]
) -> set[Function]:
    """Return the functions that a factory reaches. What cannot be read is added to `errors`."""
    by_interface: dict[Value, list[Function]] = defaultdict(list)
    for function in functions:
        by_interface[function.interface].append(function)
    getters = _open_factory_headers(root, program, by_interface.keys(), errors)
    factories = program.evaluator.scopes.table.get(f"{INSTANCES}::{_FACTORY}", [])
    # Several headers declare the primary template, which has no body. One from each is enough.
    primaries = {one.source.bit: one for one in factories if not one.body}.values()
    offered: set[Function] = set()
    for interface, candidates in by_interface.items():
        names = {function.name for function in candidates}
        called = {name for getter in getters for name in _calls_in_text(getter, names)}
        if isinstance(interface, Type):
            for primary in primaries:
                called |= _called_by_factory(program, primary, interface, names, errors)
        offered |= _called_transitively(candidates, called)
    return offered


def _open_factory_headers(
    root: Path, program: Program, interfaces: Iterable[Value], errors: list[CppError]
) -> list[Declaration]:
    """Read the headers with a factory for one of the interfaces, and return the free getters."""
    names = sorted({one.name.rpartition(":")[2] for one in interfaces if isinstance(one, Type)})
    any_interface = re.compile(rf"(?:{'|'.join(map(re.escape, names))})\b")
    getters: list[Declaration] = []
    for path in sorted((root / _HEADERS).rglob("*.hpp"), key=str):
        file = path.relative_to(root).as_posix()
        try:
            text = read_text(root, file)
            is_factory = f"struct {_FACTORY}" in text and any_interface.search(text)
            if is_factory or f"auto {_GETTER}" in text:
                source = program.open(file)
                getters += filter(_is_getter, program.evaluator.scopes.declared[source])
        except FAILURES as failure:
            errors.append(as_cpp_error(failure).at(file, 1))
    return getters


def _is_getter(declaration: Declaration) -> bool:
    return declaration.kind == "function" and declaration.name.startswith(_GETTER)


def _called_by_factory(
    program: Program, primary: Declaration, interface: Type, names: set[str], errors: list[CppError]
) -> set[str]:
    """Return the names of the functions that the factory of an interface calls."""
    evaluator = program.evaluator
    try:
        arguments = evaluator.complete(primary, (interface,), None)
        specializations = evaluator.specializations(primary, arguments, None)
    except FAILURES as failure:
        errors.append(as_cpp_error(failure).at(*primary.place()))
        return set()
    called: set[str] = set()
    for _, factory in specializations:
        try:
            called |= _run_factory(program, factory)
        except FAILURES:
            called |= _calls_in_text(factory.declaration, names)
    return called


def _run_factory(program: Program, factory: Frame) -> set[str]:
    """Run a factory's functions, and return the names of all that they call."""
    evaluator = program.evaluator
    called = set()

    def note_call(overloads: list[Declaration], _: Value) -> bool:
        """Note a call, and tell the evaluator to skip it if it registers instances."""
        called.add(overloads[0].name)
        return overloads[0].name.startswith("add_")

    program.open(factory.declaration.source.file)
    evaluator.intercept = note_call
    evaluator.steps = 0
    members = factory.declaration.members
    for name in ("GetInstances", "GetGenericInstance"):
        if name in members:
            evaluator.call(members[name], None, factory)
    return called


def _calls_in_text(caller: Declaration, names: Iterable[str]) -> set[str]:
    """Return those of the names that the caller's text calls, under any condition."""
    text = caller.source.text[caller.start : caller.end]
    return {name for name in names if f"{name}(" in text or f"{name}<" in text}


def _called_transitively(functions: list[Function], called: set[str]) -> set[Function]:
    """Return the functions that are called, directly or by way of others."""
    reached: set[Function] = set()
    while new := {function for function in functions if function.name in called} - reached:
        reached |= new
        called = called.union(*(function.calls for function in new))
    return reached
