"""Image classification."""

from leyden.models.image.module import ImageClassifier

__all__ = ["ImageClassifier"]
