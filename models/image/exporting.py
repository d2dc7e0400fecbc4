"""A classifier as an ONNX model, with its classes and the way to prepare its input."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from leyden.errors import CannotExport
from leyden.io import files
from leyden.models.image.network import Network, logits_of
from leyden.models.image.predicting import Predictor

FORMATS = ("onnx",)


class _BytesToProbabilities(nn.Module):
    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.network, self.views = predictor.network, predictor.views
        self.calibration, self.multi_label = predictor.calibration, predictor.multi_label

    def forward(self, pixels: Tensor) -> Tensor:
        logits = logits_of(self.network, pixels.permute(0, 3, 1, 2), self.views)
        return self.calibration.probabilities(logits, self.multi_label)


def write_onnx(folder: Path, predictor: Predictor) -> None:
    """Write model.onnx, from RGB bytes to probabilities, and model.json, which it also holds."""
    if not find_spec("onnxscript"):
        raise CannotExport('ONNX export needs the onnx extra: pip install ".[onnx]".')
    network, framing, classes = predictor.network, predictor.framing, predictor.classes
    size, device = framing.size, next(network.parameters()).device
    example = torch.zeros((2, size, size, 3), dtype=torch.uint8, device=device)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _BytesToProbabilities(predictor).eval(),
            (example,),
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("pictures")},),
            verbose=False,
        )
    assert program is not None
    resampling, normalisation = framing.interpolation.upper(), {}
    if isinstance(network, Network):
        normalisation = {"mean": network.mean.tolist(), "std": network.std.tolist()}
    about: dict[str, Any] = {
        "classes": classes,
        "input": {"name": "pixels", "type": "uint8", "shape": ["pictures", size, size, 3]},
        "output": {"name": "probabilities", "shape": ["pictures", len(classes)]},
        "preprocessing": {
            "colour": "sRGB, turned upright by its EXIF data, over white where transparent",
            "value_range": framing.value_range,
            "over_8_bits": (
                "round(255 * (value - low) / (high - low)), clipped, where value_range is "
                "[low, high]; 8-bit pictures stay as they are"
                if framing.value_range
                else "integers run from 0 to 65535, and floats to 1 or else to 255"
            ),
            "centre_crop_of_shorter_side": framing.crop,
            "resize": [size, size],
            "filter": f"Pillow's antialiased {resampling}, with the crop as its box",
        },
        "within_the_model": {
            **normalisation,
            "flip_average": predictor.views.flip,
            "shift_average": predictor.views.shift,
            "temperature": predictor.calibration.temperature,
        },
    }
    if predictor.multi_label:
        about["thresholds"] = predictor.calibration.limits(len(classes))
    program.model.metadata_props.update({name: json.dumps(x) for name, x in about.items()})
    for node in program.model.graph.all_nodes():  # these name the exporter's own files
        node.metadata_props.clear()
    program.save(folder / "model.onnx")
    files.write_text(folder / "model.json", json.dumps(about, indent=2, ensure_ascii=False) + "\n")
