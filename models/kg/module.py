"""The knowledge-graph task: its settings, its training step and its loss terms."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
import torch.nn.functional as F
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import Decay, Position, RateSchedule, Schedule
from leyden.exhibits import Exhibit
from leyden.models.kg import analysis, checks, exporting
from leyden.models.kg.config import (
    NEIGHBOURS_OF,
    RELATIONAL,
    Attention,
    Dropout,
    Encoder,
    NetworkConfig,
)
from leyden.models.kg.evaluation import Evaluation, Summary
from leyden.models.kg.graph import Graph
from leyden.models.kg.loss import Outputs, SampledSoftmax, score_batch
from leyden.models.kg.names import Names
from leyden.models.kg.negatives import Negatives
from leyden.models.kg.neighbourhoods import NeighbourSampler, NeighbourSettings
from leyden.models.kg.network import Network
from leyden.models.kg.predicting import QueryAnswerer, answer_rows, query_lines
from leyden.models.kg.ranking import Ranker
from leyden.models.kg.scoring import ScoringName
from leyden.models.kg.text import Texts, TextSettings
from leyden.nn.devices import runs_ahead
from leyden.nn.modes import evaluating
from leyden.optim.spec import OptimizerSpec
from leyden.protocols import Comparison
from leyden.tasks.kg.triples import HasFacts, Queries, RankedQueries, with_facts_of
from leyden.training.module import StepOutput, TaskModule
from leyden.training.objectives import Objective, Term
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)
# Merging a sparse gradient makes the host wait for a GPU, so smaller tables go without.
_DENSE_ON_A_GPU = 2**26


class LinkPredictor(TaskModule[Network]):
    """Ranks the entities that would complete a fact, by attending to the known entity's neighbours.

    This is A2N (Bansal, Juan, Ravi and McCallum 2019). With no encoder it is plain DistMult,
    ComplEx or RotatE.

    Args:
        vocabs: The names, the training graph and any mentions, from the datamodule.
        encoder: What a source attends to: its edges (A2N), its paths, or the entities linked to
            it. both_ends encodes every candidate too, which is very slow.
        attention: How neighbours are weighted and pooled.
        scoring: How a source and a relation are compared with a candidate.
        dim: Real numbers in each vector.
        graph: inverse gives each direction of a relation its own vector, and reverse derives one
            from the other. auto is inverse for edges and paths, and otherwise reverse.
        residual: Add the source's own vector to the encoder's output.
        tanh: Apply tanh to entity and relation vectors as they are looked up.
        neighbour_tables: Give neighbours entity and relation tables of their own.
        init_scale: The tables' standard deviation at the start; null is Glorot-uniform.
        neighbours: How neighbourhoods are drawn.
        text: The encoder of mentions.
        dropout: Dropout rates.
        negatives: What a target is trained against.
        lambda_n3: Weight of the N3 norm: a number, or a schedule such as `0:0.1,100%:0.05`.
        lambda_relation_prediction: Weight of predicting a fact's relation from its entities.
        table_optimizer: For entity, relation and word vectors: a name and its settings. On one
            device, row_adagrad touches only the entities in a batch, unless a GPU's table is small.
        table_lr: Its peak learning rate.
        optimizer: For all other weights, such as the encoder's matrices and a scorer's own.
        lr: Its peak learning rate.
        warmup: Length of the learning rates' linear rise, in steps or as a share like `5%`.
        decay_from: The step or share until which they then stay at their peak.
        lr_decay: How they fall after that.
        clip_per_tensor: Apply `--trainer.gradient_clip_val` to each tensor's norm by itself.
        top_k: Answers that `predict` gives for a query.
        top_evidence: Neighbours that it gives as evidence.
        exclude_known: Leave the training file's facts out of its answers.
        per_relation: Also score each relation by itself.
        val_candidates: Validate against a fixed sample of this many entities, which is quicker
            but flatters. The scores are then named `val/sampled_mrr` and so on.
        analysis_dir: `validate` and `test` write each query there, to right.txt or wrong.txt.
        max_scores: The most scores to hold in memory at once when ranking.
        log_projector: End a run by writing its vectors for TensorBoard's projector to its folder.
    """

    prompt = "Type `head relation ?` or `? relation tail`, with tabs if a name has spaces."

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        encoder: Encoder = "edges",
        attention: Attention = "bilinear",
        scoring: ScoringName = "distmult",
        dim: int = 100,
        graph: Literal["auto", "inverse", "reverse"] = "auto",
        residual: bool = True,
        tanh: bool = False,
        neighbour_tables: bool = False,
        init_scale: float | None = 0.05,
        neighbours: NeighbourSettings = NeighbourSettings(),
        text: TextSettings = TextSettings(),
        dropout: Dropout = Dropout(),
        negatives: Negatives = Negatives(),
        lambda_n3: float | str = 0.05,
        lambda_relation_prediction: float | str = 0.0,
        table_optimizer: str = "row_adagrad",
        table_lr: float = 0.3,
        optimizer: str = "adam,beta1=0.9",
        lr: float = 0.001,
        warmup: int | str = 0,
        decay_from: int | str = "50%",
        lr_decay: Decay = "linear",
        clip_per_tensor: bool = False,
        top_k: int = 10,
        top_evidence: int = 5,
        exclude_known: bool = False,
        per_relation: bool = False,
        val_candidates: int | None = None,
        analysis_dir: Path | None = None,
        max_scores: int = 2**24,
        log_projector: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        settings.make_plain(self.hparams)
        checks.require_in_range(self.hparams)
        self.names = Names(vocabs)
        self.neighbours = settings.group(NeighbourSettings, neighbours)
        reads = encoder in RELATIONAL and self.neighbours.train_mentions != 0
        self.texts = texts = Texts(vocabs) if reads and "mentions" in vocabs else None
        self.shape = NetworkConfig(
            entities=self.names.entity_count,
            relations=len(self.names.relations),
            dim=dim,
            encoder=encoder,
            attention=attention,
            scoring=scoring,
            inverse=encoder in RELATIONAL if graph == "auto" else graph == "inverse",
            residual=residual,
            tanh=tanh,
            neighbour_tables=neighbour_tables,
            init_scale=init_scale,
            path_length=self.neighbours.path_length,
            words=len(self.names.words) if texts else 0,
            sentence_dim=texts.width if texts and texts.precomputed else 0,
            text=settings.group(TextSettings, text),
            dropout=settings.group(Dropout, dropout),
        )
        self.network = self.build_network()
        self._graph: Graph | None = None

        self.sampled_softmax = SampledSoftmax()
        self.negatives = settings.group(Negatives, negatives)
        self.lambda_n3 = Schedule(lambda_n3, "--model.lambda_n3")
        self.lambda_relation_prediction = Schedule(
            lambda_relation_prediction, "--model.lambda_relation_prediction"
        )
        self.table_spec = OptimizerSpec(table_optimizer, table_lr, "--model.table_optimizer")
        self.matrix_spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        held = Position.parse(decay_from, "--model.decay_from")
        rate = RateSchedule(Position.parse(warmup, "--model.warmup"), lr_decay, held)
        self.updates = ManualUpdates(rate, clip_per_tensor)

        self.top_k, self.top_evidence, self.exclude_known = top_k, top_evidence, exclude_known
        self._evaluation: Evaluation | None = None
        self._summary = Summary({}, [], [], [])

    def training_step(self, batch: Queries) -> StepOutput:
        terms = [
            Term("ranking", self.ranking_loss),
            Term("n3", self.n3_loss, self.lambda_n3),
            Term(
                "relation_prediction",
                self.relation_prediction_loss,
                self.lambda_relation_prediction,
            ),
            *self.added_terms(),
        ]
        size = len(batch.source)
        return self.minimize(
            Objective(batch, self.score_batch, terms, size=size, counts={"queries": size})
        )

    def score_batch(self, batch: Queries) -> Outputs:
        """Draw neighbours and negatives, and score each query's target and negatives."""
        sampler = self.neighbour_sampler(training=True)
        return score_batch(self.network, sampler, self.negatives, batch)

    def ranking_loss(self, batch: Queries, outputs: Outputs) -> Tensor:
        """Bansal et al. 2019: cross-entropy of a softmax over the target and its negatives."""
        return self.sampled_softmax(outputs.target_score, outputs.negatives)

    def n3_loss(self, batch: Queries, outputs: Outputs) -> Tensor:
        """Lacroix et al. 2018: penalise the cubed magnitudes of each fact's three vectors."""
        norm = self.network.scoring.n3(outputs.source, outputs.relation, outputs.target)
        return norm / len(batch.source)

    def relation_prediction_loss(self, batch: Queries, outputs: Outputs) -> Tensor:
        """Chen et al. 2021: predict a fact's relation from its two entities."""
        logits = self.network.relation_scores(batch.source, batch.target)
        return F.cross_entropy(logits, batch.relation)

    def build_network(self) -> Network:
        return Network(self.shape, self.texts)

    def build_optimizers(self) -> dict[str, Optimizer]:
        """Return one optimizer for the embedding tables, and one for any other weights."""
        # Ranks can only average dense gradients.
        strategy = self.trainer.strategy
        alone = isinstance(strategy, SingleDeviceStrategy)
        for table in self.network.entity_tables():
            pays = not runs_ahead(strategy.root_device) or table.weight.numel() > _DENSE_ON_A_GPU
            table.sparse = alone and pays and self.table_spec.takes_sparse_gradients
        tables = self.network.table_parameters()
        optimizers = {"tables": self.table_spec.build(tables)}
        others = [p for p in self.network.parameters() if all(p is not x for x in tables)]
        if others := others + self.parameters_outside(self.network):
            matrices = [p for p in others if p.ndim == 2]
            optimizers["others"] = self.matrix_spec.build(others, matrices)
        return optimizers

    def compiled_parts(self) -> Sequence[nn.Module]:
        return [self.network, self.network.scoring, self.sampled_softmax]

    @property
    def graph(self) -> Graph:
        """The training graph, on the module's device."""
        if self._graph is None or self._graph.triples.device != self.device:
            facts = self.hparams["vocabs"]["triples"].to(self.device)
            mentions = self.texts.edges().to(self.device) if self.texts else None
            self._graph = Graph(facts, self.shape.entities, self.shape.relations, mentions)
        return self._graph

    def neighbour_sampler(self, training: bool = False) -> NeighbourSampler:
        kind = NEIGHBOURS_OF.get(self.shape.encoder, "edge")
        return NeighbourSampler(self.graph, kind, self.neighbours, self.texts is not None, training)

    def ranker(self) -> Ranker:
        return Ranker(self.whole_network, self.neighbour_sampler(), self.hparams["max_scores"])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checks.require_as_trained(self.hparams, self.shape, checkpoint.get("hyper_parameters", {}))

    def setup(self, stage: str) -> None:
        """From Python, a datamodule may have numbered the names in its own way."""
        mine, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        theirs: Any = getattr(data, "vocabs", mine)
        if any(theirs[key] != mine[key] for key in ("entities", "relations")):
            data.vocabs = mine

    def on_fit_start(self) -> None:
        vocabs, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, HasFacts):
            self.hparams["vocabs"], self._graph = with_facts_of(data, vocabs), None
        if self.hparams["log_projector"]:
            exporting.require_no_other_projector(Path(self.trainer.default_root_dir))
        if "mentions" in vocabs and self.shape.encoder not in RELATIONAL:
            log.warning("The mentions go unused: only the encoders edges and paths read text.")

    def on_fit_end(self) -> None:
        if self.hparams["log_projector"]:
            self.gather_network()
            if self.trainer.is_global_zero:
                self.export(Path(self.trainer.default_root_dir), "projector")
            self.release_network()

    def on_validation_epoch_start(self) -> None:
        folder = None if self.is_fitting else self.hparams["analysis_dir"]
        self._evaluation = Evaluation(
            self.ranker(),
            self.names,
            per_relation=self.hparams["per_relation"],
            candidates=None if self.trainer.testing else self.hparams["val_candidates"],
            top_evidence=self.top_evidence,
            analysis_dir=None if folder is None else Path(folder),
        )

    def validation_step(self, batch: RankedQueries) -> None:
        assert self._evaluation is not None
        self._evaluation.add(batch)

    def on_validation_epoch_end(self) -> None:
        assert self._evaluation is not None
        scores, self._summary = self._evaluation.finish()
        self._evaluation = None  # it may hold an unsharded copy of the network
        self.log_scores(scores)

    def score_protocol(self) -> dict[str, str]:
        """Return how the last pass ranked, and what it did about unseen names."""
        return self._summary.protocol

    def sample_outputs(self) -> list[dict[str, str]]:
        """Return the first few queries of the last pass, with their evidence."""
        return self._summary.samples

    def comparisons(self) -> list[Comparison]:
        """Return the last pass's MRR beside that of relation-wise frequency."""
        return self._summary.comparisons

    def exhibits(self) -> list[Exhibit]:
        """Return a few queries from all over the last pass, with their answers and evidence."""
        return [analysis.table(self._summary.shown)] if self._summary.shown else []

    def predict_step(self, batch: list[str]) -> list[dict[str, Any]]:
        return self.predict(batch)

    def predict(self, inputs: Iterable[str | Sequence[str]]) -> list[dict[str, Any]]:
        """Answer queries, each `head<TAB>relation<TAB>?`, `?<TAB>relation<TAB>tail` or a 3-tuple.

        Returns:
            For each, its `query`, `answers` and `evidence`, and an `error` if it has no answer.
        """
        known = [self.graph]
        if (held_out := self.hparams["vocabs"].get("held_out")) is not None:
            known.append(Graph(held_out.to(self.device), self.shape.entities, self.shape.relations))
        wanted = (known, self.top_k, self.top_evidence, self.exclude_known)
        with evaluating(self), torch.autocast(self.device.type, enabled=False):
            return QueryAnswerer(self.ranker(), self.names, *wanted).answer(query_lines(inputs))

    def prediction_rows(self, given: Any, output: Any) -> list[dict[str, str | float | None]]:
        """Return a row for each of a query's answers, or one for its error."""
        return answer_rows(output)

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    @torch.no_grad()
    def export(self, folder: Path, format: str) -> None:
        """Write the named vectors as `vectors`, or for TensorBoard's `projector`."""
        write = {"vectors": exporting.write_vectors, "projector": exporting.write_projector}[format]
        write(folder, exporting.tables(self.whole_network, self.names))
