from itertools import product

import pytest
import torch
from torch import nn

from leyden.errors import UserError
from leyden.models.nmt import architectures, beam, search
from leyden.models.nmt.language_models import LanguageModelSettings
from leyden.models.nmt.lstm import BiLstm
from leyden.models.nmt.network import NetworkConfig
from leyden.models.nmt.recurrent import Recurrent
from leyden.models.nmt.sharing import Sharing
from leyden.tasks.nmt.batches import pad_sentences
from leyden.tasks.nmt.subwords import END, PAD

START, WORDS, SIZE = 4, (5, 6, 7), 8
SOURCES = [[5, 6, 7, 5], [7], [6, 6]]
VARIANTS = {
    "transformer": ("transformer", {}, {}),
    "shortcut": ("transformer", {}, {"lexical_shortcut": True, "language_embeddings": True}),
    "bilstm": ("bilstm", {}, {}),
    "input feeding": ("bilstm", {"input_feeding": True, "hidden_dim": 6, "pre_output": True}, {}),
    "seq2seq": ("seq2seq", {}, {}),
    "max into state": ("seq2seq", {"summary": "max", "summary_into": "first_state"}, {}),
    "linear": ("seq2seq", {"summary": "linear", "hidden_dim": 6}, {"tie_output": False}),
}
APART = {
    "sharing": Sharing(0, 0, embeddings=False, output=False),
    "share_embeddings": False,
    "tie_output": False,
}


def build(architecture, recurrent=None, lending=None, dim=8, **shape):
    torch.manual_seed(0)
    shape = NetworkConfig(SIZE, dim, 2, 16, 2, 2, **{"languages": 3, **shape})
    return architectures.build(architecture, shape, Recurrent(**recurrent or {}), lending)


@pytest.fixture(params=VARIANTS)
def network(request):
    architecture, recurrent, shape = VARIANTS[request.param]
    network = build(architecture, recurrent, sharing=Sharing(1, 1), **shape).eval()
    for parameter in network.requires_grad_(False).parameters():
        parameter.normal_(std=0.6)
    return network


def log_prob(network, source, tokens, langs):
    target = pad_sentences([tokens], START)
    log_probs = network(pad_sentences([source], START), target[:, :-1], langs).log_softmax(2)
    return float(log_probs.gather(2, target[:, 1:, None]).sum())


def trained(network, langs):
    """Return the names of the parameters that a direction's loss reaches."""
    network.zero_grad()
    tokens = pad_sentences(SOURCES, START)
    network(tokens, tokens, langs).square().sum().backward()
    return {name for name, p in network.named_parameters() if p.grad is not None}


def test_a_wide_beam_finds_what_brute_force_does_in_a_padded_batch(network):
    langs, banned = (1, 2), torch.tensor([i for i in range(SIZE) if i not in (END, *WORDS)])
    rules = search.Constraints(START, banned, torch.tensor([3, 2, 3]))
    found = beam.beam_search(
        network.start_decoding(pad_sentences(SOURCES, START), langs), rules, 60, 1.0
    )
    for source, limit, hypotheses in zip(SOURCES, (3, 2, 3), found, strict=True):
        every = [list(ids) for n in range(1, limit + 1) for ids in product(WORDS, repeat=n)]
        expected = {tuple(ids): log_prob(network, source, ids, langs) for ids in every}
        assert {tuple(h.tokens): h.log_prob for h in hypotheses} == pytest.approx(
            expected, abs=1e-4
        )


def test_samples_have_the_networks_own_probabilities(network):
    rules = search.Constraints(START, torch.tensor([PAD]), torch.tensor([4, 4, 4]))
    found = search.sample(
        network.start_decoding(pad_sentences(SOURCES, START), (0, 1)), rules, [1, 2, 3], 3, 2.0
    )
    for source, hypotheses in zip(SOURCES, found, strict=True):
        for tokens, total in hypotheses:
            assert total == pytest.approx(log_prob(network, source, tokens, (0, 1)), abs=1e-4)


def test_padding_does_not_reach_a_discriminator(network):
    together = network.features(pad_sentences(SOURCES, START), 1)
    assert together.states.size(2) == network.feature_dim
    for row, source in enumerate(SOURCES):
        alone = network.features(pad_sentences([source], START), 1)
        torch.testing.assert_close(together.states[row][together.mask[row]], alone.states[0])


