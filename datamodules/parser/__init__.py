"""Treebanks, and the text that a parser is asked to parse."""

from leyden.datamodules.parser.module import TreebankData

__all__ = ["TreebankData"]
