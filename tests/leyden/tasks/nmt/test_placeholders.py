from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.samples import english_french
from leyden.tasks.nmt.placeholders import RareWordPlaceholders
from leyden.tasks.nmt.subwords import Subwords
from tests import harness
from tests.harness import run


@pytest.fixture(scope="module")
def subwords():
    lines = [line for pair in english_french.generate()["train"][:2000] for line in pair]
    return Subwords.learn(lines, ["en", "fr"], 1500)


def hidden(placeholders, text):
    return list(placeholders.hide(placeholders.subwords.encode([text])[0]).texts.values())


def restored(placeholders, ids):
    source = placeholders.hide(ids)
    return placeholders.subwords.decode(placeholders.restore(source.ids, source))


def test_numbers_names_and_long_words_are_hidden(subwords):
    text = "The dog sees 37 xylophones and Cats in 東京."
    assert hidden(RareWordPlaceholders(subwords, 5), text) == ["37", "xylophones", "Cats", "東京"]
    assert hidden(RareWordPlaceholders(subwords, 50), text) == ["37", "Cats"]
    assert hidden(RareWordPlaceholders(subwords, 50, capitals_mark_names=False), text) == ["37"]
    assert hidden(RareWordPlaceholders(subwords, 2), "The dog sees a cat.") == []


@given(
    st.lists(
        st.sampled_from(
            ["the", "Zoë", "3.5", "(Qux)", "l'Xy", "7-up", "é東", "1,000", ":", "dogs'", "-"]
        )
    )
)
def test_hiding_then_restoring_changes_nothing(subwords, words):
    placeholders, text = RareWordPlaceholders(subwords, 3), " ".join(words)
    assert restored(placeholders, subwords.encode([text])[0]) == text


@given(st.text(), st.text())
def test_any_pair_keeps_its_characters_and_has_the_same_placeholders_on_both_sides(
    subwords, one, two
):
    placeholders, (source, target) = (
        RareWordPlaceholders(subwords, 2),
        subwords.encode([one, f"{two} {one}"]),
    )
    letters = restored(placeholders, source).replace(" ", "")
    assert letters == subwords.decode(source).replace(" ", "")
    sides = placeholders.in_both(source, target)
    first, second = (sorted(i for i in side if i in placeholders.ids) for side in sides)
    assert first == second == sorted(set(first))


def test_a_word_is_hidden_in_training_only_if_the_target_repeats_it(subwords):
    placeholders = RareWordPlaceholders(subwords, 3)
    pair = subwords.encode(["Zyx sees the zebra of Ulrike.", "Le zèbre d'Ulrike voit Zyx."])
    source, target = placeholders.in_both(*pair)
    assert (subwords.decode(source), subwords.decode(target)) == (
        "sees the zebra of.",
        "Le zèbre d' voit.",
    )
    order = [[i for i in side if i in placeholders.ids] for side in (source, target)]
    assert order[0] == order[1][::-1]
    assert len(order[0]) == 2


def test_a_word_is_spaced_for_its_new_place_and_a_stray_placeholder_is_dropped(subwords):
    placeholders = RareWordPlaceholders(subwords, 3)
    words = placeholders.hide(subwords.encode(["of Ulrike"])[0])
    [ulrike], stray = words.texts, next(i for i in placeholders.ids if i not in words.texts)
    before = subwords.encode(["le chat d'"])[0]
    assert (
        subwords.decode(placeholders.restore([*before, ulrike, stray], words)) == "le chat d'Ulrike"
    )
    assert subwords.decode(placeholders.restore([*before[:2], ulrike], words)) == "le chat Ulrike"


def test_a_model_learns_to_carry_words_that_it_has_never_seen():
    Path("corpus").mkdir()
    for lang, pattern in (
        ("en", "The dog {} sees {} cats."),
        ("fr", "{1} chats sont vus par {0}."),
    ):
        lines = (pattern.format(f"Q{'aeiou'[i % 5]}{'xyz'[i % 3]}", i) for i in range(300))
        Path(f"corpus/train.{lang}").write_text("\n".join(lines))
    settings = ["--data.root=corpus", "--data.copy_length=9", "--data.vocab_size=320"]
    settings += [
        "--data.directions=en-fr",
        "--model.lexical_shortcut=true",
        "--trainer.max_steps=80",
    ]
    run("fit", *harness.SMALL_NMT, *settings, "--run_dir=run").succeeded()
    found = leyden.load("run/checkpoints/best.ckpt").predict(["The dog Żółwik sees 90210 cats."])
    assert found == ["90210 chats sont vus par Żółwik."]
