import os
import subprocess
import sys

import pytest

import ck_explorer as ckx
from ck_explorer.io.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="tests POSIX modes and locks")


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_save_keeps_the_mode_and_its_draft_is_private(tmp_path, mode):
    (file := tmp_path / "file").touch()
    file.chmod(mode)
    with replacing(file) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o077 == 0
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)


def test_the_next_save_clears_a_killed_ones_draft_and_no_living_ones(tmp_path):
    code = (
        "import os, sys; from ck_explorer.io.files import replacing\n"
        "with replacing(sys.argv[1]): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a"], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "a") as outer:
        outer.write_text("a")
        with replacing(tmp_path / "b") as inner:
            inner.write_text("b")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "a", "b": "b"}


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ckx.InputError, match="not a regular file"), replacing(tmp_path / "pipe"):
        pass
