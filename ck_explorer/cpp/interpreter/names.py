"""Names, template arguments and packs, compiled to Python closures that take a frame."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NoReturn

from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Namespace
from ck_explorer.cpp.interpreter.classes import ClassType, Field
from ck_explorer.cpp.interpreter.containers import Pointer
from ck_explorer.cpp.interpreter.templates import Scope
from ck_explorer.cpp.interpreter.values import Code, Frame, Pack, Value, checked_length, in_earnest
from ck_explorer.cpp.syntax import (
    ANY_WORD,
    GLOBAL,
    LOCAL_NAMESPACE,
    Name,
    Node,
    Operation,
    free_words,
)

#: Gives the container and the key of something that can be assigned to.
Place = Callable[[Frame], tuple[Value, Value]]


@dataclass(frozen=True, slots=True)
class Local:
    """A name that a function declares. One that is the same in every call has no slot."""

    read: Code
    slot: int | None = None
    place: Place | None = None


def failing(reason: str) -> Callable[[Frame], NoReturn]:
    def fail(_: Frame) -> NoReturn:
        raise CppError(reason)

    return fail


def _this(f: Frame) -> Value:
    if f[1] is None:
        raise CppError("a field is used with no object")
    return f[1]


class NameCompiler(ABC):
    """One function's names. A call of a name in `ignored` is that value, and runs nothing."""

    def __init__(self, ignored: Mapping[str, Value]) -> None:
        self.ignored = ignored
        self.locals: ChainMap[str, Local] = ChainMap()
        self.size = 2
        self.compiled: dict[Node, Code] = {}

    @abstractmethod
    def compile(self, node: Node) -> Code: ...

    def declare(self, word: str) -> int:
        """The slot of a new variable."""
        slot, self.size = self.size, self.size + 1
        self.locals[word] = Local(itemgetter(slot), slot, lambda f: (f, slot))
        return slot

    def is_fixed(self, node: Node) -> bool:
        """Whether a constant expression is the same in every call of one instantiation."""
        words = free_words(node)
        return ANY_WORD not in words and not any(map(self._has_slot, words))

    def _has_slot(self, word: str) -> bool:
        return word in self.locals and self.locals[word].slot is not None

    def once(self, node: Node, code: Code) -> Code:
        """The code of a constant expression, which keeps its value in the scope if it can."""
        if not self.is_fixed(node):
            return code

        def run(f: Frame) -> Value:
            value = f[0].get(run)
            if value is None:
                value = f[0][run] = in_earnest(code, f)
            return value

        return run

    def name(self, node: Name) -> Code:
        word = node.word
        if node is GLOBAL:
            return lambda _: Namespace("")
        if word == "conditional_t" and node.arguments and len(node.arguments) == 3:
            # Only the chosen type is worked out, since each may take a whole kernel's arguments.
            test, then, otherwise = map(self.compile, node.arguments)
            return self.once(node, lambda f: then(f) if test(f) else otherwise(f))
        if node.qualifier is None:
            found = self._unqualified(word)
            return (
                found
                if node.arguments is None
                else self.once(node, self.with_arguments(node, found))
            )
        owner = self.compile(node.qualifier)
        member = self.with_arguments(node, lambda f: f[0].machine.qualified(owner(f), word, f[0]))
        member = self.once(node, member)
        return lambda f: _this(f)[word] if type(value := member(f)) is Field else value

    def _unqualified(self, word: str) -> Code:
        if word in self.locals:
            return self.locals[word].read
        if word == "this":
            return lambda f: Pointer(f, 1)

        def run(f: Frame) -> Value:
            value = f[0][word]
            return _this(f)[word] if type(value) is Field else value

        for names in self.locals.maps:
            if LOCAL_NAMESPACE in names:
                run = _or_within(run, names[LOCAL_NAMESPACE].read, word)  # type: ignore[assignment]
        return run

    def variable_place(self, node: Name) -> Place | None:
        word = node.word
        if node.qualifier is None and word in self.locals:
            return self.locals[word].place
        if node.arguments is not None:
            return None

        def field(f: Frame) -> tuple[Value, Value]:
            if type(_this(f).type.member(word)) is not Field:
                raise CppError(f"a change of the static '{word}' is not evaluated")
            return f[1], word

        # What is assigned to `std::ignore` goes nowhere.
        return (lambda _: ([False], 0)) if word == "ignore" else field

    def template_arguments(self, node: Name) -> Code:
        values = self.values(node.arguments or ())
        return self.once(Operation("{}", node.arguments or ()), lambda f: tuple(values(f)))

    def with_arguments(self, node: Name, template: Code) -> Code:
        if node.arguments is None:
            return template
        values = self.values(node.arguments)

        def run(f: Frame) -> Value:
            found = template(f)
            # Inside a class template, its bare name is the class.
            found = found.template if type(found) is ClassType else found
            return found.instantiate(tuple(values(f)))

        return run

    def values(self, nodes: tuple[Node, ...]) -> Callable[[Frame], list[Value]]:
        """The code of a list of arguments, which may expand packs."""
        patterns = [
            node.operands[0] if isinstance(node, Operation) and node.operator == "..." else None
            for node in nodes
        ]
        if any(patterns):
            parts = [
                self._expansion(pattern) if pattern else self.values((node,))
                for node, pattern in zip(nodes, patterns, strict=True)
            ]
            return lambda f: [value for part in parts for value in part(f)]
        codes = [self.compile(node) for node in nodes]
        if len(codes) == 1:
            (only,) = codes
            return lambda f: [only(f)]
        if len(codes) == 2:
            first, second = codes
            return lambda f: [first(f), second(f)]
        if len(codes) == 3:
            first, second, third = codes
            return lambda f: [first(f), second(f), third(f)]
        return (lambda f: [code(f) for code in codes]) if codes else lambda _: []

    def _expansion(self, pattern: Node) -> Callable[[Frame], list[Value]]:
        code, words = self.compile(pattern), free_words(pattern)
        slots = [self.locals[word].slot for word in words if self._has_slot(word)]
        others = [word for word in words if word not in self.locals]

        def run(f: Frame) -> list[Value]:
            scope = f[0]
            own = {slot: f[slot] for slot in slots if slot and type(f[slot]) is Pack}
            outer = {word: pack for word in others if (pack := scope.pack(word)) is not None}
            lengths = [len(pack) for pack in (*own.values(), *outer.values())]
            values = []
            try:
                # With no pack, it is the first value of a fold.
                for index in range(checked_length(min(lengths, default=1))):
                    f[0] = Scope(scope.machine, scope.declaration, scope)
                    f[0].update({word: pack[index] for word, pack in outer.items()})
                    for slot, pack in own.items():
                        f[slot] = pack[index]
                    values.append(code(f))
            finally:
                f[0] = scope
                for slot, pack in own.items():
                    f[slot] = pack
            return values

        return run


def _or_within(usual: Code, namespace: Code, word: str) -> Code:
    """A name after a `using namespace` in a function."""

    def run(f: Frame) -> Value:
        try:
            return usual(f)
        except CppError:
            return f[0].machine.qualified(namespace(f), word, f[0])

    return run
