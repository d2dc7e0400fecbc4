"""A database's password reaches no message and no file. The drivers here are stand-ins."""

import json
import sqlite3
import sys
from pathlib import Path

import pytest
import yaml
from optuna.storages import RDBStorage
from sqlalchemy import make_url

from leyden import UserError
from leyden.sweeps import storage
from tests.harness import run

SWEEP = ["sweep", "--config=s.yaml", "--run_dir=out", "--skip_check"]
URLS = [
    "nodb://me@corp:hunter2@host/db",
    "nodb://me:hunter2%40hunter2@host/db",
    "nodb://me:{hunter2}@host/db",
    "nodb://me:a hunter2/b?c@host/db",
    "nodb://host/db?password=hunter2&sslmode=require",
    "nodb:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
]
MISTAKES = [
    "nodb://me:a@hunter2@host/db",
    "nodb://me:a@hunter2/b@host/db",
    "nodb://me:hunter2/db",
    "nodb://host:5432/db?user=me@corp&password=hunter2",
    "nodb://host?password=a@hunter2",
    "nodb:/me:hunter2@host",
    "host=db password=hunter2",
]


@pytest.fixture(autouse=True)
def sweep_file():
    record = "import sys; open('started', 'w').write(str(sys.argv))"
    sweep = {
        "method": "grid",
        "metric": {"name": "val/x", "goal": "maximize"},
        "parameters": {"model.x": {"values": [1]}},
        "command": [sys.executable, "-c", record, "${args}"],
    }
    Path("s.yaml").write_text(yaml.safe_dump(sweep))


@pytest.fixture
def opened(monkeypatch):
    """The URLs that Optuna was given. Each opens the same SQLite file."""
    given = []
    monkeypatch.setattr(
        storage, "RDBStorage", lambda x: given.append(x) or RDBStorage("sqlite:///d")
    )
    return given


def assert_kept_secret(result):
    assert "hunter2" not in result.out + result.err
    assert not [x for x in Path().rglob("*") if x.is_file() and b"hunter2" in x.read_bytes()]


@pytest.mark.parametrize("url", URLS + MISTAKES)
def test_a_url_that_cannot_be_opened(url):
    assert_kept_secret(run(*SWEEP, "--storage", url).refused("--storage"))


@pytest.mark.parametrize("url", URLS)
def test_a_driver_that_quotes_what_it_was_given(url, monkeypatch):
    def refuse(given):
        parsed = make_url(given)
        raise RuntimeError(f"denied: {given}, {parsed.password}, {dict(parsed.query)}")

    monkeypatch.setattr(storage, "RDBStorage", refuse)
    with pytest.raises(UserError, match="denied") as refusal:
        storage.database(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("url", URLS)
def test_the_driver_gets_the_whole_url(url, opened):
    storage.database(url)
    assert make_url(opened[0].format()) == make_url(url)


def test_a_whole_sweep_and_one_that_was_saved_with_its_password(opened):
    assert_kept_secret(run(*SWEEP, "--storage", URLS[0]))
    assert "model.x" in Path("started").read_text()
    assert Path("out/report.html").exists()
    saved = Path("out/sweep.json")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"storage": URLS[0]}))
    assert "hunter2" not in run(*SWEEP).refused("was started with --storage").err
    assert_kept_secret(run(*SWEEP, "--storage", URLS[0]))
    assert len(opened) == 2


def test_a_database_that_fails_later(monkeypatch):
    def emptied(_):
        database = RDBStorage("sqlite:///d")
        sqlite3.connect("d").execute("drop table trials").connection.close()
        return database

    monkeypatch.setattr(storage, "RDBStorage", emptied)
    result = run(*SWEEP, "--storage", URLS[0])
    assert result.status == 1
    assert "has failed ((sqlite3.OperationalError) no such table" in result.err
    assert_kept_secret(result)


@pytest.mark.parametrize(
    "command",
    [[*SWEEP, "--storag"], SWEEP, ["report"], ["check", "--config=kg.yaml", "--storage"]],
)
def test_a_url_in_the_wrong_place(command):
    assert_kept_secret(run(*command, URLS[0]).refused())
