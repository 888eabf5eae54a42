"""The arguments and branches of a checkout's own ckProfiler, which change between versions.

Each operation's `main` reads its numbers from `argv`, and then picks a `profile(...)` call with a
chain of `if`s on the data type, the layout and the dimension count. Those reads and conditions are
taken from the text. An operation whose source is not understood is left out, and no command is
written for it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from math import prod
from pathlib import Path
from typing import Any

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.tokens import Cursor, strip_comments
from ck_explorer.formats.ckprofiler import GEMM_NUMBERS, OPERATIONS, Operation

_MOST_BYTES = 200_000
# Branches behind `#if` count, as in a build for every data type.
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_TYPES = {"F32": "fp32", "F16": "fp16", "F8": "fp8", "INT8": "s8", "I8": "s8"}
_MAJOR = {"MK": "R", "KM": "C", "KN": "R", "NK": "C", "MN": "R", "NM": "C"}
#: After the arguments that lead come the dimension count, G, N, K, C and six sizes for each
#: dimension. This is their count for one dimension.
_CONV_NUMBERS = 11
#: The value that each variable must have, as in `data_type == F16_F16_F16`.
_Tests = dict[str, str]


def read_profiler(root: Path) -> dict[str, dict[str, Any]]:
    """Return the fields of each `Operation`, as JSON."""
    found = {}
    for name, usual in OPERATIONS.items():
        path = root / f"profiler/src/profile_{name}.cpp"
        if usual.tail not in ("", "SplitK", "KBatch") or not path.is_file():
            continue
        with suppress(OSError, CppError, LookupError, ValueError, RecursionError):
            if path.stat().st_size < _MOST_BYTES:
                text = strip_comments(path.read_text(encoding="utf-8"))
                found[name] = asdict(_operation(_DIRECTIVE.sub("", text), usual))
    return found


def _operation(text: str, usual: Operation) -> Operation:
    """Read one operation's source. One that is not understood raises an error."""
    reads = re.findall(r"\b(\w++)\s*+=[^;=]{0,80}?argv\[(\d++)\]", text)
    positions = {(name, int(position)) for name, position in reads}
    if not {("data_type", 2), ("layout", 3)} <= positions:
        raise ValueError("The type and the layout do not come first.")
    types, layouts = _enumerators(text, "DataType"), _enumerators(text, "Layout")
    own = replace(
        usual,
        types=[_type(name) for name in types],
        layouts=[_layout(name) for name in layouts],
        branches=_branches(text, types, layouts),
    )
    count = _fewest_arguments(text)
    if not usual.direction:
        expected = GEMM_NUMBERS + 1 if usual.tail else GEMM_NUMBERS
        if ("K", 10) not in positions or count != expected:
            raise ValueError("The sizes are not where a GEMM has them.")
        return replace(own, exchanges=("M", 9) in positions)
    # The last read counts, since a branch that only lists the instances can come before it.
    leading = int(dict(reads)["num_dim_spatial"]) - 2
    trailing = count - leading - _CONV_NUMBERS
    if leading not in (6, 7) or trailing not in (0, 1):
        raise ValueError("The sizes are not where a convolution has them.")
    return replace(own, index=leading == 7, tail="SplitK" if trailing else "")


def _branches(text: str, types: list[str], layouts: list[str]) -> dict[str, list[int]]:
    """List the numbers of the data types that each dimension count and layout has a call for."""
    main_body = Cursor(text, text.index("{", text.index("argv[])")))
    branches: dict[str, set[int]] = defaultdict(set)
    for tests in _calls(main_body, {}):
        place = f"{tests.get('num_dim_spatial', 0)} {layouts.index(tests['layout'])}"
        branches[place].add(types.index(tests["data_type"]))
    return {place: sorted(numbers) for place, numbers in branches.items()}


def _fewest_arguments(text: str) -> int:
    """Return the fewest arguments after the operation that `argc` allows, for one dimension."""
    allowed = re.findall(r"argc\s*+!=([\d\s+*]++)", text.replace("num_dim_spatial", "1"))
    # The program's name and the operation are two more.
    return min(map(_sum_of_products, allowed)) - 2


def _sum_of_products(text: str) -> int:
    return sum(prod(map(int, term.split("*"))) for term in text.split("+"))


def _enumerators(text: str, ending: str) -> list[str]:
    body = re.findall(rf"enum\s+(?:struct|class)\s+\w*{ending}\s*{{([\w\s,]*)}}", text)[0]
    return re.findall(r"\w+", body)


def _type(enumerator: str) -> str:
    """Spell a name such as `F16_F16_F16_BF8_F8`: input, weights, output and compute types."""
    names = [_TYPES.get(word, word.lower()) for word in enumerator.split("_")[:4]]
    return " ".join(names[:1] if len(set(names)) == 1 else names)


def _layout(enumerator: str) -> str:
    first, weights, output = enumerator.split("_")
    if first in _MAJOR:
        return _MAJOR[first] + _MAJOR[weights] + _MAJOR[output]
    return f"{first} {weights}" if (first, weights) == ("NGCHW", "GKCYX") else first


def _condition(cursor: Cursor) -> _Tests | None:
    """Return the values that `a == x && b == y` asks for, or None for any other condition."""
    start = cursor.end
    cursor.skip_brackets()
    terms = cursor.text[start : cursor.start].rstrip().removesuffix(")").split("&&")
    tests = [re.fullmatch(r"\s*(\w+)\s*==\s*(?:\w+::)?(\w+)\s*", term) for term in terms]
    return {test[1]: test[2] for test in tests if test} if all(tests) else None


def _calls(cursor: Cursor, tests: _Tests | None) -> Iterator[_Tests]:
    """Yield the conditions of each `return profile(...)` in the statement at the cursor.

    `tests` are those of the enclosing branches, or None if one of them is not understood.
    """
    if cursor.accept("{"):
        while cursor.token and not cursor.accept("}"):
            yield from _calls(cursor, tests)
    elif cursor.token == "if":
        while cursor.accept("if"):
            own = _condition(cursor)
            yield from _calls(cursor, None if own is None or tests is None else tests | own)
            if not cursor.accept("else"):
                return
        yield from _calls(cursor, tests)
    else:
        if cursor.accept("return") and cursor.token == "profile" and tests:
            yield tests
        while cursor.token and not cursor.accept(";"):
            if cursor.token in "([{":
                cursor.skip_brackets()
            else:
                cursor.take()
