"""Made-up run folders, and reading a page back with a parser that is not ours."""

import json
from pathlib import Path

import lxml.html
import yaml


def write_run(path, score=0.5, seed=0, lr=0.1, status="finished", losses=(3, 2, 1), **summary):
    path = Path(path)
    path.mkdir(parents=True)
    config = {
        "seed_everything": seed,
        "model": {"class_path": "mine.Model", "init_args": {"lr": lr, "dim": 8}},
        "wandb": {"name": path.name},
    }
    (path / "config.yaml").write_text(yaml.safe_dump(config))
    rows = [f"{10 * n},{loss}\n" for n, loss in enumerate(losses, 1)]
    (path / "metrics.csv").write_text("step,train/loss\n" + "".join(rows))
    best = {"monitor": "val/top1", "score": score, "step": 20, "scores": {"val/top1": score}}
    best["protocol"] = {"decoding": summary.pop("decoding", "greedy")}
    if "baseline" in summary:
        best["scores"]["val/baseline/top1"] = baseline = summary.pop("baseline")
        with (path / "metrics.csv").open("w") as file:
            file.write(
                f"step,val/top1,val/baseline/top1\n10,0.1,{baseline}\n20,{score},{baseline}\n"
            )
    contents = {"format_version": 1, "status": status, "step": 30, "best": best, **summary}
    (path / "summary.json").write_text(json.dumps(contents))
    return path


def read(path):
    return lxml.html.fromstring(Path(path).read_bytes())


def titles(page):
    return page.xpath("//h2/text()")


def section(page, title):
    (found,) = page.xpath("//section[h2/text()=$title]", title=title)
    return found


def rows(element):
    return [[cell.text_content() for cell in row] for row in element.iter("tr")]


def chart(page, title):
    (found,) = page.xpath("//figure[figcaption/text()=$title]", title=title)
    return found


def values(figure, shape):
    """Read a shape's heights off a chart as a person would, by its axis labels."""
    ticks = figure.xpath(".//text[@text-anchor='end']")
    (low, bottom), (high, top) = (
        (float(x.text), float(x.get("y")) - 4) for x in (ticks[0], ticks[-1])
    )
    heights = [float(point.split(",")[1]) for point in shape.get("points").split()]
    return [low + (y - bottom) / (top - bottom) * (high - low) for y in heights]
