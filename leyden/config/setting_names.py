"""Naming a config's settings as flags do."""

from typing import Any

# These say where and how a run is carried out and watched, and not what it is.
RUNTIME_SETTINGS = (
    "trainer.accelerator",
    "trainer.compile",
    "trainer.devices",
    "trainer.kernels",
    "trainer.num_nodes",
    "trainer.strategy",
    "trainer.enable_progress_bar",
    "data.num_workers",
    "data.pin_memory",
    "wandb.mode",
    "wandb.timeout",
    "wandb.log_model",
    "wandb.log_exhibits",
)
# Settings, and groups of them, that cannot change a result.
WITHOUT_EFFECT = (
    "wandb.",
    "trainer.default_root_dir",
    "trainer.enable_progress_bar",
    "trainer.logger",
    "data.num_workers",
    "data.pin_memory",
)


def setting(name: str) -> str:
    """Return the one spelling of a setting that may be written with or without `init_args`."""
    return name.replace(".init_args.", ".")


def flatten(config: dict[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """Return a config's values under dotted keys, without `init_args`."""
    pairs: list[tuple[str, Any]] = []
    for key, value in config.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value:
            pairs += flatten(value, f"{name}.")
        else:
            pairs.append((setting(name), value))
    return pairs
