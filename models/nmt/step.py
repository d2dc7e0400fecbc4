"""One training step: every loss term in turn, each direction with an update of its own."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.nmt import terms
from leyden.models.nmt.loss import summed_cross_entropy
from leyden.models.nmt.network import Langs
from leyden.models.nmt.recurrent import RecurrentNetwork
from leyden.models.nmt.step_report import StepReport
from leyden.seeding import derive_seed, run_seed
from leyden.tasks.nmt.batches import Direction, Pairs, Relay, TrainingBatch
from leyden.training import clock, sharding

if TYPE_CHECKING:
    from leyden.models.nmt.module import Translator


class Lesson(NamedTuple):
    """Pairs to learn from and, if their sources were generated, where those came from."""

    pairs: Pairs
    origin: Relay | None = None

    def __str__(self) -> str:
        if self.origin is not None:
            return str(self.origin.route)
        return "-".join(dict.fromkeys(self.pairs.direction))


# One direction's lessons, one from each batch that is being accumulated.
Parts = tuple[Lesson, ...]


class Step:
    """The method of Lample et al. 2018, on one batch."""

    def __init__(self, model: "Translator") -> None:
        self.model, self.network, self.trainer = model, model.network, model.trainer
        self.number = clock.current_step(self.trainer)
        self.report = StepReport()

    def train(self, batch: TrainingBatch) -> dict[str, Any]:
        """Return the result of `training_step`."""
        if self.number < self.model.pretraining_steps:
            batch = {"language_model": batch["language_model"]}
        lessons = {term: list(self._lessons(term, given)) for term, given in batch.items()}
        window = self.model.updates.window(self.model, lessons)
        for term in batch:
            directions = list(zip(*(each[term] for each in window if each.get(term)), strict=True))
            if term == "discriminator":
                languages = len({parts[0].pairs.direction for parts in directions}) or 1
                for first in range(0, len(directions), languages):
                    self._discriminate(directions[first : first + languages])
            elif weight := self._weight(term):
                for parts in directions:
                    if term == "language_model":
                        self._model_language(parts, weight)
                    else:
                        self._translate(term, parts, weight)
        self._prefer_first_direction(batch)
        return self.report.outputs()

    def _lessons(self, term: str, given: list[Pairs | Relay]) -> Iterator[Lesson]:
        in_use = term == "discriminator" or self._weight(term) > 0
        for each in given:
            pairs = each.pairs if isinstance(each, Relay) else each
            if in_use:
                self.report.counts["sentences"] += len(pairs.target)
                self.report.counts["tokens"] += pairs.target_tokens
                self.report.counts["words"] += self.model.starts_word[pairs.target].sum()
            if not isinstance(each, Relay):
                yield Lesson(pairs)
            elif in_use:
                yield Lesson(self._generate(each), each)

    def _generate(self, relay: Relay) -> Pairs:
        generator = self.model.generator
        if generator.is_stale(self.number):
            generator.refresh(sharding.gathered_weights(self.network), self.number)
        before, seed = generator.seconds, derive_seed(run_seed(), self.trainer.global_rank)
        source = generator.translate(relay, self.number, seed)
        self.report.seconds["generating"] += generator.seconds - before
        return relay.pairs._replace(direction=Direction(*relay.route[1:]), source=source)

    def _translate(self, term: str, parts: Parts, weight: float) -> None:
        """Learn the targets from the sources, while hiding the sources' language if asked to."""
        model, report, direction = self.model, self.report, parts[0].pairs.direction
        require(0 <= model.label_smoothing < 1, "label_smoothing must be at least 0 and below 1.")
        langs, tokens = self._langs(*direction), sum(each.pairs.target_tokens for each in parts)
        contested = term in terms.CONTESTED and model.discriminator is not None
        adversarial_weight = self._weight("adversarial") if contested else 0

        def share(lesson: Lesson) -> Tensor:
            source, target = lesson.pairs.source, lesson.pairs.target
            if term in model.noise.damaged:
                source = model.noise(source, model.starts_word)
            mixture = self._soft_source(lesson)
            logits, features = self.network.outputs(source, target[:, :-1], langs, mixture)
            norms = features.states.detach().norm(dim=2)
            report.sample(f"encoder_norm/{direction.source}", features.mean(norms))
            loss = summed_cross_entropy(logits, target[:, 1:], model.label_smoothing) / tokens
            loss = weight * report.loss(f"{term}/{lesson}", loss)
            if adversarial_weight and model.discriminator is not None:
                fooling = model.discriminator.adversarial_loss(features, langs[0])
                report.sample(f"loss/adversarial/{direction.source}", fooling)
                loss = loss + adversarial_weight * fooling / len(parts)
            return loss

        encoder, decoder = self.trainer.optimizers[:2]
        sides = {"both": [encoder, decoder], "encoder": [encoder], "decoder": [decoder]}
        stepped = sides[model.generator.settings.updates if parts[0].origin else "both"]
        model.updates.step(model, [partial(share, each) for each in parts], optimizers=stepped)
        model.directions.record(direction, parts[0].pairs.longest_source)

    def _soft_source(self, lesson: Lesson) -> Tensor | None:
        """Return the first hop's distribution at each generated token, with its gradient."""
        temperature = self.model.generator.settings.soft_temperature
        if lesson.origin is None or temperature is None:
            return None
        real, langs = lesson.origin.pairs.source, self._langs(*lesson.origin.route[:2])
        logits, _ = self.network.outputs(real, lesson.pairs.source[:, :-1], langs)
        return (logits.float() / temperature).softmax(2)

    def _discriminate(self, languages: list[Parts]) -> None:
        """Teach the discriminator to tell the languages apart by their clean encodings."""
        discriminator = self.model.discriminator
        require(discriminator is not None, "The discriminator needs --model.lambda_adversarial.")
        assert discriminator is not None

        def share(lessons: tuple[Lesson, ...]) -> Tensor:
            by_lang = {self._langs(*each.pairs.direction)[0]: each.pairs.source for each in lessons}
            self.network.eval()
            with torch.no_grad():
                features = {i: self.network.features(source, i) for i, source in by_lang.items()}
            self.network.train()
            sharding.reshard(self.network)
            loss, accuracy = discriminator.own_loss(features)
            self.report.sample("discriminator_accuracy", accuracy)
            return loss / len(languages[0])

        shares = [partial(share, lessons) for lessons in zip(*languages, strict=True)]
        loss = self.model.updates.step(self.model, shares, optimizers=self.trainer.optimizers[2:3])
        self.report.loss("discriminator", loss)
        if limit := discriminator.settings.clip:
            for parameter in discriminator.parameters():
                sharding.local(parameter.detach()).clamp_(-limit, limit)

    def _model_language(self, parts: Parts, weight: float) -> None:
        network, (lang, _) = self.network, self._langs(*parts[0].pairs.direction)
        assert isinstance(network, RecurrentNetwork)
        tokens = sum(each.pairs.target_tokens for each in parts)

        def share(lesson: Lesson) -> Tensor:
            found = network.language_model_logits(lesson.pairs.target, lang)
            return torch.stack([summed_cross_entropy(*each, 0.0) for each in found]).sum() / tokens

        shares = [partial(share, each) for each in parts]
        loss = self.model.updates.step(self.model, shares, weight, self.trainer.optimizers[-1:])
        self.report.loss(f"language_model/{parts[0]}", loss)

    def _weight(self, term: str) -> float:
        weight = getattr(self.model, f"lambda_{term}")
        require(weight is not None, f"The data has {term} batches; give --model.lambda_{term}.")
        weight = clock.scheduled(weight, self.trainer)
        require(weight >= 0, f"lambda_{term} must not be negative.")
        return weight

    def _prefer_first_direction(self, batch: TrainingBatch) -> None:
        for each in (each for given in batch.values() for each in given):
            direction = Direction(*each.route[:2]) if isinstance(each, Relay) else each.direction
            if direction.source != direction.target:
                return self.model.directions.prefer(direction)

    def _langs(self, source: str, target: str) -> Langs:
        langs = self.model.subwords.langs
        return langs.index(source), langs.index(target)
