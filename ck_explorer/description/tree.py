"""The tree behind every description, and its form as text."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ck_explorer.reflect.instance import Field

#: What stands before a child and before its descendants, then the same for the last child.
_BRANCHES = ("├─ ", "│  ", "└─ ", "   ")
_ASCII = str.maketrans({"├": "|", "│": "|", "└": "+", "─": "-", "×": "x", "≠": "*"})


@dataclass(eq=False)
class Node:
    """One line, `label: value`. An empty value makes a heading with a colon, and None one without.

    >>> root = Node("Kernel")
    >>> _ = root.add("Tile", "").add("M", "256")
    >>> _ = root.add("Threads", "64")
    >>> print(root.text())
    Kernel
    ├─ Tile:
    │  └─ M: 256
    └─ Threads: 64
    """

    label: str
    value: str | None = None
    #: The template arguments that the line is made from.
    fields: tuple[Field, ...] = ()
    #: CK's own description has no such line, so only the HTML shows it.
    extra: bool = False
    children: list["Node"] = field(default_factory=list)
    #: What the line means, where no parameter's glossary entry is shown for it.
    remark: str = ""

    def add(
        self,
        label: str,
        value: str | None = None,
        fields: tuple[Field, ...] = (),
        extra: bool = False,
    ) -> "Node":
        """Append a child, and return it."""
        self.children.append(Node(label, value, fields, extra))
        return self.children[-1]

    def __str__(self) -> str:
        return self.label if self.value is None else f"{self.label}: {self.value}".rstrip()

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def lines(self, head: str = "", indent: str = "") -> Iterator[tuple[str, "Node"]]:
        """Yield each node of the text, with the branches that stand before it."""
        yield head, self
        shown = [child for child in self.children if not child.extra]
        for child in shown:
            branch, below = _BRANCHES[2:] if child is shown[-1] else _BRANCHES[:2]
            yield from child.lines(indent + branch, indent + below)

    def text(self) -> str:
        """Draw the tree, with the remarks in a column of their own."""
        rows = [(f"{head}{node}", node.remark) for head, node in self.lines()]
        width = max((len(line) for line, remark in rows if remark), default=0)
        return "\n".join(f"{line:{width}}  {remark}" if remark else line for line, remark in rows)


def in_ascii(text: str) -> str:
    return text.translate(_ASCII)
