"""Monolingual and back-parallel text, and the batches of each loss term."""

import gzip
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.folders import data_folder
from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.nmt.batching import TermBatches
from leyden.datamodules.nmt.terms import Terms
from leyden.datamodules.nmt.warm_start import PBSMTSettings
from leyden.errors import UserError
from leyden.io.text import TextReader
from leyden.tasks.nmt.batches import BackTranslationBatch
from leyden.tasks.nmt.subwords import END, normalise
from tests import harness
from tests.harness import run
from tests.models.nmt.workbench import write_texts

UNSUPERVISED = "--config=nmt/multi30k-unsupervised.yaml"


def data_of(terms, **settings):
    settings = {"root": write_texts(), "vocab_size": 400, "batch_tokens": 150, **settings}
    return TranslationData(protect=False, terms=Terms(**{"parallel": None, **terms}), **settings)


def decoded(data, rows):
    return [data.subwords.decode(row[: row.index(END)]) for row in rows.tolist()]


def an_epoch(data, term, side="target", direction=0):
    """Return the text of one pass over a stream."""
    batches, stream = data.train_batches(0), data.streams.by_term[term][direction]
    found = [batches[i][term][direction] for i in range(len(getattr(stream, "bitext", stream)))]
    every = (each.pairs if isinstance(each, BackTranslationBatch) else each for each in found)
    return [line for pairs in every for line in decoded(data, getattr(pairs, side))]


def lines(path):
    return list(map(normalise, TextReader().lines(Path(path))))


@pytest.mark.parametrize(
    ("term", "direction", "source", "target"),
    [
        ("denoising", "fr", "mono.fr", "mono.fr"),
        ("back_parallel", "en-fr", "back.en-fr.en", "back.en-fr.fr"),
        ("back_translation", "en-fr-en", "mono.en", "mono.en"),
        ("back_translation", "fr-xx-en", "train.fr", "train.en"),
        ("autoencoding", "en-fr-fr", "train.en", "train.fr"),
    ],
)
def test_a_term_visits_each_line_of_its_files_once_an_epoch(term, direction, source, target):
    data = data_of({term: direction}, langs="en,fr,xx", directions="en-fr", routes=None)
    found = zip(an_epoch(data, term, "source"), an_epoch(data, term), strict=True)
    expected = list(zip(lines(f"texts/{source}"), lines(f"texts/{target}"), strict=True))
    held_out = data.held_out(100) if source.startswith("mono") else []
    assert sorted(found) == sorted(pair for i, pair in enumerate(expected) if i not in held_out)


def test_round_trip_lines_reach_no_term_and_not_the_rough_translator():
    terms = dict.fromkeys(("warm_start", "denoising", "back_translation"), "all")
    data = data_of(terms, val_fraction=0.2, rough=PBSMTSettings(rounds=0))
    [batch] = data.evaluation_sets("val")[2].batches
    assert (str(batch.route), len(batch.sources)) == ("en-fr-en", 20)
    rest = sorted({*lines("texts/mono.en")} - {*batch.sources})
    assert sorted(an_epoch(data, "denoising")) == sorted(an_epoch(data, "back_translation")) == rest
    assert sorted(an_epoch(data, "warm_start", direction=1)) == rest


def test_each_term_and_turn_has_its_own_order():
    data = data_of({"denoising": "all", "back_translation": "all", "discriminator": 2})
    batch = data.train_batches(0)[0]
    assert [str(x.direction) for x in batch["discriminator"]] == ["en-en", "fr-fr"] * 2
    english = [
        *batch["discriminator"][::2],
        batch["denoising"][0],
        batch["back_translation"][0].pairs,
    ]
    assert len({tuple(decoded(data, pairs.source)) for pairs in english}) == 4


@pytest.fixture(scope="module")
def on_the_fly(isolated, tmp_path_factory):
    folder = write_texts(tmp_path_factory.mktemp("texts"))
    terms = Terms(parallel=None, back_translation="en-fr-en", generate_ahead=3)
    return TranslationData(root=folder, terms=terms, vocab_size=400, batch_tokens=150)


