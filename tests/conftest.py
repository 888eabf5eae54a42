import pytest

import ck_explorer as ckx


@pytest.fixture(scope="session")
def old():
    return ckx.load_catalog("2024-10")


@pytest.fixture(scope="session")
def new():
    return ckx.load_catalog("2026-05")
