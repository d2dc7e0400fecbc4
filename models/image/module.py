"""The image classification task."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torch.optim import Optimizer

from leyden import ranks, settings
from leyden.config.schedule import Decay
from leyden.errors import require
from leyden.exhibits import Exhibit
from leyden.models.image import analysis, exhibits, exporting, history, metrics, rates, surgery
from leyden.models.image.evaluation import Evaluation, Scored
from leyden.models.image.network import Design, Init, Network
from leyden.models.image.predicting import Picture, Predicting
from leyden.models.image.starting import Start
from leyden.nn.modes import evaluating
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.image import pictures
from leyden.tasks.image.batches import Pictures, ScoredPictures, class_names
from leyden.tasks.image.pictures import Framing
from leyden.training import clock, pipeline, replicas, sharding
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)
_WIDTHS, _DEPTH = (32, 64, 128), 2


class ImageClassifier(pl.LightningModule):
    """Gives a picture one of some classes, with a network that is new or pretrained.

    Args:
        vocabs: The classes, the pictures' framing and their statistics, from the datamodule.
        network: whitened; cifar_resnet20, or another of 6n + 2 layers; any of timm's, such as
            resnet18.a1_in1k; or any of torchvision's, such as torchvision/resnet50.
        pretrained: Start from the network's published weights, under a new head.
        weights_file: Start from these instead: safetensors, a state dict or a Leyden checkpoint.
        small_stem: Replace the first convolution by a 3x3 one of stride 1, and drop its pooling.
        freeze: Layers that do not train, by name; `body` is all but the head and a new stem.
        init: How new weights are drawn: the network's own way, or Xavier-uniform.
        widths: The channels of each block of the whitened network.
        depth: Convolutions in each of those blocks.
        mean: Of red, green and blue, from 0 to 1. By default, what the weights were trained
            with, or else the training pictures'.
        std: Their standard deviations, likewise.
        channels_last: Keep the channels last in memory, which is usually faster.
        label_smoothing: The share of each target that is spread over all classes.
        optimizer: A name and its settings, such as `sgd,momentum=0.9`.
        lr: The peak learning rate.
        filter_lr: Another for hidden convolutions and matrices, which are what muon works on.
        head_lr: Another for the head.
        scale_lr: Multiply the rates by the number of batches that are trained on at once.
        warmup: Length of their linear rise: in steps, a share like `5%`, or like `5 epochs`.
        lr_decay: How they fall after that.
        milestones: Points, written like `warmup`, at each of which they drop.
        milestone_factor: What a drop multiplies them by.
        flip_average: In scoring and prediction, average each picture with its mirror image.
        top_k: Classes that `predict` gives for a picture.
        per_class: Also log each class's precision, recall and F1.
        analysis_dir: `validate` and `test` write confusion.csv and classes.csv there.
    """

    prompt = "Type a picture's path."

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        network: str = "whitened",
        pretrained: bool = False,
        weights_file: Path | None = None,
        small_stem: bool = False,
        freeze: str | tuple[str, ...] = (),
        init: Init = "own",
        widths: tuple[int, ...] = _WIDTHS,
        depth: int = _DEPTH,
        mean: tuple[float, float, float] | None = None,
        std: tuple[float, float, float] | None = None,
        channels_last: bool = True,
        label_smoothing: float = 0.0,
        optimizer: str = "adamw",
        lr: float = 0.001,
        filter_lr: float | None = None,
        head_lr: float | None = None,
        scale_lr: bool = False,
        warmup: int | str = "5%",
        lr_decay: Decay = "linear",
        milestones: tuple[int | str, ...] = (),
        milestone_factor: float = 0.1,
        flip_average: bool = False,
        top_k: int = 5,
        per_class: bool = False,
        analysis_dir: Path | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        settings.make_plain(self.hparams)
        _check_ranges(self.hparams)
        self.classes, self.framing = class_names(vocabs), Framing.parse(vocabs["framing"])
        design = Design(
            name=network,
            classes=len(self.classes),
            size=self.framing.size,
            patch_moments=vocabs["patch_moments"],
            widths=widths,
            depth=depth,
            small_stem=small_stem,
            init=init,
            freeze=tuple(freeze.replace(",", " ").split()) if isinstance(freeze, str) else freeze,
            mean=mean,
            std=std,
            channels_last=channels_last,
            borrowed=pretrained or weights_file is not None,
        )
        self.network = Network(design)
        if network != "whitened" and (tuple(widths), depth) != (_WIDTHS, _DEPTH):
            log.warning("--model.widths and depth go unused: they shape only the whitened network.")
        file = None if weights_file is None else Path(weights_file).expanduser()
        self._start = Start(self.network, design, file) if design.borrowed else None

        self.automatic_optimization = False
        self.label_smoothing = label_smoothing
        self.spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        require(
            not self.spec.keeps_own_rate or not (filter_lr or head_lr or milestones or scale_lr),
            f"--model.optimizer {optimizer} sets one rate by itself. Leave out --model.filter_lr, "
            "head_lr, milestones and scale_lr.",
        )
        self.plan = rates.Plan(warmup, lr_decay, milestones, milestone_factor)
        self.updates, self.history = ManualUpdates(), history.History()

        self.flip_average, self.top_k = flip_average, top_k
        self._evaluation = Evaluation(self.classes)
        self._scored: Scored | None = None

    def forward(self, pixels: Tensor) -> Tensor:
        """Score [pictures, 3, size, size] values from 0 to 255: [pictures, classes]."""
        return self.network(pixels)

    def setup(self, stage: str) -> None:
        """From Python, a datamodule may have numbered the classes in its own way."""
        mine, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        theirs: Any = getattr(data, "vocabs", mine)
        require(
            replace(Framing.parse(theirs["framing"]), max_pixels=self.framing.max_pixels)
            == self.framing,
            f"Give the data the model's size, {self.framing.size}, and crop, {self.framing.crop}.",
        )
        if theirs["classes"] != mine["classes"]:
            data.vocabs = mine
        if stage == "fit":
            self.history = history.History()

    def configure_model(self) -> None:
        sharding.shard(self, self.network, list(surgery.blocks_of(self.network.layers)))

    def pipeline_network(self) -> tuple[Network, Tensor]:
        """Return what a pipeline cuts into stages, and a picture to trace it with."""
        size = self.framing.size
        return self.network, torch.linspace(0, 255, 3 * size * size).view(1, 3, size, size)

    def configure_optimizers(self) -> Optimizer:
        given = (self.hparams["head_lr"], self.hparams["filter_lr"])
        return self.spec.build_groups(rates.groups(self.network.layers, *given))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history.state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._start = None
        for name in ("network", "small_stem", "mean", "std"):  # which shapes need not give away
            own = self.hparams[name]
            # As text, since a sequence may come back as a list or as a tuple.
            saved = json.dumps(checkpoint.get("hyper_parameters", {}).get(name, own))
            needed = f"The checkpoint's weights need --model.{name} {saved}."
            require(saved == json.dumps(own), needed)
        if self._trainer is not None and self.trainer.state.fn == "fit":  # not in fine-tuning
            self.history.restore(checkpoint["history"])

    def on_fit_start(self) -> None:
        history.require_free(Path(self.trainer.default_root_dir))
        require(
            self.hparams["analysis_dir"] is None,
            "--model.analysis_dir is for validate and test. A fit's tables go in its run folder.",
        )
        self.train()  # `leyden.load` gives a model that is ready to predict
        if self._start is not None:
            weights = {f"network.{name}": x for name, x in self._start.weights().items()}
            self.trainer.strategy.load_model_state_dict({"state_dict": weights}, strict=False)
            self._start = None

    def on_train_start(self) -> None:
        scale = replicas.place(self.trainer).replicas if self.hparams["scale_lr"] else 1
        self.updates.rate = self.plan.schedule(self._per_epoch(), scale)
        self.history.restart_clock()

    def training_step(self, batch: Pictures) -> dict[str, Any]:
        window, trainer = self.updates.window(self, batch), self.trainer
        parts = getattr(trainer.strategy, "micro_batches", 1)
        require(
            len(batch.labels) > parts or not self.network.needs_two_pictures,
            "At this --data.size, batch norm needs two pictures at once. Raise --data.batch_size.",
        )
        total, tallies = sum(len(each.labels) for each in window), []

        def share(scores: Tensor, targets: Tensor) -> Tensor:
            return self._losses(scores, targets).sum() / total

        def loss(each: Pictures) -> Tensor:
            targets = each.labels if each.mixture is None else each.mixture
            scores = pipeline.outputs_to_train(self, self.network, each.pixels, targets, share)
            losses = self._losses(scores, targets)
            tallies.append(metrics.tally(scores.detach(), each.labels, losses.detach()))
            return losses.sum() / total

        result: dict[str, Any] = {"counts": {"samples": len(batch.labels)}, "means": {}}
        if window:
            result["loss"] = self.updates.step(self, [partial(loss, each) for each in window])
            tally = torch.stack(tallies).sum(0)
            if replicas.place(trainer).leads:
                self.history.add_tally(tally)
            result["means"] = {"top1": tally[2] / total, "top5": tally[3] / total}
        step = clock.current_step(trainer) + 1
        times = self.history.end_step(step, self._per_epoch())
        result["means"] |= {name: torch.tensor(seconds) for name, seconds in times.items()}
        if "epoch_seconds" in times:
            self._write_history(step)
        return result

    def on_train_end(self) -> None:
        self._write_history(self.trainer.global_step)
        if (seconds := self.history.mean_epoch_seconds()) is not None:
            log.info("An epoch took %.1f s on average, leaving out the first.", seconds)

    def on_validation_epoch_start(self) -> None:
        self._evaluation = Evaluation(self.classes)
        if folder := self._analysis_dir():
            analysis.require_free(folder)

    def validation_step(self, batch: ScoredPictures) -> None:
        # A rank that has run short must still call a sharded network, and not all take no picture.
        blank = batch.pixels.new_zeros(1, *batch.pixels.shape[1:])
        scores = self.network.averaged(batch.pixels if batch.names else blank, self.flip_average)
        if batch.names and replicas.place(self.trainer).leads:
            self._evaluation.add(batch, scores)
            self._evaluation.keep_thumbnails(batch)

    def on_validation_epoch_end(self) -> None:
        sharding.reshard(self)
        trainer, scored = self.trainer, self._evaluation.finish()
        self._scored = scored
        scores = scored.means() | (scored.by_class() if self.hparams["per_class"] else {})
        split = "test" if trainer.testing else "val"
        # Every rank has computed the same scores. A mean of them would be rounded.
        self.log_dict(
            {f"{split}/{k}": x for k, x in scores.items()}, sync_dist=True, reduce_fx="max"
        )
        if trainer.sanity_checking:
            return
        if (folder := self._analysis_dir()) and trainer.is_global_zero:
            analysis.write(folder, scored)
        if trainer.state.fn == "fit":
            self.history.add_validation(trainer.global_step, self._per_epoch(), scored)
            self._write_history(trainer.global_step)
            self.history.restart_clock()

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: ScoredPictures) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def score_protocol(self) -> dict[str, str]:
        """Return how many pictures the last pass scored, and how it saw them."""
        count, size = self._scored.pairs.total() if self._scored else 0, self.framing.size
        views = "averaged with their mirror images" if self.flip_average else "one view of each"
        return {
            "pictures": f"{count:,} of {size}x{size} pixels, {views}; {len(self.classes)} classes"
        }

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the last pass's worst mistakes."""
        return self._scored.samples() if self._scored else []

    def exhibits(self) -> list[Exhibit]:
        """Return the last pass's confusion matrix, and the pictures of its worst mistakes."""
        return exhibits.of_pass(self._scored) if self._scored else []

    def predict_step(self, batch: list[Picture]) -> list[dict[str, Any]]:
        return self._predicted(batch, max(ranks.gather(len(batch))))

    def predict(self, inputs: Picture | Iterable[Picture]) -> list[dict[str, Any]]:
        """Classify files, folders of them, or Pillow images.

        Returns:
            For each picture, its `path`, `label` and `top` classes, or else an `error`.
        """
        found: list[Picture] = []
        for each in [inputs] if isinstance(inputs, str | os.PathLike | Image.Image) else inputs:
            found += [each] if isinstance(each, Image.Image) else pictures.expanded(Path(each))
        return self._predicted(found)

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    def export(self, folder: Path, format: str) -> None:
        """Write the model for ONNX Runtime."""
        exporting.write_onnx(folder, self.network, self.framing, self.classes, self.flip_average)

    def _losses(self, scores: Tensor, targets: Tensor) -> Tensor:
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        return F.cross_entropy(
            scores, targets, reduction="none", label_smoothing=self.label_smoothing
        )

    def _predicted(self, inputs: list[Picture], most: int = 0) -> list[dict[str, Any]]:
        how = (self.framing, self.classes, self.top_k, self.flip_average)
        with evaluating(self):
            return Predicting(self.network, *how).outputs(inputs, most)

    def _per_epoch(self) -> int:
        stream = getattr(self.trainer, "steps_per_epoch", None)
        return stream or int(min(self.trainer.num_training_batches, 2**62))

    def _analysis_dir(self) -> Path | None:
        """A run keeps its latest validation's tables in its own folder."""
        fitting = self.trainer.state.fn == "fit"
        folder = self.trainer.default_root_dir if fitting else self.hparams["analysis_dir"]
        return None if folder is None else Path(folder)

    def _write_history(self, step: int) -> None:
        self.history.write(Path(self.trainer.default_root_dir), step, self._per_epoch())


def _check_ranges(given: Any) -> None:
    require(given["top_k"] >= 1, "--model.top_k must be at least 1.")
    require(0 <= given["label_smoothing"] < 1, "--model.label_smoothing must be from 0 to below 1.")
    for name in ("lr", "filter_lr", "head_lr"):
        require((given[name] or 0) >= 0, f"--model.{name} must not be negative.")
