"""What a network's head is given: a picture's embedding, and the features that a probe learns."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.distributed as dist
import xxhash
from torch import Tensor, nn

from leyden import ranks
from leyden.errors import UserError, require
from leyden.models.image import surgery
from leyden.models.image.network import logits_of
from leyden.tasks.image.batches import EvaluationBatch
from leyden.tasks.image.picture_sets import HasPictureSets, PictureSet
from leyden.tasks.image.pictures import Framing
from leyden.training import products

log = logging.getLogger(__name__)
Pixels = Callable[[Sequence[int]], Tensor]
_KEPT_AT_ONCE, _PROGRESS_LINES = 128, 10


@contextmanager
def head_inputs(network: nn.Module) -> Iterator[list[Tensor]]:
    """Collect the [pictures, features] that the head gets in each call of the network."""
    heads, found = surgery.head_of(network), []
    require(heads, "This network has no linear or convolutional head, so it has no embeddings.")

    def note(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        found.append(inputs[0].flatten(2).mean(2) if inputs[0].ndim > 2 else inputs[0])

    with heads[0].register_forward_pre_hook(note):
        yield found


def linear_head(network: nn.Module) -> nn.Linear:
    heads = surgery.head_of(network)
    if len(heads) == 1 and isinstance(head := heads[0], nn.Linear) and head.bias is not None:
        return head
    raise UserError("--model.linear_probe needs a head that is one linear layer with a bias.")


class Encoder:
    """Gives a picture's features from the cache, or computes them once and keeps them there.

    Args:
        network: Whole, and in evaluation mode whenever this is used.
    """

    def __init__(self, network: nn.Module, framing: Framing, data: HasPictureSets) -> None:
        self.network, self.head = network, linear_head(network)
        self.device = self.head.weight.device
        # Blocks are of one size, so that a picture's features do not depend on its company.
        self._block = 4 if self.device.type == "cpu" else 64
        self.cache = data.feature_cache(self._name(framing))

    def logits(self, batch: EvaluationBatch, flip_average: bool) -> Tensor:
        """Return what the whole network would, on the CPU."""
        assert batch.digests is not None
        views = [
            self.features(lambda rows: batch.pixels[list(rows)], batch.digests, mirrored)
            for mirrored in (False, True)[: 1 + flip_average]
        ]
        return self._through_head(torch.stack(views).mean(0))

    def features(self, pixels: Pixels, digests: Sequence[int], mirrored: bool = False) -> Tensor:
        """Return [pictures, features] on the CPU. `pixels` is asked only for the new pictures."""
        keys = [~x for x in digests] if mirrored else digests
        known = self.cache.get(keys)
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            pictures = pixels([*new.values()])
            blocks = (pictures.flip(3) if mirrored else pictures).split(self._block)
            fresh = dict(zip(new, torch.cat([*map(self._encoded, blocks)]), strict=True))
            self.cache.add(fresh)
            known |= fresh
        return torch.stack([known[key] for key in keys])

    def of_set(self, pictures: PictureSet, name: str, mirrored: bool = False) -> Tensor:
        """Return a whole set's features. Every rank must call it, and encodes a share."""
        rank, world = (
            (dist.get_rank(), dist.get_world_size()) if ranks.in_process_group() else (0, 1)
        )
        mine = torch.arange(len(pictures.digests))[rank::world]
        share = torch.empty(len(mine), self.head.in_features)
        new = self._count_new(pictures, mirrored)
        log.info("Encoding %s of the %s %s.", f"{new:,}", f"{len(pictures.digests):,}", name)
        starts = range(0, len(mine), _KEPT_AT_ONCE)
        for number, start in enumerate(starts, 1):
            rows = mine[start : start + _KEPT_AT_ONCE].tolist()
            share[start : start + len(rows)] = self._of_rows(pictures, rows, mirrored)
            if new > 2 * _KEPT_AT_ONCE and number % -(-len(starts) // _PROGRESS_LINES) == 0:
                log.info("  %.0f%%", 100 * number / len(starts))
        if world == 1:
            return share
        whole = torch.empty(len(pictures.digests), self.head.in_features)
        for other, part in enumerate(ranks.gather(share)):
            whole[other::world] = part
        return whole

    def seconds_for(self, sets: Sequence[PictureSet]) -> float:
        """Return how long encoding some sets would take, at the pace of one block."""
        new = sum(self._count_new(x, y) for x in sets for y in (False, True)[: 1 + x.mirrors])
        if self.device.type != "cpu":
            self._encoded(sets[0].pixels([0]))  # an accelerator's first call is far slower
        began = time.perf_counter()
        self._encoded(sets[0].pixels([0] * self._block))
        return (time.perf_counter() - began) * new / self._block

    def _count_new(self, pictures: PictureSet, mirrored: bool) -> int:
        return sum((~x if mirrored else x) not in self.cache for x in pictures.digests)

    def _of_rows(self, pictures: PictureSet, rows: list[int], mirrored: bool) -> Tensor:
        digests = [pictures.digests[row] for row in rows]
        return self.features(lambda new: pictures.pixels([rows[x] for x in new]), digests, mirrored)

    @torch.no_grad()
    def _encoded(self, pixels: Tensor) -> Tensor:
        padding = pixels.new_zeros(self._block - len(pixels), *pixels.shape[1:])
        # Outside mixed precision, so that training and scoring share their features.
        unmixed = torch.autocast(self.device.type, enabled=False)
        with unmixed, products.in_fp32(), head_inputs(self.network) as found:
            logits_of(self.network, torch.cat([pixels, padding]).to(self.device))
        return found[0][: len(pixels)].float().cpu()

    @torch.no_grad()
    def _through_head(self, features: Tensor) -> Tensor:
        weight, bias = (x.float().cpu() for x in (self.head.weight, self.head.bias))
        with torch.autocast("cpu", enabled=False):
            return torch.addmm(bias, features, weight.T)

    def _name(self, framing: Framing) -> str:
        """Hash all that the features depend on, and not the head, which changes with classes."""
        digest = xxhash.xxh3_128(repr((framing, self.device.type, self.head.in_features)).encode())
        for name, layer in self.network.named_modules():
            if layer is not self.head:
                code = type(layer).forward.__code__.co_code
                digest.update(f"{name} {type(layer).__name__} {layer.extra_repr()}".encode() + code)
                for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                    digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()
