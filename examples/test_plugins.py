"""Leyden's contract, on each example. Run it with `pytest`."""

from pathlib import Path

from leyden.testing import Contract, Task

SENTIMENT, TRANSE, WEIGHTED_SCORER, EXTRA_LOSS = (
    f"--config={Path(__file__).with_name(name)}.yaml"
    for name in ("sentiment", "transe", "weighted_scorer", "extra_loss")
)
TINY_GRAPH = [
    "--model.dim=8",
    "--model.dropout.entity=0.1",
    "--model.lambda_relation_prediction=0.1",
    "--model.negatives.count=32",
    "--data.batch_size=32",
    "--trainer.limit_val_batches=1",
]
NO_TEXT = "--model.neighbours.train_mentions=0"
SHORT = ["--trainer.max_steps=100", "--trainer.val_check_interval=100"]
QUERIES = ["person-3\tlives_in\t?", "?\tworks_for\tcompany-7"]
TASKS = {
    "sentiment": Task(
        tiny=[SENTIMENT, "--model.dim=8"],
        small=[SENTIMENT],
        metric="val/accuracy",
        floor=0.95,
        inputs=["The plot was not dull", "The ending was silly"],
        allow_import=["sentiment"],
    ),
    "transe": Task(
        tiny=[TRANSE, *TINY_GRAPH],
        small=[TRANSE],
        metric="val/mrr",
        floor=0.2,
        inputs=QUERIES,
        allow_import=["transe"],
        precisions=["bf16-true", "64-true"],  # autocast leaves sums and distances in float32
        shards=True,
        most_ranks=2,
    ),
    "weighted_scorer": Task(
        tiny=[WEIGHTED_SCORER, *TINY_GRAPH],
        small=[WEIGHTED_SCORER, *SHORT],
        metric="val/mrr",
        floor=0.1,
        inputs=QUERIES,
        allow_import=["weighted_scorer"],
        shards=True,
        most_ranks=2,
    ),
    "extra_loss": Task(
        tiny=[EXTRA_LOSS, *TINY_GRAPH, NO_TEXT],
        small=[EXTRA_LOSS, *SHORT, NO_TEXT],
        metric="val/mrr",
        floor=0.1,
        inputs=QUERIES,
        allow_import=["extra_loss"],
        shards=True,
        most_ranks=2,
    ),
}


class TestPlugins(Contract):
    tasks = TASKS
