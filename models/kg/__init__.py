"""Knowledge-graph completion. `module.py` has the training step, and `attention.py` has A2N."""

from leyden.models.kg.loss import Outputs
from leyden.models.kg.module import LinkPredictor

__all__ = ["LinkPredictor", "Outputs"]
