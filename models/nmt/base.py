"""A translator's settings, and its hooks for loading and for starting to train."""

import logging
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from leyden import settings
from leyden.config.schedule import Decay, Position, RateSchedule, Schedule
from leyden.errors import require
from leyden.models.nmt import growth, terms
from leyden.models.nmt.architectures import Architecture
from leyden.models.nmt.directions import TrainedDirections
from leyden.models.nmt.discriminator import Discriminator, DiscriminatorSettings
from leyden.models.nmt.evaluation import Evaluation
from leyden.models.nmt.generation import Generation, Generator
from leyden.models.nmt.inference import TranslatorInference
from leyden.models.nmt.language_models import LanguageModelSettings
from leyden.models.nmt.network import NetworkConfig
from leyden.models.nmt.noise import Noise
from leyden.models.nmt.phrase_based import PhraseBased, System
from leyden.models.nmt.recurrent import Recurrent
from leyden.models.nmt.scores import Tokenizer
from leyden.models.nmt.sharing import Sharing
from leyden.models.nmt.start import Start
from leyden.models.nmt.transformer import Layer
from leyden.models.nmt.translate import SearchSettings
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.nmt.batches import (
    BackTranslationBatch,
    Direction,
    HasTerms,
    TrainingBatch,
)
from leyden.tasks.nmt.subwords import Subwords
from leyden.training import clock, sharding
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)


