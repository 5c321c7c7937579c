import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ["SHIPBENCH_DATA"]).resolve() if os.environ.get("SHIPBENCH_DATA") else None


def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.real_data)


@pytest.fixture(scope="session", autouse=True)
def sealed(tmp_path_factory):
    """No test reaches the network, the user's cache or, unless it asks for them, the real datasets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHIPBENCH_OFFLINE", "1")
        patch.setenv("SHIPBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SHIPBENCH_DATA", raising=False)
        yield


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real datasets, with $SHIPBENCH_DATA set to it."""
    if REAL_DATA is None or not (REAL_DATA / "reference").is_dir():
        pytest.skip("set SHIPBENCH_DATA to the folder of real datasets and references")
    monkeypatch.setenv("SHIPBENCH_DATA", str(REAL_DATA))
    return REAL_DATA
