"""The tagging and parsing task."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import Decay, Position, Schedule
from leyden.errors import UserError, require
from leyden.exhibits import Exhibit
from leyden.models.parser import starting
from leyden.models.parser.embedding import Noise
from leyden.models.parser.evaluation import Evaluation, Outcome
from leyden.models.parser.examples import Examples
from leyden.models.parser.metrics import Punctuation
from leyden.models.parser.network import Network
from leyden.models.parser.objective import Batch, Normalisation, Objective
from leyden.models.parser.parsing import Parsing
from leyden.models.parser.predicting import Input, OutputFormat, Predicting
from leyden.models.parser.rates import Phases
from leyden.models.parser.shape import (
    BiLSTMSettings,
    Encoder,
    Initialisation,
    Shape,
    TaggerSettings,
)
from leyden.models.parser.tagset import Tags
from leyden.nn.modes import evaluating
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.parser.batches import HasDerivations, SentenceBatch
from leyden.tasks.parser.conllu import Sentence
from leyden.tasks.parser.lexicons import Lexicons
from leyden.tasks.parser.tokeniser import Tokeniser
from leyden.training import clock, sharding
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)


class DependencyParser(pl.LightningModule):
    """Tags words and builds their tree, one arc-standard transition at a time.

    With no encoder this is SyntaxNet (Andor et al. 2016): a window tagger, and a feed-forward
    parser that reads its tags. With one, a BiLSTM serves both (Kiperwasser and Goldberg 2016).

    Args:
        vocabs: The lexicons and the tokeniser, from the datamodule.
        encoder: A BiLSTM that tags and gives each word a context, or none.
        tags: What one tag holds: UPOS, XPOS and features; the first two joined; XPOS, with UPOS
            looked up from it; or UPOS.
        features: The parser's templates, such as `lower,dim=64 @ s0 s1.left b0..2`. null is four
            contexts, or with no encoder SyntaxNet's 52 slots.
        hidden_dims: The parser's ReLU layers; there may be none.
        bilstm: The encoder.
        tagger: The window tagger.
        initialisation: How the feed-forward layers start: as torch's do, or with SyntaxNet's tiny
            weights.
        dropout: Dropout on the vectors of words, and between an encoder's layers.
        hidden_dropout: Dropout after each ReLU layer, in local training.
        word_dropout: The chance that a training word is read as an unknown one.
        rare_dropout: Above 0, a value that training has n times, of any attribute, is also read
            as unknown with the chance `rare_dropout / (rare_dropout + n)`.
        normalisation: Train on each action's probability, or on whole paths' within a beam.
        train_beam_size: The beam's width in global training.
        train_beam_steps: There, a beam stops and restarts after this many actions; null is never.
        reset_output: When fine-tuning, start the parser's output layer afresh.
        trainable: Train only the weights of these names, such as `parser.hidden`; null is all.
        lambda_tags: Weight of the loss on tags: a number, or a schedule such as `0:1,100%:0.2`.
        lambda_heads: Weight of the loss on heads, if `bilstm.head_dim` is set; likewise.
        l2: Weight of half the squared norm of the hidden layers' weights and biases.
        optimizer: A name and its settings, such as `sgd,momentum=0.9`.
        lr: Peak learning rate.
        warmup: Length of the learning rate's linear rise, in steps or as a share like `5%`.
        lr_decay: How it falls after that.
        lr_decay_steps: Also multiply it by `lr_decay_factor` after each so many steps.
        lr_decay_factor: See `lr_decay_steps`.
        beam_size: Width of the beam in scoring and predicting; 1 is greedy.
        path_scores: What that beam adds up. auto is raw scores after global training, and
            otherwise log-probabilities.
        head_weight: If `bilstm.head_dim` is set, a path's score also counts its arcs'
            log-probabilities as heads, times this.
        skip_punctuation: Leave punctuation out of UAS and LAS, as found by its gold UPOS, its gold
            XPOS (with or without brackets) or its form.
        n_best: Above 1, `predict` gives up to this many trees for each sentence, with scores.
        output_format: `predict` writes CoNLL-U, or draws trees.
        split_sentences: A line of plain text may hold several sentences.
        max_sentence_length: `predict` refuses a sentence of more words.
        decode_words: Words that are parsed in one batch.
    """

    prompt = "Type some text to parse."

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        encoder: Encoder = "bilstm",
        tags: Tags = "all",
        features: list[str] | None = None,
        hidden_dims: tuple[int, ...] = (200,),
        bilstm: BiLSTMSettings = BiLSTMSettings(),
        tagger: TaggerSettings = TaggerSettings(),
        initialisation: Initialisation = "torch",
        dropout: float = 0.2,
        hidden_dropout: float = 0.2,
        word_dropout: float = 0.1,
        rare_dropout: float = 0.0,
        normalisation: Normalisation = "local",
        train_beam_size: int = 10,
        train_beam_steps: int | None = 50,
        reset_output: bool = False,
        trainable: list[str] | None = None,
        lambda_tags: float | str = 1.0,
        lambda_heads: float | str = 1.0,
        l2: float = 0.0,
        optimizer: str = "adamw,beta2=0.98",
        lr: float = 0.005,
        warmup: int | str = "3%",
        lr_decay: Decay = "linear",
        lr_decay_steps: int | None = None,
        lr_decay_factor: float = 0.96,
        beam_size: int = 1,
        path_scores: Literal["auto", "raw", "log_probabilities"] = "auto",
        head_weight: float = 1.0,
        skip_punctuation: Punctuation = "none",
        n_best: int = 1,
        output_format: OutputFormat = "conllu",
        split_sentences: bool = True,
        max_sentence_length: int = 2000,
        decode_words: int = 4000,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        bilstm = self.hparams["bilstm"] = settings.group(BiLSTMSettings, bilstm)
        tagger = self.hparams["tagger"] = settings.group(TaggerSettings, tagger)
        settings.make_plain(self.hparams)
        _check_ranges(self.hparams)
        self.shape = Shape(
            Lexicons.of(vocabs),
            encoder=encoder,
            tags=tags,
            features=features,
            hidden_dims=hidden_dims,
            bilstm=bilstm,
            tagger=tagger,
        )
        noise = Noise(word_dropout, rare_dropout, dropout, hidden_dropout)
        build = partial(Network, self.shape, noise, initialisation)
        self.network, self._whole = build(), sharding.WholeCopy(build)
        if trainable is not None:
            starting.train_only(self.network, trainable)

        self.automatic_optimization = False
        self.lambda_tags = Schedule(lambda_tags, "--model.lambda_tags")
        if self.network.heads is not None:
            self.lambda_heads = Schedule(lambda_heads, "--model.lambda_heads")
        self.parser_spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        self.tagger_spec = OptimizerSpec(
            tagger.optimizer or optimizer,
            lr if tagger.lr is None else tagger.lr,
            "--model.tagger.optimizer",
        )
        tagger_steps = tagger.steps if self.network.tagger else 0
        self.phases = Phases(
            Position.parse(warmup, "--model.warmup"),
            lr_decay,
            factor=lr_decay_factor,
            tagger_steps=Position.parse(tagger_steps, "--model.tagger.steps"),
            stairs=(tagger.lr_decay_steps or lr_decay_steps, lr_decay_steps),
        )
        self.updates = ManualUpdates(self.phases)
        self._objective: Objective | None = None
        self._evaluation: Evaluation | None = None
        self._outcome = Outcome({}, {}, [], [])
        self._loaded = False
        self._saved_start: int | None = None

    @cached_property
    def tokeniser(self) -> Tokeniser:
        return Tokeniser.of(self.hparams["vocabs"])

    def parsing(self) -> Parsing:
        given = self.hparams
        raw = given["path_scores"] == "raw" or (
            given["path_scores"] == "auto" and given["normalisation"] == "global"
        )
        network = self._whole.instead_of(self.network)
        return Parsing(
            network, given["beam_size"], not raw, given["head_weight"], given["decode_words"]
        )

    @property
    def last_phase_start(self) -> int:
        """The steps that the tagger takes. Averaging and early stopping begin afresh after them."""
        steps = self.phases.first_parser_step(clock.total_steps(self.trainer))
        return steps - steps % clock.accumulation(self.trainer)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.trainer.global_step >= self.last_phase_start:
            checkpoint["parser_start"] = self.phases.first_parser_step(
                clock.total_steps(self.trainer)
            )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._loaded, self._saved_start = True, checkpoint.get("parser_start")
        starting.require_same_meaning(checkpoint.get("hyper_parameters"), self.hparams)

    def setup(self, stage: str) -> None:
        """A checkpoint that is fine-tuned has been loaded by now, and one that resumes has not."""
        mine, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit":
            return
        if not isinstance(data, HasDerivations):
            raise UserError("DependencyParser trains on TreebankData; give that as --data.")
        theirs: Any = getattr(data, "vocabs", mine)  # from Python, it may have counted its own
        if any(theirs[key] != mine[key] for key in ("labels", "root_labels", "transitions")):
            data.vocabs = mine  # type: ignore[attr-defined]
        for needs_sentences in ("encoder bilstm", "normalisation global"):
            name, value = needs_sentences.split()
            require(
                self.hparams[name] != value or data.batching == "sentences",
                f"--model.{needs_sentences} needs --data.batching sentences.",
            )
        if self._loaded and self.hparams["reset_output"]:
            log.warning("The parser's output layer starts afresh, as --model.reset_output asks.")
            self.network.parser.initialise(self.hparams["initialisation"], output_only=True)

    def configure_model(self) -> None:
        sharding.shard(self, self.network, [])

    def compiled_parts(self) -> list[nn.Module]:
        """Return the feed-forward networks. torch cannot compile an LSTM."""
        return [self.network.tagger, self.network.parser] if self.network.tagger else []

    def configure_optimizers(self) -> list[Optimizer]:
        """Return the parser's optimizer, which trains an encoder too, and a window tagger's."""
        layers = (x for x in self.network.modules() if isinstance(x, nn.Linear | nn.LSTM))
        matrices = [each for layer in layers for each in layer.parameters() if each.ndim == 2]
        return [
            spec.build(own, matrices)
            for spec, phase in ((self.parser_spec, "parser"), (self.tagger_spec, "tagger"))
            if (own := self.network.trained_in(phase))
        ]

    def on_fit_start(self) -> None:
        given, total = self.hparams, clock.total_steps(self.trainer)
        data, resumes = self.trainer.datamodule, self.trainer.ckpt_path is not None  # type: ignore[attr-defined]
        if resumes and self._saved_start is not None:  # extending a run must not wake the tagger
            start = Position(self._saved_start, relative=False)
            self.phases = self.updates.rate = replace(self.phases, tagger_steps=start)
        if not self._loaded:
            starting.load_vectors(self.network, data)
        elif data.vectors_file and not resumes:
            log.warning(
                "The checkpoint has its own word vectors, so --data.vectors_file is unused."
            )
        first = self.phases.first_parser_step(total)
        starting.require_sound_phases(self.network, first, total, self._loaded)
        self._objective = Objective(
            Examples(data.derivations(), self.shape, self.device),
            given["normalisation"],
            given["train_beam_size"],
            given["train_beam_steps"],
            given["l2"],
        )

    def training_step(self, batch: Batch) -> dict[str, Any]:
        objective, step = self._objective, clock.current_step(self.trainer)
        assert objective is not None
        tagging = step < self.phases.first_parser_step(clock.total_steps(self.trainer))
        if isinstance(batch, SentenceBatch):
            counts = {"words": int(objective.examples.words.lengths[batch.sentences].sum())}
        else:
            counts = {"states": len(batch.words if tagging else batch.states)}
        if not (window := self.updates.window(self, batch)):
            return {"counts": counts}
        copies = self.hparams["tagger"]["noisy_copies"]
        copy = step // clock.accumulation(self.trainer) % copies if copies else None
        terms_of = objective.of_tagger if tagging else partial(objective.of_parser, copy=copy)
        weights = {"tags": clock.scheduled(self.lambda_tags, self.trainer)}
        if self.network.heads is not None:
            weights["heads"] = clock.scheduled(self.lambda_heads, self.trainer)
        means: dict[str, Tensor] = {}

        def loss(each: Batch) -> Tensor:
            terms = self.network(partial(terms_of, batch=each))
            for name, term in terms.items():
                means[name] = means.get(name, 0) + term.detach() / len(window)
            return torch.stack([weights.get(k, 1) * x for k, x in terms.items()]).sum() / len(
                window
            )

        optimizer = self.trainer.optimizers[tagging]
        total = self.updates.step(self, [partial(loss, x) for x in window], optimizers=[optimizer])
        return {"loss": total, "losses": means, "counts": counts}

    def on_fit_end(self) -> None:
        self._objective = None

    def on_validation_epoch_start(self) -> None:
        self._whole.gather(self.network)
        self._evaluation = Evaluation(self.parsing(), self.hparams["skip_punctuation"])

    def validation_step(self, batch: list[Sentence]) -> None:
        assert self._evaluation is not None
        self._evaluation.add(batch)

    def on_validation_epoch_end(self) -> None:
        assert self._evaluation is not None
        self._outcome, self._evaluation = self._evaluation.finish(), None
        self._whole.release()
        split = "test" if self.trainer.testing else "val"
        # Every rank has computed the same scores. A mean of them would be rounded.
        named = {f"{split}/{name}": score for name, score in self._outcome.scores.items()}
        self.log_dict(named, sync_dist=True, reduce_fx="max")

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: list[Sentence]) -> None:
        self.validation_step(batch)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def score_protocol(self) -> dict[str, str]:
        """Return how the last pass decoded and counted."""
        return self._outcome.protocol

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the tags and arcs of the last pass's first sentences."""
        return self._outcome.samples

    def exhibits(self) -> list[Exhibit]:
        """Return the last pass's first trees, and its precision and recall for each relation."""
        return self._outcome.exhibits

    def on_predict_start(self) -> None:
        self._whole.gather(self.network)

    def predict_step(self, batch: list[Input]) -> list[str]:
        return self.predict(batch)

    def predict(self, inputs: Iterable[Input]) -> list[str]:
        """Parse inputs, each of which is plain text, a list of tokens, or CoNLL-U.

        Returns:
            For each, its sentences in CoNLL-U, less the blank line that ends the last.
        """
        names = ("n_best", "output_format", "split_sentences", "max_sentence_length")
        predicting = Predicting(self.parsing(), self.tokeniser, *(self.hparams[x] for x in names))
        with evaluating(self):
            return predicting.outputs([inputs] if isinstance(inputs, str) else inputs)


def _check_ranges(given: Any) -> None:
    names = ["beam_size", "train_beam_size", "train_beam_steps", "n_best"]
    names += ["lr_decay_steps", "max_sentence_length", "decode_words"]
    whole = {name: given[name] for name in names}
    whole["tagger.lr_decay_steps"] = given["tagger"]["lr_decay_steps"]
    for name, value in whole.items():
        require(value is None or value >= 1, f"--model.{name} must be at least 1.")
    for name in ("dropout", "hidden_dropout", "word_dropout"):
        require(0 <= given[name] < 1, f"--model.{name} must be at least 0 and below 1.")
    for name in ("lr", "l2", "rare_dropout", "head_weight"):
        require(given[name] >= 0, f"--model.{name} must not be negative.")
    require(
        0 < given["lr_decay_factor"] <= 1, "--model.lr_decay_factor must be above 0, and at most 1."
    )
    require(
        given["n_best"] <= given["beam_size"],
        f"--model.n_best {given['n_best']} needs --model.beam_size {given['n_best']} or more.",
    )
