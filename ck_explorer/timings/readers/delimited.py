"""Moved to `ck_explorer.io.delimited`."""

from ck_explorer.io.delimited import column_name, find_header, near_miss, read_table

__all__ = ["column_name", "find_header", "near_miss", "read_table"]
