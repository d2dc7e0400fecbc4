"""Finding each split's files, and checking that they are parallel."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.nmt.datasets import Dataset, dataset_file
from leyden.errors import UserError, require
from leyden.text import TextReader

_NAMES = {"train": ("train",), "val": ("val", "valid", "dev"), "test": ("test",)}


class Splits:
    """Files named one by one come first, then the user's folder, then the named data set."""

    def __init__(
        self,
        langs: Sequence[str],
        dataset: Dataset | None,
        root: Path | None,
        named: Mapping[str, Mapping[str, Path] | None],
        reader: TextReader,
    ) -> None:
        self.langs, self.root, self.named, self.reader = langs, root, named, reader
        # Scoring the user's model on a recipe's validation data would mislead.
        self.dataset = None if root or named["train"] else dataset
        self._found: dict[str, dict[str, TextFile]] = {}

    def find(self, split: str) -> dict[str, TextFile]:
        """Return a split's file for each language, or nothing if the split is absent."""
        if split not in self._found:
            paths = {lang: self._path(split, lang) for lang in self.langs}
            found = {lang: TextFile(path, self.reader) for lang, path in paths.items() if path}
            if found and (missing := [lang for lang in self.langs if lang not in found]):
                raise UserError(
                    f"{next(iter(found.values())).path} has no counterpart in {missing[0]}. "
                    + self._remedy(split, missing)
                )
            _require_parallel(list(found.values()))
            self._found[split] = found
        return self._found[split]

    def required(self, split: str) -> dict[str, TextFile]:
        found = self.find(split)
        require(found, f"There is no {split} data. {self._remedy(split, self.langs)}")
        return found

    def _path(self, split: str, lang: str) -> Path | None:
        named = self.named[split] or {}
        if lang in named:
            return Path(named[lang]).expanduser()
        if self.root is None:
            # Half of a split from a data set would be no translation of the named half.
            return dataset_file(self.dataset, split, lang) if self.dataset and not named else None
        fault = "is a file" if self.root.exists() else "does not exist"
        require(self.root.is_dir(), f"--data.root: {self.root} {fault}; name a folder.")
        candidates = [
            self.root / f"{name}.{lang}{gz}" for name in _NAMES[split] for gz in ("", ".gz")
        ]
        found = [path for path in candidates if path.exists() or path.is_symlink()]
        require(
            len(found) < 2,
            f"{' and '.join(map(str, found))} could each be the {split} data. Remove one, or "
            f"choose with --data.{split}_files.{lang}.",
        )
        return found[0] if found else None

    def _remedy(self, split: str, langs: Sequence[str]) -> str:
        names = " and ".join(f"{split}.{lang}" for lang in langs)
        one_by_one = f"name each file, as in --data.{split}_files.{langs[0]} FILE"
        if self.root is None:
            return f"Give --data.root a folder with {names}, or {one_by_one}."
        held = sorted(path.name for path in self.root.iterdir() if not path.name.startswith("."))
        return (
            f"Put {names} in {self.root} (it holds {', '.join(held[:8]) or 'nothing'}), set "
            f"--data.langs to your files' endings, or {one_by_one}."
        )


def _require_parallel(files: list[TextFile]) -> None:
    for file in files:
        require(
            file.line_count == files[0].line_count,
            f"{files[0].path} has {files[0].line_count:,} lines but {file.path} has "
            f"{file.line_count:,}. Line n of each must be the same sentence.",
        )
