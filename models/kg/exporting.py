"""Named vectors, as plain tables and for TensorBoard's projector."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from leyden.io import files, ownership
from leyden.io.tables import tab_separated
from leyden.models.kg.names import Names
from leyden.models.kg.network import Network
from leyden.models.kg.scoring import SCORERS

log = logging.getLogger(__name__)
FORMATS = ("vectors", "projector")
INVERSE_PREFIX = "INVERSE:"
_PROJECTOR_CONFIG = "projector_config.pbtxt"
_ROWS_AT_ONCE = 4096


class NamedVectors(NamedTuple):
    """A table, its rows' exact names, and the labels to show for them."""

    title: str
    vectors: Tensor
    names: list[str]
    labels: list[str]


def tables(network: Network, names: Names) -> list[NamedVectors]:
    """Return the entities' own vectors, the relations', and any words'."""
    labels = names.entities
    if names.readable:
        pairs = zip(labels, names.readable, strict=True)
        labels = [f"{own}/{readable}" if readable else own for own, readable in pairs]
    relations = names.relations
    if network.config.inverse:
        relations = [prefix + name for name in relations for prefix in ("", INVERSE_PREFIX)]
    entities = network.entities(slice(names.entity_count))
    found = [
        NamedVectors("entities", entities, names.entities, labels),
        NamedVectors("relations", network.relations(slice(None)), relations, relations),
    ]
    if network.encoder is not None and network.encoder.text is not None:
        words = network.encoder.text.words.weight
        found.append(NamedVectors("words", words, names.words, names.words))
    return found


def write_vectors(folder: Path, found: list[NamedVectors]) -> None:
    """Write a line for each row: its name, and its numbers, all separated by tabs.

    A table must disguise a name such as `=1+1`, so `names.json` has them all as they are.
    """
    for table in found:
        rows = zip(map(tab_separated, table.names), _numbers(table.vectors), strict=True)
        _write_lines(folder / f"{table.title}.tsv", (f"{name}\t{x}" for name, x in rows))
    exact = {table.title: table.names for table in found}
    files.write_text(folder / "names.json", json.dumps(exact, ensure_ascii=False) + "\n")


def write_scoring(
    folder: Path, network: Network, has_paths: bool, measured: Mapping[str, float]
) -> None:
    """Say how the vectors are scored, and what the model's scores need besides them."""
    named = {kind: name for name, kind in SCORERS.items()}
    needs = {
        "the attention over each source's neighbours": network.encoder is not None,
        "the path model": has_paths,
        f"the scorer {type(network.scoring).__name__}": type(network.scoring) not in named,
    }
    lacks = [what for what, needed in needs.items() if needed]
    described: dict[str, Any] = {
        "scoring": named.get(type(network.scoring)),
        "graph": "inverse" if network.config.inverse else "reverse",
        "reproduces_scores": not lacks,
        "lacks": lacks,
    }
    if lacks:
        figures = "No validation has measured how well they score alone."
        if measured:
            described["validation"] = {
                "queries": measured["queries"],
                "mrr_of_model": measured["mrr"],
                "mrr_of_vectors": measured["alone"],
            }
            figures = (
                f"Alone they have an MRR of {measured['alone']:.3f} on {measured['queries']:,} "
                f"validation queries, where the model has {measured['mrr']:.3f}."
            )
        log.warning(
            "The vectors do not give the model's scores, which also need %s. %s",
            " and ".join(lacks),
            figures,
        )
    files.write_text(folder / "scoring.json", json.dumps(described, indent=2) + "\n")


def write_projector(folder: Path, found: list[NamedVectors]) -> None:
    """Write what `tensorboard --logdir` needs to show the tables in its projector."""
    paths = [[f"projector/{x.title}.{part}.tsv" for part in ("vectors", "labels")] for x in found]
    config = "".join(
        f'embeddings {{\n  tensor_name: "{table.title}"\n'
        f'  tensor_path: "{vectors}"\n  metadata_path: "{labels}"\n}}\n'
        for table, (vectors, labels) in zip(found, paths, strict=True)
    )
    files.write_text(folder / _PROJECTOR_CONFIG, config)  # first, as it vouches for the tables
    for table, (vectors, labels) in zip(found, paths, strict=True):
        _write_lines(folder / vectors, _numbers(table.vectors))
        _write_lines(folder / labels, map(_label, table.labels))


def require_no_other_projector(folder: Path) -> None:
    """Refuse to log a projector over files that are not an earlier one's."""
    config, own = folder / _PROJECTOR_CONFIG, b"projector/entities.vectors.tsv"
    ours = config.is_file() and own in config.read_bytes()
    for path in (config, *folder.glob("projector/*.tsv")):
        ownership.require_replaceable(path, lambda _: ours, "Leyden's projector", "--run_dir")


def _label(name: str) -> str:
    """The projector would take a blank label for no row and a tab for a header, and show quotes."""
    shown = " ".join(name.split()) or repr(name)
    unquoted = shown.lstrip('"')
    return shown if files.spreadsheet_text(unquoted) == unquoted else f"'{shown}"


def _numbers(vectors: Tensor) -> Iterator[str]:
    pattern = "\t".join(["%.9g"] * vectors.shape[1])  # enough digits to restore a float32
    for block in vectors.detach().split(_ROWS_AT_ONCE):
        yield from (pattern % tuple(row) for row in block.tolist())


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with files.atomic_write(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
