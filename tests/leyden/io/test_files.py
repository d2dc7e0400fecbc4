import os
from pathlib import Path

import pytest

from leyden.io import files
from leyden.io.run_folder import RunFolder, to_json


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(Path("f"), "old")
    with pytest.raises(ZeroDivisionError), files.atomic_write(Path("f")) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


def test_data_is_synced_beside_its_target_before_the_rename(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "os.fsync", lambda _: seen.append([p.read_text() for p in tmp_path.glob(".f*")])
    )
    files.write_text(Path("f"), "new")
    assert seen == [["new"], []]  # the file, then its folder


def test_links_are_written_through():
    Path("link").symlink_to("target")
    files.write_text(Path("link"), "text")
    assert Path("link").is_symlink()
    assert Path("target").read_text() == "text"


def test_only_the_leftovers_of_writers_are_cleared():
    gone = 2**22 + 1  # above any process id
    kept = {".notes.partial", f".f.{os.getpid()}.partial", f".f.1.{gone}.partial"}
    for name in (*kept, f".f.{gone}.partial"):
        Path(name).touch()
    files.remove_abandoned_partials(Path("f"))
    assert {path.name for path in Path().iterdir()} == kept
    Path(".export.1.partial").mkdir()
    files.remove_partial_files(Path())
    assert {path.name for path in Path().iterdir()} == {".notes.partial", ".export.1.partial"}


def test_runs_started_in_one_second_get_different_folders():
    assert len({RunFolder.create(Path("runs")).path for _ in range(3)}) == 3


def test_json_is_strict():
    assert to_json([float("nan"), 1.5]).split() == ["[", "null,", "1.5", "]"]
