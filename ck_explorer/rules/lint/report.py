"""Moved to `findings.py` and `api/lint.py`."""

import pandas as pd

from ck_explorer.catalog.catalog import Catalog
from ck_explorer.rules.lint.findings import lint_catalog


def lint(catalog: Catalog, arch: str) -> pd.DataFrame:
    return lint_catalog(catalog, arch).frame
