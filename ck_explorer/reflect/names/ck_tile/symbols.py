"""The arguments of a `ck_tile::kentry` symbol, labelled by the headers of the classes in it."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

from ck_explorer.io.wording import counted
from ck_explorer.reflect.names.ck_tile.kernel import TileKernel, kind_of, roles_in
from ck_explorer.reflect.names.demangling import enum_value, spell, split_type
from ck_explorer.reflect.spelling import Arg, compose, elements, text_of

#: A real symbol has about 20.
_MOST_CLASSES = 200
_CONTAINERS = ("sequence", "tuple", "constant", "integral_constant", "QuantGroupShape")
#: The mark before a parameter in headers.toml, and the arguments that fit it.
_MARKS = {
    "?": re.compile("true|false"),
    "#": re.compile(r"-?\d{1,7}[ul]*"),
    "=": re.compile(r"\(ck_tile::[\w:]+\)\d{1,7}"),
    "[": re.compile(r"ck_tile::sequence<[1-9]\d{0,6}(?:, [1-9]\d{0,6}){0,15}>"),
    "": re.compile(r"(?!true$|false$)[A-Za-z_].*"),
}
_TYPES = {"float8_e4m3_t": "fp8", "float8_e5m2_t": "bf8", "bfloat16_t": "bf16", "half_t": "fp16"}
#: The small attention kernels have their tile as single numbers.
_TILE_SIDES = ("kM0", "kN0", "kK0", "kN1")


@cache
def headers() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "headers.toml").read_text(encoding="utf-8"))


@cache
def _enums() -> dict[str, list[str]]:
    return {f"ck_tile::{name}": text.split() for name, text in headers()["enums"].items()}


def read_kentry(arguments: Sequence[str], unclosed: int = 0, head: str = "") -> TileKernel:
    """Read a kernel from the function's demangled template arguments.

    Of a cut symbol, `unclosed` lists may lack their last arguments, and `head` is its class.

    >>> kernel = "ck_tile::GemmKernel<ck_tile::GemmSpatiallyLocalTilePartitioner<X, 8, 4>>"
    >>> read_kentry(["2", kernel]).values
    {'MinBlockPerCu': 2, 'GroupNum': 8, 'M01': 4}
    """
    # The numbers, and before them perhaps a tag of the architecture, come before the kernel.
    numbers = [at for at, text in enumerate(arguments[:3]) if _MARKS["#"].fullmatch(text)]
    position = numbers[-1] + 1 if numbers else 0
    values: dict[str, Arg] = {}
    # A symbol that is cut after its first number does not show which of the two that is.
    if not unclosed or position < len(arguments) or head:
        values = _launch_bounds([arguments[at] for at in numbers])
    if numbers and (tag := re.fullmatch(r"ck_tile::(gfx\w+)_t", arguments[0])):
        values["Architecture"] = tag[1]
    kernel = arguments[position] if position < len(arguments) else head or "kentry"
    template = _bare(split_type(kernel)[0])

    unknown, notes = {}, []
    unclosed_inside = unclosed - 1 if position == len(arguments) - 1 else 0
    for name, given, is_cut in islice(_classes(kernel, unclosed_inside), _MOST_CLASSES):
        _add_stage(values, template, name)
        versions = [] if is_cut else _versions(name)
        labelled = next(filter(None, (_labelled(version, given) for version in versions)), None)
        for label, value in (labelled or _block_tile(name, given[:-1])).items():
            contradicts = values.get(label, value) != value
            values[f"{name}.{label}" if contradicts else label] = value
        if labelled is None and not is_cut and (versions or not all(map(_is_class, given))):
            unknown[name] = ", ".join(map(_outlined, given))
            notes.append(_reason(name, len(given), versions))

    if sides := tuple(values.pop(name) for name in _TILE_SIDES if name in values):
        values["BlockTile"] = compose("Seq", sides)
    if "IsVLayoutRowMajor" in values:
        values["VLayout"] = "RowMajor" if values.pop("IsVLayoutRowMajor") else "ColumnMajor"
    return TileKernel(kind_of(template), template, values, unknown, tuple(dict.fromkeys(notes)))


def _launch_bounds(numbers: Sequence[str]) -> dict[str, Arg]:
    """Label the numbers before the kernel. Recent versions have only the second."""
    names = {1: ("MinBlockPerCu",), 2: ("MaxThreadPerBlock", "MinBlockPerCu")}.get(len(numbers), ())
    return {name: _spelled(text) for name, text in zip(names, numbers, strict=False)}


def _add_stage(values: dict[str, Arg], template: str, name: str) -> None:
    """Note a class that is the kernel's pipeline or its epilogue. The outermost one counts."""
    if "Pipeline" in name and not re.search("Problem|Policy", name):
        label = "PipelineName" if roles_in(template, "PipelineName") else "Pipeline"
        values.setdefault(label, _pipeline(name))
    elif name.endswith("Epilogue"):
        values.setdefault("Epilogue", name.removesuffix("Epilogue").lower())


