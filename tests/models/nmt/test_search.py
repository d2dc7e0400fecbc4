import itertools
import math
from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from leyden.models.nmt import beam, search
from leyden.models.nmt.transformer import NetworkConfig, Transformer
from leyden.tasks.nmt.batches import pad_sentences
from leyden.tasks.nmt.subwords import END

START, WORDS, BANNED = 4, [5, 6, 7], [0, 1, 3, 4]
sentences = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=6), min_size=1, max_size=4
)
seeds = st.integers(0, 10_000)


def tiny_network(seed, **options):
    torch.manual_seed(seed)
    network = Transformer(NetworkConfig(8, 8, 2, 16, 2, 2, **options)).eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    return network


def rules(max_lengths):
    return search.Constraints(START, torch.tensor(BANNED), torch.tensor(max_lengths))


def log_prob(network, source, tokens):
    """The uncached reference."""
    target = pad_sentences([tokens], START)
    log_probs = network(pad_sentences([source], START), target[:, :-1]).log_softmax(-1)
    return log_probs.gather(2, target[:, 1:, None]).sum().item()


class Uncached:
    """Decodes by running the whole prefix through the network at every step."""

    def __init__(self, network, source):
        self.network, self.source, self.prefix = network, source, None

    def step(self, tokens):
        new = tokens.reshape(-1, 1)
        self.prefix = new if self.prefix is None else torch.cat([self.prefix, new], 1)
        source = self.source.repeat_interleave(tokens.size(1), 0)
        return self.network(source, self.prefix)[:, -1].view(*tokens.shape, -1)

    def keep(self, sentences, rows):
        self.source, self.prefix = self.source[sentences], self.prefix[rows]


def decode(method, decoding, sources):
    limits = rules([len(source) + 2 for source in sources])
    if method == "greedy":
        return search.greedy(decoding, limits)
    if method in ("beam", "pruned"):
        return beam.beam_search(decoding, limits, 3, 1.0, 1.0 if method == "pruned" else None)
    return search.sample(decoding, limits, [sum(source) for source in sources], 3, 0.8)


def assert_same(found, expected):
    assert [[h.tokens for h in each] for each in found] == [[h.tokens for h in e] for e in expected]
    scores = ([h.log_prob for each in side for h in each] for side in (found, expected))
    assert next(scores) == pytest.approx(next(scores), abs=1e-4)


