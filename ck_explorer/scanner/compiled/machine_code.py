"""Which kernels each instance of a linked x86-64 binary launches, even if it is stripped.

Linking resolves the relocations that `relocations` follows, but what the program needs at run time
is enough to find the same references again:

1. The unwind table lists where each function starts.
2. The name of a type is pointed to by its type information, and that by its vtable.
3. At start-up each kernel is registered, by code that loads its handle and then its name.
4. Calls and address loads have a 32-bit distance to their target. They are found by their opcode
   bytes, and count only where the target is exactly a function's start or a handle.

Decoding all instructions would take minutes, so step 4 does not, and now and then a call is really
the middle of another instruction. The target of such a call has a true user as well. So only
the calls that lead to a kernel through a function with several users are checked, by disassembling
the caller.
"""

import sys
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import capstone
import numpy as np
from numpy.typing import NDArray

from ck_explorer.scanner.compiled.call_graph import (
    NO_TRACE,
    TRACED_TYPE,
    LaunchTrace,
    leads_to,
    reachable_kernels,
    starting_points,
)
from ck_explorer.scanner.compiled.elf import DYNSYM, RELA, RELOCATION, SYMBOL, X86_64, Elf

Addresses = NDArray[np.int64]

_WRITABLE, _EXECUTABLE = 1, 4
#: The types of section with code or data, and with the addresses of start-up functions.
_PROGBITS, _INIT_ARRAY = 1, 14
_RELATIVE_RELOCATION = 8
#: How every linker encodes the table of function starts in `.eh_frame_hdr`.
_UNWIND_ENCODING = b"\x01\x1b\x03\x3b"
_STUB_SECTIONS = (b".plt", b".plt.sec", b".plt.got")
_CALL, _JUMP, _LEA, _MOV, _INDIRECT = 0xE8, 0xE9, 0x8D, 0x8B, 0xFF
#: The bytes before `lea` or `mov` that make it load all 64 bits of a register.
_WIDE_PREFIXES = (0x48, 0x4C)
#: The byte after `lea` or `mov` that makes it load the second argument, `rsi`, from an address.
_INTO_RSI = 0x35
#: In the code that registers a kernel, its name is loaded within so many bytes of its handle.
_REGISTRATION_BYTES = 32
_LONGEST_NAME = 1 << 15
_MOST_VIRTUAL_FUNCTIONS = 64
_CHUNK = 1 << 23


class _References(NamedTuple):
    """Instructions that refer to an address, in the order of the code."""

    sites: Addresses
    targets: Addresses
    loads_rsi: NDArray[np.bool_]

    def where(self, keep: NDArray[np.bool_]) -> "_References":
        return _References(self.sites[keep], self.targets[keep], self.loads_rsi[keep])


class _Pointers:
    """The 8-byte words of the writable sections, as they are once the binary is loaded."""

    def __init__(self, elf: Elf) -> None:
        slots, values = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
        for index in _sections_with(elf, _WRITABLE):
            words = elf.content(index).records(np.dtype("<i8"))
            slots.append(elf.sections[index]["address"] + 8 * np.arange(len(words)))
            values.append(words)
        self.slots, self.values = np.concatenate(slots), np.concatenate(values)
        for index in elf.of_type(RELA):
            self._relocate(elf, index)

    def _relocate(self, elf: Elf, table: int) -> None:
        symbol_table = int(elf.sections[table]["link"])
        if symbol_table not in elf.of_type(DYNSYM):
            return
        relocations = elf.content(table).records(RELOCATION)
        symbols = elf.content(symbol_table).records(SYMBOL)
        is_relative = relocations["type"] == _RELATIVE_RELOCATION
        bases = np.where(is_relative, 0, symbols["value"][relocations["symbol"]])
        positions = _positions_in(self.slots, relocations["offset"])
        self.values[positions[positions >= 0]] = (bases + relocations["addend"])[positions >= 0]

    def at(self, addresses: Addresses) -> Addresses:
        """Return the word at each address, or 0 where there is none."""
        positions = _positions_in(self.slots, addresses)
        return np.where(positions >= 0, self.values[positions], 0)


