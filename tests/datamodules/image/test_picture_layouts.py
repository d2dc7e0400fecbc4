"""Finding each split under --data.root, or by name."""

import gzip

import pytest

from tests.datamodules.image.albums import (
    LABELLED,
    PETS,
    album,
    classes,
    contents,
    data,
    notes,
    refused,
    write,
)

ROWS = "cat/a.png,cat\ncat/b.png,cat\ndog/a.png,dog\ndog/b.png,dog\n"
SPLIT = (
    "path,label,split\ncat/a.png,x,train\ncat/b.png,x,Valid\ndog/a.png,y,train\ndog/b.png,y,test\n"
)
DIVIDED = [[(1, "x"), (3, "y")], [(2, "x")], [(4, "y")]]


def splits(data):
    return [contents(data, split) for split in ("train", "val", "test")]


@pytest.mark.parametrize(
    "names",
    [("train", "val", "test"), ("Training", "Validation", "Testing"), ("train", "dev", "TEST")],
)
def test_a_folder_for_each_split(names):
    for name, files in zip(names, (PETS, {"cat/a.png": 5}, {"dog/a.png": 6}), strict=True):
        album(f"mes données/{name}", files)
    assert splits(data("mes données", dataset="cifar10")) == [LABELLED, [(5, "cat")], [(6, "dog")]]


@pytest.mark.parametrize("wrapper", ["", "download/pets/"])
@pytest.mark.parametrize(
    "names",
    [
        ("seg_train/seg_train", "seg_val/seg_val", "seg_test/seg_test"),
        ("training_set", "ValidationSet", "testset"),
        ("Train Data", "valid", "Test Data"),
        ("train2017/images", "val2017/images", "test2017/images"),
        ("training", "validation", "evaluation"),
        ("train", "eval", "test"),
    ],
    ids=str,
)
def test_splits_by_other_names_and_inside_wrappers(names, wrapper):
    for name, files in zip(names, (PETS, {"cat/a.png": 5}, {"dog/a.png": 6}), strict=True):
        album(f"d/{wrapper}{name}", files)
    write("d/README.md", "about"), write("d/docs/terms.txt", "terms")
    assert splits(data("d")) == [LABELLED, [(5, "cat")], [(6, "dog")]]


@pytest.mark.parametrize("others", [["seg_pred/seg_pred"], ["test_set"], ["test"], []], ids=str)
def test_unlabelled_pictures_beside_the_training_ones_are_no_class(others):
    album("d/train_set"), album("d", {f"{x}/a.png": 9 for x in others})
    assert contents(data("d")) == LABELLED
    assert all(x.partition("/")[0] in notes(data("d")) for x in others)


def test_one_class_in_folders_of_its_own_is_no_wrapper():
    album("d/train"), album("d/val", {"cat/may/a.png": 5, "cat/june/a.png": 6})
    assert contents(data("d"), "val") == [(5, "cat"), (6, "cat")]


def test_a_split_s_word_in_a_class_s_name_is_not_enough():
    files = {"train_station/in/a.png": 1, "train_station/out/a.png": 2, "test_tube/full/a.png": 3}
    assert classes(data(album("d", files))) == ["test_tube", "train_station"]


def test_folders_that_hold_the_same_ones_are_classes_unless_they_look_like_splits():
    album("d/lernen"), album("d/prüfen", {name: grey + 4 for name, grey in PETS.items()})
    assert "each hold the same ones (cat, dog)" in notes(data("d"))
    album("d/lernen", {f"cat/{grey}.png": grey for grey in range(10, 14)})
    with refused("--data.train_file d/lernen", "--data.train_file d."):
        data("d").check()
    assert classes(data(train_file="d")) == ["lernen", "prüfen"]


@pytest.mark.parametrize(
    "names",
    [("train", "val", "test"), ("Training_set", "eval", "testing"), ("", "valid", "test")],
    ids=str,
)
@pytest.mark.parametrize("other", ["dog", "train"])
def test_each_class_may_hold_its_own_splits(names, other):
    for at, name in enumerate(names):
        album("d", {f"cat/{name}/a.png": at, f"{other}/{name}/a.png": at + 5})
    assert splits(data("d")) == [[(at, "cat"), (at + 5, other)] for at in range(3)]


def test_a_picture_beside_a_class_s_splits_is_refused_unless_they_are_no_splits():
    album(
        "d", {f"{x}/{y}/a.png": ord(x) + len(y) * 9 for x in "ab" for y in ("train", "test", "new")}
    )
    with refused("d/a/new/a.png is in none", "--data.splits_in_classes false"):
        data("d").check()
    assert len(contents(data("d", splits_in_classes=False))) == 6


def test_without_validation_training_pictures_are_held_out_and_never_test_ones():
    album("d/train"), album("d/test", {"dog/a.png": 6})
    pets = data("d")
    assert contents(pets) == LABELLED
    assert len(contents(pets, "val")) == 1
    assert "no validation pictures, so 1 are held out" in notes(pets)


def test_class_folders_alone_have_no_test_split():
    pets = data(album("d"))
    assert contents(pets) == LABELLED
    with refused("d has no test folder", "--data.test_file"):
        pets.setup("test")


def test_a_class_may_be_named_for_a_split():
    album("d", {"car/a.png": 1, "car/b.png": 2, "test/a.png": 3, "train/a.png": 4})
    assert contents(data("d")) == [(1, "car"), (2, "car"), (3, "test"), (4, "train")]


