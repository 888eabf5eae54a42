"""Moved to `ck_explorer.io.source`."""

from ck_explorer.io.source import Source as Source
