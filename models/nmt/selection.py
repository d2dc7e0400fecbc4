"""Scoring the network, the phrases and their combination side by side, and choosing among them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from leyden import ranks
from leyden.models.nmt.scores import Tokenizer, corpus_scores, round_trip_scores, tokenizer_for
from leyden.tasks.nmt.batches import Direction, Route

SYSTEMS = NEURAL, PBSMT, COMBINED = "neural", "pbsmt", "combined"
# Alone, each system undoes its own mistakes, which flatters its recovery. The first wins a tie.
_FLATTERY = {PBSMT: 1.02, COMBINED: 1.0, NEURAL: 1.03}
Way = Direction | Route


class SystemSelection:
    """One validation's translations by each system. Every rank must add the same kinds of them.

    Attributes:
        outputs: Once scored, each system's lines in each direction.
    """

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._tokenizer = tokenizer
        self.outputs: dict[Direction, dict[str, list[str]]] = defaultdict(dict)
        self._lines: dict[tuple[Way, str, str], list[tuple[int, tuple[str, ...]]]] = {}
        self._scores: dict[Way, dict[str, float]] = defaultdict(dict)

    def add(
        self, way: Way, systems: Sequence[str], indices: list[int], *texts: Sequence[str]
    ) -> None:
        """Add references, what was last translated and the outputs, given each hop's system."""
        lines = self._lines.setdefault((way, systems[0], systems[-1]), [])
        lines += zip(indices, zip(*texts, strict=True), strict=True)

    def scores(self) -> Mapping[Way, dict[str, float]]:
        """Return `<system>/<metric>` for each way. Every rank must call it.

        A system's `recovery` is its mean round-trip score as the second hop, after the network
        and after the phrases. Each does best after itself, so one alone would not be fair.
        """
        recovered: dict[tuple[Way, str], list[float]] = defaultdict(list)
        for (way, first, last), numbered in self._lines.items():
            references, middles, outputs = zip(*ranks.gather_in_order(numbered), strict=True)
            tokenizer, scores = self._tokenizer or tokenizer_for(references), self._scores[way]
            if isinstance(way, Direction):
                self.outputs[way][last] = list(outputs)
                found = corpus_scores(outputs, references, tokenizer)
                scores |= {f"{last}/{name}": score.value for name, score in found.items()}
            else:
                score = round_trip_scores(references, middles, outputs, tokenizer)[0].value
                recovered[way, last].append(score)
                scores |= {f"{PBSMT}/round_trip": score} if first == last == PBSMT else {}
        for (way, system), both in recovered.items():
            self._scores[way] |= {f"{system}/recovery": fmean(both)} if len(both) == 2 else {}
        return self._scores

    def winners(self) -> dict[Direction, str]:
        """Choose by recovery where that was scored, and elsewhere by BLEU plus chrF."""
        found = {}
        for way, own in self._scores.items():
            if isinstance(way, Direction):
                scored = (x for x in SYSTEMS if f"{x}/bleu" in own)
                found[way] = max(scored, key=lambda x: own[f"{x}/bleu"] + own[f"{x}/chrf"])
        for way, own in self._scores.items():
            if isinstance(way, Route) and f"{PBSMT}/recovery" in own:
                fair = {x: own[f"{x}/recovery"] / by for x, by in _FLATTERY.items()}
                found[Direction(way.via, way.target)] = max(fair, key=fair.__getitem__)
        return found