def test_trains_in_folders_of_their_own_are_ambiguous():
    album("d", {"car/a.png": 1, "car/b.png": 2, "train/steam/a.png": 3, "train/diesel/a.png": 4})
    write("d/train/steam/b.png", 5)
    with refused("beside d/car", "--data.root d/train", "--data.train_file d."):
        data("d").check()
    assert classes(data("d/train")) == ["diesel", "steam"]
    assert classes(data("d", train_file="d")) == classes(data(train_file="d")) == ["car", "train"]


def test_what_lies_beside_the_splits_is_named():
    album("d/train"), album("d/test"), album("d/extra")
    assert "Passed over in d, as no split's name: extra." in notes(data("d"))


def test_a_folder_without_pictures_is_no_class():
    album("d/train"), write("d/scripts/run.py", "")
    assert contents(data("d")) == LABELLED


@pytest.mark.parametrize("root", ["d", "d/Labels.CSV"])
def test_one_table_beats_the_folders_names(root):
    album("d"), write("d/Labels.CSV", ROWS.replace(",cat", ",x").replace(",dog", ",y"))
    write("d/classes.csv", "number,name\n0,x\n")
    assert contents(data(root)) == [(1, "x"), (2, "x"), (3, "y"), (4, "y")]


@pytest.mark.parametrize("name", ["all.csv", "train.csv"])
def test_a_split_column(name):
    album("d"), write(f"d/{name}", SPLIT)
    assert splits(data("d")) == splits(data(train_file=f"d/{name}")) == DIVIDED


def test_a_table_for_each_split():
    album("d"), write("d/train.csv", "cat/a.png,x\ndog/a.png,y\n")
    write("d/valid.tsv", "cat/b.png\tx\n"), write("d/test.csv.gz", gzip.compress(b"dog/b.png,y"))
    assert splits(data("d")) == DIVIDED


@pytest.mark.parametrize("start", ["", "train/"])
def test_a_table_s_pictures_may_be_in_the_folder_of_its_name(start):
    album("d/train"), write("d/train.csv", "".join(f"{start}{x},x{x[0]}\n" for x in PETS))
    assert contents(data("d")) == [(1, "xc"), (2, "xc"), (3, "xd"), (4, "xd")]


def test_a_table_beside_flat_folders_named_for_splits():
    album("d", {"train/a.png": 1, "train/b.png": 2, "val/a.png": 3})
    rows = "file,class,set\ntrain/a.png,x,train\ntrain/b.png,y,train\nval/a.png,y,val\n"
    write("d/labels.csv", rows)
    assert contents(data("d"), "val") == [(3, "y")]


@pytest.mark.parametrize("stray", ["epoch,loss\n1,0.5\n", "", "café,3\n".encode("cp1252")])
@pytest.mark.parametrize("count", [1, 2])
def test_unrelated_tables_beside_class_folders_are_skipped_and_counted(stray, count):
    pets = data(album("d", PETS | {f"log{n}.csv": stray for n in range(count)}))
    assert contents(pets) == LABELLED
    assert f"{count} ending in .csv" in notes(pets)


@pytest.mark.parametrize(
    "table",
    ["file,width,height\ncat/a.png,4,4\n", "cat/a.png,café\n".encode("cp1252"), "id,label\na,x\n"],
)
def test_a_table_that_may_hold_the_labels_is_never_passed_over(table):
    with refused("d/more.csv, line", "move more.csv out of d"):
        data(album("d", {**PETS, "more.csv": table})).check()


def test_named_files_beat_the_root_and_the_data_set():
    album("d/train"), album("d/val", {"cat/a.png": 5}), album("other", {"dog/a.png": 7})
    assert splits(data("d", val_file="other", test_file="d/val")) == [
        LABELLED,
        [(7, "dog")],
        [(5, "cat")],
    ]
    with refused("There are no test pictures"):
        data(dataset="sample", train_file="d/train").setup("test")


def test_a_home_folder_is_expanded(monkeypatch):
    monkeypatch.setenv("HOME", str(album("home/d").parent.absolute()))
    assert contents(data("~/d")) == contents(data(train_file="~/d")) == LABELLED


def test_two_candidates_for_a_split_are_settled_by_naming_one():
    album("d/train"), album("d/val", {"cat/a.png": 5}), album("d/dev", {"cat/a.png": 6})
    with refused("both dev and val", "--data.val_file"):
        data("d").check()
    assert contents(data("d", val_file="d/val"), "val") == [(5, "cat")]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, ["--data.root d does not exist"]),
        ({"a.png": 1, "b.png": 2}, ["d has no folders of pictures", "2 in no class's folder"]),
        ({"train/a.png": 1, "val/a.png": 1}, ["has no folders of pictures"]),
        ({"x/a.png": 1, "x/b.png": 2}, ["one class, 'x'", "one level too high"]),
        ({"val/cat/a.png": 1}, ["d has no train folder", "--data.train_file"]),
        ({"cat/a.png": 1, "dog/a.png": 2}, ["no class has one to spare"]),
        ({**PETS, "a.csv": ROWS, "b.csv": ROWS}, ["several tables (a.csv, b.csv)"]),
    ],
)
def test_a_root_that_cannot_be_used(files, words):
    with refused(*words):
        data(album("d", files)).check()


@pytest.mark.parametrize("name", ["pets.zip", "cifar-10-python.tar.gz", "labels.xlsx", "a.png"])
def test_an_archive_is_not_read_as_a_table(name):
    with refused(f"{name} is neither a folder nor a CSV file", "Unpack"):
        data(write(name, b"\0\xff")).check()


def test_no_data_at_all():
    with refused("no train pictures", "--data.root"):
        data().setup("fit")
    with refused("gone.csv does not exist"):
        data(train_file="gone.csv").setup("fit")
