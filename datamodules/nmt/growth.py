"""Adding languages, and subwords for them, to a vocabulary whose own subwords all stay."""

import base64
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import regex
from sentencepiece import sentencepiece_model_pb2

from leyden.tasks.nmt.subwords import Subwords, normalise

_Model = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_ROUNDS = 10
_LEAST_COUNT = 3


def grown(
    subwords: Subwords, langs: Sequence[str], new: Sequence[str], known: Sequence[str], most: int
) -> Subwords:
    """Go on merging, as byte-pair encoding does, from where a vocabulary left off.

    Args:
        langs: The languages to add.
        new: Their text.
        known: Text in the other languages, whose words are to be cut as they were.
        most: The most merges to add.
    """
    model = _Model.FromString(base64.b64decode(subwords.serialised))
    for place, lang in enumerate(langs, subwords.byte_ids().start):
        start = _Model.SentencePiece(piece=f"<lang:{lang}>", type=_Model.SentencePiece.CONTROL)
        model.pieces.insert(place, start)
    lowest = min(piece.score for piece in model.pieces)
    characters = Counter("".join(map(normalise, new)).replace(" ", ""))
    for character in sorted(characters.keys() - set(subwords.names())):
        if characters[character] > 1:
            model.pieces.add(piece=character, score=lowest)

    for done in range(1, _ROUNDS + 1):
        subwords = _built(model)
        names, taken = subwords.names(), _neighbours(subwords, known)
        held = set(names)
        wanted = most * done // _ROUNDS - most * (done - 1) // _ROUNDS
        for (left, right), count in _neighbours(subwords, new).most_common():
            if count < _LEAST_COUNT or not wanted:
                break
            if (name := names[left] + names[right]) not in held and (left, right) not in taken:
                if model.trainer_spec.model_type == model.trainer_spec.BPE:
                    score = lowest = lowest - 1  # the order of merging
                else:
                    score = model.pieces[left].score + model.pieces[right].score + 1
                model.pieces.add(piece=name, score=score)
                held.add(name)
                wanted -= 1
    return _built(model)


def _built(model: _Model) -> Subwords:  # type: ignore[valid-type]
    return Subwords(base64.b64encode(model.SerializeToString()).decode())  # type: ignore[attr-defined]


def _neighbours(subwords: Subwords, lines: Sequence[str]) -> Counter[tuple[int, int]]:
    """Count the subwords that follow one another inside a run of letters."""
    pieces = [subwords.piece(index) for index in range(len(subwords))]
    goes_on = [bool(_LETTERS.fullmatch(piece)) for piece in pieces]
    leads = [piece == " " or bool(_LETTERS.fullmatch(piece.lstrip())) for piece in pieces]
    pairs = (pair for ids in subwords.encode(lines) for pair in pairwise(ids))
    return Counter((left, right) for left, right in pairs if leads[left] and goes_on[right])
