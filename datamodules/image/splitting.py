"""Which training pictures are held out for validation, and which are trained on."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from random import Random

from leyden.errors import require
from leyden.seeding import derive_seed


@dataclass(frozen=True)
class StratifiedSplit:
    """Seeded choices that treat every class alike. See `ImageData` for the fields."""

    val_fraction: float
    max_held_out: int
    max_per_class: int | None
    seed: int

    def divide(self, labels: list[str], hold_out: bool) -> tuple[list[int], list[int]]:
        """Return the rows to train on and those to validate on. Every class stays in training."""
        classes, held = self._shuffled(labels), set[int]()
        if hold_out:
            spare = _in_turn(classes)
            require(spare, "There are no validation pictures, and no class has one to spare.")
            count = min(max(1, round(len(labels) * self.val_fraction)), self.max_held_out)
            held = set(spare[:count])
        return self._rest(classes, held), sorted(held)

    def keep_together(
        self, labels: list[str], groups: Sequence[Hashable], held: set[int]
    ) -> tuple[list[int], list[int]]:
        """Mend a division so that no group is on both sides, holding out about as many rows.

        Args:
            groups: Equal for the rows that are copies of one another, in any classes.
            held: The rows that `divide` chose. They stay as they are if they divide no group.
        """
        members = defaultdict(list)
        for row, group in enumerate(groups):
            members[group].append(row)
        classes, left, taken = self._shuffled(labels), Counter(labels), set[int]()
        order = sorted(_in_turn(classes, last=True), key=lambda row: row not in held)
        candidates = [members[group] for group in dict.fromkeys(groups[row] for row in order)]

        def can_spare(rows: list[int]) -> bool:
            return all(left[x] > count for x, count in Counter(labels[r] for r in rows).items())

        for rows in candidates:
            if len(taken) + len(rows) <= len(held) and can_spare(rows):
                taken.update(rows)
                left.subtract(labels[row] for row in rows)
        taken = taken or set(min(filter(can_spare, candidates), key=len, default=()))
        require(
            taken,
            "There are no validation pictures, and no class has one to spare: its pictures are "
            "copies of one another. Add other pictures, or give --data.val_file.",
        )
        return self._rest(classes, taken), sorted(taken)

    def _shuffled(self, labels: list[str]) -> list[list[int]]:
        classes = defaultdict(list)
        for row, label in enumerate(labels):
            classes[label].append(row)
        for label, rows in classes.items():
            Random(derive_seed(self.seed, "held out", label)).shuffle(rows)
        return list(classes.values())

    def _rest(self, classes: list[list[int]], held: set[int]) -> list[int]:
        kept = ([row for row in x if row not in held][: self.max_per_class] for x in classes)
        return sorted(row for rows in kept for row in rows)


def _in_turn(classes: list[list[int]], last: bool = False) -> list[int]:
    """Order rows by how far through its class each comes, so that any start keeps the shares."""
    placed = [
        ((at + 0.5) / len(rows), row)
        for rows in classes
        for at, row in enumerate(rows if last else rows[:-1])
    ]
    return [row for _, row in sorted(placed)]
