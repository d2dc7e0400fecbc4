"""The half of `ImageClassifier` that validates, tests, predicts and exports."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from torch import nn

from leyden import ranks
from leyden.exhibits import Exhibit
from leyden.io.metric_names import BY_CLASS
from leyden.models.image import (
    analysis,
    exhibits,
    exporting,
    items,
)
from leyden.models.image.calibration import Calibration
from leyden.models.image.evaluation import Evaluation, Results
from leyden.models.image.features import Encoder
from leyden.models.image.multi_label import MultiLabelEvaluation, MultiLabelResults
from leyden.models.image.network import (
    Views,
    logits_of,
)
from leyden.models.image.predicting import Picture, Predictor
from leyden.models.image.probing import LinearProbe
from leyden.models.image.review_display import ReviewDisplay
from leyden.nn.modes import evaluating
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.image import pictures
from leyden.tasks.image.batches import (
    EvaluationBatch,
    commonest_classes,
)
from leyden.tasks.image.pictures import Framing
from leyden.training import products, replicas, sharding
from leyden.training.module import TaskModule


class ImageClassifierInference(TaskModule[nn.Module]):
    """`ImageClassifier` sets these attributes, and describes the settings."""

    prompt = "Type a picture's path."
    evaluates_unsharded = False  # every rank calls the network equally often
    classes: list[str]
    framing: Framing
    multi_label: bool
    flip_average: bool
    shift_average: bool
    top_k: int
    _probe: LinearProbe | None
    _evaluation: Evaluation | MultiLabelEvaluation

    def __init__(self) -> None:
        super().__init__()
        self.calibration = Calibration()
        self._encoder: Encoder | None = None
        self._results: Results | MultiLabelResults | None = None

    def on_validation_epoch_start(self) -> None:
        commonest, balance = commonest_classes(self.hparams["vocabs"]), self.hparams["balance"]
        self._evaluation = (
            MultiLabelEvaluation(self.classes)
            if self.multi_label
            else Evaluation(self.classes, commonest, balance)
        )
        if self._probe and self._probe.scores_from_features() and not self.shift_average:
            self._encoder = self._probe.encoder()
        is_a_runs_own = self.is_fitting and (self.global_step or self.trainer.ckpt_path)
        if not is_a_runs_own and (folder := self._analysis_dir()):
            analysis.require_free(
                folder, "--run_dir" if self.is_fitting else "--model.analysis_dir"
            )

    def validation_step(self, batch: EvaluationBatch) -> None:
        counts = batch.names and replicas.place(self.trainer).leads
        if self._encoder is not None:
            if counts:
                self._evaluation.add(batch, self._encoder.logits(batch, self.flip_average))
            return
        # A rank that has run short must still call a sharded network, and not all take no picture.
        blank = batch.pixels.new_zeros(1, *batch.pixels.shape[1:])
        logits = logits_of(self.network, batch.pixels if batch.names else blank, self._views)
        if counts:
            self._evaluation.add(batch, logits)

    def on_validation_epoch_end(self) -> None:
        sharding.reshard(self)
        self._encoder = None
        if self.is_fitting and not self.trainer.sanity_checking:
            self.calibration = self._evaluation.calibrated(self.hparams["calibrate"])
        self._results = results = self._evaluation.finish(self.calibration)
        by_class = results.by_class() if self.hparams["per_class"] else {}
        self.log_scores(results.scores() | by_class)
        folder = self._analysis_dir()
        if folder and self.trainer.is_global_zero and not self.trainer.sanity_checking:
            review = self._review_display()
            analysis.write(folder, analysis.of_pass(results) | (review.tables() if review else {}))

    def validation_history(self) -> dict[str, Any]:
        """Return the last pass's scores and times, as a whole and batch by batch."""
        return self._results.history() if self._results else {}

    def comparisons(self) -> list[Comparison]:
        """Return the last pass's main score beside that of an answer which takes no learning."""
        return self._results.comparisons() if self._results else []

    def score_protocol(self) -> dict[str, str]:
        """Return how many pictures the last pass scored, and how it saw them."""
        count, size = len(self._results) if self._results else 0, self.framing.size
        views = self._views
        found = {
            "pictures": f"{count:,} of {size}x{size} pixels, {views}; {len(self.classes)} classes"
        }
        if self._results:
            found[BY_CLASS] = exhibits.found_by_class(self._results)
        if self.is_fitting and self._probe and self._probe.review:
            found["data"] = self._probe.review.summary()
        return found

    def scored_items(self) -> list[Items]:
        """Return the test's pictures, with their classes or labels and the model's."""
        if isinstance(self._results, MultiLabelResults):
            return [items.of_labels(self._results)]
        return [items.of_classes(self._evaluation.gathered(), self.classes)]

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the last pass's worst mistakes."""
        return self._results.samples() if self._results else []

    def exhibits(self) -> list[Exhibit]:
        """Return the last pass's scores by class and worst mistakes, and any review of the data."""
        review = self._review_display()
        own = exhibits.of_pass(self._results) if self._results else []
        return own + (review.exhibits() if review else [])

    def predict_step(self, batch: list[Picture]) -> list[dict[str, Any]]:
        return self._predicted(batch, max(ranks.gather(len(batch))))

    def predict(self, inputs: Picture | Iterable[Picture]) -> list[dict[str, Any]]:
        """Classify files, folders of them, or Pillow images.

        Returns:
            For each picture, its `path`, `label` and `top` classes, or else an `error`. With
            several labels it also has `labels`, and with `embeddings` an `embedding`.
        """
        found: list[Picture] = []
        for each in [inputs] if isinstance(inputs, str | os.PathLike | Image.Image) else inputs:
            found += [each] if isinstance(each, Image.Image) else pictures.expanded(Path(each))
        return self._predicted(found)

    def prediction_rows(
        self, given: Picture, output: dict[str, Any]
    ) -> list[dict[str, str | float | None]]:
        """Return one row: the path, `label` and `probability`, then `label_2` and so on."""
        return [self._predictor().row(output)]

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    def export(self, folder: Path, format: str) -> None:
        """Write the model for ONNX Runtime."""
        exporting.write_onnx(folder, self._predictor())

    def _predicted(self, inputs: list[Picture], most: int = 0) -> list[dict[str, Any]]:
        with evaluating(self), products.in_fp32():
            return self._predictor().outputs(inputs, most)

    @property
    def _views(self) -> Views:
        return Views(self.flip_average, self.shift_average)

    def _predictor(self) -> Predictor:
        how = (self.framing, self.classes, self.top_k, self._views, self.calibration)
        return Predictor(self.network, *how, self.multi_label, self.hparams["embeddings"])

    def _review_display(self) -> ReviewDisplay | None:
        return self._probe.display() if self._probe and self.is_fitting else None

    def _analysis_dir(self) -> Path | None:
        """A run keeps its latest validation's tables in its own folder."""
        folder = self.trainer.default_root_dir if self.is_fitting else self.hparams["analysis_dir"]
        return None if folder is None else Path(folder)
