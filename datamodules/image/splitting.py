"""Which training pictures are held out for validation, and which are trained on."""

from collections import defaultdict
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
        classes = defaultdict(list)
        for row, label in enumerate(labels):
            classes[label].append(row)
        for label, rows in classes.items():
            Random(derive_seed(self.seed, "held out", label)).shuffle(rows)
        held: set[int] = set()
        if hold_out:
            # Each picture is placed by how far through its class it comes, to keep the shares.
            spare = [
                ((at + 0.5) / len(x), row)
                for x in classes.values()
                for at, row in enumerate(x[:-1])
            ]
            require(spare, "There are no validation pictures, and no class has one to spare.")
            count = min(max(1, round(len(labels) * self.val_fraction)), self.max_held_out)
            held = {row for _, row in sorted(spare)[:count]}
        kept = (
            [row for row in x if row not in held][: self.max_per_class] for x in classes.values()
        )
        return sorted(row for rows in kept for row in rows), sorted(held)
