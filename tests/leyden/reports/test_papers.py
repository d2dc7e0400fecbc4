"""Tables, paired tests and the page of differences, from made-up runs with recorded tests."""

import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from leyden.io import recorded_test
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.run_folder import RunFolder
from leyden.statistics import formulas
from leyden.statistics.items import Example, Items, Statistics, ratio
from leyden.statistics.tally import Tally
from tests.harness import run
from tests.leyden.reports import pages
from tests.leyden.reports.pages import rows, section, write_run

EASE = np.random.default_rng(0).random(400)
ODD = "=my_run & 100% #1 {a}^$~"


def record(folder, statistics, data="<i>item", settings=None):
    size = len(next(iter(statistics.values())).values)
    examples = [Example(f"{data} {n}", "yes", f"{Path(folder).name} on {n}") for n in range(size)]
    items = Items("things", examples, statistics)
    scores = {f"test/{name}": formulas.score(each) for name, each in statistics.items()}
    tally = Tally.of(items, scores)
    about = {"things": tally.checksum}, settings or {}, scores | tally.intervals()
    outcome = recorded_test.Outcome(30, "", *about, {"decoding": "greedy_search, 5%"})
    recorded_test.write(RunFolder(Path(folder)), outcome, [(items, tally)])


def write_tested(folder, skill, seed=0, lr=0.1, **options):
    right = EASE + np.random.default_rng([seed, int(100 * lr)]).normal(0, 0.1, len(EASE)) < skill
    statistics = {"top1": ratio(right), "top5": ratio(EASE < 0.9)}
    record(write_run(folder, seed=seed, lr=lr), statistics, **options)
    return right


@pytest.fixture
def scores():
    """Three seeds each of a baseline, of a better system and of an equal one."""
    systems = {"base": (0.6, 0.1), ODD: (0.75, 0.2), "equal": (0.6, 0.3)}
    return {
        name: [write_tested(f"{name}/seed-{n}", skill, n, lr).mean() for n in range(3)]
        for name, (skill, lr) in systems.items()
    }


def table(name, *folders):
    for _ in range(2):  # the second replaces the first
        run("report", *folders, "--output", name).succeeded()
    return Path(name).read_text()


def test_a_row_for_each_configuration_with_mean_spread_and_significance(scores):
    shown = MarkdownIt().enable("table").render(table("t.md", *scores))
    page = pages.lxml.html.fromstring(shown)
    spreads = [f"{np.mean(x):.4f}{{}} ± {np.std(x, ddof=1):.4f}" for x in scores.values()]
    assert [row[:4] for row in rows(page)] == [
        ["configuration", "runs", "seeds", "test/top1"],
        ["model.lr=0.1", "base", "3", spreads[0].format("")],
        ["model.lr=0.2", ODD, "3", spreads[1].format("*")],
        ["model.lr=0.3", "equal", "3", spreads[2].format("")],
    ]
    caption = page.xpath("//p")[0].text_content()
    for words in ("400 things", "items and seeds", "Holm's correction for 4", "greedy_search, 5%"):
        assert words in caption
    assert "Holm's correction for 2" in table("t.md", *scores, "--metrics=top1")
    run("report", *scores, "--metrics=top", "--output=t.md").refused("no run has test/top.")


