"""Reading a picture as a viewer shows it, and fitting it to a network's input.

Training and prediction both go through here, so they see the same pixels.
"""

import io
import json
import logging
import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO, Literal, get_args

import numpy as np
from PIL import ExifTags, Image, ImageCms

from leyden.errors import UserError, require
from leyden.tasks.image import bit_depth
from leyden.tasks.image.bit_depth import Deep, Range

log = logging.getLogger(__name__)
SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff")
) | {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"}
# Under Pillow's own limit, which is the whole process's and so is raised only on request.
MAX_PIXELS = 150_000_000
Interpolation = Literal["bilinear", "bicubic"]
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
    """How a picture of any shape becomes a square of bytes. See `ImageData` for the fields."""

    size: int
    crop: float | None = 1.0
    max_pixels: int = MAX_PIXELS
    value_range: Range | None = None
    interpolation: Interpolation = "bilinear"

    def __post_init__(self) -> None:
        require(self.size >= 2, "--data.size must be at least 2.")
        require(self.crop is None or 0 < self.crop <= 1, "--data.crop must be above 0, at most 1.")
        require(self.max_pixels >= 1, "--data.max_pixels must be at least 1.")
        require(
            self.interpolation in get_args(Interpolation),
            "--data.interpolation must be bilinear or bicubic.",
        )
        if self.value_range is not None:
            low, high = map(float, self.value_range)
            require(0 < high - low < math.inf, "--data.value_range must rise, as [0,4095] does.")
            object.__setattr__(self, "value_range", (low, high))  # JSON and YAML give a list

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
        kind = Image.Resampling[self.interpolation.upper()]
        return np.asarray(picture.resize((self.size, self.size), kind, box))

    def read(self, path: Path, contents: bytes | None = None) -> Image.Image:
        """Return a file's picture, upright and in RGB. `contents` saves reading it again."""
        return self.decode(path, contents)[0]

    def decode(self, path: Path, contents: bytes | None = None) -> tuple[Image.Image, Deep | None]:
        """Return what `read` does, and the file's own values if they have over 8 bits."""
        try:
            with path.open("rb") if contents is None else io.BytesIO(contents) as file:
                return self._decoded(file)
        except MemoryError:
            raise
        except Image.DecompressionBombError:
            raise Unreadable(
                f"{shown(path)} has over {self.max_pixels:,} pixels, the limit. Shrink it, or "
                "raise --data.max_pixels."
            ) from None
        except NotImplementedError as error:
            raise Unreadable(f"{shown(path)} cannot be read: {error}.") from None
        except Image.UnidentifiedImageError:
            raise Unreadable(f"{shown(path)} is empty, or no picture of a known format.") from None
        except Exception as error:  # damage surfaces as almost any kind of error
            reason = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
            raise Unreadable(f"{shown(path)} cannot be read: {reason}.") from None

    def _decoded(self, file: BinaryIO) -> tuple[Image.Image, Deep | None]:
        if Image.MAX_IMAGE_PIXELS and self.max_pixels > 2 * Image.MAX_IMAGE_PIXELS:
            Image.MAX_IMAGE_PIXELS = self.max_pixels
        try:
            picture = Image.open(file, formats=_formats())
        except Image.UnidentifiedImageError:
            if not bit_depth.is_tiff(file):
                raise
            floats = bit_depth.deep_tiff(file, self.max_pixels)  # in colour, or of 64 bits
            return as_seen(floats.in_eight_bits(self.value_range)), floats
        if picture.width * picture.height > self.max_pixels:
            raise Image.DecompressionBombError
        stored_turn = _turn(picture) if picture.format == "TIFF" else None  # loading drops it
        picture.load()
        if grey := bit_depth.deep_grey(picture):
            return _viewed(grey.in_eight_bits(self.value_range), _turn(picture), None), grey
        colour = bit_depth.deep_colour(picture, file)
        if colour is None or self.value_range is None:
            return as_seen(picture), colour
        turn = _turn(picture) if stored_turn is None else stored_turn
        profile = picture.info.get("icc_profile")
        return _viewed(colour.in_eight_bits(self.value_range), turn, profile), colour


@cache
def _formats() -> tuple[str, ...]:
    """Pillow knows more, some of them by running other programs."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ("JPEG", "PNG", "WEBP", "BMP", "GIF", "PPM", "TIFF", "AVIF", "HEIF")


def as_seen(picture: Image.Image, value_range: Range | None = None) -> Image.Image:
    """Return a picture upright, in 8-bit sRGB, and over white where it is transparent."""
    picture.load()  # which turns a TIFF upright, and drops its orientation
    if deep := bit_depth.deep_grey(picture):  # Pillow would clip it at 255
        return _viewed(deep.in_eight_bits(value_range), _turn(picture), None)
    return _viewed(picture, _turn(picture), picture.info.get("icc_profile"))


def _viewed(
    picture: Image.Image, turn: Image.Transpose | None, profile: bytes | None
) -> Image.Image:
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
