"""The instances of one class as the columns of `Catalog.instances`.

This module does without pandas, so that a scan's worker process starts at once.
"""

from collections.abc import Iterable, Sequence

from ck_explorer.reflect.columns import Table, by_role, columns
from ck_explorer.reflect.instance import identify
from ck_explorer.reflect.kernel_class import UNREADABLE, KernelClass
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.spelling import Arg, text_of

Rows = Sequence[tuple[Arg, ...]]


def tabulate(kernel_class: KernelClass, rows: Rows) -> Table:
    """Compute every column, and `id`. All follow from the class and its arguments."""
    table = columns(
        kernel_class.name, by_role(kernel_class, rows), len(rows), kernel_class.is_whole
    )
    names = kernel_class.type_strings(rows)
    table["type_string"] = [None if name in ("", UNREADABLE) else name for name in names]
    if table["instruction"][0] and kernel_class.names:
        table["lds_bytes"] = lds_bytes(kernel_class, rows)
    texts = [_spelled(column) for column in zip(*rows, strict=True)]
    spelled: Iterable[tuple[str, ...]] = zip(*texts, strict=True) if texts else [()]
    table["id"] = [identify(kernel_class.name, row) for row in spelled]
    return table


def _spelled(column: Sequence[Arg]) -> Iterable[str]:
    """Spell a column of arguments, each distinct value once."""
    texts = {value: text_of(value) for value in set(column)}
    return map(texts.__getitem__, column)
