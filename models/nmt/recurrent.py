"""The two LSTM architectures: plain seq2seq, and a BiLSTM encoder with attention."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.errors import require
from leyden.models.nmt.language_models import Kind, LanguageModels, LanguageModelSettings
from leyden.models.nmt.lstm import BiLstm, Lstm, State, reverse
from leyden.models.nmt.network import Features, Langs, Network, NetworkConfig
from leyden.models.nmt.sharing import Side
from leyden.nn.attention import attend
from leyden.tasks.nmt.subwords import PAD


@dataclass(frozen=True)
class Recurrent:
    """Settings of the bilstm and seq2seq architectures.

    Args:
        hidden_dim: Size of LSTM states; by default the embeddings'.
        pre_output: Put a linear map to the embeddings' size, and a ReLU, before the output layer.
        summary: seq2seq: the sentence's vector is the last state, the maximum over time, or a
            linear map of the last state.
        summary_into: seq2seq: the vector joins every decoder input, or is the first hidden state.
        input_feeding: bilstm: the context joins the first decoder layer's input, not the second's.
        discriminate_before_map: bilstm: the discriminator sees the LSTM's states, not their map
            to the embeddings' size.
    """

    hidden_dim: int | None = None
    pre_output: bool = False
    summary: Literal["last", "max", "linear"] = "last"
    summary_into: Literal["inputs", "first_state"] = "inputs"
    input_feeding: bool = False
    discriminate_before_map: bool = False


class Memory(NamedTuple):
    """What the decoder reads, a row per sentence, and what a discriminator does."""

    states: Tensor
    mask: Tensor
    features: Features


class RecurrentNetwork(Network):
    """LSTM layers on both sides. A subclass says how the decoder reads the source."""

    entries = (*Network.entries, "language_model_logits")
    bidirectional: bool

    def __init__(
        self,
        config: NetworkConfig,
        settings: Recurrent,
        language_models: LanguageModelSettings | None = None,
    ) -> None:
        super().__init__(config)
        self.settings = settings
        self.hidden = hidden = config.dim if settings.hidden_dim is None else settings.hidden_dim
        require(hidden >= 1, "--model.recurrent.hidden_dim must be at least 1.")
        self.output_dim = config.dim if settings.pre_output else hidden
        require(
            self.output_dim == config.dim or not config.tie_output,
            "--model.tie_output needs --model.recurrent.hidden_dim to equal --model.dim, or "
            "--model.recurrent.pre_output.",
        )
        sharing, embedding = config.sharing, partial(_table, config.vocab_size, config.dim)
        width = hidden * (2 if self.bidirectional else 1)
        mapped = self._mapped_dim()
        shared = sharing.of_encoder(config.encoder_layers + bool(mapped))
        layer = BiLstm if self.bidirectional else Lstm
        self.encoder = Side(
            config.languages,
            lambda depth: layer(width if depth else config.dim, hidden),
            shared[: config.encoder_layers],
            None if config.share_embeddings else embedding,
            sharing.embeddings,
        )
        if mapped:
            self.encoder.add("map", partial(nn.Linear, width, mapped, bias=False), shared[-1])
        self.decoder = Side(
            config.languages,
            lambda depth: Lstm((hidden if depth else config.dim) + self._read_dim(depth), hidden),
            sharing.of_decoder(config.decoder_layers),
            embedding,
            sharing.embeddings,
        )
        if settings.pre_output:
            self.decoder.add(
                "pre_output", partial(nn.Linear, hidden, config.dim), sharing.pre_output
            )
        self._add_output(partial(_table, config.vocab_size, self.output_dim))
        self.language_models: LanguageModels | None = None
        if language_models is not None:
            self.language_models = LanguageModels(
                language_models, config, hidden, self.bidirectional
            )

    def _mapped_dim(self) -> int:
        """Return the output size of the linear map that ends the encoder, or 0."""
        raise NotImplementedError

    def _read_dim(self, depth: int) -> int:
        """Return the size of what a decoder layer reads from the source."""
        raise NotImplementedError

    def _first_layer(
        self, inputs: Tensor, state: State | None, memory: Memory, lang: int
    ) -> tuple[Tensor, State, Tensor | None]:
        """Return the layer's outputs and state, and what the second layer reads with them."""
        raise NotImplementedError

    def decode(self, encoded: Memory, prefix: Tensor, lang: int) -> Tensor:
        return self.advance(prefix, [None] * self.config.decoder_layers, encoded, lang)[0]

    def start_decoding(self, source: Tensor, langs: Langs = (0, 0)) -> "RecurrentDecoding":
        return RecurrentDecoding(self, source, langs)

    def blocks(self) -> list[nn.Module]:
        # A layer that runs once per position, or by halves, would be gathered as often.
        return []

    def advance(
        self, tokens: Tensor, states: list[State | None], memory: Memory, lang: int
    ) -> tuple[Tensor, list[State | None]]:
        """Read `[rows, positions]` tokens. A sentence's hypotheses are neighbouring rows."""
        inputs = self.dropout(self.look_up(tokens, self.decoder, lang, None))
        outputs, state, context = self._first_layer(inputs, states[0], memory, lang)
        after: list[State | None] = [state]
        for layer, before in zip(self.decoder.layers_of(lang)[1:], states[1:], strict=True):
            outputs = self.dropout(outputs)
            if context is not None:
                outputs, context = torch.cat([outputs, context.to(outputs.dtype)], 2), None
            outputs, state = layer(outputs, before)
            after.append(state)
        return self._logits(outputs, lang), after

    def language_model_logits(self, sentences: Tensor, lang: int) -> list[tuple[Tensor, Tensor]]:
        """Return the logits and the targets of each of a language's language models."""
        assert self.language_models is not None
        found = []
        for kind, own in self.language_models.of(lang):
            tokens = reverse(sentences, sentences != PAD) if kind == "backward" else sentences
            side = self.decoder if kind == "decoder" else self.encoder
            table = self.table(side, lang) if own.embedding is None else own.embedding
            inputs = self.dropout(F.embedding(tokens[:, :-1], table))
            lstm = own.lstm or self._shared_layer(kind, lang)
            # Zeros stand where seq2seq's decoder would read the source.
            outputs, _ = lstm(F.pad(inputs, (0, lstm.input_size - inputs.size(2))))
            if own.output is None:
                logits = self._logits(outputs, lang)
            else:
                logits = own.output(self.dropout(outputs))
            found.append((logits, tokens[:, 1:]))
        return found

    def _shared_layer(self, kind: Kind, lang: int) -> Lstm:
        layer = (self.decoder if kind == "decoder" else self.encoder).layers_of(lang)[0]
        if isinstance(layer, BiLstm):
            return layer.backward if kind == "backward" else layer.onward
        return layer

    def _run_encoder(self, source: Tensor, lang: int, mixture: Tensor | None) -> Features:
        states, mask = self.look_up(source, self.encoder, lang, mixture), source != PAD
        for layer in self.encoder.layers_of(lang):
            states = self.dropout(states)
            states = layer(states, mask) if self.bidirectional else layer(states)[0]
        return Features(states, mask)

    def _logits(self, outputs: Tensor, lang: int) -> Tensor:
        outputs = self.dropout(outputs)
        if self.settings.pre_output:
            outputs = self.decoder.of("pre_output", lang)(outputs).relu()
        return self.project(outputs, lang)


