"""Where a new run's weights come from: pretrained vectors, and parts of other checkpoints."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from leyden.errors import require
from leyden.io import checkpoint
from leyden.models.nmt.network import Network
from leyden.tasks.nmt.batches import HasVectors
from leyden.tasks.nmt.subwords import Subwords
from leyden.training import sharding

log = logging.getLogger(__name__)
_KEYS = {
    "encoder": ("network.encoder.",),
    "decoder": ("network.decoder.", "network.output_"),
    "discriminator": ("discriminator.",),
}


@dataclass(frozen=True)
class Start:
    """The first weights of a new run. A part comes from a checkpoint with the same vocabulary.

    Args:
        encoder: Take the encoder, and the embeddings that it reads, from this checkpoint.
        decoder: Take the decoder, its embeddings and the output layer from this one.
        discriminator: Take the discriminator from this one.
        vectors_to_output: The data's pretrained vectors also fill an untied output layer.
        freeze_encoder_embeddings: Never train the encoder's pretrained or reloaded embeddings.
        freeze_decoder_embeddings: Likewise for the decoder's.
    """

    encoder: Path | None = None
    decoder: Path | None = None
    discriminator: Path | None = None
    vectors_to_output: bool = False
    freeze_encoder_embeddings: bool = False
    freeze_decoder_embeddings: bool = False

    @property
    def parts(self) -> dict[str, Path]:
        named = {name: getattr(self, name) for name in _KEYS}
        return {name: Path(path) for name, path in named.items() if path is not None}

    def freeze(self, network: Network) -> None:
        of_encoder, of_decoder = self.freeze_encoder_embeddings, self.freeze_decoder_embeddings
        require(
            of_encoder == of_decoder or not network.config.share_embeddings,
            "--model.start: both sides use the same embeddings, so freeze both or neither, or "
            "set --model.share_embeddings to false.",
        )
        require(
            not (of_decoder and network.config.tie_output),
            "--model.start.freeze_decoder_embeddings would freeze the output layer too. Set "
            "--model.tie_output to false.",
        )
        for frozen, side in ((of_encoder, network.encoder), (of_decoder, network.decoder)):
            for table in network.tables(side) if frozen else ():
                table.requires_grad_(False)

    def apply(self, module: nn.Module, network: Network, subwords: Subwords, data: object) -> None:
        """Fill a new model, which holds `network` and perhaps a `discriminator`."""
        filled = isinstance(data, HasVectors) and self._fill(network, subwords, data)
        require(
            filled or not self.vectors_to_output,
            "--model.start.vectors_to_output needs --data.vectors or --data.vector_files.",
        )
        reloaded = {id(p) for part in self.parts for p in self._reload(module, part, subwords)}
        for table in (*network.tables(network.encoder), *network.tables(network.decoder)):
            require(
                table.requires_grad or filled or id(table) in reloaded,
                "--model.start: frozen embeddings would stay random. Give --data.vectors, "
                "--data.vector_files or a checkpoint to reload that side from.",
            )

    def _fill(self, network: Network, subwords: Subwords, data: HasVectors) -> bool:
        dim, users = network.config.dim, dict[nn.Parameter, dict[str, None]]()
        for index, lang in enumerate(subwords.langs):
            tables = [network.table(side, index) for side in (network.encoder, network.decoder)]
            for table in tables + [network.output_table(index)] * self.vectors_to_output:
                users.setdefault(table, {})[lang] = None
        found = {langs: data.subword_vectors(dim, langs) for langs in {*map(tuple, users.values())}}
        for table, langs in users.items():
            if (vectors := found[tuple(langs)]) is None:
                return False
            require(
                table.size(1) == dim,
                "--model.start.vectors_to_output needs an output layer of the embeddings' size; "
                "set --model.recurrent.pre_output.",
            )
            whole = sharding.gathered(table.detach()).clone()
            whole[torch.from_numpy(vectors.ids)] = torch.from_numpy(vectors.values).to(whole)
            _overwrite(table, whole)
        return True

    def _reload(self, module: nn.Module, part: str, subwords: Subwords) -> list[nn.Parameter]:
        option, path = f"--model.start.{part}", self.parts[part]
        network, discriminator = module.network, module.discriminator
        assert isinstance(network, Network)
        if part == "discriminator":
            require(discriminator is not None, f"{option} needs --model.lambda_adversarial.")
            parameters = list(module.get_submodule(part).parameters())
        elif part == "encoder":
            parameters = [*network.encoder_parameters(), *network.tables(network.encoder)]
        else:
            parameters = network.decoder_parameters()
        contents = checkpoint.read(path)
        vocabs, saved = contents[checkpoint.RECORD].get("vocabs") or {}, contents["state_dict"]
        require(
            part == "discriminator" or vocabs.get("subwords") == subwords.serialised,
            f"{option}: {path} has another vocabulary. Add --data.vocab_from {path}.",
        )
        wanted = set(map(id, parameters))
        ours = {name: p for name, p in module.named_parameters() if id(p) in wanted}
        for name in [*ours, *(name for name in saved if name.startswith(_KEYS[part]))]:
            require(
                name in ours and name in saved and ours[name].shape == saved[name].shape,
                f"{option}: {path} differs from this model in {name}. Use the settings that it "
                "was trained with.",
            )
        heads = contents.get("hyper_parameters", {}).get("heads", network.config.heads)
        require(
            part == "discriminator" or heads == network.config.heads,
            f"{option}: the weights in {path} need --model.heads {heads}.",
        )
        for name, parameter in ours.items():
            _overwrite(parameter, saved[name])
        log.info("The %s starts from %s.", part, path)
        return parameters


@torch.no_grad()
def _overwrite(parameter: nn.Parameter, whole: Tensor) -> None:
    parameter.copy_(sharding.placed_like(whole.to(parameter.dtype), parameter))
