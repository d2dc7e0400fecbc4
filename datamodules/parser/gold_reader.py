"""SyntaxNet's gold reader, as a function of the call's number so that it resumes exactly."""

import heapq

import numpy as np

from leyden.tasks.parser.batches import spans
from leyden.tasks.parser.transitions import Array


class GoldReader:
    """Slots that each walk through one sentence, an action a call, and refill in file order.

    Batches shrink once the file runs out. The call that finds every slot empty rewinds it.

    Args:
        steps: The number of actions in each sentence.
        slots: B, the most sentences in progress.
    """

    def __init__(self, steps: Array, slots: int) -> None:
        free = [(0, slot) for slot in range(min(slots, len(steps)))]  # lowest slot first on a tie
        begun = []
        for count in steps.tolist():
            call, slot = free[0]
            begun.append((call, slot))
            heapq.heapreplace(free, (call + count, slot))
        first_calls, slot_of = np.array(begun).T
        calls = spans(first_calls, steps)
        self.per_epoch = int(calls.max()) + 1
        self._states = np.lexsort((np.repeat(slot_of, steps), calls))
        self._bounds = np.searchsorted(calls[self._states], np.arange(self.per_epoch + 1))

    def __getitem__(self, call: int) -> tuple[Array, int]:
        """Return the number of each occupied slot's state, and the pass counter, from 1."""
        finished, index = divmod(call, self.per_epoch)
        return self._states[self._bounds[index] : self._bounds[index + 1]], finished + 1
