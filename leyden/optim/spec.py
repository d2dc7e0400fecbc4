"""Optimizers from strings such as `adamw,lr=1e-3,beta2=0.98`."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import optim

from leyden.config.schedule import OWN_RATE
from leyden.errors import UserError, require, suggestion
from leyden.optim.muon import Muon
from leyden.optim.row_adagrad import RowAdagrad


class InverseSqrtAdam(optim.Adam):
    """Adam whose rate rises linearly to `lr`, then falls as the root of its own count of steps."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.98),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        warmup_updates: float = 4000,
        warmup_init_lr: float = 1e-7,
    ) -> None:
        if warmup_updates < 1 or warmup_init_lr < 0:
            raise ValueError("warmup_updates must be at least 1, and warmup_init_lr at least 0.")
        super().__init__(params, lr, betas, eps, weight_decay)
        self.first, self.peak, self.warmup = warmup_init_lr, lr, warmup_updates
        for group in self.param_groups:
            group.update({OWN_RATE: True, "updates": 0})

    def __getstate__(self) -> dict[str, Any]:
        own = {"first": self.first, "peak": self.peak, "warmup": self.warmup}
        return super().__getstate__() | own

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            share = group["updates"] / self.warmup
            rising = self.first + (self.peak - self.first) * share
            group["lr"] = rising if share < 1 else self.peak / share**0.5
            group["updates"] += 1
        return super().step(closure)


_OPTIMIZERS: dict[str, Any] = {
    "adadelta": optim.Adadelta,
    "adagrad": optim.Adagrad,
    "adam": optim.Adam,
    "adam_inverse_sqrt": InverseSqrtAdam,
    "adamax": optim.Adamax,
    "adamw": optim.AdamW,
    "asgd": optim.ASGD,
    "muon": Muon,
    "rmsprop": optim.RMSprop,
    "row_adagrad": RowAdagrad,
    "rprop": optim.Rprop,
    "sgd": optim.SGD,
}


class OptimizerSpec:
    """A checked optimizer string. Keys are torch's, with `beta1` and `beta2` for `betas`."""

    def __init__(self, spec: str, lr: float, option: str) -> None:
        name, *pairs = (part.strip() for part in spec.split(","))
        require(
            name in _OPTIMIZERS,
            f"{option}: {name!r} is not one of {', '.join(_OPTIMIZERS)}."
            + suggestion(name, _OPTIMIZERS),
        )
        self.factory = _OPTIMIZERS[name]
        defaults = {k: p.default for k, p in inspect.signature(self.factory).parameters.items()}
        keys = [key for key in defaults if key not in ("params", "betas", "etas", "step_sizes")]
        keys += ["beta1", "beta2"] if "betas" in defaults else []
        self.settings: dict[str, Any] = {"lr": lr}
        for pair in pairs:
            key, _, text = (part.strip() for part in pair.partition("="))
            require(
                key in keys, f"{option}: {name} has no setting {key!r}." + suggestion(key, keys)
            )
            try:
                self.settings[key] = text == "true" if text in ("true", "false") else float(text)
            except ValueError:
                raise UserError(f"{option}: {key} needs a number, true or false.") from None
        if "betas" in defaults:
            first = self.settings.pop("beta1", defaults["betas"][0])
            self.settings["betas"] = (first, self.settings.pop("beta2", defaults["betas"][1]))
        if name in ("adam", "adamw") and "foreach" not in self.settings:
            self.settings.setdefault("fused", True)
        try:
            self.build([torch.zeros(1)])
        except (ValueError, RuntimeError) as error:
            raise UserError(f"{option}: {error}") from None

    @property
    def keeps_own_rate(self) -> bool:
        return self.factory is InverseSqrtAdam

    @property
    def takes_sparse_gradients(self) -> bool:
        return self.factory is RowAdagrad

    def build(
        self, parameters: Iterable[torch.Tensor], matrices: Iterable[torch.Tensor] = ()
    ) -> optim.Optimizer:
        """Return the optimizer. `matrices` are the hidden layers' weights, which Muon is for."""
        if self.factory is not Muon:
            return self.factory(parameters, **self.settings)
        parameters, hidden = list(parameters), set(map(id, matrices))
        groups = [
            {"params": [p for p in parameters if (id(p) in hidden) == kind], "orthogonal": kind}
            for kind in (False, True)
        ]
        return Muon([group for group in groups if group["params"]], **self.settings)

    def build_groups(self, groups: Iterable[dict[str, Any]]) -> optim.Optimizer:
        """Return the optimizer over torch's groups. Muon's are those marked `orthogonal`."""
        return self.factory([group for group in groups if group["params"]], **self.settings)
