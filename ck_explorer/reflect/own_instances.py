"""The arguments with which a class's own library instantiates it.

An edited `Instance` knows its class but not its catalogue, and lint tries borrowed rules on the
library's instances first. So the first library that is made with a class leaves them here.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.spelling import Arg


class _CodedArguments(NamedTuple):
    """A library's arrays, which do not refer to the class and so do not keep it alive."""

    class_code: int
    class_codes: NDArray[np.int32]
    codes: NDArray[np.int32]
    values: Sequence[Arg]


_BY_CLASS: WeakKeyDictionary[KernelClass, _CodedArguments] = WeakKeyDictionary()


def remember_own_instances(
    classes: Sequence[KernelClass],
    class_codes: NDArray[np.int32],
    codes: NDArray[np.int32],
    values: Sequence[Arg],
) -> None:
    """Note a library's instances for those of its classes that no earlier library had."""
    for class_code, kernel_class in enumerate(classes):
        _BY_CLASS.setdefault(kernel_class, _CodedArguments(class_code, class_codes, codes, values))


def own_arguments(kernel_class: KernelClass) -> NDArray[np.object_]:
    """Return a row of arguments for each of the class's instances in its own library."""
    width = len(kernel_class.names)
    coded = _BY_CLASS.get(kernel_class)
    if coded is None:
        return np.empty((0, width), dtype=object)
    codes = coded.codes[coded.class_codes == coded.class_code, :width]
    return np.array(coded.values, dtype=object)[codes]