def _bare(name: str) -> str:
    return name.rpartition("::")[2]


def _block_tile(name: str, given: list[str]) -> dict[str, Arg]:
    """Read the tile of a shape class. It comes first in every version, whatever the rest are."""
    if name.endswith("Shape") and (versions := _versions(name)):
        return _labelled(versions[0][:1], given[:1]) or {}
    return {}


def _classes(kernel: str, unclosed: int) -> Iterator[tuple[str, list[str], bool]]:
    """Yield each distinct class template in a type, outermost first, with its arguments.

    The flag marks the `unclosed` ones: the type, its last argument, the last of that, and so on.
    """
    waiting, seen = [(kernel, unclosed)], set()
    while waiting:
        text, unclosed = waiting.pop()
        name, given = split_type(text)
        if given and text not in seen and _bare(name) not in _CONTAINERS:
            seen.add(text)
            yield _bare(name), given, unclosed > 0
            waiting += [(one, 0 if at else unclosed - 1) for at, one in enumerate(reversed(given))]


def _versions(name: str) -> list[list[str]]:
    """List the parameters of each known header of a class."""
    lists = (v for pattern, v in headers()["classes"].items() if re.fullmatch(pattern, name))
    return [text.split() for text in next(lists, [])]


def _labelled(parameters: list[str], given: list[str]) -> dict[str, Arg] | None:
    """Label the arguments, if their number fits and each is of its parameter's kind."""
    if len(parameters) != len(given):
        return None
    values: dict[str, Arg] = {}
    for parameter, text in zip(parameters, given, strict=True):
        mark = parameter[0] if parameter[0] in _MARKS else ""
        names = parameter.removeprefix(mark).split(",")
        if not _MARKS[mark].fullmatch(text):
            return None
        if names != ["-"]:
            entries = elements(_spelled(text)) if len(names) > 1 else (_spelled(text),)
            if len(entries) != len(names):
                return None
            values.update(zip(names, entries, strict=True))
    return values


def _spelled(text: str) -> Arg:
    if not enum_value(text):
        text = text.replace("ck_tile::sequence<", "ck::Sequence<")
        text = text.replace("ck_tile::tuple<", "ck::Tuple<")
    value = spell(text, _enums())
    return _TYPES.get(value, value) if isinstance(value, str) else value


def _is_class(text: str) -> bool:
    """Tell whether an argument is a class, and not a size, a switch or a scalar type."""
    return text == "void" or (
        text.startswith("ck_tile::") and _bare(split_type(text)[0]) not in _CONTAINERS
    )


def _outlined(text: str) -> str:
    """Spell an unlabelled argument in short: a class without its own arguments."""
    if _is_class(text):
        return _bare(split_type(text)[0])
    value = _spelled(text)
    return "×".join(map(text_of, elements(value))) if "sequence<" in text[:18] else text_of(value)


def _pipeline(name: str) -> str:
    known: dict[str, str] = headers()["pipelines"]
    return known.get(max(filter(name.endswith, known), key=len, default=""), name)


def _reason(name: str, count: int, versions: list[list[str]]) -> str:
    counts = sorted({len(parameters) for parameters in versions})
    if not counts:
        why = "its header is not known"
    elif count in counts:
        why = "they are not of the kinds in its known header"
    else:
        why = f"its known headers have {' or '.join(map(str, counts))}"
    return f"{name} has {counted(count, 'argument')}, left unlabelled: {why}."
