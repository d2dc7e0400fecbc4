"""What a task may offer to the shared commands. Each part is optional; none needs inheriting."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from torch import Tensor, nn

from leyden.exhibits import Exhibit
from leyden.statistics.items import Items


@dataclass
class Findings:
    """What `check` prints: a table with a row per split, then problems that do not stop a run."""

    rows: list[dict[str, str | int]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@runtime_checkable
class Checks(Protocol):
    """A datamodule that `check` can question."""

    def check(self) -> Findings:
        """Read every split, raising `UserError` for what would stop a run."""


@runtime_checkable
class HasChecksums(Protocol):
    """A datamodule whose files are recorded in `summary.json` and compared on resuming."""

    def checksums(self) -> dict[str, str]:
        """Map the role of each file that training reads, such as `train.en`, to its SHA-256."""


@runtime_checkable
class GrowsVocabs(Protocol):
    """A datamodule whose data may, under `--init_from`, hold names that the checkpoint lacks."""

    def grown_vocabs(self, vocabs: dict[str, Any]) -> dict[str, Any]:
        """Return the checkpoint's vocabularies with whatever the training data adds to them."""


@runtime_checkable
class GrowsWeights(Protocol):
    """A module that can start from the weights of one with smaller vocabularies."""

    def grown_weights(
        self, weights: dict[str, Tensor], vocabs: dict[str, Any]
    ) -> dict[str, Tensor]:
        """Return a state dict of this module's sizes, given a checkpoint's and its vocabularies."""


@runtime_checkable
class Prepares(Protocol):
    """A module with long work to do in `on_fit_start`, which `check` only estimates."""

    def skip_preparation(self) -> float:
        """Leave that work out of the fit that is starting, and return the seconds it would take."""


@runtime_checkable
class ReadsInputs(Protocol):
    """A datamodule that can read `predict`'s input."""

    def read_inputs(self, source: str) -> Iterator[Any]:
        """Yield picklable inputs from a path, or from standard input for `-`."""


@runtime_checkable
class Predicts(Protocol):
    """A module that `predict` and `leyden.load` can run."""

    def predict(self, inputs: Iterable[Any]) -> list[Any]:
        """Return one output per input: a string, or anything that JSON can hold.

        A dict with an `error` stands for an input that could not be answered. If it also has
        `partial`, the text of as much as could be, `predict` writes that in its place.
        """


@runtime_checkable
class Exports(Protocol):
    """A module that `export` can write for use elsewhere."""

    def export_formats(self) -> Sequence[str]:
        """Return the names that `--format` takes. Without it, all of them are written."""

    def export(self, folder: Path, format: str) -> None:
        """Write one format's files into a folder."""


@runtime_checkable
class ExplainsScores(Protocol):
    """A module that has more to show of its latest evaluation than numbers."""

    def score_protocol(self) -> dict[str, str]:
        """Say how the scores were computed: signatures, decoding settings and the like."""

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return a few examples, each as labelled lines."""


@dataclass(frozen=True)
class Comparison:
    """A score beside that of an answer which takes no learning.

    Attributes:
        metric: Its name without the split, such as `mrr`.
        answer: The trivial answer, to follow "no better than", as in `copying the source`.
        standard_error: That of the difference between the two scores, over the scored examples.
        reason: What to say if it is lost, in place of the figures.
    """

    metric: str
    answer: str
    score: float
    baseline: float
    standard_error: float = 0.0
    higher_is_better: bool = True
    reason: str = ""


@runtime_checkable
class HasBaselines(Protocol):
    """A module whose run gets the verdict `ok` only if it clearly wins all its comparisons."""

    def comparisons(self) -> list[Comparison]:
        """Return those of the latest evaluation, the same on every rank."""


@runtime_checkable
class ScoresItems(Protocol):
    """A module whose test scores get intervals, and paired tests against other runs."""

    def scored_items(self) -> list[Items]:
        """Return all the items of the test that has just ended. Every rank is asked.

        There is one entry for each kind of item, such as triples and true or false facts.
        """


@runtime_checkable
class QualifiesScores(Protocol):
    """A datamodule with something to say beside the scores, such as overlap with training."""

    def score_notes(self, split: str) -> dict[str, str]:
        """Return labelled remarks on `val` or `test`. It is asked after every evaluation."""


@runtime_checkable
class Tabulates(Protocol):
    """A module that lays out its own predictions, for an `--output` that ends in .csv or .tsv."""

    def prediction_rows(self, given: Any, output: Any) -> list[dict[str, str | float | None]]:
        """Return the rows for one input and its output. Every row has the same columns."""


@runtime_checkable
class Exhibits(Protocol):
    """A module with things to look at, for the run's report and for W&B."""

    def exhibits(self) -> list[Exhibit]:
        """Return what the latest evaluation showed. Only rank 0 is asked."""


@runtime_checkable
class KeepsHistory(Protocol):
    """A module for which `fit` writes `history.json`.

    Its `training_step` returns `loss`, `means`, and `counts` with `samples`, as `minimize` does.

    Attributes:
        history_unit: What the file calls the samples, such as `pictures`.
        history_accuracies: Which of the `means` it keeps. Each is a fraction of the samples.
    """

    history_unit: str
    history_accuracies: Sequence[str]

    def validation_history(self) -> dict[str, Any]:
        """Return what the file is to hold of the latest validation, in values that suit JSON."""


@runtime_checkable
class Compiles(Protocol):
    """A module that chooses what `--trainer.compile` compiles; by default, all its children."""

    def compiled_parts(self) -> Sequence[nn.Module]:
        """Return the modules whose `forward` is to be compiled."""


@runtime_checkable
class Streams(Protocol):
    """A datamodule whose training loader never ends, and continues from the trainer's step."""

    def batches_per_epoch(self) -> int:
        """Return the number of batches, over all ranks, that covers the training data once."""


@dataclass(frozen=True)
class StepEnd:
    """Passed to a callback's `on_step_end`, once a batch and any validation after it are done.

    Attributes:
        validated: Validation ran after this batch.
        settled: No gradient or batch awaits an update, so a checkpoint resumes exactly.
        interrupted: A signal is about to end the job.
    """

    validated: bool
    settled: bool
    interrupted: bool
