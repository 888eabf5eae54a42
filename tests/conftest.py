import pytest

import ck_explorer as ckx


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a test that skips for want of anything but a tree under $CK_TREES",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        reason = report.longrepr[-1]
        if "$CK_TREES" not in reason:
            report.outcome, report.longrepr = "failed", f"--no-skips forbids this. {reason}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_user_folders(tmp_path_factory):
    """No test may write to the user's own data or cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("user")))
        yield


@pytest.fixture(scope="session")
def old():
    return ckx.load_catalog("2024-10")


@pytest.fixture(scope="session")
def new():
    return ckx.load_catalog("2026-05")
