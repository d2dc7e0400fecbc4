"""Tables of ids, one-hot columns, marked validation rows, and cells of several labels."""

import shutil
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leyden.datamodules.image.several_labels import separator_of
from tests.datamodules.image.albums import (
    LABELLED,
    album,
    classes,
    contents,
    data,
    notes,
    refused,
    write,
)

PETS = {1: "cat", 2: "cat", 3: "dog", 4: "dog"}


def competition(header, row, table="train.csv", folder="train"):
    """`row` may use the picture's {n}, its {label}, and 1 or 0 for {cat}, {dog} and {odd}."""
    album(f"d/{folder}", {f"p{n}.png": n for n in PETS})
    lines = [
        row.format(n=n, label=x, cat=int(x == "cat"), dog=int(x == "dog"), odd=n % 2)
        for n, x in PETS.items()
    ]
    write(f"d/{table}", "\n".join([header, *lines]))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,label", "p{n},{label}"),
        ("id,breed", "p{n}.png,{label}"),
        ("id_code,animal", "p{n},{label}"),
        ("lesion_id,image_id,dx,age", "7,p{n},{label},40"),
        ("nom,espèce", "p{n},{label}"),
        ("", "p{n},{label}"),
        ("", "{label},p{n}"),
        ("image,cat,dog", "p{n}.png,{cat},{dog}"),
        ("image_id,cat,dog,train", "p{n},{cat}.0,{dog}.0,0.0"),
        (",id,age,cat,dog", "{n},p{n},1{n},{cat},{dog}"),
        ("id,cat,dog,y", "p{n},{cat},{dog},"),
    ],
)
def test_ids_and_one_hot_columns(header, row):
    competition(header, row, "labels.csv", "images")
    assert contents(data("d")) == LABELLED


@pytest.mark.parametrize(
    ("table", "folder", "others"),
    [
        ("train.csv", "train", "test"),
        ("train.csv", "train_images", "test_images"),
        ("trainLabels.csv", "train/train", "test/test"),
        ("labels.csv", "train", "test"),
        ("labels.csv", "images", "masks"),
        ("wrapper/Training_set.csv", "wrapper/train", "wrapper/test"),
    ],
)
def test_a_competition_s_download(table, folder, others):
    competition("id,breed", "p{n},{label}", table, folder)
    album(f"d/{others}", {f"p{n}.png": 50 + n for n in PETS})
    write("d/sample_submission.csv", "id,label\np1,cat\n")
    assert contents(data("d")) == LABELLED
    assert data("d").check().rows
    shutil.move(f"d/{folder}/p2.png", "gone.png")
    with refused("line 3: there is no file"):
        data("d").check()


@pytest.mark.parametrize("test", ["id\np1\n", "id,label\np1,\n", "id,age,sex\np1,7,f\n"])
def test_unlabelled_test_pictures_do_not_stop_a_check(test):
    competition("id,label", "p{n},{label}")
    write("d/test/p1.png", 9), write("d/test.csv", test)
    assert "test pictures have no labels" in notes(data("d"))
    with refused("d/test.csv"):
        data("d").setup("test")


def test_pictures_may_be_spread_over_folders_but_an_id_has_one_file():
    competition("id,label", "p{n},{label}", "labels.csv", "part_1")
    album("d/part_2", {"other.png": 9}), shutil.move("d/part_1/p4.png", "d/part_2")
    assert contents(data("d")) == LABELLED
    write("d/part_2/p4.bmp", 4)
    with refused("line 5: p4 may be part_2/p4.bmp or part_2/p4.png"):
        data("d").check()


@pytest.mark.parametrize(
    ("column", "no", "yes"),
    [
        ("is_valid", "False", "True"),
        ("is_val", "0", "1"),
        ("Validation", "no", "yes"),
        ("isValid", "", "TRUE"),
        ("partition", "train", "valid"),
    ],
)
def test_marked_rows_are_the_validation_set(column, no, yes):
    album("d/all", {f"{n}.png": n for n in PETS})
    rows = [f"all/{n}.png,{x},{yes if n % 2 else no}" for n, x in PETS.items()]
    write("d/labels.csv", "\n".join([f"name,label,{column}", *rows]))
    assert contents(data("d"), "val") == [(1, "cat"), (3, "dog")]
    assert contents(data("d"), "train") == [(2, "cat"), (4, "dog")]
    assert len(contents(data("d", use_is_valid=False), "val")) == 1


def test_a_mark_beside_one_hot_columns_is_no_class():
    competition("id,cat,dog,is_valid", "p{n},{cat},{dog},{odd}")
    assert contents(data("d"), "val") == [(1, "cat"), (3, "dog")]


@pytest.mark.parametrize(
    "cells",
    [
        "cat/dog/cat;dog",
        "cat|indoor/dog|indoor",
        "cat/cat dim/dog/dog dim",
        "clear farm/clear farm road/haze farm/haze farm road/cloudy",
        "0/1/2/0 2",
        "cat/dog/cat, dog",
        "['cat']/['cat', 'dim']",
        "cat/dog/cat+dog",
    ],
)
def test_lists_of_labels_are_recognised(cells):
    assert separator_of(cells.split("/"))


