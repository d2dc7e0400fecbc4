"""Tiny translators in three languages, trained through the Python interface."""

import codecs
from collections import defaultdict
from pathlib import Path

import pytorch_lightning as pl
import torch

from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.nmt.terms import Terms
from leyden.datamodules.samples import english_french
from leyden.models.nmt import Translator
from leyden.models.nmt.sharing import Sharing
from leyden.training.trainer import Trainer

TINY = {
    "dim": 16,
    "heads": 2,
    "feedforward_dim": 16,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "optimizer": "adam,beta1=0.9",
    "lr": 0.01,
    "warmup": 0,
    "beam_size": 1,
    "max_length_ratio": 0.1,
}
# Every language has parts of its own, so the parts that move show which languages were trained.
APART = {
    "sharing": Sharing(0, 0, embeddings=False, output=False),
    "share_embeddings": False,
    "tie_output": False,
}


def write_texts(folder="texts"):
    """Write parallel en and fr, back-parallel en-fr, and monolingual en, fr and xx."""
    Path(folder).mkdir(exist_ok=True)
    pairs = english_french.generate()["train"]
    texts = {"mono.xx": [codecs.encode(en, "rot13") for en, _ in pairs[400:500]]}
    for side, lang in enumerate(("en", "fr")):
        spans = {"train": (0, 60), "val": (60, 64), "back.en-fr": (64, 100)}
        for name, span in (spans | {"mono": (100 + 100 * side, 200 + 100 * side)}).items():
            texts[f"{name}.{lang}"] = [pair[side] for pair in pairs[slice(*span)]]
    for name, lines in texts.items():
        Path(folder, name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return Path(folder)


def make(terms, data=None, kind=Translator, **model):
    """Return a fresh model and its data. Each term is weighted 1 unless `model` says otherwise."""
    torch.manual_seed(0)
    settings = {"root": write_texts(), "vocab_size": 400, "batch_tokens": 150, **(data or {})}
    data = TranslationData(terms=Terms(**{"parallel": None, **terms}), **settings)
    names = ("adversarial" if term == "discriminator" else term for term in terms)
    weights = {f"lambda_{name}": 1.0 for name in names if name != "generate_ahead"}
    return kind(data.vocabs, **{**TINY, **weights, **model}), data


class Outputs(pl.Callback):
    def __init__(self):
        self.steps = []

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.steps.append(outputs)

    def series(self, kind):
        found = defaultdict(list)
        for step in self.steps:
            for name, value in step[kind].items():
                found[name].append(float(value))
        return found


def fit(model, data, steps=1, callbacks=(), **settings):
    """Train, and leave the trainer and the steps' outputs on the result."""
    outputs = Outputs()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    settings = {"limit_val_batches": 0, **quiet, **settings}
    outputs.trainer = Trainer(max_steps=steps, callbacks=[outputs, *callbacks], **settings)
    outputs.trainer.fit(model, datamodule=data)
    return outputs


def weights(model):
    return {name: p.detach().clone() for name, p in model.named_parameters()}


def moved(model, before):
    return {name for name, p in model.named_parameters() if not p.equal(before[name])}


def parts(model, names):
    """Return whose parameters these are, as in `encoder en`, in a model built `APART`."""
    network, owners = model.network, {}
    for index, lang in enumerate(model.subwords.langs):
        for label, side in (("encoder", network.encoder), ("decoder", network.decoder)):
            modules = torch.nn.ModuleList([*side.layers_of(index), side.of("norm", index)])
            own = [*modules.parameters(), network.table(side, index)]
            if side is network.decoder:
                own += [network.output_table(index), network.of("output_bias", index)]
            owners |= dict.fromkeys(own, f"{label} {lang}")
    every = dict(model.named_parameters())
    return {owners.get(every[name], name.partition(".")[0]) for name in names}
