"""The table of rules, and one pass over it. Each rule's docstring is its place in CK."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from ck_explorer.model.gpus import CDNA_WAVE
from ck_explorer.reflect.gridwise import Gridwise, RoleBinding, UndecidedError, Values
from ck_explorer.reflect.lds import has_kernel
from ck_explorer.rules.lint import dl, hardware, stores, tiling, transfers
from ck_explorer.rules.lint.changed_source import changes_for
from ck_explorer.rules.lint.faults import Fault, Faults

ERROR, UNUSABLE, ADVICE = SEVERITIES = ("error", "unusable", "advice")
NOT_CHECKED = "not_checked"
_MATRIX = ("xdl", "wmma")
_XDL, _DL = ("xdl",), ("dl",)
_AS_THE_HOST = {"xdl": "gfx908", "wmma": "gfx1100", "dl": "gfx908"}
_BACK_END = {(hardware.lds_size.__name__, ""), (hardware.dl_lds_size.__name__, "")}


@dataclass(frozen=True)
class Rule:
    check: Callable[[Gridwise], Faults]
    severity: str
    kinds: tuple[str, ...] = (*_MATRIX, "dl")
    final: bool = False
    """Whether a fault keeps the compiler from the stages after the rule's own."""

    @property
    def name(self) -> str:
        return self.check.__name__


# In the order in which the compiler gets there: the class, the test of whether this GPU gets a
# kernel at all, and the kernel's body, whose assertions are silent where it is left empty.
STAGES = (
    (
        Rule(tiling.size, ERROR, final=True),
        Rule(hardware.architecture, UNUSABLE, final=True),
    ),
    (
        Rule(tiling.tile, ERROR, _MATRIX),
        Rule(tiling.pipeline, ERROR, _MATRIX),
        Rule(hardware.data_type, UNUSABLE, _MATRIX, final=True),
        Rule(hardware.wave32_instruction, UNUSABLE, _XDL, final=True),
        Rule(hardware.needs_gfx950, UNUSABLE, _XDL, final=True),
    ),
    (
        Rule(tiling.no_repeat_fits, UNUSABLE, _XDL, final=True),
        Rule(stores.shuffle_skipped, UNUSABLE, _XDL, final=True),
    ),
    (
        Rule(hardware.instruction, ERROR, _MATRIX),
        Rule(tiling.waves, ERROR, _MATRIX),
        Rule(dl.dl_threads, ERROR, _DL),
        Rule(dl.dl_thread_tile, ERROR, _DL),
        Rule(tiling.k_tile, ERROR, _XDL),
        Rule(tiling.wmma_k1, ERROR, ("wmma",)),
        Rule(tiling.prefetch, ERROR, _MATRIX),
        Rule(transfers.cluster_tile, ERROR),
        Rule(transfers.cluster_threads, ERROR),
        Rule(transfers.axis_order, ERROR),
        Rule(transfers.vector_width, ERROR, _MATRIX),
        Rule(transfers.vector_dim, ERROR, _MATRIX),
        Rule(transfers.vector_load, ERROR, _MATRIX),
        Rule(transfers.direct_load, ERROR, _XDL),
        Rule(dl.dl_transfer, ERROR, _DL),
        Rule(stores.shuffle, ERROR, _MATRIX),
        Rule(stores.shuffle_cluster, ERROR, _MATRIX),
        Rule(stores.vector_store, ERROR, _MATRIX),
        Rule(dl.dl_store, ERROR, _DL),
        Rule(stores.store_width, ERROR),
        Rule(stores.atomic_store, ERROR, _MATRIX),
        Rule(transfers.lds_swizzle, ERROR, _MATRIX),
        Rule(hardware.lds_size, ERROR, _MATRIX),
        Rule(hardware.dl_lds_size, ERROR, _DL),
        Rule(dl.dl_dot, UNUSABLE, _DL),
        Rule(hardware.block_size, UNUSABLE),
        Rule(tiling.tf32_k_tile, UNUSABLE, _XDL),
        Rule(transfers.vector_axis, ADVICE, _MATRIX),
        Rule(transfers.vector_remainder, ADVICE, _MATRIX),
        Rule(tiling.k_remainder, ADVICE, ("wmma",)),
        Rule(stores.atomic_single, ADVICE, _XDL),
        Rule(tiling.repeat_ignored, ADVICE, _XDL),
        Rule(hardware.emulated, ADVICE, _XDL),
    ),
)
RULES = tuple(rule for stage in STAGES for rule in stage)


@dataclass(frozen=True)
class Finding:
    rule: Rule
    fault: Fault

    @property
    def key(self) -> tuple[str, str]:
        return self.rule.name, self.fault.part


@dataclass(frozen=True)
class Report:
    """What one pass found, and the rules that it skipped, each with the argument that it lacked."""

    findings: tuple[Finding, ...]
    skipped: tuple[tuple[str, str], ...]


@lru_cache(maxsize=4096)
def examine(wired: RoleBinding, values: Values, arch: str) -> Report:
    """The findings of the rules whose source is unchanged."""
    report = _all_passes(wired, values, arch)
    if not wired.changed:
        return report
    findings = tuple(f for f in report.findings if not changes_for(f.rule.name, wired.changed))
    # The rules after such a finding have not run, and it is no longer known that they need not.
    stops = [f.rule.name for f in report.findings if f.rule.final and f not in findings]
    later = tuple((f"those after {name}", f"the outcome of {name}") for name in stops)
    return Report(findings, report.skipped + later)


def _all_passes(wired: RoleBinding, values: Values, arch: str) -> Report:
    report = _one_pass(Gridwise(wired, values, arch))
    if has_kernel(wired.facts, arch) or "lint_host_builds" not in wired.facts:
        return report
    # The host pass instantiates the body whatever the GPU, with the oldest instructions.
    host = _one_pass(Gridwise(wired, values, _AS_THE_HOST[str(wired.facts["lint_kind"])]))
    known = {finding.key for finding in report.findings} | _BACK_END
    errors = [f for f in host.findings if f.rule.severity == ERROR and f.key not in known]
    return Report((*errors, *report.findings), host.skipped)


def _in_class(rule: Rule, kernel: Gridwise, findings: list[Finding]) -> bool:
    """A block-GEMM pipeline makes some checks in its class, which an empty kernel needs too."""
    stops = {finding.rule.check for finding in findings if finding.rule.final}
    if "lint_pipelines" not in kernel.facts or stops & {tiling.size, hardware.architecture}:
        return False
    if rule.check is tiling.k_tile:
        return kernel.wave == CDNA_WAVE and stops == {hardware.needs_gfx950}
    return rule.check is hardware.instruction


def _one_pass(kernel: Gridwise) -> Report:
    findings: list[Finding] = []
    skipped = []
    stopped = False
    for stage in STAGES:
        for rule in stage:
            if kernel.kind not in rule.kinds or (stopped and not _in_class(rule, kernel, findings)):
                continue
            try:
                for fault in rule.check(kernel):
                    findings.append(Finding(rule, fault))
            except UndecidedError as lacking:
                skipped.append((rule.name, str(lacking)))
            except ZeroDivisionError:
                # Only arguments that another rule has refused leave nothing to divide by.
                if not findings:
                    skipped.append((rule.name, "a size that comes to zero"))
        stopped = any(finding.rule.final for finding in findings)
    return Report(tuple(findings), tuple(skipped))
