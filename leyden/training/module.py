"""The LightningModule that Leyden's tasks build on."""

import inspect
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from leyden.config.schedule import Schedule
from leyden.errors import require
from leyden.training import minimizing, sharding
from leyden.training.objectives import Loss, Objective, Term
from leyden.training.updates import ManualUpdates

Network = TypeVar("Network", bound=nn.Module)
StepOutput = dict[str, Any]


class TaskModule(pl.LightningModule, Generic[Network]):
    """Applies accumulation, clipping, loss scaling, sharding and logging to a task's objectives.

    A task sets `self.network = self.build_network()`, gives `build_optimizers`, and returns
    `self.minimize(...)` from its `training_step`.
    """

    network: Network
    # A search calls the network a different number of times on each rank, and FSDP needs every
    # rank in every call. A task whose ranks keep in step can do without the whole copy.
    evaluates_unsharded = True
    # For a model that is good from its start, and that training might only make worse.
    validates_first_step = False
    # For one that is scored by a part which stays as it is, while another goes on learning.
    later_wins_ties = False

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.updates = ManualUpdates()
        self._added_losses: dict[str, Loss] = {}
        self._optimizer_names: list[str] = []
        self._seconds: dict[str, float] = defaultdict(float)
        self._unsharded: list[Network] = []  # in a list, so that it is no child and is not saved

    def build_network(self) -> Network:
        """Return a new network. Every copy comes from here, so override it to swap any part.

        The constructor calls it, so read a subclass's own settings from `self.hparams`.
        """
        raise NotImplementedError

    def build_optimizers(self) -> dict[str, Optimizer]:
        """Return the optimizers, under the names by which objectives choose them."""
        raise NotImplementedError

    def add_loss(self, loss: Loss, weight: float | str) -> None:
        """Add a term to the task's objective. Call it from a subclass's constructor.

        Args:
            loss: A method such as `margin_loss(batch, outputs)`, which returns a mean over the
                batch. That one is logged as `train/loss/margin`.
            weight: A number, or a schedule such as `0:1,50%:0`. It is kept as `lambda_margin`.
        """
        name = loss.__name__.removesuffix("_loss")
        require(
            not hasattr(self, f"lambda_{name}"),
            f"{type(self).__name__} already has lambda_{name}; give {loss.__name__} another name.",
        )
        setattr(self, f"lambda_{name}", Schedule(weight, f"--model.lambda_{name}"))
        self._added_losses[name] = loss

    def added_terms(self) -> list[Term]:
        """Return the terms from `add_loss`, for the task to list among its own."""
        added = self._added_losses.items()
        return [Term(name, loss, getattr(self, f"lambda_{name}")) for name, loss in added]

    def minimize(self, *objectives: Objective) -> StepOutput:
        """Update the weights on each objective in turn. Call it once in each training step."""
        counts: dict[str, Any] = defaultdict(int)
        for objective in objectives:
            for name, count in objective.counts.items():
                counts[name] += count
        window = self.updates.window(self, objectives)
        updates = [minimizing.Update(self, group) for group in minimizing.accumulated(window)]
        totals = [x.run(self.updates, self._optimizers_of(x.objective)) for x in updates if x.terms]
        losses = minimizing.mean_by_name([update.losses for update in updates])
        seconds, self._seconds = self._seconds, defaultdict(float)
        return {
            **({"loss": self.headline_loss(totals, losses)} if totals else {}),
            "losses": losses,
            "means": minimizing.mean_by_name([update.means for update in updates]),
            "counts": dict(counts),
            "seconds": dict(seconds),
        }

    def headline_loss(self, totals: Sequence[Tensor], losses: Mapping[str, Tensor]) -> Tensor:
        """Return `train/loss`, given each update's weighted total and each term's own value."""
        return totals[0] if len(totals) == 1 else torch.stack(list(totals)).mean()

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Log the share of training that this block takes, as `train/time_share/<name>`."""
        began = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - began

    def configure_model(self) -> None:
        """Under FSDP, shard each child that the task has not already sharded in its own way."""
        for child in self.children():
            if any(weights.requires_grad for weights in child.parameters()):
                sharding.shard(self, child, [])

    def configure_optimizers(self) -> list[Optimizer]:
        named = self.build_optimizers()
        self._optimizer_names = list(named)
        trained = {x for each in named.values() for g in each.param_groups for x in g["params"]}
        for name, weights in self.named_parameters():
            require(
                weights in trained or not weights.requires_grad,
                f"No optimizer of {type(self).__name__} trains {name}. Add it in build_optimizers, "
                "or freeze it.",
            )
        return list(named.values())

    def optimizers_except(self, name: str) -> list[str] | None:
        """Return the other optimizers' names, a subclass's too, or None if that means all."""
        names = self._optimizer_names
        return [x for x in names if x != name] if name in names else None

    def parameters_outside(self, *parts: nn.Module | None) -> list[nn.Parameter]:
        """Return the weights that a subclass has added beside these parts, as for a loss term."""
        inside = {x for part in parts if part is not None for x in part.parameters()}
        return [x for x in self.parameters() if x not in inside]

    @property
    def is_fitting(self) -> bool:
        """Whether a trainer is fitting it. In `on_load_checkpoint`, that means a resume."""
        try:
            return self.trainer.state.fn == "fit"
        except RuntimeError:  # no trainer has it yet
            return False

    @property
    def whole_network(self) -> Network:
        """The network to evaluate with. Under FSDP it is an unsharded copy."""
        return self._unsharded[0] if self._unsharded else self.network

    def gather_network(self) -> None:
        """Make `whole_network` current. Every rank must call it."""
        if self.evaluates_unsharded and sharding.is_sharded(self.network):
            weights = sharding.gathered_weights(self.network)
            self._unsharded = [self.network_with(weights)]

    def release_network(self) -> None:
        self._unsharded = []

    def network_with(self, weights: Mapping[str, Tensor]) -> Network:
        """Return a new network in evaluation mode, which takes these tensors as its own."""
        with torch.random.fork_rng(devices=[]):
            network = self.build_network()
        differing = sorted(network.state_dict().keys() ^ weights.keys())
        require(
            not differing,
            f"{type(self).__name__}.build_network() and its network differ in "
            f"{', '.join(differing[:3])}. Replace parts in build_network, which makes every copy.",
        )
        network.load_state_dict(weights, assign=True)
        return network.to(next(iter(weights.values())).device).eval().requires_grad_(False)

    def log_scores(self, scores: Mapping[str, float]) -> None:
        """Log scores that every rank has computed alike, under `val/` or `test/`."""
        split = "test" if self.trainer.testing else "val"
        named = {f"{split}/{name}": score for name, score in scores.items()}
        self.log_dict(named, sync_dist=True, reduce_fx="max")  # a mean of equals would be rounded

    def on_validation_start(self) -> None:
        self.gather_network()

    def on_validation_end(self) -> None:
        self.release_network()

    on_test_start = on_predict_start = on_validation_start
    on_test_end = on_predict_end = on_validation_end

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        wanted = len(inspect.signature(self.validation_step).parameters)
        return self.validation_step(*(batch, batch_idx, dataloader_idx)[:wanted])

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def _optimizers_of(self, objective: Objective) -> list[Optimizer] | None:
        if objective.optimizers is None:
            return None
        named = dict(zip(self._optimizer_names, self.trainer.optimizers, strict=False))
        return [named[name] for name in objective.optimizers]
