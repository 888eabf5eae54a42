"""The syntax tree. Types and expressions share its nodes, since a name can be either."""

from dataclasses import dataclass, field
from typing import TypeGuard

from ck_explorer.cpp.arithmetic import Number
from ck_explorer.cpp.errors import CppError


@dataclass(eq=False, slots=True)
class Literal:
    """A number, a character or a string.

    `value` is plain Python. `number` is the same with its C++ type, and is None for a string.
    """

    value: int | float | str
    number: Number | None = None
    #: The suffix of an integer, in lower case.
    suffix: str = ""

    @property
    def typed(self) -> Number | str:
        return self.value if self.number is None else self.number


@dataclass(eq=False, slots=True)
class Name:
    """`qualifier::word<arguments>`. The global namespace is the qualifier `GLOBAL`."""

    qualifier: "Node | None"
    word: str
    arguments: "tuple[Node, ...] | None" = None
    position: int = -1
    words: frozenset[str] | None = field(default=None, repr=False)


@dataclass(eq=False, slots=True)
class Operation:
    """An operator, or one of `?`, `[]`, `{}`, `...`, `pointer`, `array`, `decltype` and `sizeof`.

    A prefix operator is as `unary-`, a postfix one as `postfix++`, and a fold as `fold&&`. In
    braces, `.field = value` is `designated`.
    """

    operator: str
    operands: "tuple[Node, ...]"


@dataclass(eq=False, slots=True)
class Call:
    """`target(arguments)` or `target{arguments}`."""

    target: "Node"
    arguments: "tuple[Node, ...]"
    position: int = -1
    braces: bool = False


@dataclass(eq=False, slots=True)
class Member:
    """`owner.name` or `owner->name`."""

    owner: "Node"
    name: Name


@dataclass(eq=False, slots=True)
class Lambda:
    parameters: "tuple[Parameter, ...]"
    body: "Block"
    returns: "Node | None" = None
    by_value: bool = False


@dataclass(eq=False, slots=True)
class Parameter:
    """A parameter of a template or a function. A type parameter has no `type`."""

    name: str
    type: "Node | None"
    default: "Node | None"
    pack: bool = False
    default_text: str | None = None
    specifiers: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class Binding:
    """A local alias, or a variable with its type. `specifiers` has `const`, `&` and the like."""

    name: str
    type: "Node | None"
    value: "Node | None"
    position: int = -1
    specifiers: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class Unpacking:
    """A structured binding."""

    names: tuple[str, ...]
    value: "Node"
    position: int


@dataclass(eq=False, slots=True)
class If:
    condition: "Node"
    then: "Block"
    otherwise: "Block"
    position: int
    constexpr: bool = False


@dataclass(eq=False, slots=True)
class Loop:
    """`for`, `while`, or with `test_last` `do`. What a `for` declares stands before it."""

    condition: "Node"
    step: "Node | None"
    body: "Block"
    position: int
    test_last: bool = False


@dataclass(eq=False, slots=True)
class RangeLoop:
    """`for(variable : variable.value)`."""

    variable: Binding
    body: "Block"
    position: int


@dataclass(eq=False, slots=True)
class Jump:
    """`return`, `break`, `continue` or `throw`."""

    word: str
    value: "Node | None"
    position: int


@dataclass(eq=False, slots=True)
class Effect:
    """An expression statement."""

    value: "Node"
    position: int


@dataclass(eq=False, slots=True)
class Compound:
    """Statements with a scope of their own."""

    body: "Block"
    position: int


@dataclass(eq=False, slots=True)
class Unreadable:
    """A statement that could not be parsed. It is an error only if it is reached."""

    error: CppError
    position: int


Node = Literal | Name | Operation | Call | Member | Lambda
Statement = Binding | Unpacking | If | Loop | RangeLoop | Jump | Effect | Compound | Unreadable
Block = tuple[Statement, ...]

GLOBAL = Name(None, "::")
#: Stands among the free words of a node whose names cannot be listed, such as a lambda.
ANY_WORD = "*"
#: A `using namespace` in a function binds this name to the namespace.
LOCAL_NAMESPACE = "using namespace"


def free_words(node: Node) -> frozenset[str]:
    """Collect the unqualified names that a node uses."""
    if isinstance(node, Name):
        if node.words is None:
            head = frozenset((node.word,))
            if node.qualifier:
                head = free_words(node.qualifier)
            node.words = head.union(*map(free_words, node.arguments or ()))
        return node.words
    if isinstance(node, Literal):
        return frozenset()
    if isinstance(node, Operation):
        return frozenset().union(*map(free_words, node.operands))
    if isinstance(node, Call):
        return free_words(node.target).union(*map(free_words, node.arguments))
    if isinstance(node, Member):
        return free_words(node.owner) | free_words(node.name)
    return frozenset((ANY_WORD,))


def is_operation(node: object, *operators: str) -> TypeGuard[Operation]:
    """Tell whether a node applies one of these operators."""
    return type(node) is Operation and node.operator in operators


def word_of(node: Node | None) -> str:
    """Return the last word of a name, or an empty string for any other node."""
    return node.word if isinstance(node, Name) else ""


def has_no_effect(node: Node) -> bool:
    """Tell whether evaluating a node is quick, and is sure to change nothing."""
    if isinstance(node, Operation):
        if node.operator.endswith(("=", "++", "--", "?")):
            return False
        return all(map(has_no_effect, node.operands))
    if isinstance(node, Call):
        is_cast = node.braces or word_of(node.target) == "static_cast"
        return is_cast and all(map(has_no_effect, node.arguments))
    if isinstance(node, Member):
        return has_no_effect(node.owner)
    return True
