"""Answering questions written in names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from leyden.errors import LeydenError
from leyden.models.kg import facts, missing, questions
from leyden.models.kg.calibration import Calibration, share_odds
from leyden.models.kg.evidence import described_paths, evidence
from leyden.models.kg.graph import Graph
from leyden.models.kg.names import Names, UnknownName
from leyden.models.kg.paths.tracing import Tracer
from leyden.models.kg.questions import HowLikely, WhatIsMissing, WhichEntity, WhichRelation
from leyden.models.kg.ranking import Ranker, Scores
from leyden.tasks.kg.triples import Queries

Output = dict[str, Any]
_BLOCK = 16
_SHORTLIST = 5  # missing facts that are judged from both ends, for each one that is listed


def answer_rows(output: Output) -> list[dict[str, str | float | None]]:
    """Return an output as a table's rows. A query with no answer still has one."""
    query = questions.fields_of(output["query"])
    fact = query[:3] if len(query) >= 3 else (output["query"], None, None)
    answers = output["answers"] or [output if "probability" in output else {}]
    return [
        {
            **{
                x: answer.get(x, y) for x, y in zip(("head", "relation", "tail"), fact, strict=True)
            },
            "rank": rank if output["answers"] else None,
            **{key: answer.get(key) for key in ("entity", "name", "score")},
            "known": str(answer["known"]).lower() if answer else None,
            "evidence": "; ".join(each["text"] for each in output["evidence"]),
            "probability": answer.get("probability"),
            "paths": "; ".join(each["text"] for each in answer.get("paths", ())),
            "error": output.get("error"),
        }
        for rank, answer in enumerate(answers, 1)
    ]


