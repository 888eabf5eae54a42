"""The revisions of CK that the hand-written rules were written for, and their facts.

A fact is a difference between those revisions that a rule asks about, such as where a tile is
padded. It holds only for the source that it was read from, which `Revision.digests` identifies.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from ck_explorer.io.bundled import DATA
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.roles import roles_of
from ck_explorer.reflect.spelling import Arg

FOLDER = DATA / "revisions"
#: Stands in `KernelClass.changed` where a class hands its gridwise GEMM other arguments.
REWIRED = "the arguments of the gridwise GEMM"
#: Stands there for a class of a binary that came without the headers that it was built from.
NO_HEADERS = "its headers, which are not at hand"
_FACTS = ".facts.json"


@dataclass(frozen=True)
class Revision:
    """A known revision of CK. `name` is that of its bundled catalogue, if it has one."""

    name: str

    @cached_property
    def digests(self) -> dict[str, tuple[str, str]]:
        """For each header, a digest of its text and one of its code alone."""
        lines = (FOLDER / f"{self.name}.digests.txt").read_text(encoding="utf-8").splitlines()
        return {header: (text, code) for text, code, header in map(str.split, lines)}

    @cached_property
    def _facts(self) -> dict[str, dict[str, Arg]]:
        facts: dict[str, dict[str, Arg]] = defaultdict(dict)
        for group in json.loads((FOLDER / f"{self.name}{_FACTS}").read_bytes()):
            for name in group["classes"]:
                facts[name] |= group["facts"]
        return dict(facts)

    def facts(self, name: str, header: str) -> Mapping[str, Arg]:
        """Return the facts of a class, which are empty if it has no rules here."""
        return self._facts.get(f"{header.rpartition('/')[2]}:{name}", {})


@cache
def known_revisions() -> tuple[Revision, ...]:
    """List the known revisions in the order of their names."""
    files = sorted(FOLDER.glob(f"*{_FACTS}"))
    return tuple(Revision(path.name.removesuffix(_FACTS)) for path in files)


def known_revision(kernel_class: KernelClass) -> str:
    """Name the revision whose source the class has, unchanged. Empty if there is none.

    A class of a format 1 catalogue has no digests of its headers, so the facts that its
    support rules read, among them a digest of its checks, have to tell.

    >>> import ck_explorer as ckx
    >>> from ck_explorer.reflect.instance import class_of
    >>> known_revision(class_of(next(iter(ckx.load_catalog("2024-10")))))
    '2024-10'
    """
    if kernel_class.revision:
        return "" if kernel_class.changed else kernel_class.revision
    if stored := _for_support(kernel_class.facts):
        for revision in known_revisions():
            if stored == _for_support(revision.facts(kernel_class.name, kernel_class.header)):
                return revision.name
    return ""


def _for_support(facts: Mapping[str, Arg]) -> dict[str, Arg]:
    return {key: value for key, value in facts.items() if not key.startswith(("lds_", "lint_"))}


def nearest_facts(kernel_class: KernelClass) -> Mapping[str, Arg]:
    """Return the class's facts in the known revision that is most like its own, if any."""
    own = _for_support(kernel_class.facts)
    if kernel_class.revision or not own or known_revision(kernel_class):
        return kernel_class.facts
    known = (each.facts(kernel_class.name, kernel_class.header) for each in known_revisions())
    return max(known, key=lambda facts: len(facts.items() & own.items()))


def lint_revision(kernel_class: KernelClass) -> tuple[str, Mapping[str, Arg]] | None:
    """Choose the known revision whose lint rules suit a class best, and return its facts too.

    The result is None if no revision has rules for the class. The largest change between them is
    that recent CK derives one repeat from the wave size, so that decides before nearness does.
    """
    if "lint_kind" in kernel_class.facts and not kernel_class.changed:
        return kernel_class.revision, kernel_class.facts
    ruled = [
        (revision.name, facts)
        for revision in known_revisions()
        if "lint_kind" in (facts := revision.facts(kernel_class.name, kernel_class.header))
    ]
    derived = _derived_repeats(kernel_class)

    def suitability(entry: tuple[str, Mapping[str, Arg]]) -> tuple[bool, bool]:
        name, facts = entry
        is_alike = derived is not None and bool(derived) == ("lds_derived_repeat" in facts)
        return is_alike, name == kernel_class.revision

    if not ruled:
        return None
    name, facts = max(ruled, key=suitability)
    if derived and len(derived) == 1 and "lds_derived_repeat" in facts:
        # Some classes derive M's repeat in one version, and N's in another.
        facts = {**facts, "lds_derived_repeat": derived.pop()}
    return name, {**facts, **_own_compute_types(kernel_class, facts)}


def _own_compute_types(kernel_class: KernelClass, facts: Mapping[str, Arg]) -> dict[str, Arg]:
    """Repoint the facts on A's and B's types, where an earlier class has one type for both."""
    roles = roles_of(kernel_class.name, kernel_class.names)
    repointed: dict[str, Arg] = {}
    for side in "ab":
        for fact in (f"lds_role_{side}_type", f"lds_role_{side}_compute"):
            is_lacking = "Type" in str(facts.get(fact)) and facts[fact] not in kernel_class.names
            if is_lacking and f"compute_{side}" in roles:
                repointed[fact] = roles[f"compute_{side}"]
    return repointed


def _derived_repeats(kernel_class: KernelClass) -> set[str] | None:
    """Name the axes whose repeat argument the gridwise GEMM never gets. None if not known."""
    repeats = [
        formula.parameters
        for template in kernel_class.gridwise
        for parameter, formula in zip(template.parameters, template.arguments, strict=False)
        if parameter.name.endswith("XdlPerWave")
    ]
    if not repeats:
        return None
    used = {name for parameters in repeats for name in parameters}
    return {name[0] for name in ("MXdlPerWave", "NXdlPerWave") if name not in used}
