"""A report stays small enough to send and to open, however much its runs have logged."""

import json
from itertools import permutations
from pathlib import Path
from random import Random

import pytest

from leyden import exhibits
from leyden.exhibits import Heatmap, Heatmaps
from tests.harness import run
from tests.leyden.reports import pages

MEGABYTE = 10**6


def write_run(path, metrics, steps, shown=(), **settings):
    best = {"step": 20, "scores": dict.fromkeys(metrics, 0.5)}
    folder, random = pages.write_run(path, best=best, **settings), Random(path)
    with (folder / "metrics.csv").open("w") as file:
        file.write(",".join(["step", *metrics]) + "\n")
        for step in range(1, steps + 1):
            file.write(",".join([str(step), *(f"{random.random():.3f}" for _ in metrics)]) + "\n")
    plain = {"step": 20, "exhibits": list(map(exhibits.to_plain, shown))}
    (folder / "exhibits.json").write_text(json.dumps(plain))
    return folder


def report(folder, most):
    assert not run("report", folder).succeeded().err
    path = Path(folder, "report.html")
    assert path.stat().st_size < most * MEGABYTE
    return pages.read(path)


def square(side):
    names = [f"name {n}" for n in range(side)]
    return Heatmap("caption", names, names, [[1] * side] * side)


def test_twenty_languages():
    ways = [f"l{a}-l{b}" for a, b in permutations(range(20), 2)]
    metrics = [f"{x}/{way}" for x in ("val/bleu", "val/chrf", "train/loss") for way in ways]
    page = report(write_run("run", metrics, 20, [Heatmaps("Attention", [square(16)] * 380)]), 2)
    attention = pages.section(page, "Attention")
    drawn = len(attention.findall(".//figure"))
    assert f"{380 - drawn} more figures are left out" in attention.text_content()
    assert len(pages.rows(pages.section(page, "Scores"))) == 1 + 380


def test_a_thousand_classes():
    metrics = [f"val/{x}/class/{n}" for x in ("recall", "precision", "f1") for n in range(1000)]
    page = report(write_run("run", metrics, 3, [Heatmaps("Confusion", [square(1000)])]), 2)
    assert "a corner of 1,000 rows" in pages.section(page, "Confusion").text_content()


@pytest.mark.slow
def test_a_million_steps():
    page = report(write_run("run", ["train/loss"], 10**6), 0.1)
    assert "1,000,000" in page.text_content()


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "metrics", "steps"), [(200, 8, 300), (8, 1000, 20)])
def test_many_runs_or_many_scores_compared(runs, metrics, steps):
    for number in range(runs):
        write_run(f"runs/{number}", [f"val/f1/{n}" for n in range(metrics)], steps, lr=number)
    assert len(pages.rows(pages.section(report("runs", 2), "Scores"))) == 1 + runs
