"""Knowledge-graph completion."""

from leyden.models.kg.module import LinkPredictor

__all__ = ["LinkPredictor"]
