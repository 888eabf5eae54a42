"""Why a function gave `false`: the conditions that failed, with their values and their place.

A run only notes where `false` arose, with a copy of that frame. When somebody asks, the conditions
are evaluated again, part by part. Take

    if constexpr(Spec == Default) { valid = valid && K % KPerBlock == 0; }
    return valid;

The `return` leads to the assignment that cleared `valid`, and that to its failing operand. With the
`if` around it, the refusal reads `K % KPerBlock == 0, where Spec is Default, with K 100 and
KPerBlock 32`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ck_explorer.cpp.arithmetic import OPERATIONS
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.scalars import Enumerator
from ck_explorer.cpp.interpreter.templates import Code, Frame
from ck_explorer.cpp.interpreter.values import RUN, Value
from ck_explorer.cpp.printing import written
from ck_explorer.cpp.syntax import Block, Call, If, Literal, Name, Node, Operation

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
    """Any one of `conditions` would have passed. They were tested because `enclosing` all held."""

    file: str
    line: int
    conditions: tuple[Condition, ...]
    enclosing: tuple[Condition, ...]
    #: The text of every `if` and condition on the way from the outermost function to the cause.
    context: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def __str__(self) -> str:
        text = " || ".join(condition.text for condition in self.conditions)
        if self.enclosing:
            text += f", where {' and '.join(condition.text for condition in self.enclosing)}"
        terms = dict(term for each in self.conditions + self.enclosing for term in each.terms)
        values = [f"{name} {value}" for name, value in terms.items()]
        if len(values) > 1:
            return f"{text}, with {', '.join(values[:-1])} and {values[-1]}"
        return f"{text}, with {values[0]}" if values else text


class _Test(NamedTuple):
    """An expression, and a truth value that it had or should have had."""

    node: Node
    value: bool


def last_refusal() -> Refusal | None:
    """Find the cause of the `false` or the exception with which the current run ended."""
    return trace(RUN.get().refusal)


def last_exit_of(function: str) -> tuple[Exit, Frame] | None:
    """Return the current run's latest `false`, if a function of this name gave it."""
    noted: tuple[Exit, Frame] | None = RUN.get().refusal
    return noted if noted and noted[0].declaration.name == function else None


def trace(noted: tuple[Exit, Frame] | None) -> Refusal | None:
    """Follow a noted `false` through calls and flags to the conditions that caused it."""
    found = None
    context: list[str] = []
    for _ in range(_MOST_CAUSES):
        if noted is None:
            break
        replay = _Replay(*noted)
        found, failed = replay.refusal(context)
        noted = replay.cause(failed[0]) if len(failed) == 1 else None
    return found


