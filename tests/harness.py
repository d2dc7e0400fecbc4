"""Small settings for each task, their data, and `leyden.testing`'s tools for the checkout."""

import sys
from functools import partial
from pathlib import Path

from leyden.datamodules.samples import english_french, shapes
from leyden.testing import jobs
from leyden.testing.commands import Result, run
from leyden.testing.jobs import free_port
from leyden.testing.runs import assert_same_run, load, metrics, summary

__all__ = ["Result", "assert_same_run", "free_port", "load", "metrics", "run", "summary"]

CHECKOUT = Path(__file__).parents[1]
PROGRAM = [sys.executable, str(CHECKOUT / "cli.py")]


def flags(settings):
    return [f"--{key}={value}" for key, value in settings.items()]


SMALL_NMT = [
    "--config=nmt/sample-supervised.yaml",
    *flags(
        {
            "model.dim": 48,
            "model.feedforward_dim": 96,
            "model.encoder_layers": 1,
            "model.decoder_layers": 1,
            "model.lr": 0.01,
            "trainer.max_steps": 300,
            "trainer.val_check_interval": 150,
        }
    ),
]
# Learns next to nothing, but has dropout, averaging and several saves and validations.
TINY_NMT = [
    "--config=nmt/sample-supervised.yaml",
    *flags(
        {
            "model.dim": 16,
            "model.feedforward_dim": 32,
            "model.encoder_layers": 1,
            "model.decoder_layers": 1,
            "model.dropout": 0.1,
            "model.decoder_optimizer": "muon",
            "model.beam_size": 2,
            "model.max_length_ratio": 0.1,
            "data.vocab_size": 500,
            "data.batch_tokens": 200,
            "data.eval_batch_size": 20,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
_EVERY_TERM = {
    "data.dataset": "sample-unpaired",
    "data.max_held_out": 20,
    "data.terms.denoising": "all",
    "data.terms.back_translation": "all",
    "data.terms.discriminator": 1,
    "model.lambda_denoising": "0:1,100%:0.5",
    "model.lambda_back_translation": "2:0,4:1",
    "model.lambda_adversarial": 0.1,
}
# All four optimizers, parts per language, and windows of generation that straddle the saves.
TINY_UNSUPERVISED = [
    *TINY_NMT,
    *flags(
        {
            **_EVERY_TERM,
            "data.batch_tokens": 40,
            "data.terms.parallel": "en-fr",
            "data.terms.autoencoding": "en-fr-fr",
            "data.terms.language_model": 1,
            "data.terms.generate_ahead": 4,
            "model.architecture": "bilstm",
            "model.decoder_layers": 2,
            "model.sharing.decoder_layers": 1,
            "model.lambda_autoencoding": 0.5,
            "model.lambda_language_model": 0.5,
            "model.language_model.pretraining_steps": 1,
            "model.encoder_optimizer": "adam_inverse_sqrt,warmup_updates=10",
            "model.discriminator.dropout": 0.1,
            "model.discriminator.hidden_dim": 16,
            "model.generation.refresh_steps": 5,
            "model.generation.momentum": 0.5,
            "model.generation.temperature": 0.5,
            "checkpoint.monitor": "val/round_trip",
        }
    ),
]
SMALL_UNSUPERVISED = [
    *SMALL_NMT,
    *flags(
        {
            **_EVERY_TERM,
            "data.batch_tokens": 200,
            "model.lambda_denoising": "0:1,20%:0",
            "model.lambda_back_translation": "80%:0,90%:1",
            "model.sharing.encoder_layers": 0,
            "model.lexical_shortcut": True,
            "model.beam_size": 2,
            "trainer.max_steps": 150,
        }
    ),
]
SMALL_KG = [
    "--config=kg.yaml",
    *flags({"model.dim": 32, "trainer.max_steps": 300, "trainer.val_check_interval": 150}),
]
TINY_KG = [
    "--config=kg.yaml",
    *flags(
        {
            "model.dim": 16,
            "model.text.filters": 4,
            "model.dropout.entity": 0.1,
            "model.dropout.text": 0.1,
            "model.negatives.count": 32,
            "model.lambda_relation_prediction": 0.1,
            "data.batch_size": 32,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
_BOTH = {"model.method": "both", "model.encoder": "none", "model.paths.dim": 16}
_BOTH |= {"model.dropout.source": 0, "model.paths.layers": 3, "model.paths.edges": 8}
SMALL_PATHS = [
    *SMALL_KG,
    *flags({**_BOTH, "model.paths.nodes": 16, "model.paths.queries": 16, "model.paths.lr": 0.02}),
    *flags({"trainer.max_steps": 100, "trainer.val_check_interval": 100}),
]
TINY_PATHS = [
    *TINY_KG,
    *flags({**_BOTH, "model.paths.nodes": 4, "model.paths.queries": 8, "model.paths.dropout": 0.1}),
    *flags({"data.eval_batch_size": 16, "model.top_evidence": 1}),
    # A bias that moves all scores alike has only rounding for a gradient, which Adam scales up.
    "--model.paths.optimizer=adam,eps=1e-4",
]
SMALL_IMAGE = [
    "--config=image.yaml",
    *flags({"model.widths": [16, 16, 32], "data.batch_size": 64, "trainer.max_epochs": 2}),
]
TINY_IMAGE = [
    "--config=image.yaml",
    *flags(
        {
            "model.widths": [8, 8],
            "model.flip_average": True,
            "averaging.decay": 0.9,
            "data.size": 16,
            "data.max_per_class": 7,
            "data.batch_size": 8,
            "data.eval_batch_size": 70,
            "data.augment": "{crop_area: 0.5, shift: 1, flip: 0.5, blur: 0.3, mixup: 1, cutmix: 1}",
            "trainer.max_epochs": -1,
            "trainer.max_steps": 12,
            "trainer.val_check_interval": 4,
            "trainer.limit_val_batches": 1,
            "trainer.log_every_n_steps": 2,
            "checkpoint.every_n_steps": 3,
        }
    ),
]
FAULTS = ["--trainer.callbacks+=tests.plugins.Fault"]

Job = partial(jobs.Job, program=PROGRAM)
on = partial(jobs.on, program=PROGRAM)
side_by_side = partial(jobs.side_by_side, program=PROGRAM)


def spawn(*arguments, **options):
    return Job(*arguments, **options).result()


def write_corpus(folder, sizes=None, langs=("en", "fr")):
    """Write a small parallel corpus, from the sample, under any two codes."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in (sizes or {"train": 60, "val": 6, "test": 5}).items():
        for side, lang in enumerate(langs):
            lines = [pair[side] for pair in english_french.generate()[split][:size]]
            (folder / f"{split}.{lang}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_graph(path, size=12):
    """Write a small graph of its own names, as one file."""
    steps = {"next": 1, "skips to": 2, "faces": size // 2}
    rows = [f"n{n}\t{name}\tn{(n + x) % size}\n" for n in range(size) for name, x in steps.items()]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(rows), encoding="utf-8")
    return Path(path)


def write_pictures(folder, count=4, classes=("circle", "star")):
    """Write a folder of the sample's kind of picture for each class, under any names."""
    for name, shape in zip(classes, shapes.CLASSES, strict=False):
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            drawn = shapes.draw(name if name in shapes.CLASSES else shape, str(folder), number)
            drawn.save(Path(folder, name, f"{number}.png"))
    return Path(folder)
