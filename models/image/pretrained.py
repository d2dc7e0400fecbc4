"""Published or saved weights to start from, under a new head."""

import logging
import zipfile
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from leyden.errors import UserError, require
from leyden.io import checkpoint
from leyden.io.passwords import failure_reason
from leyden.io.retries import retried
from leyden.io.text import require_file
from leyden.models.image import growing, surgery
from leyden.models.image.network import Network, NetworkConfig

log = logging.getLogger(__name__)


class PretrainedWeights:
    """Reads weights only when a new run starts, so that a checkpoint never needs their source.

    Args:
        network: As it was built, before any strategy has divided it.
        file: Holds the weights; without it, they are the published ones.
    """

    def __init__(self, network: nn.Module, config: NetworkConfig, file: Path | None) -> None:
        self.config, self.file = config, file
        require(
            file or config.source,
            f"--model.pretrained: no weights are published for {config.name}.",
        )
        head = surgery.head_of(network)
        self._head = tuple(f"{name}." for name, x in network.named_modules() if x in head)
        # Published weights are named from inside a `Network`, which a subclass's may hold or lack.
        self._layers, self._stem = "", None
        self._given = set[str]()  # a mean or std that is given beats a saved one
        for name, part in network.named_modules():
            if isinstance(part, Network):
                place = f"{name}." if name else ""
                self._layers = f"{place}layers."
                self._stem = f"{self._layers}{part.new_stem}." if part.new_stem else None
                self._given = {place + x for x in ("mean", "std") if getattr(config, x) is not None}
        self._shapes = {name: x.shape for name, x in network.state_dict().items()}
        self._grids = growing.grids_of(network)

    def weights(self) -> dict[str, Tensor]:
        """Return the network's tensors by name, but for those that are to stay new."""
        found = self._published() if self.file is None else self._saved(self.file)
        found = growing.with_positions(self._grids, found)
        origin = self.file or f"the published {self.config.name}"
        kept = {}
        for name, shape in self._shapes.items():
            fits = name in found and found[name].shape == shape
            if name.startswith(self._head) or name in self._given:
                continue
            if fits:
                kept[name] = found[name]
            require(
                fits or self._may_be_new(name),
                f"The weights of {origin} do not fit {self.config.name}: "
                f"{name.removeprefix(self._layers)} is missing, or has another shape. Give their "
                "own --model.network and --data.size.",
            )
        # A deeper network of the same family has all of a shallower one's tensors.
        surplus = [x for x in found if x not in self._shapes and not x.startswith(self._head)]
        surplus = [x for x in surplus if x.endswith(".weight") and not self._is_of_aux_head(x)]
        require(
            not surplus,
            f"The weights of {origin} are another network's: {self.config.name} has no "
            f"{''.join(surplus[:1]).removeprefix(self._layers)}. Give the right --model.network.",
        )
        log.info("Starting from the weights of %s, with a new head.", origin)
        return kept

    def _may_be_new(self, name: str) -> bool:
        in_stem = self._stem is not None and name.startswith(self._stem)
        return in_stem or not name.startswith(self._layers) or name.endswith("num_batches_tracked")

    def _published(self) -> dict[str, Tensor]:
        source = self.config.source
        assert source is not None
        try:
            weights = retried(lambda: source.published(self.config.classes))
        except MemoryError:
            raise
        except Exception as error:  # each hub's client has errors of its own
            reason = failure_reason(error)
            raise UserError(
                f"The weights of {self.config.name} could not be fetched ({reason}). Download "
                f"{source.where_published()} elsewhere and give it as --model.weights_file, or "
                "train from scratch with --model.pretrained false."
            ) from None
        return {self._layers + name: tensor for name, tensor in weights.items()}

    def _saved(self, path: Path) -> dict[str, Tensor]:
        require_file(path)
        try:
            if path.suffix == ".safetensors" and not zipfile.is_zipfile(path):
                contents = safetensors.torch.load_file(path)
            else:
                contents = torch.load(path, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception:  # damage surfaces as almost any kind of error
            contents = None
        require(
            isinstance(contents, Mapping),
            f"{path} is damaged, or is no state dict, safetensors file or Leyden checkpoint.",
        )
        assert contents is not None
        if checkpoint.RECORD in contents:
            weights = checkpoint.read(path)["state_dict"]
            return {name.removeprefix("network."): tensor for name, tensor in weights.items()}
        return {
            self._layers + str(name).removeprefix("module."): tensor
            for name, tensor in dict(contents.get("state_dict", contents)).items()
            if isinstance(tensor, Tensor)
        }

    def _is_of_aux_head(self, name: str) -> bool:
        return name.removeprefix(self._layers).lower().startswith("aux")
