"""The translator's name for the dropout that tasks share."""

from leyden.dropout import Dropout

__all__ = ["Dropout"]