def test_a_spreadsheet_gets_every_number_and_no_formula(scores):
    base, odd, equal = csv.DictReader(table("t.csv", *scores).splitlines())
    assert (odd["runs"], base["test/top1/p"]) == (f"'{ODD}", "")
    gain = np.mean(scores[ODD]) - np.mean(scores["base"])
    assert float(odd["test/top1/difference"]) == pytest.approx(gain)
    assert float(odd["test/top1/p_holm"]) == pytest.approx(4 * float(odd["test/top1/p"]))
    assert (odd["test/top1/significant"], equal["test/top1/significant"]) == ("*", "")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles_and_shrinks_to_the_page_if_it_can(scores, packages):
    lone = "lone\x1b--[x] λ=0.1, " + "wide " * 20
    write_tested(lone, 0.5, lr=0.4)
    write_run("untested", lr=0.5)
    table("t.tex", *scores, lone, "untested")
    body = r"\begin{document}\input{t}\end{document}"
    Path("paper.tex").write_text(rf"\documentclass{{article}}\usepackage{{{packages}}}{body}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-800:]
    assert (b"Overfull" in done.stdout) == (packages == "booktabs")


def test_latex_keeps_names_as_text_and_nothing_but_the_table_is_replaced(scores):
    text = table("t.tex", *scores)
    assert r"=my\_run \& 100\% \#1 \{a\}\textasciicircum{}\$\textasciitilde{} & 3 &" in text
    assert r"greedy\_search, 5\%.}" in text and r"{*} $\pm$" in text
    Path("t.tex").write_text(text + "My own words.\n")
    run("report", *scores, "--output=t.tex").refused("t.tex exists")


def test_two_folders_give_the_second_less_the_first(scores):
    found = json.loads(table("c.json", ODD, "base"))
    assert found["test/top5"] == {"difference": 0, "low": 0, "high": 0, "p": 1, "p_holm": 1}
    top1 = found["test/top1"]
    assert top1["difference"] == pytest.approx(np.mean(scores["base"]) - np.mean(scores[ODD]))
    assert top1["low"] < top1["difference"] < top1["high"] < 0 and top1["p"] < 0.01
    for same in ("base", "base/seed-0"):
        assert json.loads(table("c.json", same, same))["test/top1"]["p"] == 1
    assert json.loads(table("c.json", "base/seed-0", "base/seed-1"))["test/top1"]["difference"]
    run("report", ".", "base", "--output=c.json").refused("several configurations")


def test_runs_on_other_data_are_refused_and_those_without_a_test_are_named():
    write_tested("a", 0.6)
    write_tested("b", 0.6, lr=0.2, data="other")
    for name in ("c.json", "t.tex"):
        run("report", "a", "b", "--output", name).refused("a and b were tested on different data")
        assert not Path(name).exists()
    run("report", "a", "b").succeeded()
    page = pages.read("report.html")
    assert "different data" in section(page, "Test scores").text_content()
    assert "Differences" not in pages.titles(page)
    write_run("c", lr=0.3)
    run("report", "a", "c", "--output=c.json").refused("c has no test scores")
    assert "c is left out" in run("report", "a", "c", "--output=t.md").succeeded().err


def test_a_change_of_code_alone_gets_a_row_and_a_lost_seed_is_in_the_caption():
    for name, skill in (("before", 0.6), ("after", 0.8)):
        for seed in (1, 2):
            write_tested(f"{name}/seed-{seed}", skill, seed)
    write_run("after/seed-3", seed=3, status="failed")
    write_run("untested", lr=0.2)
    for seed in (1, 2):  # a shell loop's runs differ in their results
        Path(f"after/seed-{seed}/metrics.csv").write_text("step,train/loss\n30,0.5\n")
    shown = table("t.md", "untested", "before", "after")
    assert [line.split(" | ")[2] for line in shown.splitlines()[2:4]] == ["2", "2"]
    assert "\\* ±" in shown and "unfinished or untested: 2." in shown
    for name in ("before", "after"):  # and experiments in their folders, whatever their seeds
        ExperimentFolder(Path(name)).add([])
    rows = csv.DictReader(table("t.csv", "before/seed-1", "after/seed-2").splitlines())
    assert [row["runs"] for row in rows] == ["before", "after"]


@pytest.mark.parametrize(
    ("old", "new", "seeds"),
    [
        ("old/s", "new/s", ["2", "3"]),
        ("runs/a", "runs/b", ["1"] * 5),  # nothing says which version b3 is of
    ],
)
def test_a_seed_that_only_the_new_code_ran_is_not_counted_with_the_old(old, new, seeds):
    for seed in (1, 2):
        write_tested(f"{old}{seed}", 0.6, seed)
    for seed in (1, 2, 3):
        write_tested(f"{new}{seed}", 0.8, seed)
        Path(f"{new}{seed}/metrics.csv").write_text("step,train/loss\n30,0.5\n")
    folders = dict.fromkeys(x.partition("/")[0] for x in (old, new))
    assert [x["seeds"] for x in csv.DictReader(table("t.csv", *folders).splitlines())] == seeds


def test_the_caption_names_what_has_no_test_and_leaves_out_results_by_class():
    write_tested("a", 0.6)
    write_tested("b", 0.7, lr=0.2)
    for name in "ab":
        path = Path(name, "test_record/scores.json")
        saved = json.loads(path.read_text())
        saved["scores"]["test/loss"] = 1.0
        saved["protocol"] |= {"recognised": "cat 1 of 2", "beam": name}
        path.write_text(json.dumps(saved))
    shown = table("t.md", "a", "b", "--metrics=top1,loss,test/top1")
    assert shown.count("test/top1") == 1 and "No paired test: test/loss." in shown
    assert "beam is not the same for every run: a / b." in shown and "cat" not in shown
    run("report", "a", "b", "--metrics=val/top1").refused("compared on test/top1")
    assert "t.pdf gets HTML" in run("report", "a", "b", "--output=t.pdf").succeeded().err


def test_a_table_says_that_validation_scores_are_of_different_data():
    for name in "ab":
        path = write_run(name) / "summary.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"checksums": {"val": name}}))
    said = run("report", "a", "b", "--output=t.md").succeeded().err
    assert all("validated on different data" in x for x in (said, Path("t.md").read_text()))


def test_settings_that_a_test_was_given_set_its_run_apart():
    write_tested("a", 0.6)
    write_tested("b", 0.6, seed=1, settings={"model.dim": 4})
    names = [row["configuration"] for row in csv.DictReader(table("t.csv", "a", "b").splitlines())]
    assert names == ["model.dim=8", "model.dim=4"]


@pytest.mark.parametrize("name", ["scores.json", "statistics.npz", "predictions.jsonl"])
def test_a_damaged_record_is_named(name):
    write_tested("a", 0.6)
    write_tested("b", 0.7, lr=0.2)
    Path("b/test_record", name).write_text("[]")
    run("report", "a", "b").succeeded()
    assert f"{name} is missing or damaged" in pages.read("report.html").text_content()


def test_the_page_shows_the_differences_and_the_items_that_make_them():
    first, second = write_tested("a", 0.6), write_tested("b", 0.7, lr=0.2)
    run("report", "a", "b").succeeded()
    page = pages.read("report.html")
    _, top1, top5 = rows(section(page, "Differences"))
    assert top1[:3] == ["b", "test/top1", f"{second.mean() - first.mean():+.4f}"]
    assert (top1[-1], top5[-1]) == ("yes", "no")
    _, *shown = rows(section(page, "Where b differs most from a"))
    numbers = [int(row[0].removeprefix("<i>item ")) for row in shown]
    assert [row[2:4] for row in shown] == [[f"a on {n}", f"b on {n}"] for n in numbers]
    assert [(first[n], second[n]) for n in numbers] == [(0, 1)] * 5 + [(1, 0)] * 5


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.exhaustive
def test_forty_thousand_items_are_compared_in_seconds_without_torch():
    random = np.random.default_rng(0)
    for lr, name in enumerate("ab"):
        counts = random.integers(1, 9, (40_000, 1, 24))
        widths = {"bleu": 10, "bleu_lc": 10, "chrf": 18, "chrf++": 24}
        record(
            write_run(name, lr=lr),
            {x: Statistics(x[:4], counts[..., :width]) for x, width in widths.items()},
        )
    code = "from leyden.cli import main; import sys; main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "report", "a", "b", "--output"]
    began = time.perf_counter()
    subprocess.run([*command, "c.html"], check=True)
    assert time.perf_counter() - began < 10
    assert len(rows(section(pages.read("c.html"), "Differences"))) == 5
