"""The half of `LinkPredictor` that validates, tests, predicts and exports."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from leyden.errors import CannotExport, require
from leyden.exhibits import Exhibit
from leyden.models.kg import analysis, exporting
from leyden.models.kg.calibration import Calibration
from leyden.models.kg.config import (
    NEIGHBOURS_OF,
    NetworkConfig,
)
from leyden.models.kg.evaluation import Evaluation, Summary
from leyden.models.kg.graph import Graph
from leyden.models.kg.names import Names
from leyden.models.kg.neighbourhoods import NeighbourSampler, NeighbourSettings
from leyden.models.kg.network import Network
from leyden.models.kg.paths.config import PathSettings
from leyden.models.kg.paths.network import PathNetwork
from leyden.models.kg.paths.scorer import PathScorer
from leyden.models.kg.predicting import QueryAnswerer, answer_rows
from leyden.models.kg.questions import query_lines
from leyden.models.kg.ranking import Ranker
from leyden.models.kg.text import Texts
from leyden.nn.modes import evaluating
from leyden.protocols import Comparison
from leyden.statistics.items import Items
from leyden.tasks.kg.triples import (
    OTHER_GRAPH,
    HasNames,
    RankedQueries,
)
from leyden.training import sharding
from leyden.training.module import TaskModule


class LinkPredictorInference(TaskModule[Network]):
    """`LinkPredictor` sets these attributes, and describes the settings."""

    prompt = (
        "Type `head relation ?`, another end as `?`, or a fact; with tabs if a name has spaces."
    )
    shape: NetworkConfig
    has_embeddings: bool
    path_network: PathNetwork | None
    paths: PathSettings
    neighbours: NeighbourSettings
    texts: Texts | None
    top_k: int
    top_evidence: int
    exclude_known: bool

    def __init__(self) -> None:
        super().__init__()
        self.calibration = Calibration()
        self._graph: Graph | None = None
        self._unsharded_paths: list[PathNetwork] = []  # in a list, so that it is no child
        self._evaluation: Evaluation | None = None
        self._summary = Summary({}, [], [], [])

    def build_path_network(self) -> PathNetwork:
        raise NotImplementedError

    def gather_network(self) -> None:
        if self.has_embeddings:
            super().gather_network()
        if self.path_network is not None and sharding.is_sharded(self.path_network):
            with torch.random.fork_rng(devices=[]):
                whole = self.build_path_network()
            whole.load_state_dict(sharding.gathered_weights(self.path_network), assign=True)
            self._unsharded_paths = [whole.eval().requires_grad_(False)]

    def release_network(self) -> None:
        super().release_network()
        self._unsharded_paths = []

    @property
    def graph(self) -> Graph:
        """The graph to reason over, on the module's device."""
        if self._graph is None or self._graph.triples.device != self.device:
            facts = self._vocabs["triples"].to(self.device)
            mentions = self.texts.edges().to(self.device) if self.texts else None
            self._graph = Graph(facts, self.names.entity_count, self.shape.relations, mentions)
        return self._graph

    def _reason_over(self, vocabs: dict[str, Any]) -> None:
        self._has_other_entities = bool(vocabs.get(OTHER_GRAPH, 0))
        require(
            not self._has_other_entities or self.hparams["method"] != "embeddings",
            "--data.graph_file has entities that this model has no vectors for. Only paths can "
            "score those: train with --model.method paths or both, or add them by --init_from.",
        )
        self._vocabs, self.names = vocabs, Names(vocabs)
        self._graph = None

    def neighbour_sampler(self, training: bool = False) -> NeighbourSampler:
        kind = NEIGHBOURS_OF.get(self.shape.encoder, "edge")
        return NeighbourSampler(self.graph, kind, self.neighbours, self.texts is not None, training)

    def ranker(self) -> Ranker:
        """Return what scores queries, until the weights next change."""
        embeds = self.has_embeddings and not self._has_other_entities
        network = self.whole_network if embeds else None
        sampler, most = self.neighbour_sampler(), self.hparams["max_scores"]
        if self.path_network is None:
            return Ranker(network, sampler, most)
        whole = self._unsharded_paths[0] if self._unsharded_paths else self.path_network
        paths = PathScorer(whole, self.graph, self.neighbours.hide == "pair")
        weights = (self.paths.weight, self.calibration.path_weight, 0.5)
        weight = next(x for x in weights if x is not None) if network else 1.0
        return Ranker(network, sampler, most, paths, weight)

    def setup(self, stage: str) -> None:
        """From Python, a datamodule may have numbered the names in its own way."""
        mine, data = self.hparams["vocabs"], self.trainer.datamodule  # type: ignore[attr-defined]
        if getattr(data, "graph_file", None) is not None:
            if OTHER_GRAPH not in mine:
                self._reason_over(data.vocabs)
            return
        theirs: Any = getattr(data, "vocabs", mine)
        if any(theirs[key] != mine[key] for key in ("entities", "relations")):
            data.vocabs = mine

    def teardown(self, stage: str) -> None:
        if OTHER_GRAPH in self._vocabs and OTHER_GRAPH not in self.hparams["vocabs"]:
            self._reason_over(self.hparams["vocabs"])

    def on_validation_epoch_start(self) -> None:
        folder = None if self.is_fitting else self.hparams["analysis_dir"]
        refit = self.is_fitting and not self.trainer.sanity_checking
        self._evaluation = Evaluation(
            self.ranker(),
            self.names,
            self.calibration,
            refit=refit,
            choose_weight=refit and self.paths.weight is None,
            per_relation=self.hparams["per_relation"],
            candidates=None if self.trainer.testing else self.hparams["val_candidates"],
            top_evidence=self.top_evidence,
            analysis_dir=None if folder is None else Path(folder),
            find_best=getattr(self.trainer, "keeps_predictions", False),
        )

    def validation_step(self, batch: RankedQueries) -> None:
        assert self._evaluation is not None
        self._evaluation.add(batch)

    def on_validation_epoch_end(self) -> None:
        assert self._evaluation is not None
        scores, self._summary = self._evaluation.finish()
        self.calibration = self._evaluation.calibration
        if not self.trainer.testing:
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

    def scored_items(self) -> list[Items]:
        """Return the test's triples with their ranks, and any true and false facts."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if self._evaluation is None or not isinstance(data, HasNames):
            return []
        return self._evaluation.scored_items(*data.numbered_names())

    def exhibits(self) -> list[Exhibit]:
        """Return a few queries from all over the last pass, with their answers and evidence."""
        return analysis.exhibits(self._summary.shown)

    def predict_step(self, batch: list[str]) -> list[dict[str, Any]]:
        return self.predict(batch)

    def predict(self, inputs: Iterable[str | Sequence[str]]) -> list[dict[str, Any]]:
        """Answer questions, each a line such as `head<TAB>relation<TAB>?` or a tuple of its fields.

        Any one of the three may be `?`, with candidates after them; or none, to judge a fact.

        Returns:
            For each, its `query`, `answers` and `evidence`, and an `error` if it has no answer.
            A whole fact has its `probability` and `paths` instead of answers.
        """
        known, sizes = [self.graph], (self.names.entity_count, self.shape.relations)
        if (held_out := self._vocabs.get("held_out")) is not None:
            known.append(Graph(held_out.to(self.device), *sizes))
        wanted = (self.top_k, self.top_evidence, self.exclude_known, self.hparams["max_queries"])
        with evaluating(self), torch.autocast(self.device.type, enabled=False):
            answerer = QueryAnswerer(self.ranker(), self.names, self.calibration, known, *wanted)
            return answerer.answer(query_lines(inputs))

    def prediction_rows(self, given: Any, output: Any) -> list[dict[str, str | float | None]]:
        """Return a row for each of a query's answers, or one for its error."""
        return answer_rows(output)

    def export_formats(self) -> Sequence[str]:
        return exporting.FORMATS

    @torch.no_grad()
    def export(self, folder: Path, format: str) -> None:
        """Write the named vectors as `vectors`, or for TensorBoard's `projector`."""
        if not self.has_embeddings:
            raise CannotExport("The path model has no vectors for entities.")
        if self._has_other_entities:
            raise CannotExport("The entities of --data.graph_file have no vectors.")
        network = self.whole_network
        write = {"vectors": exporting.write_vectors, "projector": exporting.write_projector}[format]
        write(folder, exporting.tables(network, self.names))
        if format == "vectors":
            has_paths = self.ranker().path_weight > 0
            exporting.write_scoring(folder, network, has_paths, self.calibration.vectors)
