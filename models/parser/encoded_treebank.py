"""Running a pretrained encoder over the training sentences, before the first step."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from leyden.models.parser.network import Network
from leyden.models.parser.words import Words
from leyden.seeding import derive_seed
from leyden.tasks.parser.batches import HasDerivations
from leyden.tasks.parser.transitions import Array

log = logging.getLogger(__name__)
_SENTENCES_AT_ONCE = 1000
_MEASURED_SENTENCES, _MEASURED_WORDS = 200, 20_000


def with_cached_vectors(words: Words, network: Network, data: HasDerivations, digest: str) -> Words:
    """Return the words with a frozen encoder's vectors, which stay on disk in half precision."""
    sentences, device = words.sentences(), words.forms.device

    @torch.no_grad()
    def rows() -> Iterator[Array]:
        log.info("Encoding %s training words, once for all runs on them.", f"{len(words):,}")
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            vectors = network.pretrained_vectors(sentences[start : start + _SENTENCES_AT_ONCE])
            yield vectors.clamp(-65_000, 65_000).half().cpu().numpy()

    name = f"{digest}-{device.type}-{derive_seed(sentences):016x}"
    return replace(words, pretrained=data.cached_rows(name, len(words), rows))


@torch.no_grad()
def standardise(network: Network, words: Words) -> None:
    """Measure the encoder's dimensions, a few of which are many times as large as the rest."""
    assert network.encoder is not None and network.encoder.pretrained is not None
    if words.pretrained is not None:
        rows = words.pretrained[:: -(-len(words) // _MEASURED_WORDS)]
        sample = torch.from_numpy(np.array(rows, np.float32))
    else:  # the copy that is fine-tuned may be sharded by now
        assert network.config.text_encoder is not None
        sentences = words.sentences()[:: -(-len(words.lengths) // _MEASURED_SENTENCES)]
        sample = network.config.text_encoder(sentences)
    network.encoder.pretrained.mean.copy_(sample.mean(0))
    network.encoder.pretrained.spread.copy_(sample.std(0, correction=0).clamp(min=1e-3))
