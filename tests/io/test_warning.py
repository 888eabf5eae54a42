import sys
import warnings

import pytest

from ck_explorer.io import warning
from ck_explorer.parallel import progress


def test_a_warning_points_at_the_users_own_line():
    with pytest.warns(UserWarning, match="left out") as caught:
        warning.warn("A row was left out.")
    assert caught[0].filename == __file__


def test_a_notebook_gets_one_plain_line_that_is_not_red(monkeypatch, capsys):
    def show_as_python_does(message, category, filename, lineno, file=None, line=None):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))

    monkeypatch.setattr(warning, "in_notebook", lambda: True)
    monkeypatch.setattr(warnings, "showwarning", show_as_python_does)
    warning.warn("A row was left out.")
    assert tuple(capsys.readouterr()) == ("Warning: A row was left out.\n", "")


def test_no_progress_bar_goes_to_a_file(monkeypatch, capsys):
    monkeypatch.setattr("ck_explorer.parallel._QUIET_SECONDS", 0)
    assert list(progress(range(3), "Reading", "files")) == [0, 1, 2]
    assert tuple(capsys.readouterr()) == ("", "")
