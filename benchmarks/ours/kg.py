"""DistMult on FB15k-237."""

from pathlib import Path
from typing import Any

import torch

import leyden
from benchmarks.ours import fitting
from benchmarks.timing import passes_a_second
from leyden.datamodules.folders import data_folder
from leyden.datamodules.kg import TripleData
from leyden.training.trainer import Trainer

SPLITS = ("train", "valid", "test")


def write_triples(folder: str) -> None:
    """Write the splits, less the few triples with an unseen entity, which PyKEEN cannot rank."""
    TripleData(dataset="fb15k-237").check()  # fetches what is missing
    seen: set[str] = set()
    for split in SPLITS:
        lines = (data_folder() / "fb15k-237" / f"{split}.txt").read_text("utf-8").splitlines()
        if split == "train":
            seen = {name for line in lines for name in line.split("\t")}
        kept = [line for line in lines if seen.issuperset(line.split("\t"))]
        Path(folder, f"{split}.txt").write_text("\n".join(kept) + "\n", encoding="utf-8")


def _flags(triples: str, dim: int, steps: int) -> fitting.Flags:
    return {
        "config": "kg/fb15k-237-long.yaml",
        "data.root": triples,
        "model.scoring": "distmult",
        "model.dim": dim,
        "model.lambda_relation_prediction": 0,
        "model.lambda_n3": 0.005,
        "model.table_lr": 0.25,
        "model.negatives.count": 512,
        **fitting.length(steps),
    }


def train(triples: str, dim: int, steps: int, **changes: Any) -> dict[str, Any]:
    found = fitting.timed({**_flags(triples, dim, steps), **changes})
    return found | {"value": found["seconds"], "score": found["scores"]["val/mrr"]}


def write_model(folder: str, triples: str, dim: int, steps: int) -> None:
    """Write a model, and its vectors by name for the peer."""
    fitting.train(folder, _flags(triples, dim, steps))
    model: Any = leyden.load(Path(folder, "model.ckpt"))
    names, network = model.names, model.network
    vectors = {
        "entity_names": list(names.entities),
        "relation_names": list(names.relations),
        "entities": network.entities.weight.detach()[:-1],
        "relations": network.directed_relations().detach(),
    }
    torch.save(vectors, Path(folder, "vectors.pt"))


def rank(model: str, triples: str) -> dict[str, Any]:
    """Each pass finds the queries' known answers afresh, as the peer's does."""
    predictor, data = leyden.load(Path(model, "model.ckpt")), TripleData(root=Path(triples))
    trainer = Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    rate, (scores,) = passes_a_second(lambda: trainer.test(predictor, data, verbose=False))
    queries = 2 * len(Path(triples, "test.txt").read_bytes().splitlines())
    return {"value": rate * queries, "score": scores["test/mrr"]}
