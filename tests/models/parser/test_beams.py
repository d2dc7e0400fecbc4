"""The batched searches and the global loss, against ones that hold a path at a time."""

import numpy as np
import pytest
import torch

from leyden.datamodules.parser import TreebankData
from leyden.models.parser import DependencyParser, early_updates, search
from leyden.models.parser.network import Outputs
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.training_set import TrainingSet
from leyden.tasks.parser.batches import SentenceBatch
from tests.models.parser.parsers import block, untrained

FEATURES = ["lower,dim=4 @ s0 s1 b0 b1", "label,dim=4 @ s0.left s0.right s1.left", "action @ -1 -2"]
TREES = block("a b c", [2, 0, 2]) + block("d", [0]) + block("c a d b", [4, 3, 0, 3])


@pytest.fixture(params=["swap", "lift"])
def parts(request, tmp_path):
    (tmp_path / "train.conllu").write_text(TREES)
    data = TreebankData(root=tmp_path, val_file=tmp_path / "dev.txt", nonprojective=request.param)
    torch.manual_seed(1)
    model = DependencyParser(data.vocabs, encoder="none", features=FEATURES).double().eval()
    with torch.no_grad():
        model.network.parser.output.weight *= 20
    return model, TrainingSet(data.derivations(), model.network_config, torch.device("cpu"))


class OnePath:
    def __init__(self, model, examples, sentence):
        self.scorer, self.system = model.network.parser, model.network_config.system
        self.words = examples.words.only(np.array([sentence]))

    def state(self, actions):
        states = self.system.start(self.words.lengths)
        for action in actions:
            self.system.apply(states, np.array([action]))
        return states

    def extended(self, actions, total, normalise=False):
        """Return each legal way on, or a finished path itself."""
        states, features = self.state(actions), self.scorer.features
        if states.done[0]:
            return [(actions, total)]
        rows = features.renumbered(features.rows(states), np.zeros(1, int))
        scores = self.scorer(self.words, torch.tensor(rows))[0]
        scores = scores.log_softmax(0) if normalise else scores
        legal = np.flatnonzero(self.system.legal(states)[0])
        return [((*actions, action), total + scores[action]) for action in legal]


@pytest.mark.parametrize("with_arcs", [False, True])
def test_greedy_decoding_is_a_beam_of_one(parts, with_arcs):
    model, examples = parts
    scorer, system = (
        PrecomputedScorer(model.network.parser, examples.words),
        model.network_config.system,
    )
    arcs = -9 * np.random.default_rng(0).random((8, 5), np.float32) if with_arcs else None
    paths = [best for (best,) in search.decode(scorer, system, 1, arc_scores=arcs)]
    labels, heads = search.greedy(scorer, system, arcs)
    assert labels.tolist() == [x for path in paths for x in path.labels]
    assert heads.tolist() == [x for path in paths for x in path.heads]


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("width", [1, 3, 400])
@torch.no_grad()
def test_decoding_equals_a_plain_beam_and_a_wide_one_finds_every_path(parts, width, normalise):
    model, examples = parts
    scorer = PrecomputedScorer(model.network.parser, examples.words)
    found = search.decode(scorer, model.network_config.system, width, normalise)
    for sentence in range(3 if width < 400 else 2):
        plain, beam = OnePath(model, examples, sentence), [((), 0.0)]
        while not all(plain.state(actions).done[0] for actions, _ in beam):
            beam = [x for path in beam for x in plain.extended(*path, normalise)]
            beam = sorted(beam, key=lambda path: -path[1])[:width]
        assert len(beam) < 400
        scores = [total.item() for _, total in beam]
        assert [path.score for path in found[sentence]] == pytest.approx(scores, abs=1e-4)
        assert list(found[sentence][0].heads) == list(plain.state(beam[0][0]).heads[0, 1:-1])


