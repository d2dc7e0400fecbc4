"""The part of a translator that scores, predicts and exports."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

from leyden.errors import CannotExport, require
from leyden.exhibits import Exhibit
from leyden.models.nmt import exhibits, exporting
from leyden.models.nmt.directions import TrainedDirections
from leyden.models.nmt.evaluation import Evaluation, best
from leyden.models.nmt.long_lines import Cutter
from leyden.models.nmt.network import Network
from leyden.models.nmt.phrase_based import PhraseBased, PhraseTranslator
from leyden.models.nmt.selection import COMBINED, NEURAL, PBSMT, SYSTEMS, SystemSelection
from leyden.models.nmt.translate import Lengths, SearchSettings, TextTranslator, mishaps
from leyden.nn.modes import evaluating
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.nmt import marks
from leyden.tasks.nmt.batches import Direction, TextPairs, TextRoute
from leyden.tasks.nmt.protection import Copying, copying_of
from leyden.tasks.nmt.subwords import Subwords
from leyden.training.module import TaskModule

log = logging.getLogger(__name__)
# A lead of this much BLEU over copying, on parallel text, outweighs any sign of failure.
_PROOF_OF_SKILL = 10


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
        self._selection = SystemSelection(None)
        self._copying: dict[Direction, Copying | None] = {}

    def on_validation_epoch_start(self) -> None:
        self.evaluation = Evaluation(self.evaluation.tokenizer)
        self._selection = SystemSelection(self.evaluation.tokenizer)
        if self._is_training_run:
            self.learn_phrases()

    def validation_step(
        self, batch: TextPairs | TextRoute, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        langs = batch.route if isinstance(batch, TextRoute) else batch.direction
        if self.source not in (None, langs[0]) or self.target not in (None, *langs[1:]):
            return
        if isinstance(batch, TextRoute):
            self._validate_route(batch)
            return
        way, rivals = batch.direction, self._rivals(batch.direction)
        if not self.is_fitting:
            self.directions.choose(*way)  # refuses what was never trained
        own = self.evaluation.add(batch, self._translator(way) if rivals else self._chosen(way))
        for system in rivals:
            outputs = own if system == NEURAL else self._translated(system, way, batch.sources)
            self._selection.add(
                way, [system], batch.indices, batch.references, batch.sources, outputs
            )

    def _validate_route(self, batch: TextRoute) -> None:
        """A route's own scores are the network's, so that they choose its best checkpoint."""
        there, back = (Direction(*pair) for pair in pairwise(batch.route))
        only_phrases = self.phrase_based.system == PBSMT
        hops = map(self._chosen if only_phrases else self._translator, (there, back))
        middles, outputs = self.evaluation.add_route(batch, *hops)  # the first may be zero-shot
        if there.source != back.target or not all(map(self._has_rival_start, (there, back))):
            return
        sources = {NEURAL: middles, PBSMT: self._translated(PBSMT, there, batch.sources)}
        chooses = self.phrase_based.system == "auto"
        for systems in product(sources, SYSTEMS) if chooses else [(PBSMT, PBSMT)]:
            first, last = systems
            is_done = first == last == NEURAL
            found = outputs if is_done else self._translated(last, back, sources[first])
            self._selection.add(
                batch.route, systems, batch.indices, batch.sources, sources[first], found
            )

    def on_validation_epoch_end(self) -> None:
        selection, phrases = self._selection, self.phrase_based
        beside = selection.scores()
        phrases.winners |= selection.winners() if phrases.system == "auto" else {}
        systems = {way: phrases.system_of(way) for way in phrases.learnt if self._rivals(way)}
        instead = {
            way: outputs[systems[way]]
            for way, outputs in selection.outputs.items()
            if systems[way] != NEURAL
        }
        scores = self.evaluation.scores(beside, instead)
        self.evaluation.protocol |= {f"system/{way}": x for way, x in systems.items()}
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
        phrases = self.phrase_based
        is_passed_over = phrases.system == "auto" and {*phrases.winners.values()} == {PBSMT}
        found = self.evaluation.comparisons(by_round_trips=not is_passed_over)
        leads = [x.score - x.baseline for x in found if x.metric.startswith("bleu/")]
        if phrases.failure and min(leads, default=0) < _PROOF_OF_SKILL:
            return [Comparison("lexicon", "chance", 0, 0, reason=phrases.failure), *found]
        return found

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
            if self.phrase_based.system_of(each) != NEURAL:
                log.warning("CTranslate2 gets the network alone for %s, without the phrases.", each)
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
        """Learn the phrase-based translators, or take them from the data, once in a run."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        self.phrase_based.learn(data, self.hparams["vocabs"])

    @property
    def _is_training_run(self) -> bool:
        return self.is_fitting and not self.trainer.sanity_checking

    def _rivals(self, direction: Direction) -> Sequence[str]:
        """Return the systems to score side by side. Only training does, so `test` never chooses."""
        phrases = self.phrase_based
        if not self._is_training_run or phrases.system == PBSMT or direction not in phrases.learnt:
            return ()
        if phrases.system == NEURAL:
            return (NEURAL, PBSMT) if phrases.learnt[direction].is_start else ()
        return SYSTEMS

    def _has_rival_start(self, direction: Direction) -> bool:
        return bool(self._rivals(direction)) and self.phrase_based.learnt[direction].is_start

    def _translated(self, system: str, direction: Direction, lines: list[str]) -> list[str]:
        phrases = self.phrase_based.learnt[direction].remembered
        if system == PBSMT:
            return phrases(lines)
        if system == COMBINED:
            return best(self._combined(direction, phrases), lines)
        return best(self._translator(direction), lines)

    def _combined(
        self, direction: Direction, guide: Callable[[list[str]], list[str]]
    ) -> TextTranslator:
        phrases = self.phrase_based.learnt[direction]
        fluency = phrases.fluency if phrases.is_start else None
        return replace(self._translator(direction), guide=guide, fluency=fluency)

    def _chosen(self, direction: Direction) -> TextTranslator | PhraseTranslator:
        phrases = self.phrase_based
        if (system := phrases.system_of(direction)) == NEURAL:
            return self._translator(direction)
        wants_several = self.search.n_best > 1 or self.search.temperature is not None
        if system == COMBINED or (wants_several and phrases.system == "auto"):
            return self._combined(direction, partial(best, phrases.learnt[direction]))
        require(
            not wants_several,
            "The phrase-based translator gives one translation, and draws no samples. "
            "--model.n_best and --model.temperature need a network and --model.system neural.",
        )
        return phrases.learnt[direction]

    def _translator(self, direction: Direction) -> TextTranslator:
        vocabs, lang = self.hparams["vocabs"], direction.source
        sentences = int(vocabs.get(f"sentences/{lang}", 1))
        longest = self.piece_length or self.directions.piece_length(lang)
        openings = frozenset(vocabs.get(f"openings/{lang}", "").split(","))
        cutter = Cutter(self.subwords, lang, sentences, longest, self.copying(direction), openings)
        lengths = Lengths(*map(float, vocabs.get(f"lengths/{direction}", "").split()))
        banned = self.banned[direction.target]
        return TextTranslator(self.whole_network, direction, self.search, cutter, banned, lengths)
