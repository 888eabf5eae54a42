"""Kernel symbols as profilers print them: the function, its arguments, and what it is for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ck_explorer.cpp.errors import MAX_NESTING
from ck_explorer.formats.plain_text import plain_text
from ck_explorer.io.errors import InputError
from ck_explorer.io.regex import REWIND
from ck_explorer.model.enums import Direction
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.ck_tile.symbols import read_kentry
from ck_explorer.reflect.names.demangled_length import MAX_SYMBOL_LENGTH, is_too_long
from ck_explorer.reflect.names.demangling import demangle, spell, split_type

_LONGEST_MANGLED = 20_000

_HINT = re.compile("_ZN2ck|_ZN7ck_tile|kernel_|kentry|flush_icache")
_MANGLED = re.compile(rf"_ZN(?:2ck|7ck_tile)\w*+(?:\n\w++{REWIND})*+", re.A)
_FUNCTION = r"kernel_\w++|kentry\w*+|flush_icache"
_QUALIFIED = re.compile(
    rf"\b(ck|ck_tile)::(?:\w++::|\(anonymous namespace\)::){{0,8}}({_FUNCTION})", re.A
)
#: What `rocprofv3 --truncate-kernels` leaves of the names that only CK uses.
_BARE = re.compile(
    r"\b(kernel_(?:grouped_(?:conv|gemm)|(?:batched_)?gemm_(?:xdl|wmma|dl|dpp|multi)|moe_(?:mx)?gemm"
    r"|(?:batched_)?elementwise(?:_batched)?_dual|batched_elementwise)\w*+|kentry\b)",
    re.A,
)
_HEAD = re.compile(
    r"kentry(?:I(?:NS_\d+gfx\d+\w?_tE)?(?:Li\d+E){1,2}NS_(?P<length>\d{1,3})"
    r"|<(?:ck_tile::gfx\w+, )?(?:\d+, ){1,2}ck_tile::(?=\w+<))(?P<name>\w+)",
    re.A,
)
_DEVICE_CLASS = re.compile(r"\bDevice[A-Z]\w*+\s*+<")
_DIRECTIONS = {
    "conv_fwd": Direction.FORWARD,
    "bwd_data": Direction.BACKWARD_DATA,
    "bwd_weight": Direction.BACKWARD_WEIGHT,
}
_INSTRUCTION = re.compile(r"(xdl|wmma|dpp|(?<=_)dl(?![a-z]))", re.I)
_FILTER_OF_3 = "ck::Embed<ck::Tuple<ck::integral_constant<int, 3>, int>"
#: A cut name is closed after one of its last few whole arguments, at one of these depths.
_CUT_TRIES, _CUT_DEPTHS = 8, range(1, 12)


@dataclass(frozen=True)
class Window:
    """How a convolution walks over its image, as its tensor descriptors show."""

    #: `padded`, `3x3` (padded, with a filter size that is a constant), `strided` or `plain`.
    kind: str
    spatial_dim: int | None


@dataclass(frozen=True, eq=False)
class KernelSymbol:
    """The name of a `__global__` function of CK, with the template arguments that it shows."""

    #: `ck` or `ck_tile`.
    library: str
    function: str
    #: The function's template arguments, demangled. Of a cut symbol, the last may lack some.
    arguments: tuple[str, ...] = ()
    is_cut: bool = False
    #: How many of its lists of arguments, one inside another, may lack their ends.
    unclosed: int = 0
    #: CK Tile's kernel class, which a cut symbol can show with none of its arguments.
    head: str = ""
    #: The length of the whole function name, which a mangled symbol states before it is cut.
    function_length: int | None = None

    def may_be(self, function: str) -> bool:
        """Tell whether this can be a symbol of a function. Of a cut one, the name may be cut."""
        if self.function_length is not None and len(function) != self.function_length:
            return False
        if self.is_cut and not self.arguments:
            return function.startswith(self.function)
        return function.removesuffix("_2lds") == self.function.removesuffix("_2lds")

    @property
    def instruction(self) -> str | None:
        """The kind of instruction, where the function or the gridwise class names one."""
        found = _INSTRUCTION.search(f"{self.function} {self.gridwise[:200]}")
        return found[1].lower() if found else None

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """The arguments of each class template among its arguments, by its bare name."""
        found: dict[str, list[str]] = {}
        for argument in self.arguments:
            # A nested type, such as `Device...<...>::GemmArgs`, stands for its class.
            name, inside = split_type(argument[: argument.rfind(">") + 1])
            if inside is not None:
                found.setdefault(name.rpartition("::")[2], inside)
        return found

    @property
    def gridwise(self) -> str:
        """The gridwise class that it runs. Empty if it shows none."""
        return next((name for name in self.classes if name.startswith("Gridwise")), "")

    @property
    def is_gridwise_cut(self) -> bool:
        return self.is_cut and len(self.arguments) < 2

    @property
    def direction(self) -> Direction | None:
        return next((way for word, way in _DIRECTIONS.items() if word in self.function), None)

    @property
    def role(self) -> str:
        """`main`, or for a helper `transpose`, `cast`, `elementwise`, `clear` or `flush`."""
        return self._purpose[0]

    @property
    def purpose(self) -> str:
        """What a helper does, as the predicate of a sentence. Empty for a main kernel."""
        return self._purpose[1]

    @cached_property
    def _purpose(self) -> tuple[str, str]:
        if self.function == "flush_icache":
            return "flush", "flushes the instruction cache between timed runs"
        if "set_value" in self.function:
            return "clear", "fills a buffer with one value before a reduction"
        if not re.search("elementwise(?!_layernorm)", self.function):
            return "main", ""
        given = [] if self.is_gridwise_cut else self.classes.get("GridwiseElementwise", [])
        # gridwise_elementwise_2d.hpp: two descriptors, two tuples of pointers, a tile map and the
        # operation come first, and the vector axes of the source and the destination last.
        if len(given) < 8:
            return "elementwise", "transposes, converts or applies an element-wise operation"
        source, target = (re.sub(r"^Tuple\(|[*,].*", "", str(spell(t, {}))) for t in given[2:4])
        operation = spell(given[5], {})
        if given[-2] != given[-1]:
            tensors = "two tensors" if "dual" in self.function else "a tensor"
            return "transpose", f"transposes {tensors} of {source}, as between NCHW and NHWC"
        if operation == "PassThrough" and source != target:
            return "cast", f"converts a workspace from {source} to {target}"
        return "elementwise", f"applies {operation} to each element, from {source} to {target}"

    @cached_property
    def window(self) -> Window | None:
        """The convolution's window, or None where the symbol has no descriptors of A and B."""
        descriptors = [a for a in self.arguments if a.startswith("ck::TensorDescriptor<")]
        # The last argument of a cut symbol may be incomplete.
        if len(descriptors) < (3 if self.is_cut else 2):
            return None
        first, second = (next(iter(split_type(one)[1] or ()), "") for one in descriptors[:2])
        if pads := max(first.count("ck::Pad<"), second.count("ck::Pad<")):
            return Window("3x3" if _FILTER_OF_3 in first + second else "padded", pads)
        if strides := first.count("ck::Embed<ck::Tuple<int>,"):
            return Window("strided", strides)
        # Only the forward transform keeps the axes of the image: it merges them with the batch.
        merged = re.search(r"ck::Merge\w*<ck::Tuple<((?:int, ){2,3})int>>", first)
        if merged and self.direction is Direction.FORWARD and "constant" not in merged[0]:
            return Window("plain", merged[1].count(","))
        return Window("plain", None)

    @cached_property
    def tile_kernel(self) -> TileKernel | None:
        """What the symbol states of a CK Tile kernel, or None for one of classic CK."""
        if self.library != "ck_tile":
            return None
        return read_kentry(self.arguments, self.unclosed, self.head)


