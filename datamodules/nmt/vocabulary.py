"""Learning from the training text what a checkpoint keeps as `vocabs`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt import masks
from leyden.datamodules.nmt.corpus import cache_name
from leyden.datamodules.nmt.sources import Sources
from leyden.errors import require
from leyden.io import checkpoint
from leyden.tasks.nmt.subwords import Algorithm, Subwords, normalise

_FEW_LINES = 5000
# Names stay below this share of a text's words, and German's nouns do not.
_CAPITALISED_NOUNS = 0.2


class Vocabulary:
    """Reads at most `lines` lines of each training file, and none that is held out."""

    def __init__(self, sources: Sources, lines: int) -> None:
        self.sources, self.lines = sources, lines

    def learn(self, size: int, algorithm: Algorithm) -> Subwords:
        texts, langs = list(self.sources.by_role().values()), self.sources.plan.langs

        def learn(folder: Path) -> None:
            lines = []
            for text in texts:
                selected = text.file.select(text.sample(self.lines))
                require(any(map(normalise, selected)), f"{text.file.path} holds only blank lines.")
                lines += selected
            (folder / "model").write_text(Subwords.learn(lines, langs, size, algorithm).serialised)

        settings = (langs, size, algorithm, self.lines)
        name = cache_name("subwords", [text.identity for text in texts], settings)
        return Subwords((cached(name, learn) / "model").read_text())

    def of_checkpoint(self, path: Path) -> Subwords:
        vocabs = checkpoint.read(path)[checkpoint.RECORD].get("vocabs") or {}
        require("subwords" in vocabs, f"--data.vocab_from: {path} is not a translator.")
        return Subwords(vocabs["subwords"])

    def copying(self, length: int | None) -> dict[str, str]:
        """Return the entries of `vocabs` that `Placeholders` reads."""
        if length is None:
            return {}
        capitalising = []
        for lang in self.sources.plan.langs:
            texts = self.sources.written_in(lang)
            lines = (line for text in texts for line in text.file.select(text.sample(_FEW_LINES)))
            capitals = [word[0].isupper() for line in lines for word in line.split()[1:]]
            if sum(capitals) > _CAPITALISED_NOUNS * len(capitals):
                capitalising.append(lang)
        return {"copy_length": str(length), "capitalising": " ".join(capitalising)}

    def marks(self) -> dict[str, str]:
        """Return the entry of `vocabs` that has `predict` undo what was undone in training."""
        names = {name for text in self.sources.by_role().values() for name in text.file.marks}
        return {"marks": " ".join(sorted(names))} if names else {}

    def masks(
        self, subwords: Subwords, least: int | None, lists: Mapping[str, Path]
    ) -> dict[str, str]:
        """Return the entries of `vocabs` that limit what is generated in each language."""
        found = {}
        for lang in self.sources.plan.langs:
            counts = Counter[int]()
            if lang in lists:
                path = Path(lists[lang]).expanduser()
                counts = masks.count_listed(path, self.sources.splits.reader, subwords)
            elif least is not None and (texts := self.sources.written_in(lang)):
                for text in texts:
                    counts += masks.count_text(text.file.select(text.sample(self.lines)), subwords)
            else:
                continue
            found[f"mask/{lang}"] = masks.serialised(counts, least or 1, lang)
        return found
