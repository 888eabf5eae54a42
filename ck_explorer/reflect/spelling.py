"""The short spelling of template arguments (`fp16`, `Seq(4,64,1)`), to and from C++."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import OPERATORS, apply
from ck_explorer.cpp.syntax import Call, Literal, Name, Node, Operation
from ck_explorer.model.sequence import Seq

Arg = int | bool | str

SCALARS = {
    "ck::half_t": "fp16",
    "ck::bhalf_t": "bf16",
    "float": "fp32",
    "double": "fp64",
    "ck::tf32_t": "tf32",
    "ck::f8_t": "fp8",
    "ck::bf8_t": "bf8",
    "ck::f6_t": "fp6",
    "ck::bf6_t": "bf6",
    "ck::f4_t": "fp4",
    "ck::int4_t": "s4",
    "signed char": "s8",
    "unsigned char": "u8",
    "int": "s32",
    "long": "s64",
}
#: What `sizeof` gives.
TYPE_BYTES = {
    **dict.fromkeys(("fp64", "s64"), 8),
    **dict.fromkeys(("fp32", "tf32", "s32"), 4),
    **dict.fromkeys(("fp16", "bf16"), 2),
    **dict.fromkeys(
        ("fp8", "bf8", "fp6", "bf6", "fp4", "s4", "s8", "u8", "pk_i4_t", "f4x2_pk_t"), 1
    ),
    **dict.fromkeys(("f6_pk_t(fp6,16)", "f6_pk_t(bf6,16)"), 12),
}
EMPTY_TUPLE = "EmptyTuple"
_PUNCTUATION = re.compile(r"[(),]")


class Open(str):
    """A name in a pasted row that its header leaves to be filled in, such as `ALayout`."""

    __slots__ = ()


def short_name(qualified: str) -> str:
    """Return the short spelling of a qualified C++ name."""
    if qualified == "ck::Sequence":
        return "Seq"
    return SCALARS.get(qualified, qualified.split(":")[-1])


def typed(value: Arg) -> Arg:
    """Give an argument that was read from a file its type: the text of a sequence is a `Seq`."""
    if type(value) is str and value.startswith("Seq("):
        return Seq(value)
    return value


def text_of(value: Arg) -> str:
    """Spell an argument as it stands inside another."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def value_of(text: str) -> Arg:
    """Read the text that `text_of` writes."""
    if text in ("true", "false"):
        return text == "true"
    return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) else typed(text)


def compose(name: str, arguments: tuple[Arg, ...]) -> str:
    """Spell a template with its arguments, such as `Tuple(fp16,fp32)`."""
    if name == "Tuple" and not arguments:
        return EMPTY_TUPLE
    text = f"{name}({','.join(map(text_of, arguments))})"
    return Seq(text) if name == "Seq" else text


@lru_cache(maxsize=4096)
def decompose(text: str) -> tuple[str, tuple[Arg, ...] | None]:
    """Split what `compose` wrote into name and arguments. A plain name has None for those.

    >>> decompose("Tuple(fp16,Seq(1,2))")
    ('Tuple', ('fp16', 'Seq(1,2)'))
    """
    if text == EMPTY_TUPLE:
        return "Tuple", ()
    name, opening, _ = text.partition("(")
    if not opening or not text.endswith(")"):
        return text, None
    parts = []
    depth, start = 0, len(name) + 1
    for match in _PUNCTUATION.finditer(text):
        if match[0] == "(":
            depth += 1
        elif match[0] == ")":
            depth -= 1
        if (match[0], depth) in ((",", 1), (")", 0)):
            parts.append(text[start : match.start()])
            start = match.end()
    return name, tuple(value_of(part) for part in parts if part)


def elements(value: Arg) -> tuple[Arg, ...]:
    """Return the entries of a sequence or tuple. Anything else is its own only entry."""
    name, inside = decompose(value) if isinstance(value, str) else ("", None)
    return inside if inside is not None and name in ("Seq", "Tuple") else (value,)


_FIXED_WIDTH = {"s8": "int8_t", "u8": "uint8_t", "s32": "int32_t", "s64": "int64_t"}
_ALWAYS = {
    **{short: qualified for qualified, short in SCALARS.items()},
    **_FIXED_WIDTH,
    "Seq": "ck::Sequence",
    "Tuple": "ck::Tuple",
}


@dataclass(frozen=True)
class Vocabulary:
    """The names that one version of CK gives to types, layouts, operations and enumerators."""

    #: The usual qualified name of each short one, such as `ck::tensor_layout::gemm::RowMajor`.
    words: Mapping[str, str] = field(default_factory=dict)
    #: What the instance headers' own names stand for: `F16` is `fp16`, and `S` is `Seq`.
    aliases: Mapping[str, Arg] = field(default_factory=dict)
    #: The enumerators of each enum, by its qualified name.
    enums: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The header that declares each qualified name.
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _meanings(self) -> dict[str, Arg]:
        return {
            **{name: name for names in self.enums.values() for name in names},
            **self.aliases,
            **{short: short for short in (*self.words, *_ALWAYS, EMPTY_TUPLE)},
            **{qualified.rpartition("::")[2]: short for short, qualified in _ALWAYS.items()},
            **{"int": "s32", "_Float16": "fp16", "ushort": "bf16"},
        }

    @property
    def types(self) -> list[str]:
        return [*_ALWAYS, *self.words]

    def qualify(self, value: Arg, words: Mapping[str, str]) -> str:
        """Write a type as C++. `words` has the names that mean something unusual in this place."""
        if not isinstance(value, str) or isinstance(value, Open):
            return text_of(value)
        name, arguments = decompose(value)
        qualified = words.get(name) or _ALWAYS.get(name) or self.words.get(name, name)
        if arguments is None:
            return qualified
        return f"{qualified}<{', '.join(self.qualify(inner, words) for inner in arguments)}>"

    def read(self, node: Node) -> Arg:
        """Evaluate a parsed argument, C++ or short spelling. An unknown name comes back `Open`."""
        if isinstance(node, Literal) and isinstance(node.value, int):
            return node.value
        if isinstance(node, Operation) and node.operator == "pointer":
            return f"{self.read(node.operands[0])}*"
        if isinstance(node, Operation) and node.operator in OPERATORS:
            values = [self.read(operand) for operand in node.operands]
            if any(isinstance(value, Open) for value in values):
                return Open(f" {node.operator.removeprefix('unary')} ".join(map(text_of, values)))
            result = apply(node.operator, *values)
            if isinstance(result, int) and not any(isinstance(value, str) for value in values):
                return result
        name = node.target if isinstance(node, Call) else node
        if not isinstance(name, Name):
            raise CppError("expected a type, a whole number or an enumerator")
        meaning = self._meanings.get(name.word, Open(name.word))
        inside = node.arguments if isinstance(node, Call) else name.arguments
        if inside is None or not isinstance(meaning, str):
            return meaning
        values = [self.read(argument) for argument in inside]
        text = compose(meaning, tuple(values))
        return Open(text) if any(isinstance(value, Open) for value in (meaning, *values)) else text
