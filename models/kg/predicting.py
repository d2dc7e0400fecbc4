"""Answering queries written in names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from leyden.errors import LeydenError
from leyden.models.kg.evidence import evidence
from leyden.models.kg.graph import Graph
from leyden.models.kg.names import Names, UnknownName
from leyden.models.kg.ranking import Ranker

ASKED = "?"
_BLOCK = 16


def query_lines(inputs: Iterable[str | Sequence[str]]) -> list[str]:
    """Return queries as lines, whether they are lines or 3-tuples, and one or several."""
    one = isinstance(inputs, str) or (isinstance(inputs, tuple) and ASKED in inputs)
    inputs = [inputs] if one else inputs  # type: ignore[list-item]
    return [each if isinstance(each, str) else "\t".join(map(str, each)) for each in inputs]


def answer_rows(output: dict[str, Any]) -> list[dict[str, str | float | None]]:
    """Return an output as a table's rows. A query with no answer still has one."""
    query = _fields(output["query"])
    head, relation, tail = query if len(query) == 3 else (output["query"], None, None)
    return [
        {
            "head": head,
            "relation": relation,
            "tail": tail,
            "rank": rank if answer else None,
            **{key: answer.get(key) for key in ("entity", "name", "score")},
            "known": str(answer["known"]).lower() if answer else None,
            "evidence": "; ".join(each["text"] for each in output["evidence"]),
            "error": output.get("error"),
        }
        for rank, answer in enumerate(output["answers"] or [{}], 1)
    ]


def _fields(line: str) -> list[str]:
    return line.split("\t" if "\t" in line else None)  # spaces will do for one-word names


@dataclass(frozen=True)
class QueryAnswerer:
    """Gives a query the same output, to the last bit, whatever other queries come with it.

    For that each is encoded alone, and they are scored in blocks of one size.

    Attributes:
        known: The training graph, and any facts that were held out of its file.
    """

    ranker: Ranker
    names: Names
    known: list[Graph]
    top_k: int
    top_evidence: int
    exclude_known: bool

    def answer(self, lines: Sequence[str]) -> list[dict[str, Any]]:
        """Return an output for each line, with an `error` if it cannot be answered."""
        outputs: list[dict[str, Any]] = []
        asked = []
        for line in lines:
            outputs.append({"query": line, "answers": [], "evidence": []})
            try:
                asked.append((outputs[-1], *self._parsed(line)))
            except UnknownName as error:
                outputs[-1]["error"] = str(error)
        size = max(1, min(_BLOCK, self.ranker.max_scores // self.names.entity_count))
        for start in range(0, len(asked), size):
            self._fill(asked[start : start + size], size)
        return outputs

    def _parsed(self, line: str) -> tuple[int, int]:
        fields = _fields(line)
        if len(fields) != 3 or (fields[0] == ASKED) == (fields[2] == ASKED):
            raise UnknownName("A query is head<TAB>relation<TAB>? or ?<TAB>relation<TAB>tail.")
        backward = fields[0] == ASKED
        source = self.names.entity(fields[2 if backward else 0])
        return source, 2 * self.names.relation(fields[1]) + backward

    def _fill(self, block: list[tuple[dict[str, Any], int, int]], size: int) -> None:
        network, sampler = self.ranker.network, self.ranker.sampler
        numbers = torch.tensor([each[1:] for each in block], device=sampler.graph.triples.device)
        queries = []
        for (output, number, _), (source, relation) in zip(block, numbers[..., None], strict=True):
            neighbours = sampler.sample(source, relation, None) if network.encoder else []
            encoded = network(source, relation, neighbours)
            output["evidence"] = evidence(self.names, encoded, 0, number, self.top_evidence)
            queries.append(encoded.query)
        rows = zip(block, numbers[..., None], self._scores(queries, numbers, size), strict=False)
        for (output, *_), (source, relation), scores in rows:
            known = torch.cat([graph.answers(source, relation)[1] for graph in self.known])
            output["answers"] = self._best(scores, known.unique())

    def _scores(self, queries: list[Tensor], numbers: Tensor, size: int) -> Iterator[Tensor]:
        network, sampler = self.ranker.network, self.ranker.sampler
        if network.config.encoder == "both_ends":  # it would group a block by relation
            for query, relation in zip(queries, numbers[:, 1:], strict=True):
                yield network.scores(query, relation, sampler)[0]
        else:
            padded = torch.cat(queries + queries[:1] * (size - len(queries)))
            yield from network.scores(padded, numbers[:, 1], sampler)

    def _best(self, scores: Tensor, known: Tensor) -> list[dict[str, Any]]:
        if not scores.sum().isfinite():
            raise LeydenError("Some scores are not finite, so they cannot be ranked.")
        count = len(scores)
        if self.exclude_known:
            scores, count = scores.index_fill(0, known, -torch.inf), count - len(known)
        best = scores.topk(min(self.top_k, count))
        columns = (x.tolist() for x in (best.indices, best.values, torch.isin(best.indices, known)))
        return [
            {
                "entity": self.names.entities[entity],
                **({"name": self.names.shown(entity)} if self.names.readable else {}),
                "score": round(score, 6),
                "known": is_known,
            }
            for entity, score, is_known in zip(*columns, strict=True)
        ]
