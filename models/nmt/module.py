"""The translation task."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.nmt.directions import TrainedDirections
from leyden.models.nmt.evaluation import Evaluation
from leyden.models.nmt.loss import summed_cross_entropy
from leyden.models.nmt.scores import Tokenizer
from leyden.models.nmt.transformer import Shape, Transformer
from leyden.models.nmt.translate import SearchSettings, Translating
from leyden.schedule import Decay, Position, RateSchedule, Schedule
from leyden.sentence_batches import Direction, Pairs, TextPairs, TrainingBatch
from leyden.subwords import Subwords
from leyden.training import sharding
from leyden.training.clock import scheduled
from leyden.training.optimizers import OptimizerSpec
from leyden.training.updates import ManualUpdates


class Translator(pl.LightningModule):
    """Translates between two or more languages with one Transformer (Vaswani et al. 2017).

    As in Lample et al. 2018, each loss term and direction takes its own sentences and its own
    optimizer step, and the encoder and decoder have an optimizer each.

    Args:
        vocabs: The subword vocabulary, from the datamodule.
        dim: Size of embeddings and hidden states.
        heads: Attention heads; must divide `dim`.
        feedforward_dim: Inner size of the feed-forward blocks.
        encoder_layers: Depth of the encoder.
        decoder_layers: Depth of the decoder.
        dropout: Dropout on embeddings and on each block's output.
        attention_dropout: Dropout on attention weights.
        activation_dropout: Dropout inside the feed-forward blocks.
        encoder_pre_norm: Normalise before each encoder block, not after it.
        decoder_pre_norm: Normalise before each decoder block, not after it.
        share_embeddings: Use one embedding table for the encoder and the decoder.
        tie_output: Use the decoder's embeddings as the output layer.
        label_smoothing: Share of the target probability spread over the whole vocabulary.
        lambda_parallel: Weight of the loss on parallel text: a number, or a schedule such as
            `0:1,100000:0.1,300000:0`.
        optimizer: A name and its settings, such as `adamw,beta2=0.98,weight_decay=0.01`.
        encoder_optimizer: Replaces `optimizer` for the encoder.
        decoder_optimizer: Replaces `optimizer` for the decoder and shared embeddings.
        lr: Peak learning rate of each optimizer that names none of its own.
        warmup: Length of the learning rate's linear rise, in steps or as a share like `5%`.
        lr_decay: How the learning rate falls after the warm-up.
        source: Language to translate from, and the only one to score from. `predict` defaults
            to the first of the directions that were last trained.
        target: Language to translate into, likewise.
        beam_size: Width of the beam; 1 is greedy.
        length_penalty: A score is the log-probability divided by the length to this power.
        n_best: Above 1, `predict` gives this many scored translations of each line.
        temperature: Sample at this temperature instead of searching.
        sampling_seed: Together with a sentence, decides its samples.
        max_length_ratio: A translation ends after this many times its source's subwords, plus 10.
        piece_length: Lines of more subwords are translated in pieces; by default, the length of
            the longest training source.
        decode_tokens: Source subwords times hypotheses that are decoded at once.
        bleu_tokenizer: sacrebleu's tokeniser; by default 13a, or zh or char for unspaced scripts.
    """

    def __init__(
        self,
        vocabs: dict[str, str],
        *,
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
        label_smoothing: float = 0.1,
        lambda_parallel: float | str = 1.0,
        optimizer: str = "adamw,beta1=0.9,beta2=0.98,weight_decay=0.01",
        encoder_optimizer: str | None = None,
        decoder_optimizer: str | None = None,
        lr: float = 0.001,
        warmup: int | str = "10%",
        lr_decay: Decay = "linear",
        source: str | None = None,
        target: str | None = None,
        beam_size: int = 5,
        length_penalty: float = 1.0,
        n_best: int = 1,
        temperature: float | None = None,
        sampling_seed: int = 0,
        max_length_ratio: float = 2.0,
        piece_length: int | None = None,
        decode_tokens: int = 6000,
        bleu_tokenizer: Tokenizer | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        _check_ranges(self.hparams)
        self.subwords = Subwords(vocabs["subwords"])
        self.shape = Shape(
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
        )
        self.network = Transformer(self.shape)
        self.directions = TrainedDirections(self.subwords.langs)
        self.directions.require_known(source, "--model.source")
        self.directions.require_known(target, "--model.target")

        self.automatic_optimization = False
        self.label_smoothing = label_smoothing
        self.lambda_parallel = Schedule(lambda_parallel, "--model.lambda_parallel")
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
        )
        self.evaluation = Evaluation(bleu_tokenizer)
        self._whole = sharding.WholeCopy(partial(Transformer, self.shape))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The one part of the shape that the weights' own sizes do not give away.
        heads = checkpoint.get("hyper_parameters", {}).get("heads", self.shape.heads)
        require(heads == self.shape.heads, f"The checkpoint's weights need --model.heads {heads}.")

    def configure_model(self) -> None:
        sharding.shard(self, self.network, self.network.blocks())

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        encoder = list(self.network.encoder.parameters())
        in_encoder = set(map(id, encoder))
        decoder = [p for p in self.network.parameters() if id(p) not in in_encoder]
        hidden = [m.weight for m in self.network.modules() if isinstance(m, torch.nn.Linear)]
        sides = zip(self.optimizer_specs, (encoder, decoder), strict=True)
        return [spec.build(parameters, hidden) for spec, parameters in sides]

    def training_step(self, batch: TrainingBatch) -> dict[str, Any]:
        window: list[TrainingBatch] = self.updates.window(self, batch)
        losses = {}
        for term in batch:
            weight = scheduled(getattr(self, f"lambda_{term}"), self.trainer)
            require(weight >= 0, f"lambda_{term} must not be negative.")
            # One direction's pairs, from each batch that is being accumulated.
            for parts in zip(*(each[term] for each in window), strict=True) if weight else ():
                tokens = sum(pairs.target_tokens for pairs in parts)
                shares = [partial(self._translation_loss, pairs, tokens) for pairs in parts]
                losses[f"{term}/{parts[0].direction}"] = self.updates.step(self, shares, weight)
                self.directions.record(parts[0].direction, parts[0].longest_source)
        every = [pairs for term in batch.values() for pairs in term]
        self.directions.prefer(every[0].direction)
        return {
            **({"loss": torch.stack(list(losses.values())).mean()} if losses else {}),
            "losses": losses,
            "counts": {
                "sentences": sum(len(pairs.target) for pairs in every),
                "tokens": sum(pairs.target_tokens for pairs in every),
            },
        }

    def _translation_loss(self, pairs: Pairs, tokens: int) -> Tensor:
        require(0 <= self.label_smoothing < 1, "label_smoothing must be at least 0 and below 1.")
        logits = self.network(pairs.source, pairs.target[:, :-1])
        return summed_cross_entropy(logits, pairs.target[:, 1:], self.label_smoothing) / tokens

    def on_validation_epoch_start(self) -> None:
        self.evaluation = Evaluation(self.evaluation.tokenizer)
        self._whole.gather(self.network)

    def validation_step(self, batch: TextPairs, batch_idx: int, dataloader_idx: int = 0) -> None:
        source, target = batch.direction
        if self.source in (None, source) and self.target in (None, target):
            if self.trainer.state.fn != "fit":
                self.directions.choose(source, target)  # refuses what was never trained
            self.evaluation.add(batch, self._translating(batch.direction))

    def on_validation_epoch_end(self) -> None:
        self._whole.release()
        split = "test" if self.trainer.testing else "val"
        scores = self.evaluation.scores()
        require(scores, "--model.source and --model.target match none of --data.directions.")
        # Every rank has computed the same scores. A mean of them would be rounded.
        named = {f"{split}/{name}": score for name, score in scores.items()}
        self.log_dict(named, sync_dist=True, reduce_fx="max")

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: TextPairs, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def score_protocol(self) -> dict[str, str]:
        """Return the decoding settings, line counts and sacrebleu signatures of the last pass."""
        return self.evaluation.protocol

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the first few translations of the last pass."""
        return self.evaluation.samples

    def on_predict_start(self) -> None:
        self.directions.choose(self.source, self.target)  # fail before any input is read
        self._whole.gather(self.network)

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
        was_training = self.training
        try:
            with torch.no_grad():
                found = self.eval()._translating(self.directions.choose(*wanted)).translate(lines)
        finally:
            self.train(was_training)
        if self.search.n_best == 1:
            return [translations[0].text for translations in found]
        return [
            {"source": line, "translations": [each._asdict() for each in translations]}
            for line, translations in zip(lines, found, strict=True)
        ]

    def _translating(self, direction: Direction) -> Translating:
        limit = self.piece_length or self.directions.piece_length(direction.source)
        network = self._whole.instead_of(self.network)
        return Translating(network, self.subwords, direction, self.search, limit)


def _check_ranges(settings: Any) -> None:
    for name in ("dim", "heads", "feedforward_dim", "encoder_layers", "decoder_layers"):
        require(settings[name] >= 1, f"--model.{name} must be at least 1.")
    for name in ("dropout", "attention_dropout", "activation_dropout", "label_smoothing"):
        require(0 <= settings[name] < 1, f"--model.{name} must be at least 0 and below 1.")
    require(settings["lr"] >= 0, "--model.lr must not be negative.")
    length = settings["piece_length"]
    require(length is None or length >= 1, "--model.piece_length must be at least 1.")
    require(
        settings["dim"] % settings["heads"] == 0,
        f"--model.heads {settings['heads']} must divide --model.dim {settings['dim']}.",
    )
