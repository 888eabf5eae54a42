"""The changes to kernel classes: their parameters, their names' formats and their headers."""

from collections.abc import Collection, Iterator, Mapping

import pandas as pd

from ck_explorer.analysis.diff.pairing import Pairing, Side
from ck_explorer.catalog.catalog import Catalog
from ck_explorer.catalog.headers import changed_headers
from ck_explorer.model.gpus import RDNA_WAVE
from ck_explorer.reflect.kernel_class import KernelClass

#: These changes alter how something is spelled, and nothing that it does.
RENAMES = ("class renamed", "parameter renamed", "name format", "name format on RDNA")


def class_changes(
    old: Mapping[KernelClass, Side], new: Mapping[KernelClass, Side], pairings: Collection[Pairing]
) -> pd.DataFrame:
    """Return the `template`, the `change` and its `detail` for each change."""
    removed = old.keys() - {pairing.old for pairing in pairings}
    added = new.keys() - {pairing.new for pairing in pairings}
    rows = [(each.name, "class removed", each.header) for each in removed]
    rows += [(each.name, "class added", each.header) for each in added]
    for pairing in pairings:
        changes = [*_parameter_changes(pairing), *_name_format_change(pairing, old[pairing.old])]
        rows += [(pairing.new.name, change, detail) for change, detail in changes]
    return pd.DataFrame(sorted(rows), columns=["template", "change", "detail"])


def header_changes(old: Catalog, new: Catalog) -> pd.DataFrame | None:
    """Return the headers whose code differs and that an instance of `new` includes.

    None means that a side does not know its headers.
    """
    changes = changed_headers(old, new)
    if changes is None:
        return None
    instances = new.instances["template"].value_counts()
    rows = []
    for change in changes:
        templates = [name for name in change.templates if instances.get(name, 0)]
        if templates:
            count = int(instances[templates].sum())
            rows.append((change.file, change.changes_check, count, ", ".join(templates)))
    types = {"file": "string", "changes_check": "bool", "instances": "int64", "templates": "string"}
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    return frame.sort_values(["changes_check", "instances"], ascending=False, ignore_index=True)


def builds_alike(pairing: Pairing) -> bool:
    """Tell whether lint knows the same of both classes, and of the GEMMs that they wrap."""
    old, new = (
        [(each.facts, each.changed, each.launched) for each in _with_inner(side)]
        for side in (pairing.old, pairing.new)
    )
    return old == new


def _prints_alike(pairing: Pairing) -> bool:
    old, new = (
        [(each.names, each.name_format) for each in _with_inner(side)]
        for side in (pairing.old, pairing.new)
    )
    return old == new


def _with_inner(kernel_class: KernelClass) -> list[KernelClass]:
    return [kernel_class, *kernel_class.inner.values()]


def _parameter_changes(pairing: Pairing) -> Iterator[tuple[str, str]]:
    old, new = pairing.old, pairing.new
    if old.name != new.name:
        yield "class renamed", f"it was {old.name}"
    for position in pairing.dropped:
        yield "parameter removed", old.names[position]
    last_shared = pairing.shared[-1][1]
    for position in pairing.added:
        parameter = new.parameters[position]
        place = "appended" if position > last_shared else "inserted"
        default = f" = {parameter.default}" if parameter.default else ""
        yield f"parameter {place}", parameter.name + default
    for old_position, new_position in pairing.shared:
        before, after = old.parameters[old_position], new.parameters[new_position]
        if before.name != after.name and not after.name.startswith("Unnamed"):
            yield "parameter renamed", f"{before.name} -> {after.name}"
        if _unqualified(before.default) != _unqualified(after.default):
            defaults = f"{before.default or 'none'} -> {after.default or 'none'}"
            yield "default changed", f"{after.name}: {defaults}"
    new_positions = [position for _, position in pairing.shared]
    if new_positions != sorted(new_positions):
        yield "parameters reordered", ""


def _unqualified(default: str | None) -> str:
    return (default or "").replace("ck::", "").replace(" ", "")


def _name_format_change(pairing: Pairing, old: Side) -> Iterator[tuple[str, str]]:
    """Print the old instances by both formats, and yield an example if any name differs."""
    if _prints_alike(pairing):
        return
    old_rows = [tuple(row) for row in old.arguments.tolist()]
    added = [pairing.new.parameters[position] for position in pairing.added]
    new_rows = []
    for row in old_rows:
        params = {pairing.new.names[j]: row[i] for i, j in pairing.shared}
        for parameter in added:
            params[parameter.name] = pairing.new.default(parameter, params)
        new_rows.append(tuple(params[name] for name in pairing.new.names))
    for wave_size, change in ((0, "name format"), (RDNA_WAVE, "name format on RDNA")):
        old_names = pairing.old.type_strings(old_rows, wave_size)
        new_names = pairing.new.type_strings(new_rows, wave_size)
        for before, after in zip(old_names, new_names, strict=True):
            if before != after:
                yield change, f"{before} -> {after}"
                return
