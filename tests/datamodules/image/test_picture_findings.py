"""What `check` and the start of training say about pictures."""

import logging

from tests import harness
from tests.datamodules.image.albums import PETS, album, data


def test_sizes_and_leaks():
    album("d/train", {**PETS, "dog/c.png": 5})
    album("d/val", {"cat/a.png": 6, "dog/a.png": 7}), album("d/test", {"dog/copy.png": 3})
    found = data("d").check()
    rows, problems = found.rows, found.problems
    assert list(rows[0]) == ["split", "pictures", "classes", "smallest class", "largest", "pixels"]
    assert [list(row.values()) for row in rows] == [
        ["train", 5, 2, 2, 3, "in memory"],
        ["val", 2, 2, 1, 1, "in memory"],
        ["test", 1, 1, 1, 1, "in memory"],
    ]
    assert problems == [
        "Classes with no test picture: 1 (cat).",
        "1 of the test pictures are copies of training ones.",
    ]


def test_a_long_list_of_classes_is_cut_short():
    album("d/train", {f"{n}/a.png": n for n in range(9)}), album("d/val", {"0/a.png": 99})
    assert data("d").check().problems == ["Classes with no val picture: 8 (1, 2, 3, 4, 5, ...)."]


def test_training_says_each_thing_once(caplog):
    pets = data(album("d", {**PETS, "cat/notes.txt": ""}))
    with caplog.at_level(logging.INFO, "leyden"):
        pets.setup("fit"), pets.setup("fit"), pets.setup("validate")
    assert caplog.text.count("1 ending in .txt") == caplog.text.count("1 are held out") == 1


def test_the_command_reports_and_refuses():
    command = ("check", "--config=image.yaml", "--data.root", album("my é"))
    result = harness.run(*command, "--data.max_memory_mb=0").succeeded()
    assert ["train", "3", "2", "1", "2", "streamed"] in map(str.split, result.out.splitlines())
    assert "1 are held out" in result.out
    album("my é", {"dog/cut.png": b"\x89PNG"})
    harness.run(*command).refused("my é/dog/cut.png", "--data.skip_unreadable")
