"""The loss terms: their weights, and whether the data agrees with them."""

from collections.abc import Collection, Mapping
from typing import Any

from leyden.errors import require

# Each weight, and the entry of `--data.terms` that gives it batches.
BATCHES_OF = {
    "parallel": "parallel",
    "back_parallel": "back_parallel",
    "warm_start": "warm_start",
    "denoising": "denoising",
    "back_translation": "back_translation",
    "autoencoding": "autoencoding",
    "adversarial": "discriminator",
    "language_model": "language_model",
}
ON_THE_FLY = ("back_translation", "autoencoding")
# The terms whose steps the adversarial loss joins.
WITH_ADVERSARIAL_LOSS = ("parallel", "back_parallel", "warm_start", "denoising")


def require_agreement(
    weights: Mapping[str, Any], batches: Collection[str], pretraining_steps: int
) -> None:
    """Refuse a weight with no batches, and batches with no weight. `weights` has None if unset."""
    for term, entry in BATCHES_OF.items():
        example = "1" if entry in ("discriminator", "language_model") else "all"
        require(
            weights[term] is not None or entry not in batches,
            f"--data.terms.{entry} has no weight. Give --model.lambda_{term}, which may be 0.",
        )
        unset = 1 if term == "parallel" else None
        require(
            weights[term] in (unset, 0) or entry in batches,
            f"--model.lambda_{term} has nothing to train on. Give --data.terms.{entry} "
            f"{example}, or set the weight to {unset or 'null'}.",
        )
    hosts = WITH_ADVERSARIAL_LOSS
    require(
        weights["adversarial"] in (None, 0) or any(term in batches for term in hosts),
        f"--model.lambda_adversarial joins the steps of {', '.join(hosts)}; give one of them.",
    )
    require(
        "language_model" in batches or not pretraining_steps,
        "--model.language_model.pretraining_steps needs --data.terms.language_model 1 or more.",
    )


def idle_groups(
    changed: Collection[str], batches: Collection[str], noised: Collection[str]
) -> list[str]:
    """Return those of the changed groups of settings that no term in use reads."""
    readers: dict[str, Collection[str]] = {
        "noise": noised,
        "generation": ON_THE_FLY,
        "discriminator": ["discriminator"],
        "language_model": ["language_model"],
    }
    return [name for name in readers if name in changed and not {*readers[name]} & {*batches}]
