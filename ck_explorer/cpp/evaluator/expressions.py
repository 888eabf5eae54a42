"""Names and expressions to values."""

from functools import partial

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator import standard
from ck_explorer.cpp.evaluator.execution import Execution
from ck_explorer.cpp.evaluator.symbols import UNKNOWN, Symbol, apply, attempt, choose, each, write
from ck_explorer.cpp.evaluator.values import (
    Enumerator,
    Frame,
    Lazy,
    Namespace,
    Place,
    Template,
    Type,
    UnreadableRow,
    Value,
    force,
)
from ck_explorer.cpp.syntax import (
    GLOBAL,
    LOCAL_NAMESPACE,
    Call,
    Literal,
    Member,
    Name,
    Node,
    Operation,
)

_Given = tuple[Value, ...] | None


class Evaluator(Execution):
    """The compile-time evaluator of types, constants and `constexpr` functions."""

    def __init__(self) -> None:
        super().__init__()
        #: The call that the outermost function is in.
        self.site = 0
        self._enumerators: dict[tuple[str, str], Enumerator] = {}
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
            return node.value
        if isinstance(node, Call):
            if self.depth == 1:
                self.site = node.position
            target = self._callee(node.target, frame)
            arguments = self.expanded(node.arguments, frame) if node.arguments else ()
            if type(target) is Symbol:
                return each(target, partial(self._invoke, arguments))
            return self._invoke(arguments, target)
        if isinstance(node, Operation):
            return self._operation(node, frame)
        if isinstance(node, Member):
            given = self._given(node.name, frame)
            return self.member(self.evaluate(node.owner, frame), node.name.word, given)
        assert not isinstance(node, Name | Literal)
        return self.closure(node, frame)

    def construct(self, kind: Value, arguments: tuple[Value, ...]) -> Value:
        return standard.construct(kind, arguments) if isinstance(kind, Type) else kind

    def _callee(self, node: Node, frame: Frame) -> Value:
        try:
            return self.evaluate(node, frame)
        except CppError:
            # A symbol has no type, so argument-dependent lookup takes any function of the name.
            plain = isinstance(node, Name) and not node.qualifier and node.arguments is None
            if self.symbolic and isinstance(node, Name) and plain:
                found = self.scopes.anywhere(node.word, frame.declaration)
                if found:
                    return self.resolve(found, None)
            raise

    def _invoke(self, arguments: tuple[Value, ...], target: Value) -> Value:
        if isinstance(target, Template):
            target = target.instantiate(())
        if not callable(target):
            return self.construct(target, arguments)
        try:
            return target(*arguments)
        except (TypeError, AttributeError, IndexError, ValueError):
            raise CppError("a function is called with arguments that it does not take") from None

    def _given(self, node: Name, frame: Frame) -> _Given:
        return None if node.arguments is None else self.arguments(node.arguments, frame)

    def _name(self, node: Name, frame: Frame) -> Value:
        if node is GLOBAL:
            return Namespace("")
        word, outer = node.word, None
        if node.qualifier is None:
            if frame.outer or word in frame.names or LOCAL_NAMESPACE in frame.names:
                found, outer = self._unqualified(word, frame)
            else:
                found = self.scopes.find(word, frame.declaration)
        else:
            owner = self.evaluate(node.qualifier, frame)
            if not isinstance(owner, Namespace):
                return self.member(owner, word, self._given(node, frame))
            found = self.scopes.find(word, frame.declaration, owner.name)
        if found is standard.TUPLE and node.arguments is not None:
            return self._tuple(node.arguments, frame)
        return self.resolve(found, self._given(node, frame), outer)

    def _unqualified(self, word: str, frame: Frame) -> tuple[Value, Frame | None]:
        classes = []
        scope: Frame | None = frame
        while scope:
            if scope.names.get(word) is not None:
                return force(scope.names[word]), None
            if scope.declaration.kind == "class" and scope is not frame:
                classes.append(scope)
                found = scope.declaration.members.get(word, ())
                if found := [d for d in found if _is_usable(d, scope, frame)]:
                    return found, scope
            scope = scope.outer
        try:
            if local := frame.names.get(LOCAL_NAMESPACE):
                found = attempt(self.scopes.find, word, frame.declaration, local.name)
                if found is not UNKNOWN:
                    return found, None
            return self.scopes.find(word, frame.declaration), None
        except CppError:
            if not classes:
                raise
        return self._inherited(word, None, classes[0]), None

    def _tuple(self, rows: tuple[Node, ...], frame: Frame) -> Type:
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

    def resolve(self, found: Value, given: _Given, outer: Frame | None = None) -> Value:
        """The value of what a lookup found, with its template arguments if it has any."""
        if not isinstance(found, list):
            if given is None:
                return found
            if not isinstance(found, Template):
                raise CppError("template arguments follow a name that is no template")
            try:
                return found.instantiate(given)
            except (TypeError, AttributeError, IndexError, ValueError):
                raise CppError("a template is given arguments that it does not take") from None
        first: Declaration = found[0]
        if first.kind == "function":
            return partial(self.call, [d for d in found if d.kind == first.kind], given, outer)
        if first.kind == "enum":
            result = self.intern(first.qualified)
            result.declaration = next((d for d in found if d.body), first)
            return result
        if given is None and first.head > first.start:
            return Template(lambda values: self.resolve(found, values, outer))
        if first.kind == "class":
            return self.class_type(found, given, outer)
        if outer and given is None:
            looks, value = self.looks, self.within(first, self._definition, first, None, outer)
            if self.looks == looks and not isinstance(value, Template) and not callable(value):
                outer.names[first.name] = value
            return value
        if outer or self.symbolic:
            return self.within(first, self._definition, first, given, outer)
        key = "value", given
        return self.kept(first.cache, key, self.within, first, self._definition, first, given, None)

    def _definition(self, declaration: Declaration, given: _Given, outer: Frame | None) -> Value:
        """The value of an alias or a constant."""
        parsed = declaration.parsed
        if parsed.value is None:
            raise CppError(f"'{declaration.name}' has no constant value")
        if parsed.template is None:
            value = self.evaluate(parsed.value, Frame(declaration, {}, outer))
            return self.resolve(value, given)
        names = self.bind(declaration, self.complete(declaration, given or (), outer))
        return self.evaluate(parsed.value, Frame(declaration, names, outer))

    def member(self, owner: Value, word: str, given: _Given = None) -> Value:
        if isinstance(owner, Symbol) and owner.operator == "?" and _holds_types(owner):
            return each(owner, lambda option: self.member(option, word, given))
        if isinstance(owner, Type) and owner.declaration:
            if owner.declaration.kind == "enum":
                if word not in owner.declaration.enumerators:
                    raise CppError(f"'{word}' is not a value of {owner.declaration.name}")
                return self._enumerators.setdefault(
                    (owner.name, word), Enumerator(owner.name, word)
                )
            if owner.bodies and owner.bodies[0][0] is True and given is None:
                known = owner.bodies[0][1].names.get(word)
                if known is not None:
                    return force(known)
        for find in self.members:
            if (found := find(owner, word)) is not None:
                return self.resolve(found, given)
        if owner is UNKNOWN:
            return UNKNOWN
        if not isinstance(owner, Type) or not owner.declaration:
            raise CppError(f"there is no member '{word}' to evaluate")
        return self.first_that_holds(self.bodies(owner), partial(self._declared, word, given))

    def _declared(self, word: str, given: _Given, body: Frame) -> Value:
        if found := body.declaration.members.get(word):
            return self.resolve(found, given, body)
        return self._inherited(word, given, body)

    def _inherited(self, word: str, given: _Given, body: Frame) -> Value:
        declaration = body.declaration
        for node in declaration.parsed.bases:
            base = self.within(declaration, self.evaluate, node, body)
            value = self.within(declaration, attempt, self.member, base, word, given)
            if value is not UNKNOWN:
                return value
        raise CppError(f"'{word}' is not declared in {declaration.name}")

    def _operation(self, node: Operation, frame: Frame) -> Value:
        name, operands = node.operator, node.operands
        if name == "{}":
            return self.expanded(operands, frame)
        if name == "<<":
            return self._shift(node, frame)
        if not operands or name in ("=", "+=", "..."):
            raise CppError(f"'{name}' is not evaluated here")
        first = self.evaluate(operands[0], frame)
        if name in ("?", "&&", "||"):
            options = {
                "?": operands[1:],
                "&&": (operands[1], Literal(False)),
                "||": (Literal(True), operands[1]),
            }[name]
            if isinstance(first, Symbol):
                return choose(first, *(attempt(self.evaluate, o, frame) for o in options))
            value = self.evaluate(options[0 if first else 1], frame)
            return bool(value) if name != "?" and isinstance(value, int) else value
        if name in standard.OPERATIONS:
            return standard.OPERATIONS[name](self, first, *self.expanded(operands[1:], frame))
        return apply(name, first, *self.expanded(operands[1:], frame))

    def _shift(self, node: Node, frame: Frame) -> Value:
        """A chain of `<<`, in a loop, since a stream's is longer than recursion should be."""
        chain = []
        while isinstance(node, Operation) and node.operator == "<<":
            node, right = node.operands
            chain.append(right)
        result = self.evaluate(node, frame)
        for right in reversed(chain):
            value = self.tolerant(right, frame)
            result = write(result, value) or apply("<<", result, value)
        return result


def _is_usable(member: Declaration, owner: Frame, frame: Frame) -> bool:
    """A constructor is no name for its class, and `using T = T<N>` means an outer `T`."""
    if member.name == owner.declaration.name:
        return False
    return member is not frame.declaration or member.kind == "function"


def _holds_types(choice: Value) -> bool:
    while isinstance(choice, Symbol) and choice.operator == "?":
        choice = choice.operands[2 if choice.operands[1] is UNKNOWN else 1]
    return isinstance(choice, Type)
