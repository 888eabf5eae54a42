"""Give each type in a binary a kernel class, from the install's headers or a bundled catalogue.

A type name has arguments but no parameter names. The types are grouped by class name and by the
kinds of their arguments, and each group takes the install's own class if that has parameters of
those kinds. Otherwise it borrows from the bundled catalogue that is nearest, and `placement`
decides which of the arguments can be labelled.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

from ck_explorer.catalog.release import BUNDLED_RELEASES, Release
from ck_explorer.reflect.instance import identify
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.names.demangling import names_in, spell
from ck_explorer.reflect.spelling import Arg, short_name, text_of
from ck_explorer.scanner import placement
from ck_explorer.scanner.binaries import KernelType, Types, wrapped_types
from ck_explorer.scanner.classes import ClassFindings, Key, merge
from ck_explorer.scanner.install_classes import ClassSet, HeaderReader, bundled_classes
from ck_explorer.scanner.placement import Shape

#: A qualified class name, and the shape of its arguments.
_Group = tuple[str, Shape]
_Groups = dict[_Group, list[KernelType]]
#: This many types of a group tell how many instances it shares with a bundled catalogue.
_SAMPLES = 50


@dataclass(frozen=True)
class MatchedClass:
    """A class with its types, and each type's arguments in the short spelling."""

    kernel_class: KernelClass
    #: The bundled catalogue that lent the class. It is empty for the install's own.
    lender: str
    arguments: dict[KernelType, tuple[Arg, ...]]


@dataclass(frozen=True)
class ClassMatches:
    """The kernel classes that were found for the types in an install's binaries."""

    classes: list[MatchedClass]
    #: The classes of the GEMMs that those wrap.
    wrapped: list[MatchedClass]
    #: The bundled catalogues that lent a class, the nearest first.
    lenders: list[str]


class ClassMatcher:
    """Collects the types of binaries, and reads the header of each class when it is first met."""

    def __init__(self, headers: HeaderReader | None, release: Release) -> None:
        self._headers = headers
        self._release = release
        self._group_of: dict[KernelType, _Group] = {}
        self._kind_of = cache(placement.kind_of)
        self._is_instance_group = cache(self._check_group)

    def instances_among(self, types: Types) -> Types:
        """Keep the types that are instances, and not interfaces."""
        for kernel in (*types.values(), *wrapped_types(types.values())):
            group = kernel.qualified, tuple(map(self._kind_of, kernel.arguments))
            if self._is_instance_group(group):
                self._group_of[kernel] = group
        return {name: kernel for name, kernel in types.items() if kernel in self._group_of}

    def _check_group(self, group: _Group) -> bool:
        name, shape = group
        is_instance = placement.is_tuned(shape) or any(name in one.classes for one in _bundled())
        if is_instance and self._headers:
            self._headers.read(name)
        return is_instance

    def match(self, kernels: list[KernelType]) -> ClassMatches:
        """Find the classes of types that `instances_among` has kept."""
        groups = self._grouped(kernels)
        own = ClassSet()
        if self._headers:
            texts = set().union(*(kernel.arguments for kernel in kernels))
            own = self._headers.class_set({name for text in texts for name in names_in(text)})
        lacking = {group: some for group, some in groups.items() if not _declares(own, group)}
        lenders = sorted(_bundled(), key=partial(_nearness, lacking, self._release), reverse=True)
        classes = _match_groups(groups, own, lenders)
        wrapped = _match_groups(self._grouped(wrapped_types(kernels)), own, lenders)
        completed = _with_one_vocabulary([*classes, *wrapped], own, lenders)
        used = {one.lender for one in classes}
        return ClassMatches(
            completed[: len(classes)],
            completed[len(classes) :],
            [one.lender for one in lenders if one.lender in used],
        )

    def _grouped(self, kernels: Iterable[KernelType]) -> _Groups:
        groups: _Groups = defaultdict(list)
        for kernel in dict.fromkeys(kernels):
            if kernel in self._group_of:
                groups[self._group_of[kernel]].append(kernel)
        return groups


def class_key(matched: MatchedClass, number: int) -> Key:
    """Make a key that tells apart the classes of one name and header."""
    return matched.kernel_class.qualified, f"{matched.kernel_class.header} {number}"


def _bundled() -> list[ClassSet]:
    """List the bundled classes newest first, since a tie should go to the newer CK."""
    return [bundled_classes(name) for name in reversed(BUNDLED_RELEASES)]


def _declares(own: ClassSet, group: _Group) -> bool:
    name, shape = group
    return any(placement.places(shape, one, ()) for one in own.classes.get(name, ()))


