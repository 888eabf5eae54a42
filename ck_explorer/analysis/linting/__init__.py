"""Whether an instance compiles and can run on a GPU, from its arguments alone."""

from collections.abc import Iterator

import pandas as pd

from ck_explorer.analysis.linting.repairs import repair
from ck_explorer.analysis.linting.rules import ADVICE, ERROR, SEVERITIES, Report, examine
from ck_explorer.catalog.build_groups import Group, catalog_groups, instance_group
from ck_explorer.catalog.catalog import Catalog, expect_catalog
from ck_explorer.model.errors import InputError, quoted
from ck_explorer.model.gpus import find_gpu
from ck_explorer.reflect.instance import Instance
from ck_explorer.reflect.spelling import text_of

NOT_CHECKED = "not_checked"
_COLUMNS = ["id", "severity", "rule", "reason", "fix"]
# One search for a fix takes some milliseconds, and thousands of instances can be unusable.
_MOST_SEARCHED = 200

_Row = tuple[str | None, str, str, str, str]


def lint(
    what: Instance | Catalog | str, gpu: str, *, catalog: Catalog | None = None
) -> pd.DataFrame:
    """What keeps instances from compiling for a GPU or from running on it, worst first.

    `what` is an instance, a catalogue, or pasted text, which is read with the classes of
    `catalog` (by default the newest bundled one). There is one row a finding: `id`, `severity`
    (`error`: will not compile; `unusable`: compiles, but never runs on this GPU; `advice`),
    `rule`, `reason`, and `fix`, the nearest arguments that pass.

    >>> import ck_explorer as ckx
    >>> library = ckx.load_catalog("2024-10").filter(
    ...     template="DeviceGemm_Xdl_CShuffleV3", tile="128x128x64", repeat_m=2, repeat_n=2
    ... )
    >>> edited = library[library.instances.index[0]].replace(MPerBlock=256, NPerBlock=256)
    >>> ckx.lint(edited, "MI300X").loc[0, ["severity", "rule"]].tolist()
    ['error', 'waves']
    """
    arch = find_gpu(gpu).arch
    if catalog is not None:
        expect_catalog(catalog)
    if isinstance(what, Catalog):
        groups = list(catalog_groups(what))
    elif isinstance(what, Instance):
        groups = [instance_group(what)]
    elif isinstance(what, str):
        from ck_explorer.description.lookup import instances_of

        groups = [instance_group(instance) for instance in instances_of(what, catalog)]
    else:
        raise InputError(f"lint takes an Instance, a Catalog or pasted text, not {quoted(what)}.")
    frame = pd.DataFrame(list(_rows(groups, arch)), columns=_COLUMNS, dtype="string")
    frame = frame.astype({"severity": pd.CategoricalDtype(list(SEVERITIES)), "rule": "category"})
    return frame.sort_values("severity", kind="stable", ignore_index=True)


def _rows(groups: list[Group], arch: str) -> Iterator[_Row]:
    reports = [(group, examine(*group.wired, arch) if group.wired else None) for group in groups]
    few = sum(bool(report and report.findings) for _, report in reports) <= _MOST_SEARCHED
    for group, report in reports:
        if report is None or group.wired is None:
            count = len(group.ids)
            reason = f"There are no rules for {group.template}"
            reason += f" ({count:,} instances)." if count > 1 else "."
            yield None if count > 1 else group.ids[0], ADVICE, NOT_CHECKED, reason, ""
            continue
        said = []
        for finding in report.findings:
            wanted = few or finding.rule.severity == ERROR
            changes = repair(*group.wired, arch, finding) if wanted else {}
            fix = ", ".join(f"{name}={text_of(value)}" for name, value in changes.items())
            said.append((finding.rule.severity, finding.rule.name, finding.fault.reason, fix))
        if report.skipped:
            said.append((ADVICE, NOT_CHECKED, _skipped(report), ""))
        yield from ((id_, *row) for id_ in group.ids for row in said)


def _skipped(report: Report) -> str:
    rules, lacking = (
        ", ".join(dict.fromkeys(names)) for names in zip(*report.skipped, strict=True)
    )
    return f"Open or not modelled: {lacking}. These rules were skipped: {rules}."
