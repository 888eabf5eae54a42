"""The channel between a session and the browser.

Only the controls and one page of the table are widget state, which a notebook may store. Charts,
plotly.js and downloads are answers to requests, and are never stored.
"""

import json
import logging
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from ck_explorer.io.errors import InputError
from ck_explorer.notebook.explorer.charts import Board
from ck_explorer.notebook.explorer.controls import ACTIONS
from ck_explorer.notebook.explorer.exports import FORMATS, script
from ck_explorer.notebook.explorer.screen import details, screen
from ck_explorer.notebook.explorer.session import Session
from ck_explorer.notebook.explorer.toolbar import folder

_STATIC = Path(__file__).parent / "static"
#: Each comes after those that it imports.
_SCRIPTS = (
    "dom notice link boxes picker toolbar layers query facets table details marks plot charts main"
)


def _joined(names: str, suffix: str) -> str:
    """A widget's module cannot import its neighbours, so the files are joined into one."""
    texts = ((_STATIC / f"{name}{suffix}").read_text(encoding="utf-8") for name in names.split())
    return re.sub(r'^import .* from "\./\w+\.js";$', "", "\n".join(texts), flags=re.MULTILINE)


_QUESTIONS: dict[str, Callable[..., bytes]] = {
    "plotly": lambda session: get_plotlyjs().encode(),
    "charts": lambda session: to_json_plotly(Board(session.scene).content()).encode(),
    "details": lambda session: json.dumps(details(session.scene)).encode(),
    "code": lambda session: script(session.scene).encode(),
    "folder": lambda session, path: json.dumps(folder(path)).encode(),
    "export": lambda session, suffix: FORMATS[suffix](session.scene),
}


class Widget(anywidget.AnyWidget):
    _esm = _joined(_SCRIPTS, ".js")
    _css = _joined("frame layers facets table panels charts", ".css")
    # As one string, since a notebook that stores it would give every value an indented line.
    screen = traitlets.Dict().tag(sync=True, to_json=lambda value, _: json.dumps(value))

    def __init__(self, session: Session) -> None:
        self.session = session
        super().__init__(screen=screen(session))
        self.on_msg(lambda _, request, buffers: self.send(*self.answer(request)))

    def refresh(self) -> None:
        self.screen = screen(self.session)

    def answer(self, request: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        """Whatever goes wrong is part of the answer, so that it appears on the screen."""
        name, arguments = request["name"], request["arguments"]
        reply, buffers = {"ticket": request["ticket"]}, []
        with self.session.lock, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                if name in _QUESTIONS:
                    buffers.append(_QUESTIONS[name](self.session, **arguments))
                else:
                    ACTIONS[name](self.session, **arguments)
                    self.refresh()
            except InputError as error:
                reply["error"] = str(error)
            except Exception as error:
                logging.getLogger(__name__).exception("The explorer failed on %s", name)
                reply["error"] = f"This is a fault in ck_explorer. {type(error).__name__}: {error}"
        said = (str(each.message) for each in caught if each.category is UserWarning)
        return reply | {"warning": "\n".join(dict.fromkeys(said))}, buffers
