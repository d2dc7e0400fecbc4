"""Groups of settings: dataclasses in constructors, and plain values in checkpoints."""

from collections.abc import Mapping, MutableMapping
from dataclasses import asdict, is_dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeVar

from torch import Tensor

Group = TypeVar("Group")
# The type of a model's `vocabs` argument. Under `Any`, jsonargparse would read each string as
# YAML, which turns a relation named `null` into None.
if TYPE_CHECKING:
    Vocabs = dict[str, Any]
else:
    Vocabs = dict[str, str | Tensor]


def group(kind: type[Group], given: Group | Mapping[str, Any]) -> Group:
    """Return a group, which `load_from_checkpoint` hands to a constructor as a dict."""
    return kind(**given) if isinstance(given, Mapping) else given


def make_plain(settings: MutableMapping[str, Any]) -> None:
    """Replace the groups and paths among hyperparameters, which `weights_only` would refuse."""
    for name, value in settings.items():
        settings[name] = _plain(value)


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, PurePath) else value
