"""The trees of several kernels as one, with a column each and the differences marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ck_explorer.description import glossary
from ck_explorer.description.comparison import Differences, MergedTree, differences, merged_tree
from ck_explorer.description.kernel import DescribedKernel
from ck_explorer.description.tree import Node, in_ascii
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.gpus import Gpu, find_gpu
from ck_explorer.reflect.columns import by_role, columns
from ck_explorer.reflect.instance import Instance, class_of
from ck_explorer.report.description import markup

MOST_COMPARED = 16
#: The widths of the HTML's columns, in pixels.
_LABEL_WIDTH, _WIDE_COLUMN, _NARROW_COLUMN = 400, 218, 148
_LONG_VALUE = 20
#: The columns by which a table of instances tells its rows apart, and how a heading writes each.
_HEADING_FORMATS = {
    **dict.fromkeys(("tile", "data_type", "input_layout", "specialization"), "{}"),
    **dict.fromkeys(("pipeline_version", "scheduler", "gemm_padding"), "{}"),
    "block_size": "{} threads",
}


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Two or more instances, line by line. `≠` marks each line in which they differ.

    >>> import ck_explorer as ckx
    >>> first = next(iter(ckx.load_catalog().filter(direction="forward", tile="256x128x32")))
    >>> side_by_side([first, first.replace(MPerBlock=128)]).differences
    {'MPerBlock': ('256', '128')}
    """

    _kernels: tuple[DescribedKernel, ...]
    _labels: tuple[str, ...] = ()

    @property
    def headings(self) -> tuple[str, ...]:
        """The labels, or else each one's tile, the traits in which they differ, and its id."""
        return self._labels or _headings(self._instances)

    @property
    def differences(self) -> Differences:
        """Each parameter that is not the same in all, with its value in each."""
        return differences(self._kernels)

    def text(self, ascii: bool = False) -> str:
        """Write the tree as text. A line that CK's format lacks is shown only where it differs."""
        tree = self._tree
        labels = self._labels or tuple(instance.id for instance in self._instances)
        rows = [("  ", labels)]
        for branches, node in tree.root.lines():
            mark = "≠ " if tree.differs(node) else "  "
            rows.append((mark + branches + node.label, _once_if_long(tree.values.get(node, ()))))
        left = max(len(label) for label, cells in rows if cells)
        full_rows = (cells for _, cells in rows if len(cells) > 1)
        widths = [max(map(len, column)) for column in zip(*full_rows, strict=True)]
        text = "\n".join(
            "  ".join([label.ljust(left), *map(str.ljust, cells, widths)]).rstrip()
            for label, cells in rows
        )
        return in_ascii(text) if ascii else text

    def _repr_html_(self) -> str:
        count = len(self.differences)
        title = "1 parameter differs" if count == 1 else f"{count} parameters differ"
        headings = [f"<b>{markup.text(label)}</b>" for label in self.headings]
        head = _line(f"<b>{title}</b>", headings, 0)
        rows = "".join(self._node_html(child, 0) for child in self._tree.root.children)
        return markup.page(f'<div style="overflow:auto">{head}{rows}</div>')

    def __repr__(self) -> str:
        return self.text()

    @property
    def _instances(self) -> list[Instance]:
        return [kernel.instance for kernel in self._kernels if kernel.instance]

    @cached_property
    def _tree(self) -> MergedTree:
        return merged_tree(self._kernels)

    def _node_html(self, node: Node, depth: int) -> str:
        tree, label = self._tree, markup.text(node.label)
        if node.children:
            differs = any(map(tree.differs, node.walk()))
            note = markup.badge("≠") if differs else markup.dim("same")
            inside = "".join(self._node_html(child, depth + 1) for child in node.children)
            return markup.flat_branch(f"<b>{label}</b> {note}", inside, differs, depth)
        values = tree.values[node]
        tooltip = " ".join(f"{one.name}: {glossary.meaning(one)}" for one in node.fields)
        if not tree.differs(node):
            cells = [markup.dim(markup.text(value)) for value in values]
            return _line(markup.dim(label), cells, depth, tooltip)
        label = f"<b>≠ {label}</b>"
        if names := ", ".join(one.name for one in node.fields if one.name != node.label):
            label += f" {markup.code(names)}"
        cells = [_value_html(value, is_marked=value != values[0]) for value in values]
        return _line(label, cells, depth, tooltip)


def _value_html(value: str, is_marked: bool) -> str:
    text = markup.text(value)
    return markup.span(f"<b>{text}</b>", markup.MARKED) if is_marked else text


def _line(label: str, cells: list[str], depth: int, tooltip: str = "") -> str:
    width = _WIDE_COLUMN if len(cells) <= 3 else _NARROW_COLUMN
    blocks = [markup.cell(markup.indented(label, depth), f"{_LABEL_WIDTH}px", "ckx-compared")]
    blocks += [markup.cell(cell, f"{width}px", "ckx-compared") for cell in cells]
    return markup.line(markup.span("".join(blocks), "white-space:nowrap"), tooltip)


def _headings(instances: Sequence[Instance]) -> tuple[str, ...]:
    tables = [columns(one.template, by_role(class_of(one), [one.args]), 1) for one in instances]
    shown = [
        name
        for name in _HEADING_FORMATS
        if name == "tile" or len({table[name][0] for table in tables}) > 1
    ]
    headings = []
    for instance, table in zip(instances, tables, strict=True):
        words = [_HEADING_FORMATS[name].format(table[name][0]) for name in shown if table[name][0]]
        headings.append(f"{', '.join(words)} ({instance.id})" if words else instance.id)
    return tuple(headings)


def _once_if_long(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Keep one cell of a long value that is the same in all, so that it sets no column's width."""
    return cells[:1] if len(set(cells)) == 1 and len(cells[0]) > _LONG_VALUE else cells


def side_by_side(
    instances: Sequence[Instance], labels: Sequence[str] | None = None, gpu: Gpu | str | None = None
) -> SideBySide:
    """Compare instances. `labels` head the columns, and with a `gpu` the LDS is that GPU's."""
    for instance in instances:
        if not isinstance(instance, Instance):
            raise InputError(f"Only instances can be compared, not {quoted(instance)}.")
    if not 2 <= len(instances) <= MOST_COMPARED:
        raise InputError(f"Give 2 to {MOST_COMPARED} instances to compare, not {len(instances)}.")
    heads = tuple(labels or ())
    if heads and len(heads) != len(instances):
        raise InputError(f"{len(instances)} instances need as many labels, not {len(heads)}.")
    device = find_gpu(gpu) if gpu else None
    return SideBySide(tuple(DescribedKernel.of(one).on(device) for one in instances), heads)
