"""An expression's syntax tree, written as C++ again."""

import json
from functools import lru_cache

from ck_explorer.cpp.parser import PRECEDENCE
from ck_explorer.cpp.syntax import Call, Literal, Member, Name, Node, Operation

_TIGHTEST = max(PRECEDENCE.values()) + 1


@lru_cache(maxsize=1 << 12)
def written(node: Node, level: int = 0) -> str:
    """Write a node as C++. `level` is the precedence below which it needs parentheses.

    >>> from ck_explorer.cpp.parser import Parser
    >>> written(Parser("!(a.b(1)*(c+2) < N<3>{})").expression())
    '!(a.b(1) * (c + 2) < N<3>{})'
    """
    if isinstance(node, Literal):
        return json.dumps(node.value)
    if isinstance(node, Name):
        text = node.word
        if node.qualifier is not None:
            text = written(node.qualifier).removeprefix("::") + "::" + text
        if node.arguments is not None:
            text += _listed("<>", node.arguments)
        return text
    if isinstance(node, Call):
        return written(node.target) + _listed("{}" if node.braces else "()", node.arguments)
    if isinstance(node, Member):
        return f"{written(node.owner, _TIGHTEST)}.{written(node.name)}"
    if not isinstance(node, Operation):
        return "[...]"
    sign, operands = node.operator, node.operands
    if sign in PRECEDENCE:
        own = PRECEDENCE[sign]
        text = f"{written(operands[0], own)} {sign} {written(operands[1], own + 1)}"
        return f"({text})" if own < level else text
    if sign == "?":
        return "({} ? {} : {})".format(*map(written, operands))
    if sign == "[]":
        return written(operands[0], _TIGHTEST) + _listed(sign, operands[1:])
    if sign.startswith("unary"):
        return sign.removeprefix("unary") + written(operands[0], _TIGHTEST)
    if sign == "{}":
        return _listed(sign, operands)
    return sign + _listed("()", operands)


def _listed(brackets: str, nodes: tuple[Node, ...]) -> str:
    return brackets[0] + ", ".join(map(written, nodes)) + brackets[1]