def read_symbol(text: str) -> KernelSymbol | None:
    """Read the first symbol of a CK kernel in a text. None if there is none, or a name is first.

    >>> symbol = read_symbol('"_ZN2ck11kernel_demoINS_12GridwiseDemoILi256EfEELb1EEEvv.kd",12')
    >>> symbol.function, symbol.classes, symbol.role
    ('kernel_demo', {'GridwiseDemo': ['256', 'float']}, 'main')
    """
    if not _HINT.search(text):
        return None
    if len(text) > MAX_SYMBOL_LENGTH:
        if _DEVICE_CLASS.search(text):
            return None
        raise InputError(f"A kernel's symbol has at most {MAX_SYMBOL_LENGTH:,} characters.")
    return _read(text)


@lru_cache(maxsize=1024)
def _read(text: str) -> KernelSymbol | None:
    text = plain_text(text)
    start = _MANGLED.search(text) or _QUALIFIED.search(text) or _BARE.search(text)
    if start is None:
        return None
    if start.re is _BARE:
        # A bare word is weak evidence, so any kernel name in the text goes before it.
        if _DEVICE_CLASS.search(text):
            return None
        return KernelSymbol("ck_tile" if start[1] == "kentry" else "ck", start[1], is_cut=True)
    if _DEVICE_CLASS.search(text, 0, start.start()):
        return None
    symbol = _of_mangled(start[0]) if start.re is _MANGLED else _of_demangled(text, start)
    if symbol and symbol.is_cut and (head := _HEAD.search(text, start.start())):
        length = int(head["length"] or len(head["name"]))
        if length <= len(head["name"]):
            return replace(symbol, head=head["name"][:length])
    return symbol


