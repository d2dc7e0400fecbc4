"""The files that a plan trains on, and the lines of them that are kept for validation."""

import logging
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leyden.datamodules.nmt import repeats
from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.nmt.splits import Splits
from leyden.datamodules.nmt.terms import Plan
from leyden.errors import UserError, require
from leyden.seeding import derive_seed
from leyden.tasks.nmt.batches import Direction

log = logging.getLogger(__name__)
NO_LINES = np.empty(0, dtype=np.int64)


class TrainingText(NamedTuple):
    """A file, and the lines of it that nothing may learn from."""

    lang: str
    file: TextFile
    held_out: np.ndarray

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.lang, self.file.identity, self.held_out.tolist())

    @property
    def hashes(self) -> repeats.Hashes:
        """Those of the training lines."""
        return repeats.Hashes(*(np.delete(x, self.held_out) for x in repeats.hashes(self.file)))

    def sample(self, limit: int) -> np.ndarray:
        """Return the sorted indices of at most `limit` training lines, the same in every run."""
        lines = np.delete(np.arange(self.file.line_count), self.held_out)
        if len(lines) <= limit:
            return lines
        random = np.random.default_rng(derive_seed("vocabulary"))
        return np.sort(random.choice(lines, limit, replace=False))


class Sources:
    """Looks for a file only once something needs it, so scoring needs no training files.

    Args:
        plan: The loss terms.
        splits: Where files are found.
        directions: Those to score, and by default to train on parallel text.
        held_out: The datamodule's method, which picks validation lines.
        grouped: Keep a held-out sentence's repeats out of training too.
    """

    def __init__(
        self,
        plan: Plan,
        splits: Splits,
        directions: list[Direction],
        held_out: Callable[..., np.ndarray],
        grouped: bool,
    ) -> None:
        self.plan, self.splits, self.directions = plan, splits, directions
        self._held_out, self._grouped = held_out, grouped
        self._round_trips: dict[str, np.ndarray] = {}

    @cached_property
    def parallel(self) -> list[Direction]:
        """The directions of the parallel term."""
        plan = self.plan
        others = plan.mono_langs or plan.back_parallel or plan.on_the_fly_pairs
        if plan.parallel is None:
            return self.directions if not others or self.splits.find("train") else []
        require(plan.parallel or others, "--data.terms: there is no term to train; name one.")
        return plan.parallel

    @cached_property
    def train_langs(self) -> list[str]:
        """The languages whose train.L is read, as parallel text or for want of mono.L."""
        used = {lang for pair in (*self.parallel, *self.plan.on_the_fly_pairs) for lang in pair}
        used |= {lang for lang in self.plan.mono_langs if not self.splits.mono(lang)}
        return [lang for lang in self.plan.langs if lang in used]

    @cached_property
    def held_out_pairs(self) -> np.ndarray:
        """The lines of train.L that stand in for a missing validation split."""
        if self.splits.find("val") or not (found := self.splits.find("train", self.train_langs)):
            return NO_LINES
        if not self._grouped:
            return self._held_out(next(iter(found.values())).line_count, None)
        sides = [repeats.hashes(file).loose for file in found.values()]
        written = np.sum([side != repeats.BLANK for side in sides], axis=0)
        return self._whole_groups("train", sides, written >= min(2, len(sides)))

    @cached_property
    def train(self) -> dict[str, TrainingText]:
        for lang in self.plan.mono_langs:
            if not self.splits.mono(lang):
                self.splits.require_mono_or_train(lang)
        found = self.splits.required("train", self.train_langs) if self.train_langs else {}
        return {lang: TrainingText(lang, x, self.held_out_pairs) for lang, x in found.items()}

    @cached_property
    def mono(self) -> dict[str, TrainingText]:
        """Each language's monolingual text, which is its side of train.L if it has no mono.L."""
        found = {}
        for lang in self.plan.mono_langs:
            if file := self.splits.mono(lang):
                # Even if this run scores no round trips, since `validate` may be asked to.
                held_out = self._round_trip_indices(lang, file)
                if self._grouped and lang in self.train and len(self.held_out_pairs):
                    scored = repeats.hashes(self.train[lang].file).loose[self.held_out_pairs]
                    twins = repeats.among(repeats.hashes(file).loose, [scored])
                    held_out = np.union1d(held_out, np.flatnonzero(twins))
                found[lang] = TrainingText(lang, file, held_out)
            else:
                found[lang] = self.train[lang]
        return found

    @cached_property
    def back_parallel(self) -> dict[Direction, list[TrainingText]]:
        return {
            direction: [
                TrainingText(lang, file, NO_LINES)
                for lang, file in zip(direction, self.splits.back(direction), strict=True)
            ]
            for direction in self.plan.back_parallel
        }

    def by_role(self) -> dict[str, TrainingText]:
        """Return each text once, under a name such as `mono.en`."""
        roles = {f"train.{lang}": text for lang, text in self.train.items()}
        roles |= {f"mono.{lang}": x for lang, x in self.mono.items() if self.splits.mono(lang)}
        for direction, sides in self.back_parallel.items():
            roles |= {f"back.{direction}.{text.lang}": text for text in sides}
        return roles

    def written_in(self, lang: str) -> list[TrainingText]:
        """Return a language's training texts, but for synthetic ones."""
        synthetic = {f"back.{direction}.{direction.source}" for direction in self.back_parallel}
        return [x for role, x in self.by_role().items() if x.lang == lang and role not in synthetic]

    def round_trip_lines(self, langs: Container[str]) -> dict[str, list[str]]:
        """Return the held-out lines of those mono.L that are still there to score round trips."""
        found = {}
        for lang in self.plan.mono_langs:
            if lang in langs and (file := self.splits.mono(lang)):
                if file.path.exists() or not self.splits.find("val"):
                    found[lang] = file.select(self._round_trip_indices(lang, file))
                else:
                    log.warning("%s is gone, so round trips are scored on val.%s.", file.path, lang)
        return found

    def require_named_files_used(self) -> None:
        used = self.by_role()
        for role, (path, option) in self.splits.training_files(self.plan.langs).items():
            # The directions may pick some languages out of a parallel corpus.
            require(
                role in used or option is None or role.startswith("train"),
                f"{option}: no loss term reads {path}. Name one in --data.terms, or leave it out.",
            )

    def require_different_sides(self) -> None:
        """Refuse one text given as two languages, from which a model could learn only to copy."""
        for source, target in (*self.parallel, *self.plan.on_the_fly_pairs):
            require_different(self.train[source].file, self.train[target].file)
        for first, second in combinations(self.mono.values(), 2):
            require_different(first.file, second.file)

    def notes(self) -> list[str]:
        """Say what is held out, what stands in for what, and which files at hand go unread."""
        notes, used = [], self.by_role()
        if count := len(self.held_out_pairs):
            notes.append(
                f"There are no validation files, so {count:,} training pairs are held out."
            )
        elif not self.splits.find("val"):
            notes.append("There is no parallel validation text; monitor val/round_trip.")
        if not self.parallel and len(self.train) > 1:
            notes.append("The pairs in train.L go unused without --data.terms.parallel auto.")
        elif not self.parallel and self.plan.parallel is None:
            notes.append("There is no parallel training text.")
        for lang, text in self.mono.items():
            if not self.splits.mono(lang):
                notes.append(
                    f"There is no mono.{lang}, so train.{lang} serves as monolingual text."
                )
            elif count := len(self._round_trip_indices(lang, text.file)):
                notes.append(f"{count:,} lines of mono.{lang} are held out to score round trips.")
        files = self.splits.training_files(self.plan.langs)
        return notes + [
            f"No loss term reads {x}." for role, (x, _) in files.items() if role not in used
        ]

    def _round_trip_indices(self, lang: str, mono: TextFile) -> np.ndarray:
        if not self._grouped:
            return self._held_out(mono.line_count, None)
        if lang not in self._round_trips:
            lines = repeats.hashes(mono).loose
            fit = lines != repeats.BLANK
            # Monolingual text often takes in the parallel text, which is trained on. A named
            # data set's never does.
            with suppress(UserError):  # scoring needs no training pairs
                if self.splits.dataset is None and lang in self.train_langs:
                    trained = repeats.hashes(self.splits.required("train", [lang])[lang]).loose
                    fit &= ~repeats.among(lines, [trained])
            self._round_trips[lang] = self._whole_groups(f"mono.{lang}", [lines], fit)
        return self._round_trips[lang]

    def _whole_groups(self, name: str, sides: list[np.ndarray], fit: np.ndarray) -> np.ndarray:
        """Hold out whole groups of repeats, of those in which every line is `fit` to be scored."""
        groups = repeats.groups(sides)
        lines = np.flatnonzero(~np.isin(groups, groups[~fit]))
        if len(np.unique(groups[lines])) < 2:
            lines = np.arange(len(groups))
        digests = np.sum(sides, axis=0)[lines]
        return lines[self._held_out(len(lines), groups[lines], digests, name)]


def require_different(first: TextFile, second: TextFile) -> None:
    if first.line_count == second.line_count:
        copied, pairs = repeats.copies(repeats.hashes(first), repeats.hashes(second))
        require(
            copied < pairs or not pairs,
            f"{first} and {second} are identical, line for line, so they show only how to copy. "
            "Give each language its own text.",
        )
