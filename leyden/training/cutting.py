"""Cutting a network into stages of about equal size, where one tensor carries all that is live."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn

from leyden.errors import UserError, require
from leyden.training import tracing

_GRAIN = 16  # a layer is not looked into if this many of it would fit in a stage


class Piece(nn.Module):
    """One stage's share of a network's forward pass, on the network's own layers."""

    def __init__(self, network: nn.Module, graphs: dict[bool, fx.Graph]) -> None:
        super().__init__()
        self.root, self._graphs = nn.Sequential(network), graphs

    def forward(self, inputs: Tensor) -> Tensor:
        # An interpreter finds tensors by name, so it follows them to another device or type.
        return fx.Interpreter(self.root, graph=self._graphs[self.root[0].training]).run(inputs)


@dataclass(frozen=True)
class Cut:
    """A network in stages, each of which takes the contiguous output of the one before.

    Attributes:
        owners: The stage of each parameter and buffer, by its name in the network.
        sizes: Each stage's number of parameters.
    """

    pieces: list[Piece]
    owners: dict[str, int]
    sizes: list[int]


def cut(network: nn.Module, example: Tensor, stages: int) -> Cut:
    """Return stages with numbers of parameters as even as can be. The network is not changed."""
    refusal = f"--trainer.strategy pipeline cannot cut this network into {stages} stages"
    try:
        traces = _traces(network, example, stages)
    except MemoryError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0][:300]
        raise UserError(f"{refusal}, since torch.fx cannot trace it: {reason}") from None
    sizes = {id(weights): weights.numel() for weights in network.parameters()}
    total = sum(sizes.values())
    # A place is known by the tensors that are used before it, which both modes must agree on.
    places = {
        sum(sizes.get(each, 0) for each in before): before
        for before in traces[True].gaps
        if before in traces[False].gaps
    }
    possible = sorted(places.keys() - {0, total})
    require(
        len(possible) >= stages - 1,
        f"{refusal}: it has {len(possible)} places where a single tensor passes between layers "
        "with weights. Use fewer stages, or --trainer.strategy sharded.",
    )
    ends = _balanced(possible, total, stages)
    chosen = [places[end] for end in ends[:-1]]
    pieces = [
        Piece(network, {mode: trace.between(*pair) for mode, trace in traces.items()})
        for pair in pairwise([None, *chosen, None])
    ]
    owners = {name: sum(id(x) not in each for each in chosen) for name, x in _named(network)}
    return Cut(pieces, owners, [end - start for start, end in pairwise([0, *ends])])


def _traces(network: nn.Module, example: Tensor, stages: int) -> dict[bool, "_Trace"]:
    """Trace training and evaluation apart, since a trace fixes what depends on the mode."""

    def stand_in() -> nn.Module:  # with the same tensors; tracing may leave proxies in a cache
        return nn.Sequential(copy.deepcopy(network, {id(x): x for _, x in _named(network)}))

    smallest = tracing.size_of(network) / (_GRAIN * stages)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        graphs = {mode: tracing.traced(stand_in().train(mode), smallest) for mode in (True, False)}
        root = stand_in().eval()
        traces = {mode: _Trace(root, graph, example) for mode, graph in graphs.items()}
        expected = root(example)
    if not isinstance(expected, Tensor):
        raise TypeError("it does not return one tensor")
    if not torch.allclose(traces[False].result, expected, rtol=1e-3, atol=1e-5, equal_nan=True):
        raise ValueError("the trace gives other results")
    return traces


class _Gap(NamedTuple):
    """The one value that is live before the node at `position`."""

    position: int
    value: fx.Node
    size: int
    channels_last: bool


class _Trace(fx.Interpreter):
    """A graph, run once to find where it can be cut.

    Attributes:
        gaps: By the ids of the tensors that are used before it, the gap with the least to send.
    """

    def __init__(self, root: nn.Module, graph: fx.Graph, example: Tensor) -> None:
        super().__init__(root, graph=graph)
        self.nodes = list(graph.nodes)
        self._values: dict[fx.Node, tuple[int, bool]] = {}
        self.result = self.run(example)
        uses = [self._uses(node) for node in self.nodes]
        last_use = {each: position for position, used in enumerate(uses) for each in used}
        last_read = {x: at for at, node in enumerate(self.nodes) for x in node.all_input_nodes}
        self.gaps: dict[frozenset[int], _Gap] = {}
        live, before = set[fx.Node](), frozenset[int]()
        for position, (node, used) in enumerate(zip(self.nodes, uses, strict=True), 1):
            live = {each for each in (*live, node) if last_read.get(each, 0) >= position}
            before |= used
            tied = any(last_use[each] >= position for each in before)
            if len(live) == 1 and not tied and (value := next(iter(live))) in self._values:
                gap = _Gap(position, value, *self._values[value])
                if gap.size <= self.gaps.get(before, gap).size:
                    self.gaps[before] = gap

    def run_node(self, n: fx.Node) -> Any:
        value = super().run_node(n)
        if isinstance(value, Tensor) and value.is_floating_point():
            last = value.is_contiguous(memory_format=torch.channels_last)
            self._values[n] = (value.numel(), last and not value.is_contiguous())
        return value

    def between(self, start: frozenset[int] | None, end: frozenset[int] | None) -> fx.Graph:
        """Return the part between two gaps; None is the graph's own start or end."""
        first = _Gap(1, self.nodes[0], 0, False) if start is None else self.gaps[start]
        final = _Gap(-1, self.nodes[-1].args[0], 0, False) if end is None else self.gaps[end]
        part = fx.Graph()
        inputs = part.placeholder("inputs")
        if start is not None:
            inputs = part.call_function(_received, (inputs, first.channels_last))
        copies = {first.value: inputs}
        for node in self.nodes[first.position : final.position]:
            copies[node] = part.node_copy(node, copies.__getitem__)
        part.output(part.call_function(_sent, (copies[final.value], final.channels_last)))
        return part

    def _uses(self, node: fx.Node) -> set[int]:
        if node.op not in ("call_module", "get_attr"):
            return set()
        found = attrgetter(str(node.target))(self.module)
        return {id(x) for _, x in _named(found)} if isinstance(found, nn.Module) else {id(found)}


def _sent(values: Tensor, channels_last: bool) -> Tensor:
    """Only contiguous tensors can be sent, and this keeps their layout in memory."""
    return (values.movedim(1, -1) if channels_last else values).contiguous()


def _received(values: Tensor, channels_last: bool) -> Tensor:
    values = values.view_as(values)
    if values.requires_grad:
        values.register_hook(Tensor.contiguous)  # the gradient is sent too
    # A copy, since the next layer may work in place.
    return (values.movedim(-1, 1) if channels_last else values).clone()


def _balanced(places: Sequence[int], total: int, stages: int) -> list[int]:
    """Return each stage's end, counted in parameters, with the least sum of squared sizes."""
    best: dict[int, tuple[int, list[int]]] = {0: (0, [])}
    for ends in [*[places] * (stages - 1), [total]]:
        best = {
            end: min((n + (end - x) ** 2, [*way, end]) for x, (n, way) in best.items() if x < end)
            for end in ends
            if end > min(best)
        }
    return best[total][1]


def _named(layer: nn.Module) -> list[tuple[str, Tensor]]:
    weights = layer.named_parameters(remove_duplicate=False)
    return [*weights, *layer.named_buffers(remove_duplicate=False)]
