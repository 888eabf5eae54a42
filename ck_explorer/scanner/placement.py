"""Which parameter of a kernel class each argument of a demangled type is.

A type name has no parameter names. They come from a class whose parameters are of the same kinds,
in the same order. Where a class differs, only the stretches that still agree are labelled.

For example, a class has the kinds `layout layout type int int bool`, and a type has one `int` more.
Its layouts and its type are placed. Its three numbers are not, since any could be the new one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from ck_explorer.reflect.kernel_class import (
    INT,
    TYPE,
    UNPLACED,
    Formula,
    KernelClass,
    Parameter,
    Step,
    launched_text,
)
from ck_explorer.reflect.names.demangling import enum_value, spell, split_type
from ck_explorer.reflect.revisions import NO_HEADERS
from ck_explorer.reflect.spelling import Arg, Vocabulary
from ck_explorer.scanner.binaries import DEVICE

#: The kind of each argument: a `Parameter.type`, or one of those that tell types apart.
Shape = tuple[str, ...]
_SEQUENCE, _KERNEL = "sequence", "kernel"
_TYPE_KINDS = {
    "ck::Sequence": _SEQUENCE,
    "ck::Tuple": "tuple",
    "ck::tensor_layout::": "layout",
    "ck::tensor_operation::element_wise::": "operation",
    DEVICE: _KERNEL,
}
#: No interface has a sequence, and none has more than five numbers.
_LEAST_TUNING_NUMBERS = 6
#: Away from the first argument, fewer runs than this can agree by chance.
_LEAST_RUNS = 5
_UNKNOWN = Formula((("unknown",),))


def kind_of(text: str) -> str:
    """Return the kind of a demangled argument."""
    if enum := enum_value(text):
        return enum[0]
    value = spell(text, {})
    return _kind(split_type(text)[0]) if isinstance(value, str) else type(value).__name__


def _kind(qualified: str) -> str:
    return next((kind for start, kind in _TYPE_KINDS.items() if qualified.startswith(start)), TYPE)


def shapes_of(kernel_class: KernelClass, rows: Iterable[Sequence[Arg]]) -> list[Shape]:
    """List the shapes of a class's instances. Where one has a type, another can have a tuple."""
    kind_columns = []
    for parameter, column in zip(kernel_class.parameters, zip(*rows, strict=True), strict=True):
        if parameter.type == TYPE:
            qualify = kernel_class.vocabulary.qualify
            kinds = {value: _kind(qualify(value, parameter.words)) for value in set(column)}
            kind_columns.append([kinds[value] for value in column])
        else:
            kind_columns.append([parameter.type] * len(column))
    return sorted(set(zip(*kind_columns, strict=True)))


def is_tuned(shape: Shape) -> bool:
    """Tell whether these are the arguments of an instance, as opposed to those of an interface."""
    return _SEQUENCE in shape or _KERNEL in shape or shape.count(INT) >= _LEAST_TUNING_NUMBERS


def places(shape: Shape, kernel_class: KernelClass, known: Sequence[Shape]) -> dict[int, int]:
    """Map each argument that can be placed to the class's parameter. `known` are its shapes."""
    if known:
        return max((_aligned(shape, each) for each in known), key=len)
    fits = [one.type for one in kernel_class.parameters] == list(map(_parameter_type, shape))
    return {index: index for index in range(len(shape))} if fits else {}


def _parameter_type(kind: str) -> str:
    return TYPE if kind in _TYPE_KINDS.values() else kind


def _aligned(shape: Shape, known: Shape) -> dict[int, int]:
    """Find the position in `known` of each argument that can be placed.

    One more number in a run of numbers could be any of them, so a run is placed whole or not at
    all.

    >>> _aligned(("layout", "int", "int", "bool"), ("layout", "int", "bool"))
    {0: 0}
    """
    our_runs, their_runs = _runs(shape), _runs(known)
    our_starts = [0, *accumulate(size for _, size in our_runs)]
    their_starts = [0, *accumulate(size for _, size in their_runs)]
    matcher = SequenceMatcher(None, our_runs, their_runs, autojunk=False)
    positions = {}
    for our_run, their_run, run_count in matcher.get_matching_blocks():
        if our_run == their_run == 0 or run_count >= _LEAST_RUNS:
            shift = their_starts[their_run] - our_starts[our_run]
            for position in range(our_starts[our_run], our_starts[our_run + run_count]):
                positions[position] = position + shift
    return positions


def _runs(shape: Shape) -> list[tuple[str, int]]:
    """Return the kind and the length of each run of equal kinds."""
    return [(kind, len(list(run))) for kind, run in groupby(shape)]


def partly_known(
    qualified: str,
    shape: Shape,
    sample: Sequence[Arg],
    like: KernelClass | None,
    places: dict[int, int],
) -> KernelClass:
    """Make a class with the parameters of `like` at these places, and nameless ones elsewhere."""
    parameters = []
    for index, kind in enumerate(map(_parameter_type, shape)):
        if like and index in places:
            parameters.append(like.parameters[places[index]])
        else:
            # An enumerator that is not known has stayed a number.
            is_number = type(sample[index]) is int
            parameters.append(Parameter(f"{UNPLACED}{index}", INT if is_number else kind))
    name_format = _name_format(like, parameters) if like else _UNKNOWN
    header = like.header if like else ""
    return KernelClass(
        qualified, header, tuple(parameters), name_format, {}, Vocabulary(), changed=(NO_HEADERS,)
    )


def _name_format(like: KernelClass, parameters: Sequence[Parameter]) -> Formula:
    """Adapt the name format. A parameter that no unplaced argument can be prints as its default."""
    unplaced_types = {one.type for one in parameters if one.name.startswith(UNPLACED)}
    default_of: dict[Step, Step] = {}
    for parameter in like.parameters:
        if parameter not in parameters and parameter.type not in unplaced_types:
            default = like.default(parameter, {})
            if default is not None:
                default_of["parameter", parameter.name] = default
    return Formula(tuple(default_of.get(step, step) for step in like.name_format.steps))


def borrowed(lent: KernelClass) -> KernelClass:
    """Adapt a bundled class to a CK whose source is not at hand, and so may differ anywhere."""
    return replace(
        lent,
        facts={name: value for name, value in lent.facts.items() if name != "checks"},
        launched=launched_text(lent.gridwise, lent.kernels, _UNKNOWN),
        changed=(NO_HEADERS,),
    )
