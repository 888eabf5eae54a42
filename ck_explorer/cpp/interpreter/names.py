"""Names, template arguments and packs, compiled to Python closures that take a frame."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NoReturn, cast

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.interpreter.classes import ClassType, DataMember, Object
from ck_explorer.cpp.interpreter.containers import Location, Pointer
from ck_explorer.cpp.interpreter.functions import Overloads
from ck_explorer.cpp.interpreter.templates import Code, Frame, ListCode, Scope, TypeCode
from ck_explorer.cpp.interpreter.values import (
    Pack,
    Template,
    Value,
    Values,
    checked_length,
    expect,
    fully_evaluated,
)
from ck_explorer.cpp.scopes import Namespace
from ck_explorer.cpp.syntax import (
    ANY_WORD,
    GLOBAL,
    LOCAL_NAMESPACE,
    Name,
    Node,
    Operation,
    free_words,
    is_operation,
)

#: The code of something that can be assigned to.
LocationCode = Callable[[Frame], Location]


@dataclass(frozen=True, slots=True)
class Local:
    """A name that a function declares. One that is the same in every call has no slot."""

    read: Code
    slot: int | None = None
    location: LocationCode | None = None


def failing(reason: str) -> Callable[[Frame], NoReturn]:
    """Compile something that is an error only if it is reached."""

    def fail(_: Frame) -> NoReturn:
        raise CppError(reason)

    return fail


def instantiate(template: Value, given: Values) -> Value:
    """Give template arguments to a template, or to the functions of one name."""
    if type(template) is ClassType:
        # Inside a class template, its bare name is the class.
        template = template.template
    if type(template) is Overloads:
        return template.instantiate(given)
    return expect(template, Template).instantiate(given)


def _this(f: Frame) -> Object:
    this = f.this
    if type(this) is not Object:
        raise CppError("a field is used with no object")
    return this


class NameCompiler(ABC):
    """Compiles one function's names. A call of a name in `ignored` just gives that value."""

    def __init__(self, ignored: Mapping[str, Value]) -> None:
        self.ignored = ignored
        self.locals: ChainMap[str, Local] = ChainMap()
        #: The number of slots that the frame needs so far.
        self.size = 0
        self.compiled: dict[Node, Code] = {}

    @abstractmethod
    def compile(self, node: Node) -> Code: ...

    def compile_type(self, node: Node) -> TypeCode:
        return cast(TypeCode, self.compile(node))

    def declare(self, word: str) -> int:
        """Declare a variable, and return its slot."""
        slot = self.size
        self.size += 1
        self.locals[word] = Local(itemgetter(slot), slot, lambda f: (f, slot))
        return slot

    def is_fixed(self, node: Node) -> bool:
        """Tell whether a constant expression is the same in every call of one instantiation."""
        words = free_words(node)
        return ANY_WORD not in words and all(self._slot(word) is None for word in words)

    def _slot(self, word: str) -> int | None:
        return self.locals[word].slot if word in self.locals else None

    def once(self, node: Node, code: Code) -> Code:
        """Make a constant expression keep its value in the scope, if it is fixed."""
        if not self.is_fixed(node):
            return code

        def run(f: Frame) -> Value:
            value = f.scope.get(run)
            if value is None:
                value = f.scope[run] = fully_evaluated(code, f)
            return value

        return run

    def name(self, node: Name) -> Code:
        word = node.word
        if node is GLOBAL:
            return lambda _: Namespace("")
        if word == "conditional_t" and node.arguments and len(node.arguments) == 3:
            # Only the chosen type is evaluated, since each may take a whole kernel's arguments.
            test, then, otherwise = map(self.compile, node.arguments)
            return self.once(node, lambda f: then(f) if test(f) else otherwise(f))
        if node.qualifier is not None:
            return self._qualified(node, self.compile(node.qualifier))
        if node.arguments is None:
            return self._unqualified(word)
        return self.once(node, self.with_arguments(node, self._unqualified(word)))

    def _qualified(self, node: Name, owner: Code) -> Code:
        word = node.word

        def look_up(f: Frame) -> Value:
            return f.scope.runtime.qualified(owner(f), word, f.scope)

        member = self.once(node, self.with_arguments(node, look_up))

        def run(f: Frame) -> Value:
            value = member(f)
            return _this(f)[word] if type(value) is DataMember else value

        return run

    def _unqualified(self, word: str) -> Code:
        if word in self.locals:
            return self.locals[word].read
        if word == "this":
            return lambda f: Pointer([f.this], 0)

        def run(f: Frame) -> Value:
            value = f.scope[word]
            return _this(f)[word] if type(value) is DataMember else value

        code: Code = run
        for names in self.locals.maps:
            if LOCAL_NAMESPACE in names:
                code = _or_in_namespace(code, names[LOCAL_NAMESPACE].read, word)
        return code

    def variable_location(self, node: Name) -> LocationCode | None:
        word = node.word
        if node.qualifier is None and word in self.locals:
            return self.locals[word].location
        if node.arguments is not None:
            return None
        if word == "ignore":  # What is assigned to `std::ignore` goes nowhere.
            return lambda _: ([False], 0)

        def field(f: Frame) -> Location:
            this = _this(f)
            if type(this.type.member(word)) is not DataMember:
                raise CppError(f"a change of the static '{word}' is not evaluated")
            return this, word

        return field

    def template_arguments(self, nodes: tuple[Node, ...]) -> Callable[[Frame], Values]:
        values = self.values(nodes)
        code = self.once(Operation("{}", nodes), lambda f: tuple(values(f)))
        return cast("Callable[[Frame], Values]", code)

    def with_arguments(self, node: Name, template: Code) -> Code:
        """Instantiate what a name gives, if the name has template arguments."""
        if node.arguments is None:
            return template
        values = self.values(node.arguments)
        return lambda f: instantiate(template(f), tuple(values(f)))

    def values(self, nodes: tuple[Node, ...]) -> ListCode:
        """Compile a list of arguments, which may expand packs."""
        if any(is_operation(node, "...") for node in nodes):
            parts = [
                self._expansion(n.operands[0]) if is_operation(n, "...") else self.values((n,))
                for n in nodes
            ]
            return lambda f: [value for part in parts for value in part(f)]
        codes = [self.compile(node) for node in nodes]
        # Short lists are written out, since they are most of what runs.
        match codes:
            case []:
                return lambda _: []
            case [only]:
                return lambda f: [only(f)]
            case [first, second]:
                return lambda f: [first(f), second(f)]
            case [first, second, third]:
                return lambda f: [first(f), second(f), third(f)]
        return lambda f: [code(f) for code in codes]

    def _expansion(self, pattern: Node) -> ListCode:
        """Compile `pattern...`: it runs once for each entry, with the packs' names bound to it."""
        code, words = self.compile(pattern), free_words(pattern)
        slots = [slot for slot in map(self._slot, words) if slot is not None]
        others = [word for word in words if word not in self.locals]

        def run(f: Frame) -> list[Value]:
            scope = f.scope
            in_slots = {slot: pack for slot in slots if type(pack := f[slot]) is Pack}
            in_scope = {word: pack for word in others if (pack := scope.pack(word)) is not None}
            lengths = [len(pack) for pack in (*in_slots.values(), *in_scope.values())]
            values = []
            try:
                # A pattern with no pack is the first value of a fold, and runs once.
                for index in range(checked_length(min(lengths, default=1))):
                    f.scope = Scope(scope.runtime, scope.declaration, scope)
                    f.scope.update({word: pack[index] for word, pack in in_scope.items()})
                    for slot, pack in in_slots.items():
                        f[slot] = pack[index]
                    values.append(code(f))
            finally:
                f.scope = scope
                for slot, pack in in_slots.items():
                    f[slot] = pack
            return values

        return run


def _or_in_namespace(usual: Code, namespace: Code, word: str) -> Code:
    """Compile a name that follows a `using namespace` in a function."""

    def run(f: Frame) -> Value:
        try:
            return usual(f)
        except CppError:
            return f.scope.runtime.qualified(namespace(f), word, f.scope)

    return run
