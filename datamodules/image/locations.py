"""Where each split is: named, in a folder, or published."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from leyden import pictures
from leyden.datamodules.image import cifar
from leyden.datamodules.image.class_folders import read_class_folders, subfolders
from leyden.datamodules.image.label_table import SPLIT_NAMES, read_label_table
from leyden.datamodules.image.listing import Listing
from leyden.datamodules.samples import shapes
from leyden.errors import require
from leyden.text import TextReader

Dataset = Literal["sample", "cifar10", "cifar100"]
_TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True)
class Locations:
    """Lists splits. One that is named beats `root`, which beats `dataset`.

    Named training pictures replace the data set too, whose other splits would not fit them.
    """

    dataset: Dataset | None
    root: Path | None
    named: dict[str, Path | None]
    reader: TextReader

    def listing(self, split: str) -> Listing | None:
        """List a split, if there is one."""
        if (path := self.named[split]) is not None:
            return self._read(path, split)
        root = self._root
        if root is not None and root.is_dir() and (found := cifar.find(root)):
            return None if split == "val" else cifar.read_cifar(*found, split)
        if self._splits:
            return self._read(self._splits[split], split) if split in self._splits else None
        if self._lone is not None and self._lone.is_dir():
            return read_class_folders(self._lone) if split == "train" else None
        return self._table.get(split)

    def missing(self, split: str) -> str:
        """Say that a split is missing, and where it could go."""
        option = f"--data.{split}_file"
        if self.root is None:
            return f"There are no {split} pictures. Give --data.root, or {option}."
        return f"{self.root} has no {split} folder or {split}.csv. Add one, or give {option}."

    def _read(self, path: Path, split: str) -> Listing:
        if path.is_dir():
            return read_class_folders(path)
        return read_label_table(path, self.reader, split)[split]

    @cached_property
    def _root(self) -> Path | None:
        if self.root is not None:
            require(self.root.exists(), f"--data.root {self.root} does not exist; check the path.")
            return self.root
        if self.dataset is None or self.named["train"] is not None:
            return None
        return shapes.folder() if self.dataset == "sample" else cifar.published(self.dataset)

    @cached_property
    def _splits(self) -> dict[str, Path]:
        """A table beats a folder of its name, which then only holds the table's pictures."""
        if self._root is None or not self._root.is_dir():
            return {}
        found: dict[str, Path] = {}
        folders = [(x.name.lower(), x) for x in subfolders(self._root)]
        tables = _tables(self._root)
        for group in (folders, tables):
            for split in ("train", "val", "test"):
                paths = [path for stem, path in group if SPLIT_NAMES.get(stem) == split]
                require(
                    len(paths) <= 1,
                    f"{self._root} has both {' and '.join(x.name for x in paths)}. Remove one, "
                    f"or choose with --data.{split}_file.",
                )
                found |= dict.fromkeys([split], paths[0]) if paths else {}
        # Among other folders, one named `train` may well be pictures of trains.
        others = [path.name for stem, path in folders if stem not in SPLIT_NAMES]
        flat = all(path.is_dir() and not subfolders(path) for path in found.values())
        return {} if flat and (others or len(tables) == 1) else found

    @cached_property
    def _lone(self) -> Path | None:
        """Class folders, or the one table, in a root that has no splits."""
        root = self._root
        if root is None or not root.is_dir():
            return root
        tables = [path for _, path in _tables(root)]
        require(
            len(tables) <= 1 or len(subfolders(root)) > 1,
            f"{root} has several tables; give --data.root the one that lists the pictures.",
        )
        return tables[0] if len(tables) == 1 else root

    @cached_property
    def _table(self) -> dict[str, Listing]:
        return {} if self._lone is None else read_label_table(self._lone, self.reader, None)


def _tables(folder: Path) -> list[tuple[str, Path]]:
    """Return the folder's tables, each with its name less the ending."""
    return [
        (path.name.lower().removesuffix(ending), path)
        for path in sorted(folder.iterdir())
        for ending in _TABLE_ENDINGS
        if path.name.lower().endswith(ending) and not pictures.is_junk(path.name)
    ]
