"""The kernel types in a compiled library or program.

C++ keeps the mangled name of every class that has virtual functions, ending in NUL, even in a
stripped file. The file's format does not matter, so a static library reads like a shared one.
"""

import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from ck_explorer.parallel import progress, usable_processors, worker_pool
from ck_explorer.reflect.names.demangling import demangle, split_type

DEVICE = "ck::tensor_operation::device::Device"
_NAMESPACE = b"N2ck16tensor_operation6device"
#: An instance's name has under 700 characters.
MAX_TYPE_NAME = 8192
# Small enough to stay in the processor's cache between reading and searching.
_BLOCK = 1 << 20
#: What one task of a worker reads.
_SPAN = 256 * _BLOCK


class KernelType(NamedTuple):
    """An instance or an interface, with its arguments as the demangler writes them."""

    qualified: str
    arguments: tuple[str, ...]


#: A binary's name, with the types in a part of it or why that cannot be read.
Part = tuple[str, list[KernelType] | OSError]


def kernel_types(binaries: Mapping[str, Path]) -> Generator[Part, None, None]:
    """The `Device*` template types of each binary, part by part.

    Other processes search a large binary, so the caller can work on one part meanwhile.
    """
    spans = []
    for name, path in binaries.items():
        try:
            spans += [(name, path, start) for start in range(0, path.stat().st_size or 1, _SPAN)]
        except OSError as error:
            yield name, error
    names, paths, starts = zip(*spans, strict=True) if spans else ((), (), ())
    is_large = any(starts) and usable_processors() > 1
    with worker_pool(len(spans)) if is_large else nullcontext() as pool:
        parts = (pool.map if pool else map)(_types_in_span, paths, starts)
        yield from zip(names, progress(parts, "Reading", "parts", len(spans)), strict=True)


def wrapped_types(kernels: Iterable[KernelType]) -> list[KernelType]:
    """The kernels that these take as an argument."""
    texts = sorted(
        t for t in set().union(*(one.arguments for one in kernels)) if t.startswith(DEVICE)
    )
    return [KernelType(name, tuple(arguments or ())) for name, arguments in map(split_type, texts)]


def outermost(kernels: list[KernelType]) -> list[KernelType]:
    """A convolution that wraps a GEMM brings its type along, though nothing registers that."""
    inside = set(wrapped_types(kernels))
    return [kernel for kernel in dict.fromkeys(kernels) if kernel not in inside]


def _types_in_span(path: Path, start: int) -> list[KernelType] | OSError:
    found: dict[KernelType, None] = {}
    try:
        for mangled in _type_names(path, start):
            text = demangle(mangled.decode("latin-1")) or ""
            name, arguments = split_type(text)
            # A nested class, such as `Argument`, has one more `::`.
            if arguments and name.startswith(DEVICE) and ":" not in name[len(DEVICE) :]:
                found[KernelType(name, tuple(map(sys.intern, arguments)))] = None
    except OSError as error:
        return error
    return list(found)


def _type_names(path: Path, first: int) -> Iterator[bytearray]:
    """The strings that begin and end as such a name does. Any byte can come before one."""
    buffer = bytearray(_BLOCK + MAX_TYPE_NAME)
    with path.open("rb", buffering=0) as file:
        for start in range(first, min(first + _SPAN, path.stat().st_size), _BLOCK):
            file.seek(start)
            size = file.readinto(buffer)
            last = min(size, _BLOCK + len(_NAMESPACE) - 1)
            at = buffer.find(_NAMESPACE, 0, last)
            while at >= 0:
                end = buffer.find(0, at, min(size, at + MAX_TYPE_NAME))
                if end > 0 and buffer.endswith(b"EE", at, end):
                    yield buffer[at:end]
                at = buffer.find(_NAMESPACE, at + len(_NAMESPACE), last)
