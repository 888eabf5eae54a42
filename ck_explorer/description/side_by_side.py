"""Moved to `report/description/side_by_side.py`."""

from ck_explorer.report.description.side_by_side import SideBySide as SideBySide
from ck_explorer.report.description.side_by_side import side_by_side as side_by_side
