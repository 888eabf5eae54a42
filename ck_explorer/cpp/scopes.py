"""Name lookup in namespaces.

All files share one table. What a declaration sees of it is what its own file includes, so that its
value holds for every translation unit.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from ck_explorer.cpp.declarations import Declaration, Source, declarations
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.values import Namespace, Value

_NOT_FOUND = None, float("inf")


def _join(namespace: str, word: str) -> str:
    return f"{namespace}::{word}" if namespace else word


@cache
def _outward(namespace: str) -> tuple[str, ...]:
    return (namespace, *_outward(namespace.rpartition("::")[0])) if namespace else ("",)


class Scopes:
    """A lookup gives a list of declarations, a `Namespace` or a built-in value."""

    def __init__(self) -> None:
        self.declared: dict[Source, list[Declaration]] = {}
        self.table: dict[str, list[Declaration]] = defaultdict(list)
        self._builtins: dict[str, Value] = {}
        # Hundreds of files declare `F16`: these find the few that are visible.
        self._holders: dict[str, int] = {}
        self._held: dict[tuple[str, int], list[Declaration]] = defaultdict(list)
        self._namespaces: set[str] = set()
        self._directives: dict[str, list[Declaration]] = defaultdict(list)
        self._found: dict[Source, dict[tuple[str, str, bool], Value]] = defaultdict(dict)
        self._borrowed: set[tuple[Source, int]] = set()
        self._root: Source | None = None
        self._unit = 0
        self._later = False

    def define(self, builtins: Mapping[str, Value]) -> None:
        """Let values stand in for the declarations of these qualified names."""
        self._builtins.update(builtins)
        self._namespaces.update(n for name in builtins for n in _outward(name.rpartition("::")[0]))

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
                self._holders[name] = self._holders.get(name, 0) | source.bit
                self._held[name, source.bit.bit_length()].append(declaration)

    def enter(self, unit: Source) -> None:
        """Forget what a header worked out from names that only an earlier unit lent it."""
        self._root, self._unit = unit, unit.visible
        stale = {
            (s, bit) for s, bit in self._borrowed if s.bit & self._unit and not bit & self._unit
        }
        self._borrowed -= stale
        if borrowers := sum({source.bit for source, _ in stale}):
            for source, declared in self.declared.items():
                if source.visible & borrowers:
                    for declaration in declared:
                        declaration.cache.clear()

    def find(self, word: str, context: Declaration, namespace: str | None = None) -> Value:
        """What `word` means in `context`, or `namespace::word` if a namespace is given."""
        source = context.source
        key = word, context.namespace if namespace is None else namespace, namespace is None
        found, declared_at = self._found[source].get(key, _NOT_FOUND)
        if declared_at < context.start:
            return found
        places = _outward(key[1]) if namespace is None else (namespace,)
        self._later = False
        own = found = self._search(word, places, context, source.visible)
        if own is None:
            found = self._search(word, places, context, self._unit)
        elif self._root and source is not self._root and _depth(own) < len(places[0]):
            # A header that an includer put earlier can hide a name of an outer namespace.
            visible = source.visible | self._unit
            if _depth(self._search(word, places, context, visible)) > _depth(own):
                visible = source.visible | self._root.before(source)
                found = self._search(word, places, context, visible)
        if own is not None and _depth(found) == _depth(own):
            if not self._later:
                here = (d.start for d in own if d.source is source) if type(own) is list else ()
                self._found[source][key] = own, max(here, default=-1)
            return own
        self._borrowed.add((source, found[0].source.bit if isinstance(found, list) else 0))
        if found is not None:
            return found
        name = _join(namespace or "", word)
        if self._later:
            raise CppError(f"'{name}' is used before its declaration, or is a circular alias")
        raise CppError(f"'{name}' is not declared")

    def anywhere(self, word: str, context: Declaration) -> list[Declaration]:
        """The functions of this name that `context` sees, in whatever namespace."""
        found = (d for place in self._namespaces for d in self.table.get(_join(place, word), ()))
        visible = context.source.visible | self._unit
        return [d for d in found if d.kind == "function" and d.source.bit & visible]

    def _search(
        self, word: str, places: tuple[str, ...], context: Declaration, visible: int
    ) -> Value:
        for place in places:
            found = self._inside(_join(place, word), context, visible)
            if found is not None:
                return found
            for directive in self._directives.get(place, ()):
                if directive.source.bit & visible:
                    targets = (
                        _join(outer, directive.name.lstrip(":")) for outer in _outward(place)
                    )
                    target = next((t for t in targets if t in self._namespaces), None)
                    found = target and self._inside(_join(target, word), context, visible)
                    if found is not None:
                        return found
        return None

    def _inside(self, name: str, context: Declaration, visible: int) -> Value:
        if name in self._builtins:
            return self._builtins[name]
        if name in self._namespaces:
            return Namespace(name)
        holders = self._holders.get(name, 0) & visible
        if not holders:
            return None
        seen = []
        while holders:
            bit = holders & -holders
            seen += self._held[name, bit.bit_length()]
            holders ^= bit
        earlier = [d for d in seen if _precedes(d, context)]
        self._later |= len(earlier) < len(seen)
        return earlier or None


def _depth(found: Value) -> int:
    """Larger for what is declared further in."""
    return len(found[0].namespace) if isinstance(found, list) else 0


def _precedes(declaration: Declaration, context: Declaration) -> bool:
    if declaration is context:
        return declaration.kind in ("class", "function")
    return declaration.source is not context.source or declaration.start < context.start