def test_a_one_hot_mixture_reads_as_its_tokens(network):
    tokens = pad_sentences(SOURCES, START)
    mixture = nn.functional.one_hot(tokens[:, 1:], SIZE).float()
    mixed, _ = network.outputs(tokens, tokens, (1, 0), mixture)
    torch.testing.assert_close(mixed, network(tokens, tokens, (1, 0)))
    assert not network.outputs(tokens, tokens, (1, 0), mixture.flip(2))[0].allclose(mixed)


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_it_learns_to_reverse_its_source_with_every_parameter(variant):
    architecture, recurrent, shape = VARIANTS[variant]
    recurrent = {**recurrent, "hidden_dim": 24} if "hidden_dim" in recurrent else recurrent
    network = build(architecture, recurrent, dim=32, languages=1, **shape)
    for parameter in network.parameters() if architecture != "transformer" else ():
        parameter.data *= 3  # shortens the plateau on which stacked LSTMs start
    every = [list(ids) for n in (1, 2, 3) for ids in product(WORDS, repeat=n)]
    source, target = pad_sentences(every, START), pad_sentences([ids[::-1] for ids in every], START)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, (0.9, 0.98))
    for _ in range(110):
        optimizer.zero_grad()
        logits = network(source, target[:, :-1]).transpose(1, 2)
        nn.functional.cross_entropy(logits, target[:, 1:], ignore_index=PAD).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
    assert all(p.grad.abs().sum() > 0 for p in network.parameters())
    rules = search.Constraints(START, torch.tensor([PAD]), torch.full((len(every),), 5))
    with torch.no_grad():
        found = beam.beam_search(network.start_decoding(source), rules, 2, 1.0)
    assert sum(h[0].tokens == ids[::-1] for h, ids in zip(found, every, strict=True)) >= 35


def test_a_two_way_layer_equals_torchs_packed_one():
    ours, theirs = BiLstm(3, 4), nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    backward = {f"{name}_reverse": x for name, x in ours.backward.lstm.state_dict().items()}
    theirs.load_state_dict({**ours.onward.lstm.state_dict(), **backward})
    inputs, lengths = torch.randn(3, 5, 3), torch.tensor([5, 3, 1])
    real = torch.arange(5) < lengths[:, None]
    packed = nn.utils.rnn.pack_padded_sequence(inputs, lengths, batch_first=True)
    expected, _ = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)
    torch.testing.assert_close(ours(inputs, real)[real], expected[real])


@pytest.mark.parametrize("input_feeding", [False, True])
def test_attention_follows_its_formula(input_feeding):
    network = build("bilstm", {"input_feeding": input_feeding})
    source, prefix = pad_sentences(SOURCES[:1], START), torch.tensor([[START, 6, 5]])
    encoded, (first, second) = network.encode(source, 0).states[0], network.decoder.layers
    lower = upper = (torch.zeros(1, 8), torch.zeros(1, 8))
    for token, logits in zip(prefix[0], network(source, prefix)[0], strict=True):
        embedded = network.decoder.embedding[token][None]
        context = ((network.decoder.query(lower[0]) + embedded) @ encoded.T).softmax(1) @ encoded
        _, lower = first.lstm(
            torch.cat([embedded, context], 1) if input_feeding else embedded, lower
        )
        _, upper = second.lstm(
            lower[0] if input_feeding else torch.cat([lower[0], context], 1), upper
        )
        torch.testing.assert_close(logits, network.project(upper[0][0], 0))


@pytest.mark.parametrize("architecture", ["transformer", "bilstm", "seq2seq"])
def test_languages_share_everything_or_nothing(architecture):
    shared = build(architecture)
    assert trained(shared, (0, 1)) == trained(shared, (2, 0)) == {*shared.state_dict()}
    sharing = Sharing(0, 0, False, False, attention=architecture != "bilstm")
    apart = build(architecture, **{**APART, "sharing": sharing})
    each = [trained(apart, (lang, lang)) for lang in range(3)]
    assert sum(map(len, each)) == len(set.union(*each)) == len(apart.state_dict())
    sides = [*apart.encoder_parameters(), *apart.decoder_parameters()]
    assert sorted(map(id, sides)) == sorted(map(id, apart.parameters()))


@pytest.mark.parametrize("architecture", ["transformer", "seq2seq"])
def test_the_encoder_shares_its_top_and_the_decoder_its_bottom(architecture):
    network = build(architecture, sharing=Sharing(encoder_layers=1, decoder_layers=1))
    for side, expected in ((network.encoder, [False, True]), (network.decoder, [True, False])):
        for lang in (1, 2):
            pairs = zip(side.layers_of(0), side.layers_of(lang), strict=True)
            assert [ours is theirs for ours, theirs in pairs] == expected


