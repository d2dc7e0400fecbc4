"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009) in their official files, Python or binary."""

import logging
import pickle
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from leyden.datamodules import download
from leyden.datamodules.download import Download
from leyden.datamodules.folders import data_folder
from leyden.datamodules.image.listing import Listing
from leyden.errors import UserError, require
from leyden.io import files
from leyden.io.passwords import failure_reason
from leyden.io.text import TextReader, require_file

log = logging.getLogger(__name__)
_PIXEL_BYTES = 3 * 32 * 32
_BATCHES = tuple(f"data_batch_{number}" for number in range(1, 6))


@dataclass(frozen=True)
class Edition:
    """The files of one download.

    Attributes:
        label_bytes: In a binary edition, the bytes before each picture; the last is its class.
        key: In a Python edition, what the labels' key starts with.
    """

    folder: str
    names: str
    train: tuple[str, ...]
    test: str
    label_bytes: int = 0
    key: str = ""


EDITIONS = (
    Edition("cifar-10-batches-py", "batches.meta", _BATCHES, "test_batch"),
    Edition("cifar-100-python", "meta", ("train",), "test", key="fine_"),
    Edition(
        "cifar-10-batches-bin",
        "batches.meta.txt",
        tuple(f"{name}.bin" for name in _BATCHES),
        "test_batch.bin",
        label_bytes=1,
    ),
    Edition("cifar-100-binary", "fine_label_names.txt", ("train.bin",), "test.bin", label_bytes=2),
)


def find(root: Path) -> tuple[Edition, Path] | None:
    """Return the edition that a folder is, or holds, and that edition's own folder."""
    found = [
        (edition, folder)
        for edition in EDITIONS
        for folder in (root, root / edition.folder)
        if (folder / edition.names).is_file()
        and any((folder / name).is_file() for name in (*edition.train, edition.test))
    ]
    require(len(found) <= 1, f"{root} holds several CIFAR sets; give --data.root one's own folder.")
    return found[0] if found else None


def published(name: str) -> Path:
    """Return the folder of cifar10 or cifar100, verified by the checksums that torchvision has."""
    from torchvision import datasets

    source, root = getattr(datasets, name.upper()), data_folder() / name
    folder = root / source.base_folder
    listed = [*source.train_list, *source.test_list, (source.meta["filename"], source.meta["md5"])]

    def damaged() -> list[str]:
        return [x for x, md5 in listed if not datasets.utils.check_integrity(folder / x, md5)]

    try:
        if damaged():  # a shared copy may be read-only, and so take no lock
            root.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(root / ".lock"):
                if names := damaged():
                    archive = f"{name}/{source.filename}"
                    _unpack(Download(archive, source.url, source.tgz_md5, "md5"), names, folder)
    except download.FAILURES as error:
        raise UserError(
            f"{folder} is missing or damaged, and could not be downloaded "
            f"({failure_reason(error)}). Fetch {source.url} and unpack it in {root}, "
            "or give --data.root."
        ) from None
    return folder


def _unpack(archive: Download, names: list[str], folder: Path) -> None:
    """Write only the named files, each atomically, since another run may be reading the rest."""
    if folder.exists():
        # As an error, since any rank may be the one to find it, and most show nothing less.
        log.error("%s is missing or damaged, and is being unpacked again.", folder / names[0])
    members = {f"{folder.name}/{name}": folder / name for name in names}
    with tarfile.open(download.mend(archive)) as packed:
        files.remove_partial_files(folder)
        for member in packed:
            if member.name in members and (contents := packed.extractfile(member)):
                with files.atomic_write(members[member.name]) as file:
                    shutil.copyfileobj(contents, file)


def read_cifar(edition: Edition, folder: Path, split: str) -> Listing:
    """Read the training or the test files."""
    classes = _classes(edition, folder / edition.names)
    names, labels, blocks = [], [], []
    for file in edition.train if split == "train" else (edition.test,):
        numbers, rows = _rows(edition, folder / file)
        require(
            0 <= min(numbers) <= max(numbers) < len(classes),
            f"{folder / file} has labels that {edition.names} does not name; fetch it again.",
        )
        names += [f"{file}#{row}" for row in range(len(rows))]
        labels += [classes[number] for number in numbers]
        blocks.append(rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    return Listing(folder, folder, names, labels, np.concatenate(blocks))


def _classes(edition: Edition, path: Path) -> list[str]:
    if edition.label_bytes:
        return [line.strip() for line in TextReader().lines(path) if line.strip()]
    names = _unpickled(path).get(f"{edition.key}label_names")
    require(isinstance(names, list) and names, _damaged(path))
    return [name.decode() if isinstance(name, bytes) else str(name) for name in names or ()]


def _rows(edition: Edition, path: Path) -> tuple[list[int], np.ndarray]:
    require_file(path)
    if width := edition.label_bytes:
        raw = np.fromfile(path, np.uint8)
        require(raw.size and raw.size % (width + _PIXEL_BYTES) == 0, _damaged(path))
        records = raw.reshape(-1, width + _PIXEL_BYTES)
        return records[:, width - 1].tolist(), records[:, width:]
    contents = _unpickled(path)
    try:
        labels, rows = (np.asarray(contents[key]) for key in (f"{edition.key}labels", "data"))
    except (KeyError, ValueError):
        raise UserError(_damaged(path)) from None
    sound = rows.dtype == np.uint8 and labels.dtype.kind in "iu" and labels.ndim == 1
    require(sound and rows.shape == (len(labels), _PIXEL_BYTES) and len(labels), _damaged(path))
    return labels.tolist(), rows


# Stand-ins for what a pickled array names. `ndarray` itself could view any bytes as objects.
_ARRAY_PARTS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": lambda: None,
    "numpy.dtype": lambda name, *_: np.dtype(name, copy=True),
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0, np.uint8),
    "numpy.core.multiarray.scalar": lambda kind, raw: np.frombuffer(_as_bytes(raw), kind)[0],
    "numpy.core.numeric._frombuffer": lambda raw, kind, shape, order: np.frombuffer(
        raw, kind
    ).reshape(shape, order=order),
    "_codecs.encode": lambda text, _: _as_bytes(text),  # how Python 3 writes bytes for Python 2
}


def _as_bytes(raw: str | bytes) -> bytes:
    return raw.encode("latin-1") if isinstance(raw, str) else raw


class _ArraysOnly(pickle.Unpickler):
    """A pickle could run any code, even by importing a module. These need only NumPy's arrays."""

    def find_class(self, module: str, name: str) -> Any:
        return _ARRAY_PARTS[f"{module.replace('numpy._core', 'numpy.core')}.{name}"]


def _unpickled(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            contents = _ArraysOnly(file, encoding="latin-1").load()
        return {k.decode() if isinstance(k, bytes) else k: v for k, v in contents.items()}
    except MemoryError:
        raise
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception:  # damage surfaces as almost any kind of error
        raise UserError(_damaged(path)) from None


def _damaged(path: Path) -> str:
    return f"{path} is truncated, damaged or no CIFAR file; fetch it again."
