"""The kernel classes of a scan and their vocabulary, from evaluated C++ types.

A class is evaluated once, with a symbol for each template parameter. What comes out for a default
argument or for `GetTypeString()` is then a formula, which holds for all its instances. The
vocabulary has what is needed to write and read an instance's C++: the qualified name and header of
each type in an argument, the enums, and the aliases, such as `F16`, that always mean one thing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ck_explorer.cpp.declarations import Declaration
from ck_explorer.cpp.errors import CppError
from ck_explorer.cpp.evaluator.symbols import attempt, symbol
from ck_explorer.cpp.evaluator.values import Frame, Type, Value
from ck_explorer.cpp.syntax import Name
from ck_explorer.reflect.kernel_class import KernelClass, Parameter
from ck_explorer.reflect.spelling import SCALARS, Arg, Vocabulary, short_name
from ck_explorer.scanner.formulas import Spellings
from ck_explorer.scanner.registrations import Program
from ck_explorer.scanner.revisions import RevisionComparison
from ck_explorer.scanner.wiring import WiringReader

#: A class's qualified name and its header. Two headers can use one name.
Key = tuple[str, str]
#: Every plain class of these is kept, so that an edited instance can name it.
_KEPT_NAMESPACES = ("ck::tensor_layout::", "ck::tensor_operation::element_wise")
#: An alias such as `ADataType` names a role, and each file gives it a value of its own. It stays
#: out of the vocabulary, even if the whole library happens to agree on it.
_PLACEHOLDER = re.compile(r"(?:Data(?:Type)?|Layout|ElementOp|Spec|PerBlock|BlockSize)$")


@dataclass(frozen=True)
class ClassFindings:
    """What one process of a scan has learnt of the classes, as plain data.

    Each process reads a share of the files. `merge` then joins their findings, as the vocabulary
    depends on all of them.
    """

    #: The classes, as yet without a vocabulary.
    classes: dict[Key, KernelClass]
    #: For each parameter of each class, the qualified names in its arguments.
    argument_names: dict[Key, list[set[str]]]
    #: The header that defines each qualified name.
    headers: dict[str, str]
    enums: dict[str, tuple[str, ...]]
    #: All the values that each alias has had.
    alias_values: dict[str, set[Arg]]
    #: The names of the template parameters of the library's instance lists.
    list_parameters: set[str]


class ClassReader:
    """Reads each class when it is first met, while its translation unit is the open one."""

    def __init__(self, root: Path, program: Program) -> None:
        self.spellings = Spellings()
        self._evaluator = program.evaluator
        self._comparison = RevisionComparison(root, program.defines)
        self._wiring = WiringReader(program, self.spellings, self._comparison)
        self._classes: dict[Key, KernelClass] = {}
        #: For each class, the positions of the parameters that take another kernel.
        self._wrapped: dict[Key, list[int]] = {}

    def key(self, kernel: Type) -> Key:
        """Return the key of a kernel's class, and read that class if it is new."""
        declaration = kernel.declaration
        assert declaration is not None
        key = kernel.name, declaration.source.file
        if key not in self._classes:
            self._classes[key] = found = self._read(declaration)
            self._wrapped[key] = [
                index for index, name in enumerate(found.names) if name.startswith("Device")
            ]
        for index in self._wrapped[key]:
            inner = (kernel.arguments or ())[index]
            if isinstance(inner, Type) and inner.declaration:
                self.key(inner)
        return key

    def _read(self, declaration: Declaration) -> KernelClass:
        """Evaluate a class with a symbol for each parameter, which gives its formulas."""
        evaluator, file = self._evaluator, declaration.source.file
        declared = declaration.parsed.template or ()
        if any(parameter.pack for parameter in declared):
            raise CppError(f"{declaration.name} takes a parameter pack")
        names = [one.name or f"Unnamed{index}" for index, one in enumerate(declared)]
        symbols = tuple(symbol("parameter", name) for name in names)
        this = Type(declaration.qualified, symbols, declaration)
        frame = Frame(declaration, evaluator.bind(declaration, symbols))
        kinds = [
            self.spellings.kind(evaluator.parameter_type(declaration, one)) for one in declared
        ]
        formula = self.spellings.formula
        evaluator.symbolic = True
        evaluator.steps = 0
        try:
            parameters = []
            for name, kind, one in zip(names, kinds, declared, strict=True):
                default = formula(evaluator.tolerant(one.default, frame)) if one.default else None
                parameters.append(Parameter(name, kind, one.default_text, default))
            name_format = formula(attempt(evaluator.call_member, this, "GetTypeString"))
        finally:
            evaluator.symbolic = False
        found = KernelClass(
            declaration.qualified, file, tuple(parameters), name_format, {}, Vocabulary()
        )
        launched = self._wiring.launched(found, Type(this.name, symbols, declaration))
        return self._comparison.with_revision(replace(found, launched=launched), declaration.source)

    def findings(self, kernels: dict[Key, list[Type]], others: Iterable[str] = ()) -> ClassFindings:
        """Return what has been read, given the instances of each class.

        `others` are further qualified names whose headers are wanted.
        """
        used = {key: _names_by_parameter(rows) for key, rows in kernels.items()}
        wanted = {name for columns in used.values() for names in columns for name in names}
        wanted.update(others)
        headers = {}
        for name, declarations in self._evaluator.scopes.table.items():
            is_kept = name.startswith(_KEPT_NAMESPACES) and declarations[0].kind == "class"
            if name in wanted or is_kept:
                definition = next((one for one in declarations if one.body), declarations[0])
                headers[name] = definition.source.file
        alias_values, list_parameters = self._aliases()
        return ClassFindings(
            self._classes, used, headers, self.spellings.enums, alias_values, list_parameters
        )

    def _aliases(self) -> tuple[dict[str, set[Arg]], set[str]]:
        """Return what each alias has meant, and the parameter names of the library's lists."""
        alias_values: dict[str, set[Arg]] = defaultdict(set)
        parameters: set[str] = set()
        for source, declarations in self._evaluator.scopes.declared.items():
            for declaration in declarations:
                # Only a declaration that the scan has evaluated has a cache.
                if declaration.kind not in ("alias", "variable") or not declaration.cache:
                    continue
                parsed, value = declaration.parsed, declaration.cache.get(("value", None))
                if source.file.startswith("library/"):
                    parameters.update(one.name for one in parsed.template or ())
                if parsed.template and parsed.template[0].pack and isinstance(parsed.value, Name):
                    # An alias such as `S<...>` for `Sequence<...>` means the template itself.
                    alias_values[declaration.name].add(short_name(f"ck::{parsed.value.word}"))
                elif value is not None and not getattr(value, "name", "").startswith("std::"):
                    spelled = attempt(self.spellings.of, (value,))
                    alias_values[declaration.name].update(
                        spelled if isinstance(spelled, tuple) else ()
                    )
        return alias_values, parameters


