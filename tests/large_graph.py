"""Time and memory on graphs of up to a million entities: `python -m tests.large_graph`."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import leyden
from leyden.datamodules.kg import TripleData
from tests import harness

RELATIONS, TRIPLES_PER_ENTITY = 100, 10


def write_graph(path, entities):
    """Every entity is the head of ten triples. Tails are skewed, so that there are hubs."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        for _ in range(TRIPLES_PER_ENTITY):
            relations = random.integers(RELATIONS, size=entities).tolist()
            tails = (entities * random.random(entities) ** 3).astype(int).tolist()
            rows = enumerate(zip(relations, tails, strict=True))
            file.writelines(f"entity{h}\trelation{r}\tentity{t}\n" for h, (r, t) in rows)


def measure(folder, entities):
    """Load a graph, then train A2N for 200 steps at dimension 100 and rank 1,000 queries."""
    graph, run = folder / f"{entities}.tsv", folder / f"run{entities}"
    write_graph(graph, entities)
    start = time.process_time()
    TripleData(root=graph).training_facts()
    loading = time.process_time() - start
    settings = {
        "config": "kg/fb15k-237.yaml",
        "data.root": graph,
        "data.max_held_out": 500,
        "model.dim": 100,
        "trainer.max_steps": 200,
        "wandb.mode": "disabled",
        "run_dir": run,
    }
    subprocess.run(
        [*harness.PROGRAM, "fit", *harness.flags(settings)], check=True, stdout=sys.stderr
    )
    summary = harness.summary(run)
    assert summary["best"]["protocol"]["ranking"].startswith("1,000 queries")
    return {
        "entities": entities,
        "loading_cpu_seconds": round(loading, 1),
        "training_seconds": summary["times"]["training_seconds"],
        "ranking_seconds": summary["times"]["validation_seconds"],
        "peak_memory_mb": summary["hardware"]["peak_memory_mb"],
    }


def measure_auto(folder, entities):
    """Train kg/auto.yaml on that graph for 200 steps, then rank and answer queries."""
    run = folder / f"auto{entities}"
    settings = {
        "config": "kg/auto.yaml",
        "data.root": folder / f"{entities}.tsv",
        "data.max_held_out": 500,
        "trainer.max_steps": 200,
        "trainer.val_check_interval": 200,
        "wandb.mode": "disabled",
        "run_dir": run,
    }
    subprocess.run(
        [*harness.PROGRAM, "fit", *harness.flags(settings)], check=True, stdout=sys.stderr
    )
    summary, model = harness.summary(run), leyden.load(run / "checkpoints" / "best.ckpt")
    lines = [f"entity{number * 997 % entities}\trelation{number % 5}\t?" for number in range(100)]
    model.predict(lines[:1])  # builds the graph's indices
    start = time.perf_counter()
    model.predict(lines)
    return {
        "entities": entities,
        "training_seconds": summary["times"]["training_seconds"],
        "validation_seconds": summary["times"]["validation_seconds"],
        "answers_a_second": round(len(lines) / (time.perf_counter() - start), 1),
        "peak_memory_mb": summary["hardware"]["peak_memory_mb"],
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for size in (100_000, 1_000_000):
            print(measure(Path(scratch), size), flush=True)
            print(measure_auto(Path(scratch), size), flush=True)