@given(st.integers(1, 3), st.integers(0, 60))
def test_a_window_shows_the_sources_of_its_own_ranks_steps(on_the_fly, ranks, number):
    batches = TermBatches(on_the_fly.streams.by_term, 0, ranks)
    lookahead = batches[number]["back_translation"][0].lookahead
    assert (lookahead.place, len(lookahead.sources)) == (number // ranks % 3, 3)
    for place, sources in enumerate(lookahead.sources):
        [batch] = batches[number + (place - lookahead.place) * ranks]["back_translation"]
        expected = decoded(on_the_fly, batch.pairs.source)
        assert [on_the_fly.subwords.decode(ids) for ids in sources] == expected


def test_corpora_are_cut_to_their_first_lines_and_batches_to_a_number_of_sentences():
    terms = {"parallel": "en-fr", "back_parallel": "en-fr", "denoising": "fr"}
    data = data_of(terms, max_lines={"train": 7, "mono": 10, "back": 11}, batch_sentences=4)
    for term, name, count in zip(terms, ("train", "back.en-fr", "mono"), (7, 11, 10), strict=True):
        held_out = data.sources.round_trip_lines(["fr"])["fr"] if name == "mono" else []
        assert sorted(an_epoch(data, term) + held_out) == sorted(lines(f"texts/{name}.fr")[:count])
    sizes = [len(data.train_batches(0)[i]["denoising"][0].source) for i in range(3)]
    assert sorted(sizes) == [1, 4, 4]


def test_without_mono_files_the_training_pairs_serve_but_not_those_held_out():
    folder = harness.write_corpus("corpus", {"train": 60})
    data = data_of({"denoising": "all", "back_translation": "all"}, root=folder)
    held_out = data.texts("val")["en"]
    assert sorted(an_epoch(data, "denoising") + held_out) == sorted(lines("corpus/train.en"))
    assert sorted(data.evaluation_sets("val")[2].batches[0].sources) == sorted(held_out)
    assert any("train.en serves as monolingual" in note for note in data.check().problems)


def test_a_supervised_run_ignores_monolingual_files_and_says_so():
    data = data_of({"parallel": "auto"})
    assert sorted(data.checksums()) == ["train.en", "train.fr", "val.en", "val.fr"]
    assert "No loss term reads texts/mono.en." in data.check().problems


def test_monolingual_files_join_a_data_sets_pairs_but_replace_an_unpaired_one():
    named = {"root": None, "mono_files": {x: f"texts/mono.{x}" for x in ("en", "fr")}}
    terms = {"parallel": "auto", "denoising": "all"}
    assert data_of(terms, dataset="sample", **named).term_names() == ["parallel", "denoising"]
    assert data_of(terms, dataset="sample-unpaired", **named).term_names() == ["denoising"]


def test_pairs_that_serve_only_as_monolingual_text_are_pointed_out():
    data = data_of({"denoising": "all"}, root=harness.write_corpus("corpus"))
    assert any("--data.terms.parallel auto" in note for note in data.check().problems)


def test_round_trips_fall_back_on_validation_text_when_the_training_files_are_gone():
    vocabs = data_of({"back_translation": "all"}).vocabs
    data = data_of({"back_translation": "all"}, mono_files={"en": "gone.en"})
    data.vocabs = vocabs
    assert sorted(data.evaluation_sets("val")[2].batches[0].sources) == sorted(
        lines("texts/val.en")
    )


def test_a_mask_counts_its_languages_training_text():
    data = data_of({"denoising": "all"}, mask_min_count=5)
    counts = Counter(
        i for ids in data.subwords.encode(an_epoch(data, "denoising", direction=1)) for i in ids
    )
    assert {*map(int, data.vocabs["mask/fr"].split())} == {i for i in counts if counts[i] >= 5}


@pytest.mark.parametrize(
    ("terms", "settings", "message"),
    [
        ({}, {}, "no term to train"),
        ({"denoising": "de"}, {}, "'de' is not all, none or one of en, fr"),
        ({"back_translation": "en-fr"}, {}, "one of en-fr-en, fr-en-fr"),
        ({"back_parallel": "fr-en"}, {}, "needs back.fr-en.fr"),
        ({"denoising": "all"}, {"langs": "en,de", "directions": "en-de"}, "no text in de.*mono.de"),
        ({"denoising": "en"}, {"mono_files": {"fr": "texts/mono.fr"}}, "no loss term reads"),
        (
            {"back_parallel": "en-fr"},
            {"back_source_files": {"en-fr": "texts/mono.en"}},
            "100 lines",
        ),
        ({"denoising": "all"}, {"mask_files": {"fr": "texts/mono.fr"}}, "mono.fr, line 1"),
        ({"denoising": "all"}, {"mask_min_count": 10**6}, "lower it"),
        ({"denoising": "all"}, {"max_lines": {"test": 1}}, "max_lines"),
        ({"denoising": "all"}, {"vector_files": {"en": "x"}}, "one for each of en, fr"),
    ],
)
def test_data_that_cannot_work_is_refused(terms, settings, message):
    with pytest.raises(UserError, match=message):
        data_of(terms, **settings).check()


def test_a_supervised_recipe_on_monolingual_text_points_to_the_other():
    for path in write_texts().glob("train.*"):
        path.unlink()
    run("check", "--config=nmt/multi30k.yaml", "--data.root=texts").refused("unsupervised.yaml")


@pytest.mark.slow
def test_a_folder_of_monolingual_text_trains_as_the_named_data_set_does():
    command = ["fit", UNSUPERVISED, *harness.TINY_NMT[1:]]
    command += [
        "--data.max_lines.mono=200",
        "--data.rough.rounds=1",
        "--trainer.limit_val_batches=1",
    ]
    run(*command, "--data.dataset=sample-unpaired", "--run_dir=named").succeeded()
    Path("two").mkdir()
    for lang in ("en", "fr"):
        file = TranslationData(dataset="sample-unpaired").splits.mono(lang)
        text = "\ufeff" + "\r\n".join(file.lines())
        Path(f"two/mono.{lang}.gz").write_bytes(gzip.compress(text.encode()))
    run(*command, "--data.root=two", "--run_dir=own").succeeded()
    named, own = (harness.load(name, "best")["state_dict"] for name in ("named", "own"))
    assert all(named[name].equal(own[name]) for name in named)
    assert harness.summary("own")["best"]["monitor"] == "val/round_trip"
    assert "val/bleu" not in harness.summary("own")["best"]["scores"]


@pytest.mark.parametrize(
    ("dataset", "first", "half", "end"),
    [
        ("sample-unpaired", 800, 6_400, 12_000),
        pytest.param("multi30k-unpaired", 0, 14_500, 29_000, marks=pytest.mark.slow),
    ],
)
def test_no_line_reaches_training_in_both_languages(dataset, first, half, end):
    if dataset.startswith("multi30k") and not (data_folder() / "multi30k/train.fr.gz").exists():
        pytest.skip(f"Multi30k is not in {data_folder()}; set LEYDEN_DATA")
    # A caption may repeat, so follow line numbers: each line is read with its number in front.
    numbered = lambda self, path: (f"{n} {x}" for n, x in enumerate(read(self, path), 1))  # noqa: E731
    read, seen = TextReader.lines, {"en": set(), "fr": set()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEYDEN_CACHE", "cache")
        patch.setattr(
            TextReader, "lines", lambda x, p: read(x, p) if "rough" in str(p) else numbered(x, p)
        )
        terms = Terms(None, None, "all", "all", "all", discriminator=1)
        data = TranslationData(
            dataset=dataset, terms=terms, rough=PBSMTSettings(0, 300), max_held_out=9, protect=False
        )
        for term, streams in data.streams.by_term.items():
            for index, stream in enumerate(streams):
                lang = getattr(stream, "bitext", stream).direction.target
                seen[lang] |= {int(x.split()[0]) for x in an_epoch(data, term, direction=index)}
        # The vocabulary, the lexicon and the vectors learn from these.
        for text in data.sources.by_role().values():
            seen[text.lang] |= {int(x.split()[0]) for x in text.file.select(text.sample(10**6))}
    assert seen["en"] <= {*range(first + 1, half + 1)}
    assert seen["fr"] <= {*range(half + 1, end + 1)}
    assert len(seen["en"]) == len(seen["fr"]) == half - first - 9
