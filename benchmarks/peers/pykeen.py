"""PyKEEN's DistMult, with inverse relations, and scoring all entities in one matrix product."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ERModel
from pykeen.nn.modules import DistMultInteraction
from pykeen.training import LCWATrainingLoop
from pykeen.triples import TriplesFactory
from torch import Tensor


class MatrixDistMult(DistMultInteraction):
    """PyKEEN's own multiplies out a [queries, entities, dim] tensor, which is far slower."""

    def forward(self, h: Tensor, r: Tensor, t: Tensor) -> Tensor:
        return torch.einsum("...d,...d->...", h * r, t)


def train(
    triples: str, dim: int, steps: int, batch: int = 128, lr: float = 0.2, std: float = 0.05
) -> dict[str, Any]:
    """Return the seconds from reading the triples to the last step, and the validation MRR."""
    began = time.perf_counter()
    facts = TriplesFactory.from_path(Path(triples, "train.txt"), create_inverse_triples=True)
    model = _model(facts, dim, std)
    optimizer = torch.optim.Adagrad(model.parameters(), lr, fused=True)

    class Enough(Exception):
        """PyKEEN counts whole epochs, and less than one may do."""

    taken = 0

    def after_step(*_: Any) -> None:
        nonlocal taken
        taken += 1
        optimizer.param_groups[0]["lr"] = lr * min(1, 2 * (1 - taken / steps))
        if taken == steps:
            raise Enough

    optimizer.register_step_post_hook(after_step)
    loop = LCWATrainingLoop(
        model=model, triples_factory=facts, optimizer=optimizer, automatic_memory_optimization=False
    )
    try:
        loop.train(facts, steps, batch, use_tqdm=False, continue_training=True)
    except Enough:
        seconds = time.perf_counter() - began
    return {"value": seconds, "score": _validation_mrr(model, _splits(triples, facts))}


def rank(model: str, triples: str, batch: int = 256) -> dict[str, Any]:
    """Return filtered queries a second, with Leyden's vectors."""
    saved = torch.load(Path(model, "vectors.pt"))
    entity, relation = (
        {name: number for number, name in enumerate(saved[f"{kind}_names"])}
        for kind in ("entity", "relation")
    )
    facts = TriplesFactory.from_path(
        Path(triples, "train.txt"),
        create_inverse_triples=True,
        entity_to_id=entity,
        relation_to_id=relation,
    )
    ranker, splits = _model(facts, saved["entities"].size(1), 1), _splits(triples, facts)
    with torch.no_grad():
        for table, name in zip(ranker.parameters(), ("entities", "relations"), strict=True):
            table.copy_(saved[name])
    _test_mrr(ranker, {**splits, "test": splits["test"][: 4 * batch]}, batch)  # to warm up
    began = time.perf_counter()
    mrr = _test_mrr(ranker, splits, batch)
    return {"value": 2 * len(splits["test"]) / (time.perf_counter() - began), "score": mrr}


def _model(facts: TriplesFactory, dim: int, std: float) -> ERModel:
    table = {"shape": dim, "initializer": "normal", "initializer_kwargs": {"std": std}}
    return ERModel(
        triples_factory=facts,
        interaction=MatrixDistMult(),
        entity_representations_kwargs=table,
        relation_representations_kwargs=table,
        loss="crossentropy",
        random_seed=0,
    )


def _splits(triples: str, facts: TriplesFactory) -> dict[str, Tensor]:
    numbers: dict[str, Any] = {
        "entity_to_id": facts.entity_to_id,
        "relation_to_id": facts.relation_to_id,
    }
    return {
        split: TriplesFactory.from_path(Path(triples, f"{split}.txt"), **numbers).mapped_triples
        for split in ("train", "valid", "test")
    }


def _test_mrr(model: ERModel, splits: dict[str, Tensor], batch: int) -> float:
    evaluator = RankBasedEvaluator(metrics=["mrr"], add_defaults=False)
    others = [splits["train"], splits["valid"]]
    found = evaluator.evaluate(
        model, splits["test"], batch, additional_filter_triples=others, use_tqdm=False
    )
    return float(found.get_metric("both.realistic.mrr"))


@torch.no_grad()
def _validation_mrr(model: ERModel, splits: dict[str, Tensor]) -> float:
    """The clock has stopped, but PyKEEN's evaluator would take longer than its training."""
    entities, relations = model.parameters()
    asked, answers = {}, defaultdict(list)
    for split, triples in splits.items():
        head, relation, tail = triples.T
        both = [head, 2 * relation, tail], [tail, 2 * relation + 1, head]
        asked[split] = torch.cat([torch.stack(each, 1) for each in both])
        for source, directed, target in asked[split].tolist():
            answers[source, directed].append(target)
    reciprocals = []
    for queries in asked["valid"].split(256):
        scores = (entities[queries[:, 0]] * relations[queries[:, 1]]) @ entities.T
        better = (scores > scores.gather(1, queries[:, 2:])).numpy()
        for row, (source, directed, _) in zip(better, queries.tolist(), strict=True):
            row[answers[source, directed]] = False
        reciprocals += (1 / (1 + better.sum(1))).tolist()
    return sum(reciprocals) / len(reciprocals)
