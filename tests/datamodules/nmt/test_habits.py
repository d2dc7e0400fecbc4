"""What is learnt of the training text besides subwords, and what is dropped from it."""

from pathlib import Path
from random import Random

import leyden
from leyden.datamodules.nmt import TranslationData, habits
from leyden.datamodules.nmt.terms import Terms
from leyden.datamodules.samples import english_french
from leyden.tasks.nmt import sentences
from tests import harness
from tests.harness import run

PAIRS = english_french.generate()["train"]
NAMES = ["Marta", "Boris", "Olga", "Timur", "Irina", "Pavel"]


def protected(pairs, line, are_pairs=True):
    rules = habits.copy_rules(*zip(*pairs, strict=True), are_pairs)
    return [span.text for span in rules.protected(line)]


def write(pairs, folder="data"):
    Path(folder).mkdir()
    for lang, side in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        for split, lines in (("train", side), ("val", side[:2])):
            Path(folder, f"{split}.{lang}").write_text("\n".join(lines), encoding="utf-8")
    return folder


def test_names_are_copied_unless_the_training_text_rewrites_them():
    pairs = [(f"we see {name}", f"on voit {name}") for name in NAMES]
    pairs += [("we see London with 2 men", "on voit Londres et deux hommes")] * 2
    line = "We see Zoe in London with 2 or 77 Men"
    pairs += [("1 and 30", "1 et 30"), ("45", "45")]
    assert protected(pairs, line) == ["Zoe", "77"]


def test_between_scripts_only_what_is_copied_is_protected():
    pairs = [(f"I see {name}.", "Я вижу друга.") for name in NAMES]
    line = "I see Zoe and 77 at www.example.org."
    for are_pairs in (True, False):
        assert protected(pairs, line, are_pairs) == ["77", "www.example.org"]
    kept = [(f"I see {name}.", f"Я вижу {name}.") for name in NAMES]
    assert protected(kept, line)[0] == "Zoe"


def test_capitalised_nouns_are_no_names():
    nouns = {"Ofen": "oven", "Birne": "pear", "Hund": "dog"}
    pairs = [(f"ich sehe {ours}", f"i see {theirs}") for ours, theirs in nouns.items()]
    assert protected(pairs, "ich sehe Pflaumen") == protected(pairs, "so Pflaumen", False) == []


def test_a_model_that_was_trained_on_several_sentences_to_a_line_gets_them_whole():
    lines = [english for english, _ in PAIRS[:40]]
    assert habits.usual_sentences([*lines, "He sings. She sleeps."], "en") == 1
    assert habits.usual_sentences([*lines, *["He sings. She sleeps."] * 10], "en") == 2


def test_the_length_limit_follows_the_training_pairs():
    long = "Nous vous prions de bien vouloir répondre à cette lettre avant la fin du mois."
    given = [f"--data.root={write([('ok', long)] * 8)}", "--data.directions=from_first"]
    given += ["--trainer.max_steps=70", "--model.dropout=0", "--averaging.decay=null"]
    run("fit", *harness.SMALL_NMT, *given, "--data.vocab_size=300", "--run_dir=run").succeeded()
    assert leyden.load("run/checkpoints/last.ckpt").predict(["ok"]) == [long]


def test_copied_and_misaligned_pairs_are_dropped_and_counted():
    pairs = [*PAIRS[:1500], ("Le Monde", "Le Monde")]
    wrong = set(Random(0).sample(range(1500), 170))
    for count, line in enumerate(sorted(wrong)):
        pairs[line] = pairs[line][0], pairs[line][0] if count < 20 else PAIRS[5000 + line][1]
    settings = {"vocab_size": 1500, "clean_pairs": True, "directions": "from_first"}
    data = TranslationData(root=write(pairs), **settings)
    dropped = set(range(len(pairs))) - set(data.bitexts[0].lines.tolist())
    assert len(dropped & wrong) >= 155 and len(dropped - wrong) <= 10
    assert any("copied and" in note and "misaligned" in note for note in data.check().problems)
    clean = TranslationData(root=write(PAIRS[:1500], "clean"), **settings)
    assert len(clean.bitexts[0].lines) >= 1497


def test_a_run_without_the_parallel_term_learns_nothing_from_the_pairs():
    settings = {"root": write(PAIRS[:60]), "vocab_size": 400}
    assert "lengths/en-fr" in TranslationData(**settings).vocabs
    unpaired = TranslationData(terms=Terms(parallel="none", denoising="all"), **settings)
    assert "lengths/en-fr" not in unpaired.vocabs


def test_a_missing_full_stop_is_found_by_the_words_that_open_training_lines():
    lines = ["A man has a dog.", "Paris is big.", "Black cats nap.", "I see a Black man."] * 20
    lines += ["He likes paris and black cats.", "We like Paris in May."]
    openings = habits.openings(lines)
    assert openings == ["A man"]
    split = sentences.split_unmarked("Dogs run on grass A man takes vitamin A for it", openings)
    assert split == ["Dogs run on grass", "A man takes vitamin A for it"]
    assert sentences.split_unmarked("He said, A man runs", openings) == ["He said, A man runs"]
