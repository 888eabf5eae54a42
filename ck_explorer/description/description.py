"""Moved to `api/describe.py`."""

from ck_explorer.api.describe import on_gpu as on_gpu


def subjects_of(description: object) -> list[object]:
    return []