class _Strings:
    """The read-only data, in which type names and kernel names end with a NUL."""

    def __init__(self, elf: Elf, section: int) -> None:
        self._content = elf.content(section)
        self._start = int(elf.sections[section]["address"])

    def holds(self, addresses: Addresses) -> NDArray[np.bool_]:
        return (addresses >= self._start) & (addresses < self._start + self._content.size)

    def at(self, address: int) -> bytes:
        rest = self._content.rest(address - self._start)
        text, end, _ = rest.head(4096).partition(b"\0")
        return text if end else rest.head(_LONGEST_NAME).partition(b"\0")[0]


def launched_kernels(elf: Elf, kernels: Container[str]) -> LaunchTrace:
    """Find which of the `kernels` each instance can launch."""
    read_only, functions = elf.named(b".rodata"), _function_starts(elf)
    if elf.machine != X86_64 or read_only is None or not len(functions):
        return NO_TRACE
    pointers, strings = _Pointers(elf), _Strings(elf, read_only)
    type_of_vtable = _vtables(pointers, strings)
    instances = starting_points(type_of_vtable)
    if not instances:
        return NO_TRACE
    calls, loads = _references(elf, functions, pointers)
    kernel_at = _loaded_kernel_names(loads, strings, kernels)
    handles = _registered_handles(loads, pointers, kernel_at)

    # The nodes of the graph are the functions, the handles and the vtables, by address.
    vtables = np.array(list(type_of_vtable), dtype=np.int64)
    nodes = np.unique(np.concatenate([functions, np.array(list(handles), np.int64), vtables]))
    handle_nodes = {int(nodes.searchsorted(address)): name for address, name in handles.items()}
    vtable_nodes = {int(nodes.searchsorted(address)): name for address, name in instances.items()}

    callers = _function_around(functions, calls.sites)
    # A pointer to a vtable can be to its start, which is two words before its first function.
    loaded = np.where(np.isin(loads.targets + 16, vtables), loads.targets + 16, loads.targets)
    edges = [
        (callers, calls.targets),
        (_function_around(functions, loads.sites), loaded),
        *_virtual_functions(vtables, pointers, functions),
    ]
    sources = _positions_in(nodes, np.concatenate([starts for starts, _ in edges]))
    targets = _positions_in(nodes, np.concatenate([ends for _, ends in edges]))

    # The calls are the first edges, so a call's number is also its edge's.
    is_on_path = leads_to(list(handle_nodes), sources, targets)
    on_path = np.flatnonzero(is_on_path[: len(callers)])
    doubtful = on_path[_has_other_users(callers[on_path], calls.targets[on_path], pointers)]
    is_real = _are_instructions(elf, callers[doubtful], calls.sites[doubtful])
    sources[doubtful[~is_real]] = -1
    trace = reachable_kernels(vtable_nodes, handle_nodes, sources, targets)
    return trace._replace(lost=frozenset(kernel_at.values()) - set(handles.values()))


def _function_around(functions: Addresses, sites: Addresses) -> Addresses:
    return functions[np.searchsorted(functions, sites, side="right") - 1]


def _has_other_users(
    callers: Addresses, callees: Addresses, pointers: _Pointers
) -> NDArray[np.bool_]:
    """Tell for each call whether another function calls its target too, or data points to it."""
    distinct_calls = np.unique(np.column_stack([callees, callers]), axis=0)
    called, caller_counts = np.unique(distinct_calls[:, 0], return_counts=True)
    return np.isin(callees, called[caller_counts > 1]) | np.isin(callees, pointers.values)


