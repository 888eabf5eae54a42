"""The instances of a library that equal a given one, across versions of CK and with open names."""

from collections.abc import Iterator

import numpy as np

from ck_explorer.catalog.library import Library
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg, Open


def same_instances(
    library: Library, instance: Instance, as_printed: bool = False
) -> list[Instance]:
    """Find the library's instances that have the arguments of `instance`.

    An open argument fits any value, and a parameter that one version lacks must have its default
    in the other. With `as_printed`, only what an instance string shows of an argument is compared.
    """
    if not as_printed and instance.id in library.ids:
        return [library.instance(instance.id)]
    return [
        found
        for code, kernel_class in enumerate(library.classes)
        if kernel_class.name == instance.template
        for found in _same_in_class(library, code, instance, as_printed)
    ]


def _same_in_class(
    library: Library, class_code: int, instance: Instance, as_printed: bool
) -> Iterator[Instance]:
    # This brings in the C++ parser, which a join of timings does without.
    from ck_explorer.reflect.names.instance_strings import printed_value

    def compared(name: str, value: Arg) -> Arg:
        return printed_value(instance.template, name, value) if as_printed else value

    positions = matching_positions(class_of(instance), library.classes[class_code])
    if not _others_are_default(instance, set(positions)):
        return
    rows = np.flatnonzero(library.class_codes == class_code)
    for ours, theirs in positions.items():
        value, name = instance.args[ours], class_of(instance).names[ours]
        if isinstance(value, Open) or not len(rows):
            continue
        codes = library.codes[rows, theirs]
        wanted = compared(name, value)
        equal = [c for c in set(codes.tolist()) if compared(name, library.values[c]) == wanted]
        rows = rows[np.isin(codes, equal)]
    for candidate in map(library.instance, library.ids[rows]):
        if _others_are_default(candidate, set(positions.values())):
            yield candidate


def matching_positions(ours: KernelClass, theirs: KernelClass) -> dict[int, int]:
    """Map our parameters' positions to theirs: by name, or by position where CK renamed one."""
    our_names = [name.lower() for name in ours.names]
    their_names = [name.lower() for name in theirs.names]
    positions = {}
    for position, name in enumerate(our_names):
        if name in their_names:
            positions[position] = their_names.index(name)
        elif position < len(their_names) and their_names[position] not in our_names:
            positions[position] = position
    return positions


def _others_are_default(instance: Instance, compared: set[int]) -> bool:
    """Tell whether each argument outside the compared positions is open or has its default."""
    kernel_class = class_of(instance)
    return all(
        isinstance(value, Open)
        or value == kernel_class.default(kernel_class.parameters[position], instance.params)
        for position, value in enumerate(instance.args)
        if position not in compared
    )


def wrapping_instances(library: Library, gemm: Instance) -> Iterator[Instance]:
    """Find the explicit convolutions that have this GEMM inside."""
    for code, outer in enumerate(library.classes):
        if gemm.template not in outer.inner:
            continue
        rows = np.flatnonzero(library.class_codes == code)
        codes = library.codes[rows, len(outer.names) - 1]
        equal = [c for c in set(codes.tolist()) if _wraps(outer, library.values[c], gemm)]
        yield from map(library.instance, library.ids[rows[np.isin(codes, equal)]])


def _wraps(outer: KernelClass, argument: Arg, gemm: Instance) -> bool:
    wrapped = outer.wrapped(argument)
    if wrapped is None:
        return False
    inner_class, inner_args = wrapped
    if inner_class.name != gemm.template or len(inner_args) != len(gemm.args):
        return False
    pairs = zip(gemm.args, inner_args, strict=True)
    return all(isinstance(ours, Open) or ours == theirs for ours, theirs in pairs)
