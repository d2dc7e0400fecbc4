"""The plain attributes that a module's epoch hooks have set, such as a temperature.

A run that resumes in the middle of an epoch does not call `on_train_epoch_start` again, so its
checkpoint must bring what that hook did.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

_PLAIN = (bool, int, float, str, type(None))


class HookSettings:
    """Watches the attributes of a module and its layers, and whether each weight is frozen."""

    def __init__(self) -> None:
        self._changed: set[str] = set()

    @contextmanager
    def watching(self, module: nn.Module) -> Iterator[None]:
        before = _plain_values(module)
        yield
        after = _plain_values(module)
        self._changed |= {name for name in after if before.get(name, ...) != after[name]}

    def state(self, module: nn.Module) -> dict[str, Any]:
        values = _plain_values(module) if self._changed else {}
        return {name: value for name, value in values.items() if name in self._changed}

    def restore(self, module: nn.Module, state: dict[str, Any]) -> None:
        owners = {**dict(module.named_modules()), **dict(module.named_parameters())}
        for name, value in state.items():
            owner, _, attribute = name.rpartition(".")
            setattr(owners[owner], attribute, value)
        self._changed = set(state)


def _plain_values(module: nn.Module) -> dict[str, Any]:
    values: dict[str, Any] = {
        f"{name}.requires_grad": x.requires_grad for name, x in module.named_parameters()
    }
    for name, layer in module.named_modules():
        values |= {f"{name}.{key}": x for key, x in vars(layer).items() if type(x) in _PLAIN}
    return values
