import json

import pytest

import ck_explorer as ckx


class Remote:
    """An explorer, worked through the messages that the browser sends."""

    def __init__(self, explorer):
        self.explorer = explorer

    def send(self, name, /, **arguments):
        request = {"ticket": 1, "name": name, "arguments": arguments}
        return self.explorer._channel.reply_to(request)

    def do(self, name, /, **arguments):
        reply, buffers = self.send(name, **arguments)
        assert "error" not in reply, reply["error"]
        return buffers[0] if buffers else None

    def ask(self, name, /, **arguments):
        return json.loads(self.do(name, **arguments))

    def error(self, name, /, **arguments):
        return self.send(name, **arguments)[0]["error"]

    @property
    def screen(self):
        return self.explorer._channel.screen

    def counts(self, column):
        facet = next(each for each in self.screen["facets"] if each["column"] == column)
        return {value: count for value, _, count, _ in facet["options"] if count}

    @property
    def columns(self):
        return [heading["column"] for heading in self.screen["table"]["columns"]]

    def column(self, name):
        place = self.columns.index(name)
        return [row[place] for row in self.screen["table"]["cells"]]


@pytest.fixture
def explorer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return ckx.explore("2024-10")


@pytest.fixture
def remote(explorer):
    return Remote(explorer)


@pytest.fixture(scope="session")
def joined(old):
    """The timings that an explorer of `2024-10` opens on."""
    timings = ckx.load_timings().query("gpu == 'MI300X' and ~source.str.endswith('ROCm 7.2')")
    return ckx.join(timings, old)
