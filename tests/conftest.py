import os

# NumPy's BLAS reads this once, as it loads. Its threads spin while they wait for one another, so
# beside a second worker, two of them can take over ten times as long as one.
os.environ["OMP_NUM_THREADS"] = "1"

import gc
import signal
import sys

import pytest
from hypothesis import settings

from leyden import stop_signals
from leyden.io import retries
from leyden.testing.isolation import home_folder, isolation
from leyden.testing.references import finished_run, made_once
from tests import harness, installs
from tests.models.parser.parsers import SMALL_PARSER

settings.register_profile("leyden", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("leyden")
LONGEST = ("test_recipes.py", "test_pages.py", "test_installed.py")


def pytest_collection_modifyitems(items):
    # The longest tests go first, so that no worker is left to finish one by itself.
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would visit all that was imported


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    with isolation(home_folder(tmp_path_factory)):
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    monkeypatch.setattr(retries, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture
def default_signals():
    """Undo what `nohup`, or a shell that runs the tests in the background, has ignored."""
    ignored = [x for x in stop_signals.ALL if signal.getsignal(x) == signal.SIG_IGN]
    with stop_signals.handled(ignored, signal.SIG_DFL):
        yield


@pytest.fixture(scope="session")
def translator(isolated, tmp_path_factory):
    """The run folder of a small model that has partly learnt the sample."""
    return finished_run(tmp_path_factory, *harness.SMALL_NMT)


@pytest.fixture(scope="session")
def completer(isolated, tmp_path_factory):
    """The best checkpoint of a small model that has partly learnt the sample graph."""
    return finished_run(tmp_path_factory, *harness.SMALL_KG) / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def reasoner(isolated, tmp_path_factory):
    """The same, of a model that has paths beside its embeddings."""
    return finished_run(tmp_path_factory, *harness.SMALL_PATHS) / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def recogniser(isolated, tmp_path_factory):
    """The best checkpoint of a small model that has partly learnt the sample's shapes."""
    return finished_run(tmp_path_factory, *harness.SMALL_IMAGE) / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def parser(isolated, tmp_path_factory):
    """The best checkpoint of a small model that has partly learnt the sample treebank."""
    return finished_run(tmp_path_factory, *SMALL_PARSER) / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def best(translator):
    return translator / "checkpoints" / "best.ckpt"


@pytest.fixture(scope="session")
def wheel(isolated, tmp_path_factory):
    """A folder with a wheel, a list of its sources, and `env`, in which it is installed."""
    return made_once(tmp_path_factory, "wheel", installs.from_wheel)
