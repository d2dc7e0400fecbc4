"""What W&B may be told of a run."""

from collections.abc import Mapping
from typing import Any

from pytorch_lightning.loggers import WandbLogger

from leyden.io.metric_names import BY_CLASS


def is_public(record: Mapping[str, Any]) -> bool:
    """Whether a run has seen nothing but a generated sample or a public benchmark.

    Any file that the user named may be private. So may a plugin's data, and whatever taught the
    weights and the vocabulary that a run is fine-tuned from.
    """
    config = record["config"]
    return (
        (config.get("data") or {}).get("class_path", "").startswith("leyden.datamodules.")
        and not any(key.startswith("data.") for key in record["path_settings"])
        and not config.get("init_from")
    )


def without_names(protocol: Mapping[str, str]) -> dict[str, str]:
    """Leave out of the scores' protocol the entry that counts examples by their classes' names."""
    return {name: text for name, text in protocol.items() if name != BY_CLASS}


def without_loggers_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a config that only names its other loggers, whose settings hold keys and passwords."""
    loggers = config["trainer"].get("logger")
    if not isinstance(loggers, list | dict):
        return dict(config)
    names = [each["class_path"] for each in (loggers if isinstance(loggers, list) else [loggers])]
    return {**config, "trainer": {**config["trainer"], "logger": names}}


class PrivateWandbLogger(WandbLogger):
    """A plugin's `save_hyperparameters()` would send its vocabularies, which are the data's."""

    def log_hyperparams(self, params: Any) -> None:
        params = params if isinstance(params, Mapping) else vars(params)
        super().log_hyperparams({key: x for key, x in params.items() if key != "vocabs"})
