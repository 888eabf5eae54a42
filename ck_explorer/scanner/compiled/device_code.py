"""The device code of one binary, and the figures of each instance whose kernels can be traced."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from hashlib import sha1
from pathlib import Path

from ck_explorer.io.garbage_collection import no_garbage_collection
from ck_explorer.reflect.names.symbols import KernelSymbol
from ck_explorer.scanner.compiled import bundles, kpack, machine_code, relocations
from ck_explorer.scanner.compiled.call_graph import NO_TRACE, LaunchTrace
from ck_explorer.scanner.compiled.code_objects import (
    CodeObject,
    Figures,
    common_to,
    read_code_object,
    worst_of,
)
from ck_explorer.scanner.compiled.elf import (
    ARCHIVE_MAGIC,
    ELF_MAGIC,
    RELOCATABLE,
    ByteSpan,
    DeviceCodeError,
    Elf,
    archive_members,
)

_FUNCTION_NAME = re.compile(r"(\d{1,3})(?:kernel_|flush_icache)")
_CONV_OR_GEMM = re.compile(r"N2ck16tensor_operation6device\d+Device[A-Za-z]*(?:Conv|Gemm)")
_ANONYMOUS_NAMESPACE = "12_GLOBAL__N_1"
#: A mangled name has its namespaces and its function within so many characters.
_NAME_START = 150

#: A target and its features. A library can have code for `gfx90a` both with and without `xnack`.
Variant = tuple[str, str]


@dataclass
class TracedInstance:
    """An instance whose kernels were found by following its host code."""

    #: The digests of the names of its main kernels.
    kernels: set[int] = field(default_factory=set)
    variants: set[Variant] = field(default_factory=set)
    #: False if some device code beside it could not be read, which may be for further targets.
    has_all_targets: bool = True

    def add(self, other: "TracedInstance") -> None:
        self.kernels |= other.kernels
        self.variants |= other.variants
        self.has_all_targets &= other.has_all_targets


@dataclass
class DeviceCode:
    """What has been read of a binary, or of some members of a static library."""

    #: Whether the file is an ELF file or a static library, the formats that hold device code.
    is_known_format: bool = False
    targets: set[str] = field(default_factory=set)
    #: The instances by their mangled type names.
    traced: dict[str, TracedInstance] = field(default_factory=partial(defaultdict, TracedInstance))
    #: The figures of the traced kernels, by variant and digest. A name has kilobytes.
    kernels: dict[tuple[Variant, int], Figures] = field(default_factory=dict)
    #: The code objects with a kernel that no instance was traced to.
    untraced: list[CodeObject] = field(default_factory=list)
    #: The reason for each part that could not be read.
    faults: list[str] = field(default_factory=list)

    def add(self, other: "DeviceCode") -> None:
        self.is_known_format |= other.is_known_format
        self.targets |= other.targets
        for name, instance in other.traced.items():
            self.traced[name].add(instance)
        shared = {key: self.kernels[key] for key in other.kernels.keys() & self.kernels.keys()}
        self.kernels |= other.kernels
        for key, figures in shared.items():
            self.add_kernel(key, figures)
        self.untraced += other.untraced
        self.faults += other.faults

    def add_kernel(self, key: tuple[Variant, int], figures: Figures) -> None:
        """Record a kernel. If it was compiled twice, it is unknown which of the copies runs."""
        earlier = self.kernels.get(key)
        self.kernels[key] = common_to([earlier, figures]) if earlier else figures

    def figures_of(self, instance: TracedInstance) -> dict[str, Figures]:
        """Combine the kernels of an instance, for each target."""
        by_target: dict[str, list[Figures]] = defaultdict(list)
        for variant in instance.variants:
            target, _ = variant
            keys = ((variant, kernel) for kernel in instance.kernels)
            by_target[target] += [self.kernels[key] for key in keys if key in self.kernels]
        return {target: worst_of(kernels) for target, kernels in by_target.items()}


def read_device_code(path: Path, start: int, stop: int) -> DeviceCode:
    """Read the members of a static library that start in a range of bytes.

    Any other binary is read whole by the range that starts at 0.
    """
    found = DeviceCode()
    with (
        no_garbage_collection(),
        _reporting(found.faults, ""),
        path.open("rb", buffering=0) as file,
    ):
        binary = ByteSpan(file, 0, path.stat().st_size)
        magic = binary.head(len(ARCHIVE_MAGIC))
        found.is_known_format = magic.startswith((ARCHIVE_MAGIC, ELF_MAGIC))
        if magic == ARCHIVE_MAGIC:
            for name, member in archive_members(binary):
                if start <= member.start < stop:
                    found.add(_read_elf(member, path, f"in {name}, "))
        elif magic.startswith(ELF_MAGIC) and start == 0:
            found.add(_read_elf(binary, path, ""))
    return found


@contextmanager
def _reporting(faults: list[str], place: str) -> Iterator[None]:
    try:
        yield
    except DeviceCodeError as error:
        faults.append(f"{place}{error}")
    except OSError as error:
        faults.append(f"{place}it cannot be read: {error.strerror}")
    except (ValueError, IndexError, OverflowError):
        # NumPy raises these for tables whose sizes and indexes do not agree.
        faults.append(f"{place}it is damaged: its tables do not agree")


def _read_elf(span: ByteSpan, path: Path, place: str) -> DeviceCode:
    found = DeviceCode()
    code_objects: list[CodeObject] = []
    trace = NO_TRACE
    with _reporting(found.faults, place):
        if span.head(len(ELF_MAGIC)) != ELF_MAGIC:
            raise DeviceCodeError("it is no ELF file")
        elf = Elf(span)
        code_objects = _code_objects(elf, path, found.faults, place)
        if names := set().union(*(code.kernels for code in code_objects)):
            tracer = relocations if elf.type == RELOCATABLE else machine_code
            trace = tracer.launched_kernels(elf, names)
    found.targets = {code.target for code in code_objects}

    claimed = _record_traced(trace, code_objects, found)
    found.untraced = [code for code in code_objects if _has_main_kernel_besides(code, claimed)]
    return found


def _has_main_kernel_besides(code: CodeObject, names: Container[str]) -> bool:
    return any(name not in names and _role_of(name) == "main" for name in code.kernels)


def _record_traced(
    trace: LaunchTrace, code_objects: list[CodeObject], found: DeviceCode
) -> set[str]:
    """Add the instances whose traces can be trusted to `found`, and return their kernels."""
    holders: dict[str, list[CodeObject]] = defaultdict(list)
    # A lost kernel may be any instance's, so no trace into its translation unit is trusted.
    distrusted: set[str] = set()
    for code in code_objects:
        for name in code.kernels:
            holders[name].append(code)
        if not trace.lost.isdisjoint(code.kernels):
            distrusted.update(code.kernels)
    digest_of: dict[str, int] = {}
    for type_name, kernels in trace.launched.items():
        main = _main_kernels(type_name, kernels)
        if not main or not distrusted.isdisjoint(main):
            continue
        # One translation unit has all kernels of an instance. A trace that says otherwise is wrong.
        whole = [code for code in holders[main[0]] if code.kernels.keys() >= set(main)]
        if variants := {(code.target, code.features) for code in whole}:
            digest_of |= {name: _digest(name) for name in main if name not in digest_of}
            digests = {digest_of[name] for name in main}
            found.traced[type_name] = TracedInstance(digests, variants, not found.faults)
    for name, digest in digest_of.items():
        for code in holders[name]:
            found.add_kernel(((code.target, code.features), digest), code.kernels[name])
    return set(digest_of)


def _digest(name: str) -> int:
    """Shorten a name in a way that, unlike `hash`, is the same in every process."""
    return int.from_bytes(sha1(name.encode(), usedforsecurity=False).digest()[:8])


def _code_objects(elf: Elf, path: Path, faults: list[str], place: str) -> list[CodeObject]:
    """Read a binary's code objects, from its own bundles or from its kpack archives."""
    found = []

    def read(code: ByteSpan, label: str, where: str) -> None:
        with _reporting(faults, where):
            found.append(read_code_object(code, label))

    reference_section = elf.content_named(kpack.REFERENCE_SECTION)
    if not reference_section.size:
        with _reporting(faults, place):
            for bundle in bundles.bundles_in(elf.content_named(b".hip_fatbin")):
                with _reporting(faults, place):
                    for label, code in bundles.code_objects_in(bundle):
                        read(code, label, place)
        return found

    reference = kpack.read_reference(reference_section)
    archives = kpack.archives_of(path, reference)
    for archive in archives:
        where = f"in {archive.name}, "
        with _reporting(faults, where), archive.open("rb", buffering=0) as file:
            whole = ByteSpan(file, 0, archive.stat().st_size)
            for label, code in kpack.code_objects_in(whole, reference.kernel_name):
                read(code, label, where)
    if not found and not faults:
        raise DeviceCodeError("its device code is in kpack archives that are not installed")
    return found


def _main_kernels(type_name: str, names: Collection[str]) -> list[str]:
    """Leave out an instance's helpers, which transpose, convert or clear.

    An instance that is no convolution or GEMM can have an element-wise kernel as its only one.
    """
    roles = {name: _role_of(name) for name in names}
    main = [name for name, role in roles.items() if role == "main"]
    if main or _CONV_OR_GEMM.match(type_name):
        return main
    return [name for name, role in roles.items() if role == "elementwise"]


def _role_of(mangled: str) -> str:
    """Return a kernel's role from its function's name alone, which needs no demangling."""
    return _role_by_start(mangled[:_NAME_START])


@lru_cache(maxsize=1024)
def _role_by_start(mangled_start: str) -> str:
    start = mangled_start.replace(_ANONYMOUS_NAMESPACE, "")
    found = _FUNCTION_NAME.search(start)
    function = start[found.end(1) :][: int(found[1])] if found else ""
    return KernelSymbol("ck", function).role
