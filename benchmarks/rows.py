"""What each row compares. The peers' settings are the fastest of those that were tried."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.comparison import SECONDS, Comparison, Ladder, Side, alternate
from benchmarks.host import Failed, Host

_DIM = 128  # of DistMult
_MRR, _ACCURACY = 0.25, 0.75
DATA = {
    "multi30k": "ours.nmt:write_text",
    "fb15k-237": "ours.kg:write_triples",
    "cifar10": "ours.image:write_pictures",
    "ewt": "ours.parser:write_treebank",
}
RECIPES = {
    "multi30k": "nmt/multi30k.yaml",
    "fb15k-237": "kg/fb15k-237.yaml",
    "cifar10": "image/cifar10.yaml",
    "ewt": "parser/ewt.yaml",
}


def data(host: Host, name: str) -> Path:
    return host.made(name, DATA[name])


def nmt_train(host: Host, runs: int) -> list[Comparison]:
    length = {"warm_up": 10, "steps": 60}
    ours = partial(host.run, "ours.nmt:train", **length)
    peer = partial(host.run, "peers.eole:train", text=data(host, "multi30k"), **length)
    sides = alternate(ours, peer, runs)
    sizes = " and ".join(f"{side.runs[0]['parameters']:,}" for side in sides)
    return [Comparison("eole", "tokens/s", *sides, f"{sizes} parameters; AdamW")]


def nmt_decode(host: Host, runs: int) -> list[Comparison]:
    text = data(host, "multi30k")
    given = {"model": host.made("translator", "ours.nmt:write_model", steps=600), "text": text}
    functions = ("ours.nmt:decode", "peers.ctranslate2:decode")
    ours, peer = (partial(host.run, each, beam_size=5, **given) for each in functions)
    sides = alternate(ours, peer, runs)
    if sides[0].score < sides[1].score - 0.2:
        raise Failed(f"Leyden must be within 0.2 BLEU of its peer: {_scores('BLEU', sides, 2)}.")
    return [Comparison("CTranslate2", "sentences/s", *sides, _scores("BLEU", sides, 1))]


def kg_train(host: Host, runs: int) -> list[Comparison]:
    def train(function: str) -> Callable[[int], dict]:
        return lambda steps: host.run(function, triples=triples, dim=_DIM, steps=steps)

    triples = data(host, "fb15k-237")
    ours = Ladder(train("ours.kg:train"), [500, 550, 700], _MRR, may_cap=False)
    peer = Ladder(train("peers.pykeen:train"), [1150, 1400, 1800], _MRR, may_cap=True)
    sides = alternate(ours, peer, runs)
    return [Comparison("PyKEEN", SECONDS, *sides, _scores("MRR", sides) + _lengths(sides))]


def kg_rank(host: Host, runs: int) -> list[Comparison]:
    triples = data(host, "fb15k-237")
    model = host.made("distmult", "ours.kg:write_model", triples=triples, dim=_DIM, steps=600)
    functions = ("ours.kg:rank", "peers.pykeen:rank")
    ours, peer = (partial(host.run, each, model=model, triples=triples) for each in functions)
    sides = alternate(ours, peer, runs)
    if abs(sides[0].score - sides[1].score) > 1e-4:
        raise Failed(f"The same vectors were ranked differently: {_scores('MRR', sides, 5)}.")
    return [Comparison("PyKEEN", "queries/s", *sides, _scores("MRR", sides, 4))]


def image_train(host: Host, runs: int) -> list[Comparison]:
    def train(function: str) -> Callable[[int], dict]:
        return lambda steps: host.run(function, pictures=pictures, steps=steps)

    pictures = data(host, "cifar10")
    ours = Ladder(train("ours.image:train"), [250, 280, 340], _ACCURACY, may_cap=False)
    peer = Ladder(train("peers.resnet20:train"), [1700, 2000], _ACCURACY, may_cap=True)
    sides = alternate(ours, peer, runs)
    return [Comparison("ResNet-20", SECONDS, *sides, _scores("top-1", sides) + _lengths(sides))]


def image_auto(host: Host, runs: int) -> list[Comparison]:
    """Compare accuracies, giving the peer ten times as long. That is too slow to do twice."""
    pictures = host.made("cifar10-few", "ours.image:write_few_pictures")
    ours = host.run("ours.image:auto", pictures=pictures)
    peer = host.run("peers.timm:train", pictures=pictures, seconds=10 * ours["seconds"])
    note = f"100 pictures a class; one run, of {ours['seconds']:,.0f} and {peer['seconds']:,.0f} s"
    return [Comparison("timm's fine-tuning", "top-1", Side([ours]), Side([peer]), note)]


def parser_parse(host: Host, runs: int) -> list[Comparison]:
    return [_parsing("spaCy", "spacy", host, runs)]


def parser_udpipe(host: Host, runs: int) -> list[Comparison]:
    return [_parsing("UDPipe 1", "udpipe", host, runs)]


def _parsing(name: str, module: str, host: Host, runs: int) -> Comparison:
    trees, passes = data(host, "ewt"), host.peer_passes
    folder = module if passes is None else f"{module}-{passes}"
    models = host.made_together(
        ("parser", "ours.fitting:train", {"flags": {"config": "parser/ewt-fast.yaml"}}),
        (folder, f"peers.{module}:write_model", {"trees": trees, "passes": passes}),
    )
    pairs = zip(("ours.parser:parse", f"peers.{module}:parse"), models, strict=True)
    ours, peer = (partial(host.run, each, model=model, trees=trees) for each, model in pairs)
    sides = alternate(ours, peer, runs)
    if sides[0].score <= sides[1].score:
        raise Failed(f"Leyden must be the more accurate too: {_scores('LAS', sides)}.")
    cut_short = "" if passes is None else f"; the peer had --peer-passes {passes}"
    return Comparison(name, "words/s", *sides, _scores("LAS", sides) + cut_short)


def framework(host: Host, runs: int) -> list[Comparison]:
    comparisons = []
    for name, recipe in RECIPES.items():
        flags: dict[str, object] = {"config": recipe}
        flags |= {"data.root": data(host, name)} if name == "cifar10" else {}
        found = host.run("ours.framework:compare", flags=flags, runs=runs, steps=50)
        ours, bare = (
            Side([{"value": rate, "megabytes": found["megabytes"]} for rate in found[side]])
            for side in ("ours", "bare")
        )
        rate, peak = ours.value * found["flops"], found["peak"]
        note = f"{rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s, {rate / peak:.0%}; one process"
        comparisons.append(Comparison(f"bare {recipe}", "steps/s", ours, bare, note))
    return comparisons


def start_up(host: Host, runs: int) -> list[Comparison]:
    model = host.made("translator", "ours.nmt:write_model", steps=600)
    ours = partial(host.run, "ours.starting:predict", model=model)
    sides = alternate(ours, partial(host.run, "ours.starting:imports"), 2 * runs + 1)
    return [Comparison("importing torch and Lightning", SECONDS, *sides, "predict, on one line")]


def _scores(name: str, sides: tuple[Side, Side], digits: int = 3) -> str:
    return f"{name} " + " and ".join(f"{side.score:.{digits}f}" for side in sides)


def _lengths(sides: tuple[Side, Side]) -> str:
    return " after {:,} and {:,} steps".format(*(side.runs[-1]["length"] for side in sides))


class Row(NamedTuple):
    """A row's ratio is that of the worst of its comparisons.

    Attributes:
        with_bf16: A higher target, for processors that multiply in bf16.
    """

    measure: Callable[[Host, int], list[Comparison]]
    target: float
    with_bf16: float | None = None


ROWS = {
    "nmt_train": Row(nmt_train, 1.6, 2.4),
    "nmt_decode": Row(nmt_decode, 1.0, 1.2),
    "kg_train": Row(kg_train, 10, 12),
    "kg_rank": Row(kg_rank, 5),
    "image_train": Row(image_train, 5),
    "image_auto": Row(image_auto, 1.0),
    "parser_parse": Row(parser_parse, 2.5, 3),
    "parser_udpipe": Row(parser_udpipe, 1.5, 2),
    "start_up": Row(start_up, 0.8),
    "framework": Row(framework, 0.97),
}