def _of_mangled(lines: str) -> KernelSymbol | None:
    if len(lines) > _LONGEST_MANGLED:
        lines = lines[: _LONGEST_MANGLED + 1].partition("\n")[0]
    if len(lines) > _LONGEST_MANGLED:
        raise InputError(f"A mangled symbol has at most {_LONGEST_MANGLED:,} characters.")
    name = lines.replace("\n", "")
    if is_too_long(name):
        raise InputError(
            f"A kernel's symbol has at most {MAX_SYMBOL_LENGTH:,} characters once it is demangled."
        )
    for is_cut, attempt in _completions(name, lines.partition("\n")[0]):
        # Only a function template ends in its parameters: a cut can leave a type that is whole.
        if (text := demangle(attempt, is_known_short=True)) and (start := _QUALIFIED.search(text)):
            return _of_demangled(text, start, is_cut or not text.endswith(")"))
    return _of_function_name(name)


def _of_function_name(name: str) -> KernelSymbol | None:
    """Read a mangled symbol that is cut before its first whole argument."""
    # The anonymous namespace ends in a digit, which is no part of the length after it.
    scopes = name.replace("12_GLOBAL__N_1", "")
    named = re.search(r"(\d{1,3})(?=kernel_|kentry)", scopes)
    if named is None:
        return None
    length = int(named[1])
    library = "ck_tile" if "7ck_tile" in name[:12] else "ck"
    return KernelSymbol(
        library, scopes[named.end() :][:length], is_cut=True, function_length=length
    )


def _completions(name: str, first_line: str) -> Iterator[tuple[bool, str]]:
    """Yield the name itself, then its beginnings with their lists closed, each with "is cut"."""
    yield from ((False, one) for one in (name, first_line))
    end = len(name)
    for _ in range(_CUT_TRIES):
        if (end := name.rfind("E", 0, end)) < 0:
            return
        yield from ((True, f"{name[:end]}{'E' * depth}vv") for depth in _CUT_DEPTHS)


def _of_demangled(text: str, start: re.Match[str], is_cut: bool = False) -> KernelSymbol:
    library, function = start.groups()
    if not text.startswith("<", start.end()):
        return KernelSymbol(library, function, is_cut=function != "flush_icache")
    rest = re.sub(r" (?=>)", "", " ".join(text[start.end() :].split()))
    # `end` follows the last whole argument, at which `open_at_end` lists are still open.
    depth = end = open_at_end = 0
    for mark in re.finditer(r'[<>,]|\.\.\.|["…|]', rest):
        if mark[0] not in "<>,":
            break
        if mark[0] == "<":
            depth += 1
        elif mark[0] == ">":
            depth -= 1
            end, open_at_end = mark.end(), depth
        else:
            end, open_at_end = mark.start(), depth
        if not depth:
            break
    arguments = split_type(f"f{rest[:end]}{'>' * open_at_end}")[1] or ()
    unclosed = MAX_NESTING if is_cut else open_at_end
    return KernelSymbol(library, function, tuple(arguments), is_cut or depth > 0, unclosed)
