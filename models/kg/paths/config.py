"""The path model's settings."""

from dataclasses import dataclass

from leyden.errors import require


@dataclass(frozen=True)
class PathSettings:
    """The path model, which `--model.method paths` or `both` uses.

    Attributes:
        dim: Numbers in the state of each entity that the search reaches.
        layers: The most hops in a path.
        rank: How many ways a relation's message can vary with the query's relation.
        nodes: The entities that a query keeps for its next hop, besides its source.
        edges: The most edges that are followed from an entity under one relation.
        dropout: On the states that are sent along edges.
        queries: Train on only this many of each batch's queries; null takes all. Embeddings
            suit far larger batches than paths do.
        lambda_known: Weight of ranking a query's answers in the graph above the wrong ones.
        optimizer: A name and its settings.
        lr: Its peak learning rate.
        weight: The paths' share of the score under `--model.method both`, from 0 to 1. By default
            each validation chooses it.
    """

    dim: int = 32
    layers: int = 4
    rank: int = 8
    nodes: int = 128
    edges: int = 32
    dropout: float = 0.0
    queries: int | None = 32
    lambda_known: float = 0.1
    optimizer: str = "adam"
    lr: float = 0.008
    weight: float | None = None

    def __post_init__(self) -> None:
        option = "--model.paths"
        for name in ("layers", "rank", "nodes", "edges", "queries"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"{option}.{name} must be at least 1.")
        require(self.dim >= 2, f"{option}.dim must be at least 2.")
        for name in ("lambda_known", "lr"):
            require(getattr(self, name) >= 0, f"{option}.{name} must not be negative.")
        require(0 <= self.dropout < 1, f"{option}.dropout must be at least 0 and below 1.")
        require(0 <= (self.weight or 0) <= 1, f"{option}.weight must be from 0 to 1.")
