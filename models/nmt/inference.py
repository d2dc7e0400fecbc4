"""The part of a translator that scores, predicts and exports."""

import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from leyden.errors import CannotExport, require
from leyden.exhibits import Exhibit
from leyden.models.nmt import exhibits, exporting
from leyden.models.nmt.directions import TrainedDirections
from leyden.models.nmt.evaluation import Evaluation
from leyden.models.nmt.long_lines import Cutter
from leyden.models.nmt.network import Network
from leyden.models.nmt.phrase_based import PhraseBased, PhraseTranslator
from leyden.models.nmt.translate import Lengths, SearchSettings, TextTranslator, mishaps
from leyden.nn.modes import evaluating
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.nmt import marks
from leyden.tasks.nmt.batches import Direction, HasParallelText, TextPairs, TextRoute
from leyden.tasks.nmt.protection import Copying, copying_of
from leyden.tasks.nmt.subwords import Subwords
from leyden.training.module import TaskModule

log = logging.getLogger(__name__)


class TranslatorInference(TaskModule[Network]):
    """`TranslatorBase` sets these attributes, and describes the settings."""

    prompt = "Type a line to translate."
    subwords: Subwords
    marks: list[str]
    banned: dict[str, list[int]]
    directions: TrainedDirections
    phrase_based: PhraseBased
    source: str | None
    target: str | None
    piece_length: int | None
    search: SearchSettings
    evaluation: Evaluation

    def __init__(self) -> None:
        super().__init__()
        self._exhibits: list[Exhibit] = []
        self._copying: dict[Direction, Copying | None] = {}

    def on_validation_epoch_start(self) -> None:
        self.evaluation = Evaluation(self.evaluation.tokenizer)
        if self._holds_contest:
            self.learn_phrases()

    def validation_step(
        self, batch: TextPairs | TextRoute, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        langs = batch.route if isinstance(batch, TextRoute) else batch.direction
        if self.source not in (None, langs[0]) or self.target not in (None, *langs[1:]):
            return
        if isinstance(batch, TextRoute):  # a pivot's first hop may well be zero-shot
            hops = (self._translator(Direction(*pair)) for pair in pairwise(langs))
            self.evaluation.add_route(batch, *hops)
        else:
            if not self.is_fitting:
                self.directions.choose(*batch.direction)  # refuses what was never trained
            if self._holds_contest and (rival := self.phrase_based.learnt.get(batch.direction)):
                self.evaluation.add(batch, self._translator(batch.direction))
                self.evaluation.add_rival(batch, rival)
            else:
                self.evaluation.add(batch, self._chosen(batch.direction))

    def on_validation_epoch_end(self) -> None:
        scores = self.evaluation.scores()
        self.phrase_based.wins |= self.evaluation.phrases_win
        # Now, while the network is whole and has the averaged weights.
        if self.trainer.is_global_zero and not self.trainer.sanity_checking:
            self._exhibits = exhibits.of_pass(self.evaluation.first_lines, self._translator)
        require(scores, "--model.source and --model.target match none of --data.directions.")
        self.log_scores(scores)

    def score_protocol(self) -> dict[str, str]:
        """Return the decoding settings, line counts and sacrebleu signatures of the last pass."""
        return self.evaluation.protocol

    def comparisons(self) -> list[Comparison]:
        """Return the last pass's scores beside those of copying and of unrelated sentences."""
        return self.evaluation.comparisons()

    def scored_items(self) -> list[Items]:
        """Return the last pass's lines, with their counts for BLEU and chrF."""
        return self.evaluation.scored_items()

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the first few translations of the last pass."""
        return self.evaluation.samples

    def exhibits(self) -> list[Exhibit]:
        """Return a few translations of the last pass, and any attention maps."""
        return self._exhibits

    def on_predict_start(self) -> None:
        self.directions.choose(self.source, self.target)  # fail before any input is read
        super().on_predict_start()

    def predict_step(self, batch: list[str]) -> list[Any]:
        return self.predict(batch)

    def predict(
        self, inputs: Iterable[str], source: str | None = None, target: str | None = None
    ) -> list[Any]:
        """Translate lines of text.

        Args:
            inputs: The lines.
            source: With `target`, replaces the model's direction for this call.
            target: With `source`, replaces the model's direction for this call.

        Returns:
            A string per line; if `n_best` is above 1, a dict with the line as `source` and its
            `translations`, each with `text` and `score`.
        """
        lines = [inputs] if isinstance(inputs, str) else list(inputs)
        wanted = (source, target) if source or target else (self.source, self.target)
        plain = [marks.undo(line, self.marks) for line in lines]
        with evaluating(self):
            traced = self._chosen(self.directions.choose(*wanted)).traced(plain)
        found = [translations for translations, _ in traced]
        if went_wrong := mishaps([trace for _, trace in traced]):
            log.warning("%s.", went_wrong)
        if self.search.n_best == 1:
            return [translations[0].text for translations in found]
        return [
            {"source": line, "translations": [each._asdict() for each in translations]}
            for line, translations in zip(lines, found, strict=True)
        ]

    def prediction_rows(self, given: str, output: Any) -> list[dict[str, str | float | None]]:
        """Return a row for a line, or one for each of its `n_best` translations."""
        if isinstance(output, str):
            return [{"source": given, "translation": output}]
        return [
            {"source": given, "rank": rank, "translation": each["text"], "score": each["score"]}
            for rank, each in enumerate(output["translations"], 1)
        ]

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    def export(self, folder: Path, format: str) -> None:
        """Write a CTranslate2 model of each trained direction that `source` and `target` allow."""
        if "copy_length" in self.hparams["vocabs"]:
            raise CannotExport(
                "The model copies words through placeholders, which only Leyden does."
            )
        if self.phrase_based.system == "pbsmt":
            raise CannotExport("CTranslate2 cannot run a phrase-based translator.")
        asked = [self.directions.choose(self.source, self.target)]
        for each in asked if self.source or self.target else self.directions.trained() or asked:
            if self.phrase_based.chosen(each):
                log.warning("CTranslate2 gets the network for %s, though phrases did better.", each)
            copying = self.copying(each)
            banned = [*self.banned[each.target], *(copying.ids if copying else ())]
            path = folder / format / str(each)
            exporting.write_ctranslate2(path, self.network, self.subwords, each, banned)

    def copying(self, direction: Direction) -> Copying | None:
        """Return what hides the words that a direction copies."""
        if direction not in self._copying:
            self._copying[direction] = copying_of(self.hparams["vocabs"], self.subwords, direction)
        return self._copying[direction]

    def learn_phrases(self) -> None:
        """Learn the phrase-based translators from the training pairs, once in a run."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        texts = data.parallel_texts() if isinstance(data, HasParallelText) else ()
        self.phrase_based.learn(texts, self.hparams["vocabs"])

    @property
    def _holds_contest(self) -> bool:
        """Only training chooses a system, so test data never does."""
        is_auto = self.phrase_based.system == "auto"
        return is_auto and self.is_fitting and not self.trainer.sanity_checking

    def _chosen(self, direction: Direction) -> TextTranslator | PhraseTranslator:
        phrases = self.phrase_based.chosen(direction)
        require(
            phrases is None or (self.search.n_best == 1 and self.search.temperature is None),
            "The phrase-based translator gives one translation, and draws no samples. "
            "--model.n_best and --model.temperature need a network and --model.system neural.",
        )
        return phrases or self._translator(direction)

    def _translator(self, direction: Direction) -> TextTranslator:
        vocabs, lang = self.hparams["vocabs"], direction.source
        sentences = int(vocabs.get(f"sentences/{lang}", 1))
        longest = self.piece_length or self.directions.piece_length(lang)
        cutter = Cutter(self.subwords, lang, sentences, longest, self.copying(direction))
        lengths = Lengths(*map(float, vocabs.get(f"lengths/{direction}", "").split()))
        banned = self.banned[direction.target]
        return TextTranslator(self.whole_network, direction, self.search, cutter, banned, lengths)
