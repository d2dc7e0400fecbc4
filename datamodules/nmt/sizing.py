"""The rules of the two `auto` recipes.

Each formula passes through the Multi30k recipe of its kind, and grows or shrinks from there with
the amount of text.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leyden.config.sizing import Choices
from leyden.datamodules.nmt.habits import share_a_script
from leyden.datamodules.nmt.module import TranslationData
from leyden.datamodules.nmt.sources import TrainingText
from leyden.errors import require

_SAMPLED_LINES = 20_000
# Subwords hold about this much UTF-8 in most scripts, so no vocabulary is needed to count them.
_BYTES_PER_SUBWORD = 4
# Subwords in one language, by that count: of Multi30k's pairs, and of each half when unpaired.
_MULTI30K, _MULTI30K_UNPAIRED = 500_000, 250_000
_MOST_FOR_PHRASES = 400_000
_STEPS_IF_HOPELESS = 20
# Up to so many subwords in a language: dim, encoder layers and decoder layers.
_NETWORKS = ((50_000, 96, 2, 2), (3e6, 128, 3, 2), (30e6, 256, 4, 4), (math.inf, 512, 6, 6))


class Text(NamedTuple):
    """Estimates from a sample of the training lines."""

    subwords: int  # in one language, on average
    words_per_line: float
    long_line: int  # in bytes; one line in a hundred is longer
    characters: list[Counter[str]]  # for each language

    def __str__(self) -> str:
        return f"about {self.subwords:,} subwords a language"


def parallel(data: TranslationData, choices: Choices) -> None:
    """Size a translator for parallel text."""
    _require_data(data, choices, "train")
    text = _measure(list(data.sources.train.values()) or list(data.sources.by_role().values()))
    scale = text.subwords / _MULTI30K
    _choose_vocabulary(text, 5000 * scale**0.5, choices)
    _choose_network(text, 0.008, choices)
    few = scale < 0.5
    reason = "little text is soon learnt by heart" if few else "there is text enough to need little"
    choices.choose("model.dropout", 0.2 if few else 0.1, reason)
    _choose_length(text, 1300 * scale**0.5, 13 / scale**0.25, choices)
    if text.subwords <= _MOST_FOR_PHRASES:
        choices.choose("model.system", "auto", "on little text, counting phrases may win")
    _choose_back_translation(data, choices)
    if text.subwords < 50_000 or text.words_per_line < 4:
        reason = "BLEU stays near 0 with so little text, or such short lines"
        choices.choose("checkpoint.monitor", "val/chrf", reason)
    else:
        choices.choose("checkpoint.monitor", "val/bleu", "there is text enough for BLEU to rank")


def unsupervised(data: TranslationData, choices: Choices) -> None:
    """Size a translator for monolingual text."""
    _require_data(data, choices, "mono")
    text = _measure(list(data.sources.mono.values()) or list(data.sources.by_role().values()))
    scale = text.subwords / _MULTI30K_UNPAIRED
    size = _choose_vocabulary(text, 6000 * scale**0.5, choices)
    if share_a_script(text.characters):
        reason = f"words of so many of {size:,} subwords are rare, and the languages share a script"
        choices.choose("data.copy_length", 3 if size >= 4000 else 5, reason)
    else:
        choices.choose("data.copy_length", None, "names are rewritten between different scripts")
    _choose_network(text, 0.005, choices)
    passes = 5.5 / scale ** (1 / 3)
    if data.failure():
        reason = "these texts look hopeless, so the run is kept short"
        choices.choose("data.rough.rounds", 0, reason, of_these_files=True)
        _choose_length(text, 1000 * scale**0.5, passes, choices, (_STEPS_IF_HOPELESS, reason))
    else:
        _choose_length(text, 1000 * scale**0.5, passes, choices)


def _choose_back_translation(data: TranslationData, choices: Choices) -> None:
    """Text in a target language is translated back, so the reverse direction is trained too."""
    helped = [way for way in data.directions if data.splits.mono(way.target)]
    if not helped or choices.is_given("data.terms"):
        return
    reason = f"to learn from {' and '.join(dict.fromkeys(f'mono.{x.target}' for x in helped))}"
    ways = [*map(str, data.directions), *(f"{x.target}-{x.source}" for x in helped)]
    choose = partial(choices.choose, of_these_files=True)
    choose("data.terms.parallel", list(dict.fromkeys(ways)), reason)
    choose("data.terms.back_translation", [f"{x.target}-{x}" for x in helped], reason)
    choose("data.routes", "none", "parallel text chooses the model")
    reason = "the model's own translations are worth learning from only once it has some skill"
    choose("model.lambda_back_translation", "40%:0,40.01%:1", reason)


def _require_data(data: TranslationData, choices: Choices, split: str) -> None:
    splits = data.splits
    require(
        splits.root or splits.dataset or any(splits.named.values()),
        f"Give --data.root a folder with {split}.L for each language L"
        + ", or a file of sentence pairs" * (split == "train")
        + ". Give --data.langs their codes, as in de,en.",
    )
    require(choices.is_given("data.langs"), "Give --data.langs your languages' codes, as in de,en.")


def _measure(texts: Sequence[TrainingText]) -> Text:
    totals, words, long_lines, characters = [], [], [], []
    for text in texts:
        lines = text.file.select(text.sample(_SAMPLED_LINES))
        sizes = np.array([len(line.encode()) for line in lines])
        trained = text.file.line_count - len(text.held_out)
        totals.append(trained * (sizes.mean() / _BYTES_PER_SUBWORD + 1))
        words.append(np.mean([len(line.split()) for line in lines]))
        long_lines.append(np.quantile(sizes, 0.99))
        characters.append(Counter("".join(lines)))
    subwords = _rounded(float(np.mean(totals)), 1, math.inf)
    return Text(subwords, float(max(words)), int(max(long_lines)), characters)


def _choose_vocabulary(text: Text, size: float, choices: Choices) -> int:
    # Beside the 256 bytes and the control tokens, with room for characters that the sample missed.
    alphabet = len(set().union(*text.characters))
    least = 400 + 2 * alphabet
    reason = f"for {alphabet:,} different characters" if least > size else f"for {text}"
    chosen = choices.choose("data.vocab_size", _rounded(size, least, max(least, 32_000)), reason)
    # A small vocabulary cuts text twice as finely.
    longest = _rounded(2 * text.long_line / _BYTES_PER_SUBWORD, 175, 1024)
    choices.choose("data.max_length", longest, f"99% of lines have up to {text.long_line:,} bytes")
    return chosen


def _choose_network(text: Text, lr: float, choices: Choices) -> None:
    _, dim, encoder, decoder = next(row for row in _NETWORKS if text.subwords <= row[0])
    dim = choices.choose("model.dim", dim, f"for {text}")
    width = f"for a width of {dim}"
    choices.choose("model.heads", math.gcd(dim, 8 if dim >= 512 else 4), width)
    choices.choose("model.feedforward_dim", 4 * dim, width)
    choices.choose("model.encoder_layers", encoder, f"for {text}")
    choices.choose("model.decoder_layers", decoder, f"for {text}")
    choices.choose("model.lr", round(lr * min(1, 128 / max(1, dim)), 5), width)


def _choose_length(
    text: Text,
    batch: float,
    passes: float,
    choices: Choices,
    instead: tuple[int, str] | None = None,
) -> None:
    batch = choices.choose("data.batch_tokens", _rounded(batch, 200, 8000), f"for {text}")
    per_pass = text.subwords / batch
    steps = _rounded(max(2, passes) * per_pass, 300, 100_000)
    reason = f"about {steps / per_pass:.3g} passes over the text"
    steps = choices.choose("trainer.max_steps", *(instead or (steps, reason)))
    if choices.is_given("trainer.max_epochs") and (choices["trainer.max_epochs"] or 0) > 0:
        steps = math.ceil(choices["trainer.max_epochs"] * per_pass)
    if steps < 1:  # the run has no limit
        steps = 100_000
    interval = min(math.ceil(steps / 4), 5000)
    choices.choose("trainer.val_check_interval", interval, "a quarter of the run, up to 5,000")
    decay = round(1 - min(max(18 / steps, 0.001), 0.1), 4)
    choices.choose("averaging.decay", decay, f"averages about the last {1 / (1 - decay):.0f} steps")


def _rounded(value: float, least: float, most: float) -> int:
    """Round to two figures, within limits."""
    return int(min(max(float(f"{value:.2g}"), least), most))
