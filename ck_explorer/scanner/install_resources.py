"""The frames of a scan of binaries that rest on their device code."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.resource_table import resources_frame
from ck_explorer.scanner.compiled.code_objects import Figures, common_to
from ck_explorer.scanner.compiled.device_code import DeviceCode, TracedInstance
from ck_explorer.scanner.compiled.symbol_matching import MOST_MATCHED_KERNELS, match_by_symbol

#: A library with a thousand damaged members needs no thousand rows to say so.
_MOST_FAULTS_LISTED = 20


@dataclass
class CompiledBinary:
    """What one binary's device code says of its instances, by their rows in `Catalog.instances`."""

    #: The figures for each target that an instance was compiled for.
    figures: dict[int, dict[str, Figures]] = field(default_factory=dict)
    #: The targets that have code for an instance. One whose targets are unknown is absent.
    built_for: dict[int, tuple[str, ...]] = field(default_factory=dict)
    #: The reasons for `Catalog.skipped`.
    faults: list[str] = field(default_factory=list)


def compiled_binary(
    catalog: Catalog, row_of: Mapping[str, int], code: DeviceCode
) -> CompiledBinary:
    """Give a binary's kernels to its instances. `row_of` has these by their mangled type names."""
    binary = CompiledBinary(faults=_reasons(code))
    traced: dict[int, TracedInstance] = defaultdict(TracedInstance)
    for type_name, row in row_of.items():
        if type_name in code.traced:
            traced[row].add(code.traced[type_name])
    binary.figures = {row: code.figures_of(instance) for row, instance in traced.items()}
    has_all_targets = {row for row, instance in traced.items() if instance.has_all_targets}

    if untraced := set(row_of.values()) - traced.keys():
        count = len({name for one in code.untraced for name in one.kernels})
        matched = {}
        if count <= MOST_MATCHED_KERNELS:
            matched = match_by_symbol(catalog, code.untraced, is_whole=not code.faults)
        else:
            binary.faults.append(
                f"the registers of {len(untraced):,} instances are unknown: their kernels cannot "
                f"be traced, and {count:,} are more than the {MOST_MATCHED_KERNELS:,} that are "
                "matched by name"
            )
        # An instance with no kernel found may have code for any target of the binary.
        unknown = dict.fromkeys(code.targets, Figures())
        binary.figures |= {row: matched.get(row, unknown) for row in untraced}
        if code.targets and not code.faults:
            has_all_targets |= untraced

    for row in has_all_targets:
        targets = (name for name, one in binary.figures[row].items() if one.has_code is not False)
        binary.built_for[row] = tuple(sorted(targets))
    return binary


def _reasons(code: DeviceCode) -> list[str]:
    faults = list(dict.fromkeys(code.faults))
    if code.is_known_format and not code.targets and not faults:
        faults.append("it holds no device code")
    if len(faults) > _MOST_FAULTS_LISTED:
        more = len(faults) - _MOST_FAULTS_LISTED
        faults[_MOST_FAULTS_LISTED:] = [f"{more:,} more parts cannot be read"]
    return [f"some registers and targets are unknown, because {fault}" for fault in faults]


def resources_table(ids: "pd.Index[str]", binaries: list[CompiledBinary]) -> pd.DataFrame:
    """Build `Catalog.resources`. A figure on which two binaries disagree is missing."""
    alternatives: dict[tuple[int, str], set[Figures]] = defaultdict(set)
    for binary in binaries:
        for row, by_target in binary.figures.items():
            for target, figures in by_target.items():
                alternatives[row, target].add(figures)
    keys = sorted(alternatives)
    frame = pd.DataFrame([common_to(alternatives[key]) for key in keys], columns=Figures._fields)
    rows = [row for row, _ in keys]
    return resources_frame(frame.assign(id=ids.take(rows), target=[target for _, target in keys]))
