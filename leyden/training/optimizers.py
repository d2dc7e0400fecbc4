"""Optimizers from strings such as `adamw,lr=1e-3,beta2=0.98`."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import optim

from leyden.errors import UserError, require, suggestion
from leyden.training.muon import Muon

_OPTIMIZERS: dict[str, Any] = {
    "adadelta": optim.Adadelta,
    "adagrad": optim.Adagrad,
    "adam": optim.Adam,
    "adamax": optim.Adamax,
    "adamw": optim.AdamW,
    "asgd": optim.ASGD,
    "muon": Muon,
    "rmsprop": optim.RMSprop,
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
            # UnsupervisedMT's strings mean 0.5 by a bare `adam`.
            first = self.settings.pop("beta1", 0.5 if name == "adam" else defaults["betas"][0])
            self.settings["betas"] = (first, self.settings.pop("beta2", defaults["betas"][1]))
        if name in ("adam", "adamw") and "foreach" not in self.settings:
            self.settings.setdefault("fused", True)
        try:
            self.build([torch.zeros(1)])
        except (ValueError, RuntimeError) as error:
            raise UserError(f"{option}: {error}") from None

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
