"""Finding the copies of a picture that were resized, compressed again or mirrored.

Their pixels differ, so they are known by a sketch: the whole picture, shrunk to a few pixels.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SIDE = 12
# Copies' sketches differ by at most this share of their contrast, plus a little for rounding.
_TOLERANCE, _ROUNDING = 0.18, 0.9
# From RGB to brightness and two colour differences. JPEG blurs colour, so that counts for less.
_CHANNELS = np.array(
    [[0.299, 0.587, 0.114], [-0.118, -0.232, 0.35], [0.35, -0.293, -0.057]], np.float32
)
_IN_A_BLOCK = np.equal.outer(np.arange(SIDE) // 3, np.arange(SIDE) // 3)
_BLOCK_MEANS = np.kron(_IN_A_BLOCK, _IN_A_BLOCK).astype(np.float32) / 9
# The first four rows of an orthonormal discrete cosine transform.
_WAVES = np.cos(np.outer(np.arange(4), np.arange(SIDE) + 0.5) * np.pi / SIDE).astype(np.float32)
_WAVES /= np.linalg.norm(_WAVES, axis=1, keepdims=True)
_NEIGHBOURS, _AT_ONCE = 12, 1024
# A larger group than this, with over half of a class in it, is only what that class looks like.
_SMALL_GROUP = 8
_TIGHTER = (1 / 2, 1 / 4, 1 / 8, -1)


def sketch(picture: Image.Image) -> bytes:
    """Return an RGB picture as [SIDE, SIDE, 3] bytes."""
    gap = 4 if max(picture.size) > 16 * SIDE else None  # a photograph is first shrunk roughly
    return picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=gap).tobytes()


def groups(sketches: np.ndarray, digests: Sequence[int], labels: Sequence[str]) -> np.ndarray:
    """Return a number for each picture, the same for copies and for copies of those.

    Where most of a class looks alike, as it does from a fixed camera, its pictures must be closer
    still to count as copies. Those with the same pixels always do.
    """
    _, firsts, exact = np.unique(digests, return_index=True, return_inverse=True)
    one, other, distance = _close_pairs(sketches[firsts])
    sizes, kept = Counter(labels), np.ones(len(one), bool)
    for closer in _TIGHTER:
        found = _components(one[kept], other[kept], len(firsts))
        shares = Counter(zip(found[exact].tolist(), labels, strict=True))
        crowded = [x for (x, y), n in shares.items() if n > max(_SMALL_GROUP, sizes[y] / 2)]
        if not crowded:
            return found[exact]
        kept &= ~np.isin(found[one], crowded) | (distance <= closer)
    return _components(one[kept], other[kept], len(firsts))[exact]


def _components(one: np.ndarray, other: np.ndarray, count: int) -> np.ndarray:
    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _close_pairs(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the pairs that are within the tolerance, and their distances as shares of it."""
    from scipy.spatial import KDTree  # which `predict` need not wait for

    blocks = np.array_split(sketches, -(-len(sketches) // _AT_ONCE))
    points, limits = map(np.concatenate, zip(*map(_outline, blocks), strict=True))
    tree, order, found = KDTree(points), limits.argsort(kind="stable"), []
    # A search is the quicker the smaller its radius, so pictures of like contrast go together.
    for rows in np.array_split(order, len(blocks)):
        _, near = tree.query(points[rows], _NEIGHBOURS, distance_upper_bound=limits[rows].max())
        one, other = np.repeat(rows, _NEIGHBOURS), near.ravel()
        real = (other < len(points)) & (other != one)
        one, other = one[real], other[real]
        mine, theirs = _values(sketches[one]), _values(sketches[other])
        apart = np.minimum(_size(mine - theirs), _size(mine - theirs[..., ::-1]))
        apart /= np.minimum(limits[one], limits[other])
        found.append([column[apart <= 1] for column in (one, other, apart)])
    one, other, apart = map(np.concatenate, zip(*found, strict=True))
    return one, other, apart


def _outline(sketches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a point for each sketch, and how far from the sketch its copies may be.

    A point has the sketch's lowest frequencies, without the signs that mirroring would change. So
    two points are never further apart than their sketches, and a search among points misses none.
    """
    values = _values(sketches)
    low = _WAVES @ values @ _WAVES.T / SIDE  # [pictures, 3, down, across]
    low[..., 1::2] = np.abs(low[..., 1::2])
    points = np.hstack([low[:, 0].reshape(-1, 16), low[:, 1:, :2, :2].reshape(-1, 8)])
    return points, _TOLERANCE * _size(values - values.mean((2, 3), keepdims=True)) + _ROUNDING


def _values(sketches: np.ndarray) -> np.ndarray:
    """Return [pictures, channels, SIDE, SIDE], with the colour averaged over blocks of 3 by 3."""
    values = _CHANNELS @ sketches.reshape(-1, SIDE**2, 3).transpose(0, 2, 1).astype(np.float32)
    values[:, 1:] = (values[:, 1:].reshape(-1, SIDE**2) @ _BLOCK_MEANS).reshape(-1, 2, SIDE**2)
    return values.reshape(-1, 3, SIDE, SIDE)


def _size(values: np.ndarray) -> np.ndarray:
    """Return the root of each sketch's mean square over its pixels."""
    return np.sqrt(np.square(values).sum((1, 2, 3))) / SIDE
