"""The kernel types and the device code in compiled libraries and programs.

C++ keeps the mangled name of every class that has virtual functions, ending in NUL, even in a
stripped file. The search for those names knows no file format, so it also reads a damaged file.
"""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ck_explorer.parallel import progress, usable_processors, worker_pool
from ck_explorer.reflect.names.demangling import demangle, split_type
from ck_explorer.scanner.compiled.device_code import DeviceCode, read_device_code

DEVICE = "ck::tensor_operation::device::Device"
_NAMESPACE = b"N2ck16tensor_operation6device"
#: An instance's name has under 700 characters.
MAX_TYPE_NAME = 8192
# Small enough to stay in the processor's cache between reading and searching.
_BLOCK = 1 << 20
#: What one task of a worker reads.
_SPAN = 256 * _BLOCK
#: Each worker takes about 130 MB, and with more the scan would only wait for its own process.
MOST_WORKERS = 4


class KernelType(NamedTuple):
    """An instance or an interface, with its arguments as the demangler writes them."""

    qualified: str
    arguments: tuple[str, ...]


#: Types by their mangled names.
Types = dict[str, KernelType]
#: A binary's name, with the types or the device code of a part of it, or why it cannot be read.
Part = tuple[str, Types | DeviceCode | OSError]


def read_binaries(binaries: Mapping[str, Path]) -> Generator[Part, None, None]:
    """Yield the `Device*` template types of each binary part by part, and then its device code.

    Other processes read a large binary, so the caller can work on one part meanwhile.
    """
    spans = []
    for name, path in binaries.items():
        try:
            spans += [(name, path, start) for start in range(0, path.stat().st_size or 1, _SPAN)]
        except OSError as error:
            yield name, error
    tasks = [(read, *span) for read in (_types_in, read_device_code) for span in spans]
    is_large = any(start > 0 for _, _, start in spans) and usable_processors() > 1
    with worker_pool(MOST_WORKERS) if is_large else nullcontext() as pool:
        calls: list[Callable[[], Types | DeviceCode | OSError]]
        calls = [partial(read, path, start, start + _SPAN) for read, _, path, start in tasks]
        if pool:
            calls = [pool.submit(call).result for call in calls]
        for (_, name, _, _), call in zip(tasks, progress(calls, "Reading", "parts"), strict=True):
            yield name, call()


def wrapped_types(kernels: Iterable[KernelType]) -> list[KernelType]:
    """Return the kernels that these take as an argument."""
    arguments = set().union(*(kernel.arguments for kernel in kernels))
    wrapped = [split_type(text) for text in sorted(arguments) if text.startswith(DEVICE)]
    return [KernelType(name, tuple(inner or ())) for name, inner in wrapped]


def outermost(types: Types) -> Types:
    """Leave out the type of a GEMM that a convolution wraps, since nothing registers it."""
    wrapped = set(wrapped_types(types.values()))
    return {name: kernel for name, kernel in types.items() if kernel not in wrapped}


def _types_in(path: Path, start: int, stop: int) -> Types | OSError:
    found: Types = {}
    try:
        for mangled in dict.fromkeys(_type_names(path, start, stop)):
            name, arguments = split_type(demangle(mangled) or "")
            # A nested class, such as `Argument`, has one more `::`.
            if arguments and name.startswith(DEVICE) and ":" not in name[len(DEVICE) :]:
                found[mangled] = KernelType(name, tuple(map(sys.intern, arguments)))
    except OSError as error:
        return error
    return found


def _type_names(path: Path, start: int, stop: int) -> Iterator[str]:
    """Yield the strings that begin and end as such a name does. Any byte can come before one."""
    # The buffer reaches past its block, so that it holds the whole of a name that starts inside.
    buffer = bytearray(_BLOCK + MAX_TYPE_NAME)
    with path.open("rb", buffering=0) as file:
        for block_start in range(start, min(stop, path.stat().st_size), _BLOCK):
            file.seek(block_start)
            size = file.readinto(buffer)
            search_end = min(size, _BLOCK + len(_NAMESPACE) - 1)
            name_start = buffer.find(_NAMESPACE, 0, search_end)
            while name_start >= 0:
                name_end = buffer.find(0, name_start, min(size, name_start + MAX_TYPE_NAME))
                if name_end > 0 and buffer.endswith(b"EE", name_start, name_end):
                    yield buffer[name_start:name_end].decode("latin-1")
                name_start = buffer.find(_NAMESPACE, name_start + len(_NAMESPACE), search_end)
