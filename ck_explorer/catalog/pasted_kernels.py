"""The rows of pasted C++ as instances of the classes that catalogues know."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ck_explorer.catalog.name_index import NameIndex
from ck_explorer.cpp.errors import CppError
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.ck_tile.strings import TILE_KERNEL, read_tile_string
from ck_explorer.reflect.names.instance_strings import (
    later_versions,
    printed_fields,
    printed_name,
    read_instance_string,
)
from ck_explorer.reflect.names.name_formats import RENAMED_CLASSES
from ck_explorer.reflect.paste.declarations import read_declaration
from ck_explorer.reflect.paste.rows import ParsedRow, Paste, pointing_into


@dataclass(frozen=True)
class PastedKernel:
    """One row of a paste. With no `instance` and no `tile_kernel`, its class is not known."""

    #: The class as the row writes it.
    name: str
    line: int
    instance: Instance | None = None
    tile_kernel: TileKernel | None = None
    #: The row as an instance string, where `instance` would not print it so.
    string: str | None = None
    #: The instances that print that string, if there are several.
    candidates: tuple[Instance, ...] = ()

    @property
    def is_known(self) -> bool:
        return self.instance is not None or self.tile_kernel is not None

    @property
    def instances(self) -> tuple[Instance, ...]:
        """Every instance that the row can mean."""
        if self.candidates or self.instance is None:
            return self.candidates
        return (self.instance,)


def read_pasted_kernels(text: str, indexes: Sequence[NameIndex]) -> tuple[PastedKernel, ...]:
    """Read each row with the classes of these catalogues, or else with a bundled one.

    A row that does not fit its class is an `InputError`, and so is a paste with no known class.
    """
    paste = Paste(text)
    reader = _RowReader(paste, indexes)
    with pointing_into(paste.text):
        rows = paste.rows()
        kernels = tuple(map(reader.read, rows))
        if rows and not any(kernel.is_known for kernel in kernels):
            raise reader.unknown_class(rows[0])
    return kernels


class _RowReader:
    """Chooses, among the versions of a row's class, the one that the row was written for."""

    def __init__(self, paste: Paste, indexes: Sequence[NameIndex]) -> None:
        self._paste = paste
        self._indexes = indexes
        self._own_classes = [one for index in indexes for one in _all_classes(index)]

    def read(self, row: ParsedRow) -> PastedKernel:
        line = self._paste.line_at(row.start)
        code = "".join(self._paste.code[row.start : row.end + 1].split())
        if row.name.startswith(TILE_KERNEL):
            return PastedKernel(row.name, line, tile_kernel=read_tile_string(row), string=code)
        is_string = "Seq(" in code
        readings = self._readings(row, is_string)
        if not readings:
            return PastedKernel(row.name, line)
        if not is_string:
            return PastedKernel(row.name, line, max(readings, key=lambda one: self._rank(one, row)))
        # An instance string loses some arguments. The instances that print it have them.
        instance = readings[0]
        printing = self._printing(instance)
        if len(printing) > 1:
            return PastedKernel(row.name, line, instance, string=code, candidates=tuple(printing))
        is_other_version = len(printing[0].args) != len(instance.args)
        return PastedKernel(row.name, line, printing[0], string=code if is_other_version else None)

    def _readings(self, row: ParsedRow, is_string: bool) -> list[Instance]:
        """Read the row with each class of the first group that it fits. Empty for no class."""
        read = read_instance_string if is_string else read_declaration
        errors: list[CppError] = []
        string_lengths: set[int] = set()
        for classes in self._class_groups(row.name):
            readings = []
            for kernel_class in classes:
                # A string of the wrong length must not pass for a declaration that uses defaults.
                if is_string and len(printed_fields(kernel_class)) != len(row.arguments):
                    string_lengths.add(len(printed_fields(kernel_class)))
                    continue
                try:
                    readings.append(read(kernel_class, row))
                except CppError as error:
                    errors.append(error)
            if readings:
                return readings
        if errors:
            raise max(errors, key=lambda error: error.position or 0)
        if string_lengths:
            expected = " or ".join(map(str, sorted(string_lengths)))
            found = len(row.arguments)
            raise CppError(f"expected {expected} fields for {row.name}, found {found}", row.end)
        return []

    def _class_groups(self, name: str) -> Iterator[list[KernelClass]]:
        """Yield the catalogues' classes of a name, then the bundled ones, then later versions."""
        own = _named(self._own_classes, name)
        yield own
        bundled = _named(reversed(self._indexes[0].bundled_classes()), name)
        yield bundled
        yield [later for one in (*own, *bundled) for later in later_versions(one)]

    def _rank(self, instance: Instance, row: ParsedRow) -> tuple[bool, ...]:
        """Rank a reading. Among equals the newest catalogue's counts, since it comes first."""
        text = self._paste.text[row.start : row.end]
        is_complete = len(instance.args) == len(row.arguments)
        is_labelled = is_complete and all(name in text for name in class_of(instance).names)
        is_held = any(instance.id in index for index in self._indexes)
        return is_labelled, is_held and is_complete, is_held, is_complete

    def _printing(self, instance: Instance) -> list[Instance]:
        """Find the instances with the same instance string, those of the same version first."""
        by_catalog = [index.same_as(instance, as_printed=True) for index in self._indexes]
        found = [instances for instances in by_catalog if instances]
        for instances in found:
            if len(instances[0].args) == len(instance.args):
                return instances
        return found[0] if found else [instance]

    def unknown_class(self, row: ParsedRow) -> CppError:
        classes = (*self._own_classes, *self._indexes[0].bundled_classes())
        name = row.name[:200]
        message = f"expected a kernel class, but no catalogue has {name}."
        for near in get_close_matches(name, sorted({one.name for one in classes}), n=1):
            message += f" Did you mean {near}?"
        message += " For a class of another CK version, pass catalog=ckx.scan(checkout)"
        return CppError(message, row.start)


def _named(classes: Iterable[KernelClass], name: str) -> list[KernelClass]:
    name = RENAMED_CLASSES.get(name, name)
    return [one for one in classes if name in (one.name, printed_name(one.name))]


def _all_classes(index: NameIndex) -> Iterator[KernelClass]:
    """Yield a catalogue's classes, and the GEMMs that it has only inside a convolution."""
    classes = index.library.classes
    yield from classes
    names = {one.name for one in classes}
    for outer in classes:
        yield from (inner for inner in outer.inner.values() if inner.name not in names)
