import json

import pytest

import ck_explorer as ckx


class Remote:
    """An explorer, worked through the messages that the browser sends."""

    def __init__(self, explorer):
        self.explorer = explorer

    def send(self, name, **arguments):
        request = {"ticket": 1, "name": name, "arguments": arguments}
        return self.explorer._widget.answer(request)

    def do(self, name, **arguments):
        reply, buffers = self.send(name, **arguments)
        assert "error" not in reply, reply["error"]
        return buffers[0] if buffers else None

    def ask(self, name):
        return json.loads(self.do(name))

    def error(self, name, **arguments):
        return self.send(name, **arguments)[0]["error"]

    @property
    def screen(self):
        return self.explorer._widget.screen

    def counts(self, column):
        facet = next(each for each in self.screen["facets"] if each["column"] == column)
        return {value: count for value, _, count, _ in facet["options"] if count}

    def column(self, name):
        table = self.screen["table"]
        at = [each["column"] for each in table["columns"]].index(name)
        return [row[at] for row in table["cells"]]


@pytest.fixture
def explorer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return ckx.explore()


@pytest.fixture
def remote(explorer):
    return Remote(explorer)


@pytest.fixture(scope="session")
def joined(old):
    return ckx.join(ckx.load_timings(), old).query("gpu == 'MI300X'")