def _are_instructions(elf: Elf, functions: Addresses, sites: Addresses) -> NDArray[np.bool_]:
    """Tell whether an instruction starts at each site, by decoding from its function's start."""
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    sections = _sections_with(elf, _EXECUTABLE)
    section_starts = elf.sections["address"][sections]
    sites_by_function: dict[int, list[int]] = defaultdict(list)
    for start, site in zip(functions.tolist(), sites.tolist(), strict=True):
        sites_by_function[start].append(site)
    false_sites = []
    for start, own_sites in sites_by_function.items():
        index = int(section_starts.searchsorted(own_sites[-1], side="right")) - 1
        code = elf.content(sections[index]).rest(max(start - int(section_starts[index]), 0))
        instructions = decoder.disasm_lite(code.head(own_sites[-1] - start + 32), start)
        addresses = {address for address, _, _, _ in instructions}
        # Decoding stops at an instruction that it does not know, and says nothing of later sites.
        last_decoded = max(addresses, default=start)
        false_sites += [site for site in own_sites if site < last_decoded and site not in addresses]
    return ~np.isin(sites, false_sites)


def _positions_in(ordered: Addresses, wanted: Addresses) -> Addresses:
    """Return the position of each wanted address among ordered ones, or -1."""
    positions = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return np.where(ordered[positions] == wanted, positions, -1)


def _sections_with(elf: Elf, flag: int) -> list[int]:
    """List the sections that have content and a flag, in the order of their addresses."""
    with_content = elf.of_type(_PROGBITS) + elf.of_type(_INIT_ARRAY)
    indexes = [index for index in with_content if elf.sections[index]["flags"] & flag]
    return sorted(indexes, key=lambda index: elf.sections[index]["address"])


def _function_starts(elf: Elf) -> Addresses:
    """List where functions start, and the linker's stubs through which a library calls its own."""
    header = elf.named(b".eh_frame_hdr")
    if header is None or elf.content(header).head(4) != _UNWIND_ENCODING:
        return np.zeros(0, np.int64)
    pairs = elf.content(header).rest(12).records(np.dtype("<i4"))
    starts = [elf.sections[header]["address"] + pairs[::2].astype(np.int64)]
    for name in _STUB_SECTIONS:
        if (index := elf.named(name)) is not None:
            step = 8 if name == b".plt.got" else 16
            offsets = np.arange(0, elf.content(index).size, step)
            starts.append(elf.sections[index]["address"] + offsets)
    return np.unique(np.concatenate(starts))


def _vtables(pointers: _Pointers, strings: _Strings) -> dict[int, bytes]:
    """Find the first function slot of each instance's or `Invoker`'s vtable, with its type name."""
    to_text = strings.holds(pointers.values)
    name_of_type = {}
    for slot, text in zip(
        pointers.slots[to_text].tolist(), pointers.values[to_text].tolist(), strict=True
    ):
        name = strings.at(text)
        if TRACED_TYPE.fullmatch(name) or b"Invoker" in name:
            name_of_type[slot - 8] = name  # The name is the second word of type information.
    to_type = np.isin(pointers.values, list(name_of_type))
    slots, types = pointers.slots[to_type], pointers.values[to_type]
    # A vtable is a zero, the type information and then the functions.
    is_vtable = pointers.at(slots - 8) == 0
    pairs = zip(slots[is_vtable].tolist(), types[is_vtable].tolist(), strict=True)
    return {slot + 8: name_of_type[type_address] for slot, type_address in pairs}


def _virtual_functions(
    vtables: Addresses, pointers: _Pointers, functions: Addresses
) -> Iterator[tuple[Addresses, Addresses]]:
    """Yield vtables with their first function, then with their second, until each one ends."""
    for slot in range(_MOST_VIRTUAL_FUNCTIONS):
        values = pointers.at(vtables + 8 * slot)
        is_function = _positions_in(functions, values) >= 0
        vtables = vtables[is_function]
        yield vtables, values[is_function]


