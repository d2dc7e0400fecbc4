from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import leyden
from leyden.datamodules.samples import shapes
from tests import harness
from tests.harness import TINY_KG, run


def table(path):
    rows = [line.split("\t") for line in Path(path).read_text("utf-8").splitlines()]
    return [row[0] for row in rows], torch.tensor([list(map(float, row[1:])) for row in rows])


def projected(folder):
    """Return each table's shape and labels, as TensorBoard's own plugin serves them."""
    from tensorboard.plugins.base_plugin import TBContext
    from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
    from werkzeug.test import Client

    routes = ProjectorPlugin(TBContext(logdir=str(Path(folder).resolve()))).get_plugin_apps()

    def get(route, **query):
        return Client(routes[route]).get(query_string={"run": ".", **query})

    found = {}
    for each in get("/info").json["embeddings"]:
        name = each["tensorName"]
        vectors = torch.frombuffer(bytearray(get("/tensor", name=name).data), dtype=torch.float32)
        found[name] = (
            vectors.view(each["tensorShape"]),
            get("/metadata", name=name).text.splitlines(),
        )
    return found


def test_exported_vectors_are_the_models_own_under_their_names(completer):
    run("export", "--ckpt_path", completer, "--output=out").succeeded()
    model, shown = leyden.load(completer), projected("out")
    network = model.network
    for title, weights in (
        ("entities", network.entities.weight[:-1]),
        ("relations", network.relations.weight),
        ("words", network.encoder.text.words.weight),
    ):
        names, vectors = table(f"out/{title}.tsv")
        assert torch.equal(vectors, weights)
        assert torch.equal(shown[title][0], weights)
        assert shown[title][1] == names
    assert shown["entities"][1].index("person-9") == model.names.entity("person-9")
    assert shown["relations"][1][2 * model.names.relation("speaks") + 1] == "INVERSE:speaks"


def test_a_run_logs_its_projector_with_readable_names():
    harness.write_graph("data/train.tsv")
    Path("data/entity_names.tsv").write_text("n0\tZero\n")
    fit = ["fit", *TINY_KG, "--data.root=data", "--model.log_projector=true", "--run_dir=run"]
    run(*fit).succeeded()
    shown = projected("run")
    assert set(shown) == {"entities", "relations"}
    assert shown["entities"][1][:2] == ["n0/Zero", "n1"]
    weights = harness.load("run")["state_dict"]["network.entities.weight"]
    assert torch.equal(shown["entities"][0], weights[:-1])


def test_only_an_earlier_export_is_replaced(completer):
    export = ["export", "--ckpt_path", completer, "--format=vectors"]
    for _ in range(2):
        run(*export, "--output=out").succeeded()
    names = {path.name for path in Path("out").iterdir()}
    tables = {"entities.tsv", "relations.tsv", "words.tsv"}
    assert names == tables | {"names.json", "scoring.json", "export.json"}
    harness.write_graph("mine/relations.tsv")
    run(*export, "--output=mine").refused("relations.tsv", "--output")
    assert [path.name for path in Path("mine").iterdir()] == ["relations.tsv"]
    assert Path("mine/relations.tsv").read_text().startswith("n0\tnext")


@pytest.mark.parametrize(
    ("arguments", "words"), [([], "--output"), (["--output=out", "--format=vector"], "vectors")]
)
def test_a_mistake_is_named(completer, arguments, words):
    run("export", "--ckpt_path", completer, *arguments).refused(words)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_every_task_exports_a_slim_checkpoint_and_safetensors(best, completer, recogniser, parser):
    inputs = ["A dog sings.", "person-3\tlives_in\t?", shapes.draw("star"), "A dog sings."]
    for path, given in zip((best, completer, recogniser, parser), inputs, strict=True):
        for name in ("checkpoint", "safetensors"):
            run("export", "--ckpt_path", path, "--output=out", "--format", name).succeeded()
        assert Path("out/model.ckpt").stat().st_size < 0.8 * path.stat().st_size
        assert leyden.load("out/model.ckpt").predict([given]) == leyden.load(path).predict([given])
        weights = torch.load(path, weights_only=True)["state_dict"]
        torch.testing.assert_close(load_file("out/model.safetensors"), weights, rtol=0, atol=0)
    scores = [run("validate", "--ckpt_path", x).succeeded().out for x in (parser, "out/model.ckpt")]
    assert scores[0] == scores[1]
    run("fit", "--ckpt_path=out/model.ckpt").refused("--init_from")
    run("fit", "--init_from=out/model.ckpt", "--trainer.max_steps=1").succeeded()


def test_a_format_that_does_not_fit_is_refused_by_name_and_otherwise_left_out():
    old = harness.CHECKOUT / "tests/formats/1-bilstm/checkpoints/last.ckpt"
    export = ["export", "--ckpt_path", old, "--output=out"]
    run(*export, "--format=ctranslate2").refused("--format ctranslate2")
    assert "ctranslate2 is left out" in run(*export).succeeded().err
    assert {path.name for path in Path("out").iterdir()} == {
        "model.ckpt",
        "model.safetensors",
        "export.json",
    }
    assert not {"generator", "training_weights"} & set(torch.load("out/model.ckpt"))
