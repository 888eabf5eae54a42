"""Name lookup in namespaces.

All files share one table of declarations. A declaration sees only the part of it that its own file
includes, so that its value can be memoized for every translation unit.

Some headers are not self-contained: they use a name that only the including unit declares. Such a
name is *borrowed* from the current unit. When a later unit lacks the lender, the values memoized in
the borrowing header are forgotten.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

from ck_explorer.cpp.declarations import Declaration, Source, declarations
from ck_explorer.cpp.errors import CppError

Builtin = TypeVar("Builtin")


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str


def _join(namespace: str, word: str) -> str:
    return f"{namespace}::{word}" if namespace else word


@cache
def _outward(namespace: str) -> tuple[str, ...]:
    """List a namespace and those around it: `a::b` gives `a::b`, `a` and the global one."""
    if not namespace:
        return ("",)
    return namespace, *_outward(namespace.rpartition("::")[0])


class Scopes(Generic[Builtin]):
    """The names of all sources. A lookup gives declarations, a `Namespace` or a built-in value."""

    def __init__(self) -> None:
        self.declared: dict[Source, list[Declaration]] = {}
        #: The declarations of each qualified name, in all sources.
        self.table: dict[str, list[Declaration]] = defaultdict(list)
        self._builtins: dict[str, Builtin] = {}
        # Hundreds of files declare `F16`. These two indexes find the few that are visible.
        self._declaring_bits: dict[str, int] = {}
        self._by_source: dict[tuple[str, int], list[Declaration]] = defaultdict(list)
        self._namespaces: set[str] = set()
        self._directives: dict[str, list[Declaration]] = defaultdict(list)
        # Each memoized result comes with the position after which it holds in its source.
        self._memo: dict[
            Source, dict[tuple[str, str, bool], tuple[list[Declaration] | Namespace | Builtin, int]]
        ] = defaultdict(dict)
        # The pairs of a borrowing source and its lender's bit.
        self._borrowed: set[tuple[Source, int]] = set()
        self._unit: Source | None = None
        self._unit_bits = 0
        self._met_later_declaration = False

    def define(self, builtins: Mapping[str, Builtin]) -> None:
        """Let values stand in for the declarations of these qualified names."""
        self._builtins.update(builtins)
        for name in builtins:
            self._namespaces.update(_outward(name.rpartition("::")[0]))

    def add(self, source: Source) -> None:
        self.declared[source] = list(declarations(source))
        for declaration in self.declared[source]:
            if declaration.kind == "namespace":
                self._namespaces.add(declaration.qualified)
            elif declaration.kind == "directive":
                self._directives[declaration.namespace].append(declaration)
            elif declaration.kind != "instantiation":
                name = declaration.qualified
                self.table[name].append(declaration)
                self._declaring_bits[name] = self._declaring_bits.get(name, 0) | source.bit
                self._by_source[name, source.bit.bit_length()].append(declaration)

    def enter(self, unit: Source) -> None:
        """Start on a translation unit, and forget the values that rest on another unit's names."""
        self._unit, self._unit_bits = unit, unit.visible
        borrowers = 0
        for source, lender in list(self._borrowed):
            if source.bit & unit.visible and not lender & unit.visible:
                self._borrowed.remove((source, lender))
                borrowers |= source.bit
        if not borrowers:
            return
        for source, declared in self.declared.items():
            if source.visible & borrowers:
                for declaration in declared:
                    declaration.cache.clear()

    def find(
        self, word: str, context: Declaration, namespace: str | None = None
    ) -> list[Declaration] | Namespace | Builtin:
        """Look up `word` from inside `context`, or `namespace::word` if a namespace is given."""
        source = context.source
        start = context.namespace if namespace is None else namespace
        key = word, start, namespace is None
        known = self._memo[source].get(key)
        if known is not None and known[1] < context.start:
            return known[0]

        places = _outward(context.namespace) if namespace is None else (namespace,)
        self._met_later_declaration = False
        own = self._search(word, places, context, source.visible)
        found = self._as_unit_sees(own, word, places, context)
        if own is not None and _depth(found) == _depth(own):
            if not self._met_later_declaration:
                self._memo[source][key] = own, _last_start(own, source)
            return own

        lender = found[0].source.bit if isinstance(found, list) else 0
        self._borrowed.add((source, lender))
        if found is not None:
            return found
        name = _join(namespace or "", word)
        if self._met_later_declaration:
            raise CppError(f"'{name}' is used before its declaration, or is a circular alias")
        raise CppError(f"'{name}' is not declared")

    def declarations_of(self, word: str, context: Declaration) -> list[Declaration]:
        """Look up a name that the source itself must declare."""
        found = self.find(word, context)
        if not isinstance(found, list):
            raise CppError(f"'{word}' is a namespace or a built-in name")
        return found

    def anywhere(self, word: str, context: Declaration) -> list[Declaration]:
        """Find the functions of this name that `context` sees, in whatever namespace."""
        visible = context.source.visible | self._unit_bits
        return [
            declaration
            for namespace in self._namespaces
            for declaration in self.table.get(_join(namespace, word), ())
            if declaration.kind == "function" and declaration.source.bit & visible
        ]

    def _as_unit_sees(
        self,
        own: list[Declaration] | Namespace | Builtin | None,
        word: str,
        places: tuple[str, ...],
        context: Declaration,
    ) -> list[Declaration] | Namespace | Builtin | None:
        """Repeat a lookup with the current unit's headers. `own` is what the file alone found."""
        source, unit = context.source, self._unit
        if own is None:
            return self._search(word, places, context, self._unit_bits)
        if unit is None or source is unit or _depth(own) >= len(places[0]):
            return own
        # A header that the unit includes earlier can hide a name of an outer namespace.
        with_all = self._search(word, places, context, source.visible | self._unit_bits)
        if _depth(with_all) <= _depth(own):
            return own
        return self._search(word, places, context, source.visible | unit.before(source))

    def _search(
        self, word: str, places: tuple[str, ...], context: Declaration, visible: int
    ) -> list[Declaration] | Namespace | Builtin | None:
        for place in places:
            found = self._inside(_join(place, word), context, visible)
            if found is not None:
                return found
            for directive in self._directives.get(place, ()):
                if not directive.source.bit & visible:
                    continue
                target = self._used_namespace(directive, place)
                if target is not None:
                    found = self._inside(_join(target, word), context, visible)
                    if found is not None:
                        return found
        return None

    def _used_namespace(self, directive: Declaration, place: str) -> str | None:
        """Resolve the name in a `using namespace` that stands in the namespace `place`."""
        for outer in _outward(place):
            target = _join(outer, directive.name.lstrip(":"))
            if target in self._namespaces:
                return target
        return None

    def _inside(
        self, name: str, context: Declaration, visible: int
    ) -> list[Declaration] | Namespace | Builtin | None:
        if name in self._builtins:
            return self._builtins[name]
        if name in self._namespaces:
            return Namespace(name)
        bits = self._declaring_bits.get(name, 0) & visible
        if not bits:
            return None
        seen = []
        while bits:
            lowest = bits & -bits
            seen += self._by_source[name, lowest.bit_length()]
            bits ^= lowest
        earlier = [declaration for declaration in seen if _precedes(declaration, context)]
        if len(earlier) < len(seen):
            self._met_later_declaration = True
        return earlier or None


def _depth(found: object) -> int:
    """Measure how far in a lookup's result is declared. An inner name hides an outer one."""
    return len(found[0].namespace) if isinstance(found, list) else 0


def _last_start(found: object, source: Source) -> int:
    """Return the position of the last found declaration that is in this source, or -1."""
    if not isinstance(found, list):
        return -1
    return max((one.start for one in found if one.source is source), default=-1)


def _precedes(declaration: Declaration, context: Declaration) -> bool:
    if declaration is context:
        return declaration.kind in ("class", "function")
    return declaration.source is not context.source or declaration.start < context.start
