"""Several kernels beside each other: the parameters in which they differ, and one tree for all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ck_explorer.description.kernel import DescribedKernel, shown_field
from ck_explorer.description.outline import outline
from ck_explorer.description.tree import Node
from ck_explorer.reflect.instance import Instance

#: For each parameter, by CK's name, its value in each kernel.
Differences = dict[str, tuple[str, ...]]
ABSENT = "n/a"


def differences(kernels: Sequence[DescribedKernel | Instance]) -> Differences:
    """Find the parameters that are not the same in all the kernels.

    >>> import ck_explorer as ckx
    >>> first = ckx.load_catalog()["19ffcb0cdbfd"]
    >>> differences([first, first.replace(MPerBlock=256)])
    {'MPerBlock': ('128', '256')}
    """
    # Classes spell one parameter differently, as MPerXDL and MPerXdl. The first spelling counts.
    spellings: dict[str, str] = {}
    columns = []
    for given in kernels:
        kernel = DescribedKernel.of(given) if isinstance(given, Instance) else given
        column = {"class": kernel.template}
        for one in kernel.fields:
            name = spellings.setdefault(one.roles[0] if one.roles else one.name.lower(), one.name)
            column[one.name if name in column else name] = shown_field(one)
        columns.append(column)
    names = dict.fromkeys(name for column in columns for name in column)
    rows = {name: tuple(column.get(name, ABSENT) for column in columns) for name in names}
    return {name: row for name, row in rows.items() if len(set(row)) > 1}


def distinguishing(varying: Differences) -> Differences:
    """Choose, greedily, a few of the parameters that tell as many kernels apart as all do."""
    chosen: set[str] = set()
    distinct = 1
    while len(chosen) < len(varying):
        known = [varying[name] for name in chosen]
        finer = {name: len(set(zip(*known, row, strict=True))) for name, row in varying.items()}
        best = max(finer, key=finer.__getitem__)
        if finer[best] == distinct:
            break
        chosen.add(best)
        distinct = finer[best]
    return {name: row for name, row in varying.items() if name in chosen}


def common_kernel(kernels: Sequence[DescribedKernel]) -> DescribedKernel:
    """Make a kernel of the arguments that all of these share."""
    first, *others = kernels
    values = [{(one.roles or one.name, one.value) for one in other.fields} for other in others]
    shared = tuple(
        one
        for one in first.fields
        if all((one.roles or one.name, one.value) in theirs for theirs in values)
    )
    template = first.template
    while not all(other.template.startswith(template) for other in others):
        template = template[:-1]
    if any(kernel.template != template for kernel in kernels):
        template += "..."
    return DescribedKernel(template, parsed_fields=shared, split_k=first.split_k)


@dataclass(frozen=True)
class MergedTree:
    """The lines of several trees as one. Each leaf has a value for each kernel."""

    root: Node
    values: Mapping[Node, tuple[str, ...]]

    def differs(self, node: Node) -> bool:
        return len(set(self.values.get(node, ()))) > 1


def merged_tree(kernels: Sequence[DescribedKernel]) -> MergedTree:
    """Merge the kernels' trees. A line that CK's format lacks stays only where it differs."""
    trees = [outline(kernel) for kernel in kernels]
    root = Node("Kernel")
    values = {
        root.add("Kind"): tuple(tree.label.removesuffix(" Kernel") for tree in trees),
        root.add("Class"): tuple(kernel.template for kernel in kernels),
    }
    values.update(_merge(root, trees))
    return MergedTree(root, values)


def _merge(parent: Node, nodes: Sequence[Node | None]) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """Add the children of all the nodes to `parent`, and yield the values of each new leaf."""
    tables = [{child.label: child for child in node.children} if node else {} for node in nodes]
    labels: list[str] = []
    for table in tables:
        position = 0
        for label in table:
            if label not in labels:
                labels.insert(position, label)
            position = labels.index(label) + 1
    for label in labels:
        column = [table.get(label) for table in tables]
        present = [node for node in column if node]
        child = parent.add(label, None, present[0].fields, all(node.extra for node in present))
        if any(node.children for node in present):
            leaves = dict(_merge(child, column))
        else:
            leaves = {child: _leaf_values(column)}
        if any(len(set(values)) > 1 for values in leaves.values()):
            child.extra = False
        yield from leaves.items()


def _leaf_values(column: Sequence[Node | None]) -> tuple[str, ...]:
    """Return each line's value, or its arguments where equal values hide a difference in those."""
    values = tuple((node.value or "") if node else ABSENT for node in column)
    arguments = tuple(", ".join(map(shown_field, node.fields)) if node else "" for node in column)
    hides_difference = len(set(values)) == 1 and all(arguments) and len(set(arguments)) > 1
    if hides_difference and len({len(node.fields) for node in column if node}) == 1:
        return arguments
    return values
