"""The timings that ship with the package."""

import pandas as pd

from ck_explorer._paths import DATA
from ck_explorer.timings import storage

FILE = DATA / "timings.parquet"


def load_timings() -> pd.DataFrame:
    """Real timings that AMD published, in the schema of `read_timings`. `source` tells them apart.

    >>> timings = load_timings()
    >>> int((timings["source"] == "MIOpen system database").sum())
    3435
    """
    return storage.load(FILE)
