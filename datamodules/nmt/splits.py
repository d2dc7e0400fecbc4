"""Finding each split's files, and checking that they are parallel."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path

from leyden.datamodules.nmt import repeats
from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.nmt.datasets import Dataset, dataset_text
from leyden.datamodules.nmt.formats.pair_file import SUFFIXES, PairFile, Side, format_of
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.nmt.batches import Direction

_OTHER_NAMES = {"val": ("valid", "dev")}
_PAIR_FILE_NAMES = {"val": ("val", "valid", "validation", "dev")}
_BACK_SIDES = ("back_source", "back_target")


class Splits:
    """Files named one by one come first, then the user's folder, then the named data set.

    Args:
        langs: The languages of the parallel splits.
        dataset: The named data set.
        root: The user's folder, or one file of training pairs.
        named: For each split, a file per language; for the back-parallel sides, per direction.
        reader: Reads them.
        max_lines: For train, mono and back, the number of first lines to read.
        all_langs: Every language, among which an unpaired data set is dealt out.
        columns: In a file of pairs, the name or number of each of those languages' columns.
        undo_marks: Take subword marks and escapes out of the user's files.
    """

    def __init__(
        self,
        langs: Sequence[str],
        dataset: Dataset | None,
        root: Path | None,
        named: Mapping[str, Mapping[str, Path] | None],
        reader: TextReader,
        max_lines: Mapping[str, int] | None = None,
        all_langs: Sequence[str] | None = None,
        columns: Sequence[str] = (),
        undo_marks: bool = False,
    ) -> None:
        self.langs, self.root, self.named, self.reader = langs, root, named, reader
        self.max_lines, self.all_langs = max_lines or {}, all_langs or langs
        self.columns, self.undo_marks = tuple(columns), undo_marks
        # Scoring the user's model on a recipe's validation data would mislead.
        replaces_mono = named.get("mono") and str(dataset).endswith("-unpaired")
        self.dataset = None if root or named["train"] or replaces_mono else dataset
        self._files: dict[tuple[str, str], TextFile | None] = {}
        self._pair_files: dict[Path, PairFile] = {}

    def find(self, split: str, langs: Sequence[str] | None = None) -> dict[str, TextFile]:
        """Return a split's file for each language, or nothing if the split is absent."""
        langs = self.langs if langs is None else langs
        found = {lang: file for lang in langs if (file := self._file(split, lang))}
        if found and (missing := [lang for lang in langs if lang not in found]):
            raise UserError(
                f"{next(iter(found.values())).path} has no counterpart in {missing[0]}. "
                + self._remedy(split, missing)
                + " Or leave it out of --data.directions." * (len(self.all_langs) > 2)
            )
        return dict(zip(found, _parallel(list(found.values())), strict=True))

    def required(self, split: str, langs: Sequence[str] | None = None) -> dict[str, TextFile]:
        found = self.find(split, langs)
        if not found:
            unpaired = split == "train" and all(map(self.mono, self.langs))
            raise UserError(
                f"There is no {split} data. {self._remedy(split, langs or self.langs)}"
                + " For monolingual text alone, use nmt/auto-unsupervised.yaml." * unpaired
            )
        return found

    def mono(self, lang: str) -> TextFile | None:
        return self._file("mono", lang)

    def require_mono_or_train(self, lang: str) -> None:
        if not (self.mono(lang) or self._file("train", lang)):
            raise UserError(f"There is no text in {lang}. {self._remedy('mono', [lang])}")

    def back(self, direction: Direction) -> list[TextFile]:
        """Return a direction's stored synthetic sources, and their real targets."""
        found = []
        for side, lang in zip(_BACK_SIDES, direction, strict=True):
            option, name = f"--data.{side}_files.{direction}", f"back.{direction}.{lang}"
            path = self._named(side, str(direction)) or self._in_root([name], "back", option)
            if path is None:
                raise UserError(
                    f"--data.terms.back_parallel {direction} needs {name} in --data.root, or "
                    f"{option} FILE."
                )
            file = TextFile(path, self.reader, undo_marks=self.undo_marks)
            found.append(file.head(self.max_lines.get("back")))
        return _parallel(found)

    def training_files(self, langs: Sequence[str]) -> dict[str, tuple[Path, str | None]]:
        """Return the user's training files by role, each with the option that named it, if any."""
        roles = {f"{split}.{lang}": (split, lang) for split in ("train", "mono") for lang in langs}
        for direction in (Direction(*pair) for pair in permutations(langs, 2)):
            for side, lang in zip(_BACK_SIDES, direction, strict=True):
                roles[f"back.{direction}.{lang}"] = (side, str(direction))
        found: dict[str, tuple[Path, str | None]] = {}
        for role, (split, key) in roles.items():
            if path := self._named(split, key):
                found[role] = (path, f"--data.{split}_files")
            elif present := self._present([role]):
                found[role] = (present[0], None)
        return found

    def _file(self, split: str, lang: str) -> TextFile | None:
        if (split, lang) not in self._files:
            names = [f"{name}.{lang}" for name in (split, *_OTHER_NAMES.get(split, ()))]
            option = f"--data.{split}_files.{lang}"
            path = self._named(split, lang) or self._in_root(names, split, option)
            file = TextFile(path, self.reader, undo_marks=self.undo_marks) if path else None
            if pairs := self._pair_file(split, path):
                side = Side(
                    pairs.path, self.reader, undo_marks=self.undo_marks, pairs=pairs, lang=lang
                )
                file = side if lang in pairs.found_langs else None
            # Half of a split from a data set would be no translation of the named half.
            if self.dataset and not self.named.get(split):
                file = dataset_text(self.dataset, split, lang, self.all_langs, self.reader)
            self._files[split, lang] = file and file.head(self.max_lines.get(split))
        return self._files[split, lang]

    def _pair_file(self, split: str, own: Path | None) -> PairFile | None:
        """Return the file that holds all of a split's languages, unless one has its `own`."""
        if split == "mono":
            return None
        if own is not None:
            named = [self._named(split, lang) for lang in self.all_langs]
            found = [own] if named.count(own) > 1 and format_of(own) else []
        elif self.root is None or self.named.get(split):
            return None
        elif self.root.is_dir():
            names = _PAIR_FILE_NAMES.get(split, (split,))
            found = [
                path
                for path in sorted(self.root.iterdir())
                if path.name.lower().removesuffix(".gz") in (x + y for x in names for y in SUFFIXES)
            ]
        else:
            found = [self.root] if split == "train" else []
        require(
            len(found) < 2,
            f"{' and '.join(map(str, found))} could each be the {split} data. Remove one.",
        )
        if not found:
            return None
        pairs = PairFile(found[0], self.reader, tuple(self.all_langs), self.columns)
        return self._pair_files.setdefault(pairs.path, pairs)

    def _named(self, split: str, key: str) -> Path | None:
        path = (self.named.get(split) or {}).get(key)
        return None if path is None else Path(path).expanduser()

    def _in_root(self, names: list[str], split: str, option: str) -> Path | None:
        if self.root is not None:
            fault = "is a file" if self.root.exists() else "does not exist"
            require(
                self.root.is_dir() or (self.root.exists() and format_of(self.root)),
                f"--data.root: {self.root} {fault}; name a folder, or a file of pairs that "
                f"ends in {', '.join(SUFFIXES)}.",
            )
        found = self._present(names)
        require(
            len(found) < 2,
            f"{' and '.join(map(str, found))} could each be the {split} data. Remove one, or "
            f"choose with {option}.",
        )
        return found[0] if found else None

    def _present(self, names: list[str]) -> list[Path]:
        if self.root is None or not self.root.is_dir():
            return []
        paths = (self.root / f"{name}{gz}" for name in names for gz in ("", ".gz"))
        return [path for path in paths if path.exists() or path.is_symlink()]

    def _remedy(self, split: str, langs: Sequence[str]) -> str:
        names = " and ".join(f"{split}.{lang}" for lang in langs)
        one_by_one = f"name each file, as in --data.{split}_files.{langs[0]} FILE"
        if split != "mono":
            names += f" (or {split}.tsv, .csv, .json, .jsonl or .tmx)"
        if self.root is None or not self.root.is_dir():
            return f"Give --data.root a folder with {names}, or {one_by_one}."
        held = sorted(path.name for path in self.root.iterdir() if not path.name.startswith("."))
        return (
            f"Put {names} in {self.root} (it holds {', '.join(held[:8]) or 'nothing'}), set "
            f"--data.langs to your files' endings, or {one_by_one}."
        )


def _parallel(files: list[TextFile]) -> list[TextFile]:
    """Return files of one length, less any blank lines by which some run on at the end."""
    if not files:
        return []
    shortest = min(files, key=lambda file: file.line_count)
    count = shortest.line_count
    for file in files:
        first, second = sorted((file, shortest), key=files.index)
        require(
            file.line_count == count or _only_runs_on(file, count),
            f"{first.path} has {first.line_count:,} lines but {second.path} has "
            f"{second.line_count:,}. Line n of each must be the same sentence.",
        )
    return [file if file.line_count == count else file.head(count) for file in files]


def _only_runs_on(file: TextFile, count: int) -> bool:
    return bool((repeats.hashes(file).exact[count:] == repeats.BLANK).all())
