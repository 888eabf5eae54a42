"""The widget through which a session and the browser talk.

Only the script, the controls and one page of the table are its state, which a notebook may store.
Charts, plotly.js and downloads are replies to requests, and are never stored.
"""

import json
import logging
import re
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets
import traitlets

from ck_explorer.io.errors import InputError
from ck_explorer.notebook.explorer import exports, labels
from ck_explorer.notebook.explorer.actions import ACTIONS
from ck_explorer.notebook.explorer.charts import ChartSet
from ck_explorer.notebook.explorer.details import details
from ck_explorer.notebook.explorer.loading import list_folder
from ck_explorer.notebook.explorer.screen import screen
from ck_explorer.notebook.explorer.script import script
from ck_explorer.notebook.explorer.session import Session

STATIC = Path(__file__).parent / "static"
#: Each module comes after those that it imports.
_MODULES = (
    *("dom", "notice", "kernel", "boxes", "picker", "toolbar", "workload", "query", "facets"),
    *("table", "details", "editor", "marks", "plot", "charts", "main"),
)
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./\w+\.js";$', re.MULTILINE)


@cache
def _bundle() -> str:
    """Join the modules into one, since a module that is loaded from text cannot import others."""
    texts = [(STATIC / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES]
    return _IMPORT.sub("", "\n".join(texts))


def _plotly(session: Session) -> bytes:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs()).encode()


def _charts(session: Session) -> bytes:
    from plotly.io.json import to_json_plotly

    return str(to_json_plotly(ChartSet(session.result).content())).encode()


def _workload(session: Session) -> object:
    from ck_explorer.notebook.explorer.workload import workload_content

    workload = session.result.workload  # It may have been closed since the browser asked.
    return workload_content(session.result, workload) if workload else None


def _editor(session: Session) -> object:
    from ck_explorer.notebook.explorer.editor import editor_content

    edit = session.state.edit
    return editor_content(session.result, edit) if edit else None


def _pictures(session: Session, instance_id: str) -> str:
    from ck_explorer.notebook.explorer.editor import pictures_of

    return pictures_of(session.result, session.result.catalog[instance_id])


#: A query changes nothing. It returns bytes, or a value that is sent as JSON.
_QUERIES: dict[str, Callable[..., object]] = {
    "plotly": _plotly,
    "charts": _charts,
    "workload": _workload,
    "editor": _editor,
    "pictures": _pictures,
    "details": lambda session: details(session.result),
    "columns": lambda session: [labels.heading(name) for name in session.result.column_names],
    "code": lambda session: script(session.result),
    "folder": lambda session, path: list_folder(path),
    "exports": lambda session: exports.download_titles(session.result),
    "export": lambda session, file_name: exports.download(session.result, file_name),
}


class Channel(ipywidgets.Widget):  # type: ignore[misc]
    """A widget with no view. `static/loader.js` says why it is apart from the `Explorer`.

    `on_change` is called after each of the browser's actions.
    """

    script = traitlets.Unicode().tag(sync=True)
    # It travels as one string, since a notebook that stores it would give each value a line.
    screen = traitlets.Dict().tag(sync=True, to_json=lambda value, _: json.dumps(value))

    def __init__(self, session: Session, on_change: Callable[[], None]) -> None:
        self._session = session
        self._on_change = on_change
        super().__init__(script=_bundle(), screen=screen(session))
        self.on_msg(lambda _, request, buffers: self.send(*self.reply_to(request)))

    def refresh(self) -> None:
        self.screen = screen(self._session)

    def _serve(self, name: str, arguments: dict[str, Any]) -> list[bytes]:
        if name in _QUERIES:
            content = _QUERIES[name](self._session, **arguments)
            return [content if isinstance(content, bytes) else json.dumps(content).encode()]
        with self._session.without_learning():
            ACTIONS[name](self._session, **arguments)
        self.refresh()
        if self._session.add_estimate():
            self.refresh()
        try:
            self._on_change()
        except Exception as error:
            logging.getLogger(__name__).exception("An observer of the explorer failed")
            cause = f"{type(error).__name__}: {error}"
            warnings.warn(f"A function that observes the explorer failed. {cause}", stacklevel=1)
        return []

    def reply_to(self, request: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        """Serve a request. Whatever goes wrong is in the reply, so that the screen shows it."""
        reply = {"ticket": request["ticket"]}
        buffers = []
        with self._session.lock, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                buffers = self._serve(request["name"], request["arguments"])
            except InputError as error:
                reply["error"] = str(error)
            except Exception as error:
                logging.getLogger(__name__).exception("The explorer failed on %s", request["name"])
                reply["error"] = f"This is a fault in ck_explorer. {type(error).__name__}: {error}"
        texts = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
        reply["warning"] = "\n".join(dict.fromkeys(texts))
        return reply, buffers
