"""Why a function gave `false`: the conditions that failed, with their values and their place.

A run only notes where `false` arose, with that frame. The conditions are evaluated again, part by
part, when somebody asks.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.scalars import OPERATIONS, Enumerator
from ck_explorer.cpp.interpreter.values import RUN, Code, Frame, Value
from ck_explorer.cpp.printing import written
from ck_explorer.cpp.syntax import Call, If, Literal, Name, Node, Operation

_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MOST_CAUSES = 8


class ThrownError(CppError):
    """The code ran as written, and threw an exception."""


@dataclass(frozen=True, slots=True)
class Guard:
    """An `if` around a statement, and which of its branches that is in."""

    statement: If
    taken: bool


@dataclass(frozen=True, slots=True)
class Exit:
    """A statement that can give `false`. `varying` are the nodes that use a variable."""

    declaration: Declaration
    position: int
    guards: tuple[Guard, ...]
    value: Node | None
    previous: If | None
    compiled: Mapping[Node, Code]
    varying: set[Node]


@dataclass(frozen=True)
class Condition:
    """What had to hold and did not, and the value of each term in it."""

    text: str
    terms: tuple[tuple[str, int | str], ...] = ()
    #: For a comparison: its sign, and the values of its two sides.
    comparison: tuple[str, int, int] | None = None
    #: For `a % b == 0`: the values of `a` and `b`.
    division: tuple[int, int] | None = None


@dataclass(frozen=True)
class Refusal:
    """Any one of `conditions` would have passed. `context` has every `if` around them."""

    file: str
    line: int
    conditions: tuple[Condition, ...]
    context: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def __str__(self) -> str:
        terms = dict(term for condition in self.conditions for term in condition.terms)
        *most, last = [f"{name} {value}" for name, value in terms.items()] or [""]
        values = f"{', '.join(most)} and {last}" if most else last
        text = " || ".join(condition.text for condition in self.conditions)
        return f"{text}, with {values}" if values else text


def last_refusal() -> Refusal | None:
    """The cause of the `false` or the exception with which the current run ended."""
    noted, context, found = RUN.get().refusal, [], None
    for _ in range(_MOST_CAUSES):
        if noted is None:
            break
        site, frame = noted
        failures, position = _failures(site, frame)
        context += [written(guard.statement.condition) for guard in site.guards]
        context += [written(node) for node, _ in failures]
        conditions = dict.fromkeys(_condition(site, frame, *failure) for failure in failures)
        file, line = site.declaration.place(position)
        found = Refusal(file, line, tuple(conditions), "; ".join(context))
        noted = _cause(site, frame, *failures[0]) if len(failures) == 1 else None
    return found


def _failures(site: Exit, frame: Frame) -> tuple[list[tuple[Node, bool]], int]:
    """The smallest conditions that failed, each with the value that was wanted, and their place."""
    wanted: list[tuple[Node, bool]]
    if site.value is not None and not isinstance(site.value, Literal):
        wanted, position = [(site.value, True)], site.position
    elif guards := _nearest(site.guards) or _not_entered(site, frame):
        wanted = [(guard.statement.condition, not guard.taken) for guard in guards]
        position = guards[0].statement.position
    else:
        return [], site.position
    found = [each for node, value in wanted for each in _parts(site, frame, node, value)]
    # What the arguments decide says more than what the instantiation does.
    return [each for each in found if each[0] in site.varying] or found, position


def _nearest(guards: tuple[Guard, ...]) -> tuple[Guard, ...]:
    """The innermost guard, and those that hold nothing but it."""
    first = len(guards) - 1
    while first > 0:
        outer = guards[first - 1]
        alone = outer.taken and len(outer.statement.then) == 1 and not outer.statement.otherwise
        if (
            not alone
            or outer.statement.constexpr
            or outer.statement.then[0] is not guards[first].statement
        ):
            break
        first -= 1
    return guards[first:]


def _not_entered(site: Exit, frame: Frame) -> tuple[Guard, ...]:
    """For a last `return false`: the `if` before it that would have returned something else."""
    statement: object = site.previous
    while isinstance(statement, If):
        taken = bool(site.compiled[statement.condition](frame))
        block = statement.then if taken else statement.otherwise
        if not block:
            return (Guard(statement, taken),)
        statement = block[-1]
    return ()


def _parts(site: Exit, frame: Frame, node: Node, wanted: bool) -> Iterator[tuple[Node, bool]]:
    if isinstance(node, Operation) and node.operator == "unary!":
        yield from _parts(site, frame, node.operands[0], not wanted)
    elif isinstance(node, Operation) and node.operator in ("&&", "||"):
        for operand in node.operands:
            if bool(site.compiled[operand](frame)) != wanted:
                yield from _parts(site, frame, operand, wanted)
                if (node.operator == "&&") == wanted:
                    return
    else:
        yield node, wanted


def _cause(site: Exit, frame: Frame, node: Node, wanted: bool) -> Value:
    """Where the variable or the call that should have been true became false."""
    run = RUN.get()
    if wanted and isinstance(node, Name):
        return run.cleared.pop(node.word, None) if node in site.varying else None
    if wanted and isinstance(node, Call):
        run.refusal = None
        site.compiled[node](frame)
        return run.refusal
    return None


def _terms(site: Exit, frame: Frame, node: Node) -> Iterator[tuple[str, int | str]]:
    if isinstance(node, Operation) and (node.operator in OPERATIONS or node.operator in _OPPOSITE):
        for operand in node.operands:
            yield from _terms(site, frame, operand)
    elif not isinstance(node, Literal):
        value, text = site.compiled[node](frame), written(node)
        if isinstance(value, Enumerator):
            value = value.name
        if isinstance(value, int | str) and not text.endswith(f"::{value}"):
            yield text, value if isinstance(value, str) else int(value)


def _condition(site: Exit, frame: Frame, node: Node, wanted: bool) -> Condition:
    if not isinstance(node, Operation) or node.operator not in _OPPOSITE:
        return Condition(written(node if wanted else Operation("unary!", (node,))))
    sign, left = node.operator if wanted else _OPPOSITE[node.operator], node.operands[0]
    a, b = (site.compiled[operand](frame) for operand in node.operands)
    comparison = (sign, int(a), int(b)) if isinstance(a, int) and isinstance(b, int) else None
    division = None
    if isinstance(left, Operation) and left.operator == "%" and (sign, b) == ("==", 0):
        dividend, divisor = (int(site.compiled[operand](frame)) for operand in left.operands)
        division = dividend, divisor
    terms = tuple(dict(_terms(site, frame, node)).items())
    return Condition(written(Operation(sign, node.operands)), terms, comparison, division)
