"""Decoded pictures: in memory or streamed, cached, and summed."""

import os
import pickle
import shutil
from itertools import islice
from pathlib import Path

import pytest
import torch

from leyden.datamodules.image import store
from tests.datamodules.image.albums import (
    LABELLED,
    album,
    batches,
    contents,
    data,
    noisy_album,
    whole,
    write,
)

AUGMENT = {"crop_area": 0.5, "shift": 1, "flip": 0.5, "noise": 0.5, "blur": 0.5, "mixup": 1}


def noisy(**options):
    return data("d", batch_size=4, **options)


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("augment", [{}, AUGMENT])
def test_streamed_pictures_equal_those_in_memory(augment):
    noisy_album("d")
    kept, streamed = (noisy(augment=augment, max_memory_mb=x) for x in (1, 0))
    assert kept.store("train").path and not streamed.store("train").path
    assert_same(batches(kept, 5), batches(streamed, 5))
    assert_same(*(x.evaluation_sets("val")[0].batches[0][:2] for x in (kept, streamed)))
    assert_same(kept.vocabs["patch_moments"], streamed.vocabs["patch_moments"])
    assert kept.checksums() == streamed.checksums()


def test_threads_keep_the_order(monkeypatch):
    noisy_album("d")
    expected = batches(noisy(max_memory_mb=0), 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(store, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(store, "_AT_ONCE", 3)
    for memory in (0, 1):
        assert_same(batches(noisy(max_memory_mb=memory), 4), expected)


def test_workers_stream_the_same_batches():
    noisy_album("d")
    loader = noisy(augment=AUGMENT, max_memory_mb=0, num_workers=2).train_dataloader()
    expected, stream = batches(noisy(augment=AUGMENT), 5), iter(loader)
    try:
        assert_same(list(islice(stream, 5)), expected)
    finally:
        stream._shutdown_workers()  # they ignore SIGTERM, so a failure would hang the exit


@pytest.mark.parametrize("memory", [0, 10])
def test_a_pickle_holds_no_pixels_and_gives_the_same_batches(memory):
    noisy_album("d")
    ours = noisy(size=64, max_memory_mb=memory)
    expected = batches(ours, 3)
    assert len(pickle.dumps(ours.train_batches(0))) < 3 * 64 * 64
    assert_same(batches(pickle.loads(pickle.dumps(ours)), 3), expected)


def test_unchanged_files_are_not_decoded_again(monkeypatch):
    assert contents(data(album("d"))) == LABELLED
    monkeypatch.delattr(store, "_opened")
    assert contents(data("d")) == LABELLED


def test_the_cache_notices_changes():
    album("d"), write("d/dog/c.bmp", 5)
    assert contents(whole("d"), "train") == [*LABELLED, (5, "dog")]
    before = Path("d/dog/c.bmp").stat()
    while write("d/dog/c.bmp", 6).stat().st_ctime_ns == before.st_ctime_ns:
        pass  # the file system's clock is coarse
    os.utime("d/dog/c.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` leaves it
    assert contents(whole("d"), "train") == [*LABELLED, (6, "dog")]
    Path("d/dog/c.bmp").rename("d/cat/c.bmp")
    assert contents(whole("d"), "train") == [*LABELLED, (6, "cat")]
    assert whole("d", size=6).store("train").pixels([0]).shape == (1, 3, 6, 6)


def test_checksums_survive_a_move_and_notice_pictures_and_labels():
    album("d/train"), album("d/val"), album("d/test")
    before = data("d").checksums()
    shutil.move("d", "moved é")
    assert data(Path("moved é").absolute(), size=8).checksums() == before

    def changed():
        return [name for name, x in data("moved é").checksums().items() if x != before[name]]

    write("moved é/train/cat/a.png", 99)
    assert changed() == ["train"]
    Path("moved é/val/cat/b.png").rename("moved é/val/dog/0.png")
    Path("moved é/test/cat/b.png").unlink()
    assert changed() == ["train", "val", "test, names and labels"]


@pytest.mark.parametrize("files", [{"cat/a.png": "damaged"}, {"unlabelled.png": 1}])
def test_training_does_not_depend_on_the_test_pictures(files):
    album("d/train"), album("d/test", files)
    pets = data("d")
    pets.setup("fit")
    assert pets.checksums()["train"] == data("d/train").checksums()["train"]
