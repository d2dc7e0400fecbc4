"""Fetching the encoder that `--model.text_encoder` names, and pinning it in a checkpoint."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import xxhash
from jsonargparse.typing import register_type

from leyden.errors import LeydenError, UserError, require
from leyden.models.parser.config import PretrainedSettings
from leyden.models.parser.text_encoder import TextEncoder

_LONGEST_WINDOW, _LAYERS = 512, 4

if TYPE_CHECKING:
    Folder = Path
else:

    class Folder:
        """A setting that is a path only if the folder exists, and is then stored as one."""

    def _existing(value: Any) -> Path:
        if not str(value) or not Path(value).expanduser().is_dir():
            raise ValueError(f"{value} is no folder")
        return Path(value)

    register_type(Folder, str, _existing, type_check=lambda value, _: isinstance(value, Path))


@dataclass(frozen=True)
class Pin:
    """Which encoder a parser was trained over. It holds no path, since exports keep it.

    Attributes:
        name: Its name on the hub, or None for a folder.
        revision: Its commit there.
        digest: Of its weights and subwords, by which a copy is known wherever it lies.
    """

    name: str | None
    revision: str | None
    digest: str

    @classmethod
    def of(cls, stored: str | None) -> "Pin | None":
        return cls(**json.loads(stored)) if stored else None

    def stored(self) -> str:
        return json.dumps(asdict(self))

    def __str__(self) -> str:
        return f"{self.name} at revision {self.revision}" if self.name else "an encoder in a folder"


def load_text_encoder(
    source: Path | str | None, settings: PretrainedSettings, pin: Pin | None
) -> tuple[TextEncoder, Pin]:
    """Return an encoder, frozen, which must be the pinned one if there is a pin."""
    needed = (
        f" The checkpoint was trained over {pin}, which it does not hold. Give a folder with a "
        "copy of that as --model.text_encoder."
        if pin
        else ""
    )
    require(source is not None, f"The text encoder is missing.{needed}")
    folder = Path(str(source)).expanduser()
    name = None if folder.is_dir() else str(source)
    require(
        name is None or not (folder.is_absolute() or name.startswith(".")),
        f"--model.text_encoder {source}: there is no such folder.{needed}",
    )
    revision = pin.revision if pin and pin.name == name else settings.revision
    try:
        import transformers
    except ImportError:
        raise UserError(
            "--model.text_encoder needs an extra: pip install '.[pretrained]'."
        ) from None
    try:
        revision = _commit(name, revision) if name else None
        with _quietly(transformers), torch.random.fork_rng(devices=[]):
            encoder = _read(transformers, name or str(folder), revision, settings)
    except (LeydenError, MemoryError):
        raise
    except Exception as error:  # the hub, the files' formats and each model have their own
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(". ")
        fault = "is no folder, and could not be fetched" if name else "could not be read"
        raise UserError(f"--model.text_encoder {source} {fault}: {cause}.{needed}") from None
    found = Pin(name, revision, _digest(encoder))
    require(
        pin is None or pin.digest == found.digest,
        f"--model.text_encoder {source} has other weights or subwords than training had, or "
        f"--model.pretrained picks other layers of it. A frozen encoder's parser cannot go on "
        f"with --model.pretrained.fine_tune, nor the reverse.{needed}",
    )
    return encoder, pin or found


def _commit(name: str, revision: str | None) -> str:
    """The hub's cache keeps each file in a folder that is named after its commit."""
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision)).parent.name


def _read(
    transformers: Any, source: str, revision: str | None, settings: PretrainedSettings
) -> TextEncoder:
    where = {"revision": revision, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(source, **where)
    require(
        not config.is_encoder_decoder,
        f"--model.text_encoder {source} is an encoder with a decoder. Name one like BERT.",
    )
    depth = config.num_hidden_layers
    # Syntax is clearest in the middle of a frozen encoder (Hewitt and Manning 2019).
    top = depth if settings.fine_tune else -(-2 * depth // 3)
    layers = settings.layers or list(range(max(1, top - _LAYERS + 1), top + 1))
    require(max(layers) <= depth, f"--model.pretrained.layers: {source} has only {depth} layers.")
    config.num_hidden_layers = max(layers)  # those above would be run for nothing
    transformer, report = transformers.AutoModel.from_pretrained(
        source, config=config, dtype=torch.float32, output_loading_info=True, **where
    )
    if getattr(transformer, "pooler", None) is not None:  # unused, and often not published
        transformer.pooler = None
    lacking = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    require(not lacking, f"--model.text_encoder {source} lacks weights: {', '.join(lacking[:3])}.")
    tokeniser = transformers.AutoTokenizer.from_pretrained(source, **where)
    require(
        len(tokeniser) > len(tokeniser.all_special_ids),
        f"--model.text_encoder {source} lacks its tokeniser's files, such as tokenizer.json.",
    )
    # RoBERTa and its kin number their positions from 2.
    positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW + 2) - 2
    window = min(tokeniser.model_max_length, positions, _LONGEST_WINDOW)
    encoder = TextEncoder(transformer, tokeniser, layers, window).eval().requires_grad_(False)
    encoder([["a"]])  # a model that is not for text fails here, and not in the middle of a run
    return encoder


def _digest(encoder: TextEncoder) -> str:
    """The weights' names and order are left out, since they vary with the library's version."""
    weights = sorted(
        xxhash.xxh3_128_hexdigest(x.numpy().ravel().data) for x in encoder.parameters()
    )
    subwords = encoder.tokeniser.convert_ids_to_tokens(range(encoder.tokeniser.vocab_size))
    return xxhash.xxh3_128_hexdigest(json.dumps([weights, subwords, encoder.layers]).encode())


@contextmanager
def _quietly(transformers: Any) -> Iterator[None]:
    """It would list the weights of every layer that is left out, and draw bars in a log."""
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if has_bars and not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars and not sys.stderr.isatty():
            logging.enable_progress_bar()
