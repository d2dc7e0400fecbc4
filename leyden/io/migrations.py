"""Bringing a checkpoint of an earlier format up to date, so that its run behaves as it did."""

import logging
import re
from collections.abc import Callable
from typing import Any

log = logging.getLogger(__name__)

# In a checkpoint's record: for each setting that a migration has fixed, the value that the run's
# command gives it, or None. Repeating that command then resumes with the stored value.
PINNED = "pinned"
_BARE_ADAM = re.compile(r"\s*adam\s*(?!.*beta1)(,.*)?")


def _from_format_1(contents: dict[str, Any], record: dict[str, Any]) -> None:
    config, pinned = record["config"], record.setdefault(PINNED, {})
    model, data = ((config.get(x) or {}).get("init_args", {}) for x in ("model", "data"))
    # A class that has all of these passes its settings on to Leyden's DataModule.
    if {"split_seed", "max_held_out", "max_line_length", "max_expansion"} <= data.keys():
        _keep_reading_and_splitting(data, pinned)
    if {"optimizer", "warmup", "lr_decay"} <= model.keys():  # one of Leyden's tasks, or a subclass
        pinned |= _keep_adams_beta1(model, "model.")
        _keep_adams_beta1(contents.get("hyper_parameters", {}), "")
    if model.get("max_length_ratio") == 2:  # the default, which null means for these vocabularies
        pinned["model.max_length_ratio"] = model["max_length_ratio"]
        model["max_length_ratio"] = None
    if "lambda_warm_start" in model:  # a translator, whose recipe may now choose among systems
        model["system"], pinned["model.system"] = "neural", "auto"
    trainer = config.get("trainer") or {}
    trainer["kernels"], pinned["trainer.kernels"] = "plain", None
    limits = {f"trainer.{name}": trainer.get(name) for name in ("max_steps", "max_epochs")}
    if all(limit not in (None, -1) for limit in limits.values()):  # the lower of the two applied
        pinned |= limits


def _keep_reading_and_splitting(data: dict[str, Any], pinned: dict[str, Any]) -> None:
    data["group_held_out"], pinned["data.group_held_out"] = False, None
    if data.get("columns") == "hrt":  # triples, whose default order this was
        pinned["data.columns"] = None
    if {"columns", "unseen"} <= data.keys():  # triples, whose fine-tuning saw only the new ones
        data["replay"], pinned["data.replay"] = 0.0, None
        data["long_split_names"], pinned["data.long_split_names"] = False, None
    if "nonprojective" in data:  # a treebank, whose sentences with a missing head were left out
        data["partial_trees"], pinned["data.partial_trees"] = False, None
        if data.get("dataset") == "sample":  # which had no lemmas, and must keep its checksums
            data["dataset"], pinned["data.dataset"] = "sample-no-lemmas", "sample"
    if {"max_pixels", "max_per_class"} <= data.keys():  # pictures
        as_read = {"value_range": None, "use_is_valid": False, "whole_labels": True}
        as_read["splits_in_classes"] = False
        data |= as_read
        pinned |= {f"data.{name}": None for name in as_read}
    if "vocab_lines" in data:  # translation, whose vocabulary was learnt with any marks in place
        data["undo_marks"], pinned["data.undo_marks"] = False, None
        data["protect"], pinned["data.protect"] = False, None
        data["rough"] = {**(data.get("rough") or {}), "romanise": False}
        pinned["data.rough.romanise"] = None
    if str(data.get("encoding", "utf-8")).lower().replace("-", "") != "utf8":
        log.warning(
            "This run's --data.encoding %s now applies to every file without a byte-order mark. "
            "If some of its files are UTF-8, see CHANGELOG.md.",
            data["encoding"],
        )


def _keep_adams_beta1(settings: dict[str, Any], prefix: str) -> dict[str, str]:
    """In format 1 a bare `adam` had a beta1 of 0.5. Spell that out, and return what was there."""
    before: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict) and name != "vocabs":
            before |= _keep_adams_beta1(value, f"{prefix}{name}.")
        elif str(name).endswith("optimizer") and _BARE_ADAM.fullmatch(str(value)):
            settings[name], before[f"{prefix}{name}"] = f"{value},beta1=0.5", value
    return before


# MIGRATIONS[n] turns a checkpoint of format n and its record into those of format n + 1, in place.
MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, Any]], None]] = {1: _from_format_1}
