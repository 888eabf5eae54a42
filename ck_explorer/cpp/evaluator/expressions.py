"""The evaluator's entry point, which turns names and expressions into values."""

from functools import partial
from typing import TypeAlias

from ck_explorer.cpp.arithmetic import COMMON_TYPES
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator import standard
from ck_explorer.cpp.evaluator.execution import Closure, Execution
from ck_explorer.cpp.evaluator.symbols import (
    UNKNOWN,
    apply,
    attempt,
    choose,
    is_choice,
    is_number,
    map_branches,
    shift_left,
)
from ck_explorer.cpp.evaluator.templates import Values
from ck_explorer.cpp.evaluator.values import (
    EnumValue,
    Frame,
    Lazy,
    Place,
    Symbol,
    TemplateName,
    Type,
    UnreadableRow,
    Value,
    force,
)
from ck_explorer.cpp.scopes import Namespace
from ck_explorer.cpp.syntax import (
    GLOBAL,
    LOCAL_NAMESPACE,
    Call,
    Literal,
    Member,
    Name,
    Node,
    Operation,
    has_no_effect,
    is_operation,
)

#: The result of a name lookup: the name's declarations, or the value of a built-in or local name.
Found: TypeAlias = "list[Declaration] | Value"
#: Python raises these where a built-in is given arguments that it does not take.
_BUILTIN_ERRORS = (TypeError, AttributeError, IndexError, ValueError)
_FALSE, _TRUE = Literal(False), Literal(True)


