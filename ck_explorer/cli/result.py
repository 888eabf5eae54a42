"""What a command has to say, in each output format."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from ck_explorer.io.spreadsheets import csv_text

# Text from a user's file must not drive their terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Result:
    """`found` makes the exit status 1. JSON is `data` if there is any, or else the frame's rows."""

    text: str | Callable[[], str]
    frame: pd.DataFrame
    found: bool = False
    data: object = None

    def written(self, kind: str) -> str:
        if kind == "csv":
            return csv_text(self.frame)
        if kind == "json":
            return json.dumps(
                self.frame if self.data is None else self.data, indent=1, default=_rows
            )
        return _CONTROL.sub("?", self.text if isinstance(self.text, str) else self.text())


def _rows(frame: pd.DataFrame) -> object:
    """Plain rows, with null for what is missing."""
    rows = frame.reset_index(drop=frame.index.name is None)
    return json.loads(rows.to_json(orient="records", double_precision=15))
