"""The image classification task: its settings, its training step and its loss terms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import Decay
from leyden.errors import require
from leyden.models.image import (
    checks,
    growing,
    likelihood,
    metrics,
    surgery,
)
from leyden.models.image.calibration import Calibration
from leyden.models.image.evaluation import Evaluation
from leyden.models.image.inference import ImageClassifierInference
from leyden.models.image.learning_rates import ScheduleConfig, parameter_groups
from leyden.models.image.network import (
    DEPTH,
    WIDTHS,
    Init,
    Network,
    NetworkConfig,
    logits_of,
)
from leyden.models.image.pretrained import PretrainedWeights
from leyden.models.image.probing import LinearProbe
from leyden.models.image.review import Review
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.image.batches import (
    Batch,
    class_counts,
    class_names,
    label_separator,
)
from leyden.tasks.image.pictures import Framing
from leyden.training import clock, replicas, sharding
from leyden.training.module import StepOutput
from leyden.training.objectives import Objective, Term


class ImageClassifier(ImageClassifierInference):
    """Gives a picture one class, or any number of labels, with a new or pretrained network.

    Args:
        vocabs: The classes, the pictures' framing and their statistics, from the datamodule.
        network: whitened; cifar_resnet20, or another of 6n + 2 layers; any of timm's, such as
            resnet18.a1_in1k; or any of torchvision's, such as torchvision/resnet50.
        pretrained: Start from the network's published weights, under a new head.
        weights_file: Start from these instead: safetensors, a state dict or a Leyden checkpoint.
        small_stem: Replace the first convolution by a 3x3 one of stride 1, and drop its pooling.
        freeze: Layers that do not train, by name; `body` is all but the head and a new stem.
        pool_patches: Give a transformer's head the patch tokens' mean and left-right moment too.
        linear_probe: Before the first step, solve for the head on the network's cached features.
        probe_penalty: That head's L2 penalty. By default, cross-validation chooses it.
        balance: Weigh pictures so that every class counts alike, however rare it is.
        calibrate: Fit a temperature for the probabilities at each validation of a run.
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
        shift_average: Likewise with two copies that are moved by a pixel.
        top_k: Classes that `predict` gives for a picture.
        embeddings: `predict` also gives the features that the head gets for each picture.
        per_class: Also log each class's precision, recall and F1.
        analysis_dir: `validate` and `test` write confusion.csv and classes.csv there.
    """

    history_unit = "pictures"
    history_accuracies: Sequence[str] = ("top1", "top5")
    training_keys = ("review",)  # which an export leaves out

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        network: str = "whitened",
        pretrained: bool = False,
        weights_file: Path | None = None,
        small_stem: bool = False,
        freeze: str | tuple[str, ...] = (),
        pool_patches: bool = False,
        linear_probe: bool = False,
        probe_penalty: float | None = None,
        balance: bool = False,
        calibrate: bool = False,
        init: Init = "own",
        widths: tuple[int, ...] = WIDTHS,
        depth: int = DEPTH,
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
        embeddings: bool = False,
        per_class: bool = False,
        analysis_dir: Path | None = None,
        shift_average: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        settings.make_plain(self.hparams)
        self.classes, self.framing = class_names(vocabs), Framing.parse(vocabs["framing"])
        self.label_smoothing, self.flip_average, self.top_k = label_smoothing, flip_average, top_k
        self.shift_average = shift_average
        self.multi_label = label_separator(vocabs) is not None
        if self.multi_label:
            self.history_accuracies = ()
        self.spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        self.schedule_config = ScheduleConfig(warmup, lr_decay, milestones, milestone_factor)
        checks.require_valid(self.hparams, self.spec)

        self.network_config = NetworkConfig.of(self.hparams)
        self.network = self.build_network()
        self._pretrained: PretrainedWeights | None = None
        if self.network_config.pretrained:
            file = None if weights_file is None else Path(weights_file).expanduser()
            self._pretrained = PretrainedWeights(self.network, self.network_config, file)
        self._probe = LinearProbe(self) if linear_probe else None
        # Fine-tuning may do worse than the solved head, which is then the best checkpoint.
        self.validates_first_step = linear_probe and "body" not in self.network_config.freeze
        self._resumes = self._skips_probe = False
        self._class_weights: Tensor | None = None
        self._evaluation = Evaluation(self.classes)

    def build_network(self) -> nn.Module:
        """Return any module from pixels to logits.

        It gets [pictures, 3, size, size] floats from 0 to 255, and returns [pictures, classes].
        """
        return Network(self.network_config)

    def forward(self, pixels: Tensor) -> Tensor:
        return logits_of(self.network, pixels)

    def training_step(self, batch: Batch) -> StepOutput:
        loss = self.binary_cross_entropy_loss if self.multi_label else self.cross_entropy_loss
        cross_entropy = Term("cross_entropy", loss, per=_size, logged=False)
        return self.minimize(
            Objective(
                batch,
                self.classify_batch,
                [cross_entropy, *self.added_terms()],
                size=_size(batch),
                counts={"samples": _size(batch)},
                measure=None if self.multi_label else _accuracies,
            )
        )

    def classify_batch(self, batch: Batch) -> Tensor:
        logits: Tensor = self(batch.pixels)
        return logits

    def cross_entropy_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        """Softmax cross-entropy with label smoothing (Szegedy et al. 2016), summed over pictures.

        After mixup (Zhang et al. 2018) or CutMix (Yun et al. 2019) the targets are soft labels.
        """
        targets = batch.labels if batch.soft_labels is None else batch.soft_labels
        smoothing = self.label_smoothing
        losses = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        if (weights := self._class_weights) is None:
            return losses.sum()
        # Each picture is weighed. torch's `weight` would draw smoothed targets to the rare classes.
        own = weights[targets] if batch.soft_labels is None else (targets * weights).sum(1)
        return (own * losses).sum()

    def binary_cross_entropy_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        """With several labels, each is a question of yes or no. Summed over them and pictures."""
        targets = batch.labels if batch.soft_labels is None else batch.soft_labels
        smoothed = targets.to(logits.dtype) * (1 - self.label_smoothing) + self.label_smoothing / 2
        return F.binary_cross_entropy_with_logits(logits, smoothed, reduction="sum")

    def build_optimizers(self) -> dict[str, Optimizer]:
        others = self.parameters_outside(self.network)
        rates = self.hparams["head_lr"], self.hparams["filter_lr"]
        return {"network": self.spec.build_groups(parameter_groups(self.network, others, *rates))}

    def configure_model(self) -> None:
        sharding.shard(self, self.network, list(surgery.blocks_of(self.network)))
        super().configure_model()

    def pipeline_network(self) -> tuple[nn.Module, Tensor]:
        """Return what a pipeline cuts into stages, and a picture to trace it with."""
        size = self.framing.size
        return self.network, torch.linspace(0, 255, 3 * size * size).view(1, 3, size, size)

    def setup(self, stage: str) -> None:
        """From Python, a datamodule may have numbered the classes in its own way.

        The model's vocabs hold, but for what a fit has found out about its own training pictures.
        """
        mine, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        theirs: Any = getattr(data, "vocabs", mine)
        checks.require_same_framing(self.framing, Framing.parse(theirs["framing"]))
        require(
            self.multi_label or not label_separator(theirs),
            "The data gives a picture several labels, and the model gives it one.",
        )
        fixed = {x: mine[x] for x in ("classes", "patch_moments")} if stage == "fit" else mine
        self.hparams["vocabs"] = vocabs = {**mine, **theirs, **fixed}
        self.framing = Framing.parse(vocabs["framing"])
        if any(theirs.get(x) != vocabs.get(x) for x in ("classes", "framing", "label_separator")):
            data.vocabs = vocabs

    def grown_weights(
        self, weights: dict[str, Tensor], vocabs: dict[str, Any]
    ) -> dict[str, Tensor]:
        """Return a checkpoint's weights, with a row in the head for each class that is new."""
        own = {
            x.removeprefix("network."): y for x, y in weights.items() if x.startswith("network.")
        }
        grown = growing.grown(self.network, own, len(class_names(vocabs)))
        return weights | {f"network.{name}": x for name, x in grown.items()}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["calibration"] = self.calibration._asdict()
        if self._probe and self._probe.review:
            checkpoint["review"] = self._probe.review._asdict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._pretrained, self._resumes = None, self.is_fitting
        checks.require_same_network(self.hparams, checkpoint.get("hyper_parameters", {}))
        self.calibration = Calibration(**checkpoint.get("calibration", {}))
        if not self.hparams["calibrate"]:
            self.calibration = self.calibration.unscaled()
        if self._probe and self._resumes and "review" in checkpoint:
            self._probe.review = Review(**checkpoint["review"])

    def on_fit_start(self) -> None:
        require(
            self.hparams["analysis_dir"] is None,
            "--model.analysis_dir is for validate and test. A fit's tables go in its run folder.",
        )
        self._load_pretrained()
        if not self._resumes:
            self.calibration = Calibration()  # any was fitted to weights that are about to change
            if self._probe and not self._skips_probe:
                self._load(self._probe.fit())
        if self._probe:
            self._probe.protect_validation()
        self._resumes = self._skips_probe = False

    def skip_preparation(self) -> float:
        """Leave the linear probe out of this fit, and return how long encoding for it takes."""
        if not self._probe or self._resumes:
            return 0
        self._skips_probe = True
        self._load_pretrained()
        return self._probe.seconds()

    def weigh_classes(self) -> None:
        """With `balance`, work out the loss's weights from the training pictures' counts."""
        if self.hparams["balance"] and (counts := class_counts(self.hparams["vocabs"])):
            self._class_weights = likelihood.balancing_weights(torch.tensor(counts)).to(self.device)

    def on_train_start(self) -> None:
        self.weigh_classes()
        scale = replicas.place(self.trainer).replicas if self.hparams["scale_lr"] else 1
        self.updates.rate = self.schedule_config.schedule(
            clock.steps_per_epoch(self.trainer), scale
        )

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        micro_batches = getattr(self.trainer.strategy, "micro_batches", 1)
        checks.require_batch_statistics(self.network, _size(batch) / micro_batches)

    def _load_pretrained(self) -> None:
        if self._pretrained is not None:
            self._load(self._pretrained.weights())
            self._pretrained = None

    def _load(self, weights: dict[str, Tensor]) -> None:
        """Change some of the network's tensors, however the strategy has divided them."""
        named = {f"network.{name}": x for name, x in weights.items()}
        self.trainer.strategy.load_model_state_dict({"state_dict": named}, strict=False)


def _accuracies(batch: Batch, logits: Tensor) -> dict[str, Tensor]:
    return metrics.accuracies(logits, batch.labels)


def _size(batch: Batch) -> int:
    return len(batch.labels)
