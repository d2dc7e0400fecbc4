"""Learning from the training text what a checkpoint keeps as `vocabs`."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt import habits, masks
from leyden.datamodules.nmt.corpus import cache_name
from leyden.datamodules.nmt.sources import Sources
from leyden.errors import require
from leyden.io import checkpoint
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.spans import CopyRules
from leyden.tasks.nmt.subwords import Algorithm, Subwords, normalise

log = logging.getLogger(__name__)
_FEW_LINES = 5000
_LINES_FOR_HABITS, _LINES_TO_GROW = 50_000, 20_000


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

    def grown(self, vocabs: dict[str, str], protect: bool) -> dict[str, str]:
        """Return a checkpoint's `vocabs`, with any new language and the habits of the new text."""
        from leyden.datamodules.nmt import growth  # protobuf is slow to import

        subwords = Subwords(vocabs["subwords"])
        langs = [lang for lang in self.sources.plan.langs if self.sources.written_in(lang)]
        if added := [lang for lang in langs if lang not in subwords.langs]:
            new, known = (
                [line for lang in some for line in self.sample(lang, _LINES_TO_GROW)]
                for some in (added, [lang for lang in langs if lang not in added])
            )
            old, most = subwords, len(added) * len(subwords) // len(subwords.langs)
            subwords = growth.grown(old, added, new, known, min(most, len(new) // 2))
            more = f"{len(subwords) - len(old) - len(added):,}"
            log.info("The vocabulary gains %s, and %s subwords.", " and ".join(added), more)
            vocabs = vocabs | {"subwords": subwords.serialised}
            for name in (name for name in vocabs if name.startswith("mask/")):
                vocabs[name] = " ".join(str(int(x) + len(added)) for x in vocabs[name].split())
        protect = protect and "copy_length" not in vocabs
        found = self.habits(subwords, protect)
        for name in (name for name in found if name.startswith("copied/") and name in vocabs):
            before, now = (CopyRules.parse(each[name]) for each in (vocabs, found))
            found[name] = replace(now, translated=now.translated | before.translated).stored()
        return {k: x for k, x in vocabs.items() if protect or not k.startswith("copied/")} | found

    def copying(self, length: int | None) -> dict[str, str]:
        """Return the entries of `vocabs` that `RareWordPlaceholders` reads."""
        if length is None:
            return {}
        langs = self.sources.plan.langs
        capitalising = [x for x in langs if habits.capitalises_nouns(self.sample(x, _FEW_LINES))]
        return {"copy_length": str(length), "capitalising": " ".join(capitalising)}

    def sample(self, lang: str, most: int) -> list[str]:
        """Return normalised lines from each of a language's training texts."""
        texts = self.sources.written_in(lang)
        return [normalise(line) for x in texts for line in x.file.select(x.sample(most))]

    def habits(self, subwords: Subwords, protect: bool) -> dict[str, str]:
        """Return the entries of `vocabs` by which lines are split, protected and limited."""

        # A run without the parallel term may learn nothing from the pairs in train.L.
        paired = sorted({lang for direction in self.sources.parallel for lang in direction})

        def learn(folder: Path) -> None:
            found = json.dumps(self._habits(subwords, protect, paired), ensure_ascii=False)
            (folder / "habits.json").write_text(found, encoding="utf-8")

        texts = {role: text.identity for role, text in self.sources.by_role().items()}
        name = cache_name("line-habits", texts, paired, self.lines, subwords.serialised, protect)
        return dict(json.loads((cached(name, learn) / "habits.json").read_text("utf-8")))

    def _habits(self, subwords: Subwords, protect: bool, paired: list[str]) -> dict[str, str]:
        most, train = min(self.lines, _LINES_FOR_HABITS), self.sources.train
        texts = {lang: x for lang in self.sources.plan.langs if (x := self.sample(lang, most))}
        found = {
            f"sentences/{lang}": str(habits.usual_sentences(lines[:: len(lines) // 2000 + 1], lang))
            for lang, lines in texts.items()
        }
        found |= {f"openings/{lang}": ",".join(habits.openings(x)) for lang, x in texts.items()}
        for way in (Direction(*pair) for pair in permutations(texts, 2)):
            sides = [texts[lang] for lang in way]
            if are_pairs := {*way} <= {*paired}:  # they come first in a sample
                sides = [side[: len(train[way.source].sample(most))] for side in sides]
                found[f"lengths/{way}"] = habits.length_limits(*map(subwords.encode, sides))
            if protect:
                rules = habits.copy_rules(sides[0], sides[1], are_pairs)
                found[f"copied/{way}"] = rules.stored()
        return found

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