def plain_loss(plain, gold, width, cap):
    loss, start = 0, 0
    while start < len(gold):
        right, others, steps = (tuple(gold[:start]), 0.0), [], 0
        while True:
            steps += 1
            paths = [x for path in (right, *others) for x in plain.extended(*path)]
            right = next(x for x in paths if x[0] == tuple(gold[: start + steps]))
            others = sorted((x for x in paths if x is not right), key=lambda x: -x[1].item())
            fell = len(others) >= width and others[width - 1][1] >= right[1]
            others = others[: width if fell else width - 1]
            if fell or steps == cap or all(plain.state(x).done[0] for x, _ in (right, *others)):
                break
        loss = loss + torch.stack([x for _, x in (right, *others)]).logsumexp(0) - right[1]
        start += steps
    return loss


@pytest.mark.parametrize(("width", "cap"), [(1, None), (2, None), (4, 3), (30, 50)])
def test_the_global_loss_and_its_gradient_equal_plain_ones(parts, width, cap):
    model, examples = parts
    gold, weights = examples.parser_states, list(model.network.parser.parameters())
    model.training_set = examples
    model.hparams.update(train_beam_size=width, train_beam_steps=cap)
    ours = 2 * model.global_loss(SentenceBatch(np.arange(3), size=2), Outputs(examples.words))
    theirs = sum(
        plain_loss(OnePath(model, examples, x), gold.actions_of(np.array([x])), width, cap)
        for x in range(3)
    )
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-4)
    gradients = (torch.autograd.grad(loss, weights) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_ties_go_to_the_lowest_action_and_against_the_gold_path(parts):
    model, examples = parts
    for parameter in model.network.parser.output.parameters():
        torch.nn.init.zeros_(parameter)
    scorer, gold = PrecomputedScorer(model.network.parser, examples.words), examples.parser_states
    assert list(search.decode(scorer, model.network_config.system, 1)[0][0].heads) == [3, 3, 0]
    found = early_updates.beam_search(
        scorer, model.network_config.system, gold.actions, gold.steps, 1, None
    )
    plain = OnePath(model, examples, 0)
    actions = gold.actions_of(np.array([0]))
    choices = sum(len(plain.extended(tuple(actions[:n]), 0)) > 1 for n in range(len(actions)))
    assert (found.present.sum(1) == 2).sum() >= choices > 0


@pytest.mark.parametrize("beam_size", [1, 4])
def test_a_tagger_that_reads_its_earlier_tags_decodes_in_order(tmp_path, beam_size):
    features = ["lower,dim=4 @ 0", "tag,dim=4 @ -1"]
    model, examples = untrained(tmp_path, encoder="none", tagger={"features": features})
    tagger, words = model.network.tagger, examples.words.only(np.array([3]))
    beam = [((), 0.0)]
    with torch.no_grad():
        for word in range(len(words)):
            rows = torch.tensor([[word + 2, x[-1] + 2 if x else 0] for x, _ in beam])
            scores = tagger(words, rows).log_softmax(1).tolist()
            beam = [
                ((*tags, tag), total + score)
                for (tags, total), row in zip(beam, scores, strict=True)
                for tag, score in enumerate(row)
            ]
            beam = sorted(beam, key=lambda path: -path[1])[:beam_size]
        assert tuple(model.network.window_tags(words, beam_size).tolist()) == beam[0][0]


def test_head_scores_cover_a_words_own_sentence_alone(tmp_path):
    model, examples = untrained(tmp_path, bilstm={"head_dim": 4})
    together, alone = (examples.words.only(np.array(some)) for some in ([0, 1, 2], [1]))
    scores, own = (model.network.heads(model.network.encode(x)[0]) for x in (together, alone))
    first, length = together.lengths[:2]
    torch.testing.assert_close(scores[first : first + length, : length + 1], own)
    torch.testing.assert_close(own.exp().sum(1), torch.ones(length))


@torch.no_grad()
def test_arc_scores_add_to_the_paths_that_make_those_arcs(parts):
    model, examples = parts
    scorer = PrecomputedScorer(model.network.parser, examples.words.only(np.array([1, 0])))
    arcs = -np.random.default_rng(0).random((4, 4))
    plain, scored = (
        search.decode(scorer, model.network_config.system, 400, True, x)[1] for x in (None, arcs)
    )
    expected = [path.score + arcs[[1, 2, 3], path.heads].sum() for path in plain]
    assert [path.score for path in scored] == pytest.approx(
        sorted(expected, reverse=True), abs=1e-4
    )
