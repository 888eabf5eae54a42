"""Pasted text without what a terminal, a web page or a JSON string added to it."""

import html
import re
import unicodedata
from urllib.parse import unquote

_ESC = r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB])|\^\[|␛)"
_TERMINAL = re.compile(rf"{_ESC}(?:\[[0-?]*+[@-~]|[()][A-Z0-9]|\][^\x07\x1b\n]*+\x07?|\\)")
_TAG = re.compile(r"</?(?:a|b|i|em|strong|code|pre|span|mark|tt|wbr)(?: [^<>]{0,300}+)?/?>")
_CELL = re.compile(r"</?(?:td|th|tr|li|p|div)(?: [^<>]{0,300}+)?>")
_LINE_BREAK = re.compile(r"\r\n?|<br ?/?>|(?:\\r)?\\n")
# A terminal may wrap a line within the word that starts a kernel's name.
_WRAPPED_START = re.compile(r"D\n?e\n?v\n?i\n?c\n?e\n?(?=[A-Z])(?!Device)")
_ESCAPED = re.compile(
    r"\\(?:u(?P<unicode>[0-9a-fA-F]{4})|x(?P<byte>[0-9a-fA-F]{2})|(?P<character>[t _<>,()+:*\"']))"
)
_LOOKALIKES = str.maketrans("‹›⟨⟩〈〉×\u2212", "<><><>x-", "\u00ad\u200b\u200c\u200d\u2060\ufeff")


def plain_text(text: str) -> str:
    """Remove terminal codes and tags, and read the escapes of HTML, JSON, URLs and Markdown."""
    text = _TERMINAL.sub("", text)
    if "\\" in text:
        text = _ESCAPED.sub(_unescaped, text.replace("\\\\", "\\"))
    text = _CELL.sub("\t", _TAG.sub("", _LINE_BREAK.sub("\n", text)))
    text = _WRAPPED_START.sub("Device", text)
    text = html.unescape(text.replace("&amp;", "&"))
    if re.search("%3[cC]", text):
        text = unquote(text.replace(",+", ", ").replace("%2C+", ", "))
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)


def _unescaped(escape: re.Match[str]) -> str:
    code = escape["unicode"] or escape["byte"]
    if code:
        return chr(int(code, 16))
    return "\t" if escape["character"] == "t" else escape["character"]
