"""Reading a picture as a viewer shows it, and fitting it to a network's input.

Training and prediction both go through here, so they see the same pixels.
"""

import io
import json
import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms

from leyden.errors import UserError, require

log = logging.getLogger(__name__)
SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff")
) | {".ppm", ".pgm", ".pbm", ".pnm"}
# Under Pillow's own limit, which is the whole process's and so is raised only on request.
MAX_PIXELS = 150_000_000
# Pillow knows more, some of them by running other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF", "AVIF")
_JUNK_FOLDERS = ("__macosx", "@eadir", "$recycle.bin")
_JUNK_FILES = ("thumbs.db", "desktop.ini")
# What undoes each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Unreadable(UserError):
    """A file is missing, damaged, or no picture."""


@dataclass(frozen=True)
class Framing:
    """How a picture of any shape becomes a square. See `ImageData` for the fields."""

    size: int
    crop: float | None = 1.0
    max_pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        require(self.size >= 2, "--data.size must be at least 2.")
        require(self.crop is None or 0 < self.crop <= 1, "--data.crop must be above 0, at most 1.")
        require(self.max_pixels >= 1, "--data.max_pixels must be at least 1.")

    @classmethod
    def parse(cls, text: str) -> "Framing":
        return cls(**json.loads(text))

    def __str__(self) -> str:
        return json.dumps(asdict(self))

    def fitted(self, picture: Image.Image) -> np.ndarray:
        """Return an RGB picture as [size, size, 3] bytes."""
        width, height = picture.size
        box = None
        if self.crop is not None:
            side = min(width, height) * self.crop
            left, top = (width - side) / 2, (height - side) / 2
            box = (left, top, width - left, height - top)
        return np.asarray(picture.resize((self.size, self.size), Image.Resampling.BILINEAR, box))

    def read(self, path: Path, contents: bytes | None = None) -> Image.Image:
        """Return a file's picture, upright and in RGB. `contents` saves reading it again."""
        try:
            with path.open("rb") if contents is None else io.BytesIO(contents) as file:
                return self._decoded(file, path)
        except (UserError, MemoryError):
            raise
        except Image.UnidentifiedImageError:
            raise Unreadable(f"{shown(path)} is empty, or no picture of a known format.") from None
        except Exception as error:  # damage surfaces as almost any kind of error
            reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
            raise Unreadable(f"{shown(path)} cannot be read: {reason}.") from None

    def _decoded(self, file: BinaryIO, path: Path) -> Image.Image:
        too_large = Unreadable(
            f"{shown(path)} has over {self.max_pixels:,} pixels, the limit. Shrink it, or raise "
            "--data.max_pixels."
        )
        if Image.MAX_IMAGE_PIXELS and self.max_pixels > 2 * Image.MAX_IMAGE_PIXELS:
            Image.MAX_IMAGE_PIXELS = self.max_pixels
        try:
            picture = Image.open(file, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise too_large from None
        if picture.width * picture.height > self.max_pixels:
            raise too_large
        picture.load()
        return as_seen(picture)


def as_seen(picture: Image.Image) -> Image.Image:
    """Return a picture upright, in 8-bit sRGB, and over white where it is transparent."""
    picture.load()  # which turns a TIFF upright, and drops its orientation
    profile, turn = picture.info.get("icc_profile"), _turn(picture)
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        picture = _in_eight_bits(picture)
    if turn is not None:
        picture = picture.transpose(turn)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")
    if profile and picture.mode in ("RGB", "CMYK"):
        try:
            source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, source, srgb, outputMode="RGB") or picture
        except (ImageCms.PyCMSError, OSError):
            pass  # viewers ignore a profile that is broken, too
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _turn(picture: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` also rewrites the other tags, and fails on any that is odd."""
    try:
        return _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture whose tags are damaged
        return None


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    white = 65535 if picture.mode != "F" else 1 if values.max() <= 1 else 255
    grey = (values * (255 / white)).round().clip(0, 255).astype(np.uint8)
    if getattr(picture, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        grey = 255 - grey  # a TIFF in which 0 is white; Pillow inverts only those of 8 bits
    if (clear := picture.info.get("transparency")) is not None:
        grey[values == clear] = 255
    return Image.fromarray(grey)


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that operating systems leave about."""
    return name.startswith(".") or name.lower() in (*_JUNK_FOLDERS, *_JUNK_FILES)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def entries(folder: Path) -> list[tuple[str, bool]]:
    """Return the names in a folder, in order and without junk, and whether each is a folder."""
    try:
        with os.scandir(folder) as listing:
            return sorted((x.name, _is_folder(x)) for x in listing if not is_junk(x.name))
    except OSError as error:
        raise UserError(f"{shown(folder)} cannot be listed: {error.strerror}.") from None


def _is_folder(path: Path | os.DirEntry[str]) -> bool:
    try:
        return path.is_dir()
    except OSError:  # a loop of links, or too long a name; reading it will say so
        return False


def files_under(folder: Path, _above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files at any depth, in order of name, without junk. Links are followed."""
    if (real := folder.resolve()) in _above:
        return
    for name, is_folder in entries(folder):
        if is_folder:
            yield from files_under(folder / name, (*_above, real))
        else:
            yield folder / name


def expanded(path: Path) -> list[Path]:
    """Return a folder's pictures, or else the path itself."""
    if not _is_folder(path):
        return [path]
    every = list(files_under(path))
    found = [each for each in every if is_picture(each)]
    require(found, f"{shown(path)} holds no pictures ({', '.join(sorted(SUFFIXES))}).")
    if others := [each for each in every if not is_picture(each)]:
        count, first = f"{len(others):,}", shown(others[0])
        log.warning("Files skipped for having no picture's ending: %s, such as %s.", count, first)
    return found


def shown(path: Path | str) -> str:
    """Return a path or name as text that can be written, even if its bytes are not UTF-8."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


# The limit above is the one that applies.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
