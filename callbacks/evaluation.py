"""What the latest evaluation has to say beside its numbers."""

from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl

from leyden.callbacks.monitor import lower_is_better
from leyden.io.metric_names import baseline_name
from leyden.protocols import ExplainsScores, HasBaselines, QualifiesScores
from leyden.training import verdict


def describe(
    trainer: pl.Trainer, split: str, scores: Mapping[str, float], monitor: str | None = None
) -> dict[str, Any]:
    """Return any `protocol`, `samples`, `verdict` and `reason`.

    A module with no `comparisons` is judged on `monitor`, or on every score that has a baseline.
    """
    module, data = trainer.lightning_module, getattr(trainer, "datamodule", None)
    described: dict[str, Any] = {}
    if isinstance(module, ExplainsScores):
        described = {"protocol": module.score_protocol(), "samples": module.sample_outputs()}
    if isinstance(data, QualifiesScores) and (notes := data.score_notes(split)):
        described["protocol"] = {**described.get("protocol", {}), **notes}
    if isinstance(module, HasBaselines):
        return described | verdict.verdict(module.comparisons())
    judged = [monitor] if monitor and baseline_name(monitor) in scores else list(scores)
    logged = (verdict.logged_comparisons(scores, x, not lower_is_better(x)) for x in judged)
    return described | verdict.verdict(each for found in logged for each in found)
