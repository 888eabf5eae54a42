"""How long a mangled symbol is once it is demangled, estimated without demangling it.

The Itanium mangling writes a type once, and later refers to it by number: `S_` is the first, `S0_`
the second, and `T_` is the function's first template argument. A type that holds the one before it
twice doubles the text, so a few hundred characters can stand for gigabytes. The demangler has no
limit. So this module walks the symbol, numbers its types as the mangling does, and adds up lengths.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from math import prod

#: CK's longest symbols have about 4,000 characters, and 30,000 when they are demangled.
MAX_SYMBOL_LENGTH = 500_000
#: The demangler writes so many characters in a fraction of a second.
_HARMLESS_LENGTH = 20_000_000
_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,6}_")
_TOKEN = re.compile(
    r"(?P<name>[1-9]\d{0,5})"
    r"|S(?P<type_number>[0-9A-Z]{0,6})_"
    r"|T(?P<argument_number>\d{0,6})_"
    r"|(?P<number>(?<=[_a-z])n?\d+(?=E))"
    r"|D[FBU]\d+[_b]|Dv\d+_|S[a-z]|D[a-z]|.",
    re.S,
)
_OPENING = "NIJXLF"
#: These make a new type of the one that follows: a pointer, a reference, `const`, a pack.
_QUALIFIERS = ("P", "R", "O", "K", "V", "Dp")


@dataclass
class _Bracket:
    """A part that ends with `E`: a nested name (N), arguments (I), a pack (J), a literal (L)."""

    kind: str
    length: int = 0
    #: The length of each type that is complete within it.
    items: list[int] = field(default_factory=list)
    qualifiers: int = 0


def is_too_long(symbol: str) -> bool:
    """Tell whether a symbol would demangle to huge text.

    A type that is referred to n times makes the text at most n + 1 times as long. That bound is
    quick to compute, and spares the estimate for most of a binary's thousands of type names.
    """
    uses = Counter(_REFERENCE.findall(symbol)).values()
    if len(symbol) * prod(count + 1 for count in uses) <= _HARMLESS_LENGTH:
        return False
    # The estimate is up to twice the true length.
    return demangled_length(symbol) > 2 * MAX_SYMBOL_LENGTH


def demangled_length(symbol: str) -> int:
    """Estimate the characters of the demangled text, to within a small factor.

    >>> doubling = "_ZN2ck1kINS_1PIiiEE" + "".join(f"NS1_IS{n}_S{n}_EE" for n in range(2, 10))
    >>> len(doubling) < 150 < 3000 < demangled_length(doubling + "EEvv")
    True
    """
    types: list[int] = []
    arguments: list[int] = []
    stack = [_Bracket("")]

    def complete(length: int) -> None:
        """Add a whole type or name to the innermost bracket."""
        bracket = stack[-1]
        types.extend([length] * bracket.qualifiers)
        bracket.qualifiers = 0
        bracket.items.append(length)
        bracket.length += length + 2

    position = len("_Z") if symbol.startswith("_Z") else 0
    while token := _TOKEN.match(symbol, position):
        position, text, bracket = token.end(), token[0], stack[-1]
        is_literal_value = bracket.kind == "L" and bool(bracket.items)
        if token["name"] and not is_literal_value:
            position += int(text)
            complete(int(text))
            types.append(bracket.length if bracket.kind == "N" else int(text))
        elif token["type_number"] is not None:
            complete(_referred(types, token["type_number"], 36))
        elif token["argument_number"] is not None:
            types.append(_referred(arguments, token["argument_number"], 10))
            complete(types[-1])
        elif text in _QUALIFIERS:
            bracket.qualifiers += 1
        elif text in _OPENING:
            stack.append(_Bracket(text))
        elif text == "E" and len(stack) > 1:
            closed = stack.pop()
            outer = stack[-1]
            if closed.kind == "I":
                template = outer.length if outer.kind == "N" else sum(outer.items[-1:])
                if len(stack) == 2 and not arguments:
                    # The function's own name is no type, and its arguments are T_, T0_ and so on.
                    arguments = closed.items
                else:
                    types.append(template + closed.length)
                outer.length += closed.length
                outer.items[-1:] = [template + closed.length]
            else:
                complete(closed.length)
        else:
            complete(len(text) + 3)
    return sum(bracket.length for bracket in stack)


def _referred(lengths: list[int], digits: str, base: int) -> int:
    """Look up a reference. One that is out of range counts as the latest."""
    number = int(digits, base) + 1 if digits else 0
    return lengths[min(number, len(lengths) - 1)] if lengths else 0
