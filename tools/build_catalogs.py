"""Rebuild the bundled catalogues from the trees in a folder: `make data` runs this.

`2026-05` is bundled with the compiled figures of Debian's library. They are read from that library
if `--library` names it, and are otherwise carried over from the present file.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import ck_explorer as ckx
from ck_explorer.catalog.catalog import AITER, Catalog, library_of, without_source
from ck_explorer.catalog.resource_table import RESOURCES, RESOURCES_BUILD
from ck_explorer.reflect.revisions import FOLDER, known_revisions
from ck_explorer.scanner.revisions import bundled_manifest, digests

DATA = Path(__file__).parent.parent / "data"
#: Each catalogue, and for aiter the tree whose headers it is read with.
HEADERS = {"2024-10": None, "2026-05": None, AITER: "2026-05"}
WITH_RESOURCES, BUILD = "2026-05", "Debian's build of CK 7.2.4"


def with_resources(catalog: Catalog, resources: pd.DataFrame) -> Catalog:
    library = library_of(catalog)
    extras = {**library.extras, RESOURCES: resources, RESOURCES_BUILD: BUILD}
    return replace(catalog, _library=replace(library, extras=extras))


def rebuild(name: str, trees: Path, library: Path | None) -> None:
    if not (trees / name).is_dir():
        sys.exit(f"There is no tree {trees / name}.")
    path = DATA / f"{name}.ckcat"
    resources = None
    if name == WITH_RESOURCES:
        resources = (ckx.scan(library) if library else ckx.load_catalog(path)).resources
    # A scan of a known revision would take its formulas from this file, and not evaluate them.
    earlier = path.rename(path.with_suffix(".earlier"))
    try:
        bundled_manifest.cache_clear()
        headers = HEADERS[name]
        catalog = ckx.scan(trees / name, ck=trees / headers if headers else None)
    finally:
        earlier.rename(path)
    catalog = without_source(replace(catalog, name=name))
    if resources is not None:
        catalog = with_resources(catalog, resources)
    catalog.save(path)
    print(catalog)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path)
    parser.add_argument("names", nargs="*", default=list(HEADERS))
    parser.add_argument("--library", type=Path, help="the unpacked libcomposable-kernel-dev 7.2.4")
    options = parser.parse_args()
    for revision in known_revisions():
        if listed := digests(options.trees / revision.name):
            (FOLDER / f"{revision.name}.digests.txt").write_text(listed, encoding="utf-8")
    for name in options.names:
        rebuild(name, options.trees, options.library)


if __name__ == "__main__":
    main()
