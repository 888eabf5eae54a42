"""Evaluated C++ types to kernel classes, short spellings and a vocabulary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ck_explorer.catalog.build_facts import read_build_facts
from ck_explorer.catalog.facts import read_facts
from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError, LimitError
from ck_explorer.cpp.evaluator import Evaluator
from ck_explorer.cpp.standard import CONSTANT
from ck_explorer.cpp.symbols import UNKNOWN, Symbol, attempt, symbol
from ck_explorer.cpp.syntax import Name
from ck_explorer.cpp.values import Enumerator, Frame, Type, Value, force
from ck_explorer.reflect.formula import Formula, Step
from ck_explorer.reflect.kernel_class import BOOL, INT, TYPE, KernelClass, Parameter
from ck_explorer.reflect.spelling import SCALARS, Arg, compose
from ck_explorer.reflect.vocabulary import Vocabulary

_SHORT = {**SCALARS, "ck::Sequence": "Seq"}
_LONGEST_SPELLING = 20_000
#: Every plain class of these is kept, so that an edited instance can name it.
_KEPT_NAMESPACES = ("ck::tensor_layout::", "ck::tensor_operation::element_wise")


def _short(qualified: str) -> str:
    return _SHORT.get(qualified) or qualified.rpartition("::")[2]


class Spellings(dict[Value, Arg]):
    """The short spelling of each type and enumerator. Look nothing else up: `True == 1`."""

    def __missing__(self, value: Value) -> Arg:
        if isinstance(value, Enumerator):
            text = value.name
        elif not isinstance(value, Type):
            raise CppError("an argument is no type, number or enumerator")
        elif value.arguments is None:
            text = _short(value.name)
        elif value.name == "*":
            text = f"{self[value.arguments[0]]}*"
        else:
            text = compose(_short(value.name), self.of(value.arguments))
        if len(text) > _LONGEST_SPELLING:
            raise LimitError(f"an argument is longer than {_LONGEST_SPELLING:,} characters")
        self[value] = text
        return text

    def of(self, values: tuple[Value, ...]) -> tuple[Arg, ...]:
        return tuple([value if isinstance(value, int) else self[value] for value in values])


class ClassReader:
    """Reads each class when it is first met, while its translation unit is the open one."""

    def __init__(self, root: Path, evaluator: Evaluator) -> None:
        self.spellings = Spellings()
        self._root = root
        self._evaluator = evaluator
        self._classes: dict[tuple[str, str], KernelClass] = {}
        self._wrapped: dict[tuple[str, str], list[int]] = {}
        self._enums: dict[str, tuple[str, ...]] = {}

    def key(self, kernel: Type) -> tuple[str, str]:
        """What tells a class from all others. Two headers can use one name."""
        declaration = kernel.declaration
        assert declaration is not None
        key = kernel.name, declaration.source.file
        if key not in self._classes:
            self._classes[key] = self._read(declaration)
        if (wrapped := self._wrapped.get(key)) is None:
            parameters = enumerate(self._classes[key].names)
            wrapped = self._wrapped[key] = [
                i for i, name in parameters if name.startswith("Device")
            ]
        for index in wrapped:
            inner = (kernel.arguments or ())[index]
            if isinstance(inner, Type) and inner.declaration:
                self.key(inner)
        return key

    def _read(self, declaration: Declaration) -> KernelClass:
        evaluator, file = self._evaluator, declaration.source.file
        declared = declaration.parsed.template or ()
        if any(parameter.pack for parameter in declared):
            raise CppError(f"{declaration.name} takes a parameter pack")
        names = [p.name or f"Unnamed{index}" for index, p in enumerate(declared)]
        symbols = tuple(symbol("parameter", name) for name in names)
        frame = Frame(declaration, evaluator.bind(declaration, symbols))
        kinds = [self._kind(evaluator.parameter_type(declaration, p)) for p in declared]
        evaluator.symbolic, evaluator.steps = True, 0
        try:
            parameters = tuple(
                Parameter(
                    name,
                    kind,
                    p.default_text,
                    p.default and self._formula(attempt(evaluator.evaluate, p.default, frame)),
                )
                for name, kind, p in zip(names, kinds, declared, strict=True)
            )
            this = Type(declaration.qualified, symbols, declaration)
            name_format = self._formula(attempt(lambda: evaluator.member(this, "GetTypeString")()))
        finally:
            evaluator.symbolic = False
        where = self._root, declaration.name, file
        facts = read_facts(*where) | read_build_facts(*where)
        return KernelClass(
            declaration.qualified, file, parameters, name_format, facts, Vocabulary()
        )

    def _kind(self, kind: Value) -> str:
        if kind is None:
            return TYPE
        # A type that depends on other parameters is an `enable_if` of bool.
        if kind is UNKNOWN or kind.name == "bool":
            return BOOL
        if not kind.declaration:
            return INT
        self._enums[kind.name] = kind.declaration.enumerators
        return str(kind.name)

    def _formula(self, result: Value) -> Formula:
        steps: list[Step] = []
        positions: dict[Value, int] = {}

        def add(value: Value) -> int:
            value = force(value)
            if isinstance(value, Type) and value.name == CONSTANT and value.arguments:
                return add(value.arguments[-1])
            key = type(value), value
            if key not in positions:
                step: Value = value
                if isinstance(value, Symbol):
                    if value.operator in ("parameter", "hole", "holes"):
                        step = ("parameter", *value.operands)
                    else:
                        step = (value.operator, *map(add, value.operands))
                elif not isinstance(value, int | str):
                    step = attempt(self.spellings.__getitem__, value)
                positions[key] = len(steps)
                steps.append(("unknown",) if step is UNKNOWN else step)
            return positions[key]

        add(result)
        return Formula(tuple(steps))

    def finish(
        self, kernels: dict[tuple[str, str], list[Type]]
    ) -> dict[tuple[str, str], KernelClass]:
        """The classes, each with the vocabulary that all these instances add up to."""
        used = {key: self._words_by_parameter(rows) for key, rows in kernels.items()}
        counts = Counter(t.name for columns in used.values() for types in columns for t in types)
        known = self._kept_classes() | {name: None for name, _ in reversed(counts.most_common())}
        plain = (name for name in known if name not in _SHORT and name not in ("*", "ck::Tuple"))
        ordered = sorted(plain, key=lambda name: counts[name])
        words = {_short(name): name for name in ordered}
        table = self._evaluator.scopes.table
        headers = {name: table[name][-1].source.file for name in ordered if table.get(name)}
        vocabulary = Vocabulary(words, self._aliases(), dict(self._enums), headers)
        classes = {key: replace(c, vocabulary=vocabulary) for key, c in self._classes.items()}
        for key, columns in used.items():
            parameters = tuple(
                replace(p, words=_unusual(types, words))
                for p, types in zip(classes[key].parameters, columns, strict=True)
            )
            inner = {
                classes[wrapped].name: classes[wrapped]
                for types in columns
                for t in types
                if t.declaration and (wrapped := (t.name, t.declaration.source.file)) in classes
            }
            classes[key] = replace(classes[key], parameters=parameters, inner=inner)
        return classes

    def _words_by_parameter(self, rows: list[Type]) -> list[list[Type]]:
        columns = zip(*(row.arguments or () for row in rows), strict=True)
        return [list({t.name: t for t in _types_in(dict.fromkeys(c))}.values()) for c in columns]

    def _kept_classes(self) -> dict[str, None]:
        return {
            name: None
            for name, (first, *_) in self._evaluator.scopes.table.items()
            if first.kind == "class" and name.startswith(_KEPT_NAMESPACES)
        }

    def _aliases(self) -> dict[str, Arg]:
        """The library's names that mean one thing throughout, and are never a list's parameter."""
        meanings: dict[str, set[Arg]] = defaultdict(set)
        parameters: set[str] = set()
        for source, declarations in self._evaluator.scopes.declared.items():
            for declaration in declarations:
                if declaration.kind not in ("alias", "variable") or not declaration.cache:
                    continue
                parsed, value = declaration.parsed, declaration.cache.get(("value", None))
                if source.file.startswith("library/"):
                    parameters.update(p.name for p in parsed.template or ())
                if parsed.template and parsed.template[0].pack and isinstance(parsed.value, Name):
                    meanings[declaration.name].add(_short(f"ck::{parsed.value.word}"))
                elif value is not None and not getattr(value, "name", "").startswith("std::"):
                    spelled = attempt(partial(self.spellings.of, (value,)))
                    meanings[declaration.name].update(() if spelled is UNKNOWN else spelled)
        return {
            name: values.pop()
            for name, values in sorted(meanings.items())
            if len(values) == 1 and name not in parameters
        }


def _types_in(values: Iterable[Value]) -> Iterator[Type]:
    for value in values:
        if isinstance(value, Type):
            yield value
            yield from _types_in(value.arguments or ())


def _unusual(types: list[Type], words: dict[str, str]) -> dict[str, str]:
    return {_short(t.name): t.name for t in types if words.get(_short(t.name), t.name) != t.name}
