"""Sentences on how far the verdicts on a problem can be trusted."""

from collections.abc import Iterable

from ck_explorer.catalog.catalog import Catalog, library_of, release_of
from ck_explorer.catalog.headers import source_left_out
from ck_explorer.model.cautions import Caution, LargeTensor, MixedTypes
from ck_explorer.report.answer import CautionNote, Part
from ck_explorer.rules.support.host.replaced_headers import unfamiliar_replaced_headers

LARGE_TENSOR_RISK = (
    "a kernel that does not split it can pass CK's checks and still compute wrong results, as "
    "users report of backward weight"
)
NO_CK_SOLVER = "MIOpen runs no CK kernel on tensors of different types"


def caution_notes(cautions: Iterable[Caution]) -> list[Part]:
    return [_note(caution) for caution in cautions]


def _note(caution: Caution) -> Part:
    if isinstance(caution, LargeTensor):
        size = f"A tensor has {caution.elements:,} elements, more than 2^31"
        return CautionNote(f"{size}, and {LARGE_TENSOR_RISK}.")
    if isinstance(caution, MixedTypes):
        return f"{NO_CK_SOLVER} ({', '.join(caution.types)})."
    return "The output is one pixel, so MIOpen asks CK about stride 1."


def built_in_notes(catalog: Catalog) -> list[Part]:
    """Name the headers in which a change may have gone unseen, if there are any."""
    files = unfamiliar_replaced_headers(library_of(catalog))
    if not files:
        return []
    names = ", ".join(file.rpartition("/")[2] for file in files)
    return [
        f"The code of {names} differs from every known revision of CK. The verdicts use built-in "
        "versions of the containers, loops and descriptors there, and assume that those behave as "
        "before."
    ]


def missing_source_advice(catalog: Catalog) -> str:
    """Say how to get the headers that the catalogue lacks. The text is empty if it lacks none."""
    if lender := release_of(catalog).borrowed_from:
        return (
            f"{catalog.name} has no headers, so its checks cannot be run. Scan an install that "
            f"has include/ck, or pass the nearest bundled catalogue, {lender}."
        )
    if source_left_out(library_of(catalog)):
        return (
            f"{catalog.name} was saved without its source, so its checks cannot be run on this "
            "machine. Save it with scan --with-source, or save(path, source=True)."
        )
    return ""


def unknown_advice(catalog: Catalog) -> str:
    """Say what to do where an answer lacks something because verdicts are unknown."""
    return missing_source_advice(catalog) or "ckx.support gives the reason."
