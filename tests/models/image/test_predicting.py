"""`predict`, and the exported model that must agree with it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import leyden
from leyden.datamodules.samples import shapes
from tests import harness
from tests.harness import run
from tests.models.image.classifiers import classifier


def predicted(checkpoint, *arguments, **options):
    result = run("predict", "--ckpt_path", checkpoint, *arguments, **options)
    outputs = [json.loads(line) for line in result.out.splitlines()]
    assert result.status == 2 * any("error" in each for each in outputs), result.err
    return outputs


def test_a_folder_a_file_a_list_and_python_all_give_the_same(recogniser):
    folder = harness.write_pictures("my pictures é", 5)
    (folder / "star/._0.png").write_text("junk")
    (folder / "notes.txt").write_text("no picture")
    outputs = predicted(recogniser, "--input", folder, "--model.top_k=99")
    paths = [str(folder / name / f"{x}.png") for name in ("circle", "star") for x in range(5)]
    assert [each["path"] for each in outputs] == paths
    for each in outputs:
        shares = [top["probability"] for top in each["top"]]
        assert (len(shares), each["label"]) == (6, each["top"][0]["label"])
        assert shares == sorted(shares, reverse=True)
        assert sum(shares) == pytest.approx(1, abs=1e-5)
    assert predicted(recogniser, "--input", paths[7], "--model.top_k=6") == [outputs[7]]
    assert predicted(recogniser, "--model.top_k=6", stdin="\n".join(paths[::-1])) == outputs[::-1]
    model = leyden.load(recogniser, top_k=6)
    assert model.predict(folder) == outputs
    assert model.predict([Image.open(paths[3])]) == [{**outputs[3], "path": None}]


def test_a_damaged_picture_gets_an_error_in_its_place(recogniser):
    broken = harness.write_pictures("data", 1) / "circle/0.png"
    broken.write_bytes(broken.read_bytes()[:500])
    bad, good = predicted(recogniser, "--input=data")
    assert bad["label"] is None
    assert f"{broken} cannot be read" in bad["error"]
    assert "error" not in good
    run("predict", "--ckpt_path", recogniser, "--input=missing.png").refused("missing.png")


def test_a_table_has_the_same_columns_for_a_picture_and_for_an_error():
    model = classifier(top_k=2)
    good, bad = model.predict([shapes.draw("star"), "gone.png"])
    (row,), (failed,) = (model.prediction_rows(None, each) for each in (good, bad))
    columns = ["path", "label", "probability", "label_2", "probability_2", "error"]
    assert list(row) == list(failed) == columns
    assert list(row.values())[1:] == [*(x for top in good["top"] for x in top.values()), None]
    assert list(failed.values()) == ["gone.png", None, None, None, None, bad["error"]]


def test_the_output_never_replaces_an_input_picture(recogniser):
    picture = harness.write_pictures("data", 1) / "star/0.png"
    before, predict = picture.read_bytes(), ["predict", "--ckpt_path", recogniser, "--input=data"]
    run(*predict, "--output", picture).refused("--input")
    assert picture.read_bytes() == before
    for _ in range(2):
        run(*predict, "--output=data/labels.jsonl").succeeded()


@pytest.mark.parametrize("mirror", [False, True])
def test_flip_averaging_makes_a_mirror_image_score_the_same(mirror):
    picture = shapes.draw("triangle")
    one, other = classifier(flip_average=mirror).predict([picture, ImageOps.mirror(picture)])
    assert (one == other) == mirror


def test_shift_averaging_takes_the_mean_logits_of_three_views():
    pixels = np.asarray(shapes.draw("triangle"))
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "reflect")
    model = classifier(top_k=6)

    def log_probabilities(picture):
        (output,) = model.predict([Image.fromarray(picture)])
        found = np.log([x["probability"] for x in sorted(output["top"], key=lambda x: x["label"])])
        return found - found.mean()

    each = [log_probabilities(x) for x in (pixels, padded[:-2, :-2], padded[2:, 2:])]
    model.shift_average = True
    assert log_probabilities(pixels) == pytest.approx(np.mean(each, 0), abs=1e-4)
    assert each[0] != pytest.approx(np.mean(each, 0), abs=1e-4)


@pytest.mark.slow
def test_onnx_runtime_gives_the_probabilities_of_predict(recogniser):
    import onnxruntime

    views = ["--model.flip_average=true", "--model.shift_average=true"]
    run("export", "--ckpt_path", recogniser, "--output=out", *views).succeeded()
    about = json.loads(Path("out/model.json").read_text())
    shutil.copy("out/model.onnx", "alone.onnx")
    session = onnxruntime.InferenceSession("alone.onnx", providers=["CPUExecutionProvider"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == about["classes"]
    assert str(harness.CHECKOUT).encode() not in Path("alone.onnx").read_bytes()
    originals = [shapes.draw(shape).resize((60, 48)) for shape in shapes.CLASSES[:5]]
    # As a user would, from the description alone.
    assert about["preprocessing"]["centre_crop_of_shorter_side"] == 1
    size = about["preprocessing"]["resize"]
    pixels = np.stack(
        [x.resize(size, Image.Resampling.BILINEAR, (6, 0, 54, 48)) for x in originals]
    )
    (theirs,) = session.run(None, {"pixels": pixels})
    ours = leyden.load(recogniser, flip_average=True, shift_average=True, top_k=6).predict(
        originals
    )
    for row, output in zip(theirs.tolist(), ours, strict=True):
        expected = {top["label"]: top["probability"] for top in output["top"]}
        assert dict(zip(about["classes"], row, strict=True)) == pytest.approx(expected, abs=1e-5)
    assert session.run(None, {"pixels": pixels[:1]})[0] == pytest.approx(theirs[:1], abs=1e-5)
