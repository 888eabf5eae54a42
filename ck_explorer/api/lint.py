"""`lint`: whether instances compile for a GPU, run on it, and use it well."""

import os
from collections.abc import Sequence
from pathlib import Path

from ck_explorer.api.frame import ResultFrame, with_conclusion
from ck_explorer.api.inputs import CatalogInput, needs_scan, resolve_catalog, resolve_gpu
from ck_explorer.api.kernel_text import search_text
from ck_explorer.catalog.catalog import (
    SUFFIX,
    Catalog,
    bundled_catalogs,
    bundled_name,
    library_of,
)
from ck_explorer.catalog.resolve import TextKind
from ck_explorer.description.lookup import matching_instances
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.io.files import PathLike
from ck_explorer.io.pasted_text import resolve_text
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.report.description.notes import no_instance_message
from ck_explorer.report.lint import catalog_answer, rows_answer
from ck_explorer.rules.lint.findings import lint_catalog
from ck_explorer.rules.lint.pasted_rows import PastedRow, lint_rows, pasted_rows


def lint(
    what: Instance | Catalog | PathLike, gpu: str, *, catalog: CatalogInput | None = None
) -> ResultFrame:
    """Find what keeps instances from compiling for a GPU, from running on it, or from being fast.

    Parameters
    ----------
    what : Instance, Catalog, str or path
        The instances to check. Text, or a text file, holds a declaration, an instance string or
        rows of a header. A bundled name, a `.ckcat` file, a checkout or an install is a catalogue.
    gpu : str
        A product such as `MI300X`, or an architecture such as `gfx942`.
    catalog : Catalog, str or path, optional
        For text, the version of CK that compiles it. By default, the bundled ones.

    Returns
    -------
    pandas.DataFrame
        One row a finding, worst first: `id`, `severity` (`error`: will not compile; `unusable`:
        compiles, but never runs on this GPU; `advice`), `rule`, `reason`, `fix` (the nearest
        arguments that pass, to paste into `Instance.replace`), `type_string`, the `file` and
        `line` of the source row, and `basis` (`assumed` where another revision's rule was
        borrowed). `.summary` has the findings as text, once for each source row.

    Examples
    --------
    >>> import ck_explorer as ckx
    >>> library = ckx.load_catalog("2024-10").filter(
    ...     template="DeviceGemm_Xdl_CShuffleV3", tile="128x128x64", repeat_m=2, repeat_n=2
    ... )
    >>> edited = next(iter(library)).replace(MPerBlock=256, NPerBlock=256)
    >>> ckx.lint(edited, "MI300X").loc[0, ["severity", "rule"]].tolist()
    ['error', 'waves']
    """
    arch = resolve_gpu(gpu).arch
    if not isinstance(what, Instance | Catalog | str | os.PathLike):
        raise InputError(f"lint takes an Instance, a Catalog or pasted text, not {quoted(what)}.")
    if not isinstance(what, Instance | Catalog) and not _names_catalog(what):
        return _lint_text(resolve_text(what), arch, catalog)
    if catalog is not None:
        raise InputError("catalog= is for pasted text. An Instance or a Catalog knows its own CK.")
    if isinstance(what, Instance):
        rows = [PastedRow(None, what.template, (what,))]
        result = lint_rows(rows, arch)
        return with_conclusion(result.frame, lambda _: rows_answer(result, _bundled_with(rows)))
    whole = resolve_catalog(what)
    result = lint_catalog(whole, arch)
    return with_conclusion(result.frame, lambda _: catalog_answer(result, whole))


def _names_catalog(given: PathLike) -> bool:
    text = os.fspath(given)
    if bundled_name(text) or text.endswith(SUFFIX):
        return True
    # Unlike their kin in pathlib, these raise nothing for text that cannot be a path.
    path = os.path.expanduser(text)  # noqa: PTH111
    return os.path.exists(path) and needs_scan(Path(path))  # noqa: PTH110


def _lint_text(text: str, arch: str, catalog: CatalogInput | None) -> ResultFrame:
    search = search_text(text, catalog, {})
    if search.kind is TextKind.CPP:
        rows = pasted_rows(text, search.resolutions[0])
    else:
        instances = tuple(matching_instances(search))
        rows = [PastedRow(None, instances[0].template, instances)] if instances else []
    if not any(row.instances for row in rows):
        raise InputError(no_instance_message(search))
    result = lint_rows(rows, arch, text, older=search.catalogs[1:])
    read_as = search.catalogs if len(search.catalogs) == 1 else _bundled_with(rows)
    return with_conclusion(result.frame, lambda _: rows_answer(result, read_as))


def _bundled_with(rows: Sequence[PastedRow]) -> list[Catalog]:
    """Find the bundled catalogues whose classes the rows have."""
    classes = {class_of(instance) for row in rows for instance in row.instances}
    return [one for one in bundled_catalogs() if classes.intersection(library_of(one).classes)]
