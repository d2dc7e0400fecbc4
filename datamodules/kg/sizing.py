"""The rule of kg/auto.yaml. Its constants pass through the recipes of the benchmarks."""

import math

from leyden.config.sizing import Choices
from leyden.datamodules.kg.module import TripleData
from leyden.datamodules.kg.overlap import linked
from leyden.datamodules.kg.splits import Splits

_LARGEST_TABLE = 2**28  # numbers, which take 1 GB
_MOST_EMBEDDED = 2_000_000  # facts, past which every vector's few passes take hours
_MOST_STEPS = 6000
_VALIDATIONS = 3


def auto(data: TripleData, choices: Choices) -> None:
    """Choose the models, their regularisation and the run's length from the graph's sizes."""
    splits = data.splits
    method = _choose_method(splits, data.has_text, choices)
    if method != "paths":
        _size_embeddings(splits, choices)
        _regularise_embeddings(splits, choices)
        _choose_encoder(splits, method, data.has_text, choices)
    _hide(splits, data.group_held_out, choices)
    steps = _set_length(splits, method, choices)
    if method != "embeddings":
        _size_paths(splits, method, steps, choices)


def _choose_method(splits: Splits, has_text: bool, choices: Choices) -> str:
    facts = len(splits.triples["train"])
    if facts > _MOST_EMBEDDED and not has_text:
        reason = f"as embeddings would take hours to learn {facts:,} facts"
        return choices.choose("model.method", "paths", reason)
    reason = "paths give evidence, and validation weighs them against embeddings"
    return choices.choose("model.method", "both", reason)


def _size_embeddings(splits: Splits, choices: Choices) -> None:
    facts, entities = len(splits.triples["train"]), splits.seen[0]
    dim = 64 if facts < 1000 else 128 if facts < 20_000 else 1024 if _is_dense(splits) else 256
    while dim > 32 and dim * entities > _LARGEST_TABLE:
        dim //= 2
    of_entities = f"for {entities:,} entities"
    choices.choose("model.dim", dim, f"for {facts:,} facts about {entities:,} entities")
    choices.choose("model.negatives.count", 512 if entities < 10_000 else 1024, of_entities)
    # In a small table, every row is updated at every step.
    rate = 0.1 if entities < 500 else 0.2 if _is_dense(splits) else 0.3
    choices.choose("model.table_lr", rate, of_entities)


def _is_dense(splits: Splits) -> bool:
    """Many facts about few entities can fill wider vectors, and so small a table costs little."""
    return len(splits.triples["train"]) >= 20_000 and splits.seen[0] <= 4000


def _regularise_embeddings(splits: Splits, choices: Choices) -> None:
    facts, (entities, relations) = len(splits.triples["train"]), splits.seen
    each, density = facts / entities, 2 * facts / entities**2
    # The less that the facts pin a vector down, the more its norm must.
    n3 = min(0.1, max(0.005, 0.25 / each, 0.002 / math.sqrt(density)))
    n3 *= 0.75 if _is_dense(splits) else 1
    of_density = f"{density:.2g} facts for each pair of entities"
    choices.choose(
        "model.lambda_n3", float(f"{n3:.2g}"), f"for {each:.1f} facts an entity, and {of_density}"
    )
    choices.choose(
        "model.lambda_relation_prediction",
        1.0 if relations >= 100 else 0.25 if relations >= 20 else 0.0,
        f"for {relations:,} relation{'s' * (relations != 1)}",
    )


def _choose_encoder(splits: Splits, method: str, has_text: bool, choices: Choices) -> None:
    if has_text:
        encoder = choices.choose("model.encoder", "edges", "to read the mentions")
    elif method == "embeddings":
        encoder = choices.choose("model.encoder", "edges", "for evidence, since there are no paths")
    else:
        encoder = choices.choose("model.encoder", "none", "as paths see the neighbours already")
    if encoder == "none":
        choices.choose("model.graph", "inverse", "for a vector in each direction of a relation")
    else:
        density = 2 * len(splits.triples["train"]) / splits.seen[0] ** 2
        reason = f"for {density:.2g} facts for each pair of entities"
        choices.choose("model.dropout.source", 0.1 if density < 0.01 else 0.05, reason)


def _hide(splits: Splits, by_pair: bool, choices: Choices) -> None:
    """Training should show a query no more of its own pair than a held-out query gets to see."""
    if (val := splits.triples.get("val")) is None:
        share, reason = float(not by_pair), "as for facts that Leyden would hold out"
    else:
        share = float(linked(val, splits.triples["train"]).float().mean())
        reason = f"as {share:.0%} of the validation facts join entities that training links"
    choices.choose("model.neighbours.hide", "pair" if share < 0.02 else "edge", reason)


def _set_length(splits: Splits, method: str, choices: Choices) -> int:
    facts = len(splits.triples["train"])
    queries = 2 * facts
    if method == "paths":
        size = choices.choose("data.batch_size", 32, "since each query has a search of its own")
    else:
        size = min(1024, max(32, 2 ** round(math.log2(queries / 16))))
        size = choices.choose(
            "data.batch_size", size, f"for {queries:,} queries, two for each fact"
        )
    a_pass = math.ceil(queries / size)
    if method == "paths":  # whose few weights are shared by all the entities
        steps = min(max(3 * a_pass, min(500, 100 * a_pass)), _MOST_STEPS)
    else:
        passes = 35 if facts < 5 * splits.seen[0] else 20  # a sparse graph's vectors move seldom
        # A small graph needs enough updates, and a large one learns in fewer passes.
        least = 500 if facts < 10 * splits.seen[0] else 3000  # a dense one rests on its vectors
        steps = max(passes * a_pass, min(least, 100 * a_pass))
        steps = min(steps, max(_MOST_STEPS, 5 * a_pass))
    reason = f"{steps / a_pass:.3g} passes through the queries"
    steps = choices.choose("trainer.max_steps", steps, reason)
    if choices.is_given("trainer.max_epochs") and (choices["trainer.max_epochs"] or 0) > 0:
        steps = choices["trainer.max_epochs"] * a_pass
    steps = steps if (steps or 0) > 0 else _VALIDATIONS * a_pass
    interval = math.ceil(steps / _VALIDATIONS)
    choices.choose("trainer.val_check_interval", interval, f"up to {_VALIDATIONS} validations")
    return steps


def _size_paths(splits: Splits, method: str, steps: int, choices: Choices) -> None:
    facts, entities = len(splits.triples["train"]), splits.seen[0]
    each = facts / entities
    of_degree = f"for {each:.1f} facts an entity"
    # The fewer edges that an entity has, the longer and the more numerous the useful paths.
    layers, nodes, edges = (5, 256, 32) if each < 2.5 else (3, 64, 16) if each < 10 else (3, 32, 16)
    choices.choose("model.paths.layers", layers, of_degree)
    choices.choose("model.paths.nodes", nodes, of_degree)
    choices.choose("model.paths.edges", edges, of_degree)
    choices.choose("model.paths.dropout", 0.1 if facts < 20_000 else 0.0, f"for {facts:,} facts")
    if method == "both":
        count = 16 if facts < 100_000 else 32
        passes = count * steps / (2 * facts)
        choices.choose("model.paths.queries", count, f"{passes:.2g} passes for the path model")
    else:
        choices.choose("model.paths.queries", None, "to train on the whole of each batch")
