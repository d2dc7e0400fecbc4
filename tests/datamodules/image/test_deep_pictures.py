"""Pictures of over 8 bits, scaled by one range that the training set gives."""

import json
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import leyden
from leyden.tasks.image.pictures import Framing, Unreadable
from tests import harness
from tests.datamodules.image.albums import LABELLED, album, contents, data, notes, whole
from tests.harness import run

# Four pictures, of one level each but for a corner: 0 to 255 on the set's own scale.
LEVELS = {"a/0": 0, "a/1": 51, "b/0": 204, "b/1": 255}


def save(path, values, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".png"):
        Path(path).write_bytes(imagecodecs.png_encode(values))
    else:
        colour = "rgb" if values.ndim == 3 else "minisblack"
        tifffile.imwrite(path, values, **{"photometric": colour, **options})


def deep_album(folder, low, high, kind, shape=(4, 4), ending="tif", levels=LEVELS):
    for name, level in levels.items():
        values = np.full(shape, low + (high - low) * level / 255)
        values[-1, -1] = (low + high) / 2
        save(f"{folder}/{name}.{ending}", values.astype(kind))
    return folder


def greys(data, split="train"):
    return [grey for grey, _ in contents(data, split)]


@pytest.mark.parametrize(
    ("low", "high", "kind", "shape", "ending"),
    [
        (300, 3000, "float32", (4, 4), "tif"),
        (-1.5, 1e-3, "float64", (4, 4), "tif"),
        (1e-9, 2e-9, "float32", (4, 4, 3), "tif"),
        (0, 4095, "uint16", (4, 4), "tif"),
        (140, 395, "uint16", (4, 4), "png"),
        (0, 4095, "uint16", (4, 4, 3), "tif"),
        (0, 4095, "uint16", (4, 4, 3), "png"),
        (-1000, 3000, "int16", (4, 4), "tif"),
        (70_000, 900_000, "int32", (4, 4), "tif"),
        (10**9, 4 * 10**9, "uint32", (4, 4), "tif"),
    ],
    ids=str,
)
def test_one_range_keeps_each_picture_s_brightness(low, high, kind, shape, ending):
    deep_album("d/train", low, high, kind, shape, ending)
    deep_album("d/val", low, high, kind, shape, ending, {"a/0": 102})
    scans = data("d")
    assert greys(scans) == list(LEVELS.values()) and greys(scans, "val") == [102]
    assert Framing.parse(scans.vocabs["framing"]).value_range == pytest.approx((low, high))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["uint16", "int16", "int32", "uint32", "float16", "float32", "float64"]),
    st.sampled_from([(3, 5), (3, 5, 3)]),
    st.sampled_from([None, "zlib", "lzw"]),
    st.integers(0, 99),
)
def test_any_tiff_gives_the_levels_of_its_range(kind, shape, compression, seed):
    levels = np.random.default_rng(seed).integers(256, size=shape)
    save("a.tif", (100 + 4 * levels).astype(kind), compression=compression)
    seen = np.asarray(Framing(2, value_range=(100, 1120)).read(Path("a.tif")))
    assert (seen == levels.reshape(3, 5, -1)).all()


def test_deep_colour_may_be_planar_turned_or_transparent():
    framing, levels = (
        Framing(2, value_range=(0, 255)),
        np.arange(18, dtype="uint16").reshape(2, 3, 3),
    )
    save("planar.tif", np.moveaxis(levels, 2, 0).astype("float32"), planarconfig="separate")
    assert np.array_equal(framing.read(Path("planar.tif")), levels)
    save("turned.tif", levels, extratags=[(274, "H", 1, 3)])
    assert np.array_equal(framing.read(Path("turned.tif")), levels[::-1, ::-1])
    save("clear.png", np.array([[[7, 8, 9, 65535], [7, 8, 9, 0]]], "uint16"))
    assert np.asarray(framing.read(Path("clear.png"))).tolist() == [[[7, 8, 9], [255] * 3]]


