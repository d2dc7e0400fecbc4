"""The tagging and parsing task."""

import logging
from dataclasses import replace
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import Decay, Position, Schedule
from leyden.models.parser import checks, early_updates, encoded_treebank, initial_weights
from leyden.models.parser.config import (
    BiLSTMSettings,
    Encoder,
    Initialisation,
    NetworkConfig,
    PretrainedSettings,
    TaggerSettings,
)
from leyden.models.parser.embedding import DropoutRates
from leyden.models.parser.inference import ParserInference
from leyden.models.parser.metrics import Punctuation
from leyden.models.parser.network import Network, Outputs
from leyden.models.parser.phases import PhaseSchedule
from leyden.models.parser.predicting import OutputFormat
from leyden.models.parser.pretrained import Folder, Pin, load_text_encoder
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.tagset import Tags
from leyden.models.parser.training_set import TrainingSet
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.parser.batches import Batch, HasDerivations, SentenceBatch, StateBatch
from leyden.tasks.parser.lexicons import Lexicons
from leyden.training import clock, sharding
from leyden.training.module import StepOutput
from leyden.training.objectives import Objective, Term

log = logging.getLogger(__name__)


class DependencyParser(ParserInference):
    """Tags words and builds their tree, one arc-standard transition at a time.

    With no encoder this is SyntaxNet (Andor et al. 2016): a window tagger, and a feed-forward
    parser that reads its tags. With one, a BiLSTM serves both (Kiperwasser and Goldberg 2016).

    Args:
        vocabs: The lexicons and the segmenter, from the datamodule.
        encoder: A BiLSTM that tags and gives each word a context, or none.
        tags: What one tag holds: UPOS, XPOS and features; the first two joined; XPOS, with UPOS
            looked up from it; or UPOS.
        lemmas: Predict lemmas, if the treebank has any.
        text_encoder: A pretrained encoder such as BERT, whose vectors the BiLSTM also reads: its
            name on the Hugging Face hub, or a folder.
        pretrained: How that is used.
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
        split_sentences: Find the sentences of plain text. If false, each line is one.
        max_sentence_length: `predict` gives an error in place of a longer sentence's tree.
        decode_words: Words that are parsed in one batch.
    """

    training_set: TrainingSet  # while fitting

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        encoder: Encoder = "bilstm",
        tags: Tags = "all",
        lemmas: bool = True,
        text_encoder: Folder | str | None = None,
        pretrained: PretrainedSettings = PretrainedSettings(),
        features: list[str] | None = None,
        hidden_dims: tuple[int, ...] = (200,),
        bilstm: BiLSTMSettings = BiLSTMSettings(),
        tagger: TaggerSettings = TaggerSettings(),
        initialisation: Initialisation = "torch",
        dropout: float = 0.2,
        hidden_dropout: float = 0.2,
        word_dropout: float = 0.1,
        rare_dropout: float = 0.0,
        normalisation: Literal["local", "global"] = "local",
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
        pretrained = self.hparams["pretrained"] = settings.group(PretrainedSettings, pretrained)
        settings.make_plain(self.hparams)
        checks.require_in_range(self.hparams)
        published, self.pin = None, Pin.of(vocabs.get("text_encoder"))
        if text_encoder is not None or self.pin is not None:
            published, self.pin = load_text_encoder(text_encoder, pretrained, self.pin)
            # A checkpoint gives its vocabularies back to this constructor, and so the pin too.
            self.hparams["vocabs"] = {**vocabs, "text_encoder": self.pin.stored()}
        self.network_config = NetworkConfig(
            Lexicons.of(vocabs),
            encoder=encoder,
            tags=tags,
            features=features,
            hidden_dims=hidden_dims,
            bilstm=bilstm,
            tagger=tagger,
            lemmas=lemmas,
            text_encoder=published,
            pretrained=pretrained,
        )
        self.network = self.build_network()
        if trainable is not None:
            initial_weights.train_only(self.network, trainable)
        self.lambda_tags = Schedule(lambda_tags, "--model.lambda_tags")
        if self.network.heads is not None:
            self.lambda_heads = Schedule(lambda_heads, "--model.lambda_heads")
        self.parser_spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        tagger_lr = lr if tagger.lr is None else tagger.lr
        self.tagger_spec = OptimizerSpec(
            tagger.optimizer or optimizer, tagger_lr, "--model.tagger.optimizer"
        )
        self.phases = self.updates.rate = PhaseSchedule.of(self.hparams)
        self._loaded = False
        self._saved_start: int | None = None

    def training_step(self, batch: Batch) -> StepOutput:
        """Train a window tagger first, if there is one, and then the parser."""
        tags = Term("tags", self.tags_loss, self.lambda_tags)
        l2 = Term("l2", self.l2_loss, 1 if self.hparams["l2"] else 0)
        counts = self.training_set.counts(batch, self.in_tagger_phase)
        if self.in_tagger_phase:
            return self.minimize(
                Objective(batch, self.run_tagger, [tags, l2], optimizers=["tagger"], counts=counts)
            )

        terms = [Term("arcs", self.global_loss if self.is_global else self.local_loss), l2]
        if self.network.encoder is not None:
            terms.append(tags)
        if self.network.heads is not None:
            terms.append(Term("heads", self.heads_loss, self.lambda_heads))
        terms += self.added_terms()
        trained = ["parser", "text_encoder"] if self.network.text_encoder else ["parser"]
        return self.minimize(
            Objective(batch, self.run_parser, terms, optimizers=trained, counts=counts)
        )

    def global_loss(self, batch: SentenceBatch, outputs: Outputs) -> Tensor:
        """Andor et al. 2016: the globally normalised loss, with early updates.

        A path's score is the sum of its actions' raw scores, with no softmax at each step. The
        softmax is over whole paths, and those in the beam stand in for all that there are.
        """
        scorer = PrecomputedScorer(self.network.parser, outputs.words)
        oracle = self.training_set.parser_states
        has_gold_path = self.training_set.has_gold_path[batch.sentences]
        if not has_gold_path.any():  # zero, but with gradients for the optimizer to step on
            return 0 * scorer(self.training_set.parser_rows(batch)).float().sum()
        # Search beside the gold path. Where it falls out of the beam, stop for an early update on
        # the paths so far. Then, as SyntaxNet's code does, restart from the gold state and finish
        # the sentence. A sentence's end is an update too.
        paths = early_updates.beam_search(
            scorer,
            self.network.config.system,
            gold_actions=oracle.actions_of(batch.sentences),
            gold_lengths=oracle.steps[batch.sentences],
            beam_size=self.hparams["train_beam_size"],
            max_steps=self.hparams["train_beam_steps"],
            has_gold_path=has_gold_path,
        )
        scores = self.network.score_paths(scorer, paths)  # [updates, the beam's paths and gold]
        # An update's loss is logsumexp(the paths' scores) - the gold path's score, which is:
        return -scores.log_softmax(1)[:, early_updates.GOLD].sum() / batch.size

    def local_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """Chen and Manning 2014: each gold action's cross-entropy, with illegal ones not masked."""
        assert outputs.action_scores is not None
        data = self.training_set
        total = data.actions.cross_entropy(outputs.action_scores, data.gold_actions(batch))
        if isinstance(batch, StateBatch):  # as in SyntaxNet, a short batch counts for less
            return total / batch.size
        return total / len(outputs.action_scores)

    def tags_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """Each gold tag's cross-entropy, under the BiLSTM or the tagger of Andor et al. 2016."""
        assert outputs.tag_scores is not None
        data = self.training_set
        total = data.tags.cross_entropy(outputs.tag_scores, data.gold_tags(batch))
        return total / self._word_loss_divisor(batch)

    def heads_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """Dozat and Manning 2017: each gold head's cross-entropy among its sentence's words."""
        assert outputs.head_scores is not None
        gold = self.training_set.gold_heads(batch)
        total = F.nll_loss(outputs.head_scores, gold, reduction="sum")
        return total / self._word_loss_divisor(batch)

    def l2_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        """SyntaxNet's penalty on the hidden layers that are being trained, already times `l2`."""
        scorer = self.network.tagger if self.in_tagger_phase else self.network.parser
        assert scorer is not None
        return self.hparams["l2"] * scorer.penalty()

    def run_tagger(self, batch: Batch) -> Outputs:
        """The forward pass of the window tagger's phase."""
        self.training_set.forget_tags()
        words, rows = self.training_set.words, self.training_set.tagger_rows(batch)
        return Outputs(words, tag_scores=self.network.score_tags(words, rows))

    def run_parser(self, batch: Batch) -> Outputs:
        """The forward pass of the parser's phase. The parser reads predicted tags, never gold."""
        data = self.training_set
        words = data.words if self.network.encoder else data.tagged(self.network, self._tag_copy())
        if isinstance(batch, StateBatch):
            scores = self.network.score_actions(words, data.parser_rows(batch))
            return Outputs(words, action_scores=scores)
        rows = None if self.is_global else data.parser_rows(batch)  # a search finds its own states
        return self.network(words.only(batch.sentences), rows)

    def build_network(self) -> Network:
        names = ("word_dropout", "rare_dropout", "dropout", "hidden_dropout")
        dropout = DropoutRates(*(self.hparams[name] for name in names))
        return Network(self.network_config, dropout, self.hparams["initialisation"])

    def build_optimizers(self) -> dict[str, Optimizer]:
        """Return the parser's optimizer, which trains a BiLSTM too, and any other part's."""
        layers = (x for x in self.modules() if isinstance(x, nn.Linear | nn.LSTM))
        matrices = [each for layer in layers for each in layer.parameters() if each.ndim == 2]
        tuned = list(self.network.text_encoder.parameters()) if self.network.text_encoder else []
        apart = set(tuned)
        weights = [x for x in self.network.trained_in("parser") if x not in apart]
        weights += self.parameters_outside(self.network)
        optimizers = {"parser": self.parser_spec.build(weights, matrices)}
        if self.network.tagger is not None:
            weights = self.network.trained_in("tagger")
            optimizers["tagger"] = self.tagger_spec.build(weights, matrices)
        if tuned:
            spec = OptimizerSpec("adamw", self.hparams["pretrained"]["lr"], "--model.pretrained.lr")
            optimizers["text_encoder"] = spec.build(tuned)
        return optimizers

    @property
    def first_parser_step(self) -> int:
        return self.phases.first_parser_step(clock.total_steps(self.trainer))

    @property
    def in_tagger_phase(self) -> bool:
        return clock.current_step(self.trainer) < self.first_parser_step

    @property
    def last_phase_start(self) -> int:
        """The steps that the tagger takes. Averaging and early stopping begin afresh after them."""
        return self.first_parser_step - self.first_parser_step % clock.accumulation(self.trainer)

    def _word_loss_divisor(self, batch: Batch) -> float:
        """Its words; but its nominal size for single states, and beside the global loss."""
        beside_global_loss = self.is_global and self.network.encoder is not None
        if isinstance(batch, StateBatch) or beside_global_loss:
            return batch.size
        return len(self.training_set.words_in(batch))

    def _tag_copy(self) -> int | None:
        """Which of the window tagger's noisy copies of the tags this update reads, if any."""
        if not (copies := self.hparams["tagger"]["noisy_copies"]):
            return None
        return clock.current_step(self.trainer) // clock.accumulation(self.trainer) % copies

    def setup(self, stage: str) -> None:
        """A checkpoint that is fine-tuned has been loaded by now, and one that resumes has not."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        mine = {key: x for key, x in self.hparams["vocabs"].items() if key != "text_encoder"}
        if stage != "fit":
            if isinstance(data, HasDerivations):  # it segments the raw text that is scored
                data.vocabs = mine  # type: ignore[attr-defined]
            return
        checks.require_trainable_data(data, self.hparams)
        theirs = getattr(data, "vocabs", mine)  # from Python, it may have counted its own
        shared = ("labels", "root_labels", "transitions", "segmenter")
        if any(theirs.get(key) != mine.get(key) for key in shared):
            data.vocabs = mine
        if self._loaded and self.hparams["reset_output"]:
            log.warning("The parser's output layer starts afresh, as --model.reset_output asks.")
            self.network.parser.initialise(self.hparams["initialisation"], output_only=True)

    def configure_model(self) -> None:
        sharding.shard(self, self.network, [], self.network.ENTRIES)
        super().configure_model()

    def compiled_parts(self) -> list[nn.Module]:
        """Return the feed-forward networks. torch cannot compile an LSTM."""
        return [self.network.tagger, self.network.parser] if self.network.tagger else []

    def on_fit_start(self) -> None:
        data, resumes = self.trainer.datamodule, self.trainer.ckpt_path is not None  # type: ignore[attr-defined]
        if resumes and self._saved_start is not None:  # extending a run must not wake the tagger
            start = Position(self._saved_start, relative=False)
            self.phases = self.updates.rate = replace(self.phases, tagger_steps=start)
        if not self._loaded:
            initial_weights.load_vectors(self.network, data)
        elif data.vectors_file and not resumes:
            log.warning(
                "The checkpoint has its own word vectors, so --data.vectors_file is unused."
            )
        total = clock.total_steps(self.trainer)
        checks.require_sound_phases(self.network, self.first_parser_step, total, self._loaded)
        self.training_set = TrainingSet(data.derivations(), self.network.config, self.device)
        if self.is_global:
            checks.require_gold_paths(self.training_set.has_gold_path)
        if self.pin is not None:
            self._encode_treebank(data, self.pin)

    def _encode_treebank(self, data: HasDerivations, pin: Pin) -> None:
        examples, is_frozen = self.training_set, self.network.text_encoder is None
        self._encoded = {} if is_frozen else None
        if is_frozen:
            examples.words = encoded_treebank.with_cached_vectors(
                examples.words, self.network, data, pin.digest
            )
        if not self._loaded:
            encoded_treebank.standardise(self.network, examples.words)

    def on_fit_end(self) -> None:
        del self.training_set
        self._encoded = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.trainer.global_step >= self.last_phase_start:
            checkpoint["parser_start"] = self.first_parser_step

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._loaded, self._saved_start = True, checkpoint.get("parser_start")
        checks.require_same_meaning(checkpoint.get("hyper_parameters"), self.hparams)
