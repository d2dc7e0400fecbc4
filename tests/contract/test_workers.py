"""What the workers of pytest-xdist share."""

from types import SimpleNamespace

from leyden.testing.isolation import home_folder


def home_of(base):
    base.mkdir()
    return home_folder(SimpleNamespace(getbasetemp=lambda: base))


def test_workers_share_their_caches(tmp_path, monkeypatch):
    for worker in ("gw0", "gw1"):
        monkeypatch.setenv("PYTEST_XDIST_WORKER", worker)
        assert home_of(tmp_path / f"popen-{worker}") == tmp_path / "leyden-home"


def test_a_pytest_that_a_worker_starts_has_its_own_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    assert home_of(tmp_path / "inner") == tmp_path / "inner" / "leyden-home"
