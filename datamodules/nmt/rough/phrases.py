"""Phrase tables, counted from aligned sentence pairs and a lexicon's guesses."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from leyden.datamodules.nmt.rough.decoder import Table
from leyden.datamodules.nmt.rough.sentences import (
    FIRST_WORD,
    MAX_PHRASE,
    UNKNOWN,
    Sentences,
    ranks,
    unpack,
)

P = dict(
    guess=0.5,
    fw=0.6,
    bw=0.6,
    lfw=0.3,
    lbw=0.3,
    word=1.0,
    phrase=0.0,
    disc=0.7,
    smooth=1.0,
    top=8,
    ins=1.0,
    ins0=0.0,
    del0=-1.0,
    dele=1.0,
    swap=1.0,
    swap0=0.0,
    minc=2,
    own=0.5,
    nins=8,
    size=4,
    r_fw=0.7,
    r_bw=0.3,
    r_word=1.0,
    r_ins=-1.5,
    r_del=-4.0,
    r_swap=-2.0,
)


class Aligned(NamedTuple):
    sides: tuple[Sentences, Sentences]
    links: tuple[np.ndarray, np.ndarray]

    def flipped(self):
        return Aligned(self.sides[::-1], self.links[::-1])


def reach(size, own, other):
    low, high = np.full(size, 2**40), np.full(size, -1)
    np.minimum.at(low, own, other)
    np.maximum.at(high, own, other)
    return low, high


def extract(aligned):
    (source, target), (i, j) = aligned
    low, high = reach(len(source.words), i, j)
    back_low, back_high = reach(len(target.words), j, i)
    free = np.append(back_high < 0, False)
    found = []
    first, last = low, high
    for size in range(1, P["size"] + 1):
        first, last = (
            np.minimum(first, np.roll(low, 1 - size)),
            np.maximum(last, np.roll(high, 1 - size)),
        )
        at = np.flatnonzero((source.remaining >= size) & (last >= 0) & (last - first < P["size"]))
        a, b = first[at], last[at]
        ok = np.ones(len(at), bool)
        for k in range(MAX_PHRASE):
            p = np.minimum(a + k, b)
            ok &= (back_low[p] >= at) & (back_high[p] < at + size)
        at, a, b = at[ok], a[ok], b[ok]
        packed = source.phrases(at, size)
        left, right = free[a - 1] & (target.places[a] > 0), free[b + 1] & (target.remaining[b] > 1)
        for l, r in ((0, 0), (1, 0), (0, 1), (1, 1)):
            ok = np.flatnonzero((left | (not l)) & (right | (not r)) & (b + r - a + l < P["size"]))
            found.append((packed[ok], target.phrases(a[ok] - l, (b - a)[ok] + 1 + l + r)))
    return tuple(map(np.concatenate, zip(*found)))


def count(aligned, sizes, weight):
    """aligned[0]: synthetic source, real target; aligned[1]: real source"""
    ps = [extract(a) for a in aligned]
    s, t = map(np.concatenate, zip(*ps))
    return s, t, np.concatenate([np.full(len(p[0]), w) for p, w in zip(ps, weight)])


def estimate(aligned, guess, counts):
    """guess: sparse joint pseudo-counts [source, target]"""
    ns, nt = guess.shape
    weight = (1.0, P["own"])
    s, t, c = count(aligned, guess.shape, weight)
    g = guess.tocoo()
    links = (
        sum(
            sparse.csr_array(
                (
                    np.full(len(a.links[0]), w),
                    (a.sides[0].words[a.links[0]], a.sides[1].words[a.links[1]]),
                ),
                shape=guess.shape,
            )
            for a, w in zip(aligned, weight)
        )
        + P["guess"] * guess
    )
    us, si = np.unique(np.r_[s, g.row], return_inverse=True)
    ut, ti = np.unique(np.r_[t, g.col], return_inverse=True)
    pairs, pi = np.unique(si * len(ut) + ti, return_inverse=True)
    real = np.bincount(pi[: len(c)], c, len(pairs))
    guessed = np.bincount(pi[len(c) :], P["guess"] * g.data, len(pairs))
    si, ti = np.divmod(pairs, len(ut))
    cs, ct = np.bincount(si, real + guessed), np.bincount(ti, real + guessed)
    s, t = us[si], ut[ti]
    single = (s < 2**15) & (t < 2**15)
    c = np.maximum(real - P["disc"] * ~single, 0) + guessed
    keep = np.flatnonzero(((real >= P["minc"]) | single) & (c > 0.003 * cs[si]))
    s, t, c, cs, ct = s[keep], t[keep], c[keep], cs[si[keep]], ct[ti[keep]]
    S, T = unpack(s), unpack(t)
    ok = ~((S == UNKNOWN).any(1) | (T == UNKNOWN).any(1))
    tot = [
        sum(w * np.bincount(a.sides[k].words, None, n) for a, w in zip(aligned, weight))
        for k, n in enumerate(guess.shape)
    ]
    lnk = [
        sum(
            w * np.bincount(a.sides[k].words[np.unique(a.links[k])], None, n)
            for a, w in zip(aligned, weight)
        )
        for k, n in enumerate(guess.shape)
    ]
    null = [np.maximum(x - y, 0) + 1e-3 for x, y in zip(tot, lnk)]
    pnull = [x / x.sum() for x in null]
    rs, rt = links.sum(1) + null[0], links.sum(0) + null[1]
    links = sparse.csr_array(links)
    links.sum_duplicates()
    cell = links[np.repeat(S, 4, 1).ravel(), np.tile(T, 4).ravel()].reshape(-1, 4, 4)
    lfw = (np.log(np.maximum((cell / rs[S][:, :, None]).max(1), 0.3 * pnull[1][T])) * (T > 0)).sum(
        1
    )
    lbw = (np.log(np.maximum((cell / rt[T][:, None, :]).max(2), 0.3 * pnull[0][S])) * (S > 0)).sum(
        1
    )
    score = (
        P["fw"] * np.log(c / cs)
        + P["bw"] * np.log(c / (ct + P["smooth"]))
        + P["lfw"] * lfw
        + P["lbw"] * lbw
        + P["word"] * (T > 0).sum(1)
        + P["phrase"]
    )
    s, t, score = s[ok], t[ok], score[ok]
    de = np.flatnonzero((null[0] > 0.03 * tot[0]) & (null[0] > 20) & np.isin(np.arange(ns), s))
    s, t = np.r_[s, de], np.r_[t, 0 * de]
    score = np.r_[
        score, P["dele"] * (np.log(null[0] / (tot[0] + 1))[de] + np.log(pnull[0][de])) + P["del0"]
    ]
    rank = np.r_[np.log(c[ok]), np.full(len(de), 99)] + 0.3 * score
    o = np.lexsort((-rank, s))
    o = o[ranks(s[o]) < P["top"]]
    ins = np.argsort(-null[1][FIRST_WORD:], kind="stable")[: P["nins"]] + FIRST_WORD
    ins_score = P["ins"] * np.log(null[1] / (tot[1] + 1))[ins] + P["ins0"]
    # reordering
    (src, _), (i, j) = aligned[0]
    low, high = reach(len(src.words), i, j)
    at = np.flatnonzero(high >= 0)
    a, b = at[:-1], at[1:]
    same = src.owners[a] == src.owners[b]
    a, b = a[same], b[same]
    inv = high[b] < low[a]
    mean = (inv.sum() + 1) / (len(inv) + 2)
    logit = lambda p: np.log(p / (1 - p))
    r = [
        logit(
            (np.bincount(src.words[x], inv, ns) + 3 * mean)
            / (np.bincount(src.words[x], None, ns) + 3)
        )
        - logit(mean) / 2
        for x in (a, b)
    ]
    return Table(
        s[o],
        t[o],
        score[o].astype("f4"),
        ins,
        ins_score,
        P["swap"] * r[0] + P["swap0"],
        P["swap"] * r[1],
    )


def word_table(guess):
    g = guess.tocoo()
    ns, nt = guess.shape
    score = (
        P["r_fw"] * np.log(g.data / guess.sum(1)[g.row])
        + P["r_bw"] * np.log(g.data / guess.sum(0)[g.col])
        + P["r_word"]
    )
    o = np.lexsort((-g.data, g.row))
    o = o[ranks(g.row[o]) < 5]
    de = np.unique(g.row[g.row < 17])
    s = np.r_[g.row[o], de].astype(np.int64)
    t = np.r_[g.col[o], 0 * de].astype(np.int64)
    score = np.r_[score[o], np.full(len(de), P["r_del"])]
    o = np.argsort(s, kind="stable")
    ins = np.arange(2, min(17, nt))
    return Table(
        s[o],
        t[o],
        score[o].astype("f4"),
        ins,
        np.full(len(ins), P["r_ins"] + P["r_word"]),
        np.full(ns, P["r_swap"]),
        np.zeros(ns),
    )
