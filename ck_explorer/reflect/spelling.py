"""The short spelling of template arguments: `fp16`, `MNKPadding`, `Seq(4,64,1)`."""

import re
from functools import lru_cache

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
    return (
        "Seq" if qualified == "ck::Sequence" else SCALARS.get(qualified, qualified.split(":")[-1])
    )


def text_of(value: Arg) -> str:
    """An argument as it stands inside another."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def value_of(text: str) -> Arg:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if re.fullmatch(r"-?[0-9]{1,19}", text) else text


def compose(name: str, arguments: tuple[Arg, ...]) -> str:
    if name == "Tuple" and not arguments:
        return EMPTY_TUPLE
    return f"{name}({','.join(map(text_of, arguments))})"


@lru_cache(maxsize=4096)
def decompose(text: str) -> tuple[str, tuple[Arg, ...] | None]:
    """The inverse of `compose`. A plain name has None for its arguments.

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
        depth += (match[0] == "(") - (match[0] == ")")
        if (match[0], depth) in ((",", 1), (")", 0)):
            parts.append(text[start : match.start()])
            start = match.end()
    return name, tuple(value_of(part) for part in parts if part)


def elements(value: Arg) -> tuple[Arg, ...]:
    """The entries of a sequence or tuple. Anything else is its own only entry."""
    name, inside = decompose(value) if isinstance(value, str) else ("", None)
    return inside if inside is not None and name in ("Seq", "Tuple") else (value,)