def _references(
    elf: Elf, functions: Addresses, pointers: _Pointers
) -> tuple[_References, _References]:
    """Find the calls of functions, and the loads of addresses, in all the code."""
    calls, loads = [], []
    for index in _sections_with(elf, _EXECUTABLE):
        section, address = elf.content(index), int(elf.sections[index]["address"])
        for offset in range(0, section.size, _CHUNK):
            # The extra bytes complete an instruction that starts at the end of the chunk.
            code = section.rest(offset).head(_CHUNK + 8).ljust(16, b"\0")
            size = min(_CHUNK, len(code) - 5)
            calls.append(_calls_in(code, size, address + offset, functions))
            loads.append(_loads_in(code, size, address + offset, pointers))
    return _joined(calls), _joined(loads)


def _joined(parts: list[_References]) -> _References:
    return _References(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _targets_of(code: bytes, distance_offsets: Addresses, address: int) -> Addresses:
    """Read 32-bit distances, each of which counts from its own end."""
    unaligned: NDArray[np.int32] = np.ndarray((len(code) - 3,), "<i4", code, strides=(1,))
    return address + distance_offsets + 4 + unaligned[distance_offsets]


def _calls_in(code: bytes, size: int, address: int, functions: Addresses) -> _References:
    opcodes = np.frombuffer(code, np.uint8, size)
    offsets = np.flatnonzero((opcodes == _CALL) | (opcodes == _JUMP))
    targets = _targets_of(code, offsets + 1, address)
    is_call = _positions_in(functions, targets) >= 0
    return _References(address + offsets[is_call], targets[is_call], np.zeros(is_call.sum(), bool))


def _loads_in(code: bytes, size: int, address: int, pointers: _Pointers) -> _References:
    """Find `lea`, which takes an address, and `mov`, `call` and `jmp` through a pointer."""
    data = np.frombuffer(code, np.uint8)
    # These bits of the byte after an opcode say that its operand is at a distance.
    offsets = np.flatnonzero(data[1 : size + 1] & 0b11000111 == 0b101)
    is_load = np.isin(data[offsets], (_LEA, _MOV)) & np.isin(data[offsets - 1], _WIDE_PREFIXES)
    # The prefix of the first instruction may be in the chunk before.
    is_load |= (offsets == 0) & np.isin(data[0], (_LEA, _MOV))
    offsets = offsets[is_load | (data[offsets] == _INDIRECT)]
    targets = _targets_of(code, offsets + 2, address)
    targets = np.where(data[offsets] == _LEA, targets, pointers.at(targets))
    loads_rsi = (data[offsets] != _INDIRECT) & (data[offsets + 1] == _INTO_RSI)
    return _References(address + offsets, targets, loads_rsi)


def _loaded_kernel_names(
    loads: _References, strings: _Strings, kernels: Container[str]
) -> dict[int, str]:
    """Find the names of kernels that the code refers to, by their addresses."""
    found = {}
    for address in np.unique(loads.targets[strings.holds(loads.targets)]).tolist():
        name = strings.at(address).decode("latin-1").partition(".")[0]
        if name in kernels:
            found[address] = sys.intern(name)
    return found


def _registered_handles(
    loads: _References, pointers: _Pointers, kernel_at: dict[int, str]
) -> dict[int, str]:
    """Find each kernel's handle, from calls of `__hipRegisterFunction(module, handle, name)`."""
    is_name = np.isin(loads.targets, list(kernel_at))
    is_handle = loads.loads_rsi & (_positions_in(pointers.slots, loads.targets) > 0)
    # Other loads can stand between the two.
    either = loads.where(is_name | is_handle)
    is_name = is_name[is_name | is_handle]
    is_pair = ~is_name[:-1] & is_name[1:] & (np.diff(either.sites) <= _REGISTRATION_BYTES)
    handles, names = either.targets[:-1][is_pair], either.targets[1:][is_pair]
    pairs = zip(handles.tolist(), names.tolist(), strict=True)
    return {handle: kernel_at[name] for handle, name in pairs}
