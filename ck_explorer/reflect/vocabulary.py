"""The C++ behind the short spellings, so that reading and writing it needs no checkout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.symbols import OPERATORS, apply
from ck_explorer.cpp.syntax import Call, Literal, Name, Node, Operation
from ck_explorer.reflect.spelling import (
    EMPTY_TUPLE,
    SCALARS,
    Arg,
    Open,
    compose,
    decompose,
    text_of,
)

_FIXED_WIDTH = {"s8": "int8_t", "u8": "uint8_t", "s32": "int32_t", "s64": "int64_t"}
_ALWAYS = {
    **{short: qualified for qualified, short in SCALARS.items()},
    **_FIXED_WIDTH,
    "Seq": "ck::Sequence",
    "Tuple": "ck::Tuple",
}


@dataclass(frozen=True)
class Vocabulary:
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
        """A type as C++. `words` has the names that mean something unusual in this place."""
        if not isinstance(value, str) or isinstance(value, Open):
            return text_of(value)
        name, arguments = decompose(value)
        qualified = words.get(name) or _ALWAYS.get(name) or self.words.get(name, name)
        if arguments is None:
            return qualified
        return f"{qualified}<{', '.join(self.qualify(inner, words) for inner in arguments)}>"

    def read(self, node: Node) -> Arg:
        """A parsed argument, in C++ or in the short spelling. An unknown name comes back `Open`."""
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
