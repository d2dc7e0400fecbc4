"""The settings that decide a network's weights and what it computes."""

from dataclasses import asdict, dataclass
from typing import Literal

from leyden.errors import require
from leyden.models.kg.neighbourhoods import Kind
from leyden.models.kg.scoring import ScoringName
from leyden.models.kg.text import TextSettings

Attention = Literal["bilinear", "cosine", "sigmoid_bilinear", "sigmoid_avg_bilinear", "relation"]
Encoder = Literal["none", "both_ends", "entities", "edges", "paths"]
NEIGHBOURS_OF: dict[Encoder, Kind] = {
    "both_ends": "entity",
    "entities": "entity",
    "edges": "edge",
    "paths": "path",
}
# The encoders that see relations, and so can see texts in their place.
RELATIONAL = ("edges", "paths")


@dataclass(frozen=True)
class Dropout:
    """Dropout rates.

    Attributes:
        entity: On the vectors of sources and candidates.
        relation: On the query's relation vector.
        neighbour: On neighbours' vectors, before and after their projection. This is slower.
        output: On the encoder's output.
        text: On the vectors of mentions.
        source: The chance that a source is replaced by the unknown entity but keeps its
            neighbours, so that the model learns to answer from them.
    """

    entity: float = 0.0
    relation: float = 0.0
    neighbour: float = 0.0
    output: float = 0.0
    text: float = 0.0
    source: float = 0.0

    def __post_init__(self) -> None:
        for name, rate in asdict(self).items():
            require(0 <= rate < 1, f"--model.dropout.{name} must be at least 0 and below 1.")


@dataclass(frozen=True)
class NetworkConfig:
    """See `LinkPredictor` for the fields that are its settings.

    Attributes:
        inverse: Each direction of a relation has a vector of its own.
        words: The size of the mentions' vocabulary, or 0.
        sentence_dim: The size of precomputed sentence vectors, or 0.
    """

    entities: int
    relations: int
    dim: int
    encoder: Encoder = "edges"
    attention: Attention = "bilinear"
    scoring: ScoringName = "distmult"
    inverse: bool = True
    residual: bool = True
    tanh: bool = False
    neighbour_tables: bool = False
    init_scale: float | None = 0.05
    path_length: int = 2
    words: int = 0
    sentence_dim: int = 0
    text: TextSettings = TextSettings()
    dropout: Dropout = Dropout()

    def __post_init__(self) -> None:
        require(self.dim >= 1, "--model.dim must be at least 1.")
        require(
            self.scoring == "distmult" or self.dim % 2 == 0,
            f"--model.dim must be even for {self.scoring}, whose numbers are complex.",
        )
        require(
            self.init_scale is None or self.init_scale > 0, "--model.init_scale must be above 0."
        )
        require(
            self.attention != "relation" or self.encoder == "edges",
            "--model.attention relation needs --model.encoder edges.",
        )
        require(
            self.attention == "bilinear" or self.encoder != "none",
            f"--model.attention {self.attention} needs a --model.encoder other than none.",
        )
        require(
            not self.neighbour_tables or (self.encoder != "none" and self.attention != "relation"),
            "--model.neighbour_tables does not apply to encoder none, or to attention relation.",
        )
        require(
            self.attention != "relation" or self.sentence_dim in (0, self.dim),
            f"--model.attention relation needs --model.dim {self.sentence_dim}, the size of the "
            "sentence vectors.",
        )
