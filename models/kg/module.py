"""The knowledge-graph task: its settings, its training step and its loss terms."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import torch.nn.functional as F
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden import settings
from leyden.config.schedule import Decay, Position, RateSchedule, Schedule
from leyden.models.kg import checks, exporting
from leyden.models.kg.calibration import Calibration
from leyden.models.kg.config import (
    RELATIONAL,
    Attention,
    Dropout,
    Encoder,
    NetworkConfig,
)
from leyden.models.kg.growing import Growth
from leyden.models.kg.inference import LinkPredictorInference
from leyden.models.kg.loss import Outputs, SampledSoftmax, score_batch
from leyden.models.kg.negatives import Negatives
from leyden.models.kg.neighbourhoods import NeighbourSettings
from leyden.models.kg.network import Network
from leyden.models.kg.paths.config import PathSettings
from leyden.models.kg.paths.loss import PathOutputs, score_paths
from leyden.models.kg.paths.network import PathNetwork
from leyden.models.kg.ranking import Method
from leyden.models.kg.scoring import ScoringName
from leyden.models.kg.text import Texts, TextSettings
from leyden.nn.devices import runs_ahead
from leyden.optim.row_adagrad import RowAdagrad
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.kg.triples import (
    OTHER_GRAPH,
    HasFacts,
    Queries,
    with_facts_of,
)
from leyden.training import sharding
from leyden.training.module import StepOutput
from leyden.training.objectives import Objective, Term
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)
# Merging a sparse gradient makes the host wait for a GPU, so smaller tables go without.
_DENSE_ON_A_GPU = 2**26
_CALIBRATION = "calibration"


class LinkPredictor(LinkPredictorInference):
    """Ranks the entities that would complete a fact, by their embeddings, by paths or by both.

    The embedding model is A2N (Bansal, Juan, Ravi and McCallum 2019), which attends to the known
    entity's neighbours. With no encoder it is plain DistMult, ComplEx or RotatE.

    Args:
        vocabs: The names, the training graph and any mentions, from the datamodule.
        method: Which models score an answer. Only paths can score entities that are new.
        paths: The path model. Most other settings are the embedding model's.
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
        top_evidence: Neighbours that it gives as evidence, and paths that it gives for each answer.
        exclude_known: Leave the training file's facts out of its answers.
        max_queries: The most queries that it asks in a search for missing facts.
        per_relation: Also score each relation by itself.
        val_candidates: Validate against a fixed sample of this many entities, which is quicker
            but flatters. The scores are then named `val/sampled_mrr` and so on.
        analysis_dir: `validate` and `test` write each query there, to right.txt or wrong.txt.
        max_scores: The most scores to hold in memory at once when ranking.
        log_projector: End a run by writing its vectors for TensorBoard's projector to its folder.
    """

    def __init__(
        self,
        vocabs: settings.Vocabs,
        *,
        method: Method = "embeddings",
        paths: PathSettings = PathSettings(),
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
        max_queries: int = 2000,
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
        self._reason_over(vocabs)
        self.paths = settings.group(PathSettings, paths)
        self.neighbours = settings.group(NeighbourSettings, neighbours)
        self.has_embeddings = method != "paths"
        reads = method != "paths" and encoder in RELATIONAL and self.neighbours.train_mentions != 0
        self.texts = texts = Texts(vocabs) if reads and "mentions" in vocabs else None
        self.shape = NetworkConfig(
            entities=int(vocabs.get(OTHER_GRAPH, 0)) or self.names.entity_count,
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
        if self.has_embeddings:
            self.network = self.build_network()
        self.path_network = None if method == "embeddings" else self.build_path_network()
        self._growth: Growth | None = None
        self._accumulators: dict[str, Tensor] = {}

        self.sampled_softmax = SampledSoftmax()
        self.negatives = settings.group(Negatives, negatives)
        self.lambda_n3 = Schedule(lambda_n3, "--model.lambda_n3")
        self.lambda_relation_prediction = Schedule(
            lambda_relation_prediction, "--model.lambda_relation_prediction"
        )
        self.table_spec = OptimizerSpec(table_optimizer, table_lr, "--model.table_optimizer")
        self.matrix_spec = OptimizerSpec(optimizer, lr, "--model.optimizer")
        self.path_spec = OptimizerSpec(
            self.paths.optimizer, self.paths.lr, "--model.paths.optimizer"
        )
        held = Position.parse(decay_from, "--model.decay_from")
        rate = RateSchedule(Position.parse(warmup, "--model.warmup"), lr_decay, held)
        self.updates = ManualUpdates(rate, clip_per_tensor)

        self.top_k, self.top_evidence, self.exclude_known = top_k, top_evidence, exclude_known

    def training_step(self, batch: Queries) -> StepOutput:
        """The two models learn apart, each by its own loss, and validation weighs them."""
        objectives = [self.embedding_objective(batch)] if self.has_embeddings else []
        if self.path_network is not None:
            first = Queries(*(column[: self.paths.queries] for column in batch))
            objectives.append(self.path_objective(first))
        return self.minimize(*objectives)

    def embedding_objective(self, batch: Queries) -> Objective:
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
        return Objective(
            batch,
            self.score_batch,
            terms,
            optimizers=self.optimizers_except("paths"),
            size=size,
            counts={"queries": size},
        )

    def path_objective(self, batch: Queries) -> Objective:
        terms = [
            Term("path_ranking", self.path_ranking_loss),
            Term("known_answers", self.known_answers_loss, self.paths.lambda_known),
            *(() if self.has_embeddings else self.added_terms()),
        ]
        size = len(batch.source)
        counts = {"path_queries" if self.has_embeddings else "queries": size}
        return Objective(
            batch,
            self.search_batch,
            terms,
            optimizers=["paths"],
            name="paths",
            size=size,
            counts=counts,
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

    def search_batch(self, batch: Queries) -> PathOutputs:
        """Search from each source, and score each query's target and its rivals."""
        assert self.path_network is not None
        return score_paths(self.path_network, self.graph, batch, self.neighbours.hide == "pair")

    def path_ranking_loss(self, batch: Queries, outputs: PathOutputs) -> Tensor:
        """Cross-entropy of a softmax over the target and all the wrong answers."""
        return F.softplus(outputs.rivals - outputs.target_score).mean()

    def known_answers_loss(self, batch: Queries, outputs: PathOutputs) -> Tensor:
        """The same for answers whose edge is in sight, which would otherwise rank anywhere."""
        losses = F.softplus(outputs.rivals.index_select(0, outputs.known_row) - outputs.known_score)
        return losses.sum() / max(1, len(losses))

    def build_network(self) -> Network:
        return Network(self.shape, self.texts)

    def build_path_network(self) -> PathNetwork:
        """Return a new path model. Every copy comes from here, as from `build_network`."""
        return PathNetwork(self.paths, self.shape.relations)

    def build_optimizers(self) -> dict[str, Optimizer]:
        """Return one for the embedding tables, one for their other weights, and one for paths."""
        optimizers = self._build_embedding_optimizers() if self.has_embeddings else {}
        if (network := self.path_network) is not None:
            outside = [] if self.has_embeddings else self.parameters_outside(network)
            matrices = [x.weight for x in network.modules() if isinstance(x, nn.Linear)]
            optimizers["paths"] = self.path_spec.build([*network.parameters(), *outside], matrices)
        return optimizers

    def _build_embedding_optimizers(self) -> dict[str, Optimizer]:
        # Ranks can only average dense gradients.
        strategy = self.trainer.strategy
        alone = isinstance(strategy, SingleDeviceStrategy)
        for table in self.network.entity_tables():
            pays = not runs_ahead(strategy.root_device) or table.weight.numel() > _DENSE_ON_A_GPU
            table.sparse = alone and pays and self.table_spec.takes_sparse_gradients
        tables = self.network.table_parameters()
        optimizers = {"tables": self.table_spec.build(tables)}
        if isinstance(optimizers["tables"], RowAdagrad):
            for name, rows in self.named_parameters():
                if (sums := self._accumulators.pop(name, None)) is not None:
                    optimizers["tables"].state[rows]["sum"] = sharding.placed_like(sums, rows)
        others = [p for p in self.network.parameters() if all(p is not x for x in tables)]
        if others := others + self.parameters_outside(self.network, self.path_network):
            matrices = [p for p in others if p.ndim == 2]
            optimizers["others"] = self.matrix_spec.build(others, matrices)
        return optimizers

    def compiled_parts(self) -> Sequence[nn.Module]:
        """A search's sizes all depend on its values, so the path model stays eager."""
        if not self.has_embeddings:
            return []
        return [self.network, self.network.scoring, self.sampled_softmax]

    def grown_weights(
        self, weights: dict[str, Tensor], vocabs: dict[str, Any]
    ) -> dict[str, Tensor]:
        """Give a checkpoint's weights rows for new names, and add either model if they lack it."""
        self._growth = Growth(vocabs, self.names)
        return self._growth.weights(weights, self.state_dict())

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[_CALIBRATION] = asdict(self.calibration)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint.get("hyper_parameters", {})
        checks.require_as_trained(self.hparams, self.shape, saved)
        if saved.get("method", "embeddings") == self.hparams["method"]:
            self.calibration = Calibration(**checkpoint.get(_CALIBRATION, {}))
        if self._growth is not None and self.has_embeddings and saved.get("method") != "paths":
            names: dict[Tensor, str] = {x: name for name, x in self.named_parameters()}
            tables = {names[table]: table for table in self.network.table_parameters()}
            self._accumulators = self._growth.accumulators(checkpoint, tables)

    def on_fit_start(self) -> None:
        vocabs, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, HasFacts):
            self.hparams["vocabs"] = with_facts_of(data, vocabs)
            self._reason_over(self.hparams["vocabs"])
        if self.hparams["log_projector"]:
            exporting.require_no_other_projector(Path(self.trainer.default_root_dir))
        if "mentions" in vocabs and not (self.has_embeddings and self.shape.encoder in RELATIONAL):
            log.warning("The mentions go unused: only the encoders edges and paths read text.")

    def on_fit_end(self) -> None:
        if self.hparams["log_projector"]:
            self.gather_network()
            if self.trainer.is_global_zero:
                self.export(Path(self.trainer.default_root_dir), "projector")
            self.release_network()
