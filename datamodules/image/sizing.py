"""The rule of `image/auto.yaml`: a network, a size and a method for a set of pictures.

Its figures for training in steps lie between those of `image/finetune.yaml`, `image.yaml` and
`image/cifar10.yaml`.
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

_DINO = "vit_small_patch14_dinov2.lvd142m"
_MUON = "muon,momentum=0.6,steps=3,normalise=true"
_OWN_NETWORKS = ("whitened", "cifar_resnet")
# Up to this many pictures, a size that is twice as slow still encodes them in a few minutes.
_FEW = 1500
_VERY_FEW = 500  # so few gain most from that size, even if they are tiny, and take under a minute
# With more pictures than this, of at most this many pixels a side, a new network is the better buy.
_ENOUGH, _SMALL = 100_000, 64
_MANY = 10_000
_PICTURES_MEASURED, _VALIDATIONS = 15, 5


def classifier(data: ImageData, choices: Choices) -> None:
    """Solve for a head on frozen features, unless flags or a great many pictures call for steps."""
    listing = data.locations.listing("train")
    if listing is None:
        raise UserError(data.locations.missing("train"))
    cap = choices["data.max_per_class"] or len(listing)
    sizes = Counter(listing.strata()).values()
    count = sum(min(each, cap) for each in sizes)
    side = _usual_side(listing, choices["data.max_pixels"])
    if data.locations.listing("val") is None:
        _choose_held_out(choices, len(listing), count, min(sizes))
    _choose_scoring(choices, several=listing.separator is not None)

    fine_tunes = _choose_network(choices, count, side)
    frozen = _choose_method(choices, fine_tunes)
    size = _choose_size(choices, count, side, fine_tunes)
    if choices["model.network"] == "whitened":
        widths = [32, 96, 192] if count >= _MANY else [32, 64, 128]
        why = f"for {count:,} pictures of {size} pixels; each block halves them"
        choices.choose("model.widths", [24] * (size > 48) + widths[: size.bit_length() - 2], why)
    _choose_optimizer(choices, count, fine_tunes)
    if frozen and not choices.has_length():
        for setting, value in (("data.batch_size", 8), ("trainer.max_steps", 1)):
            choices.choose(setting, value, "the head is solved for, so one small step ends the run")
        return
    # Crops and flips could remove what tells the classes apart, such as an arrow's direction.
    choices.choose("data.augment.shift", size // 16, "a sixteenth of the size; no crops or flips")
    if count * 3 * size**2 > choices["data.max_memory_mb"] * 2**20:
        choices.choose("data.num_workers", 4, "the pictures are decoded again for each batch")
    _choose_length(choices, count, fine_tunes)


def _choose_held_out(choices: Choices, listed: int, used: int, rarest: int) -> None:
    share, why = 0.2 if listed < 1000 else 0.1 if listed < 20_000 else 0.05, f"{listed:,} pictures"
    if (needed := min(0.2, round(0.6 / rarest, 3))) > share:
        share, why = needed, f"{why}, so that a class of {rarest:,} has a part in it"
    share = choices.choose("data.val_fraction", share, f"to validate on, of {why}")
    if used < listed:
        most = min(max(50, used // 10), 2000)
        choices.choose("data.max_held_out", most, f"beside the {used:,} that are trained on")


def _choose_scoring(choices: Choices, several: bool) -> None:
    if several:
        choices.choose("checkpoint.monitor", "val/map", "a picture may have several labels")
    elif choices.choose("model.balance", True, "so that rare classes count"):
        choices.choose("checkpoint.monitor", "val/balanced_accuracy", "so that rare classes count")
    else:
        choices.choose("checkpoint.monitor", "val/top1", "every picture counts alike")


def _choose_network(choices: Choices, count: int, side: int) -> bool:
    """Return whether training starts from weights."""
    from_file = choices["model.weights_file"] is not None
    if choices.is_given("model.network"):
        pretrained = not choices["model.network"].startswith(_OWN_NETWORKS)
        why = f"{choices['model.network']} has {'' if pretrained else 'no '}published weights"
    else:
        pretrained = count <= _ENOUGH or side > _SMALL
        enough = "too few" if count <= _ENOUGH else "too large" if pretrained else "enough"
        why = f"{count:,} pictures of about {side} pixels are {enough} to learn from scratch"
    fine_tunes = from_file or choices.choose("model.pretrained", pretrained, why)
    if not fine_tunes:
        choices.choose("model.network", "whitened", "it learns from scratch in few epochs")
    else:
        choices.choose("model.network", _DINO, "its features suit most pictures as they are")
    return fine_tunes


def _choose_method(choices: Choices, fine_tunes: bool) -> bool:
    """Return whether the head is solved for, under a network that stays frozen."""
    if fine_tunes and _is_dino(choices):
        if choices["model.network"].endswith("_patch14_dinov2.lvd142m"):
            choices.choose("model.pool_patches", True, "the head then sees all of the picture")
        choices.choose("model.linear_probe", True, "each picture is encoded only once")
    if not choices["model.linear_probe"]:
        return False
    why = "fine-tuning takes many times as long; [] goes on to that"
    return choices.choose("model.freeze", "body", why) in ("body", ["body"])


def _is_dino(choices: Choices) -> bool:
    return "dinov2" in choices["model.network"]


def _choose_size(choices: Choices, count: int, side: int, fine_tunes: bool) -> int:
    if _is_dino(choices):  # it gains from enlarging even the smallest pictures
        choices.choose("data.interpolation", "bicubic", "as the network was trained with")
        why = f"for {count:,} pictures of about {side} pixels; more pixels are slower"
        most = _FEW if side > 168 else _VERY_FEW
        return choices.choose("data.size", 224 if count <= most else 168, why)
    is_own = choices["model.network"].startswith(_OWN_NETWORKS)
    # A pretrained network shrinks a picture 32 times, so small ones are enlarged for it.
    least, most = (32, _SMALL) if is_own else (128 if fine_tunes else 64, 224)
    size = min(max(16 * round(side / 16), least), most)
    why = f"the pictures' own {side} pixels, kept within {least} to {most} for this network"
    return choices.choose("data.size", size, why)


def _choose_optimizer(choices: Choices, count: int, fine_tunes: bool) -> None:
    whitened = choices["model.network"] == "whitened"
    default = _MUON if whitened else "adamw,weight_decay=0.05"
    why = "for any fine-tuning" if fine_tunes else "for training from scratch"
    optimizer = choices.choose("model.optimizer", default, why)
    if optimizer.startswith("muon"):
        figures = (0.02, 0.1, 0.001) if count >= _MANY else (0.03, 0.12, 0.0016)
        rates = dict(zip(("lr", "filter_lr", "head_lr"), figures, strict=True))
    elif choices["model.linear_probe"] or (fine_tunes and _is_dino(choices)):
        # A higher rate would undo a solved head, or wipe a transformer's features out.
        rates = {"lr": 0.00001}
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
    batch = 16 if _is_dino(choices) else batch  # its activations take far more memory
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
