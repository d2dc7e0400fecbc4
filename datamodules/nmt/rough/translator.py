"""The translator that learns from two monolingual corpora."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.datamodules.nmt.rough import lexicon, phrases
from leyden.datamodules.nmt.rough.alignment import align
from leyden.datamodules.nmt.rough.decoder import Search, decode
from leyden.datamodules.nmt.rough.ngrams import NgramModel
from leyden.datamodules.nmt.rough.words import Vocabulary, tokenise, with_initial_of


class RoughTranslator:
    """Translates both ways between two languages, numbered 0 and 1."""

    def __init__(self, first: Sequence[str], second: Sequence[str], rounds: int) -> None:
        self.vs = vs = [Vocabulary(lines) for lines in (first, second)]
        self.cs = cs = [v.encode([*map(tokenise, x)]) for v, x in zip(vs, (first, second))]
        self.lms = [NgramModel(c, len(v)) for c, v in zip(cs, vs)]
        self.same = [np.array([vs[1 - d].ids.get(w, 1) for w in vs[d].words]) for d in (0, 1)]
        self.seed = lexicon.induce(vs, cs)
        self.guesses = gs = []
        for d, s in enumerate((self.seed, self.seed.T)):
            top = np.argsort(-s, 1)[:, :5]
            scores = np.take_along_axis(s, top, 1)
            p = np.exp((scores - scores[:, :1]) / 0.03)
            p /= p.sum(1, keepdims=True)
            r, c = np.nonzero(p > 0.003)
            cells = (p[r, c] * vs[d].counts[r + 2], (r + 2, top[r, c] + 2))
            gs.append(sparse.csr_array(cells, shape=(len(vs[d]), len(vs[1 - d]))))
        self.tables = [phrases.word_table(g) for g in gs]
        for _ in range(rounds):
            al = []
            for d, c in enumerate(cs):
                out = decode(
                    c, self.same[d][c.words], self.tables[d], self.lms[1 - d], Search(4, 4)
                )
                al.append(phrases.Aligned((c, out.sentences), align(c, out.sentences)))
            self.tables = [
                phrases.estimate([al[1 - d].flipped(), al[d]], gs[d], None) for d in (0, 1)
            ]

    @classmethod
    def learn(
        cls, first: Sequence[str], second: Sequence[str], rounds: int = 3
    ) -> "RoughTranslator":
        """Learn from raw lines of two languages."""
        return cls(first, second, rounds)

    def translate(self, lines: Sequence[str], source: int) -> list[str]:
        """Return one cased, detokenised line for each line."""
        tokens = [tokenise(line) for line in lines]
        flat = [token for line in tokens for token in line]
        c, target = self.vs[source].encode(tokens), self.vs[1 - source]
        out = decode(
            c, self.same[source][c.words], self.tables[source], self.lms[1 - source], Search(6, 6)
        )
        words = [
            target.cased[w] if w > 1 else flat[o] for w, o in zip(out.sentences.words, out.origins)
        ]
        spans = zip(lines, out.sentences.starts, out.sentences.lengths)
        return [with_initial_of(line, target.detokenise(words[a : a + n])) for line, a, n in spans]

    def vectors(self, dim: int) -> list[tuple[list[str], np.ndarray]]:
        """Return each language's words and their cross-lingual unit vectors."""
        i, j = lexicon.mutual(self.seed)
        offsets = [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]
        rows = np.vstack(
            [
                lexicon.described(
                    lexicon.cooccurrences(c, n + 2, offsets).sqrt().toarray()[2:, a + 2]
                )
                for c, n, a in zip(self.cs, self.seed.shape, (i, j))
            ]
        )
        values, axes = np.linalg.eigh(rows.T @ rows)
        k = min(dim, len(values))
        x = np.zeros((len(rows), dim), np.float32)
        x[:, :k] = rows @ axes[:, -k:] / values[-k:].clip(min=1e-6) ** 0.25
        random, unit, n = np.random.default_rng(0), lexicon.unit, len(self.seed)
        x = unit(unit(x) + 0.5 * unit(random.standard_normal(x.shape, dtype=np.float32)))
        mean = unit(x[i] + x[j + n])
        x[i], x[j + n] = mean + 0.3 * x[i], mean + 0.3 * x[j + n]
        x = (unit(x) @ np.linalg.qr(random.standard_normal((dim, dim)))[0]).astype(np.float32)
        return [(v.words[2 : 2 + len(part)], part) for v, part in zip(self.vs, (x[:n], x[n:]))]

    def lexicon(self, source: int) -> list[tuple[str, str, float]]:
        """Return each word's best translation and its probability, commonest first."""
        g, a, b = self.guesses[source], self.vs[source], self.vs[1 - source]
        best, top = g.argmax(axis=1), g.max(axis=1).toarray()
        return [
            (a.words[w], b.words[best[w]], float(top[w] / a.counts[w])) for w in np.flatnonzero(top)
        ]
