"""The image classification task."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import ranks, settings
from leyden.config.schedule import Decay
from leyden.errors import require
from leyden.exhibits import Exhibit
from leyden.models.image import analysis, checks, exhibits, exporting, metrics, surgery
from leyden.models.image.evaluation import Evaluation, Results
from leyden.models.image.learning_rates import ScheduleConfig, parameter_groups
from leyden.models.image.network import DEPTH, WIDTHS, Init, Network, NetworkConfig, logits_of
from leyden.models.image.predicting import Picture, Predictor
from leyden.models.image.pretrained import PretrainedWeights
from leyden.nn.modes import evaluating
from leyden.optim.spec import OptimizerSpec
from leyden.protocols import Comparison
from leyden.tasks.image import pictures
from leyden.tasks.image.batches import Batch, EvaluationBatch, class_names, commonest_classes
from leyden.tasks.image.pictures import Framing
from leyden.training import clock, replicas, sharding
from leyden.training.module import StepOutput, TaskModule
from leyden.training.objectives import Objective, Term


class ImageClassifier(TaskModule[nn.Module]):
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
    evaluates_unsharded = False  # every rank calls the network equally often
    history_unit = "pictures"
    history_accuracies: Sequence[str] = ("top1", "top5")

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
        per_class: bool = False,
        analysis_dir: Path | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        settings.make_plain(self.hparams)
        self.classes, self.framing = class_names(vocabs), Framing.parse(vocabs["framing"])
        self.label_smoothing, self.flip_average, self.top_k = label_smoothing, flip_average, top_k
        self.spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        self.schedule_config = ScheduleConfig(warmup, lr_decay, milestones, milestone_factor)
        checks.require_valid(self.hparams, self.spec)

        self.network_config = NetworkConfig.of(self.hparams)
        self.network = self.build_network()
        self._pretrained: PretrainedWeights | None = None
        if self.network_config.pretrained:
            file = None if weights_file is None else Path(weights_file).expanduser()
            self._pretrained = PretrainedWeights(self.network, self.network_config, file)
        self._evaluation = Evaluation(self.classes)
        self._results: Results | None = None

    def build_network(self) -> nn.Module:
        """Return any module from pixels to logits.

        It gets [pictures, 3, size, size] floats from 0 to 255, and returns [pictures, classes].
        """
        return Network(self.network_config)

    def forward(self, pixels: Tensor) -> Tensor:
        return logits_of(self.network, pixels)

    def training_step(self, batch: Batch) -> StepOutput:
        cross_entropy = Term("cross_entropy", self.cross_entropy_loss, per=_size, logged=False)
        return self.minimize(
            Objective(
                batch,
                lambda batch: self(batch.pixels),
                [cross_entropy, *self.added_terms()],
                size=_size(batch),
                counts={"samples": _size(batch)},
                measure=lambda batch, logits: metrics.accuracies(logits, batch.labels),
            )
        )

    def cross_entropy_loss(self, batch: Batch, logits: Tensor) -> Tensor:
        """Softmax cross-entropy with label smoothing (Szegedy et al. 2016), summed over pictures.

        After mixup (Zhang et al. 2018) or CutMix (Yun et al. 2019) the targets are soft labels.
        """
        targets = batch.labels if batch.soft_labels is None else batch.soft_labels
        smoothing = self.label_smoothing
        return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing).sum()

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
        fixed = {x: mine[x] for x in ("classes", "patch_moments")} if stage == "fit" else mine
        self.hparams["vocabs"] = vocabs = {**mine, **theirs, **fixed}
        self.framing = Framing.parse(vocabs["framing"])
        if any(theirs[name] != vocabs[name] for name in ("classes", "framing")):
            data.vocabs = vocabs

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._pretrained = None
        checks.require_same_network(self.hparams, checkpoint.get("hyper_parameters", {}))

    def on_fit_start(self) -> None:
        require(
            self.hparams["analysis_dir"] is None,
            "--model.analysis_dir is for validate and test. A fit's tables go in its run folder.",
        )
        if self._pretrained is not None:
            weights = {f"network.{name}": x for name, x in self._pretrained.weights().items()}
            self.trainer.strategy.load_model_state_dict({"state_dict": weights}, strict=False)
            self._pretrained = None

    def on_train_start(self) -> None:
        scale = replicas.place(self.trainer).replicas if self.hparams["scale_lr"] else 1
        self.updates.rate = self.schedule_config.schedule(
            clock.steps_per_epoch(self.trainer), scale
        )

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        micro_batches = getattr(self.trainer.strategy, "micro_batches", 1)
        checks.require_batch_statistics(self.network, _size(batch) / micro_batches)

    def on_validation_epoch_start(self) -> None:
        self._evaluation = Evaluation(self.classes, commonest_classes(self.hparams["vocabs"]))
        is_a_runs_own = self.is_fitting and (self.global_step or self.trainer.ckpt_path)
        if not is_a_runs_own and (folder := self._analysis_dir()):
            analysis.require_free(
                folder, "--run_dir" if self.is_fitting else "--model.analysis_dir"
            )

    def validation_step(self, batch: EvaluationBatch) -> None:
        # A rank that has run short must still call a sharded network, and not all take no picture.
        blank = batch.pixels.new_zeros(1, *batch.pixels.shape[1:])
        logits = logits_of(self.network, batch.pixels if batch.names else blank, self.flip_average)
        if batch.names and replicas.place(self.trainer).leads:
            self._evaluation.add(batch, logits)
            self._evaluation.keep_thumbnails(batch)

    def on_validation_epoch_end(self) -> None:
        sharding.reshard(self)
        self._results = results = self._evaluation.finish()
        by_class = results.by_class() if self.hparams["per_class"] else {}
        self.log_scores(results.means() | results.baseline() | by_class)
        folder = self._analysis_dir()
        if folder and self.trainer.is_global_zero and not self.trainer.sanity_checking:
            analysis.write(folder, results)

    def validation_history(self) -> dict[str, Any]:
        """Return the last pass's scores and times, as a whole and batch by batch."""
        return self._results.history() if self._results else {}

    def comparisons(self) -> list[Comparison]:
        """Return the last pass's top-1 beside that of the commonest training class."""
        return self._results.comparisons() if self._results else []

    def score_protocol(self) -> dict[str, str]:
        """Return how many pictures the last pass scored, and how it saw them."""
        count, size = self._results.pairs.total() if self._results else 0, self.framing.size
        views = "averaged with their mirror images" if self.flip_average else "one view of each"
        return {
            "pictures": f"{count:,} of {size}x{size} pixels, {views}; {len(self.classes)} classes"
        }

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the last pass's worst mistakes."""
        return self._results.samples() if self._results else []

    def exhibits(self) -> list[Exhibit]:
        """Return the last pass's confusion matrix, and the pictures of its worst mistakes."""
        return exhibits.of_pass(self._results) if self._results else []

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

    def prediction_rows(
        self, given: Picture, output: dict[str, Any]
    ) -> list[dict[str, str | float | None]]:
        """Return one row: the path, `label` and `probability`, then `label_2` and so on."""
        row = {"path": output["path"]}
        for rank in range(min(self.top_k, len(self.classes))):
            top, ending = output["top"][rank : rank + 1], f"_{rank + 1}" if rank else ""
            row |= {x + ending: top[0][x] if top else None for x in ("label", "probability")}
        return [{**row, "error": output.get("error")}]

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    def export(self, folder: Path, format: str) -> None:
        """Write the model for ONNX Runtime."""
        exporting.write_onnx(folder, self.network, self.framing, self.classes, self.flip_average)

    def _predicted(self, inputs: list[Picture], most: int = 0) -> list[dict[str, Any]]:
        how = (self.framing, self.classes, self.top_k, self.flip_average)
        with evaluating(self):
            return Predictor(self.network, *how).outputs(inputs, most)

    def _analysis_dir(self) -> Path | None:
        """A run keeps its latest validation's tables in its own folder."""
        folder = self.trainer.default_root_dir if self.is_fitting else self.hparams["analysis_dir"]
        return None if folder is None else Path(folder)


def _size(batch: Batch) -> int:
    return len(batch.labels)
