"""Intervals against sacreBLEU's and SciPy's, and how often they and the paired test are right."""

import numpy as np
import pytest
from sacrebleu.metrics import BLEU
from scipy import stats
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

from leyden.datamodules.samples import english_french
from leyden.statistics import bootstrap, formulas, paired
from leyden.statistics.items import Example, Items, Statistics, ratio
from leyden.statistics.tally import Tally


def interval(statistics):
    return bootstrap.intervals({"": statistics})[""]


def assert_close(ours, theirs):
    assert ours == pytest.approx(theirs, abs=0.08 * (theirs[1] - theirs[0]))


def test_bleus_interval_is_sacrebleus():
    references = [french for _, french in english_french.generate()["test"]]
    random, bleu = np.random.default_rng(0), BLEU()
    outputs = [" ".join(x for x in line.split() if random.random() < 0.8) for line in references]
    theirs = bleu.corpus_score(outputs, [references], n_bootstrap=2000)
    counts = np.array(bleu._extract_corpus_statistics(outputs, [references]))
    ours = interval(Statistics("bleu", counts[:, None]))
    assert_close(ours, (theirs._mean - theirs._ci, theirs._mean + theirs._ci))


def scipys(statistic, *columns, **options):
    options |= {"paired": True, "method": "percentile", "rng": np.random.default_rng(1)}
    return stats.bootstrap(columns, statistic, **options).confidence_interval


def test_other_intervals_and_a_differences_are_scipys():
    random = np.random.default_rng(0)
    words = random.integers(1, 30, 300)
    first, second = random.binomial(words, 0.8), random.binomial(words, 0.82)

    def share(right, words, axis):
        return right.sum(axis) / words.sum(axis)

    assert_close(interval(ratio(first, words)), scipys(share, first, words))
    (found,) = paired.differences([([ratio(first, words)], [ratio(second, words)])])
    assert found.difference == pytest.approx((second.sum() - first.sum()) / words.sum())
    assert_close((found.low, found.high), scipys(share, second - first, words))
    is_true = random.random(300) < 0.4
    scores = random.normal(size=300) + is_true
    theirs = scipys(roc_auc_score, is_true, scores, n_resamples=1000)
    assert_close(interval(Statistics("auc", np.stack([scores, is_true], 1))), theirs)


def test_with_one_run_each_p_is_a_paired_t_tests():
    random = np.random.default_rng(0)
    first = random.normal(size=200)
    second = first + random.normal(0.12, size=200)
    (found,) = paired.differences([([ratio(first)], [ratio(second)])])
    assert found.p == pytest.approx(stats.ttest_rel(first, second).pvalue, rel=0.2)


def test_a_run_does_not_differ_from_itself_and_a_few_items_prove_nothing():
    right = np.random.default_rng(0).random((3, 500)) < 0.7
    seeds = [ratio(each) for each in right]
    alone, together = paired.differences([(seeds[:1], [ratio(right[0].copy())]), (seeds, seeds)])
    assert alone == (0, 0, 0, 1) and (together.difference, together.p) == (0, 1)
    for gained, size in ((5, 500), (4, 4), (1, 1)):
        (found,) = paired.differences([([ratio([0] * size)], [ratio(np.arange(size) < gained)])])
        assert found.p == stats.binomtest(gained, gained).pvalue > 0.05


def test_holms_correction_on_a_case_worked_by_hand():
    assert paired.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert paired.holm([0.7, 0.6]) == [1, 1]


def test_the_order_of_the_items_changes_nothing_and_wrong_statistics_are_dropped(caplog):
    def tally(numbers, logged=0.3):
        examples = [Example(str(x), "", "") for x in numbers]
        items = Items("things", examples, {"hits": ratio([x < 30 for x in numbers])})
        return Tally.of(items, {"test/hits": logged})

    first, second = tally(range(100)), tally(range(99, -1, -1))
    assert (first.checksum, first.intervals()) == (second.checksum, second.intervals())
    assert first.intervals().keys() == {"test/hits/low", "test/hits/high"}
    assert tally(range(1, 101), 0.29).checksum != first.checksum
    assert not tally(range(100), 0.31).intervals() and "test/hits gets no interval" in caplog.text