@pytest.mark.parametrize(
    "cells",
    [
        "golden retriever/labrador retriever/pug",
        "dog/hot dog/bear/polar bear/brown bear",
        "hot dog/not hot dog",
        "fresh apple/rotten apple/fresh pear/rotten pear",
        "tench, Tinca tinca/Paris, France/Lyon, France",
        "sea/lion/sea lion/polar bear/red fox",
        "class 1/class 2/salt & pepper/a;b",
    ],
)
def test_names_of_several_words_are_not(cells):
    assert separator_of(cells.split("/")) is None


def label_sets(data, split):
    """Return each picture's grey and labels, from the batches that a model would get."""
    return {
        int(pixels[0, 0, 0]): {x for x, marked in zip(classes(data), marks, strict=True) if marked}
        for batch in data.evaluation_sets(split)[0].batches
        for pixels, marks in zip(batch.pixels, batch.labels, strict=True)
    }


TAGGED = {n: ["ab"[n % 2], "dim"][: 1 + (n > 3)] for n in range(8)} | {8: []}
FORMS = {
    "semicolons": ("id,labels", "; ".join),
    "spaces": ("id,labels", " ".join),
    "bars": ("id,labels", "|".join),
    "lists": ("id,labels", lambda own: f'"{own}"'),
    "columns": ("id,a,b,dim", lambda own: ",".join(str(int(x in own)) for x in ("a", "b", "dim"))),
}


@pytest.mark.parametrize(("header", "cell"), FORMS.values(), ids=FORMS)
def test_a_picture_may_have_several_labels_or_none(header, cell):
    album("d/images", {f"p{n}.png": n for n in range(11)})
    write("d/train.csv", "\n".join([header, *(f"p{n},{cell(x)}" for n, x in TAGGED.items())]))
    write("d/test.csv", f"{header}\np9,{cell(['b'])}\np10,{cell([])}")
    tagged = data("d", val_fraction=0.3)
    assert classes(tagged) == ["a", "b", "dim"]
    found = label_sets(tagged, "train") | label_sets(tagged, "val")
    assert found == {n: set(own) for n, own in TAGGED.items()}
    assert label_sets(tagged, "test") == {9: {"b"}, 10: set()}
    assert "may have several labels" in notes(tagged)


def test_options_settle_whether_cells_and_repeated_rows_are_lists():
    album("d/train", {f"{n}.png": n for n in range(4)})
    rows = write("d/train.csv", "id,labels\n0,a\n1,b\n2,a;b\n3,b (x)")
    assert classes(data("d", val_file=rows, whole_labels=True)) == ["a", "a;b", "b", "b (x)"]
    write(rows, "id,labels\n0,a\n0,b (x)\n0,a\n1,c+a")
    with refused("line 3", "--data.label_separator"):
        data("d", val_file=rows).check()
    found = label_sets(data("d", val_file=rows, label_separator="+"), "val")
    assert found == {0: {"a", "b (x)"}, 1: {"a", "c"}}


def test_a_model_of_one_class_refuses_to_be_scored_on_several():
    album("d/images", {f"p{n}.png": n for n in range(3)})
    write("d/train.csv", "id,a,b\np0,1,0\np1,0,1"), write("d/val.csv", "id,a,b\np2,1,1")
    with refused("d/val.csv, line 2: a and b are marked"):
        data("d").check()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text("ab0.é _-", min_size=1, max_size=4), min_size=2, max_size=6, unique=True),
    st.sampled_from(["train", "images", "data/train_images"]),
    st.sampled_from([".png", ".BMP"]),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_any_ids_find_their_own_pictures(stems, folder, ending, separator, one_hot):
    shutil.rmtree("d", ignore_errors=True)
    album(f"d/{folder}", {f"x{stem}x{ending}": n for n, stem in enumerate(stems)})
    cells = [["1", "0"], ["0", "1"]] if one_hot else [["p"], ["q"]]
    rows = [[f"x{stem}x", *cells[n % 2]] for n, stem in enumerate(stems)]
    header = ["id", "p", "q"] if one_hot else ["id", "label"]
    table = write("d/train.csv", "\n".join(map(separator.join, [header, *rows])))
    found = contents(data("d", val_file=table), "train")
    assert found == [(n, "pq"[n % 2]) for n in range(len(stems))]


@pytest.mark.parametrize("separator", [",", ", ", " "])
def test_lists_are_recognised_though_few_labels_stand_alone(separator):
    random = Random(0)
    cells = [random.sample(range(28), random.randint(2, 4)) for _ in range(120)]
    assert separator_of(separator.join(map(str, x)) for x in cells) == separator[0]


def test_every_pairing_of_two_words_is_a_list_only_if_typed_as_one():
    pairs = [(x, y) for x in ("cat", "dog", "ship") for y in ("indoor", "outdoor")]
    assert separator_of(map(",".join, pairs)) == ","
    assert separator_of(map(" ".join, pairs)) is None
