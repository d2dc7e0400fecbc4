"""Which file holds what: one that is named, one in a folder, or a published one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leyden.datamodules.download import Download, fetch
from leyden.datamodules.folders import data_folder
from leyden.datamodules.samples import people
from leyden.errors import require

Dataset = Literal["sample", "umls", "wn18rr", "fb15k-237"]

_STEMS = {
    "train": ("train",),
    "val": ("valid", "val", "dev"),
    "test": ("test",),
    "names": ("entity_names",),
    "mentions": ("mentions",),
    "val_negatives": ("valid_negatives", "val_negatives", "dev_negatives", "validation_negatives"),
    "test_negatives": ("test_negatives",),
}
_LONG_STEMS = {"train": ("training",), "val": ("validation",), "test": ("testing",)}
_TABLES = tuple(f".{kind}{packed}" for kind in ("txt", "tsv", "csv") for packed in ("", ".gz"))
_RDF = tuple(f".{kind}{packed}" for kind in ("nt", "ttl") for packed in ("", ".gz", ".bz2", ".xz"))
_FALSE_TRIPLES = re.compile(r"(^|[\W_])(neg|negatives?|false)($|[\W_])")
# UMLS: Kok and Domingos 2007. WN18RR: Dettmers et al. 2018. FB15k-237: Toutanova and Chen 2015.
PUBLISHED_URL = (
    "https://raw.githubusercontent.com/villmow/datasets_knowledge_embedding/"
    "9e392453d6804d1f51c13e5650ae58ed48b638d5"
)
_PUBLISHED_FOLDERS = {"umls": "other/umls", "wn18rr": "WN18RR/original", "fb15k-237": "FB15k-237"}
PUBLISHED_SHA256 = {
    "fb15k-237/test.txt": "e2e35e8e6113de220140b6f44dc71a5207b0fc6872d575e874aefe13259b655b",
    "fb15k-237/train.txt": "61099230e4439f90885ca9767739e31e8e32f54736fa1c35952b27997bc7c08a",
    "fb15k-237/valid.txt": "749cbe9d923bac7b9354da5614ecfed2e0220256d442c3e04a6b303db1f273d9",
    "umls/test.txt": "3d9e6e8722cfbb7b3eb8aa5b77eff3eeda1d86d3b968fe0a0b95c641e1c9c6e4",
    "umls/train.txt": "30202640f8b26be8ba2323361ec8831e9e6882396138ae5ca3bef326e7fb6ded",
    "umls/valid.txt": "4cba113f49a7ae9bd1e43f659649b03486ac66642168f67b41e434d9e133f92d",
    "wn18rr/test.txt": "0383bceaaa1096cf3c03ec021ed0048068e2355dbfc0239b292cefdac821cec5",
    "wn18rr/train.txt": "038612e783c215ee5f3ca9fbfca27b8d0739be1028fe4ee7c174aecf0b83d5df",
    "wn18rr/valid.txt": "453ce7202afa58094a04d2b1560ee2b02660f1c260b32ce6651c8ccedd1028ab",
}


@dataclass(frozen=True)
class Locations:
    """Finds files by role. A file that is named beats `root`, which beats `dataset`.

    A named training file replaces the data set too, whose other splits would not fit it.
    """

    dataset: Dataset | None
    root: Path | None
    named: dict[str, Path | None]
    long_names: bool = True

    def find(self, role: str) -> Path | None:
        """Return the file of a split, or of another role, if there is one."""
        if (path := self.named.get(role)) is not None:
            return path
        if self.root is not None:
            return self._in_root(self.root, role)
        if self.named.get("train") is not None or self.dataset is None:
            return None
        if self.dataset == "sample":
            return _in_folder(people.folder(), role)
        if role not in ("train", "val", "test"):
            return _in_folder(data_folder() / self.dataset, role)
        file = f"{_STEMS[role][0]}.txt"
        name, url = f"{self.dataset}/{file}", f"{PUBLISHED_URL}/{_PUBLISHED_FOLDERS[self.dataset]}"
        return fetch(Download(name, f"{url}/{file}", PUBLISHED_SHA256[name]))

    def negatives(self, split: str) -> Path | None:
        """Return a split's false triples. Those in `root` do not go with a file that is named."""
        role = f"{split}_negatives"
        return self.named.get(role) if self.named.get(split) else self.find(role)

    @property
    def names_a_held_out_split(self) -> bool:
        return any(self.named.get(split) for split in ("val", "test"))

    def false_triples(self) -> list[Path]:
        """Return the files in `root`, such as valid_negatives.txt, whose triples are no facts."""
        files = _listed(self.root) if self.root else []
        taken = self._taken()
        return [x for stem, x in files if _FALSE_TRIPLES.search(stem) and x.resolve() not in taken]

    def missing(self, role: str) -> str:
        """Say that a split is missing, and where it could go."""
        option = f"--data.{role}_file"
        if (path := self.named.get(role)) is not None:
            return f"{option} {path} is not a file; check the path."
        if self.root is None:
            return f"There are no {role} triples. Give --data.root, or {option}."
        if not self.root.is_dir():
            return f"No {role} triples are held out of {self.root}. Give {option}."
        others = ", ".join(path.name for _, path in _listed(self.root)[:5]) or "no other table"
        return (
            f"{self.root} has no {_STEMS[role][0]}.txt, .tsv, .csv, .nt or .ttl. Add one, or give "
            f"{option}. It has {others}."
        )

    def _in_root(self, root: Path, role: str) -> Path | None:
        require(root.exists(), f"--data.root {root} does not exist; check the path.")
        if not root.is_dir():
            return root if role == "train" else None
        found = self._split_in(root, role)
        if found is None and role == "train":  # a folder's only file of triples needs no name
            stems = {*_STEMS["names"], *_STEMS["mentions"], "readme", "license", "licence"}
            taken = self._taken() | {path.resolve() for path in self.false_triples()}
            others = [
                x for stem, x in _listed(root) if stem not in stems and x.resolve() not in taken
            ]
            held_out = any(self._split_in(root, split) for split in ("val", "test"))
            return others[0] if len(others) == 1 and not held_out else None
        return found

    def _split_in(self, root: Path, role: str) -> Path | None:
        found = _in_folder(root, role)
        if found is None and self.long_names and role in _LONG_STEMS:
            return _in_folder(root, role, _LONG_STEMS)
        return found

    def _taken(self) -> set[Path]:
        return {path.resolve() for path in self.named.values() if path is not None}


def _listed(folder: Path, endings: tuple[str, ...] = _TABLES + _RDF) -> list[tuple[str, Path]]:
    """Return the folder's tables and RDF files, each with its name less the ending."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [
        (path.name.lower().removesuffix(ending), path)
        for path in paths
        for ending in endings
        if path.name.lower().endswith(ending) and not path.name.startswith(".")
    ]


def _in_folder(
    folder: Path, role: str, stems: Mapping[str, tuple[str, ...]] = _STEMS
) -> Path | None:
    found = [path for stem, path in _listed(folder, _TABLES) if stem in stems[role]]
    if not found and role not in ("names", "mentions"):
        found = [path for stem, path in _listed(folder, _RDF) if stem in stems[role]]
    require(
        len(found) <= 1,
        f"{folder} has both {' and '.join(path.name for path in found)}. Remove one, or choose "
        f"with --data.{role}_file.",
    )
    return found[0] if found else None
