"""A run without pairs: its start is scored and kept, and hopeless texts end as failed."""

import shutil
from pathlib import Path
from random import Random

import pytest

import leyden
from leyden.datamodules.folders import data_folder
from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.nmt.terms import Terms
from leyden.models.nmt.selection import SystemSelection
from leyden.tasks.nmt.batches import Direction, Route
from leyden.testing.references import made_once
from tests import harness
from tests.harness import FAULTS, run
from tests.models.pbsmt.corpora import CIPHER, chained, write_unpaired

AUTO = ["--config=nmt/auto-unsupervised.yaml", "--data.langs=en,xx", "--data.max_held_out=10"]
AUTO += ["--model.dim=16", "--model.beam_size=2", "--model.max_length_ratio=0.1"]
BRIEF = [*AUTO, "--data.rough.rounds=1", "--trainer.max_steps=4", "--trainer.val_check_interval=2"]


@pytest.fixture(scope="module")
def deciphered(isolated, tmp_path_factory):
    def make(folder):
        write_unpaired(folder / "texts", scored=("val", "test"))
        run(
            "fit", *BRIEF, *FAULTS, f"--data.root={folder}/texts", "--run_dir", folder / "run"
        ).succeeded()

    return made_once(tmp_path_factory, "deciphered", make)


def test_a_network_that_is_worse_than_its_start_is_not_handed_back(deciphered, tmp_path):
    summary = harness.summary(deciphered / "run")
    scores, lines = summary["best"]["scores"], chained(4020)[4000:]
    assert scores["val/bleu_lc"] == scores["val/pbsmt/bleu_lc"] > 70 > scores["val/neural/bleu_lc"]
    assert scores["val/pbsmt/round_trip"] > 70 > scores["val/round_trip"]
    assert (summary["verdict"], summary["best"]["protocol"]["system/xx-en"]) == ("ok", "pbsmt")
    assert "val/pbsmt" in (deciphered / "run/report.html").read_text("utf-8")
    shutil.copy(deciphered / "run/checkpoints/best.ckpt", "alone.ckpt")
    asked = ["predict", "--ckpt_path=alone.ckpt", "--model.source=xx"]
    secret = "\n".join(lines).translate(CIPHER)
    out = run(*asked, stdin=secret, env={"LEYDEN_CACHE": tmp_path / "none"}).succeeded().out
    assert sum(map(str.__eq__, out.splitlines(), lines)) >= 15
    for other in ({"system": "neural"}, {"system": "combined"}, {"n_best": 2}):
        assert leyden.load("alone.ckpt", **other).predict([secret[:20]], "xx", "en") != lines[:1]


@pytest.mark.slow
def test_it_resumes_exactly(deciphered):
    fit = ["fit", *BRIEF, *FAULTS, f"--data.root={deciphered}/texts", "--run_dir=run"]
    assert run(*fit, env={"FAULT": "crash:4:0"}).status == 1
    assert "Resuming from step 2" in run(*fit).succeeded().err
    harness.assert_same_run("run", deciphered / "run")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_two_ranks_choose_alike_and_a_plain_network_is_scored_beside_its_start(deciphered):
    texts, alone = f"--data.root={deciphered}/texts", harness.summary(deciphered / "run")["best"]
    harness.side_by_side(
        2, "fit", *BRIEF, texts, "--data.eval_batch_size=7", "--run_dir=two"
    ).succeeded()
    run("fit", *BRIEF, texts, "--model.system=neural", "--run_dir=plain").succeeded()
    two, plain = (harness.summary(x)["best"]["scores"] for x in ("two", "plain"))
    for name in ("val/pbsmt/bleu_lc", "val/pbsmt/round_trip"):
        assert two[name] == plain[name] == alone["scores"][name]
    assert two["val/bleu"] > 70 > plain["val/bleu"] == plain["val/neural/bleu"]


def shuffled(lines):
    return [" ".join(Random(n).sample(x.split(), len(x.split()))) for n, x in enumerate(lines)]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (list, "look promising"),
        (shuffled, "words of the xx text seem to be in random order"),
        (lambda lines: lines[:100], "has only 95 lines"),
        (lambda lines: [x.replace(" ", "") for x in lines], "spaces between their words"),
    ],
)
def test_texts_are_judged_without_any_pairs(change, said):
    write_unpaired("texts", change)
    terms = Terms(parallel=None, warm_start="all")
    data = TranslationData(root=Path("texts"), langs="en,xx", terms=terms)
    assert said in str(*data.prospects()) and bool(data.failure()) == (change is not list)


@pytest.mark.slow
def test_unrelated_texts_fail_early_with_the_cause_and_no_parallel_text():
    write_unpaired("texts", lambda lines: chained(len(lines), seed=1))
    assert "Note: No lexicon was found" in run("check", *AUTO, "--data.root=texts").succeeded().out
    log = run("fit", *AUTO, "--data.root=texts", "--run_dir=run").succeeded().err
    assert log.index("No lexicon was found") < log.index("Run folder")
    summary = harness.summary("run")
    assert (summary["verdict"], summary["step"]) == ("failed", 20)
    assert "about different things" in summary["reason"]


@pytest.mark.slow
def test_a_dictionary_is_used_recorded_and_refused_where_nothing_reads_it(deciphered):
    Path("words.csv").write_text(f"xx,en\n{chained(1)[0].split()[1].translate(CIPHER)},zebra\n")
    given = [f"--data.root={deciphered}/texts", "--data.lexicon_file=words.csv"]
    run("check", *BRIEF, *given).refused("words.csv has no pair")
    word = chained(1)[0].split()[1]
    Path("words.csv").write_text(f"{word.translate(CIPHER)},{word}\n", encoding="utf-8")
    assert "gives 1 pairs" in run("fit", *BRIEF, *given, "--run_dir=run").succeeded().err
    assert "lexicon" in harness.summary("run")["checksums"]
    run("check", *harness.TINY_NMT, given[1]).refused("--data.lexicon_file is read only for")


@pytest.mark.parametrize(
    ("right", "winner"),
    [
        ({"pbsmt": 0, "neural": 0, "combined": 0}, "pbsmt"),
        ({"pbsmt": 5, "neural": 4, "combined": 6}, "combined"),
    ],
)
def test_round_trips_choose_the_system_though_parallel_text_says_otherwise(right, winner):
    selection, lines, way = SystemSelection(None), chained(10), Direction("xx", "en")
    for system, count in right.items():
        outputs = lines[:count] + ["wrong"] * (10 - count)
        for first in ("neural", "pbsmt"):
            route = Route("en", "xx", "en")
            selection.add(route, (first, system), [*range(10)], lines, [""] * 10, outputs)
        selection.add(
            way, [system], [*range(10)], lines, lines, lines if system == "neural" else outputs
        )
    assert selection.scores()[way]["neural/bleu"] == pytest.approx(100)
    assert selection.winners() == {way: winner}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("english", "is_hopeless"), [("bible-unpaired/mono.en", False), ("multi30k/train.en.gz", True)]
)
def test_spanish_verses_suit_english_verses_and_not_captions(english, is_hopeless):
    paths = {"en": data_folder() / english, "es": data_folder() / "bible-unpaired/mono.es"}
    if not all(path.exists() for path in paths.values()):
        pytest.skip(f"The texts are not in {data_folder()}; set LEYDEN_DATA")
    terms = Terms(parallel=None, warm_start="all")
    data = TranslationData(mono_files=paths, langs="en,es", terms=terms)
    assert bool(data.failure()) == is_hopeless
