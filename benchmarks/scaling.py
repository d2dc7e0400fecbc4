"""Measures time and memory at 1 and 10 times the data, in one run each."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import host, rows, tables
from benchmarks.host import Host

_TIMES = (1, 10)


def measure(machine: Host, name: str) -> list[list[str]]:
    """Return a task's lines. Both sizes of input go through the smaller data's model."""
    data, recipe = rows.data(machine, name), rows.RECIPES[name]
    lines = [[recipe, stage] for stage in ("Preparing", "A training step", "Predicting")]
    with TemporaryDirectory(prefix="scratch-", dir=machine.folder) as scratch:
        for times in _TIMES:
            folder, model = Path(scratch, str(times)), Path(scratch, "1/model.ckpt")
            folder.mkdir()
            machine.run("ours.growth:write", name=name, data=data, times=times, folder=folder)
            fitted = machine.run("ours.growth:fit", recipe=recipe, folder=folder)
            predicted = machine.run("ours.growth:predict", model=model, folder=folder)
            costs = (
                (fitted["preparing"], fitted["megabytes_at_start"]),
                (1 / fitted["rates"]["steps"], fitted["megabytes"]),
                (predicted["seconds"], predicted["megabytes"]),
            )
            for line, (seconds, megabytes) in zip(lines, costs, strict=True):
                line.append(f"{tables.figure(seconds)} s, {tables.gigabytes(megabytes)}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    host.add_options(parser)
    machine = host.chosen(parser.parse_args())
    try:
        lines = [line for name in rows.RECIPES for line in measure(machine, name)]
    except host.Failed as error:
        sys.exit(str(error))
    print(tables.markdown(["Recipe", "Stage", *(f"{x} x" for x in _TIMES)], lines))


if __name__ == "__main__":
    main()
