"""Whatever happens to the cache, a run gets the data of a clean one."""

import json
import shutil
import threading
import time
from pathlib import Path

import filelock
import numpy as np
import pytest

from leyden.datamodules.cache import cached
from leyden.datamodules.samples import shapes
from tests import harness
from tests.models.nmt.workbench import write_texts
from tests.models.parser.parsers import TINY_PARSER

FILES = {"a": b"first" * 100_000, "inner/b": b"second", "empty": b""}


def zero(path):
    contents = path.read_bytes()
    third = len(contents) // 3
    path.write_bytes(contents[:third] + bytes(third + 1) + contents[2 * third + 1 :])


def truncate(path):
    path.write_bytes(path.read_bytes()[:-1])


DAMAGES = [zero, truncate, Path.unlink]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("LEYDEN_CACHE", str(tmp_path / "cache"))


def make(folder):
    for name, contents in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(contents)


def held(folder):
    return {name: (folder / name).read_bytes() for name in FILES}


def test_a_sound_entry_is_used_with_no_word_and_no_lock(monkeypatch, caplog):
    cached("entry", make)
    monkeypatch.delattr(filelock, "FileLock")
    assert held(cached("entry", pytest.fail)) == FILES
    assert not caplog.text


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["a", "inner/b", ".checksums.json"])
def test_a_damaged_entry_is_made_again_and_that_is_said(damage, name, caplog):
    damage(cached("entry", make) / name)
    assert held(cached("entry", make)) == held(cached("entry", pytest.fail)) == FILES
    (said,) = caplog.messages
    assert "entry is being made again" in said


def test_an_entry_from_before_checksums_is_not_trusted():
    Path("cache/entry").mkdir(parents=True)
    make(Path("cache/entry"))
    zero(Path("cache/entry/a"))
    assert held(cached("entry", make)) == FILES


def test_what_a_killed_or_failed_build_left_is_cleared():
    def fail(folder):
        (folder / "half").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("entry", fail)
    Path("cache/.entry.partial").mkdir()
    Path("cache/.entry.partial/half").write_text("half")
    assert held(cached("entry", make)) == FILES
    assert [path.name for path in Path("cache").iterdir()] == ["entry"]
    assert not Path("cache/entry/half").exists()


@pytest.mark.parametrize("damaged", [False, True])
def test_an_entry_is_made_once_however_many_ask(damaged):
    made, seen = [], []

    def slowly(folder):
        made.append(folder)
        time.sleep(0.1)
        make(folder)

    if damaged:
        zero(cached("entry", make) / "a")
    threads = [
        threading.Thread(target=lambda: seen.append(held(cached("entry", slowly))))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(made), seen) == (1, [FILES] * 3)


def test_mending_an_entry_leaves_alone_what_another_run_has_open():
    folder = cached("entry", make)
    mapped, before = np.memmap(folder / "a", mode="r"), (folder / "a").stat()
    shutil.rmtree(folder / "inner")
    cached("entry", make)
    assert mapped.tobytes() == FILES["a"]
    assert (folder / "a").stat().st_ctime_ns == before.st_ctime_ns


def test_an_entry_that_comes_out_otherwise_is_not_passed_off_as_the_same(caplog):
    (cached("entry", lambda x: (x / "a").write_text("1")) / "a").unlink()
    assert (cached("entry", lambda x: (x / "a").write_text("2")) / "a").read_text() == "2"
    assert "will not resume exactly" in caplog.text


def pairs():
    sides = (Path(write_texts(), f"train.{x}").read_text().splitlines() for x in ("en", "fr"))
    rows = (json.dumps({"en": en, "fr": fr}) + "\n" for en, fr in zip(*sides, strict=True))
    Path("pairs.jsonl").write_text("".join(rows))
    return [*harness.TINY_NMT, "--data.root=pairs.jsonl"]


def warm_start(vectors):
    own = {"root": write_texts(), "vectors": vectors, "rough.rounds": 0, "terms.warm_start": "all"}
    flags = harness.flags({f"data.{key}": value for key, value in own.items()})
    return [*harness.TINY_NMT, *flags, "--model.lambda_warm_start=1"]


RUNS = {
    "image": lambda: harness.TINY_IMAGE,
    "kg": lambda: harness.TINY_KG,
    "parser": lambda: TINY_PARSER,
    "pairs": pairs,
    "induced": lambda: warm_start("induced"),
    "skip-gram": lambda: warm_start("skipgram"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_run_on_a_damaged_cache_has_the_weights_of_a_clean_one(name, monkeypatch):
    monkeypatch.setattr(shapes, "PER_CLASS", {"train": 7, "val": 2, "test": 1})
    fit = ["fit", *RUNS[name]()]
    assert "made again" not in harness.run(*fit, "--run_dir=clean").succeeded().err
    paths = sorted(path for path in Path("cache").rglob("[!.]*") if path.is_file())
    for number, path in enumerate(paths):
        DAMAGES[number % 3](path)
    said = harness.run(*fit, "--run_dir=mended").succeeded().err
    assert "is being made again" in said
    assert "not resume exactly" not in said
    harness.assert_same_run("clean", "mended")