class TranslatorBase(TranslatorInference):
    """What `Translator` does besides training. Subclass `Translator`, not this."""

    training_keys = ("generator",)

    def __init__(
        self,
        vocabs: dict[str, str],
        *,
        system: System = "neural",
        architecture: Architecture = "transformer",
        dim: int = 512,
        heads: int = 8,
        feedforward_dim: int = 2048,
        encoder_layers: int = 4,
        decoder_layers: int = 4,
        dropout: float = 0.1,
        attention_dropout: float = 0.0,
        activation_dropout: float = 0.0,
        encoder_pre_norm: bool = True,
        decoder_pre_norm: bool = True,
        share_embeddings: bool = True,
        tie_output: bool = True,
        language_embeddings: bool = False,
        lexical_shortcut: bool = False,
        sharing: Sharing = Sharing(),
        recurrent: Recurrent = Recurrent(),
        start: Start = Start(),
        label_smoothing: float = 0.1,
        output_sample: int = 0,
        lambda_parallel: float | str = 1.0,
        lambda_back_parallel: float | str | None = None,
        lambda_warm_start: float | str | None = None,
        lambda_denoising: float | str | None = None,
        lambda_back_translation: float | str | None = None,
        lambda_autoencoding: float | str | None = None,
        lambda_adversarial: float | str | None = None,
        lambda_language_model: float | str | None = None,
        noise: Noise = Noise(),
        generation: Generation = Generation(),
        discriminator: DiscriminatorSettings = DiscriminatorSettings(),
        language_model: LanguageModelSettings = LanguageModelSettings(),
        optimizer: str = "adamw,beta1=0.9,beta2=0.98,weight_decay=0.01",
        encoder_optimizer: str | None = None,
        decoder_optimizer: str | None = None,
        lr: float = 0.001,
        warmup: int | str = "10%",
        lr_decay: Decay = "linear",
        source: str | None = None,
        target: str | None = None,
        beam_size: int = 5,
        beam_margin: float | None = None,
        length_penalty: float = 1.0,
        n_best: int = 1,
        temperature: float | None = None,
        sampling_seed: int = 0,
        max_length_ratio: float | None = None,
        piece_length: int | None = None,
        decode_tokens: int = 6000,
        bleu_tokenizer: Tokenizer | None = None,
    ) -> None:
        """Build the network and any discriminator.

        Args:
            vocabs: The subword vocabulary, from the datamodule.
            system: What translates: the network; a phrase-based translator that learns from the
                same text; the network, leaning towards that one's output; or in each direction
                whichever does best on validation.
            architecture: A Transformer, a BiLSTM with attention, or a plain LSTM seq2seq.
            dim: Size of embeddings and hidden states.
            heads: The Transformer's attention heads; must divide `dim`.
            feedforward_dim: Inner size of the Transformer's feed-forward blocks.
            encoder_layers: Depth of the encoder.
            decoder_layers: Depth of the decoder.
            dropout: Dropout on embeddings and on each block's output.
            attention_dropout: Dropout on attention weights.
            activation_dropout: Dropout inside the feed-forward blocks.
            encoder_pre_norm: Normalise before each Transformer encoder block, not after it.
            decoder_pre_norm: Normalise before each Transformer decoder block, not after it.
            share_embeddings: Use one embedding table for the encoder and the decoder.
            tie_output: Use the decoder's embeddings as the output layer.
            language_embeddings: Add a vector for its language to each of a Transformer's inputs.
            lexical_shortcut: Add an attended source embedding to a Transformer's last state, which
                favours the source's subwords and those near them.
            sharing: What all languages share.
            recurrent: Settings of the LSTM architectures.
            start: Reloaded parts, and frozen embeddings.
            label_smoothing: Share of the target probability spread over the whole vocabulary.
            output_sample: Train a Transformer's softmax on a sample of the vocabulary: the batch's
                subwords, and about those that this many tokens of target text would hold. 0 is
                the whole vocabulary. Scoring and decoding always use all of it.
            lambda_parallel: Weight of translating parallel text.
            lambda_back_parallel: Weight of translating stored synthetic text into real text.
            lambda_warm_start: Weight of translating the phrase-based translations into real text.
            lambda_denoising: Weight of rebuilding a sentence from a noisy copy.
            lambda_back_translation: Weight of translating the model's own translations back, or
                on into a third language.
            lambda_autoencoding: Weight of turning the model's own translation into the real one.
            lambda_adversarial: Weight of hiding the source's language from the discriminator.
            lambda_language_model: Weight of the language models that share an LSTM's parts.
            noise: The noise that is added to sources.
            generation: How the model makes its own translations while training.
            discriminator: The discriminator.
            language_model: The language models.
            optimizer: A name and its settings, such as `adamw,beta2=0.98,weight_decay=0.01`.
            encoder_optimizer: Replaces `optimizer` for the encoder and for the language models.
            decoder_optimizer: Replaces `optimizer` for the decoder and shared embeddings.
            lr: Peak learning rate of each optimizer that names none of its own.
            warmup: Length of the learning rate's linear rise, in steps or as a share like `5%`.
            lr_decay: How the learning rate falls after the warm-up.
            source: Language to translate from, and the only one to score from. `predict` defaults
                to the first of the directions that were last trained.
            target: Language to translate into, likewise.
            beam_size: Width of the beam; 1 is greedy.
            beam_margin: Drop a hypothesis whose log-probability is this far behind the best one's,
                which is faster. It does not apply if `n_best` is above 1.
            length_penalty: A score is the log-probability divided by the length to this power.
            n_best: Above 1, `predict` gives this many scored translations of each line.
            temperature: Sample at this temperature instead of searching.
            sampling_seed: Together with a sentence, decides its samples.
            max_length_ratio: A translation ends after this many times its source's subwords, plus
                10. By default it is 2, or more if the training pairs need it.
            piece_length: Lines of more subwords are translated in pieces; by default, the length of
                the longest training source.
            decode_tokens: Source subwords times hypotheses that are decoded in one batch.
            bleu_tokenizer: sacrebleu's tokeniser; by default 13a, or zh or char if the references'
                script calls for it.
        """
        super().__init__()
        self.save_hyperparameters(logger=False)
        settings.make_plain(self.hparams)
        _check_ranges(self.hparams)
        self.subwords = Subwords(vocabs["subwords"])
        langs = self.subwords.langs
        self.phrase_based, self.later_wins_ties = PhraseBased(system), system == "auto"
        self.marks = vocabs.get("marks", "").split()  # those undone in the training text
        self.banned = {lang: self._banned(vocabs.get(f"mask/{lang}")) for lang in langs}
        self.starts_word: Tensor
        self.register_buffer("starts_word", torch.tensor(self.subwords.word_starts()), False)
        self.network_config = NetworkConfig(
            vocab_size=len(self.subwords),
            dim=dim,
            heads=heads,
            feedforward_dim=feedforward_dim,
            encoder_layers=encoder_layers,
            decoder_layers=decoder_layers,
            dropout=dropout,
            attention_dropout=attention_dropout,
            activation_dropout=activation_dropout,
            encoder_pre_norm=encoder_pre_norm,
            decoder_pre_norm=decoder_pre_norm,
            share_embeddings=share_embeddings,
            tie_output=tie_output,
            languages=len(langs),
            sharing=settings.group(Sharing, sharing),
            language_embeddings=language_embeddings,
            lexical_shortcut=lexical_shortcut,
        )
        language_model = settings.group(LanguageModelSettings, language_model)
        self.pretraining_steps = language_model.pretraining_steps
        require(
            lambda_language_model is not None or not self.pretraining_steps,
            "--model.language_model.pretraining_steps needs --model.lambda_language_model.",
        )
        self.network = self.build_network()
        self.discriminator: Discriminator | None = None
        discriminator = settings.group(DiscriminatorSettings, discriminator)
        if lambda_adversarial is not None:
            self.discriminator = Discriminator(discriminator, self.network.feature_dim, len(langs))
            option = "--model.discriminator.optimizer"
            self.discriminator_spec = OptimizerSpec(discriminator.optimizer, lr, option)
        self.start = settings.group(Start, start)
        self.start.freeze(self.network)
        self.directions = TrainedDirections(langs)
        self.directions.require_known(source, "--model.source")
        self.directions.require_known(target, "--model.target")

        self.label_smoothing, self.output_sample = label_smoothing, output_sample
        for name in (f"lambda_{term}" for term in terms.BATCHES_OF):
            spec = self.hparams[name]
            setattr(self, name, None if spec is None else Schedule(spec, f"--model.{name}"))
        self.noise = settings.group(Noise, noise)
        generation = settings.group(Generation, generation)
        require(
            generation.soft_temperature is None
            or not {*terms.ON_THE_FLY} & self.noise.noised_terms,
            "--model.generation.soft_temperature needs generated sentences as they are. Leave "
            "the on-the-fly terms out of --model.noise.terms.",
        )
        groups: dict[str, Any] = {"noise": self.noise, "generation": generation}
        groups |= {"discriminator": discriminator, "language_model": language_model}
        self._changed = [name for name, each in groups.items() if each != type(each)()]
        self.generator = Generator(self.network_with, generation, self.subwords, self.banned)
        self.optimizer_specs = [
            OptimizerSpec(own or optimizer, lr, f"--model.{side if own else ''}optimizer")
            for side, own in (("encoder_", encoder_optimizer), ("decoder_", decoder_optimizer))
        ]
        self.updates = ManualUpdates(
            RateSchedule(Position.parse(warmup, "--model.warmup"), lr_decay)
        )

        self.source, self.target, self.piece_length = source, target, piece_length
        self.search = SearchSettings(
            beam_size=beam_size,
            length_penalty=length_penalty,
            n_best=n_best,
            temperature=temperature,
            sampling_seed=sampling_seed,
            max_length_ratio=max_length_ratio,
            decode_tokens=decode_tokens,
            beam_margin=beam_margin,
        )
        self.evaluation = Evaluation(bleu_tokenizer)
        self._loaded: dict[str, Any] | None = None  # what a checkpoint held beside the weights

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if state := self.generator.state():
            checkpoint["generator"] = state
        if state := self.phrase_based.state():
            checkpoint["pbsmt"] = state

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The one part of the network that the weights' own sizes do not give away.
        heads = checkpoint.get("hyper_parameters", {}).get("heads", self.network_config.heads)
        require(
            heads == self.network_config.heads,
            f"The checkpoint's weights need --model.heads {heads}.",
        )
        saved = checkpoint.get("hyper_parameters", {})
        require(
            self.phrase_based.system == "pbsmt"
            or (saved.get("system"), saved.get("lambda_parallel")) != ("pbsmt", 0),
            "The checkpoint's network was never trained, so --model.system must stay pbsmt.",
        )
        self._loaded = {"generator": checkpoint.get("generator") if self.is_fitting else None}
        self.phrase_based.restore(checkpoint.get("pbsmt", {}), is_current=self.is_fitting)
        if not self.is_fitting and "state_dict" in checkpoint:
            self._match_auxiliary_parts(checkpoint["state_dict"])

    def grown_weights(
        self, weights: dict[str, Tensor], vocabs: dict[str, str]
    ) -> dict[str, Tensor]:
        old = Subwords(vocabs["subwords"])
        if old.langs == self.subwords.langs:
            return weights
        return growth.grown_weights(weights, self.state_dict(), old, self.subwords)

    def _match_auxiliary_parts(self, weights: dict[str, Tensor]) -> None:
        """Let fine-tuning add or drop the parts that only help training."""
        own = self.state_dict()
        for part in ("discriminator.", "network.language_models."):
            ours, saved = ([name for name in x if name.startswith(part)] for x in (own, weights))
            if not saved:
                weights.update({name: own[name] for name in ours})
            for name in () if ours else saved:
                del weights[name]

    def configure_model(self) -> None:
        sharding.shard(self, self.network, self.network.blocks(), self.network.entries)
        super().configure_model()

    def compiled_parts(self) -> list[torch.nn.Module]:
        """Return a Transformer's layers. torch cannot compile an LSTM."""
        return [block for block in self.network.blocks() if isinstance(block, Layer)]

    def on_fit_start(self) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, HasTerms):
            weights = {term: self.hparams[f"lambda_{term}"] for term in terms.BATCHES_OF}
            terms.require_agreement(weights, data.term_names(), self.pretraining_steps)
            for group in terms.idle_groups(
                self._changed, data.term_names(), self.noise.noised_terms
            ):
                log.warning("No loss term uses the settings of --model.%s.", group)
        if self.output_sample and not self.network.can_sample_outputs:
            log.warning("This network trains on its whole softmax, whatever --model.output_sample.")
        if self._loaded is None:
            self.start.apply(self, self.network, self.subwords, data)
        elif self.start.parts and self.trainer.ckpt_path is None:
            log.warning("The whole model has been loaded, so --model.start reloads no part.")
        self.generator.restore((self._loaded or {}).get("generator"), self.device)
        self._loaded = {}
        if self.phrase_based.system in ("pbsmt", "combined"):
            self.learn_phrases()
        if self.phrase_based.system == "pbsmt":
            for direction in reversed(self.phrase_based.learnt):
                self.directions.record(direction, 1)
                self.directions.prefer(direction)

    def on_train_batch_start(self, batch: TrainingBatch, batch_idx: int) -> None:
        # A schedule may have changed it since the constructor's check.
        require(0 <= self.label_smoothing < 1, "label_smoothing must be at least 0 and below 1.")
        if self.is_pretraining:
            return
        for each in chain.from_iterable(batch.values()):
            on_the_fly = isinstance(each, BackTranslationBatch)
            direction = Direction(*each.route[:2]) if on_the_fly else each.direction
            if direction.source != direction.target:
                return self.directions.prefer(direction)

    @property
    def is_pretraining(self) -> bool:
        """Whether the current step trains the language models alone."""
        return clock.current_step(self.trainer) < self.pretraining_steps

    def weight_of(self, term: str) -> float:
        """Return the value of `lambda_<term>` for the current step."""
        weight = getattr(self, f"lambda_{term}")
        require(weight is not None, f"The data needs --model.lambda_{term}.")
        weight = clock.scheduled(weight, self.trainer)
        require(weight >= 0, f"lambda_{term} must not be negative.")
        return weight

    def _banned(self, mask: str | None) -> list[int]:
        every = (self.copying(Direction(lang, lang)) for lang in self.subwords.langs)
        copies = next((each.ids for each in every if each), []) if mask else []
        allowed = None if mask is None else [*map(int, mask.split()), *copies]
        return self.subwords.never_generated(allowed)


def _check_ranges(given: Any) -> None:
    for name in ("dim", "heads", "feedforward_dim", "encoder_layers", "decoder_layers"):
        require(given[name] >= 1, f"--model.{name} must be at least 1.")
    for name in ("dropout", "attention_dropout", "activation_dropout", "label_smoothing"):
        require(0 <= given[name] < 1, f"--model.{name} must be at least 0 and below 1.")
    for name in ("lr", "output_sample"):
        require(given[name] >= 0, f"--model.{name} must not be negative.")
    length = given["piece_length"]
    require(length is None or length >= 1, "--model.piece_length must be at least 1.")
