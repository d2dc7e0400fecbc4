"""The data of image classification."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from leyden import settings
from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.image import findings, inputs
from leyden.datamodules.image.augmentation import Augmentation
from leyden.datamodules.image.batching import EvaluationBatches, TrainingBatches
from leyden.datamodules.image.feature_cache import FeatureCache
from leyden.datamodules.image.label_table import TableOptions
from leyden.datamodules.image.listing import Listing, Unlabelled
from leyden.datamodules.image.locations import Dataset, Locations
from leyden.datamodules.image.splitting import StratifiedSplit
from leyden.datamodules.image.store import Store
from leyden.errors import UserError, require, suggestion
from leyden.io.notes import tell
from leyden.nn.devices import runs_ahead
from leyden.protocols import Findings
from leyden.tasks.image import bit_depth
from leyden.tasks.image.batches import class_names, label_separator
from leyden.tasks.image.picture_sets import PictureSet
from leyden.tasks.image.pictures import MAX_PIXELS, Framing, Interpolation

_PICTURES_FOR_MOMENTS = 256
_BYTES_ON_A_GPU = 2**29


class ImageData(DataModule):
    """Pictures with a class each, or with any number of labels.

    `root` holds train, val and test, as folders of class folders or as CSV files of paths and
    labels; or class folders alone; or one CSV file; or CIFAR's official files.

    Args:
        dataset: A named data set, used unless `root` or `train_file` is given.
        train_file: The training pictures: a CSV file, or a folder of class folders.
        val_file: The validation pictures, likewise.
        test_file: The test pictures, likewise.
        size: The side of the square that the network sees, in pixels.
        crop: That square's share of a picture's shorter side; null squashes the whole picture.
        interpolation: How a picture is scaled to that square.
        value_range: The values that are black and white in pictures of over 8 bits. `auto` measures
            them on the training pictures; with null, integers run to 65,535 and floats to 1 or 255.
        use_is_valid: Let a table's `is_valid` column, or its like, choose the validation rows.
        whole_labels: Take each label cell of a table as one class, even if it looks like a list.
        label_separator: A picture has any number of labels, with this between them in a cell, or
            in a row each. By default, cells that list labels are recognised.
        splits_in_classes: Take folders like `cat/train` and `cat/test` as the splits.
        augment: Random changes to training pictures.
        max_per_class: Train on a seeded choice of at most this many pictures of each class.
        skip_unreadable: Skip and count the files that cannot be read, which are otherwise errors.
        max_pixels: Refuse a larger picture.
        max_memory_mb: Keep a split decoded if it is no larger; otherwise decode it for each batch.
        batch_size: Pictures in a training batch, on each device or each pipeline.
        eval_batch_size: Pictures that are scored in one step.
    """

    def __init__(
        self,
        *,
        dataset: Dataset | None = None,
        train_file: Path | None = None,
        val_file: Path | None = None,
        test_file: Path | None = None,
        size: int = 32,
        crop: float | None = 1.0,
        interpolation: Interpolation = "bilinear",
        value_range: tuple[float, float] | Literal["auto"] | None = "auto",
        use_is_valid: bool = True,
        whole_labels: bool = False,
        label_separator: str | None = None,
        splits_in_classes: bool = True,
        augment: Augmentation = Augmentation(),
        max_per_class: int | None = None,
        skip_unreadable: bool = False,
        max_pixels: int = MAX_PIXELS,
        max_memory_mb: int = 1024,
        batch_size: int = 128,
        eval_batch_size: int = 100,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(batch_size >= 1, "--data.batch_size must be at least 1.")
        require(eval_batch_size >= 1, "--data.eval_batch_size must be at least 1.")
        require(max_memory_mb >= 0, "--data.max_memory_mb must not be negative.")
        require(
            max_per_class is None or max_per_class >= 1, "--data.max_per_class must be above 0."
        )
        require(
            label_separator is None or (label_separator and not whole_labels),
            "--data.label_separator needs some text, such as ';', and --data.whole_labels false.",
        )
        named = {"train": train_file, "val": val_file, "test": test_file}
        paths = {split: Path(x).expanduser() if x else None for split, x in named.items()}
        options = TableOptions(
            self.reader, skip_unreadable, use_is_valid, whole_labels, label_separator
        )
        self.locations = Locations(dataset, self.root, paths, options, splits_in_classes)
        self._measures = value_range == "auto"
        given = None if isinstance(value_range, str) else value_range
        self._framing = Framing(size, crop, max_pixels, given, interpolation)
        self.augment = settings.group(Augmentation, augment)
        self.augment.check(size)
        self.splitter = StratifiedSplit(
            self.val_fraction, self.max_held_out, max_per_class, self.split_seed
        )
        self.skip_unreadable, self.max_memory_mb = skip_unreadable, max_memory_mb
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size
        self._stores: dict[tuple[str, Framing], Store | None] = {}
        self._divisions: dict[Framing, tuple[Store, Listing]] = {}
        self._said: set[str] = set()
        self._new_classes: set[str] = set()
        self._left_out: Sequence[int] = ()
        self._look_alike = False  # so much that no group of near-copies can be spared

    @cached_property
    def framing(self) -> Framing:
        """Its range of values is measured on first use, unless a checkpoint has given one."""
        return self._measured(self._framing)

    @property
    def vocabs(self) -> dict[str, Any]:
        return super().vocabs

    @vocabs.setter
    def vocabs(self, vocabs: dict[str, Any]) -> None:
        """Take a checkpoint's classes and range of values. The size is still this module's."""
        saved = Framing.parse(vocabs["framing"]).value_range
        self.framing = (
            replace(self._framing, value_range=saved) if self._measures else self._framing
        )
        self._vocabs = {**vocabs, "framing": str(self.framing)}

    def learn_vocabs(self) -> dict[str, Any]:
        store = self.store("train")
        # Of all the chosen pictures: a label that goes with rarer ones may be in none that is left.
        classes = sorted(self._chosen[0].counts(), key=_natural_order)
        require(
            len(classes) > 1 or store.listing.separator,
            f"{store.listing.source} has one class, {classes[0]!r}. Is --data.root one level too "
            "high or too low?",
        )
        return {
            "classes": json.dumps(classes),
            "framing": str(self.framing),
            "patch_moments": _patch_moments(store),
            **self._separator_record(),
            **self._training_record(),
        }

    def grown_vocabs(self, vocabs: dict[str, Any]) -> dict[str, Any]:
        """Put the training pictures' new classes after a checkpoint's."""
        # Not from the split, which must wait until it is known what the checkpoint held out.
        listing, old = self._chosen[0], class_names(vocabs)
        own = sorted(listing.counts(), key=_natural_order)
        new, absent = [x for x in own if x not in old], [x for x in old if x not in own]
        if new and absent:
            raise UserError(
                f"{listing.source} has the class {new[0]!r}, which the model "
                f"lacks.{suggestion(new[0], absent, 0.7)} Adding a class takes pictures of the "
                f"old ones too, such as {absent[0]!r}, or the model would forget them. For other "
                "classes altogether, give the checkpoint as --model.weights_file, not --init_from."
            )
        self._new_classes = set(new)
        tell([f"New classes: {', '.join(new)}."] if new else [])
        return {**vocabs, "classes": json.dumps(old + new), **self._separator_record()}

    def picture_set(self, split: str) -> PictureSet:
        """Return a split's pictures as they are scored, with no random changes."""
        store = self.store(split)
        if store.framing != self.framing:  # training keeps them larger, to cut parts from
            store = self._read(store.listing, self.framing)
        names = [store.shown(row) for row in range(len(store))]
        mirrors = split == "train" and self.augment.flip > 0
        labels, groups = self._labels(split), store.copy_groups
        is_held_out = split == "val" and self._given_val is None and self.group_held_out
        return PictureSet(
            store.pixels, labels, names, store.digests(), groups, mirrors, is_held_out
        )

    def leave_out(self, rows: Sequence[int]) -> None:
        self._left_out = rows

    def feature_cache(self, encoder: str) -> FeatureCache:
        return FeatureCache(encoder)

    def store(self, split: str) -> Store:
        """Return a split's pictures, which must exist."""
        if (store := self._optional_store(split)) is None:
            raise UserError(self.locations.missing(split))
        return store

    def batch_device(self) -> torch.device | None:
        """A small split stays on a GPU, unless work on the host is asked for."""
        device = None if self.trainer is None else self.trainer.strategy.root_device
        if device is None or not runs_ahead(device) or self.num_workers or self.pin_memory:
            return None
        kept = self.store("train").path
        small = kept is not None and kept.stat().st_size <= _BYTES_ON_A_GPU
        return device if small and self.augment.is_batched else None

    def train_batches(self, seed: int) -> TrainingBatches:
        return TrainingBatches(
            self.store("train"),
            self._labels("train"),
            self.augment,
            classes=len(class_names(self.vocabs)),
            size=self.framing.size,
            batch_size=self.batch_size,
            seed=seed,
            device=self.batch_device(),
            left_out=self._left_out,
        )

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        batches = EvaluationBatches(self.store(split), self._labels(split), self.eval_batch_size)
        return [EvaluationSet(batches, batches.empty())]

    def setup(self, stage: str) -> None:
        splits = {"fit": ("train", "val"), "validate": ("val",), "test": ("test",)}.get(stage, ())
        if stage == "fit":  # a checkpoint's record may be of other pictures
            vocabs, self.framing = self.vocabs, self._measured(self.framing)
            self._vocabs = {**vocabs, "framing": str(self.framing), **self._training_record()}
        elif splits and "class_counts" not in self.vocabs:
            with suppress(UserError):  # a checkpoint of format 1 has none, and may be far from them
                self._vocabs = {**self.vocabs, **self._training_record()}
        notes = self._notes({split: self.store(split) for split in splits})
        tell(note for note in notes if note not in self._said)
        self._said.update(notes)

    def read_inputs(self, source: str) -> Iterator[Path]:
        return inputs.picture_paths(source, self.reader)

    def check(self) -> Findings:
        self._labels("train")  # which settles how the other splits' labels are read
        stores, unlabelled = {x: self.store(x) for x in ("train", "val")}, []
        try:
            stores |= {"test": test} if (test := self._optional_store("test")) else {}
        except Unlabelled as error:
            unlabelled = [f"The test pictures have no labels, so they are for predict. {error}"]
        for split in stores:
            self._labels(split)
        given = {x: y for x, y in stores.items() if x == "test" or (x == "val" and self._given_val)}
        near = findings.near_copy_notes(stores["train"], given)
        return Findings(findings.rows(stores), self._notes(stores) + near + unlabelled)

    def score_notes(self, split: str) -> dict[str, str]:
        store = self.store(split)
        if count := findings.copies(store, self.vocabs.get("train_digests")):
            return {"overlap": f"{count:,} of {len(store):,} pictures are copies of training ones"}
        return {}

    def checksums(self) -> dict[str, str]:
        """Training never opens a test picture, so only their names and labels are summed."""
        found = {split: self.store(split).checksum() for split in ("train", "val")}
        try:
            test = self.locations.listing("test")
        except UserError:  # unlabelled test pictures, say; `check` and `test` will tell
            test = None
        return found | ({"test, names and labels": test.checksum()} if test else {})

    @cached_property
    def _given_val(self) -> Listing | None:
        return self.locations.listing("val")

    @cached_property
    def _chosen(self) -> tuple[Listing, set[str]]:
        """The training pictures that are used, and the names of those to hold out, by label."""
        whole = self.locations.listing("train")
        if whole is None:
            raise UserError(self.locations.missing("train"))
        train, val = self.splitter.divide(whole.strata(), hold_out=self._given_val is None)
        return whole.only(sorted(train + val)), {whole.names[row] for row in val}

    def _divided(self, framing: Framing) -> tuple[Store, Listing]:
        """Return the pictures to train on and those held out. One reading also finds the copies."""
        if framing not in self._divisions:
            listing, names = self._chosen
            both = self._undivided(framing)
            for label in sorted(listing.counts().keys() - both.listing.counts().keys()):
                raise UserError(
                    f"{listing.source}: no picture of the class {label!r} can be read. Replace "
                    "its files, or remove the class."
                )
            held = {row for row, name in enumerate(both.listing.names) if name in names}
            train, val = [row for row in range(len(both)) if row not in held], sorted(held)
            if names and self.group_held_out:
                digests = np.array(both.digests())
                if (same := self.held_out_record.recalled("train", digests)) is not None:
                    strata = both.listing.strata()
                    held = {row for row in held if strata[row] in self._new_classes}
                    held |= set(np.flatnonzero(same).tolist())
                train, val = self._kept_together(both, held)
                self.held_out_record.note("train", digests[val])
            self._divisions[framing] = both.only(train), both.listing.only(val)
        return self._divisions[framing]

    def _kept_together(self, both: Store, held: set[int]) -> tuple[list[int], list[int]]:
        strata = both.listing.strata()
        with suppress(UserError):
            return self.splitter.keep_together(strata, both.copy_groups, held)
        divided = self.splitter.keep_together(strata, both.digests(), held)
        self._look_alike = True
        return divided

    def _separator_record(self) -> dict[str, str]:
        separator = self._chosen[0].separator
        return {"label_separator": json.dumps(separator)} if separator else {}

    def _measured(self, framing: Framing) -> Framing:
        """Return it with the training pictures' range of values, unless its own suits them."""
        if not self._measures:
            return framing
        spans = [each.span for each in self._undivided(framing).infos if each.span]
        if not spans:
            return framing
        found, own = bit_depth.range_of(spans), framing.value_range
        suits = own is not None and bit_depth.are_alike(own, found)
        return framing if suits else replace(framing, value_range=found)

    def _undivided(self, framing: Framing) -> Store:
        if (store := self._stores.get(("undivided", framing))) is None:
            store = self._read(self._chosen[0], self.augment.framing(framing))
            self._stores["undivided", framing] = store
        return store

    def _training_record(self) -> dict[str, Any]:
        """What lets a lone checkpoint give its baseline, and count copies of what it has seen."""
        store = self.store("train")
        return {
            "class_counts": json.dumps(store.listing.counts()),
            "train_digests": torch.tensor(store.digests()),
        }

    def _optional_store(self, split: str) -> Store | None:
        framing = self.framing
        if split == "train":
            return self._divided(framing)[0]
        if (split, framing) not in self._stores:
            if split == "test":
                listing = self.locations.listing(split)
            else:
                listing = self._given_val or self._divided(framing)[1]
            self._stores[split, framing] = self._read(listing, framing) if listing else None
        store, separator = self._stores[split, framing], label_separator(self._vocabs or {})
        if store and separator and not store.listing.separator:  # it may have no list to tell by
            store = replace(store, listing=replace(store.listing, separator=separator))
            self._stores[split, framing] = store
        return store

    def _read(self, listing: Listing, framing: Framing) -> Store:
        return Store.of(listing, framing, self.max_memory_mb * 2**20, self.skip_unreadable)

    def _labels(self, split: str) -> Tensor:
        numbers = {name: number for number, name in enumerate(class_names(self.vocabs))}
        listing, several = self.store(split).listing, label_separator(self.vocabs)
        if not several:
            require(not listing.irregular, str(listing.irregular))
            require(
                not listing.separator,
                f"{listing.source} gives a picture several labels, and the model gives it one.",
            )
        for label in sorted(listing.counts().keys() - numbers.keys()):
            remedy = (
                "To add classes, start a new run with --init_from."
                if split == "train"
                else "Add training pictures of it, or remove it."
            )
            raise UserError(
                f"{listing.source} has the class {label!r}, which the model lacks."
                f"{suggestion(label, numbers, 0.7)} {remedy}"
            )
        if not several:
            return torch.tensor([numbers[label] for label in listing.labels])
        marks = np.zeros((len(listing), len(numbers)), np.float32)
        for row, labels in enumerate(listing.label_sets()):
            marks[row, [numbers[label] for label in labels]] = 1
        return torch.from_numpy(marks)

    def _notes(self, stores: dict[str, Store]) -> list[str]:
        notes = findings.notes(stores, class_names(self.vocabs), self.vocabs.get("train_digests"))
        if "val" in stores and self._given_val is None:
            count = len(stores["val"])
            notes.insert(0, f"There are no validation pictures, so {count:,} are held out.")
            if self._look_alike:
                notes.insert(1, "Each class's pictures look alike, so validation may flatter.")
        return notes


def _natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    parts = re.findall(r"[0-9]+|[^0-9]+", name)
    return [
        (len(x.lstrip("0")), x.lstrip("0")) if x[0] in "0123456789" else (2**31, x) for x in parts
    ], name


def _patch_moments(store: Store) -> Tensor:
    """Return the mean outer product of [a 2x2 patch's 12 values from 0 to 1, and a 1]."""
    rows = np.unique(np.linspace(0, len(store) - 1, _PICTURES_FOR_MOMENTS).astype(int))
    total = torch.zeros(13, 13, dtype=torch.float64)
    for part in np.array_split(rows, -(-len(rows) // 16)):
        patches = F.unfold(store.pixels(part).double(), 2).transpose(1, 2).flatten(0, 1)
        patches = F.pad(patches, (0, 1), value=255)
        total += patches.T @ patches  # whole numbers, so exact whatever the number of threads
    return total / total[-1, -1]
