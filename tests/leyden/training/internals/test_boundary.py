"""Private parts of Lightning and torch are used in one package, and each use there is pinned."""

import ast
import inspect
from importlib import import_module, metadata

import pytest
import pytorch_lightning as pl
import torch
from packaging.requirements import Requirement
from pytorch_lightning.strategies import DDPStrategy, ModelParallelStrategy

from leyden.training.internals import onednn, operators, progress, strategies
from leyden.training.trainer import Trainer
from tests import floors
from tests.harness import CHECKOUT
from tests.plugins import PlainPoints, Regression

INTERNALS = CHECKOUT / "leyden/training/internals"
SOURCES = [
    path
    for folder in ("leyden", "models", "datamodules", "callbacks", "examples")
    for path in (CHECKOUT / folder).rglob("*.py")
]
LIBRARIES = ("torch", "pytorch_lightning", "lightning_fabric", "torchmetrics")
# Python's own, which only look private.
PUBLIC = {"_replace", "_asdict", "_fields", "_make", "_exit"}
# Lightning's loops have public names, but are instances of private classes.
LOOPS = {"fit_loop", "validate_loop", "test_loop", "predict_loop"}
INHERITED = {
    "Module": dir(pl.LightningModule()),
    "Trainer": dir(pl.Trainer(logger=False)),
    "Strategy": dir(ModelParallelStrategy()),
    "DDP": dir(DDPStrategy()),
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def private_uses(source):
    """Yield private imports from the libraries, others' private attributes, and inherited ones."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".")
                if parts[0] in LIBRARIES and any(map(is_private, parts)):
                    yield ".".join(parts)
        elif isinstance(node, ast.Attribute):
            own = (
                getattr(node.value, "id", None) in ("self", "cls") or f"def {node.attr}(" in source
            )
            foreign = is_private(node.attr) and not own and f"self.{node.attr}" not in source
            if foreign or node.attr in LOOPS:
                yield ast.unparse(node)
    for kind in (x for x in ast.walk(tree) if isinstance(x, ast.ClassDef)):
        bases = " ".join(map(ast.unparse, kind.bases))
        theirs = {name for word, names in INHERITED.items() if word in bases for name in names}
        names = (getattr(x, "attr", getattr(x, "name", None)) for x in ast.walk(kind))
        yield from (name for name in names if name in theirs and is_private(name))


@pytest.mark.parametrize(
    "source",
    [
        "from torch.nn.modules.batchnorm import _BatchNorm",
        "import torch._dynamo",
        "torch._foreach_mul_(x, 2)",
        "self.trainer._logger_connector.metrics",
        "trainer.fit_loop.epoch_loop",
        "class Mine(pl.LightningModule):\n    def f(self): return self._trainer",
    ],
)
def test_each_kind_of_private_use_is_found(source):
    assert list(private_uses(source))


def test_only_internals_touches_private_parts():
    allowed = (INTERNALS, CHECKOUT / "leyden/config/parser_internals.py")  # jsonargparse's
    outside = (path for path in SOURCES if not any(map(path.is_relative_to, allowed)))
    found = {str(x): uses for x in outside if (uses := [*private_uses(x.read_text("utf-8"))])}
    assert len(found.pop(str(CHECKOUT / "models/nmt/scores.py"))) == 2  # sacrebleu's, as it says
    assert not found


@pytest.mark.parametrize("path", sorted(INTERNALS.glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_each_private_method_that_is_overridden_still_exists(path):
    """If a release renamed one, the override would silently never be called."""
    module = import_module(f"leyden.training.internals.{path.stem}")
    source = path.read_text("utf-8")
    for _, kind in inspect.getmembers(module, inspect.isclass):
        base = kind.__mro__[1]
        if kind.__module__ != module.__name__ or not base.__module__.startswith(LIBRARIES):
            continue
        for name, method in vars(kind).items():
            is_helper = f"self.{name}" in source
            if inspect.isfunction(method) and is_private(name) and not is_helper:
                theirs = inspect.signature(getattr(base, name))
                assert list(inspect.signature(method).parameters) == list(theirs.parameters)


@pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec)")
def test_the_loops_counters():
    seen = []

    def note(trainer, *_):
        counters = (progress.batches_begun, progress.batches_begun_in_epoch)
        counters += (progress.batches_completed, progress.is_loaders_last_batch)
        seen.append([count(trainer) for count in counters])

    watcher = pl.callbacks.LambdaCallback(on_train_batch_start=note)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_steps=6, callbacks=[watcher], **quiet).fit(Regression(), PlainPoints())
    assert seen[3:] == [[4, 4, 3, False], [5, 5, 4, True], [6, 1, 5, False]]


def test_the_strategies_settings():
    ddp, static = DDPStrategy(), DDPStrategy(static_graph=True)
    for each in (ddp, static):
        strategies.find_unused_parameters(each)
    assert ddp._ddp_kwargs == {"find_unused_parameters": True}
    assert static._ddp_kwargs == {"static_graph": True}
    assert not strategies.has_checkpoint_io(ddp)
    assert strategies.only_shards(ModelParallelStrategy())
    assert not strategies.only_shards(ModelParallelStrategy(tensor_parallel_size=2))
    assert hasattr(ModelParallelStrategy(), "_data_parallel_size")
    spawning, rerunning = (pl.Trainer(strategy=x, logger=False) for x in ("ddp_spawn", "ddp"))
    assert strategies.spawns_ranks(spawning.strategy)
    assert strategies.reruns_the_script(rerunning.strategy)


def test_torchs_operators():
    tensors = [torch.zeros(2), torch.ones(1)]
    operators.lerp_each(tensors, [torch.full((2,), 4.0), torch.full((1,), 5.0)], 0.25)
    assert [each.tolist() for each in tensors] == [[1, 1], [2]]
    assert operators.is_batch_norm(torch.nn.BatchNorm1d(1))
    assert not operators.is_batch_norm(torch.nn.LayerNorm(1))
    assert issubclass(torch._dynamo.exc.BackendCompilerFailed, operators.compiler_error())
    fused = torch.optim.AdamW([torch.zeros(1)], fused=True)
    assert fused._step_supports_amp_scaling
    operators.refuse_fused_loss_scaling(fused)
    assert not fused._step_supports_amp_scaling


@pytest.mark.parametrize("name", ["torch", "pytorch-lightning", "torchmetrics", "jsonargparse"])
def test_a_library_with_private_parts_in_use_is_bounded_on_both_sides(name):
    required = {x.name: x.specifier for x in map(Requirement, floors.PROJECT["dependencies"])}
    assert {each.operator for each in required[name]} == {">=", "<"}
    assert required[name].contains(metadata.version(name), prereleases=True)


def test_every_dependency_has_a_floor():
    assert len(list(floors.floors())) >= len(floors.PROJECT["dependencies"])
    assert all(">=" in each for each in floors.PROJECT["dependencies"])


@pytest.mark.parametrize("present", [True, False])
def test_a_packed_layer_is_the_plain_one_with_or_without_onednns_operators(present, monkeypatch):
    if not present:
        monkeypatch.setattr(torch.ops, "mkldnn", object())
    layer, states = torch.nn.Linear(8, 5), torch.randn(3, 8)
    with torch.inference_mode():
        torch.testing.assert_close(onednn.packed(layer.weight, layer.bias)(states), layer(states))