def _types_in(values: Iterable[Value]) -> Iterator[Type]:
    for value in values:
        if isinstance(value, Type):
            yield value
            yield from _types_in(value.arguments or ())


def _names_by_parameter(rows: list[Type]) -> list[set[str]]:
    """Collect for each parameter the qualified names in these instances' arguments."""
    columns = zip(*(row.arguments or () for row in rows), strict=True)
    return [{found.name for found in _types_in(set(column))} for column in columns]


def merge(shares: Sequence[ClassFindings]) -> dict[Key, KernelClass]:
    """Return the classes, each with the vocabulary that all shares add up to."""
    used: dict[Key, list[set[str]]] = {}
    for share in shares:
        for key, columns in share.argument_names.items():
            earlier = used.get(key, columns)
            used[key] = [new | old for new, old in zip(columns, earlier, strict=True)]
    counts = Counter(name for columns in used.values() for names in columns for name in names)
    vocabulary = _vocabulary(shares, counts)
    classes = {
        key: replace(found, vocabulary=vocabulary)
        for share in shares
        for key, found in share.classes.items()
    }
    for key, columns in used.items():
        parameters = tuple(
            replace(parameter, words=_overridden_words(names, vocabulary))
            for parameter, names in zip(classes[key].parameters, columns, strict=True)
        )
        mentioned = set().union(*columns)
        wrapped = [classes[name, header] for name, header in sorted(classes) if name in mentioned]
        inner = {one.name: one for one in wrapped}
        classes[key] = replace(classes[key], parameters=parameters, inner=inner)
    return classes


def _vocabulary(shares: Sequence[ClassFindings], counts: Counter[str]) -> Vocabulary:
    headers = {name: header for share in shares for name, header in share.headers.items()}
    plain = headers.keys() - {*SCALARS, "ck::Sequence", "ck::Tuple"}
    # Two qualified names can share a short name. The one that is used more sorts last, and so wins.
    ordered = sorted(plain, key=lambda name: (counts[name], name))
    alias_values: dict[str, set[Arg]] = defaultdict(set)
    for share in shares:
        for name, values in share.alias_values.items():
            alias_values[name] |= values
    # A name such as `ALayout` is an alias in one header and left open by another.
    open_names = set().union(*(share.list_parameters for share in shares))
    open_names |= set(filter(_PLACEHOLDER.search, alias_values))
    aliases = {
        name: values.pop()
        for name, values in sorted(alias_values.items())
        if len(values) == 1 and name not in open_names
    }
    return Vocabulary(
        {short_name(name): name for name in ordered},
        aliases,
        dict(sorted(item for share in shares for item in share.enums.items())),
        {name: headers[name] for name in ordered},
    )


def _overridden_words(names: set[str], vocabulary: Vocabulary) -> dict[str, str]:
    """Return the short names that mean something else in one parameter than in the vocabulary."""
    words = vocabulary.words
    return {
        short_name(name): name
        for name in sorted(names)
        if words.get(short_name(name), name) != name
    }
