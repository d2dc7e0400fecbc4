"""The facts and labels of an N-Triples or Turtle file. Nothing that a file names is fetched."""

import logging
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rdflib import BNode, Graph, Literal, URIRef
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.notation3 import BadSyntax, RDFSink, SinkParser
from rdflib.plugins.parsers.ntriples import W3CNTriplesParser

from leyden.errors import UserError
from leyden.io.text import TextReader
from leyden.tasks.kg.triples import local_name

# The properties that name an entity, best first, as in skos:prefLabel, rdfs:label and foaf:name.
_LABELS = ("prefLabel", "label", "name", "title")
# Relative IRIs are resolved against this, which is then taken off. The file's own address would
# make the names change with its folder.
_BASE = "file:///relative/"
_UNTYPEABLE = re.compile("[\0-\x1f\ud800-\udfff]")

Fact = tuple[str, str, str]


class Statements:
    """Yields the (head, relation, tail) names of the statements that join two entities, in order.

    Args:
        labels: Gets the best label of each subject, after its rank.

    Attributes:
        skipped: The number of statements whose object is a literal.
    """

    def __init__(
        self, path: Path, reader: TextReader, turtle: bool, labels: dict[str, tuple[int, str]]
    ) -> None:
        self.path, self.reader, self.turtle, self.labels = path, reader, turtle, labels
        self.skipped: Counter[str] = Counter()
        self._facts: list[Fact] = []

    def __iter__(self) -> Iterator[Fact]:
        with _quiet():
            yield from self._turtle() if self.turtle else self._ntriples()

    def triple(self, subject: Any, predicate: Any, value: Any) -> None:
        """Take a statement from either parser."""
        head, relation = _name(subject), _name(predicate)
        if not isinstance(value, Literal):
            self._facts.append((head, relation, _name(value)))
            return
        self.skipped["literal"] += 1
        if (kind := local_name(str(predicate))) in _LABELS and (text := _one_line(value)):
            foreign = (value.language or "en").lower().partition("-")[0] != "en"
            label = foreign * len(_LABELS) + _LABELS.index(kind), text
            self.labels[head] = min(label, self.labels.get(head, label))

    def _ntriples(self) -> Iterator[Fact]:
        parser = W3CNTriplesParser(self, _OwnLabels())  # type: ignore[arg-type]
        for number, line in enumerate(self.reader.lines(self.path), 1):
            parser.line = line
            try:
                parser.parseline()
            except (ParserError, ValueError, OverflowError):
                raise UserError(
                    f"{self.path}, line {number}: not an N-Triples statement, such as "
                    f"`<http://a.org/x> <http://a.org/likes> <http://a.org/y> .`: {line[:80]!r}. "
                    "Mend the line or, if the file is Turtle, end its name in .ttl."
                ) from None
            yield from self._facts
            self._facts.clear()

    def _turtle(self) -> Iterator[Fact]:
        text = "\n".join(self.reader.lines(self.path)) + "\n"
        checksum = zlib.crc32(text.encode().translate(None, b" \t\r\n"))  # whatever the layout
        sink = _TurtleSink(self, f"{checksum:08x}")
        parser = _TurtleParser(sink, baseURI=_BASE, turtle=True)
        try:
            parser.loadBuf(text)
        except MemoryError:
            raise
        except Exception as error:  # rdflib meets a cut-off file with an IndexError or an assert
            # Its own count of lines runs ahead whenever it backtracks.
            number = text.count("\n", 0, min(parser.startOfLine, len(text.rstrip()))) + 1
            raise UserError(
                f"{self.path}, line {number}: not valid Turtle ({_cause(error)}). Mend that "
                "statement."
            ) from None
        return iter(self._facts)


class _OwnLabels(dict[str, BNode]):
    """Blank nodes keep their labels, where rdflib would draw random ones."""

    def get(self, label: str, default: Any = None) -> Any:
        return BNode(label)


class _TurtleParser(SinkParser):
    def anonymousNode(self, ln: str) -> BNode:
        return BNode(ln)


class _TurtleSink(RDFSink):
    """Passes statements on in the file's order, which a `Graph` would not keep."""

    def __init__(self, statements: Statements, checksum: str) -> None:
        super().__init__(Graph())
        self.statements, self.checksum = statements, checksum

    def newBlankNode(self, arg: Any = None, uri: Any = None, why: Any = None) -> BNode:
        """Name a `[]` by its place. The checksum keeps it apart from those of other files."""
        self.counter += 1
        return BNode(f"{self.checksum}-{self.counter}")

    def makeStatement(self, quadruple: Any, why: Any = None) -> None:
        _, predicate, subject, value = quadruple
        self.statements.triple(*(self.normalise(None, x) for x in (subject, predicate, value)))


def _name(term: Any) -> str:
    if not isinstance(term, URIRef | BNode):
        raise ValueError("only an object may be a literal")
    if _UNTYPEABLE.search(term):
        raise ValueError("an IRI is unclosed, or holds a control character")
    return f"_:{term}" if isinstance(term, BNode) else str(term).removeprefix(_BASE) or "<>"


def _one_line(label: str) -> str:
    """Many programs escape an emoji as a pair of surrogates, which rdflib leaves apart."""
    return " ".join(label.encode("utf-16", "surrogatepass").decode("utf-16", "replace").split())


def _cause(error: Exception) -> str:
    if isinstance(error, BadSyntax) and (why := re.search(r"syntax \((.*?)\) at \^", str(error))):
        return why[1]
    if isinstance(error, RecursionError):
        return "brackets are nested too deeply"
    return str(error)[:100] if type(error) is ValueError else "something is left unclosed"


@contextmanager
def _quiet() -> Iterator[None]:
    """rdflib logs a traceback for each literal that does not fit its type. None is used here."""
    logger = logging.getLogger("rdflib.term")
    disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="rdflib")
            yield
    finally:
        logger.disabled = disabled
