"""Which files hold a split: those that are named, those in a folder, or published ones."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from leyden.datamodules.download import Download, fetch
from leyden.datamodules.samples import treebank
from leyden.errors import require

Dataset = Literal["sample", "sample-no-lemmas", "ewt"]

TREEBANK_NAME = re.compile(r"(.*)\.(conll[ux]?|conllup|cupt)(\.gz)?", re.IGNORECASE)
_PLUS = ("conllup", "cupt")
_AS_WORD = re.compile(r"(?<![a-z])(train|dev|test|val)(?:ing|id|idation)?(?![a-z])")
_IN_NAMES = {"train": "train", "val": "dev", "test": "test"}
# UD English EWT 2.16: Silveira et al. 2014 and the UD contributors, CC BY-SA 4.0.
PUBLISHED_URL = "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16"
PUBLISHED_SHA256 = {
    "train": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
    "val": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    "test": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
}


@dataclass(frozen=True)
class Locations:
    """Finds a split's files. A file that is named beats `root`, which beats `dataset`.

    A named training file replaces the data set too, whose other splits would not fit it.
    """

    dataset: Dataset | None
    root: Path | None
    named: dict[str, Path | None]

    def find(self, split: str) -> list[Path]:
        if (path := self.named[split]) is not None:
            return [path]
        if self.root is not None:
            return self._in_root(self.root, split)
        if self.named["train"] is not None or self.dataset is None:
            return []
        if self.dataset != "ewt":
            return self._in_root(treebank.folder(lemmas=self.dataset == "sample"), split)
        file = f"en_ewt-ud-{_IN_NAMES[split]}.conllu"
        url = f"{PUBLISHED_URL}/{file}"
        return [fetch(Download(f"ud-english-ewt/{file}", url, PUBLISHED_SHA256[split]))]

    def missing(self, split: str) -> str:
        """Say that a split is missing, and where it could go."""
        if self.root is None or not self.root.is_dir():
            return (
                f"There is no {split} file. Give --data.{split}_file, or a folder as --data.root."
            )
        return (
            f"{self.root} has no *{_IN_NAMES[split]}*.conllu. Add one, or give --data.{split}_file."
        )

    def unused(self) -> dict[Path, str]:
        """Return the folder's treebanks that are in no split, and why."""
        if self.root is None or not self.root.is_dir():
            return {}
        used = {path.resolve() for split in _IN_NAMES for path in self.find(split)}
        paths = _treebanks(self.root)
        reasons = {x: "its name has no train, dev or test" for x in paths if not _split_of(x)}
        reasons |= {copy: f"{x.name} is read instead" for copy, x in _plus_copies(paths).items()}
        return {path: reason for path, reason in reasons.items() if path.resolve() not in used}

    def _in_root(self, root: Path, split: str) -> list[Path]:
        require(root.exists(), f"--data.root {root} does not exist; check the path.")
        if not root.is_dir():
            return [root] if split == "train" else []
        taken = {path.resolve() for path in self.named.values() if path is not None}
        paths = [path for path in _treebanks(root) if path.resolve() not in taken]
        paths = sorted(set(paths) - set(_plus_copies(paths)))
        if len(paths) == 1 and _split_of(paths[0]) is None:  # a lone file needs no name
            return paths if split == "train" else []
        found = [path for path in paths if _split_of(path) == split]
        for path in found:
            packed = path.with_name(f"{path.name}.gz")
            require(
                packed not in found, f"{root} has both {path.name} and {packed.name}; keep one."
            )
        return found


def _treebanks(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if TREEBANK_NAME.fullmatch(path.name) and path.name[0] != "."
    )


def _plus_copies(paths: list[Path]) -> dict[Path, Path]:
    """Map each CoNLL-U Plus file to a plain one of the same name, which has the same sentences."""
    names = {path: name for path in paths if (name := TREEBANK_NAME.fullmatch(path.name))}
    plain = {name[1]: path for path, name in names.items() if name[2].lower() not in _PLUS}
    return {
        path: plain[name[1]]
        for path, name in names.items()
        if name[2].lower() in _PLUS and name[1] in plain
    }


def _split_of(path: Path) -> str | None:
    """The last whole word decides, so that `train-latest.conllu` is training data."""
    name = path.name.lower()
    words = _AS_WORD.findall(name) or [x for x in ("test", "dev", "train") if x in name]
    return words[-1].replace("dev", "val") if words else None
