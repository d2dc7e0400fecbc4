"""The half of `DependencyParser` that validates, tests and predicts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from leyden.exhibits import Exhibit
from leyden.models.parser.decoding import Decoder
from leyden.models.parser.evaluation import Evaluation, Results
from leyden.models.parser.network import Network
from leyden.models.parser.predicting import Output, Predictor
from leyden.models.parser.reading import Input, InputReader
from leyden.nn.modes import evaluating
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.parser.end_marks import EndMarkSegmenter
from leyden.tasks.parser.excerpts import Excerpt
from leyden.tasks.parser.segmenter import Segmenter
from leyden.tasks.parser.transitions import Array
from leyden.training.module import TaskModule


class ParserInference(TaskModule[Network]):
    """Decodes with the trained network. `DependencyParser` describes the settings."""

    prompt = "Type some text to parse."

    def __init__(self) -> None:
        super().__init__()
        self._evaluation: Evaluation | None = None
        self._results = Results({}, {}, [], [], [])
        # While fitting over a frozen text encoder, its vectors for the validation sentences.
        self._encoded: dict[tuple[tuple[str, ...], ...], Array] | None = None

    @property
    def is_global(self) -> bool:
        return self.hparams["normalisation"] == "global"

    @cached_property
    def segmenter(self) -> Segmenter | EndMarkSegmenter:
        return Segmenter.of(self.hparams["vocabs"])

    def decoder(self) -> Decoder:
        given = self.hparams
        raw = given["path_scores"] == "raw" or (given["path_scores"] == "auto" and self.is_global)
        beam_size, head_weight = given["beam_size"], given["head_weight"]
        return Decoder(self.whole_network, beam_size, not raw, head_weight, given["decode_words"])

    def on_validation_epoch_start(self) -> None:
        self._evaluation = Evaluation(
            replace(self.decoder(), encoded=self._encoded),
            self.hparams["skip_punctuation"],
            self.hparams["max_sentence_length"],
        )

    def validation_step(self, batch: list[Excerpt]) -> None:
        assert self._evaluation is not None
        self._evaluation.add(batch)

    def on_validation_epoch_end(self) -> None:
        assert self._evaluation is not None
        self._results = self._evaluation.finish()
        if not self.trainer.testing:
            self._evaluation = None  # it may hold an unsharded copy of the network
        self.log_scores(self._results.scores)

    def score_protocol(self) -> dict[str, str]:
        """Return how the last pass decoded and counted."""
        return self._results.protocol

    def scored_items(self) -> list[Items]:
        """Return the test's sentences, with their counts of right words."""
        return self._evaluation.scored_items() if self._evaluation else []

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the tags and arcs of the last pass's first sentences."""
        return self._results.samples

    def exhibits(self) -> list[Exhibit]:
        """Return the last pass's first trees, and its precision and recall for each relation."""
        return self._results.exhibits

    def comparisons(self) -> list[Comparison]:
        """Return the last pass's attachment scores beside those of attaching to a neighbour."""
        return self._results.comparisons

    def predict_step(self, batch: list[Input]) -> list[Output]:
        return self.predict(batch)

    def predict(self, inputs: Iterable[Input]) -> list[Output]:
        """Parse inputs, each of which is plain text, a list of tokens, or CoNLL-U.

        Returns:
            For each, its sentences in CoNLL-U, less the blank line that ends the last. If one
            is too long to parse, a dict instead, with the `error` and that text as `partial`.
        """
        with evaluating(self):
            return self._predictor().outputs([inputs] if isinstance(inputs, str) else inputs)

    def prediction_rows(self, given: Input, output: Output) -> list[dict[str, str | float | None]]:
        """Return a row for each word, with its sentence and its columns."""
        return self._predictor().table(given, output)

    def _predictor(self) -> Predictor:
        decoder, given = self.decoder(), self.hparams
        reader = InputReader(
            self.segmenter, decoder.network.config.columns, given["split_sentences"]
        )
        names = ("n_best", "output_format", "max_sentence_length")
        return Predictor(decoder, reader, *(given[x] for x in names))
