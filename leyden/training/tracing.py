"""A network's forward pass as a list of calls, traced no deeper than it need be."""

import traceback
from collections.abc import Callable
from typing import Any

from torch import Tensor, fx, nn


def traced(root: nn.Module, smallest: float) -> fx.Graph:
    """Trace `root` in its present mode, raising whatever stops that.

    A layer stays one call, and so runs its own code and hooks, if it has fewer than `smallest`
    parameters or cannot be traced. So does a function that cannot be. The children of `root` must
    be traceable.
    """
    whole = {
        layer
        for layer in root.modules()
        if size_of(layer) < smallest or not any(map(size_of, layer.children()))
    }
    functions: list[Callable[..., Any]] = []
    while True:
        tracer = _Tracer(whole, functions)
        try:
            return tracer.trace(root)
        except Exception as error:  # code that is given a stand-in for a tensor fails in any way
            if at_fault := [each for each in _functions_in(error) if each not in functions]:
                functions.append(at_fault[-1])
            elif len(tracer.inside) > 1 and tracer.inside[-1] not in whole:
                whole.add(tracer.inside[-1])
            else:
                raise


def size_of(layer: nn.Module) -> int:
    """Return the number of a layer's parameters."""
    return sum(weights.numel() for weights in layer.parameters())


def _functions_in(error: Exception) -> list[Callable[..., Any]]:
    """Return the plain functions that the innermost layer was in, but for torch's own."""
    found: list[Callable[..., Any]] = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        function: Any = frame.f_globals.get(frame.f_code.co_name)
        if frame.f_code is _Tracer.call_module.__code__:
            found.clear()
        elif getattr(function, "__code__", None) is frame.f_code:
            found.append(function)
    return [x for x in found if x is not traced and not x.__module__.startswith("torch.")]


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True  # or sums on a buffer would be done once, while tracing

    def __init__(self, whole: set[nn.Module], functions: list[Callable[..., Any]]) -> None:
        super().__init__(autowrap_functions=tuple(functions))
        self.whole = whole
        self.inside: list[nn.Module] = []  # after a failure, the way to the layer at fault

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return m in self.whole

    def call_module(
        self, m: nn.Module, forward: Callable[..., Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if m in self.whole:
            return super().call_module(m, forward, args, kwargs)
        self.inside.append(m)
        result = super().call_module(m, forward, args, kwargs)
        self.inside.pop()
        return result

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, Tensor):  # it may be a random draw, which the trace would never repeat
            raise fx.proxy.TraceError("it makes a tensor that does not depend on its input")
        return super().create_arg(a)