@pytest.mark.parametrize("length_penalty", [0.0, 0.6, 1.0, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_beam_that_prunes_nothing_matches_exhaustive_search(seed, length_penalty):
    network, sources, limits = tiny_network(seed), [[5, 6, 7, 7], [6]], [3, 4]
    decoding = network.start_decoding(pad_sentences(sources, START))
    found = beam.beam_search(decoding, rules(limits), 200, length_penalty)
    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        every = [list(t) for n in range(1, limit + 1) for t in itertools.product(WORDS, repeat=n)]
        scored = [(log_prob(network, source, t) / (len(t) + 1) ** length_penalty, t) for t in every]
        scored.sort(reverse=True)
        assert [h.tokens for h in hypotheses[:10]] == [tokens for _, tokens in scored[:10]]
        scores = [h.score(length_penalty) for h in hypotheses]
        assert scores == pytest.approx([score for score, _ in scored], abs=1e-4)


@pytest.mark.parametrize("method", ["greedy", "beam", "pruned", "sample"])
@settings(max_examples=25)
@given(seed=seeds, sources=sentences, pre_norm=st.booleans(), shared=st.booleans())
def test_cached_decoding_matches_uncached(method, seed, sources, pre_norm, shared):
    network = tiny_network(
        seed,
        encoder_pre_norm=pre_norm,
        decoder_pre_norm=pre_norm,
        share_embeddings=shared,
        tie_output=shared,
    )
    source = pad_sentences(sources, START)
    found = decode(method, network.start_decoding(source), sources)
    assert_same(found, decode(method, Uncached(network, source), sources))
    for source, (best, *_) in zip(sources, found, strict=True):
        assert best.log_prob == pytest.approx(log_prob(network, source, best.tokens), abs=1e-4)
        assert 1 <= len(best.tokens) <= len(source) + 2
        assert set(best.tokens) <= set(WORDS)


@pytest.mark.parametrize("method", ["greedy", "beam", "pruned", "sample"])
@given(seed=seeds, sources=sentences, shortcut=st.booleans())
@pytest.mark.slow
def test_the_shortcuts_of_inference_mode_change_nothing(method, seed, sources, shortcut):
    network, source = tiny_network(seed, lexical_shortcut=shortcut), pad_sentences(sources, START)
    expected = decode(method, Uncached(network, source), sources)
    with torch.inference_mode():
        assert_same(decode(method, network.start_decoding(source), sources), expected)
        assert_same(decode(method, Uncached(network, source), sources), expected)


@pytest.mark.parametrize("name", ["project", "logits"])
def test_a_search_uses_a_subclasss_own_output_layer(name):
    def negated(*args):
        return -getattr(Transformer, name)(*args)

    network, sources = tiny_network(0), [[5, 6, 7]]
    network.__class__ = type("Contrary", (Transformer,), {name: negated})
    source = pad_sentences(sources, START)
    expected = decode("beam", Uncached(network, source), sources)
    assert_same(decode("beam", network.start_decoding(source), sources), expected)


@pytest.mark.parametrize("method", ["greedy", "beam", "pruned", "sample"])
@settings(max_examples=25)
@given(seed=seeds, sources=sentences)
def test_a_sentence_decodes_the_same_alone_or_in_a_batch(method, seed, sources):
    network = tiny_network(seed)
    alone = [
        decode(method, network.start_decoding(pad_sentences([s], START)), [s])[0] for s in sources
    ]
    assert_same(
        decode(method, network.start_decoding(pad_sentences(sources, START)), sources), alone
    )


class Table:
    """A model given as the probabilities that follow each token."""

    def __init__(self, table):
        self.logits = torch.full((8, 8), -30.0)
        for token, following in table.items():
            for after, probability in following.items():
                self.logits[token, after] = math.log(probability)

    def step(self, tokens):
        return self.logits[tokens]

    def keep(self, sentences, rows):
        pass


def test_a_beam_finds_what_greedy_search_misses():
    table = Table(
        {START: {5: 0.6, 6: 0.4}, 5: {END: 0.4, 6: 0.3, 7: 0.3}, 6: {END: 1}, 7: {END: 1}}
    )
    assert search.greedy(table, rules([5]))[0] == [([5], pytest.approx(math.log(0.24)))]
    assert beam.beam_search(table, rules([5]), 2, 0.0)[0] == [
        ([6], pytest.approx(math.log(0.4))),
        ([5], pytest.approx(math.log(0.24))),
    ]


def test_poor_short_hypotheses_do_not_crowd_out_the_right_one():
    table = Table({START: {5: 1}, 5: {6: 0.99, END: 0.01}, 6: {7: 0.99, END: 0.01}, 7: {END: 1}})
    assert beam.beam_search(table, rules([9]), 2, 1.0)[0][0].tokens == [5, 6, 7]


@pytest.mark.parametrize(("temperature", "share"), [(1.0, 0.75), (0.5, 0.9), (1e-4, 1.0)])
def test_samples_follow_the_tempered_distribution(temperature, share):
    table = Table({START: {5: 0.3, 6: 0.1, END: 0.3, 1: 0.3}, 5: {END: 1}, 6: {END: 1}})
    (samples,) = search.sample(table, rules([1]), [0], 4000, temperature)
    counts = Counter(tuple(sample.tokens) for sample in samples)
    assert set(counts) <= {(5,), (6,)}
    assert counts[5,] / 4000 == pytest.approx(share, abs=0.025)


@given(seeds, st.integers(1, 12), st.integers(12, 4000), st.sampled_from([0, 0.5, 0.999]))
def test_the_grouped_search_for_the_highest_scores_equals_topk(seed, count, size, banned):
    random = torch.Generator().manual_seed(seed)
    scores = torch.randn(3, size, generator=random).round(decimals=2)  # with ties
    scores[torch.rand(3, size, generator=random) < banned] = -math.inf
    scores[0, -1] = 9  # in the columns that fill no group
    found, places = beam.highest(scores, count)
    assert torch.equal(found, scores.topk(count).values)
    assert torch.equal(scores.gather(1, places), found)
    assert all(len(set(row)) == count for row in places.tolist())


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_margin_drops_nothing_and_a_narrow_one_is_greedy(seed):
    network, limits = tiny_network(seed), rules([4, 6, 2])
    source = pad_sentences([[5, 6, 7, 7], [6], [7, 5]], START)

    def found(width, margin):
        return beam.beam_search(network.start_decoding(source), limits, width, 0.0, margin)

    assert_same(found(3, 1e6), found(3, None))
    assert_same(found(3, 1e-6), search.greedy(network.start_decoding(source), limits))
