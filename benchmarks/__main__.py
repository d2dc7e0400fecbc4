"""Measures Leyden beside its peers, prints a table, and writes the ratios."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import host, tables
from benchmarks.comparison import Comparison, Side
from benchmarks.rows import ROWS

_HEADER = ("Row", "Against", "Unit", "Leyden", "Peer", "Ratio", "Processor", "Target", "Notes")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help=f"Any of {', '.join(ROWS)}; by default all.")
    add("--runs", type=host.count, default=3, help="Runs of each side, of which the median counts.")
    add("--output", type=Path, default=Path("runs/bench.json"), help="Other rows there are kept.")
    short = "Train the parsing peers for so many passes alone, to time them sooner."
    add("--peer-passes", type=host.count, help=short)
    host.add_options(parser)
    given = parser.parse_args(argv)
    if unknown := [name for name in given.rows if name not in ROWS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(ROWS)}.")
    try:
        ratios = _earlier(given.output)
    except (OSError, ValueError):
        parser.error(f"{given.output} holds something other than ratios; choose another --output.")

    machine = replace(host.chosen(given), peer_passes=given.peer_passes)
    processor = machine.run("ours.processor:describe")
    lines, failures = [], []
    for name in dict.fromkeys(given.rows or ROWS):
        print(f"Measuring {name}", file=sys.stderr)
        try:
            comparisons = ROWS[name].measure(machine, given.runs)
            ratios[name] = round(min(each.ratio for each in comparisons), 3)
            lines += [_line(name, each, processor) for each in comparisons]
        except host.Failed as error:
            print(error, file=sys.stderr)
            ratios.pop(name, None)  # an old figure must not pass for a new one
            failures.append(name)
        given.output.parent.mkdir(parents=True, exist_ok=True)
        given.output.write_text(json.dumps(ratios, indent=2) + "\n")
    print(tables.markdown(_HEADER, lines))
    print(f"\nMedians of {given.runs} runs on {given.threads} threads, with range and peak memory.")
    if failures:
        print(f"Not measured: {', '.join(failures)}.", file=sys.stderr)
    return 1 if failures else 0


def _earlier(path: Path) -> dict[str, float]:
    found = json.loads(path.read_text()) if path.exists() else {}
    if not isinstance(found, dict) or not found.keys() <= ROWS.keys():
        raise ValueError(path)
    return found


def _line(name: str, found: Comparison, processor: host.Result) -> list[str]:
    target = (processor["bf16"] and ROWS[name].with_bf16) or ROWS[name].target
    ratio = f"{'over ' * found.peer.capped}{found.ratio:.3g}"
    verdict = f"{target:g}, {'met' if found.ratio >= target else 'not met'}"
    sides = _side(found.ours), _side(found.peer)
    return [name, found.against, found.unit, *sides, ratio, processor["name"], verdict, found.note]


def _side(side: Side) -> str:
    return f"{tables.figure(side.value)} ({side.spread:.0%}), {tables.gigabytes(side.megabytes)}"


if __name__ == "__main__":
    sys.exit(main())