class Seq2Seq(RecurrentNetwork):
    """The decoder knows the source only as one vector (Sutskever et al. 2014)."""

    bidirectional = False

    @property
    def feature_dim(self) -> int:  # type: ignore[override]
        return self.hidden

    def _mapped_dim(self) -> int:
        return self.hidden if self.settings.summary == "linear" else 0

    def _read_dim(self, depth: int) -> int:
        return self.hidden if depth == 0 and self.settings.summary_into == "inputs" else 0

    def encode(self, source: Tensor, lang: int, mixture: Tensor | None = None) -> Memory:
        states, mask = self._run_encoder(source, lang, mixture)
        if self.settings.summary == "max":
            vector = states.masked_fill(~mask[..., None], -torch.inf).amax(1, keepdim=True)
        else:
            vector = states.take_along_dim(mask.sum(1)[:, None, None] - 1, 1)
        if self.settings.summary == "linear":
            vector = self.encoder.of("map", lang)(vector)
        return Memory(vector, mask[:, :1], Features(vector, mask[:, :1]))

    def _first_layer(
        self, inputs: Tensor, state: State | None, memory: Memory, lang: int
    ) -> tuple[Tensor, State, Tensor | None]:
        hypotheses = len(inputs) // len(memory.states)
        vector = memory.states.repeat_interleave(hypotheses, 0).to(inputs.dtype)
        if self.settings.summary_into == "inputs":
            inputs = torch.cat([inputs, vector.expand(-1, inputs.size(1), -1)], 2)
        elif state is None:
            state = State(vector[:, 0], torch.zeros_like(vector[:, 0]))
        outputs, after = self.decoder.layers_of(lang)[0](inputs, state)
        return outputs, after, None


