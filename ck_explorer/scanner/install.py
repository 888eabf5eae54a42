"""Where a ROCm install, a pip ROCm or a PyTorch wheel keeps its CK, and which release it is."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ck_explorer.catalog.release import MIOPEN_OF_ROCM, Release
from ck_explorer.model.gpus import ARCHITECTURES

BINARIES = "libMIOpen*.so, libdevice_*operations.a or ckProfiler"
_BINARY = re.compile(
    r"(?:libMIOpen(?:CK[\w-]+)?|libdevice_\w*operations)\.(?:a|so[.\d]*)|ckProfiler"
)
_MAGIC = (b"\x7fELF", b"!<arch>\n")
_PIP_ROCM = "_rocm_sdk_*"
#: Debian keeps its libraries in a folder for each processor architecture.
_MULTIARCH = "*-linux-gnu"
_BINARY_FOLDERS = ("lib", "lib64", "bin", f"lib/{_MULTIARCH}", _MULTIARCH)
_PACKAGE_FOLDERS = tuple(
    f"{prefix}lib*/python*/{kind}-packages"
    for prefix in ("", "local/", "usr/", "usr/local/")
    for kind in ("site", "dist")
)
#: The roots of an install that a folder can hold, most likely first: itself or TheRock's, a
#: system's own, those among Python packages, and those of a Python environment.
_ROOT_PATTERNS = (
    (".", "core"),
    ("usr",),
    (_PIP_ROCM, "torch"),
    tuple(f"{folder}/{name}" for folder in _PACKAGE_FOLDERS for name in (_PIP_ROCM, "torch")),
)
_LONGEST_VERSION_FILE = 1 << 16


@dataclass(frozen=True)
class Install:
    """The binaries and headers of CK that were found in one install."""

    name: str
    #: Each binary, by the name that the catalogue gives it.
    binaries: dict[str, Path]
    #: The folder that holds `include/ck`, if any does.
    headers: Path | None
    release: Release


def is_binary(path: Path) -> bool:
    """Tell whether a file is compiled code, by its name or its first bytes."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(8).startswith(_MAGIC) or bool(_BINARY.fullmatch(path.name))
    return False


def install_of_file(path: Path) -> Install:
    """Take one binary, with the headers and versions of the install or build that it lies in."""
    roots = [*path.absolute().parents[:3], *path.resolve().parents[:3]]
    return _install(path.name, {path.name: path}, _with_packages(roots))


def install_in(folder: Path) -> Install | None:
    """Find the binaries of an install's root, its `lib`, a Python package or an environment."""
    folder = folder.resolve()
    for patterns in _ROOT_PATTERNS:
        roots = [root for pattern in patterns for root in _matching(folder, pattern)]
        # A wheel that has no MIOpen of its own uses that of the pip ROCm beside it.
        if paths := _binaries(roots) or _binaries(_with_packages(roots)):
            is_within = all(path.is_relative_to(folder) for path in paths)
            top = folder if is_within else folder.parent
            named = {path.relative_to(top).as_posix(): path for path in paths}
            return _install(folder.name, named, _with_packages([*roots, *_root_above(folder)]))
    return None


def architecture_in_name(path: Path) -> str | None:
    """Read the architecture in a name such as `libMIOpenCKGroupedConv_gfx942.so`."""
    arch = path.name.partition(".")[0].rpartition("_")[2]
    return arch if arch in ARCHITECTURES else None


def _matching(folder: Path, pattern: str) -> list[Path]:
    return [folder] if pattern == "." else sorted(folder.glob(pattern))


def _root_above(folder: Path) -> list[Path]:
    """Return the root of the install, if the folder is one of its folders of binaries."""
    if folder.match(f"lib/{_MULTIARCH}"):
        return [folder.parents[1]]
    return [folder.parent] if folder.name in _BINARY_FOLDERS else []


def _with_packages(roots: list[Path]) -> list[Path]:
    """Add the other packages of a pip ROCm, which spreads its libraries, headers and version."""
    packages = []
    for root in roots:
        if root.match(_PIP_ROCM) or (root.name == "torch" and not _binaries([root])):
            packages += sorted(root.parent.glob(_PIP_ROCM))
    return list(dict.fromkeys([*roots, *packages]))


def _binaries(roots: Iterable[Path]) -> list[Path]:
    """List the binaries that can hold instances. One with several links counts under its first."""
    distinct: dict[object, Path] = {}
    for root in roots:
        for pattern in (".", *_BINARY_FOLDERS):
            for folder in _matching(root, pattern):
                for path in sorted(folder.glob("*")):
                    if _BINARY.fullmatch(path.name):
                        distinct.setdefault(_identity(path), path)
    return list(distinct.values())


def _identity(path: Path) -> object:
    """Return what a file's hard and symbolic links have in common."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _install(name: str, binaries: dict[str, Path], roots: list[Path]) -> Install:
    headers = next((root for root in roots if (root / "include/ck").is_dir()), None)
    rocm = next(_rocm_versions(roots, binaries.values()), None)
    miopen = next(_miopen_versions(roots), None)
    if rocm and not miopen:
        miopen = MIOPEN_OF_ROCM.get(".".join(rocm.split(".")[:2]))
    return Install(name, binaries, headers, Release(rocm, miopen))


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LONGEST_VERSION_FILE)
    return ""


def _rocm_versions(roots: list[Path], binaries: Iterable[Path]) -> Iterator[str]:
    for file, pattern in (
        (".info/version", r"\A\s*(\d+\.\d+(?:\.\d+)?)"),
        ("version.py", r"(?m)^rocm\b.*= *['\"](\d+\.\d+(?:\.\d+)?)"),
        ("version.py", r"\+rocm(\d+\.\d+(?:\.\d+)?)"),
        ("version.py", r"(?m)^hip\b.*= *['\"](\d+\.\d+)"),
    ):
        for root in roots:
            yield from re.findall(pattern, _text(root / file))
    for path in binaries:
        # `libMIOpen.so.1.0.60302` is that of ROCm 6.3.2.
        if number := re.search(r"libMIOpen\.so\.1\.0\.(\d+)(\d\d)(\d\d)$", os.path.realpath(path)):
            yield ".".join(str(int(part)) for part in number.groups())


def _miopen_versions(roots: list[Path]) -> Iterator[str]:
    for root in roots:
        text = _text(root / "include/miopen/version.h")
        parts = dict(re.findall(r"#define MIOPEN_VERSION_(MAJOR|MINOR|PATCH)\s+(\d{1,4})\b", text))
        if len(parts) == 3:
            yield "{MAJOR}.{MINOR}.{PATCH}".format(**parts)
