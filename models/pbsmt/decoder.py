"""Phrase-based beam search with local reordering, over thousands of sentences in step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leyden.models.pbsmt.ngrams import NO_CONTEXT, SENTENCE_START, NgramModel
from leyden.models.pbsmt.sentences import (
    BOUNDARY,
    MAX_PHRASE,
    Sentences,
    ranks,
    spread,
    unpack,
)

WINDOW = 5  # a phrase that jumps ahead ends within so many words of the first one left behind
JUMP_COST = 0.5  # for each word between one phrase's end and the next one's start
_WORST_INSERTION = -7.0
# Before the language model has spoken, moves and options get this much more margin.
_MOVE_SLACK, _OPTION_SLACK = 1.0, 3.0
_CHUNK_WORDS = 12_000
_MAX_PIECE = 200
_TRAILING_ONES = np.array([(~mask & (mask + 1)).bit_length() - 1 for mask in range(2**WINDOW)])


@dataclass(frozen=True)
class Table:
    """What a decoder may do in one direction. Scores add to the language model's.

    Attributes:
        sources: Packed phrases, sorted.
        targets: A packed translation of each; an empty one deletes the source.
        scores: Each pair's score.
        insertions: Target words that may come from nowhere.
        insertion_scores: Their scores.
        overtaken: For each source word, the score of translating the next word before it.
        overtaking: For each source word, the score of translating it before the previous word.
    """

    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    insertions: np.ndarray
    insertion_scores: np.ndarray
    overtaken: np.ndarray
    overtaking: np.ndarray


class Search(NamedTuple):
    """How many hypotheses a sentence keeps, and how far behind its best one they may be."""

    beam: int
    margin: float


class Decoded(NamedTuple):
    """Translations, where each word's source phrase starts (-1 if inserted), and total scores."""

    sentences: Sentences
    origins: np.ndarray
    scores: np.ndarray


class _Options(NamedTuple):
    """Ways to translate spans, sorted by start and then best first."""

    bounds: np.ndarray  # each source word's first option
    sizes: np.ndarray
    targets: np.ndarray
    scores: np.ndarray  # less the outlook of the words covered
    promise: np.ndarray  # the same, with the language model's score out of context
    outlook: np.ndarray  # the best that each source word can hope for


class _Beam(NamedTuple):
    """Partial translations that cover equally many source words."""

    line: np.ndarray
    gap: np.ndarray  # the first source word not yet translated
    covered: np.ndarray  # bit i: the word i places after the gap is translated
    end: np.ndarray  # of the last source phrase
    state: np.ndarray
    score: np.ndarray
    parent: np.ndarray  # in the trail
    origin: np.ndarray
    target: np.ndarray

    def take(self, rows: np.ndarray) -> "_Beam":
        return _Beam(*(column.take(rows) for column in self))


def _joined(beams: list[_Beam]) -> _Beam:
    return _Beam(*map(np.concatenate, zip(*beams, strict=True)))


