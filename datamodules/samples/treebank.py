"""A generated English treebank, from the words of the translation sample.

It has what makes parsing more than chunking: phrases that attach by their preposition and verb,
conjuncts, multiword tokens, and relative clauses that cross the verb.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

from leyden.datamodules.cache import cached
from leyden.datamodules.samples import lexicon
from leyden.io import files
from leyden.seeding import derive_seed

SIZES = {"train": 3000, "dev": 200, "test": 200}
_QUALITIES = lexicon.SIZES_AND_AGES + lexicon.COLOURS + lexicon.MOODS + lexicon.STATES
_BEINGS = lexicon.PEOPLE + lexicon.ANIMALS
_THIRD_SINGULAR = "Number=Sing|Person=3|Tense=Pres|VerbForm=Fin"
_PLURAL = "Number=Plur|Tense=Pres|VerbForm=Fin"
_LEMMA = re.compile(r"^(\d+\t[^\t]+\t)[^\t]+", re.MULTILINE)
_LEMMAS = {"an": "a", "n't": "not", "are": "be"}


@dataclass(eq=False)
class _Word:
    form: str
    upos: str
    xpos: str
    feats: str
    lemma: str
    head: "_Word | None" = None
    label: str = "root"


@dataclass
class _Phrase:
    top: _Word
    words: list[_Word] = field(init=False)

    def __post_init__(self) -> None:
        self.words = [self.top]

    def before(self, other: "_Phrase", label: str) -> "_Phrase":
        """Put a dependent in front."""
        other.top.head, other.top.label = self.top, label
        self.words[:0] = other.words
        return self

    def after(self, other: "_Phrase", label: str, head: _Word | None = None) -> "_Phrase":
        """Put a dependent at the end, of the top word unless another is given."""
        other.top.head, other.top.label = head or self.top, label
        self.words += other.words
        return self


def _word(form: str, upos: str, xpos: str, feats: str = "_", lemma: str = "") -> _Phrase:
    return _Phrase(_Word(form, upos, xpos, feats, lemma or _LEMMAS.get(form, form)))


def _noun_phrase(random: Random, nouns: list[lexicon.Noun], plain: bool = False) -> _Phrase:
    plural = random.random() < 0.35
    tags = ("NNS", "Number=Plur") if plural else ("NN", "Number=Sing")
    forms = random.choice(nouns).english
    phrase = _word(forms[plural], "NOUN", *tags, lemma=forms[0])
    while random.random() < 0.3:
        phrase.before(_word(random.choice(_QUALITIES).english, "ADJ", "JJ", "Degree=Pos"), "amod")
    kind = random.random()
    if kind < 0.1 and not plain:
        owner = _word(random.choice(lexicon.PEOPLE).english[0], "NOUN", "NN", "Number=Sing")
        owner.before(_word("the", "DET", "DT", "Definite=Def"), "det")
        phrase.before(owner.after(_word("'s", "PART", "POS"), "case"), "nmod:poss")
    elif kind < 0.25:
        owner = _word(random.choice(["my", "your", "our", "their"]), "PRON", "PRP$", "Poss=Yes")
        phrase.before(owner, "nmod:poss")
    elif kind < 0.45 and plural:
        phrase.before(_word(random.choice(lexicon.NUMBERS)[0], "NUM", "CD"), "nummod")
    elif kind < 0.45:
        article = "an" if phrase.words[0].form[0] in "aeiou" else "a"
        phrase.before(_word(article, "DET", "DT", "Definite=Ind"), "det")
    else:
        phrase.before(_word("the", "DET", "DT", "Definite=Def"), "det")
    if not plain and random.random() < 0.15:
        phrase.after(_with_preposition(random, "from", lexicon.PLACES), "nmod")
    return phrase


def _with_preposition(random: Random, preposition: str, nouns: list[lexicon.Noun]) -> _Phrase:
    return _noun_phrase(random, nouns, plain=True).before(_word(preposition, "ADP", "IN"), "case")


def _finite(forms: tuple[str, str], upos: str, plural: bool) -> _Phrase:
    tags = ("VBP", _PLURAL) if plural else ("VBZ", _THIRD_SINGULAR)
    return _word(forms[not plural], upos, *tags, lemma=_LEMMAS.get(forms[0], forms[0]))


def _not(random: Random) -> _Phrase:
    return _word(random.choice(["not", "n't"]), "PART", "RB", "Polarity=Neg")


def _predicate(random: Random, plural: bool) -> _Phrase:
    negated = random.random() < 0.25
    if random.random() < 0.2:
        phrase = _word(random.choice(_QUALITIES).english, "ADJ", "JJ", "Degree=Pos")
        if negated:
            phrase.before(_not(random), "advmod")
        return phrase.before(_finite(("are", "is"), "AUX", plural), "cop")
    verbs, objects = random.choice(
        [
            (lexicon.INTRANSITIVE, []),
            (lexicon.TOWARDS_BEINGS, _BEINGS),
            (lexicon.TOWARDS_THINGS, lexicon.THINGS),
        ]
    )
    forms = random.choice(verbs).english
    phrase = _finite(forms, "VERB", plural)
    if negated:
        phrase = _word(forms[0], "VERB", "VB", "VerbForm=Inf").before(_not(random), "advmod")
        phrase.before(_finite(("do", "does"), "AUX", plural), "aux")
    elif random.random() < 0.2:
        phrase.before(_word(random.choice(lexicon.ADVERBS)[0], "ADV", "RB"), "advmod")
    if objects:
        first = _noun_phrase(random, objects)
        if random.random() < 0.15:
            second = _noun_phrase(random, objects, plain=True)
            first.after(second.before(_word("and", "CCONJ", "CC"), "cc"), "conj")
        phrase.after(first, "obj")
        if random.random() < 0.25:  # one acts with a companion, but an object comes with a thing
            nouns, head = random.choice([(_BEINGS, phrase.top), (lexicon.THINGS, first.top)])
            label = "obl" if head is phrase.top else "nmod"
            phrase.after(_with_preposition(random, "with", nouns), label, head)
    if random.random() < (0.25 if objects else 0.6):
        preposition = random.choice(["in", "behind", "near"])
        phrase.after(_with_preposition(random, preposition, lexicon.PLACES), "obl")
    return phrase


def _clause(random: Random) -> _Phrase:
    subject = _noun_phrase(random, _BEINGS)
    if random.random() < 0.12:
        subject = _word(random.choice(["he", "she"]), "PRON", "PRP", "Case=Nom|Number=Sing")
    plural = subject.top.xpos == "NNS"
    phrase = _predicate(random, plural)
    is_short = len(phrase.words) == 1 and subject.top.upos == "NOUN"
    phrase.before(subject, "nsubj")
    if is_short and random.random() < 0.6:  # "A man arrives who likes dogs."
        relative = _predicate(random, plural).before(_word("who", "PRON", "WP"), "nsubj")
        phrase.after(relative, "acl:relcl", subject.top)
    return phrase


def sentence(random: Random) -> str:
    """Return a sentence in CoNLL-U, with the blank line that ends it."""
    phrase = _clause(random)
    if random.random() < 0.25:
        conjunction, second = random.choice(lexicon.CONJUNCTIONS)[0], _clause(random)
        if conjunction in ("and", "but"):
            second.before(_word(conjunction, "CCONJ", "CC"), "cc")
            phrase.after(second.before(_word(",", "PUNCT", ","), "punct"), "conj")
        else:
            phrase.after(second.before(_word(conjunction, "SCONJ", "IN"), "mark"), "advcl")
    words = phrase.after(_word(random.choice("....!?"), "PUNCT", "."), "punct").words
    words[0].form = words[0].form.capitalize()
    lines, text = [], ""
    for number, (word, following) in enumerate(zip(words, [*words[1:], None], strict=True), 1):
        joined = following is not None and "'" in following.form
        closed = following is not None and following.upos == "PUNCT"
        if joined and following is not None:
            lines.append(f"{number}-{number + 1}\t{word.form}{following.form}" + "\t_" * 8)
        head = words.index(word.head) + 1 if word.head else 0
        row = (number, word.form, word.lemma, word.upos, word.xpos, word.feats, head, word.label)
        lines.append("\t".join([*map(str, row), "_", "SpaceAfter=No" if closed else "_"]))
        text += word.form + ("" if joined or closed else " ")
    return "\n".join([f"# text = {text.rstrip()}", *lines, "", ""])


@cache
def generate(seed: int = 0) -> dict[str, list[str]]:
    """Return each split's sentences. None appears twice."""
    random = Random(seed)
    distinct: dict[str, None] = {}
    while len(distinct) < sum(SIZES.values()):
        distinct[sentence(random)] = None
    sentences = iter(distinct)
    return {split: [next(sentences) for _ in range(size)] for split, size in SIZES.items()}


def folder(lemmas: bool = True) -> Path:
    """Return a folder of train.conllu, dev.conllu and test.conllu."""

    def write(new: Path) -> None:
        for split, sentences in generate().items():
            text = "".join(sentences)
            files.write_text(new / f"{split}.conllu", text if lemmas else _LEMMA.sub(r"\1_", text))
        files.write_text(new / "README", "Generated by Leyden from a small grammar.\n")

    return cached(f"samples/treebank{'' if lemmas else '-no-lemmas'}-{_fingerprint():016x}", write)


@cache
def _fingerprint() -> int:
    return derive_seed(generate())
