"""Adagrad for tables of vectors."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from leyden.training import sharding


class RowAdagrad(Optimizer):
    """Adagrad with one accumulator for each row, the mean of its squared gradients.

    Its state is a sliver of the table's size, and a sparse gradient touches only its own rows.
    """

    def __init__(self, params: Any, lr: float = 0.1, eps: float = 1e-10) -> None:
        if lr < 0 or eps <= 0:
            raise ValueError("lr must be at least 0, and eps above 0.")
        super().__init__(params, {"lr": lr, "eps": eps})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group["lr"], group["eps"])
        return loss

    def _update(self, parameter: Tensor, gradient: Tensor, lr: float, eps: float) -> None:
        state = self.state[parameter]
        if not state:
            first_of_each_row = (slice(None), *[slice(1)] * (parameter.ndim - 1))
            state["sum"] = torch.zeros_like(parameter[first_of_each_row])
        weights, sums = sharding.local(parameter), sharding.local(state["sum"])
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, values = gradient.indices()[0], gradient.values()
            sums.index_add_(0, rows, _mean_squares(values))
            weights.index_add_(0, rows, values * (-lr / (sums[rows].sqrt() + eps)))
        else:
            values = sharding.local(gradient)
            weights.addcmul_(values, -lr / (sums.add_(_mean_squares(values)).sqrt() + eps))


def _mean_squares(values: Tensor) -> Tensor:
    if values.ndim == 1:
        return values.square()
    within_row = list(range(1, values.ndim))
    lengths = torch.linalg.vector_norm(values, dim=within_row, keepdim=True)
    return lengths.square() / values.shape[1:].numel()
