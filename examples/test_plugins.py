"""Leyden's contract, on both examples. Run it with `pytest`."""

from pathlib import Path

from leyden.testing import Contract, Task

SENTIMENT = f"--config={Path(__file__).with_name('sentiment.yaml')}"
TRANSE = f"--config={Path(__file__).with_name('transe.yaml')}"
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
        tiny=[
            TRANSE,
            "--model.dropout.entity=0.1",
            "--model.lambda_relation_prediction=0.1",
            "--data.batch_size=32",
            "--trainer.limit_val_batches=1",
        ],
        small=[TRANSE],
        metric="val/mrr",
        floor=0.2,
        inputs=["person-3\tlives_in\t?", "?\tworks_for\tcompany-7"],
        allow_import=["transe"],
        precisions=["bf16-true", "64-true"],  # autocast leaves sums and distances in float32
        shards=True,
        most_ranks=2,
    ),
}


class TestPlugins(Contract):
    tasks = TASKS
