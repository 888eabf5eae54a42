"""A catalogue of instances that the user chose or edited."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from ck_explorer.catalog.catalog import Catalog, expect_catalog, library_of, registration_rows
from ck_explorer.catalog.library import Library, instance_frame
from ck_explorer.io.errors import InputError
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.instance_table import tabulate
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg, Open

_MOST_MEANINGS = 256


def catalog_of(instances: Iterable[Instance], like: Catalog) -> Catalog:
    """Return a catalogue of these instances, each once and class by class, in the CK of `like`.

    An instance that `like` has keeps its registrations. An edited one has none.
    """
    like = expect_catalog(like)
    by_class: dict[KernelClass, list[Instance]] = defaultdict(list)
    for instance in {each.id: each for each in instances}.values():
        by_class[class_of(instance)].append(instance)
    frame = instance_frame(
        tabulate(kernel_class, [each.args for each in own])
        for kernel_class, own in by_class.items()
    )
    ordered = [instance for own in by_class.values() for instance in own]
    library = replace(_library_of(ordered, library_of(like)), ids=frame.index)

    known_rows = like.instances.index.get_indexer(frame.index)
    registrations = like.registrations[np.isin(registration_rows(like), known_rows)]
    return Catalog(like.name, frame, registrations.reset_index(drop=True), like.skipped, library)


def with_open_values(instance: Instance) -> list[Instance]:
    """List every instance that a pasted row can mean, with each value of its open enums.

    An open type or number has no list of values, so it is an `InputError`.
    """
    kernel_class = class_of(instance)
    choices: dict[str, tuple[str, ...]] = {}
    open_names = []
    for parameter, arg in zip(kernel_class.parameters, instance.args, strict=True):
        if isinstance(arg, Open):
            choices[parameter.name] = kernel_class.vocabulary.enums.get(parameter.type, ())
            open_names.append(arg)
    if not 1 <= prod(map(len, choices.values())) <= _MOST_MEANINGS:
        raise InputError(
            f"The arguments of {instance.template} leave {', '.join(open_names)} open, and the "
            "verdict depends on them. Write their values out, or paste their definitions too."
        )
    meanings = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
    return [instance.replace(**meaning) for meaning in meanings]


def _library_of(instances: list[Instance], like: Library) -> Library:
    """Encode the instances' arguments. All classes of `like` stay, since they describe its CK."""
    classes = tuple(dict.fromkeys((*like.classes, *map(class_of, instances))))
    width = max((len(each.args) for each in instances), default=0)
    codes = np.zeros((len(instances), width), dtype=np.int32)
    values: list[Arg] = []
    for row, instance in zip(codes, instances, strict=True):
        row[: len(instance.args)] = np.arange(len(instance.args)) + len(values)
        values += instance.args
    class_codes = np.array([classes.index(class_of(each)) for each in instances], dtype=np.int32)
    return replace(
        like, classes=classes, class_codes=class_codes, codes=codes, values=tuple(values)
    )
