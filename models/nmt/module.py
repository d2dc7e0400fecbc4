"""How a translator trains. Its settings, scoring and prediction are in `base.py`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import OWN_RATE
from leyden.errors import require
from leyden.models.nmt import architectures
from leyden.models.nmt.base import TranslatorBase
from leyden.models.nmt.discriminator import Predictions
from leyden.models.nmt.language_models import LanguageModelSettings
from leyden.models.nmt.loss import OutputLayer, masked_mean, summed_cross_entropy
from leyden.models.nmt.network import Features, Network
from leyden.models.nmt.recurrent import Recurrent, RecurrentNetwork
from leyden.models.nmt.sampled_softmax import sampled_cross_entropy
from leyden.models.nmt.terms import WITH_ADVERSARIAL_LOSS
from leyden.seeding import derive_seed, run_seed
from leyden.tasks.nmt.batches import BackTranslationBatch, Direction, Pairs, TrainingBatch
from leyden.training import clock, sharding
from leyden.training.module import StepOutput
from leyden.training.objectives import Objective, Term

_TARGET_TOKENS = attrgetter("target_tokens")


class Outputs(NamedTuple):
    """One teacher-forced pass over `Pairs`, which the loss terms of an update share."""

    source: Tensor  # [sentences, source positions]; what the encoder read, with any noise
    features: Features  # the encoder's output
    last: Tensor | OutputLayer  # the logits, or what they are made from

    @property
    def logits(self) -> Tensor:
        """`[sentences, target positions - 1, vocabulary]` scores for `target[:, 1:]`."""
        return self.last.logits() if isinstance(self.last, OutputLayer) else self.last


class Translator(TranslatorBase):
    """Translates between two or more languages, learning from parallel or monolingual text.

    As in Lample et al. 2018, each loss term and direction takes its own sentences and its own
    optimizer step, and the encoder and decoder have an optimizer each. A term's batches come from
    `--data.terms`, and its weight is a number or a schedule such as `0:1,100000:0.1,300000:0`.
    `back_parallel` pairs have a machine's translation as their source, and were made beforehand.
    So have `warm_start` pairs, from the phrase-based translator.
    """

    def training_step(self, batch: TrainingBatch) -> StepOutput:
        batch = defaultdict(list, batch)  # a term that is not in use has no batches
        if self.is_pretraining:
            return self.minimize(*self.language_modelling(batch["language_model"]))
        return self.minimize(
            *self.discrimination(batch["discriminator"]),
            *self.language_modelling(batch["language_model"]),
            *(self.translation("parallel", pairs) for pairs in batch["parallel"]),
            *(self.translation("back_parallel", pairs) for pairs in batch["back_parallel"]),
            *(self.translation("warm_start", pairs) for pairs in batch["warm_start"]),
            *self.denoising(batch["denoising"]),
            *self.back_translation("back_translation", batch["back_translation"]),
            *self.back_translation("autoencoding", batch["autoencoding"]),
        )

    def denoising(self, batches: Sequence[Pairs]) -> Iterator[Objective]:
        """Lample et al. 2018: rebuild a sentence from a copy with shuffled and missing words.

        Both sides of these pairs are the same sentences; `teacher_forcing` adds the noise.
        """
        return (self.translation("denoising", pairs) for pairs in batches)

    def back_translation(
        self, term: str, batches: Sequence[BackTranslationBatch]
    ) -> Iterator[Objective]:
        """Lample et al. 2018: recover a real sentence from the model's own translation of it.

        On the route en-fr-en, a frozen recent copy of the network translates real English into
        French, and the network learns to translate that French into the real English. The copy is
        not trained. On en-de-fr and en-fr-fr (`autoencoding`, which adds no noise), the target is
        the English's real French translation.
        """
        for batch in batches:
            if self.weight_of(term):
                real, synthetic = batch.pairs, self._generate(batch)
                back = Direction(batch.route.via, batch.route.target)
                pairs = real._replace(direction=back, source=synthetic, original=real)
                yield self.translation(term, pairs, self.generator.settings.optimizers)

    def translation(
        self, term: str, pairs: Pairs, optimizers: Sequence[str] = ("encoder", "decoder")
    ) -> Objective:
        """One update that learns `pairs.target` from `pairs.source`, weighted `lambda_<term>`."""
        name, weight = f"{term}/{pairs.label}", self.weight_of(term)
        terms = [Term(name, self.translation_loss, weight, per=_TARGET_TOKENS)]
        if self.discriminator is not None and term in WITH_ADVERSARIAL_LOSS:
            adversarial = f"adversarial/{pairs.direction.source}"
            terms.append(Term(adversarial, self.adversarial_loss, self.weight_of("adversarial")))
        return Objective(
            pairs,
            partial(self.teacher_forcing, noisy=term in self.noise.noised_terms),
            [*terms, *self.added_terms()] if weight else [],
            optimizers=optimizers,
            name=name,
            counts=self._counts(pairs) if weight else {},
            measure=_encoder_norm,
            then=partial(self.directions.record, pairs.direction, pairs.longest_source),
        )

    def translation_loss(self, batch: Pairs, outputs: Outputs) -> Tensor:
        """Label-smoothed cross-entropy (Vaswani et al. 2017), summed over the target's tokens."""
        targets = batch.target[:, 1:]
        last, shares = outputs.last, batch.target_shares
        if self.output_sample and isinstance(last, OutputLayer) and shares is not None:
            expected = shares * self.output_sample
            return sampled_cross_entropy(last, targets, expected, self.label_smoothing)
        return summed_cross_entropy(last, targets, self.label_smoothing)

    def adversarial_loss(self, batch: Pairs, outputs: Outputs) -> Tensor:
        """Lample et al. 2018: make the discriminator take each encoder state for another language.

        This draws all languages into one latent space. The wrong language is drawn for each
        position. The discriminator's optimizer does not step on this loss.
        """
        assert self.discriminator is not None
        states, mask = outputs.features
        lang, languages = self._source_lang(batch), len(self.subwords.langs)
        wrong = (lang + torch.randint_like(mask, 1, languages, dtype=torch.long)) % languages
        logits = self.discriminator(states).float()  # [sentences, positions, languages]
        return masked_mean(F.cross_entropy(logits.transpose(1, 2), wrong, reduction="none"), mask)

    def discriminator_loss(self, batch: Sequence[Pairs], outputs: Predictions) -> Tensor:
        """Lample et al. 2018: name the right language of each state of the frozen encoder."""
        assert self.discriminator is not None
        logits, langs, mask = outputs
        smoothing = self.discriminator.settings.smoothing
        losses = F.cross_entropy(logits, langs, reduction="none", label_smoothing=smoothing)
        return masked_mean(losses, mask)

    def discrimination(self, batches: Sequence[Pairs]) -> Iterator[Objective]:
        """The discriminator's own updates, each on one clean batch of every language."""
        languages = len({pairs.direction for pairs in batches}) or 1
        for first in range(0, len(batches), languages):
            each_language = batches[first : first + languages]
            yield Objective(
                each_language,
                self._discriminate,
                [Term("discriminator", self.discriminator_loss)],
                optimizers=["discriminator"],
                name="discriminator",
                counts=self._counts(*each_language),
                measure=_discriminator_accuracy,
                then=self._clip_discriminator,
            )

    def language_modelling(self, batches: Sequence[Pairs]) -> Iterator[Objective]:
        """The updates of the language models, which share parts of an LSTM translator."""
        for pairs in batches:
            name, weight = f"language_model/{pairs.label}", self.weight_of("language_model")
            yield Objective(
                pairs,
                self._language_model_logits,
                [Term(name, self.language_model_loss, weight, per=_TARGET_TOKENS)],
                optimizers=["language_model"],
                name=name,
                counts=self._counts(pairs) if weight else {},
            )

    def language_model_loss(self, batch: Pairs, outputs: list[tuple[Tensor, Tensor]]) -> Tensor:
        """As in UnsupervisedMT: next-token cross-entropy, summed over a language's models."""
        losses = [summed_cross_entropy(logits, targets, 0.0) for logits, targets in outputs]
        return torch.stack(losses).sum()

    def teacher_forcing(self, pairs: Pairs, noisy: bool = False) -> Outputs:
        """Encode the sources, and predict each target token from the real ones before it."""
        source = self.noise(pairs.source, self.starts_word) if noisy else pairs.source
        langs, mixture = self.subwords.lang_ids(*pairs.direction), self._soft_source(pairs)
        stops_short = (self.output_sample or source.is_cpu) and self.network.can_sample_outputs
        run = self.network.output_layer if stops_short else self.network.outputs
        last, features = run(source, pairs.target[:, :-1], langs, mixture)
        return Outputs(source, features, last)

    def build_network(self) -> Network:
        given, language_models = self.hparams, None
        if given["lambda_language_model"] is not None:
            language_models = settings.group(LanguageModelSettings, given["language_model"])
        recurrent = settings.group(Recurrent, given["recurrent"])
        return architectures.build(
            given["architecture"], self.network_config, recurrent, language_models
        )

    def build_optimizers(self) -> dict[str, Optimizer]:
        """The decoder's optimizer also trains whatever a subclass has added outside both sides."""
        network, discriminator = self.network, self.discriminator
        language_models = getattr(network, "language_models", None)
        rest = self.parameters_outside(network.encoder, language_models, discriminator)
        decoder = list(dict.fromkeys([*network.decoder_parameters(), *rest]))
        hidden = [each.weight for each in self.modules() if isinstance(each, nn.Linear)]
        of_encoder, of_decoder = self.optimizer_specs
        named = {
            "encoder": of_encoder.build(network.encoder_parameters(), hidden),
            "decoder": of_decoder.build(decoder, hidden),
        }
        if discriminator is not None:
            own = self.discriminator_spec.build(discriminator.parameters(), hidden)
            for group in own.param_groups:
                group[OWN_RATE] = True
            named["discriminator"] = own
        if language_models is not None:
            # Only the parts that they own or share ever get a gradient from them.
            named["language_model"] = of_encoder.build(network.parameters(), hidden)
        return named

    def headline_loss(self, totals: Sequence[Tensor], losses: Mapping[str, Tensor]) -> Tensor:
        """Return the mean of the unweighted terms, leaving out the adversarial ones."""
        meant = [x for name, x in losses.items() if not name.startswith("adversarial/")]
        return torch.stack(meant).mean()

    def _generate(self, batch: BackTranslationBatch) -> Tensor:
        step = clock.current_step(self.trainer)
        if self.generator.is_stale(step):
            self.generator.refresh(sharding.gathered_weights(self.network), step)
        with self.timed("generating"):
            return self.generator.translate(batch, step, derive_seed(run_seed(), self.global_rank))

    def _soft_source(self, pairs: Pairs) -> Tensor | None:
        """Return the first hop's distribution at each generated token, with its gradient."""
        temperature, original = self.generator.settings.soft_temperature, pairs.original
        if original is None or temperature is None:
            return None
        langs = self._source_lang(original), self._source_lang(pairs)
        logits, _ = self.network.outputs(original.source, pairs.source[:, :-1], langs)
        return (logits.float() / temperature).softmax(2)

    def _discriminate(self, each_language: Sequence[Pairs]) -> Predictions:
        require(self.discriminator is not None, "The data needs --model.lambda_adversarial.")
        assert self.discriminator is not None
        sources = {self._source_lang(pairs): pairs.source for pairs in each_language}
        self.network.eval()
        with torch.no_grad():
            features = {lang: self.network.features(ids, lang) for lang, ids in sources.items()}
        self.network.train()
        sharding.reshard(self.network)  # no backward pass will reach the network and do so
        return self.discriminator.classify(features)

    def _clip_discriminator(self) -> None:
        assert self.discriminator is not None
        if limit := self.discriminator.settings.clip:
            for parameter in self.discriminator.parameters():
                sharding.local(parameter.detach()).clamp_(-limit, limit)

    def _language_model_logits(self, pairs: Pairs) -> list[tuple[Tensor, Tensor]]:
        assert isinstance(self.network, RecurrentNetwork)
        return self.network.language_model_logits(pairs.target, self._source_lang(pairs))

    def _source_lang(self, pairs: Pairs) -> int:
        return self.subwords.langs.index(pairs.direction.source)

    def _counts(self, *batches: Pairs) -> dict[str, int | Tensor]:
        return {
            "sentences": sum(len(pairs.target) for pairs in batches),
            "tokens": sum(pairs.target_tokens for pairs in batches),
            "words": sum(self.starts_word[pairs.target].sum() for pairs in batches),
        }


def _encoder_norm(batch: Pairs, outputs: Outputs) -> dict[str, Tensor]:
    states, mask = outputs.features
    return {f"encoder_norm/{batch.direction.source}": masked_mean(states.norm(dim=2), mask)}


def _discriminator_accuracy(batch: Sequence[Pairs], outputs: Predictions) -> dict[str, Tensor]:
    logits, langs, mask = outputs
    return {"discriminator_accuracy": masked_mean(logits.argmax(1) == langs, mask)}
