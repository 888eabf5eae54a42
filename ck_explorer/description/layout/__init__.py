"""Tile layouts: which thread moves which elements, where they land in LDS, and what that costs."""
