"""The head of a declaration: its parameters, bases, type and value, but not its body."""

from dataclasses import dataclass

from ck_explorer.cpp.statements import StatementParser
from ck_explorer.cpp.syntax import Binding, Call, Name, Node, Operation, Parameter

#: This specifier marks a method that does not change its object.
CONST_METHOD = "const this"


@dataclass
class Parsed:
    """The parsed head of one declaration."""

    template: tuple[Parameter, ...] | None = None
    #: The argument list of a specialization.
    pattern: tuple[Node, ...] | None = None
    #: The type of a variable, or the return type of a function. A constructor has none.
    type: Node | None = None
    #: The right-hand side of an alias or a variable.
    value: Node | None = None
    parameters: tuple[Parameter, ...] = ()
    bases: tuple[Node, ...] = ()
    specifiers: frozenset[str] = frozenset()
    #: The condition of a `requires` clause.
    constraint: Node | None = None
    #: Every variable of a declaration such as `int a, b;`.
    variables: tuple[Binding, ...] = ()
    #: A constructor's initializer list.
    initializers: tuple[Call, ...] = ()


def parse_head(
    parser: StatementParser, kind: str, name: str, head: int, body: int | None
) -> Parsed:
    """Parse a head. `head` is the position after the template parameters, `body` that of `{`."""
    parsed = Parsed()
    if head > parser.start:
        parsed.template = parser.template_parameters()
        parsed.constraint = parser.constraint()
    parser.seek(head)
    if kind == "alias":
        parser.take()
        parsed.value = parser.type()
        if parser.accept("="):
            parsed.value = parser.type()
            parser.expect(";")
        return parsed
    if kind == "class":
        parser.stop = body or parser.stop
        _parse_class(name, parser, parsed)
    elif kind == "variable":
        _parse_variable(name, parser, parsed)
    else:
        _parse_function(parser, parsed)
    return parsed


def _pattern(name: Node) -> tuple[Node, ...] | None:
    return name.arguments if isinstance(name, Name) else None


def _parse_class(name: str, parser: StatementParser, parsed: Parsed) -> None:
    while parser.token not in (name, ""):
        parser.take()
    parsed.pattern = _pattern(parser.name())
    parser.accept("final")
    while parser.accept(":") or parser.accept(","):
        if parser.token in ("public", "private", "protected"):
            parser.take()
        parsed.bases += (parser.type(),)


def _parse_variable(name: str, parser: StatementParser, parsed: Parsed) -> None:
    if parsed.template is None and (variables := parser.variables()):
        parsed.variables = variables
        own = next((each for each in variables if each.name == name), variables[0])
        parsed.type, parsed.value, parsed.specifiers = own.type, own.value, own.specifiers
    else:
        parsed.type, parsed.specifiers = parser.specified_type()
        parsed.pattern = _pattern(parser.name())
        parsed.value = parser.initializer(parsed.type)
    parser.expect(";")


def _parse_function(parser: StatementParser, parsed: Parsed) -> None:
    specifiers = parser.specifiers()
    converts = parser.accept("operator")
    parsed.type, parsed.specifiers = parser.declarator(parser.name(), specifiers)
    if parser.token != "(":
        parsed.pattern = _pattern(parser.name())
    elif not converts:
        parsed.type = None  # a constructor
    parsed.parameters = parser.function_parameters()
    if parser.token == "const":
        parsed.specifiers |= {CONST_METHOD}
    parsed.type = parser.trailing_type() or parsed.type
    if trailing := parser.constraint():
        parsed.constraint = Operation("&&", (parsed.constraint or trailing, trailing))
    parsed.initializers = parser.member_initializers()
