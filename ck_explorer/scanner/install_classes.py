"""The classes that an install's instances can be of: its headers', and the bundled catalogues'."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ck_explorer.catalog.catalog import library_of, load_catalog
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Type
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.demangling import Enums
from ck_explorer.reflect.spelling import Vocabulary
from ck_explorer.scanner.classes import ClassReader, Key
from ck_explorer.scanner.placement import Shape, shapes_of
from ck_explorer.scanner.registrations import FAILURES, Program, as_cpp_error

_DEFINITION = re.compile(r" (Device\w++)\s*+(?:final\s*)?[:{](?!:)")
# An instance list includes these, and a class's own header need not.
_VOCABULARY = (
    "include/ck/tensor_operation/gpu/device/tensor_layout.hpp",
    "include/ck/tensor_operation/gpu/element/element_wise_operation.hpp",
    "include/ck/tensor_operation/gpu/element/combined_element_wise_operation.hpp",
    "include/ck/utility/reduction_operator.hpp",
)
_ENUMERATOR = re.compile(r"(?:^|,)\s*([A-Za-z_]\w*)\s*(?:=([^,}]*))?")
_MOST_ENUMERATORS = 1024


@dataclass(frozen=True)
class ClassSet:
    """The classes of one CK, by qualified name. Two headers can use one name."""

    #: The bundled catalogue that lends them. Empty for the install's own.
    lender: str = ""
    classes: Mapping[str, list[KernelClass]] = field(default_factory=dict)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    #: The enumerators of each enum at their numbers, by which a mangled name gives them.
    numbered: Enums = field(default_factory=dict)
    #: The shapes of a class. Only an instance tells a layout from a type, so headers give none.
    shapes: Callable[[KernelClass], Sequence[Shape]] = lambda _: ()
    ids: Collection[str] = ()


@cache
def bundled_classes(name: str) -> ClassSet:
    """Collect the classes of a bundled catalogue, those of wrapped GEMMs included."""
    library = library_of(load_catalog(name))
    classes: dict[str, list[KernelClass]] = defaultdict(list)
    for kernel_class in library.classes:
        classes[kernel_class.qualified].append(kernel_class)
    wrappers = [one for one in library.classes if one.inner]
    for wrapper in wrappers:
        for inner in wrapper.inner.values():
            classes[inner.qualified].append(inner)

    @cache
    def shapes(kernel_class: KernelClass) -> list[Shape]:
        if kernel_class in library.classes:
            ids = library.ids[library.class_codes == library.classes.index(kernel_class)]
            _, _, arguments = next(library.groups(ids))
            return shapes_of(kernel_class, arguments.tolist())
        wrapped = filter(None, (one.wrapped(value) for one in wrappers for value in library.values))
        return shapes_of(kernel_class, [args for inner, args in wrapped if inner is kernel_class])

    vocabulary = library.classes[0].vocabulary
    return ClassSet(name, dict(classes), vocabulary, vocabulary.enums, shapes, library.ids)


class HeaderReader:
    """Reads classes from `root/include/ck`, opening only the headers that are needed."""

    def __init__(self, root: Path, macros: Mapping[str, str]) -> None:
        self.errors: list[CppError] = []
        self._root = root
        self._program = Program(root, macros)
        self._reader = ClassReader(root, self._program)
        self._keys: list[Key] = []

    @cached_property
    def _unread(self) -> dict[str, list[str]]:
        """The headers that seem to define each class."""
        files: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._root.glob("include/ck/**/*.hpp")):
            file = path.relative_to(self._root).as_posix()
            with self._skipping(file):
                if file in _VOCABULARY:
                    self._program.open(file)
                for name in set(_DEFINITION.findall(read_text(self._root, file))):
                    files[name].append(file)
        return files

    def read(self, qualified: str) -> None:
        """Read every class template of this name, unless that has been done."""
        for file in self._unread.pop(qualified.rpartition(":")[2], ()):
            with self._skipping(file):
                for found in self._program.evaluator.scopes.declared[self._program.open(file)]:
                    if found.qualified == qualified and _is_primary(found):
                        blanks = (None,) * len(found.parsed.template or ())
                        self._keys.append(self._reader.key(Type(qualified, blanks, found)))

    def class_set(self, used: Iterable[str]) -> ClassSet:
        """Return the classes that were read, with the headers of the `used` types."""
        findings, table = self._reader.findings({}, used), self._program.evaluator.scopes.table
        classes: dict[str, list[KernelClass]] = defaultdict(list)
        for key in self._keys:
            classes[key[0]].append(findings.classes[key])
        numbered = {
            name: _numbered(enum) for name in findings.enums for enum in table[name] if enum.body
        }
        vocabulary = Vocabulary(enums=findings.enums, headers=findings.headers)
        return ClassSet("", dict(classes), vocabulary, numbered)

    @contextmanager
    def _skipping(self, file: str) -> Iterator[None]:
        try:
            yield
        except FAILURES as failure:
            self.errors.append(as_cpp_error(failure).at(file, 1))


def _is_primary(declaration: Declaration) -> bool:
    is_definition = declaration.kind == "class" and declaration.body is not None
    return is_definition and declaration.parsed.pattern is None


def _numbered(enum: Declaration) -> list[str]:
    """List the enumerators at their numbers, as far as those are plain. A gap is empty."""
    names: dict[int, str] = {}
    number = -1
    for name, given in _ENUMERATOR.findall(enum.source.text[(enum.body or 0) + 1 : enum.end]):
        if given and not re.fullmatch(r"0|[1-9][0-9]{0,8}", given.strip()):
            break
        number = int(given) if given else number + 1
        names.setdefault(number, name)
    count = min(max(names, default=-1) + 1, _MOST_ENUMERATORS)
    return [names.get(number, "") for number in range(count)]
