"""Refusing settings that cannot work, before training starts."""

import logging
from collections.abc import Mapping
from typing import Any

from leyden.errors import UserError, require
from leyden.models.parser.network import Network
from leyden.tasks.parser.batches import HasDerivations
from leyden.tasks.parser.transitions import Array

log = logging.getLogger(__name__)
# What the weights' own sizes do not give away.
_MEANING = ("encoder", "tags", "features", "tagger.features", "bilstm.inputs", "bilstm.tag_layer")
_MEANING_OVER_AN_ENCODER = ("pretrained.fine_tune",)


def require_in_range(given: Mapping[str, Any]) -> None:
    names = ["beam_size", "train_beam_size", "train_beam_steps", "n_best"]
    names += ["lr_decay_steps", "max_sentence_length", "decode_words"]
    whole = {name: given[name] for name in names}
    whole["tagger.lr_decay_steps"] = given["tagger"]["lr_decay_steps"]
    for name, value in whole.items():
        require(value is None or value >= 1, f"--model.{name} must be at least 1.")
    for name in ("dropout", "hidden_dropout", "word_dropout"):
        require(0 <= given[name] < 1, f"--model.{name} must be at least 0 and below 1.")
    for name in ("lr", "l2", "rare_dropout", "head_weight"):
        require(given[name] >= 0, f"--model.{name} must not be negative.")
    require(
        0 < given["lr_decay_factor"] <= 1, "--model.lr_decay_factor must be above 0, and at most 1."
    )
    require(
        given["n_best"] <= given["beam_size"],
        f"--model.n_best {given['n_best']} needs --model.beam_size {given['n_best']} or more.",
    )
    require(
        given["text_encoder"] is None or given["encoder"] == "bilstm",
        "--model.text_encoder needs --model.encoder bilstm, which reads its vectors.",
    )
    require(
        given["text_encoder"] is not None
        or "text_encoder" in given["vocabs"]  # which says what is missing
        or not given["pretrained"]["fine_tune"],
        "--model.pretrained.fine_tune needs a --model.text_encoder to fine-tune.",
    )


def require_trainable_data(data: object, given: Mapping[str, Any]) -> None:
    if not isinstance(data, HasDerivations):
        raise UserError("DependencyParser trains on TreebankData; give that as --data.")
    for name, needs_sentences in (("encoder", "bilstm"), ("normalisation", "global")):
        require(
            given[name] != needs_sentences or data.batching == "sentences",
            f"--model.{name} {needs_sentences} needs --data.batching sentences.",
        )


def require_gold_paths(has_gold_path: Array) -> None:
    """The global loss compares whole paths, which only a wholly annotated tree has."""
    require(
        has_gold_path.any(),
        "Every training sentence lacks a head or a label, so none has a gold path for global "
        "training. Give --model.normalisation local.",
    )
    if lacking := int((~has_gold_path).sum()):
        log.warning("The global loss leaves out %s sentences that lack a head or a label.", lacking)


def require_same_meaning(saved: Mapping[str, Any] | None, given: Mapping[str, Any]) -> None:
    """Refuse settings under which a checkpoint's weights would load, but mean something else."""
    if not saved:
        return
    has_encoder = "text_encoder" in saved.get("vocabs", {})
    require(
        has_encoder or given["text_encoder"] is None,
        "The checkpoint was trained without a text encoder, so its weights need "
        "--model.text_encoder null.",
    )
    for key in _MEANING + _MEANING_OVER_AN_ENCODER * has_encoder:
        group, _, name = key.rpartition(".")
        before, now = ((x[group] if group else x)[name] for x in (saved, given))
        needed = "null" if before is None else before
        require(before == now, f"The checkpoint's weights need --model.{key} {needed}.")


def require_sound_phases(network: Network, first: int, total: int | None, loaded: bool) -> None:
    """Refuse a phase that could learn nothing. The parser's starts at step `first`."""
    require(
        network.tagger is None or first > 0 or loaded,
        "The tagger gets no steps. Start from a trained model with --init_from, or raise "
        "--model.tagger.steps.",
    )
    if total is not None and first >= total:
        log.warning("The tagger takes every step, so the parser will not be trained.")
    elif network.tagger is not None and first == 0:
        log.info("The tagger stays as it is, since --model.tagger.steps is 0.")
    for part, trains in (("tagger", first > 0), ("parser", total is None or first < total)):
        require(
            not trains or any(each.requires_grad for each in network.trained_in(part)),
            f"--model.trainable leaves the {part} nothing to train in its steps. Name some of its "
            "weights, or change --model.tagger.steps.",
        )
