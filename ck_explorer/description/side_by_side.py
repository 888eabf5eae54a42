"""The trees of several kernels as one, with a column each and the differences marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ck_explorer.description import glossary, markup
from ck_explorer.description.outline import outline
from ck_explorer.description.subject import Subject, shown_field
from ck_explorer.description.tree import Node, in_ascii
from ck_explorer.io.errors import InputError, quoted
from ck_explorer.model.gpus import Gpu
from ck_explorer.reflect.columns import by_role, columns
from ck_explorer.reflect.instance import Instance, class_of

MOST_COMPARED = 16
_ABSENT = "n/a"
_LABEL_WIDTH, _STEP = 400, 14
_LONG_VALUE = 20
#: The columns by which a table of instances tells its rows apart, and how a heading writes each.
_TELLING = {
    **dict.fromkeys(("tile", "data_type", "input_layout", "specialization"), "{}"),
    **dict.fromkeys(("pipeline_version", "scheduler", "gemm_padding"), "{}"),
    "block_size": "{} threads",
}


def differences(subjects: Sequence[Subject]) -> dict[str, tuple[str, ...]]:
    """Each parameter that is not the same in all, by CK's name, with its value in each."""
    names: dict[str, str] = {}
    columns = []
    for subject in subjects:
        columns.append({"class": subject.template})
        for one in subject.fields:
            # Classes spell one parameter differently, as MPerXDL and MPerXdl.
            key = names.setdefault(one.roles[0] if one.roles else one.name.lower(), one.name)
            columns[-1][one.name if key in columns[-1] else key] = shown_field(one)
    keys = dict.fromkeys(key for column in columns for key in column)
    rows = {key: tuple(column.get(key, _ABSENT) for column in columns) for key in keys}
    return {key: row for key, row in rows.items() if len(set(row)) > 1}


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Two or more instances, line by line. `≠` marks each line in which they differ.

    >>> import ck_explorer as ckx
    >>> first = next(iter(ckx.load_catalog().filter(direction="forward", tile="256x128x32")))
    >>> side_by_side([first, first.replace(MPerBlock=128)]).differences
    {'MPerBlock': ('256', '128')}
    """

    _subjects: tuple[Subject, ...]
    _labels: tuple[str, ...] = ()

    @property
    def headings(self) -> tuple[str, ...]:
        """The labels. With none: each one's tile, the traits in which they differ, and its id."""
        return self._labels or _headings(self._instances)

    @property
    def _instances(self) -> list[Instance]:
        return [subject.instance for subject in self._subjects if subject.instance]

    @property
    def differences(self) -> dict[str, tuple[str, ...]]:
        return differences(self._subjects)

    def text(self, ascii: bool = False) -> str:
        """A line that CK's own description lacks is shown only where it differs."""
        root, values = self._merged
        rows = [
            ("≠ " if self._differs(node) else "  ", head + node.label, values.get(node, ()))
            for head, node in root.lines()
        ]
        left = max(len(label) for _, label, cells in rows if cells)
        # A long value that is the same in all is written once, and sets no column's width.
        labels = self._labels or tuple(instance.id for instance in self._instances)
        rows = [("  ", "", labels), *((mark, label, _once(c)) for mark, label, c in rows)]
        full = (cells for *_, cells in rows if len(cells) > 1)
        widths = [max(map(len, column)) for column in zip(*full, strict=True)]
        lines = (
            "  ".join([mark + label.ljust(left), *map(str.ljust, cells, widths)]).rstrip()
            for mark, label, cells in rows
        )
        return in_ascii("\n".join(lines)) if ascii else "\n".join(lines)

    def _repr_html_(self) -> str:
        root, _ = self._merged
        count = len(self.differences)
        title = f"<b>{count} parameter{' differs' if count == 1 else 's differ'}</b>"
        head = self._row(title, [f"<b>{markup.text(label)}</b>" for label in self.headings], 0)
        rows = "".join(self._html(child, 0) for child in root.children)
        return markup.page(f'<div style="overflow:auto">{head}{rows}</div>')

    def __repr__(self) -> str:
        return self.text()

    @cached_property
    def _merged(self) -> tuple[Node, dict[Node, tuple[str, ...]]]:
        trees = [outline(subject) for subject in self._subjects]
        root = Node("Kernel")
        values = {
            root.add("Kind"): tuple(tree.label.removesuffix(" Kernel") for tree in trees),
            root.add("Class"): tuple(subject.template for subject in self._subjects),
        }
        values.update(_merge(root, trees))
        return root, values

    def _differs(self, node: Node) -> bool:
        return len(set(self._merged[1].get(node, ()))) > 1

    def _html(self, node: Node, depth: int) -> str:
        label = markup.text(node.label)
        if node.children:
            differs = any(map(self._differs, node.walk()))
            note = markup.badge("≠") if differs else markup.dim("same")
            inside = "".join(self._html(child, depth + 1) for child in node.children)
            whole = markup.branch(f"<b>{label}</b> {note}", inside, differs, indented=False)
            return whole.replace(
                "<summary>", f'<summary style="padding-left:{depth * _STEP}px">', 1
            )
        values = self._merged[1][node]
        cells = [markup.text(value) for value in values]
        if not self._differs(node):
            return self._row(markup.dim(label), [markup.dim(cell) for cell in cells], depth, node)
        names = ", ".join(one.name for one in node.fields if one.name != node.label)
        cells = [
            cell if value == values[0] else markup.span(f"<b>{cell}</b>", markup.MARKED)
            for value, cell in zip(values, cells, strict=True)
        ]
        return self._row(f"<b>≠ {label}</b> {names and markup.code(names)}", cells, depth, node)

    def _row(self, label: str, cells: list[str], depth: int, node: Node | None = None) -> str:
        """Inline blocks line up across `<details>` elements, which the rows of a table cannot."""
        block = "display:inline-block;vertical-align:top;white-space:normal;word-wrap:break-word"
        indent = depth * _STEP
        width = 210 if len(cells) <= 3 else 140
        parts = [
            markup.span(label, f"{block};width:{_LABEL_WIDTH - indent}px;margin-left:{indent}px")
        ]
        parts += [markup.span(cell, f"{block};width:{width}px;margin-left:8px") for cell in cells]
        title = " ".join(f"{f.name}: {glossary.meaning(f)}" for f in (node.fields if node else ()))
        return markup.line(markup.span("".join(parts), "white-space:nowrap"), title)