class _Replay:
    """Evaluates again the expressions around one exit, in the frame that it had."""

    def __init__(self, site: Exit, frame: Frame) -> None:
        self._site, self._frame = site, frame

    def refusal(self, context: list[str]) -> tuple[Refusal, list[_Test]]:
        """Return the exit's refusal and the tests that failed, and add their text to `context`."""
        site = self._site
        wanted, outer_guards, position = self._wanted()
        parts = [part for test in wanted for part in self._failing_parts(test)]
        # What the problem decides says more than what the template arguments do.
        failed = [part for part in parts if part.node in site.varying] or parts
        context += [written(guard.statement.condition) for guard in site.guards]
        context += [written(test.node) for test in failed]

        # A test that was not entered would have been harmless, so its opposite is what held.
        not_entered = [_Test(each.statement.condition, not each.taken) for each in outer_guards]
        avoidable = [part for test in not_entered for part in self._failing_parts(test)]
        avoidable += [part for part in parts if part not in failed]
        held = (self._held(_Test(part.node, not part.value)) for part in avoidable)
        refusal = Refusal(
            *site.declaration.place(position),
            conditions=tuple(dict.fromkeys(map(self._condition, failed))),
            enclosing=tuple(dict.fromkeys(held)),
            context="; ".join(context),
        )
        return refusal, failed

    def cause(self, test: _Test) -> tuple[Exit, Frame] | None:
        """Find where the variable or the call that should have been true became false."""
        run, node = RUN.get(), test.node
        noted: tuple[Exit, Frame] | None = None
        if test.value and isinstance(node, Name) and node in self._site.varying:
            noted = run.cleared.pop(node.word, None)
        elif test.value and isinstance(node, Call):
            run.refusal = None
            self._evaluate(node)
            noted = run.refusal
        return noted

    def _evaluate(self, node: Node) -> Value:
        return self._site.compiled[node](self._frame)

    def _wanted(self) -> tuple[list[_Test], list[Guard], int]:
        """Return the tests that would have avoided the exit, the outer guards, and the place."""
        site = self._site
        if site.value is not None and not isinstance(site.value, Literal):
            return [_Test(site.value, True)], _telling(site.guards, site.guards), site.position
        nearest = _nearest(site.guards) or self._skipped_if()
        if not nearest:
            return [], [], site.position
        tests = [_Test(guard.statement.condition, not guard.taken) for guard in nearest]
        outer = site.guards[: max(len(site.guards) - len(nearest), 0)]
        return tests, _telling(outer, site.guards), nearest[0].statement.position

    def _skipped_if(self) -> tuple[Guard, ...]:
        """For a last `return false`, find the `if` before it that would have returned otherwise."""
        statement: object = self._site.previous
        while isinstance(statement, If):
            taken = bool(self._evaluate(statement.condition))
            block = statement.then if taken else statement.otherwise
            if not block:
                return (Guard(statement, taken),)
            statement = block[-1]
        return ()

    def _failing_parts(self, test: _Test) -> Iterator[_Test]:
        """Split a failed test into its smallest parts, any one of which would have turned it."""
        node, wanted = test
        operator = self._logical_operator(node)
        if not isinstance(node, Operation) or operator is None:
            yield test
        elif operator == "!":
            yield from self._failing_parts(_Test(node.operands[0], not wanted))
        else:
            needs_all = (operator == "&&") == wanted
            for operand in node.operands:
                if bool(self._evaluate(operand)) != wanted:
                    yield from self._failing_parts(_Test(operand, wanted))
                    if needs_all:
                        return

    def _logical_operator(self, node: Node) -> str | None:
        """Return `!`, `&&` or `||`. CK also writes `&` and `|` between truth values."""
        if not isinstance(node, Operation):
            return None
        if node.operator in ("&", "|"):
            is_logical = any(type(self._evaluate(each)) is bool for each in node.operands)
            return {"&": "&&", "|": "||"}[node.operator] if is_logical else None
        return {"unary!": "!", "&&": "&&", "||": "||"}.get(node.operator)

    def _held(self, test: _Test) -> Condition:
        """Describe a test that held. A list of enumerators shrinks to the one that the term has."""
        node = test.node
        if isinstance(node, Operation) and node.operator in ("==", "!="):
            terms = list(self._terms(node))
            if len(terms) == 1 and isinstance(terms[0][1], str):
                name, value = terms[0]
                return Condition(f"{name} is {value}")
        return self._condition(test)

    def _condition(self, test: _Test) -> Condition:
        node, wanted = test
        if not isinstance(node, Operation) or node.operator not in _OPPOSITE:
            return Condition(written(node if wanted else Operation("unary!", (node,))))
        sign = node.operator if wanted else _OPPOSITE[node.operator]
        left, right = map(self._evaluate, node.operands)
        comparison = division = None
        if isinstance(left, int) and isinstance(right, int):
            comparison = sign, int(left), int(right)
        remainder = node.operands[0]
        if isinstance(remainder, Operation) and (remainder.operator, sign, right) == ("%", "==", 0):
            dividend, divisor = map(self._evaluate, remainder.operands)
            if isinstance(dividend, int) and isinstance(divisor, int):
                division = int(dividend), int(divisor)
        terms = tuple(dict(self._terms(node)).items())
        return Condition(written(Operation(sign, node.operands)), terms, comparison, division)

    def _terms(self, node: Node) -> Iterator[tuple[str, int | str]]:
        """Yield the text and the value of each operand that does not spell out its own value."""
        if isinstance(node, Operation) and node.operator in (*OPERATIONS, *_OPPOSITE):
            for operand in node.operands:
                yield from self._terms(operand)
        elif not isinstance(node, Literal):
            value, text = self._evaluate(node), written(node)
            if isinstance(value, Enumerator):
                value = value.name
            if isinstance(value, int | str) and not text.endswith(f"::{value}"):
                yield text, value if isinstance(value, str) else int(value)


def _nearest(guards: tuple[Guard, ...]) -> tuple[Guard, ...]:
    """Return the innermost guard, with the run-time `if`s around it that hold nothing else."""
    first = len(guards) - 1
    while first > 0:
        outer, inner = guards[first - 1], guards[first].statement
        holds_only_inner = outer.taken and _is_only(inner, outer.statement.then)
        if not holds_only_inner or outer.statement.otherwise or outer.statement.constexpr:
            break
        first -= 1
    return guards[first:]


def _telling(guards: tuple[Guard, ...], all_guards: tuple[Guard, ...]) -> list[Guard]:
    """Leave out the earlier tests of an `else if` chain, where a later one was entered."""
    entered = [guard.statement for guard in all_guards if guard.taken]
    return [guard for guard in guards if guard.taken or not _chains_to(guard.statement, entered)]


def _chains_to(statement: If, entered: list[If]) -> bool:
    following = statement.otherwise[0] if len(statement.otherwise) == 1 else None
    return isinstance(following, If) and (following in entered or _chains_to(following, entered))


def _is_only(statement: If, block: Block) -> bool:
    return len(block) == 1 and block[0] is statement
