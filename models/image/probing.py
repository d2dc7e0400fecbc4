"""A linear probe: a head that is solved for on a frozen network's cached features."""

import logging

import torch
from torch import Tensor

from leyden import ranks
from leyden.errors import UserError, require
from leyden.models.image import logistic, review
from leyden.models.image.features import Encoder
from leyden.models.image.review import Review
from leyden.tasks.image.picture_sets import PictureSet

log = logging.getLogger(__name__)


def probe(
    encoder: Encoder,
    train: PictureSet,
    val: PictureSet,
    classes: list[str],
    *,
    balance: bool,
    penalty: float | None,
) -> tuple[dict[str, Tensor], Review]:
    """Return the head's weights, and what they show of the data. Every rank must call it.

    The head learns nothing from the validation pictures, which are only reviewed.
    """
    require_every_class(train, classes)
    views = [encoder.of_set(train, "training pictures")]
    if train.mirrors:
        views.append(encoder.of_set(train, "mirror images", mirrored=True))
    held = encoder.of_set(val, "validation pictures")
    require(
        all(each.isfinite().all() for each in (*views, held)),
        "Some pictures' features are not finite. Check the weights that training starts from.",
    )
    # One rank solves, since another's processor might round differently.
    solved = None
    if ranks.is_first_process():
        solved = _solved(views, held, train, val, len(classes), balance, penalty)
    found = ranks.broadcast(solved)
    assert found is not None
    return found


def require_every_class(train: PictureSet, classes: list[str]) -> None:
    several = train.labels.ndim == 2
    counts = train.labels.sum(0) if several else train.labels.bincount(minlength=len(classes))
    absent = [name for name, count in zip(classes, counts, strict=True) if not count]
    if absent and several:
        log.warning("No training picture has %r, so it will not be learnt.", absent[0])
    elif absent:
        raise UserError(
            f"There is no training picture of {absent[0]!r}, which a new linear probe would "
            "forget. Add some, or start a model of these classes without --init_from."
        )


def _solved(
    views: list[Tensor],
    held: Tensor,
    train: PictureSet,
    val: PictureSet,
    classes: int,
    balance: bool,
    penalty: float | None,
) -> tuple[dict[str, Tensor], Review]:
    folds, count = logistic.folds_of(train.labels, train.groups), len(train.labels)
    head = logistic.fit(
        views[0] if len(views) == 1 else torch.cat(views),
        torch.cat([train.labels] * len(views)),
        classes,
        folds.repeat(len(views)),
        balance=balance,
        penalty=penalty,
    )
    if penalty is None and head.judged.any():
        log.info("%d-fold cross-validation chose the penalty %g.", folds.max() + 1, head.penalty)
    found = Review(
        review.suspects(
            torch.cat([head.out_of_fold[:count], held @ head.weight.T + head.bias]),
            torch.cat([train.labels, val.labels]),
            torch.cat([head.judged[:count], torch.ones(len(held), dtype=torch.bool)]),
        ),
        review.duplicates(torch.cat([views[0], held])),
    )
    return {"weight": head.weight.contiguous(), "bias": head.bias}, found
