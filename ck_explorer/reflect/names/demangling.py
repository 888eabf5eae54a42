"""Mangled C++ names, and demangled types as a class with short-spelled arguments."""

import re
from collections.abc import Iterator, Mapping, Sequence

import pycxxfilt

from ck_explorer.cpp.errors import MAX_NESTING
from ck_explorer.io.regex import REWIND
from ck_explorer.reflect.names.demangled_length import is_too_long
from ck_explorer.reflect.spelling import Arg, compose, short_name

#: The enumerators of each enum, in the order of their numbers.
Enums = Mapping[str, Sequence[str]]

# What CK's scalar aliases are to a compiler, in one version or another.
_ALIASES = {
    spelling: f"ck::{alias}"
    for alias, spellings in {
        "half_t": ("_Float16", "half"),
        "bhalf_t": ("unsigned short", "std::bfloat16_t", "__bf16"),
        "f8_t": ("_BitInt(8)", "ck::f8_fnuz_t", "ck::f8_ocp_t"),
        "bf8_t": ("unsigned _BitInt(8)", "ck::bf8_fnuz_t", "ck::bf8_ocp_t"),
        "tf32_t": ("_BitInt(19)",),
        "f6_t": ("_BitInt(6)",),
        "bf6_t": ("unsigned _BitInt(6)",),
        "int4_t": ("_BitInt(4)",),
        "f4_t": ("unsigned _BitInt(4)",),
    }.items()
    for spelling in spellings
}
#: Brackets with whatever they hold, up to the limit of nesting.
_BRACKETS = r"[<(](?:[^<>()]++|" * MAX_NESTING + "(?!)" + rf"{REWIND})*+[>)]" * MAX_NESTING
_ARGUMENT = re.compile(rf" ?((?:[^<>(),]++|{_BRACKETS}{REWIND})++)")
_BRACKETED = re.compile(_BRACKETS)
_NUMBER = re.compile(r"(?:\(([^()]+)\))?(-?[0-9]{1,20})[ul]*")
_BUILT_IN = re.compile(r"(?:(?:un)?signed )?(?:char|short|__int128|_BitInt.*)")


def demangle(text: str, *, is_known_short: bool = False) -> str | None:
    """Return the C++ of one whole symbol or `typeid` name, and None for any other text.

    The result is None too where it would be huge, unless the caller has ruled that out.

    >>> demangle("N2ck8SequenceIJLi4ELi64EEEE"), demangle("_Znot")
    ('ck::Sequence<4, 64>', None)
    """
    if not text.isascii() or (not is_known_short and is_too_long(text)):
        return None
    try:
        return pycxxfilt.itanium_demangle(text)
    except ValueError:
        return None


def split_type(text: str) -> tuple[str, list[str] | None]:
    """Split a demangled type into its name and its arguments, which are None for no template.

    >>> split_type("ck::Tuple<_Float16, ck::Sequence<1, 2>>")
    ('ck::Tuple', ['_Float16', 'ck::Sequence<1, 2>'])
    >>> split_type("ck::Kernel<64>::Argument"), split_type("_Float16")
    (('ck::Kernel::Argument', None), ('ck::half_t', None))
    """
    name, opened, _ = text.partition("<")
    if opened and text[-1] == ">" and ">::" not in text:
        return name, _ARGUMENT.findall(text, len(name) + 1, len(text) - 1)
    name, start = "", 0
    while (opening := text.find("<", start)) >= 0 and (inside := _BRACKETED.match(text, opening)):
        name, start = name + text[start:opening], inside.end()
        if start == len(text):
            return name, _ARGUMENT.findall(text, opening + 1, start - 1)
    name += text[start:]
    return _ALIASES.get(name, name), None


def enum_value(text: str) -> tuple[str, int] | None:
    """Return the enum and the number of an argument such as `(ck::LoopScheduler)1`."""
    match = _NUMBER.fullmatch(text)
    if match and match[1] and not _BUILT_IN.fullmatch(match[1]):
        return match[1], int(match[2])
    return None


def spell(text: str, enums: Enums) -> Arg:
    """Give a demangled argument its short spelling. An unknown enumerator stays its number.

    >>> spell("ck::Tuple<std::bfloat16_t, float const*, (ck::Mode)1, 8u>", {"ck::Mode": "AB"})
    'Tuple(bf16,fp32*,B,8)'
    """
    if text in ("true", "false"):
        return text == "true"
    if number := _NUMBER.fullmatch(text):
        names, value = enums.get(number[1], ()), int(number[2])
        is_named = 0 <= value < len(names) and names[value]
        return names[value] if is_named else value
    pointee, stars = _pointee(text)
    name, arguments = split_type(pointee)
    spelled = short_name(name)
    if arguments is not None:
        spelled = compose(spelled, tuple(spell(each, enums) for each in arguments))
    return spelled + stars if stars else spelled


def names_in(text: str) -> Iterator[str]:
    """Yield the qualified names of the types in a demangled argument."""
    if text not in ("true", "false") and not _NUMBER.fullmatch(text):
        name, arguments = split_type(_pointee(text)[0])
        yield name
        for argument in arguments or ():
            yield from names_in(argument)


def _pointee(text: str) -> tuple[str, str]:
    bare = text.rstrip("*")
    return bare.removesuffix(" const"), text[len(bare) :]