def _headings(instances: Sequence[Instance]) -> tuple[str, ...]:
    rows = [columns(one.template, by_role(class_of(one), [one.args]), 1) for one in instances]
    told = [name for name in _TELLING if name == "tile" or len({row[name][0] for row in rows}) > 1]
    words = ([_TELLING[n].format(row[n][0]) for n in told if row[n][0]] for row in rows)
    pairs = zip(words, instances, strict=True)
    return tuple(f"{', '.join(some)} ({one.id})" if some else one.id for some, one in pairs)


def _once(cells: tuple[str, ...]) -> tuple[str, ...]:
    return cells[:1] if len(set(cells)) == 1 and len(cells[0]) > _LONG_VALUE else cells


def _merge(parent: Node, nodes: Sequence[Node | None]) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """Adds the children of all the nodes to `parent`, and gives the values of each new leaf."""
    tables = [{child.label: child for child in node.children} if node else {} for node in nodes]
    labels: list[str] = []
    for table in tables:
        at = 0
        for label in table:
            if label not in labels:
                labels.insert(at, label)
            at = labels.index(label) + 1
    for label in labels:
        column = [table.get(label) for table in tables]
        present = [node for node in column if node]
        child = parent.add(label, None, present[0].fields, all(node.extra for node in present))
        if any(node.children for node in present):
            leaves = dict(_merge(child, column))
        else:
            leaves = {child: _values(column)}
        child.extra &= all(len(set(values)) == 1 for values in leaves.values())
        yield from leaves.items()


def _values(column: Sequence[Node | None]) -> tuple[str, ...]:
    """Where lines that look alike come from different arguments, the arguments are shown."""
    values = tuple(node.value or "" if node else _ABSENT for node in column)
    raw = tuple(", ".join(map(shown_field, node.fields)) if node else "" for node in column)
    is_hidden = len(set(values)) == 1 and all(raw) and len(set(raw)) > 1
    return raw if is_hidden and len({len(n.fields) for n in column if n}) == 1 else values


def side_by_side(
    instances: Sequence[Instance], labels: Sequence[str] | None = None, gpu: Gpu | str | None = None
) -> SideBySide:
    """`labels` head the columns. With a `gpu`, the LDS is that GPU's alone."""
    for instance in instances:
        if not isinstance(instance, Instance):
            raise InputError(f"Only instances can be compared, not {quoted(instance)}.")
    if not 2 <= len(instances) <= MOST_COMPARED:
        raise InputError(f"Give 2 to {MOST_COMPARED} instances to compare, not {len(instances)}.")
    heads = tuple(labels or ())
    if heads and len(heads) != len(instances):
        raise InputError(f"{len(instances)} instances need as many labels, not {len(heads)}.")
    return SideBySide(tuple(Subject.of(one).on(gpu) for one in instances), heads)