def in_pieces(text: Sentences) -> tuple[Sentences, np.ndarray]:
    """Cut long lines, to be decoded side by side. Return each piece's line too."""
    owners, numbers = spread(0 * text.lengths, text.lengths // _MAX_PIECE + 1)
    sizes = np.minimum(text.lengths[owners] - numbers * _MAX_PIECE, _MAX_PIECE)
    return Sentences(text.words, sizes), owners


def decode(
    sentences: Sentences, copies: np.ndarray, table: Table, model: NgramModel, search: Search
) -> Decoded:
    """Translate. A word that the table cannot translate alone becomes its entry in `copies`."""
    unaided = model.extend(np.full(len(table.targets), NO_CONTEXT), table.targets)[0]
    # Sentences of like length finish together.
    order = np.argsort(sentences.lengths, kind="stable")
    cuts = np.flatnonzero(np.diff(np.cumsum(sentences.lengths[order]) // _CHUNK_WORDS)) + 1
    parts, origins, scores = [], [], []
    for lines in np.split(order, cuts):
        chunk = sentences.take(lines)
        at = spread(sentences.starts[lines], chunk.lengths)[1]
        options = _options(chunk, copies[at], table, unaided, model)
        part = _search(chunk, options, table, model, search)
        parts.append(part.sentences)
        origins.append(np.append(at, -1)[part.origins])
        scores.append(part.scores)
    output, back = Sentences.joined(parts), np.argsort(order)
    origin = Sentences(np.concatenate(origins), output.lengths).take(back).words
    return Decoded(output.take(back), origin, np.concatenate(scores)[back])


def _options(
    chunk: Sentences, copies: np.ndarray, table: Table, unaided: np.ndarray, model: NgramModel
) -> _Options:
    found = []
    for size in range(1, MAX_PHRASE + 1):
        at = np.flatnonzero(chunk.remaining >= size)
        phrases = chunk.phrases(at, size)
        first = np.searchsorted(table.sources, phrases)
        span, rows = spread(first, np.searchsorted(table.sources, phrases, "right") - first)
        found.append(
            (
                at[span],
                np.full(len(span), size),
                table.targets[rows],
                table.scores[rows],
                unaided[rows],
            )
        )
    at = np.setdiff1d(np.arange(len(copies)), found[0][0])
    alone = model.step(np.full(len(at), NO_CONTEXT), copies[at])[0]
    found.append((at, np.ones_like(at), copies[at], np.zeros(len(at), np.float32), alone))
    starts, sizes, targets, scores, fluency = map(np.concatenate, zip(*found, strict=True))

    # Scores relative to an outlook make hypotheses that cover different words comparable.
    outlook = np.full(len(copies), -np.inf)
    single = sizes == 1
    np.maximum.at(outlook, starts[single], (scores + fluency)[single].astype(np.float64))
    running = np.append(0, np.cumsum(outlook))
    scores = (scores - (running[starts + sizes] - running[starts])).astype(np.float32)
    promise = scores + fluency
    order = np.lexsort((-promise, starts))
    bounds = np.searchsorted(starts[order], np.arange(len(copies) + 1))
    return _Options(bounds, sizes[order], targets[order], scores[order], promise[order], outlook)


def _search(
    chunk: Sentences, options: _Options, table: Table, model: NgramModel, search: Search
) -> Decoded:
    count, longest = len(chunk), int(chunk.lengths.max(initial=0))
    zeros, none = np.zeros(count, dtype=np.int64), np.full(count, -1)
    start = _Beam(
        np.arange(count), chunk.starts, zeros, chunk.starts, zeros + SENTENCE_START,
        zeros.astype(np.float32), none, none, zeros,
    )  # fmt: skip
    stacks: list[list[_Beam]] = [[start]] + [[] for _ in range(longest + MAX_PHRASE)]
    swaps = (table.overtaken[chunk.neighbours(-1)] + table.overtaking[chunk.words]).astype("f4")
    trail: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    last, totals, kept = none.copy(), np.zeros(count), 0

    def remember(beam: _Beam) -> _Beam:
        """Add hypotheses to the trail, and return them as the parents of what follows."""
        nonlocal kept
        trail.append((beam.parent, beam.origin, beam.target))
        kept += len(beam.line)
        return beam._replace(parent=np.arange(kept - len(beam.line), kept))

    for covered in range(longest + 1):
        beam = remember(_pruned(_joined(stacks[covered]), count, search))
        stacks[covered] = []
        complete = chunk.lengths[beam.line] == covered
        done, beam = beam.take(np.flatnonzero(complete)), beam.take(np.flatnonzero(~complete))
        final = done.score + model.step(done.state, np.full(len(done.line), BOUNDARY))[0]
        order = np.lexsort((-final, done.line))
        best = order[ranks(done.line[order]) == 0]
        last[done.line[best]], totals[done.line[best]] = done.parent[best], final[best]

        # An inserted word pays off only with the next one, so it competes in a beam of its own.
        beam = _joined([beam, remember(_pruned(_inserted(beam, table, model), count, search))])
        grown, sizes = _grown(beam, chunk, options, swaps, model, search)
        for size in range(1, MAX_PHRASE + 1):
            stacks[covered + size].append(grown.take(np.flatnonzero(sizes == size)))

    totals += np.bincount(chunk.owners, options.outlook, count)
    parents, origins, targets = map(np.concatenate, zip(*trail, strict=True))
    return Decoded(*_traced(last, parents, origins, targets), totals)


def _near_best(line: np.ndarray, score: np.ndarray, count: int, margin: float) -> np.ndarray:
    best = np.full(count, -np.inf, dtype=score.dtype)
    np.maximum.at(best, line, score)
    return np.flatnonzero(score >= (best - margin)[line])


def _pruned(beam: _Beam, count: int, search: Search) -> _Beam:
    rows = _near_best(beam.line, beam.score, count, search.margin)
    # One sort, by sentence and then best first.
    score = beam.score[rows].astype(np.float64)
    rows = rows[np.argsort(beam.line[rows] * (np.ptp(score) + 1 if len(rows) else 1) - score)]
    rows = rows[ranks(beam.line[rows]) < 3 * search.beam]
    # Of hypotheses with the same future, only the best can win.
    gap = beam.gap[rows]
    # Adding the line tells one sentence's end from the next one's start.
    coverage = (gap + beam.line[rows]) << WINDOW | beam.covered[rows]
    future = (coverage * 4 * WINDOW + beam.end[rows] - gap + 2 * WINDOW) << 30 | beam.state[rows]
    rows = rows[np.sort(np.unique(future, return_index=True)[1])]
    return beam.take(rows[ranks(beam.line[rows]) < search.beam])


def _inserted(beam: _Beam, table: Table, model: NgramModel) -> _Beam:
    rows, choice = np.divmod(
        np.arange(len(beam.line) * len(table.insertions)), max(1, len(table.insertions))
    )
    words = table.insertions[choice]
    fluency, state = model.step(beam.state[rows], words)
    gain = fluency + table.insertion_scores[choice]
    likely = np.flatnonzero(gain > _WORST_INSERTION)
    beam = beam.take(rows[likely])
    return beam._replace(
        state=state[likely],
        score=beam.score + gain[likely].astype(np.float32),
        origin=np.full(len(likely), -1),
        target=words[likely],
    )


def _grown(
    beam: _Beam,
    chunk: Sentences,
    options: _Options,
    swaps: np.ndarray,
    model: NgramModel,
    search: Search,
) -> tuple[_Beam, np.ndarray]:
    """Return every promising way to translate one more phrase, and that phrase's size."""
    ahead = np.arange(WINDOW)
    left = (chunk.starts + chunk.lengths)[beam.line] - beam.gap
    rows, skip = np.nonzero((beam.covered[:, None] >> ahead & 1 == 0) & (ahead < left[:, None]))
    at, covered = beam.gap[rows] + skip, beam.covered[rows]
    overtakes = (covered * 2 + 1) >> skip & 1 == 0
    jump = np.abs(at - beam.end[rows])
    base = beam.score[rows] + overtakes * swaps[at] - np.float32(JUMP_COST) * jump.astype("f4")
    lines = beam.line[rows]
    moves = _near_best(lines, base, len(chunk), search.margin + _MOVE_SLACK)
    first = options.bounds[at[moves]]
    move, option = spread(first, options.bounds[at[moves] + 1] - first)
    move = moves[move]
    hope = base[move] + options.promise[option]
    sizes = options.sizes[option]
    span = ((1 << sizes) - 1) << skip[move]
    possible = (span & covered[move] == 0) & (span < 2**WINDOW)
    hopeful = _near_best(lines[move], hope, len(chunk), search.margin + _OPTION_SLACK)
    fits = hopeful[possible[hopeful]]
    # A sentence whose every hopeful phrase overlaps what it has covered must still go on.
    stranded = np.bincount(lines[move[fits]], minlength=len(chunk)) == 0
    fits = np.append(fits, np.flatnonzero(possible & stranded[lines[move]]))
    move, option, sizes = move[fits], option[fits], sizes[fits]
    now, parent, target = covered[move] | span[fits], rows[move], options.targets[option]
    fluency, state = model.extend(beam.state[parent], target)
    closed = _TRAILING_ONES[now]
    grown = _Beam(
        beam.line[parent], beam.gap[parent] + closed, now >> closed, at[move] + sizes, state,
        base[move] + options.scores[option] + fluency, beam.parent[parent], at[move], target,
    )  # fmt: skip
    return grown, sizes


def _traced(
    last: np.ndarray, parents: np.ndarray, origins: np.ndarray, targets: np.ndarray
) -> tuple[Sentences, np.ndarray]:
    """Follow each sentence's best hypothesis back to its start."""
    count, lines, steps = len(last), np.arange(len(last)), [(last[:0], last[:0])]
    while len(lines):
        steps.append((lines, last))
        going = parents[last] >= 0
        lines, last = lines[going], parents[last[going]]
    lines, path = map(np.concatenate, zip(*reversed(steps), strict=True))
    order = np.argsort(lines, kind="stable")
    lines, path = lines[order], path[order]
    words = unpack(targets[path])
    step, place = np.nonzero(words)
    return Sentences(words[step, place], np.bincount(lines[step], None, count)), origins[path[step]]
