"""Sentences in HTML and Markdown, in which a user's text stays text."""

import re
from html import escape


def note_html(text: str, kind: str = "note") -> str:
    """Write a paragraph, in which a word between backticks is code."""
    if not text:
        return ""
    marked = re.sub(r"`(\w+)`", r"<code>\1</code>", escape(text.strip()))
    return f"<p class='ckx-{kind}'>{marked}</p>"


def markdown_code(text: str) -> str:
    """Write a code span, inside which nothing can be a link, a mention or HTML."""
    one_line = " ".join(text.replace("`", "'").split())
    return f"`{one_line}`"
