import os
import shutil
from functools import cache

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from debiasbench import Dataset
from debiasbench.core.adapters.registry import Registry

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# The tests already use every core, so the commands that they start get one thread each.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

if os.environ.get("DEBIASBENCH_DATA"):  # tests change folder, so a relative mirror must be pinned down
    os.environ["DEBIASBENCH_DATA"] = os.path.realpath(os.environ["DEBIASBENCH_DATA"])


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def mirror():
    if not os.environ.get("DEBIASBENCH_DATA"):
        pytest.skip("needs the public data: set DEBIASBENCH_DATA to a mirror")
    return os.environ["DEBIASBENCH_DATA"]


@pytest.fixture(scope="session")
def real(mirror):
    """Load a real data set's population by name."""
    return cache(lambda name, **options: Registry().create(Dataset, name, options).load())


@pytest.fixture
def page():
    """A page in headless Chromium."""
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser.new_page()
        browser.close()
