"""Building a network by the name of its architecture."""

from typing import Literal

from leyden.errors import require
from leyden.models.nmt.language_models import LanguageModelSettings
from leyden.models.nmt.network import Network, NetworkConfig
from leyden.models.nmt.recurrent import AttentionalBiLstm, Recurrent, Seq2Seq
from leyden.models.nmt.transformer import Transformer

Architecture = Literal["transformer", "bilstm", "seq2seq"]

# Settings that only some architectures read. Any other refuses them, and never ignores them.
_READ_BY = {
    "attention_dropout": "transformer",
    "activation_dropout": "transformer",
    "language_embeddings": "transformer",
    "lexical_shortcut": "transformer",
    "sharing.attention": "bilstm",
    "sharing.pre_output": "bilstm seq2seq",
    "recurrent.hidden_dim": "bilstm seq2seq",
    "recurrent.pre_output": "bilstm seq2seq",
    "recurrent.summary": "seq2seq",
    "recurrent.summary_into": "seq2seq",
    "recurrent.input_feeding": "bilstm",
    "recurrent.discriminate_before_map": "bilstm",
}


def build(
    architecture: Architecture,
    config: NetworkConfig,
    recurrent: Recurrent,
    language_models: LanguageModelSettings | None,
) -> Network:
    """Return a fresh network, with language models if their settings are given."""
    groups = {"": config, "sharing": config.sharing, "recurrent": recurrent}
    for option, readers in _READ_BY.items():
        group, _, name = option.rpartition(".")
        default = getattr(type(groups[group]), name)
        require(
            architecture in readers.split() or getattr(groups[group], name) == default,
            f"--model.{option} does not apply to {architecture}; set it to "
            f"{'null' if default is None else str(default).lower()}.",
        )
    if architecture != "transformer":
        kind = AttentionalBiLstm if architecture == "bilstm" else Seq2Seq
        return kind(config, recurrent, language_models)
    require(
        language_models is None,
        "--model.lambda_language_model needs --model.architecture bilstm or seq2seq.",
    )
    require(
        config.dim % config.heads == 0,
        f"--model.heads {config.heads} must divide --model.dim {config.dim}.",
    )
    return Transformer(config)
