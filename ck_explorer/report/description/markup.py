"""The pieces of HTML that all trees share. Only `text`, `code`, `badge` and `notes` escape.

An untrusted notebook drops style sheets, SVG and theme variables. So whatever carries meaning is
inline, with translucent colours that suit a light and a dark page.
"""

from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files

MARKED = "background-color:rgba(255,170,0,0.28)"
RULE = "1px solid rgba(128,128,128,0.4)"
_NESTED = f"margin-left:5px;padding-left:14px;border-left:{RULE}"
_CELL = "display:inline-block;vertical-align:top;white-space:normal;word-wrap:break-word"
_INDENT_PIXELS = 14


def text(value: object) -> str:
    """Escape a value, and its dollar signs too: JupyterLab would typeset what is between two."""
    return escape(str(value)).replace("$", "<span>$</span>")


def span(inside: str, style: str) -> str:
    return f'<span style="{style}">{inside}</span>'


def dim(inside: str) -> str:
    return span(inside, "opacity:0.72")


def code(value: object) -> str:
    return f"<code>{text(value)}</code>"


def badge(words: str) -> str:
    return span(text(words), f"{MARKED};padding:0 4px;border-radius:3px;white-space:nowrap")


def line(inside: str, tooltip: str = "") -> str:
    title = f' title="{escape(tooltip)}"' if tooltip else ""
    return f'<div class="ckx-line"{title}>{inside}</div>'


def cell(inside: str, width: str, kind: str) -> str:
    """Write one column of a line. Such blocks line up across `<details>` elements."""
    padded = span(inside, "display:block;padding-right:10px")
    return f'<span class="{kind}" style="{_CELL};width:{width}">{padded}</span>'


def indented(inside: str, depth: int) -> str:
    return span(inside, f"display:block;padding-left:{depth * _INDENT_PIXELS}px")


def notes(lines: Iterable[str]) -> str:
    return "".join(f'<div class="ckx-note">{dim(text(note))}</div>' for note in lines)


def branch(summary: str, inside: str, is_open: bool = False) -> str:
    """Write a part that can be folded, and whose content is indented."""
    return flat_branch(summary, f'<div style="{_NESTED}">{inside}</div>', is_open)


def flat_branch(summary: str, inside: str, is_open: bool, depth: int = 0) -> str:
    """Write a part that can be folded, and whose content keeps the full width."""
    tag = "<details open>" if is_open else "<details>"
    indent = f' style="padding-left:{depth * _INDENT_PIXELS}px"' if depth else ""
    return f"{tag}<summary{indent}>{summary}</summary>{inside}</details>"


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Write a table of cells that are HTML already."""
    style = 'style="text-align:left;vertical-align:top;padding:1px 10px 1px 4px"'
    top = "".join(f"<th {style}>{title}</th>" for title in head)
    body = "".join(f"<tr>{''.join(f'<td {style}>{c}</td>' for c in row)}</tr>" for row in rows)
    whole = f'<table style="margin:4px 0;table-layout:auto"><tr>{top}</tr>{body}</table>'
    return f'<div style="overflow:auto">{whole}</div>'


@cache
def _style_sheet() -> str:
    return (files(__package__) / "tree.css").read_text(encoding="utf-8")


def page(inside: str) -> str:
    """Wrap trees for a notebook's output, with their style sheet."""
    classes = "ckx-tree mathjax_ignore tex2jax_ignore"
    return f'<div class="{classes}"><style>{_style_sheet()}</style>{inside}</div>'
