"""What a logged kernel name tells by itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from ck_explorer.io.errors import InputError
from ck_explorer.model.sequence import Seq
from ck_explorer.reflect.columns import Table, columns
from ck_explorer.reflect.names.aiter_names import read_aiter_name
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel
from ck_explorer.reflect.names.ck_tile.names import read_tile_name
from ck_explorer.reflect.names.name_formats import APPENDED, RENAMED_CLASSES, field_roles
from ck_explorer.reflect.names.name_spans import NameSpan, find_names
from ck_explorer.reflect.spelling import Arg, elements, value_of

#: The longest of CK's names has about 300 characters, and a perf-db line about 1,500.
MAX_NAME_LENGTH = 20_000

# These depend on the wave size of the GPU that printed them, and not every version has them.
_DERIVED = re.compile(r",?\s*(?:BlkGemmPipelinePrefetchStages|K[pP]ack):\s*[\d?]+")
_LATER = re.compile(r"\bK1:\s*\d+x\d+,?|xSeq\([^)]*\)")
_LABEL = re.compile(r"\b\w+:")
_HEAD = re.compile(r"(\w*)(.*)")
_FIELD = re.compile(r"[^\s,<>]+")
_SUFFIXES = re.compile("_WmmaPorted")
_GEMM_LAYOUTS = {"R": "RowMajor", "C": "ColumnMajor", "M": "MFMA"}
_LABELLED = {
    r"<(\w*Padding|Default),\s*([A-Z])([A-Z])[A-Z]*?([A-Z])>": "gemm_padding {layouts}",
    r"BlkSize:\s*(\d+)": "block_size",
    r"BlkTile:\s*(\d+)x(\d+)x(\d+)": "tile_m tile_n tile_k",
    r"WaveTile:\s*(\d+)x(\d+)": "warp_m warp_n",
    r"WaveMap:\s*(\d+)x(\d+)": "repeat_m repeat_n",
    r"\bK1:\s*(\d+)x(\d+)": "ak1 bk1",
    r"AK1:\s*(\d+),\s*BK1:\s*(\d+)": "ak1 bk1",
    r"VmemReadVec:\s*(\d+)x(\d+)": "vector_a vector_b",
    r"BlkGemmPipelineScheduler:\s*(\w+)": "block_scheduler",
    r"BlkGemmPipelineVersion:\s*(\w+)": "block_version",
    r"LoopScheduler:\s*(\w+)": "loop_scheduler",
    r"\bPipelineVersion:\s*(\w+)": "gridwise_version",
    r"^GemmXdlSplitK[A-Za-z]*_([A-Za-z]+)_": "gemm_padding",
    r"_([RC])([RC])([RC])_B(\d+)_Vec(\d+)x(\d+)x(\d+)_(\d+)x(\d+)x(\d+)x(\d+)": (
        "{layouts} block_size vector_a vector_b vector_c tile_m tile_n tile_k0 k1"
    ),
}
_LAYOUT_ROLES = "input_layout weight_layout output_layout"
_WORD_ROLE = re.compile(
    "specialization|gemm_padding|scheduler|version|layout|type|kind|instruction|_op$|activation"
)
_LIST_ROLE = re.compile("cluster|vector_c")
_LARGEST_FIELD = 2**20


@dataclass(frozen=True)
class LoggedName:
    """A kernel's name as a log has it, and the fields that it states."""

    #: The name alone, without the line around it or a split-K suffix.
    text: str
    split_k: int | None
    #: The class that it names, under today's name for it. Empty if this is no kernel name.
    template: str
    #: The fields in order, without labels and without those that a pipeline derives.
    values: tuple[str, ...] = ()
    #: What the name tells, by role. `name_formats.LABELS` has CK's names for them.
    fields: Mapping[str, Arg] = field(default_factory=dict)
    #: Whether the name is in a format whose fields all have roles.
    known_format: bool = False
    #: The words of one of aiter's classic names that have no role.
    unknown: tuple[str, ...] = ()
    tile_kernel: TileKernel | None = field(default=None, compare=False)
    #: Whether it stops before its closing bracket.
    is_cut: bool = False
    #: The rest of its line.
    followed_by: str = field(default="", compare=False)

    @property
    def table(self) -> Table:
        """The fields in the form that `traits_of` and `columns` take."""
        table: Table = {role: (value,) for role, value in self.fields.items()}
        if "k1" in table:
            table.setdefault("ak1", table["k1"])
            table.setdefault("bk1", table["k1"])
        return table

    def columns(self) -> dict[str, str | int]:
        """Return the columns of `Catalog.instances` that the name alone settles."""
        if not self.fields:
            return {}
        found = columns(self.template, self.table, 1, whole=False)
        return {name: values[0] for name, values in found.items() if values[0] is not None}

    def means(self, other: "LoggedName") -> bool:
        """Tell whether two versions of CK can have written these names for one instance."""
        if self.template != other.template:
            return False
        if self.known_format and other.known_format:
            ours, theirs = APPENDED | dict(self.fields), APPENDED | dict(other.fields)
            return all(theirs.get(role, value) == value for role, value in ours.items())
        # Of a format that is not in the table, all that is known is that CK appends fields of 1.
        short, long = sorted((self.values, other.values), key=len)
        return bool(short) and long[: len(short)] == short and long[len(short) :] in ((), ("1",))


