"""The specializations that a class never tests for, and so treats as `Default`."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ck_explorer.catalog.header_digests import include_closure
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.preprocessor import read_text
from ck_explorer.reflect.kernel_class import KernelClass

_ENUM = re.compile(r"Conv\w*Spec\w*$")
_LINE_COMMENT = re.compile("//.*")
_INCLUDE = re.compile(r'include[ \t]*+["<](ck/[^">\n]++)')
#: Recent CK picks its instruction for waves of 32 by whether the specialization is `Default`.
#: That reaches only the gridwise arguments, which `catalog.twins` compares.
_WAVE32_CHOICE = re.compile(r"static constexpr bool Wave32\w*+\s*+=[^;]*+;")


def idle_specializations(root: Path, classes: Iterable[KernelClass]) -> dict[str, list[str]]:
    """List for each class the enumerators that neither its header nor any included one names.

    The header that declares the enum does not count, and every branch of an `#if` does. A class
    that names `Default` itself, or has a header that cannot be read, has none.
    """

    @cache
    def text_of(file: str) -> str:
        return read_text(root, file)

    @cache
    def includes(file: str) -> list[str]:
        # CMake writes ck/config.h, so a checkout lacks it.
        names = [name for name in _INCLUDE.findall(text_of(file)) if not name.endswith("/config.h")]
        return [_path_of_include(root, name) for name in names]

    @cache
    def named_in(file: str, enum: str, enumerators: tuple[str, ...]) -> set[str]:
        return _named_enumerators(text_of(file), enum, enumerators)

    idle = {}
    for kernel_class in classes:
        for enum in (one.type for one in kernel_class.parameters if _ENUM.search(one.type)):
            enumerators = kernel_class.vocabulary.enums.get(enum, ())
            try:
                files = include_closure([kernel_class.header], includes)
            except CppError:
                continue
            named = {name for file in files for name in named_in(file, enum, enumerators)}
            unnamed = set(enumerators) - named
            if "Default" in unnamed and len(unnamed) > 1:
                idle[kernel_class.name] = sorted(unnamed - {"Default"})
    return idle


def _path_of_include(root: Path, name: str) -> str:
    """Find an included header. A checkout keeps some of `ck/library` apart; an install does not."""
    is_apart = name.startswith("ck/library/") and not (root / "include" / name).is_file()
    return f"library/include/{name}" if is_apart else f"include/{name}"


def _named_enumerators(text: str, enum: str, enumerators: tuple[str, ...]) -> set[str]:
    bare = enum.rpartition("::")[2]
    if bare not in text or re.search(rf"enum\s+(?:struct|class)\s+{bare}\b", text):
        return set()
    code = _WAVE32_CHOICE.sub("", _LINE_COMMENT.sub("", text))
    named = {name for name in enumerators if name != "Default" and name in code}
    # Other enums have a `Default` too, so it counts only after this enum's name.
    if re.search(rf"{bare}::\s*Default\b", code):
        named.add("Default")
    return named
