import csv
import io
from collections import Counter
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import leyden
from leyden.io.run_folder import RunFolder
from leyden.models.image import exhibits as image_exhibits
from leyden.models.image.evaluation import Results
from leyden.models.nmt import architectures
from leyden.models.nmt.network import NetworkConfig
from leyden.models.nmt.recurrent import Recurrent
from leyden.tasks.nmt.batches import pad_sentences
from tests import harness, several_ranks
from tests.harness import run
from tests.leyden.reports import pages

TASKS = {
    "nmt": harness.TINY_NMT,
    "kg": [*harness.TINY_KG, "--trainer.limit_val_batches=1.0"],
    "image": [*harness.TINY_IMAGE, "--trainer.limit_val_batches=1.0"],
}


def shown(folder):
    step, exhibits = RunFolder(Path(folder)).read_exhibits()
    assert step == harness.summary(folder)["best"]["step"]
    page = pages.read(Path(folder, "report.html"))
    assert {each.title for each in exhibits} <= set(pages.titles(page))
    assert not page.find_class("problem")
    return {each.title: each for each in exhibits}


@pytest.mark.parametrize(
    ("architecture", "recurrent"),
    [("transformer", {}), ("bilstm", {}), ("bilstm", {"input_feeding": True}), ("seq2seq", {})],
)
def test_attention_is_what_torch_computes_during_a_search(monkeypatch, architecture, recurrent):
    torch.manual_seed(0)
    shape = NetworkConfig(12, 8, 2, 16, 2, 2, languages=2)
    network = architectures.build(architecture, shape, Recurrent(**recurrent), None).eval()
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_(std=0.7)
    source, prefix = pad_sentences([[6, 7, 8, 9, 10], [7]], 4), torch.tensor([[5, 8, 9], [5, 6, 6]])
    ours = network.attention_to_source(source, prefix, (0, 1))
    decoding, kernel, seen = (
        network.start_decoding(source, (0, 1)),
        F.scaled_dot_product_attention,
        [],
    )

    def spy(queries, keys, values, *rest, **options):
        if keys.size(-2) == source.size(1):  # with the identity for values, it gives its weights
            identity = torch.eye(keys.size(-2)).expand(*keys.shape[:-1], -1)
            seen[-1].append(kernel(queries, keys, identity, *rest, **options).reshape(2, -1, 7))
        return kernel(queries, keys, values, *rest, **options)

    monkeypatch.setattr(F, "scaled_dot_product_attention", spy)
    for tokens in prefix.split(1, 1):
        seen.append([])
        decoding.step(tokens)
    if architecture == "seq2seq":
        assert ours is None
        assert not any(seen)
    else:
        torch.testing.assert_close(ours, torch.stack([torch.cat(x, 1).mean(1) for x in seen], 1))


def test_a_translator_shows_what_its_best_checkpoint_writes(translator, best):
    exhibits, model = shown(translator), leyden.load(best)
    rows = exhibits["Translations"].rows
    assert {row[0] for row in rows} == {"en-fr", "fr-en"}
    for direction, source, translation, _ in rows:
        assert model.predict([source], *direction.split("-")) == [translation]
    assert len(exhibits["Attention"].maps) == 3
    for each in exhibits["Attention"].maps:
        direction, _, translation = each.caption.partition(": ")
        assert "".join(each.rows[:-1]) == translation.replace(" ", "")
        assert each.columns[0] == f"<{direction[:2]}>"
        weights = torch.tensor(each.values)
        assert weights.shape == (len(each.rows), len(each.columns))
        assert weights.sum(1).tolist() == pytest.approx([1] * len(weights), abs=0.01)


def test_a_link_predictor_shows_the_evidence_that_predict_gives(completer):
    table, model = shown(completer.parents[1])["Answers"], leyden.load(completer, top_k=10_000)
    forward = [row for row in table.rows if row[0].endswith("]-> ?")]
    assert len(forward) > 3
    for query, prediction, target, evidence in forward:
        (found,) = model.predict([(*query.removesuffix("]-> ?").split(" -["), "?")])
        assert evidence.split("\n") == [
            f"{x['weight']:.3f}  {x['text']}" for x in found["evidence"]
        ]
        order = [answer["entity"] for answer in found["answers"]]
        assert order.index(prediction) <= order.index(target.partition(" (rank")[0])


def test_a_classifier_shows_its_confusion_and_the_pictures_of_its_worst_mistakes():
    for split in ("train", "val"):
        harness.write_pictures(f"data/{split}", 9, ("circle", "<b>x", "star"))
    short = [
        "--data.root=data",
        "--data.size=32",
        "--trainer.max_steps=1",
        "--data.max_per_class=9",
    ]
    run("fit", *TASKS["image"], *short, "--run_dir=run").succeeded()
    exhibits, found = shown("run"), leyden.load("run/checkpoints/best.ckpt").predict("data/val")
    (matrix,) = exhibits["Confusion matrix"].maps
    pairs = Counter((Path(each["path"]).parent.name, each["label"]) for each in found)
    assert matrix.values == [[pairs[true, x] for x in matrix.columns] for true in matrix.rows]
    with Path("run/confusion.csv").open() as file:
        assert next(csv.reader(file))[1:] == matrix.columns
    wrong = sorted(
        (top["probability"], path)
        for each in found
        for top in each["top"]
        if top["label"] == (path := Path(each["path"])).parent.name != each["label"]
    )
    assert len(wrong) > 12
    for (_, path), picture in zip(wrong[:12], exhibits["Worst mistakes"].pictures, strict=True):
        assert picture.caption.endswith(f"{path.parent.name}/{path.name}")
        assert Image.open(io.BytesIO(picture.png)).tobytes() == Image.open(path).tobytes()


def test_of_many_classes_the_most_confused_are_shown_with_their_whole_rows():
    pairs = Counter({(n, n): 5 for n in range(1000)} | {(n, n + 1): n for n in range(0, 1000, 2)})
    pairs[998, 3] = 1
    _, exhibit = image_exhibits.of_pass(Results([str(n) for n in range(1000)], [], pairs, []))
    (matrix,) = exhibit.maps
    assert matrix.rows == [str(n) for n in range(980, 1000)]
    assert matrix.values[-2][-3:] == [5, 998, 1]


@pytest.mark.slow
def test_exhibits_sharded_over_two_ranks_are_those_of_the_same_weights_on_one():
    # With no learning, both validate the weights that the seed gave.
    still = {
        "nmt": ["--model.lr=0", "--data.max_held_out=20", "--trainer.limit_val_batches=1.0"],
        "kg": ["--model.lr=0", "--model.table_lr=0"],
        "image": [
            "--model.lr=0",
            "--model.filter_lr=0",
            "--model.head_lr=0",
            "--model.freeze=body",
        ],
    }
    fits = {x: ["fit", *TASKS[x], *still[x], "--trainer.max_steps=1"] for x in TASKS}
    commands = [[*fits[x], "--trainer.strategy=sharded", f"--run_dir={x}-sharded"] for x in fits]
    for result in several_ranks.run_all(2, commands):
        result.succeeded()
    for task, fit in fits.items():
        run(*fit, f"--run_dir={task}").succeeded()
        assert shown(task)
        assert shown(f"{task}-sharded") == shown(task)
