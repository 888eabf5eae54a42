"""HTML reports: one page of text, charts and tables that needs neither Python nor a network."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import plotly.io
from plotly.offline import get_plotlyjs

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def section(title: str, notes: Iterable[str], html: str = "", figure: Any = None) -> str:
    if figure:
        config = {"showSendToCloud": False, "displaylogo": False}
        html += plotly.io.to_html(
            figure, config, include_plotlyjs=False, full_html=False, validate=False
        )
    return f"<section><h2>{escape(title)}</h2>{paragraphs(notes)}{html}</section>"


def table(columns: Sequence[tuple[str, bool, Sequence[str]]]) -> str:
    """Each column is its title, whether it holds numbers, and its cells."""
    titles, numeric, cells = zip(*columns, strict=True)
    kinds = [' class="number"' * each for each in numeric]

    def row(tag: str, texts: Iterable[str]) -> str:
        pairs = zip(kinds, texts, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{escape(text)}</{tag}>' for kind, text in pairs)}</tr>"

    body = "".join(row("td", texts) for texts in zip(*cells, strict=True))
    head = row("th", titles)
    return f"<table class='instances'><thead>{head}</thead><tbody>{body}</tbody></table>"


def page(title: str, parts: Iterable[str]) -> str:
    body, style = "\n".join(parts), Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    script = f"<script>{get_plotlyjs()}</script>" if 'class="plotly-graph-div"' in body else ""
    return (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{escape(title)}</title><style>{style}</style>{script}</head>\n"
        f"<body><h1>{escape(title)}</h1>{body}</body></html>"
    )
