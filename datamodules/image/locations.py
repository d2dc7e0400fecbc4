"""Where each split is: named, in a folder, or published."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from leyden.datamodules.image import cifar, split_folders, splits_in_classes
from leyden.datamodules.image.class_folders import (
    holds_data,
    holds_pictures,
    read_class_folders,
    subfolders,
)
from leyden.datamodules.image.label_table import TableOptions, may_list_pictures, read_label_table
from leyden.datamodules.image.listing import Listing
from leyden.datamodules.image.split_names import SPLIT_NAMES, is_generic, split_in
from leyden.datamodules.samples import shapes
from leyden.errors import UserError, require
from leyden.tasks.image import pictures

Dataset = Literal["sample", "cifar10", "cifar100"]
_TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
# A competition's example of an answer, whose labels are made up.
_SUBMISSION = re.compile(r"submission|sample.?(sub|solution)", re.IGNORECASE)


@dataclass(frozen=True)
class Locations:
    """Lists splits. One that is named beats `root`, which beats `dataset`.

    Named training pictures replace the data set too, whose other splits would not fit them.
    """

    dataset: Dataset | None
    root: Path | None
    named: dict[str, Path | None]
    options: TableOptions
    splits_in_classes: bool = True
    _listed: dict[tuple[Path, str], dict[str, Listing]] = field(default_factory=dict, repr=False)

    def listing(self, split: str) -> Listing | None:
        """List a split, if there is one."""
        if (path := self.named[split]) is not None:
            return self._read(path, split)[split]
        root = self._root
        if root is not None and root.is_dir() and (found := cifar.find(root)):
            return None if split == "val" else cifar.read_cifar(*found, split)
        if self._inside_classes:
            return self._inside_classes.get(split)
        if split in self._splits:
            listing = self._read(self._splits[split], split)[split]
            return replace(listing, notes=[*listing.notes, *self._passed_over])
        # The training table's split column may name the others.
        in_root = self._splits.get("train") if self._splits else self._lone
        for path in filter(None, (in_root, self.named["train"])):
            if split != "train" and path.is_dir():
                continue
            if split in (listed := self._read(path, "train")):
                if path.is_dir() and self.named["train"] is None:
                    notes = [*listed[split].notes, *split_folders.doubts(path)]
                    return replace(listed[split], notes=notes)
                return listed[split]
        return None

    def missing(self, split: str) -> str:
        """Say that a split is missing, and where it could go."""
        option = f"--data.{split}_file"
        if self.root is None:
            return f"There are no {split} pictures. Give --data.root, or {option}."
        return f"{self.root} has no {split} folder or {split}.csv. Add one, or give {option}."

    def _read(self, path: Path, split: str) -> dict[str, Listing]:
        if path.is_dir():
            return {split: read_class_folders(split_folders.unwrapped(path, split))}
        if (path, split) not in self._listed:
            self._listed[path, split] = self._read_table(path, split)
        return self._listed[path, split]

    def _read_table(self, path: Path, split: str) -> dict[str, Listing]:
        try:
            return read_label_table(path, split, self.options)
        except UserError as error:
            if path.parent == self.root and self._has_class_folders:
                hint = f"If the folders give the classes, move {path.name} out of {self.root}."
                raise type(error)(f"{error} {hint}") from None
            raise

    @cached_property
    def _root(self) -> Path | None:
        if self.root is not None:
            require(self.root.exists(), f"--data.root {self.root} does not exist; check the path.")
            return self._inside_wrappers(self.root)
        if self.dataset is None or self.named["train"] is not None:
            return None
        return shapes.folder() if self.dataset == "sample" else cifar.published(self.dataset)

    def _inside_wrappers(self, root: Path) -> Path:
        """An unpacked download often has one folder, which has the data."""
        if not root.is_dir() or cifar.find(root) or self._likely(_tables_in(root)):
            return root
        inner = list(islice(filter(holds_data, subfolders(root)), 2))
        if (
            len(inner) != 1
            or _split_of(inner[0])
            or root.resolve().is_relative_to(inner[0].resolve())
        ):
            return root
        is_wrapper = subfolders(inner[0]) or self._likely(_tables_in(inner[0]))
        return self._inside_wrappers(inner[0]) if is_wrapper else root

    def _likely(self, tables: list[Path]) -> list[Path]:
        return [x for x in tables if _split_of(x) or may_list_pictures(x, self.options.reader)]

    @property
    def _has_class_folders(self) -> bool:
        return len(self._folders) > 1 and not all(is_generic(x.name) for x in self._folders)

    @cached_property
    def _folders(self) -> list[Path]:
        return subfolders(self._root) if self._root is not None and self._root.is_dir() else []

    @cached_property
    def _tables(self) -> list[Path]:
        """The root's tables, less those that are plainly about something else."""
        if self._root is None or not self._root.is_dir():
            return []
        tables = _tables_in(self._root)
        likely = self._likely(tables)
        return likely if likely or self._has_class_folders or self._split_folders else tables

    @cached_property
    def _inside_classes(self) -> dict[str, Listing]:
        """The splits, if each class's folder holds its own."""
        if self._root is None or self._tables or not self.splits_in_classes:
            return {}
        found = splits_in_classes.are_in(self._folders)
        return splits_in_classes.read(self._root) if found else {}

    @cached_property
    def _split_folders(self) -> dict[Path, str]:
        return split_folders.recognised(self._folders)

    @cached_property
    def _splits(self) -> dict[str, Path]:
        """A table beats a folder of its name, which then only holds the table's pictures."""
        splits = {x: split for x in (*self._folders, *self._tables) if (split := _split_of(x))}
        inner = (split_folders.unwrapped(x, split) for x, split in splits.items() if x.is_dir())
        has_classes = any(map(subfolders, inner))
        if not self._tables or has_classes:
            splits = self._split_folders | splits
        if not has_classes:
            splits |= _by_loose_names(
                self._tables, [splits[x] for x in self._tables if x in splits]
            )
        folders = [x for x in self._folders if x in splits]
        tables = [x for x in self._tables if x in splits]
        others = [x for x in self._folders if x not in folders]
        has_classes = has_classes or any(x in self._split_folders for x in folders)
        if not tables and not has_classes and (others or self._tables):
            return {}  # among other folders, one named `train` may well be pictures of trains
        if not tables and [splits[x] for x in folders] == ["train"] and self.named["train"] is None:
            beside = None if self._split_folders else next(filter(holds_pictures, others), None)
            require(
                beside is None,
                f"{folders[0]} may be the training split, or a class beside {beside}. For the "
                f"first, give --data.root {folders[0]}; for the second, --data.train_file "
                f"{self._root}.",
            )
        found: dict[str, Path] = {}
        for group in (folders, tables):
            for split in ("train", "val", "test"):
                paths = [path for path in group if splits[path] == split]
                require(
                    len(paths) <= 1 or self.named[split] is not None,
                    f"{self._root} has both {' and '.join(x.name for x in paths)}. Remove one, "
                    f"or choose with --data.{split}_file.",
                )
                found |= {split: paths[0]} if paths else {}
        return found

    @cached_property
    def _passed_over(self) -> list[str]:
        """A note of what lies beside folders of splits: a split by another name, perhaps."""
        rest = (x for x in (*self._folders, *self._tables) if x not in self._splits.values())
        unused = [x.name for x in rest if not _split_of(x)]
        if not unused or not all(path.is_dir() for path in self._splits.values()):
            return []
        return [f"Passed over in {self._root}, as no split's name: {', '.join(unused)}."]

    @cached_property
    def _lone(self) -> Path | None:
        """Class folders, or the one table, in a root that has no splits."""
        require(
            len(self._tables) <= 1,
            f"{self._root} has several tables ({', '.join(x.name for x in self._tables[:5])}). "
            "Give --data.root the one that lists the pictures, or move them all out to take the "
            "classes from the folders.",
        )
        return self._tables[0] if self._tables else self._root


def _tables_in(folder: Path) -> list[Path]:
    names = (name for name, is_folder in pictures.entries(folder) if not is_folder)
    tables = (name for name in names if name.lower().endswith(_TABLE_ENDINGS))
    return [folder / name for name in tables if not _SUBMISSION.search(name)]


def _by_loose_names(tables: list[Path], taken: list[str]) -> dict[Path, str]:
    """Return the splits of tables like `train_labels.csv`, if one is then for training."""
    named = {x: split_in(x.name.partition(".")[0]) for x in tables}
    found = {
        x: s for x, s in named.items() if s in SPLIT_NAMES and s is not None and s not in taken
    }
    return found if "train" in (*taken, *found.values()) else {}


def _split_of(path: Path) -> str | None:
    """Return the split that a folder or table is named for."""
    name = path.name.lower()
    ending = next((each for each in _TABLE_ENDINGS if name.endswith(each)), "")
    return SPLIT_NAMES.get(name.removesuffix(ending))
