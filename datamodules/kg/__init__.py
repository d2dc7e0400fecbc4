"""Triples for knowledge-graph completion."""

from leyden.datamodules.kg.module import TripleData

__all__ = ["TripleData"]
