"""What the readers of timing tables have in common."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ck_explorer.io.delimited import Table
from ck_explorer.io.errors import InputError
from ck_explorer.timings import schema
from ck_explorer.timings.groups import Codes, distinct, first_rows


def unfinished(table: Table) -> dict[str, NDArray[np.bool_]]:
    """Return the column that marks a row whose last cell may still be being written."""
    return {"_unfinished": table.cells.index == table.unended}


def map_distinct(
    table: Table, cells: pd.DataFrame, read: Callable[..., Mapping[str, object]]
) -> dict[str, Any]:
    """Call `read` once for each distinct row of `cells`, and return its results as columns.

    The index of `cells` holds each row's position in `table`, so that an error can name its line.
    """
    rows, codes = distinct(cells, list(cells.columns))
    records = []
    for row, first in zip(rows, first_rows(codes), strict=True):
        try:
            records.append(read(*row.values()))
        except InputError as error:
            raise table.error(str(error), cells.index[first]) from error
    return schema.spread(records, codes)


def kind_of(problems: Codes) -> str:
    """Guess a table's kind: a sweep has several rows for each problem, and winners about one."""
    return "sweep" if len(problems) >= 2 * len(set(problems)) else "winner"
