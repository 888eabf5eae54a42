"""The block tile, divided into waves and instructions. It is a table: SVG would be dropped."""

from ck_explorer.description import markup
from ck_explorer.description.blocking import Axis

_MOST_CELLS = 1024
_LONGEST_SIDE = 208
_SMALLEST_CELL, _LARGEST_CELL = 13, 30
_COLOURS = (
    *("0,114,178", "230,159,0", "0,158,115", "204,121,167"),
    *("86,180,233", "213,94,0", "180,170,30", "128,128,128"),
)


def drawing(rows: Axis, columns: Axis) -> str:
    caption = (
        f"M {rows.cells * rows.size} down, N {columns.cells * columns.size} across. A cell is one "
        f"{rows.size}×{columns.size} instruction tile, and its number is the wave that computes "
        f"it: {rows.waves}×{columns.waves} waves with {rows.repeats}×{columns.repeats} cells each."
    )
    if rows.cells * columns.cells > _MOST_CELLS:
        return markup.notes([caption, "That is too many cells to draw."])
    scale = _LONGEST_SIDE / max(rows.cells * rows.size, columns.cells * columns.size)
    scale = min(scale, _LARGEST_CELL / min(rows.size, columns.size))
    height, width = (max(round(a.size * scale), _SMALLEST_CELL) for a in (rows, columns))

    def cell(row: int, column: int) -> str:
        wave = rows.wave_at(row) * columns.waves + columns.wave_at(column)
        colour = _COLOURS[wave % len(_COLOURS)]
        return (
            f'<td style="width:{width}px;height:{height}px;padding:0;text-align:center;'
            f'border:{markup.RULE};background-color:rgba({colour},0.4)">{wave}</td>'
        )

    lines = "".join(
        f"<tr>{''.join(cell(row, column) for column in range(columns.cells))}</tr>"
        for row in range(rows.cells)
    )
    style = "border-collapse:collapse;margin:4px 0;font-size:9px;line-height:1"
    return f'<table class="ckx-tile" style="{style}">{lines}</table>{markup.notes([caption])}'
