"""`--init_from`: starting a new run from a checkpoint's weights."""

import logging
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.utilities.model_helpers import is_overridden

from leyden.cli.parser import CLI
from leyden.io import checkpoint
from leyden.protocols import GrowsWeights

log = logging.getLogger(__name__)


def load_starting_weights(cli: CLI) -> list[pl.Callback]:
    """Load the weights now, or return a callback that will once the model has built its layers."""
    saved = cli.start.saved
    if saved is None or cli.start.resumes:
        return []
    log.info("Fine-tuning %s, with its vocabulary.", saved.path)
    contents = checkpoint.read(saved.path)
    if isinstance(cli.model, GrowsWeights):
        vocabs = saved.record["vocabs"]
        contents["state_dict"] = cli.model.grown_weights(contents["state_dict"], vocabs)
    cli.model.on_load_checkpoint(contents)
    builds_late = any(is_overridden(hook, cli.model) for hook in ("setup", "configure_model"))
    if builds_late and contents["state_dict"].keys() - cli.model.state_dict().keys():
        return [_LoadLater({"state_dict": contents["state_dict"]})]
    cli.model.load_state_dict(contents["state_dict"])
    return []


class _LoadLater(pl.Callback):
    def __init__(self, weights: dict[str, Any]) -> None:
        self._weights = weights

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trainer.strategy.load_model_state_dict(self._weights)
        self._weights = {}
