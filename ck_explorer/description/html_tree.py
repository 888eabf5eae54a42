"""One kernel's tree as nested `<details>` elements."""

from collections.abc import Sequence

from ck_explorer.description import glossary, markup
from ck_explorer.description.blocking import wave_grid
from ck_explorer.description.drawing import drawing
from ck_explorer.description.outline import outline
from ck_explorer.description.subject import Subject
from ck_explorer.description.tree import Node
from ck_explorer.reflect.fields import Field
from ck_explorer.reflect.spelling import text_of

_OPEN_LEVELS = 2


def html_tree(subject: Subject, notes: Sequence[str], is_open: bool = True) -> str:
    root = outline(subject)
    inside = markup.notes(notes) + "".join(_node(child, 1) for child in root.children)
    if grid := wave_grid(subject):
        inside += markup.branch("<b>Block tile</b>", drawing(*grid), is_open=True)
    summary = f"<b>{markup.text(root.label)}</b> {markup.code(subject.template)}"
    return markup.branch(summary, inside, is_open)


def _node(node: Node, depth: int) -> str:
    label = markup.text(node.label)
    if node.children:
        inside = "".join(_node(child, depth + 1) for child in node.children)
        marked = any(one.overrides_default for below in node.walk() for one in below.fields)
        is_open = depth < _OPEN_LEVELS
        note = f" {markup.badge('not all default')}" if marked and not is_open else ""
        return markup.branch(f"<b>{label}</b>{note}", inside, is_open)
    head = f"{label}: <b>{markup.text(node.value)}</b>"
    if len(node.fields) > 1:
        names = markup.code(", ".join(one.name for one in node.fields))
        inside = "".join(markup.line(_field(one), glossary.meaning(one)) for one in node.fields)
        return markup.branch(f"{head} &nbsp;{markup.dim(names)}", inside)
    if not node.fields:
        return markup.line(head)
    one = node.fields[0]
    if one.name == node.label:
        return markup.line(f"{head}{_remarks(one)}", glossary.meaning(one))
    return markup.line(f"{head} &nbsp;{_field(one)}", glossary.meaning(one))


def _field(one: Field) -> str:
    return markup.code(f"{one.name} = {text_of(one.value)}") + _remarks(one)


def _remarks(one: Field) -> str:
    badges = ["open"] if one.is_open else []
    if one.overrides_default and one.default is not None:
        badges.append(f"default is {text_of(one.default)}")
    meaning = ("In the GEMM inside. " if one.inner else "") + glossary.meaning(one)
    return " ".join(["", *map(markup.badge, badges), markup.dim(markup.text(meaning))])
