"""Training steps on the meta device, which takes the paths of a GPU and holds no values.

Reading a value there raises, as does a shape that depends on one, or a tensor left on the host.
"""

from contextlib import nullcontext

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.strategies import SingleDeviceStrategy

from leyden.datamodules.image import ImageData
from leyden.datamodules.kg import TripleData
from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.parser import TreebankData
from leyden.models.image import ImageClassifier
from leyden.models.kg import LinkPredictor
from leyden.models.kg.graph import EdgeLists
from leyden.models.nmt import Translator
from leyden.models.parser import DependencyParser

META = torch.device("meta")
SGD = {"optimizer": "sgd,momentum=0.9"}  # fused optimizers refuse the meta device
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_autocast(monkeypatch):
    """torch has none for the meta device, not even to turn off."""
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())


class Anywhere(CPUAccelerator):
    def setup_device(self, device):
        pass


class OnMeta(SingleDeviceStrategy):
    def teardown(self):
        pass


class Done(Exception):
    pass


class TwoSteps(pl.Callback):
    def __init__(self):
        self.losses = []

    def on_train_batch_end(self, trainer, module, outputs, *args):
        self.losses.append(outputs["loss"])
        if len(self.losses) == 2:
            raise Done


def assert_trains_blind(model, data):
    steps = TwoSteps()
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    trainer = pl.Trainer(
        strategy=OnMeta(META, Anywhere()),
        max_steps=4,
        limit_val_batches=0,
        callbacks=steps,
        enable_model_summary=False,
        **quiet,
    )
    trainer.clip_limit = 1.0
    with pytest.raises(Done):
        trainer.fit(model, datamodule=data)
    assert all(loss.is_meta for loss in steps.losses)


def test_translation():
    data = TranslationData(dataset="sample", vocab_size=500)
    sizes = {"dim": 16, "heads": 2, "feedforward_dim": 16, "encoder_layers": 1, "decoder_layers": 1}
    assert_trains_blind(Translator(data.vocabs, **sizes, **SGD), data)


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": "edges", "scoring": "complex", "lambda_relation_prediction": 1},
        {"encoder": "none", "scoring": "rotate", "negatives": {"count": 8}},
    ],
)
def test_graphs(settings):
    data = TripleData(dataset="sample")
    model = LinkPredictor(data.vocabs, dim=8, neighbours={"train_mentions": 0}, **settings, **SGD)
    model.on_fit_start = lambda: None
    graph = model.graph  # its indices are built once, from the facts' values
    for owner in (graph.edges, graph.degrees is None or graph):
        tensors = {k: x for k, x in vars(owner).items() if not isinstance(x, EdgeLists)}
        vars(owner).update({k: x.to(META) for k, x in tensors.items() if torch.is_tensor(x)})
    assert_trains_blind(model, data)


def test_pictures_are_kept_and_augmented_on_the_device():
    augment = {"shift": 2, "flip": 0.5, "erase": 4, "mixup": 0.2}
    data = ImageData(dataset="sample", augment=augment, batch_size=8)
    assert_trains_blind(ImageClassifier(data.vocabs, widths=(24, 24), **SGD), data)
    assert data.train_batches(0)[0].pixels.is_meta
    data.num_workers = 1
    assert data.train_batches(0)[0].pixels.is_cpu


def test_a_bilstm_parser():
    data = TreebankData(dataset="sample", batch_words=30)
    bilstm = {"dim": 8, "hidden_dim": 8, "head_dim": 8}
    assert_trains_blind(DependencyParser(data.vocabs, bilstm=bilstm, **SGD), data)


def test_a_window_tagger():
    data = TreebankData(dataset="sample", batching="states")
    tagger = {"steps": 2}
    assert_trains_blind(DependencyParser(data.vocabs, encoder="none", tagger=tagger, **SGD), data)


def test_what_is_too_large_to_keep_whole_on_the_device_is_not(monkeypatch):
    monkeypatch.setattr("leyden.models.kg.module._DENSE_ON_A_GPU", 10_000)
    monkeypatch.setattr("leyden.datamodules.image.module._BYTES_ON_A_GPU", 10_000)
    trainer = pl.Trainer(strategy=OnMeta(META, Anywhere()), logger=False)
    for dim, sparse in ((2, False), (100, True)):
        model = LinkPredictor(TripleData(dataset="sample").vocabs, dim=dim, encoder="none")
        model.trainer = trainer
        model.configure_optimizers()
        assert model.network.entities.sparse == sparse
    pictures = ImageData(dataset="sample")
    pictures.trainer = trainer
    assert pictures.batch_device() is None
