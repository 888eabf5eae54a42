"""Sentences on what a text was read as, and on how many instances it means."""

from ck_explorer.catalog.launchers import SymbolFit
from ck_explorer.catalog.resolve import Resolution, TextKind
from ck_explorer.io.wording import counted

CUT_SYMBOL = "The symbol is cut short, so more instances can fit it."
CUT_NAME = "The name is cut short, so every instance whose name begins so fits it."
_CK_TILE = "This is a CK Tile kernel, which no catalogue holds. ckx.describe reads it."


def resolution_note(resolution: Resolution, catalog: str) -> str:
    """Say in a sentence or two what a text means in the catalogue of this name."""
    instances = counted(len(resolution.rows), "instance")
    if resolution.kind is TextKind.NONE:
        return "The text holds no kernel name, symbol, id or C++."
    if resolution.kind is TextKind.ID:
        verb = "has" if len(resolution.rows) else "has no instance with"
        return f"The catalogue {catalog} {verb} the id {resolution.instance_id}."
    if resolution.kind is TextKind.CPP:
        if any(kernel.tile_kernel for kernel in resolution.pasted):
            return _CK_TILE
        return f"These arguments fit {instances} of {catalog}."
    if resolution.symbol and resolution.symbol_fit:
        if resolution.symbol.tile_kernel:
            return _CK_TILE
        if resolution.symbol.role != "main":
            return f"This helper kernel {resolution.symbol.purpose}."
        mismatches = symbol_mismatches(resolution.symbol_fit, catalog)
        return f"This symbol fits {instances}. {mismatches}".strip()
    return _names_note(resolution, catalog)


def _names_note(resolution: Resolution, catalog: str) -> str:
    names = resolution.names
    subject = "This name" if len(names) == 1 else f"One of these {len(names)} names"
    if not len(resolution.rows):
        if all(name.tile_kernel for name in names):
            return _CK_TILE
        return f"No instance of {catalog} prints this name."
    note = f"{subject} fits {counted(len(resolution.rows), 'instance')}"
    if resolution.narrowed_by_problem:
        note += " for the problem beside it"
    note += "."
    if not resolution.is_exact:
        note += " The name is from another version of CK."
    if resolution.is_cut:
        note += f" {CUT_NAME}"
    return note


def symbol_mismatches(fit: SymbolFit, catalog: str) -> str:
    """Say what of a symbol did not fit. The text is empty for a whole symbol that fits exactly."""
    sentences = [CUT_SYMBOL] if fit.is_cut else []
    if fit.notes and len(fit.rows):
        sentences.append(f"The symbol is from another version of CK than {catalog}.")
    elif fit.notes:
        sentences.append(f"The symbol was compared with {catalog}.")
    return " ".join([*sentences, *fit.notes])
