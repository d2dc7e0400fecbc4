"""The rule of `parser/auto.yaml` and `parser/pretrained.yaml`: EWT's settings, scaled."""

import math

from leyden.config.sizing import Choices
from leyden.datamodules.parser.module import TreebankData
from leyden.tasks.parser.conllu import DEPREL, HEAD

_EWT_WORDS = 200_000
_VALIDATIONS, _FEWEST_PASSES, _FEWEST_HELD_OUT = 5, 3, 30
_DEPENDENTS = "s0.left s0.right s1.left s1.right"


def from_treebank(data: TreebankData, choices: Choices) -> None:
    """Choose the network's size, the dropout and the run's length from the number of words."""
    train, val = data.split("train"), data.split("val")
    words = train.words
    scale, size = words / _EWT_WORDS, f"for {words:,} training words"

    if not data.locations.find("val"):
        sentences = len(train.sentences) + len(val.sentences)
        share = round(min(max(_FEWEST_HELD_OUT / sentences, 0.05), 0.2), 2)
        choices.choose("data.val_fraction", share, f"to validate on enough of {sentences:,} trees")
    if val.missing[DEPREL] == val.words:
        choices.choose("checkpoint.monitor", "val/uas", "the validation trees have no labels")
    else:
        choices.choose("checkpoint.monitor", "val/las", "the validation trees have labels")

    hidden = _rounded(160 * scale**0.15, 32, 64, 256)
    choices.choose("model.bilstm.dim", 96 if words >= 10_000 else 64, size)
    choices.choose("model.bilstm.hidden_dim", hidden, size)
    pretrained = choices.is_given("model.text_encoder") and choices["model.text_encoder"]
    if pretrained:
        choices.choose("model.bilstm.layers", 2, "the text encoder has read the context already")
    else:
        choices.choose("model.bilstm.layers", 3 if words >= 100_000 else 2, size)
    choices.choose("model.bilstm.head_dim", min(hidden, 128), size)
    dropout = round(min(max(0.3 - 0.1 * math.log10(scale), 0.2), 0.4), 2)
    choices.choose("model.dropout", dropout, f"{size}; fewer need more")

    # A gold state holds placeholders for missing labels, which the parser would come to rely on.
    features = [f"context @ s0..2 b0 {_DEPENDENTS}"]
    if max(train.missing[HEAD], train.missing[DEPREL]) <= 0.02 * words:
        features.append(f"label,dim=24 @ {_DEPENDENTS}")
        choices.choose("model.features", features, "the arcs have labels to read")
    else:
        choices.choose("model.features", features, "too many labels are missing to read them")

    batch = choices.choose("data.batch_words", _rounded(1000 * scale**0.5, 50, 100, 2000), size)
    per_pass = words / max(batch, 1)
    # Without a text encoder, a small treebank still gains from thousands of updates.
    least = _FEWEST_PASSES * per_pass, 0 if pretrained else min(45 * per_pass, 4200)
    steps = _rounded(max(4000 * scale ** (1 / 3), *least), 100, 300, math.inf)
    steps = choices.choose("trainer.max_steps", steps, f"about {steps / per_pass:,.0f} passes")
    if choices.is_given("trainer.max_epochs") and (choices["trainer.max_epochs"] or 0) > 0:
        steps = math.ceil(choices["trainer.max_epochs"] * per_pass)
    if not choices.is_given("trainer.check_val_every_n_epoch") and (steps or 0) > 0:
        interval = math.ceil(steps / _VALIDATIONS)
        choices.choose(
            "trainer.val_check_interval", interval, f"{_VALIDATIONS} validations at most"
        )


def _rounded(value: float, unit: int, least: int, most: float) -> int:
    return int(min(max(round(value / unit) * unit, least), most))
