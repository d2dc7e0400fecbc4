"""Ragged lists, one for each query, and products with the table rows that they name."""

import warnings
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class Bags:
    """Items grouped by query, with no padding unless each bag is given the same `width`.

    Padding makes every shape known on the host, which then need not wait for an accelerator.

    Attributes:
        offsets: Where each query's items start, and where the last ends: [queries + 1].
        row: Each item's query, in rising order: [items].
        real: With padding, which items are not: [items].
    """

    def __init__(self, sizes: Tensor, width: int | None = None) -> None:
        self.count = len(sizes)
        room = sizes if width is None else torch.full_like(sizes, width)
        self.offsets = F.pad(room.cumsum(0), (1, 0))
        items = None if width is None else self.count * width
        self.row = torch.repeat_interleave(room, output_size=items)
        self.real = None if width is None else self.slot() < sizes[self.row]

    @classmethod
    def of_rows(cls, row: Tensor, count: int) -> "Bags":
        return cls(torch.bincount(row, minlength=count))

    def slot(self) -> Tensor:
        """Return each item's place in its own bag."""
        return torch.arange(len(self.row), device=self.row.device) - self.offsets[self.row]

    def total(self, values: Tensor) -> Tensor:
        """Sum [items, ...] within each bag."""
        return values.new_zeros(self.count, *values.shape[1:]).index_add(0, self.row, values)


class Lookup:
    """Items that name rows of a table. Eager on a CPU, it builds no [items, dim] tensor."""

    def __init__(self, bags: Bags, table: Tensor, index: Tensor) -> None:
        self.bags, self.table, self.index = bags, table, index
        self._fused = (
            table.device.type == "cpu"
            and not torch.compiler.is_compiling()  # which cannot trace a sparse product
            and table.dtype in (torch.float32, torch.float64)
            # The sparse product allows no more entries than a dense one would have.
            and 0 < len(index) <= bags.count * len(table)
        )
        self._pattern = _Pattern(bags, index, len(table))

    def vectors(self) -> Tensor:
        """Return each item's row: [items, dim]."""
        return self.table.index_select(0, self.index)

    def dots(self, keys: Tensor) -> Tensor:
        """Multiply each item's row by its query's key, [queries, dim], giving [items]."""
        keys = keys.to(self.table.dtype)
        if self._fused:
            return _Dots.apply(keys, self.table, self._pattern)
        return (keys.index_select(0, self.bags.row) * self.vectors()).sum(1)

    def sums(self, weights: Tensor) -> Tensor:
        """Add up each bag's rows under weights, [items], giving [queries, dim]."""
        weights = weights.to(self.table.dtype)
        if self._fused:
            return _Sums.apply(weights, self.table, self._pattern)
        return self.bags.total(weights[:, None] * self.vectors())


class _Pattern:
    """The items as the entries of a sparse [queries, table rows] matrix."""

    def __init__(self, bags: Bags, index: Tensor, rows: int) -> None:
        self.bags, self.index, self.rows = bags, index, rows

    def entries(self, keys: Tensor, table: Tensor) -> Tensor:
        with warnings.catch_warnings(), torch.autocast("cpu", enabled=False):
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            where = torch.sparse_csr_tensor(
                self.bags.offsets,
                self.index,
                table.new_zeros(len(self.index)),
                (self.bags.count, self.rows),
                check_invariants=False,  # a bag's items are unsorted, and may repeat
            )
            return torch.sparse.sampled_addmm(where, keys, table.T, beta=0).values()

    def times(self, weights: Tensor, table: Tensor) -> Tensor:
        return _weighted_sums(self.index, self.bags.offsets, weights, table)

    def transposed_times(self, weights: Tensor, of_queries: Tensor) -> Tensor:
        order, row, offsets = self._transposed
        return _weighted_sums(row, offsets, weights[order], of_queries)

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        order = self.index.argsort(stable=True)
        sizes = torch.bincount(self.index, minlength=self.rows)
        return order, self.bags.row[order], F.pad(sizes.cumsum(0), (1, 0))


def _weighted_sums(index: Tensor, offsets: Tensor, weights: Tensor, table: Tensor) -> Tensor:
    return F.embedding_bag(
        index,
        table.detach().contiguous(),
        offsets,
        mode="sum",
        per_sample_weights=weights.detach().contiguous(),
        include_last_offset=True,
    )


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, keys: Tensor, table: Tensor, pattern: _Pattern) -> Tensor:
        ctx.save_for_backward(keys, table)
        ctx.pattern = pattern
        return pattern.entries(keys, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        keys, table = ctx.saved_tensors
        return ctx.pattern.times(grad, table), ctx.pattern.transposed_times(grad, keys), None


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, table: Tensor, pattern: _Pattern) -> Tensor:
        ctx.save_for_backward(weights, table)
        ctx.pattern = pattern
        return pattern.times(weights, table)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        weights, table = ctx.saved_tensors
        grad = grad.contiguous()
        of_weights = ctx.pattern.entries(grad, table) if ctx.needs_input_grad[0] else None
        return of_weights, ctx.pattern.transposed_times(weights, grad), None
