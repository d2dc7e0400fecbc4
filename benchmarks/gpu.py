"""Measures each GPU recipe's training speed."""

import argparse
import sys

from benchmarks import host, tables
from benchmarks.host import Host

# Each recipe, and what its steps count.
RECIPES = {
    "nmt/multi30k-gpu.yaml": "tokens",
    "kg/fb15k-237-gpu.yaml": "queries",
    "image/cifar10-gpu.yaml": "samples",
    "parser/ewt-gpu.yaml": "words",
}
_WARM_UP, _STEPS = 30, 100


def measure(machine: Host, recipe: str, warm_up: int, steps: int, changes: dict) -> list[str]:
    unit = RECIPES[recipe]
    given = {"config": recipe, "trainer.devices": 1, **changes}
    found = machine.run("ours.fitting:speed", flags=given, warm_up=warm_up, steps=steps)
    before = found["seconds"] - steps / found["rates"]["steps"]
    rate = f"{tables.figure(found['rates'][unit])} {unit}/s"
    return [recipe, rate, f"{before:.0f} s", tables.gigabytes(found["device_megabytes"])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    host.add_options(parser)
    real = "Use each recipe's own data, and download it if need be; by default, generated data."
    parser.add_argument("--real", action="store_true", help=real)
    given = parser.parse_args()
    machine, data = host.chosen(given, gpus=True), {} if given.real else {"data.dataset": "sample"}
    if not (name := machine.run("ours.fitting:gpu")["name"]):
        print("Skipped: torch finds no CUDA device.")
        return
    lines, failures = [], []
    for recipe in RECIPES:
        try:
            lines.append(measure(machine, recipe, _WARM_UP, _STEPS, data))
        except host.Failed as error:
            failures.append(f"{recipe}: {error}")
    first = "Recipe" if given.real else "Recipe, on a generated sample with a small vocabulary"
    print(tables.markdown([first, name, "Start-up and compiling", "GPU memory"], lines))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
