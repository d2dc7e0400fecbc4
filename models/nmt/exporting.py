"""Writing a Transformer for CTranslate2, a folder for each direction."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from leyden.errors import CannotExport
from leyden.models.nmt.attention import Attention
from leyden.models.nmt.network import Network
from leyden.models.nmt.sharing import Side
from leyden.models.nmt.transformer import Layer, Transformer, sinusoids
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.subwords import END, UNKNOWN, Subwords

FORMATS = ("ctranslate2",)
_POSITIONS = 2048
_NEVER = -1e4  # a bias that bans a token, and that half precision can still hold


@torch.no_grad()
def write_ctranslate2(
    folder: Path, network: Network, subwords: Subwords, direction: Direction, banned: Sequence[int]
) -> None:
    """Write one direction's model, with the SentencePiece model that its text goes through."""
    if not isinstance(network, Transformer) or network.config.lexical_shortcut:
        raise CannotExport("CTranslate2 runs only a Transformer with no lexical shortcut.")
    try:
        from ctranslate2 import specs
    except ImportError:
        raise CannotExport("It needs an extra: pip install '.[ctranslate2]'.") from None
    config, (source, target) = network.config, map(subwords.langs.index, direction)
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(config.encoder_layers, config.heads, config.encoder_pre_norm),
        specs.TransformerDecoderSpec(config.decoder_layers, config.heads, config.decoder_pre_norm),
    )
    _side(spec.encoder, spec.encoder.embeddings[0], network, network.encoder, source)
    _side(spec.decoder, spec.decoder.embeddings, network, network.decoder, target)
    spec.decoder.projection.weight = _array(network.output_table(target))
    spec.decoder.projection.bias = _array(network.of("output_bias", target))
    spec.decoder.projection.bias[list(banned)] = _NEVER

    pieces = subwords.names()
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    config = spec.config
    config.unk_token, config.eos_token = pieces[UNKNOWN], pieces[END]
    config.bos_token, config.decoder_start_token = (pieces[subwords.start(x)] for x in direction)
    config.add_source_bos = config.add_source_eos = True
    config.layer_norm_epsilon = nn.LayerNorm(1).eps
    spec.validate()
    spec.optimize()
    folder.mkdir(parents=True)
    spec.save(str(folder))
    (folder / "sentencepiece.model").write_bytes(base64.b64decode(subwords.serialised))


def _side(spec: Any, embeddings: Any, network: Transformer, side: Side, lang: int) -> None:
    config = network.config
    table = network.table(side, lang) * math.sqrt(config.dim)
    if config.language_embeddings:
        table = table + side.get_parameter("language_embedding")[lang]
    embeddings.weight, spec.scale_embeddings = _array(table), False
    spec.position_encodings.encodings = _array(sinusoids(torch.arange(_POSITIONS), config.dim))
    if isinstance(norm := side.of("norm", lang), nn.LayerNorm):
        _norm(spec.layer_norm, norm)
    for theirs, ours in zip(spec.layer, side.layers_of(lang), strict=True):
        _layer(theirs, ours)


def _layer(spec: Any, layer: Layer) -> None:
    _attention(spec.self_attention, layer.self_attention, layer.self_norm, of_source=False)
    if hasattr(layer, "source_attention"):
        _attention(spec.attention, layer.source_attention, layer.source_norm, of_source=True)
    _norm(spec.ffn.layer_norm, layer.feedforward_norm)
    _linear(spec.ffn.linear_0, layer.feedforward[0])
    _linear(spec.ffn.linear_1, layer.feedforward[-1])


def _attention(spec: Any, attention: Attention, norm: nn.LayerNorm, of_source: bool) -> None:
    query, key, value = attention.query, attention.key, attention.value
    fused = [[query], [key, value]] if of_source else [[query, key, value]]
    for theirs, ours in zip(spec.linear, [*fused, [attention.output]], strict=True):
        _linear(theirs, *ours)
    _norm(spec.layer_norm, norm)


def _linear(spec: Any, *layers: Any) -> None:
    spec.weight = _array(torch.cat([layer.weight for layer in layers]))
    biases = [torch.zeros(x.out_features) if x.bias is None else x.bias for x in layers]
    spec.bias = _array(torch.cat(biases))


def _norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = _array(norm.weight), _array(norm.bias)


def _array(tensor: Tensor) -> Any:
    return tensor.detach().float().cpu().numpy().copy()
