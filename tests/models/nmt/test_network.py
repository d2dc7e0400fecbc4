import pytest
import torch
import torch.nn.functional as F
from torch import nn

from leyden.models.nmt.loss import summed_cross_entropy
from leyden.models.nmt.transformer import DecoderLayer, NetworkConfig, Transformer
from leyden.nn.dropout import Dropout
from leyden.tasks.nmt.subwords import PAD


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 0.7])
def test_the_loss_and_its_gradient_match_torch(smoothing):
    logits = torch.randn(3, 5, 11, dtype=torch.float64, requires_grad=True)
    targets = torch.randint(1, 11, (3, 5))
    targets[0, 2:] = PAD
    ours = summed_cross_entropy(logits, targets, smoothing)
    theirs = F.cross_entropy(
        logits.transpose(1, 2),
        targets,
        ignore_index=PAD,
        reduction="sum",
        label_smoothing=smoothing,
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(3 * x, logits) for x in (ours, theirs)))


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_in_every_position_and_keeps_the_mean(p):
    torch.manual_seed(0)
    ones = torch.ones(100_001, 4)
    output = Dropout(p)(ones)
    assert (output == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.006)
    assert output.mean().item() == pytest.approx(1, abs=0.02)
    assert Dropout(p).eval()(ones).equal(ones)


@pytest.mark.parametrize("pre_norm", [True, False])
def test_a_decoder_layer_matches_torch(pre_norm):
    ours = DecoderLayer(NetworkConfig(9, 8, 2, 16, 1, 1, decoder_pre_norm=pre_norm))
    theirs = nn.TransformerDecoderLayer(8, 2, 16, 0.0, batch_first=True, norm_first=pre_norm)
    theirs.linear1, theirs.linear2 = ours.feedforward[0], ours.feedforward[3]
    for a, b in [
        (ours.self_attention, theirs.self_attn),
        (ours.source_attention, theirs.multihead_attn),
    ]:
        b.in_proj_weight.data = torch.cat([a.query.weight, a.key.weight, a.value.weight])
        b.in_proj_bias.data = torch.cat([a.query.bias, torch.zeros(8), a.value.bias])
        b.out_proj = a.output
    states, source = torch.randn(2, 5, 8), torch.randn(2, 3, 8)
    padding = torch.tensor([[False, False, True], [False, False, False]])
    causal = nn.Transformer.generate_square_subsequent_mask(5)
    expected = theirs(states, source, tgt_mask=causal, memory_key_padding_mask=padding)
    torch.testing.assert_close(ours(states, source, ~padding[:, None, None]), expected)


@pytest.mark.parametrize(
    ("options", "tables"),
    [({}, 1), ({"tie_output": False}, 2), ({"tie_output": False, "share_embeddings": False}, 3)],
)
def test_tying_decides_the_number_of_tables_and_all_are_trained(options, tables):
    network = Transformer(NetworkConfig(9, 8, 2, 16, 1, 1, **options))
    assert sum(p.shape == (9, 8) for p in network.parameters()) == tables
    tokens = torch.tensor([[4, 5, 6, 2]])
    summed_cross_entropy(network(tokens, tokens), tokens, 0.1).backward()
    assert all(p.grad.abs().sum() > 0 for p in network.parameters())


@pytest.mark.parametrize("kind", ["dropout", "attention_dropout", "activation_dropout"])
def test_each_dropout_acts_in_training_only(kind):
    network, tokens = (
        Transformer(NetworkConfig(9, 8, 2, 16, 1, 1, **{kind: 0.5})),
        torch.tensor([[4, 5, 6]]),
    )
    assert not network(tokens, tokens).equal(network(tokens, tokens))
    assert network.eval()(tokens, tokens).equal(network(tokens, tokens))


def test_every_tensor_follows_the_network_to_its_device():
    network = Transformer(NetworkConfig(9, 8, 2, 16, 1, 1, dropout=0.1)).to("meta")
    tokens = torch.ones(2, 3, dtype=torch.long, device="meta")
    summed_cross_entropy(network(tokens, tokens), tokens, 0.1).backward()
    assert network.start_decoding(tokens).step(tokens).device.type == "meta"


def test_the_loss_stays_exact_where_a_targets_probability_underflows():
    logits = torch.tensor([[0.0, 500.0, -500.0]], requires_grad=True)
    loss = summed_cross_entropy(logits, torch.tensor([2]), 0.0)
    assert loss.item() == 1000
    assert torch.autograd.grad(loss, logits)[0].tolist() == [[0, 1, -1]]
