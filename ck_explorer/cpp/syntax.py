"""The syntax tree. Types and expressions share its nodes, since a name can be either."""

from dataclasses import dataclass, field


@dataclass(eq=False, slots=True)
class Literal:
    value: int | float | str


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
    """An operator, or one of `?`, `[]`, `{}`, `...`, `pointer`, `decltype` and `sizeof`."""

    operator: str
    operands: "tuple[Node, ...]"


@dataclass(eq=False, slots=True)
class Call:
    """`target(arguments)` or `target{arguments}`."""

    target: "Node"
    arguments: "tuple[Node, ...]"
    position: int = -1


@dataclass(eq=False, slots=True)
class Member:
    """`owner.name`."""

    owner: "Node"
    name: Name


@dataclass(eq=False, slots=True)
class Lambda:
    parameters: "tuple[Parameter, ...]"
    body: "Block"


@dataclass(eq=False, slots=True)
class Parameter:
    """A parameter of a template or a function. A type parameter has no `type`."""

    name: str
    type: "Node | None"
    default: "Node | None"
    pack: bool = False
    default_text: str | None = None


@dataclass(eq=False, slots=True)
class Binding:
    """A local alias, or a variable with its type."""

    name: str
    type: "Node | None"
    value: "Node | None"


@dataclass(eq=False, slots=True)
class If:
    condition: "Node"
    then: "Block"
    otherwise: "Block"


@dataclass(eq=False, slots=True)
class Return:
    value: "Node | None"


Node = Literal | Name | Operation | Call | Member | Lambda
Block = tuple[Node | Binding | If | Return, ...]

GLOBAL = Name(None, "::")
ANY_WORD = "*"
#: What a `using namespace` in a function binds.
LOCAL_NAMESPACE = "using namespace"


def free_words(node: Node) -> frozenset[str]:
    """The unqualified names in a node. It holds `ANY_WORD` where they cannot be told."""
    if isinstance(node, Name):
        if node.words is None:
            head = free_words(node.qualifier) if node.qualifier else frozenset((node.word,))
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
