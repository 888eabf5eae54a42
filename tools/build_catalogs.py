"""Rebuild the bundled catalogues from the CK trees in a folder: `make data` runs this."""

import sys
from dataclasses import replace
from pathlib import Path

import ck_explorer as ckx

DATA = Path(__file__).parent.parent / "data"

for name in ("2024-10", "2026-05"):
    catalog = replace(ckx.scan(Path(sys.argv[1]) / name), name=name)
    catalog.save(DATA / f"{name}.ckcat")
    print(catalog)