def _nearness(groups: _Groups, release: Release, lender: ClassSet) -> tuple[int, int, int]:
    """Rank a lender by the types that fit its classes, its ROCm, and the instances it shares."""
    fitting = shared = 0
    for (name, shape), kernels in groups.items():
        if any(shape in lender.shapes(one) for one in lender.classes.get(name, ())):
            fitting += len(kernels)
            for kernel in kernels[:: 1 + len(kernels) // _SAMPLES]:
                spelled = (text_of(spell(text, lender.numbered)) for text in kernel.arguments)
                if identify(short_name(name), spelled) in lender.ids:
                    shared += 1
    return fitting, -_releases_between(release, BUNDLED_RELEASES[lender.lender]), shared


def _releases_between(one: Release, other: Release) -> int:
    if not one.rocm or not other.rocm:
        return 0

    def number(version: str) -> int:
        major, minor, *_ = version.split(".")
        return 10 * int(major) + int(minor)

    return abs(number(one.rocm) - number(other.rocm))


def _match_groups(groups: _Groups, own: ClassSet, lenders: list[ClassSet]) -> list[MatchedClass]:
    """Match each group. Two groups are of one class where a parameter takes a type or a tuple."""
    by_class: dict[object, MatchedClass] = {}
    for group, kernels in groups.items():
        sources = [own] if _declares(own, group) else [own, *lenders]
        for matched in _match_group(group, kernels, sources):
            found = matched.kernel_class
            parameters = tuple((one.name, one.type) for one in found.parameters)
            key = matched.lender, found.qualified, found.header, parameters
            by_class.setdefault(key, matched).arguments.update(matched.arguments)
    return list(by_class.values())


def _best_class(
    group: _Group, sources: list[ClassSet]
) -> tuple[ClassSet, KernelClass | None, dict[int, int]]:
    """Choose the first class that places the most arguments, with each argument's parameter."""
    name, shape = group
    best: tuple[ClassSet, KernelClass | None, dict[int, int]] = (ClassSet(), None, {})
    best_score = (0, True)
    for source in sources:
        for candidate in source.classes.get(name, ()):
            places = placement.places(shape, candidate, source.shapes(candidate))
            score = len(places), len(candidate.names) == len(shape)
            if score > best_score:
                best, best_score = (source, candidate, places), score
    return best


def _match_group(
    group: _Group, kernels: list[KernelType], sources: list[ClassSet]
) -> Iterator[MatchedClass]:
    name, shape = group
    source, like, places = _best_class(group, sources)
    spelled = cache(partial(spell, enums=source.numbered))
    enum_positions = [index for index, kind in enumerate(shape) if "::" in kind]
    # An enumerator that the class's CK does not have stays a number, and gets no label.
    by_unknown_enums: dict[tuple[int, ...], dict[KernelType, tuple[Arg, ...]]] = defaultdict(dict)
    for kernel in kernels:
        args = tuple(map(spelled, kernel.arguments))
        unknown_enums = tuple(index for index in enum_positions if isinstance(args[index], int))
        by_unknown_enums[unknown_enums][kernel] = args
    for unknown_enums, arguments in by_unknown_enums.items():
        known = {ours: theirs for ours, theirs in places.items() if ours not in unknown_enums}
        if like and len(known) == len(shape) == len(like.names):
            kernel_class = placement.borrowed(like) if source.lender else like
        else:
            sample = next(iter(arguments.values()))
            kernel_class = placement.partly_known(name, shape, sample, like, known)
        yield MatchedClass(kernel_class, source.lender, arguments)


def _with_one_vocabulary(
    matched: list[MatchedClass], own: ClassSet, lenders: list[ClassSet]
) -> list[MatchedClass]:
    """Give all classes one vocabulary, in which the install's own words count most."""
    keyed = {class_key(one, number): one for number, one in enumerate(matched)}
    used_lenders = {one.lender for one in matched}
    vocabularies = [one.vocabulary for one in reversed(lenders) if one.lender in used_lenders]
    vocabularies.append(own.vocabulary)
    findings = ClassFindings(
        classes={key: one.kernel_class for key, one in keyed.items()},
        argument_names={key: _names_by_parameter(one) for key, one in keyed.items()},
        headers={name: header for one in vocabularies for name, header in one.headers.items()},
        enums={name: values for one in vocabularies for name, values in one.enums.items()},
        # An install has no instance lists to learn `F16` and `S` from, and a paste needs them.
        alias_values={name: {value} for name, value in lenders[0].vocabulary.aliases.items()},
        list_parameters=set(),
    )
    classes = merge([findings])
    return [replace(one, kernel_class=classes[key]) for key, one in keyed.items()]


def _names_by_parameter(matched: MatchedClass) -> list[set[str]]:
    columns = zip(*(kernel.arguments for kernel in matched.arguments), strict=True)
    return [{name for text in set(column) for name in names_in(text)} for column in columns]
