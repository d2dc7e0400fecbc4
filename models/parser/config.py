"""What a parser's network is made of, once its settings have been checked against the lexicons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from leyden.errors import require
from leyden.models.parser import templates
from leyden.models.parser.attributes import OF_FORMS, OF_TAGS, Attribute, Lexicon
from leyden.models.parser.lemmatiser import Lemmatiser
from leyden.models.parser.tagset import Tags, Tagset
from leyden.models.parser.templates import CONTEXT, Features
from leyden.models.parser.text_encoder import TextEncoder
from leyden.tasks.parser.conllu import DEPREL, HEAD, LEMMA
from leyden.tasks.parser.lexicons import Lexicons, by_count
from leyden.tasks.parser.transitions import TaggerSystem

Encoder = Literal["bilstm", "none"]
Initialisation = Literal["torch", "syntaxnet"]

BILSTM_FEATURES = ("context @ s0..2 b0",)
SYNTAXNET_FEATURES = (
    "word,dim=64 @ b0..3 s0..3 dependents",
    "tag,dim=32 @ b0..3 s0..3 dependents",
    "label,dim=32 @ dependents",
)
_TAGGER_FEATURES = (
    "word,dim=64 @ -4..3",
    "digit,dim=4 @ 0",
    "hyphen,dim=4 @ 0",
    "suffix2,dim=8 @ -1..1",
    "prefix2,dim=8 @ -1..1",
)
_BILSTM_INPUTS = ["lower,min_count=2", "shape", "prefix1", "prefix3", "ngrams3,min_count=3"]
_BILSTM_INPUTS += ["suffix1", "suffix2", "suffix3", "suffix4,min_count=2"]


@dataclass(frozen=True)
class BiLSTMSettings:
    """The BiLSTM, which also tags.

    Attributes:
        inputs: Attributes of a word's form, whose vectors are added up. null is the lower-cased
            word, its shape, affixes and character trigrams.
        dim: The size of those vectors.
        hidden_dim: The size of each direction's state.
        layers: The depth.
        tag_layer: The layer, from 1, that predicts the tags.
        head_dim: Also score every word as every other's head, with vectors of this size; null
            does not.
    """

    inputs: list[str] | None = None
    dim: int = 96
    hidden_dim: int = 128
    layers: int = 2
    tag_layer: int = 1
    head_dim: int | None = None

    def __post_init__(self) -> None:
        for name in ("dim", "hidden_dim", "layers"):
            require(getattr(self, name) >= 1, f"--model.bilstm.{name} must be at least 1.")
        require(
            self.head_dim is None or self.head_dim >= 1,
            "--model.bilstm.head_dim must be at least 1.",
        )
        require(self.inputs != [], "--model.bilstm.inputs needs at least one attribute.")
        require(
            1 <= self.tag_layer <= self.layers,
            f"--model.bilstm.tag_layer must be from 1 to {self.layers}, the depth.",
        )


@dataclass(frozen=True)
class TaggerSettings:
    """The window tagger, which a parser with no encoder reads its tags from.

    Attributes:
        features: Its templates; null is those of SyntaxNet's tutorial.
        hidden_dims: Its ReLU layers.
        steps: It trains first, for this many steps or this share of the run, and is then fixed.
        optimizer: Replaces `--model.optimizer` for it.
        lr: Replaces `--model.lr` for it.
        lr_decay_steps: Replaces `--model.lr_decay_steps` for it.
        noisy_copies: Tag the training text this many times with dropout on, so that the parser
            trains on as many mistakes as it will meet. 0 tags it once, without.
    """

    features: list[str] | None = None
    hidden_dims: tuple[int, ...] = (128,)
    steps: int | str = "20%"
    optimizer: str | None = None
    lr: float | None = None
    lr_decay_steps: int | None = None
    noisy_copies: int = 0

    def __post_init__(self) -> None:
        require(self.noisy_copies >= 0, "--model.tagger.noisy_copies must not be negative.")


@dataclass(frozen=True)
class PretrainedSettings:
    """How `text_encoder` is used.

    Attributes:
        revision: A branch, tag or commit on the hub. A checkpoint keeps the commit that it meant.
        layers: Those whose states are averaged, from 1. null is the four that end two thirds of
            the way up, or with `fine_tune` the top four.
        dim: A word's vector is projected to this size, and joins the BiLSTM's input.
        fine_tune: Train the encoder too, and keep it in the checkpoint. This needs a GPU to be
            quick.
        lr: Its peak learning rate then, under AdamW.
    """

    revision: str | None = None
    layers: list[int] | None = None
    dim: int = 256
    fine_tune: bool = False
    lr: float = 3e-5

    def __post_init__(self) -> None:
        require(self.dim >= 1, "--model.pretrained.dim must be at least 1.")
        require(self.lr >= 0, "--model.pretrained.lr must not be negative.")
        require(
            self.layers is None or min(self.layers, default=0) >= 1,
            "--model.pretrained.layers needs at least one layer, and they count from 1.",
        )


class NetworkConfig:
    """The templates, lexicons and sizes of a network. `DependencyParser` describes the settings.

    Attributes:
        root_label: The commonest label of the root's arcs, for the baseline.
        next_word_label: Likewise of arcs from the next word; or of any, if those were not counted.
        bilstm: None if there is no encoder.
        tagger_features: None if there is one.
        lemmatiser: None if lemmas are not wanted, or training had none.
        text_encoder: As it was published. It is frozen, and no part of the network.
        columns: Those that are predicted.
    """

    def __init__(
        self,
        lexicons: Lexicons,
        *,
        encoder: Encoder,
        tags: Tags,
        features: Sequence[str] | None,
        hidden_dims: Sequence[int],
        bilstm: BiLSTMSettings,
        tagger: TaggerSettings,
        lemmas: bool = True,
        text_encoder: TextEncoder | None = None,
        pretrained: PretrainedSettings = PretrainedSettings(),
    ) -> None:
        self.text_encoder, self.pretrained = text_encoder, pretrained
        self.folds_quotes = lexicons.folds_quotes
        self.system, self.labels = lexicons.system(), by_count(lexicons.labels)
        self.root_label = by_count(lexicons.root_labels)[0]
        of_words = lexicons.labels - lexicons.root_labels or lexicons.labels
        self.next_word_label = lexicons.next_word_label or by_count(of_words)[0]
        self.tagset = Tagset(lexicons.analyses, tags)
        has_lemmas = lemmas and bool(lexicons.lemmas)
        self.lemmatiser = Lemmatiser(lexicons.lemmas, self.tagset) if has_lemmas else None
        self.columns = [*[LEMMA] * has_lemmas, *self.tagset.columns, HEAD, DEPREL]
        self.tagger_system = TaggerSystem(len(self.tagset))
        self.hidden_dims, self.tagger_hidden_dims = list(hidden_dims), list(tagger.hidden_dims)
        require(min([*hidden_dims, *tagger.hidden_dims, 1]) >= 1, "hidden_dims must be at least 1.")
        require(features != [] and tagger.features != [], "features needs at least one template.")
        self.bilstm = bilstm if encoder == "bilstm" else None
        self.inputs: list[Attribute] = []
        self.tagger_features: Features | None = None
        texts: Sequence[str]
        if self.bilstm:
            texts, option = bilstm.inputs or _BILSTM_INPUTS, "--model.bilstm.inputs"
            self.inputs = [templates.attribute_of(x, list(OF_FORMS), option)[0] for x in texts]
        else:
            texts, option = tagger.features or _TAGGER_FEATURES, "--model.tagger.features"
            self.tagger_features = Features([templates.of_tagger(x, option) for x in texts])
        texts = features or (BILSTM_FEATURES if self.bilstm else SYNTAXNET_FEATURES)
        width = 2 * bilstm.hidden_dim if self.bilstm else 0
        self.features = Features([templates.of_parser(x, "--model.features", width) for x in texts])
        every = self.features.templates + (self.tagger_features or Features([])).templates
        read = [x.attribute for x in every if not x.of_state and x.attribute.name != CONTEXT]
        require(
            tags == "all" or all(each.name != "morphology" for each in read),
            "--model.features: morphology needs --model.tags all.",
        )
        self.lexicons = {
            each: Lexicon(each, self.tagset.counts if each.name in OF_TAGS else lexicons.words)
            for each in dict.fromkeys([*self.inputs, *read])
        }
