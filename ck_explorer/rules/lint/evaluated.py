"""What lint says of a class where its rules do not reach: why not, and what the source yields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ck_explorer.catalog.build_groups import Group, gemm_changes
from ck_explorer.io.wording import counted
from ck_explorer.model.gpus import ARCHITECTURES
from ck_explorer.reflect.gridwise import Values
from ck_explorer.reflect.kernel_class import KernelClass
from ck_explorer.reflect.lds import lds_bytes
from ck_explorer.reflect.revisions import NO_HEADERS, known_revisions
from ck_explorer.rules.lint.changed_source import changes_for
from ck_explorer.rules.lint.hardware import lds_size
from ck_explorer.rules.lint.rules import ADVICE, ERROR, NOT_CHECKED, RULES

_MOST_NAMED = 3


class Remark(NamedTuple):
    """`id` is None where it stands for several instances of a class."""

    id: str | None
    severity: str
    rule: str
    reason: str


def beyond_rules(groups: Sequence[Group], arch: str) -> Iterator[Remark]:
    by_class: dict[tuple[str, KernelClass], list[Group]] = defaultdict(list)
    for group in groups:
        if group.rows:
            by_class[group.template, group.gemm].append(group)
    # A summary shows the first reason, and a change of the user's matters most.
    for (template, gemm), own in sorted(by_class.items(), key=lambda item: not item[0][1].changed):
        ids = [instance_id for group in own for instance_id in group.ids]
        wired = own[0].wired is not None
        if not wired or changes_for(lds_size.__name__, gemm.changed):
            yield from _too_large(gemm, ids, [row for group in own for row in group.rows], arch)
        several = f" ({counted(len(ids), 'instance')})" * (len(ids) > 1)
        if reason := _unchecked(f"{template}{several}", gemm, wired):
            yield Remark(None if several else ids[0], ADVICE, NOT_CHECKED, reason)


def _too_large(
    gemm: KernelClass, ids: list[str], rows: list[Values], arch: str
) -> Iterator[Remark]:
    limit = ARCHITECTURES[arch].lds_bytes
    for instance_id, needed in zip(ids, lds_bytes(gemm, rows, arch), strict=True):
        if needed and needed > limit:
            reason = f"A workgroup needs {needed:,} bytes of LDS, but {arch} has {limit:,}."
            yield Remark(instance_id, ERROR, lds_size.__name__, reason)


def _unchecked(subject: str, gemm: KernelClass, wired: bool) -> str:
    if NO_HEADERS in gemm.changed:
        return f"The headers of {subject} are not at hand, so every rule was skipped."
    if "lint_kind" not in gemm.facts:
        ruled = [
            r.name for r in known_revisions() if "lint_kind" in r.facts(gemm.name, gemm.header)
        ]
        elsewhere = f" in this version of CK, only in {' and '.join(ruled)}" if ruled else ""
        return f"There are no rules for {subject}{elsewhere}."
    if wired:
        rules = [rule.name for rule in RULES if gemm.facts["lint_kind"] in rule.kinds]
        stale = {rule: found for rule in rules if (found := changes_for(rule, gemm.changed))}
        changes = sorted({name for found in stale.values() for name in found})
        skipped = f"These rules were skipped: {', '.join(stale)}."
    else:
        changes, skipped = gemm_changes(gemm), "Every rule was skipped."
    if not changes:
        return ""
    names = [name.rpartition("/")[2] for name in changes]
    listed = ", ".join(names[:_MOST_NAMED])
    listed += f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return (
        f"The source of {subject} differs in {listed} from CK {gemm.revision}, which the rules "
        f"were written for. {skipped}"
    )
