"""Muon (Jordan et al. 2024): momentum whose singular values are all brought close to 1."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from leyden.errors import require
from leyden.training import products, sharding
from leyden.training.internals import operators

# A quintic that pushes every singular value in (0, 1] to about 1 in a few steps.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_STEPS = 5


class Muon(torch.optim.AdamW):
    """Muon for groups marked `orthogonal`, and AdamW for the rest.

    torch's own Muon works in bf16, which most CPUs emulate very slowly, and takes only matrices.
    An update is scaled to the size of a typical AdamW one, so one learning rate serves both.

    Args:
        steps: Rounds of Newton-Schulz iteration.
        normalise: Before each update, scale a weight so that its rows have a mean square length
            of 1, and leave the update unscaled. The rate is then the share by which it changes.
    """

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        momentum: float = 0.95,
        betas: tuple[float, float] = (0.9, 0.98),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        steps: float = _STEPS,
        normalise: bool = False,
    ) -> None:
        require(steps >= 1 and steps % 1 == 0, "muon's steps must be a whole number, at least 1.")
        self.steps, self.normalise = int(steps), normalise
        require(0 <= momentum < 1, "muon's momentum must be at least 0 and below 1.")
        super().__init__(params, lr, betas, eps, weight_decay, fused=True)
        operators.refuse_fused_loss_scaling(self)
        for group in self.param_groups:
            group["momentum"] = momentum

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"steps": self.steps, "normalise": self.normalise}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        operators.refuse_fused_loss_scaling(self)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        every = self.param_groups
        for group in every:
            if group.get("orthogonal"):
                self._step_matrices(group)
        self.param_groups = [group for group in every if not group.get("orthogonal")]
        try:
            super().step()
        finally:
            self.param_groups = every
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:  # AdamW looks for a step in every state that it loads
                state.update(step=torch.zeros(()), average=torch.zeros_like(weight))
            state["average"].lerp_(weight.grad, 1 - group["momentum"])
            ahead = weight.grad.lerp(state["average"], group["momentum"])  # Nesterov
            matrix = sharding.gathered(ahead).flatten(1)  # a convolution has a row for each filter
            by_shape[matrix.shape].append((weight, matrix))
        for shape, pairs in by_shape.items():
            updates = orthogonalised(torch.stack([ahead for _, ahead in pairs]), self.steps)
            for (weight, _), update in zip(pairs, updates, strict=True):
                if self.normalise:
                    length = sharding.gathered(weight).norm().clamp(min=1e-12)
                    sharding.local(weight).mul_(shape[0] ** 0.5 / length)
                else:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = group["lr"] if self.normalise else 0.2 * max(shape) ** 0.5 * group["lr"]
                update = update.to(weight.dtype).reshape(weight.shape)
                weight.sub_(sharding.placed_like(update, weight), alpha=size)


def orthogonalised(matrices: Tensor, steps: int = _STEPS) -> Tensor:
    """Return a stack of matrices with their singular values near 1, by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalised(matrices.mT, steps).mT
    first, second, third = _QUINTIC
    with torch.autocast(matrices.device.type, enabled=False):
        x = matrices.float()
        x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        if _has_fast_bf16(x):
            x = x.bfloat16()  # the iteration corrects its own rounding
        for _ in range(steps):
            gram = x @ x.mT
            x = x.baddbmm(gram.baddbmm(gram, gram, beta=second, alpha=third), x, beta=first)
    return x


def _has_fast_bf16(matrices: Tensor) -> bool:
    if matrices.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return matrices.is_cpu and products.multiplies_bf16()
