"""The rule of `image/auto.yaml`: a network, a size and a run's length for a set of pictures.

Its figures lie between those of `image/finetune.yaml`, `image.yaml` and `image/cifar10.yaml`.
"""

from collections import Counter
from contextlib import suppress
from statistics import median

import numpy as np

from leyden.config.sizing import Choices
from leyden.datamodules.image.listing import Listing
from leyden.datamodules.image.module import ImageData
from leyden.errors import UserError
from leyden.tasks.image.pictures import Framing, Unreadable

_PRETRAINED = "resnet18.a1_in1k"
_MUON = "muon,momentum=0.6,steps=3,normalise=true"
# With this many pictures, of at most this many pixels a side, a new network is the better buy.
_MANY, _SMALL = 10_000, 64
_PICTURES_MEASURED, _VALIDATIONS = 15, 5


def classifier(data: ImageData, choices: Choices) -> None:
    """Fine-tune a small pretrained network, unless the pictures are many and small."""
    listing = data.locations.listing("train")
    if listing is None:
        raise UserError(data.locations.missing("train"))
    cap = choices["data.max_per_class"] or len(listing)
    count = sum(min(each, cap) for each in Counter(listing.labels).values())
    side = _usual_side(listing, choices["data.max_pixels"])
    if data.locations.listing("val") is None:
        share = 0.2 if len(listing) < 1000 else 0.1 if len(listing) < 20_000 else 0.05
        choices.choose("data.val_fraction", share, f"to validate on, of {len(listing):,} pictures")

    fine_tunes = _choose_network(choices, count, side)
    size = _choose_size(choices, side, fine_tunes)
    if choices["model.network"] == "whitened":
        widths = [32, 96, 192] if count >= _MANY else [32, 64, 128]
        why = f"for {count:,} pictures of {size} pixels; each block halves them"
        choices.choose("model.widths", [24] * (size > 48) + widths[: size.bit_length() - 2], why)
    # Crops and flips could remove what tells the classes apart, such as an arrow's direction.
    choices.choose("data.augment.shift", size // 16, "a sixteenth of the size; no crops or flips")
    if count * 3 * size**2 > choices["data.max_memory_mb"] * 2**20:
        choices.choose("data.num_workers", 4, "the pictures are decoded again for each batch")
    _choose_optimizer(choices, count, fine_tunes)
    _choose_length(choices, count, fine_tunes)


def _choose_network(choices: Choices, count: int, side: int) -> bool:
    """Return whether training starts from weights."""
    from_file = choices["model.weights_file"] is not None
    if choices.is_given("model.network"):
        pretrained = not choices["model.network"].startswith(("whitened", "cifar_resnet"))
        why = f"{choices['model.network']} has {'' if pretrained else 'no '}published weights"
    else:
        pretrained = count < _MANY or side > _SMALL
        enough = "too few" if count < _MANY else "too large" if pretrained else "enough"
        why = f"{count:,} pictures of about {side} pixels are {enough} to learn from scratch"
    fine_tunes = from_file or choices.choose("model.pretrained", pretrained, why)
    if fine_tunes:
        choices.choose("model.network", _PRETRAINED, "a small network that knows ImageNet")
    else:
        choices.choose("model.network", "whitened", "it learns from scratch in few epochs")
    return fine_tunes


def _choose_size(choices: Choices, side: int, fine_tunes: bool) -> int:
    is_own = choices["model.network"].startswith(("whitened", "cifar_resnet"))
    # A pretrained network shrinks a picture 32 times, so small ones are enlarged for it.
    least, most = (32, _SMALL) if is_own else (128 if fine_tunes else 64, 224)
    size = min(max(16 * round(side / 16), least), most)
    why = f"the pictures' own {side} pixels, kept within {least} to {most} for this network"
    return choices.choose("data.size", size, why)


def _choose_optimizer(choices: Choices, count: int, fine_tunes: bool) -> None:
    whitened = choices["model.network"] == "whitened"
    default = _MUON if whitened else "adamw,weight_decay=0.05"
    why = "for fine-tuning" if fine_tunes else "for training from scratch"
    optimizer = choices.choose("model.optimizer", default, why)
    if optimizer.startswith("muon"):
        figures = (0.02, 0.1, 0.001) if count >= _MANY else (0.03, 0.12, 0.0016)
        rates = dict(zip(("lr", "filter_lr", "head_lr"), figures, strict=True))
    elif optimizer == default and fine_tunes:
        rates = {"lr": 0.001, "head_lr": 0.003}
    else:
        rates = {"lr": 0.001}
    others = {"lr_decay": "linear", "warmup": "5%", "label_smoothing": 0.2}
    if fine_tunes:
        others = {"lr_decay": "cosine", "warmup": "10%", "label_smoothing": 0.1}
    for name, value in {**rates, **others}.items():
        choices.choose(f"model.{name}", value, why)


def _choose_length(choices: Choices, count: int, fine_tunes: bool) -> None:
    batch = 32 if fine_tunes or count < 1000 else 128 if count < _MANY else 256
    batch = choices.choose("data.batch_size", batch, f"for {count:,} pictures")
    per_epoch = max(1, count // max(1, batch))
    if fine_tunes:  # 5 epochs of 1,000 pictures
        epochs, least = max(2, 5 * (1000 / count) ** 0.25), 60
    else:  # 10 epochs of 50,000
        epochs, least = min(max(4, 10 * (50_000 / count) ** 0.5), 40), 150
    steps = max(least, round(epochs * per_epoch))
    why = f"about {steps / per_epoch:.0f} epochs; the fewer the pictures, the more epochs"
    steps = choices.choose("trainer.max_steps", steps, why)
    if choices.is_given("trainer.max_epochs") and not choices.is_given("trainer.max_steps"):
        steps = (choices["trainer.max_epochs"] or 0) * per_epoch
    interval = -(-steps // _VALIDATIONS) if steps > 0 else per_epoch
    choices.choose("trainer.val_check_interval", interval, f"{_VALIDATIONS} validations in all")


def _usual_side(listing: Listing, max_pixels: int) -> int:
    """Return the median longer side of a few pictures, taken evenly from the listing."""
    if listing.pixels is not None:
        return max(listing.pixels.shape[1:3])
    sides = []
    for row in np.unique(np.linspace(0, len(listing) - 1, _PICTURES_MEASURED).astype(int)):
        with suppress(Unreadable):  # reading the whole split will tell
            sides.append(max(Framing(2, max_pixels=max_pixels).read(listing.path(row)).size))
    return round(median(sides or [_SMALL]))
