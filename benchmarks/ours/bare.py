"""Each recipe's training step in plain torch: the same network, loss and optimizers."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.callbacks import MovingAverage
from leyden.models.image import ImageClassifier
from leyden.models.kg import LinkPredictor
from leyden.models.kg.loss import score_batch
from leyden.models.nmt import Translator
from leyden.models.nmt.module import Outputs
from leyden.models.parser import DependencyParser
from leyden.models.parser.training_set import TrainingSet
from leyden.seeding import run_seed
from leyden.training.internals import operators

Loss = Callable[[Any, Any], Tensor]


class BareLoop:
    """Trains a copy of a fit's network on that fit's batches, as it stands at its start."""

    def __init__(self, trainer: Any) -> None:
        module = trainer.lightning_module
        self.network, self.optimizers = copy.deepcopy((module.network, trainer.optimizers))
        self.loss = _LOSSES[type(module)](module)
        self.batches = trainer.datamodule.train_batches(run_seed())
        self.schedule = lambda step: module.updates.rate.at(step, trainer.max_steps)
        self.peaks = [[group["lr"] for group in x.param_groups] for x in self.optimizers]
        self.clip, self.steps = trainer.clip_limit, 0
        (self.decay,) = (x.decay for x in trainer.callbacks if isinstance(x, MovingAverage))
        self.weights = list(self.network.parameters())
        self.average = [each.detach().clone() for each in self.weights if self.decay]

    def step(self) -> None:
        self.loss(self.network, self.batches[self.steps]).backward()
        for optimizer, peaks in zip(self.optimizers, self.peaks, strict=True):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * self.schedule(self.steps)
            if self.clip:
                own = [each for group in optimizer.param_groups for each in group["params"]]
                torch.nn.utils.clip_grad_norm_(own, self.clip)
            optimizer.step()
            optimizer.zero_grad()
        if self.decay:
            with torch.no_grad():
                operators.lerp_each(self.average, list(self.weights), 1 - self.decay)
        self.steps += 1


def _translating(module: Translator) -> Loss:
    def loss(network: Any, batch: Any) -> Tensor:
        (pairs,) = batch["parallel"]
        run = network.output_layer if module.output_sample else network.outputs
        last, features = run(pairs.source, pairs.target[:, :-1], (0, 1))
        total = module.translation_loss(pairs, Outputs(pairs.source, features, last))
        return total / pairs.target_tokens

    return loss


def _completing(module: LinkPredictor) -> Loss:
    n3, relations = (module.hparams[f"lambda_{x}"] for x in ("n3", "relation_prediction"))
    sampler = module.neighbour_sampler(training=True)

    def loss(network: Any, batch: Any) -> Tensor:
        outputs = score_batch(network, sampler, module.negatives, batch)
        total = module.ranking_loss(batch, outputs)
        if n3:
            norm = network.scoring.n3(outputs.source, outputs.relation, outputs.target)
            total = total + n3 * (norm / len(batch.source))
        if relations:
            logits = network.relation_scores(batch.source, batch.target)
            total = total + relations * F.cross_entropy(logits, batch.relation)
        return total

    return loss


def _classifying(module: ImageClassifier) -> Loss:
    smoothed = partial(F.cross_entropy, label_smoothing=module.label_smoothing)
    return lambda network, batch: smoothed(network(batch.pixels), batch.labels)


def _parsing(module: Any) -> Loss:
    data = TrainingSet(
        module.trainer.datamodule.derivations(), module.network.config, module.device
    )

    def loss(network: Any, batch: Any) -> Tensor:
        outputs = network(data.words.only(batch.sentences), data.parser_rows(batch))
        total = F.cross_entropy(outputs.action_scores, data.gold_actions(batch))
        total = total + F.cross_entropy(outputs.tag_scores, data.gold_tags(batch))
        if outputs.head_scores is not None:
            total = total + F.nll_loss(outputs.head_scores, data.gold_heads(batch))
        return total

    return loss


_LOSSES: dict[type, Callable[[Any], Loss]] = {
    Translator: _translating,
    LinkPredictor: _completing,
    ImageClassifier: _classifying,
    DependencyParser: _parsing,
}
