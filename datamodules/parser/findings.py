"""What `check` and the start of a run say of a treebank."""

from collections.abc import Mapping

from leyden.datamodules.parser.treebank import Treebank
from leyden.tasks.parser.columns import NAMES
from leyden.tasks.parser.conllu import BLANK, DEPREL, FORM, LEMMA
from leyden.tasks.parser.lexicons import Lexicons, normalised


def row(split: str, treebank: Treebank, lexicons: Lexicons) -> dict[str, str | int]:
    forms = [form for sentence in treebank.sentences for form in sentence.column(FORM)]
    known = sum(normalised(form, lexicons.folds_quotes) in lexicons.words for form in forms)
    return {
        "split": split,
        "sentences": len(treebank.sentences),
        "words": len(forms),
        "longest": max(map(len, treebank.sentences)),
        "non-projective": len(treebank.nonprojective),
        "known words": f"{known / len(forms):.1%}",
    }


def by_sentence(
    treebank: Treebank, faults: Mapping[int, str], fate: str, most: int | None
) -> list[str]:
    """Return a line for each of the first faulty sentences, and one that counts the rest."""
    listed = list(faults.items())[:most]
    notes = [f"{treebank.sentences[number].where} has {fault}; {fate}." for number, fault in listed]
    if rest := len(faults) - len(listed):
        notes.append(f"So it is with {rest:,} more in {treebank.name}; `check` lists them all.")
    return notes


def unknown_labels(treebank: Treebank, lexicons: Lexicons) -> list[str]:
    known = {label.partition(":")[0] for label in lexicons.labels}
    found = {
        x.partition(":")[0] for sentence in treebank.sentences for x in sentence.column(DEPREL)
    }
    if unknown := sorted(found - known - {BLANK}):
        return [f"{treebank.name} has labels that training lacks: {', '.join(unknown[:10])}."]
    return []


def missing(treebank: Treebank, is_scored: bool) -> str | None:
    """Count the gaps in the columns that the treebank uses, less any that scoring counts."""
    counts = {
        x: n - treebank.scored_blanks[x] if is_scored else n for x, n in treebank.missing.items()
    }
    gaps = [f"{NAMES[x]} for {n:,}" for x, n in counts.items() if 0 < n < treebank.words]
    return f"{', '.join(gaps)} of {treebank.words:,} words" if gaps else None


def scored_blanks(treebank: Treebank) -> str:
    """Say how `udeval` counts the lemmas and XPOS that tagged words lack."""
    return "; ".join(
        f"{NAMES[x]} of {n:,} words, which "
        + ("any answer matches" if x == LEMMA else "only _ matches")
        for x, n in sorted(treebank.scored_blanks.items())
    )


def overlap(split: str, treebank: Treebank, other: Treebank, name: str) -> str | None:
    seen = set(other.texts)
    count, total = sum(text in seen for text in treebank.texts), len(treebank.sentences)
    return f"{count:,} of {total:,} {split} sentences are also in {name}" if count else None
