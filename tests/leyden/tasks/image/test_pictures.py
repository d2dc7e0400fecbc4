"""A picture as a viewer shows it, with the pixels worked out by hand."""

import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from leyden import UserError
from leyden.tasks.image import pictures
from leyden.tasks.image.pictures import Framing, Unreadable

WHITE, RED, BLUE = [255, 255, 255], [255, 0, 0], [0, 0, 255]
STORED = [[10, 20, 30], [40, 50, 60]]
# From the EXIF standard's table of where the stored first row and first column belong.
UPRIGHT = {
    1: [[10, 20, 30], [40, 50, 60]],
    2: [[30, 20, 10], [60, 50, 40]],
    3: [[60, 50, 40], [30, 20, 10]],
    4: [[40, 50, 60], [10, 20, 30]],
    5: [[10, 40], [20, 50], [30, 60]],
    6: [[40, 10], [50, 20], [60, 30]],
    7: [[60, 30], [50, 20], [40, 10]],
    8: [[30, 60], [20, 50], [10, 40]],
}


def row(mode, *values):
    picture = Image.new(mode, (len(values), 1))
    picture.putdata(values)
    return picture


def grey(values, kind=np.uint8):
    return Image.fromarray(np.array(values, kind))


def read(name, **options):
    picture = Framing(2, **options).read(Path(name))
    assert picture.mode == "RGB"
    return np.asarray(picture)


def seen(picture, name, **options):
    picture.save(name, **options)
    return read(name)


def greys(pixels):
    assert (pixels == pixels[..., :1]).all()
    return pixels[..., 0].tolist()


def orientation(number):
    exif = Image.Exif()
    exif[0x0112] = number
    return exif


@pytest.mark.parametrize("ending", ["png", "pgm", "tif", "bmp", "gif"])
def test_greyscale_fills_all_three_channels(ending):
    assert greys(seen(row("L", 0, 77, 255), f"a.{ending}")) == [[0, 77, 255]]


def test_one_bit_is_black_and_white():
    assert greys(seen(row("1", 0, 255), "a.pbm")) == [[0, 255]]


@pytest.mark.parametrize("ending", ["png", "gif"])
def test_a_palette_s_transparent_colour_is_white(ending):
    picture = row("P", 0, 1, 2)
    picture.putpalette([*RED, 0, 255, 0, *BLUE])
    assert seen(picture, f"a.{ending}", transparency=1).tolist() == [[RED, WHITE, BLUE]]


def test_a_palette_may_be_partly_transparent():
    picture = row("P", 0, 1)
    picture.putpalette([*RED, *BLUE])
    assert seen(picture, "a.png", transparency=b"\x33\xff").tolist() == [[[255, 204, 204], BLUE]]


@pytest.mark.parametrize("ending", ["png", "tif", "webp"])
def test_alpha_is_laid_over_white(ending):
    picture = row("RGBA", (255, 0, 0, 255), (9, 9, 9, 0), (0, 100, 255, 51))
    # A fifth of the colour and four fifths of white.
    assert seen(picture, f"a.{ending}", lossless=True).tolist() == [[RED, WHITE, [204, 224, 255]]]


def test_grey_with_alpha():
    assert greys(seen(row("LA", (7, 255), (7, 0), (100, 51)), "a.png")) == [[7, 255, 224]]


@pytest.mark.parametrize("ending", ["tif", "jpg"])
@pytest.mark.parametrize(
    ("inks", "colour"),
    [((0, 0, 0, 0), WHITE), ((0, 255, 255, 0), RED), ((255, 0, 0, 51), [0, 204, 204])],
)
def test_cmyk_inks_subtract_from_white(ending, inks, colour):
    pixels = seen(Image.new("CMYK", (8, 8), inks), f"a.{ending}", quality=100)
    assert pixels[0, 0].tolist() == colour


