"""Each formula against the official scorer, on the items that a resample would hold."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF
from sklearn import metrics

from leyden.statistics import formulas
from leyden.statistics.items import Statistics, ratio

lines = st.lists(st.sampled_from(["a", "b", "cat", "dogs", "."]), max_size=7).map(" ".join)


def on_a_resample(statistics, random):
    """Return our score, and the rows that were drawn."""
    size = len(statistics.values)
    rows = random.integers(size, size=size)
    counts = np.bincount(rows, minlength=size).astype(float)
    return formulas.scorer(statistics)(counts[:, None])[0], rows


@given(st.lists(st.tuples(lines, lines), min_size=1, max_size=5), st.integers(0, 99))
def test_bleu_and_chrf_are_sacrebleus(pairs, seed):
    outputs, references = zip(*pairs, strict=True)
    for formula, metric in (("bleu", BLEU()), ("chrf", CHRF()), ("chrf", CHRF(word_order=2))):
        counts = np.array(metric._extract_corpus_statistics(outputs, [references]))
        ours, rows = on_a_resample(
            Statistics(formula, counts[:, None]), np.random.default_rng(seed)
        )
        drawn = [outputs[x] for x in rows], [[references[x] for x in rows]]
        assert ours == pytest.approx(metric.corpus_score(*drawn).score, abs=1e-9)


@given(st.integers(1, 30), st.integers(0, 99))
def test_scores_over_classes_are_scikit_learns(size, seed):
    random = np.random.default_rng(seed)
    pairs = random.integers(5, size=(size, 2))
    references = {
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "macro_f1": lambda *sides: metrics.f1_score(*sides, average="macro"),
    }
    for formula, reference in references.items():
        ours, rows = on_a_resample(Statistics(formula, pairs), random)
        with warnings.catch_warnings(action="ignore"):
            assert ours == pytest.approx(reference(*pairs[rows].T))


@given(st.integers(2, 30), st.integers(0, 99))
def test_ranking_scores_are_scikit_learns_with_ties(size, seed):
    random = np.random.default_rng(seed)
    scores, marks = random.normal(size=(size, 3)).round(), random.random((size, 3)) < 0.3
    values = np.stack([scores, marks], 2)
    ours, rows = on_a_resample(Statistics("average_precision", values), random)
    each = zip(marks[rows].T, scores[rows].T, strict=True)
    defined = [metrics.average_precision_score(x, y) for x, y in each if x.any()]
    assert ours == pytest.approx(np.mean(defined)) if defined else np.isnan(ours)
    ours, rows = on_a_resample(Statistics("auc", values[:, 0]), random)
    if len(set(marks[rows, 0])) == 2:
        assert ours == pytest.approx(metrics.roc_auc_score(marks[rows, 0], scores[rows, 0]))
    else:
        assert np.isnan(ours)


def test_a_ratio_is_of_sums_and_parts_that_are_undefined_are_left_out():
    assert formulas.score(ratio([True, False, False, False])) == 0.25
    assert formulas.score(ratio([1, 9], [10, 30])) == 0.25
    assert formulas.score(ratio([[1, 0, 1], [0, 0, 1]], [[2, 0, 1], [2, 0, 1]])) == (0.25 + 1) / 2
