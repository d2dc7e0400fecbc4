"""The fused, ragged encoder against the paper's formulas, computed one neighbour at a time."""

import pytest
import torch

from leyden import UserError
from leyden.models.kg.text import ConvolutionalEncoder, TextSettings
from tests.models.kg import graphs
from tests.models.kg.graphs import DIM, ENTITIES, FACTS, directed, listed, queries

ASKED = [*directed(FACTS), (6, 0, 1)]
ATTENTIONS = ["bilinear", "cosine", "sigmoid_bilinear", "sigmoid_avg_bilinear"]


def relation_vector(table, label, model):
    return table.weight[label if model.shape.inverse else label // 2]


def neighbour_vectors(model, kind, hops):
    """Return what a neighbour is matched by, and what it adds to the message."""
    network, encoder = model.network, model.network.encoder
    entities, relations = (
        encoder.entities or network.entities,
        encoder.relations or network.relations,
    )
    ends = [entities.weight[entity] for _, entity in hops]
    if kind == "entity":
        return ends[0], ends[0]
    if kind == "mention":
        stored = model.texts[torch.tensor([hops[0][0]])]
        labels = [(encoder.text(stored) if encoder.text else stored.double())[0]]
    else:
        labels = [relation_vector(relations, label, model) for label, _ in hops]
    if model.shape.attention == "relation":
        return labels[0], ends[0]
    matrix = encoder.mention if kind == "mention" else encoder.edge
    parts = [matrix @ torch.cat(pair) for pair in zip(labels, ends, strict=True)]
    if kind == "path":
        parts = [gate * part for gate, part in zip(encoder.hops, parts, strict=False)]
    return sum(parts), sum(parts)


def attended(model, source, label, neighbours):
    network, kind = model.network, model.shape.attention
    own, relation = (
        network.entities.weight[source],
        relation_vector(network.relations, label, model),
    )
    message = torch.zeros_like(own)
    if neighbours:
        pairs = [neighbour_vectors(model, *each) for each in neighbours]
        keys, values = map(torch.stack, zip(*pairs, strict=True))
        key = relation if kind == "relation" else own * relation
        logits = keys @ (
            network.encoder.key @ torch.cat([own, relation]) if kind == "cosine" else key
        )
        if kind == "sigmoid_bilinear":
            message = torch.tanh(logits.sigmoid() @ values)
        elif kind == "sigmoid_avg_bilinear":
            message = logits.sigmoid() @ values / logits.sigmoid().sum().clamp(min=1e-6)
        else:
            message = logits.softmax(0) @ values
    return network.encoder.output @ torch.cat([own, message]) + own * model.shape.residual


def by_hand(model, query, hide=True):
    source, relation, target = queries([query])
    found = model.neighbour_sampler().sample(source, relation, target if hide else None)
    neighbours = [(items.kind, hops) for items in found for hops in listed(items)[0]]
    return attended(model, *query[:2], neighbours)


def assert_same_with_gradients(model, ours, theirs):
    torch.testing.assert_close(ours, theirs)
    mix, weights = torch.randn_like(ours), list(model.parameters())
    gradients = [torch.autograd.grad((x * mix).sum(), weights) for x in (ours, theirs)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"encoder": e, "attention": a}
            for e in ("entities", "edges", "paths")
            for a in ATTENTIONS
        ),
        *({"text": "words", "attention": each} for each in [*ATTENTIONS, "relation"]),
        {"attention": "relation"},
        {"text": "sentences"},
        {"text": "sentences", "attention": "relation"},
        {"text": "words", "encoder": "paths", "neighbours": {"path_length": 3}},
        {"residual": False},
        {"neighbour_tables": True},
        {"neighbour_tables": True, "encoder": "entities", "graph": "inverse"},
        {"graph": "reverse"},
    ],
    ids=str,
)
def test_scores_and_gradients_follow_the_formulas(settings):
    model = graphs.model(**settings)
    network = model.network
    rows = [by_hand(model, x) * relation_vector(network.relations, x[1], model) for x in ASKED]
    theirs = torch.stack(rows) @ network.entities.weight[:ENTITIES].T
    assert_same_with_gradients(model, model.ranker().scores(queries(ASKED)), theirs)


def test_both_ends_encodes_each_candidate_and_hides_the_source_from_the_target():
    model = graphs.model(encoder="both_ends")
    rows = []
    for source, label, target in ASKED:
        ends = [by_hand(model, (t, label ^ 1, source), hide=t == target) for t in range(ENTITIES)]
        relation = relation_vector(model.network.relations, label, model)
        rows.append(torch.stack(ends) @ (by_hand(model, (source, label, target)) * relation))
    assert_same_with_gradients(model, model.ranker().scores(queries(ASKED)), torch.stack(rows))


