"""Scan a CK checkout into a catalogue, on several processors if it is large."""

import os
import re
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.release import Release
from ck_explorer.catalog.twins import IDLE
from ck_explorer.cpp.errors import CppError
from ck_explorer.io.errors import InputError
from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.parallel import progress, usable_processors, worker_pool
from ck_explorer.scanner.assembly import assemble
from ck_explorer.scanner.classes import merge
from ck_explorer.scanner.cmake import read_build
from ck_explorer.scanner.headers import stored
from ck_explorer.scanner.profiler import read_profiler
from ck_explorer.scanner.registrations import DEVICES
from ck_explorer.scanner.sources import read_share
from ck_explorer.scanner.specializations import idle_specializations

SOURCES = "library/src/tensor_operation_instance/gpu"
_PLACES_IN_A_MONOREPO = (".", "*", "*/*", "*/*/*")
#: Where a monorepo has MIOpen's build script, seen from CK's folder of this name.
_MONOREPO_FOLDER, MIOPEN_SCRIPT = "composablekernel", "../miopen/CMakeLists.txt"
#: A worker process pays for its start only with this many files to read.
_FILES_FOR_A_PROCESS = 240


def checkout_in(folder: Path) -> Path | None:
    """Find the root of the checkout that a folder is, or that it holds as a monorepo does."""
    for place in _PLACES_IN_A_MONOREPO:
        found = sorted(folder.glob(f"{place}/{SOURCES}"))
        roots = [sources.parents[SOURCES.count("/")] for sources in found]
        if len(roots) > 1:
            listed = ", ".join(map(str, roots))
            raise InputError(f"{folder} holds several CK checkouts. Give one of them: {listed}.")
        if roots:
            return roots[0].resolve()
    return None


def scan_checkout(root: Path, macros: dict[str, str]) -> Catalog:
    """Read every instance file of the checkout at `root`, with these macros defined."""
    files, unlisted = _instance_files(root)
    # The first share has the convolutions, whose few rows cost a worker least to send back.
    *for_workers, own_share = _divide(files)
    pool_context = worker_pool(len(for_workers)) if for_workers else nullcontext()
    with no_garbage_collection(), pool_context as pool:
        futures = []
        if pool:
            futures = [pool.submit(read_share, root, macros, share) for share in for_workers]
        build = read_build(root, SOURCES, files, DEVICES)
        extras = {**_release(root).as_extras(), "profiler": read_profiler(root)}
        own_result = read_share(root, macros, progress(own_share, "Scanning", "files"))
        results = [*(future.result() for future in futures), own_result]

        # A file that is never built and would not compile has no instances, whatever it lists.
        dead = {file for result in results for file in result.failed - build.devices.keys()}
        rows = [row for result in results for row in result.registrations if row.file not in dead]
        rows.sort(key=lambda row: row.file)
        skipped = {
            (error.file or "", error.line, error.reason) for error in build.errors + unlisted
        }
        skipped.update(place for result in results for place in result.skipped)
        classes = merge([result.findings for result in results])
        tables = [table for result in results for table in result.tables]
        extras[IDLE] = idle_specializations(root, classes.values())
        extras |= stored(root, classes.values(), macros)
        return assemble(
            root.name, classes, tables, rows, sorted(skipped), build.devices, extras, build.optional
        )


def _release(root: Path) -> Release:
    """Read the version of the MIOpen beside a CK in a monorepo, which is built with that CK."""
    script = root / MIOPEN_SCRIPT
    if root.name != _MONOREPO_FOLDER or not script.is_file():
        return Release()
    text = script.read_text("utf-8", "replace")
    version = re.search(r"rocm_setup_version\(VERSION (\d+\.\d+\.\d+)", text)
    return Release(miopen=version[1] if version else None)


def _instance_files(root: Path) -> tuple[list[str], list[CppError]]:
    """List the instance files, relative to the root, and what cannot be listed among them."""

    def relative(folder: str) -> str:
        return Path(folder).relative_to(root).as_posix()

    failures: list[OSError] = []
    files = []
    linked_folders = [path for path in (root / SOURCES).glob("*/") if path.is_symlink()]
    for top in (root / SOURCES, *linked_folders):
        for folder, _, names in os.walk(top, onerror=failures.append):
            place = relative(folder)
            files += [f"{place}/{name}" for name in names if name.endswith((".cpp", ".in"))]
    reasons = {
        relative(one.filename): f"cannot list the folder: {one.strerror}" for one in failures
    }
    # A frame cannot hold a name that is not UTF-8.
    reasons |= {file: "its name is not UTF-8" for file in files if _printable(file) != file}
    errors = [CppError(reason).at(_printable(file), 1) for file, reason in reasons.items()]
    return sorted(file for file in files if file not in reasons), errors


def _printable(file: str) -> str:
    return os.fsencode(file).decode(errors="replace")


def _divide(files: list[str]) -> list[list[str]]:
    """Deal whole folders into shares of about equal work, one for each worthwhile process."""
    processes = min(len(files) // _FILES_FOR_A_PROCESS, usable_processors())
    shares: list[list[str]] = [[] for _ in range(max(1, processes))]
    # Folders of one operation share headers, so they stay together.
    by_operation: dict[str, list[str]] = defaultdict(list)
    for file in files:
        folder = file.removeprefix(f"{SOURCES}/").partition("/")[0]
        by_operation["conv" if "conv" in folder else folder].append(file)
    for operation_files in sorted(by_operation.values(), key=len, reverse=True):
        min(shares, key=len).extend(operation_files)
    first, *others = shares
    return [first, *(share for share in others if share)]
