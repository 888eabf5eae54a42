"""HTML reports: one page of text, charts and tables that needs neither Python nor a network."""

from collections.abc import Iterable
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
    """Write each text that is not empty as a paragraph."""
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def section(title: str, notes: Iterable[str], html: str = "", figure: Any = None) -> str:
    """Write a titled section: its notes, then `html`, which is escaped already, then a figure."""
    if figure:
        config = {"showSendToCloud": False, "displaylogo": False}
        html += plotly.io.to_html(
            figure, config, include_plotlyjs=False, full_html=False, validate=False
        )
    return f"<section><h2>{escape(title)}</h2>{paragraphs(notes)}{html}</section>"


def page(title: str, parts: Iterable[str]) -> str:
    """Write a whole page from pieces of HTML. It holds plotly.js if it has a figure."""
    body = "\n".join(parts)
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    script = f"<script>{get_plotlyjs()}</script>" if 'class="plotly-graph-div"' in body else ""
    return (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{escape(title)}</title><style>{style}</style>{script}</head>\n"
        f"<body><h1>{escape(title)}</h1>{body}</body></html>"
    )