def test_a_final_linear_map_is_the_encoders_top_layer():
    encoder = build("bilstm", sharing=Sharing(encoder_layers=1)).encoder
    assert encoder.of("map", 0) is encoder.of("map", 1)
    assert not {*encoder.layers_of(0)} & {*encoder.layers_of(1)}
    encoder = build("bilstm", sharing=Sharing(encoder_layers=0)).encoder
    assert encoder.of("map", 0) is not encoder.of("map", 1)
    assert len(build("bilstm", sharing=Sharing(encoder_layers=3)).encoder.every_layer()) == 2


@pytest.mark.parametrize(("switch", "part"), [("attention", "query"), ("pre_output", "pre_output")])
@pytest.mark.parametrize("shared", [True, False])
def test_a_switch_shares_its_part(switch, part, shared):
    decoder = build("bilstm", {"pre_output": True}, sharing=Sharing(**{switch: shared})).decoder
    assert (decoder.of(part, 0) is decoder.of(part, 2)) == shared


@pytest.mark.parametrize(
    ("sides", "tied", "inputs", "output"), list(product([True, False], repeat=4))
)
def test_shared_tables_are_one_tensor(sides, tied, inputs, output):
    def make():
        sharing = Sharing(embeddings=inputs, output=output)
        return build("transformer", share_embeddings=sides, tie_output=tied, sharing=sharing)

    if (output and not inputs) or (inputs and tied and not output):
        with pytest.raises(UserError, match="sharing"):
            make()
        return
    network = make()
    table, encoder, decoder = network.table, network.encoder, network.decoder
    assert (table(encoder, 1) is table(decoder, 1)) == sides
    assert (table(decoder, 1) is network.output_table(1)) == tied
    assert (table(encoder, 0) is table(encoder, 1)) == inputs
    assert (network.output_table(0) is network.output_table(1)) == output
    assert (network.of("output_bias", 0) is network.of("output_bias", 1)) == output
    assert any(p is table(encoder, 1) for p in network.encoder_parameters()) != sides


@pytest.mark.parametrize(
    ("lent", "reached"),
    [
        ("encoder_embeddings", {"encoder.embedding_1"}),
        ("encoder_lstm", {"encoder.layers_1.0.onward", "encoder.layers_1.0.backward"}),
        ("decoder_embeddings", {"decoder.embedding_1"}),
        ("decoder_lstm", {"decoder.layers_1.0"}),
        ("output", {"output_weight_1", "output_bias_1"}),
    ],
)
def test_a_language_model_trains_what_it_borrows(lent, reached):
    parts = ("encoder_embeddings", "encoder_lstm", "decoder_embeddings", "decoder_lstm", "output")
    lending = LanguageModelSettings(**{part: part == lent for part in parts})
    network = build("bilstm", None, lending, **APART)
    found = network.language_model_logits(pad_sentences(SOURCES, START), 1)
    assert len(found) == (2 if lent.startswith("encoder") else 1)
    sum(logits.sum() for logits, _ in found).backward()
    moved = {n.split(".lstm.")[0] for n, p in network.named_parameters() if p.grad is not None}
    assert {name for name in moved if not name.startswith("language_models")} == reached


def test_language_models_predict_the_next_token_in_their_own_order():
    network = build("bilstm", None, LanguageModelSettings())
    found = network.language_model_logits(pad_sentences([[5, 6, 7], [6]], START), 0)
    onward, backward = (
        [[5, 6, 7, END], [6, END, PAD, PAD]],
        [[7, 6, 5, START], [6, START, PAD, PAD]],
    )
    assert [targets.tolist() for _, targets in found] == [onward, backward, onward]
    plain = build("seq2seq", None, LanguageModelSettings())
    assert len(plain.language_model_logits(pad_sentences(SOURCES, START), 0)) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("transformer", {"input_feeding": True}), "input_feeding does not apply"),
        (("bilstm", {"summary": "max"}), "summary does not apply"),
        (("bilstm", {"hidden_dim": 6}), "tie_output needs"),
        (("transformer", None, LanguageModelSettings()), "needs --model.architecture"),
        (("bilstm", {"input_feeding": True}, LanguageModelSettings()), "decoder_lstm to false"),
        (("seq2seq", None, LanguageModelSettings(*[False] * 5)), "borrows nothing"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        build(*arguments)
