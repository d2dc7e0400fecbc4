"""Knowledge-graph completion. `module.py` has the training step, `attention.py` has A2N, and
`paths/` has the path model.
"""

from leyden.models.kg.loss import Outputs
from leyden.models.kg.module import LinkPredictor
from leyden.models.kg.paths.loss import PathOutputs

__all__ = ["LinkPredictor", "Outputs", "PathOutputs"]
