"""Sentences that mention two entities, as vectors that some other model has computed."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch

from leyden.datamodules.table import Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader, require_file
from leyden.seeding import derive_seed
from leyden.tasks.kg import triples


def read_sentences(
    path: Path, store: Path, reader: TextReader, entities: Mapping[str, int], per_pair: int | None
) -> tuple[dict[str, Any], Counter[str]]:
    """Return what sentences add to the vocabularies, and the counts of the lines left out.

    A line is `sentence_id<TAB>source<TAB>target`.
    """
    row_of, vectors = _read_store(store)
    file = Table(path, reader, 3)
    skipped = file.skipped
    pairs: dict[tuple[int, int], dict[str, None]] = {}
    for number, fields in file:
        if len(fields) < 3 or len(trimmed(fields)) > 3:
            raise UserError(
                f"{path}, line {number}: expected id<TAB>source<TAB>target. Mend or delete it."
            )
        sentence, source, target = fields[:3]
        if source not in entities or target not in entities:
            skipped["unknown-entity"] += 1
            continue
        if sentence not in row_of:
            raise UserError(
                f"{path}, line {number}: {store} has no vector {sentence!r}; its ids are like "
                f"{next(iter(row_of))!r}. Add the vector, or delete the line."
            )
        of_pair = pairs.setdefault((entities[source], entities[target]), {})
        skipped["duplicate"] += sentence in of_pair
        of_pair[sentence] = None
    require(
        pairs,
        f"{path} has no line whose two entities are both in the training triples. A line is "
        "id<TAB>source<TAB>target.",
    )
    random, texts, rows = Random(derive_seed("sentences")), dict[str, int](), []
    for (head, tail), of_pair in pairs.items():
        kept = list(of_pair)
        if per_pair is not None and len(kept) > per_pair:
            kept = random.sample(kept, per_pair)
        skipped["surplus"] += len(of_pair) - len(kept)
        rows += [(head, texts.setdefault(each, len(texts)), tail) for each in kept]
    with np.errstate(over="ignore"):  # reported next
        used = torch.from_numpy(vectors[[row_of[each] for each in texts]].astype(np.float32))
    for each, finite in zip(texts, used.isfinite().all(1).tolist(), strict=True):
        if not finite:
            raise UserError(f"{store}: the vector {each!r} is not finite. Compute it again.")
    mentions = torch.tensor(rows, dtype=torch.int32)
    vocabs = {"mentions": mentions, "sentence_vectors": used, "text_names": triples.join(texts)}
    return vocabs, +skipped


def _read_store(path: Path) -> tuple[dict[str, int], np.ndarray]:
    require_file(path)
    expected = (
        f"{path} is not a store of sentence vectors. Write one with numpy.savez(path, ids=ids, "
        "vectors=vectors), or with numpy.save if the ids are row numbers. The ids are strings or "
        "integers, not objects, one for each row of the vectors."
    )
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            ids, vectors = np.arange(len(loaded)), loaded
        else:
            with loaded:
                ids, vectors = loaded["ids"], loaded["vectors"]
        matrix = vectors.ndim == 2 and vectors.size and vectors.dtype.kind in "fiu"
        require(matrix and ids.shape == vectors.shape[:1], expected)
        names = [each.decode() if isinstance(each, bytes) else str(each) for each in ids.tolist()]
    except (ValueError, KeyError, TypeError, EOFError, OSError, zipfile.BadZipFile, zlib.error):
        raise UserError(expected) from None
    row_of = {name: row for row, name in enumerate(names)}
    for row, name in enumerate(names):
        if row_of[name] != row:
            raise UserError(f"{path} gives the id {name!r} to several vectors. Keep one.")
    return row_of, vectors