class AttentionalBiLstm(RecurrentNetwork):
    """The decoder attends to a two-way encoder's states (Bahdanau et al. 2015)."""

    bidirectional = True

    def __init__(
        self,
        config: NetworkConfig,
        settings: Recurrent,
        language_models: LanguageModelSettings | None = None,
    ) -> None:
        require(
            settings.input_feeding or config.decoder_layers >= 2,
            "bilstm reads the source in its second decoder layer. Give --model.decoder_layers 2 "
            "or more, or --model.recurrent.input_feeding true.",
        )
        require(
            not (settings.input_feeding and language_models and language_models.decoder_lstm),
            "With --model.recurrent.input_feeding, the decoder's first layer needs a source. Set "
            "--model.language_model.decoder_lstm to false.",
        )
        super().__init__(config, settings, language_models)
        self.feature_dim = 2 * self.hidden if settings.discriminate_before_map else config.dim
        query = partial(nn.Linear, self.hidden, config.dim)
        self.decoder.add("query", query, config.sharing.attention)

    def _mapped_dim(self) -> int:
        return self.config.dim

    def _read_dim(self, depth: int) -> int:
        return self.config.dim if depth == (0 if self.settings.input_feeding else 1) else 0

    def encode(self, source: Tensor, lang: int, mixture: Tensor | None = None) -> Memory:
        before = self._run_encoder(source, lang, mixture)
        after = Features(self.encoder.of("map", lang)(before.states), before.mask)
        return Memory(*after, before if self.settings.discriminate_before_map else after)

    def _first_layer(
        self, inputs: Tensor, state: State | None, memory: Memory, lang: int
    ) -> tuple[Tensor, State, Tensor | None]:
        layer = self.decoder.layers_of(lang)[0]
        zeros = inputs.new_zeros(len(inputs), self.hidden)
        state = state or State(zeros, zeros)
        if not self.settings.input_feeding:
            outputs, after = layer(inputs, state)
            previous = torch.cat([state.hidden[:, None].to(outputs.dtype), outputs[:, :-1]], 1)
            return outputs, after, self._attend(previous, inputs, memory, lang)
        every = []
        for each in inputs.split(1, 1):
            context = self._attend(state.hidden[:, None], each, memory, lang)
            output, state = layer(torch.cat([each, context.to(each.dtype)], 2), state)
            every.append(output)
        return torch.cat(every, 1), state, None

    def attention_to_source(self, source: Tensor, prefix: Tensor, langs: Langs) -> Tensor:
        memory, lang = self.encode(source, langs[0]), langs[1]
        inputs = self.look_up(prefix, self.decoder, lang, None)
        outputs = self._first_layer(inputs, None, memory, lang)[0]
        queries = self._queries(F.pad(outputs[:, :-1], (0, 0, 1, 0)), inputs, lang)
        scores = queries.float() @ memory.states.float().mT
        return scores.masked_fill(~memory.mask[:, None], -torch.inf).softmax(-1)

    def _queries(self, previous: Tensor, inputs: Tensor, lang: int) -> Tensor:
        return self.decoder.of("query", lang)(previous) + inputs

    def _attend(self, previous: Tensor, inputs: Tensor, memory: Memory, lang: int) -> Tensor:
        queries = self._queries(previous, inputs, lang).to(memory.states.dtype)
        by_sentence = queries.reshape(len(memory.states), -1, queries.size(2))
        contexts = attend(
            by_sentence, memory.states, memory.states, memory.mask[:, None], scale=1.0
        )
        return contexts.reshape(queries.shape)


class RecurrentDecoding:
    """A recurrent network's side of a search: every layer's state."""

    def __init__(self, network: RecurrentNetwork, source: Tensor, langs: Langs) -> None:
        self.network, self.lang = network, langs[1]
        self.memory: Memory = network.encode(source, langs[0])
        self.states: list[State | None] = [None] * network.config.decoder_layers

    def step(self, tokens: Tensor) -> Tensor:
        rows = tokens.reshape(-1, 1)
        logits, self.states = self.network.advance(rows, self.states, self.memory, self.lang)
        return logits.view(*tokens.shape, -1)

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        memory = self.memory
        self.memory = memory._replace(states=memory.states[sentences], mask=memory.mask[sentences])
        self.states = [
            state and State(state.hidden[rows], state.cell[rows]) for state in self.states
        ]


def _table(rows: int, dim: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, dim) * 0.1)