def test_what_cannot_be_shown_is_named():
    bands = {"photometric": "minisblack", "planarconfig": "contig"}
    save("bands.tif", np.zeros((4, 4, 13), "uint16"), **bands)
    with pytest.raises(Unreadable, match=r"bands\.tif .* 13 channels"):
        Framing(2).read(Path("bands.tif"))
    save("large.tif", np.zeros((4, 4, 3), "float32"))
    with pytest.raises(Unreadable, match="over 15 pixels"):
        Framing(2, max_pixels=15).read(Path("large.tif"))


def test_hot_pixels_gaps_and_one_odd_picture_do_not_set_the_range():
    for n in range(40):
        values = np.linspace(1000, 1100, 48 * 48, dtype="float32").reshape(48, 48)
        values *= 100 if n == 0 else 1
        values[0, :5], values[1] = (6e4, np.nan, np.inf, -3e38, -3e38), -9999
        save(f"d/{'ab'[n % 2]}/{n}.tif", values, extratags=[(42113, "s", 0, "-9999")])
    assert whole("d").framing.value_range == pytest.approx((1000, 1100), abs=1)


def test_ordinary_pictures_are_untouched_and_full_ones_stay_as_a_viewer_shows_them():
    assert whole(album("plain")).framing.value_range is None
    deep_album(album("mixed"), 1000, 2020, "uint16")
    assert [x for x in contents(whole("mixed"), "train") if x[1] in ("cat", "dog")] == LABELLED
    assert greys(whole(deep_album("full", 0, 65535, "uint16", levels={"a/0": 9, "b/0": 99}))) == [
        9,
        99,
    ]


def test_a_range_may_be_given_or_left_as_stored_runs_have_it():
    deep_album("d", 0, 4080, "uint16")
    assert greys(whole("d", value_range=(0, 2040))) == [0, 102, 255, 255]
    assert greys(whole("d", value_range=None)) == [0, 3, 13, 16]
    assert "pictures come out blank" in notes(whole("d", value_range=(5000, 6000)))


def test_a_checkpoint_s_range_holds_unless_training_is_on_another_scale():
    trained = whole(deep_album("first", 1000, 2020, "uint16")).vocabs
    for high, stage, expected in ((2000, "fit", 2020), (9000, "test", 2020), (9000, "fit", 9000)):
        later = whole(deep_album(f"d{high}", 1000, high, "uint16"), test_file=f"d{high}")
        later.vocabs = trained
        later.setup(stage)
        assert Framing.parse(later.vocabs["framing"]).value_range == (1000, expected)


@pytest.mark.slow
def test_scoring_predicting_and_the_export_use_the_checkpoint_s_range():
    deep_album("d", 1000, 2020, "uint16")
    fit = ["fit", *harness.TINY_IMAGE, "--data.root=d", "--trainer.max_steps=1", "--run_dir=run"]
    run(*fit).succeeded()
    best = "run/checkpoints/best.ckpt"
    levels = np.random.default_rng(0).integers(60, 120, size=(8, 8))
    save("new/a/deep.tif", (1000 + 4 * levels).astype("uint16"))
    with Image.open("new/a/deep.tif") as opened:
        given = ["new/a/deep.tif", opened, Image.fromarray(levels.astype("uint8"))]
        file, in_memory, plain = (x["top"] for x in leyden.load(best).predict(given))
    assert file == in_memory == plain
    run("test", "--ckpt_path", best, "--data.test_file=new", "--output=s.json").succeeded()
    own = next(x["probability"] for x in plain if x["label"] == "a")
    loss = json.loads(Path("s.json").read_text())["test/loss"]
    assert loss == pytest.approx(-np.log(own), abs=1e-4)
    run("export", "--ckpt_path", best, "--output=out").succeeded()
    about = json.loads(Path("out/model.json").read_text())
    assert about["preprocessing"]["value_range"] == [1000, 2020]
