"""The rule of kg/auto.yaml. Its constants pass through the recipes of the benchmarks."""

import math

from leyden.config.sizing import Choices
from leyden.datamodules.kg.module import TripleData
from leyden.datamodules.kg.overlap import linked
from leyden.datamodules.kg.splits import Splits

_LARGEST_TABLE = 2**28  # numbers, which take 1 GB
_VALIDATIONS = 5


def a2n(data: TripleData, choices: Choices) -> None:
    """Choose the network, its regularisation and the run's length from the graph's sizes."""
    _size_network(data.splits, choices)
    _regularise(data.splits, choices)
    _set_length(data.splits, choices)


def _size_network(splits: Splits, choices: Choices) -> None:
    facts, entities = len(splits.triples["train"]), splits.seen[0]
    dim = 64 if facts < 1000 else 128 if facts < 60_000 else 256
    while dim > 32 and dim * entities > _LARGEST_TABLE:
        dim //= 2
    of_entities = f"for {entities:,} entities"
    choices.choose("model.dim", dim, f"for {facts:,} facts about {entities:,} entities")
    choices.choose("model.negatives.count", 512 if entities < 10_000 else 1024, of_entities)
    # In a small table, every row is updated at every step.
    choices.choose("model.table_lr", 0.1 if entities < 500 else 0.3, of_entities)


def _regularise(splits: Splits, choices: Choices) -> None:
    train, val = splits.triples["train"], splits.triples["val"]
    entities, relations = splits.seen
    each, density = len(train) / entities, 2 * len(train) / entities**2
    # The less that the facts pin a vector down, the more its norm must.
    n3 = min(0.1, max(0.005, 0.25 / each, 0.002 / math.sqrt(density)))
    of_density = f"{density:.2g} facts for each pair of entities"
    choices.choose(
        "model.lambda_n3", float(f"{n3:.2g}"), f"for {each:.1f} facts an entity, and {of_density}"
    )
    choices.choose("model.dropout.source", 0.1 if density < 0.01 else 0.05, f"for {of_density}")
    choices.choose(
        "model.lambda_relation_prediction",
        1.0 if relations >= 100 else 0.0,
        f"for {relations:,} relation{'s' * (relations != 1)}",
    )
    # Training should show a query no more of its own pair than a held-out query gets to see.
    share = float(linked(val, train).float().mean())
    choices.choose(
        "model.neighbours.hide",
        "pair" if share < 0.02 else "edge",
        f"as {share:.0%} of the validation facts join entities that training links",
    )


def _set_length(splits: Splits, choices: Choices) -> None:
    facts = len(splits.triples["train"])
    queries = 2 * facts
    size = min(1024, max(32, 2 ** round(math.log2(queries / 50))))
    size = choices.choose("data.batch_size", size, f"for {queries:,} queries, two for each fact")
    a_pass = math.ceil(queries / size)
    passes = 35 if facts < 5 * splits.seen[0] else 20  # a sparse graph's vectors move seldom
    # A small graph needs enough updates, and a large one learns in fewer passes.
    steps = max(passes * a_pass, min(1200, 100 * a_pass))
    steps = min(steps, max(6000, 5 * a_pass))
    reason = f"{steps / a_pass:.0f} passes through the queries"
    steps = choices.choose("trainer.max_steps", steps, reason)
    if choices.is_given("trainer.max_epochs") and (choices["trainer.max_epochs"] or 0) > 0:
        steps = choices["trainer.max_epochs"] * a_pass
    interval = max(1, math.ceil(steps / _VALIDATIONS)) if (steps or 0) > 0 else a_pass
    choices.choose("trainer.val_check_interval", interval, f"up to {_VALIDATIONS} validations")
