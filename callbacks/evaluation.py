"""What the latest evaluation has to say beside its numbers."""

import logging
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl

from leyden.errors import Interrupted
from leyden.io.metric_names import baseline_name, lower_is_better
from leyden.protocols import ExplainsScores, HasBaselines, QualifiesScores
from leyden.training import verdict

log = logging.getLogger(__name__)


def describe(
    trainer: pl.Trainer, split: str, scores: Mapping[str, float], monitor: str | None = None
) -> dict[str, Any]:
    """Return any `protocol`, `samples`, `verdict` and `reason`.

    A module with no `comparisons` is judged on `monitor`, or on every score that has a baseline.
    """
    module, data = trainer.lightning_module, getattr(trainer, "datamodule", None)
    described: dict[str, Any] = {}
    if isinstance(module, ExplainsScores):
        try:
            described["protocol"] = module.score_protocol()
            described["samples"] = module.sample_outputs()
        except Interrupted:
            raise
        except Exception as error:  # a checkpoint is waiting to be saved
            log.warning("The scores' description is incomplete: %r", error)
    if isinstance(data, QualifiesScores) and (notes := data.score_notes(split)):
        described["protocol"] = {**described.get("protocol", {}), **notes}
    if isinstance(module, HasBaselines):
        return described | verdict.verdict(module.comparisons())
    judged = [monitor] if monitor and baseline_name(monitor) in scores else list(scores)
    logged = (verdict.logged_comparisons(scores, x, not lower_is_better(x)) for x in judged)
    return described | verdict.verdict(each for found in logged for each in found)
