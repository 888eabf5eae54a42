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
    """A command's result. `found` makes the exit status 1, as a stale entry or an error does.

    `text` can be a function, so that it is written only if it is the format asked for. CSV is
    `frame`. JSON is `data` if there is any, and otherwise the rows of `frame`.
    """

    text: str | Callable[[], str]
    frame: pd.DataFrame
    found: bool = False
    data: object = None

    def written(self, output_format: str) -> str:
        if output_format == "csv":
            return csv_text(self.frame)
        if output_format == "json":
            data = self.frame if self.data is None else self.data
            return json.dumps(data, indent=1, default=_rows)
        text = self.text if isinstance(self.text, str) else self.text()
        return _CONTROL.sub("?", text)


def _rows(frame: pd.DataFrame) -> object:
    """Return a frame as plain records, with None for what is missing."""
    rows = frame.reset_index(drop=frame.index.name is None)
    return json.loads(rows.to_json(orient="records", double_precision=15))
