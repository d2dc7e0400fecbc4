"""Reading CIFAR's official files."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from torchvision import datasets

from tests.datamodules.image.albums import classes, contents, data, refused, write
from tests.datamodules.image.cifar_files import (
    FOLDERS,
    LABELS,
    NAMES,
    TEN,
    python_2,
    rows,
    write_cifar,
)


@pytest.mark.filterwarnings("ignore:.*(align|numpy.core)")
@pytest.mark.parametrize("folder", FOLDERS)
def test_every_edition_agrees_with_torchvision(folder, trust):
    source = datasets.CIFAR100 if "100" in folder else datasets.CIFAR10
    trust(source, write_cifar("theirs", source.base_folder))
    ours = data(write_cifar("ours", folder), size=32)
    assert classes(ours) == NAMES
    for splits in (("train", "val"), ("test",)):
        theirs = source("theirs", train="train" in splits)
        found = [
            (pixels.permute(1, 2, 0).numpy().tobytes(), label)
            for split in splits
            for batch in ours.evaluation_sets(split)[0].batches
            for pixels, label in zip(batch.pixels, batch.labels.tolist(), strict=True)
        ]
        assert sorted(found) == sorted((picture.tobytes(), label) for picture, label in theirs)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("memory", [0, 1])
def test_the_folder_above_is_a_root_too_and_pictures_are_named_by_place(memory):
    write_cifar("d", FOLDERS[0])
    batch = data("d", size=32, max_memory_mb=memory).evaluation_sets("test")[0].batches[0]
    assert np.array_equal(batch.pixels.flatten(1), rows("test_batch"))
    assert batch.labels.tolist() == LABELS
    assert batch.names[3] == "d/cifar-10-batches-py/test_batch#3"


def test_two_editions_in_one_root_are_refused():
    write_cifar("d", FOLDERS[0]), write_cifar("d", FOLDERS[1])
    with refused("d holds several CIFAR sets"):
        data("d").check()


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("labels", [LABELS, np.array(LABELS), list(np.array(LABELS))])
def test_files_pickled_again_by_python_3(protocol, labels):
    folder = write_cifar("d", FOLDERS[0])
    expected = contents(data(folder), "test")
    again = {b"data": rows("test_batch"), b"labels": labels}
    write(folder / "test_batch", pickle.dumps(again, protocol))
    assert contents(data(folder), "test") == expected


@pytest.mark.parametrize("damage", ["missing", "empty", "truncated"])
@pytest.mark.parametrize(
    ("folder", "file"),
    list(zip(FOLDERS, [TEN[2], "test", "data_batch_5.bin", "train.bin"], strict=True)),
)
def test_a_damaged_file_is_named(folder, file, damage):
    path = write_cifar("d", folder) / file
    path.write_bytes(path.read_bytes()[: -100 if damage == "truncated" else 0])
    if damage == "missing":
        path.unlink()
    with refused(str(path), "does not exist" if damage == "missing" else "fetch it again"):
        data("d").check()


@pytest.mark.parametrize(
    "change",
    [
        {"labels": [0, 1]},
        {"labels": [0, 1, 2, 3]},
        {"labels": [0, 1, 2, -1]},
        {"labels": [0, 1, 2, [0]]},
        {"labels": list("abcd")},
        {"data": np.zeros((4, 9), np.uint8)},
    ],
)
def test_wrong_contents_are_refused(change):
    folder = write_cifar("d", FOLDERS[0])
    write(folder / TEN[0], python_2({"data": rows("x"), "labels": LABELS, **change}))
    with refused(TEN[0], "fetch it again"):
        data("d").check()


@pytest.mark.parametrize("content", [python_2({}), python_2([1]), b"<html>"])
def test_damaged_class_names(content):
    write(write_cifar("d", FOLDERS[0]) / "batches.meta", content)
    with refused("batches.meta is truncated, damaged"):
        data("d").check()


@pytest.mark.parametrize(
    "call",
    [b"cos\nmkdir\nU\x03ran\x85R", b"cnumpy\nsave\nU\x03ranK\x00\x86R", b"cnumpy.matlib\ndtype\n"],
)
def test_a_pickle_that_names_anything_else_is_refused_unrun(call):
    write(write_cifar("d", FOLDERS[0]) / TEN[0], b"\x80\x02" + call + b".")
    with refused(TEN[0], "no CIFAR file"):
        data("d").check()
    assert not list(Path().glob("ran*"))
    assert "numpy.matlib" not in sys.modules
