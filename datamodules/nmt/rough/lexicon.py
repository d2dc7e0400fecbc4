"""A first lexicon, grown from the strings that two corpora share."""

import numpy as np
from scipy import sparse

from leyden.datamodules.nmt.rough.sentences import FIRST_WORD, Sentences
from leyden.datamodules.nmt.rough.spelling import letter_grams
from leyden.datamodules.nmt.rough.words import Vocabulary


def cooccurrences(sentences, size, offsets):
    total = sparse.csr_array((size, size), dtype=np.float32)
    for offset in offsets:
        near = sentences.neighbours(offset)
        ok = (sentences.words < size) & (near < size) & (near >= FIRST_WORD)
        total += sparse.csr_array(
            (np.ones(ok.sum(), np.float32), (sentences.words[ok], near[ok])), shape=(size, size)
        )
    return total


def unit(x):
    x /= np.sqrt(np.einsum("ij,ij->i", x, x)).clip(min=1e-9)[:, None]
    return x


def described(x):
    x = unit(x)
    x -= x.mean(0)
    return unit(x)


def csls(s, k=10):
    k = min(k, *s.shape)
    a = np.partition(s, -k, axis=1)[:, -k:].mean(1)
    b = np.partition(np.ascontiguousarray(s.T), -k, axis=1)[:, -k:].mean(1)
    s *= 2
    s -= a[:, None]
    s -= b
    return s


def mutual(s):
    f = s.argmax(1)
    b = s.argmax(0)
    i = np.flatnonzero(b[f] == np.arange(len(f)))
    return i, f[i]


def induce(vs, cs):
    n = [min(v.seen(3), 4000) for v in vs]
    co = [
        cooccurrences(c, k, [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]).sqrt().toarray()[2:, 2:]
        for c, k in zip(cs, n)
    ]
    w = [v.words[2:k] for v, k in zip(vs, n)]
    lf = [np.log(v.counts[2:k] / v.counts.sum()).astype("f4") for v, k in zip(vs, n)]
    g = letter_grams(*w)
    gap = np.abs(lf[0][:, None] - lf[1])
    prior = 0.5 * np.maximum(0, (g[0] @ g[1].T).toarray() - 0.3) - 0.02 * gap
    same = [
        (i, vs[1].ids[x] - 2)
        for i, x in enumerate(w[0])
        if vs[1].ids.get(x, 10**9) < n[1] and (len(x) > 3 or not x.isalpha())
    ]
    i, j = np.array([p for p in same if gap[p] < 1.5]).T
    for r in range(12):
        k = 500 + 200 * r if r < 11 else 10**9
        s = csls(described(co[0][:k, i]) @ described(co[1][:k, j]).T) + prior[:k, :k]
        i, j = mutual(s)
    return s
