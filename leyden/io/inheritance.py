"""Which of a checkpoint's settings go with it to another run, person or machine.

They describe the model, its data and its training. Where results go is not among them: folders,
accounts, loggers and profilers are chosen by whoever runs the command.
"""

import copy
import re
from collections.abc import Mapping
from typing import Any

from leyden.errors import require

_SECTIONS = (
    *("seed_everything", "model", "data", "trainer", "optimizer", "lr_scheduler"),
    *("lambdas", "averaging", "early_stopping", "checkpoint"),
)
_TRAINER = (
    *("max_steps", "min_steps", "max_epochs", "min_epochs", "max_time", "overfit_batches"),
    *(f"limit_{split}_batches" for split in ("train", "val", "test", "predict")),
    *("val_check_interval", "check_val_every_n_epoch", "num_sanity_val_steps"),
    *("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm", "sync_batchnorm"),
    *("deterministic", "benchmark", "detect_anomaly", "inference_mode", "use_distributed_sampler"),
    *("reload_dataloaders_every_n_epochs", "log_every_n_steps"),
    *("enable_progress_bar", "enable_model_summary"),
)
# These belong to a run and its machine, so they carry over to a resumed run and not a new one.
_HARDWARE = ("accelerator", "devices", "num_nodes", "precision", "compile", "kernels")
_COMPONENTS = ("strategy", "plugins", "callbacks")
# Any text could be a path or an account, so a component may have text only under these names.
_HARMLESS_TEXT = (
    *("class_path", "monitor", "mode", "interval", "logging_interval", "duration", "timeout"),
    *("annealing_strategy", "precision", "device", "process_group_backend", "start_method"),
)
# A model's and a datamodule's settings are their author's, so these can be known only by name.
_DESTINATION = re.compile(
    r"(\w+_)?(analysis|cache|checkpoint|download|export|log|out|output|prediction|report|result"
    r"|save|temp|tmp|work)s?_?(dir|directory|folder|root)"
    r"|(\w+_)?(cache|log|out|output|save)_?(file|path|to)|dirpath|default_root_dir|wandb(_\w+)?"
)
_CLASS_NAME = re.compile(r"[\w.]+")


def carries_over(setting: str) -> bool:
    """Whether a setting, named as its flag is, always goes with a resumed checkpoint."""
    section, *keys = setting.split(".")
    if section == "trainer":
        return bool(keys) and keys[0] in (*_TRAINER, *_HARDWARE)
    return section in _SECTIONS and not any(map(_DESTINATION.fullmatch, keys))


def for_new_run(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that go with a checkpoint's weights."""
    settings = {key: config[key] for key in _SECTIONS if config.get(key) is not None}
    for name, section in settings.items():
        # The parser would read text in a mapping's place as more settings, which are not seen here.
        arguments = [section.get(x) for x in ("init_args", "dict_kwargs")] if _maps(section) else []
        require(
            name == "seed_everything" or all(x is None or _maps(x) for x in (section, *arguments)),
            f"The checkpoint's {name} settings are not as `fit` writes them; use another one.",
        )
    if "trainer" in settings:
        settings["trainer"] = {k: v for k, v in settings["trainer"].items() if k in _TRAINER}
    return without_destinations(settings)


def for_resuming(config: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the settings that continue a run in another folder, and the classes left out."""
    settings, left_out = for_new_run(config), []
    saved, trainer = config.get("trainer") or {}, settings.setdefault("trainer", {})
    trainer |= {name: saved[name] for name in _HARDWARE if name in saved}
    for name in _COMPONENTS:
        given = saved.get(name)
        listed = given if isinstance(given, list) else [given]
        kept = [copy.deepcopy(x) for x in listed if x is not None and _writes_nowhere(x)]
        left_out += [_class_of(x) for x in listed if x is not None and not _writes_nowhere(x)]
        if kept:
            trainer[name] = kept if isinstance(given, list) else kept[0]
    # A choice to send nothing names no destination, and is safer kept.
    if saved.get("logger") is False:
        trainer["logger"] = False
    wandb = config.get("wandb")
    if isinstance(wandb, Mapping) and wandb.get("mode") in ("offline", "disabled"):
        settings["wandb"] = {"mode": wandb["mode"]}
    return settings, left_out


def without_destinations(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy without the settings, at any depth, whose names say where to write."""
    return {
        key: without_destinations(value) if _maps(value) else copy.deepcopy(value)
        for key, value in settings.items()
        if isinstance(value, int | float) or not _DESTINATION.fullmatch(str(key).split(".")[-1])
    }


def _writes_nowhere(component: Any) -> bool:
    if isinstance(component, str):
        component = {"class_path": component}
    name = _class_of(component)
    # Lightning's checkpoint callbacks also take paths from their saved state.
    return bool(_CLASS_NAME.fullmatch(name)) and "Checkpoint" not in name and _is_plain(component)


def _is_plain(value: Any, name: str = "") -> bool:
    if _maps(value):
        return all(_is_plain(item, key) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(_is_plain(item, name) for item in value)
    return not isinstance(value, str) or name in _HARMLESS_TEXT


def _class_of(component: Any) -> str:
    return str(component.get("class_path") if _maps(component) else component)


def _maps(value: Any) -> bool:
    return isinstance(value, Mapping)
