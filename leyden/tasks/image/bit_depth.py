"""Deep pictures, which have over 8 bits a channel: their values, and the range that is shown."""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image

# The values that become black and white.
Range = tuple[float, float]
_TAGS = ExifTags.Base
_GDAL_NODATA = 42113
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# A range leaves out these shares at each end, so that a hot pixel or one overexposed picture
# does not darken the rest.
_ODD_PIXELS, _ODD_PICTURES = 0.001, 0.02
_MOST_SAMPLED = 2**18
_USUAL_WHITES = (1, 255, 65535)


class Deep(NamedTuple):
    """A deep picture.

    Attributes:
        values: [height, width] or [height, width, 3], with NaN where there is no data.
        alpha: [height, width] bytes.
        inverted: Low values are white.
    """

    values: np.ndarray
    is_float: bool
    alpha: np.ndarray | None = None
    inverted: bool = False

    def span(self) -> Range | None:
        """Return the range of all but the few most extreme values."""
        known = self.values[np.abs(self.values) < 1e30]  # the largest floats also mark gaps
        if not known.size:
            return None
        sample = known[:: known.size // _MOST_SAMPLED + 1]
        low, high = np.quantile(sample, [_ODD_PIXELS, 1 - _ODD_PIXELS], method="nearest")
        return (float(low), float(high)) if low < high else (float(known.min()), float(known.max()))

    def in_eight_bits(self, shown: Range | None) -> Image.Image:
        """Without a range, integers run to 65,535, and floats to 1 or else to 255."""
        if shown is None:
            largest = np.nan_to_num(self.values).max()
            shown = (0, 65535 if not self.is_float else 1 if largest <= 1 else 255)
        low, high = shown
        values = np.nan_to_num(self.values, nan=low).clip(low, high)
        levels = ((values - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8)
        levels = 255 - levels if self.inverted else levels
        return Image.fromarray(levels if self.alpha is None else np.dstack([levels, self.alpha]))


def range_of(spans: Sequence[Range]) -> Range:
    """Return one range for a set of pictures, from each one's `span`."""
    lows, highs = np.array(spans).T
    low = float(np.quantile(lows, _ODD_PICTURES, method="nearest"))
    high = float(np.quantile(highs, 1 - _ODD_PICTURES, method="nearest"))
    if low >= high:
        low, high = float(lows.min()), float(highs.max())
    for white in _USUAL_WHITES:  # pictures that fill such a range stay as a viewer shows them
        if low >= 0 and high <= white and high - low > white / 4:
            return 0.0, float(white)
    return low, high if high > low else low + max(1.0, abs(low))


def are_alike(one: Range, other: Range) -> bool:
    """Whether two ranges share at least half of what they cover."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return 2 * shared >= max(one[1], other[1]) - min(one[0], other[0])


def deep_grey(picture: Image.Image) -> Deep | None:
    """Return a loaded picture's values if Pillow holds them in over 8 bits, as it does for grey."""
    if not picture.mode.startswith(("I", "F")):
        return None
    raw, tags = np.asarray(picture), getattr(picture, "tag_v2", {})
    if tags.get(_TAGS.BitsPerSample) == (32,) and tags.get(_TAGS.SampleFormat, (1,)) == (1,):
        raw = raw.view(np.uint32)  # Pillow takes them as signed
    clear = picture.info.get("transparency")
    return Deep(
        _with_gaps(raw, tags.get(_GDAL_NODATA)),
        is_float=picture.mode == "F",
        alpha=None if clear is None else np.where(raw == clear, 0, 255).astype(np.uint8),
        inverted=tags.get(_TAGS.PhotometricInterpretation) == 0,  # Pillow inverts only 8 bits
    )


def deep_colour(picture: Image.Image, file: BinaryIO) -> Deep | None:
    """Return the values of a 16-bit colour PNG or TIFF, of which Pillow keeps only the top byte."""
    if picture.mode not in ("RGB", "RGBA"):
        return None
    if picture.format == "TIFF":
        bits = getattr(picture, "tag_v2", {}).get(_TAGS.BitsPerSample, (8,))
        return deep_tiff(file, picture.width * picture.height) if max(bits) > 8 else None
    if picture.format == "PNG" and _start(file, 25)[24] == 16:  # the header's bit depth
        import imagecodecs

        raw = imagecodecs.png_decode(_start(file, -1))
        return _of_channels(raw, has_alpha=raw.shape[2] != 3)
    return None


def is_tiff(file: BinaryIO) -> bool:
    return _start(file, 4) in _TIFF_STARTS


def deep_tiff(file: BinaryIO, max_pixels: int) -> Deep:
    """Read a TIFF's first page, whatever its type of number."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if page.imagewidth * page.imagelength * page.imagedepth > max_pixels:
            raise Image.DecompressionBombError
        has_alpha = bool({1, 2} & set(page.extrasamples))
        if page.samplesperpixel - has_alpha not in ((3, 4) if page.photometric == 2 else (1, 3)):
            raise NotImplementedError(f"it has {page.samplesperpixel} channels, not grey or RGB")
        raw = page.asarray()
        raw = np.moveaxis(raw, page.axes.index("S"), -1) if "S" in page.axes else raw[..., None]
        deep = _of_channels(raw, has_alpha, page.tags.valueof(_GDAL_NODATA))
        return deep._replace(inverted=page.photometric == 0)


def _of_channels(raw: np.ndarray, has_alpha: bool, no_data: str | None = None) -> Deep:
    is_float, alpha = raw.dtype.kind == "f", None
    if has_alpha:
        opaque = 1 if is_float else np.iinfo(raw.dtype).max
        alpha = (np.nan_to_num(raw[..., -1] / opaque).clip(0, 1) * 255).round().astype(np.uint8)
    colours = raw[..., :3] if raw.shape[2] >= 3 else raw[..., 0]
    return Deep(_with_gaps(colours, no_data), is_float, alpha)


def _with_gaps(raw: np.ndarray, no_data: str | None) -> np.ndarray:
    values = raw.astype(np.promote_types(raw.dtype, np.float32))
    if no_data is not None:
        values[values == float(no_data)] = np.nan
    return values


def _start(file: BinaryIO, count: int) -> bytes:
    file.seek(0)
    return file.read(count)