@pytest.mark.parametrize("tanh", [False, True])
@pytest.mark.parametrize("scoring", ["distmult", "complex", "rotate"])
def test_scoring_functions_follow_their_formulas_from_either_end(scoring, tanh):
    model = graphs.model(encoder="none", scoring=scoring, tanh=tanh)
    tables = (model.network.entities.weight[:ENTITIES], model.network.relations.weight)
    entities, relations = (table.tanh() if tanh else table for table in tables)
    if scoring != "distmult":
        entities, relations = (torch.complex(x[:, ::2], x[:, 1::2]) for x in (entities, relations))
    if scoring == "rotate":
        turned = entities[:, None] * relations / relations.abs()
        every = -(turned[:, :, None] - entities).abs().square().sum(-1).sqrt()
    else:
        every = torch.einsum("hd,rd,td->hrt", entities, relations, entities.conj()).real
    scores = model.ranker().scores(queries(ASKED))
    for (source, label, _), row in zip(ASKED, scores, strict=True):
        expected = every[:, label // 2, source] if label % 2 else every[source, label // 2]
        torch.testing.assert_close(row, expected)
    ends = [model.network.entities(torch.tensor([each])) for each in (2, 5)]
    between = model.network.scoring.relations_between(*ends, model.network.directed_relations())
    torch.testing.assert_close(
        between[0], torch.stack([every[2, :, 5], every[5, :, 2]], 1).flatten()
    )


@pytest.mark.parametrize(
    ("encoder", "rows"),
    [("none", 3), ("both_ends", 3), ("entities", 3), ("edges", 6), ("paths", 6)],
)
def test_only_encoders_that_see_relations_have_inverse_ones_by_default(encoder, rows):
    assert len(graphs.model(encoder=encoder).network.relations.weight) == rows


@pytest.mark.parametrize("site", ["entity", "relation", "neighbour", "output", "text", "source"])
def test_each_dropout_acts_in_training_alone(site):
    def encoded(rate, training):
        model = graphs.model(text="words", dropout={site: rate}).train(training)
        return model.ranker().encode(queries(ASKED)).query

    plain = encoded(0, True)
    assert not torch.allclose(encoded(0.5, True), plain)
    torch.testing.assert_close(encoded(0.5, False), plain)
    torch.testing.assert_close(encoded(1e-12, True), plain)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_text_encoder_takes_each_filters_maximum_over_the_real_words(activation):
    torch.manual_seed(0)
    encoder = ConvolutionalEncoder(9, DIM, TextSettings((2, 3), 4, activation))
    text = [3, 8, 5, 4]
    vectors, features = encoder.words.weight[text], []
    for width, layer in zip((2, 3), encoder.convolutions, strict=True):
        windows = [(layer.weight * vectors[i : i + width].T).sum((1, 2)) for i in range(5 - width)]
        features.append(getattr(torch, activation)(torch.stack(windows) + layer.bias).amax(0))
    ours = encoder(torch.tensor([[*text, 0, 0, 0], [0] * 7]))
    torch.testing.assert_close(ours[0], encoder.output(torch.cat(features)))
    assert not ours[1].any()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scoring": "complex", "dim": 5}, "even"),
        ({"attention": "relation", "encoder": "paths"}, "encoder edges"),
        ({"attention": "cosine", "encoder": "none"}, "other than none"),
        ({"neighbour_tables": True, "encoder": "none"}, "neighbour_tables"),
        ({"attention": "relation", "text": "sentences", "dim": 8}, "--model.dim 6"),
        ({"dropout": {"text": 1}}, "dropout.text"),
        ({"neighbours": {"train": -1}}, "neighbours.train"),
        ({"negatives": {"count": 0}}, "negatives.count"),
        ({"top_k": 0}, "top_k"),
    ],
    ids=str,
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(UserError, match=words):
        graphs.model(**settings)


@pytest.mark.parametrize("encoder", ["edges", "entities"])
@pytest.mark.parametrize("attention", ATTENTIONS)
def test_a_gpus_padded_neighbourhoods_change_no_output_or_gradient(encoder, attention, monkeypatch):
    model = graphs.model(
        text="words", encoder=encoder, attention=attention, neighbours={"train": 3}
    )
    source, relation, target = queries(ASKED)

    def outcome():
        torch.manual_seed(1)
        items = model.neighbour_sampler(training=True).sample(source, relation, target)
        output = model.network(source, relation, items).query
        gradients = torch.autograd.grad(output.square().sum(), [*model.parameters()])
        return len(items[0].entity), output, gradients

    ragged, *expected = outcome()
    monkeypatch.setattr("leyden.models.kg.neighbourhoods.runs_ahead", lambda device: True)
    padded, *found = outcome()
    assert ragged < padded == 3 * len(ASKED)
    torch.testing.assert_close(found, expected)