class Evaluator(Execution):
    """The compile-time evaluator of types, constants and `constexpr` functions."""

    def __init__(self) -> None:
        super().__init__()
        #: The position of the call that the outermost function is making.
        self.site = 0
        self._enumerators: dict[tuple[str, str], EnumValue] = {}
        standard.install(self)

    def evaluate(self, node: Node, frame: Frame) -> Value:
        if type(node) is Name:
            if node.qualifier is None and node.arguments is None:
                value = frame.names.get(node.word)
                if value is not None:
                    return value.compute() if type(value) is Lazy else value
            try:
                return self._name(node, frame)
            except CppError as error:
                if error.position is None and node.position >= 0:
                    error.position = node.position
                raise
        if type(node) is Literal:
            return node.typed
        if isinstance(node, Call):
            if self.depth == 1:
                self.site = node.position
            target = self._callee(node.target, frame)
            arguments = self.expanded(node.arguments, frame) if node.arguments else ()
            if type(target) is Symbol:
                return map_branches(target, partial(self._invoke, arguments))
            return self._invoke(arguments, target)
        if isinstance(node, Operation):
            return self._operation(node, frame)
        if isinstance(node, Member):
            given = self._given(node.name, frame)
            return self.member(self.evaluate(node.owner, frame), node.name.word, given)
        assert not isinstance(node, Name | Literal)
        return Closure(self, node, frame)

    def construct(self, kind: Value, arguments: Values) -> Value:
        return standard.construct(kind, arguments) if isinstance(kind, Type) else kind

    def call_member(self, owner: Value, word: str, *arguments: Value) -> Value:
        """Evaluate `owner.word(arguments)`."""
        return map_branches(self.member(owner, word), partial(self._invoke, arguments))

    def _callee(self, node: Node, frame: Frame) -> Value:
        try:
            return self.evaluate(node, frame)
        except CppError:
            # A symbol has no type, so argument-dependent lookup takes any function of the name.
            if self.symbolic and type(node) is Name and not (node.qualifier or node.arguments):
                found = self.scopes.anywhere(node.word, frame.declaration)
                if found:
                    return self.resolve(found, None)
            raise

    def _invoke(self, arguments: Values, target: Value) -> Value:
        if isinstance(target, TemplateName):
            target = target.instantiate(())
        if not callable(target):
            return self.construct(target, arguments)
        try:
            return target(*arguments)
        except _BUILTIN_ERRORS:
            raise CppError("a function is called with arguments that it does not take") from None

    def _given(self, node: Name, frame: Frame) -> Values | None:
        return None if node.arguments is None else self.arguments(node.arguments, frame)

    def _name(self, node: Name, frame: Frame) -> Value:
        if node is GLOBAL:
            return Namespace("")
        word, outer = node.word, None
        if node.qualifier is not None:
            owner = self.evaluate(node.qualifier, frame)
            if not isinstance(owner, Namespace):
                return self.member(owner, word, self._given(node, frame))
            found = self.scopes.find(word, frame.declaration, owner.name)
        elif frame.outer or word in frame.names or LOCAL_NAMESPACE in frame.names:
            found, outer = self._unqualified(word, frame)
        else:
            found = self.scopes.find(word, frame.declaration)
        if node.arguments is None:
            return self.resolve(found, None, outer)
        if found is standard.TUPLE:
            return self._tuple(node.arguments, frame)
        return self.resolve(found, self.arguments(node.arguments, frame), outer)

    def _unqualified(self, word: str, frame: Frame) -> tuple[Found, Frame | None]:
        """Look a name up from this frame outward. A member comes with its class's frame."""
        innermost_class = None
        scope: Frame | None = frame
        while scope:
            if scope.names.get(word) is not None:
                return force(scope.names[word]), None
            if scope.declaration.kind == "class" and scope is not frame:
                innermost_class = innermost_class or scope
                members = scope.declaration.members.get(word, ())
                usable = [member for member in members if _is_usable(member, scope, frame)]
                if usable:
                    return usable, scope
            scope = scope.outer
        try:
            used = frame.names.get(LOCAL_NAMESPACE)
            if isinstance(used, Namespace):
                found = attempt(self.scopes.find, word, frame.declaration, used.name)
                if found is not UNKNOWN:
                    return found, None
            return self.scopes.find(word, frame.declaration), None
        except CppError:
            if innermost_class is None:
                raise
        return self._inherited(word, None, innermost_class), None

    def _tuple(self, rows: tuple[Node, ...], frame: Frame) -> Type:
        """Evaluate a `std::tuple`. A row that cannot be read does not spoil the others."""
        values: list[Value] = []
        places: list[Place] = []
        declaration = frame.declaration
        for row in rows:
            place = declaration.place(row.position if isinstance(row, Name) else None)
            try:
                if type(row) is Name:
                    values.append(self.evaluate(row, frame))
                else:
                    values += self.expanded((row,), frame)
            except LimitError:
                raise
            except CppError as error:
                values.append(UnreadableRow(error.at(*place)))
            places += [place] * (len(values) - len(places))
        return standard.make_tuple(values, places)

    def resolve(self, found: Found, given: Values | None, outer: Frame | None = None) -> Value:
        """Evaluate what a lookup found, with its template arguments if it has any."""
        if not isinstance(found, list):
            return found if given is None else _instantiate(found, given)
        first = found[0]
        if first.kind == "function":
            functions = [one for one in found if one.kind == "function"]
            return partial(self.call, functions, given, outer)
        if first.kind == "enum":
            enum = self.intern(first.qualified)
            enum.declaration = next((one for one in found if one.body), first)
            return enum
        if given is None and first.is_template:
            return TemplateName(lambda values: self.resolve(found, values, outer))
        if first.kind == "class":
            return self.class_type(found, given, outer)
        if outer and given is None:
            return self._member_constant(first, outer)
        if outer or self.symbolic:
            return self.within(first, self._definition, first, given, outer)
        key = "value", given
        return self.memoized(first, key, self.within, first, self._definition, first, given, None)

    def _member_constant(self, member: Declaration, owner: Frame) -> Value:
        """Evaluate a class's alias or constant, and keep it among the names of the class."""
        reads_before = self.row_reads
        value = self.within(member, self._definition, member, None, owner)
        is_plain = not isinstance(value, TemplateName) and not callable(value)
        if is_plain and self.row_reads == reads_before:
            owner.names[member.name] = value
        return value

    def _definition(
        self, declaration: Declaration, given: Values | None, outer: Frame | None
    ) -> Value:
        """Evaluate the right-hand side of an alias or a constant."""
        parsed = declaration.parsed
        if parsed.value is None:
            raise CppError(f"'{declaration.name}' has no constant value")
        if parsed.template is None:
            frame = Frame(declaration, {}, outer)
            value = self.resolve(self.evaluate(parsed.value, frame), given)
        else:
            names = self.bind(declaration, self.complete(declaration, given or (), outer))
            frame = Frame(declaration, names, outer)
            value = self.evaluate(parsed.value, frame)
        return self.converted(value, parsed.type, frame)

    def member(self, owner: Value, word: str, given: Values | None = None) -> Value:
        """Evaluate `owner::word<given>`."""
        if type(owner) is Symbol and _chooses_types(owner):
            return map_branches(owner, lambda option: self.member(option, word, given))
        if isinstance(owner, Type) and owner.declaration:
            if owner.declaration.kind == "enum":
                if word not in owner.declaration.enumerators:
                    raise CppError(f"'{word}' is not a value of {owner.declaration.name}")
                key = owner.name, word
                if key not in self._enumerators:
                    self._enumerators[key] = EnumValue(*key)
                return self._enumerators[key]
            if owner.bodies and given is None:
                condition, body = owner.bodies[0]
                if condition is True and body.names.get(word) is not None:
                    return force(body.names[word])
        for find in self.members:
            found = find(owner, word)
            if found is not None:
                return self.resolve(found, given)
        if owner is UNKNOWN:
            return UNKNOWN
        if not isinstance(owner, Type) or not owner.declaration:
            raise CppError(f"there is no member '{word}' to evaluate")
        return self.first_that_holds(self.bodies(owner), partial(self._declared, word, given))

    def _declared(self, word: str, given: Values | None, body: Frame) -> Value:
        found = body.declaration.members.get(word)
        if found:
            return self.resolve(found, given, body)
        return self._inherited(word, given, body)

    def _inherited(self, word: str, given: Values | None, body: Frame) -> Value:
        declaration = body.declaration
        for node in declaration.parsed.bases:
            base = self.within(declaration, self.evaluate, node, body)
            value: Value = self.within(declaration, attempt, self.member, base, word, given)
            if value is not UNKNOWN:
                return value
        raise CppError(f"'{word}' is not declared in {declaration.name}")

    def _operation(self, node: Operation, frame: Frame) -> Value:
        name, operands = node.operator, node.operands
        if name == "{}":
            return self.expanded(operands, frame)
        if name == "<<":
            return self._shift_chain(node, frame)
        if not operands or name in ("=", "+=", "..."):
            raise CppError(f"'{name}' is not evaluated here")
        first = self.evaluate(operands[0], frame)
        if name == "?":
            return self._conditional(first, operands[1], operands[2], frame)
        if name == "&&":
            return self._logical(first, operands[1], _FALSE, frame)
        if name == "||":
            return self._logical(first, _TRUE, operands[1], frame)
        others = self.expanded(operands[1:], frame)
        if name in standard.OPERATIONS:
            return standard.OPERATIONS[name](self, first, *others)
        return apply(name, first, *others)

    def _either(self, condition: Value, then: Node, otherwise: Node, frame: Frame) -> Value:
        """Evaluate the branch that a condition selects, or both if the condition is a symbol."""
        if isinstance(condition, Symbol):
            first = attempt(self.evaluate, then, frame)
            return choose(condition, first, attempt(self.evaluate, otherwise, frame))
        return self.evaluate(then if condition else otherwise, frame)

    def _logical(self, condition: Value, then: Node, otherwise: Node, frame: Frame) -> Value:
        value = self._either(condition, then, otherwise, frame)
        return bool(value) if is_number(value) else value

    def _conditional(self, condition: Value, then: Node, otherwise: Node, frame: Frame) -> Value:
        """Evaluate `?:`. A number gets the type that the two branches have in common."""
        value = self._either(condition, then, otherwise, frame)
        skipped = otherwise if condition else then
        if isinstance(condition, Symbol) or not is_number(value) or not has_no_effect(skipped):
            return value
        other = attempt(self.evaluate, skipped, frame)
        if is_number(other) and type(other) is not type(value):
            return COMMON_TYPES[type(value), type(other)].convert(value)
        return value

    def _shift_chain(self, node: Node, frame: Frame) -> Value:
        """Evaluate a chain of `<<` in a loop, since a stream's is too long to recurse through."""
        chain = []
        while is_operation(node, "<<"):
            node, right = node.operands
            chain.append(right)
        result = self.evaluate(node, frame)
        for right in reversed(chain):
            result = shift_left(result, self.tolerant(right, frame))
        return result


def _instantiate(template: Value, given: Values) -> Value:
    if not isinstance(template, TemplateName):
        raise CppError("template arguments follow a name that is no template")
    try:
        return template.instantiate(given)
    except _BUILTIN_ERRORS:
        raise CppError("a template is given arguments that it does not take") from None


def _is_usable(member: Declaration, owner: Frame, frame: Frame) -> bool:
    """Tell whether a name can mean this member.

    A constructor is no name for its class, and `using T = T<N>` means an outer `T`.
    """
    if member.name == owner.declaration.name:
        return False
    return member is not frame.declaration or member.kind == "function"


def _chooses_types(choice: Value) -> bool:
    while is_choice(choice):
        _, then, otherwise = choice.operands
        choice = otherwise if then is UNKNOWN else then
    return isinstance(choice, Type)
