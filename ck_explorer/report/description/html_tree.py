"""One kernel's tree as nested `<details>` elements, with a drawing of its block tile.

Each line has four aligned columns: the label, the value, CK's parameter and its meaning. The rows
of a table cannot run through `<details>` elements, so the cells are inline blocks of fixed shares
of the width, and only the label is indented.
"""

from collections.abc import Sequence

from ck_explorer.description import glossary
from ck_explorer.description.blocking import TileAxis, gpus_of, wave_grid
from ck_explorer.description.kernel import DescribedKernel, shown_field
from ck_explorer.description.outline import outline
from ck_explorer.description.tree import Node
from ck_explorer.model.enums import fold
from ck_explorer.reflect.instance import Field
from ck_explorer.reflect.spelling import text_of
from ck_explorer.report.description import markup
from ck_explorer.report.description.notes import (
    kernel_notes,
    release_notes,
    source_notes,
    twin_notes,
)

_OPEN_LEVELS = 2
#: Each column's class, and its share of the width in percent.
_COLUMNS = {"ckx-term": 26, "ckx-value": 13, "ckx-parameter": 25, "ckx-meaning": 36}
_MOST_CELLS = 1024
#: The drawing's sizes, in pixels.
_LONGEST_SIDE = 208
_SMALLEST_CELL, _LARGEST_CELL = 13, 30
_WAVE_COLOURS = (
    *("0,114,178", "230,159,0", "0,158,115", "204,121,167"),
    *("86,180,233", "213,94,0", "180,170,30", "128,128,128"),
)


def html_tree(kernel: DescribedKernel, notes: Sequence[str], with_pictures: bool = False) -> str:
    """Write the tree. `notes` are those of the search, and stand above it."""
    root = outline(kernel)
    parts = [
        _short_place(kernel),
        markup.notes([*notes, *kernel_notes(kernel), *twin_notes(kernel)]),
        *(_node(child, 0) for child in root.children),
    ]
    if grid := wave_grid(kernel):
        parts.append(markup.branch("<b>Block tile</b>", drawing(*grid), is_open=True))
    if with_pictures:
        parts.append(_pictures(kernel))
    if source := [*source_notes(kernel), *release_notes(kernel)]:
        parts.append(markup.branch("<b>Source</b>", markup.notes(source)))
    summary = f"<b>{markup.text(root.label)}</b> {markup.code(kernel.template)}"
    return markup.branch(summary, "".join(parts), is_open=True)


def _pictures(kernel: DescribedKernel) -> str:
    """Write a folded branch that shows how the kernel moves its tiles, if its family has one."""
    # These modules are slow to import, and text descriptions do without them.
    from ck_explorer.report.layout import layout_html

    instance, gpu = kernel.whole_instance, gpus_of(kernel)[0]
    if instance is None or not (html := layout_html(instance, gpu)):
        return ""
    hint = markup.notes(["For another GPU or a problem, call ckx.tile_layout."])
    return markup.branch(f"<b>Data movement on {markup.text(gpu.name)}</b>", html + hint)


def _short_place(kernel: DescribedKernel) -> str:
    """Write the first header and line. The branch "Source" has whole paths, and every place."""
    first = next((place for place in kernel.places if place.line), None)
    if first is None or kernel.open_fields:
        return ""
    where = markup.code(f"{first.file.rpartition('/')[2]}:{first.line}")
    return f'<div class="ckx-defined">{markup.line(f"Defined at {where}", first.file)}</div>'


def _node(node: Node, depth: int) -> str:
    label = markup.text(node.label)
    if node.children:
        is_open = depth + 1 < _OPEN_LEVELS
        summary = f"<b>{label}</b>"
        if node.remark:
            summary += f" {markup.dim(markup.text(node.remark))}"
        fields = (one for below in node.walk() for one in below.fields)
        if not is_open and any(one.overrides_default for one in fields):
            summary += f" {markup.badge('not all default')}"
        inside = "".join(_node(child, depth + 1) for child in node.children)
        return markup.flat_branch(summary, inside, is_open, depth)
    value = f"<b>{markup.text(node.value)}</b>"
    if not node.fields:
        return _line(markup.indented(label, depth), value, "", node.remark)
    first, *others = node.fields
    lines = [_line(markup.indented(label, depth), value, _parameter(first, node), _meaning(first))]
    for previous, one in zip(node.fields, others, strict=False):
        # M, N and K of one tile share their meaning.
        meaning = "" if _meaning(one) == _meaning(previous) else _meaning(one)
        lines.append(_line("", "", _parameter(one, node), meaning))
    return "".join(lines)


def _line(label: str, value: str, parameter: str, meaning: str) -> str:
    """Write one line. All cells but `meaning` are HTML already."""
    cells = (label, value, parameter, markup.dim(markup.text(meaning)))
    blocks = (
        markup.cell(content, f"{share}%", kind)
        for content, (kind, share) in zip(cells, _COLUMNS.items(), strict=True)
    )
    return markup.line("".join(blocks), meaning)


def _parameter(one: Field, node: Node) -> str:
    """Write CK's name, with the argument where the line's value does not spell it."""
    parts = []
    if fold(shown_field(one)) != fold(node.value):
        parts.append(markup.code(f"{one.name} = {text_of(one.value)}"))
    elif one.name != node.label:
        parts.append(markup.code(one.name))
    if one.is_open:
        parts.append(markup.badge("open"))
    if one.overrides_default and one.default is not None:
        parts.append(markup.badge(f"default is {text_of(one.default)}"))
    return " ".join(parts)


def _meaning(one: Field) -> str:
    meaning = glossary.meaning(one)
    return f"In the GEMM inside. {meaning}" if one.inner else meaning


def drawing(rows: TileAxis, columns: TileAxis) -> str:
    """Draw the block tile in waves and instructions. It is a table, since SVG would be dropped."""
    caption = (
        f"M {rows.cells * rows.size} down, N {columns.cells * columns.size} across. A cell is one "
        f"{rows.size}×{columns.size} instruction tile, and its number is the wave that computes "
        f"it: {rows.waves}×{columns.waves} waves with {rows.repeats}×{columns.repeats} cells each."
    )
    if rows.cells * columns.cells > _MOST_CELLS:
        return markup.notes([caption, "That is too many cells to draw."])
    scale = _LONGEST_SIDE / max(rows.cells * rows.size, columns.cells * columns.size)
    scale = min(scale, _LARGEST_CELL / min(rows.size, columns.size))
    height, width = (max(round(axis.size * scale), _SMALLEST_CELL) for axis in (rows, columns))

    def cell(row: int, column: int) -> str:
        wave = rows.wave_at(row) * columns.waves + columns.wave_at(column)
        colour = _WAVE_COLOURS[wave % len(_WAVE_COLOURS)]
        return (
            f'<td style="width:{width}px;height:{height}px;padding:0;text-align:center;'
            f'border:{markup.RULE};background-color:rgba({colour},0.4)">{wave}</td>'
        )

    lines = "".join(
        f"<tr>{''.join(cell(row, column) for column in range(columns.cells))}</tr>"
        for row in range(rows.cells)
    )
    style = "border-collapse:collapse;margin:4px 0;color:inherit;font-size:9px;line-height:1"
    return f'<table class="ckx-tile" style="{style}">{lines}</table>{markup.notes([caption])}'
