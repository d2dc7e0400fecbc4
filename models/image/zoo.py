"""timm's and torchvision's networks, by name."""

import difflib
from dataclasses import dataclass
from typing import Any

import torchvision
from torch import Tensor, nn

from leyden.errors import UserError
from leyden.models.image import hub_files

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]
_TORCHVISION = "torchvision/"
_WITH_AUX_HEADS = ("googlenet", "inception_v3")


@dataclass(frozen=True)
class Timm:
    """Importing timm takes seconds, so only its own networks do."""

    name: str
    size: int

    def build(self, classes: int, pretrained: bool = False) -> nn.Module:
        import timm

        sized: dict[str, Any] = {"img_size": self.size} if self._config().fixed_input_size else {}
        return timm.create_model(self.name, pretrained, num_classes=classes, **sized)

    def published(self, classes: int) -> dict[str, Tensor]:
        config = self._config()
        if config.hf_hub_id:
            name = config.hf_hub_filename or "model.safetensors"
            hub_files.mend_hugging_face_file(config.hf_hub_id, name)
        return self.build(classes, pretrained=True).state_dict()

    def where_published(self) -> str:
        config = self._config()
        if config.hf_hub_id:
            return f"model.safetensors from {config.hf_hub_id} on the Hugging Face hub"
        return config.url or "them"

    def normalisation(self) -> Normalisation:
        return self._config().mean, self._config().std

    def _config(self) -> Any:
        from timm.models import PretrainedCfg, get_pretrained_cfg

        try:
            return get_pretrained_cfg(self.name) or PretrainedCfg()
        except RuntimeError:  # a known network, with a tag that it does not have
            raise _unknown(self.name) from None


@dataclass(frozen=True)
class Torchvision:
    name: str
    size: int

    def build(self, classes: int) -> nn.Module:
        settings: dict[str, Any] = {"image_size": self.size} if self.name.startswith("vit") else {}
        if self.name in _WITH_AUX_HEADS:
            settings = {"aux_logits": False, "init_weights": True, "transform_input": True}
        return torchvision.models.get_model(self.name, num_classes=classes, **settings)

    def published(self, classes: int) -> dict[str, Tensor]:
        hub_files.mend_torch_file(self.where_published())
        return torchvision.models.get_model(self.name, weights="DEFAULT").state_dict()

    def where_published(self) -> str:
        return torchvision.models.get_model_weights(self.name).DEFAULT.url

    def normalisation(self) -> Normalisation:
        steps = torchvision.models.get_model_weights(self.name).DEFAULT.transforms()
        return tuple(steps.mean), tuple(steps.std)


def find(name: str, size: int) -> Timm | Torchvision:
    """Return the network of a name: timm's, unless it starts with `torchvision/`."""
    if name in _torchvision_names():
        return Torchvision(name.removeprefix(_TORCHVISION), size)
    import timm

    if not timm.is_model(name.removeprefix("timm/")):
        raise _unknown(name)
    return Timm(name.removeprefix("timm/"), size)


def _torchvision_names() -> list[str]:
    return [_TORCHVISION + name for name in torchvision.models.list_models(torchvision.models)]


def _unknown(name: str) -> UserError:
    import timm

    names = [*timm.list_models(), *timm.list_pretrained(), *_torchvision_names()]
    near = difflib.get_close_matches(name, ["whitened", "cifar_resnet20", *names])
    return UserError(
        f"--model.network: there is no {name!r}. Name whitened, cifar_resnet20, one of timm's, or "
        f"one of torchvision's as torchvision/resnet50.{' Near: ' * bool(near)}{', '.join(near)}"
    )
