"""Small copies of CIFAR's four editions, laid out byte for byte as the real ones are."""

import struct
from pathlib import Path

import numpy as np

from tests.datamodules.image.albums import album, noise

NAMES = ["airplane", "bird", "cat"]
TEN = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
FOLDERS = ["cifar-10-batches-py", "cifar-100-python", "cifar-10-batches-bin", "cifar-100-binary"]
LABELS = [2, 0, 1, 0]


def python_2(value):
    """Pickle as Python 2 did: text and an array's contents are both byte strings."""
    return b"\x80\x02" + _pickled(value) + b"."


def _pickled(value):
    if isinstance(value, dict):
        return b"}(" + b"".join(_pickled(k) + _pickled(v) for k, v in value.items()) + b"u"
    if isinstance(value, list):
        return b"](" + b"".join(map(_pickled, value)) + b"e"
    if isinstance(value, int):
        return b"J" + struct.pack("<i", value)
    if isinstance(value, np.ndarray):
        return (
            b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01("
            + b"".join(map(_pickled, value.shape))
            + b"tcnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
            + b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89"
            + _pickled(value.tobytes())
            + b"tb"
        )
    raw = value.encode() if isinstance(value, str) else value
    return b"T" + struct.pack("<I", len(raw)) + raw


def rows(file):
    """Each row is a red plane, a green and a blue, of 32 lines each."""
    return noise(len(LABELS), 3072, seed=list(file.removesuffix(".bin").encode()))


def write_cifar(root, folder):
    def records(file, *coarse):
        pairs = zip(LABELS, rows(file), strict=True)
        return b"".join(bytes([*coarse, label]) + row.tobytes() for label, row in pairs)

    if folder == "cifar-10-batches-py":
        files = {x: python_2({"data": rows(x), "labels": LABELS, "batch_label": x}) for x in TEN}
        files["batches.meta"] = python_2({"label_names": NAMES, "num_vis": 3072})
    elif folder == "cifar-100-python":
        labels = {"fine_labels": LABELS, "coarse_labels": [1] * len(LABELS)}
        files = {x: python_2({"data": rows(x), **labels}) for x in ("train", "test")}
        files["meta"] = python_2({"fine_label_names": NAMES, "coarse_label_names": ["x", "y"]})
    elif folder == "cifar-10-batches-bin":
        files = {f"{x}.bin": records(x) for x in TEN}
        files["batches.meta.txt"] = "\n".join(NAMES) + "\n\n"
    else:
        files = {f"{x}.bin": records(x, 1) for x in ("train", "test")}
        files |= {"fine_label_names.txt": "\n".join(NAMES), "coarse_label_names.txt": "x\ny\n"}
    return album(Path(root, folder), files)
