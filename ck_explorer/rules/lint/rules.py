"""The table of rules, and one pass over it. Each rule's docstring names its place in CK."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from ck_explorer.model.gpus import CDNA_WAVE
from ck_explorer.reflect.gridwise import Gridwise, RoleBinding, UndecidedError, Values
from ck_explorer.reflect.lds import has_kernel
from ck_explorer.rules.lint import dl, hardware, stores, tiling, transfers
from ck_explorer.rules.lint.faults import Fault, Faults

ERROR, UNUSABLE, ADVICE = SEVERITIES = ("error", "unusable", "advice")
NOT_CHECKED = "not_checked"
ARCHITECTURE = hardware.architecture.__name__
#: The compiler's back end checks these, and so the host pass does not.
LDS_RULES = (hardware.lds_size.__name__, hardware.dl_lds_size.__name__)

_MATRIX = ("xdl", "wmma")
_XDL, _DL = ("xdl",), ("dl",)
#: For each kind of kernel, the architecture whose instructions the host pass assumes.
_HOST_PASS_ARCH = {"xdl": "gfx908", "wmma": "gfx1100", "dl": "gfx908"}


@dataclass(frozen=True)
class Rule:
    """A check, and the kinds of kernel that it applies to."""

    check: Callable[[Gridwise], Faults]
    severity: str
    kinds: tuple[str, ...] = (*_MATRIX, "dl")
    #: Whether a fault keeps the compiler from the stages after the rule's own.
    is_final: bool = False

    @property
    def name(self) -> str:
        return self.check.__name__


# In the order in which the compiler gets there: the class, the test of whether this GPU gets a
# kernel at all, and the kernel's body, whose assertions are silent where it is left empty.
STAGES = (
    (
        Rule(tiling.size, ERROR, is_final=True),
        Rule(hardware.architecture, UNUSABLE, is_final=True),
    ),
    (
        Rule(tiling.tile, ERROR, _MATRIX),
        Rule(tiling.pipeline, ERROR, _MATRIX),
        Rule(hardware.data_type, UNUSABLE, _MATRIX, is_final=True),
        Rule(hardware.wave32_instruction, UNUSABLE, _XDL, is_final=True),
        Rule(hardware.needs_gfx950, UNUSABLE, _XDL, is_final=True),
    ),
    (
        Rule(tiling.no_repeat_fits, UNUSABLE, _XDL, is_final=True),
        Rule(stores.shuffle_skipped, UNUSABLE, _XDL, is_final=True),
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
#: These say that a kernel has no body. With a wrong data type it may have one, which CK never runs.
EMPTY_KERNEL_RULES = frozenset(
    rule.name
    for rule in RULES
    if rule.is_final and rule.severity == UNUSABLE and rule.check is not hardware.data_type
)


class Violation(NamedTuple):
    """One fault, and the rule that found it."""

    rule: Rule
    fault: Fault

    @property
    def key(self) -> tuple[str, str]:
        """What stays the same about a violation while other arguments are edited."""
        return self.rule.name, self.fault.part


class SkippedRule(NamedTuple):
    """A rule that could not be checked, and the argument that it lacked."""

    rule: str
    lacking: str


@dataclass(frozen=True)
class Examination:
    """The outcome of all rules for one kernel."""

    findings: tuple[Violation, ...]
    skipped: tuple[SkippedRule, ...]


@lru_cache(maxsize=1 << 14)
def examine(
    binding: RoleBinding, values: Values, arch: str, dropped: frozenset[str] = frozenset()
) -> Examination:
    """Check a kernel with every rule whose name is not among the `dropped` ones."""
    device = _one_pass(Gridwise(binding, values, arch), dropped)
    is_built = has_kernel(binding.facts, arch) or ARCHITECTURE in dropped
    if is_built or "lint_host_builds" not in binding.facts:
        return device
    # The host pass instantiates the body whatever the GPU, with the oldest instructions.
    host_arch = _HOST_PASS_ARCH[str(binding.facts["lint_kind"])]
    host = _one_pass(Gridwise(binding, values, host_arch), dropped.union(LDS_RULES))
    known = {violation.key for violation in device.findings}
    errors = [v for v in host.findings if v.rule.severity == ERROR and v.key not in known]
    return Examination((*errors, *device.findings), host.skipped)


@cache
def _stages_for(kind: str, dropped: frozenset[str]) -> list[list[Rule]]:
    return [
        [rule for rule in stage if kind in rule.kinds and rule.name not in dropped]
        for stage in STAGES
    ]


def _one_pass(kernel: Gridwise, dropped: frozenset[str]) -> Examination:
    violations: list[Violation] = []
    skipped = []
    is_stopped = False
    for stage in _stages_for(str(kernel.kind), dropped):
        for rule in stage:
            if is_stopped and not _holds_in_empty_kernel(rule, kernel, violations):
                continue
            try:
                for fault in rule.check(kernel):
                    violations.append(Violation(rule, fault))
            except UndecidedError as lacking:
                skipped.append(SkippedRule(rule.name, str(lacking)))
            except ZeroDivisionError:
                # Only arguments that another rule has refused leave nothing to divide by.
                if not violations:
                    skipped.append(SkippedRule(rule.name, "a size that comes to zero"))
        if violations:
            is_stopped = any(violation.rule.is_final for violation in violations)
    return Examination(tuple(violations), tuple(skipped))


def _holds_in_empty_kernel(rule: Rule, kernel: Gridwise, violations: list[Violation]) -> bool:
    """Tell whether a rule still applies after an earlier one has left the kernel empty.

    A block-GEMM pipeline makes some checks in its class, which is instantiated even with no body.
    """
    if rule.check not in (tiling.k_tile, hardware.instruction):
        return False
    stops = {violation.rule.check for violation in violations if violation.rule.is_final}
    if "lint_pipelines" not in kernel.facts or stops & {tiling.size, hardware.architecture}:
        return False
    if rule.check is tiling.k_tile:
        return kernel.wave == CDNA_WAVE and stops == {hardware.needs_gfx950}
    return True
