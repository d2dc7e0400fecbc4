"""A linear probe: a head that is solved for on a frozen network's cached features."""

import logging
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from leyden import ranks
from leyden.errors import UserError, require
from leyden.models.image import analysis, logistic, review
from leyden.models.image.features import Encoder, linear_head
from leyden.models.image.network import Network
from leyden.models.image.review import Review
from leyden.models.image.review_display import ReviewDisplay
from leyden.nn.modes import evaluating
from leyden.tasks.image.batches import class_names
from leyden.tasks.image.picture_sets import HasPictureSets, PictureSet
from leyden.tasks.image.pictures import Framing
from leyden.training import replicas, sharding
from leyden.training.module import TaskModule

log = logging.getLogger(__name__)
_LARGEST_SCENE = 10  # near-duplicates that are kept in one fold


class LinearProbe:
    """Fits a classifier's head to its trainer's data. Every rank must make the same calls.

    Attributes:
        review: What the last fit showed of the data.
    """

    def __init__(self, module: TaskModule[nn.Module]) -> None:
        linear_head(module.network)
        self._module = module
        self.review: Review | None = None

    def fit(self) -> dict[str, Tensor]:
        """Return the head's weights, by their names in the network.

        The head learns nothing from the validation pictures, which are only reviewed.
        """
        trainer, began = self._module.trainer, time.perf_counter()
        analysis.require_free(Path(trainer.default_root_dir), "--run_dir", analysis.OF_A_REVIEW)
        (train, val), encoder = self._sets(), self.encoder()
        self._require_every_class(train)
        with evaluating(encoder.network):
            views = [encoder.of_set(train, "training pictures")]
            if train.mirrors:
                views.append(encoder.of_set(train, "mirror images", mirrored=True))
            held = encoder.of_set(val, "validation pictures")
        require(
            all(each.isfinite().all() for each in (*views, held)),
            "Some pictures' features are not finite. Check the weights that training starts from.",
        )
        network = encoder.network
        sets = network.feature_sets() if isinstance(network, Network) else [slice(None)]
        # One rank solves, since another's processor might round differently.
        solved = self._solved(views, held, sets) if trainer.is_global_zero else None
        solved = ranks.broadcast(solved)
        assert solved is not None
        weight, bias, self.review = solved
        log.info("The linear probe took %.0f s.", time.perf_counter() - began)
        place = next(name for name, x in encoder.network.named_modules() if x is encoder.head)
        return {f"{place}.weight": weight, f"{place}.bias": bias}

    def protect_validation(self) -> None:
        """Keep any steps that follow from the pictures that the head was kept from."""
        self._data.leave_out(self.review.left_out if self.review else [])

    def seconds(self) -> float:
        """Return about how long `fit` would take to encode the pictures."""
        sets, encoder = self._sets(), self.encoder()
        self._require_every_class(sets[0])
        with evaluating(encoder.network):
            return encoder.seconds_for(sets)

    def scores_from_features(self) -> bool:
        """Whether only the head trains, so that cached features hold for scoring too."""
        network, data = self._module.network, getattr(self._module.trainer, "datamodule", None)
        whole, head = (
            sum(x.requires_grad for x in part.parameters())
            for part in (network, linear_head(network))
        )
        return whole == head and isinstance(data, HasPictureSets)

    def encoder(self) -> Encoder:
        """Ranks encode different pictures, so each needs the whole network."""
        module, network = self._module, self._module.network
        if sharding.is_sharded(network) or replicas.stages_of(module.trainer) > 1:
            saved = module.trainer.strategy.lightning_module_state_dict().items()
            own = {x.partition(".")[2]: y.cpu() for x, y in saved if x.startswith("network.")}
            network = module.network_with(ranks.broadcast(own)).to(module.device)
        return Encoder(network, Framing.parse(self._settings["vocabs"]["framing"]), self._data)

    def display(self) -> ReviewDisplay | None:
        """Return the review with its pictures. A rank may ask for it alone."""
        return ReviewDisplay(self.review, *self._sets(), self._classes) if self.review else None

    @property
    def _settings(self) -> Mapping[str, Any]:
        return self._module.hparams

    @property
    def _classes(self) -> list[str]:
        return class_names(self._settings["vocabs"])

    @property
    def _data(self) -> HasPictureSets:
        data = getattr(self._module.trainer, "datamodule", None)
        if not isinstance(data, HasPictureSets):
            raise UserError("--model.linear_probe needs the datamodule to be an ImageData.")
        return data

    def _sets(self) -> tuple[PictureSet, PictureSet]:
        return self._data.picture_set("train"), self._data.picture_set("val")

    def _require_every_class(self, train: PictureSet) -> None:
        classes, several = self._classes, train.labels.ndim == 2
        counts = train.labels.sum(0) if several else train.labels.bincount(minlength=len(classes))
        absent = [name for name, count in zip(classes, counts, strict=True) if not count]
        if absent and several:
            log.warning("No training picture has %r, so the head will not know it.", absent[0])
        elif absent:
            raise UserError(
                f"There is no training picture of {absent[0]!r}, which a new linear probe would "
                "forget. Add some, or start a model of these classes without --init_from."
            )

    def _solved(
        self, views: list[Tensor], held: Tensor, sets: list[slice]
    ) -> tuple[Tensor, Tensor, Review]:
        (train, val), penalty = self._sets(), self._settings["probe_penalty"]
        count = len(train.labels)
        duplicates = review.duplicates(torch.cat([x[:, sets[0]] for x in (views[0], held)]))
        ours, theirs = review.scenes(train.groups, duplicates, count + len(held)).split(
            [count, len(held)]
        )
        # The split was made before there were features, which alone tell a crop from a new picture.
        learnt = ~review.spare(torch.isin(ours, theirs) & val.is_held_out, train.labels)
        features = views if learnt.all() else [each[learnt] for each in views]
        # A scene that is most of a class would leave its fold nothing to learn the class from.
        is_small = ours.bincount()[ours] <= _LARGEST_SCENE
        groups = torch.where(is_small, ours, -1 - torch.tensor(train.groups))
        folds = logistic.folds_of(train.labels[learnt], groups[learnt].tolist())
        fitted = partial(
            logistic.fit,
            labels=torch.cat([train.labels[learnt]] * len(views)),
            classes=len(self._classes),
            folds=folds.repeat(len(views)),
            balance=self._settings["balance"],
            penalty=penalty,
        )
        head = logistic.on_best_set(
            features[0] if len(views) == 1 else torch.cat(features), sets, fitted
        )
        if len(sets) > 1 and head.weight[:, sets[-1]].any():
            log.info("The head also looks at what lies to the left and to the right.")
        if penalty is None and head.judged.any():
            log.info(
                "%d-fold cross-validation chose a penalty of %g.", folds.max() + 1, head.penalty
            )
        logits = torch.cat([each @ head.weight.T + head.bias for each in (views[0], held)])
        judged, rows = torch.ones(len(logits), dtype=torch.bool), learnt.nonzero()[:, 0]
        logits[rows], judged[rows] = head.out_of_fold[: len(rows)], head.judged[: len(rows)]
        suspects = review.suspects(logits, torch.cat([train.labels, val.labels]), judged)
        left_out, overlap = (~learnt).nonzero()[:, 0], torch.isin(theirs, ours[learnt]).sum()
        return head.weight, head.bias, Review(suspects, duplicates, left_out.tolist(), int(overlap))