@pytest.mark.parametrize("ending", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(ending):
    picture = grey([[0, 255, 257 * 100, 65535]], np.uint16)
    assert greys(seen(picture, f"a.{ending}")) == [[0, 1, 100, 255]]


def test_a_big_endian_tiff():
    picture = Image.frombytes("I;16B", (2, 1), struct.pack(">2H", 255, 25700))
    assert greys(seen(picture, "a.tif")) == [[1, 100]]


def test_a_sixteen_bit_tiff_in_which_zero_is_white():
    grey([[0, 25700]], np.uint16).save("a.tif")
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    contents = Path("a.tif").read_bytes().replace(black_is_zero, black_is_zero[:-2] + b"\0\0")
    Path("a.tif").write_bytes(contents)
    assert greys(read("a.tif")) == [[255, 155]]


def test_a_pgm_is_scaled_by_its_own_maximum():
    Path("a.pgm").write_bytes(b"P5 3 1 1000\n" + struct.pack(">3H", 0, 200, 1000))
    assert greys(read("a.pgm")) == [[0, 51, 255]]


def test_a_sixteen_bit_png_s_transparent_value_is_white():
    picture = grey([[0, 25700]], np.uint16)
    assert greys(seen(picture, "a.png", transparency=0)) == [[255, 100]]


def png(width, height, depth, kind, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(f">I{len(x)}sI", len(x) - 4, x, zlib.crc32(x)) for x in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_sixteen_bit_colour():
    Path("a.png").write_bytes(png(1, 1, 16, 2, struct.pack(">B3H", 0, 65535, 25700, 0)))
    assert read("a.png").tolist() == [[[255, 100, 0]]]


@pytest.mark.parametrize("values", [[0, 0.2, 1, np.nan], [-3, 51, 300, np.nan]])
def test_floats_run_to_one_or_else_to_255(values):
    assert greys(seen(grey([values], np.float32), "a.tif")) == [[0, 51, 255, 0]]


@pytest.mark.parametrize("number", UPRIGHT)
@pytest.mark.parametrize("ending", ["png", "tif", "webp", "jpg"])
def test_each_exif_orientation(ending, number):
    blocks = grey(np.kron(STORED, np.ones((8, 8))))  # which JPEG keeps exactly
    pixels = seen(blocks, f"a.{ending}", exif=orientation(number), lossless=True, quality=100)
    assert greys(pixels[::8, ::8]) == UPRIGHT[number]
    with Path(f"a.{ending}").open("rb") as file, Image.open(file) as unloaded:
        assert np.array_equal(pictures.as_seen(unloaded), pixels)


def test_a_sixteen_bit_picture_is_turned_too():
    picture = grey(np.array(STORED) * 257, np.uint16)
    assert greys(seen(picture, "a.png", exif=orientation(6))) == UPRIGHT[6]


def test_odd_tags_do_not_make_a_picture_unreadable():
    # An orientation of 6, then a resolution that is text.
    tags = struct.pack("<H HHII HHI4s I", 2, 0x0112, 3, 1, 6, 0x011A, 2, 4, b"abc\0", 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + tags
    assert greys(seen(grey(STORED), "a.png", exif=exif)) == UPRIGHT[6]
    assert greys(seen(grey(STORED), "a.png", exif=b"Exif\0\0nonsense")) == STORED


def test_a_colour_profile_is_applied_unless_it_is_broken():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    red = row("RGB", (255, 0, 0))
    assert seen(red, "a.png", icc_profile=swapped).tolist() == [[BLUE]]
    assert seen(red, "a.png", icc_profile=b"broken").tolist() == [[RED]]


@pytest.mark.parametrize("number", UPRIGHT)
def test_heic_is_turned_upright_once(number):
    blocks = grey(np.kron(STORED, np.ones((32, 32)))).convert("RGB")
    pillow_heif.register_heif_opener()
    blocks.save("a.heic", exif=orientation(number).tobytes(), quality=-1)
    assert np.abs(read("a.heic")[16::32, 16::32, 0] - np.array(UPRIGHT[number])).max() <= 1


def test_a_truncated_heic_file_is_named():
    file = io.BytesIO()
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3))
    pillow_heif.from_pillow(grey(pixels)).save(file)
    Path("a.heic").write_bytes(file.getvalue()[: len(file.getvalue()) // 2])
    with pytest.raises(Unreadable, match=r"a\.heic"):
        read("a.heic")


def test_an_animation_gives_its_first_frame():
    frames = [row("RGB", tuple(colour)) for colour in (RED, BLUE)]
    assert seen(frames[0], "a.gif", save_all=True, append_images=frames[1:]).tolist() == [[RED]]


def test_contents_decide_the_format_whatever_the_ending():
    assert greys(seen(grey(STORED), "a.jpg", format="png")) == STORED


@pytest.mark.parametrize("turned", [False, True])
def test_the_centre_square_is_kept_or_the_whole_is_squashed(turned):
    wide = np.array([[0, 0, 50, 60, 0, 0], [0, 0, 70, 80, 0, 0]])
    picture = grey(wide.T if turned else wide).convert("RGB")
    centre = wide[:, 2:4]
    assert greys(Framing(2).fitted(picture)) == (centre.T if turned else centre).tolist()
    stripes = grey([[0] * 30 + [200] * 30] * 6).convert("RGB")
    # The two middle columns reach over the edge, with an eighth of a triangle's weight.
    assert greys(Framing(4, crop=None).fitted(stripes))[0] == [0, 25, 175, 200]


def test_crop_is_a_share_of_the_shorter_side():
    values = np.arange(32).reshape(4, 8)
    assert greys(Framing(2, crop=0.5).fitted(grey(values).convert("RGB"))) == [[11, 12], [19, 20]]


def test_a_framing_survives_as_text():
    assert Framing.parse(str(Framing(7, None, 99))) == Framing(7, None, 99)


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "bmp", "tiff", "webp", "ppm"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_named(kind, share):
    file = io.BytesIO()
    grey(np.random.default_rng(0).integers(256, size=(48, 48, 3))).save(file, kind)
    Path("my é.png").write_bytes(file.getvalue()[: int(share * file.tell())])
    with pytest.raises(Unreadable, match=r"my é\.png .*(truncated|empty)"):
        read("my é.png")


def test_what_is_no_picture_is_named():
    Path("folder.png").mkdir()
    Path("script.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n")
    for name, words in {"gone": "No such", "folder": "directory", "script": "known format"}.items():
        with pytest.raises(Unreadable, match=f"{name}.png .*{words}"):
            read(f"{name}.png")


def test_the_pixel_limit_is_inclusive():
    grey(STORED).save("a.png")
    assert greys(read("a.png", max_pixels=6)) == STORED
    with pytest.raises(Unreadable, match=r"a\.png has over 5 pixels.*--data.max_pixels"):
        read("a.png", max_pixels=5)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    Path("a.png").write_bytes(png(side, side, 8, 0, b""))
    with pytest.raises(Unreadable, match="over 150,000,000 pixels"):
        read("a.png")


def test_the_limit_can_be_raised_past_pillow_s(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1)
    grey(STORED).save("a.png")
    assert greys(read("a.png", max_pixels=6)) == STORED


def test_a_folder_s_pictures_are_in_order_and_others_are_counted(caplog):
    for name in ("b.PNG", "a/z.JpEg", "a/._z.jpg", "__MACOSX/c.png", "Thumbs.db", "c.dng"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).touch()
    Path("in/a/back").symlink_to("..")
    assert pictures.expanded(Path("in")) == [Path("in/a/z.JpEg"), Path("in/b.PNG")]
    assert "ending: 1, such as in/c.dng" in caplog.text


def test_a_link_to_itself_is_an_unreadable_file():
    Path("self.png").symlink_to("self.png")
    assert pictures.expanded(Path()) == [Path("self.png")]
    with pytest.raises(Unreadable, match="symbolic links"):
        read("self.png")


def test_a_folder_that_cannot_be_listed_is_named(monkeypatch):
    def forbidden(folder):
        raise PermissionError(13, "Permission denied")

    Path("locked").mkdir()
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"locked.*Permission"):
        patch.setattr(os, "scandir", forbidden)
        pictures.expanded(Path("locked"))


def test_a_name_that_is_not_utf8_can_be_shown():
    assert pictures.shown(os.fsdecode(b"caf\xe9")) == "caf\\xe9"
    assert pictures.shown(Path("café")) == "café"
