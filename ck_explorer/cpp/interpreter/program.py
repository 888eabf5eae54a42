"""A set of headers that can be run: the interpreter's entry point, and its name lookup."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files as package_files

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.interpreter import library
from ck_explorer.cpp.interpreter.classes import ClassType, EnumType
from ck_explorer.cpp.interpreter.functions import Overloads, run_body
from ck_explorer.cpp.interpreter.statements import Compiler, located
from ck_explorer.cpp.interpreter.templates import (
    Body,
    Runtime,
    Scope,
    Specializations,
    bind,
    new_frame,
)
from ck_explorer.cpp.interpreter.values import (
    BUILTIN_ERRORS,
    RUN,
    RunState,
    Template,
    Type,
    Value,
    Values,
    expect,
    fully_evaluated,
)
from ck_explorer.cpp.parser import Parser
from ck_explorer.cpp.preprocessor import Preprocessor
from ck_explorer.cpp.scopes import Namespace, Scopes
from ck_explorer.cpp.syntax import Name, Node

_LIBRARY = "library.hpp"
_MOST_RESULTS = 20_000


class Program(Runtime):
    """Headers in memory, by their paths. The code that it runs can reach nothing else.

    `builtins` stand in for the declarations of their qualified names, and a call of a name in
    `ignored` is that value.

    >>> program = Program({"a.hpp": "int square(int n) { return n * n; }"})
    >>> with program.running(["a.hpp"]) as scope:
    ...     program.read("square(50000)", scope)
    -1794967296
    """

    def __init__(
        self,
        files: Mapping[str, str],
        include_folders: tuple[str, ...] = (),
        defines: Mapping[str, str] | None = None,
        builtins: Mapping[str, Value] | None = None,
        ignored: Mapping[str, Value] | None = None,
    ) -> None:
        super().__init__()
        own = package_files(__package__).joinpath(_LIBRARY).read_text(encoding="utf-8")
        self._files = {**files, _LIBRARY: own}
        self._names: Scopes[Value] = Scopes()
        self._preprocessor = Preprocessor(
            self._files, include_folders, defines or {}, self._names.add
        )
        self._names.define(library.builtins() | dict(builtins or {}))
        self._ignored = library.IGNORED | dict(ignored or {})
        self._units: dict[tuple[str, ...], Scope] = {}
        self._bodies: dict[Declaration | Node, Body] = {}
        self._defined: dict[tuple[Declaration, ...], Value] = {}

    @contextmanager
    def running(self, headers: Sequence[str]) -> Iterator[Scope]:
        """Open one bounded run, in the global scope of a unit that includes the headers.

        Whatever cannot be run raises `CppError`, with its place.
        """
        token = RUN.set(RunState())
        if len(self.results) > _MOST_RESULTS:
            self.results.clear()
        try:
            scope = self._unit(tuple(headers))
            self._names.enter(scope.declaration.source)
            yield scope
        except RecursionError:
            raise LimitError("the code nests too deeply") from None
        except BUILTIN_ERRORS as error:
            raise CppError("an operation on these values is not evaluated") from error
        finally:
            RUN.reset(token)

    def _unit(self, headers: tuple[str, ...]) -> Scope:
        if headers not in self._units:
            file = f"unit {len(self._files)}"
            self._files[file] = "".join(f'#include "{each}"\n' for each in (_LIBRARY, *headers))
            source = self._preprocessor.read(file)
            self._units[headers] = Scope(self, Declaration("unit", "", "", source, 0, 0, 0), None)
        return self._units[headers]

    def read(self, text: str, scope: Scope) -> Value:
        """Evaluate the text of an expression or a type."""
        key = "text", text
        if key not in scope:
            parser = Parser(text)
            node = parser.expression()
            parser.expect("", "the end of the text")
            scope[key] = Compiler(scope.declaration, self._ignored).expression(node)
        body = expect(scope[key], Body)
        return body.code(new_frame(scope, None, body.slots))

    def evaluate(self, node: Node, scope: Scope, this: Value = None) -> Value:
        try:
            body = self._bodies.get(node)
            if body is None:
                body = Compiler(scope.declaration, self._ignored).expression(node)
                self._bodies[node] = body
            return body.code(new_frame(scope, this, body.slots))
        except (CppError, *BUILTIN_ERRORS) as error:
            position = getattr(node, "position", None)
            raise located(error, scope.declaration, position) from error.__cause__ or error

    def body(self, function: Declaration) -> Body:
        if function not in self._bodies:
            self._bodies[function] = Compiler(function, self._ignored).function()
        return self._bodies[function]

    def lookup(self, word: str, scope: Scope) -> Value:
        classes: list[ClassType] = []
        inner: Scope | None = scope
        outermost, value = scope, None
        while inner is not None and value is None:
            value, outermost = inner.get(word), inner
            owner = inner.owner
            if value is None and isinstance(owner, ClassType):
                classes.append(owner)
                value = owner.own(word)
                if value is None and _has_plain_base(inner.declaration):
                    value = owner.inherited(word)
            inner = inner.outer
        if value is None:
            value = self._outside(word, outermost.declaration, classes)
        if not any(owner.is_defining(word) for owner in classes):
            scope[word] = value
        return value

    def _outside(self, word: str, context: Declaration, classes: list[ClassType]) -> Value:
        """Look up a name that no enclosing function or class declares."""
        try:
            found = self._names.find(word, context)
        except CppError:
            for owner in classes:
                if (value := owner.inherited(word)) is not None:
                    return value
            # The arguments may lead to a function of any namespace.
            found = self._names.anywhere(word, context)
            if not found:
                with suppress(CppError):
                    return self._meaning(self._names.find(word, context, "std"))
                raise
        return self._meaning(found)

    def qualified(self, owner: Value, word: str, scope: Scope) -> Value:
        if type(owner) is not Namespace:
            return expect(owner, Type).member(word)
        while scope.outer is not None:
            scope = scope.outer
        return self._meaning(self._names.find(word, scope.declaration, owner.name))

    def _meaning(self, found: Value) -> Value:
        if type(found) is not list:
            return found
        key = tuple(found) if found[0].kind == "function" else (found[0],)
        if key not in self._defined:
            self._defined[key] = self.define(found, None)
        return self._defined[key]

    def declared(self, name: str, scope: Scope) -> Value:
        """Return what the source declares under a name, even if a built-in stands in for it."""
        visible = scope.declaration.source.visible
        found = [each for each in self._names.table.get(name, ()) if each.source.bit & visible]
        return self._meaning(found) if found else None

    def replace(self, builtins: Mapping[str, Value]) -> None:
        """Change built-ins that no code has looked up yet."""
        self._names.define(builtins)

    def define(self, found: list[Declaration], outer: Scope | None) -> Value:
        if any(each.kind == "function" for each in found):
            return self._overloads(found, outer)
        first = found[0]
        if first.kind == "enum":
            return EnumType(self, next((each for each in found if each.body), first), outer)
        if first.kind == "enumerator":
            return EnumType(self, first, outer).member(first.name)
        siblings = found if outer is not None else self._names.table[first.qualified]
        # A specialization can be in any header that includes the first declaration.
        kin = [each for each in siblings if each.kind == first.kind]
        kin = [each for each in kin if each in found or each.source.visible & first.source.bit]
        if first.kind == "class":
            return self._class(first, kin, outer)
        if not first.is_template:
            return self._constant(Scope(self, first, outer))
        special = [each for each in kin if each.parsed.pattern is not None]
        chooser = Specializations(self, first, outer)

        def instantiate(*given: Value) -> Value:
            scope = Scope(self, first, outer)
            chosen = chooser.choose(special, bind(scope, given))
            return self._constant(scope if chosen is None else chosen)

        return Template(instantiate)

    def _overloads(self, found: list[Declaration], outer: Scope | None) -> Overloads:
        functions = [(each, outer) for each in found if each.kind == "function"]
        for each in found:
            if each.kind == "alias":  # as `using Base::name`
                functions += expect(self._constant(Scope(self, each, outer)), Overloads).found
        return Overloads(self, functions)

    def _constant(self, scope: Scope) -> Value:
        """Evaluate an alias or a constant."""
        declaration = scope.declaration
        kind, node = declaration.parsed.type, declaration.parsed.value

        def compute() -> Value:
            if kind is None:
                return None if node is None else self.evaluate(node, scope)
            if node is None:
                return self.evaluate_type(kind, scope).construct(())
            return self.evaluate_type(kind, scope).convert(self.evaluate(node, scope))

        frame = new_frame(scope, None, ())
        return run_body(declaration.name, lambda _: fully_evaluated(compute), frame)

    def _class(self, first: Declaration, kin: list[Declaration], outer: Scope | None) -> Value:
        primaries = [each for each in kin if each.parsed.pattern is None] or [first]
        definition = next((each for each in primaries if each.body), primaries[0])
        if not definition.is_template:
            return ClassType(Scope(self, definition, outer), None, lambda: None)
        special = [each for each in kin if each.parsed.pattern is not None and each.body]
        chooser = Specializations(self, primaries[0], outer)

        def instantiate(*given: Value) -> ClassType:
            values: Values = given
            if definition is not primaries[0]:
                values = bind(Scope(self, primaries[0], outer), given)  # It has the defaults.
            scope = Scope(self, definition, outer)
            values = bind(scope, values)
            made = ClassType(scope, values, partial(chooser.choose, special, values))
            made.template = template
            return made

        template = Template(instantiate)
        return template


def _has_plain_base(declaration: Declaration) -> bool:
    """Tell whether a class has a base with no template arguments. C++ searches only those."""
    bases = declaration.parsed.bases
    return any(isinstance(base, Name) and base.arguments is None for base in bases)