def squeezed(text: str) -> str:
    """Return a name without its spaces, which people and mail programs change."""
    return "".join(text.split())


@lru_cache(maxsize=1 << 15)
def read_names(line: str) -> tuple[LoggedName, ...]:
    """Read each distinct kernel name in a line."""
    if len(line) > MAX_NAME_LENGTH:
        raise InputError(f"A kernel's name has at most {MAX_NAME_LENGTH:,} characters.")
    spans: dict[str, NameSpan] = {}
    for span in find_names(line):
        spans.setdefault(squeezed(span.text), span)
    return tuple(
        replace(_read(span.text, span.split_k), is_cut=span.is_cut, followed_by=span.rest)
        for span in spans.values()
    )


def read_name(line: str) -> LoggedName:
    """Read the first kernel name in a line of a log or a database.

    >>> name = read_name("name: DeviceGroupedConvBwdWeight_Dl<256, 128, 64, 16, Default, 2>+4")
    >>> name.split_k, name.columns()["tile"]
    (4, '128x64x32')
    """
    return next(iter(read_names(line)), None) or LoggedName(line.strip(), None, "")


def _read(text: str, split_k: int | None) -> LoggedName:
    if text.startswith("Device"):
        return read_type_string(text, split_k)
    if kernel := read_tile_name(text):
        fields = plausible(kernel.by_role)
        return LoggedName(text, split_k, kernel.template, (text,), fields, tile_kernel=kernel)
    if built := read_aiter_name(text):
        template, fields, unknown = built
        return LoggedName(text, split_k, template, (text,), plausible(fields), unknown=(*unknown,))
    return read_type_string(text, split_k)


def class_named_by(first_word: str) -> str:
    """Return today's name of the class whose type strings begin with a word."""
    name = _SUFFIXES.sub("", first_word)
    return RENAMED_CLASSES.get(name, name)


@lru_cache(maxsize=1 << 15)
def read_type_string(text: str, split_k: int | None = None) -> LoggedName:
    """Read what `GetTypeString()` wrote. A field is known by its label, or by its position."""
    head, rest = _HEAD.findall(text)[0]
    values = _FIELD.findall(_LABEL.sub("", _LATER.sub("", _DERIVED.sub("", rest))))
    head = class_named_by(head)
    fields = plausible(_labelled(text))
    if "_DirectLoad" in head:
        fields["direct_load"] = True
    roles = field_roles(head, len(values)) or ()
    positional = dict(zip(roles, map(value_of, values), strict=False))
    if plausible(positional) != positional:
        positional = {}
    if positional and head.startswith("DeviceConv") and "BwdData" in head:
        positional.setdefault("specialization", "Default")
    is_labelled = {"tile_m", "vector_a", "block_version", "input_layout"} <= fields.keys()
    is_known = is_labelled or bool(positional)
    return LoggedName(text, split_k, head, tuple(values), fields | positional, is_known)


def plausible(fields: dict[str, Arg]) -> dict[str, Arg]:
    """Drop a number where a word belongs, a word where a number does, and impossible sizes."""

    def fits(role: str, value: Arg) -> bool:
        if _WORD_ROLE.search(role):
            return isinstance(value, str)
        if _LIST_ROLE.search(role) and isinstance(value, Seq):
            return all(isinstance(one, int) and one <= _LARGEST_FIELD for one in elements(value))
        least = 0 if "in_lds" in role else 1
        return isinstance(value, int) and least <= value <= _LARGEST_FIELD

    return {role: value for role, value in fields.items() if fits(role, value)}


def _labelled(text: str) -> dict[str, Arg]:
    fields: dict[str, Arg] = {}
    for pattern, roles in _LABELLED.items():
        if match := re.search(pattern, text):
            names = roles.format(layouts=_LAYOUT_ROLES).split()
            for role, value in zip(names, match.groups(), strict=True):
                is_layout = role.endswith("layout")
                fields[role] = _GEMM_LAYOUTS.get(value, value) if is_layout else value_of(value)
    if "Explicit" in text:
        # The layouts are those of the GEMM inside, which are not the convolution's.
        fields = {role: value for role, value in fields.items() if not role.endswith("layout")}
        fields["specialization"] = "Filter1x1Stride1Pad0"
        fields["instruction"] = "wmma" if "Wmma" in text else "xdl"
    return fields