@pytest.mark.slow
def test_intervals_cover_the_truth(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 400)
    random, ranks, covered = np.random.default_rng(0), np.arange(1, 51), []
    chances = ranks**-1.5 / (ranks**-1.5).sum()
    for _ in range(1000):
        words = random.integers(1, 30, 200)
        found = bootstrap.intervals(
            {
                0.8: ratio(random.random(200) < 0.8),
                (chances / ranks).sum(): ratio(1 / random.choice(ranks, 200, p=chances)),
                0.75: ratio(random.binomial(words, random.beta(3, 1, 200)), words),
            }
        )
        covered.append([low <= truth <= high for truth, (low, high) in found.items()])
    assert all(0.93 <= share <= 0.97 for share in np.mean(covered, 0))


def classified(random, size):
    true, guesses = random.integers(100, size=(2, size))
    predicted = np.where(random.random(size) < 0.7, true, guesses)
    return Statistics("macro_f1", np.stack([true, predicted], 1))


def labelled(random, size):
    marks = random.random((size, 20)) < 0.1
    scores = random.normal(size=marks.shape) + 2 * marks
    return Statistics("average_precision", np.stack([scores, marks], 2))


@pytest.mark.slow
@pytest.mark.parametrize(("draw", "size"), [(classified, 1500), (labelled, 500)])
def test_so_do_those_of_a_mean_over_many_small_classes(monkeypatch, draw, size):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 250)
    random = np.random.default_rng(0)
    truth = formulas.score(draw(random, 300_000))
    found = [interval(draw(random, size)) for _ in range(600)]
    covered = np.mean([low <= truth <= high for low, high in found])
    assert covered == pytest.approx(0.95, abs=0.027)  # three standard errors of so many trials


def test_such_an_interval_holds_its_score_and_stays_in_range():
    for wrong in (0, 1, 60):
        true = np.arange(200) // 2
        predicted = np.where(np.arange(200) < 2 * wrong, np.roll(true, 1), true)
        statistics = Statistics("macro_f1", np.stack([true, predicted], 1))
        low, high = interval(statistics)
        assert 0 <= low <= formulas.score(statistics) <= high <= 1


@pytest.mark.slow
def test_a_noisy_system_is_seldom_called_different_from_a_steady_equal(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 100)
    random, called = np.random.default_rng(0), []
    for _ in range(3000):
        luck, noise = random.normal(size=(2, 3, 100)), 0.2 * random.normal(size=(3, 1))
        (found,) = paired.differences([([*map(ratio, luck[0])], [*map(ratio, luck[1] + noise)])])
        called.append(found.p < 0.05)
    assert np.mean(called) <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "noise"), [(1, 0), (3, 0.05), (3, 0.15), (3, 0.5)])
def test_equal_systems_are_seldom_called_different(monkeypatch, seeds, noise):
    """Items are easy or hard, each system has its own strengths, and each seed its own luck."""
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)
    random, size, called, covered = np.random.default_rng(seeds), 150, [], []
    truth = ndtr(np.array([0.5, 0.8]) / np.sqrt(1 + 0.3**2 + 0.5**2 + noise**2)) @ [-1, 1]

    def system(ease):
        own = ease + 0.3 * random.normal(size=size)
        luck = 0.5 * random.normal(size=(seeds, size)) + noise * random.normal(size=(seeds, 1))
        return [ratio(each) for each in own + luck > 0]

    for _ in range(4500 // seeds):
        ease = 0.5 + random.normal(size=size)
        first = system(ease)
        equal, better = paired.differences([(first, system(ease)), (first, system(ease + 0.3))])
        called.append(equal.p < 0.05)
        covered.append(better.low <= truth <= better.high)
    assert np.mean(called) <= 0.06 and 0.93 <= np.mean(covered) <= 0.97
