"""Which kernels each instance of an object file launches, found by following its relocations.

Each instance has a nested class `Invoker`, whose virtual `Run` launches its kernels. On the host, a
kernel is a small handle that has the kernel's own mangled name. An object file records every
reference between its functions and data as a relocation, so the kernels of an instance are the
handles that can be reached from the vtable of its `Invoker`:

    vtable of DeviceX<...>::Invoker -> Invoker::Run -> a lambda in Run -> kernel_x<Gridwise<...>>
"""

from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

from ck_explorer.scanner.compiled.call_graph import (
    NO_TRACE,
    LaunchTrace,
    reachable_kernels,
    starting_points,
)
from ck_explorer.scanner.compiled.elf import (
    RELA,
    RELOCATION,
    SYMBOL,
    SYMTAB,
    X86_64,
    Elf,
    Records,
    string_at,
)

_OBJECT, _FUNCTION, _SECTION = 1, 2, 3
_VTABLE_PREFIX = b"_ZTV"
#: R_X86_64_PC32 and PLT32, whose addend counts from the end of their four bytes.
_RELATIVE_TO_NEXT = (2, 4)
#: A place in an object file is one number: its section in the high bits, its offset in the low.
_OFFSET_BITS = 40
Numbers = NDArray[np.int64]


def launched_kernels(elf: Elf, kernels: Container[str]) -> LaunchTrace:
    """Find which of the `kernels` each instance can launch."""
    tables = elf.of_type(SYMTAB)
    if not tables or elf.machine != X86_64:
        return NO_TRACE
    symbols = elf.content(tables[0]).records(SYMBOL)
    names = elf.content(int(elf.sections[tables[0]]["link"])).read()
    sections, kinds = elf.section_of_each(symbols), symbols["info"] & 0xF
    places = (sections << _OFFSET_BITS) + symbols["value"]

    # The nodes of the graph are the functions and data objects, in the order of their places.
    is_node = ((kinds == _OBJECT) | (kinds == _FUNCTION)) & (sections > 0) & (symbols["size"] > 0)
    nodes = np.flatnonzero(is_node)
    nodes = nodes[np.argsort(places[nodes], kind="stable")]
    starts, sizes = places[nodes], symbols["size"][nodes]

    def nodes_at(wanted: Numbers) -> Numbers:
        found = np.searchsorted(starts, wanted, side="right") - 1
        return np.where((found >= 0) & (wanted < (starts + sizes)[found]), found, -1)

    vtables, handles = {}, {}
    data_nodes = np.flatnonzero(kinds[nodes] == _OBJECT)
    name_offsets = symbols["name"][nodes[data_nodes]].tolist()
    for node, offset in zip(data_nodes.tolist(), name_offsets, strict=True):
        name = string_at(names, offset)
        if not name.startswith(b"_ZT"):
            if (text := name.decode("latin-1").partition(".")[0]) in kernels:
                handles[node] = text
        elif name.startswith(_VTABLE_PREFIX):
            vtables[node] = name.removeprefix(_VTABLE_PREFIX)
    if not vtables:
        return NO_TRACE

    relocations, patched_sections = _all_relocations(elf)
    referred = relocations["symbol"]
    # A reference to a local function or object names its section, and an offset into that.
    offsets = relocations["addend"] + np.where(
        np.isin(relocations["type"], _RELATIVE_TO_NEXT), 4, 0
    )
    targets = places[referred] + np.where(kinds[referred] == _SECTION, offsets, 0)
    sources = (patched_sections << _OFFSET_BITS) + relocations["offset"]
    is_defined = sections[referred] > 0
    edges = nodes_at(sources[is_defined]), nodes_at(targets[is_defined])
    return reachable_kernels(starting_points(vtables), handles, *edges)


def _all_relocations(elf: Elf) -> tuple[Records, Numbers]:
    """Return the relocations of every section, and the section that each one patches."""
    tables = elf.sections[elf.sections["type"] == RELA]
    start = int(tables["offset"].min(initial=elf.span.size))
    end = int((tables["offset"] + tables["size"]).max(initial=start))
    # Compilers put the tables side by side, so one read takes them all.
    block = elf.span.part(start, end - start).read()
    counts = tables["size"] // RELOCATION.itemsize
    extents = zip(
        (tables["offset"] - start).tolist(), (counts * RELOCATION.itemsize).tolist(), strict=True
    )
    joined = b"".join([block[offset : offset + size] for offset, size in extents])
    return np.frombuffer(joined, RELOCATION), np.repeat(tables["info"].astype(np.int64), counts)