@dataclass(frozen=True)
class QueryAnswerer:
    """Gives a question the same output, to the last bit, whatever other questions come with it.

    For that each is encoded and searched alone, and embeddings score in blocks of one size.

    Attributes:
        known: The graph, and any facts that were held out of its file.
        max_queries: The most queries that a search for missing facts asks.
    """

    ranker: Ranker
    names: Names
    calibration: Calibration
    known: list[Graph]
    top_k: int
    top_evidence: int
    exclude_known: bool
    max_queries: int

    def answer(self, lines: Sequence[str]) -> list[Output]:
        """Return an output for each line, with an `error` if it cannot be answered."""
        outputs: list[Output] = []
        asked = []
        for line in lines:
            output: Output = {"query": line, "answers": [], "evidence": []}
            outputs.append(output)
            if not line.strip("\t ,;"):  # a blank row keeps its place, and asks nothing
                continue
            try:
                question = questions.parsed(line, self.names)
            except UnknownName as error:
                output["error"] = str(error)
                continue
            if isinstance(question, WhichEntity):
                asked.append((output, question))
                calibrated = bool(self.calibration.answers)
            else:
                output |= self._about_facts(question)
                calibrated = self.ranker.method in self.calibration.facts
            output |= {} if calibrated else {"calibrated": False}
        size = max(1, min(_BLOCK, self.ranker.max_scores // self.names.entity_count))
        for start in range(0, len(asked), size):
            self._fill(asked[start : start + size], size)
        return outputs

    def _fill(self, block: list[tuple[Output, WhichEntity]], size: int) -> None:
        ranker, nothing = self.ranker, self.names.entity_count
        queries = [self._query(each.source, each.relation, nothing) for _, each in block]
        embedded = self._by_embeddings(block, queries, size)
        for (output, question), query, by_embeddings in zip(block, queries, embedded, strict=False):
            by_paths, tracer = ranker.paths.traced(query) if ranker.paths else (None, None)
            scores = Scores(by_embeddings, by_paths).mixed(ranker.path_weight)
            output["answers"] = self._best(scores, question, query, tracer)
            if not (ranker.network and ranker.network.encoder) and output["answers"]:
                output["evidence"] = _as_evidence(output["answers"][0])

    def _by_embeddings(
        self, block: list[tuple[Output, WhichEntity]], queries: list[Queries], size: int
    ) -> Iterator[Tensor | None]:
        network, sampler = self.ranker.network, self.ranker.sampler
        if network is None:
            yield from [None] * len(block)
            return
        vectors = []
        for (output, question), (source, relation, _) in zip(block, queries, strict=True):
            neighbours = sampler.sample(source, relation, None) if network.encoder else []
            encoded = network(source, relation, neighbours)
            output["evidence"] = evidence(
                self.names, encoded, 0, question.source, self.top_evidence
            )
            vectors.append(encoded.query)
        if network.config.encoder == "both_ends":  # it would group a block by relation
            for vector, query in zip(vectors, queries, strict=True):
                yield network.scores(vector, query.relation, sampler)[0]
        else:
            padded = torch.cat(vectors + vectors[:1] * (size - len(vectors)))
            yield from network.scores(padded, torch.cat([x.relation for x in queries]), sampler)

    def _best(
        self, scores: Tensor, question: WhichEntity, query: Queries, tracer: Tracer | None
    ) -> list[Output]:
        _require_finite(scores)
        known = torch.zeros_like(scores, dtype=torch.bool)
        for graph in self.known:
            known[graph.answers(query.source, query.relation)[1]] = True
        total = scores.float().masked_fill(known, -torch.inf).logsumexp(0)
        among, count = torch.arange(len(scores), device=scores.device), self.top_k
        if question.candidates is not None:
            among, count = among[question.candidates], len(question.candidates)
        among = among[~known[among]] if self.exclude_known else among
        best = among[scores[among].topk(min(count, len(among))).indices]
        odds = share_odds(scores[best], total)
        chances = self.calibration.answer_probability(odds, self.ranker.path_weight)
        columns = (x.tolist() for x in (best, scores[best], chances, known[best]))
        return [
            {
                "entity": self.names.entities[entity],
                **({"name": self.names.shown(entity)} if self.names.readable else {}),
                "score": round(score, 6),
                "probability": _rounded(chance),
                "known": is_known,
                "paths": self._paths(tracer, question.source, entity),
            }
            for entity, score, chance, is_known in zip(*columns, strict=True)
        ]

    def _about_facts(self, question: WhichRelation | HowLikely | WhatIsMissing) -> Output:
        graph, count, leave_out = self.ranker.graph, self.top_k, self.exclude_known
        if isinstance(question, HowLikely):
            found, leave_out = graph.triples.new_tensor([question]), False
        elif isinstance(question, WhichRelation):
            relations = question.candidates or range(len(self.names.relations))
            found = graph.triples.new_tensor([(question.head, x, question.tail) for x in relations])
            count = len(question.candidates or ()) or count
        else:
            found = missing.shortlist(
                self.ranker, self.known, question, self.max_queries, _SHORTLIST * count
            )
        answers = self._likeliest(found.long(), count, leave_out)
        shared = {"evidence": _as_evidence(answers[0]) if answers else []}
        if self.ranker.network and self.ranker.network.encoder and answers:
            shared["evidence"] = self._attended(answers[0])
        return shared | (answers[0] if isinstance(question, HowLikely) else {"answers": answers})

    def _likeliest(self, found: Tensor, count: int, leave_out_known: bool) -> list[Output]:
        """Return the best of some facts. Each one's score is the log odds that it is true."""
        ranker, names = self.ranker, self.names
        known = torch.stack([graph.holds(found) for graph in self.known]).any(0)
        if leave_out_known:
            found, known = found[~known], known[~known]
        if not len(found):
            return []
        odds = self.calibration.fact_odds(ranker.method, facts.features(ranker, found), found[:, 1])
        _require_finite(odds)
        answers = []
        for at in odds.argsort(descending=True, stable=True)[:count].tolist():
            (head, relation, tail), tracer = found[at].tolist(), None
            if ranker.paths is not None and self.top_evidence:
                query = self._query(head, 2 * relation, tail)
                tracer = ranker.paths.tracer(query, ranker.paths.trained_on_pairs)
            answers.append(
                {
                    "head": names.entities[head],
                    "relation": names.relations[relation],
                    "tail": names.entities[tail],
                    "text": names.fact(head, 2 * relation, names.shown(tail)),
                    "score": round(float(odds[at]), 6),
                    "probability": _rounded(float(odds[at].sigmoid())),
                    "known": bool(known[at]),
                    "paths": self._paths(tracer, head, tail) or self._paths_back(found[at]),
                }
            )
        return answers

    def _paths_back(self, fact: Tensor) -> list[Output]:
        """A fact is asked from its tail too, and that search may be the one that finds a way."""
        if (paths := self.ranker.paths) is None or not self.top_evidence:
            return []
        head, relation, tail = fact.tolist()
        tracer = paths.tracer(self._query(tail, 2 * relation + 1, head), paths.trained_on_pairs)
        return self._paths(tracer, tail, head)

    def _attended(self, fact: Output) -> list[Output]:
        head, tail = (self.names.entity(fact[end]) for end in ("head", "tail"))
        query = self._query(head, 2 * self.names.relation(fact["relation"]), tail)
        return evidence(self.names, self.ranker.encode(query), 0, head, self.top_evidence)

    def _paths(self, tracer: Tracer | None, source: int, answer: int) -> list[Output]:
        if tracer is None or not self.top_evidence:
            return []
        return described_paths(self.names, source, tracer.paths(answer)[: self.top_evidence])

    def _query(self, *numbers: int) -> Queries:
        return Queries(*torch.tensor(numbers, device=self.ranker.graph.triples.device)[:, None])


def _as_evidence(answer: Output) -> list[Output]:
    return [{"kind": "path", **each} for each in answer["paths"]]


def _rounded(probability: float) -> float:
    return float(f"{probability:.6g}")  # by digits, so that small ones stay apart


def _require_finite(scores: Tensor) -> None:
    if not scores.sum().isfinite():
        raise LeydenError("Some scores are not finite, so they cannot be ranked.")
