"""Folders of pictures as people bring them."""

import os
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from leyden.tasks.image.pictures import Framing
from tests.datamodules.image.albums import (
    LABELLED,
    PETS,
    album,
    classes,
    contents,
    data,
    noise,
    notes,
    refused,
    whole,
    write,
)

JUNK = [".DS_Store", "._a.png", "Thumbs.db", ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png"]


def test_junk_is_ignored_at_every_level():
    album("d/train"), album("d/val", {"cat/a.png": 5, "dog/a.png": 6})
    for level in ("d", "d/train", "d/val", "d/train/cat", "d/train/cat/deeper"):
        album(level, dict.fromkeys([*JUNK, "._train.csv"], b"\0"))
    pets = data("d")
    assert contents(pets) == [*LABELLED, (5, "cat"), (6, "dog")]
    assert notes(pets) == ""


def test_any_depth_size_and_case_of_ending():
    write("d/cat/A.PNG", 1, (1, 1)), write("d/cat/2024/may/b.JPEG", 2, (40, 9))
    write("d/dog/a.Tif", 3, (5, 30)), write("d/dog/b.BMP", 4)
    assert contents(whole("d"), "train") == LABELLED


def test_what_is_passed_over_is_counted():
    album("d", {**PETS, "cat/x.DNG": "", "dog/y.dng": "", "loose.png": 9, "bird/README": ""})
    assert contents(whole("d"), "train") == LABELLED
    assert notes(whole("d")).splitlines()[:2] == [
        "Files skipped in d: 1 with no ending, 2 ending in .dng, 1 in no class's folder.",
        "Folders with no pictures in d: bird.",
    ]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("name", ["IMG_1.dng", "scan"])
def test_a_class_with_no_picture_s_ending_stops_the_run(name, skip):
    with refused("d/owl", "the class 'owl'", "Convert"):
        data(album("d", {**PETS, f"owl/{name}": b"raw"}), skip_unreadable=skip).check()


def test_a_class_whose_pictures_are_all_skipped_stops_the_run():
    with refused("no picture of the class 'owl'"):
        data(album("d", {**PETS, "owl/a.png": b"cut"}), skip_unreadable=True).check()


def test_a_phone_s_pictures_are_a_class_like_any_other():
    pillow_heif.from_pillow(Image.new("RGB", (32, 32), (90,) * 3)).save("a.heic", quality=-1)
    album("d", {**PETS, "owl/IMG_1.HEIC": Path("a.heic").read_bytes()})
    assert contents(whole("d"), "train") == [*LABELLED, (90, "owl")]


def test_numbers_in_names_are_ordered_as_numbers():
    names = ["1", "2", "007", "7", "10", "a2", "a10", "b"]
    album("d", {f"{name}/a.png": at for at, name in enumerate(names)})
    assert classes(whole("d")) == names
    assert contents(whole("d"), "val") == list(enumerate(names))


def test_a_class_missing_from_validation_shifts_no_label():
    album("d/train", {**PETS, "ant/a.png": 0}), album("d/val", {"dog/a.png": 9})
    pets = data("d")
    assert pets.val_dataloader()[0].whole.batches[0].labels.tolist() == [2]
    assert notes(pets) == "Classes with no val picture: 2 (ant, cat)."


def test_a_class_missing_from_training_is_refused_with_the_nearest():
    album("d/train"), album("d/val", {"dogs/a.png": 9})
    with refused("d/val has the class 'dogs'", "Did you mean dog?"):
        data("d").check()


def test_a_checkpoint_s_classes_keep_their_numbers():
    pets = data(test_file=album("d"))
    pets.vocabs = {"classes": '["dog", "ant", "cat"]', "framing": str(Framing(99))}
    assert pets.evaluation_sets("test")[0].batches[0].labels.tolist() == [2, 2, 0, 0]
    assert Framing.parse(pets.vocabs["framing"]).size == 4


def test_both_forms_of_an_accent_name_one_class():
    album("my d/train", {"caf\u00e9 noir/a.png": 1, "tea/a.png": 2})
    album("my d/val", {"cafe\u0301 noir/a.png": 3})
    assert contents(data("my d"), "val") == [(3, "caf\u00e9 noir")]


def test_names_that_are_not_utf8():
    odd = os.fsdecode(b"caf\xe9")
    album("d", {f"{odd}/{odd}.png": 1, "tea/a.png": 2})
    assert classes(whole("d")) == ["caf\\xe9", "tea"]
    assert whole("d").evaluation_sets("val")[0].batches[0].names[0] == "d/caf\\xe9/caf\\xe9.png"


def test_links_are_followed():
    album("elsewhere"), Path("d").mkdir()
    for name in ("cat", "dog"):
        Path("d", name).symlink_to(Path("elsewhere", name).absolute())
    assert contents(data("d")) == LABELLED


def test_the_working_folder_can_be_the_root():
    assert contents(data(album("."))) == LABELLED


def test_training_sees_what_prediction_sees():
    album("d", {"a/x.png": noise(9, 14, 4), "b/x.png": noise(7, 5).astype(np.uint16) * 200})
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise(9, 14, 3)).convert("CMYK").save("d/b/y.jpg", exif=exif)
    odd = whole("d", crop=0.9)
    framing = Framing.parse(odd.vocabs["framing"])
    predicted = [framing.fitted(framing.read(path)) for path in odd.read_inputs("d")]
    assert np.array_equal(odd.store("train").pixels(range(3)).permute(0, 2, 3, 1), predicted)


@pytest.mark.parametrize("memory", [0, 1])
def test_a_truncated_picture_is_an_error_or_a_counted_skip(memory):
    cut = write("whole.png", noise(20, 20, 3)).read_bytes()[:600]
    album("d", {**PETS, "cat/aa.png": cut, "dog/c.jpg": b""})
    with refused("d/cat/aa.png", "truncated", "1 more", "--data.skip_unreadable true"):
        whole("d", max_memory_mb=memory).setup("fit")
    pets = whole("d", max_memory_mb=memory, skip_unreadable=True)
    assert contents(pets, "train") == LABELLED
    assert "Unreadable train pictures skipped: 2. d/cat/aa.png" in notes(pets)


def test_skipping_everything_is_refused():
    album("d", dict.fromkeys(PETS, "text"))
    with refused("No picture of d can be read", "d/cat/a.png"):
        whole("d", skip_unreadable=True).setup("fit")


def test_the_pixel_limit_applies_to_cached_pictures_too():
    album("d"), write("d/dog/big.png", 5, (5, 4))
    assert len(contents(whole("d"), "train")) == 5
    with refused("d/dog/big.png has over 16 pixels", "--data.max_pixels"):
        whole("d", max_pixels=16).setup("fit")
